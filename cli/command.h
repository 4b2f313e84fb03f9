/* What the subcommands share. To add one, define a Command in a file of its own and list it in main.c. */
#ifndef TENON_CLI_COMMAND_H
#define TENON_CLI_COMMAND_H

#include <tenon/tenon.h>

typedef enum {
    EXIT_OK = 0,
    EXIT_FAILED = 1,      /* the computation failed, or memory ran out */
    EXIT_USAGE = 2,       /* a wrong command line */
    EXIT_BAD_FILE = 3,    /* a file that is missing or damaged, cannot be written, or does not fit the program */
    EXIT_UNSUPPORTED = 4, /* valid, but outside what Tenon does */
    EXIT_BACKEND = 5      /* the C compiler or a device is missing or failed */
} ExitCode;

typedef struct {
    const char *name;
    const char *value_name; /* NULL for a flag */
    const char *help;
    char letter; /* a short form, or 0 */
} Option;

enum { MAX_OPTIONS = 16 };
typedef struct Invocation Invocation;

typedef struct {
    const char *name, *summary;
    const char *operand_names; /* for the usage line */
    int operand_count;
    const Option *options[MAX_OPTIONS];
    ExitCode (*run)(const Invocation *invocation);
} Command;

struct Invocation {
    const Command *command;
    char *const *operands;
    const char *values[MAX_OPTIONS]; /* for each of the command's options: its value, "" for a flag, or NULL */
};

extern const Command run_command, bench_command, build_command, compile_command, explain_command, print_command,
    grad_command, inspect_command, convert_command, devices_command;

bool command_has_option(const Command *command, const Option *option);
/* The option's value, or NULL if it was not given. */
const char *option_text(const Invocation *invocation, const Option *option);
/* Reads a number from 1 to `most`, and leaves `*count` alone if the option was not given. */
ExitCode option_count(const Invocation *invocation, const Option *option, int most, int *count);

/* Both print "tenon: message" to standard error. */
__attribute__((format(printf, 2, 3))) ExitCode complain(ExitCode code, const char *format, ...);
/* Reports the library's last error, unless the status is TN_OK. */
ExitCode report(tn_status status);
/* Prints a static text with a newline at its end, or reports an error value. */
ExitCode print_text(tn_value text);
/* The first bytes of a regular file. A pipe cannot be read twice. */
bool read_start(const char *path, char *bytes, size_t size);
/* Writes text from a file with its control characters escaped. Gives the number of bytes written. */
int put_printable(FILE *stream, const char *text);

#endif

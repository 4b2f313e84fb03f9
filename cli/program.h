/* The StableHLO program, ONNX model or saved executable that a command names first, with its arguments and options. */
#ifndef TENON_CLI_PROGRAM_H
#define TENON_CLI_PROGRAM_H

#include "command.h"

extern const Option entry_option, inputs_option, sizes_option, weights_option, backend_option, device_option,
    threads_option;

/* What stands for the arguments when there is no --inputs. */
typedef enum { INPUTS_REQUIRED, INPUTS_SPECS, INPUTS_MADE_UP } MissingInputs;

typedef struct {
    tn_function function; /* from a group like `arguments` to the group of the results */
    tn_value arguments;   /* a list or a named group, with none for each weight that a saved executable holds */
    tn_jit_options options;
    tn_executable saved;      /* all zeros for anything else */
    double load_milliseconds; /* of that one */
    bool is_onnx;
    bool is_in_pieces; /* a model whose sizes depend on its data, which has no one executable */
} Program;

ExitCode program_open(const Invocation *invocation, MissingInputs missing, Program *program);
/* Compiles it unless it was saved, and gives the executable's own arguments. `milliseconds` may be NULL. */
tn_executable program_compile(const Program *program, tn_value *arguments, double *milliseconds);
/* Puts the tensors that a checkpoint has in place of those arguments, and lists their positions. */
ExitCode program_load_some(Program *program, const char *path, int64_t *positions, int *count);
/* Reads an option's list of arguments, such as "0,2". `positions` has room for one for each argument. */
ExitCode program_read_positions(const Program *program, const Option *option, const char *list, int64_t *positions,
                                int *count);
/* Reports a failure of the program's function. */
ExitCode program_report(const Program *program, tn_status status);
/* Saves the tensors under their names, or else as out0, out1 and so on, or prints them if `path` is NULL. */
ExitCode program_put_results(const Program *program, tn_value results, const char *path);
double milliseconds_now(void);
const char *backend_name(tn_backend backend);

static inline bool is_inexact(tn_dtype dtype) { return dtype >= TN_F16 && dtype != TN_I4 && dtype != TN_U4; }

#endif

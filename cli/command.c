#include "command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool command_has_option(const Command *command, const Option *option) {
    for (int i = 0; i < MAX_OPTIONS; i++)
        if (command->options[i] == option) return true;
    return false;
}

const char *option_text(const Invocation *invocation, const Option *option) {
    for (int i = 0; i < MAX_OPTIONS; i++)
        if (invocation->command->options[i] == option) return invocation->values[i];
    return NULL;
}

ExitCode option_count(const Invocation *invocation, const Option *option, int most, int *count) {
    const char *text = option_text(invocation, option);
    if (!text) return EXIT_OK;
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > most)
        return complain(EXIT_USAGE, "--%s takes a number from 1 to %d, not '%s'", option->name, most, text);
    *count = (int)number;
    return EXIT_OK;
}

ExitCode complain(ExitCode code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("tenon: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return code;
}

static ExitCode exit_code(tn_status status) {
    switch (status) {
    case TN_ERROR_IO:
    case TN_ERROR_FORMAT: return EXIT_BAD_FILE;
    case TN_ERROR_UNSUPPORTED: return EXIT_UNSUPPORTED;
    case TN_ERROR_COMPILER:
    case TN_ERROR_DEVICE: return EXIT_BACKEND;
    default: return EXIT_FAILED;
    }
}

ExitCode report(tn_status status) { return status ? complain(exit_code(status), "%s", tn_last_error()) : EXIT_OK; }

ExitCode print_text(tn_value text) {
    const char *string = tn_static_text_of(text);
    if (!string) return report(tn_check(text));
    fputs(string, stdout);
    if (*string && string[strlen(string) - 1] != '\n') putchar('\n');
    return EXIT_OK;
}

bool read_start(const char *path, char *bytes, size_t size) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file) return false;
    bool is_read = fread(bytes, size, 1, file) == 1;
    fclose(file);
    return is_read;
}

int put_printable(FILE *stream, const char *text) {
    int width = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        width += fprintf(stream, *at < ' ' || *at == 0x7f ? "\\x%02x" : "%c", *at);
    return width;
}

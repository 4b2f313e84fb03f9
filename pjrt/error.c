#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/error.h>

struct Error {
    Code code;
    char *message;
};

static Error out_of_memory = {CODE_RESOURCE_EXHAUSTED, (char[]){"Out of memory"}};

Error *error_out_of_memory(void) { return &out_of_memory; }

Error *error_new(Code code, const char *format, ...) {
    Error *error = malloc(sizeof *error);
    if (!error) return &out_of_memory;
    error->code = code;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&error->message, format, arguments);
    va_end(arguments);
    if (length >= 0) return error;
    free(error);
    return &out_of_memory;
}

static Code code_of(tn_status status) {
    switch (status) {
    case TN_ERROR_ARGUMENT:
    case TN_ERROR_STALE:
    case TN_ERROR_FORMAT: return CODE_INVALID_ARGUMENT;
    case TN_ERROR_MEMORY: return CODE_RESOURCE_EXHAUSTED;
    case TN_ERROR_UNSUPPORTED: return CODE_UNIMPLEMENTED;
    default: return CODE_INTERNAL;
    }
}

Error *error_from_tenon(tn_status status) {
    return status ? error_new(code_of(status), "Tenon: %s", tn_last_error()) : NULL;
}

Error *error_interrupted(void) {
    return error_new(CODE_CANCELLED, "the call that was to compute this array was interrupted");
}

Error *error_destroy(Command *args) {
    Error *error = args->object;
    if (!error || error == &out_of_memory) return NULL;
    free(error->message);
    free(error);
    return NULL;
}

Error *error_message(ListQuery *args) { return answer_text(args, ((const Error *)args->object)->message); }

Error *error_code(IntQuery *args) { return answer_int(args, (int)((const Error *)args->object)->code); }

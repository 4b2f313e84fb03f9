#include "base/error.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static _Thread_local Failure last;
static _Thread_local bool fatal_here;
static atomic_int abort_setting = -1;

static bool aborts(void) {
    int setting = atomic_load(&abort_setting);
    if (setting >= 0) return setting || fatal_here;
    const char *variable = getenv("TENON_ABORT_ON_ERROR");
    return fatal_here || (variable && strcmp(variable, "1") == 0);
}

void failure_record(tn_status status, const char *format, ...) {
    char message[FAILURE_MESSAGE_BYTES]; /* an argument may be the last message */
    va_list arguments;
    va_start(arguments, format);
    text_format(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last.message, message, strlen(message) + 1);
    last.status = status;
    last.frame_count = backtrace(last.frames, FAILURE_FRAMES);
    if (!aborts()) return;
    fprintf(stderr, "tenon: %s\n%s", last.message, tn_last_error_stack());
    abort();
}

void failure_prefix(const char *format, ...) {
    char context[FAILURE_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, format);
    text_format(context, sizeof context, format, arguments);
    va_end(arguments);
    size_t length = strlen(context), kept = strnlen(last.message, sizeof last.message - length - 3);
    memmove(last.message + length + 2, last.message, kept);
    memcpy(last.message, context, length);
    last.message[length] = ':';
    last.message[length + 1] = ' ';
    last.message[length + 2 + kept] = '\0';
}

const Failure *failure_last(void) { return &last; }

void failure_restore(const Failure *failure) { last = *failure; }

bool failure_set_fatal(bool fatal) {
    bool before = fatal_here;
    fatal_here = fatal;
    return before;
}

static bool sized_struct_bytes(const char *operation, const void *given, size_t full_size, size_t *bytes) {
    memcpy(bytes, given, sizeof *bytes);
    if (*bytes >= sizeof *bytes && *bytes <= full_size) return true;
    return fail_argument("%s: the struct's `size` is %zu; set it to the struct's sizeof, which is %zu in this version",
                         operation, *bytes, full_size);
}

bool options_read(const char *operation, void *full, size_t full_size, const void *given) {
    memset(full, 0, full_size);
    size_t bytes = 0;
    if (given && !sized_struct_bytes(operation, given, full_size, &bytes)) return false;
    if (given) memcpy(full, given, bytes);
    memcpy(full, &full_size, sizeof full_size);
    return true;
}

bool report_write(const char *operation, void *given, const void *full, size_t full_size) {
    size_t bytes;
    if (!given) return fail_argument("%s: the struct to fill is NULL", operation);
    if (!sized_struct_bytes(operation, given, full_size, &bytes)) return false;
    memcpy((char *)given + sizeof bytes, (const char *)full + sizeof bytes, bytes - sizeof bytes);
    return true;
}

const char *tn_last_error(void) { return last.message; }

const char *tn_last_error_stack(void) {
    static _Thread_local char text[4096];
    size_t length = 0;
    text[0] = '\0';
    for (int i = 1; i < last.frame_count && length < sizeof text; i++) {
        Dl_info place;
        if (!dladdr(last.frames[i], &place)) continue;
        size_t call = (size_t)((char *)last.frames[i] - (char *)place.dli_fbase) - 1;
        length += (size_t)snprintf(text + length, sizeof text - length, "  %s %#zx %s\n", place.dli_fname, call,
                                   place.dli_sname ? place.dli_sname : "");
    }
    return text;
}

void tn_set_abort_on_error(bool enabled) { atomic_store(&abort_setting, enabled); }

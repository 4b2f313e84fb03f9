/* A growing string. A failed allocation sticks, so a writer checks once, at the end. */
#ifndef TENON_BASE_TEXT_H
#define TENON_BASE_TEXT_H

#include <locale.h>
#include <stdarg.h>

#include "base/error.h"

/* Empty when zeroed. */
typedef struct {
    char *bytes;
    size_t length, capacity;
    bool failed;
} Text;

void text_add_bytes(Text *text, const void *bytes, size_t length);
void text_add(Text *text, const char *string);
/* Takes back what was added after the first `length` bytes. */
void text_truncate(Text *text, size_t length);
/* Numbers come out the same in every locale. */
PRINTF_LIKE(2) void text_printf(Text *text, const char *format, ...);
/* In double quotes, with quotes, backslashes and control characters escaped as in C. */
void text_add_quoted(Text *text, const char *string);
/* "[1, 2, 3]" */
void text_add_ints(Text *text, tn_ints ints);

/* What was written so far; never NULL. */
const char *text_string(const Text *text);
/* Whether everything was written. Records the failure if not. */
bool text_ok(const Text *text);
void text_free(Text *text);

/* How many bytes the UTF-8 character at the start of the string takes; 0 at its end, and for anything invalid. */
int utf8_length(const char *string);
bool is_utf8(const char *string);

/* vsnprintf, with numbers the same in every locale. */
__attribute__((format(printf, 3, 0))) size_t text_format(char *buffer, size_t size, const char *format,
                                                         va_list arguments);
/* The "C" locale, for strtod_l. */
locale_t text_locale(void);

/* A short text returned by value, for messages. It lasts until the end of the statement. */
typedef struct {
    char text[200];
} Phrase;
/* Cut short if it is too long. */
PRINTF_LIKE(1) Phrase phrase_of(const char *format, ...);
Phrase ints_phrase(tn_ints ints);

#endif

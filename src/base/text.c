#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* Asking for the "C" locale allocates nothing and cannot fail. */
locale_t text_locale(void) { return newlocale(LC_ALL_MASK, "C", (locale_t)0); }

size_t text_format(char *buffer, size_t size, const char *format, va_list arguments) {
    locale_t users = uselocale(text_locale());
    int length = vsnprintf(buffer, size, format, arguments);
    uselocale(users);
    return (size_t)length;
}

static bool reserve(Text *text, size_t more) {
    if (text->failed) return false;
    if (text->length + more < text->capacity) return true;
    size_t capacity = 2 * text->capacity + more + 256;
    char *bytes = memory_resize(text->bytes, capacity);
    text->failed = !bytes;
    if (!bytes) return false;
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void text_add_bytes(Text *text, const void *bytes, size_t length) {
    if (!reserve(text, length)) return;
    if (length) memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(Text *text, const char *string) { text_add_bytes(text, string, strlen(string)); }

void text_truncate(Text *text, size_t length) {
    if (length >= text->length) return;
    text->length = length;
    text->bytes[length] = '\0';
}

void text_printf(Text *text, const char *format, ...) {
    for (size_t needed = 128; reserve(text, needed);) {
        va_list arguments;
        va_start(arguments, format);
        needed = text_format(text->bytes + text->length, text->capacity - text->length, format, arguments);
        va_end(arguments);
        if (text->length + needed >= text->capacity) continue;
        text->length += needed;
        break;
    }
}

void text_add_quoted(Text *text, const char *string) {
    text_add(text, "\"");
    for (; *string; string++) {
        unsigned char byte = (unsigned char)*string;
        if (byte == '"' || byte == '\\') text_printf(text, "\\%c", byte);
        else if (byte == '\n') text_add(text, "\\n");
        else if (byte < ' ' || byte == 127) text_printf(text, "\\%03o", byte);
        else text_add_bytes(text, string, 1);
    }
    text_add(text, "\"");
}

void text_add_ints(Text *text, tn_ints ints) {
    text_add(text, "[");
    for (int i = 0; i < ints.count; i++) text_printf(text, "%s%" PRId64, i ? ", " : "", ints.at[i]);
    text_add(text, "]");
}

/* After a failure too it has `length` bytes, since writers pass the two on together and check at the end. */
const char *text_string(const Text *text) { return text->bytes ? text->bytes : ""; }

bool text_ok(const Text *text) { return !text->failed || fail_memory(); }

void text_free(Text *text) {
    memory_free(text->bytes);
    *text = (Text){0};
}

int utf8_length(const char *string) {
    const uint8_t *bytes = (const uint8_t *)string;
    if (*bytes < 0x80) return *bytes != 0;
    int length = *bytes < 0xC2 || *bytes > 0xF4 ? 0 : *bytes < 0xE0 ? 2 : *bytes < 0xF0 ? 3 : 4;
    /* The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF. */
    int lowest = *bytes == 0xE0 ? 0xA0 : *bytes == 0xF0 ? 0x90 : 0x80;
    int highest = *bytes == 0xED ? 0x9F : *bytes == 0xF4 ? 0x8F : 0xBF;
    for (int i = 1; i < length; i++, lowest = 0x80, highest = 0xBF)
        if (bytes[i] < lowest || bytes[i] > highest) return 0;
    return length;
}

bool is_utf8(const char *string) {
    for (int length; (length = utf8_length(string));) string += length;
    return !*string;
}

Phrase phrase_of(const char *format, ...) {
    Phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    text_format(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

Phrase ints_phrase(tn_ints ints) {
    enum { ROOM_FOR_ONE_MORE = 40 };
    Phrase phrase = {"["};
    size_t length = 1;
    int shown = 0;
    for (; shown < ints.count && length + ROOM_FOR_ONE_MORE < sizeof phrase.text; shown++)
        length +=
            (size_t)snprintf(phrase.text + length, ROOM_FOR_ONE_MORE, "%s%" PRId64, shown ? ", " : "", ints.at[shown]);
    snprintf(phrase.text + length, sizeof phrase.text - length, "%s]", shown < ints.count ? ", ..." : "");
    return phrase;
}

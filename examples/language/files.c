#include "language/files.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TEXT_BYTES = 1 << 30, MOST_FORMATTED_BYTES = 8192 };

const char *formatted(const char *format, ...) {
    char buffer[MOST_FORMATTED_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(buffer, sizeof buffer, format, values); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    va_end(values);
    const char *text = tn_static_text_of(tn_static_text(buffer));
    return text ? text : "(out of memory)";
}

void normalize_text(char *text) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *from = strncmp(text, byte_order_mark, 3) == 0 ? text + 3 : text;
    for (; *from; from++)
        if (from[0] != '\r' || from[1] != '\n') *text++ = *from;
    *text = '\0';
}

/* Reads to the end, so that a pipe works too. Gives what went wrong, or NULL. */
static const char *read_stream(FILE *file, char **text) {
    for (size_t size = 0, capacity = 1 << 16; capacity <= MOST_TEXT_BYTES; capacity *= 2) {
        char *larger = realloc(*text, capacity + 1);
        if (!larger) return "out of memory";
        *text = larger;
        size += fread(larger + size, 1, capacity - size, file);
        larger[size] = '\0';
        if (ferror(file)) return strerror(errno);
        if (strlen(larger) < size) return "not a text file, since it holds a zero byte";
        if (feof(file)) return NULL;
    }
    return "the limit for a text is 1 GiB";
}

tn_value read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) return tn_error(formatted("%s: %s", path, strerror(errno)));
    char *text = NULL;
    const char *problem = read_stream(file, &text);
    fclose(file);
    if (!problem && text) normalize_text(text);
    tn_value result = problem ? tn_error(formatted("%s: %s", path, problem)) : tn_static_text(text);
    free(text);
    return result;
}

json_t *read_json_object(const char *path) {
    tn_value text = read_text(path);
    if (tn_check(text) != TN_OK) return NULL;
    json_error_t error;
    json_t *json = json_loads(tn_static_text_of(text), 0, &error);
    tn_release(text);
    if (json_is_object(json)) return json;
    if (json) FAIL("%s: expected a JSON object", path);
    else FAIL("%s, line %d: damaged JSON: %s", path, error.line, error.text);
    json_decref(json);
    return NULL;
}

bool read_size(const char *path, const json_t *json, const char *name, int most, int64_t *size) {
    *size = json_integer_value(json_object_get(json, name));
    if (*size >= 1 && *size <= most) return true;
    FAIL("%s: \"%s\" must be a whole number from 1 to %d", path, name, most);
    return false;
}

tn_status copy_text(const char *from_folder, const char *to_folder, const char *name) {
    tn_value text = read_text(formatted("%s/%s", from_folder, name));
    tn_status status = tn_check(text);
    if (status != TN_OK) return status;
    const char *path = formatted("%s/%s", to_folder, name), *partial = formatted("%s.partial", path);
    FILE *file = fopen(partial, "wb");
    bool written = file && fputs(tn_static_text_of(text), file) >= 0;
    if (file && fclose(file) == 0 && written && rename(partial, path) == 0) return TN_OK;
    status = FAIL("cannot write %s: %s", path, strerror(errno));
    remove(partial);
    return status;
}

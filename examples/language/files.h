/* Reading and writing a model's small files. Failures are Tenon's errors, and texts belong to the innermost scope. */
#ifndef LANGUAGE_FILES_H
#define LANGUAGE_FILES_H

#include <jansson.h>
#include <tenon/tenon.h>

/* As printf, into a text that is never NULL. */
__attribute__((format(printf, 1, 2))) const char *formatted(const char *format, ...);
/* An error's status, with tn_last_error() set to a message as printf makes it. */
#define FAIL(...) tn_check(tn_error(formatted(__VA_ARGS__)))

/* Drops any byte order mark, and turns CRLF into LF. */
void normalize_text(char *text);
/* A file of at most 1 GiB as a static text, normalised. */
tn_value read_text(const char *path);
/* A file's JSON object, for the caller to json_decref. NULL on failure. */
json_t *read_json_object(const char *path);
/* Reads a member of that file's object that must be from 1 to `most`. */
bool read_size(const char *path, const json_t *json, const char *name, int most, int64_t *size);
/* Copies a text file from one folder to another, which may be the same. */
tn_status copy_text(const char *from_folder, const char *to_folder, const char *name);

#endif

/* Reading and writing a model's small files. Failures are Tenon's errors, and texts belong to the innermost scope. */
#ifndef GPT2_FILES_H
#define GPT2_FILES_H

#include <jansson.h>
#include <tenon/tenon.h>

/* As printf, into a text that is never NULL. */
__attribute__((format(printf, 1, 2))) const char *formatted(const char *format, ...);
/* An error's status, with tn_last_error() set to a message as printf makes it. */
#define FAIL(...) tn_check(tn_error(formatted(__VA_ARGS__)))

/* A file of at most 1 GiB as a static text, less any byte order mark and with CRLF as LF. */
tn_value read_text(const char *path);
/* A file's JSON object, for the caller to json_decref. NULL on failure. */
json_t *read_json_object(const char *path);
/* Copies a text file from one folder to another, which may be the same. */
tn_status copy_text(const char *from_folder, const char *to_folder, const char *name);

#endif

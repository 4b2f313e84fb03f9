/* Finding a tensor's external data, without letting a model name any file but its own. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "format/onnx/tensors.h"

/* Tied weights may share their bytes, but a small file must not fill the memory. */
enum { MAX_TIMES_READ = 16 };

static const char *entry_of(const Onnx__Tensor *message, const char *key) {
    for (size_t i = 0; i < message->n_external; i++)
        if (strcmp(message->external[i]->key, key) == 0) return message->external[i]->value;
    return NULL;
}

/* Leaves `*number` alone if there is no such entry. */
static bool read_number(const Onnx__Tensor *message, const char *key, uint64_t *number) {
    const char *text = entry_of(message, key);
    if (!text) return true;
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    *number = (uint64_t)value;
    return (end != text && !*end && !errno && value >= 0) || fail_format("its %s is \"%.100s\"", key, text);
}

static bool climbs(const char *location) {
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) return true;
        part += length;
    }
    return false;
}

/* The path with no symbolic links, in the innermost scope. */
static const char *real_path(const char *path) {
    char *real = path ? SCOPE_ARRAY(char, PATH_MAX) : NULL;
    return real && (realpath(path, real) || fail_system("open", path)) ? real : NULL;
}

static bool is_under(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || folder[length - 1] == '/');
}

static bool are_beside(const char *a, const char *b) {
    size_t length = (size_t)(path_name(a) - a);
    return (size_t)(path_name(b) - b) == length && strncmp(a, b, length) == 0;
}

/* Links may lead anywhere under the model's folder. In a Hugging Face cache the model is itself a link, into a folder
 * of blobs, so they may also lead to a file beside the real model. */
static const char *resolve(const char *model, const char *location) {
    if (!*location || *location == '/' || climbs(location))
        return failure_record(TN_ERROR_FORMAT, "its data \"%.200s\" is not in the model's folder", location), NULL;
    const char *real_model = real_path(model), *beside = path_beside(model, location);
    if (!real_model || !beside) return NULL;
    const char *beside_real = path_beside(real_model, location);
    if (!beside_real) return NULL;
    if (path_is_missing(beside) && !path_is_missing(beside_real)) model = real_model, beside = beside_real;
    const char *folder = real_path(path_beside(model, ".")), *data = folder ? real_path(beside) : NULL;
    if (!data || is_under(data, folder) || are_beside(data, real_model)) return data;
    return failure_record(TN_ERROR_FORMAT, "its data \"%.200s\" is a link out of the model's folder", location), NULL;
}

static ExternalFile *open_file(TensorReader *reader, const char *location) {
    int number = name_index_get(&reader->file_numbers, location);
    if (number >= 0) return &reader->files.at[number];
    tn_scope scope = tn_open();
    Input *input = input_open(resolve(reader->source->file->path, location), true);
    tn_close(scope);
    if (!input) return NULL;
    /* A file has one count of the bytes read, however it is spelled. */
    for (number = 0; number < reader->files.count; number++) {
        const struct stat *known = &reader->files.at[number].input->opened;
        if (known->st_dev == input->opened.st_dev && known->st_ino == input->opened.st_ino) break;
    }
    bool is_new = number == reader->files.count, is_kept = is_new && PUSH(reader->files, (ExternalFile){input});
    if (!is_kept) release(input);
    return is_kept == is_new && name_index_set(&reader->file_numbers, location, number) ? &reader->files.at[number]
                                                                                        : NULL;
}

static bool take_range(ExternalFile *file, uint64_t offset, uint64_t size) {
    const Input *input = file->input;
    if (offset > input->size || size > input->size - offset)
        return fail_format("it has %" PRIu64 " bytes from byte %" PRIu64 " of %s, which has only %" PRIu64, size,
                           offset, input->path, input->size);
    return (file->bytes_read += size) / MAX_TIMES_READ <= input->size ||
           fail(TN_ERROR_UNSUPPORTED, "tensors can take at most %d times the bytes of %s", MAX_TIMES_READ, input->path);
}

const Input *onnx_find_external(TensorReader *reader, const Onnx__Tensor *message, uint64_t size, uint64_t *offset) {
    const char *location = entry_of(message, "location");
    uint64_t length = size;
    *offset = 0;
    bool is_valid =
        (reader->source->file || fail_argument("its data is in another file, so use tn_onnx_load")) &&
        (location || fail_format("its external data has no location")) && read_number(message, "offset", offset) &&
        read_number(message, "length", &length) &&
        (length == size || !length || fail_format("it needs %" PRIu64 " bytes, but has %" PRIu64, size, length));
    ExternalFile *file = is_valid ? open_file(reader, location) : NULL;
    return file && take_range(file, *offset, size) ? file->input : NULL;
}

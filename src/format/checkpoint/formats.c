#include "format/checkpoint/formats.h"

#include <string.h>
#include <strings.h>

const FileFormat file_formats[FILE_FORMAT_END] = {
    [TN_FILE_SAFETENSORS] = {".safetensors", safetensors_open, safetensors_write},
    [TN_FILE_SHARDED_SAFETENSORS] = {".safetensors.index.json", sharded_open, sharded_write},
    [TN_FILE_NPY] = {".npy", npy_open, npy_write},
    [TN_FILE_NPZ] = {".npz", npz_open, npz_write},
    [TN_FILE_TENSORFLOW] = {".index", bundle_open, bundle_write},
    [TN_FILE_GGUF] = {".gguf", gguf_open},
};

bool path_has_ending(const char *path, const char *ending) {
    return strlen(path) >= strlen(ending) &&
           strcasecmp_l(path + strlen(path) - strlen(ending), ending, text_locale()) == 0;
}

bool format_resolve(const char *path, tn_file_format *format) {
    if (!path || !*path) return fail_argument("the path is %s", path ? "empty" : "NULL");
    if ((unsigned)*format >= FILE_FORMAT_END) return fail_argument("%d is not a file format", *format);
    if (*format) return true;
    *format = TN_FILE_TENSORFLOW;
    for (int named = TN_FILE_SAFETENSORS; named < FILE_FORMAT_END; named++)
        if (path_has_ending(path, file_formats[named].ending)) *format = (tn_file_format)named;
    return true;
}

/* Where the first bytes of a file that did not open are of a known format, records that as the cause. */
static bool blame_other_format(const Input *file, tn_file_format tried) {
    static const struct {
        const char *start, *kind;
        tn_file_format format;
    } known[] = {{"\x93NUMPY", "an .npy file", TN_FILE_NPY},
                 {"PK\3\4", "a zip archive, as an .npz is, or a checkpoint of PyTorch or Keras", TN_FILE_NPZ},
                 {"GGUF", "a GGUF file", TN_FILE_GGUF},
                 {"\x89HDF", "an HDF5 file"},
                 {"\x80\2\x8a\n", "a pickled checkpoint of PyTorch"},
                 {"\x80\4\x95", "a pickle"},
                 {"\x80\5\x95", "a pickle"},
                 {"\x1f\x8b\x08", "a gzip file"},
                 {"<!DOCTYPE", "a web page"},
                 {"<!doctype", "a web page"},
                 {"<html", "a web page"}};
    char start[16] = "";
    if (!input_read(file, 0, start, (uint64_t)min_of((int64_t)file->size, sizeof start - 1))) return true;
    for (int i = 0; i < COUNT_OF(known); i++) {
        if (strncmp(start, known[i].start, strlen(known[i].start)) != 0 || known[i].format == tried) continue;
        if (!known[i].format)
            failure_record(TN_ERROR_FORMAT, "%s is %s, which Tenon does not read", file->path, known[i].kind);
        else
            failure_record(TN_ERROR_FORMAT, "%s is %s; to read it as %s, end its name so or set the format", file->path,
                           known[i].kind, file_formats[known[i].format].ending);
        return true;
    }
    return false;
}

static void name_the_file(const Archive *archive, tn_file_format format) {
    if (!archive->files.count) return;
    if (failure_last()->status == TN_ERROR_FORMAT) blame_other_format(archive->files.at[0], format);
    if (strncmp(tn_last_error(), archive->path, strlen(archive->path)) != 0) failure_prefix("%s", archive->path);
}

bool failure_may_be_a_race(void) {
    return failure_last()->status == TN_ERROR_FORMAT || failure_last()->status == TN_ERROR_IO;
}

/* A save leaves the shards that the old index names alone until it has replaced that index. So if the index is still in
 * place once they are all open, they are the ones that were saved with it. */
Archive *archive_open_file(const char *path, tn_file_format format) {
    for (int attempt = 0; attempt < MAX_LOAD_ATTEMPTS; attempt++) {
        tn_scope scope = tn_open();
        Archive *archive = archive_new(path);
        bool opened = archive && file_formats[format].open(archive);
        bool may_be_torn = opened ? archive->files.count > 1 : archive && failure_may_be_a_race();
        if (!may_be_torn || archive_is_current(archive)) {
            if (archive && !opened) name_the_file(archive, format);
            return (Archive *)value_object(tn_close_with(scope, opened ? value_share(archive) : value_failed()));
        }
        tn_close(scope);
    }
    return failure_record(TN_ERROR_IO, "%s changed each of the %d times that it was opened", path, MAX_LOAD_ATTEMPTS),
           NULL;
}

static void refuse_unknown_name(const char *path, const char *index) {
    static const char rule[] = "a name is taken as the prefix of a TensorFlow checkpoint unless it is a folder's or "
                               "ends in .safetensors, .safetensors.index.json, .npy, .npz or .gguf";
    if (path_is_missing(path)) {
        failure_record(TN_ERROR_IO, "there is no %s%s%s; %s", index, strcmp(path, index) ? " and no " : "",
                       strcmp(path, index) ? path : "", rule);
        return;
    }
    Input *file = input_open(path, false);
    if (file && !blame_other_format(file, TN_FILE_TENSORFLOW))
        failure_record(TN_ERROR_FORMAT, "the name of the file %s gives no format that Tenon reads; %s", path, rule);
    release(file);
}

Archive *archive_open(const char *path, tn_file_format format) {
    bool goes_by_name = !format;
    if (!format_resolve(path, &format)) return NULL;
    bool is_bundle = format == TN_FILE_TENSORFLOW;
    if (!is_bundle && !(goes_by_name && path_is_missing(path))) return archive_open_file(path, format);
    const char *prefix = path_without(path, ".index"), *index = path_add(prefix, ".index");
    if (!index) return NULL;
    if (!path_is_missing(index)) return archive_open_file(prefix, TN_FILE_TENSORFLOW);
    if (!is_bundle) return archive_open_file(path, format);
    if (path_is_folder(path)) return folder_open(path);
    refuse_unknown_name(path, index);
    return NULL;
}

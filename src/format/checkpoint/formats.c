#include "format/checkpoint/formats.h"

#include <string.h>

const FileFormat file_formats[FILE_FORMAT_END] = {
    [TN_FILE_SAFETENSORS] = {".safetensors", safetensors_open, safetensors_write},
    [TN_FILE_SHARDED_SAFETENSORS] = {".safetensors.index.json", sharded_open, sharded_write},
    [TN_FILE_NPY] = {".npy", npy_open, npy_write},
    [TN_FILE_NPZ] = {".npz", npz_open, npz_write},
    [TN_FILE_TENSORFLOW] = {".index", bundle_open, bundle_write},
};

bool format_resolve(const char *path, tn_file_format *format) {
    if (!path || !*path) return fail_argument("the path is %s", path ? "empty" : "NULL");
    if ((unsigned)*format >= FILE_FORMAT_END) return fail_argument("%d is not a file format", *format);
    if (*format) return true;
    *format = TN_FILE_SAFETENSORS;
    while (*format != TN_FILE_TENSORFLOW && !path_ends_with(path, file_formats[*format].ending)) ++*format;
    return true;
}

/* The prefix that a TensorFlow name stands for, or the checkpoint of any format in the folder of that name. */
static const char *follow_name(const char *path, tn_file_format *format) {
    const char *prefix = path_without(path, ".index"), *index = path_add(prefix, ".index");
    if (!index) return NULL;
    if (!path_is_missing(index)) return prefix;
    if (path_is_folder(path)) {
        *format = TN_FILE_BY_NAME;
        const char *inside = folder_checkpoint(path);
        return inside && format_resolve(inside, format) ? path_without(inside, ".index") : NULL;
    }
    failure_record(TN_ERROR_IO,
                   "there is no %s; a name is taken as the prefix of a TensorFlow checkpoint unless it is a folder's "
                   "or ends in .safetensors, .safetensors.index.json, .npy or .npz",
                   index);
    return NULL;
}

Archive *archive_open(const char *path, tn_file_format format) {
    if (!format_resolve(path, &format)) return NULL;
    if (format == TN_FILE_TENSORFLOW && !(path = follow_name(path, &format))) return NULL;
    Archive *archive = archive_new(path);
    if (!archive || file_formats[format].open(archive)) return archive;
    bool names_the_file = !archive->files.count || strncmp(tn_last_error(), path, strlen(path)) == 0;
    if (!names_the_file) failure_prefix("%s", path);
    return NULL;
}

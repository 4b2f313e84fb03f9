/* From a path to its format, and from a folder to the checkpoint in it. */
#ifndef TENON_FORMAT_CHECKPOINT_FORMATS_H
#define TENON_FORMAT_CHECKPOINT_FORMATS_H

#include "format/checkpoint/archive.h"

typedef struct {
    const char *ending; /* of the file that commits a save */
    bool (*open)(Archive *archive);
    bool (*write)(const char *path, const Contents *contents);
} FileFormat;

enum { FILE_FORMAT_END = TN_FILE_TENSORFLOW + 1 };
extern const FileFormat file_formats[FILE_FORMAT_END];

/* Checks the path and the format, and settles a format that goes by the name. */
bool format_resolve(const char *path, tn_file_format *format);

/* The checkpoint at `path`, in the innermost scope. Failures name the file. */
Archive *archive_open(const char *path, tn_file_format format);
/* The path of the checkpoint that a folder stands for. */
const char *folder_checkpoint(const char *folder);

/* Saves to a file or a prefix, in the options' format, which is settled. */
bool save_value(const char *path, tn_value value, const tn_save_options *options);
/* Saves as FOLDER/ckpt in TensorFlow's format, and names that as the folder's latest. */
bool save_into_folder(const char *folder, tn_value value, const tn_save_options *options);

#endif

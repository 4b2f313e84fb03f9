/* From a path to its format, and from a folder to the checkpoint in it. */
#ifndef TENON_FORMAT_CHECKPOINT_FORMATS_H
#define TENON_FORMAT_CHECKPOINT_FORMATS_H

#include "format/checkpoint/archive.h"

typedef struct {
    const char *ending; /* of the file that commits a save */
    bool (*open)(Archive *archive);
    bool (*write)(const char *path, const Contents *contents); /* NULL if it is only read */
} FileFormat;

enum { FILE_FORMAT_END = TN_FILE_GGUF + 1 };
extern const FileFormat file_formats[FILE_FORMAT_END];

/* In any letter case. */
bool path_has_ending(const char *path, const char *ending);
/* Checks the path and the format, and settles a format that goes by the name. */
bool format_resolve(const char *path, tn_file_format *format);

/* A load that meets a save starts again, up to this many times. */
enum { MAX_LOAD_ATTEMPTS = 1000 };
/* Whether a file that was replaced or removed meanwhile could explain the recorded failure. */
bool failure_may_be_a_race(void);

/* The checkpoint at `path`, in the innermost scope. Its files are all of one save. Failures name the file. */
Archive *archive_open(const char *path, tn_file_format format);
/* The same for a file or a prefix, in a format that is settled. */
Archive *archive_open_file(const char *path, tn_file_format format);
/* The checkpoint that a folder stands for. */
Archive *folder_open(const char *folder);
/* Follows a save to `path`. If that is its folder's model.safetensors, an earlier step no longer comes before it. */
bool folder_prefer_model(const char *path);

/* Saves to a file or a prefix, in the options' format, which is settled. */
bool save_value(const char *path, tn_value value, const tn_save_options *options);
/* Saves as FOLDER/ckpt in TensorFlow's format, and names that as the folder's latest. */
bool save_into_folder(const char *folder, tn_value value, const tn_save_options *options);

#endif

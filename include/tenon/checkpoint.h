/* Saving and loading values in the files that other frameworks use.
 *
 * In a file, a tensor's name is its path in the value joined with slashes, such as "layers/0/w". What names cannot say
 * (lists, static members, empty groups) goes into the file's metadata, so a value comes back as it was saved. */
#ifndef TENON_CHECKPOINT_H
#define TENON_CHECKPOINT_H

#include <tenon/base.h>

typedef enum tn_file_format {
    TN_FILE_BY_NAME = 0,
    TN_FILE_SAFETENSORS,         /* NAME.safetensors */
    TN_FILE_SHARDED_SAFETENSORS, /* NAME.safetensors.index.json, with its shards beside it */
    TN_FILE_NPY,                 /* NAME.npy, which holds one tensor */
    TN_FILE_NPZ,                 /* NAME.npz */
    TN_FILE_TENSORFLOW,          /* a bare name: the prefix of a V2 checkpoint, or a folder */
    TN_FILE_GGUF                 /* NAME.gguf, which is only read; its quantised tensors read as f32 */
} tn_file_format;

/* Set `size` to sizeof(tn_save_options). A field left at zero has its default. */
typedef struct tn_save_options {
    size_t size;
    tn_file_format format;
    tn_value metadata;   /* a group of static texts, in UTF-8; .npy has no place for it */
    int64_t shard_bytes; /* the most data in a safetensors shard, unless one tensor is larger; 5 GB */
    bool compress;       /* deflates the members of an .npz */
    bool skip_sync;      /* does not wait for the disk: safe against a kill, but not against a power cut */
} tn_save_options;

/* Saves a tensor or a group. Whenever it fails or is killed, either the old checkpoint or the new one is whole at
 * `path`. Saves to one path take turns. A weak scalar is saved as the f32 or i32 that it appears to be, and an
 * integer too large for that is an error. Any format with metadata gives it back weak, with all its digits. */
TN_API tn_status tn_save(const char *path, tn_value value);
TN_API tn_status tn_save_with(const char *path, tn_value value, const tn_save_options *options);

/* Set `size` to sizeof(tn_load_options). A field left at zero has its default. */
typedef struct tn_load_options {
    size_t size;
    tn_file_format format;
    tn_value like;    /* a template of tensors or specs, whose structure, shapes and types the result must have */
    bool allow_extra; /* lets the file hold tensors that the template lacks */
    bool flat;        /* gives a group of the tensors under their names in the file, whatever structure was saved */
    bool copy;        /* copies the data even from a checkpoint that is mapped */
} tn_load_options;

/* Loads what tn_save saved. Another program's file gives a group of its tensors by name, in which one of a type that
 * Tenon lacks is a static text such as "string[2, 2]"; an .npy gives its tensor. The tensors own their memory, so
 * nothing that happens to the file later affects them. During a tn_save to the same path, it gives the old checkpoint
 * or the new one. */
TN_API tn_value tn_load(const char *path);
TN_API tn_value tn_load_with(const char *path, const tn_load_options *options);

/* Loads with `*variable` as the template, and rebinds it as tn_update does. Static members take their saved values. A
 * failure names the missing, extra and misshapen tensors, and leaves the variable alone. */
TN_API tn_status tn_restore(const char *path, tn_value *variable);

/* Saves into `folder`, which it makes if need be, as ckpt-STEP in safetensors or the options' format, in place of that
 * step in any format. Then it removes all other steps below the `keep` highest whole ones, or none if `keep` is 0. */
TN_API tn_status tn_save_step(const char *folder, int64_t step, tn_value value, int keep);
TN_API tn_status tn_save_step_with(const char *folder, int64_t step, tn_value value, int keep,
                                   const tn_save_options *options);
/* Finds the highest step in `folder` that is whole, by its sizes and any checksums. `*path` belongs to the innermost
 * scope. With no steps or no folder they are -1 and NULL; if all steps are damaged, that is an error. Either pointer
 * may be NULL. */
TN_API tn_status tn_latest_step(const char *folder, int64_t *step, const char **path);

/* An open checkpoint, of which only the index has been read. Owned as a value is, through `handle`. */
typedef struct tn_checkpoint {
    tn_value handle;
} tn_checkpoint;

/* Opens the checkpoint that tn_load would read. Reads give that save, even once tn_save has replaced it. They fail if
 * another program has changed its file in place. */
TN_API tn_checkpoint tn_checkpoint_open(const char *path, tn_file_format format);
/* Opens it so that tensors use the file's pages, where they can, and are read only as they are used. While such a
 * tensor lives, its file may be replaced or removed. If it is changed in place, as by numpy.save or cp, the tensor
 * changes too, or raises SIGBUS. */
TN_API tn_checkpoint tn_checkpoint_map(const char *path, tn_file_format format);
/* What tn_load_with would give. The options may be NULL, and their format does not count. */
TN_API tn_value tn_checkpoint_load(tn_checkpoint checkpoint, const tn_load_options *options);
/* A group with a spec for each tensor, under its name in the file. Where Tenon lacks the type, the member is a static
 * text such as "string[2, 2]". */
TN_API tn_value tn_checkpoint_contents(tn_checkpoint checkpoint);
/* The file's metadata, as a group of static texts. GGUF's numbers, bools and arrays are spelt as JSON. */
TN_API tn_value tn_checkpoint_metadata(tn_checkpoint checkpoint);
/* The tensor of that name. */
TN_API tn_value tn_checkpoint_read(tn_checkpoint checkpoint, const char *name);
/* Its part from `starts` up to `limits`, which have one entry for each axis. */
TN_API tn_value tn_checkpoint_read_slice(tn_checkpoint checkpoint, const char *name, tn_ints starts, tn_ints limits);
/* tn_checkpoint_read, but a tensor that the file holds quantised stays so, as a group for the functions of quantize.h.
 */
TN_API tn_value tn_checkpoint_read_quantized(tn_checkpoint checkpoint, const char *name);

#endif

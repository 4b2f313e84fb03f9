/* What all formats have in common: an archive of named tensors to read from, and a list of them to write. */
#ifndef TENON_FORMAT_CHECKPOINT_ARCHIVE_H
#define TENON_FORMAT_CHECKPOINT_ARCHIVE_H

#include <jansson.h>
#include <tenon/checkpoint.h>

#include "base/table.h"
#include "format/checkpoint/input.h"
#include "value/group.h"

enum { CHECKPOINT_MAX_TENSORS = 1000000 };
bool check_tensor_count(int64_t count);

typedef struct {
    const char *name;
    Shape shape;              /* of u8 where the type is foreign */
    const char *foreign_type; /* the name of a type that Tenon lacks, else NULL */
    bool is_raw_bytes;        /* it is foreign only for want of a name, which a template can give */
    const Input *file;        /* this and the rest say where and how the elements lie */
    uint64_t offset, bytes;
    bool column_major, byte_swapped;
    Checksum *checksum; /* of a range that holds them, or NULL */
    const void *detail; /* the format's own */
} Entry;

/* A part of a tensor. */
typedef struct {
    int64_t starts[TN_MAX_RANK];
    Shape shape;
} Box;

typedef struct Archive Archive;
struct Archive {
    Object object;
    const char *path;
    Arena arena;
    VECTOR(Entry) entries;
    Table positions; /* of the entries, by their names' hashes */
    VECTOR(Input *) files;
    json_t *metadata; /* an object of strings */
    bool is_one_tensor;
    /* Set by a format whose entries are not simply elements in a file. */
    Tensor *(*read)(const Archive *self, const Entry *entry, const Box *box);
    tn_value (*read_quantized)(const Entry *entry); /* for the entries that have a `detail` */
    bool (*verify)(const Archive *self, const Entry *entry);
    void (*close)(void *state);
    void *state;
};

/* An empty archive, for a format's open function to fill. */
Archive *archive_new(const char *path);
Archive *value_archive(const char *operation, tn_checkpoint checkpoint);
/* Opens a file for as long as the archive lives. */
const Input *archive_input(Archive *archive, const char *path, bool may_be_empty);
/* Opens a file that an index names, and whose absence is damage. */
const Input *archive_shard(Archive *archive, const char *path, bool may_be_empty);
/* Whether no file of it has been changed, replaced or removed. */
bool archive_is_current(const Archive *archive);
/* Copies the entry and its texts. Fails if the name is taken. */
bool archive_add(Archive *archive, const Entry *entry);
const Entry *archive_find(const Archive *archive, const char *name);
/* Adds the members of a JSON object, which may be NULL, to the metadata. */
bool archive_add_metadata(Archive *archive, json_t *object);
/* Reads a part of the tensor, or all of it if `box` is NULL. */
Tensor *archive_read(const Archive *archive, const Entry *entry, const Box *box);
/* Checks every checksum. */
bool archive_verify(const Archive *archive);

/* Sets the entry's shape from sizes that a file declares. */
bool entry_set_shape(Entry *entry, tn_dtype dtype, const Axes *dims);
/* Whether the entry's bytes lie within its file and suit its shape. */
bool entry_check_extent(const Entry *entry);
bool entry_check_within_file(const Entry *entry);
/* Whether no two of them share a byte. Sorts them by file and offset. */
bool entries_check_disjoint(const Entry **entries, int count);
/* A part of the entry, once its checksum holds. It is a view only if the file has been mapped. */
Tensor *entry_read(const Entry *entry, const Box *box);
bool entry_verify(const Entry *entry);
/* A part of `stored`, which it takes over, and whose elements are laid out as the entry's are. */
Tensor *entry_extract(const Entry *entry, Tensor *stored, const Box *box);

/* Parses an object. A failure calls it `what`. */
json_t *json_parse_object(const void *bytes, uint64_t size, const char *what);
/* Appends it to the text. NULL stands for a failed allocation. */
bool json_write(Text *text, const json_t *json, size_t flags);

typedef struct {
    const char *name;
    tn_value value;
    Shape shape; /* never weak */
    uint64_t offset;
    const struct SliceSpec *slice; /* where it lies in a larger tensor, for TensorFlow's format; or NULL */
} Item;

/* What a save writes. */
typedef struct {
    int count;
    Item *items;
    json_t *metadata;
    tn_save_options options;
} Contents;

/* Gives each item an offset, the widest types first, so that all are aligned with no padding. Returns the items in that
 * order, in memory of the innermost scope. */
Item **items_lay_out(Item *items, int count);
/* The item's elements, which last while the innermost scope does. */
const void *item_elements(const Item *item);
bool item_write(const Item *item, Output *output);

/* Each format. A writer is called with the lock on `path` held. */
bool safetensors_open(Archive *archive);
bool safetensors_write(const char *path, const Contents *contents);
bool sharded_open(Archive *archive);
bool sharded_write(const char *path, const Contents *contents);
bool npy_open(Archive *archive);
bool npy_write(const char *path, const Contents *contents);
bool npz_open(Archive *archive);
bool npz_write(const char *path, const Contents *contents);
bool bundle_open(Archive *archive);
bool bundle_write(const char *prefix, const Contents *contents);
bool gguf_open(Archive *archive);

/* What the formats lend each other. */
bool safetensors_add_file(Archive *archive, const Input *file);
/* An .npy header ends within this many bytes. */
enum { NPY_HEADER_MAX_BYTES = 1 << 16 };
bool npy_has_magic(const uint8_t *bytes, uint64_t available);
/* From the first 12 bytes of an .npy, or as many as there are, the size of its header. */
bool npy_header_size(const uint8_t *bytes, uint64_t available, uint64_t *size);
/* Describes an .npy of `file_size` bytes, whose header is at `bytes`. */
bool npy_parse(Entry *entry, const uint8_t *bytes, uint64_t file_size);
bool npy_make_header(Text *text, const Shape *shape);

#endif

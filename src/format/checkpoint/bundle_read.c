/* Reading TensorFlow checkpoints. Every tensor is a list of pieces: one, or the slices of a partitioned tensor. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format/checkpoint/bundle.h"
#include "format/layout.h"

/* A field of two bytes unpacks to a hundred. This is the most that one tensor's messages may take beyond their size. */
enum { MAX_UNPACKED_BYTES = 64 << 20 };

/* TensorFlow's other types, by their numbers. The quantised ones are plain integers here. */
static const struct {
    tn_dtype dtype;
    const char *foreign;
} other_types[] = {
    [11] = {TN_I8},  [12] = {TN_U8},      [13] = {TN_I32},        [15] = {TN_I16},
    [16] = {TN_U16}, [7] = {0, "string"}, [20] = {0, "resource"}, [21] = {0, "variant"},
};

/* If Tenon has no such type, `foreign` gets its name. */
static tn_dtype dtype_numbered(int number, const char **foreign) {
    *foreign = NULL;
    for (tn_dtype dtype = TN_BOOL; (int)dtype < DTYPE_COUNT; dtype++)
        if (number > 0 && dtypes[dtype].tensorflow_number == number) return dtype;
    bool is_known = number > 0 && number < COUNT_OF(other_types);
    *foreign = is_known ? other_types[number].foreign : "unknown";
    return is_known ? other_types[number].dtype : TN_NO_DTYPE;
}

const char *bundle_shard_path(const char *prefix, int shard, int shard_count) {
    char ending[40];
    snprintf(ending, sizeof ending, ".data-%05d-of-%05d", shard, shard_count);
    return path_add(prefix, ending);
}

typedef struct {
    Entry entry;
    int64_t starts[TN_MAX_RANK];
    Checksum checksum;
} Piece;

typedef struct {
    int count;
    Piece at[];
} Pieces;

typedef struct {
    Archive *archive;
    Arena scratch, messages; /* the second is emptied for each tensor */
    size_t message_room;
    bool allocation_failed;
    Records records;
    int shard_count;
    bool byte_swapped;
    const char *metadata;
    const Input **shards;
    VECTOR(const Entry *) stored;
} Index;

static void *allocate_for_message(void *data, size_t size) {
    Index *index = data;
    bool fits = size <= index->message_room || fail(TN_ERROR_UNSUPPORTED, "a message in the index has too many fields");
    void *block = fits ? arena_alloc(&index->messages, size, 1) : NULL;
    if (block) index->message_room -= size;
    index->allocation_failed |= !block;
    return block;
}

static const void *unpack(Index *index, const ProtobufCMessageDescriptor *kind, const Record *record) {
    ProtobufCAllocator allocator = {allocate_for_message, bundle_keep_block, index};
    const void *message = protobuf_c_message_unpack(kind, &allocator, record->value.size, record->value.at);
    if (!message && !index->allocation_failed) failure_record(TN_ERROR_FORMAT, "a message in the index is damaged");
    return message;
}

/* Unpacks the header's message or a tensor's, and frees those before it. */
static const void *unpack_first(Index *index, const ProtobufCMessageDescriptor *kind, const Record *record) {
    arena_free(&index->messages);
    index->message_room = record->value.size + MAX_UNPACKED_BYTES;
    return unpack(index, kind, record);
}

static bool read_index(Index *index, const Input *file) {
    if (!sorted_table_read(file, &index->scratch, &index->records)) return false;
    if (!index->records.count || index->records.at->key.size) return fail_format("it has no header");
    const Bundle__Header *header = unpack_first(index, &bundle__header__descriptor, index->records.at);
    if (!header || !(index->metadata = arena_copy_text(&index->scratch, header->tenon_metadata))) return false;
    index->shard_count = header->shard_count;
    index->byte_swapped = header->endianness != 0;
    if (header->version && header->version->min_consumer > BUNDLE_VERSION)
        return fail(TN_ERROR_UNSUPPORTED, "it needs a reader of version %d", header->version->min_consumer);
    return (header->shard_count >= 0 && header->shard_count <= MAX_SHARDS) ||
           fail_format("it declares %d shards", header->shard_count);
}

static void free_index(Index *index) {
    memory_free(index->records.at);
    memory_free(index->stored.at);
    arena_free(&index->scratch);
    arena_free(&index->messages);
}

int bundle_shard_count(const char *prefix) {
    const char *path = path_add(prefix, ".index");
    if (path && path_is_missing(path)) return 0;
    Input *file = input_open(path, false);
    Index index = {0};
    int count = file && read_index(&index, file)            ? index.shard_count
                : failure_last()->status == TN_ERROR_FORMAT ? 0
                                                            : -1;
    free_index(&index);
    release(file);
    return count;
}

static bool describe(Entry *entry, const Bundle__Tensor *message) {
    tn_dtype dtype = dtype_numbered(message->dtype, &entry->foreign_type);
    Axes dims = {0};
    for (size_t axis = 0; message->shape && axis < message->shape->n_dimensions; axis++)
        axes_add(&dims, message->shape->dimensions[axis]->size);
    return entry_set_shape(entry, dtype, &dims);
}

static bool locate(Index *index, Piece *piece, const char *name, const Bundle__Tensor *message) {
    int shard = message->shard, shard_count = index->shard_count;
    if (shard < 0 || shard >= shard_count) return fail_format("it is in shard %d of %d", shard, shard_count);
    if (!index->shards[shard])
        index->shards[shard] =
            archive_shard(index->archive, bundle_shard_path(index->archive->path, shard, shard_count), true);
    piece->checksum = (Checksum){checksum_add, (uint64_t)message->offset, (uint64_t)message->size,
                                 checksum_unmasked(message->checksum)};
    piece->entry = (Entry){.name = name,
                           .file = index->shards[shard],
                           .offset = (uint64_t)message->offset,
                           .bytes = (uint64_t)message->size,
                           .byte_swapped = index->byte_swapped,
                           .checksum = &piece->checksum};
    return piece->entry.file && describe(&piece->entry, message) && entry_check_extent(&piece->entry) &&
           PUSH(index->stored, &piece->entry);
}

static Record *find_slice(const Index *index, const char *name, const Bundle__Slice *slice) {
    Text key = {0};
    bundle_add_slice_key(&key, name, slice);
    Record *record = NULL;
    if (text_ok(&key)) {
        record = bsearch(&(Record){{(const uint8_t *)key.bytes, key.length}}, index->records.at,
                         (size_t)index->records.count, sizeof *record, compare_records);
        if (!record) failure_record(TN_ERROR_FORMAT, "one of its slices is missing from the index");
    }
    text_free(&key);
    return record;
}

static bool locate_slice(Index *index, Piece *piece, const Entry *whole, const Bundle__Slice *slice) {
    if (slice->n_extents != (size_t)whole->shape.rank) return fail_format("one of its slices has another rank");
    Shape shape = whole->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        const Bundle__Extent *extent = slice->extents[axis];
        if (extent->limit_case) shape.dims[axis] = extent->length;
        piece->starts[axis] = extent->start;
        if (extent->start < 0 || shape.dims[axis] < 0 || extent->start > whole->shape.dims[axis] - shape.dims[axis])
            return fail_format("one of its slices lies outside it");
    }
    Record *record = find_slice(index, whole->name, slice);
    if (!record) return false;
    if (!record->value.at) return fail_format("one of its slices is listed twice");
    const Bundle__Tensor *message = unpack(index, &bundle__tensor__descriptor, record);
    record->value.at = NULL;
    if (!message || !locate(index, piece, whole->name, message)) return false;
    return (shape_equal(&piece->entry.shape, &shape) && piece->entry.foreign_type == whole->foreign_type) ||
           fail_format("one of its slices has the wrong shape or type");
}

static bool add_tensor(Index *index, const Record *record) {
    Entry entry = {.name = (const char *)record->key.at};
    if (strlen(entry.name) != record->key.size) return fail_format("its name holds a zero byte");
    const Bundle__Tensor *message = unpack_first(index, &bundle__tensor__descriptor, record);
    if (!message || !describe(&entry, message)) return false;
    if (message->n_slices > MAX_SLICES) return fail(TN_ERROR_UNSUPPORTED, "it has more than %d slices", MAX_SLICES);
    int count = message->n_slices ? (int)message->n_slices : 1;
    if (!check_tensor_count(index->stored.count + count)) return false;
    Pieces *pieces = arena_alloc(&index->archive->arena, 1, sizeof *pieces + count * sizeof(Piece));
    if (!(entry.detail = pieces)) return false;
    pieces->count = count;
    if (!message->n_slices && !locate(index, pieces->at, entry.name, message)) return false;
    for (size_t i = 0; i < message->n_slices; i++)
        if (!locate_slice(index, &pieces->at[i], &entry, message->slices[i])) return false;
    return archive_add(index->archive, &entry);
}

static bool add_tensors(Index *index) {
    if (!(index->shards = ARENA_ARRAY(&index->scratch, const Input *, index->shard_count))) return false;
    for (const Record *record = index->records.at + 1; record < index->records.at + index->records.count; record++) {
        bool is_slice = *record->key.at == 0;
        if (is_slice || add_tensor(index, record)) continue;
        failure_prefix("tensor \"%s\"", (const char *)record->key.at);
        return false;
    }
    if (index->stored.count && !entries_check_disjoint(index->stored.at, index->stored.count)) return false;
    const char *text = index->metadata;
    if (!*text) return true;
    json_t *metadata = json_parse_object(text, strlen(text), "its metadata");
    bool added = metadata && archive_add_metadata(index->archive, metadata);
    json_decref(metadata);
    return added;
}

/* What the piece shares with the box of these starts and sizes, in the piece's coordinates. Gives its element count. */
static int64_t intersect(const Piece *piece, const int64_t *starts, const Shape *shape, Box *shared) {
    shape_copy(&shared->shape, shape);
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t start = starts[axis] - piece->starts[axis];
        shared->starts[axis] = max_of(start, 0);
        shared->shape.dims[axis] =
            max_of(min_of(start + shape->dims[axis], piece->entry.shape.dims[axis]) - shared->starts[axis], 0);
    }
    return shape_count(&shared->shape);
}

static bool check_coverage(const Pieces *pieces, const Box *box) {
    int64_t covered = 0;
    Box shared;
    for (const Piece *piece = pieces->at; piece < pieces->at + pieces->count; piece++) {
        int64_t count = intersect(piece, box->starts, &box->shape, &shared);
        for (const Piece *other = pieces->at; count && other < piece; other++)
            if (intersect(other, piece->starts, &piece->entry.shape, &shared)) return fail_format("its slices overlap");
        covered += count;
    }
    return covered == shape_count(&box->shape) || fail_format("its slices leave a gap");
}

static bool paste_piece(Tensor *tensor, const Box *box, const Piece *piece) {
    Box shared;
    if (!intersect(piece, box->starts, &box->shape, &shared)) return true;
    Tensor *part = entry_read(&piece->entry, &shared);
    if (!part) return false;
    int64_t to_strides[TN_MAX_RANK], from_strides[TN_MAX_RANK], at = 0;
    shape_strides(&tensor->shape, to_strides);
    shape_strides(&part->shape, from_strides);
    for (int axis = 0; axis < box->shape.rank; axis++)
        at += (piece->starts[axis] + shared.starts[axis] - box->starts[axis]) * to_strides[axis];
    copy_between_layouts(&part->shape, (char *)tensor->data + at * dtypes[part->shape.dtype].bytes, to_strides,
                         part->data, from_strides);
    release(part);
    return true;
}

static Tensor *read_tensor(const Archive *archive, const Entry *entry, const Box *box) {
    (void)archive;
    const Pieces *pieces = entry->detail;
    if (pieces->count == 1 && shape_same_dims(&pieces->at->entry.shape, &entry->shape))
        return entry_read(&pieces->at->entry, box);
    Tensor *tensor = check_coverage(pieces, box) ? tensor_new(&box->shape) : NULL;
    for (int i = 0; tensor && i < pieces->count; i++) {
        if (paste_piece(tensor, box, &pieces->at[i])) continue;
        release(tensor);
        return NULL;
    }
    return tensor;
}

static bool verify_tensor(const Archive *archive, const Entry *entry) {
    (void)archive;
    const Pieces *pieces = entry->detail;
    for (int i = 0; i < pieces->count; i++)
        if (!entry_verify(&pieces->at[i].entry)) return false;
    return check_coverage(pieces, &(Box){.shape = entry->shape});
}

bool bundle_open(Archive *archive) {
    const Input *file = archive_input(archive, path_add(archive->path, ".index"), false);
    if (!file) return false;
    archive->read = read_tensor;
    archive->verify = verify_tensor;
    Index index = {archive};
    bool opened = read_index(&index, file) && add_tensors(&index);
    if (!opened) failure_prefix("%s", file->path);
    free_index(&index);
    return opened;
}

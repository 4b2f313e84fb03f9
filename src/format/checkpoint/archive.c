#include "format/checkpoint/archive.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tensor.h>

#include "trace/bind.h"

static void destroy_archive(Object *object) {
    Archive *archive = (Archive *)object;
    if (archive->close) archive->close(archive->state);
    for (int i = 0; i < archive->files.count; i++) release(archive->files.at[i]);
    memory_free(archive->files.at);
    memory_free(archive->entries.at);
    table_free(&archive->positions);
    json_decref(archive->metadata);
    arena_free(&archive->arena);
    memory_free(archive);
}

Archive *archive_new(const char *path) {
    Archive *archive = (Archive *)value_object(value_take(object_new(sizeof *archive, OBJECT_OTHER, destroy_archive)));
    if (!archive || !(archive->path = arena_copy_text(&archive->arena, path))) return NULL;
    archive->metadata = json_object();
    return archive->metadata || fail_memory() ? archive : NULL;
}

Archive *value_archive(const char *operation, tn_checkpoint checkpoint) {
    Object *object = value_object(checkpoint.handle);
    if (!object || object->destroy == destroy_archive) return (Archive *)object;
    failure_record(TN_ERROR_ARGUMENT, "%s: expected a checkpoint, but got %s", operation, object_phrase(object).text);
    return NULL;
}

const Input *archive_input(Archive *archive, const char *path, bool may_be_empty) {
    Input *input = input_open(path, may_be_empty);
    if (!input || PUSH(archive->files, input)) return input;
    release(input);
    return NULL;
}

const Input *archive_shard(Archive *archive, const char *path, bool may_be_empty) {
    if (!path || !path_is_missing(path)) return archive_input(archive, path, may_be_empty);
    return failure_record(TN_ERROR_FORMAT, "its shard %s is missing", path), NULL;
}

bool archive_is_current(const Archive *archive) {
    for (int i = 0; i < archive->files.count; i++)
        if (!input_is_current(archive->files.at[i])) return false;
    return true;
}

bool check_tensor_count(int64_t count) {
    return count <= CHECKPOINT_MAX_TENSORS ||
           fail(TN_ERROR_UNSUPPORTED, "a checkpoint can hold at most %d tensors", CHECKPOINT_MAX_TENSORS);
}

static uint64_t name_hash(const char *name) { return hash_bytes(0, name, strlen(name)); }

const Entry *archive_find(const Archive *archive, const char *name) {
    uint64_t hash = name_hash(name);
    size_t cursor = 0;
    for (int i; (i = table_next(&archive->positions, hash, &cursor)) >= 0;)
        if (strcmp(archive->entries.at[i].name, name) == 0) return &archive->entries.at[i];
    return NULL;
}

bool archive_add(Archive *archive, const Entry *entry) {
    if (archive_find(archive, entry->name)) return fail_format("another tensor has the same name");
    if (!check_tensor_count(archive->entries.count + 1)) return false;
    Entry copy = *entry;
    if (!(copy.name = arena_copy_text(&archive->arena, entry->name))) return false;
    if (entry->foreign_type && !(copy.foreign_type = arena_copy_text(&archive->arena, entry->foreign_type)))
        return false;
    return PUSH(archive->entries, copy) &&
           table_add(&archive->positions, name_hash(entry->name), archive->entries.count - 1);
}

bool archive_add_metadata(Archive *archive, json_t *object) {
    if (object && !json_is_null(object) && !json_is_object(object)) return fail_format("the metadata is not an object");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        if (json_is_string(value) && json_object_set(archive->metadata, json_object_iter_key(at), value))
            return fail_memory();
    }
    return true;
}

Tensor *archive_read(const Archive *archive, const Entry *entry, const Box *box) {
    Box whole = {.shape = entry->shape};
    Tensor *tensor = NULL;
    if (entry->foreign_type)
        failure_record(TN_ERROR_UNSUPPORTED, "Tenon has no type for %s%s", entry->foreign_type,
                       entry->is_raw_bytes
                           ? "; if it is an 8-bit float or a 4-bit integer, load it with a template that says which"
                           : "");
    else if (archive->read) tensor = archive->read(archive, entry, box ? box : &whole);
    else tensor = entry_read(entry, box ? box : &whole);
    if (!tensor) failure_prefix("%s: tensor \"%s\"", archive->path, entry->name);
    return tensor;
}

bool archive_verify(const Archive *archive) {
    for (int i = 0; archive->verify && i < archive->entries.count; i++) {
        const Entry *entry = &archive->entries.at[i];
        if (entry->foreign_type || archive->verify(archive, entry)) continue;
        failure_prefix("%s: tensor \"%s\"", archive->path, entry->name);
        return false;
    }
    return true;
}

bool entry_set_shape(Entry *entry, tn_dtype dtype, const Axes *dims) {
    if (dims->count > TN_MAX_RANK) return fail(TN_ERROR_UNSUPPORTED, "it has more than %d axes", TN_MAX_RANK);
    return shape_make("its shape is impossible", &entry->shape, dtype ? dtype : TN_U8, axes_ints(dims)) ||
           fail_format("%s", tn_last_error());
}

bool entry_check_extent(const Entry *entry) {
    if (!entry->foreign_type && entry->bytes != shape_bytes(&entry->shape))
        return fail_format("%s takes %zu bytes, but %" PRIu64 " are declared", SHAPE_TEXT(&entry->shape),
                           shape_bytes(&entry->shape), entry->bytes);
    return entry_check_within_file(entry);
}

bool entry_check_within_file(const Entry *entry) {
    if (!entry->file || (entry->offset <= entry->file->size && entry->bytes <= entry->file->size - entry->offset))
        return true;
    return fail_format("its %" PRIu64 " bytes at offset %" PRIu64 " pass the end of %s, which has %" PRIu64
                       " bytes; the file is truncated or damaged",
                       entry->bytes, entry->offset, entry->file->path, entry->file->size);
}

static int compare_places(const void *first, const void *second) {
    const Entry *a = *(const Entry *const *)first, *b = *(const Entry *const *)second;
    if (a->file != b->file) return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

bool entries_check_disjoint(const Entry **entries, int count) {
    qsort(entries, (size_t)count, sizeof *entries, compare_places);
    const Entry *last = NULL;
    for (int i = 0; i < count; i++) {
        if (!entries[i]->bytes) continue;
        if (last && last->file == entries[i]->file && last->offset + last->bytes > entries[i]->offset)
            return fail_format("the data of \"%s\" and \"%s\" overlap", last->name, entries[i]->name);
        last = entries[i];
    }
    return true;
}

/* Jansson crashes if it cannot grow its buffer for a token, so this first sees that there is room for all it may take.
 */
static bool has_room_to_parse(const uint8_t *bytes, uint64_t size) {
    static const uint16_t costs[256] = {['{'] = 256, ['['] = 192, [':'] = 160, [','] = 96};
    uint64_t most = 4096 + 4 * size;
    for (uint64_t i = 0; i < size; i++) most += costs[bytes[i]];
    void *room = memory_alloc(most);
    memory_free(room);
    return room != NULL;
}

json_t *json_parse_object(const void *bytes, uint64_t size, const char *what) {
    if (!check_index_size(size) || !has_room_to_parse(bytes, size)) return NULL;
    if (memchr(bytes, '\0', size))
        return failure_record(TN_ERROR_FORMAT, "%s is not a JSON object: it has a zero byte, so it is not UTF-8 text",
                              what),
               NULL;
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *json = json_loadb((const char *)bytes + mark, size - mark, JSON_REJECT_DUPLICATES, &error);
    if (json_is_object(json)) return json;
    if (!json && !*error.text) fail_memory();
    else if (json) failure_record(TN_ERROR_FORMAT, "%s is not a JSON object: it is a list", what);
    else failure_record(TN_ERROR_FORMAT, "%s is not a JSON object: line %d: %s", what, error.line, error.text);
    json_decref(json);
    return NULL;
}

static int append_json(const char *bytes, size_t size, void *text) {
    text_add_bytes(text, bytes, size);
    return 0;
}

bool json_write(Text *text, const json_t *json, size_t flags) {
    return (json_dump_callback(json, append_json, text, flags) == 0 || fail_memory()) && text_ok(text);
}

Item **items_lay_out(Item *items, int count) {
    Item **ordered = SCOPE_ARRAY(Item *, count), **next = ordered;
    uint64_t offset = 0;
    for (int width = dtypes[TN_C128].bytes; ordered && width; width /= 2)
        for (int i = 0; i < count; i++) {
            if (dtypes[items[i].shape.dtype].bytes != width) continue;
            items[i].offset = offset;
            offset += shape_bytes(&items[i].shape);
            *next++ = &items[i];
        }
    return ordered;
}

const void *item_elements(const Item *item) {
    const void *elements;
    if (tn_data(value_take(value_concrete(item->name, item->value)), &elements) == TN_OK) return elements;
    return NULL;
}

bool item_write(const Item *item, Output *output) {
    tn_scope scope = tn_open();
    const void *elements = item_elements(item);
    bool written = elements && output_write(output, elements, shape_bytes(&item->shape));
    tn_close(scope);
    return written;
}

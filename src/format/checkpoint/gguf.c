/* GGUF, the format of llama.cpp: a magic number, a version, two counts, typed metadata, a description of each tensor,
 * and then the tensors' data, aligned. The header does not say how long it is, so it is read through a window. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "format/checkpoint/gguf_types.h"

enum { MAX_AXES = 16, MAX_KEYS = 100000, MAX_VALUES = 10000000, MAX_ARRAY_NESTING = 16 };
enum { WINDOW_BYTES = 1 << 16, DEFAULT_ALIGNMENT = 32 };
/* The types of metadata, by their numbers in the file. */
enum { U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64, VALUE_TYPES };

typedef struct {
    const Input *file;
    uint64_t position, window_start, window_end;
    uint8_t *window;
    uint64_t values, metadata_bytes; /* so far */
    Text string;                     /* the latest one read */
} Reader;

static bool check_room(const Reader *reader, uint64_t count, uint64_t item_bytes) {
    if (count > (reader->file->size - reader->position) / item_bytes)
        return fail_format("its header runs past the end of the file; it is truncated or damaged");
    return check_index_size(reader->position + count * item_bytes);
}

/* The next bytes, at most a window of them, which last until the next call. */
static const uint8_t *take(Reader *reader, uint64_t size) {
    if (!check_room(reader, size, 1)) return NULL;
    if (reader->position + size > reader->window_end) {
        uint64_t length = (uint64_t)min_of((int64_t)(reader->file->size - reader->position), WINDOW_BYTES);
        if (!input_read(reader->file, reader->position, reader->window, length)) return NULL;
        reader->window_start = reader->position;
        reader->window_end = reader->position + length;
    }
    reader->position += size;
    return reader->window + (reader->position - size - reader->window_start);
}

static bool read_unsigned(Reader *reader, uint64_t size, uint64_t *number) {
    const uint8_t *bytes = take(reader, size);
    *number = 0;
    if (bytes) memcpy(number, bytes, size);
    return bytes != NULL;
}

static bool read_string(Reader *reader) {
    uint64_t left;
    if (!read_unsigned(reader, sizeof left, &left) || !check_room(reader, left, 1)) return false;
    reader->string.length = 0;
    do {
        uint64_t size = left < WINDOW_BYTES ? left : WINDOW_BYTES;
        const uint8_t *bytes = take(reader, size);
        if (!bytes) return false;
        text_add_bytes(&reader->string, bytes, size);
        left -= size;
    } while (left);
    return text_ok(&reader->string);
}

/* In memory of the innermost scope. */
static const char *read_name(Reader *reader) {
    if (!read_string(reader)) return NULL;
    const char *name = text_string(&reader->string);
    if (strlen(name) == reader->string.length && is_utf8(name)) return path_add(name, "");
    return failure_record(TN_ERROR_FORMAT, "a name in its header is not UTF-8 text"), NULL;
}

/* ---- Metadata ---- */

/* Adds the string with U+FFFD for each byte that is not UTF-8, and for a zero unless the caller can hold one. */
static void add_as_utf8(Text *text, const Text *string, bool keeps_zeros) {
    for (size_t at = 0, length; at < string->length; at += length ? length : 1) {
        length = string->bytes[at] ? (size_t)utf8_length(string->bytes + at) : keeps_zeros;
        if (length) text_add_bytes(text, string->bytes + at, length);
        else text_add(text, "\xEF\xBF\xBD");
    }
}

static bool add_json_string(Text *text, const Text *string) {
    Text valid = {0};
    add_as_utf8(&valid, string, true);
    json_t *json = text_ok(&valid) ? json_stringn(text_string(&valid), valid.length) : NULL;
    bool added = json_write(text, json, JSON_ENCODE_ANY);
    json_decref(json);
    text_free(&valid);
    return added;
}

/* JSON has no NaN or infinity, so they are spelt as JavaScript and Python's json spell them. */
static void add_real(Text *text, double number, int digits) {
    if (isfinite(number)) text_printf(text, "%.*g", digits, number);
    else text_add(text, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
}

static bool add_number(Reader *reader, uint64_t type, Text *text) {
    static const uint8_t sizes[VALUE_TYPES] = {1, 1, 2, 2, 4, 4, 4, 1, [U64] = 8, 8, 8};
    union {
        uint64_t bits;
        float single;
        double real;
    } number;
    if (!read_unsigned(reader, sizes[type], &number.bits)) return false;
    int unused_bits = 64 - 8 * sizes[type];
    if (type == BOOL) text_add(text, number.bits ? "true" : "false");
    else if (type == F32) add_real(text, number.single, 9);
    else if (type == F64) add_real(text, number.real, 17);
    else if (type == I8 || type == I16 || type == I32 || type == I64)
        text_printf(text, "%" PRId64, (int64_t)(number.bits << unused_bits) >> unused_bits);
    else text_printf(text, "%" PRIu64, number.bits);
    return true;
}

static bool add_value(Reader *reader, uint64_t type, int depth, Text *text);

static bool add_array(Reader *reader, int depth, Text *text) {
    uint64_t type, count;
    if (depth == MAX_ARRAY_NESTING) return fail(TN_ERROR_UNSUPPORTED, "its arrays nest more than %d deep", depth);
    if (!read_unsigned(reader, 4, &type) || !read_unsigned(reader, 8, &count) || !check_room(reader, count, 1))
        return false;
    if ((reader->values += count) > MAX_VALUES)
        return fail(TN_ERROR_UNSUPPORTED, "the arrays of a file's metadata can hold at most %d values", MAX_VALUES);
    text_add(text, "[");
    for (uint64_t i = 0; i < count; i++) {
        if (i) text_add(text, ",");
        if (!add_value(reader, type, depth + 1, text) || !check_index_size(reader->metadata_bytes + text->length))
            return false;
    }
    text_add(text, "]");
    return true;
}

/* A string outside any array is added as it is, and everything else as JSON. */
static bool add_value(Reader *reader, uint64_t type, int depth, Text *text) {
    if (type >= VALUE_TYPES) return fail_format("%" PRIu64 " is not a type of metadata", type);
    if (type == ARRAY) return add_array(reader, depth, text);
    if (type != STRING) return add_number(reader, type, text);
    if (!read_string(reader)) return false;
    if (depth) return add_json_string(text, &reader->string);
    add_as_utf8(text, &reader->string, false);
    return true;
}

static bool read_key(Reader *reader, json_t *metadata) {
    const char *key = read_name(reader);
    uint64_t type;
    if (!key) return false;
    Text text = {0};
    bool read = (!json_object_get(metadata, key) || fail_format("it is given twice")) &&
                read_unsigned(reader, 4, &type) && add_value(reader, type, 0, &text) && text_ok(&text) &&
                (json_object_set_new(metadata, key, json_string(text_string(&text))) == 0 || fail_memory());
    reader->metadata_bytes += text.length;
    text_free(&text);
    if (!read) failure_prefix("metadata \"%s\"", key);
    return read;
}

static bool read_alignment(const json_t *metadata, uint64_t *alignment) {
    const char *given = json_string_value(json_object_get(metadata, "general.alignment"));
    char *end = NULL;
    *alignment = given ? strtoull(given, &end, 10) : DEFAULT_ALIGNMENT;
    return (!(end && *end) && *alignment && *alignment <= UINT32_MAX && !(*alignment & (*alignment - 1))) ||
           fail_format("its general.alignment is not a power of two");
}

/* ---- Tensors ---- */

/* The entry's offset counts from the start of the data, which is not known yet. */
static bool describe_tensor(Reader *reader, Archive *archive, const char *name) {
    uint64_t rank, number;
    if (!read_unsigned(reader, 4, &rank)) return false;
    if (rank > MAX_AXES) return fail(TN_ERROR_UNSUPPORTED, "it has more than %d axes", MAX_AXES);
    Axes dims = {.count = (int)rank};
    for (int axis = dims.count; axis--;) { /* the file lists the fastest axis first */
        if (!read_unsigned(reader, 8, &number)) return false;
        dims.at[axis] = (int64_t)number;
    }
    Entry entry = {.name = name, .file = reader->file};
    if (!read_unsigned(reader, 4, &number) || !read_unsigned(reader, 8, &entry.offset)) return false;
    const GgufType *type = gguf_type((uint32_t)number);
    Phrase unknown = phrase_of("type %" PRIu64, number);
    if (!type || !type->dtype) entry.foreign_type = type ? type->name : unknown.text;
    if (!entry_set_shape(&entry, type ? type->dtype : TN_NO_DTYPE, &dims)) return false;
    if (type && (rank ? dims.at[rank - 1] : 1) % type->block_weights)
        return fail_format("the rows of %s%s are not whole blocks of %d", type->name, INTS_TEXT(axes_ints(&dims)),
                           type->block_weights);
    if (type) entry.bytes = (uint64_t)shape_count(&entry.shape) / type->block_weights * type->block_bytes;
    if (type && type->fields) entry.detail = type;
    return archive_add(archive, &entry);
}

static bool place_tensor(Entry *entry, uint64_t data_start, uint64_t alignment) {
    if (entry->offset % alignment)
        return fail_format("its offset, %" PRIu64 ", is not a multiple of %" PRIu64, entry->offset, alignment);
    if (__builtin_add_overflow(entry->offset, data_start, &entry->offset)) entry->offset = UINT64_MAX;
    return entry_check_within_file(entry);
}

static bool read_tensors(Reader *reader, Archive *archive, int count) {
    uint64_t alignment;
    const Entry **entries = SCOPE_ARRAY(const Entry *, count);
    if (!entries || !read_alignment(archive->metadata, &alignment)) return false;
    for (int i = 0; i < count; i++) {
        const char *name = read_name(reader);
        if (name && describe_tensor(reader, archive, name)) continue;
        if (name) failure_prefix("tensor \"%s\"", name);
        return false;
    }
    uint64_t data_start = (uint64_t)round_up((int64_t)reader->position, (int64_t)alignment);
    for (int i = 0; i < count; i++) {
        entries[i] = &archive->entries.at[i];
        if (place_tensor(&archive->entries.at[i], data_start, alignment)) continue;
        failure_prefix("tensor \"%s\"", entries[i]->name);
        return false;
    }
    return entries_check_disjoint(entries, count);
}

/* ---- The file ---- */

static bool read_version(Reader *reader) {
    const uint8_t *magic = take(reader, 4);
    uint64_t version;
    if (magic && memcmp(magic, "GGUF", 4) != 0) return fail_format("it does not start as a GGUF file does");
    if (!magic || !read_unsigned(reader, 4, &version)) return false;
    if (version && !(version & 0xFFFF))
        return fail(TN_ERROR_UNSUPPORTED, "it is big-endian; gguf-convert-endian can convert it");
    return version == 2 || version == 3 ||
           fail(TN_ERROR_UNSUPPORTED, "it is in version %" PRIu64 " of GGUF, and Tenon reads 2 and 3", version);
}

static bool read_header(Reader *reader, Archive *archive) {
    enum { LEAST_KEY_BYTES = 13, LEAST_TENSOR_BYTES = 24 };
    uint64_t tensors, keys;
    if (!read_version(reader) || !read_unsigned(reader, 8, &tensors) || !read_unsigned(reader, 8, &keys) ||
        !check_room(reader, tensors, LEAST_TENSOR_BYTES) || !check_room(reader, keys, LEAST_KEY_BYTES) ||
        !check_tensor_count((int64_t)tensors))
        return false;
    if (keys > MAX_KEYS) return fail(TN_ERROR_UNSUPPORTED, "a GGUF file can have at most %d keys", MAX_KEYS);
    for (; keys; keys--)
        if (!read_key(reader, archive->metadata)) return false;
    return read_tensors(reader, archive, (int)tensors);
}

bool gguf_open(Archive *archive) {
    archive->read = gguf_read;
    archive->read_quantized = gguf_read_quantized;
    Reader reader = {archive_input(archive, archive->path, false)};
    if (!reader.file || !(reader.window = SCOPE_ARRAY(uint8_t, WINDOW_BYTES))) return false;
    bool opened = read_header(&reader, archive);
    text_free(&reader.string);
    return opened;
}

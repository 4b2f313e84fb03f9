/* protobuf-c wants a whole message in memory, copies every field, and recurses without a limit. So it gets a trimmed
 * copy of the file: checked for depth, without the fields that we do not read, and with the place of each large tensor
 * instead of its bytes, which then go from the file straight to where they stay. */
#include "format/onnx/unpack.h"

#include <inttypes.h>
#include <string.h>

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_SIZED = 2, WIRE_32_BITS = 5 };
enum { RAW_FIELD = 9, RAW_OFFSET_FIELD = 2000, RAW_SIZE_FIELD = 2001, LONG_RAW_BYTES = 1024 };
/* A subgraph is three messages deep: a node, its attribute and the graph. */
enum { MAX_DEPTH = 3 * ONNX_MAX_NESTING + 8, MAX_MESSAGES = 4000000, MAX_TRIMMED_BYTES = 2000000000 };
enum { WINDOW_BYTES = 16384, LENGTH_BYTES = 5 };

typedef struct {
    const OnnxSource *source;
    uint64_t at, window_start, window_end;
    int message_count;
    Text trimmed;
    uint8_t window[WINDOW_BYTES];
} Trimmer;

bool onnx_source_read(const OnnxSource *source, uint64_t offset, void *bytes, uint64_t size) {
    if (source->file) return input_read(source->file, offset, bytes, size);
    if (size) memcpy(bytes, source->memory + offset, size);
    return true;
}

static bool refuse_damage(const Trimmer *trimmer) {
    return fail_format("it is not an ONNX model, or is damaged or cut short (at byte %" PRIu64 ")", trimmer->at);
}

/* The next byte, which lies within the source, and any after it up to the window's end. */
static const uint8_t *look(Trimmer *trimmer) {
    if (trimmer->at >= trimmer->window_end) {
        uint64_t size = (uint64_t)min_of(WINDOW_BYTES, (int64_t)(trimmer->source->size - trimmer->at));
        if (!onnx_source_read(trimmer->source, trimmer->at, trimmer->window, size)) return NULL;
        trimmer->window_start = trimmer->at;
        trimmer->window_end = trimmer->at + size;
    }
    return trimmer->window + (trimmer->at - trimmer->window_start);
}

static bool read_varint(Trimmer *trimmer, uint64_t end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && trimmer->at < end; shift += 7) {
        const uint8_t *byte = look(trimmer);
        if (!byte) return false;
        trimmer->at++;
        *value |= (uint64_t)(*byte & 127) << shift;
        if (*byte < 128) return true;
    }
    return refuse_damage(trimmer);
}

static void add_varint(Text *text, uint64_t value) {
    uint8_t bytes[10];
    size_t count = 0;
    for (; value >= 128; value >>= 7) bytes[count++] = (uint8_t)(value | 128);
    bytes[count++] = (uint8_t)value;
    text_add_bytes(text, bytes, count);
}

static void add_integer_field(Text *text, uint64_t number, uint64_t value) {
    add_varint(text, number << 3 | WIRE_VARINT);
    add_varint(text, value);
}

static bool copy_up_to(Trimmer *trimmer, uint64_t end) {
    if (trimmer->trimmed.length + (end - trimmer->at) > MAX_TRIMMED_BYTES)
        return fail(TN_ERROR_UNSUPPORTED, "without its raw data, a model can take at most %d bytes", MAX_TRIMMED_BYTES);
    while (trimmer->at < end) {
        const uint8_t *bytes = look(trimmer);
        if (!bytes) return false;
        uint64_t size = (end < trimmer->window_end ? end : trimmer->window_end) - trimmer->at;
        text_add_bytes(&trimmer->trimmed, bytes, size);
        trimmer->at += size;
    }
    return true;
}

static bool trim_fields(Trimmer *trimmer, const ProtobufCMessageDescriptor *kind, uint64_t end, int depth);

/* Its length comes first, so that is written with all the digits that it could need. */
static bool trim_message(Trimmer *trimmer, const ProtobufCMessageDescriptor *kind, uint64_t end, int depth) {
    if (depth > MAX_DEPTH) return fail(TN_ERROR_UNSUPPORTED, "subgraphs can nest at most %d deep", ONNX_MAX_NESTING);
    if (++trimmer->message_count > MAX_MESSAGES)
        return fail(TN_ERROR_UNSUPPORTED, "a model can have at most %d nodes, attributes, tensors and other parts",
                    MAX_MESSAGES);
    Text *trimmed = &trimmer->trimmed;
    text_add_bytes(trimmed, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES);
    size_t start = trimmed->length;
    if (!trim_fields(trimmer, kind, end, depth) || !text_ok(trimmed)) return false;
    uint8_t *digits = (uint8_t *)trimmed->bytes + start - LENGTH_BYTES;
    for (int i = 0; i < LENGTH_BYTES; i++)
        digits[i] = (uint8_t)(((trimmed->length - start) >> 7 * i & 127) | (i < LENGTH_BYTES - 1 ? 128 : 0));
    return true;
}

static bool trim_fields(Trimmer *trimmer, const ProtobufCMessageDescriptor *kind, uint64_t end, int depth) {
    bool is_tensor = kind == &onnx__tensor__descriptor;
    uint64_t seen = 0; /* a bit for each of the kind's fields */
    while (trimmer->at < end) {
        uint64_t key, value = 0;
        if (!read_varint(trimmer, end, &key)) return false;
        uint64_t number = key >> 3, wire = key & 7;
        bool has_value = wire == WIRE_VARINT || wire == WIRE_SIZED;
        if (has_value && !read_varint(trimmer, end, &value)) return false;
        uint64_t size = wire == WIRE_SIZED ? value : wire == WIRE_64_BITS ? 8 : wire == WIRE_32_BITS ? 4 : 0;
        if (!number || (!has_value && !size) || size > end - trimmer->at) return refuse_damage(trimmer);
        uint64_t next = trimmer->at + size;
        const ProtobufCFieldDescriptor *field =
            number < RAW_OFFSET_FIELD ? protobuf_c_message_descriptor_get_field(kind, (unsigned)number) : NULL;
        if (is_tensor && number == RAW_FIELD && size >= LONG_RAW_BYTES) {
            add_integer_field(&trimmer->trimmed, RAW_OFFSET_FIELD, trimmer->at);
            add_integer_field(&trimmer->trimmed, RAW_SIZE_FIELD, size);
        } else if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            uint64_t bit = field->label == PROTOBUF_C_LABEL_REPEATED ? 0 : (uint64_t)1 << (field - kind->fields);
            if (wire != WIRE_SIZED || seen & bit) return refuse_damage(trimmer);
            seen |= bit;
            add_varint(&trimmer->trimmed, key);
            if (!trim_message(trimmer, field->descriptor, next, depth + 1)) return false;
        } else if (field) {
            add_varint(&trimmer->trimmed, key);
            if (has_value) add_varint(&trimmer->trimmed, value);
            if (!copy_up_to(trimmer, next)) return false;
        }
        trimmer->at = next;
    }
    return true;
}

typedef struct {
    Arena *arena;
    bool failed;
} Allocation;

static void *allocate(void *data, size_t bytes) {
    Allocation *allocation = data;
    void *block = arena_alloc(allocation->arena, 1, bytes);
    allocation->failed |= !block;
    return block;
}

static void leave_to_arena(void *data, void *block) { (void)data, (void)block; }

static const Onnx__Model *unpack_trimmed(const Text *trimmed, Arena *arena) {
    Allocation allocation = {arena};
    const Onnx__Model *model = onnx__model__unpack(&(ProtobufCAllocator){allocate, leave_to_arena, &allocation},
                                                   trimmed->length, (const uint8_t *)text_string(trimmed));
    if (model && model->graph) return model;
    if (!allocation.failed) failure_record(TN_ERROR_FORMAT, "it is not an ONNX model, or is damaged: it has no graph");
    return NULL;
}

const Onnx__Model *onnx_unpack(const OnnxSource *source, Arena *arena) {
    Trimmer *trimmer = NEW(Trimmer);
    if (!trimmer) return NULL;
    trimmer->source = source;
    bool is_trimmed = trim_fields(trimmer, &onnx__model__descriptor, source->size, 0) && text_ok(&trimmer->trimmed);
    const Onnx__Model *model = is_trimmed ? unpack_trimmed(&trimmer->trimmed, arena) : NULL;
    text_free(&trimmer->trimmed);
    memory_free(trimmer);
    return model;
}

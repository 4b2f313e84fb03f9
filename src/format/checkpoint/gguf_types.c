/* A block in the file interleaves codes and scales. Reading deals them out to a tensor each, whose rows a product can
 * load as whole vectors. It goes through a small buffer, so no page of a mapped file becomes resident beside them. */
#include "format/checkpoint/gguf_types.h"

#include <string.h>
#include <tenon/quantize.h>
#include <tenon/tensor.h>

#include "trace/bind.h"

enum { MAX_FIELDS = 6, WEIGHTS_AT_ONCE = 1 << 16 };

/* The K types subtract their offsets. */
static void negate_f16(uint8_t *to, const uint8_t *from) {
    to[0] = from[0];
    to[1] = from[1] ^ 0x80;
}

/* Twelve bytes hold eight scales and eight offsets of six bits. The first four of each have a byte to themselves, whose
 * two spare bits top up the last four, which share the nibbles of the last four bytes. */
static void unpack_six_bits(uint8_t *to, const uint8_t *bytes, const uint8_t *nibbles, int shift) {
    for (int i = 0; i < 4; i++) {
        to[i] = bytes[i] & 63;
        to[4 + i] = (uint8_t)((nibbles[i] >> shift & 15) | bytes[i] >> 6 << 4);
    }
}

static void unpack_subscales(uint8_t *to, const uint8_t *from) { unpack_six_bits(to, from, from + 8, 0); }
static void unpack_suboffsets(uint8_t *to, const uint8_t *from) { unpack_six_bits(to, from + 4, from + 8, 4); }

// clang-format off
#define FIELDS(...) TN_F32, (const GgufField[]){__VA_ARGS__, {0}}
#define SCALE(offset) {"scales", TN_F16, offset, 1}
#define OFFSET {"offsets", TN_F16, 2, 1}
#define NIBBLES(offset) {"codes", TN_U8, offset, 1, 16}
#define K_FACTORS SCALE(0), {"offsets", TN_F16, 2, 1, 0, negate_f16}, \
    {"subscales", TN_U8, 4, 8, 0, unpack_subscales}, {"suboffsets", TN_U8, 4, 8, 0, unpack_suboffsets}

static const GgufType types[] = {
    [0] = {"F32", 1, 4, TN_F32}, [1] = {"F16", 1, 2, TN_F16}, [30] = {"BF16", 1, 2, TN_BF16}, [28] = {"F64", 1, 8, TN_F64},
    [24] = {"I8", 1, 1, TN_I8}, [25] = {"I16", 1, 2, TN_I16}, [26] = {"I32", 1, 4, TN_I32}, [27] = {"I64", 1, 8, TN_I64},

    [2] = {"Q4_0", 32, 18, FIELDS(NIBBLES(2), SCALE(0))},
    [3] = {"Q4_1", 32, 20, FIELDS(NIBBLES(4), SCALE(0), OFFSET)},
    [6] = {"Q5_0", 32, 22, FIELDS(NIBBLES(6), SCALE(0), {"high", TN_U32, 2, 1, 1})},
    [7] = {"Q5_1", 32, 24, FIELDS(NIBBLES(8), SCALE(0), OFFSET, {"high", TN_U32, 4, 1, 1})},
    [8] = {"Q8_0", 32, 34, FIELDS({"codes", TN_I8, 2, 1, 32}, SCALE(0))},
    [12] = {"Q4_K", 256, 144, FIELDS({"codes", TN_U8, 16, 4, 32}, K_FACTORS)},
    [13] = {"Q5_K", 256, 176, FIELDS({"codes", TN_U8, 48, 4, 32}, K_FACTORS, {"high", TN_U8, 16, 1, 32})},
    [14] = {"Q6_K", 256, 210,
            FIELDS({"codes", TN_U8, 0, 2, 64}, SCALE(208), {"subscales", TN_I8, 192, 16}, {"high", TN_U8, 128, 2, 32})},

    [9] = {"Q8_1", 32, 36}, [10] = {"Q2_K", 256, 84}, [11] = {"Q3_K", 256, 110}, [15] = {"Q8_K", 256, 292},
    [16] = {"IQ2_XXS", 256, 66}, [17] = {"IQ2_XS", 256, 74}, [18] = {"IQ3_XXS", 256, 98}, [19] = {"IQ1_S", 256, 50},
    [20] = {"IQ4_NL", 32, 18}, [21] = {"IQ3_S", 256, 110}, [22] = {"IQ2_S", 256, 82}, [23] = {"IQ4_XS", 256, 136},
    [29] = {"IQ1_M", 256, 56}, [34] = {"TQ1_0", 256, 54}, [35] = {"TQ2_0", 256, 66}, [39] = {"MXFP4", 32, 17},
    [40] = {"NVFP4", 64, 36}, [41] = {"Q1_0", 128, 18},
};
// clang-format on

const GgufType *gguf_type(uint32_t number) {
    return number < (uint32_t)COUNT_OF(types) && types[number].name ? &types[number] : NULL;
}

static Tensor *new_member(const GgufType *type, const GgufField *field, const Shape *weights) {
    Shape shape = *weights;
    shape.dtype = field->dtype;
    shape.dims[shape.rank - 1] = shape.dims[shape.rank - 1] / type->block_weights * field->runs;
    if (field->span) shape.dims[shape.rank++] = field->span;
    return tensor_new(&shape);
}

static void deal_out(const GgufType *type, const GgufField *field, const uint8_t *blocks, int64_t count, Tensor *member,
                     int64_t first) {
    int64_t bytes = field->runs * max_of(field->span, 1) * dtypes[field->dtype].bytes;
    for (int64_t i = 0; i < count; i++) {
        uint8_t *to = (uint8_t *)member->data + (first + i) * bytes;
        const uint8_t *from = blocks + i * type->block_bytes + field->offset;
        if (field->unpack) field->unpack(to, from);
        else memcpy(to, from, (size_t)bytes);
    }
}

/* The weights of this shape that start at the entry's weight number `start`. */
static tn_value read_blocks(const Entry *entry, int64_t start, const Shape *shape) {
    const GgufType *type = entry->detail;
    tn_member members[MAX_FIELDS];
    Tensor *tensors[MAX_FIELDS];
    int fields = 0;
    for (; type->fields[fields].member; fields++) {
        if (!(tensors[fields] = new_member(type, &type->fields[fields], shape))) return value_failed();
        members[fields] = (tn_member){type->fields[fields].member, value_take(tensors[fields])};
        if (!value_object(members[fields].value)) return value_failed();
    }
    int64_t blocks = shape_count(shape) / type->block_weights,
            step = min_of(blocks, WEIGHTS_AT_ONCE / type->block_weights);
    uint8_t *buffer = SCOPE_ARRAY(uint8_t, step * type->block_bytes);
    if (!buffer) return value_failed();
    for (int64_t first = 0; first < blocks; first += step) {
        int64_t count = min_of(step, blocks - first);
        uint64_t offset = entry->offset + (uint64_t)((start / type->block_weights + first) * type->block_bytes);
        if (!input_read(entry->file, offset, buffer, (uint64_t)(count * type->block_bytes))) return value_failed();
        for (int i = 0; i < fields; i++) deal_out(type, &type->fields[i], buffer, count, tensors[i], first);
    }
    return tn_group(fields, members);
}

tn_value gguf_read_quantized(const Entry *entry) { return read_blocks(entry, 0, &entry->shape); }

/* Fills `floats` from the entry's weight number `start` on. It computes at once and on the host, whatever the caller is
 * tracing. */
static bool dequantize_into(Tensor *floats, const Entry *entry, int64_t start) {
    Trace *trace = trace_switch(NULL);
    Surroundings outer = surroundings_switch((Surroundings){NULL, DEVICE_CPU});
    bool read = true;
    for (int64_t done = 0, all = shape_count(&floats->shape); read && done < all; done += WEIGHTS_AT_ONCE) {
        tn_scope scope = tn_open();
        Shape part = {.dtype = TN_F32, .rank = 1, .dims = {min_of(WEIGHTS_AT_ONCE, all - done)}};
        read = tn_read(tn_dequantize(read_blocks(entry, start + done, &part), TN_F32), TN_F32,
                       (float *)floats->data + done, part.dims[0]) == TN_OK;
        tn_close(scope);
    }
    surroundings_switch(outer);
    trace_switch(trace);
    return read;
}

/* Decodes the steps of the first axis that the box touches, and a vector whole. */
Tensor *gguf_read(const Archive *archive, const Entry *entry, const Box *box) {
    (void)archive;
    if (!entry->detail) return entry_read(entry, box);
    if (!shape_count(&box->shape)) return tensor_new(&box->shape);
    Shape rows = entry->shape;
    Box within = *box;
    if (rows.rank > 1) {
        rows.dims[0] = box->shape.dims[0];
        within.starts[0] = 0;
    }
    int64_t start = (box->starts[0] - within.starts[0]) * (shape_count(&rows) / rows.dims[0]);
    Tensor *floats = tensor_new(&rows);
    if (floats && dequantize_into(floats, entry, start)) return entry_extract(entry, floats, &within);
    release(floats);
    return NULL;
}

#include "format/onnx/tensors.h"

#include <inttypes.h>
#include <string.h>

enum { LOCATION_EXTERNAL = 1, MAX_SPARSE_BYTES = 1 << 30 };

/* By ONNX's numbers. */
static const struct {
    tn_dtype dtype;
    char foreign_name[12];
} element_types[] = {
    {.foreign_name = "undefined"},
    {TN_F32},
    {TN_U8},
    {TN_I8},
    {TN_U16},
    {TN_I16},
    {TN_I32},
    {TN_I64},
    {.foreign_name = "string"},
    {TN_BOOL},
    {TN_F16},
    {TN_F64},
    {TN_U32},
    {TN_U64},
    {TN_C64},
    {TN_C128},
    {TN_BF16},
    {TN_F8E4M3FN},
    {TN_F8E4M3FNUZ},
    {TN_F8E5M2},
    {TN_F8E5M2FNUZ},
    {TN_U4},
    {TN_I4},
    {.foreign_name = "float4e2m1"},
    {TN_F8E8M0FNU},
    {.foreign_name = "uint2"},
    {.foreign_name = "int2"},
    {.foreign_name = "float6e2m3"},
    {.foreign_name = "float6e3m2"},
};

static bool is_listed(int64_t number) { return number >= 0 && number < COUNT_OF(element_types); }

tn_dtype onnx_dtype(int64_t number) { return is_listed(number) ? element_types[number].dtype : TN_NO_DTYPE; }

const char *onnx_dtype_name(int64_t number) {
    if (onnx_dtype(number)) return dtypes[onnx_dtype(number)].name;
    return is_listed(number) ? element_types[number].foreign_name : "unknown";
}

void onnx_reader_free(TensorReader *reader) {
    for (int i = 0; i < reader->files.count; i++) release(reader->files.at[i].input);
    memory_free(reader->files.at);
    name_index_free(&reader->file_numbers);
}

static bool read_shape(Shape *shape, int64_t dtype, size_t rank, const int64_t *dims) {
    if (!onnx_dtype(dtype)) return fail(TN_ERROR_UNSUPPORTED, "Tenon has no type for %s", onnx_dtype_name(dtype));
    if (rank > TN_MAX_RANK) return fail(TN_ERROR_UNSUPPORTED, "a tensor can have at most %d axes", TN_MAX_RANK);
    for (size_t i = 0; i < rank; i++)
        if (dims[i] < 0) return fail_format("it has the size %" PRId64, dims[i]);
    return shape_make("its shape", shape, onnx_dtype(dtype), (tn_ints){(int)rank, dims});
}

/* Numbers in a list of the message's. Each holds `used_bytes` of the tensor in its low bytes. */
typedef struct {
    const void *at;
    size_t count, item_bytes, used_bytes;
} List;

static List list_of(const Onnx__Tensor *message, tn_dtype dtype) {
    size_t bytes = (size_t)dtypes[dtype].bytes;
    if (message->raw.len) return (List){message->raw.data, message->raw.len, 1, 1};
    switch (dtypes[dtype].real) {
    case TN_F32: return (List){message->floats, message->n_floats, 4, 4};
    case TN_F64: return (List){message->doubles, message->n_doubles, 8, 8};
    case TN_I64: return (List){message->int64s, message->n_int64s, 8, 8};
    case TN_U32:
    case TN_U64: return (List){message->uint64s, message->n_uint64s, 8, bytes};
    default: return (List){message->int32s, message->n_int32s, 4, bytes};
    }
}

static void copy_list(List list, uint8_t *to) {
    if (list.count && list.used_bytes == list.item_bytes) memcpy(to, list.at, list.count * list.item_bytes);
    for (size_t i = 0; i < list.count && list.used_bytes < list.item_bytes; i++)
        memcpy(to + i * list.used_bytes, (const uint8_t *)list.at + i * list.item_bytes, list.used_bytes);
}

/* ONNX packs 4-bit integers two to a byte, and lets a bool be any byte. */
static void mend_elements(Tensor *tensor) {
    uint8_t *bytes = tensor->data;
    int64_t count = shape_count(&tensor->shape);
    for (int64_t i = count - 1; dtypes[tensor->shape.dtype].bits == 4 && i >= 0; i--)
        bytes[i] = bytes[i / 2] >> 4 * (i % 2) & 15;
    for (int64_t i = 0; tensor->shape.dtype == TN_BOOL && i < count; i++) bytes[i] = bytes[i] != 0;
}

static Tensor *read_tensor(TensorReader *reader, const Onnx__Tensor *message) {
    Shape shape;
    if (!read_shape(&shape, message->dtype, message->n_dims, message->dims)) return NULL;
    uint64_t size = dtypes[shape.dtype].bits == 4 ? (shape_bytes(&shape) + 1) / 2 : shape_bytes(&shape);
    uint64_t offset = message->raw_offset;
    List list = list_of(message, shape.dtype);
    uint64_t stored = message->raw_size ? message->raw_size : list.count * list.used_bytes;
    const OnnxSource *source = message->raw_size ? reader->source : NULL;
    OnnxSource external = {0};
    if (message->location == LOCATION_EXTERNAL) {
        if (!(external.file = onnx_find_external(reader, message, size, &offset))) return NULL;
        source = &external;
    } else if (stored != size) {
        failure_record(TN_ERROR_FORMAT, "%s needs %" PRIu64 " bytes, but has %" PRIu64, SHAPE_TEXT(&shape), size,
                       stored);
        return NULL;
    }
    Tensor *tensor = tensor_new(&shape);
    if (!tensor) return NULL;
    if (!source) copy_list(list, tensor->data);
    else if (!onnx_source_read(source, offset, tensor->data, size)) return release(tensor), NULL;
    mend_elements(tensor);
    tensor->literal = true;
    return tensor;
}

Tensor *onnx_read_tensor(TensorReader *reader, const Onnx__Tensor *message) {
    Tensor *tensor = read_tensor(reader, message);
    if (!tensor) failure_prefix("tensor \"%.200s\"", message->name);
    return tensor;
}

/* Each value has one index into the flattened tensor, or one for each axis. */
static bool place_values(Tensor *dense, const Tensor *values, const Tensor *indices) {
    int64_t count = shape_count(&values->shape), total = shape_count(&dense->shape);
    tn_ints dims = indices->shape.rank == 1 ? (tn_ints){1, &total} : shape_dims(&dense->shape);
    size_t bytes = (size_t)dtypes[dense->shape.dtype].bytes;
    if (shape_count(&indices->shape) != count * dims.count)
        return fail_format("it has the values %s, but the indices %s", SHAPE_TEXT(&values->shape),
                           SHAPE_TEXT(&indices->shape));
    memset(dense->data, 0, shape_bytes(&dense->shape));
    for (int64_t i = 0; i < count; i++) {
        int64_t position = 0;
        for (int axis = 0; axis < dims.count; axis++) {
            int64_t index = tensor_int(indices, i * dims.count + axis);
            if (index < 0 || index >= dims.at[axis]) return fail_format("it has the index %" PRId64, index);
            position = position * dims.at[axis] + index;
        }
        memcpy((char *)dense->data + (size_t)position * bytes, (const char *)values->data + (size_t)i * bytes, bytes);
    }
    return dense->literal = true;
}

static bool check_sparse(TensorReader *reader, const Onnx__SparseTensor *message, Shape *shape) {
    if (!message->values || !message->indices) return fail_format("it lacks its values or its indices");
    if (!read_shape(shape, message->values->dtype, message->n_dims, message->dims)) return false;
    return (reader->sparse_bytes += shape_bytes(shape)) <= MAX_SPARSE_BYTES ||
           fail(TN_ERROR_UNSUPPORTED, "a model's sparse tensors can take at most %d bytes once they are dense",
                MAX_SPARSE_BYTES);
}

Tensor *onnx_read_sparse_tensor(TensorReader *reader, const Onnx__SparseTensor *message) {
    Shape shape;
    Tensor *values = check_sparse(reader, message, &shape) ? onnx_read_tensor(reader, message->values) : NULL;
    Tensor *indices = values ? onnx_read_tensor(reader, message->indices) : NULL;
    Tensor *dense = indices ? tensor_new(&shape) : NULL;
    bool is_placed = dense && place_values(dense, values, indices);
    release(values);
    release(indices);
    if (is_placed) return dense;
    release(dense);
    failure_prefix("a sparse tensor");
    return NULL;
}

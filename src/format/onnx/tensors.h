/* A model's stored tensors, wherever their elements are. */
#ifndef TENON_FORMAT_ONNX_TENSORS_H
#define TENON_FORMAT_ONNX_TENSORS_H

#include "format/onnx/index.h"
#include "format/onnx/unpack.h"

typedef struct {
    Input *input;
    uint64_t bytes_read;
} ExternalFile;

/* Set `source` and zero the rest. */
typedef struct {
    const OnnxSource *source;
    VECTOR(ExternalFile) files;
    NameIndex file_numbers;
    size_t sparse_bytes;
} TensorReader;

void onnx_reader_free(TensorReader *reader);
/* Both give a literal. */
Tensor *onnx_read_tensor(TensorReader *reader, const Onnx__Tensor *message);
Tensor *onnx_read_sparse_tensor(TensorReader *reader, const Onnx__SparseTensor *message);

/* From external.c. Checks that a tensor's external data has `size` bytes, and finds them. The file is the reader's. */
const Input *onnx_find_external(TensorReader *reader, const Onnx__Tensor *message, uint64_t size, uint64_t *offset);

/* TN_NO_DTYPE, with no failure, if Tenon lacks the type. */
tn_dtype onnx_dtype(int64_t number);
/* Tenon's name for the type, or else ONNX's. */
const char *onnx_dtype_name(int64_t number);

#endif

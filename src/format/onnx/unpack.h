/* From a model's bytes to its messages. */
#ifndef TENON_FORMAT_ONNX_UNPACK_H
#define TENON_FORMAT_ONNX_UNPACK_H

#include "format/checkpoint/input.h"
#include "onnx.pb-c.h"

/* How deep subgraphs and calls of functions can nest, together. */
enum { ONNX_MAX_NESTING = 24 };

/* A file, or the caller's memory. */
typedef struct {
    const Input *file;
    const uint8_t *memory;
    uint64_t size;
} OnnxSource;

/* The bytes must lie within the source. */
bool onnx_source_read(const OnnxSource *source, uint64_t offset, void *bytes, uint64_t size);
/* The messages lie in `arena`. A tensor with long raw data has only its place in the source. */
const Onnx__Model *onnx_unpack(const OnnxSource *source, Arena *arena);

#endif

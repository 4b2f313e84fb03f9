/* GGUF's types of tensors, and reading those that are quantised. */
#ifndef TENON_FORMAT_CHECKPOINT_GGUF_TYPES_H
#define TENON_FORMAT_CHECKPOINT_GGUF_TYPES_H

#include "format/checkpoint/archive.h"

/* A part of each block, which goes into a member of the quantised tensor (see quantize.h). */
typedef struct {
    const char *member;
    tn_dtype dtype;
    uint8_t offset;
    uint8_t runs, span; /* so many runs of so many elements; a span of 0 is one element with no axis of its own */
    void (*unpack)(uint8_t *to, const uint8_t *from); /* NULL to copy */
} GgufField;

typedef struct {
    const char *name;
    uint16_t block_weights, block_bytes;
    tn_dtype dtype;          /* what it reads as; none if Tenon does not decode it */
    const GgufField *fields; /* if it is quantised; up to one with no member */
} GgufType;

/* NULL for a number that names no type. */
const GgufType *gguf_type(uint32_t number);

/* An entry's `detail` is its type if that has fields, else NULL. */
Tensor *gguf_read(const Archive *archive, const Entry *entry, const Box *box);
tn_value gguf_read_quantized(const Entry *entry);

#endif

/* Runs the PER_ELEMENT primitives on dense memory. */
#ifndef TENON_INTERPRET_ELEMENTWISE_H
#define TENON_INTERPRET_ELEMENTWISE_H

#include "ir/op.h"

typedef struct {
    const void *data;
    tn_dtype dtype;
    bool repeated; /* one element stands for all, which spares eager code a broadcast */
} ElementwiseOperand;

/* Writes `count` elements of type `dtype` to `result`, which may be an operand's own memory if the element sizes are
 * equal. Inference has accepted the types. Allocates nothing and cannot fail. */
void interpret_elementwise(const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                           int64_t count);

#endif

/* Shape inference, which is also where operands and attributes are checked: whatever passes can be run safely. */
#ifndef TENON_IR_INFER_H
#define TENON_IR_INFER_H

#include "ir/op.h"

/* How many results the operation has with `count` operands. Never negative, and safe to ask before any check. */
int infer_result_count(const Op *op, int count);

/* Fills `results`, or fails with a message that names the primitive, the shapes and the rule that they break. */
bool infer_shapes(const Op *op, int count, const Shape *const *operands, Shape *results);

#endif

/* Sums and products of 16-bit floats accumulate in f32, in every back end and in derivatives. */
#ifndef TENON_IR_ACCUMULATION_H
#define TENON_IR_ACCUMULATION_H

#include "ir/graph.h"

static inline tn_dtype accumulator_dtype(tn_dtype dtype) { return is_half_float(dtype) ? TN_F32 : dtype; }

/* Whether the reducer is a sum or a product of 16-bit floats. */
bool reducer_widens(const Graph *reducer);
/* Whether a scatter has such a reducer or subtracts them, and several of its updates may meet in one element. */
bool scatter_widens(const Op *scatter, const Shape *indices);
/* The type that a dot or a convolution multiplies and adds in: the wider of its operands' and its result's. */
tn_dtype contraction_dtype(tn_dtype operand, tn_dtype result);

/* Whether it converts integers of under 32 bits to other integers. */
bool op_converts_narrow_integers(const Op *op, tn_dtype from);
/* Whether it turns a matrix of bytes into wider integers. A product wants the bytes, so constants are not folded. */
bool op_widens_codes(const Op *op, const Shape *operand);

#endif

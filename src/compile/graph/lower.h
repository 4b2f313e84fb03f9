/* The parts of the lowering pass. Each returns what bind_op would, or a zero handle to leave the node as it is. */
#ifndef TENON_COMPILE_GRAPH_LOWER_H
#define TENON_COMPILE_GRAPH_LOWER_H

#include "compile/graph/rewrite.h"
#include "decompose/decompose.h"

tn_value lower_contraction(const Node *node, const tn_value *operands);
/* Binds a dot, or a convolution with no padding, in parts if its sums are long beside its result. */
tn_value lower_long_sum(const Op *op, tn_value lhs, tn_value rhs);
tn_value lower_taps(const Op *op, const Shape *result, tn_value input, tn_value kernel);
tn_value lower_dilation(const Node *node, const tn_value *operands);
/* A dot computes only the part of it that is used. */
tn_value lower_slice(const Node *node, const tn_value *operands);
tn_value lower_linalg(const Node *node, const tn_value *operands);
/* A concatenation of single elements along the last axis, and a reshape that merges copies of each element into it. */
tn_value lower_stack(const Node *node, const tn_value *operands);
tn_value lower_repeat(const Node *node, const tn_value *operands);
tn_value lower_select(const Node *node, const tn_value *operands);
tn_value lower_reduce(const Node *node, const tn_value *operands);
tn_value lower_argmax(const Node *node, const tn_value *operands);
tn_value lower_window(const Node *node, const tn_value *operands);
tn_value lower_cumulative(const Node *node, const tn_value *operands);
/* For a scatter of which scatter_widens holds. */
tn_value lower_scatter_sum(const Node *node, const tn_value *operands);
/* What is left of a sort or a top-k is one along the last axis whose only use is the positions in its last result. A
 * top-k's operand is then u32 or u64. */
tn_value lower_sort(const Node *node, const tn_value *operands);
tn_value lower_top_k(const Node *node, const tn_value *operands);

/* Has `bind` compute a reduction of any kind, in f32 if it is of narrower floats and gains by that. */
tn_value bind_widened(const Node *node, const tn_value *operands, Decomposition *bind);
/* Parts whose elements together fill 2, 4 or 8 bytes, in turn. `step` is 1 for an array of them, and 0 for one that is
 * repeated. */
tn_value interleave_parts(const Shape *result, int count, const tn_value *parts, int64_t step);
/* op_reduce, lowered. The axes ascend. */
tn_value reduce_plainly(Prim prim, tn_value x, tn_ints axes);
/* The same terms, which are to be reduced along the ascending `axes`, perhaps from operands in another order. */
tn_value lay_out_pairs(tn_value terms, tn_ints axes);

/* Bind a convolution on an input that is given its padding and dilation first, or that already has them. */
tn_value pad_and_convolve(Op op, tn_value input, tn_value kernel);
tn_value convolve_plainly(Op op, tn_value input, tn_value kernel);

#endif

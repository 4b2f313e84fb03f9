/* The parts of the lowering pass. Each returns what bind_op would, or a zero handle to leave the node as it is. */
#ifndef TENON_COMPILE_GRAPH_LOWER_H
#define TENON_COMPILE_GRAPH_LOWER_H

#include "compile/graph/rewrite.h"
#include "decompose/decompose.h"

tn_value lower_contraction(const Node *node, const tn_value *operands);
/* Binds a dot, or a convolution with no padding, in parts if its sums are long beside its result. */
tn_value lower_long_sum(const Op *op, tn_value lhs, tn_value rhs);
tn_value lower_dilation(const Node *node, const tn_value *operands);
/* A dot computes only the part of it that is used. */
tn_value lower_slice(const Node *node, const tn_value *operands);
tn_value lower_linalg(const Node *node, const tn_value *operands);
tn_value lower_select(const Node *node, const tn_value *operands);
tn_value lower_reduce(const Node *node, const tn_value *operands);
tn_value lower_window(const Node *node, const tn_value *operands);
tn_value lower_cumulative(const Node *node, const tn_value *operands);
/* For a scatter of which scatter_widens holds. */
tn_value lower_scatter_sum(const Node *node, const tn_value *operands);
/* What is left of a sort or a top-k is one along the last axis whose only use is the positions in its last result. A
 * top-k's operand is then u32 or u64. */
tn_value lower_sort(const Node *node, const tn_value *operands);
tn_value lower_top_k(const Node *node, const tn_value *operands);

/* Bind a convolution on an input that is given its padding and dilation first, or that already has them. */
tn_value pad_and_convolve(Op op, tn_value input, tn_value kernel);
tn_value convolve_plainly(Op op, tn_value input, tn_value kernel);

#endif

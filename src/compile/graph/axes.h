/* Which axis of an operand an axis of a result comes from. */
#ifndef TENON_COMPILE_GRAPH_AXES_H
#define TENON_COMPILE_GRAPH_AXES_H

#include "ir/graph.h"

static inline tn_ints dot_batch(const Op *dot, int side) { return side ? dot->dot.rhs_batch : dot->dot.lhs_batch; }
static inline tn_ints dot_contracting(const Op *dot, int side) {
    return side ? dot->dot.rhs_contracting : dot->dot.lhs_contracting;
}
Axes dot_free_axes(const Node *dot, int side);

/* The operand lacks the axis, or the operation does not keep it apart. */
enum { NO_AXIS = -1, MIXED_AXIS = -2 };

/* For an axis of the node's one result. It knows elementwise operations, dots, reductions and simple views. */
int axis_in_operand(const Node *node, int operand, int axis);
/* The other way, or NO_AXIS. */
int axis_in_result(const Node *node, int operand, int axis);

#endif

#include "compile/graph/axes.h"

Axes dot_free_axes(const Node *dot, int side) {
    return axes_except(dot->operands[side]->shape.rank, dot_batch(&dot->op, side), dot_contracting(&dot->op, side));
}

static int axis_before_dot(const Node *dot, int side, int axis) {
    tn_ints batch = dot_batch(&dot->op, side);
    Axes own = dot_free_axes(dot, side);
    int place = axis - (side ? dot->results->shape.rank - own.count : batch.count);
    return (int)(axis < batch.count ? batch.at[axis] : place >= 0 && place < own.count ? own.at[place] : NO_AXIS);
}

static int axis_before_reshape(const Shape *from, const Shape *to, int axis) {
    int64_t outer = ints_product((tn_ints){axis, to->dims});
    for (int own = 0; own < from->rank; own++)
        if (from->dims[own] == to->dims[axis] && ints_product((tn_ints){own, from->dims}) == outer) return own;
    return MIXED_AXIS;
}

int axis_in_operand(const Node *node, int operand, int axis) {
    const Op *op = &node->op;
    const Shape *from = &node->operands[operand]->shape;
    int found;
    switch (op->prim) {
    case PRIM_DOT: return axis_before_dot(node, operand, axis);
    case PRIM_TRANSPOSE: return (int)op->axes.at[axis];
    case PRIM_RESHAPE: return axis_before_reshape(from, &node->results->shape, axis);
    case PRIM_REDUCE: return from->rank ? (int)axes_except(from->rank, op->axes, TN_INTS()).at[axis] : NO_AXIS;
    case PRIM_BROADCAST:
        found = ints_find(op->broadcast.axes, axis);
        return found >= 0 && from->dims[found] == node->results->shape.dims[axis] ? found : NO_AXIS;
    default: return prim_is(op->prim, PER_ELEMENT) ? axis : MIXED_AXIS;
    }
}

int axis_in_result(const Node *node, int operand, int axis) {
    for (int own = 0; own < node->results->shape.rank; own++)
        if (axis_in_operand(node, operand, own) == axis) return own;
    return NO_AXIS;
}

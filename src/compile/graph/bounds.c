#include "compile/graph/bounds.h"

#include <math.h>

/* Each step may branch, so few are taken. */
enum { MAX_STEPS = 64 };

typedef struct {
    double low, high;
} Bounds;

/* Integers are followed only while every type of 32 bits holds them, and f32 does too. */
static const double most_followed = 1 << 24;
static const Bounds unknown = {-INFINITY, INFINITY}, either = {0, 1};

static Bounds bounds_in(const Var *var, const Box *box, int *steps);

static Bounds scan(const Tensor *literal, const Box *box, int axis, int64_t first, Bounds seen) {
    if (axis == literal->shape.rank) {
        double element = tensor_double(literal, first);
        return isnan(element) ? unknown : (Bounds){fmin(seen.low, element), fmax(seen.high, element)};
    }
    for (int64_t i = box->starts.at[axis]; i < box->limits.at[axis] && seen.low >= seen.high; i++)
        seen = scan(literal, box, axis + 1, first * literal->shape.dims[axis] + i, seen);
    return seen.low < seen.high ? unknown : seen;
}

/* The box of the operand that a view's box comes from. False if that is not simple. */
static bool box_of_source(const Node *view, const Box *box, Box *source) {
    const Op *op = &view->op;
    const Shape *from = &view->operands[0]->shape, *to = &view->results->shape;
    *source = whole_box_of(from);
    for (int axis = 0, next = 0; axis < from->rank; axis++) {
        if (from->dims[axis] == 1) continue;
        int64_t own = axis, start = 0;
        if (op->prim == PRIM_BROADCAST) own = op->broadcast.axes.at[axis];
        else if (op->prim == PRIM_TRANSPOSE) own = ints_find(op->axes, axis);
        else if (op->prim == PRIM_SLICE && op->slice.strides.at[axis] == 1) start = op->slice.starts.at[axis];
        else if (op->prim != PRIM_RESHAPE) return false;
        if (op->prim == PRIM_RESHAPE) {
            while (to->dims[next] == 1) next++;
            if (to->dims[own = next++] != from->dims[axis]) return false;
        }
        source->starts.at[axis] = start + box->starts.at[own];
        source->limits.at[axis] = start + box->limits.at[own];
    }
    return true;
}

static Bounds below(Bounds a, Bounds b, bool or_equal) {
    if (isinf(a.high - a.low) || isinf(b.high - b.low)) return either; /* there may be a NaN */
    return or_equal ? (Bounds){a.high <= b.low, a.low <= b.high} : (Bounds){a.high < b.low, a.low < b.high};
}

static Bounds both(Bounds a, Bounds b) { return (Bounds){fmin(a.low, b.low), fmin(a.high, b.high)}; }
static Bounds negated(Bounds a) { return (Bounds){1 - a.high, 1 - a.low}; }

static Bounds of_operation(const Node *node, const Bounds *operands) {
    Bounds a = operands[0], b = operands[1], c = operands[2];
    bool is_bool = node->results->shape.dtype == TN_BOOL;
    bool is_whole = !dtype_is(node->operands[0]->shape.dtype, CLASS_INEXACT);
    switch (node->op.prim) {
    case PRIM_ADD: return is_bool || !is_whole ? unknown : (Bounds){a.low + b.low, a.high + b.high};
    case PRIM_SUB: return is_whole ? (Bounds){a.low - b.high, a.high - b.low} : unknown;
    case PRIM_LT: return below(a, b, false);
    case PRIM_LE: return below(a, b, true);
    case PRIM_GT: return below(b, a, false);
    case PRIM_GE: return below(b, a, true);
    case PRIM_EQ: return both(below(a, b, true), below(b, a, true));
    case PRIM_NE: return negated(both(below(a, b, true), below(b, a, true)));
    case PRIM_AND: return is_bool ? both(a, b) : unknown;
    case PRIM_OR: return is_bool ? negated(both(negated(a), negated(b))) : unknown;
    case PRIM_NOT: return is_bool ? negated(a) : unknown;
    case PRIM_SELECT: return a.low == 1 ? b : a.high == 0 ? c : (Bounds){fmin(b.low, c.low), fmax(b.high, c.high)};
    case PRIM_CONVERT:
        if (is_bool) return negated(both(below(a, (Bounds){0}, true), below((Bounds){0}, a, true)));
        return is_whole ? a : unknown;
    default: return unknown;
    }
}

static Bounds of_node(const Node *node, const Box *box, int *steps) {
    const Op *op = &node->op;
    Box source;
    if (op->literal) return scan(op->literal, box, 0, 0, (Bounds){INFINITY, -INFINITY});
    if (op->prim == PRIM_IOTA)
        return (Bounds){(double)box->starts.at[op->iota.axis], (double)box->limits.at[op->iota.axis] - 1};
    if (prim_is(op->prim, VIEW))
        return box_of_source(node, box, &source) ? bounds_in(node->operands[0], &source, steps) : unknown;
    if (!prim_is(op->prim, PER_ELEMENT)) return unknown;
    Bounds operands[3] = {{0}};
    for (int i = 0; i < node->operand_count; i++) operands[i] = bounds_in(node->operands[i], box, steps);
    return of_operation(node, operands);
}

static Bounds bounds_in(const Var *var, const Box *box, int *steps) {
    tn_dtype dtype = var->shape.dtype;
    Bounds found = var->node && ++*steps <= MAX_STEPS ? of_node(var->node, box, steps) : unknown;
    if (dtype == TN_BOOL) return found.low >= 0 && found.high <= 1 ? found : either;
    double most = dtypes[dtype].bytes < 4 ? 1 : most_followed;
    double least = dtype_is(dtype, CLASS_UNSIGNED) || dtypes[dtype].bytes < 2 ? 0 : -most;
    bool is_plain = !dtype_is(dtype, CLASS_COMPLEX) && (dtypes[dtype].bytes > 1 || dtype_is(dtype, CLASS_INTEGER));
    return is_plain && found.low >= least && found.high <= most ? found : unknown;
}

bool mask_is_all(const Var *mask, const Box *box, bool value) {
    Bounds bounds = bounds_in(mask, box, &(int){0});
    return bounds.low == value && bounds.high == value;
}

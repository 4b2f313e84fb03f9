/* Reductions over all pairs from two sets of rows, such as their distances. Vectors along a short row are partly idle,
 * and each must be folded at the end. So one set is transposed first, as a product packs its operand, and each lane
 * then has a result of its own. */
#include <math.h>

#include "compile/graph/lower.h"
#include "compile/loop/build.h"

enum { MAX_FORMULA_NODES = 32, MAX_TRANSPOSED_BYTES = 2 << 20, LANES = 16, FOLD_COST = 16, TRANSPOSE_COST = 2 };

/* The terms as an elementwise formula of broadcasts. */
typedef struct {
    int nodes, leaf_count;
    const Node *leaves[MAX_FORMULA_NODES];
} Formula;

static bool read_formula(const Var *var, Formula *formula) {
    const Node *node = var->node;
    if (!node || formula->nodes++ == MAX_FORMULA_NODES) return false;
    if (node->op.prim == PRIM_BROADCAST) return (formula->leaves[formula->leaf_count++] = node) != NULL;
    bool is_formula = prim_is(node->op.prim, PER_ELEMENT);
    for (int i = 0; is_formula && i < node->operand_count; i++)
        is_formula = (i && node->operands[i] == node->operands[i - 1]) || read_formula(node->operands[i], formula);
    return is_formula;
}

/* The axis of a broadcast's operand that has to become the last for it to run along `axis`, or -1. */
static int buried_axis(const Node *broadcast, int axis) {
    const Shape *source = &broadcast->operands[0]->shape;
    int at = ints_find(broadcast->op.broadcast.axes, axis);
    bool is_buried =
        at >= 0 && source->dims[at] > 1 && ints_product((tn_ints){source->rank - at - 1, source->dims + at + 1}) > 1;
    return is_buried ? at : -1;
}

/* Of the whole reduction with vectors along `axis`, roughly in instructions. */
static double cost_along(const Formula *formula, const Shape *shape, int axis) {
    int64_t size = shape->dims[axis], moved = 0;
    double rows = (double)shape_count(shape) / (double)size,
           cost = rows * (double)divide_up(size, LANES) * formula->nodes;
    if (axis == shape->rank - 1) return cost + rows * FOLD_COST;
    for (int i = 0; i < formula->leaf_count; i++)
        if (buried_axis(formula->leaves[i], axis) >= 0) moved += shape_count(&formula->leaves[i]->operands[0]->shape);
    return moved * dtypes[shape->dtype].bytes > MAX_TRANSPOSED_BYTES ? INFINITY : cost + (double)moved * TRANSPOSE_COST;
}

/* The barrier keeps the two transposes apart, and the array between them in memory. */
static tn_value transposed_for(tn_value value, int axis) {
    const Node *node = value_var(value)->node;
    tn_value operands[3] = {{0}};
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = value_operand(value, i);
        if (!value_object(operands[i])) return value_failed();
        if (node->op.prim != PRIM_BROADCAST)
            operands[i] =
                i && node->operands[i] == node->operands[i - 1] ? operands[i - 1] : transposed_for(operands[i], axis);
    }
    int at = node->op.prim == PRIM_BROADCAST ? buried_axis(node, axis) : -1, last = node->operands[0]->shape.rank - 1;
    if (at >= 0) {
        tn_value stored = BIND(&(Op){.prim = PRIM_BARRIER}, op_move_axis(operands[0], at, last));
        operands[0] = op_move_axis(tn_at(stored, 0), last, at);
    }
    return bind_op(&node->op, node->operand_count, operands);
}

tn_value lay_out_pairs(tn_value terms, tn_ints axes) {
    const Var *var = value_var(terms);
    Formula formula = {0};
    if (!var || !axes.count || axes.at[axes.count - 1] != var->shape.rank - 1 || !read_formula(var, &formula))
        return terms;
    const Shape *shape = &var->shape;
    int best = shape->rank - 1;
    Axes sizes = axes_pick(shape_dims(shape), axes);
    if (ints_product(axes_ints(&sizes)) <= MAX_UNROLLED_TERMS) return terms;
    for (int axis = shape->rank - 2; axis >= 0; axis--)
        if (!ints_contain(axes, axis) && cost_along(&formula, shape, axis) < 0.9 * cost_along(&formula, shape, best))
            best = axis;
    return best == shape->rank - 1 ? terms : transposed_for(terms, best);
}

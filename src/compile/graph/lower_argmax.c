/* JAX spells argmax and argmin as one reduction of values and positions, whose terms must stay in order, so that no
 * vector can run along them. Where the values are in memory, it becomes two plain ones, as tn_argmax is. */
#include "compile/graph/lower.h"
#include "compile/loop/build.h"

static bool is_binary(const Var *var, Prim prim, const Var *a, const Var *b) {
    const Node *node = var_made_by(var, prim);
    return node && node->operands[0] == a && node->operands[1] == b;
}

/* The condition of select(condition, a, b), or NULL. */
static const Var *choice_between(const Var *var, const Var *a, const Var *b) {
    const Node *node = var_made_by(var, PRIM_SELECT);
    return node && node->operands[1] == a && node->operands[2] == b ? node->operands[0] : NULL;
}

/* PRIM_MAX or PRIM_MIN if the reducer keeps the first NaN, or else that extreme with the least position; or PRIM_COUNT.
 */
static Prim extreme_of(const Graph *reducer) {
    const Var *a = reducer->parameters.at[0], *i = reducer->parameters.at[1];
    const Var *b = reducer->parameters.at[2], *j = reducer->parameters.at[3];
    const Var *wins = choice_between(reducer->results.at[0], a, b),
              *stays = choice_between(reducer->results.at[1], i, j);
    const Node *either = wins && stays ? var_made_by(stays, PRIM_OR) : NULL;
    const Node *tie = either && either->operands[0] == wins ? var_made_by(either->operands[1], PRIM_AND) : NULL;
    if (!tie || !is_binary(tie->operands[0], PRIM_EQ, a, b) || !is_binary(tie->operands[1], PRIM_LT, i, j))
        return PRIM_COUNT;
    const Node *with_nan = var_made_by(wins, PRIM_OR);
    if (with_nan && is_binary(with_nan->operands[1], PRIM_NE, a, a)) wins = with_nan->operands[0];
    else if (dtype_is(a->shape.dtype, CLASS_FLOAT)) return PRIM_COUNT;
    return is_binary(wins, PRIM_GT, a, b) ? PRIM_MAX : is_binary(wins, PRIM_LT, a, b) ? PRIM_MIN : PRIM_COUNT;
}

/* Whether it is a few elementwise steps from an array of its size that is stored in any case. */
static bool comes_from_memory(const Var *var, int steps) {
    const Node *node = var->node;
    if (!node) return true;
    if (node_reduces(node)) {
        Domain domain;
        domain_of_reduction(&domain, node);
        return domain_size(&domain, KINDS_REDUCED) > MAX_UNROLLED_TERMS;
    }
    bool passes_on = steps && (prim_is(node->op.prim, PER_ELEMENT) || node->op.prim == PRIM_RESHAPE);
    for (int i = 0; passes_on && i < node->operand_count; i++)
        if (comes_from_memory(node->operands[i], steps - 1)) return true;
    return false;
}

static bool finds_position_along_rows(const Node *node) {
    enum { MOST_STEPS = 4 };
    const Shape *shape = &node->operands[0]->shape;
    int last = shape->rank - 1;
    if (node->result_count != 2 || node->results[0].uses || node->op.axes.count != 1 || node->op.axes.at[0] != last)
        return false;
    const Node *iota = var_made_by(node->operands[1], PRIM_IOTA);
    const Tensor *start = var_literal(node->operands[3]);
    tn_dtype position = node->results[1].shape.dtype;
    return iota && iota->op.iota.axis == last && (position == TN_I32 || position == TN_I64) && start &&
           !tensor_int(start, 0) && shape->dims[last] > MAX_UNROLLED_TERMS && shape->dims[last] < INT32_MAX &&
           dtype_is(shape->dtype, CLASS_REAL) && comes_from_memory(node->operands[0], MOST_STEPS);
}

tn_value lower_argmax(const Node *node, const tn_value *operands) {
    Prim prim = finds_position_along_rows(node) ? extreme_of(node->op.regions[0]) : PRIM_COUNT;
    if (prim == PRIM_COUNT) return (tn_value){0};
    const Shape *shape = &node->operands[0]->shape;
    tn_ints dims = shape_dims(shape), kept = shape_dims(&node->results->shape);
    tn_dtype dtype = dtypes[shape->dtype].compute;
    tn_value x = op_convert(operands[0], dtype), initial = op_fill(op_convert(operands[2], dtype), kept);
    tn_value best = reduce_plainly(prim, x, node->op.axes);
    tn_value is_best = op_binary(PRIM_OR, op_binary(PRIM_EQ, x, op_broadcast(best, dims, ints_range(0, kept.count))),
                                 op_binary(PRIM_NE, x, x));
    tn_value positions =
        op_select(is_best, op_iota(TN_I32, dims, kept.count), op_fill(op_integer(TN_I32, INT32_MAX), dims));
    tn_value first = reduce_plainly(PRIM_MIN, positions, node->op.axes);
    /* The initial value comes before every term. */
    tn_value keeps_initial = op_binary(PRIM_OR, op_binary(prim == PRIM_MAX ? PRIM_GE : PRIM_LE, initial, best),
                                       op_binary(PRIM_NE, initial, initial));
    first = op_select(keeps_initial, op_full_like(first, 0), first);
    return TN_LIST(op_convert(best, shape->dtype), op_convert(first, node->results[1].shape.dtype));
}

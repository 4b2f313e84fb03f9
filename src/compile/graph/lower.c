/* Rewrites operations into the forms that loop nests and routines take. */
#include "compile/graph/lower.h"
#include "ir/accumulation.h"

static const tn_value unchanged = {0};

/* Where a scatter of one window at a constant place puts it. False if there are more, or it does not fit. */
static bool single_window(const Node *node, const tn_value *operands, Axes *starts, Axes *sizes) {
    const struct Indexing *indexing = &node->op.indexing;
    const Shape *target = &node->operands[0]->shape, *updates = &node->operands[2]->shape;
    const Tensor *indices = value_var(operands[1]) ? var_literal(value_var(operands[1])) : NULL;
    if (!indices || shape_count(&indices->shape) != indexing->index_map.count || indexing->operand_batch_axes.count)
        return false;
    for (int axis = 0, next = 0; axis < target->rank; axis++) {
        int position = ints_find(indexing->index_map, axis);
        axes_add(starts, position < 0 ? 0 : tensor_int(indices, position));
        axes_add(sizes,
                 ints_contain(indexing->collapsed_axes, axis) ? 1 : updates->dims[indexing->window_axes.at[next++]]);
        if (starts->at[axis] < 0 || starts->at[axis] > target->dims[axis] - sizes->at[axis]) return false;
    }
    return ints_product(axes_ints(sizes)) == shape_count(updates);
}

static tn_value lower_scatter(const Node *node, const tn_value *operands) {
    const Graph *region = node->op.regions[0];
    Prim prim = graph_binary_prim(region);
    Axes starts = {0}, sizes = {0};
    if (node->result_count != 1 || (prim == PRIM_COUNT && region->results.at[0] != region->parameters.at[1]) ||
        region->has_effects || !single_window(node, operands, &starts, &sizes))
        return unchanged;
    tn_value update[2 + TN_MAX_RANK] = {operands[0], op_reshape(operands[2], axes_ints(&sizes))};
    for (int axis = 0; axis < starts.count; axis++) update[2 + axis] = op_integer(TN_I64, starts.at[axis]);
    if (prim != PRIM_COUNT) {
        for (int axis = 0; axis < starts.count; axis++) sizes.at[axis] += starts.at[axis];
        tn_value old = op_slice(operands[0], axes_ints(&starts), axes_ints(&sizes), ints_ones(starts.count));
        update[1] = op_binary(prim, old, update[1]);
    }
    return TN_LIST(bind_op(&(Op){.prim = PRIM_DYNAMIC_UPDATE_SLICE}, 2 + starts.count, update));
}

/* Each part is a loop nest of one kernel, so very many are joined in rounds, whose kernels are small and often equal.
 */
static tn_value lower_concatenation(const Node *node, const tn_value *operands) {
    enum { MOST_PARTS = 64, GROUP = 32 };
    int count = node->operand_count, axis = (int)node->op.axis;
    if (count <= MOST_PARTS) return lower_stack(node, operands);
    tn_value *groups = SCOPE_ARRAY(tn_value, divide_up(count, GROUP));
    if (!groups) return value_failed();
    for (; count > MOST_PARTS; count = (int)divide_up(count, GROUP), operands = groups)
        for (int first = 0; first < count; first += GROUP)
            groups[first / GROUP] = op_concatenate((int)min_of(GROUP, count - first), operands + first, axis);
    return op_concatenate(count, groups, axis);
}

static tn_value lower(const Node *node, const tn_value *operands) {
    if (op_has_effects(&node->op) || (node->result_count && !shape_count(&node->results->shape))) return unchanged;
    switch (node->op.prim) {
    case PRIM_DOT:
    case PRIM_CONVOLUTION: return lower_contraction(node, operands);
    case PRIM_SLICE: return lower_slice(node, operands);
    case PRIM_SELECT: return lower_select(node, operands);
    case PRIM_REDUCE: return lower_reduce(node, operands);
    case PRIM_REDUCE_WINDOW: return lower_window(node, operands);
    case PRIM_CUMULATIVE: return lower_cumulative(node, operands);
    case PRIM_SORT: return lower_sort(node, operands);
    case PRIM_TOP_K: return lower_top_k(node, operands);
    case PRIM_SCATTER:
        return (scatter_widens(&node->op, &node->operands[1]->shape) ? lower_scatter_sum : lower_scatter)(node,
                                                                                                          operands);
    case PRIM_RESHAPE: return lower_repeat(node, operands);
    case PRIM_CONCATENATE: return lower_concatenation(node, operands);
    case PRIM_CHOLESKY:
    case PRIM_LU:
    case PRIM_TRIANGULAR_SOLVE: return lower_linalg(node, operands);
    default: return unchanged;
    }
}

tn_value lower_operations(const Node *node, const tn_value *operands, void *pass) {
    if (node->op.prim == PRIM_WHILE || node->op.prim == PRIM_CASE) return rewrite_regions(node, operands, pass);
    tn_value lowered = lower(node, operands);
    return lowered.bits ? lowered : bind_op(&node->op, node->operand_count, operands);
}

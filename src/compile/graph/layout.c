/* Puts the channels of convolutions last, where they fill vectors whatever the size of the image. Each convolution
 * gives a transpose of that result, and the operations after it pass the transpose on, until the next one takes it in.
 */
#include "compile/graph/rewrite.h"
#include "ir/accumulation.h"

enum { MIN_CHANNELS = 8, FEATURES = 1 };

static const tn_value unchanged = {0};

static int64_t channels_of_group(const Node *convolution) {
    const struct Convolution *numbers = &convolution->op.convolution;
    return convolution->results->shape.dims[numbers->output_layout.at[FEATURES]] / numbers->feature_groups /
           numbers->batch_groups;
}

bool has_channels_first(const Node *node) {
    if (node->op.prim != PRIM_CONVOLUTION) return false;
    const Shape *shape = &node->results->shape;
    int64_t axis = node->op.convolution.output_layout.at[FEATURES];
    return axis != shape->rank - 1 && shape->dims[axis] >= MIN_CHANNELS && shape_count(shape);
}

/* The transpose that gives the value, unless a dot can write in that order itself. */
static const Node *transpose_of(tn_value value) {
    const Node *transpose = value_var(value) ? var_made_by(value_var(value), PRIM_TRANSPOSE) : NULL;
    return transpose && !var_made_by(transpose->operands[0], PRIM_DOT) ? transpose : NULL;
}

static Axes with_last(int rank, int64_t axis) {
    Axes order = axes_except(rank, TN_INTS(axis), TN_INTS());
    axes_add(&order, axis);
    return order;
}

static const Var *behind_conversion(const Var *var) {
    return var_made_by(var, PRIM_CONVERT) ? var->node->operands[0] : var;
}

/* A transpose that is made, and not read through. Narrow weights stay narrow. */
static tn_value rearranged(tn_value x, tn_ints order, bool may_fold) {
    const Var *var = value_var(x);
    if (var && behind_conversion(var) != var)
        return op_convert(rearranged(value_operand(x, 0), order, may_fold), var->shape.dtype);
    const Tensor *literal = var && may_fold ? var_literal(var) : NULL;
    if (!literal) return tn_at(BIND(&(Op){.prim = PRIM_BARRIER}, op_transpose(x, order)), 0);
    Trace *inside = trace_switch(NULL);
    tn_value folded = op_transpose(value_share(literal), order);
    trace_switch(inside);
    return folded;
}

/* The tiles would gather such a kernel an element at a time, unless it is a constant that they pack. */
static bool has_taps_last(const Node *convolution, tn_value kernel) {
    const Var *var = value_var(kernel) ? behind_conversion(value_var(kernel)) : NULL;
    tn_ints layout = convolution->op.convolution.kernel_layout;
    if (!var || var_made_by(var, PRIM_TRANSPOSE) || (var_literal(var) && !is_half_float(var->shape.dtype)))
        return false;
    return max_of(layout.at[0], layout.at[1]) == 1 &&
           shape_count(&var->shape) > var->shape.dims[0] * var->shape.dims[1];
}

static tn_value convolve_channels_last(const Node *node, const tn_value *operands) {
    Op op = node->op;
    struct Convolution *numbers = &op.convolution;
    int rank = node->results->shape.rank;
    tn_value input = operands[0], kernel = operands[1];
    const Node *transpose = transpose_of(input);
    Axes layouts[3] = {axes_from(numbers->input_layout), axes_from(numbers->kernel_layout)};
    if (transpose) {
        layouts[0] = axes_pick(transpose->op.axes, numbers->input_layout);
        input = value_operand(input, 0);
    }
    /* With few channels in each group the lanes take different groups, of both operands. */
    bool is_narrow = channels_of_group(node) < MIN_CHANNELS;
    if (is_narrow && (layouts[0].at[FEATURES] != rank - 1 || numbers->batch_groups > 1)) return unchanged;
    if (is_narrow || (layouts[0].at[FEATURES] == rank - 1 && has_taps_last(node, kernel))) {
        Axes order = with_last(rank, numbers->kernel_layout.at[0]), places = axes_inverse(axes_ints(&order));
        kernel = rearranged(kernel, axes_ints(&order), is_narrow);
        layouts[1] = axes_pick(axes_ints(&places), numbers->kernel_layout);
    }
    Axes order = with_last(rank, numbers->output_layout.at[FEATURES]), places = axes_inverse(axes_ints(&order));
    layouts[2] = axes_pick(axes_ints(&places), numbers->output_layout);
    numbers->input_layout = axes_ints(&layouts[0]);
    numbers->kernel_layout = axes_ints(&layouts[1]);
    numbers->output_layout = axes_ints(&layouts[2]);
    return op_transpose(BIND(&op, input, kernel), axes_ints(&places));
}

/* Whether reading it in any order costs little. */
static bool is_repeated(tn_value value) {
    const Var *var = value_var(value);
    return !var || var_made_by(var, PRIM_BROADCAST) || var_made_by(var, PRIM_IOTA);
}

/* How many of the first operands have the result's axes, or 0 for an operation that keeps a transpose out. */
static int laid_out_operands(const Node *node) {
    switch (node->op.prim) {
    case PRIM_PAD:
    case PRIM_SLICE:
    case PRIM_REVERSE: return 1;
    case PRIM_REDUCE:
    case PRIM_REDUCE_WINDOW: return node->result_count == 1;
    case PRIM_BITCAST: return node->results->shape.rank == node->operands[0]->shape.rank;
    case PRIM_SELECT_AND_SCATTER: return 2;
    case PRIM_CONCATENATE: return node->operand_count;
    default: return prim_is(node->op.prim, PER_ELEMENT) ? node->operand_count : 0;
    }
}

/* `order` has the source's axis for each of the operation's own. */
static bool reorder_attributes(Op *op, tn_ints order) {
    Axes inverse = axes_inverse(order);
    if (op->prim == PRIM_CONCATENATE) op->axis = order.at[op->axis];
    for (int i = 0; i < prims[op->prim].attribute_count; i++) {
        const AttributeInfo *attribute = &prims[op->prim].attributes[i];
        tn_ints *list = (tn_ints *)((char *)op + attribute->offset);
        Axes *moved = attribute->is_list ? SCOPE_ARRAY(Axes, 1) : NULL;
        if (!attribute->is_list) continue;
        if (!moved) return false;
        bool names_axes = op->prim == PRIM_REDUCE || op->prim == PRIM_REVERSE;
        *moved = names_axes ? axes_pick(order, *list) : axes_pick(*list, axes_ints(&inverse));
        *list = axes_ints(moved);
    }
    return true;
}

/* The order that a reduction leaves of its other axes. */
static Axes order_without(tn_ints order, tn_ints reduced) {
    Axes kept = axes_except(order.count, reduced, TN_INTS()), left = {0};
    for (int i = 0; i < order.count; i++)
        if (!ints_contain(reduced, order.at[i])) axes_add(&left, ints_find(axes_ints(&kept), order.at[i]));
    return left;
}

static tn_value pass_transpose_on(const Node *node, const tn_value *operands) {
    int count = laid_out_operands(node);
    const Node *transpose = NULL;
    for (int i = 0; !transpose && i < count; i++) transpose = transpose_of(operands[i]);
    if (!transpose) return unchanged;
    Axes order = axes_from(transpose->op.axes), inverse = axes_inverse(axes_ints(&order));
    for (int i = 0; i < count; i++) {
        const Node *own = transpose_of(operands[i]);
        bool follows = node->op.prim == PRIM_SELECT_AND_SCATTER && i;
        if (!follows && !is_repeated(operands[i]) && !(own && ints_equal(own->op.axes, axes_ints(&order))))
            return unchanged;
    }
    Op op = node->op;
    tn_value *sources = SCOPE_ARRAY(tn_value, node->operand_count);
    if (!sources || !reorder_attributes(&op, axes_ints(&order))) return value_failed();
    for (int i = 0; i < node->operand_count; i++)
        sources[i] = i < count ? op_transpose(operands[i], axes_ints(&inverse)) : operands[i];
    tn_value result = bind_op(&op, node->operand_count, sources);
    if (op.prim == PRIM_REDUCE) order = order_without(axes_ints(&order), op.axes);
    if (!prim_is(op.prim, MULTIPLE_RESULTS)) return op_transpose(result, axes_ints(&order));
    return TN_LIST(op_transpose(tn_at(result, 0), axes_ints(&order)));
}

tn_value choose_layouts(const Node *node, const tn_value *operands, void *pass) {
    if (node->op.prim == PRIM_WHILE || node->op.prim == PRIM_CASE) return rewrite_regions(node, operands, pass);
    tn_value result = has_channels_first(node)    ? convolve_channels_last(node, operands)
                      : op_has_effects(&node->op) ? unchanged
                                                  : pass_transpose_on(node, operands);
    return result.bits ? result : bind_op(&node->op, node->operand_count, operands);
}

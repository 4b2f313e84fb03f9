/* Inference for gather and scatter, which share their dimension numbers. */
#include <inttypes.h>

#include "ir/infer_rules.h"

static bool require_sorted_axes(const Inference *inference, const char *what, tn_ints axes, tn_ints others, int rank) {
    for (int i = 1; i < axes.count; i++)
        if (axes.at[i] < axes.at[i - 1]) return refuse(inference, "%s %s must be sorted", what, INTS_TEXT(axes));
    return require_axes(inference, what, axes, others, rank);
}

static bool require_batch_axes(const Inference *inference, const Shape *indices) {
    const struct Indexing *numbers = &inference->op->indexing;
    tn_ints in_operand = numbers->operand_batch_axes, in_indices = numbers->index_batch_axes;
    if (!require_length(inference, "the indices' batch axes", in_indices, in_operand.count) ||
        !require_axes(inference, "the indices' batch axes", in_indices, TN_INTS(numbers->index_axis), indices->rank))
        return false;
    for (int i = 0; i < in_operand.count; i++)
        if (inference->operands[0]->dims[in_operand.at[i]] != indices->dims[in_indices.at[i]])
            return refuse(inference, "batch axes %s of the operand and %s of the indices must have the same sizes",
                          INTS_TEXT(in_operand), INTS_TEXT(in_indices));
    return true;
}

static bool require_numbers(const Inference *inference, const Shape *indices) {
    const struct Indexing *numbers = &inference->op->indexing;
    int rank = inference->operands[0]->rank;
    if (!dtype_is(indices->dtype, CLASS_INTEGER))
        return refuse(inference, "the indices must be integers, not %s", SHAPE_TEXT(indices));
    if (numbers->index_axis < 0 || numbers->index_axis > indices->rank)
        return refuse(inference, "the index axis %" PRId64 " must be from 0 to the rank of the indices",
                      numbers->index_axis);
    bool has_index_axis = numbers->index_axis < indices->rank;
    int64_t index_length = has_index_axis ? indices->dims[numbers->index_axis] : 1;
    if (numbers->index_map.count != index_length)
        return refuse(inference, "the index map %s must be as long as an index, %" PRId64,
                      INTS_TEXT(numbers->index_map), index_length);
    if (numbers->window_axes.count + numbers->collapsed_axes.count + numbers->operand_batch_axes.count != rank)
        return refuse(inference, "window axes %s, collapsed axes %s and batch axes %s must number the operand's rank",
                      INTS_TEXT(numbers->window_axes), INTS_TEXT(numbers->collapsed_axes),
                      INTS_TEXT(numbers->operand_batch_axes));
    return require_sorted_axes(inference, "the window axes", numbers->window_axes, ints_zeros(0),
                               indices->rank - has_index_axis + numbers->window_axes.count) &&
           require_sorted_axes(inference, "the batch axes", numbers->operand_batch_axes, ints_zeros(0), rank) &&
           require_sorted_axes(inference, "the collapsed axes", numbers->collapsed_axes, numbers->operand_batch_axes,
                               rank) &&
           require_axes(inference, "the index map", numbers->index_map, numbers->operand_batch_axes, rank) &&
           require_batch_axes(inference, indices);
}

/* The sizes of all the windows together, where `window` has a size for each axis of the operand. */
static Axes gathered_dims(const struct Indexing *numbers, const Shape *indices, tn_ints window) {
    Axes kept = axes_except(window.count, numbers->collapsed_axes, numbers->operand_batch_axes);
    Axes batch = axes_except(indices->rank, TN_INTS(numbers->index_axis), ints_zeros(0)), dims = {0};
    for (int axis = 0, next_kept = 0, next_batch = 0; axis < kept.count + batch.count; axis++)
        axes_add(&dims, ints_contain(numbers->window_axes, axis) ? window.at[kept.at[next_kept++]]
                                                                 : indices->dims[batch.at[next_batch++]]);
    return dims;
}

bool infer_gather(const Inference *inference) {
    const struct Indexing *numbers = &inference->op->indexing;
    const Shape *operand = inference->operands[0], *indices = inference->operands[1];
    tn_ints sizes = numbers->slice_sizes;
    if (!require_numbers(inference, indices) || !require_amounts(inference, "the slice sizes", sizes, operand->rank, 0))
        return false;
    Axes dims = gathered_dims(numbers, indices, sizes);
    bool empty = ints_contain(axes_ints(&dims), 0);
    for (int axis = 0; axis < operand->rank; axis++) {
        if (sizes.at[axis] > operand->dims[axis])
            return refuse(inference, "the slice sizes %s exceed the operand's on axis %d", INTS_TEXT(sizes), axis);
        bool dropped = ints_contain(numbers->collapsed_axes, axis) || ints_contain(numbers->operand_batch_axes, axis);
        if (dropped && sizes.at[axis] != 1 && (sizes.at[axis] || !empty))
            return refuse(inference, "the slice sizes %s must be 1 on collapsed or batch axis %d", INTS_TEXT(sizes),
                          axis);
    }
    shape_set(inference->results, operand->dtype, axes_ints(&dims));
    return true;
}

bool infer_scatter(const Inference *inference) {
    const struct Indexing *numbers = &inference->op->indexing;
    int count = inference->count / 2;
    if (inference->count % 2 == 0) return refuse(inference, "takes operands, indices, and one update for each operand");
    const Shape *operand = inference->operands[0], *indices = inference->operands[count];
    const Shape *const *updates = inference->operands + count + 1;
    if (!require_same_dims(inference, 0, count) || !require_same_dims(inference, count + 1, count) ||
        !require_numbers(inference, indices))
        return false;
    Axes most = gathered_dims(numbers, indices, shape_dims(operand));
    bool fits = updates[0]->rank == most.count;
    for (int axis = 0; fits && axis < most.count; axis++)
        fits = updates[0]->dims[axis] == most.at[axis] ||
               (updates[0]->dims[axis] < most.at[axis] && ints_contain(numbers->window_axes, axis));
    if (!fits)
        return refuse(inference, "the updates must have sizes %s, or less on the window axes %s",
                      INTS_TEXT(axes_ints(&most)), INTS_TEXT(numbers->window_axes));
    for (int i = 0; i < count; i++) {
        if (updates[i]->dtype != inference->operands[i]->dtype)
            return refuse(inference, "update %d must have the element type of its operand", i);
        shape_set(&inference->results[i], updates[i]->dtype, shape_dims(operand));
    }
    return require_reducer(inference, 0, count);
}

/* Inference for the primitives that apply a computation to elements: map, reductions, windows and sorting. */
#include <inttypes.h>

#include "ir/infer_rules.h"

bool infer_map(const Inference *inference) {
    int64_t constants = inference->op->constant_count;
    if (constants < 0 || constants >= inference->count) return refuse(inference, "needs an operand to map over");
    if (!require_same_dims(inference, (int)constants, inference->count - (int)constants) ||
        !require_signature(inference, 0, inference->count, 1))
        return false;
    for (int i = 0; i < inference->count; i++) {
        const Shape *operand = inference->operands[i];
        if (!require_parameter(inference, 0, i, i < constants ? operand : &(Shape){.dtype = operand->dtype}))
            return false;
    }
    tn_dtype dtype = inference->op->regions[0]->results.at[0]->shape.dtype;
    shape_set(inference->results, dtype, shape_dims(inference->operands[constants]));
    return require_result(inference, 0, 0, &(Shape){.dtype = dtype});
}

/* Checks the operands, their initial values and the reducer, and gives each result the sizes `dims`. */
static bool finish_reduction(const Inference *inference, tn_ints dims) {
    int count = inference->count / 2;
    if (inference->count % 2) return refuse(inference, "needs one initial value for each operand");
    for (int i = 0; i < count; i++) {
        if (!require_scalar(inference, count + i, inference->operands[i]->dtype)) return false;
        shape_set(&inference->results[i], inference->operands[i]->dtype, dims);
    }
    return require_same_dims(inference, 0, count) && require_reducer(inference, 0, count);
}

bool infer_reduce(const Inference *inference) {
    const Shape *operand = inference->operands[0];
    if (!require_axes(inference, "the axes", inference->op->axes, ints_zeros(0), operand->rank)) return false;
    Axes kept = axes_except(operand->rank, inference->op->axes, ints_zeros(0));
    Axes dims = axes_pick(shape_dims(operand), axes_ints(&kept));
    return finish_reduction(inference, axes_ints(&dims));
}

static bool count_operand_windows(const Inference *inference, Axes *counts) {
    const struct Window *window = &inference->op->window;
    const Shape *operand = inference->operands[0];
    const char *name = prims[inference->op->prim].name;
    Axes padded;
    Shape checked;
    return require_amounts(inference, "the window sizes", window->dims, operand->rank, 1) &&
           shape_make(name, &checked, operand->dtype, window->dims) &&
           count_windows(inference, window, shape_dims(operand), &padded, counts) &&
           shape_make(name, &checked, operand->dtype, axes_ints(&padded));
}

bool infer_reduce_window(const Inference *inference) {
    Axes counts;
    return count_operand_windows(inference, &counts) && finish_reduction(inference, axes_ints(&counts));
}

bool infer_cumulative(const Inference *inference) {
    const Shape *operand = inference->operands[0];
    return require_axis(inference, inference->op->cumulative.axis, operand->rank) &&
           finish_reduction(inference, shape_dims(operand));
}

/* Region 0 takes two scalars in the type of each of the first `count` operands, and gives a bool. */
static bool require_comparator(const Inference *inference, int count) {
    if (!require_signature(inference, 0, 2 * count, 1)) return false;
    for (int i = 0; i < 2 * count; i++)
        if (!require_parameter(inference, 0, i, &(Shape){.dtype = inference->operands[i / 2]->dtype})) return false;
    return require_result(inference, 0, 0, &(Shape){.dtype = TN_BOOL});
}

bool infer_select_and_scatter(const Inference *inference) {
    const Shape *operand = inference->operands[0];
    Axes counts;
    if (!count_operand_windows(inference, &counts)) return false;
    if (!ints_all(inference->op->window.input_dilation, 1) || !ints_all(inference->op->window.window_dilation, 1))
        return refuse(inference, "takes no dilation");
    if (!ints_equal(shape_dims(inference->operands[1]), axes_ints(&counts)))
        return refuse(inference, "the source must have one element for each window, %s", INTS_TEXT(axes_ints(&counts)));
    shape_set(inference->results, operand->dtype, shape_dims(operand));
    return require_same_dtype(inference, 0, 2) && require_scalar(inference, 2, operand->dtype) &&
           require_comparator(inference, 1) && require_reducer(inference, 1, 1);
}

bool infer_sort(const Inference *inference) {
    const Shape *first = inference->operands[0];
    for (int i = 0; i < inference->count; i++)
        shape_set(&inference->results[i], inference->operands[i]->dtype, shape_dims(first));
    return require_axis(inference, inference->op->axis, first->rank) &&
           require_short_axis(inference, first->dims[inference->op->axis]) &&
           require_same_dims(inference, 0, inference->count) && require_comparator(inference, inference->count);
}

bool infer_top_k(const Inference *inference) {
    const Shape *operand = inference->operands[0];
    int64_t k = inference->op->k;
    int last = operand->rank - 1;
    if (last < 0 || k < 0 || k > operand->dims[last])
        return refuse(inference, "k is %" PRId64 ", but must be from 0 to the size of the last axis", k);
    for (int i = 0; i < 2; i++) {
        shape_set(&inference->results[i], i ? TN_I32 : operand->dtype, shape_dims(operand));
        inference->results[i].dims[last] = k;
    }
    return require_class(inference, operand->dtype, CLASS_BOOL | CLASS_REAL) &&
           require_short_axis(inference, operand->dims[last]);
}

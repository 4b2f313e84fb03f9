/* The checks that several inference rules make, and their messages. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "ir/infer_rules.h"

void refusal_record(const Inference *inference, const char *format, ...) {
    enum { OPERANDS_SHOWN = 6 };
    char rule[700], operands[OPERANDS_SHOWN * (sizeof(Phrase) + 16)] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rule, sizeof rule, format, arguments);
    va_end(arguments);
    int shown = (int)min_of(inference->count, OPERANDS_SHOWN);
    for (int i = 0, used = 0; i < shown; i++) {
        const char *opening = inference->count > 1 ? " (operands: " : " (operand: ";
        const char *closing = shown < inference->count ? ", ...)" : ")";
        used += snprintf(operands + used, sizeof operands - (size_t)used, "%s%s%s", i ? ", " : opening,
                         SHAPE_TEXT(inference->operands[i]), i == shown - 1 ? closing : "");
    }
    failure_record(TN_ERROR_ARGUMENT, "%s: %s%s", prims[inference->op->prim].name, rule, operands);
}

void shape_set(Shape *shape, tn_dtype dtype, tn_ints dims) {
    shape->dtype = dtype;
    shape->weak = false;
    shape->rank = dims.count;
    for (int axis = 0; axis < dims.count && axis < TN_MAX_RANK; axis++) shape->dims[axis] = dims.at[axis];
}

static const char *classes_phrase(int classes) {
    switch (classes) {
    case CLASS_INTEGER: return "an integer";
    case CLASS_BITS: return "an integer or bool";
    case CLASS_FLOAT: return "a floating-point";
    case CLASS_COMPLEX: return "a complex";
    case CLASS_INEXACT: return "a floating-point or complex";
    case CLASS_REAL: return "an integer or floating-point";
    case CLASS_NUMBER: return "a numeric";
    default: return "a real";
    }
}

bool require_class(const Inference *inference, tn_dtype dtype, int classes) {
    if (!tn_dtype_size(dtype)) return refuse(inference, "%d is not an element type", dtype);
    return dtype_is(dtype, classes) ||
           refuse(inference, "needs %s type, not %s", classes_phrase(classes), tn_dtype_name(dtype));
}

bool require_length(const Inference *inference, const char *what, tn_ints list, int length) {
    return list.count == length ||
           refuse(inference, "%s %s must have %d entr%s", what, INTS_TEXT(list), length, length == 1 ? "y" : "ies");
}

bool require_amounts(const Inference *inference, const char *what, tn_ints list, int length, int64_t lowest) {
    for (int i = 0; i < list.count; i++)
        if (list.at[i] < lowest || list.at[i] > SHAPE_MAX_ELEMENTS)
            return refuse(inference, "%s %s must be from %" PRId64 " to 2^56", what, INTS_TEXT(list), lowest);
    return require_length(inference, what, list, length);
}

bool require_axis(const Inference *inference, int64_t axis, int rank) {
    return (axis >= 0 && axis < rank) || refuse(inference, "axis %" PRId64 " is out of range for rank %d", axis, rank);
}

bool require_axes(const Inference *inference, const char *what, tn_ints axes, tn_ints others, int rank) {
    for (int i = 0; i < axes.count; i++) {
        int64_t axis = axes.at[i];
        if (axis < 0 || axis >= rank)
            return refuse(inference, "axis %" PRId64 " of %s %s is out of range for rank %d", axis, what,
                          INTS_TEXT(axes), rank);
        if (ints_find(axes, axis) < i || ints_contain(others, axis))
            return refuse(inference, "axis %" PRId64 " of %s %s is used twice", axis, what, INTS_TEXT(axes));
    }
    return true;
}

bool require_permutation(const Inference *inference, const char *what, tn_ints axes, int rank) {
    return require_length(inference, what, axes, rank) && require_axes(inference, what, axes, ints_zeros(0), rank);
}

bool require_same_dims(const Inference *inference, int first, int count) {
    const Shape *const *operands = inference->operands + first;
    for (int i = 1; i < count; i++)
        if (!shape_same_dims(operands[0], operands[i]))
            return refuse(inference, "operands %d and %d must have the same sizes", first, first + i);
    return true;
}

bool require_same_dtype(const Inference *inference, int first, int count) {
    const Shape *const *operands = inference->operands + first;
    for (int i = 1; i < count; i++)
        if (operands[0]->dtype != operands[i]->dtype)
            return refuse(inference, "operands %d and %d must have the same element type; convert one", first,
                          first + i);
    return true;
}

bool require_scalar(const Inference *inference, int operand, tn_dtype dtype) {
    const Shape *shape = inference->operands[operand];
    return (!shape->rank && shape->dtype == dtype) ||
           refuse(inference, "operand %d must be a scalar of type %s", operand, tn_dtype_name(dtype));
}

bool require_short_axis(const Inference *inference, int64_t size) {
    return size <= INT32_MAX || fail(TN_ERROR_UNSUPPORTED, "%s: an axis of %s is past the limit of 2^31 - 1 elements",
                                     prims[inference->op->prim].name, SHAPE_TEXT(inference->operands[0]));
}

static Phrase region_phrase(const Op *op, int region) {
    Phrase phrase = {"the computation"};
    if (op->prim == PRIM_CASE) snprintf(phrase.text, sizeof phrase.text, "branch %d", region);
    if (op->prim == PRIM_WHILE) phrase = region ? (Phrase){"the body"} : (Phrase){"the condition"};
    if (op->prim == PRIM_SELECT_AND_SCATTER) phrase = region ? (Phrase){"the scatter"} : (Phrase){"the select"};
    return phrase;
}

bool require_signature(const Inference *inference, int region, int parameter_count, int result_count) {
    const Graph *graph = inference->op->regions[region];
    if (graph->parameters.count != parameter_count)
        return refuse(inference, "%s has %d parameters but must have %d", region_phrase(inference->op, region).text,
                      graph->parameters.count, parameter_count);
    return graph->results.count == result_count ||
           refuse(inference, "%s has %d results but must have %d", region_phrase(inference->op, region).text,
                  graph->results.count, result_count);
}

static bool require_var(const Inference *inference, int region, const char *role, int index, const Var *var,
                        const Shape *shape) {
    return shape_equal(&var->shape, shape) ||
           refuse(inference, "%s %d of %s is %s but must be %s", role, index, region_phrase(inference->op, region).text,
                  SHAPE_TEXT(&var->shape), SHAPE_TEXT(shape));
}

bool require_parameter(const Inference *inference, int region, int index, const Shape *shape) {
    return require_var(inference, region, "parameter", index, inference->op->regions[region]->parameters.at[index],
                       shape);
}

bool require_result(const Inference *inference, int region, int index, const Shape *shape) {
    return require_var(inference, region, "result", index, inference->op->regions[region]->results.at[index], shape);
}

bool require_reducer(const Inference *inference, int region, int count) {
    if (!require_signature(inference, region, 2 * count, count)) return false;
    for (int i = 0; i < count; i++) {
        Shape scalar = {.dtype = inference->operands[i]->dtype};
        if (!require_parameter(inference, region, i, &scalar) ||
            !require_parameter(inference, region, count + i, &scalar) || !require_result(inference, region, i, &scalar))
            return false;
    }
    return true;
}

bool padded_size(const Inference *inference, int64_t size, int64_t low, int64_t high, int64_t dilation,
                 int64_t *padded) {
    int64_t span = 0;
    if (size && (__builtin_mul_overflow(size - 1, dilation, &span) || span >= SHAPE_MAX_ELEMENTS))
        return refuse(inference, "an axis of size %" PRId64 " spreads over more than 2^56 elements", size);
    *padded = span + (size > 0) + low + high;
    return true;
}

bool count_windows(const Inference *inference, const struct Window *window, tn_ints dims, Axes *padded, Axes *counts) {
    if (!require_amounts(inference, "the strides", window->strides, dims.count, 1) ||
        !require_amounts(inference, "the low padding", window->low, dims.count, -SHAPE_MAX_ELEMENTS) ||
        !require_amounts(inference, "the high padding", window->high, dims.count, -SHAPE_MAX_ELEMENTS) ||
        !require_amounts(inference, "the input dilation", window->input_dilation, dims.count, 1) ||
        !require_amounts(inference, "the window dilation", window->window_dilation, dims.count, 1))
        return false;
    padded->count = counts->count = 0;
    for (int i = 0; i < dims.count; i++) {
        int64_t size, span;
        if (!padded_size(inference, dims.at[i], window->low.at[i], window->high.at[i], window->input_dilation.at[i],
                         &size) ||
            !padded_size(inference, window->dims.at[i], 0, 0, window->window_dilation.at[i], &span))
            return false;
        axes_add(padded, max_of(size, 0));
        axes_add(counts, size <= 0 || span > size ? 0 : (size - span) / window->strides.at[i] + 1);
    }
    return true;
}

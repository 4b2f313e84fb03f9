/* Sorting, always by integer keys with the plainest comparison, which every back end has a fast path for. */
#include <math.h>

#include "array/compose.h"

static tn_value first_is_less(tn_value parameters, void *data) {
    (void)data;
    return op_binary(PRIM_LT, tn_at(parameters, 0), tn_at(parameters, 1));
}

tn_value sort_by_keys(tn_value keys, tn_value carried, int axis) {
    if (!value_object(keys) || !value_object(carried)) return value_failed();
    int count = keys.bits == carried.bits ? 1 : 2;
    Shape key = {.dtype = tn_dtype_of(keys)}, other = {.dtype = tn_dtype_of(carried)};
    Graph *less = stage_closed("less", 2 * count, (const Shape *[]){&key, &key, &other, &other}, first_is_less, NULL);
    if (!less) return value_failed();
    Op op = {.prim = PRIM_SORT, .axis = axis, .region_count = 1, .regions = &less};
    return tn_at(bind_op(&op, count, (tn_value[]){keys, carried}), -1);
}

/* Both zeros get one key, and so do all NaNs. */
static tn_value sort_keys(tn_value x) {
    if (!dtype_is(tn_dtype_of(x), CLASS_FLOAT)) return x;
    x = op_unary(PRIM_STOP_GRADIENT, x);
    return op_total_order_key(tn_where(tn_is_nan(x), tn_scalar(NAN), tn_where(x, x, tn_int(0))));
}

static tn_value sort(tn_value x, int axis, const tn_sorting_options *given, bool gives_positions) {
    const Shape *shape = shape_of(x);
    tn_sorting_options options;
    if (!options_read("options", &options, sizeof options, given) || !axis_resolve(shape, &axis) ||
        !class_check("the operand", shape, CLASS_BOOL | CLASS_REAL, "real (tn_sort_by takes any order)"))
        return value_failed();
    tn_value keys = options.descending ? tn_not(sort_keys(x)) : sort_keys(x);
    if (gives_positions) x = op_iota(position_dtype(shape->dims[axis]), shape_dims(shape), axis);
    return sort_by_keys(keys, x, axis);
}

tn_value tn_sort(tn_value x, int axis) { return COMPOSE(sort(x, axis, NULL, false), &x); }

tn_value tn_sort_with(tn_value x, int axis, const tn_sorting_options *options) {
    return COMPOSE(sort(x, axis, options, false), &x);
}

tn_value tn_argsort(tn_value x, int axis) { return COMPOSE(sort(x, axis, NULL, true), &x); }

tn_value tn_argsort_with(tn_value x, int axis, const tn_sorting_options *options) {
    return COMPOSE(sort(x, axis, options, true), &x);
}

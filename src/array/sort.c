/* Sorting, and what sorted elements give. It is always by integer keys with the plainest comparison, which every back
 * end has a fast path for. */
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

static tn_value quantile(tn_value x, double share, int axis) {
    const Shape *shape = shape_of(x);
    if (!axis_resolve(shape, &axis)) return value_failed();
    if (!(share >= 0 && share <= 1)) return argument_error("the share must be from 0 to 1");
    if (!shape->dims[axis]) return argument_error("axis %d of %s is empty", axis, SHAPE_TEXT(shape));
    double position = share * (double)(shape->dims[axis] - 1), excess = position - floor(position);
    tn_value sorted = op_convert(sort(x, axis, NULL, false), working_dtype(shape->dtype));
    tn_value result = tn_index(sorted, (int64_t)position, axis), largest = tn_index(sorted, -1, axis);
    if (excess > 0)
        result = tn_add(tn_mul(result, tn_scalar(1 - excess)),
                        tn_mul(tn_index(sorted, (int64_t)position + 1, axis), tn_scalar(excess)));
    return op_convert(tn_where(tn_is_nan(largest), largest, result), inexact_dtype(shape->dtype));
}

tn_value tn_quantile(tn_value x, double share, int axis) { return COMPOSE(quantile(x, share, axis), &x); }
tn_value tn_median(tn_value x, int axis) { return COMPOSE(quantile(x, 0.5, axis), &x); }

/* A binary search that settles one bit of every count at a time, from the highest. */
static tn_value search_sorted(tn_value sorted, tn_value values, bool right) {
    tn_dtype dtype = tn_promote_types(tn_dtype_of(sorted), tn_dtype_of(values));
    if (!vector_check("the sorted operand", shape_of(sorted)) ||
        !class_check("the operands", &(Shape){.dtype = dtype}, CLASS_BOOL | CLASS_REAL, "real"))
        return value_failed();
    int64_t size = tn_size(sorted);
    tn_value keys = sort_keys(op_convert(sorted, dtype)), wanted = sort_keys(op_convert(values, dtype));
    tn_value counts = tn_zeros(position_dtype(2 * size), tn_dims_of(values));
    for (int64_t bit = size ? (int64_t)1 << (63 - __builtin_clzll((uint64_t)size)) : 0; bit; bit /= 2) {
        tn_scope scope = tn_open();
        tn_value last = tn_add(counts, tn_int(bit - 1)), key = tn_take(keys, last, 0);
        tn_value is_before = tn_and(tn_lt(last, tn_int(size)), right ? tn_le(key, wanted) : tn_lt(key, wanted));
        counts = tn_close_with(scope, tn_where(is_before, tn_add(counts, tn_int(bit)), counts));
    }
    return op_convert(counts, position_dtype(size));
}

tn_value tn_search_sorted(tn_value sorted, tn_value values, bool right) {
    return COMPOSE(search_sorted(sorted, values, right), &sorted, &values);
}

static tn_value interp(tn_value x, tn_value knots, tn_value heights) {
    if (tn_rank(knots) != 1 || !tn_size(knots) || !shape_same_dims(shape_of(knots), shape_of(heights)))
        return argument_error("the knots %s and the heights %s must be vectors of one length, and not empty",
                              SHAPE_TEXT(shape_of(knots)), SHAPE_TEXT(shape_of(heights)));
    tn_value last = tn_int(tn_size(knots) - 1);
    tn_dtype dtype = inexact_dtype(tn_promote_types(tn_dtype_of(x), tn_dtype_of(knots)));
    knots = op_convert(knots, dtype);
    heights = op_convert(heights, tn_promote_types(dtype, tn_dtype_of(heights)));
    /* Past either end, the two knots are the same one. */
    tn_value count = tn_search_sorted(knots, x, true);
    tn_value left = tn_max(tn_sub(count, tn_int(1)), tn_int(0)), right = tn_min(count, last);
    tn_value start = tn_take(knots, left, 0), width = tn_sub(tn_take(knots, right, 0), start);
    tn_value base = tn_take(heights, left, 0), rise = tn_sub(tn_take(heights, right, 0), base);
    tn_value run = tn_where(tn_or(tn_ne(left, right), tn_is_nan(x)), tn_sub(x, start), tn_int(0));
    return tn_add(base, tn_mul(tn_div(run, tn_where(width, width, tn_int(1))), rise));
}

tn_value tn_interp(tn_value x, tn_value knots, tn_value heights) {
    return COMPOSE(interp(x, knots, heights), &x, &knots, &heights);
}

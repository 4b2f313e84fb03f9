/* Pooling, and the operators that put windows back. */
#include <tenon/reduce.h>

#include "format/onnx/operators/window.h"

static tn_value slide(tn_function reducer, tn_value operands, tn_value initial, const Geometry *geometry) {
    Axes sizes = onnx_after_channels(1, 1, axes_ints(&geometry->sizes));
    Axes strides = onnx_after_channels(1, 1, axes_ints(&geometry->strides));
    Axes dilations = onnx_after_channels(1, 1, axes_ints(&geometry->dilations));
    Axes low = onnx_after_channels(0, 0, axes_ints(&geometry->low));
    Axes high = onnx_after_channels(0, 0, axes_ints(&geometry->high));
    for (int axis = 0; axis < geometry->count; axis++) high.at[2 + axis] += geometry->overhang.at[axis];
    return tn_reduce_window(reducer, operands, initial,
                            TN_OPTIONS(tn_window, .dims = axes_ints(&sizes), .strides = axes_ints(&strides),
                                       .low = axes_ints(&low), .high = axes_ints(&high),
                                       .window_dilation = axes_ints(&dilations)));
}

static tn_value pool(Prim prim, tn_value x, const Geometry *geometry) {
    return slide(onnx_combiner(&prim), x, op_identity(prim, shape_of(x)->dtype), geometry);
}

static bool read_window(Call *call, Geometry *geometry) {
    return onnx_read_geometry(call, onnx_spatial_dims(call->inputs[0]), call_integers(call, "kernel_shape"), geometry);
}

/* Of two lists (element, position), the larger element's, or else the earlier. */
static tn_value keep_first_largest(tn_value pair, void *unused) {
    (void)unused;
    tn_value a = tn_at(pair, 0), b = tn_at(pair, 1);
    tn_value is_earlier = tn_and(tn_eq(tn_at(a, 0), tn_at(b, 0)), tn_lt(tn_at(a, 1), tn_at(b, 1)));
    return tn_where(tn_or(tn_or(tn_gt(tn_at(a, 0), tn_at(b, 0)), tn_is_nan(tn_at(a, 0))), is_earlier), a, b);
}

static tn_value flat_positions(tn_ints dims) {
    return tn_reshape(tn_iota(TN_I64, TN_DIMS(ints_product(dims)), 0), dims);
}

static tn_value positions_of_largest(Call *call, const Geometry *geometry) {
    tn_value x = op_unary(PRIM_STOP_GRADIENT, call->inputs[0]);
    tn_ints dims = tn_dims_of(call->inputs[0]);
    tn_value initial = TN_LIST(op_identity(PRIM_MAX, shape_of(x)->dtype), onnx_i64(INT64_MAX));
    tn_value found =
        tn_at(slide(tn_fn(keep_first_largest, NULL), TN_LIST(x, flat_positions(dims)), initial, geometry), 1);
    if (!call_integer(call, "storage_order", 0)) return found;
    Axes order = {2, {0, 1}};
    for (int axis = dims.count - 1; axis >= 2; axis--) axes_add(&order, axis);
    Axes reversed = axes_pick(dims, axes_ints(&order));
    return tn_take(tn_flatten(tn_transpose(flat_positions(axes_ints(&reversed)), axes_ints(&order)), 0), found, 0);
}

RULE(MaxPool) {
    Geometry geometry;
    if (!read_window(call, &geometry)) return call->error;
    return TN_LIST(pool(PRIM_MAX, call->inputs[0], &geometry),
                   call_wants(call, 1) ? positions_of_largest(call, &geometry) : tn_none());
}

/* For each position along an axis, how many of the window's elements lie from `first` up to `end`. */
static tn_value count_inside(const Geometry *geometry, int axis, int64_t first, int64_t end) {
    tn_value coordinates = onnx_window_coordinates(geometry, axis);
    tn_value is_inside = tn_and(tn_ge(coordinates, onnx_i64(first)), tn_lt(coordinates, onnx_i64(end)));
    return tn_sum(is_inside, ints_range(0, geometry->count));
}

RULE(AveragePool) {
    Geometry geometry;
    if (!read_window(call, &geometry)) return call->error;
    tn_value x = call->inputs[0], counts = op_scalar(tn_dtype_of(x), 1);
    bool counts_padding = call_integer(call, "count_include_pad", 0) != 0;
    for (int axis = 0; axis < geometry.count; axis++) {
        int64_t low = geometry.low.at[axis], high = geometry.high.at[axis], size = tn_dim(x, 2 + axis);
        bool is_whole = !geometry.overhang.at[axis] && (counts_padding || (!low && !high));
        tn_value inside =
            is_whole ? onnx_i64(geometry.sizes.at[axis])
                     : count_inside(&geometry, axis, counts_padding ? -low : 0, counts_padding ? size + high : size);
        counts = tn_mul(counts, tn_convert(inside, tn_dtype_of(x)));
    }
    return tn_div(pool(PRIM_ADD, x, &geometry), counts);
}

RULE(LpPool) {
    Geometry geometry;
    if (!read_window(call, &geometry)) return call->error;
    int64_t power = call_count(call, "p", 1, 2);
    return tn_pow(pool(PRIM_ADD, tn_pow(tn_abs(call->inputs[0]), tn_int(power)), &geometry),
                  tn_scalar(1 / (double)power));
}

RULE(LRN) {
    if (!call_check_rank(call, 0, 2, TN_MAX_RANK)) return call->error;
    tn_value x = call->inputs[0];
    int64_t size = call_count(call, "size", 1, 0);
    Axes dims = axes_from(ints_ones(tn_rank(x))), low = axes_from(ints_zeros(tn_rank(x))), high = low;
    dims.at[1] = size, low.at[1] = (size - 1) / 2, high.at[1] = size / 2;
    tn_value sums = tn_reduce_window(
        onnx_combiner(&(Prim){PRIM_ADD}), tn_mul(x, x), op_scalar(tn_dtype_of(x), 0),
        TN_OPTIONS(tn_window, .dims = axes_ints(&dims), .low = axes_ints(&low), .high = axes_ints(&high)));
    sums = tn_add(tn_mul(sums, tn_scalar(call_real(call, "alpha", 1e-4f) / (double)size)),
                  tn_scalar(call_real(call, "bias", 1)));
    return tn_mul(x, tn_pow(sums, tn_scalar(-call_real(call, "beta", 0.75))));
}

RULE(MaxUnpool) {
    Geometry geometry;
    if (!read_window(call, &geometry)) return call->error;
    tn_value x = call->inputs[0];
    Axes dims = axes_from(call_has(call, 2) ? call_read_ints(call, 2) : tn_dims_of(x));
    for (int axis = 0; !call_has(call, 2) && axis < geometry.count; axis++)
        dims.at[2 + axis] = (dims.at[2 + axis] - 1) * geometry.strides.at[axis] + geometry.sizes.at[axis] -
                            geometry.low.at[axis] - geometry.high.at[axis];
    tn_value zeros = tn_flatten(tn_zeros(tn_dtype_of(x), axes_ints(&dims)), 0);
    return tn_reshape(onnx_scatter_rows(zeros, call->inputs[1], x, ONNX_REPLACE), axes_ints(&dims));
}

RULE(Col2Im) {
    tn_value x = call->inputs[0];
    tn_ints dims = call_read_ints(call, 1);
    Geometry geometry;
    for (int axis = 0; axis < dims.count; axis++)
        if (dims.at[axis] < 0 || dims.at[axis] > ONNX_MAX_STEP) return call_refuse(call, "the image is too large");
    if (!call_check_rank(call, 0, 3, 3) || !onnx_read_geometry(call, dims, call_read_ints(call, 2), &geometry))
        return call->error;
    tn_value pixels = onnx_i64(0), is_inside = tn_bool(true), image = tn_spec(TN_BOOL, dims);
    for (int axis = 0; axis < dims.count; axis++) {
        tn_value coordinates = onnx_window_coordinates(&geometry, axis), size = onnx_i64(dims.at[axis]);
        is_inside = tn_and(is_inside, tn_and(tn_ge(coordinates, tn_int(0)), tn_lt(coordinates, size)));
        pixels = tn_add(tn_mul(pixels, size), coordinates);
    }
    pixels = tn_where(is_inside, pixels, tn_int(-1));
    if (!value_object(pixels) || !value_object(image)) return value_failed();
    int64_t channels = tn_dim(x, 1) / ints_product(axes_ints(&geometry.sizes));
    tn_value columns = tn_transpose(tn_reshape(x, TN_DIMS(tn_dim(x, 0), channels, tn_size(pixels))), TN_AXES(2, 0, 1));
    tn_value zeros = tn_zeros(tn_dtype_of(x), TN_DIMS(ints_product(dims), tn_dim(x, 0), channels));
    Axes result = onnx_after_channels(tn_dim(x, 0), channels, dims);
    return tn_reshape(tn_move_axis(onnx_scatter_rows(zeros, pixels, columns, PRIM_ADD), 0, -1), axes_ints(&result));
}

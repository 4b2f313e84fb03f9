/* Operators that read a picture between its pixels, at coordinates that are data. */
#include "format/onnx/operators/window.h"

typedef enum { LINEAR, NEAREST, CUBIC } Filter;
typedef enum { ZEROS, BORDER, REFLECTION } Beyond;
enum { MAX_TAPS = 4, MAX_SAMPLED_AXES = 4 };

typedef struct {
    tn_value pixels; /* [batch, channels, all the pixels] */
    tn_ints dims;
    Filter filter;
    Beyond beyond;
    bool aligns_corners;
    tn_value (*combine)(tn_value a, tn_value b); /* the weighted pixels */
    int tap_count;
    tn_value indices[MAX_SAMPLED_AXES][MAX_TAPS], weights[MAX_SAMPLED_AXES][MAX_TAPS];
} Sampler;

static tn_value affine(tn_value x, double slope, double offset) {
    return tn_add(tn_mul(x, tn_scalar(slope)), tn_scalar(offset));
}

static tn_value tap_weight(Filter filter, tn_value fraction, int tap) {
    const double a = -0.75;
    if (filter != CUBIC) return filter == NEAREST ? tn_ones_like(fraction) : tap ? fraction : affine(fraction, -1, 1);
    tn_value x = tap < 2 ? affine(fraction, 1, 1 - tap) : affine(fraction, -1, tap - 1);
    if (tap == 1 || tap == 2) return tn_add(tn_mul(tn_mul(affine(x, a + 2, -(a + 3)), x), x), tn_int(1));
    return affine(tn_mul(tn_add(tn_mul(affine(x, 1, -5), x), tn_int(8)), x), a, -4 * a);
}

/* The mirrors stand on the end pixels, or at their outer edges. */
static tn_value reflect(tn_value index, int64_t size, bool aligns_corners) {
    int64_t period = max_of(2 * (size - aligns_corners), 1);
    index = tn_mod(index, onnx_i64(period));
    return tn_min(index, tn_sub(onnx_i64(period - !aligns_corners), index));
}

static void add_axis(Sampler *sampler, int axis, tn_value coordinates) {
    int64_t size = sampler->dims.at[axis];
    sampler->tap_count = sampler->filter == NEAREST ? 1 : sampler->filter == LINEAR ? 2 : 4;
    tn_value whole = sampler->filter == NEAREST ? tn_round_even(coordinates) : tn_floor(coordinates);
    tn_value first = tn_convert(tn_clamp(whole, tn_scalar(-0x1p40), tn_scalar(0x1p40)), TN_I64);
    for (int tap = 0; tap < sampler->tap_count; tap++) {
        tn_value index = tn_add(first, tn_int(tap - (sampler->filter == CUBIC)));
        tn_value weight = tap_weight(sampler->filter, tn_sub(coordinates, whole), tap);
        if (sampler->beyond == REFLECTION) index = reflect(index, size, sampler->aligns_corners);
        tn_value clamped = sampler->indices[axis][tap] = tn_clamp(index, tn_int(0), onnx_i64(size - 1));
        sampler->weights[axis][tap] =
            sampler->beyond == ZEROS ? tn_where(tn_eq(index, clamped), weight, tn_int(0)) : weight;
    }
}

/* Gives [batch, channels, points], for coordinates that broadcast to [batch, points...]. `index` starts as the number
 * of the picture, where several lie one after another. */
static tn_value sample(const Sampler *sampler, int axis, tn_value index, tn_value weight) {
    if (axis == sampler->dims.count) {
        tn_value picked = tn_take_along_axis(sampler->pixels, tn_expand_dims(tn_flatten(index, 1), 1), 2);
        return tn_mul(picked, tn_expand_dims(tn_flatten(weight, 1), 1));
    }
    tn_value sum = {0};
    index = tn_mul(index, onnx_i64(sampler->dims.at[axis]));
    for (int tap = 0; tap < sampler->tap_count; tap++) {
        tn_value term = sample(sampler, axis + 1, tn_add(index, sampler->indices[axis][tap]),
                               tn_mul(weight, sampler->weights[axis][tap]));
        sum = tap ? sampler->combine(sum, term) : term;
    }
    return sum;
}

RULE(GridSample) {
    tn_value x = call->inputs[0], grid = call->inputs[1];
    if (!call_check_rank(call, 0, 3, 2 + MAX_SAMPLED_AXES) || !call_check_rank(call, 1, tn_rank(x), tn_rank(x)))
        return call->error;
    Sampler sampler = {tn_flatten(x, 2),
                       onnx_spatial_dims(x),
                       (Filter)(call_choice(call, "mode", "linear nearest cubic bilinear nearest bicubic") % 3),
                       (Beyond)call_choice(call, "padding_mode", "zeros border reflection"),
                       call_integer(call, "align_corners", 0) != 0,
                       tn_add};
    for (int axis = 0; axis < sampler.dims.count; axis++) {
        double size = (double)sampler.dims.at[axis];
        tn_value shifted = tn_add(tn_index(grid, sampler.dims.count - 1 - axis, -1), tn_int(1));
        add_axis(&sampler, axis,
                 sampler.aligns_corners ? affine(shifted, (size - 1) / 2, 0) : affine(shifted, size / 2, -0.5));
    }
    Axes dims = onnx_after_channels(tn_dim(x, 0), tn_dim(x, 1), (tn_ints){sampler.dims.count, tn_dims_of(grid).at + 1});
    return tn_convert(tn_reshape(sample(&sampler, 0, onnx_i64(0), tn_int(1)), axes_ints(&dims)), tn_dtype_of(x));
}

RULE(AffineGrid) {
    tn_value theta = call->inputs[0];
    tn_ints given = call_read_ints(call, 1);
    if (given.count != 4 && given.count != 5) return call_refuse(call, "the size must have 4 or 5 entries");
    tn_ints dims = {given.count - 2, given.at + 2};
    bool aligns_corners = call_integer(call, "align_corners", 0) != 0;
    tn_value parts = TN_LIST();
    for (int axis = dims.count - 1; axis >= 0; axis--) {
        double size = (double)dims.at[axis], step = 2 / fmax(size - aligns_corners, 1);
        parts = tn_append(parts, affine(tn_iota(tn_dtype_of(theta), dims, axis), step, -step * (size - 1) / 2));
    }
    tn_value points = tn_stack(tn_append(parts, tn_ones(tn_dtype_of(theta), dims)), -1);
    return tn_einsum("...k,njk->n...j", TN_LIST(points, theta));
}

RULE(DeformConv) {
    tn_value x = call->inputs[0], kernel = call->inputs[1];
    Geometry geometry;
    if (!call_check_rank(call, 0, 3, 2 + MAX_SAMPLED_AXES) ||
        !onnx_read_geometry(call, onnx_spatial_dims(x), onnx_spatial_dims(kernel), &geometry))
        return call->error;
    int64_t batch = tn_dim(x, 0), offset_groups = call_count(call, "offset_group", 1, 1);
    int64_t groups = call_count(call, "group", 1, 1);
    tn_value pictures = onnx_merge_axes(onnx_split_axis(tn_flatten(x, 2), 1, offset_groups), 0);
    Sampler sampler = {pictures, onnx_spatial_dims(x), LINEAR, ZEROS, false, tn_add};
    Axes points = {1, {batch * offset_groups}};
    axes_extend(&points, axes_ints(&geometry.sizes));
    Axes by_axis = points;
    axes_add(&by_axis, geometry.count);
    axes_extend(&by_axis, axes_ints(&geometry.places));
    axes_extend(&points, axes_ints(&geometry.places));
    tn_value offsets = tn_reshape(call->inputs[2], axes_ints(&by_axis));
    if (!value_peek(offsets)) return offsets;
    for (int axis = 0; axis < geometry.count; axis++)
        add_axis(&sampler, axis,
                 tn_add(tn_index(offsets, axis, 1 + geometry.count), onnx_window_coordinates(&geometry, axis)));
    tn_value mask = call_has(call, 4) ? tn_reshape(call->inputs[4], axes_ints(&points)) : tn_int(1);
    tn_value filters = onnx_split_axis(tn_flatten(kernel, 1), 0, groups);
    tn_value columns =
        tn_reshape(sample(&sampler, 0, onnx_i64(0), mask),
                   TN_DIMS(batch, groups, tn_dim(filters, 2), ints_product(axes_ints(&geometry.places))));
    Axes dims = onnx_after_channels(batch, tn_dim(kernel, 0), axes_ints(&geometry.places));
    x = tn_reshape(tn_matmul(filters, columns), axes_ints(&dims));
    return call_has(call, 3) ? tn_add(x, onnx_along_axis(call->inputs[3], 1, dims.count)) : x;
}

/* How RoiAlign samples the boxes along one axis. */
typedef struct {
    int64_t bins, samples; /* in each bin, for the box that has most */
    double scale;
} Binning;

static int64_t most_samples(const Tensor *boxes, int side, const Binning *binning) {
    float most = 1;
    for (int64_t i = 0; i < shape_count(&boxes->shape); i += 4) {
        double size = (tensor_double(boxes, i + 2 + side) - tensor_double(boxes, i + side)) * binning->scale;
        most = fmaxf(most, (float)size / (float)binning->bins);
    }
    /* One to spare for rounding. */
    return (int64_t)fminf(most + 1.001f, ONNX_MAX_STEP);
}

/* The points are [1, boxes, bins down, samples, bins across, samples]. */
static tn_value point_numbers(tn_dtype dtype, int64_t count, int axis) {
    Axes dims = axes_from(ints_ones(6));
    dims.at[axis] = count;
    return tn_iota(dtype, axes_ints(&dims), axis);
}

RULE(RoiAlign) {
    int64_t ratio = call_count(call, "sampling_ratio", 0, 0);
    if (!call_check_rank(call, 0, 4, 4) || !call_check_rank(call, 1, 2, 2)) return call->error;
    if (tn_dim(call->inputs[1], 1) != 4) return call_refuse(call, "a box must have 4 coordinates");
    if (!ratio && !call_know(call, 1)) return value_failed();
    tn_value x = onnx_widen(call->inputs[0]), boxes = onnx_widen(call->inputs[1]);
    bool takes_largest = call_choice(call, "mode", "avg max") != 0;
    bool is_half_pixel =
        call->opset >= 16 && !call_choice(call, "coordinate_transformation_mode", "half_pixel output_half_pixel");
    tn_dtype dtype = shape_of(x)->dtype;
    tn_value pixels = tn_expand_dims(tn_flatten(tn_swap_axes(x, 0, 1), 1), 0), weight = tn_int(1), counts = tn_int(1);
    Sampler sampler = {pixels, onnx_spatial_dims(call->inputs[0]), LINEAR, BORDER,
                       false,  takes_largest ? tn_max : tn_add};
    tn_value is_used = tn_bool(true);
    Axes points = {2, {tn_dim(x, 1), tn_dim(boxes, 0)}};
    for (int axis = 0; axis < 2; axis++) {
        Binning binning = {call_count(call, axis ? "output_width" : "output_height", 1, 1), ratio,
                           call_real(call, "spatial_scale", 1)};
        if (!ratio) binning.samples = most_samples(call_tensor(call, 1), 1 - axis, &binning);
        tn_value edges =
            tn_reshape(affine(boxes, binning.scale, is_half_pixel ? -0.5 : 0), TN_DIMS(1, points.at[1], 1, 1, 1, 1, 4));
        tn_value start = tn_index(edges, 1 - axis, -1), size = tn_sub(tn_index(edges, 3 - axis, -1), start);
        tn_value bin = tn_div(is_half_pixel ? size : tn_max(size, tn_int(1)), tn_int(binning.bins));
        tn_value samples = ratio ? tn_int(ratio) : tn_ceil(bin),
                 numbers = point_numbers(dtype, binning.samples, 3 + 2 * axis);
        tn_value within = tn_div(tn_add(numbers, tn_scalar(0.5)), tn_max(samples, tn_int(1)));
        tn_value at = tn_add(start, tn_mul(tn_add(point_numbers(dtype, binning.bins, 2 + 2 * axis), within), bin));
        double extent = (double)sampler.dims.at[axis];
        add_axis(&sampler, axis, tn_clamp(at, tn_int(0), tn_scalar(extent - 1)));
        weight = tn_mul(weight, tn_convert(tn_and(tn_ge(at, tn_int(-1)), tn_le(at, tn_scalar(extent))), dtype));
        is_used = tn_and(is_used, tn_lt(numbers, samples));
        counts = tn_mul(counts, tn_max(samples, tn_int(0)));
        axes_extend(&points, TN_DIMS(binning.bins, binning.samples));
    }
    tn_value pictures = tn_reshape(tn_convert(call->inputs[2], TN_I64), TN_DIMS(1, points.at[1], 1, 1, 1, 1));
    tn_value values = tn_reshape(sample(&sampler, 0, pictures, weight), axes_ints(&points));
    values = tn_where(is_used, values, tn_scalar(takes_largest ? -INFINITY : 0));
    values = takes_largest ? tn_reduce_max_with(values, TN_AXES(3, 5), TN_KEEP_DIMS)
                           : tn_div(tn_sum_with(values, TN_AXES(3, 5), TN_KEEP_DIMS), tn_max(counts, tn_int(1)));
    values = tn_squeeze(tn_where(tn_gt(counts, tn_int(0)), values, tn_int(0)), TN_AXES(3, 5));
    return tn_convert(tn_swap_axes(values, 0, 1), tn_dtype_of(call->inputs[0]));
}

/* Resize, an axis at a time. Which elements each output takes, and their weights, are worked out while tracing. */
#include "format/onnx/call.h"

typedef enum { NEAREST, LINEAR, CUBIC } Filter;
typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CROP, HALF_PIXEL_FOR_NEAREST } Alignment;
typedef enum { HALF_DOWN, HALF_UP, DOWN, UP } Rounding;

typedef struct {
    Filter filter;
    Alignment alignment;
    Rounding rounding;
    bool antialiases, excludes_outside;
    double cubic_slope, outside_value;
} Method;

/* The scale is a fraction, so that a coordinate that should be whole is. */
typedef struct {
    int axis;
    int64_t from, to;
    double numerator, denominator, start, end;
} Stretch;

static double source_of(const Method *method, const Stretch *stretch, int64_t place) {
    double x = (double)place, from = (double)stretch->from, to = (double)stretch->to;
    double centred = (x + 0.5) * stretch->denominator / stretch->numerator;
    switch (method->alignment) {
    case HALF_PIXEL: return centred - 0.5;
    case SYMMETRIC: return centred - 0.5 + (from - to * stretch->denominator / stretch->numerator) / 2;
    case PYTORCH: return to > 1 ? centred - 0.5 : 0;
    case ALIGN_CORNERS: return to > 1 ? x * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC: return x * stretch->denominator / stretch->numerator;
    case HALF_PIXEL_FOR_NEAREST: return centred;
    default:
        if (to <= 1) return (stretch->start + stretch->end) * (from - 1) / 2;
        return stretch->start * (from - 1) + x * (stretch->end - stretch->start) * (from - 1) / (to - 1);
    }
}

static double nearest(Rounding rounding, double x) {
    return rounding == HALF_DOWN ? ceil(x - 0.5)
           : rounding == HALF_UP ? floor(x + 0.5)
           : rounding == DOWN    ? floor(x)
                                 : ceil(x);
}

static double weight_at(const Method *method, double distance) {
    double x = fabs(distance), a = method->cubic_slope;
    if (method->filter != CUBIC) return method->filter == NEAREST ? 1 : fmax(1 - x, 0);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

/* For each tap, the index and the weight of each output. */
typedef struct {
    int64_t count, *indices;
    double *weights;
    bool *is_outside;
} Taps;

static bool find_taps(const Method *method, const Stretch *stretch, Taps *taps) {
    double shrink = method->antialiases ? fmin(stretch->numerator / stretch->denominator, 1) : 1;
    double reach = ceil((double)method->filter / shrink), count = fmax(2 * reach, 1), last = (double)stretch->from - 1;
    if (!(count * (double)stretch->to <= ONNX_MAX_STEP))
        return fail(TN_ERROR_UNSUPPORTED, "an axis can be resized with at most %d weights", ONNX_MAX_STEP);
    int64_t to = stretch->to, total = (int64_t)count * to;
    *taps = (Taps){(int64_t)count, SCOPE_ARRAY(int64_t, total), SCOPE_ARRAY(double, total), SCOPE_ARRAY(bool, to)};
    if (!taps->indices || !taps->weights || !taps->is_outside) return false;
    for (int64_t place = 0; place < to; place++) {
        double x = source_of(method, stretch, place), sum = 0;
        double first = method->filter == NEAREST ? nearest(method->rounding, x) : floor(x) + 1 - reach;
        taps->is_outside[place] = x < 0 || x > last;
        for (int64_t tap = 0; tap < taps->count; tap++) {
            double index = first + (double)tap, clamped = fmin(fmax(index, 0), last);
            bool is_dropped = method->excludes_outside && index != clamped;
            taps->indices[tap * to + place] = (int64_t)clamped;
            sum += taps->weights[tap * to + place] = is_dropped ? 0 : weight_at(method, (index - x) * shrink);
        }
        for (int64_t tap = 0; sum != 0 && tap < taps->count; tap++) taps->weights[tap * to + place] /= sum;
    }
    return true;
}

static tn_value take_nearest(tn_value x, const Stretch *stretch, const int64_t *indices) {
    int64_t copies = stretch->to / stretch->from, place = 0;
    while (copies && place < stretch->to && indices[place] == place / copies) place++;
    if (place == copies * stretch->from && place == stretch->to) return tn_repeat(x, copies, stretch->axis);
    return tn_take(x, tn_constant(TN_I64, TN_DIMS(stretch->to), indices), stretch->axis);
}

/* A few taps are added one by one, so that they fuse with what follows. */
static tn_value blend(tn_value x, const Stretch *stretch, const Taps *taps) {
    enum { FEW_TAPS = 4 };
    int axis = stretch->axis, rank = tn_rank(x);
    int64_t together = taps->count <= FEW_TAPS ? 1 : taps->count;
    Axes dims = {2, {together, stretch->to}};
    axes_extend(&dims, ints_ones(rank - axis - 1));
    tn_value sum = {0};
    for (int64_t at = 0; at < taps->count * stretch->to; at += together * stretch->to) {
        tn_value indices = tn_constant(TN_I64, TN_DIMS(together, stretch->to), taps->indices + at);
        tn_value weights = tn_convert(tn_constant(TN_F64, axes_ints(&dims), taps->weights + at), tn_dtype_of(x));
        tn_value terms = tn_mul(tn_take(x, indices, axis), weights);
        terms = together == 1 ? tn_squeeze(terms, TN_AXES(axis)) : tn_sum(terms, TN_AXES(axis));
        sum = at ? tn_add(sum, terms) : terms;
    }
    return sum;
}

static tn_value resize_axis(tn_value x, const Method *method, const Stretch *stretch, tn_value *is_outside) {
    bool is_whole = method->alignment != CROP || (stretch->start == 0 && stretch->end == 1);
    if (!value_peek(x) || (stretch->from == stretch->to && stretch->numerator == stretch->denominator && is_whole))
        return x;
    if (!stretch->to) return tn_slice_in_dim(x, 0, 0, 1, stretch->axis);
    if (!stretch->from) return argument_error("an empty axis cannot grow");
    Taps taps;
    if (!find_taps(method, stretch, &taps)) return value_failed();
    if (method->alignment == CROP) {
        tn_value outside = tn_constant(TN_BOOL, TN_DIMS(stretch->to), taps.is_outside);
        *is_outside = tn_or(*is_outside, onnx_along_axis(outside, stretch->axis, tn_rank(x)));
    }
    return method->filter == NEAREST ? take_nearest(x, stretch, taps.indices) : blend(x, stretch, &taps);
}

static int64_t count_of(const Tensor *tensor) { return tensor ? shape_count(&tensor->shape) : 0; }

static bool set_size(Call *call, Stretch *stretch, double size) {
    bool is_valid = size >= 0 && size <= (double)ONNX_MAX_ELEMENTS;
    if (!is_valid) call_refuse(call, "axis %d would have the size %g", stretch->axis, size);
    stretch->to = is_valid ? (int64_t)size : 0;
    return is_valid;
}

/* Every axis takes the smallest or the largest of the scales. */
static void keep_aspect_ratio(Call *call, Stretch *stretches, int count) {
    int policy = call_choice(call, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    Stretch chosen = stretches[0];
    for (int i = 1; policy && i < count; i++)
        if ((stretches[i].numerator / stretches[i].denominator < chosen.numerator / chosen.denominator) ==
            (policy == 1))
            chosen = stretches[i];
    for (int i = 0; policy && i < count; i++) {
        stretches[i].numerator = chosen.numerator;
        stretches[i].denominator = chosen.denominator;
        set_size(call, &stretches[i], (double)stretches[i].from * chosen.numerator / chosen.denominator + 0.5);
    }
}

static tn_value resize(Call *call, const Method *method, const Tensor *region, const Tensor *scales,
                       const Tensor *sizes) {
    tn_value x = call->inputs[0], is_outside = tn_bool(false);
    tn_dtype dtype = tn_dtype_of(x);
    tn_ints listed = call_integers(call, "axes");
    Axes axes = call_resolve_axes(call, listed.count ? listed : ints_range(0, tn_rank(x)), tn_rank(x));
    const Tensor *given = count_of(sizes) ? sizes : scales;
    if (!given || !axes.count || count_of(given) != axes.count ||
        (method->alignment == CROP && count_of(region) != 2 * axes.count))
        return call_refuse(call, "its scales, sizes or region do not fit %d axes", axes.count);
    Stretch stretches[TN_MAX_RANK] = {{0}};
    for (int i = 0; i < axes.count; i++) {
        Stretch *stretch = &stretches[i];
        *stretch = (Stretch){(int)axes.at[i], tn_dim(x, (int)axes.at[i]), 0, tensor_double(given, i), 1, 0, 1};
        if (given == sizes) stretch->denominator = (double)stretch->from;
        if (method->alignment == CROP) {
            stretch->start = tensor_double(region, i);
            stretch->end = tensor_double(region, axes.count + i);
        }
        /* An f32 scale of 5 / 3 must take 3 to 5, which it does only if the product is rounded to f32 too. */
        set_size(call, stretch, given == sizes ? stretch->numerator : (float)stretch->from * (float)stretch->numerator);
    }
    if (given == sizes) keep_aspect_ratio(call, stretches, axes.count);
    if (call->error.bits) return call->error;
    if (method->filter != NEAREST && dtype != TN_F64) x = tn_convert(x, TN_F32);
    for (int i = axes.count - 1; i >= 0; i--) x = resize_axis(x, method, &stretches[i], &is_outside);
    if (method->alignment == CROP) x = tn_where(is_outside, tn_scalar(method->outside_value), x);
    return tn_convert(dtype_is(dtype, CLASS_INTEGER) ? tn_round_even(x) : x, dtype);
}

RULE(Upsample) {
    const OnnxAttribute *listed = call_lookup(call, "scales");
    tn_value scales = listed ? tn_constant(TN_F32, TN_DIMS((int64_t)listed->message->n_reals), listed->message->reals)
                             : call_input_or(call, 1, (tn_value){0});
    if (listed && !value_peek(scales)) return scales;
    Method method = {call_choice(call, "mode", "nearest linear bilinear") ? LINEAR : NEAREST, ASYMMETRIC, DOWN};
    return resize(call, &method, NULL, (const Tensor *)value_peek(scales), NULL);
}

RULE(Resize) {
    if (call->opset < 11) return onnx_Upsample(call);
    Method method = {(Filter)call_choice(call, "mode", "nearest linear cubic"),
                     (Alignment)call_choice(call, "coordinate_transformation_mode",
                                            "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                                            "asymmetric tf_crop_and_resize tf_half_pixel_for_nn"),
                     (Rounding)call_choice(call, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
                     call_integer(call, "antialias", 0) != 0,
                     call_integer(call, "exclude_outside", 0) != 0,
                     call_real(call, "cubic_coeff_a", -0.75),
                     call_real(call, "extrapolation_value", 0)};
    return resize(call, &method, call_tensor(call, 1), call_tensor(call, 2), call_tensor(call, 3));
}

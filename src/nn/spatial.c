/* Convolution and pooling over images, or any other number of spatial axes. */
#include <tenon/linalg.h>
#include <tenon/nn.h>

#include "nn/parameters.h"
#include "op/window.h"

/* The options with an entry for each spatial axis in each list. */
typedef struct {
    tn_layer_options options;
    int count;
    Axes padding, strides, dilation;
} Geometry;

static bool spell_out(const char *what, tn_ints given, tn_ints otherwise, Axes *full) {
    if (!list_check(NULL, what, given)) return false;
    if (given.count > 1 && given.count != otherwise.count)
        return fail_argument("the %s %s need one entry, or one for each of the %d spatial axes", what, INTS_TEXT(given),
                             otherwise.count);
    *full = axes_from(otherwise);
    for (int axis = 0; given.count && axis < full->count; axis++) full->at[axis] = given.at[given.count > 1 ? axis : 0];
    return true;
}

static bool check_images(const Shape *shape) {
    return shape->rank >= 3 ||
           fail_argument("the input %s needs a batch axis, spatial axes and a channel axis", SHAPE_TEXT(shape));
}

static bool read_geometry(Geometry *geometry, const tn_layer_options *given, tn_ints default_strides) {
    const tn_layer_options *options = &geometry->options;
    int count = geometry->count = default_strides.count;
    if (!options_read("options", &geometry->options, sizeof *options, given)) return false;
    if (options->same_padding && options->padding.count) return fail_argument("set same_padding or padding, not both");
    return spell_out("padding widths", options->padding, ints_zeros(count), &geometry->padding) &&
           spell_out("strides", options->strides, default_strides, &geometry->strides) &&
           spell_out("dilations", options->dilation, ints_ones(count), &geometry->dilation);
}

static tn_padding padding_of(const Geometry *geometry) {
    return geometry->options.same_padding ? TN_PADDING_SAME : TN_PADDING_EXPLICIT;
}

static Axes layout(int64_t major, int64_t minor, tn_ints spatial) {
    Axes axes = axes_from(TN_AXES(major, minor));
    axes_extend(&axes, spatial);
    return axes;
}

static tn_value conv(tn_value x, tn_value kernel, tn_value bias, const tn_layer_options *given) {
    Geometry geometry;
    if (!check_images(shape_of(x)) || !read_geometry(&geometry, given, ints_ones(tn_rank(x) - 2)))
        return value_failed();
    int count = geometry.count;
    bool channels_first = geometry.options.channels_first;
    if (tn_rank(kernel) != tn_rank(x))
        return argument_error("the kernel %s must have as many axes as the input %s", SHAPE_TEXT(shape_of(kernel)),
                              SHAPE_TEXT(shape_of(x)));
    Axes images = layout(0, count + 1, ints_range(1, count)), weights = layout(count + 1, count, ints_range(0, count));
    if (channels_first) images = weights = axes_from(ints_range(0, count + 2));
    tn_ints padding = geometry.options.same_padding ? ints_zeros(0) : axes_ints(&geometry.padding);
    tn_convolution_options options = {sizeof options,
                                      axes_ints(&images),
                                      axes_ints(&weights),
                                      axes_ints(&images),
                                      .strides = axes_ints(&geometry.strides),
                                      .padding = padding_of(&geometry),
                                      .low = padding,
                                      .high = padding,
                                      .kernel_dilation = axes_ints(&geometry.dilation),
                                      .feature_groups = geometry.options.groups};
    tn_dtype dtype = tn_promote_types(tn_dtype_of(x), tn_dtype_of(kernel));
    tn_value result = tn_convolution(op_convert(x, dtype), op_convert(kernel, dtype), &options);
    return apply_per_channel(tn_add, result, "the bias", bias, channels_first ? 1 : -1);
}

tn_value tn_conv(tn_value x, tn_value kernel, tn_value bias) {
    return value_object(x) && value_object(bias) ? COMPOSE(conv(x, kernel, bias, NULL), &x, &kernel) : value_failed();
}

tn_value tn_conv_with(tn_value x, tn_value kernel, tn_value bias, const tn_layer_options *options) {
    return value_object(x) && value_object(bias) ? COMPOSE(conv(x, kernel, bias, options), &x, &kernel)
                                                 : value_failed();
}

/* A list for the spatial axes, extended with `filler` for the batch and the channels. */
static Axes for_all_axes(const Geometry *geometry, const Axes *spatial, int64_t filler) {
    Axes batched = dims_inserting(axes_ints(spatial), 0, filler);
    return dims_inserting(axes_ints(&batched), geometry->options.channels_first ? 1 : batched.count, filler);
}

static bool pooling_window(const Shape *shape, tn_ints given_dims, const tn_layer_options *given, FullWindow *full) {
    Geometry geometry;
    Axes spatial;
    if (!given_dims.count) return fail_argument("the window's list of sizes is empty");
    if (!check_images(shape) || !spell_out("window sizes", given_dims, ints_ones(shape->rank - 2), &spatial) ||
        !read_geometry(&geometry, given, axes_ints(&spatial)))
        return false;
    Axes dims = for_all_axes(&geometry, &spatial, 1), strides = for_all_axes(&geometry, &geometry.strides, 1);
    Axes widths = for_all_axes(&geometry, &geometry.padding, 0),
         dilation = for_all_axes(&geometry, &geometry.dilation, 1);
    tn_ints padding = geometry.options.same_padding ? ints_zeros(0) : axes_ints(&widths);
    tn_window window = {sizeof window,
                        axes_ints(&dims),
                        axes_ints(&strides),
                        padding_of(&geometry),
                        padding,
                        padding,
                        .window_dilation = axes_ints(&dilation)};
    return window_complete("the window", &window, shape_dims(shape), full);
}

static tn_value reduce_windows(Prim prim, tn_value x, const FullWindow *window) {
    Graph *region = value_object(x) ? op_binary_region(prim, tn_dtype_of(x)) : NULL;
    if (!region) return value_failed();
    Op op = {.prim = PRIM_REDUCE_WINDOW, .window = window_attributes(window), .region_count = 1, .regions = &region};
    return tn_at(BIND(&op, x, op_identity(prim, tn_dtype_of(x))), 0);
}

static tn_value max_pool(tn_value x, tn_ints dims, const tn_layer_options *options) {
    FullWindow window;
    return pooling_window(shape_of(x), dims, options, &window) ? reduce_windows(PRIM_MAX, x, &window) : value_failed();
}

tn_value tn_max_pool(tn_value x, tn_ints window) { return COMPOSE(max_pool(x, window, NULL), &x); }

tn_value tn_max_pool_with(tn_value x, tn_ints window, const tn_layer_options *options) {
    return COMPOSE(max_pool(x, window, options), &x);
}

/* How many of the input's own elements each window covers, in sizes that broadcast over the result. */
static tn_value window_counts(const Shape *shape, const FullWindow *window) {
    double size = 1;
    for (int axis = 0; axis < shape->rank; axis++) size *= (double)window->dims.at[axis];
    if (ints_all(axes_ints(&window->low), 0) && ints_all(axes_ints(&window->high), 0)) return tn_scalar(size);
    Axes dims = axes_from(shape_dims(shape));
    for (int axis = 0; axis < dims.count; axis++)
        if (window->dims.at[axis] == 1 && !window->low.at[axis] && !window->high.at[axis]) dims.at[axis] = 1;
    return reduce_windows(PRIM_ADD, tn_ones(working_dtype(shape->dtype), axes_ints(&dims)), window);
}

static tn_value avg_pool(tn_value x, tn_ints dims, const tn_layer_options *options) {
    const Shape *shape = shape_of(x);
    FullWindow window;
    if (!pooling_window(shape, dims, options, &window)) return value_failed();
    tn_value sums = reduce_windows(PRIM_ADD, op_convert(x, working_dtype(shape->dtype)), &window);
    return op_convert(tn_div(sums, window_counts(shape, &window)), inexact_dtype(shape->dtype));
}

tn_value tn_avg_pool(tn_value x, tn_ints window) { return COMPOSE(avg_pool(x, window, NULL), &x); }

tn_value tn_avg_pool_with(tn_value x, tn_ints window, const tn_layer_options *options) {
    return COMPOSE(avg_pool(x, window, options), &x);
}

#include "format/onnx/operators/window.h"

#include <tenon/linalg.h>

tn_ints onnx_spatial_dims(tn_value x) {
    const Shape *shape = shape_of(x);
    return (tn_ints){(int)max_of(shape->rank - 2, 0), shape->dims + 2};
}

static bool are_steps(tn_ints steps, int count, int64_t least) {
    for (int i = 0; i < steps.count; i++)
        if (steps.at[i] < least || steps.at[i] > ONNX_MAX_STEP) return false;
    return steps.count == count;
}

Axes onnx_read_steps(Call *call, const char *name, int count, int64_t least) {
    tn_ints steps = call_integers(call, name);
    if (steps.count && are_steps(steps, count, least)) return axes_from(steps);
    if (steps.count)
        call_refuse(call, "\"%s\" must be %d numbers from %" PRId64 " to %d, not %s", name, count, least, ONNX_MAX_STEP,
                    INTS_TEXT(steps));
    return axes_from(least ? ints_ones(count) : ints_zeros(count));
}

bool onnx_read_geometry(Call *call, tn_ints dims, tn_ints sizes, Geometry *geometry) {
    enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER, MAX_SPATIAL_AXES = 8 };
    int count = dims.count, padding = call_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    if (count < 1 || count > MAX_SPATIAL_AXES || !are_steps(sizes, count, 1)) {
        call_refuse(call, "the window %s does not fit the sizes %s", INTS_TEXT(sizes), INTS_TEXT(dims));
        return false;
    }
    *geometry = (Geometry){count, axes_from(sizes), onnx_read_steps(call, "strides", count, 1),
                           onnx_read_steps(call, "dilations", count, 1)};
    Axes pads = onnx_read_steps(call, "pads", 2 * count, 0);
    bool rounds_up = padding == NOTSET && call_integer(call, "ceil_mode", 0);
    for (int axis = 0; axis < count; axis++) {
        int64_t size = dims.at[axis], stride = geometry->strides.at[axis], extent = geometry_extent(geometry, axis);
        int64_t low = padding ? 0 : pads.at[axis], high = padding ? 0 : pads.at[count + axis];
        if (padding >= SAME_UPPER) {
            int64_t total = max_of((divide_up(size, stride) - 1) * stride + extent - size, 0);
            low = (total + (padding == SAME_LOWER)) / 2;
            high = total - low;
        }
        int64_t room = size + low + high - extent, places = room < 0 ? 0 : room / stride + 1;
        /* No window starts in the padding at the high end. */
        if (rounds_up && room > -stride && room % stride && places * stride < size + low) places++;
        else if (rounds_up && places && (places - 1) * stride >= size + low) high -= room - (--places * stride - 1);
        axes_add(&geometry->low, low);
        axes_add(&geometry->high, high);
        axes_add(&geometry->overhang, places ? max_of((places - 1) * stride - room, 0) : 0);
        axes_add(&geometry->places, places);
    }
    return !call->error.bits;
}

Axes onnx_after_channels(int64_t batch, int64_t channels, tn_ints spatial) {
    Axes all = {2, {batch, channels}};
    axes_extend(&all, spatial);
    return all;
}

static tn_value steps_along(int64_t count, int64_t step, int axis, int rank) {
    Axes dims = axes_from(ints_ones(rank));
    dims.at[axis] = count;
    return tn_mul(tn_iota(TN_I64, axes_ints(&dims), axis), onnx_i64(step));
}

tn_value onnx_window_coordinates(const Geometry *geometry, int axis) {
    int count = geometry->count;
    tn_value starts = steps_along(geometry->places.at[axis], geometry->strides.at[axis], count + axis, 2 * count);
    return tn_add(tn_sub(starts, onnx_i64(geometry->low.at[axis])),
                  steps_along(geometry->sizes.at[axis], geometry->dilations.at[axis], axis, 2 * count));
}

tn_value onnx_convolve(tn_value x, tn_value kernel, const Geometry *geometry, int64_t groups) {
    return tn_convolution(x, kernel,
                          TN_OPTIONS(tn_convolution_options, .strides = axes_ints(&geometry->strides),
                                     .low = axes_ints(&geometry->low), .high = axes_ints(&geometry->high),
                                     .kernel_dilation = axes_ints(&geometry->dilations), .feature_groups = groups));
}

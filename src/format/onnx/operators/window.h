/* How the window of a convolution or a pooling moves. */
#ifndef TENON_FORMAT_ONNX_OPERATORS_WINDOW_H
#define TENON_FORMAT_ONNX_OPERATORS_WINDOW_H

#include "format/onnx/call.h"

/* Each list has an entry for each spatial axis. */
typedef struct {
    int count;
    Axes sizes, strides, dilations, low, high;
    Axes overhang; /* more padding at the high end, for a last window that ceil_mode adds */
    Axes places;   /* how many positions it has */
} Geometry;

/* The sizes after a tensor's batch and channels. */
tn_ints onnx_spatial_dims(tn_value x);
/* Reads the node's attributes for a window of `sizes` over `dims`. False if it has refused the call. */
bool onnx_read_geometry(Call *call, tn_ints dims, tn_ints sizes, Geometry *geometry);
static inline int64_t geometry_extent(const Geometry *geometry, int axis) {
    return (geometry->sizes.at[axis] - 1) * geometry->dilations.at[axis] + 1;
}
/* An attribute with `count` entries from `least` up. Without it, they are all `least`. */
Axes onnx_read_steps(Call *call, const char *name, int count, int64_t least);
/* The list with a batch's and a channel's entry before it. */
Axes onnx_after_channels(int64_t batch, int64_t channels, tn_ints spatial);
/* Where element k of the window lies in position p, along one axis of the unpadded input: an i64 tensor with the
 * window's axes and then the positions', of which all but two have size 1. */
tn_value onnx_window_coordinates(const Geometry *geometry, int axis);
tn_value onnx_convolve(tn_value x, tn_value kernel, const Geometry *geometry, int64_t groups);

#endif

/* Operators that move elements to places that are known while tracing. */
#include "format/onnx/call.h"

RULE(Identity) { return call->inputs[0]; }

RULE(Reshape) {
    tn_value x = call->inputs[0];
    Axes dims = axes_from(call_read_ints(call, 1));
    for (int axis = 0; axis < dims.count && !call_integer(call, "allowzero", 0); axis++)
        if (!dims.at[axis]) dims.at[axis] = tn_dim(x, call_resolve_axis(call, axis, tn_rank(x)));
    return tn_reshape(x, axes_ints(&dims));
}

RULE(Flatten) {
    tn_ints dims = tn_dims_of(call->inputs[0]);
    int axis = call_integer(call, "axis", 1) == dims.count ? dims.count : call_axis(call, 1);
    return tn_reshape(call->inputs[0], TN_DIMS(ints_product((tn_ints){axis, dims.at}),
                                               ints_product((tn_ints){dims.count - axis, dims.at + axis})));
}

RULE(Squeeze) {
    tn_ints axes = call_integers_or_input(call, "axes", 1);
    return tn_squeeze(call->inputs[0], axes.count ? axes : TN_ALL_AXES);
}

RULE(Unsqueeze) {
    tn_ints given = call_integers_or_input(call, "axes", 1), old = tn_dims_of(call->inputs[0]);
    int rank = old.count + given.count;
    if (rank > TN_MAX_RANK) return call_refuse(call, "a tensor can have at most %d axes", TN_MAX_RANK);
    Axes added = call_resolve_axes(call, given, rank), dims = {0};
    if (call->error.bits) return call->error;
    for (int axis = 0, next = 0; axis < rank; axis++)
        axes_add(&dims, ints_contain(axes_ints(&added), axis) ? 1 : old.at[next++]);
    return tn_reshape(call->inputs[0], axes_ints(&dims));
}

RULE(Transpose) {
    tn_ints order = call_integers(call, "perm");
    return tn_transpose(call->inputs[0], order.count ? order : TN_ALL_AXES);
}

/* It broadcasts both ways: a size of 1 in the shape keeps the tensor's. */
RULE(Expand) {
    tn_ints old = tn_dims_of(call->inputs[0]), given = call_read_ints(call, 1);
    Axes dims = axes_from((tn_ints){(int)max_of(old.count - given.count, 0), old.at});
    for (int i = 0, axis = old.count - given.count; i < given.count; i++, axis++)
        axes_add(&dims, given.at[i] == 1 && axis >= 0 ? old.at[axis] : given.at[i]);
    return tn_broadcast_to(call->inputs[0], axes_ints(&dims));
}

RULE(Tile) { return tn_tile(call->inputs[0], call_read_ints(call, 1)); }

/* PyTorch lets an empty vector join anything. */
RULE(Concat) {
    tn_value all = call_input_list(call, 0), parts = TN_LIST();
    for (int i = 0; i < tn_length(all); i++)
        if (tn_rank(call->inputs[i]) != 1 || tn_size(call->inputs[i])) parts = tn_append(parts, call->inputs[i]);
    if (!tn_length(parts)) return call->inputs[0];
    return tn_concatenate(parts, call_resolve_axis(call, call_integer(call, "axis", 0), tn_rank(tn_at(parts, 0))));
}

static tn_value split_by_sizes(Call *call, int axis, tn_ints sizes) {
    tn_value x = call->inputs[0], parts = TN_LIST();
    int64_t start = 0, size = tn_dim(x, axis);
    int count = 0;
    for (; count < sizes.count && sizes.at[count] >= 0 && sizes.at[count] <= size - start; start += sizes.at[count++])
        parts = tn_append(parts, tn_slice_in_dim(x, start, start + sizes.at[count], 1, axis));
    if (count == sizes.count && start == size) return parts;
    return call_refuse(call, "the sizes %s do not add up to %" PRId64, INTS_TEXT(sizes), size);
}

/* The last parts may be shorter. */
static tn_value split_evenly(Call *call, int axis, int64_t count, int64_t part_size) {
    enum { MAX_PARTS = 100000 };
    if (count > MAX_PARTS) return call_refuse(call, "a tensor can be split into at most %d parts", MAX_PARTS);
    int64_t size = tn_dim(call->inputs[0], axis), *sizes = SCOPE_ARRAY(int64_t, count);
    for (int64_t i = 0; sizes && i < count; i++) sizes[i] = max_of(min_of(part_size, size - i * part_size), 0);
    return sizes ? split_by_sizes(call, axis, (tn_ints){(int)count, sizes}) : value_failed();
}

RULE(Split) {
    int axis = call_axis(call, 0);
    tn_ints sizes = call_integers_or_input(call, "split", 1);
    int64_t count = call_count(call, "num_outputs", 1, call->node->outputs.count);
    if (call->error.bits) return call->error;
    return sizes.count ? split_by_sizes(call, axis, sizes)
                       : split_evenly(call, axis, count, divide_up(tn_dim(call->inputs[0], axis), count));
}

RULE(SplitToSequence) {
    int axis = call_axis(call, 0);
    if (call->error.bits) return call->error;
    if (call_has(call, 1) && tn_rank(call->inputs[1])) return split_by_sizes(call, axis, call_read_ints(call, 1));
    int64_t part_size = call_read_int(call, 1, 1);
    if (part_size < 1) return call_refuse(call, "the parts have the size %" PRId64, part_size);
    tn_value parts = split_evenly(call, axis, divide_up(tn_dim(call->inputs[0], axis), part_size), part_size);
    for (int i = 0; !call_has(call, 1) && !call_integer(call, "keepdims", 1) && i < tn_length(parts); i++)
        parts = tn_set_at(parts, i, tn_squeeze(tn_at(parts, i), TN_AXES(axis)));
    return parts;
}

static int64_t clip_bound(int64_t bound, int64_t size, int64_t least, int64_t most) {
    return max_of(least, min_of(bound < 0 ? bound + size : bound, most));
}

static tn_value slice_axis(tn_value x, int64_t start, int64_t end, int64_t step, int axis) {
    int64_t size = tn_dim(x, axis);
    if (size <= 0) return x;
    if (step > 0) {
        start = clip_bound(start, size, 0, size);
        return tn_slice_in_dim(x, start, clip_bound(end, size, start, size), min_of(step, size), axis);
    }
    start = clip_bound(start, size, 0, size - 1);
    end = clip_bound(end, size, -1, start);
    return tn_slice_in_dim(tn_flip(x, TN_AXES(axis)), size - 1 - start, size - 1 - end, -max_of(step, -size), axis);
}

/* The axes that a list names, or else the first `count`. */
static Axes axes_or_first(Call *call, tn_ints listed, int count) {
    int rank = tn_rank(call->inputs[0]);
    return call_resolve_axes(call, listed.count ? listed : ints_range(0, (int)min_of(count, rank)), rank);
}

RULE(Slice) {
    tn_ints starts = call_integers_or_input(call, "starts", 1), ends = call_integers_or_input(call, "ends", 2);
    tn_ints steps = call_read_ints(call, 4);
    Axes axes = axes_or_first(call, call_integers_or_input(call, "axes", 3), starts.count);
    if (starts.count != axes.count || ends.count != axes.count || (steps.count && steps.count != axes.count))
        return call_refuse(call, "the starts, ends, axes and steps differ in length");
    tn_value x = call->inputs[0];
    for (int i = 0; i < axes.count; i++)
        x = slice_axis(x, starts.at[i], ends.at[i], steps.count ? steps.at[i] : 1, (int)axes.at[i]);
    return x;
}

RULE(Pad) {
    static const tn_edge_mode modes[] = {TN_EDGE_REPEAT, TN_EDGE_REFLECT, TN_EDGE_WRAP};
    tn_value x = call->inputs[0];
    int rank = tn_rank(x), mode = call_choice(call, "mode", "constant edge reflect wrap");
    tn_ints pads = call_integers_or_input(call, "pads", 1);
    Axes axes = axes_or_first(call, call_read_ints(call, 3), rank);
    if (pads.count != 2 * axes.count) return call_refuse(call, "it has %d pads for %d axes", pads.count, axes.count);
    /* An edge is found after what a negative pad removes. */
    Axes added[2] = {axes_from(ints_zeros(rank)), axes_from(ints_zeros(rank))}, plain[2] = {added[0], added[1]};
    for (int i = 0; i < pads.count; i++)
        (mode && pads.at[i] > 0 ? added : plain)[i / axes.count].at[axes.at[i % axes.count]] = pads.at[i];
    bool has_fill = call_has(call, 2) && tn_size(call->inputs[2]);
    tn_value fill = has_fill ? tn_reshape(call->inputs[2], TN_DIMS()) : tn_scalar(call_real(call, "value", 0));
    x = tn_pad_general(x, tn_convert(fill, tn_dtype_of(x)), axes_ints(&plain[0]), axes_ints(&plain[1]), TN_INTS());
    return mode ? tn_pad_edges(x, axes_ints(&added[0]), axes_ints(&added[1]), modes[mode - 1]) : x;
}

RULE(CenterCropPad) {
    tn_value x = call->inputs[0];
    tn_ints sizes = call_read_ints(call, 1);
    Axes axes = axes_or_first(call, call_integers(call, "axes"), sizes.count);
    if (axes.count != sizes.count) return call_refuse(call, "it has %d sizes for %d axes", sizes.count, axes.count);
    Axes low = axes_from(ints_zeros(tn_rank(x))), high = low;
    for (int i = 0; i < axes.count; i++) {
        if (sizes.at[i] < 0) return call_refuse(call, "it has the size %" PRId64, sizes.at[i]);
        int64_t added = sizes.at[i] - tn_dim(x, (int)axes.at[i]);
        low.at[axes.at[i]] = added / 2;
        high.at[axes.at[i]] = added - added / 2;
    }
    return tn_pad_general(x, tn_zeros(tn_dtype_of(x), TN_DIMS()), axes_ints(&low), axes_ints(&high), TN_INTS());
}

RULE(DepthToSpace) {
    if (!call_check_rank(call, 0, 4, 4)) return call->error;
    int64_t block = call_count(call, "blocksize", 1, 0);
    const int64_t *dims = tn_dims_of(call->inputs[0]).at, channels = dims[1] / block / block;
    bool is_depth_last = call_choice(call, "mode", "DCR CRD") == 0;
    tn_value x =
        tn_reshape(call->inputs[0], is_depth_last ? TN_DIMS(dims[0], block, block, channels, dims[2], dims[3])
                                                  : TN_DIMS(dims[0], channels, block, block, dims[2], dims[3]));
    x = tn_transpose(x, is_depth_last ? TN_AXES(0, 3, 4, 1, 5, 2) : TN_AXES(0, 1, 4, 2, 5, 3));
    return tn_reshape(x, TN_DIMS(dims[0], channels, dims[2] * block, dims[3] * block));
}

RULE(SpaceToDepth) {
    if (!call_check_rank(call, 0, 4, 4)) return call->error;
    int64_t block = call_count(call, "blocksize", 1, 0);
    const int64_t *dims = tn_dims_of(call->inputs[0]).at;
    tn_value x = tn_reshape(call->inputs[0], TN_DIMS(dims[0], dims[1], dims[2] / block, block, dims[3] / block, block));
    x = tn_transpose(x, call_choice(call, "mode", "DCR CRD") ? TN_AXES(0, 1, 3, 5, 2, 4) : TN_AXES(0, 3, 5, 1, 2, 4));
    return tn_collapse(x, TN_AXES(1, 2, 3));
}

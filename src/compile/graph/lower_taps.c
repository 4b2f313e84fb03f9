/* The gradient of a depthwise convolution's weights is a convolution with a few results for each channel, whose kernel
 * is a whole batch of images. As a reduction for each result, they share one pass over both operands, in levels. */
#include "compile/graph/lower.h"

enum { BATCH = 0, FEATURE = 1, KERNEL_OUTPUT = 0, SPATIAL = 2, MAX_TAPS = 64, MIN_TERMS = 256 };

/* The terms of one position in the result, with the axes of the kernel. */
static tn_value terms_of_tap(const Op *op, const Shape *result, tn_value input, tn_value kernel, int64_t tap) {
    const struct Convolution *numbers = &op->convolution;
    int rank = result->rank;
    Axes starts = axes_from(ints_zeros(rank)), limits = axes_from(tn_dims_of(input)),
         steps = axes_from(ints_ones(rank));
    Axes order = starts;
    for (int i = rank - 1; i >= 0; i--) {
        int64_t axis = numbers->input_layout.at[i], own = numbers->kernel_layout.at[i];
        order.at[own] = axis;
        if (i < SPATIAL) continue;
        int64_t size = result->dims[numbers->output_layout.at[i]];
        starts.at[axis] = tap % size * numbers->strides.at[i - SPATIAL];
        steps.at[axis] = numbers->kernel_dilation.at[i - SPATIAL];
        limits.at[axis] = starts.at[axis] + (tn_dim(kernel, (int)own) - 1) * steps.at[axis] + 1;
        tap /= size;
    }
    tn_value part = op_slice(input, axes_ints(&starts), axes_ints(&limits), axes_ints(&steps));
    return op_binary(PRIM_MUL, op_transpose(part, axes_ints(&order)), kernel);
}

tn_value lower_taps(const Op *op, const Shape *result, tn_value input, tn_value kernel) {
    const struct Convolution *numbers = &op->convolution;
    if (op->prim != PRIM_CONVOLUTION || result->dtype == TN_BOOL) return (tn_value){0};
    int64_t channels = numbers->batch_groups, taps = shape_count(result) / channels;
    if (channels == 1 || result->dims[numbers->output_layout.at[BATCH]] != 1 ||
        result->dims[numbers->output_layout.at[FEATURE]] != channels || !taps || taps > MAX_TAPS ||
        tn_size(kernel) < MIN_TERMS * channels)
        return (tn_value){0};
    Axes summed = axes_except(result->rank, TN_INTS(numbers->kernel_layout.at[KERNEL_OUTPUT]), TN_INTS());
    tn_value sums[MAX_TAPS];
    for (int64_t tap = 0; tap < taps; tap++) {
        sums[tap] = reduce_plainly(PRIM_ADD, terms_of_tap(op, result, input, kernel, tap), axes_ints(&summed));
        sums[tap] = op_reshape(sums[tap], TN_DIMS(channels, 1));
    }
    Axes dims = axes_pick(shape_dims(result), numbers->output_layout), order = axes_inverse(numbers->output_layout);
    return op_transpose(op_reshape(op_concatenate((int)taps, sums, 1), axes_ints(&dims)), axes_ints(&order));
}

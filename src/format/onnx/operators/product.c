/* Matrix products and convolutions. */
#include <tenon/linalg.h>

#include "format/onnx/operators/quantised.h"
#include "format/onnx/operators/window.h"

RULE(MatMul) {
    tn_value result = onnx_multiply_codes(call, false);
    return result.bits ? result : tn_matmul(call->inputs[0], call->inputs[1]);
}

RULE(Det) { return tn_det(call->inputs[0]); }
RULE(Einsum) { return tn_einsum(call_text(call, "equation", ""), call_input_list(call, 0)); }

static tn_value scaled(tn_value x, double factor) { return factor == 1 ? x : tn_mul(x, tn_scalar(factor)); }

RULE(Gemm) {
    if (!call_check_rank(call, 1, 2, 2)) return call->error;
    tn_dtype dtype = tn_dtype_of(call->inputs[0]);
    int64_t left_axis = call_integer(call, "transA", 0) && tn_rank(call->inputs[0]) > 1 ? -2 : -1;
    int64_t right_axis = call_integer(call, "transB", 0) != 0;
    tn_dot_options options = {sizeof options, {1, &left_axis}, {1, &right_axis}, .dtype = accumulator_dtype(dtype)};
    tn_value result = left_axis == -1 ? onnx_multiply_codes(call, right_axis) : (tn_value){0};
    if (!result.bits) result = tn_dot_general(call->inputs[0], call->inputs[1], &options);
    result = scaled(result, call_real(call, "alpha", 1));
    double beta = call_real(call, "beta", 1);
    if (call_has(call, 2) && beta != 0) result = tn_add(result, scaled(onnx_widen(call->inputs[2]), beta));
    return tn_convert(result, dtype);
}

RULE(GroupedMatMul) {
    tn_value groups = call->inputs[2], weights = tn_take(call->inputs[1], groups, 0);
    tn_value result =
        tn_einsum(call_integer(call, "transB", 0) ? "mk,msnk->msn" : "mk,mskn->msn", TN_LIST(call->inputs[0], weights));
    return call_has(call, 3) ? tn_add(result, tn_take(call->inputs[3], groups, 0)) : result;
}

static tn_value add_bias(const Call *call, tn_value x) {
    return call_has(call, 2) ? tn_add(x, onnx_along_axis(call->inputs[2], 1, shape_of(x)->rank)) : x;
}

RULE(Conv) {
    tn_value x = call->inputs[0], kernel = call->inputs[1];
    Geometry geometry;
    if (!onnx_read_geometry(call, onnx_spatial_dims(x), onnx_spatial_dims(kernel), &geometry)) return call->error;
    tn_value result = onnx_convolve_codes(call);
    if (!result.bits) result = onnx_convolve(x, kernel, &geometry, call_count(call, "group", 1, 1));
    return add_bias(call, result);
}

/* A convolution of the dilated input with the flipped kernel. */
RULE(ConvTranspose) {
    tn_value x = call->inputs[0], kernel = call->inputs[1];
    tn_ints dims = onnx_spatial_dims(x), wanted = call_integers(call, "output_shape");
    Geometry geometry;
    if (!onnx_read_geometry(call, dims, onnx_spatial_dims(kernel), &geometry)) return call->error;
    if (wanted.count && wanted.count != dims.count && wanted.count != dims.count + 2)
        return call_refuse(call, "the output shape %s does not fit", INTS_TEXT(wanted));
    int padding = call_choice(call, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER");
    Axes extra = onnx_read_steps(call, "output_padding", dims.count, 0), low = {0}, high = {0};
    for (int axis = 0; axis < dims.count; axis++) {
        int64_t stride = geometry.strides.at[axis], reach = geometry_extent(&geometry, axis) - 1;
        int64_t dilated = (dims.at[axis] - 1) * stride + 1, full = dilated + reach + extra.at[axis];
        int64_t cropped = geometry.low.at[axis], size = full - cropped - geometry.high.at[axis];
        if (wanted.count || padding >= 2) {
            size = wanted.count ? wanted.at[wanted.count - dims.count + axis] : dims.at[axis] * stride;
            size = max_of(min_of(size, ONNX_MAX_ELEMENTS + 1), 0);
            cropped = (max_of(full - size, 0) + (padding != 2)) / 2;
        }
        axes_add(&low, reach - cropped);
        axes_add(&high, size - dilated + cropped);
    }
    int64_t groups = call_count(call, "group", 1, 1);
    kernel = onnx_merge_axes(tn_swap_axes(onnx_split_axis(kernel, 0, groups), 1, 2), 0);
    tn_convolution_options options = {sizeof options,
                                      .low = axes_ints(&low),
                                      .high = axes_ints(&high),
                                      .input_dilation = axes_ints(&geometry.strides),
                                      .kernel_dilation = axes_ints(&geometry.dilations),
                                      .reversed = ints_ones(dims.count),
                                      .feature_groups = groups};
    return add_bias(call, tn_convolution(x, kernel, &options));
}

RULE(CausalConvWithState) {
    if (!call_check_rank(call, 0, 3, 3) || !call_check_rank(call, 1, 3, 3)) return call->error;
    tn_value x = call->inputs[0], kernel = call->inputs[1];
    int64_t dilation = call_count(call, "dilation", 1, 1), length = tn_dim(x, 2);
    int64_t remembered = (tn_dim(kernel, 2) - 1) * dilation;
    tn_value past =
        call_has(call, 3) ? call->inputs[3] : tn_zeros(tn_dtype_of(x), TN_DIMS(tn_dim(x, 0), tn_dim(x, 1), remembered));
    tn_value all = tn_concatenate(TN_LIST(past, x), 2);
    x = add_bias(call, tn_convolution(all, kernel,
                                      TN_OPTIONS(tn_convolution_options, .kernel_dilation = TN_INTS(dilation),
                                                 .feature_groups = tn_dim(x, 1))));
    if (call_choice(call, "activation", "none silu swish")) x = tn_mul(x, tn_logistic(x));
    return TN_LIST(x, tn_slice_in_dim(all, length, length + remembered, 1, 2));
}

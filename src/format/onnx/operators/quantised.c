/* Quantising, and products of 8-bit integers. The compiler finds the bytes under the conversions and gives them to its
 * integer kernels, so the zero points come off afterwards: sum (a - p)(b - q) = sum ab - p sum b - q sum a + n p q. */
#include "format/onnx/operators/quantised.h"

#include <tenon/linalg.h>

#include "format/onnx/operators/window.h"

/* A scale or a zero point, so that it broadcasts to the first input: for the tensor, an axis, or blocks along one. */
static tn_value spread(Call *call, tn_value parameter) {
    tn_value x = call->inputs[0];
    int64_t block = call_count(call, "block_size", 0, 0);
    if (tn_size(parameter) == 1) return tn_reshape(parameter, TN_DIMS());
    int axis = call_axis(call, 1);
    if (!block) return onnx_along_axis(parameter, axis, tn_rank(x));
    return tn_slice_in_dim(tn_repeat(parameter, block, axis), 0, tn_dim(x, axis), 1, axis);
}

/* Converting to an integer saturates. */
static tn_value quantise(tn_value x, tn_value zero, tn_dtype dtype, bool saturates) {
    x = onnx_widen(x);
    if (dtype_is(dtype, CLASS_INTEGER)) x = tn_round_even(x);
    return onnx_cast(zero.bits ? tn_add(x, tn_convert(zero, shape_of(x)->dtype)) : x, dtype, saturates);
}

RULE(QuantizeLinear) {
    tn_dtype scale_dtype = tn_dtype_of(call->inputs[1]);
    bool can_divide = dtype_is(scale_dtype, CLASS_FLOAT) && !is_tiny_type(scale_dtype);
    tn_dtype precision = call_dtype(call, "precision", can_divide ? scale_dtype : TN_F32);
    tn_dtype dtype = call_dtype(call, "output_dtype", call_has(call, 2) ? tn_dtype_of(call->inputs[2]) : TN_U8);
    tn_value x = tn_div(tn_convert(call->inputs[0], precision), tn_convert(spread(call, call->inputs[1]), precision));
    return quantise(x, call_has(call, 2) ? spread(call, call->inputs[2]) : (tn_value){0}, dtype,
                    call_integer(call, "saturate", 1) != 0);
}

static bool is_zero(tn_value value) {
    const Tensor *tensor = (const Tensor *)value_peek(value);
    return !value.bits || (tensor && tensor->object.kind == OBJECT_TENSOR && tensor->literal &&
                           tensor_is_splat(tensor) && tensor_double(tensor, 0) == 0);
}

static tn_value optional_input(const Call *call, int input) { return call_input_or(call, input, (tn_value){0}); }

RULE(DequantizeLinear) {
    tn_value x = tn_convert(call->inputs[0], TN_F32), scale = call->inputs[1];
    if (!is_zero(optional_input(call, 2))) x = tn_sub(x, tn_convert(spread(call, call->inputs[2]), TN_F32));
    tn_dtype dtype = call_dtype(call, "output_dtype", is_tiny_type(tn_dtype_of(scale)) ? TN_F32 : tn_dtype_of(scale));
    return tn_convert(tn_mul(x, tn_convert(spread(call, scale), TN_F32)), dtype);
}

RULE(DynamicQuantizeLinear) {
    tn_value x = call->inputs[0];
    tn_ints axes = ints_range(0, tn_rank(x));
    tn_value low = tn_min(op_reduce(PRIM_MIN, x, axes), tn_int(0)),
             high = tn_max(op_reduce(PRIM_MAX, x, axes), tn_int(0));
    tn_value scale = tn_where(tn_eq(low, high), tn_int(1), tn_div(tn_sub(high, low), tn_int(255)));
    tn_value zero = quantise(tn_div(tn_neg(low), scale), (tn_value){0}, TN_U8, true);
    return TN_LIST(quantise(tn_div(x, scale), zero, TN_U8, true), scale, zero);
}

/* Codes and their zero point, which is a handle of all zeros if it is 0. */
typedef struct {
    tn_value codes, zero;
} Codes;

static Codes codes_of(Call *call, int input, int zero_input) {
    tn_value zero = optional_input(call, zero_input);
    tn_dtype dtype = tn_dtype_of(call->inputs[input]);
    if (dtype != TN_I8 && dtype != TN_U8) call_refuse(call, "input %d must be i8 or u8", input);
    return (Codes){call->inputs[input], is_zero(zero) ? (tn_value){0} : tn_convert(zero, TN_I32)};
}

static tn_value widened(tn_value codes) { return tn_convert(codes, TN_I32); }

/* The same numbers in codes of that type. The instructions for products of bytes want one side signed, and one not. */
static Codes recoded(Codes x, tn_dtype dtype) {
    if (tn_dtype_of(x.codes) == dtype) return x;
    int64_t step = dtype == TN_U8 ? 128 : -128;
    tn_value shift = op_integer(TN_I32, step), zero = x.zero.bits ? tn_add(x.zero, shift) : shift;
    return (Codes){tn_bitcast(tn_xor(x.codes, tn_int(-step)), dtype), is_zero(zero) ? (tn_value){0} : zero};
}

/* Weights are summed now, so that no call has to, and by blocks, so that no wide copy of them is made. */
static tn_value sum_codes(tn_value codes, int axis) {
    enum { BLOCK_ELEMENTS = 1 << 16 };
    const Tensor *weights = (const Tensor *)value_peek(codes);
    if (!weights || weights->object.kind != OBJECT_TENSOR || !weights->literal || weights->shape.rank != 2 ||
        !tn_size(codes))
        return tn_sum_with(widened(codes), TN_AXES(axis), TN_KEEP_DIMS);
    Trace *trace = trace_switch(NULL);
    int device = device_switch(DEVICE_CPU);
    int64_t rows = tn_dim(codes, 0), step = divide_up(BLOCK_ELEMENTS, tn_dim(codes, 1));
    tn_value parts = TN_LIST();
    for (int64_t row = 0; row < rows; row += step) {
        tn_scope scope = tn_open();
        tn_value block = widened(tn_slice_in_dim(codes, row, min_of(row + step, rows), 1, 0));
        parts = tn_close_with(scope, tn_append(parts, tn_sum_with(block, TN_AXES(axis), TN_KEEP_DIMS)));
    }
    tn_value sums = tn_concatenate(parts, 0);
    if (axis == -2) sums = tn_sum_with(sums, TN_AXES(0), TN_KEEP_DIMS);
    const void *data;
    sums = tn_data(sums, &data) ? value_failed() : tn_constant(TN_I32, tn_dims_of(sums), data);
    device_switch(device);
    trace_switch(trace);
    return sums;
}

/* A vector of parameters for the left operand has one for each row. */
static tn_value per_row(tn_value parameter) {
    return tn_rank(parameter) == 1 && tn_size(parameter) > 1 ? tn_expand_dims(parameter, 1) : parameter;
}

static tn_value scalar_if_single(tn_value parameter) {
    return tn_size(parameter) == 1 ? tn_reshape(parameter, TN_DIMS()) : parameter;
}

static tn_value integer_matmul(Codes a, Codes b, bool is_right_transposed) {
    bool is_row = tn_rank(a.codes) == 1, is_column = tn_rank(b.codes) == 1;
    if (tn_dtype_of(a.codes) == tn_dtype_of(b.codes)) a = recoded(a, tn_dtype_of(b.codes) == TN_I8 ? TN_U8 : TN_I8);
    if (is_row) a.codes = tn_expand_dims(a.codes, 0);
    if (is_column) b.codes = tn_expand_dims(b.codes, 1);
    tn_value sums = is_right_transposed ? tn_tensordot(widened(a.codes), widened(b.codes), TN_AXES(-1), TN_AXES(1))
                                        : tn_matmul(widened(a.codes), widened(b.codes));
    if (!value_peek(sums)) return sums;
    if (a.zero.bits) {
        tn_value columns = is_right_transposed ? tn_flatten(sum_codes(b.codes, -1), 0) : sum_codes(b.codes, -2);
        a.zero = per_row(scalar_if_single(a.zero));
        sums = tn_sub(sums, tn_mul(a.zero, columns));
    }
    if (b.zero.bits) {
        tn_value rows = sum_codes(a.codes, -1);
        if (a.zero.bits) rows = tn_sub(rows, tn_mul(a.zero, op_integer(TN_I32, tn_dim(a.codes, -1))));
        sums = tn_sub(sums, tn_mul(scalar_if_single(b.zero), rows));
    }
    if (is_row) sums = tn_squeeze(sums, TN_AXES(-2));
    return is_column ? tn_squeeze(sums, TN_AXES(-1)) : sums;
}

RULE(MatMulInteger) { return integer_matmul(codes_of(call, 0, 2), codes_of(call, 1, 3), false); }

/* The QLinear operators have the scale and the zero point of their result as inputs 6 and 7. */
static tn_value requantise(Call *call, tn_value sums, tn_value left_scale, tn_value right_scale) {
    tn_value scale = tn_div(tn_mul(onnx_widen(left_scale), onnx_widen(right_scale)),
                            per_row(scalar_if_single(onnx_widen(call->inputs[6]))));
    tn_value zero = per_row(scalar_if_single(call->inputs[7]));
    return quantise(tn_mul(tn_convert(sums, TN_F32), scale), zero, shape_of(zero)->dtype, true);
}

RULE(QLinearMatMul) {
    return requantise(call, integer_matmul(codes_of(call, 0, 2), codes_of(call, 3, 5), false),
                      per_row(scalar_if_single(call->inputs[1])), scalar_if_single(call->inputs[4]));
}

/* Its inputs are as QLinearMatMul's, with an i32 bias before the result's scale. Without that it gives floats. */
RULE(QGemm) {
    if (!call_check_rank(call, 0, 2, 2) || !call_check_rank(call, 3, 2, 2)) return call->error;
    Codes left = codes_of(call, 0, 2);
    if (call_integer(call, "transA", 0)) left.codes = tn_swap_axes(left.codes, 0, 1);
    tn_value sums = integer_matmul(left, codes_of(call, 3, 5), call_integer(call, "transB", 0) != 0);
    tn_value scale = tn_mul(tn_mul(call->inputs[1], call->inputs[4]), tn_scalar(call_real(call, "alpha", 1)));
    sums = tn_convert(tn_add(sums, call_input_or(call, 6, tn_int(0))), TN_F32);
    if (!call_has(call, 7)) return tn_mul(sums, scale);
    tn_dtype dtype = tn_dtype_of(call_input_or(call, 8, call->inputs[0]));
    return quantise(tn_mul(sums, tn_div(scale, call->inputs[7])), optional_input(call, 8), dtype, true);
}

/* A standard operator between quantised tensors. From input `first` on, `count` operands each have their codes, scale
 * and zero point. The result's scale and zero point are at input `result`. */
static tn_value apply_to_floats(Call *call, OperatorRule *rule, int first, int count, int result) {
    Call plain = {call->frame, call->node, 13, count, SCOPE_ARRAY(tn_value, count)};
    if (!plain.inputs) return value_failed();
    if (!count || call_integer(call, "channels_last", 0) || !call_has(call, result))
        return call_refuse(call, "it lacks an input, or has its channels last");
    for (int i = 0, at = first; i < count; i++, at += 3) {
        if (!call_has(call, at) || !call_has(call, at + 1)) return call_refuse(call, "it lacks an input");
        tn_value zero = tn_convert(call_input_or(call, at + 2, tn_int(0)), TN_F32);
        plain.inputs[i] = tn_mul(tn_sub(tn_convert(call->inputs[at], TN_F32), scalar_if_single(zero)),
                                 scalar_if_single(call->inputs[at + 1]));
        if (!value_peek(plain.inputs[i])) return plain.inputs[i];
    }
    if (call_integer(call, "opset", 13) < 13) plain.opset = 11;
    plain.error = call->error;
    tn_value floats = rule(&plain);
    call->error = plain.error;
    return quantise(tn_div(floats, scalar_if_single(call->inputs[result])), optional_input(call, result + 1),
                    tn_dtype_of(call->inputs[first]), true);
}

RULE(QLinearAdd) { return apply_to_floats(call, onnx_Add, 0, 2, 6); }
RULE(QLinearMul) { return apply_to_floats(call, onnx_Mul, 0, 2, 6); }
RULE(QLinearConcat) { return apply_to_floats(call, onnx_Concat, 2, call->count / 3, 0); }
RULE(QLinearSigmoid) { return apply_to_floats(call, onnx_Sigmoid, 0, 1, 3); }
RULE(QLinearSoftmax) { return apply_to_floats(call, onnx_Softmax, 0, 1, 3); }
RULE(QLinearLeakyRelu) { return apply_to_floats(call, onnx_LeakyRelu, 0, 1, 3); }
RULE(QLinearAveragePool) { return apply_to_floats(call, onnx_AveragePool, 0, 1, 3); }
RULE(QLinearGlobalAveragePool) { return apply_to_floats(call, onnx_GlobalAveragePool, 0, 1, 3); }

static tn_value integer_convolution(Call *call, Codes x, Codes given) {
    Geometry geometry;
    if (!onnx_read_geometry(call, onnx_spatial_dims(x.codes), onnx_spatial_dims(given.codes), &geometry))
        return call->error;
    int64_t groups = call_count(call, "group", 1, 1), features = tn_dim(given.codes, 0);
    int rank = geometry.count + 2;
    x = recoded(x, TN_U8);
    if (x.zero.bits) { /* the padding is the code for 0 */
        Axes low = onnx_after_channels(0, 0, axes_ints(&geometry.low));
        Axes high = onnx_after_channels(0, 0, axes_ints(&geometry.high));
        x.zero = tn_reshape(x.zero, TN_DIMS());
        x.codes = tn_pad_general(x.codes, tn_convert(x.zero, tn_dtype_of(x.codes)), axes_ints(&low), axes_ints(&high),
                                 TN_INTS());
        geometry.low = geometry.high = axes_from(ints_zeros(geometry.count));
    }
    Codes kernel = recoded(given, TN_I8);
    tn_value sums = onnx_convolve(widened(x.codes), widened(kernel.codes), &geometry, groups);
    tn_value filters = tn_flatten(given.codes, 1);
    if (!value_object(sums) || !value_object(filters)) return value_failed();
    tn_value terms = op_integer(TN_I32, tn_dim(filters, 1));
    if (x.zero.bits) {
        tn_value totals = sum_codes(filters, -1);
        if (given.zero.bits) totals = tn_sub(totals, tn_mul(onnx_along_axis(given.zero, 0, 2), terms));
        sums = tn_sub(sums, tn_mul(x.zero, onnx_along_axis(totals, 1, rank)));
    }
    if (is_zero(kernel.zero)) return sums;
    Axes ones = axes_from(tn_dims_of(kernel.codes));
    ones.at[0] = groups;
    tn_value windows = onnx_convolve(widened(x.codes), widened(tn_ones(TN_I8, axes_ints(&ones))), &geometry, groups);
    return tn_sub(sums, tn_mul(onnx_along_axis(kernel.zero, 1, rank), tn_repeat(windows, features / groups, 1)));
}

RULE(ConvInteger) { return integer_convolution(call, codes_of(call, 0, 2), codes_of(call, 1, 3)); }

RULE(QLinearConv) {
    int rank = tn_rank(call->inputs[0]);
    tn_value sums = integer_convolution(call, codes_of(call, 0, 2), codes_of(call, 3, 5));
    if (call_has(call, 8)) sums = tn_add(sums, onnx_along_axis(call->inputs[8], 1, rank));
    return requantise(call, sums, scalar_if_single(call->inputs[1]), onnx_along_axis(call->inputs[4], 1, rank));
}

/* What DequantizeLinear made an input from, if that is 8-bit codes with one scale, or one for each step of `axis`. */
static bool find_codes(const Call *call, int input, int axis, Codes *codes, tn_value *scale) {
    const OnnxNode *node = call->node->dequantisers[input];
    tn_value inputs[3];
    if (!node || node->inputs.count > COUNT_OF(inputs)) return false;
    /* It has been evaluated, so its attributes are sound. */
    Call maker = {call->frame, node, call->opset, node->inputs.count, inputs};
    call_fetch_inputs(&maker);
    tn_dtype dtype = tn_dtype_of(inputs[0]);
    bool has_one_scale = tn_size(inputs[1]) == 1 && (!call_has(&maker, 2) || tn_size(inputs[2]) == 1);
    bool has_vectors = tn_rank(inputs[1]) == 1 && (!call_has(&maker, 2) || tn_rank(inputs[2]) == 1);
    if ((dtype != TN_I8 && dtype != TN_U8) ||
        !(has_one_scale || (has_vectors && tn_size(inputs[1]) > 1 && !call_count(&maker, "block_size", 0, 0) &&
                            call_axis(&maker, 1) == axis)))
        return false;
    *codes = codes_of(&maker, 0, 2);
    *scale = tn_convert(scalar_if_single(inputs[1]), TN_F32);
    return true;
}

/* Longer sums could overflow an i32. */
static bool find_operands(const Call *call, int feature_axis, Codes codes[2], tn_value *scale) {
    enum { MAX_TERMS = INT32_MAX / (255 * 255), NO_AXIS = -1 };
    tn_value left_scale, right = call->inputs[1];
    if (!find_codes(call, 0, NO_AXIS, &codes[0], &left_scale) || !find_codes(call, 1, feature_axis, &codes[1], scale) ||
        tn_size(right) / max_of(tn_dim(right, feature_axis), 1) > MAX_TERMS)
        return false;
    *scale = tn_mul(*scale, left_scale);
    return true;
}

static tn_value rescale(const Call *call, tn_value sums, tn_value scale) {
    return tn_convert(tn_mul(tn_convert(sums, TN_F32), scale), tn_dtype_of(call->inputs[0]));
}

tn_value onnx_multiply_codes(Call *call, bool is_right_transposed) {
    Codes codes[2];
    tn_value scale;
    if (tn_rank(call->inputs[1]) != 2 || !find_operands(call, !is_right_transposed, codes, &scale))
        return (tn_value){0};
    return rescale(call, integer_matmul(codes[0], codes[1], is_right_transposed), scale);
}

tn_value onnx_convolve_codes(Call *call) {
    Codes codes[2];
    tn_value scale;
    if (!find_operands(call, 0, codes, &scale)) return (tn_value){0};
    return rescale(call, integer_convolution(call, codes[0], codes[1]),
                   onnx_along_axis(scale, 1, tn_rank(call->inputs[0])));
}

/* Quantising, and products of 8-bit integers. Those stay products of 8-bit operands, which the integer kernels take:
 * the zero points come off afterwards, as sum (a - p)(b - q) = sum ab - p sum b - q sum a + n p q. */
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

/* The same numbers in codes of the other sign, since a product's operands have one type. */
static Codes recode(Codes x, tn_dtype dtype) {
    if (tn_dtype_of(x.codes) == dtype) return x;
    tn_value flipped = tn_xor(x.codes, op_integer(shape_of(x.codes)->dtype, dtype == TN_I8 ? 128 : -128));
    tn_value shift = op_integer(TN_I32, dtype == TN_I8 ? -128 : 128);
    return (Codes){tn_bitcast(flipped, dtype), x.zero.bits ? tn_add(x.zero, shift) : shift};
}

static tn_value multiply_codes(tn_value a, tn_value b) {
    if (!value_object(a) || !value_object(b)) return value_failed();
    int rank = tn_rank(a);
    if (tn_rank(b) == 2)
        return tn_dot_general(a, b, TN_OPTIONS(tn_dot_options, TN_AXES(-1), TN_AXES(0), .dtype = TN_I32));
    tn_ints batch = ints_range(0, rank - 2);
    return tn_dot_general(a, b, TN_OPTIONS(tn_dot_options, TN_AXES(-1), TN_AXES(-2), batch, batch, TN_I32));
}

/* x with the leading axes that it shares with `other`. */
static tn_value with_common_batch(tn_value x, tn_value other) {
    tn_ints own = tn_dims_of(x), others = tn_dims_of(other);
    Axes dims = {0};
    for (int back = (int)max_of(own.count, others.count); back > 0; back--) {
        int64_t size = back <= own.count ? own.at[own.count - back] : 1;
        axes_add(&dims, back > 2 && size == 1 && back <= others.count ? others.at[others.count - back] : size);
    }
    return tn_broadcast_to(x, axes_ints(&dims));
}

/* A vector of parameters for the left operand has one for each row. */
static tn_value per_row(tn_value parameter) {
    return tn_rank(parameter) == 1 && tn_size(parameter) > 1 ? tn_expand_dims(parameter, 1) : parameter;
}

static tn_value scalar_if_single(tn_value parameter) {
    return tn_size(parameter) == 1 ? tn_reshape(parameter, TN_DIMS()) : parameter;
}

static tn_value integer_matmul(Codes a, Codes b) {
    bool is_row = tn_rank(a.codes) == 1, is_column = tn_rank(b.codes) == 1;
    if (is_row) a.codes = tn_expand_dims(a.codes, 0);
    if (is_column) b.codes = tn_expand_dims(b.codes, 1);
    if (tn_rank(b.codes) > 2) {
        a.codes = with_common_batch(a.codes, b.codes);
        b.codes = with_common_batch(b.codes, a.codes);
    }
    a = recode(a, shape_of(b.codes)->dtype);
    tn_value sums = multiply_codes(a.codes, b.codes);
    if (!value_peek(sums)) return sums;
    if (a.zero.bits) {
        /* As a product, the sums of a constant's columns are folded with no wider copy of it. */
        Axes ones = axes_from(tn_dims_of(b.codes));
        ones.at[ones.count - 1] = ones.at[ones.count - 2];
        ones.at[ones.count - 2] = 1;
        tn_value columns = multiply_codes(tn_ones(tn_dtype_of(b.codes), axes_ints(&ones)), b.codes);
        a.zero = per_row(scalar_if_single(a.zero));
        sums = tn_sub(sums, tn_mul(a.zero, columns));
    }
    if (b.zero.bits) {
        tn_value rows = tn_sum_with(tn_convert(a.codes, TN_I32), TN_AXES(-1), TN_KEEP_DIMS);
        if (a.zero.bits) rows = tn_sub(rows, tn_mul(a.zero, op_integer(TN_I32, tn_dim(a.codes, -1))));
        sums = tn_sub(sums, tn_mul(scalar_if_single(b.zero), rows));
    }
    if (is_row) sums = tn_squeeze(sums, TN_AXES(-2));
    return is_column ? tn_squeeze(sums, TN_AXES(-1)) : sums;
}

RULE(MatMulInteger) { return integer_matmul(codes_of(call, 0, 2), codes_of(call, 1, 3)); }

/* The QLinear operators have the scale and the zero point of their result as inputs 6 and 7. */
static tn_value requantise(Call *call, tn_value sums, tn_value left_scale, tn_value right_scale) {
    tn_value scale = tn_div(tn_mul(onnx_widen(left_scale), onnx_widen(right_scale)),
                            per_row(scalar_if_single(onnx_widen(call->inputs[6]))));
    tn_value zero = per_row(scalar_if_single(call->inputs[7]));
    return quantise(tn_mul(tn_convert(sums, TN_F32), scale), zero, shape_of(zero)->dtype, true);
}

RULE(QLinearMatMul) {
    return requantise(call, integer_matmul(codes_of(call, 0, 2), codes_of(call, 3, 5)),
                      per_row(scalar_if_single(call->inputs[1])), scalar_if_single(call->inputs[4]));
}

static tn_value integer_convolution(Call *call, Codes x, Codes kernel) {
    Geometry geometry;
    if (!onnx_read_geometry(call, onnx_spatial_dims(x.codes), onnx_spatial_dims(kernel.codes), &geometry))
        return call->error;
    tn_dtype dtype = tn_dtype_of(kernel.codes);
    int64_t groups = call_count(call, "group", 1, 1), features = tn_dim(kernel.codes, 0);
    int rank = geometry.count + 2;
    x = recode(x, dtype);
    if (x.zero.bits) { /* the padding is the code for 0 */
        Axes low = onnx_after_channels(0, 0, axes_ints(&geometry.low));
        Axes high = onnx_after_channels(0, 0, axes_ints(&geometry.high));
        x.zero = tn_reshape(x.zero, TN_DIMS());
        x.codes = tn_pad_general(x.codes, tn_convert(x.zero, dtype), axes_ints(&low), axes_ints(&high), TN_INTS());
        geometry.low = geometry.high = axes_from(ints_zeros(geometry.count));
    }
    tn_value sums = onnx_convolve(x.codes, kernel.codes, &geometry, groups, TN_I32);
    tn_value filters = tn_flatten(kernel.codes, 1);
    if (!value_object(sums) || !value_object(filters)) return value_failed();
    int64_t terms = tn_dim(filters, 1);
    if (x.zero.bits) {
        tn_value totals = multiply_codes(filters, tn_ones(dtype, TN_DIMS(terms, 1)));
        sums = tn_sub(sums, tn_mul(x.zero, onnx_along_axis(totals, 1, rank)));
    }
    if (!kernel.zero.bits) return sums;
    Axes ones = axes_from(tn_dims_of(kernel.codes));
    ones.at[0] = groups;
    tn_value windows = onnx_convolve(x.codes, tn_ones(dtype, axes_ints(&ones)), &geometry, groups, TN_I32);
    if (x.zero.bits) windows = tn_sub(windows, tn_mul(x.zero, op_integer(TN_I32, terms)));
    return tn_sub(sums, tn_mul(onnx_along_axis(kernel.zero, 1, rank), tn_repeat(windows, features / groups, 1)));
}

RULE(ConvInteger) { return integer_convolution(call, codes_of(call, 0, 2), codes_of(call, 1, 3)); }

RULE(QLinearConv) {
    int rank = tn_rank(call->inputs[0]);
    tn_value sums = integer_convolution(call, codes_of(call, 0, 2), codes_of(call, 3, 5));
    if (call_has(call, 8)) sums = tn_add(sums, onnx_along_axis(call->inputs[8], 1, rank));
    return requantise(call, sums, scalar_if_single(call->inputs[1]), onnx_along_axis(call->inputs[4], 1, rank));
}

/* Arithmetic, comparisons, activations and casts. */
#include <tenon/nn.h>

#include "format/onnx/call.h"
#include "ir/float_format.h"

#define UNARY(name, function)                                                                                          \
    RULE(name) { return function(call->inputs[0]); }
#define BINARY(name, function)                                                                                         \
    RULE(name) { return function(call->inputs[0], call->inputs[1]); }

UNARY(Abs, tn_abs)
UNARY(Acos, tn_acos)
UNARY(Acosh, tn_acosh)
UNARY(Asin, tn_asin)
UNARY(Asinh, tn_asinh)
UNARY(Atan, tn_atan)
UNARY(Atanh, tn_atanh)
UNARY(BitwiseNot, tn_not)
UNARY(Ceil, tn_ceil)
UNARY(Cos, tn_cos)
UNARY(Cosh, tn_cosh)
UNARY(Erf, tn_erf)
UNARY(Exp, tn_exp)
UNARY(Expm1, tn_expm1)
UNARY(Floor, tn_floor)
UNARY(IsNaN, tn_is_nan)
UNARY(Log, tn_log)
UNARY(Log1p, tn_log1p)
UNARY(Neg, tn_neg)
UNARY(Not, tn_not)
UNARY(Reciprocal, tn_reciprocal)
UNARY(Relu, tn_relu)
UNARY(Round, tn_round_even)
UNARY(Sigmoid, tn_logistic)
UNARY(Sign, tn_sign)
UNARY(Sin, tn_sin)
UNARY(Sinh, tn_sinh)
UNARY(Softplus, tn_softplus)
UNARY(Sqrt, tn_sqrt)
UNARY(Tan, tn_tan)
UNARY(Tanh, tn_tanh)

BINARY(Add, tn_add)
BINARY(And, tn_and)
BINARY(BitwiseAnd, tn_and)
BINARY(BitwiseOr, tn_or)
BINARY(BitwiseXor, tn_xor)
BINARY(Div, tn_div)
BINARY(Equal, tn_eq)
BINARY(Greater, tn_gt)
BINARY(GreaterOrEqual, tn_ge)
BINARY(Less, tn_lt)
BINARY(LessOrEqual, tn_le)
BINARY(Mul, tn_mul)
BINARY(Or, tn_or)
BINARY(Sub, tn_sub)
BINARY(Xor, tn_xor)

RULE(Where) { return tn_where(call->inputs[0], call->inputs[1], call->inputs[2]); }

RULE(Mod) { return (call_integer(call, "fmod", 0) ? tn_rem : tn_mod)(call->inputs[0], call->inputs[1]); }

RULE(BitShift) {
    tn_value x = call->inputs[0], count = call->inputs[1];
    if (call_choice(call, "direction", "LEFT RIGHT") == 0) return tn_shift_left(x, count);
    return (dtype_is(tn_dtype_of(x), CLASS_SIGNED) ? tn_shift_right_arithmetic : tn_shift_right_logical)(x, count);
}

/* Exporters write squares and cubes this way. */
RULE(Pow) {
    tn_value x = call->inputs[0], y = call->inputs[1];
    const Tensor *exponent = (const Tensor *)value_peek(y);
    if (exponent->object.kind == OBJECT_TENSOR && exponent->literal && tn_size(y) == 1 && tn_rank(y) <= tn_rank(x)) {
        double power = tensor_double(exponent, 0);
        if (power == 2 || power == 3) return power == 2 ? tn_mul(x, x) : tn_mul(tn_mul(x, x), x);
    }
    tn_dtype dtype = tn_dtype_of(x);
    tn_dtype common = dtype_is(dtype, CLASS_INTEGER) && dtype_is(tn_dtype_of(y), CLASS_FLOAT) ? TN_F64 : dtype;
    return tn_convert(tn_pow(tn_convert(x, common), tn_convert(y, common)), dtype);
}

static tn_value combine_all(Call *call, tn_value (*combine)(tn_value, tn_value)) {
    tn_value all = call_input_list(call, 0), result = tn_at(all, 0);
    for (int i = 1; i < call->count; i++) result = combine(result, tn_at(all, i));
    return result;
}

RULE(Max) { return combine_all(call, tn_max); }
RULE(Min) { return combine_all(call, tn_min); }
RULE(Sum) { return combine_all(call, tn_add); }
RULE(Mean) { return tn_div(combine_all(call, tn_add), tn_int(call->count)); }

static tn_value real_attribute(Call *call, const char *name, double otherwise) {
    return tn_scalar(call_real(call, name, otherwise));
}

RULE(Clip) {
    tn_value x = call->inputs[0];
    if (call_has(call, 1)) x = tn_max(x, tn_reshape(call->inputs[1], TN_DIMS()));
    else if (call_lookup(call, "min")) x = tn_max(x, real_attribute(call, "min", 0));
    if (call_has(call, 2)) x = tn_min(x, tn_reshape(call->inputs[2], TN_DIMS()));
    else if (call_lookup(call, "max")) x = tn_min(x, real_attribute(call, "max", 0));
    return x;
}

RULE(IsInf) {
    tn_value x = call->inputs[0], found = tn_is_inf(x);
    if (!call_integer(call, "detect_negative", 1)) found = tn_and(found, tn_gt(x, tn_int(0)));
    return call_integer(call, "detect_positive", 1) ? found : tn_and(found, tn_lt(x, tn_int(0)));
}

/* x where it is positive, else height * (e^(x / width) - 1). The unused side stays finite, for the gradient. */
static tn_value exponential_unit(tn_value x, double height, double width) {
    tn_value is_positive = tn_gt(x, tn_int(0));
    tn_value curve = tn_expm1(tn_div(tn_where(is_positive, tn_int(0), x), tn_scalar(width)));
    return tn_where(is_positive, x, tn_mul(curve, tn_scalar(height)));
}

RULE(Elu) { return exponential_unit(call->inputs[0], call_real(call, "alpha", 1), 1); }

RULE(Celu) {
    double alpha = call_real(call, "alpha", 1);
    return exponential_unit(call->inputs[0], alpha, alpha);
}

RULE(Selu) {
    return tn_mul(exponential_unit(call->inputs[0], call_real(call, "alpha", 1.67326319217681884765625), 1),
                  real_attribute(call, "gamma", 1.05070102214813232421875));
}

RULE(LeakyRelu) { return tn_leaky_relu(call->inputs[0], call_real(call, "alpha", 0.01f)); }

RULE(PRelu) {
    tn_value x = call->inputs[0];
    return tn_where(tn_lt(x, tn_int(0)), tn_mul(x, call->inputs[1]), x);
}

RULE(ThresholdedRelu) {
    return tn_where(tn_gt(call->inputs[0], real_attribute(call, "alpha", 1)), call->inputs[0], tn_int(0));
}

static tn_value hard_sigmoid(tn_value x, double slope, double middle) {
    return tn_clamp(tn_add(tn_mul(x, tn_scalar(slope)), tn_scalar(middle)), tn_int(0), tn_int(1));
}

RULE(HardSigmoid) {
    return hard_sigmoid(call->inputs[0], call_real(call, "alpha", 0.2f), call_real(call, "beta", 0.5));
}

RULE(HardSwish) { return tn_mul(call->inputs[0], hard_sigmoid(call->inputs[0], 1.0 / 6, 0.5)); }
RULE(Softsign) { return tn_div(call->inputs[0], tn_add(tn_abs(call->inputs[0]), tn_int(1))); }
RULE(Mish) { return tn_mul(call->inputs[0], tn_tanh(tn_softplus(call->inputs[0]))); }

RULE(Shrink) {
    tn_value x = call->inputs[0], bias = real_attribute(call, "bias", 0), bound = real_attribute(call, "lambd", 0.5);
    tn_value above = tn_where(tn_gt(x, bound), tn_sub(x, bias), tn_int(0));
    return tn_convert(tn_where(tn_lt(x, tn_neg(bound)), tn_add(x, bias), above), tn_dtype_of(x));
}

static tn_value swish(tn_value x, double alpha) { return tn_mul(x, tn_logistic(tn_mul(x, tn_scalar(alpha)))); }

RULE(Swish) { return swish(call->inputs[0], call_real(call, "alpha", 1)); }
RULE(SwiGLU) { return tn_mul(onnx_Swish(call), call->inputs[1]); }

/* (1 + tanh(u)) / 2 is logistic(2 u). */
tn_value onnx_gelu(tn_value x, bool by_tanh) {
    if (!by_tanh) return tn_mul(tn_mul(x, tn_scalar(0.5)), tn_add(tn_erf(tn_mul(x, tn_scalar(M_SQRT1_2))), tn_int(1)));
    double slope = 2 * sqrt(2 / M_PI);
    return tn_mul(x,
                  tn_logistic(tn_mul(x, tn_add(tn_mul(tn_mul(x, x), tn_scalar(slope * 0.044715)), tn_scalar(slope)))));
}

RULE(Gelu) { return onnx_gelu(call->inputs[0], call_choice(call, "approximate", "none tanh") == 1); }
RULE(GeGLU) { return tn_mul(onnx_Gelu(call), call->inputs[1]); }

tn_value onnx_cast(tn_value x, tn_dtype dtype, bool saturates) {
    if (!saturates || !is_tiny_type(dtype) || !dtype_is(dtype, CLASS_FLOAT)) return tn_convert(x, dtype);
    x = tn_dtype_of(x) == TN_F64 ? x : tn_convert(x, TN_F32);
    return tn_convert(tn_clamp(x, tn_scalar(-largest_float(dtype)), tn_scalar(largest_float(dtype))), dtype);
}

/* The type is an f32's exponent and nothing else. */
static tn_value cast_to_power_of_two(Call *call, bool saturates) {
    static const int64_t carried[] = {0x7fffff, 0, 0x400000};
    tn_value x = tn_abs(tn_convert(call->inputs[0], TN_F32));
    tn_value bits = tn_add(tn_bitcast(x, TN_U32), tn_int(carried[call_choice(call, "round_mode", "up down nearest")]));
    tn_value exponent = tn_min(tn_shift_right_logical(bits, tn_int(23)), tn_int(saturates ? 254 : 255));
    tn_value has_no_code = saturates ? tn_is_nan(x) : tn_not(tn_gt(x, tn_int(0)));
    return tn_bitcast(tn_convert(tn_where(has_no_code, tn_int(255), exponent), TN_U8), TN_F8E8M0FNU);
}

static tn_value cast(Call *call, tn_dtype dtype) {
    bool saturates = call_integer(call, "saturate", 1) != 0;
    return dtype == TN_F8E8M0FNU ? cast_to_power_of_two(call, saturates) : onnx_cast(call->inputs[0], dtype, saturates);
}

RULE(Cast) { return cast(call, call_dtype(call, "to", TN_NO_DTYPE)); }
RULE(CastLike) { return cast(call, tn_dtype_of(call->inputs[1])); }

RULE(BitCast) {
    tn_value x = call->inputs[0];
    tn_dtype from = tn_dtype_of(x), to = call_dtype(call, "to", TN_NO_DTYPE);
    if (dtypes[from].bits != dtypes[to].bits)
        return call_refuse(call, "%s and %s differ in size", dtypes[from].name, dtypes[to].name);
    x = tn_bitcast(from == TN_BOOL ? tn_convert(x, TN_U8) : x, to == TN_BOOL ? TN_U8 : to);
    return tn_convert(x, to);
}

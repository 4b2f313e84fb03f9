/* The exponential, and the functions that are made of it. */
#include "codegen/math/transcendental.h"

/* f32 */

F32Exponent f32_exp_split(Inst *x, int bias) {
    Inst *rounded = add_multiple(x, M_LOG2E, vir_real(x, F32_ROUNDER + bias)), *n = minus(rounded, F32_ROUNDER + bias);
    return (F32Exponent){n, add_multiple(n, -F32_LN2_LOW, add_multiple(n, -F32_LN2_HIGH, x)), vir_as_integer(rounded)};
}

Inst *f32_scaled_exp(F32Exponent parts, double one) {
    Inst *scale = as_f32(shift_left(parts.exponent, 23)), *rest = parts.rest;
    Inst *p = POLYNOMIAL(rest, 0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646);
    return vir_fma(vir_fma(p, squared(rest), rest), scale, one == 0 ? scale : minus(scale, one));
}

/* 2^n comes in two factors, which lets the result overflow or turn subnormal by itself. The bias is twice 127. */
static Inst *f32_exp_join(F32Exponent parts) {
    Inst *whole = parts.exponent;
    parts.exponent = shift_right(whole, 1);
    return vir_mul(f32_scaled_exp(parts, 0), as_f32(shift_left(vir_sub(whole, parts.exponent), 23)));
}

/* At the least operand both factors are zero, which spares masked scores the slow arithmetic of an underflow. */
Inst *f32_exp(Operands in) { return f32_exp_join(f32_exp_split(at_most(89, at_least(-176, in.a)), 2 * 127)); }

Inst *f32_exp2(Operands in) {
    Inst *x = at_most(129, at_least(-254, in.a));
    Inst *rounded = plus(x, F32_ROUNDER + 2 * 127), *n = minus(rounded, F32_ROUNDER + 2 * 127);
    return f32_exp_join((F32Exponent){n, times(vir_sub(x, n), M_LN2), vir_as_integer(rounded)});
}

/* Computes half the result, since 2^n may overflow where the result does not. */
Inst *f32_expm1(Operands in) {
    Inst *half = f32_scaled_exp(f32_exp_split(at_most(89, at_least(-20, in.a)), 126), 0.5);
    return vir_select(is_below(magnitude(in.a), 0x1p-25), in.a, vir_add(half, half));
}

/* Numerator and denominator are both 2^96 times too large, which keeps exp(-|x|) normal. */
Inst *f32_logistic(Operands in) {
    Inst *x = in.a, *decay = f32_scaled_exp(f32_exp_split(at_least(-128, vir_or(x, vir_real(x, -0.0))), 127 + 96), 0);
    return vir_div(vir_select(is_below(x, 0), decay, vir_real(x, 0x1p96)), plus(decay, 0x1p96));
}

Inst *f32_tanh(Operands in) {
    Inst *growth = f32_scaled_exp(f32_exp_split(at_most(20, magnitude(vir_add(in.a, in.a))), 127), 1);
    return times_sign(vir_div(growth, plus(growth, 2)), in.a);
}

/* f64 */

/* exp(x) = 2^n growth. The low bits of `exponent` hold n plus the bias asked for. */
typedef struct {
    Pair growth;
    Inst *exponent;
} F64Exponential;

/* exp(high + low), for at most half of ln 2. */
static Pair f64_growth(Inst *high, Inst *low) {
    Inst *rest = vir_add(high, low);
    Inst *p = POLYNOMIAL(rest, 0.5, 0.16666666666666677, 0.0416666666666666, 0.00833333333332147, 0.0013888888888928337,
                         0.00019841269886455517, 2.4801587227535026e-05, 2.7557243932321154e-06, 2.7557361978416195e-07,
                         2.5109119562616064e-08, 2.0886574782692255e-09);
    Pair growth = exact_sum(vir_real(high, 1), high);
    growth.low = vir_add(growth.low, vir_fma(p, squared(rest), low));
    return growth;
}

static F64Exponential f64_exp_split(Pair x, int bias) {
    Inst *rounded = add_multiple(x.high, M_LOG2E, vir_real(x.high, F64_ROUNDER + bias));
    Inst *n = minus(rounded, F64_ROUNDER + bias), *high = add_multiple(n, -F64_LN2_HIGH, x.high);
    Inst *low = x.low ? add_multiple(n, -F64_LN2_LOW, x.low) : times(n, -F64_LN2_LOW);
    return (F64Exponential){f64_growth(high, low), vir_as_integer(rounded)};
}

Inst *f64_scaled_exp(Inst *x, int bias, double one) {
    F64Exponential parts = f64_exp_split((Pair){x}, bias);
    Inst *scale = f64_power_of_two(parts.exponent);
    if (one == 0) return vir_mul(vir_add(parts.growth.high, parts.growth.low), scale);
    return vir_fma(parts.growth.low, scale, vir_fma(parts.growth.high, scale, vir_real(x, -one)));
}

/* The rest take the steps that they take in f32. */

static Inst *f64_exp_join(F64Exponential parts) {
    Inst *half = shift_right(parts.exponent, 1), *growth = vir_add(parts.growth.high, parts.growth.low);
    Inst *scaled = vir_mul(growth, f64_power_of_two(half));
    return vir_mul(scaled, f64_power_of_two(vir_sub(parts.exponent, half)));
}

Inst *f64_exp_of_pair(Pair x) {
    return f64_exp_join(f64_exp_split((Pair){at_most(710, at_least(-1000, x.high)), x.low}, 2 * 1023));
}

Inst *f64_exp(Operands in) { return f64_exp_of_pair((Pair){in.a}); }

Inst *f64_exp2(Operands in) {
    Inst *x = at_most(1025, at_least(-1100, in.a)), *rounded = plus(x, F64_ROUNDER + 2 * 1023);
    Inst *fraction = vir_sub(x, minus(rounded, F64_ROUNDER + 2 * 1023));
    Pair rest = exact_product(fraction, vir_real(x, M_LN2));
    Inst *low = add_multiple(fraction, 2.3190468138462996e-17, rest.low); /* what ln 2 loses by rounding */
    return f64_exp_join((F64Exponential){f64_growth(rest.high, low), vir_as_integer(rounded)});
}

Inst *f64_expm1(Operands in) {
    Inst *half = f64_scaled_exp(at_most(710, at_least(-40, in.a)), 1022, 0.5);
    return vir_select(is_below(magnitude(in.a), 0x1p-54), in.a, vir_add(half, half));
}

Inst *f64_logistic(Operands in) {
    Inst *x = in.a, *decay = f64_scaled_exp(at_least(-1000, vir_or(x, vir_real(x, -0.0))), 1023 + 512, 0);
    return vir_div(vir_select(is_below(x, 0), decay, vir_real(x, 0x1p512)), plus(decay, 0x1p512));
}

Inst *f64_tanh(Operands in) {
    Inst *growth = f64_scaled_exp(at_most(40, magnitude(vir_add(in.a, in.a))), 1023, 1);
    return times_sign(vir_div(growth, plus(growth, 2)), in.a);
}

Inst *wide_exp_less(Precision precision, Inst *x, double one) {
    if (precision == FOR_F64) return f64_scaled_exp(x, 1023, one);
    Inst *rounded = add_multiple(x, M_LOG2E, vir_real(x, F64_ROUNDER + 1023)), *scale = f64_power_of_two(rounded);
    Inst *rest = add_multiple(minus(rounded, F64_ROUNDER + 1023), -M_LN2, x);
    Inst *p = POLYNOMIAL(rest, 0.5000000046560503, 0.16666666418923082, 0.04166635473178849, 0.00833337858011591,
                         0.0013940987712929348, 0.00019851592169826507);
    return vir_fma(vir_fma(p, squared(rest), rest), scale, one == 0 ? scale : minus(scale, one));
}

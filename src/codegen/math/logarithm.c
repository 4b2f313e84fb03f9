/* Logarithms. */
#include "codegen/math/transcendental.h"

/* f32 */

static Inst *integer_to_f32(Inst *a) { return vir_convert(VIR_INT_TO_FLOAT, vir_as_integer(a), LANE_F32); }

/* The n for which x / 2^n is between the roots of 1/2 and 2, in the place of the exponent field. */
static Inst *log_exponent(Inst *x) { return keep_bits(add_bits(x, -0x3f3504f3), 0xff800000); }
static Inst *log_rest(Inst *x) { return minus(as_f32(vir_sub(vir_as_integer(x), log_exponent(x))), 1); }

/* (log(1 + r) - r) / r^2 */
static Inst *log_curve(Inst *r) {
    return POLYNOMIAL(r, -0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936,
                      0.087394305);
}

/* log(2^n (1 + r)) */
static Inst *log_join(Inst *exponent, Inst *r) {
    return add_multiple(integer_to_f32(exponent), M_LN2 * 0x1p-23, vir_fma(log_curve(r), squared(r), r));
}

Inst *f32_log_of_normal(Inst *x) { return log_join(log_exponent(x), log_rest(x)); }

/* The leading term, r, stays unrounded in the sum. */
static Inst *log2_of_normal(Inst *x) {
    Inst *r = log_rest(x), *curve = times(vir_mul(log_curve(r), squared(r)), M_LOG2E);
    return add_multiple(integer_to_f32(log_exponent(x)), 0x1p-23, vir_add(add_multiple(r, M_LOG2E - 1, curve), r));
}

/* The addition moves the positive normal numbers to the bottom of the signed range. */
Inst *f32_is_not_positive_normal(Inst *x) {
    Inst *moved = add_bits(x, 0x7f800000);
    return vir_gt(moved, vir_bits(moved, -0x1000001));
}

/* Corrects `usual` where x is not positive and normal. A subnormal's bits are 2^149 times its value. */
static Inst *log_of_any(Inst *x, Inst *usual, Inst *(*of_normal)(Inst *), double of_two) {
    Inst *is_rare = f32_is_not_positive_normal(x);
    begin_rare(is_rare);
    Inst *rare = vir_select(is_below(x, 0x1p-126), minus(of_normal(integer_to_f32(x)), 149 * of_two), x);
    return end_where(is_rare, replace_where(is_below(x, 0), NAN, replace_where(equals(x, 0), -INFINITY, rare)), usual);
}

Inst *f32_log(Operands in) { return log_of_any(in.a, f32_log_of_normal(in.a), f32_log_of_normal, M_LN2); }
Inst *f32_log2(Operands in) { return log_of_any(in.a, log2_of_normal(in.a), log2_of_normal, 1); }

/* The logarithm of 1 + x, with what that sum rounded away put back. */
Inst *f32_log1p(Operands in) {
    Inst *x = in.a, *sum = plus(x, 1), *lost = vir_sub(x, minus(sum, 1)), *exponent = log_exponent(sum);
    Inst *shrink = at_least(0, as_f32(vir_sub(vir_bits(exponent, 0x3f800000), exponent)));
    Inst *usual = log_join(exponent, vir_fma(lost, shrink, log_rest(sum)));
    return log_of_any(sum, vir_or(usual, keep_bits(x, sign_bit(x))), f32_log_of_normal, M_LN2);
}

/* f64. With s = (m - 1) / (m + 1), log(m) = 2 atanh(s), whose series is odd and falls quickly. */

F64Mantissa f64_split_normal(Inst *x) {
    const uint64_t one = 0x3ff0000000000000, root_of_half = 0x3fe6a09e667f3bcd;
    Inst *moved = add_bits(x, one - root_of_half);
    Inst *n = minus(vir_or(vir_real(x, F64_ROUNDER), shift_right(moved, 52)), F64_ROUNDER + 1023);
    return (F64Mantissa){n, as_f64(add_bits(keep_bits(moved, low_ones(52)), root_of_half))};
}

F64Mantissa f64_split(Inst *x) {
    Inst *is_subnormal = is_below(x, 0x1p-1022);
    F64Mantissa parts = f64_split_normal(vir_select(is_subnormal, times(x, 0x1p54), x));
    return (F64Mantissa){vir_sub(parts.n, vir_and(vir_real(x, 54), is_subnormal)), parts.mantissa};
}

/* With f = m - 1, 2s = f - f^2 / 2 + s f^2 / 2, which keeps the rounding of s out of the large terms. */
static Inst *f64_log_of_mantissa(Inst *f, Inst *small) {
    Inst *s = vir_div(f, plus(f, 2)), *half_square = vir_mul(times(f, 0.5), f);
    Inst *p = POLYNOMIAL(squared(s), 0.6666666666666725, 0.3999999999946949, 0.285714287312107, 0.22222199641902982,
                         0.18183512024745854, 0.15315320043813735, 0.14783830903716086);
    return vir_add(f, vir_sub(vir_fma(s, vir_fma(p, squared(s), half_square), small), half_square));
}

/* The logarithm, plus `small` unless that is NULL. */
static Inst *f64_log_join(F64Mantissa parts, Inst *small) {
    Inst *low = small ? add_multiple(parts.n, F64_LN2_LOW, small) : times(parts.n, F64_LN2_LOW);
    return add_multiple(parts.n, F64_LN2_HIGH, f64_log_of_mantissa(minus(parts.mantissa, 1), low));
}

/* Corrects `usual` where x is not positive and finite. */
static Inst *f64_log_of_any(Inst *x, Inst *usual) {
    Inst *is_rare = vir_not(vir_and(is_above(x, 0), is_below(x, INFINITY)));
    begin_rare(is_rare);
    return end_where(is_rare, replace_where(is_below(x, 0), NAN, replace_where(equals(x, 0), -INFINITY, x)), usual);
}

Inst *f64_log(Operands in) { return f64_log_of_any(in.a, f64_log_join(f64_split(in.a), NULL)); }

Inst *f64_log1p(Operands in) {
    Inst *x = in.a, *sum = plus(x, 1), *lost = vir_sub(x, minus(sum, 1));
    Inst *usual = f64_log_join(f64_split_normal(sum), vir_div(lost, sum));
    return f64_log_of_any(sum, vir_or(usual, keep_bits(x, sign_bit(x))));
}

/* s as a pair. */
static Pair f64_log_variable(Inst *mantissa) {
    Inst *above = minus(mantissa, 1), *one = vir_real(mantissa, 1);
    Pair below = exact_sum(one, mantissa);
    Inst *reciprocal = vir_div(one, below.high), *s = vir_mul(above, reciprocal);
    Inst *excess = vir_fma(negated(s), below.low, vir_fma_exact(negated(s), below.high, above));
    return (Pair){s, vir_mul(excess, reciprocal)};
}

/* 2/3 s^3 as a pair. */
static Pair f64_cubic_term(Inst *s) {
    Pair square = exact_product(s, s), cube = exact_product(square.high, s);
    Pair term = exact_product(cube.high, vir_real(s, 2.0 / 3));
    Inst *low = add_multiple(cube.high, 0x1p-53 / 3, term.low); /* what 2/3 loses by rounding */
    return (Pair){term.high, add_multiple(vir_fma(square.low, s, cube.low), 2.0 / 3, low)};
}

/* The first two terms of the series are pairs, and the low part of s counts by the series' slope. */
Pair f64_log_as_pair(Inst *x) {
    F64Mantissa parts = f64_split(x);
    Pair s = f64_log_variable(parts.mantissa), cubic = f64_cubic_term(s.high);
    Pair series = exact_sum(vir_add(s.high, s.high), cubic.high);
    Pair total = exact_sum(times(parts.n, F64_LN2_HIGH), series.high);
    Inst *square = squared(s.high), *low = vir_add(vir_add(cubic.low, series.low), total.low);
    low = vir_fma(s.low, POLYNOMIAL(square, 2, 2, 2), add_multiple(parts.n, F64_LN2_LOW, low));
    Inst *p = POLYNOMIAL(square, 0.3999999999999998, 0.28571428571443724, 0.22222222217831503, 0.18181818838090877,
                         0.15384558853758373, 0.13336247906073137, 0.11676115107184751, 0.11979022228080584);
    return exact_sum(total.high, vir_fma(vir_mul(vir_mul(square, s.high), square), p, low));
}

Inst *f64_log2(Operands in) {
    Pair natural = f64_log_as_pair(in.a), product = exact_product(natural.high, vir_real(in.a, M_LOG2E));
    Inst *low = add_multiple(natural.high, 2.0355273740931033e-17, product.low); /* what 1 / ln 2 loses by rounding */
    return f64_log_of_any(in.a, vir_add(product.high, add_multiple(natural.low, M_LOG2E, low)));
}

Logarithm wide_log_split(Precision precision, Inst *x, Inst *excess) {
    F64Mantissa parts = f64_split_normal(x);
    Inst *f = minus(parts.mantissa, 1);
    if (excess) f = vir_select(equals(parts.n, 0), excess, f);
    if (precision == FOR_F64) return (Logarithm){parts.n, f64_log_of_mantissa(f, vir_real(x, 0))};
    Inst *s = vir_div(f, plus(parts.mantissa, 1));
    return (Logarithm){parts.n, vir_mul(s, HORNER(squared(s), 2.0000000000038027, 0.666666655288651,
                                                  0.40000345595441367, 0.2853694978874478, 0.23586390578757654))};
}

Inst *wide_log_of_normal(Precision precision, Inst *x, Inst *excess) {
    Logarithm parts = wide_log_split(precision, x, excess);
    return add_multiple(parts.n, M_LN2, parts.rest);
}

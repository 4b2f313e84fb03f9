/* Powers and the cube root. */
#include "codegen/math/transcendental.h"

/* |x|^y for an f64 y; both are finite, and x is not zero. It computes in f64, so that a result which f32 can hold, such
 * as 10^2, comes out exactly. */
static Inst *f32_positive_power(Inst *x, Inst *y) {
    Inst *logarithm = vir_mul(y, wide_log_of_normal(FOR_F32, to_float(magnitude(x), LANE_F64), NULL));
    return to_float(wide_exp_less(FOR_F32, at_most(200, at_least(-200, logarithm)), 0), LANE_F32);
}

/* Turns |x|^y into x^y, with C's rules for zeros, infinities and NaN. */
static Inst *power_of_any(Inst *x, Inst *y, Inst *power) {
    Inst *a = magnitude(x), *half = times(y, 0.5);
    Inst *is_whole = vir_eq(vir_round(y, VIR_DOWN), y);
    Inst *is_odd = vir_and(is_whole, vir_ne(vir_round(half, VIR_DOWN), half));
    Inst *is_extreme = vir_or(equals(a, 0), vir_not(vir_and(is_finite(x), is_finite(y))));
    Inst *is_complex = vir_and(vir_and(is_below(x, 0), is_finite(x)), vir_not(is_whole));
    Inst *is_one = vir_or(vir_or(equals(y, 0), equals(x, 1)), vir_and(equals(a, 1), equals(magnitude(y), INFINITY)));
    Inst *limit = vir_and(vir_real(x, INFINITY), vir_eq(is_above(a, 1), is_above(y, 0)));
    power = times_sign(vir_select(is_extreme, limit, power), vir_and(x, is_odd));
    return replace_where(is_one, 1, replace_where(vir_or(vir_or(is_nan(x), is_nan(y)), is_complex), NAN, power));
}

Inst *f32_pow(Operands in) {
    Inst *power = f32_positive_power(in.a, to_float(in.b, LANE_F64));
    Inst *is_rare = vir_or(f32_is_not_positive_normal(in.a), vir_not(is_finite(in.b)));
    begin_rare(is_rare);
    return end_where(is_rare, power_of_any(in.a, in.b, power), power);
}

/* Where the product is out of range its low part may be anything, so that is clamped too, in a way that drops NaN. */
Inst *f64_positive_power(Inst *x, Inst *y) {
    Pair logarithm = f64_log_as_pair(magnitude(x)), product = exact_product(y, logarithm.high);
    Inst *low = vir_larger(vir_fma(y, logarithm.low, product.low), vir_real(y, -0x1p-30));
    return f64_exp_of_pair((Pair){product.high, at_most(0x1p-30, low)});
}

/* A square is rounded correctly, so that it equals the product. */
Inst *f64_pow(Operands in) {
    Inst *x = in.a, *y = in.b, *is_square = equals(y, 2);
    if (is_square->opcode == VIR_CONSTANT && is_square->number) return squared(x);
    Inst *power = f64_positive_power(x, y);
    Inst *is_rare = vir_not(vir_and(vir_and(is_above(x, 0), is_below(x, INFINITY)), is_finite(y)));
    begin_rare(is_rare);
    power = end_where(is_rare, power_of_any(x, y, power), power);
    return vir_select(is_square, squared(x), power);
}

static Inst *signed_root(Inst *x, Inst *root) {
    return vir_select(vir_and(is_finite(x), vir_ne(x, vir_real(x, 0))), times_sign(root, x), x);
}

Inst *f32_cbrt(Operands in) {
    return signed_root(in.a, f32_positive_power(in.a, vir_real(to_float(in.a, LANE_F64), 1.0 / 3)));
}

/* A power of 8 comes off. A step of Newton's method, from an exact residual, then doubles the bits of the rest's root.
 */
Inst *f64_cbrt(Operands in) {
    const double rounder = F64_ROUNDER + 1023;
    F64Mantissa parts = f64_split(magnitude(in.a));
    Inst *third = add_multiple(parts.n, 1.0 / 3, vir_real(in.a, rounder));
    Inst *left = add_multiple(minus(third, rounder), -3, parts.n);
    Inst *cube = vir_mul(parts.mantissa, f64_power_of_two(plus(left, rounder)));
    Inst *root = wide_exp_less(FOR_F32, times(wide_log_of_normal(FOR_F32, cube, NULL), 1.0 / 3), 0);
    Pair square = exact_product(root, root);
    Inst *excess = vir_fma(square.low, root, vir_fma_exact(square.high, root, negated(cube)));
    root = vir_sub(root, vir_div(excess, times(square.high, 3)));
    return signed_root(in.a, vir_mul(root, f64_power_of_two(third)));
}

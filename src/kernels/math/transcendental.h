/* The f32 transcendental functions that have vector forms. docs/numerics.md gives their measured errors, and
 * scripts/fit_math.py their coefficients. Rare operands leave by a branch, after which only their own lanes change. */
#ifndef TENON_KERNELS_MATH_TRANSCENDENTAL_H
#define TENON_KERNELS_MATH_TRANSCENDENTAL_H

#include "kernels/math/basic.h"

// NOLINTBEGIN(misc-redundant-expression): x != x finds NaN

/* Polynomials by their number of terms, lowest power first. Taking the terms in pairs halves the chain of dependent
 * instructions, whose length limits these functions more than their number does. */
#define TNK_POLY1(T, x, c) tnk_splat_##T(c)
#define TNK_POLY2(T, x, c, d) tnk_fma_##T(tnk_splat_##T(d), x, tnk_splat_##T(c))
#define TNK_POLY3(T, x, c, d, ...) tnk_fma_##T(TNK_POLY1(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))
#define TNK_POLY4(T, x, c, d, ...) tnk_fma_##T(TNK_POLY2(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))
#define TNK_POLY5(T, x, c, d, ...) tnk_fma_##T(TNK_POLY3(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))
#define TNK_POLY6(T, x, c, d, ...) tnk_fma_##T(TNK_POLY4(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))
#define TNK_POLY7(T, x, c, d, ...) tnk_fma_##T(TNK_POLY5(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))
#define TNK_POLY8(T, x, c, d, ...) tnk_fma_##T(TNK_POLY6(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))
#define TNK_POLY9(T, x, c, d, ...) tnk_fma_##T(TNK_POLY7(T, x, __VA_ARGS__), (x) * (x), TNK_POLY2(T, x, c, d))

/* a * constant + c */
#define TNK_ADD_MULTIPLE(a, constant, c) tnk_fma_f32v(a, tnk_splat_f32v(constant), c)
/* These clamps pass NaN on. */
#define TNK_AT_LEAST(limit, x) tnk_larger_f32v(tnk_splat_f32v(limit), x)
#define TNK_AT_MOST(limit, x) tnk_smaller_f32v(tnk_splat_f32v(limit), x)
#define TNK_UNUSUAL(mask) __builtin_expect(tnk_any(mask), 0)

/* Adding this rounds to an integer and leaves it in the low bits. */
#define TNK_ROUNDER 0x1.8p23f
#define TNK_LOG2_E 1.44269504f
#define TNK_LN2 0.693147182f
/* The high part is short, so its product with an exponent is exact. */
#define TNK_LN2_HIGH 0.693145752f
#define TNK_LN2_LOW 1.42860677e-6f
#define TNK_HALF_PI 1.57079637f
#define TNK_HALF_PI_LOW (-4.37113883e-8f)

/* a * b + c for a product that cancels most of c: there the product's rounding error must be kept. */
TNK_HOT tnk_f32v tnk_cancelling_fma(tnk_f32v a, tnk_f32v b, tnk_f32v c) {
#if TNK_FUSED
    return tnk_fma_f32v(a, b, c);
#else
    tnk_f32v a_high = (tnk_f32v)((tnk_i32v)a & -4096), a_low = a - a_high;
    tnk_f32v b_high = (tnk_f32v)((tnk_i32v)b & -4096), b_low = b - b_high;
    tnk_f32v product = a * b;
    return (c + product) + (a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low);
#endif
}

/* Exponentials */

/* x = n ln 2 + rest. The low bits of `exponent` hold n plus the bias asked for. */
typedef struct {
    tnk_f32v n, rest;
    tnk_u32v exponent;
} tnk_exp_parts;

TNK_HOT tnk_exp_parts tnk_exp_split(tnk_f32v x, tnk_f32 bias) {
    tnk_f32v rounded = TNK_ADD_MULTIPLE(x, TNK_LOG2_E, tnk_splat_f32v(TNK_ROUNDER + bias));
    tnk_f32v n = rounded - (TNK_ROUNDER + bias);
    tnk_f32v rest = TNK_ADD_MULTIPLE(n, -TNK_LN2_LOW, TNK_ADD_MULTIPLE(n, -TNK_LN2_HIGH, x));
    return (tnk_exp_parts){n, rest, (tnk_u32v)rounded};
}

/* exp(rest) times the power of two whose exponent field is given, less `one`. Nothing is lost where the two cancel. */
TNK_HOT tnk_f32v tnk_scaled_exp(tnk_f32v rest, tnk_u32v exponent, tnk_f32 one) {
    tnk_f32v scale = (tnk_f32v)(exponent << 23);
    tnk_f32v p = TNK_POLY5(f32v, rest, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.0013870646f);
    return tnk_fma_f32v(tnk_fma_f32v(p, rest * rest, rest), scale, scale - one);
}

TNK_HOT tnk_f32v tnk_scaled_expm1(tnk_exp_parts parts, tnk_f32 one) {
    return tnk_scaled_exp(parts.rest, parts.exponent, one);
}

/* 2^n comes in two factors, which lets the result overflow or turn subnormal by itself. */
TNK_HOT tnk_f32v tnk_exp_f32v(tnk_f32v x) {
    tnk_exp_parts parts = tnk_exp_split(TNK_AT_MOST(89, TNK_AT_LEAST(-128, x)), 2 * 127);
    tnk_u32v half = parts.exponent >> 1;
    return tnk_scaled_exp(parts.rest, half, 0) * (tnk_f32v)((parts.exponent - half) << 23);
}

/* Computes half the result, since 2^n may overflow where the result does not. */
TNK_HOT tnk_f32v tnk_expm1_f32v(tnk_f32v x) {
    tnk_f32v half = tnk_scaled_expm1(tnk_exp_split(TNK_AT_MOST(89, TNK_AT_LEAST(-20, x)), 126), 0.5f);
    return tnk_select_f32v(tnk_abs_f32v(x) < 0x1p-25f, x, half + half);
}

/* Numerator and denominator are both 2^96 times too large, which keeps exp(-|x|) normal. */
TNK_HOT tnk_f32v tnk_logistic_f32v(tnk_f32v x) {
    tnk_exp_parts parts = tnk_exp_split(TNK_AT_LEAST(-128, (tnk_f32v)((tnk_i32v)x | INT32_MIN)), 127 + 96);
    tnk_f32v decay = tnk_scaled_exp(parts.rest, parts.exponent, 0);
    return tnk_select_f32v(x < 0, decay, tnk_splat_f32v(0x1p96f)) / (decay + 0x1p96f);
}

TNK_HOT tnk_f32v tnk_tanh_f32v(tnk_f32v x) {
    tnk_f32v growth = tnk_scaled_expm1(tnk_exp_split(TNK_AT_MOST(20, tnk_abs_f32v(x + x)), 127), 1);
    return tnk_times_sign_f32v(growth / (growth + 2), x);
}

/* erf(a) = 2 / sqrt(pi) a P(a^2) / Q(a^2) until that reaches 1. */
TNK_HOT tnk_f32v tnk_erf_f32v(tnk_f32v x) {
    tnk_f32v a = tnk_abs_f32v(x), square = TNK_AT_MOST(16, x * x), one = tnk_splat_f32v(1);
    tnk_f32v p = TNK_POLY4(f32v, square, 0.16483161f, 0.0451289f, 0.0030099403f, 0.00019702136f);
    tnk_f32v q =
        TNK_POLY6(f32v, square, 0.49816567f, 0.11118302f, 0.014062864f, 0.001001258f, 2.2586632e-05f, -1.10339585e-07f);
    tnk_f32v ratio = tnk_fma_f32v(p, square, one) / tnk_fma_f32v(q, square, one);
    return tnk_times_sign_f32v(TNK_AT_MOST(1, a * 1.12837917f * ratio), x);
}

/* erfc(a) = exp(-a^2) P(a) / Q(a). The square enters the remainder unrounded. The exponential and Q are both 2^96
 * times too large, which keeps the exponential normal. */
TNK_HOT tnk_f32v tnk_erfc_f32v(tnk_f32v x) {
    const tnk_f32 large = 0x1p96f;
    tnk_f32v a = TNK_AT_MOST(11.5f, tnk_abs_f32v(x));
    tnk_exp_parts parts = tnk_exp_split(-a * a, 127 + 96);
    tnk_f32v rest = TNK_ADD_MULTIPLE(parts.n, -TNK_LN2_LOW, tnk_cancelling_fma(-a, a, parts.n * -TNK_LN2_HIGH));
    tnk_f32v p = TNK_POLY5(f32v, a, 1, 1.2364545f, 0.7294523f, 0.22815071f, 0.032554492f);
    tnk_f32v q = TNK_POLY6(f32v, a, large, large * 2.364834f, large * 2.397874f, large * 1.3213327f,
                           large * 0.40441358f, large * 0.057700615f);
    tnk_f32v tail = tnk_scaled_exp(rest, parts.exponent, 0) * p / q;
    return tnk_select_f32v(x < 0, 2 - tail, tail);
}

/* Logarithms */

#define TNK_SQRT_HALF_BITS 0x3f3504f3

/* The n for which x / 2^n is between the roots of 1/2 and 2, in the place of the exponent field. */
TNK_HOT tnk_u32v tnk_log_exponent(tnk_f32v x) { return ((tnk_u32v)x - TNK_SQRT_HALF_BITS) & 0xff800000; }

/* log(2^n (1 + r)), with n still 2^23 times too large. */
TNK_HOT tnk_f32v tnk_log_join(tnk_f32v n, tnk_f32v r) {
    tnk_f32v p = TNK_POLY8(f32v, r, -0.4999999f, 0.33333948f, -0.25001782f, 0.19962151f, -0.16570109f, 0.14916925f,
                           -0.1430936f, 0.087394305f);
    return TNK_ADD_MULTIPLE(n, TNK_LN2 * 0x1p-23f, tnk_fma_f32v(p, r * r, r));
}

#define TNK_TO_FLOAT(bits) __builtin_convertvector((tnk_i32v)(bits), tnk_f32v)

TNK_HOT tnk_f32v tnk_log_of_normal(tnk_f32v x) {
    tnk_u32v exponent = tnk_log_exponent(x);
    return tnk_log_join(TNK_TO_FLOAT(exponent), (tnk_f32v)((tnk_u32v)x - exponent) - 1);
}

/* The addition moves the positive normal numbers to the bottom of the signed range. */
TNK_HOT tnk_i32v tnk_is_not_positive_normal(tnk_f32v x) { return (tnk_i32v)((tnk_u32v)x + 0x7f800000) >= -0x1000000; }

/* Corrects `usual` where x is not positive and normal. A subnormal's bits are 2^149 times its value. */
TNK_RARE tnk_f32v tnk_log_of_unusual(tnk_f32v x, tnk_f32v usual) {
    tnk_f32v result = tnk_select_f32v(x < 0x1p-126f, tnk_log_of_normal(TNK_TO_FLOAT(x)) - 103.27893f, x);
    result = tnk_select_f32v(x == 0, tnk_splat_f32v(-__builtin_inff()), result);
    result = tnk_select_f32v(x < 0, tnk_splat_f32v(__builtin_nanf("")), result);
    return tnk_select_f32v(tnk_is_not_positive_normal(x), result, usual);
}

TNK_HOT tnk_f32v tnk_log_f32v(tnk_f32v x) {
    tnk_f32v usual = tnk_log_of_normal(x);
    return TNK_UNUSUAL(tnk_is_not_positive_normal(x)) ? tnk_log_of_unusual(x, usual) : usual;
}

/* The logarithm of 1 + x, with what that sum rounded away put back. */
TNK_HOT tnk_f32v tnk_log1p_f32v(tnk_f32v x) {
    tnk_f32v sum = x + 1, lost = x - (sum - 1);
    tnk_u32v exponent = tnk_log_exponent(sum);
    tnk_f32v shrink = TNK_AT_LEAST(0, (tnk_f32v)(0x3f800000 - exponent));
    tnk_f32v r = tnk_fma_f32v(lost, shrink, (tnk_f32v)((tnk_u32v)sum - exponent) - 1);
    tnk_f32v usual = (tnk_f32v)((tnk_i32v)tnk_log_join(TNK_TO_FLOAT(exponent), r) | ((tnk_i32v)x & INT32_MIN));
    return TNK_UNUSUAL(tnk_is_not_positive_normal(sum)) ? tnk_log_of_unusual(sum, usual) : usual;
}

/* erf_inv(x) / x is a polynomial in w = -log(1 - x^2) while w < 5, and in the root of w beyond. */
#define TNK_ERF_INV_TAIL 0.006737947f

TNK_RARE tnk_f32v tnk_erf_inv_tail(tnk_f32v gap, tnk_f32v w, tnk_f32v usual) {
    tnk_f32v t = tnk_sqrt_f32v(w) - 3;
    tnk_f32v ratio = TNK_POLY9(f32v, t, 2.8329768f, 1.0016742f, 0.0094407f, -0.0076226434f, 0.0057314537f,
                               -0.0036738217f, 0.0013620101f, 0.000101618316f, -0.00020675534f);
    ratio = tnk_select_f32v(gap == 0, tnk_splat_f32v(__builtin_inff()), ratio);
    ratio = tnk_select_f32v(gap < 0, tnk_splat_f32v(__builtin_nanf("")), ratio);
    return tnk_select_f32v(gap < TNK_ERF_INV_TAIL, ratio, usual);
}

TNK_HOT tnk_f32v tnk_erf_inv_f32v(tnk_f32v x) {
    tnk_f32v gap = TNK_FUSED ? tnk_fma_f32v(-x, x, tnk_splat_f32v(1)) : (1 - x) * (1 + x);
    tnk_f32v w = -tnk_log_of_normal(gap);
    tnk_f32v ratio = TNK_POLY9(f32v, w, 0.88622683f, 0.23201695f, 0.011530619f, -0.002295005f, -0.000169816f,
                               6.993879e-05f, -4.8827073e-06f, -1.8174762e-07f, 2.6057817e-08f);
    return x * (TNK_UNUSUAL(gap < TNK_ERF_INV_TAIL) ? tnk_erf_inv_tail(gap, w, ratio) : ratio);
}

/* Trigonometry */

#define TNK_HUGE_ANGLE 0x1p20f

/* The angle is `quarters` right angles and a remainder, whose sine and cosine these are. */
typedef struct {
    tnk_f32v sine, cosine;
    tnk_u32v quarters;
} tnk_angle;

TNK_HOT tnk_angle tnk_angle_split(tnk_f32v a) {
    tnk_f32v rounded = TNK_ADD_MULTIPLE(a, 0.636619772f, tnk_splat_f32v(TNK_ROUNDER));
    tnk_f32v n = rounded - TNK_ROUNDER;
    tnk_f32v r = tnk_cancelling_fma(n, tnk_splat_f32v(-TNK_HALF_PI), a);
    r = TNK_ADD_MULTIPLE(n, 1.71512451e-15f, tnk_cancelling_fma(n, tnk_splat_f32v(-TNK_HALF_PI_LOW), r));
    tnk_f32v square = r * r;
    tnk_f32v sine = tnk_fma_f32v(TNK_POLY3(f32v, square, -0.1666665f, 0.008331838f, -0.00019473334f), square * r, r);
    tnk_f32v dip = TNK_POLY4(f32v, square, -0.5f, 0.041666638f, -0.0013886951f, 2.4392226e-05f);
    return (tnk_angle){sine, tnk_fma_f32v(dip, square, tnk_splat_f32v(1)), (tnk_u32v)rounded};
}

TNK_HOT tnk_f32v tnk_sine_after(tnk_angle angle, tnk_u32v quarters) {
    tnk_f32v magnitude = tnk_select_f32v((tnk_i32v)(quarters << 31) >> 31, angle.cosine, angle.sine);
    return tnk_times_sign_f32v(magnitude, (tnk_f32v)(quarters << 30));
}

enum { TNK_SINE, TNK_COSINE, TNK_TANGENT };

TNK_RARE tnk_f32v tnk_of_huge_angles(int function, tnk_f32v x, tnk_f32v usual) {
    for (int lane = 0; lane < TNK_LANES; lane++) {
        tnk_f64 angle = x[lane];
        if (!(__builtin_fabs(angle) > TNK_HUGE_ANGLE)) continue;
        if (lane > 0 && angle == x[lane - 1]) usual[lane] = usual[lane - 1]; /* a scalar fills every lane */
        else if (function == TNK_TANGENT) usual[lane] = (tnk_f32)__builtin_tan(angle);
        else usual[lane] = (tnk_f32)(function == TNK_SINE ? __builtin_sin(angle) : __builtin_cos(angle));
    }
    return usual;
}

TNK_HOT tnk_f32v tnk_unless_huge(int function, tnk_f32v x, tnk_f32v usual) {
    return TNK_UNUSUAL(tnk_abs_f32v(x) > TNK_HUGE_ANGLE) ? tnk_of_huge_angles(function, x, usual) : usual;
}

TNK_HOT tnk_f32v tnk_sin_f32v(tnk_f32v x) {
    tnk_angle angle = tnk_angle_split(tnk_abs_f32v(x));
    return tnk_unless_huge(TNK_SINE, x, tnk_times_sign_f32v(tnk_sine_after(angle, angle.quarters), x));
}

TNK_HOT tnk_f32v tnk_cos_f32v(tnk_f32v x) {
    tnk_angle angle = tnk_angle_split(tnk_abs_f32v(x));
    return tnk_unless_huge(TNK_COSINE, x, tnk_sine_after(angle, angle.quarters + 1));
}

TNK_HOT tnk_f32v tnk_tan_f32v(tnk_f32v x) {
    tnk_angle angle = tnk_angle_split(tnk_abs_f32v(x));
    tnk_f32v ratio = tnk_sine_after(angle, angle.quarters) / tnk_sine_after(angle, angle.quarters + 1);
    return tnk_unless_huge(TNK_TANGENT, x, tnk_times_sign_f32v(ratio, x));
}

/* The angle of a slope from 0 to 1, or where `steep` is set, of its reciprocal. */
TNK_HOT tnk_f32v tnk_angle_of_slope(tnk_f32v slope, tnk_i32v steep) {
    tnk_f32v square = slope * slope;
    tnk_f32v p = TNK_POLY8(f32v, square, -0.33333153f, 0.19993769f, -0.14211024f, 0.10665893f, -0.075519934f,
                           0.043209426f, -0.01636652f, 0.0029203598f);
    tnk_f32v angle = tnk_fma_f32v(p, square * slope, slope);
    return tnk_select_f32v(steep, TNK_HALF_PI - angle, angle);
}

TNK_HOT tnk_f32v tnk_atan_f32v(tnk_f32v x) {
    tnk_f32v a = tnk_abs_f32v(x);
    return tnk_times_sign_f32v(tnk_angle_of_slope(tnk_smaller_f32v(a, 1 / a), a > 1), x);
}

TNK_HOT tnk_f32v tnk_atan2_f32v(tnk_f32v y, tnk_f32v x) {
    tnk_f32v rise = tnk_abs_f32v(y), run = tnk_abs_f32v(x);
    tnk_f32v slope = tnk_smaller_f32v(rise, run) / tnk_larger_f32v(run, rise);
    slope = tnk_select_f32v(rise == run, (tnk_f32v)((rise > 0) & 0x3f800000), slope); /* two zeros, two infinities */
    tnk_f32v angle = tnk_angle_of_slope(slope, rise > run);
    return tnk_times_sign_f32v(tnk_select_f32v((tnk_i32v)x < 0, 2 * TNK_HALF_PI - angle, angle), y);
}

/* Powers. They compute in f64, so that a result which f32 can hold, such as 10^2, comes out exactly. */

/* a^y for a positive a; both are finite. */
TNK_HOT tnk_f64v tnk_wide_power(tnk_f64v a, tnk_f64v y) {
    const tnk_f64 rounder = 0x1.8p52 + 1023;
    tnk_u64v biased = ((tnk_u64v)a + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd)) >> 52;
    tnk_f64v mantissa = (tnk_f64v)((tnk_u64v)a - ((biased - 1023) << 52));
    tnk_f64v s = (mantissa - 1) / (mantissa + 1), square = s * s;
    tnk_f64v p = TNK_POLY5(f64v, square, 2.88539008179009, 0.9617966733281459, 0.5770835880959273, 0.41167251096664553,
                           0.3407342478466514);
    tnk_f64v t = y * tnk_fma_f64v(p, s, (tnk_f64v)(biased | 0x4338000000000000) - rounder);
    t = tnk_smaller_f64v(tnk_splat_f64v(200), tnk_larger_f64v(tnk_splat_f64v(-200), t));
    tnk_f64v rounded = t + rounder, r = t - (rounded - rounder);
    return (tnk_f64v)((tnk_u64v)rounded << 52) *
           TNK_POLY8(f64v, r, 1, 0.6931471807045322, 0.24022651066561584, 0.05550410365991201, 0.009618038132001617,
                     0.001333393505574568, 0.00015466756333566866, 1.5196156508309891e-05);
}

/* As many f64 as a vector has f32. */
typedef tnk_f64 tnk_f64_lanes __attribute__((vector_size(8 * TNK_LANES)));
typedef union {
    tnk_f64_lanes all;
    tnk_f64v half[2];
} tnk_widened;

TNK_HOT tnk_f32v tnk_positive_power(tnk_f32v a, tnk_f64v y_low, tnk_f64v y_high) {
    tnk_widened wide = {__builtin_convertvector(a, tnk_f64_lanes)};
    wide.half[0] = tnk_wide_power(wide.half[0], y_low);
    wide.half[1] = tnk_wide_power(wide.half[1], y_high);
    return __builtin_convertvector(wide.all, tnk_f32v);
}

/* Turns |x|^y into x^y, with C's rules for zeros, infinities and NaN. */
static __attribute__((noinline, unused)) tnk_f32v tnk_power_of_unusual(tnk_f32v x, tnk_f32v y, tnk_f32v power) {
    tnk_f32v a = tnk_abs_f32v(x), half = y * 0.5f;
    tnk_i32v whole = tnk_floor_f32v(y) == y, odd = whole & (tnk_floor_f32v(half) != half);
    tnk_i32v extreme = (a == 0) | ~tnk_is_finite_f32v(x) | ~tnk_is_finite_f32v(y);
    tnk_i32v undefined = (x != x) | (y != y) | ((x < 0) & tnk_is_finite_f32v(x) & ~whole);
    tnk_i32v one = (y == 0) | (x == 1) | ((a == 1) & (tnk_abs_f32v(y) == __builtin_inff()));
    power = tnk_select_f32v(extreme, (tnk_f32v)(((a > 1) == (y > 0)) & 0x7f800000), power);
    power = tnk_times_sign_f32v(power, (tnk_f32v)((tnk_i32v)x & odd));
    return tnk_select_f32v(one, tnk_splat_f32v(1),
                           tnk_select_f32v(undefined, tnk_splat_f32v(__builtin_nanf("")), power));
}

TNK_PLAIN tnk_f32v tnk_pow_f32v(tnk_f32v x, tnk_f32v y) {
    tnk_widened exponent = {__builtin_convertvector(y, tnk_f64_lanes)};
    tnk_f32v power = tnk_positive_power(tnk_abs_f32v(x), exponent.half[0], exponent.half[1]);
    return TNK_UNUSUAL(tnk_is_not_positive_normal(x) | ~tnk_is_finite_f32v(y)) ? tnk_power_of_unusual(x, y, power)
                                                                               : power;
}

TNK_PLAIN tnk_f32v tnk_cbrt_f32v(tnk_f32v x) {
    tnk_f32v root = tnk_positive_power(tnk_abs_f32v(x), tnk_splat_f64v(1.0 / 3), tnk_splat_f64v(1.0 / 3));
    return tnk_select_f32v(tnk_is_finite_f32v(x) & (x != 0), tnk_times_sign_f32v(root, x), x);
}

/* A scalar form is one lane of the vector form, which takes no longer. */
#define TNK_ONE_LANE(name, vector_form) TNK_UNARY(name, tnk_f32, vector_form(tnk_splat_f32v(a))[0])
TNK_ONE_LANE(tnk_exp_f32, tnk_exp_f32v)
TNK_ONE_LANE(tnk_expm1_f32, tnk_expm1_f32v)
TNK_ONE_LANE(tnk_logistic_f32, tnk_logistic_f32v)
TNK_ONE_LANE(tnk_tanh_f32, tnk_tanh_f32v)
TNK_ONE_LANE(tnk_erf_f32, tnk_erf_f32v)
TNK_ONE_LANE(tnk_erfc_f32, tnk_erfc_f32v)
TNK_ONE_LANE(tnk_log_f32, tnk_log_f32v)
TNK_ONE_LANE(tnk_log1p_f32, tnk_log1p_f32v)
TNK_ONE_LANE(tnk_erf_inv_f32, tnk_erf_inv_f32v)
TNK_ONE_LANE(tnk_sin_f32, tnk_sin_f32v)
TNK_ONE_LANE(tnk_cos_f32, tnk_cos_f32v)
TNK_ONE_LANE(tnk_tan_f32, tnk_tan_f32v)
TNK_ONE_LANE(tnk_atan_f32, tnk_atan_f32v)
TNK_ONE_LANE(tnk_cbrt_f32, tnk_cbrt_f32v)
TNK_BINARY(tnk_atan2_f32, tnk_f32, tnk_atan2_f32v(tnk_splat_f32v(a), tnk_splat_f32v(b))[0])
TNK_BINARY(tnk_pow_f32, tnk_f32, tnk_pow_f32v(tnk_splat_f32v(a), tnk_splat_f32v(b))[0])

// NOLINTEND(misc-redundant-expression)

#endif

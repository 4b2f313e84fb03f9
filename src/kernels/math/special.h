/* The real functions that have no vector form. All compute in f64, with the C library where it has the function. */
#ifndef TENON_KERNELS_MATH_SPECIAL_H
#define TENON_KERNELS_MATH_SPECIAL_H

#include "kernels/math/basic.h"

#define TNK_PI 3.141592653589793

TNK_UNARY(tnk_exp_f64, tnk_f64, __builtin_exp(a))
TNK_UNARY(tnk_expm1_f64, tnk_f64, __builtin_expm1(a))
TNK_UNARY(tnk_log_f64, tnk_f64, __builtin_log(a))
TNK_UNARY(tnk_log1p_f64, tnk_f64, __builtin_log1p(a))
TNK_UNARY(tnk_cbrt_f64, tnk_f64, __builtin_cbrt(a))
TNK_UNARY(tnk_sin_f64, tnk_f64, __builtin_sin(a))
TNK_UNARY(tnk_cos_f64, tnk_f64, __builtin_cos(a))
TNK_UNARY(tnk_tan_f64, tnk_f64, __builtin_tan(a))
TNK_UNARY(tnk_asin_f64, tnk_f64, __builtin_asin(a))
TNK_UNARY(tnk_acos_f64, tnk_f64, __builtin_acos(a))
TNK_UNARY(tnk_atan_f64, tnk_f64, __builtin_atan(a))
TNK_UNARY(tnk_sinh_f64, tnk_f64, __builtin_sinh(a))
TNK_UNARY(tnk_cosh_f64, tnk_f64, __builtin_cosh(a))
TNK_UNARY(tnk_tanh_f64, tnk_f64, __builtin_tanh(a))
TNK_UNARY(tnk_asinh_f64, tnk_f64, __builtin_asinh(a))
TNK_UNARY(tnk_acosh_f64, tnk_f64, __builtin_acosh(a))
TNK_UNARY(tnk_atanh_f64, tnk_f64, __builtin_atanh(a))
TNK_UNARY(tnk_erf_f64, tnk_f64, __builtin_erf(a))
TNK_UNARY(tnk_erfc_f64, tnk_f64, __builtin_erfc(a))
/* A C compiler that saw a constant operand would use another formula than eager code does. */
TNK_PLAIN tnk_f64 tnk_pow_f64(tnk_f64 a, tnk_f64 b) {
    if (b == 2) return a * a;
    volatile tnk_f64 base = a, exponent = b;
    return __builtin_pow(base, exponent);
}
TNK_BINARY(tnk_atan2_f64, tnk_f64, __builtin_atan2(a, b))

TNK_PLAIN tnk_f64 tnk_logistic_f64(tnk_f64 x) {
    tnk_f64 decay = __builtin_exp(-__builtin_fabs(x));
    return (x < 0 ? decay : 1) / (1 + decay);
}

/* Plain lgamma writes the sign to a global variable. */
TNK_PLAIN tnk_f64 tnk_lgamma_f64(tnk_f64 x) {
    extern double lgamma_r(double, int *); // NOLINT(readability-redundant-declaration)
    int sign;
    return lgamma_r(x, &sign);
}

/* A closed form that is right to 3 digits, then Halley's method, which triples them. */
TNK_PLAIN tnk_f64 tnk_erf_inv_f64(tnk_f64 x) {
    const tnk_f64 half_root_pi = 0.886226925452758, shape = 0.147;
    tnk_f64 a = __builtin_fabs(x);
    if (a < 1e-9) return x * half_root_pi;
    if (a == 1) return x * __builtin_inf();
    tnk_f64 w = -__builtin_log1p(-a * a), middle = 2 / (TNK_PI * shape) - w / 2;
    tnk_f64 y = __builtin_sqrt(w / shape / (__builtin_sqrt(middle * middle + w / shape) + middle));
    for (int round = 0; round < 3; round++) {
        tnk_f64 excess = a < 0.5 ? __builtin_erf(y) - a : (1 - a) - __builtin_erfc(y);
        tnk_f64 step = excess * half_root_pi * __builtin_exp(y * y);
        y -= step / (1 + y * step);
    }
    return __builtin_copysign(y, x);
}

/* The Bernoulli numbers B(2), B(4), ... */
enum { TNK_BERNOULLI_COUNT = 8 };
static const tnk_f64 tnk_bernoulli[TNK_BERNOULLI_COUNT] __attribute__((unused)) = {
    1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510};

/* Reflects a negative x, steps up to 12, and uses the asymptotic series there. The poles give NaN, as in XLA. */
TNK_PLAIN tnk_f64 tnk_digamma_f64(tnk_f64 x) {
    tnk_f64 sum = 0;
    if (x <= 0) {
        if (x == __builtin_floor(x)) return __builtin_nan("");
        sum = -TNK_PI / __builtin_tan(TNK_PI * (x - __builtin_rint(x)));
        x = 1 - x;
    }
    while (x < 12) sum -= 1 / x++;
    tnk_f64 series = 0;
    for (int k = TNK_BERNOULLI_COUNT; k > 0; k--) series = (series + tnk_bernoulli[k - 1] / (2 * k)) / (x * x);
    return sum + (__builtin_log(x) - 0.5 / x - series);
}

/* The sum of (q + k)^-s for a positive q: 16 terms directly, and the rest by Euler and Maclaurin's formula. */
TNK_PLAIN tnk_f64 tnk_zeta_series(tnk_f64 s, tnk_f64 q) {
    enum { DIRECT = 16 };
    tnk_f64 edge = q + DIRECT, power = __builtin_pow(edge, -s);
    tnk_f64 sum = __builtin_pow(edge, 1 - s) / (s - 1) + power / 2, factor = power * s / (2 * edge);
    for (int k = 1; k <= TNK_BERNOULLI_COUNT && power > 0; k++) {
        sum += tnk_bernoulli[k - 1] * factor;
        factor *= (s + 2 * k - 1) / ((2 * k + 1) * edge) * (s + 2 * k) / ((2 * k + 2) * edge);
    }
    for (int k = DIRECT - 1; k >= 0; k--) sum += __builtin_pow(q + k, -s);
    return sum;
}

/* Hurwitz's zeta function. The terms with a negative base are a difference of two series, however many they are. */
TNK_PLAIN tnk_f64 tnk_zeta_f64(tnk_f64 s, tnk_f64 q) {
    if (s == 1) return __builtin_inf();
    if (!(s > 1) || (q <= 0 && s != __builtin_floor(s))) return __builtin_nan("");
    if (!(q <= 0)) return tnk_zeta_series(s, q);
    bool even = __builtin_fmod(s, 2) == 0;
    if (q == __builtin_floor(q)) return even ? __builtin_inf() : __builtin_nan("");
    tnk_f64 negative_terms = tnk_zeta_series(s, __builtin_ceil(q) - q) - tnk_zeta_series(s, 1 - q);
    return tnk_zeta_series(s, q - __builtin_floor(q)) + (even ? negative_terms : -negative_terms);
}

TNK_PLAIN tnk_f64 tnk_polygamma_f64(tnk_f64 order, tnk_f64 x) {
    if (order == 0) return tnk_digamma_f64(x);
    if (order < 0 || order != __builtin_floor(order)) return __builtin_nan("");
    tnk_f64 magnitude = __builtin_tgamma(order + 1) * tnk_zeta_f64(order + 1, x);
    return __builtin_fmod(order, 2) == 0 ? -magnitude : magnitude;
}

/* exp(-|x|) I1(x): the power series up to 20, where the asymptotic series reaches full precision. */
TNK_PLAIN tnk_f64 tnk_bessel_i1e_f64(tnk_f64 x) {
    tnk_f64 a = __builtin_fabs(x), sum = 1, term = 1;
    bool near = a < 20;
    for (int k = 1; k < 64 && __builtin_fabs(term) > 1e-17 * sum; k++) {
        term *= near ? a * a / (4 * k * (k + 1)) : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * a);
        sum += term;
    }
    tnk_f64 scale = near ? __builtin_exp(-a) * a / 2 : 0.3989422804014327 / __builtin_sqrt(a);
    return __builtin_copysign(sum * scale, x);
}

TNK_UNARY(tnk_asin_f32, tnk_f32, tnk_asin_f64(a))
TNK_UNARY(tnk_acos_f32, tnk_f32, tnk_acos_f64(a))
TNK_UNARY(tnk_sinh_f32, tnk_f32, tnk_sinh_f64(a))
TNK_UNARY(tnk_cosh_f32, tnk_f32, tnk_cosh_f64(a))
TNK_UNARY(tnk_asinh_f32, tnk_f32, tnk_asinh_f64(a))
TNK_UNARY(tnk_acosh_f32, tnk_f32, tnk_acosh_f64(a))
TNK_UNARY(tnk_atanh_f32, tnk_f32, tnk_atanh_f64(a))
TNK_UNARY(tnk_lgamma_f32, tnk_f32, tnk_lgamma_f64(a))
TNK_UNARY(tnk_digamma_f32, tnk_f32, tnk_digamma_f64(a))
TNK_UNARY(tnk_bessel_i1e_f32, tnk_f32, tnk_bessel_i1e_f64(a))
TNK_BINARY(tnk_zeta_f32, tnk_f32, tnk_zeta_f64(a, b))
TNK_BINARY(tnk_polygamma_f32, tnk_f32, tnk_polygamma_f64(a, b))

#endif

/* The real functions that the vector IR calls, for rare operands or for want of a vector form. They compute in f64,
 * with the C library where it has the function. This file is also pasted into printed C, so it stands alone. */
#ifndef TENON_KERNELS_MATH_REAL_ROUTINES_H
#define TENON_KERNELS_MATH_REAL_ROUTINES_H

#include <stdbool.h>
#include <stdint.h>

/* Plain lgamma writes the sign to a global variable. */
static inline double tnk_lgamma(double x) {
    extern double lgamma_r(double, int *); // NOLINT(readability-redundant-declaration)
    int sign;
    return lgamma_r(x, &sign);
}

/* The Bernoulli numbers B(2), B(4), ... */
enum { TNK_BERNOULLI_COUNT = 8 };
static const double tnk_bernoulli[TNK_BERNOULLI_COUNT] __attribute__((unused)) = {
    1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510};

/* The sum of (q + k)^-s for a positive q: 16 terms directly, and the rest by Euler and Maclaurin's formula. */
static inline double tnk_zeta_series(double s, double q) {
    enum { DIRECT = 16 };
    double edge = q + DIRECT, power = __builtin_pow(edge, -s);
    double sum = __builtin_pow(edge, 1 - s) / (s - 1) + power / 2, factor = power * s / (2 * edge);
    for (int k = 1; k <= TNK_BERNOULLI_COUNT && power > 0; k++) {
        sum += tnk_bernoulli[k - 1] * factor;
        factor *= (s + 2 * k - 1) / ((2 * k + 1) * edge) * (s + 2 * k) / ((2 * k + 2) * edge);
    }
    for (int k = DIRECT - 1; k >= 0; k--) sum += __builtin_pow(q + k, -s);
    return sum;
}

/* Hurwitz's zeta function. The terms with a negative base are a difference of two series, however many they are. */
static inline double tnk_zeta(double s, double q) {
    if (s == 1) return __builtin_inf();
    if (!(s > 1) || (q <= 0 && s != __builtin_floor(s))) return __builtin_nan("");
    if (!(q <= 0)) return tnk_zeta_series(s, q);
    bool even = __builtin_fmod(s, 2) == 0;
    if (q == __builtin_floor(q)) return even ? __builtin_inf() : __builtin_nan("");
    double negative_terms = tnk_zeta_series(s, __builtin_ceil(q) - q) - tnk_zeta_series(s, 1 - q);
    return tnk_zeta_series(s, q - __builtin_floor(q)) + (even ? negative_terms : -negative_terms);
}

/* From the first order on. */
static inline double tnk_polygamma(double order, double x) {
    if (order < 1 || order != __builtin_floor(order)) return __builtin_nan("");
    double magnitude = __builtin_tgamma(order + 1) * tnk_zeta(order + 1, x);
    return __builtin_fmod(order, 2) == 0 ? -magnitude : magnitude;
}

/* `lanes` has `count` of each operand, and the results replace the first. It is read as volatile because a C compiler
 * that saw a constant there might use another formula than eager code does. */
#define TNK_REAL_ROUTINE(name, ...)                                                                                    \
    static inline void tnk_real_##name(double *lanes, int64_t count) {                                                 \
        for (volatile double *lane = lanes; lane < lanes + count; lane++) *lane = __VA_ARGS__;                         \
    }
#define TNK_REAL_UNARY(name, function) TNK_REAL_ROUTINE(name, function(lane[0]))
#define TNK_REAL_BINARY(name, function) TNK_REAL_ROUTINE(name, function(lane[0], lane[count]))

TNK_REAL_UNARY(sin, __builtin_sin)
TNK_REAL_UNARY(cos, __builtin_cos)
TNK_REAL_UNARY(tan, __builtin_tan)
TNK_REAL_UNARY(lgamma, tnk_lgamma)
TNK_REAL_BINARY(zeta, tnk_zeta)
TNK_REAL_BINARY(polygamma, tnk_polygamma)

#endif

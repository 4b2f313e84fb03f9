/* Functions that the C library lacks, in long double, by their series and by iteration. */
#ifndef TENON_TESTS_MATH_REFERENCES_H
#define TENON_TESTS_MATH_REFERENCES_H

#include <math.h>

/* Newton's method on the logarithm of erfc, or near zero on erf, converges from these starts. */
static inline long double erf_inv_reference(long double x) {
    long double a = fabsl(x), y = a < 0.5 ? 0 : sqrtl(-logl(1 - a));
    if (!(a < 1)) return a == 1 ? x * INFINITY : NAN;
    for (long double step = 1; fabsl(step) > 1e-12L * y; y -= step)
        step = (a < 0.5 ? erfl(y) - a : logl((1 - a) / erfcl(y)) * erfcl(y)) * expl(y * y) / M_2_SQRTPIl;
    return copysignl(y, x);
}

static inline long double digamma_reference(long double x) {
    if (x <= 0) return x == floorl(x) ? NAN : digamma_reference(1 - x) - M_PIl / tanl(M_PIl * (x - rintl(x)));
    long double sum = 0;
    while (x < 200) sum += 1 / x++;
    long double t = 1 / (x * x);
    return logl(x) - sum - 0.5 / x - t * (1.0L / 12 - t * (1.0L / 120 - t / 252));
}

static inline long double bessel_i1e_reference(long double x) {
    long double a = fabsl(x), sum = 1, term = 1;
    for (int k = 1; fabsl(term) > 1e-21L * sum; k++, sum += term)
        term *= a < 40 ? a * a / (4 * k * (k + 1)) : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * a);
    return copysignl(sum * (a < 40 ? expl(-a) * a / 2 : 1 / sqrtl(2 * M_PIl * a)), x);
}

/* For s above 1 and a positive q. */
static inline long double zeta_reference(long double s, long double q) {
    enum { TERMS = 400 };
    long double edge = q + TERMS, t = 1 / (edge * edge);
    long double curve = 1 - (s + 1) * (s + 2) * t / 60 * (1 - (s + 3) * (s + 4) * t / 42);
    long double sum = powl(edge, -s) * (edge / (s - 1) + 0.5 + s / (12 * edge) * curve);
    for (int k = TERMS - 1; k >= 0; k--) sum += powl(q + k, -s);
    return sum;
}

#endif

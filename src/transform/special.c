/* The two derivatives of special functions that no primitive gives. Both are built from differentiable operations, so
 * they have derivatives in turn. */
#include <math.h>

#include "transform/rules.h"

static tn_value widened(tn_value x) { return op_convert(x, dtypes[shape_of(x)->dtype].compute); }

/* With u = cos(angle) - 1, the slope is the mean of u (1 + u) exp(|x| u) over angles from 0 to pi. The midpoint rule
 * converges geometrically on it, once the range is cut to where the exponential is above 1e-17. */
tn_value bessel_i1e_slope(tn_value x) {
    enum { POINTS = 24 };
    const double widths_kept = 14;
    tn_value size = op_unary(PRIM_ABS, widened(x)), sum = ABSENT;
    tn_value width = op_unary(PRIM_RSQRT, op_unary(PRIM_STOP_GRADIENT, size));
    tn_value range = with_number(PRIM_MIN, scaled(width, widths_kept), M_PI);
    for (int point = 0; point < POINTS; point++) {
        tn_value half_sine = op_unary(PRIM_SIN, scaled(range, (point + 0.5) / (2 * POINTS)));
        tn_value u = scaled(times(half_sine, half_sine), -2);
        sum = plus(sum, times(times(u, with_number(PRIM_ADD, u, 1)), op_unary(PRIM_EXP, times(size, u))));
    }
    return op_convert(times(sum, scaled(range, 1 / (M_PI * POINTS))), shape_of(x)->dtype);
}

/* The Hurwitz zeta function by the Euler-Maclaurin formula. */
static Values zeta_series(Values arguments, const void *unused) {
    (void)unused;
    enum { DIRECT_TERMS = 12 };
    /* B(2k) / (2k)! */
    static const double corrections[] = {1 / 12.0,       -1 / 720.0,          1 / 30240.0,      -1 / 1209600.0,
                                         1 / 47900160.0, -691 / 1307674368e3, 1 / 74724249600.0};
    tn_value exponent = arguments.at[0], base = arguments.at[1], sum = ABSENT;
    for (int term = 0; term < DIRECT_TERMS; term++) {
        sum = plus(sum, op_binary(PRIM_POW, base, negated(exponent)));
        base = with_number(PRIM_ADD, base, 1);
    }
    tn_value tail = with_number(PRIM_ADD, over(base, with_number(PRIM_SUB, exponent, 1)), 0.5);
    tn_value rising = over(exponent, base);
    for (int k = 0; k < COUNT_OF(corrections); k++) {
        tail = plus(tail, scaled(rising, corrections[k]));
        for (int next = 1; next <= 2; next++)
            rising = times(rising, over(with_number(PRIM_ADD, exponent, 2 * k + next), base));
    }
    return VALUES(plus(sum, times(tail, op_binary(PRIM_POW, base, negated(exponent)))));
}

tn_value zeta_slope_in_exponent(tn_value exponent, tn_value offset) {
    tn_value wide = widened(exponent);
    Duals arguments = {VALUES(wide, widened(offset)), VALUES(op_full_like(wide, 1), ABSENT)};
    return op_convert(values_at(forward_run(false, arguments, zeta_series, NULL).tangents, 0),
                      shape_of(exponent)->dtype);
}

/* The hyperbolic sine and cosine, and the inverse functions. For an f32 result, f64 has the bits and the range for the
 * plain formulas. */
#include "codegen/math/transcendental.h"

/* With a = n ln 2 + r, by the addition theorems. Nothing cancels where n is 0. */
static SineAndCosine of_magnitude(Precision precision, Inst *a, bool may_overflow) {
    const double rounder = F64_ROUNDER + 1022; /* for half of 2^n */
    Inst *rounded = add_multiple(a, M_LOG2E, vir_real(a, rounder)), *n = minus(rounded, rounder);
    Inst *r = precision == FOR_F32 ? add_multiple(n, -M_LN2, a)
                                   : add_multiple(n, -F64_LN2_LOW, add_multiple(n, -F64_LN2_HIGH, a));
    Inst *square = squared(r);
    Inst *p = precision == FOR_F32 ? HORNER(square, 0.1666666675048639, 0.008333289981643252, 0.00019904368643757674)
                                   : POLYNOMIAL(square, 0.16666666666666677, 0.008333333333321497,
                                                0.00019841269886352743, 2.7557244052393686e-06, 2.5109074691213706e-08);
    Inst *q = precision == FOR_F32 ? HORNER(square, 0.500000007547517, 0.04166627632943179, 0.0013945696593310574)
                                   : POLYNOMIAL(square, 0.5000000000000012, 0.041666666666519726, 0.0013888888945938586,
                                                2.48014910017946e-05, 2.763092100731967e-07);
    Inst *odd = vir_fma(p, vir_mul(square, r), r);

    /* From 2^64 on, 2^-n does not count, and the rest of the power is a factor of the result. */
    Inst *limited = may_overflow ? at_most(rounder + 64, rounded) : rounded, *up = f64_power_of_two(limited);
    Inst *down = as_f64(vir_sub(vir_as_integer(vir_bits(up, (uint64_t)2 * 1022 << 52)), vir_as_integer(up)));
    Inst *sine = vir_sub(up, down), *cosine = vir_add(up, down);
    if (precision == FOR_F32) {
        Inst *even = vir_fma(q, square, vir_real(a, 1));
        return (SineAndCosine){vir_fma(cosine, odd, vir_mul(sine, even)), vir_fma(sine, odd, vir_mul(cosine, even))};
    }
    Inst *rise = vir_mul(q, square);
    SineAndCosine sum = {vir_add(sine, vir_fma(cosine, odd, vir_mul(sine, rise))),
                         vir_add(cosine, vir_fma(sine, odd, vir_mul(cosine, rise)))};
    if (!may_overflow) return sum;
    Inst *factor = f64_power_of_two(add_bits(vir_sub(vir_as_integer(rounded), vir_as_integer(limited)), 1023));
    return (SineAndCosine){vir_mul(sum.sine, factor), vir_mul(sum.cosine, factor)};
}

SineAndCosine wide_sinh_and_cosh(Precision precision, Inst *x) {
    SineAndCosine both = of_magnitude(precision, magnitude(x), false);
    return (SineAndCosine){times_sign(both.sine, x), both.cosine};
}

static SineAndCosine of_any(Operands in) {
    Precision precision = precision_of(in.dtype);
    Inst *a = widened(at_most(precision == FOR_F64 ? 711 : 90, magnitude(in.a)));
    return of_magnitude(precision, a, precision == FOR_F64);
}

Inst *wide_sinh(Operands in) { return times_sign(rounded_like(of_any(in).sine, in.a), in.a); }
Inst *wide_cosh(Operands in) { return rounded_like(of_any(in).cosine, in.a); }

/* Below this, an odd function with slope 1 is its operand to 35 bits. Above, 1 + x keeps as many bits of x. */
static Inst *is_slight(Inst *a) { return is_below(a, 0x1p-17); }

/* a + sqrt(a^2 + 1) - 1 */
static Inst *asinh_excess(Inst *a) { return vir_add(a, vir_div(squared(a), plus(vir_sqrt(plus(squared(a), 1)), 1))); }

static Inst *short_asinh(Inst *a) {
    return wide_log_of_normal(FOR_F32, vir_add(a, vir_sqrt(vir_fma(a, a, vir_real(a, 1)))), NULL);
}

Inst *wide_moderate_asinh(Precision precision, Inst *x) {
    Inst *a = magnitude(x);
    if (precision == FOR_F32) return vir_select(is_slight(a), x, times_sign(short_asinh(a), x));
    Inst *excess = asinh_excess(a);
    return times_sign(wide_log_of_normal(FOR_F64, plus(excess, 1), excess), x);
}

/* log(1 + excess), which is log(2 a) where a is so large that its square might overflow. */
static Inst *f64_area(Inst *a, Inst *excess) {
    Inst *is_large = is_above(a, 0x1p60);
    return vir_add(f64_log1p(f64_operand(vir_select(is_large, a, excess))), value_where(is_large, M_LN2, a));
}

Inst *wide_asinh(Operands in) {
    Inst *a = magnitude(in.a);
    if (in.dtype == TN_F64) return times_sign(f64_area(a, asinh_excess(a)), in.a);
    Inst *is_usual = vir_and(vir_not(is_slight(a)), is_below(a, INFINITY));
    return times_sign(vir_select(is_usual, rounded_like(short_asinh(widened(a)), a), a), in.a);
}

Inst *wide_acosh(Operands in) {
    Inst *x = widened(in.a), *area;
    if (in.dtype == TN_F64) {
        Inst *past = minus(x, 1);
        area = f64_area(x, vir_add(past, vir_sqrt(vir_fma(past, past, vir_add(past, past)))));
    } else {
        area = wide_log_of_normal(FOR_F32, vir_add(x, vir_sqrt(vir_fma(x, x, vir_real(x, -1)))), NULL);
        area = vir_select(is_below(in.a, INFINITY), rounded_like(area, in.a), in.a);
    }
    return replace_where(is_below(in.a, 1), NAN, area);
}

/* Half the logarithm of (1 + a) / (1 - a). */
Inst *wide_atanh(Operands in) {
    Inst *a = magnitude(in.a), *area;
    if (in.dtype == TN_F64) {
        Inst *twice = vir_add(a, a);
        area = times(f64_log1p(f64_operand(vir_add(twice, vir_div(vir_mul(twice, a), taken_from(1, a))))), 0.5);
    } else {
        area = wide_log_of_normal(FOR_F32, vir_div(plus(widened(a), 1), taken_from(1, widened(a))), NULL);
        area = vir_select(vir_and(vir_not(is_slight(a)), is_below(a, 1)), times(rounded_like(area, a), 0.5), a);
        area = replace_where(equals(a, 1), INFINITY, area);
    }
    return times_sign(replace_where(is_above(a, 1), NAN, area), in.a);
}

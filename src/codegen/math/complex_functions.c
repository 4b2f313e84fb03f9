/* The transcendental functions of complex numbers, from real ones in f64. The formulas keep the signs of zeros, and so
 * the branch cuts of C's Annex G. Infinities, NaNs and operands near the ends of the range are left to the routines. */
#include "codegen/math/complex_parts.h"
#include "codegen/math/transcendental.h"

/* A formula's value, and where it does not hold. */
typedef struct {
    Complex z;
    Inst *is_rare;
} Attempt;
typedef Attempt Formula(Precision precision, Complex z);

static Complex by_formula(ComplexOperands in, Formula *formula) {
    Attempt attempt = formula(precision_of(in.dtype), with_parts(in.a, LANE_F64));
    return unless_rare(in, attempt.is_rare, attempt.z);
}

static Complex swapped(Complex z) { return (Complex){z.im, z.re}; }

/* A circular function from its hyperbolic one, or the reverse, where both are odd. */
static Complex by_swapped_formula(ComplexOperands in, Formula *formula) {
    Attempt attempt = formula(precision_of(in.dtype), swapped(with_parts(in.a, LANE_F64)));
    return unless_rare(in, attempt.is_rare, swapped(attempt.z));
}

static Complex scaled(Complex z, Inst *factor) { return (Complex){vir_mul(z.re, factor), vir_mul(z.im, factor)}; }
static Inst *norm(Complex z) { return vir_fma(z.re, z.re, squared(z.im)); }

/* Exponentials */

/* Whether the square of exp(z) might leave the range. */
static Inst *is_far_out(Complex z) {
    return vir_or(vir_not(is_below(magnitude(z.re), 350)), vir_or(is_huge_angle(z.im), is_nan(z.im)));
}

static Complex on_unit_circle(Precision precision, Inst *angle) {
    SineAndCosine both = wide_sin_and_cos(precision, angle);
    return (Complex){both.cosine, both.sine};
}

/* A very negative real part is common in masks and decays, and the real function takes it. */
static Attempt exp_of(Precision precision, Complex z) {
    Inst *size = precision == FOR_F64 ? f64_exp(f64_operand(z.re)) : wide_exp_less(FOR_F32, at_least(-700, z.re), 0);
    return (Attempt){scaled(on_unit_circle(precision, z.im), size), is_far_out((Complex){at_least(0, z.re), z.im})};
}

static Attempt exp2_of(Precision precision, Complex z) {
    Complex natural = scaled(z, vir_real(z.re, M_LN2));
    if (precision == FOR_F32) return exp_of(precision, natural);
    return (Attempt){scaled(on_unit_circle(precision, natural.im), f64_exp2(f64_operand(z.re))), is_far_out(natural)};
}

/* exp(x) cos(y) - 1 = expm1(x) cos(y) - sin^2(y) / (1 + cos(y)), which keeps its digits near zero. */
static Attempt expm1_of(Precision precision, Complex z) {
    Complex turn = on_unit_circle(precision, z.im);
    Inst *dip = vir_select(is_above(turn.re, 0), vir_div(squared(turn.im), plus(turn.re, 1)), taken_from(1, turn.re));
    Inst *re = vir_sub(vir_mul(wide_exp_less(precision, z.re, 1), turn.re), dip);
    return (Attempt){{re, vir_mul(wide_exp_less(precision, z.re, 0), turn.im)}, is_far_out(z)};
}

/* With g = exp(x) and u = exp(i y), it is g / (g + conj(u)). The sum cancels near the poles, so f32 takes all bits. */
static Attempt logistic_of(Precision precision, Complex z) {
    (void)precision;
    Inst *growth = wide_exp_less(FOR_F64, z.re, 0);
    Complex turn = on_unit_circle(FOR_F64, z.im), sum = {vir_add(growth, turn.re), turn.im};
    Inst *size = norm(sum);
    return (Attempt){{vir_div(vir_mul(growth, sum.re), size), vir_div(vir_mul(growth, sum.im), size)}, is_far_out(z)};
}

static Attempt sinh_of(Precision precision, Complex z) {
    SineAndCosine x = wide_sinh_and_cosh(precision, z.re), y = wide_sin_and_cos(precision, z.im);
    return (Attempt){{vir_mul(x.sine, y.cosine), vir_mul(x.cosine, y.sine)}, is_far_out(z)};
}

static Attempt cosh_of(Precision precision, Complex z) {
    SineAndCosine x = wide_sinh_and_cosh(precision, z.re), y = wide_sin_and_cos(precision, z.im);
    return (Attempt){{vir_mul(x.cosine, y.cosine), vir_mul(x.sine, y.sine)}, is_far_out(z)};
}

static Attempt cos_of(Precision precision, Complex z) { return cosh_of(precision, (Complex){negated(z.im), z.re}); }

/* The denominator is a sum of squares, so nothing cancels near the poles. */
static Attempt tanh_of(Precision precision, Complex z) {
    SineAndCosine x = wide_sinh_and_cosh(precision, z.re), y = wide_sin_and_cos(precision, z.im);
    Inst *size = norm((Complex){x.sine, y.cosine});
    Inst *re = vir_select(is_above(magnitude(z.re), 20), times_sign(vir_real(size, 1), z.re),
                          vir_div(vir_mul(x.sine, x.cosine), size));
    return (Attempt){{re, vir_div(vir_mul(y.sine, y.cosine), size)}, is_far_out(z)};
}

Complex complex_exp(ComplexOperands in) { return by_formula(in, exp_of); }
Complex complex_exp2(ComplexOperands in) { return by_formula(in, exp2_of); }
Complex complex_expm1(ComplexOperands in) { return by_formula(in, expm1_of); }
Complex complex_logistic(ComplexOperands in) { return by_formula(in, logistic_of); }
Complex complex_sinh(ComplexOperands in) { return by_formula(in, sinh_of); }
Complex complex_cosh(ComplexOperands in) { return by_formula(in, cosh_of); }
Complex complex_tanh(ComplexOperands in) { return by_formula(in, tanh_of); }
Complex complex_sin(ComplexOperands in) { return by_swapped_formula(in, sinh_of); }
Complex complex_cos(ComplexOperands in) { return by_formula(in, cos_of); }
Complex complex_tan(ComplexOperands in) { return by_swapped_formula(in, tanh_of); }

/* Logarithms and roots */

static Inst *has_extreme_size(Complex z) {
    Inst *size = vir_add(magnitude(z.re), magnitude(z.im));
    return vir_or(is_extreme(size), is_nan(size));
}

/* In base 2 or e. `excess` is the norm less 1. */
static Attempt logarithm(Precision precision, Complex z, Inst *excess, bool is_binary) {
    Inst *size = norm(z), *angle = wide_angle_of(precision, z.im, z.re);
    Logarithm parts = wide_log_split(precision, size, excess);
    Inst *twice = is_binary ? add_multiple(parts.rest, M_LOG2E, parts.n) : add_multiple(parts.n, M_LN2, parts.rest);
    return (Attempt){
        {replace_where(equals(size, 0), -INFINITY, times(twice, 0.5)), is_binary ? times(angle, M_LOG2E) : angle},
        has_extreme_size(z)};
}

static Inst *norm_less_one(Complex z) {
    Inst *longer = vir_larger(magnitude(z.re), magnitude(z.im)),
         *shorter = vir_smaller(magnitude(z.re), magnitude(z.im));
    return vir_fma_exact(shorter, shorter, vir_fma_exact(longer, longer, vir_real(longer, -1)));
}

static Attempt log_of(Precision precision, Complex z) { return logarithm(precision, z, norm_less_one(z), false); }
static Attempt log2_of(Precision precision, Complex z) { return logarithm(precision, z, norm_less_one(z), true); }

static Attempt log1p_of(Precision precision, Complex z) {
    Inst *excess = vir_fma_exact(z.re, z.re, vir_fma_exact(z.im, z.im, vir_add(z.re, z.re)));
    return logarithm(precision, (Complex){plus(z.re, 1), z.im}, excess, false);
}

/* The larger part is a sum of positive terms, and the smaller follows from it. */
static Attempt sqrt_of(Precision precision, Complex z) {
    (void)precision;
    Inst *larger = vir_sqrt(times(vir_add(vir_sqrt(norm(z)), magnitude(z.re)), 0.5));
    Inst *smaller = vir_and(vir_div(magnitude(z.im), vir_add(larger, larger)), is_above(larger, 0));
    Complex root = chosen(is_below(z.re, 0), (Complex){smaller, larger}, (Complex){larger, smaller});
    return (Attempt){{root.re, times_sign(root.im, z.im)}, has_extreme_size(z)};
}

static Attempt rsqrt_of(Precision precision, Complex z) {
    Attempt root = sqrt_of(precision, z);
    Inst *size = vir_sqrt(norm(z));
    return (Attempt){{vir_div(root.z.re, size), vir_div(taken_from(0, root.z.im), size)},
                     vir_or(root.is_rare, equals(size, 0))};
}

Complex complex_log(ComplexOperands in) { return by_formula(in, log_of); }
Complex complex_log2(ComplexOperands in) { return by_formula(in, log2_of); }
Complex complex_log1p(ComplexOperands in) { return by_formula(in, log1p_of); }
Complex complex_sqrt(ComplexOperands in) { return by_formula(in, sqrt_of); }
Complex complex_rsqrt(ComplexOperands in) { return by_formula(in, rsqrt_of); }

/* The exponent magnifies the logarithm's error, so f32 takes all its bits. Adding zero leaves 1 a positive zero. */
Complex complex_pow(ComplexOperands in) {
    Attempt base = log_of(FOR_F64, with_parts(in.a, LANE_F64));
    Complex product = complex_mul((ComplexOperands){.a = base.z, .b = with_parts(in.b, LANE_F64)});
    Attempt power = exp_of(precision_of(in.dtype), (Complex){product.re, plus(product.im, 0)});
    return unless_rare(in, vir_or(base.is_rare, power.is_rare), power.z);
}

/* Inverse functions, by Kahan's formulas in the roots of 1 - z and 1 + z */

typedef struct {
    Complex below, above;
    Inst *area, *is_rare; /* the area is the imaginary part of the arcsine */
} Roots;

static Roots roots_around(Precision precision, Complex z) {
    Attempt below = sqrt_of(precision, (Complex){taken_from(1, z.re), negated(z.im)});
    Attempt above = sqrt_of(precision, (Complex){plus(z.re, 1), z.im});
    Inst *sine = vir_sub(vir_mul(below.z.re, above.z.im), vir_mul(below.z.im, above.z.re));
    return (Roots){below.z, above.z, wide_moderate_asinh(precision, sine), vir_or(below.is_rare, above.is_rare)};
}

static Attempt asin_of(Precision precision, Complex z) {
    Roots roots = roots_around(precision, z);
    Inst *cosine = vir_sub(vir_mul(roots.below.re, roots.above.re), vir_mul(roots.below.im, roots.above.im));
    return (Attempt){{wide_angle_of(precision, z.re, cosine), roots.area}, roots.is_rare};
}

static Attempt acos_of(Precision precision, Complex z) {
    Roots roots = roots_around(precision, z);
    return (Attempt){{times(wide_angle_of(precision, roots.below.re, roots.above.re), 2), negated(roots.area)},
                     roots.is_rare};
}

static Attempt acosh_of(Precision precision, Complex z) {
    Attempt arc = acos_of(precision, z);
    return (Attempt){{magnitude(arc.z.im), times_sign(arc.z.re, z.im)}, arc.is_rare};
}

/* Half the logarithm of (1 + z) / (1 - z), for the z on the right of the two that differ in the real part's sign. */
static Attempt atanh_of(Precision precision, Complex z) {
    Inst *x = magnitude(z.re);
    Complex gap = {taken_from(1, x), z.im};
    Inst *size = norm(gap), *excess = vir_div(times(x, 4), size);
    Inst *re = times(wide_log_of_normal(precision, plus(excess, 1), excess), 0.25);
    Inst *angle = wide_angle_of(precision, vir_add(z.im, z.im), vir_sub(vir_mul(gap.re, plus(x, 1)), squared(z.im)));
    return (Attempt){{times_sign(re, z.re), times(angle, 0.5)}, vir_or(has_extreme_size(gap), equals(size, 0))};
}

Complex complex_asin(ComplexOperands in) { return by_formula(in, asin_of); }
Complex complex_acos(ComplexOperands in) { return by_formula(in, acos_of); }
Complex complex_atan(ComplexOperands in) { return by_swapped_formula(in, atanh_of); }
Complex complex_asinh(ComplexOperands in) { return by_swapped_formula(in, asin_of); }
Complex complex_acosh(ComplexOperands in) { return by_formula(in, acosh_of); }
Complex complex_atanh(ComplexOperands in) { return by_formula(in, atanh_of); }

/* -i log((x + i y) / sqrt(x^2 + y^2)) */
Complex complex_atan2(ComplexOperands in) {
    Complex y = with_parts(in.a, LANE_F64), x = with_parts(in.b, LANE_F64);
    Complex first = complex_mul((ComplexOperands){.a = x, .b = x}),
            second = complex_mul((ComplexOperands){.a = y, .b = y});
    Attempt length = sqrt_of(FOR_F64, (Complex){vir_add(first.re, second.re), vir_add(first.im, second.im)});
    Complex point = {vir_sub(x.re, y.im), vir_add(x.im, y.re)}, conjugate = {length.z.re, negated(length.z.im)};
    Complex product = complex_mul((ComplexOperands){.a = point, .b = conjugate});
    Inst *size = norm(length.z);
    Attempt turn = log_of(precision_of(in.dtype), (Complex){vir_div(product.re, size), vir_div(product.im, size)});
    return unless_rare(in, vir_or(length.is_rare, turn.is_rare), (Complex){turn.z.im, negated(turn.z.re)});
}

/* The gamma function's relatives, and a Bessel function. */
#include "codegen/math/transcendental.h"

/* Up to here an operand steps to 2, and beyond it the asymptotic series hold. */
#define LAST_STEPPED 8.5

/* Gamma(a) is Gamma(2 + z), for |z| up to a half, times `product`, or where `divides` is set, over it. */
typedef struct {
    Inst *z, *divides, *product, *slope; /* the slope is the product's, by a */
} Steps;

static Steps steps_to_two(Inst *a) {
    Inst *whole = vir_round(a, VIR_TO_EVEN);
    Steps steps = {vir_sub(a, whole), is_below(whole, 2), vir_real(a, 1), vir_real(a, 0)};
    for (int step = 0; step < (int)LAST_STEPPED; step++) {
        Inst *is_taken = step < 2 ? is_below(whole, step + 1) : is_above(whole, step), *factor = plus(steps.z, step);
        steps.slope = vir_select(is_taken, vir_fma(steps.slope, factor, steps.product), steps.slope);
        steps.product = vir_select(is_taken, vir_mul(steps.product, factor), steps.product);
    }
    return steps;
}

/* Of pi x, or of that and a half turn. */
static SineAndCosine half_turns(Inst *x) {
    return wide_sin_and_cos(FOR_F64, times(vir_sub(x, vir_round(x, VIR_TO_EVEN)), M_PI));
}

static Inst *lgamma_of_magnitude(Inst *a) {
    Steps steps = steps_to_two(a);
    Inst *is_far = is_above(a, LAST_STEPPED), *logarithm = f64_log(f64_operand(vir_select(is_far, a, steps.product)));
    Inst *p = POLYNOMIAL(steps.z, 0.42278433509846713, 0.32246703342411326, -0.06735230105319694, 0.02058080842777743,
                         -0.0073855510287529486, 0.0028905103311645873, -0.001192753909286049, 0.0005096695126216898,
                         -0.00022315479781974057, 9.94577066263653e-05, -4.492587170709751e-05, 2.0505362264521255e-05,
                         -9.441409209827754e-06, 4.3856203684731824e-06, -2.034128913546145e-06, 9.180785435386399e-07,
                         -4.5193947388707347e-07, 2.8051021617198687e-07, -1.1595190543371841e-07);
    Inst *t = reciprocal_of(a),
         *series = POLYNOMIAL(squared(t), 0.08333333333333325, -0.002777777777574566, 0.0007936506678421316,
                              -0.0005952053812446052, 0.0008376310083975399, -0.0016650794885235392);
    Inst *rest = vir_fma(series, t, vir_real(a, 0.4189385332046727)); /* (log(2 pi) - 1) / 2 */
    return vir_select(is_far, vir_fma(minus(a, 0.5), minus(logarithm, 1), rest),
                      vir_fma(p, steps.z, times_sign(logarithm, steps.divides)));
}

/* A negative operand is reflected. Near the zeros there, which that would give few digits, the routine takes over. */
static Inst *lgamma_of(Operands in) {
    Inst *x = in.a, *a = magnitude(x), *usual = lgamma_of_magnitude(a), *is_negative = is_below(x, -0x1p-60);
    begin_where(is_negative);
    Inst *sine = f64_log(f64_operand(magnitude(vir_mul(times(a, M_1_PI), half_turns(x).sine))));
    Inst *reflected = replace_where(is_above(a, 0x1p52), INFINITY, negated(vir_add(sine, usual)));
    Inst *result = end_where(is_negative, reflected, usual);
    Inst *least = times(at_least(1, magnitude(usual)), in.dtype == TN_F64 ? 0.5 : 0x1p-16);
    Inst *cancels = vir_and(is_negative, vir_lt(magnitude(result), least));
    begin_rare(cancels);
    return end_where(cancels, float_by_routine(in), result);
}

/* The poles give NaN, as in XLA. */
static Inst *digamma_of(Operands in) {
    Inst *x = in.a, *reflects = vir_le(x, vir_real(x, 0)), *a = vir_select(reflects, taken_from(1, x), x);
    Steps steps = steps_to_two(a);
    Inst *p =
        POLYNOMIAL(steps.z, 0.42278433509846713, 0.6449340668482264, -0.20205690315959376, 0.08232323371114388,
                   -0.036927755143347785, 0.017343061984078336, -0.008349277385036505, 0.004077356209967915,
                   -0.002008392717069605, 0.0009945749034145639, -0.0004941904880347443, 0.00024608914385939023,
                   -0.00012269474186874665, 6.122905390076629e-05, -3.069791193930277e-05, 1.537183109138083e-05,
                   -7.257794904453445e-06, 3.5597483628236733e-06, -2.6059483257745013e-06, 1.3588454910915598e-06);
    Inst *is_far = is_above(a, LAST_STEPPED);
    Inst *result = vir_add(p, times_sign(vir_div(steps.slope, steps.product), steps.divides));
    begin_where(is_far);
    Inst *t = reciprocal_of(a),
         *series = POLYNOMIAL(squared(t), -0.08333333333332996, 0.008333333328359806, -0.003968251559360396,
                              0.004166131814466305, -0.007515401936019684, 0.017668814567198942);
    result = end_where(is_far, vir_fma(vir_fma(series, t, vir_real(t, -0.5)), t, f64_log(f64_operand(a))), result);
    begin_where(reflects);
    SineAndCosine angle = half_turns(x);
    Inst *reflected = add_multiple(vir_div(angle.cosine, angle.sine), -M_PI, result);
    return end_where(reflects, replace_where(equals(angle.sine, 0), NAN, reflected), result);
}

enum { DIRECT_TERMS = 16 };

/* The sum of (edge + k)^-s by Euler and Maclaurin's formula, over edge^(1 - s). */
static Inst *zeta_tail(Inst *s, Inst *edge) {
    static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                       5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
    Inst *t = reciprocal_of(edge), *series = vir_real(s, bernoulli[COUNT_OF(bernoulli) - 1]);
    for (int k = COUNT_OF(bernoulli) - 1; k > 0; k--) {
        Inst *ratio = vir_mul(vir_mul(plus(s, 2 * k - 1), plus(s, 2 * k)), squared(t));
        series = vir_fma(times(ratio, 1.0 / ((2 * k + 1) * (2 * k + 2))), series, vir_real(s, bernoulli[k - 1]));
    }
    return vir_fma(times(t, 0.5), vir_fma(vir_mul(s, t), series, vir_real(s, 1)), reciprocal_of(minus(s, 1)));
}

/* The sum of (q + k)^-s, from the smallest term. The loop's first turn stands for all beyond the direct terms. */
static Inst *zeta_series(Precision precision, Inst *s, Inst *q) {
    VirFunction *function = s->function;
    Inst *tail = zeta_tail(s, plus(q, DIRECT_TERMS)), *first_exponent = taken_from(1, s);
    vir_loop(function);
    Inst *turn = vir_phi(vir_i64(function, 0)), *k = vir_phi(vir_real(s, DIRECT_TERMS));
    Inst *exponent = vir_phi(first_exponent), *weight = vir_phi(tail), *before = vir_phi(vir_real(s, 0));
    Inst *base = vir_add(q, k), *power;
    if (precision == FOR_F64) power = f64_positive_power(base, exponent);
    else
        power = wide_exp_less(
            FOR_F32, at_most(700, at_least(-700, vir_mul(exponent, wide_log_of_normal(FOR_F32, base, NULL)))), 0);
    Inst *sum = vir_fma(power, weight, before);
    vir_exit_unless(vir_lt(turn, vir_i64(function, DIRECT_TERMS)));
    vir_phi_next(turn, add_bits(turn, 1));
    vir_phi_next(k, minus(k, 1));
    vir_phi_next(exponent, negated(s));
    vir_phi_next(weight, vir_real(s, 1));
    vir_phi_next(before, sum);
    vir_end(function);
    return sum;
}

/* The routines take the poles, a negative q, and an s whose factorial is out of reach. */
static Inst *has_series(Inst *s, Inst *q) {
    return vir_and(vir_and(is_above(s, 1), is_below(s, 64)), vir_and(is_above(q, 0), is_finite(q)));
}

static Inst *zeta_of(Operands in) {
    Inst *sum = zeta_series(precision_of(in.dtype), in.a, in.b), *is_rare = vir_not(has_series(in.a, in.b));
    begin_rare(is_rare);
    return end_where(is_rare, float_by_routine(in), sum);
}

/* (-1)^(n + 1) n! */
static Inst *signed_factorial(Inst *n) {
    vir_loop(n->function);
    Inst *product = vir_phi(vir_real(n, -1)), *factor = vir_phi(n), *is_left = is_above(factor, 0);
    vir_exit_unless(vir_any(is_left));
    vir_phi_next(product, vir_select(is_left, vir_mul(product, negated(factor)), product));
    vir_phi_next(factor, minus(factor, 1));
    vir_end(n->function);
    return product;
}

static Inst *polygamma_of(Operands in) {
    Inst *order = in.a, *s = plus(order, 1), *is_digamma = equals(order, 0);
    Inst *is_usual = vir_and(has_series(s, in.b), vir_eq(order, vir_round(order, VIR_DOWN)));
    Inst *sum = zeta_series(precision_of(in.dtype), s, in.b);
    Inst *result = vir_mul(signed_factorial(vir_and(order, is_usual)), sum);
    begin_where(is_digamma);
    result = end_where(is_digamma, digamma_of(f64_operand(in.b)), result);
    Inst *is_rare = vir_not(vir_or(is_usual, is_digamma));
    begin_rare(is_rare);
    return end_where(is_rare, float_by_routine(in), result);
}

/* exp(-|x|) I1(x). Up to 12, I1(a) / a is a polynomial in a^2. Beyond, the result times sqrt(a) is one in 1 / a. */
static Inst *bessel_i1e_of(Operands in) {
    Inst *a = magnitude(in.a), *is_far = is_above(a, 12);
    Inst *p = POLYNOMIAL(squared(a), 0.5, 0.06250000000000001, 0.002604166666666644, 5.425347222223406e-05,
                         6.781684027748403e-07, 5.651403356896304e-09, 3.363930565646063e-11, 1.5017547404635873e-13,
                         5.214425185576622e-16, 1.4484544689315405e-18, 3.2918743201000943e-21, 6.2357333552556035e-24,
                         9.979273787568622e-27, 1.3835157102017268e-29, 1.561745762111479e-32, 2.0317856279837427e-35,
                         5.7733598189967646e-39, 2.9434442421002075e-41);
    /* The square's rounding counts most near 12, where P's logarithm has about this slope. */
    if (in.dtype == TN_F64) p = vir_fma(p, times(exact_product(a, a).low, 0.04), p);
    Inst *near = vir_mul(a, vir_mul(p, wide_exp_less(precision_of(in.dtype), negated(a), 0)));
    begin_where(is_far);
    Inst *q = POLYNOMIAL(reciprocal_of(a), 0.3989422804014327, -0.14960335515069614, -0.04675104833472168,
                         -0.040907222172226934, -0.057515325179331944, -0.11191230020442808, -0.1838312313190715,
                         -5.071593156892581, 145.18380643817835, -3613.4565899259164, 61457.71724152137,
                         -720170.6459450484, 5492137.767606893, -24541745.07288346, 48242159.08939298);
    return times_sign(end_where(is_far, vir_div(q, vir_sqrt(a)), near), in.a);
}

static Inst *by_widening(Operands in, Inst *wide_b, RealMath *math) {
    return rounded_like(math((Operands){in.prim, in.dtype, widened(in.a), wide_b}), in.a);
}

Inst *wide_lgamma(Operands in) { return by_widening(in, NULL, lgamma_of); }
Inst *wide_digamma(Operands in) { return by_widening(in, NULL, digamma_of); }
Inst *wide_zeta(Operands in) { return by_widening(in, widened(in.b), zeta_of); }
Inst *wide_polygamma(Operands in) { return by_widening(in, widened(in.b), polygamma_of); }
Inst *wide_bessel_i1e(Operands in) { return by_widening(in, NULL, bessel_i1e_of); }

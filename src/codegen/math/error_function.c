/* The error function, its complement and its inverse. */
#include "codegen/math/transcendental.h"

/* erf(a) = 2 / sqrt(pi) a P(a^2) / Q(a^2) until that reaches 1. */
Inst *f32_erf(Operands in) {
    Inst *x = in.a, *square = at_most(16, squared(x)), *one = vir_real(x, 1);
    Inst *p = POLYNOMIAL(square, 0.16483161, 0.0451289, 0.0030099403, 0.00019702136);
    Inst *q = POLYNOMIAL(square, 0.49816567, 0.11118302, 0.014062864, 0.001001258, 2.2586632e-05, -1.10339585e-07);
    Inst *ratio = vir_div(vir_fma(p, square, one), vir_fma(q, square, one));
    return times_sign(at_most(1, vir_mul(times(magnitude(x), M_2_SQRTPI), ratio)), x);
}

/* Below 1, erf(a) / a is a polynomial in a^2. */
static Inst *f64_erf_of_small(Inst *a) {
    Inst *excess =
        POLYNOMIAL(squared(a), 0.12837916709551256, -0.3761263890318347, 0.11283791670943155, -0.026866170643008853,
                   0.005223977605540274, -0.000854832590914877, 0.00012055293120684955, -1.4924705483724844e-05,
                   1.644706472808886e-06, -1.620590035002091e-07, 1.3709517742522232e-08, -7.777212598956451e-10);
    return vir_fma(a, excess, a);
}

/* Beyond 1, the logarithm of erfc(a) is a polynomial in a. */
Inst *f64_erf(Operands in) {
    Inst *a = at_most(6, magnitude(in.a)), *near = f64_erf_of_small(a), *is_far = vir_ge(a, vir_real(a, 1));
    begin_where(is_far);
    Inst *logarithm =
        POLYNOMIAL(minus(a, 1), -1.8496055099332482, -2.6389675142347904, -0.8431072563586063, -0.04156109804289497,
                   0.010033825383799166, -0.001977902618657484, 0.00023732266496094296, 2.627741051863451e-05,
                   -2.7158262973798465e-05, 9.607755628773553e-06, -2.058619048549794e-06, 1.4200175830739585e-07,
                   9.80453735355186e-08, -5.224989461273121e-08, 1.4977746320680482e-08, -2.8788019227907187e-09,
                   3.7046146327855096e-10, -2.9015722184821985e-11, 1.04734172125836e-12);
    return times_sign(end_where(is_far, taken_from(1, f64_scaled_exp(logarithm, 1023, 0)), near), in.a);
}

/* erfc(a) = exp(-a^2) P(a) / Q(a). The square enters the remainder unrounded. The exponential and Q are both 2^96
 * times too large, which keeps the exponential normal. */
Inst *f32_erfc(Operands in) {
    const double large = 0x1p96;
    Inst *a = at_most(11.5, magnitude(in.a));
    F32Exponent parts = f32_exp_split(vir_mul(negated(a), a), 127 + 96);
    parts.rest = add_multiple(parts.n, -F32_LN2_LOW, vir_fma_exact(negated(a), a, times(parts.n, -F32_LN2_HIGH)));
    Inst *p = POLYNOMIAL(a, 1, 1.2364545, 0.7294523, 0.22815071, 0.032554492);
    Inst *q = POLYNOMIAL(a, large, large * 2.364834, large * 2.397874, large * 1.3213327, large * 0.40441358,
                         large * 0.057700615);
    Inst *tail = vir_div(vir_mul(f32_scaled_exp(parts, 0), p), q);
    return vir_select(is_below(in.a, 0), taken_from(2, tail), tail);
}

/* From a half on, erfc(a) = exp(-a^2) (1 + P(q)) / (1 + 2a) with q = (a - 4) / (a + 4). */
Inst *f64_erfc(Operands in) {
    Inst *a = at_most(28, magnitude(in.a)), *near = taken_from(1, f64_erf_of_small(in.a)), *is_far = is_above(a, 0.5);
    begin_where(is_far);
    Inst *p =
        POLYNOMIAL(vir_div(minus(a, 4), plus(a, 4)), 0.2329951186255525, -0.13962111684056253, 0.01537965210262046,
                   0.06809705425469366, -0.10103906603630566, 0.09373283499833118, -0.06633036581274504,
                   0.03716751553745207, -0.016197734046134945, 0.005031969982320787, -0.000757773405491556,
                   -0.0001992567497744132, 0.00015062234653133425, -2.4398861315416294e-05, -1.1224409276439662e-05,
                   5.7083832369727225e-06, 2.991272924928951e-07, -8.222236762176262e-07, 6.734604144100137e-08,
                   1.0543785764095731e-07, -1.2326995240708784e-08, -1.0402006971903927e-08);
    Inst *decay = f64_exp_of_pair(exact_product(negated(a), a));
    Inst *tail = vir_div(vir_fma(decay, p, decay), plus(vir_add(a, a), 1));
    return end_where(is_far, vir_select(is_below(in.a, 0), taken_from(2, tail), tail), near);
}

/* erf_inv(x) / x is a polynomial in w = -log(1 - x^2) while w < 5, and in the root of w beyond. */
Inst *f32_erf_inv(Operands in) {
    Inst *x = in.a;
    Inst *gap =
        vir_isa(x) == ISA_BASELINE ? vir_mul(taken_from(1, x), plus(x, 1)) : vir_fma(negated(x), x, vir_real(x, 1));
    Inst *w = negated(f32_log_of_normal(gap)), *is_tail = is_below(gap, 0.006737947);
    Inst *ratio = POLYNOMIAL(w, 0.88622683, 0.23201695, 0.011530619, -0.002295005, -0.000169816, 6.993879e-05,
                             -4.8827073e-06, -1.8174762e-07, 2.6057817e-08);
    begin_rare(is_tail);
    Inst *tail = POLYNOMIAL(minus(vir_sqrt(w), 3), 2.8329768, 1.0016742, 0.0094407, -0.0076226434, 0.0057314537,
                            -0.0036738217, 0.0013620101, 0.000101618316, -0.00020675534);
    tail = replace_where(is_below(gap, 0), NAN, replace_where(equals(gap, 0), INFINITY, tail));
    return vir_mul(x, end_where(is_tail, tail, ratio));
}

/* Likewise, on either side of w = 6.25. */
Inst *f64_erf_inv(Operands in) {
    Inst *x = in.a, *gap = vir_mul(taken_from(1, x), plus(x, 1)), *is_tail = is_below(gap, 0.0019304541362277093);
    Inst *w = negated(wide_log_of_normal(FOR_F64, gap, negated(squared(x))));
    Inst *ratio = POLYNOMIAL(
        minus(w, 3.125), 1.6536545626831027, 0.24015818242558823, -0.006033670871427705, -0.0007407025341536554,
        0.00018673420802415075, -1.3882523396546929e-05, -1.3654691843319093e-06, 4.234788199749804e-07,
        -2.9070382829218505e-08, -4.112662575985488e-09, 1.0512184152681094e-09, -5.414214494947727e-11,
        -1.2976961425727277e-11, 2.630289887462002e-12, -8.116974857411452e-14, -3.9978556272304313e-14,
        6.594683038694945e-15, -4.4137346741556965e-17, -1.300392580703753e-16, 1.5850399053073775e-17,
        1.1444712658559928e-18, -3.612347477884082e-19, -1.0109854233663464e-21, 3.440955715013713e-21);
    begin_rare(is_tail);
    Inst *tail = POLYNOMIAL(
        minus(vir_sqrt(w), 4.25), 4.09222342366813, 1.0099782771612549, 0.0007127499726488278, -0.0006078940274351678,
        0.00021217671341867958, -6.441975107740225e-05, 2.1980127360848274e-05, -1.0197663213755559e-05,
        5.8072707897552486e-06, -3.2111331666753058e-06, 1.4901702802083635e-06, -5.152517636935246e-07,
        9.329643875038835e-08, 2.5601285141500533e-08, -3.014713781849843e-08, 1.3446969114520015e-08,
        -3.064381278496949e-09, -1.954926679322791e-10, 4.615090010232401e-10, -1.8416398267151347e-10,
        3.415861997847788e-11, 1.6246986323140792e-12, -4.1154248257696e-12, 1.8481292288472797e-12,
        -3.135251437368054e-13, -6.451952476715608e-14, 3.448133340487037e-14, -3.92719197717886e-15);
    tail = replace_where(is_below(gap, 0), NAN, replace_where(equals(gap, 0), INFINITY, tail));
    return vir_mul(x, end_where(is_tail, tail, ratio));
}

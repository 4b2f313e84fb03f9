/* The special and complex functions, against values from mpmath at 60 digits and against their stated poles. */
#include "support/test.h"

#include <float.h>
#include <math.h>

#include "kernels/math/complex.h"
#include "kernels/math/special.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void assert_close(size_t row, double got, double want, double allowed) {
    if (!(fabs(got - want) <= allowed)) fail_msg("row %zu gives %.17g, not %.17g", row, got, want);
}

static void unary_functions_match_mpmath(void **state) {
    (void)state;
    const struct {
        double (*function)(double);
        double x, want;
    } rows[] = {
        {tnk_digamma_f64, 1e-08, -100000000.57721564},
        {tnk_digamma_f64, 0.5, -1.9635100260214235},
        {tnk_digamma_f64, 3.0, 0.9227843350984671},
        {tnk_digamma_f64, 11.9, 2.4339335368825377},
        {tnk_digamma_f64, 1000000000000.0, 27.63102111592805},
        {tnk_digamma_f64, -0.25, 2.9141391202135276},
        {tnk_digamma_f64, -1000.75, 3.7674118863554633},
        {tnk_erf_inv_f64, 1e-300, 8.86226925452758e-301},
        {tnk_erf_inv_f64, 1e-08, 8.86226925452758e-09},
        {tnk_erf_inv_f64, 0.3, 0.2724627147267543},
        {tnk_erf_inv_f64, -0.5, -0.4769362762044699},
        {tnk_erf_inv_f64, 0.99, 1.8213863677184494},
        {tnk_erf_inv_f64, 0.9999999999999999, 5.8635847487551676},
        {tnk_bessel_i1e_f64, 1e-200, 5e-201},
        {tnk_bessel_i1e_f64, -0.5, -0.1564208031848717},
        {tnk_bessel_i1e_f64, 8.0, 0.13414249329269817},
        {tnk_bessel_i1e_f64, 19.99, 0.08752724194828622},
        {tnk_bessel_i1e_f64, 20.0, 0.08750622218328867},
        {tnk_bessel_i1e_f64, -700.0, -0.015070519444716848},
        {tnk_bessel_i1e_f64, 1e+30, 3.989422804014327e-16},
        {tnk_lgamma_f64, 0.5, 0.5723649429247001},
        {tnk_lgamma_f64, -1.5, 0.860047015376481},
        {tnk_lgamma_f64, 100.0, 359.1342053695754},
        {tnk_logistic_f64, -700.0, 9.85967654375977e-305},
        {tnk_logistic_f64, 1.0, 0.7310585786300049},
    };
    for (size_t row = 0; row < COUNT(rows); row++)
        assert_close(row, rows[row].function(rows[row].x), rows[row].want, 8 * DBL_EPSILON * fabs(rows[row].want));
}

static void zeta_and_polygamma_match_mpmath(void **state) {
    (void)state;
    const struct {
        double (*function)(double, double);
        double a, b, want;
    } rows[] = {
        {tnk_zeta_f64, 2.0, 1.0, 1.6449340668482264},          {tnk_zeta_f64, 1.001, 0.5, 1001.9648639703559},
        {tnk_zeta_f64, 3.5, 1000000.0, 4.000005000002917e-16}, {tnk_zeta_f64, 40.0, 3.0, 8.225346069033828e-20},
        {tnk_zeta_f64, 80.0, 30.0, 7.298841744313498e-119},    {tnk_zeta_f64, 2.0, -2.5, 9.539246644989124},
        {tnk_zeta_f64, 3.0, -7.25, -62.00426301828287},        {tnk_polygamma_f64, 0.0, 2.0, 0.42278433509846713},
        {tnk_polygamma_f64, 1.0, 1.0, 1.6449340668482264},     {tnk_polygamma_f64, 2.0, 0.5, -16.82879664423432},
        {tnk_polygamma_f64, 5.0, 20.0, 8.48426620615823e-06},  {tnk_polygamma_f64, 1.0, -0.5, 8.934802200544679},
    };
    for (size_t row = 0; row < COUNT(rows); row++)
        assert_close(row, rows[row].function(rows[row].a, rows[row].b), rows[row].want,
                     8 * DBL_EPSILON * fabs(rows[row].want));
}

static void poles_and_limits(void **state) {
    (void)state;
    assert_true(isnan(tnk_digamma_f64(0)) && isnan(tnk_digamma_f64(-3)) && isnan(tnk_digamma_f64(-INFINITY)));
    assert_true(tnk_digamma_f64(INFINITY) == INFINITY && isnan(tnk_digamma_f64(NAN)));
    assert_true(tnk_erf_inv_f64(-1) == -INFINITY && isnan(tnk_erf_inv_f64(1.5)) && signbit(tnk_erf_inv_f64(-0.0)));
    assert_true(tnk_bessel_i1e_f64(0) == 0 && tnk_bessel_i1e_f64(INFINITY) == 0 && isnan(tnk_bessel_i1e_f64(NAN)));
    assert_true(tnk_lgamma_f32(-2) == INFINITY && tnk_lgamma_f32(1) == 0);
    assert_true(tnk_zeta_f64(1, 3) == INFINITY && tnk_zeta_f64(2, -4) == INFINITY && tnk_zeta_f64(1e300, 1) == 1);
    assert_true(isnan(tnk_zeta_f64(0.5, 1)) && isnan(tnk_zeta_f64(3, -4)) && isnan(tnk_zeta_f64(2.5, -0.5)));
    assert_true(isnan(tnk_polygamma_f64(1.5, 1)) && isnan(tnk_polygamma_f64(-1, 1)));
    /* Summed over every integer, (k + 1/2)^-2 gives pi^2. */
    assert_close(0, tnk_zeta_f64(2, -1e15 - 0.5), M_PI * M_PI, 1e-14);
}

static void assert_complex_close(size_t row, tnk_c128 got, tnk_c128 want, double epsilon) {
    double allowed = epsilon * hypot(want.re, want.im);
    assert_close(row, got.re, want.re, allowed);
    assert_close(row, got.im, want.im, allowed);
}

static void complex_unary_functions_match_mpmath(void **state) {
    (void)state;
    const struct {
        tnk_c64 (*narrow)(tnk_c64);
        tnk_c128 (*wide)(tnk_c128);
        tnk_c128 z, want;
    } rows[] = {
        {tnk_exp_c64, tnk_exp_c128, {0.75, -1.5}, {0.14975065710566118, -2.111696903211843}},
        {tnk_log_c64, tnk_log_c128, {0.75, -1.5}, {0.5170368837652692, -1.1071487177940904}},
        {tnk_sqrt_c64, tnk_sqrt_c128, {0.75, -1.5}, {1.1016013305921617, -0.6808270643580653}},
        {tnk_sin_c64, tnk_sin_c128, {0.75, -1.5}, {1.6034935732013758, -1.5579700760145927}},
        {tnk_cos_c64, tnk_cos_c128, {0.75, -1.5}, {1.721231930505232, 1.451399407513992}},
        {tnk_tan_c64, tnk_tan_c128, {0.75, -1.5}, {0.0983878191396714, -0.9881121005704792}},
        {tnk_asin_c64, tnk_asin_c128, {0.75, -1.5}, {0.4029108301465699, -1.2650750428933686}},
        {tnk_acos_c64, tnk_acos_c128, {0.75, -1.5}, {1.1678854966483267, 1.2650750428933686}},
        {tnk_atan_c64, tnk_atan_c128, {0.75, -1.5}, {1.2251278624101656, -0.5315996311919018}},
        {tnk_sinh_c64, tnk_sinh_c128, {0.75, -1.5}, {0.0581683845016712, -1.2914400857052224}},
        {tnk_cosh_c64, tnk_cosh_c128, {0.75, -1.5}, {0.09158227260398998, -0.8202568175066205}},
        {tnk_tanh_c64, tnk_tanh_c128, {0.75, -1.5}, {1.5628689818694737, -0.10358061868779705}},
        {tnk_asinh_c64, tnk_asinh_c128, {0.75, -1.5}, {1.1627920981631037, -1.0242880572034125}},
        {tnk_acosh_c64, tnk_acosh_c128, {0.75, -1.5}, {1.2650750428933686, -1.1678854966483267}},
        {tnk_atanh_c64, tnk_atanh_c128, {0.75, -1.5}, {0.207933335961523, -1.05713696075397}},
        {tnk_sign_c64, tnk_sign_c128, {0.75, -1.5}, {0.4472135954999579, -0.8944271909999159}},
        {tnk_rsqrt_c64, tnk_rsqrt_c128, {0.75, -1.5}, {0.6568681224822113, 0.4059668258203355}},
        {tnk_cbrt_c64, tnk_cbrt_c128, {0.75, -1.5}, {1.1080951359967521, -0.42857812928552735}},
        {tnk_expm1_c64, tnk_expm1_c128, {0.75, -1.5}, {-0.8502493428943388, -2.111696903211843}},
        {tnk_log1p_c64, tnk_log1p_c128, {0.75, -1.5}, {0.8350312671252677, -0.7086262721276703}},
        {tnk_logistic_c64, tnk_logistic_c128, {0.75, -1.5}, {0.8011221598620164, -0.36527025798276636}},
        {tnk_expm1_c64,
         tnk_expm1_c128,
         {9.094947017729282e-13, 4.547473508864641e-13},
         {9.094947017732384e-13, 4.547473508868777e-13}},
        {tnk_log1p_c64,
         tnk_log1p_c128,
         {9.094947017729282e-13, 4.547473508864641e-13},
         {9.09494701772618e-13, 4.5474735088605053e-13}},
        {tnk_logistic_c64, tnk_logistic_c128, {-60.0, 1.0}, {4.7311629564441126e-27, 7.368349734967186e-27}},
        {tnk_sqrt_c64, tnk_sqrt_c128, {-4.0, 0.0}, {0.0, 2.0}},
    };
    for (size_t row = 0; row < COUNT(rows); row++) {
        tnk_c64 narrow = rows[row].narrow(tnk_c128_to_c64(rows[row].z));
        assert_complex_close(row, tnk_c64_to_c128(narrow), rows[row].want, FLT_EPSILON);
        assert_complex_close(row, rows[row].wide(rows[row].z), rows[row].want, 4 * DBL_EPSILON);
    }
}

static void complex_binary_functions_match_mpmath(void **state) {
    (void)state;
    const tnk_c128 a = {0.75, -1.5}, b = {2, 0.5};
    const struct {
        tnk_c64 (*narrow)(tnk_c64, tnk_c64);
        tnk_c128 (*wide)(tnk_c128, tnk_c128);
        tnk_c128 want;
    } rows[] = {
        {tnk_mul_c64, tnk_mul_c128, {2.25, -2.625}},
        {tnk_div_c64, tnk_div_c128, {0.17647058823529413, -0.7941176470588235}},
        {tnk_pow_c64, tnk_pow_c128, {-1.8372428907102505, -4.534142462218435}},
        {tnk_atan2_c64, tnk_atan2_c128, {0.40333577471075477, -0.9471811972709131}},
    };
    for (size_t row = 0; row < COUNT(rows); row++) {
        tnk_c64 narrow = rows[row].narrow(tnk_c128_to_c64(a), tnk_c128_to_c64(b));
        assert_complex_close(row, tnk_c64_to_c128(narrow), rows[row].want, FLT_EPSILON);
        assert_complex_close(row, rows[row].wide(a, b), rows[row].want, 4 * DBL_EPSILON);
    }
}

static void complex_edges(void **state) {
    (void)state;
    const tnk_c128 zero = {0, 0}, one = {1, 0}, huge = {1e300, 1e300}, unordered = {0, NAN};
    assert_true(tnk_eq_c128(tnk_div_c128(huge, huge), one));
    assert_true(tnk_eq_c128(tnk_pow_c128(zero, zero), one) && tnk_eq_c128(tnk_pow_c128(zero, huge), zero));
    assert_true(tnk_eq_c128(tnk_sign_c128(zero), zero) && tnk_abs_c64((tnk_c64){0x3p100f, 0x4p100f}) == 0x5p100f);
    assert_true(tnk_lt_c128((tnk_c128){0, 9}, one) && tnk_lt_c128(one, (tnk_c128){1, 1}) && tnk_ge_c128(one, one));
    assert_true(tnk_eq_c128(tnk_max_c128(one, (tnk_c128){0, 9}), one) && tnk_eq_c128(tnk_min_c128(one, zero), zero));
    assert_true(isnan(tnk_max_c128(one, unordered).im) && isnan(tnk_max_c128(unordered, one).im));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_functions_match_mpmath),
        cmocka_unit_test(zeta_and_polygamma_match_mpmath),
        cmocka_unit_test(poles_and_limits),
        cmocka_unit_test(complex_unary_functions_match_mpmath),
        cmocka_unit_test(complex_binary_functions_match_mpmath),
        cmocka_unit_test(complex_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

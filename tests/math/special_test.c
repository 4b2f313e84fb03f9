/* The special and complex functions, against values from mpmath at 60 digits and against their stated poles. */
#include "support/test.h"

#include <float.h>
#include <math.h>

#include "references.h"
#include "support/elements.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    double re, im;
} Complex;

static double real(Prim prim, double a, double b) {
    double result;
    run_primitive(cpu_isa(), prim, TN_F64, &a, &b, TN_F64, &result, 1);
    return result;
}

/* A real result has no imaginary part. */
static Complex complex_on(Isa isa, Prim prim, tn_dtype dtype, Complex a, Complex b) {
    tn_dtype part = dtypes[dtype].real, to = prim_result_dtype(prim, dtype);
    double first[2], second[2], result[2] = {0};
    for (int at = 0; at < 2; at++) {
        store_element(part, first, at, at ? a.im : a.re);
        store_element(part, second, at, at ? b.im : b.re);
    }
    run_primitive(isa, prim, dtype, first, second, to, result, 1);
    return (Complex){(double)load_element(to, result, 0), (double)load_element(part, result, 1)};
}

static void assert_close(size_t row, double got, double want, double allowed) {
    if (!(fabs(got - want) <= allowed)) fail_msg("row %zu gives %.17g, not %.17g", row, got, want);
}

static void unary_functions_match_mpmath(void **state) {
    (void)state;
    const struct {
        Prim prim;
        double x, want;
    } rows[] = {
        {PRIM_DIGAMMA, 1e-08, -100000000.57721564},
        {PRIM_DIGAMMA, 0.5, -1.9635100260214235},
        {PRIM_DIGAMMA, 3.0, 0.9227843350984671},
        {PRIM_DIGAMMA, 11.9, 2.4339335368825377},
        {PRIM_DIGAMMA, 1000000000000.0, 27.63102111592805},
        {PRIM_DIGAMMA, -0.25, 2.9141391202135276},
        {PRIM_DIGAMMA, -1000.75, 3.7674118863554633},
        {PRIM_ERF_INV, 1e-300, 8.86226925452758e-301},
        {PRIM_ERF_INV, 1e-08, 8.86226925452758e-09},
        {PRIM_ERF_INV, 0.3, 0.2724627147267543},
        {PRIM_ERF_INV, -0.5, -0.4769362762044699},
        {PRIM_ERF_INV, 0.99, 1.8213863677184494},
        {PRIM_ERF_INV, 0.9999999999999999, 5.8635847487551676},
        {PRIM_BESSEL_I1E, 1e-200, 5e-201},
        {PRIM_BESSEL_I1E, -0.5, -0.1564208031848717},
        {PRIM_BESSEL_I1E, 8.0, 0.13414249329269817},
        {PRIM_BESSEL_I1E, 19.99, 0.08752724194828622},
        {PRIM_BESSEL_I1E, 20.0, 0.08750622218328867},
        {PRIM_BESSEL_I1E, -700.0, -0.015070519444716848},
        {PRIM_BESSEL_I1E, 1e+30, 3.989422804014327e-16},
        {PRIM_LGAMMA, 0.5, 0.5723649429247001},
        {PRIM_LGAMMA, -1.5, 0.860047015376481},
        {PRIM_LGAMMA, 100.0, 359.1342053695754},
        {PRIM_LOGISTIC, -700.0, 9.85967654375977e-305},
        {PRIM_LOGISTIC, 1.0, 0.7310585786300049},
    };
    for (size_t row = 0; row < COUNT(rows); row++)
        assert_close(row, real(rows[row].prim, rows[row].x, 0), rows[row].want, 8 * DBL_EPSILON * fabs(rows[row].want));
}

static void zeta_and_polygamma_match_mpmath(void **state) {
    (void)state;
    const struct {
        Prim prim;
        double a, b, want;
    } rows[] = {
        {PRIM_ZETA, 2.0, 1.0, 1.6449340668482264},          {PRIM_ZETA, 1.001, 0.5, 1001.9648639703559},
        {PRIM_ZETA, 3.5, 1000000.0, 4.000005000002917e-16}, {PRIM_ZETA, 40.0, 3.0, 8.225346069033828e-20},
        {PRIM_ZETA, 80.0, 30.0, 7.298841744313498e-119},    {PRIM_ZETA, 2.0, -2.5, 9.539246644989124},
        {PRIM_ZETA, 3.0, -7.25, -62.00426301828287},        {PRIM_POLYGAMMA, 0.0, 2.0, 0.42278433509846713},
        {PRIM_POLYGAMMA, 1.0, 1.0, 1.6449340668482264},     {PRIM_POLYGAMMA, 2.0, 0.5, -16.82879664423432},
        {PRIM_POLYGAMMA, 5.0, 20.0, 8.48426620615823e-06},  {PRIM_POLYGAMMA, 1.0, -0.5, 8.934802200544679},
    };
    for (size_t row = 0; row < COUNT(rows); row++)
        assert_close(row, real(rows[row].prim, rows[row].a, rows[row].b), rows[row].want,
                     8 * DBL_EPSILON * fabs(rows[row].want));
}

/* An f32 result may be off by its rounding and a little. `least` stands for the size of a result that is smaller. */
static void check_real(int row, Prim prim, float a, float b, long double want, double least) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) FOR_EACH_ISA(isa) {
            double first, second, got, size = fmax(fabs((double)want), least);
            if (dtype == TN_F32 && !(size > FLT_MIN && size < FLT_MAX)) continue;
            store_element(dtype, &first, 0, a);
            store_element(dtype, &second, 0, b);
            run_primitive(isa, prim, dtype, &first, &second, dtype, &got, 1);
            assert_close(row, (double)load_element(dtype, &got, 0), (double)want,
                         (dtype == TN_F32 ? 0.51 * FLT_EPSILON : 8 * DBL_EPSILON) * size);
        }
}

static void digamma_and_zeta_match_their_series(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int row = 0; row < 2000; row++) {
        float x = (float)exp(random_between(&seed, -6, 6)), s = 1 + (float)exp(random_between(&seed, -6, 4.3));
        check_real(row, PRIM_DIGAMMA, x, 0, digamma_reference(x), 0.25);
        check_real(row, PRIM_DIGAMMA, -x, 0, digamma_reference(-x), 1 + fabs(log((double)x)));
        check_real(row, PRIM_ZETA, s, x, zeta_reference(s, x), 0);
        int order = 1 + row % 20;
        long double size = tgammal(order + 1) * zeta_reference(order + 1, x);
        check_real(row, PRIM_POLYGAMMA, (float)order, x, order % 2 ? size : -size, 0);
    }
}

static void poles_and_limits(void **state) {
    (void)state;
    assert_true(isnan(real(PRIM_DIGAMMA, 0, 0)) && isnan(real(PRIM_DIGAMMA, -3, 0)) &&
                isnan(real(PRIM_DIGAMMA, -INFINITY, 0)));
    assert_true(real(PRIM_DIGAMMA, INFINITY, 0) == INFINITY && isnan(real(PRIM_DIGAMMA, NAN, 0)));
    assert_true(real(PRIM_ERF_INV, -1, 0) == -INFINITY && isnan(real(PRIM_ERF_INV, 1.5, 0)) &&
                signbit(real(PRIM_ERF_INV, -0.0, 0)));
    assert_true(real(PRIM_BESSEL_I1E, 0, 0) == 0 && real(PRIM_BESSEL_I1E, INFINITY, 0) == 0 &&
                isnan(real(PRIM_BESSEL_I1E, NAN, 0)));
    assert_true(real(PRIM_LGAMMA, -2, 0) == INFINITY && real(PRIM_LGAMMA, 1, 0) == 0);
    assert_true(real(PRIM_ZETA, 1, 3) == INFINITY && real(PRIM_ZETA, 2, -4) == INFINITY &&
                real(PRIM_ZETA, 1e300, 1) == 1);
    assert_true(isnan(real(PRIM_ZETA, 0.5, 1)) && isnan(real(PRIM_ZETA, 3, -4)) && isnan(real(PRIM_ZETA, 2.5, -0.5)));
    assert_true(isnan(real(PRIM_POLYGAMMA, 1.5, 1)) && isnan(real(PRIM_POLYGAMMA, -1, 1)));
    /* Summed over every integer, (k + 1/2)^-2 gives pi^2. */
    assert_close(0, real(PRIM_ZETA, 2, -1e15 - 0.5), M_PI * M_PI, 1e-14);
}

static void check_complex(size_t row, Prim prim, Complex a, Complex b, Complex want) {
    for (tn_dtype dtype = TN_C64; dtype <= TN_C128; dtype++) FOR_EACH_ISA(isa) {
            double allowed = (dtype == TN_C64 ? FLT_EPSILON : 4 * DBL_EPSILON) * hypot(want.re, want.im);
            Complex got = complex_on(isa, prim, dtype, a, b);
            assert_close(row, got.re, want.re, allowed);
            assert_close(row, got.im, want.im, allowed);
        }
}

static void complex_unary_functions_match_mpmath(void **state) {
    (void)state;
    const struct {
        Prim prim;
        Complex z, want;
    } rows[] = {
        {PRIM_EXP, {0.75, -1.5}, {0.14975065710566118, -2.111696903211843}},
        {PRIM_LOG, {0.75, -1.5}, {0.5170368837652692, -1.1071487177940904}},
        {PRIM_SQRT, {0.75, -1.5}, {1.1016013305921617, -0.6808270643580653}},
        {PRIM_SIN, {0.75, -1.5}, {1.6034935732013758, -1.5579700760145927}},
        {PRIM_COS, {0.75, -1.5}, {1.721231930505232, 1.451399407513992}},
        {PRIM_TAN, {0.75, -1.5}, {0.0983878191396714, -0.9881121005704792}},
        {PRIM_ASIN, {0.75, -1.5}, {0.4029108301465699, -1.2650750428933686}},
        {PRIM_ACOS, {0.75, -1.5}, {1.1678854966483267, 1.2650750428933686}},
        {PRIM_ATAN, {0.75, -1.5}, {1.2251278624101656, -0.5315996311919018}},
        {PRIM_SINH, {0.75, -1.5}, {0.0581683845016712, -1.2914400857052224}},
        {PRIM_COSH, {0.75, -1.5}, {0.09158227260398998, -0.8202568175066205}},
        {PRIM_TANH, {0.75, -1.5}, {1.5628689818694737, -0.10358061868779705}},
        {PRIM_ASINH, {0.75, -1.5}, {1.1627920981631037, -1.0242880572034125}},
        {PRIM_ACOSH, {0.75, -1.5}, {1.2650750428933686, -1.1678854966483267}},
        {PRIM_ATANH, {0.75, -1.5}, {0.207933335961523, -1.05713696075397}},
        {PRIM_SIGN, {0.75, -1.5}, {0.4472135954999579, -0.8944271909999159}},
        {PRIM_RSQRT, {0.75, -1.5}, {0.6568681224822113, 0.4059668258203355}},
        {PRIM_EXP2, {0.75, -1.5}, {0.8517625559308741, -1.450147465970373}},
        {PRIM_LOG2, {0.75, -1.5}, {0.7459265481648374, -1.5972779646881088}},
        {PRIM_EXPM1, {0.75, -1.5}, {-0.8502493428943388, -2.111696903211843}},
        {PRIM_LOG1P, {0.75, -1.5}, {0.8350312671252677, -0.7086262721276703}},
        {PRIM_LOGISTIC, {0.75, -1.5}, {0.8011221598620164, -0.36527025798276636}},
        {PRIM_EXPM1, {9.094947017729282e-13, 4.547473508864641e-13}, {9.094947017732384e-13, 4.547473508868777e-13}},
        {PRIM_LOG1P, {9.094947017729282e-13, 4.547473508864641e-13}, {9.09494701772618e-13, 4.5474735088605053e-13}},
        {PRIM_LOGISTIC, {-60.0, 1.0}, {4.7311629564441126e-27, 7.368349734967186e-27}},
        {PRIM_SQRT, {-4.0, 0.0}, {0.0, 2.0}},
    };
    for (size_t row = 0; row < COUNT(rows); row++)
        check_complex(row, rows[row].prim, rows[row].z, rows[row].z, rows[row].want);
}

static void complex_binary_functions_match_mpmath(void **state) {
    (void)state;
    const Complex a = {0.75, -1.5}, b = {2, 0.5};
    const struct {
        Prim prim;
        Complex want;
    } rows[] = {
        {PRIM_MUL, {2.25, -2.625}},
        {PRIM_DIV, {0.17647058823529413, -0.7941176470588235}},
        {PRIM_POW, {-1.8372428907102505, -4.534142462218435}},
        {PRIM_ATAN2, {0.40333577471075477, -0.9471811972709131}},
    };
    for (size_t row = 0; row < COUNT(rows); row++) check_complex(row, rows[row].prim, a, b, rows[row].want);
}

static void complex_edges(void **state) {
    (void)state;
    const struct {
        Prim prim;
        Complex a, b, want;
    } rows[] = {
        {PRIM_DIV, {1e300, 1e300}, {1e300, 1e300}, {1, 0}},
        {PRIM_DIV, {0x1p-1070, 0}, {0, 0x1p-1072}, {0, -4}},
        {PRIM_DIV, {0x1p1023, 0x1p-1023}, {0x1p677, 0x1p-677}, {0x1p346, -0x1p-1008}},
        {PRIM_DIV, {0x1p1023, 0x1p1023}, {1, 1}, {0x1p1023, 0}},
        {PRIM_DIV, {0x1p-1074, 0x1p-1074}, {0x1p-1073, 0x1p-1074}, {0.6, 0.2}},
        {PRIM_DIV, {0, INFINITY}, {0x1p-1074, 0x1p64}, {INFINITY, INFINITY}},
        {PRIM_DIV, {DBL_MAX, DBL_MAX}, {INFINITY, INFINITY}, {0, 0}},
        {PRIM_DIV, {INFINITY, 0}, {INFINITY, 0}, {NAN, NAN}},
        {PRIM_DIV, {1, -1}, {0, 0}, {INFINITY, -INFINITY}},
        {PRIM_DIV, {1, 1}, {INFINITY, INFINITY}, {0, 0}},
        {PRIM_POW, {0, 0}, {0, 0}, {1, 0}},
        {PRIM_POW, {0, 0}, {1e300, 1e300}, {0, 0}},
        {PRIM_SIGN, {0, -0.0}, {0}, {0, -0.0}},
        {PRIM_ABS, {0x3p1000, 0x4p1000}, {0}, {0x5p1000}},
        {PRIM_ABS, {0x3p-1074, -0x4p-1074}, {0}, {0x5p-1074}},
        {PRIM_ABS, {NAN, -INFINITY}, {0}, {INFINITY}},
        {PRIM_ABS, {NAN, 1}, {0}, {NAN}},
        {PRIM_ABS, {1, NAN}, {0}, {NAN}},
        {PRIM_LT, {0, 9}, {1, 0}, {1}},
        {PRIM_LT, {1, 0}, {1, 1}, {1}},
        {PRIM_GE, {1, 0}, {1, 0}, {1}},
        {PRIM_NE, {1, 0}, {1, 1}, {1}},
        {PRIM_EQ, {1, 0}, {1, 1}, {0}},
        {PRIM_MAX, {1, 0}, {0, 9}, {1, 0}},
        {PRIM_MIN, {1, 0}, {0, 0}, {0, 0}},
        {PRIM_MAX, {1, 0}, {0, NAN}, {0, NAN}},
        {PRIM_MAX, {0, NAN}, {1, 0}, {0, NAN}},
    };
    for (size_t row = 0; row < COUNT(rows); row++) FOR_EACH_ISA(isa) {
            Complex got = complex_on(isa, rows[row].prim, TN_C128, rows[row].a, rows[row].b);
            if (!same_element(got.re, rows[row].want.re) || !same_element(got.im, rows[row].want.im))
                fail_msg("row %zu gives %a, %a", row, got.re, got.im);
        }
    assert_true(complex_on(cpu_isa(), PRIM_ABS, TN_C64, (Complex){0x3p100, 0x4p100}, (Complex){0}).re == 0x5p100);
}

/* long double has the range for the plain formula. */
static void complex_quotients_are_right_over_the_whole_range(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int row = 0; row < 20000; row++) {
        double parts[4];
        for (int i = 0, most = row % 2 ? 1023 : 320; i < 4; i++)
            parts[i] = ldexp(random_between(&seed, -2, 2), most - (int)random_below(&seed, 2 * most + 50));
        long double a = parts[0], b = parts[1], c = parts[2], d = parts[3], size = c * c + d * d;
        long double re = (a * c + b * d) / size, im = (b * c - a * d) / size;
        if (!(hypotl(re, im) < DBL_MAX)) continue;
        double allowed = 4 * DBL_EPSILON * (double)hypotl(re, im) + DBL_TRUE_MIN;
        Complex got =
            complex_on(cpu_isa(), PRIM_DIV, TN_C128, (Complex){parts[0], parts[1]}, (Complex){parts[2], parts[3]});
        assert_close(row, got.re, (double)re, allowed);
        assert_close(row, got.im, (double)im, allowed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_functions_match_mpmath),
        cmocka_unit_test(zeta_and_polygamma_match_mpmath),
        cmocka_unit_test(digamma_and_zeta_match_their_series),
        cmocka_unit_test(poles_and_limits),
        cmocka_unit_test(complex_unary_functions_match_mpmath),
        cmocka_unit_test(complex_binary_functions_match_mpmath),
        cmocka_unit_test(complex_edges),
        cmocka_unit_test(complex_quotients_are_right_over_the_whole_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

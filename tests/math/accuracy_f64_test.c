/* Measures the error of the f64 functions that Tenon computes itself against the C library in long double, and holds it
 * to the bounds that docs/numerics.md states. An argument N tries N thousand operands of each kind, and prints the
 * largest errors. */
#include "support/test.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "references.h"
#include "support/elements.h"

_Static_assert(LDBL_MANT_DIG >= 64, "the reference needs more bits than f64 has");

enum { BATCH = 1000 };
static long batches = 8;
static bool prints_errors;

static long double logistic(long double x) { return 1 / (1 + expl(-x)); }
/* glibc's powl gives infinity for pow(-inf, -2^63) on x86. */
static long double power(long double a, long double b) {
    return isfinite(a) && a != 0 ? powl(a, b) : pow((double)a, (double)b);
}
static long double rsqrt_reference(long double x) { return 1 / sqrtl(x); }

typedef struct {
    Prim prim;
    double allowed_ulps;
    double low, high; /* where its result is not trivial */
    long double (*unary)(long double);
    long double (*binary)(long double, long double);
    double worst[ISA_AVX512 + 1];
} Function;

static Function functions[] = {
    {PRIM_EXP, 1, -746, 710, expl},
    {PRIM_EXP2, 1, -1080, 1025, exp2l},
    {PRIM_EXPM1, 1.5, -40, 710, expm1l},
    {PRIM_LOG, 1, 0, 4, logl},
    {PRIM_LOG2, 1, 0, 4, log2l},
    {PRIM_LOG1P, 1, -1, 3, log1pl},
    {PRIM_LOGISTIC, 2.5, -746, 40, logistic},
    {PRIM_TANH, 2.5, -20, 20, tanhl},
    {PRIM_ERF, 1.5, -6, 6, erfl},
    {PRIM_SIN, 1, -0x1p41, 0x1p41, sinl},
    {PRIM_COS, 1, -0x1p41, 0x1p41, cosl},
    {PRIM_TAN, 1, -0x1p41, 0x1p41, tanl},
    {PRIM_ASIN, 2.5, -1, 1, asinl},
    {PRIM_ACOS, 1.5, -1, 1, acosl},
    {PRIM_ATAN, 2, -8, 8, atanl},
    {PRIM_SINH, 2.5, -712, 712, sinhl},
    {PRIM_COSH, 2, -712, 712, coshl},
    {PRIM_ASINH, 2, -40, 40, asinhl},
    {PRIM_ACOSH, 2.5, 1, 40, acoshl},
    {PRIM_ATANH, 2, -1, 1, atanhl},
    {PRIM_CBRT, 0.51, -1000, 1000, cbrtl},
    {PRIM_RSQRT, 1.51, 0, 4, rsqrt_reference},
    {PRIM_ERFC, 4, -6, 28, erfcl},
    {PRIM_ERF_INV, 4, -1, 1, erf_inv_reference},
    {PRIM_LGAMMA, 10, -30, 30, lgammal},
    {PRIM_BESSEL_I1E, 8, -50, 50, bessel_i1e_reference},
    {PRIM_POW, 1, 0, 4, NULL, power},
    {PRIM_ATAN2, 2, -8, 8, NULL, atan2l},
    {PRIM_REM, 0, -1e18, 1e18, NULL, fmodl},
};
#define EACH(function)                                                                                                 \
    for (Function * (function) = functions; (function) < functions + COUNT_OF(functions); (function)++)

/* NaN, an exact zero's sign and an exact infinity must match. An overflow counts as the next power of two. */
static double error_in_ulps(double got, long double want) {
    if (!isfinite(want) || want == 0 || isnan(got)) return same_element(got, want) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(want)) return INFINITY;
    long double limited = fminl(fabsl(want), 0x1p1024L), value = fminl(fabs(got), 0x1p1024L);
    return (double)(fabsl(value - limited) / ldexpl(DBL_EPSILON, ilogbl(fmaxl(limited, DBL_MIN))));
}

static void measure(Function *function, const double *a, const double *b, int count) {
    static double got[BATCH];
    static long double want[BATCH];
    for (int i = 0; i < count; i++) want[i] = function->unary ? function->unary(a[i]) : function->binary(a[i], b[i]);
    FOR_EACH_ISA(isa) {
        run_primitive(isa, function->prim, TN_F64, a, b, TN_F64, got, count);
        for (int i = 0; i < count; i++) {
            double error = error_in_ulps(got[i], want[i]);
            if (error > function->allowed_ulps)
                fail_msg("%s(%a, %a) on %s gives %a, not %La: %.2f ulps", prims[function->prim].name, a[i], b[i],
                         isa_info(isa)->name, got[i], want[i], error);
            function->worst[isa] = fmax(function->worst[isa], error);
        }
    }
}

typedef enum { ANY_BITS, IN_RANGE, SHRUNK, SMALL, NEAR_ONE, OPERAND_KINDS } OperandKind;

static double operand(const Function *function, OperandKind kind, uint64_t *seed) {
    double x = random_between(seed, function->low, function->high);
    int halvings = (int)random_below(seed, 64);
    switch (kind) {
    case ANY_BITS: memcpy(&x, &(uint64_t){random_bits(seed)}, sizeof x); return isnan(x) ? NAN : x;
    case IN_RANGE: return x;
    case SHRUNK: return ldexp(x, -halvings);
    case SMALL: return random_between(seed, -2, 2);
    default: return copysign(1 + ldexp(random_between(seed, -1, 1), -halvings), x);
    }
}

static void errors_stay_within_their_bounds(void **state) {
    (void)state;
    static double a[BATCH], b[BATCH];
    uint64_t seed = 1;
    EACH(function) for (long batch = 0; batch < batches * OPERAND_KINDS; batch++) {
        for (int i = 0; i < BATCH; i++) {
            a[i] = operand(function, (OperandKind)(batch % OPERAND_KINDS), &seed);
            b[i] = operand(function, (OperandKind)(i % OPERAND_KINDS), &seed);
            if (function->prim != PRIM_POW) continue;
            /* An exponent that spreads the powers over the whole range. */
            b[i] = random_between(&seed, -1080, 1030) / log2(fabs(a[i]));
            if (a[i] < 0) b[i] = rint(b[i]);
        }
        measure(function, a, b, BATCH);
    }
}

static void edge_operands_stay_within_the_bounds(void **state) {
    (void)state;
    /* Each comes with both neighbours and both signs. */
    const double edges[] = {0,
                            0x1p-1050,
                            DBL_MIN,
                            1e-200,
                            0x1p-54,
                            0.5,
                            M_SQRT1_2,
                            M_PI_4,
                            1,
                            M_SQRT2,
                            M_PI_2,
                            2,
                            3,
                            5.9215871957945065,
                            6,
                            20,
                            40,
                            708.3964185322641,
                            709.782712893384,
                            745.1332191019412,
                            1000,
                            1074,
                            0x1p40,
                            0x1p53,
                            0x1p63,
                            1e22,
                            1e200,
                            DBL_MAX,
                            NAN};
    enum { COUNT = 6 * COUNT_OF(edges) };
    double a[COUNT], b[COUNT];
    for (int i = 0; i < COUNT; i++) {
        double edge = edges[i / 6];
        a[i] = (i % 2 ? -1 : 1) * nextafter(edge, (const double[]){edge, -INFINITY, INFINITY}[i % 3]);
    }
    EACH(function) for (int second = 0; second < (function->unary ? 1 : COUNT); second++) {
        for (int i = 0; i < COUNT; i++) b[i] = a[second];
        measure(function, a, b, COUNT);
    }
}

/* The numbers nearest to multiples of a right angle are where reducing the angle cancels the most. The first few are
 * among the nearest of their sizes, from the continued fraction of pi. */
static void angles_near_right_angles_stay_within_the_bounds(void **state) {
    (void)state;
    static double angles[BATCH] = {0x1.921fb54442d18p+0,  0x1.6c6cbc45dc8dep+5,  0x1.6c6cbc45dc8dep+10,
                                   0x1.39c6fd67805a7p+18, 0x1.b951f1572eba5p+23, 0x1.b951f1572eba5p+25,
                                   0x1.de5e5054e921bp+34, 0x1.065c829d68730p+39};
    uint64_t seed = 1;
    for (int bits = 10; bits <= 42; bits += 4) {
        for (int i = 8; i < BATCH; i++) angles[i] = (double)(random_below(&seed, (int64_t)1 << bits) * M_PI_2l);
        EACH(function) {
            if (function->prim == PRIM_SIN || function->prim == PRIM_COS || function->prim == PRIM_TAN)
                measure(function, angles, angles, BATCH);
        }
    }
}

static double result_on(Isa isa, Prim prim, double a, double b) {
    double got;
    run_primitive(isa, prim, TN_F64, &a, &b, TN_F64, &got, 1);
    return got;
}

static void familiar_values_are_exact(void **state) {
    (void)state;
    const struct {
        Prim prim;
        double a, want;
    } rows[] = {
        {PRIM_EXP, 0, 1},          {PRIM_EXP, 1, M_E},         {PRIM_EXP, 710, INFINITY}, {PRIM_EXP, -1e9, 0},
        {PRIM_EXPM1, -50, -1},     {PRIM_LOG, M_E, 1},         {PRIM_LOG, 2, M_LN2},      {PRIM_LOG, 10, M_LN10},
        {PRIM_COS, 0, 1},          {PRIM_COS, M_PI, -1},       {PRIM_SIN, M_PI_2, 1},     {PRIM_TANH, 50, 1},
        {PRIM_TANH, 1e-20, 1e-20}, {PRIM_LOGISTIC, 0, 0.5},    {PRIM_LOGISTIC, 40, 1},    {PRIM_ERF, 6, 1},
        {PRIM_ERF, -INFINITY, -1}, {PRIM_LOG1P, 1e-20, 1e-20}, {PRIM_ATAN, 1, M_PI_4},    {PRIM_ASIN, 1, M_PI_2},
        {PRIM_ACOS, -1, M_PI},     {PRIM_COSH, 0, 1},          {PRIM_CBRT, -1000, -10},   {PRIM_ERFC, 0, 1},
        {PRIM_ERFC, -7, 2},
    };
    for (int row = 0; row < COUNT_OF(rows); row++) FOR_EACH_ISA(isa) {
            double got = result_on(isa, rows[row].prim, rows[row].a, 0);
            if (got != rows[row].want) fail_msg("%s(%g) gives %a", prims[rows[row].prim].name, rows[row].a, got);
        }
}

static void powers_that_f64_holds_are_exact(void **state) {
    (void)state;
    uint64_t seed = 1;
    FOR_EACH_ISA(isa) {
        for (int exponent = -1074; exponent < 1024; exponent++)
            assert_true(result_on(isa, PRIM_POW, 2, exponent) == ldexp(1, exponent));
        for (int base = 3; base < 1000; base++) {
            assert_true(result_on(isa, PRIM_POW, base * base, 0.5) == base);
            for (int64_t exponent = 0, power = 1; llabs(power) < (int64_t)1 << 53; exponent++, power *= -base)
                assert_true(result_on(isa, PRIM_POW, -base, (double)exponent) == (double)power);
        }
        for (int turn = 0; turn < 10000; turn++) {
            double x = ldexp(random_between(&seed, -1, 1), (int)random_below(&seed, 2090) - 1066);
            assert_true(result_on(isa, PRIM_POW, x, 1) == x && result_on(isa, PRIM_POW, x, 2) == x * x);
        }
    }
}

int main(int argc, char **argv) {
    prints_errors = argc > 1 && strtol(argv[1], NULL, 10) > 0;
    if (prints_errors) batches = strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_stay_within_their_bounds),
        cmocka_unit_test(edge_operands_stay_within_the_bounds),
        cmocka_unit_test(angles_near_right_angles_stay_within_the_bounds),
        cmocka_unit_test(familiar_values_are_exact),
        cmocka_unit_test(powers_that_f64_holds_are_exact),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (prints_errors) EACH(function)
    FOR_EACH_ISA(isa)
    printf("%s on %s: %.2f\n", prims[function->prim].name, isa_info(isa)->name, function->worst[isa]);
    return failed;
}

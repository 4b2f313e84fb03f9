/* Measures the error of the real functions against the C library in f64, and holds it to the bounds that
 * docs/numerics.md states. An argument N tries every Nth f32, and prints the largest errors. */
#include "support/test.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "references.h"
#include "support/elements.h"

enum { BATCH = 4096 };
static uint32_t stride = 16381;
static bool prints_errors;

static double logistic(double x) { return (double)(1 / (1 + expl(-x))); }
static double erf_inv(double x) { return (double)erf_inv_reference(x); }
static double bessel_i1e(double x) { return (double)bessel_i1e_reference(x); }
static double rsqrt_reference(double x) { return 1 / sqrt(x); }

typedef struct {
    Prim prim;
    double allowed_ulps;
    double (*unary)(double);
    double (*binary)(double, double);
} Function;

static const Function functions[] = {
    {PRIM_EXP, 1.5, exp},
    {PRIM_EXP2, 1.5, exp2},
    {PRIM_EXPM1, 2, expm1},
    {PRIM_LOG, 1.5, log},
    {PRIM_LOG2, 2, log2},
    {PRIM_LOG1P, 2, log1p},
    {PRIM_LOGISTIC, 3, logistic},
    {PRIM_TANH, 3, tanh},
    {PRIM_ERF, 7, erf},
    {PRIM_ERFC, 8, erfc},
    {PRIM_ERF_INV, 5, erf_inv},
    {PRIM_SIN, 2, sin},
    {PRIM_COS, 2, cos},
    {PRIM_TAN, 4, tan},
    {PRIM_ATAN, 2.5, atan},
    {PRIM_CBRT, 0.51, cbrt},
    {PRIM_RSQRT, 1.5, rsqrt_reference},
    {PRIM_ATAN2, 2.5, NULL, atan2},
    {PRIM_POW, 0.51, NULL, pow},
    {PRIM_ASIN, 0.51, asin},
    {PRIM_ACOS, 0.51, acos},
    {PRIM_SINH, 0.51, sinh},
    {PRIM_COSH, 0.51, cosh},
    {PRIM_ASINH, 0.51, asinh},
    {PRIM_ACOSH, 0.51, acosh},
    {PRIM_ATANH, 0.51, atanh},
    {PRIM_LGAMMA, 0.51, lgamma},
    {PRIM_BESSEL_I1E, 0.51, bessel_i1e},
    {PRIM_REM, 0, NULL, fmod},
};
#define EACH(function, table)                                                                                          \
    for (const Function *(function) = (table); (function) < (table) + sizeof(table) / sizeof *(table); (function)++)

static double reference(const Function *function, double a, double b) {
    return function->unary ? function->unary(a) : function->binary(a, b);
}

/* NaN, an exact zero's sign and an exact infinity must match. An overflow counts as the next power of two. */
static double error_in_ulps(float got, double want) {
    if (!isfinite(want) || want == 0 || isnan(got)) return same_element(got, want) ? 0 : INFINITY;
    double limited = fmin(fmax(want, -0x1p128), 0x1p128), value = isinf(got) ? copysign(0x1p128, got) : got;
    return fabs(value - limited) / ldexp(FLT_EPSILON, ilogb(fmax(fabs(limited), FLT_MIN)));
}

static void measure(const Function *function, const float *a, const float *b, int count, double *worst) {
    static float got[BATCH];
    static double want[BATCH];
    for (int index = 0; index < count; index++) want[index] = reference(function, a[index], b[index]);
    FOR_EACH_ISA(isa) {
        run_primitive(isa, function->prim, TN_F32, a, b, TN_F32, got, count);
        for (int index = 0; index < count; index++) {
            double error = error_in_ulps(got[index], want[index]);
            if (error > function->allowed_ulps)
                fail_msg("%s(%a, %a) on %s gives %a, not %a: %.2f ulps", prims[function->prim].name, a[index], b[index],
                         isa_info(isa)->name, got[index], want[index], error);
            worst[isa] = fmax(worst[isa], error);
        }
    }
}

/* A second operand for which the result is seldom trivial: a power within range, a slope near 1, or a divisor. */
static float partner(Prim prim, float a, uint64_t *seed) {
    if (prim == PRIM_ATAN2) return (float)(a * random_between(seed, -4, 4));
    if (prim == PRIM_REM)
        return ldexpf(a * (float)random_between(seed, -2, 2),
                      -(int)random_below(seed, 200) / (1 + (int)random_below(seed, 16)));
    if (prim != PRIM_POW) return 0;
    float exponent = (float)random_between(seed, -155, 135) / log2f(fabsf(a));
    return a < 0 ? rintf(exponent) : exponent;
}

static void errors_stay_within_their_bounds(void **state) {
    (void)state;
    static float a[BATCH], b[BATCH];
    uint64_t seed = 1;
    EACH(function, functions) {
        double worst[ISA_AVX512 + 1] = {0};
        for (uint64_t bits = 0; bits <= UINT32_MAX;) {
            for (int index = 0; index < BATCH; index++, bits += stride) {
                memcpy(&a[index], &(uint32_t){(uint32_t)bits}, sizeof *a);
                if (isnan(a[index])) a[index] = NAN; /* libm treats a signalling one specially */
                b[index] = partner(function->prim, a[index], &seed);
            }
            measure(function, a, b, BATCH, worst);
        }
        if (prints_errors)
            FOR_EACH_ISA(isa) printf("%s on %s: %.2f\n", prims[function->prim].name, isa_info(isa)->name, worst[isa]);
    }
}

static const float edges[] = {
    0,           0x1p-149f,     0x1p-130f,   FLT_MIN,  1e-20f,  0.5f,           0x1.fffffep-1f,
    1,           0x1.000002p0f, 1.57079637f, 2,        3,       3.14159274f,    10,
    88.7228317f, 88.7228394f,   103.9f,      1e5f,     0x1p20f, 0x1.000002p20f, 16777215,
    1e10f,       0x1p127f,      FLT_MAX,     INFINITY, NAN};
enum { EDGES = 2 * sizeof edges / sizeof *edges, EDGE_PAIRS = EDGES * EDGES };
static float first[EDGE_PAIRS], second[EDGE_PAIRS];

static int pair_up_edges(void **state) {
    (void)state;
    for (int index = 0; index < EDGE_PAIRS; index++) {
        first[index] = edges[index % EDGES / 2] * (index % 2 ? -1.0f : 1.0f);
        second[index] = first[index / EDGES];
    }
    return 0;
}

static void edge_operands_stay_within_the_bounds(void **state) {
    (void)state;
    double worst[ISA_AVX512 + 1] = {0};
    EACH(function, functions) measure(function, first, second, EDGE_PAIRS, worst);
}

/* The floats nearest to multiples of a right angle are where reducing the angle cancels the most. */
static void angles_near_right_angles_stay_within_the_bounds(void **state) {
    (void)state;
    static float angles[BATCH];
    double worst[ISA_AVX512 + 1] = {0};
    for (int start = 0; start * M_PI_2 < 0x1p20; start += BATCH) {
        for (int index = 0; index < BATCH; index++) angles[index] = (float)((start + index) * M_PI_2);
        EACH(function, functions) {
            if (function->prim == PRIM_SIN || function->prim == PRIM_COS || function->prim == PRIM_TAN)
                measure(function, angles, angles, BATCH, worst);
        }
    }
}

static void a_lane_ignores_its_neighbours(void **state) {
    (void)state;
    static float together[EDGE_PAIRS];
    EACH(function, functions) FOR_EACH_ISA(isa) {
        run_primitive(isa, function->prim, TN_F32, first, second, TN_F32, together, EDGE_PAIRS);
        for (int index = 0; index < EDGE_PAIRS; index++) {
            const ElementwiseOperand operands[] = {{&first[index], TN_F32, true}, {&second[index], TN_F32, true}};
            float alone;
            interpret_elementwise_on(isa, &(Op){.prim = function->prim}, operands, TN_F32, &alone, 1);
            assert_true(same_element(alone, together[index]));
        }
    }
}

static void familiar_values_are_exact(void **state) {
    (void)state;
    const struct {
        Prim prim;
        float a, b, want;
    } rows[] = {
        {PRIM_EXP, 0, 0, 1},         {PRIM_EXP, 89, 0, INFINITY},
        {PRIM_EXP, -1e9f, 0, 0},     {PRIM_EXPM1, -INFINITY, 0, -1},
        {PRIM_COS, 0, 0, 1},         {PRIM_SIN, 1.57079637f, 0, 1},
        {PRIM_TANH, 50, 0, 1},       {PRIM_TANH, 1e-20f, 0, 1e-20f},
        {PRIM_LOGISTIC, 0, 0, 0.5f}, {PRIM_LOGISTIC, 20, 0, 1},
        {PRIM_ERF, 4.1f, 0, 1},      {PRIM_ERF, -INFINITY, 0, -1},
        {PRIM_ERFC, 0, 0, 1},        {PRIM_ERFC, -5, 0, 2},
        {PRIM_POW, 10, 2, 100},      {PRIM_POW, -3, 3, -27},
        {PRIM_CBRT, -125, 0, -5},
    };
    for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) FOR_EACH_ISA(isa) {
            float got;
            run_primitive(isa, rows[row].prim, TN_F32, &rows[row].a, &rows[row].b, TN_F32, &got, 1);
            if (got != rows[row].want) fail_msg("%s(%g) gives %a", prims[rows[row].prim].name, rows[row].a, got);
        }
}

int main(int argc, char **argv) {
    prints_errors = argc > 1 && strtoul(argv[1], NULL, 10) > 0;
    if (prints_errors) stride = (uint32_t)strtoul(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_stay_within_their_bounds),
        cmocka_unit_test(edge_operands_stay_within_the_bounds),
        cmocka_unit_test(angles_near_right_angles_stay_within_the_bounds),
        cmocka_unit_test(a_lane_ignores_its_neighbours),
        cmocka_unit_test(familiar_values_are_exact),
    };
    return cmocka_run_group_tests(tests, pair_up_edges, NULL);
}

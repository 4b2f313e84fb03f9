/* Measures the error of the complex functions against the C library in long double, and holds it to the bounds that
 * docs/numerics.md states. An argument N tries N thousand operands of each kind, and prints the largest errors. */
#include "support/test.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/elements.h"

typedef long double complex Number;

enum { BATCH = 1000 };
static long batches = 1;

static Number number(long double re, long double im) {
    union {
        long double parts[2];
        Number whole;
    } both = {{re, im}};
    return both.whole;
}

static Number rsqrt_reference(Number z) { return 1 / csqrtl(z); }
static Number log2_reference(Number z) { return number(creall(clogl(z)) / M_LN2l, cargl(z) / M_LN2l); }
static Number expm1_reference(Number z) { return creall(z) < -1 ? cexpl(z) - 1 : 2 * cexpl(z / 2) * csinhl(z / 2); }
static Number log1p_reference(Number z) {
    return cabsl(z) < 0.5 ? 2 * catanhl(z / (2 + z)) : clogl(number(1 + creall(z), cimagl(z)));
}
static Number logistic_reference(Number z) { return cexpl(z / 2) / (2 * ccoshl(z / 2)); }

typedef struct {
    Number (*reference)(Number);
    Prim prim;
    bool is_in_annex_g; /* which says what its zeros, infinities and NaNs are */
    double worst[2];    /* in c64 and c128 */
} Function;

static Function functions[] = {
    {cexpl, PRIM_EXP, true},           {clogl, PRIM_LOG, true},
    {csqrtl, PRIM_SQRT, true},         {csinl, PRIM_SIN, true},
    {ccosl, PRIM_COS, true},           {ctanl, PRIM_TAN, true},
    {csinhl, PRIM_SINH, true},         {ccoshl, PRIM_COSH, true},
    {ctanhl, PRIM_TANH, true},         {casinl, PRIM_ASIN, true},
    {cacosl, PRIM_ACOS, true},         {catanl, PRIM_ATAN, true},
    {casinhl, PRIM_ASINH, true},       {cacoshl, PRIM_ACOSH, true},
    {catanhl, PRIM_ATANH, true},       {rsqrt_reference, PRIM_RSQRT},
    {log2_reference, PRIM_LOG2, true}, {expm1_reference, PRIM_EXPM1},
    {log1p_reference, PRIM_LOG1P},     {logistic_reference, PRIM_LOGISTIC},
};
#define EACH(function)                                                                                                 \
    for (Function * (function) = functions; (function) < functions + COUNT_OF(functions); (function)++)

static Number load_number(tn_dtype part, const void *data, int64_t index) {
    return number(load_element(part, data, 2 * index), load_element(part, data, 2 * index + 1));
}

/* Whether a part has the right sign, and is exactly right if it should be zero, infinite or NaN. */
static bool has_right_kind(tn_dtype part, long double got, long double want, bool is_sign_defined) {
    if (!is_sign_defined) got = fabsl(got), want = fabsl(want);
    if (want == 0 || !isfinite(nearest_element(part, want))) return same_element(got, nearest_element(part, want));
    return isfinite(got) && (got == 0 || !signbit(got) == !signbit(want));
}

/* In units of the type's epsilon times the result's magnitude. Near a zero of expm1 or a pole of the logistic function,
 * the operand's own last place counts too. */
static double error_of(const Function *function, tn_dtype part, Number z, Number got, Number want) {
    long double size = cabsl(want), least = M_SQRT2 * (part == TN_F32 ? FLT_MIN : DBL_MIN); /* of two normal parts */
    if (!isfinite(nearest_element(part, size))) return 0;
    if (function->prim == PRIM_EXPM1 && cabsl(z) > 1) size = fmaxl(size, 1);
    if (function->prim == PRIM_LOGISTIC) size *= fmaxl(size, 1);
    return (double)(cabsl(got - want) / fmaxl(size, least) / (part == TN_F32 ? FLT_EPSILON : DBL_EPSILON));
}

static void measure(Function *function, tn_dtype dtype, const double *parts, int count) {
    static double operands[2 * BATCH], results[2 * BATCH];
    static Number wanted[BATCH];
    tn_dtype part = dtypes[dtype].real;
    for (int i = 0; i < 2 * count; i++) store_element(part, operands, i, parts[i]);
    for (int i = 0; i < count; i++) wanted[i] = function->reference(load_number(part, operands, i));
    FOR_EACH_ISA(isa) {
        run_primitive(isa, function->prim, dtype, operands, operands, dtype, results, count);
        for (int i = 0; i < count; i++) {
            Number z = load_number(part, operands, i), got = load_number(part, results, i), want = wanted[i];
            bool is_finite = isfinite(cabsl(z));
            if (!function->is_in_annex_g && !is_finite) continue;
            double error = error_of(function, part, z, got, want), *worst = &function->worst[dtype == TN_C128];
            bool is_right = error <= (dtype == TN_C64 ? 0.51 : 4);
            if (function->is_in_annex_g)
                is_right &= has_right_kind(part, creall(got), creall(want), is_finite) &&
                            has_right_kind(part, cimagl(got), cimagl(want), is_finite);
            if (!is_right)
                fail_msg("%s(%La, %La) in %s on %s gives %La, %La, not %La, %La: %.2f", prims[function->prim].name,
                         creall(z), cimagl(z), dtypes[dtype].name, isa_info(isa)->name, creall(got), cimagl(got),
                         creall(want), cimagl(want), error);
            *worst = fmax(*worst, error);
        }
    }
}

typedef enum { SMALL, LARGE, SHRUNK, NEAR_ONE, ANY_SIZE, PART_KINDS } PartKind;

static double random_part(PartKind kind, uint64_t *seed) {
    double x = random_between(seed, -2, 2);
    switch (kind) {
    case SMALL: return x;
    case LARGE: return x * 50;
    case SHRUNK: return ldexp(x, -(int)random_below(seed, 64));
    case NEAR_ONE: return copysign(1 + ldexp(random_between(seed, -1, 1), -(int)random_below(seed, 56)), x);
    default: return ldexp(x, (int)random_below(seed, 2090) - 1070);
    }
}

static void errors_stay_within_their_bounds(void **state) {
    (void)state;
    static double parts[2 * BATCH];
    uint64_t seed = 1;
    EACH(function) for (long batch = 0; batch < batches * PART_KINDS; batch++) {
        for (int i = 0; i < 2 * BATCH; i++)
            parts[i] = random_part((PartKind)((i % 2 ? batch : i / 2) % PART_KINDS), &seed);
        for (tn_dtype dtype = TN_C64; dtype <= TN_C128; dtype++) measure(function, dtype, parts, BATCH);
    }
}

static void edges_and_branch_cuts_are_those_of_c(void **state) {
    (void)state;
    const double edges[] = {0, 1e-310, 1e-200, 1e-40, 0.5, 1, M_PI_2, 2, 349, 710, 1e30, 1e200, DBL_MAX, INFINITY, NAN};
    enum { COUNT = 2 * COUNT_OF(edges) };
    static double parts[2 * COUNT * COUNT];
    for (int i = 0; i < 2 * COUNT * COUNT; i++) {
        int edge = i % 2 ? i / 2 % COUNT : i / 2 / COUNT;
        parts[i] = edge % 2 ? -edges[edge / 2] : edges[edge / 2];
    }
    EACH(function)
    for (tn_dtype dtype = TN_C64; dtype <= TN_C128; dtype++) measure(function, dtype, parts, COUNT * COUNT);
}

/* The phase of these has the error of a product, so the bound grows with the size of their logarithm. */
static void powers_and_angles_match_their_definitions(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int row = 0; row < 3000; row++) {
        double a[2], b[2], got[2];
        tn_dtype dtype = row % 2 ? TN_C64 : TN_C128, part = dtypes[dtype].real;
        for (int i = 0; i < 4; i++) store_element(part, i < 2 ? a : b, i % 2, random_between(&seed, -4, 4));
        Number y = load_number(part, a, 0), x = load_number(part, b, 0), length = csqrtl(x * x + y * y);
        Prim prim = (const Prim[]){PRIM_POW, PRIM_EXP2, PRIM_ATAN2}[row % 3];
        Number want = prim == PRIM_POW    ? cpowl(y, x)
                      : prim == PRIM_EXP2 ? cpowl(2, y)
                                          : -I * clogl((x + I * y) / length);
        long double growth = prim == PRIM_ATAN2 ? powl((cabsl(x) + cabsl(y)) / cabsl(length), 2) / fminl(cabsl(want), 1)
                                                : 1 + cabsl(prim == PRIM_POW ? x * clogl(y) : y);
        FOR_EACH_ISA(isa) {
            run_primitive(isa, prim, dtype, a, b, dtype, got, 1);
            long double error = cabsl(load_number(part, got, 0) - want) / cabsl(want);
            if (!(error <= (dtype == TN_C64 ? 0.51 * FLT_EPSILON : 4 * DBL_EPSILON * growth)))
                fail_msg("row %d of %s is off by %Lg", row, prims[prim].name, error);
        }
    }
}

int main(int argc, char **argv) {
    bool prints_errors = argc > 1 && strtol(argv[1], NULL, 10) > 0;
    if (prints_errors) batches = strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_stay_within_their_bounds),
        cmocka_unit_test(edges_and_branch_cuts_are_those_of_c),
        cmocka_unit_test(powers_and_angles_match_their_definitions),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (prints_errors) EACH(function)
    printf("%s: %.2f in c64, %.2f in c128\n", prims[function->prim].name, function->worst[0], function->worst[1]);
    return failed;
}

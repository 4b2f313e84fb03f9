/* Contractions against plain loops, and the FFT and linear algebra primitives on worked examples. */
#include <complex.h>

#include "support/naive.h"

static double complex complex_value(tn_value tensor, const Axes *index) {
    const void *element = element_address(tensor, index);
    tn_dtype dtype = tn_dtype_of(tensor);
    return dtype == TN_C64    ? *(const float complex *)element
           : dtype == TN_C128 ? *(const double complex *)element
                              : element_value(tensor, index);
}

/* Whole numbers sum exactly, so the result is the true sum rounded or wrapped once. */
static void assert_sum(tn_value y, const Axes *index, double complex sum) {
    tn_dtype dtype = tn_dtype_of(y);
    if (!dtype_is(dtype, CLASS_COMPLEX)) sum = element_value(op_integer(dtype, (int64_t)creal(sum)), &(Axes){0});
    assert_true(complex_value(y, index) == sum);
}

static tn_dtype result_dtype(uint64_t *seed, tn_dtype operand) {
    if (random_below(seed, 2)) return operand;
    return random_dtype(seed, dtype_is(operand, CLASS_BITS)    ? CLASS_NUMBER
                              : dtype_is(operand, CLASS_FLOAT) ? CLASS_INEXACT
                                                               : CLASS_COMPLEX);
}

/* An operand's axes in random places: first the batch axes, then the contracting ones, then the free ones. */
static tn_value dot_operand(uint64_t *seed, tn_dtype dtype, const Axes *shared, Axes *places) {
    *places = random_permutation(seed, shared->count + (int)random_below(seed, 3));
    Axes dims = random_ints(seed, places->count, 1, 5);
    for (int i = 0; i < shared->count; i++) dims.at[places->at[i]] = shared->at[i];
    return random_whole_tensor(seed, dtype, axes_ints(&dims), -9, 9);
}

static void dot_trial(uint64_t *seed) {
    tn_dtype dtype = random_dtype(seed, CLASS_ANY);
    int batch = (int)random_below(seed, 2), contracting = (int)random_below(seed, 3);
    Axes shared = random_ints(seed, batch + contracting, random_below(seed, 8) > 0, 4), places[2];
    tn_value x[] = {dot_operand(seed, dtype, &shared, &places[0]), dot_operand(seed, dtype, &shared, &places[1])};
    Op op = {.prim = PRIM_DOT,
             .dtype = result_dtype(seed, dtype),
             .dot = {{batch, places[0].at},
                     {batch, places[1].at},
                     {contracting, places[0].at + batch},
                     {contracting, places[1].at + batch}}};
    tn_value y = run_checked(&op, 2, x);
    y = tn_at(y, 0);
    FOR_EACH_INDEX (to, tn_dims_of(y)) {
        double complex sum = 0;
        FOR_EACH_INDEX (k, ((tn_ints){contracting, shared.at + batch})) {
            double complex product = 1;
            for (int side = 0, next = batch; side < 2; side++) {
                Axes from = places[side];
                for (int axis = 0; axis < from.count; axis++) {
                    int role = ints_find(axes_ints(&places[side]), axis);
                    from.at[axis] = role < batch          ? to.at[role]
                                    : role < shared.count ? k.at[role - batch]
                                                          : to.at[next++];
                }
                product *= complex_value(x[side], &from);
            }
            sum += product;
        }
        assert_sum(y, &to, sum);
    }
}

/* From the order of a layout to the order of the axes. */
static Axes laid_out(const Axes *values, tn_ints layout) {
    Axes inverse = axes_inverse(layout);
    return axes_pick(axes_ints(values), axes_ints(&inverse));
}

static double complex convolve_at(const struct Convolution *c, tn_value x, tn_value w, tn_value y, const Axes *index) {
    Axes to = axes_pick(axes_ints(index), c->output_layout), taps = axes_pick(tn_dims_of(w), c->kernel_layout);
    int64_t group = to.at[1] / (taps.at[0] / (c->feature_groups * c->batch_groups));
    double complex sum = 0;
    taps.at[0] = 1;
    FOR_EACH_INDEX (each, axes_ints(&taps)) {
        Axes tap = each, from = to;
        tap.at[0] = to.at[1];
        from.at[0] += c->batch_groups > 1 ? group * tn_dim(y, (int)c->output_layout.at[0]) : 0;
        from.at[1] = tap.at[1] + (c->feature_groups > 1 ? group * taps.at[1] : 0);
        for (int i = 0; i < c->strides.count; i++) {
            int64_t at = to.at[2 + i] * c->strides.at[i] + tap.at[2 + i] * c->kernel_dilation.at[i] - c->low.at[i];
            from.at[2 + i] = at % c->input_dilation.at[i] ? -1 : at / c->input_dilation.at[i];
        }
        from = laid_out(&from, c->input_layout);
        tap = laid_out(&tap, c->kernel_layout);
        if (index_is_inside(&from, tn_dims_of(x))) sum += complex_value(x, &from) * complex_value(w, &tap);
    }
    return sum;
}

static void convolution_trial(uint64_t *seed) {
    tn_dtype dtype = random_dtype(seed, CLASS_ANY);
    int spatial = (int)random_below(seed, 3), rank = spatial + 2;
    Axes lists[] = {random_permutation(seed, rank),    random_permutation(seed, rank),
                    random_permutation(seed, rank),    random_ints(seed, spatial, 1, 2),
                    random_ints(seed, spatial, -1, 2), random_ints(seed, spatial, -1, 2),
                    random_ints(seed, spatial, 1, 2),  random_ints(seed, spatial, 1, 2)};
    Op op = {.prim = PRIM_CONVOLUTION, .dtype = result_dtype(seed, dtype)};
    struct Convolution *c = &op.convolution;
    for (int i = 0; i < COUNT_OF(lists); i++) *op_list(&op, i) = axes_ints(&lists[i]);
    int64_t groups = random_in(seed, 1, 3);
    c->feature_groups = random_below(seed, 2) ? groups : 1;
    c->batch_groups = groups / c->feature_groups;
    Axes input = random_ints(seed, rank, 1, 5), kernel = random_ints(seed, rank, 1, 3);
    input.at[0] = random_in(seed, 1, 2) * c->batch_groups;
    input.at[1] = kernel.at[1] * c->feature_groups;
    kernel.at[0] *= groups;
    input = laid_out(&input, c->input_layout);
    kernel = laid_out(&kernel, c->kernel_layout);
    tn_value x = random_whole_tensor(seed, dtype, axes_ints(&input), -9, 9);
    tn_value w = random_whole_tensor(seed, dtype, axes_ints(&kernel), -9, 9), y = RUN(&op, x, w);
    FOR_EACH_INDEX (index, tn_dims_of(y)) assert_sum(y, &index, convolve_at(c, x, w, y, &index));
}

static void contractions_match_their_definitions(void **state) {
    (void)state;
    run_trials(400, dot_trial);
    run_trials(400, convolution_trial);
}

static void more_axes_than_the_kernel_takes_still_contract(void **state) {
    (void)state;
    uint64_t seed = 1;
    tn_value x = random_whole_tensor(&seed, TN_F32, TN_DIMS(2, 2, 2, 2, 2, 2, 2, 2, 2, 2), -9, 9);
    tn_ints backwards = TN_AXES(9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
    double sum = 0;
    FOR_EACH_INDEX (index, tn_dims_of(x)) {
        Axes mirrored = axes_pick(axes_ints(&index), backwards);
        sum += element_value(x, &index) * element_value(x, &mirrored);
    }
    Op op = {
        .prim = PRIM_DOT, .dtype = TN_F32, .dot = {.lhs_contracting = ints_range(0, 10), .rhs_contracting = backwards}};
    assert_true(tn_item(RUN(&op, x, x)) == sum);
}

static tn_value fft(FftKind kind, tn_value x) { return RUN((&(Op){.prim = PRIM_FFT, .fft = {TN_DIMS(4), kind}}), x); }

static void fourier_transforms_of_a_ramp(void **state) {
    (void)state;
    tn_value ramp = F32S(TN_DIMS(1, 4), 1, 2, 3, 4), half = C64S(TN_DIMS(1, 3), 10, 0, -2, 2, -2, 0);
    tn_value whole = C64S(TN_DIMS(1, 4), 10, 0, -2, 2, -2, 0, -2, -2);
    assert_value(fft(FFT_FORWARD, op_convert(ramp, TN_C64)), whole, 1e-6);
    assert_value(fft(FFT_INVERSE, whole), op_convert(ramp, TN_C64), 1e-6);
    assert_value(fft(FFT_REAL, op_convert(ramp, TN_F64)), op_convert(half, TN_C128), 1e-14);
    assert_value(fft(FFT_REAL_INVERSE, half), ramp, 1e-6);
}

static tn_value square(tn_dtype dtype, float a, float b, float c, float d) {
    return op_convert(F32S(TN_DIMS(2, 2), a, b, c, d), dtype);
}

static void factors_and_solves_in_every_inexact_type(void **state) {
    (void)state;
    for (tn_dtype dtype = TN_F16; dtype <= TN_C128; dtype++) {
        tn_value matrix = square(dtype, 4, 2, 2, 5), lower = square(dtype, 2, 0, 1, 2),
                 upper = square(dtype, 2, 1, 0, 2);
        assert_value(RUN((&(Op){.prim = PRIM_CHOLESKY, .lower = 1}), matrix), lower, 0);
        assert_value(RUN(&(Op){.prim = PRIM_CHOLESKY}, matrix), upper, 0);
        assert_value(RUN((&(Op){.prim = PRIM_TRIANGULAR_SOLVE, .solve = {.left = 1, .lower = 1}}), lower, matrix),
                     upper, 0);
        assert_value(RUN((&(Op){.prim = PRIM_TRIANGULAR_SOLVE, .solve = {.lower = 1, .transpose = SOLVE_TRANSPOSED}}),
                         lower, matrix),
                     lower, 0);
        tn_value expected[] = {square(dtype, 4, 2, 0.25F, 2.5F), I32S(TN_DIMS(2), 1, 1), I32S(TN_DIMS(2), 1, 0)};
        assert_value(RUN_ALL(&(Op){.prim = PRIM_LU}, square(dtype, 1, 3, 4, 2)), tn_list(3, expected), 0);
    }
    tn_value no_columns = op_fill(op_scalar(TN_F32, 0), TN_DIMS(2, 0));
    assert_value(tn_at(RUN_ALL(&(Op){.prim = PRIM_LU}, no_columns), 2), I32S(TN_DIMS(2), 0, 1), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contractions_match_their_definitions),
        cmocka_unit_test(more_axes_than_the_kernel_takes_still_contract),
        cmocka_unit_test(fourier_transforms_of_a_ramp),
        cmocka_unit_test(factors_and_solves_in_every_inexact_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

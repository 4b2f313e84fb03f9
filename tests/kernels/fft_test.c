/* The Fourier transforms against their definition, summed in long double. */
#include "kernels/numbers.h"

#include <math.h>
#include <string.h>

#include "base/kernels.h"
#include "base/pool.h"
#include "kernels/fft.h"

/* Transforms `count` values in place along an axis of `length` whose neighbours lie `stride` apart. */
static void transform_naively(Number *values, int64_t count, int64_t length, int64_t stride, bool inverse) {
    Number *roots = malloc(2 * length * sizeof *roots), *line = roots + length;
    for (int64_t turn = 0; turn < length; turn++) roots[turn] = cexpl((inverse ? 2 : -2) * M_PIl * I * turn / length);
    for (int64_t index = 0; index < count / length; index++) {
        Number *first = values + index / stride * stride * length + index % stride;
        for (int64_t j = 0; j < length; j++) line[j] = first[j * stride];
        for (int64_t k = 0; k < length; k++) {
            Number sum = 0;
            for (int64_t j = 0; j < length; j++) sum += line[j] * roots[j * k % length];
            first[k * stride] = inverse ? sum / length : sum;
        }
    }
    free(roots);
}

static void *transform(Isa isa, tnk_fft_problem problem, const void *input, tnk_element element, int64_t count,
                       int threads) {
    problem.threads = threads;
    void *output = random_numbers(element, count, 2), *scratch = new_scratch(tnk_fft_scratch_bytes(&problem));
    tnk_fft_using(fft_kernel_for(isa), &problem, input, output, scratch, pool_workers(3));
    free(scratch);
    return output;
}

/* Every instruction set must be accurate, and give the same bits on any number of threads. */
static void compare(tnk_fft_problem problem, const void *input, tnk_element to, const Number *expected, int64_t count) {
    for (Isa isa = ISA_BASELINE; isa <= cpu_isa(); isa++) {
        void *output = transform(isa, problem, input, to, count, 1),
             *again = transform(isa, problem, input, to, count, 3);
        long double error = 0, size = 0;
        for (int64_t index = 0; index < count; index++) {
            Number difference = number_at(to, output, index) - expected[index];
            error += creall(difference * conjl(difference));
            size += creall(expected[index] * conjl(expected[index]));
        }
        if (!(sqrtl(error) <= 4 * epsilon_of(to) * sqrtl(size)))
            fail_msg("%s, kind %d, length %ld: error %Lg", isa_info(isa)->name, problem.kind,
                     (long)problem.lengths[problem.rank - 1], sqrtl(error / size));
        assert_memory_equal(output, again, count * tnk_element_bytes(to));
        free(output);
        free(again);
    }
}

static void check(tnk_fft_problem problem) {
    int64_t last = problem.lengths[problem.rank - 1], lines = problem.batch, bins = last / 2 + 1;
    for (int axis = 0; axis < problem.rank - 1; axis++) lines *= problem.lengths[axis];
    tnk_element real = problem.element == TNK_COMPLEX64 ? TNK_F32 : TNK_F64;
    tnk_element from = problem.kind == TNK_RFFT ? real : problem.element,
                to = problem.kind == TNK_IRFFT ? real : problem.element;
    int64_t width_in = problem.kind == TNK_IRFFT ? bins : last, width_out = problem.kind == TNK_RFFT ? bins : last;
    void *input = random_numbers(from, lines * width_in, 1);

    Number *expected = calloc(lines * last, sizeof *expected);
    for (int64_t index = 0; index < lines * width_in; index++)
        expected[index / width_in * last + index % width_in] = number_at(from, input, index);
    for (int64_t axis = 0, stride = lines / problem.batch * last; axis < problem.rank; axis++) {
        stride /= problem.lengths[axis];
        for (int64_t index = 0; axis == problem.rank - 1 && index < lines * last; index++)
            if (index % last >= width_in) expected[index] = conjl(expected[index + last - 2 * (index % last)]);
        transform_naively(expected, lines * last, problem.lengths[axis], stride,
                          problem.kind == TNK_IFFT || problem.kind == TNK_IRFFT);
    }

    for (int64_t index = 0; index < lines * width_out; index++) {
        Number value = expected[index / width_out * last + index % width_out];
        expected[index] = to == real ? creall(value) : value;
    }
    compare(problem, input, to, expected, lines * width_out);
    free(input);
    free(expected);
}

static void check_every_kind(int rank, int64_t batch, const int64_t lengths[3]) {
    for (tnk_fft_kind kind = TNK_FFT; kind <= TNK_IRFFT; kind++)
        for (tnk_element element = TNK_COMPLEX64; element <= TNK_COMPLEX128; element++)
            check((tnk_fft_problem){kind, element, rank, 1, batch, {lengths[0], lengths[1], lengths[2]}});
}

static void every_short_length_and_some_long_ones(void **state) {
    (void)state;
    for (int64_t length = 1; length <= 75; length++) check_every_kind(1, 2, (int64_t[3]){length});
    check_every_kind(1, 19, (int64_t[3]){74});
    check_every_kind(1, 2, (int64_t[3]){262});
    static const int64_t lengths[] = {257, 315, 360, 514, 521, 1024};
    for (int index = 0; index < 6; index++) check_every_kind(1, 1, (int64_t[3]){lengths[index]});
}

static void two_and_three_axes(void **state) {
    (void)state;
    check_every_kind(2, 3, (int64_t[3]){37, 6});
    check_every_kind(2, 1, (int64_t[3]){4, 1});
    check_every_kind(3, 2, (int64_t[3]){3, 1, 7});
    check_every_kind(3, 61, (int64_t[3]){5, 6, 10});
    check_every_kind(2, 2, (int64_t[3]){16, 20});
    check_every_kind(2, 1, (int64_t[3]){300, 2});
    check_every_kind(2, 1, (int64_t[3]){131, 2});
}

/* Too long for the sum: random points at a few places, whose spectrum is that many waves. */
static void check_long_line(tnk_element element, int64_t length) {
    enum { PLACES = 3 };
    tnk_element real = tnk_part_type(element);
    Number *points = calloc(2 * length, sizeof *points), *waves = points + length;
    uint64_t seed = 3;
    for (int count = 0; count < PLACES; count++) {
        int64_t place = (int64_t)random_between(&seed, 0, (double)length - 1);
        float value = (float)random_between(&seed, 1, 2);
        points[place] = value;
        for (int64_t k = 0; k < length; k++) waves[k] += value * cexpl(-2 * M_PIl * I * (place * k % length) / length);
    }
    void *input = random_numbers(element, length, 1);
    for (tnk_fft_kind kind = TNK_FFT; kind <= TNK_IRFFT; kind++) {
        bool inverse = kind == TNK_IFFT || kind == TNK_IRFFT;
        for (int64_t index = 0; index < length; index++)
            set_number(kind == TNK_RFFT ? real : element, input, index, inverse ? waves[index] : points[index]);
        compare((tnk_fft_problem){kind, element, 1, 1, 1, {length}}, input, kind == TNK_IRFFT ? real : element,
                inverse ? points : waves, kind == TNK_RFFT ? length / 2 + 1 : length);
    }
    free(input);
    free(points);
}

static void lines_that_threads_share(void **state) {
    (void)state;
    static const int64_t lengths[] = {10007, 19683, 20014, 50000, 65536};
    for (int index = 0; index < 5; index++)
        for (tnk_element element = TNK_COMPLEX64; element <= TNK_COMPLEX128; element++)
            check_long_line(element, lengths[index]);
}

static void empty_transforms_touch_nothing(void **state) {
    (void)state;
    for (tnk_fft_kind kind = TNK_FFT; kind <= TNK_IRFFT; kind++)
        for (int empty = 0; empty < 3; empty++) {
            tnk_fft_problem problem = {kind, TNK_COMPLEX64, 2, 1, empty != 0, {empty != 1, empty != 2}};
            assert_int_equal(tnk_fft_scratch_bytes(&problem), 0);
            tnk_fft(&problem, NULL, NULL, NULL, NULL);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_length_and_some_long_ones),
        cmocka_unit_test(two_and_three_axes),
        cmocka_unit_test(lines_that_threads_share),
        cmocka_unit_test(empty_transforms_touch_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

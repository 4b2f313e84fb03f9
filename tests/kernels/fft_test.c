/* The Fourier transforms against their definition, summed in long double. */
#include "kernels/numbers.h"

#include <math.h>
#include <string.h>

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

static void *transform(tnk_fft_problem problem, const void *input, tnk_element element, int64_t count, int threads) {
    problem.threads = threads;
    void *output = random_numbers(element, count, 2), *scratch = new_scratch(tnk_fft_scratch_bytes(&problem));
    tnk_fft(&problem, input, output, scratch, pool_workers(3));
    free(scratch);
    return output;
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

    void *output = transform(problem, input, to, lines * width_out, 1),
         *again = transform(problem, input, to, lines * width_out, 3);
    long double error = 0, size = 0;
    for (int64_t index = 0; index < lines * width_out; index++) {
        Number value = expected[index / width_out * last + index % width_out];
        if (to == real) value = creall(value);
        error = hypotl(error, cabsl(number_at(to, output, index) - value));
        size = hypotl(size, cabsl(value));
    }
    if (!(error <= 4 * epsilon_of(to) * size))
        fail_msg("kind %d, length %ld: error %Lg", problem.kind, (long)last, error / size);
    assert_memory_equal(output, again, lines * width_out * tnk_element_bytes(to));
    void *owned[] = {input, expected, output, again};
    for (int index = 0; index < 4; index++) free(owned[index]);
}

static void check_every_kind(int rank, int64_t batch, const int64_t lengths[3]) {
    for (tnk_fft_kind kind = TNK_FFT; kind <= TNK_IRFFT; kind++)
        for (tnk_element element = TNK_COMPLEX64; element <= TNK_COMPLEX128; element++)
            check((tnk_fft_problem){kind, element, rank, 1, batch, {lengths[0], lengths[1], lengths[2]}});
}

static void every_short_length_and_some_long_ones(void **state) {
    (void)state;
    for (int64_t length = 1; length <= 75; length++) check_every_kind(1, 2, (int64_t[3]){length});
    static const int64_t lengths[] = {257, 360, 514, 521, 1024};
    for (int index = 0; index < 5; index++) check_every_kind(1, 1, (int64_t[3]){lengths[index]});
}

static void two_and_three_axes(void **state) {
    (void)state;
    check_every_kind(2, 3, (int64_t[3]){37, 6});
    check_every_kind(2, 1, (int64_t[3]){4, 1});
    check_every_kind(3, 2, (int64_t[3]){3, 1, 7});
    check_every_kind(3, 61, (int64_t[3]){5, 6, 10});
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
        cmocka_unit_test(empty_transforms_touch_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Fourier transforms, one axis and one line at a time in double precision. A line goes through Stockham's mixed-radix
 * steps, or through Bluestein's convolution if its length has a large prime factor. A real line of even length is
 * transformed as a complex one of half the length. An inverse is the forward transform between two conjugations. */
#include "kernels/fft.h"

#include "kernels/number.h"

enum { TNK_LARGEST_RADIX = 31, TNK_ROOT_STRIDE = 32, TNK_FFT_TASK_ELEMENTS = 8192 };

/* The transform of every line along one axis. */
typedef struct {
    tnk_fft_kind kind;
    int64_t length;
    int64_t size;   /* of the complex transform: the length, or half of it */
    int64_t padded; /* of the mixed-radix steps: the size, or that of Bluestein's convolution */
    tnk_number *roots, *real_roots, *chirp, *chirp_spectrum, *work;

    tnk_element element;
    const void *input;
    void *output;
    int64_t lines, lines_per_task, stride;
} tnk_fft_pass;

static int64_t tnk_next_radix(int64_t length) {
    if (length % 4 == 0) return 4;
    for (int64_t radix = 2; radix <= TNK_LARGEST_RADIX; radix++)
        if (length % radix == 0) return radix;
    return 0;
}

static int64_t tnk_padded_size(int64_t size) {
    int64_t rest = size, padded = 4;
    while (rest > 1 && tnk_next_radix(rest)) rest /= tnk_next_radix(rest);
    if (rest == 1) return size;
    while (padded < 2 * size - 1) padded *= 2;
    return padded / 4 * 3 >= 2 * size - 1 ? padded / 4 * 3 : padded;
}

/* exp(-2 pi i turn / whole). Whole quarter turns are taken out in integers, which keeps the angle small and exact. */
static tnk_number tnk_unit_root(int64_t turn, int64_t whole) {
    int64_t quarters = (8 * turn + whole) / (2 * whole);
    double angle = 1.57079632679489661923 * ((double)(4 * turn - quarters * whole) / (double)whole);
    tnk_number root = {__builtin_cos(angle), -__builtin_sin(angle)};
    for (; quarters > 0; quarters--) root = tnk_times_minus_i(root);
    return root;
}

/* In a long table, most roots are a small correction to an earlier one. */
static void tnk_list_roots(tnk_number *roots, int64_t count, int64_t whole) {
    int64_t stride = whole < 8 * TNK_ROOT_STRIDE ? 1 : TNK_ROOT_STRIDE;
    tnk_number corrections[TNK_ROOT_STRIDE];
    for (int64_t turn = 1; turn < stride; turn++) {
        tnk_number half = tnk_unit_root(turn, 2 * whole);
        corrections[turn] = (tnk_number){-2 * half[1] * half[1], tnk_unit_root(turn, whole)[1]};
    }
    for (int64_t first = 0; first < count; first += stride) {
        tnk_number root = roots[first] = tnk_unit_root(first, whole);
        for (int64_t turn = 1; turn < stride && first + turn < count; turn++)
            roots[first + turn] = root + tnk_product(root, corrections[turn]);
    }
}

#define TNK_FFT_INLINE static inline __attribute__((always_inline))

/* The transform of `radix` values that lie `step` apart. The radix's own roots lie as far apart in `roots`. */
TNK_FFT_INLINE void tnk_butterfly(const tnk_number *x, int64_t step, int64_t radix, const tnk_number *roots,
                                  tnk_number *y) {
    if (radix == 2) {
        y[0] = x[0] + x[step];
        y[1] = x[0] - x[step];
    } else if (radix == 4) {
        tnk_number even_sum = x[0] + x[2 * step], even_difference = x[0] - x[2 * step];
        tnk_number odd_sum = x[step] + x[3 * step], odd_difference = tnk_times_minus_i(x[step] - x[3 * step]);
        y[0] = even_sum + odd_sum;
        y[1] = even_difference + odd_difference;
        y[2] = even_sum - odd_sum;
        y[3] = even_difference - odd_difference;
    } else {
        y[0] = x[0];
        _Pragma("GCC unroll 2") for (int64_t k = 1; 2 * k < radix; k++) {
            tnk_number cosines = x[0], sines = {0, 0};
            _Pragma("GCC unroll 2") for (int64_t j = 1, turn = k; 2 * j < radix; j++) {
                cosines += (x[j * step] + x[(radix - j) * step]) * roots[turn * step][0];
                sines += (x[j * step] - x[(radix - j) * step]) * roots[turn * step][1];
                turn += turn + k < radix ? k : k - radix;
            }
            y[0] += x[k * step] + x[(radix - k) * step];
            y[k] = cosines - tnk_times_minus_i(sines);
            y[radix - k] = cosines + tnk_times_minus_i(sines);
        }
    }
}

/* Turns `span` interleaved transforms into `radix` times as many, each that much shorter. */
TNK_FFT_INLINE void tnk_radix_step(const tnk_fft_pass *pass, int64_t radix, int64_t span,
                                   const tnk_number *restrict from, tnk_number *restrict to) {
    int64_t step = pass->padded / radix;
    const tnk_number *roots = pass->roots;
    for (int64_t first = 0; first < step; first += span)
        for (int64_t index = 0; index < span; index++) {
            tnk_number y[TNK_LARGEST_RADIX], *out = to + first * radix + index;
            tnk_butterfly(from + first + index, step, radix, roots, y);
            out[0] = y[0];
            _Pragma("GCC unroll 4") for (int64_t k = 1; k < radix; k++) out[k * span] =
                first == 0 ? y[k] : tnk_product(y[k], roots[first * k]);
        }
}

/* Returns whichever of the two arrays holds the result. */
static tnk_number *tnk_mixed_radix(const tnk_fft_pass *pass, tnk_number *line, tnk_number *spare) {
    for (int64_t span = 1, radix; span < pass->padded; span *= radix) {
        radix = tnk_next_radix(pass->padded / span);
        if (radix == 4) tnk_radix_step(pass, 4, span, line, spare);
        else if (radix == 2) tnk_radix_step(pass, 2, span, line, spare);
        else if (radix == 3) tnk_radix_step(pass, 3, span, line, spare);
        else if (radix == 5) tnk_radix_step(pass, 5, span, line, spare);
        else if (radix > 5) tnk_radix_step(pass, radix, span, line, spare);
        else break;
        tnk_number *result = spare;
        spare = line;
        line = result;
    }
    return line;
}

/* The forward transform of pass->size values at the start of `work`, which has room for two padded lines. */
static const tnk_number *tnk_transform_line(const tnk_fft_pass *pass, tnk_number *work) {
    int64_t size = pass->size, padded = pass->padded;
    if (padded == size) return tnk_mixed_radix(pass, work, work + padded);
    for (int64_t index = 0; index < padded; index++)
        work[index] = index < size ? tnk_product(work[index], pass->chirp[index]) : (tnk_number){0, 0};
    tnk_number *line = tnk_mixed_radix(pass, work, work + padded);
    for (int64_t index = 0; index < padded; index++)
        work[index] = tnk_conjugate(tnk_product(line[index], pass->chirp_spectrum[index]));
    line = tnk_mixed_radix(pass, work, work + padded);
    for (int64_t index = 0; index < size; index++)
        line[index] = tnk_product(tnk_conjugate(line[index]), pass->chirp[index]);
    return line;
}

static void tnk_prepare_chirp(const tnk_fft_pass *pass) {
    int64_t size = pass->size, padded = pass->padded;
    __builtin_memset(pass->work, 0, padded * sizeof *pass->work);
    for (int64_t index = 0, square = 0; index < size; square = (square + 2 * index + 1) % (2 * size), index++) {
        pass->chirp[index] = tnk_unit_root(square, 2 * size);
        pass->work[index] = pass->work[index ? padded - index : 0] = tnk_conjugate(pass->chirp[index]);
    }
    const tnk_number *spectrum = tnk_mixed_radix(pass, pass->work, pass->work + padded);
    for (int64_t index = 0; index < padded; index++) pass->chirp_spectrum[index] = spectrum[index] / (double)padded;
}

static void tnk_complex_line(const tnk_fft_pass *pass, int64_t line, tnk_number *work) {
    int64_t length = pass->length, stride = pass->stride, first = line / stride * stride * length + line % stride;
    bool inverse = pass->kind == TNK_IFFT;
    for (int64_t index = 0; index < length; index++) {
        tnk_number value = tnk_read_number(pass->element, pass->input, first + index * stride);
        work[index] = inverse ? tnk_conjugate(value) : value;
    }
    const tnk_number *result = tnk_transform_line(pass, work);
    for (int64_t index = 0; index < length; index++)
        tnk_write_number(pass->element, pass->output, first + index * stride,
                         inverse ? tnk_conjugate(result[index]) / (double)length : result[index]);
}

/* Relates the spectrum of a real line, at k and its mirror image, to that of its pairs read as complex numbers. */
static inline tnk_number tnk_untangle(tnk_number value, tnk_number mirror, tnk_number root) {
    return value + tnk_conjugate(mirror) + tnk_times_minus_i(tnk_product(value - tnk_conjugate(mirror), root));
}

static void tnk_real_line(const tnk_fft_pass *pass, int64_t line, tnk_number *work) {
    int64_t size = pass->size, bins = pass->length / 2 + 1;
    bool paired = size < pass->length;
    tnk_element source = paired ? pass->element : tnk_part_type(pass->element);
    for (int64_t index = 0; index < size; index++)
        work[index] = tnk_read_number(source, pass->input, line * size + index);
    const tnk_number *result = tnk_transform_line(pass, work);
    for (int64_t k = 0; k < bins; k++) {
        tnk_number value = result[k < size ? k : 0];
        if (paired) value = tnk_untangle(value, result[k > 0 ? size - k : 0], pass->real_roots[k]) * 0.5;
        if (k == 0 || k == size) value[1] = 0;
        tnk_write_number(pass->element, pass->output, line * bins + k, value);
    }
}

static void tnk_inverse_real_line(const tnk_fft_pass *pass, int64_t line, tnk_number *work) {
    int64_t size = pass->size, bins = pass->length / 2 + 1;
    bool paired = size < pass->length;
    for (int64_t k = 0; k < (paired ? size : bins); k++) {
        tnk_number value = tnk_conjugate(tnk_read_number(pass->element, pass->input, line * bins + k));
        tnk_number mirror =
            paired ? tnk_conjugate(tnk_read_number(pass->element, pass->input, line * bins + size - k)) : value;
        if (k == 0) value[1] = mirror[1] = 0;
        work[k] = paired ? tnk_untangle(value, mirror, pass->real_roots[k]) : value;
        if (!paired && k > 0) work[size - k] = tnk_conjugate(value);
    }
    const tnk_number *result = tnk_transform_line(pass, work);
    tnk_element target = paired ? pass->element : tnk_part_type(pass->element);
    for (int64_t index = 0; index < size; index++)
        tnk_write_number(target, pass->output, line * size + index,
                         tnk_conjugate(result[index]) / (double)pass->length);
}

static void tnk_fft_task(void *context, int64_t index, int worker) {
    const tnk_fft_pass *pass = context;
    tnk_number *work = pass->work + 2 * pass->padded * worker;
    int64_t first = index * pass->lines_per_task, end = tnk_smaller(first + pass->lines_per_task, pass->lines);
    for (int64_t line = first; line < end; line++) {
        if (pass->kind == TNK_RFFT) tnk_real_line(pass, line, work);
        else if (pass->kind == TNK_IRFFT) tnk_inverse_real_line(pass, line, work);
        else tnk_complex_line(pass, line, work);
    }
}

static bool tnk_is_real_axis(const tnk_fft_problem *problem, int axis) {
    return problem->kind >= TNK_RFFT && axis == problem->rank - 1;
}

/* The complex elements in one transform, from `first_axis` on. */
static int64_t tnk_spectrum_count(const tnk_fft_problem *problem, int first_axis) {
    int64_t count = 1;
    for (int axis = first_axis; axis < problem->rank; axis++) {
        int64_t length = problem->lengths[axis];
        count *= tnk_is_real_axis(problem, axis) && length > 0 ? length / 2 + 1 : length;
    }
    return count;
}

static tnk_fft_pass tnk_describe_pass(const tnk_fft_problem *problem, int axis) {
    bool real = tnk_is_real_axis(problem, axis), inverse = problem->kind == TNK_IFFT || problem->kind == TNK_IRFFT;
    tnk_fft_pass pass = {.length = problem->lengths[axis], .element = problem->element};
    pass.kind = real ? problem->kind : inverse ? TNK_IFFT : TNK_FFT;
    pass.size = real && pass.length % 2 == 0 ? pass.length / 2 : pass.length;
    pass.padded = tnk_padded_size(pass.size);
    pass.stride = tnk_spectrum_count(problem, axis + 1);
    pass.lines = problem->batch * pass.stride;
    for (int outer = 0; outer < axis; outer++) pass.lines *= problem->lengths[outer];
    pass.lines_per_task = tnk_divide_up(TNK_FFT_TASK_ELEMENTS, pass.padded);
    return pass;
}

static int64_t tnk_pass_threads(const tnk_fft_problem *problem, const tnk_fft_pass *pass) {
    return tnk_larger(tnk_smaller(problem->threads, tnk_divide_up(pass->lines, pass->lines_per_task)), 1);
}

/* IRFFT transforms its leading axes into a copy of the spectrum, at the start of the scratch. */
static int64_t tnk_spectrum_copy_bytes(const tnk_fft_problem *problem) {
    if (problem->kind != TNK_IRFFT || problem->rank == 1) return 0;
    return tnk_round_up(problem->batch * tnk_spectrum_count(problem, 0) * tnk_element_bytes(problem->element), 64);
}

int64_t tnk_fft_scratch_bytes(const tnk_fft_problem *problem) {
    if (problem->batch == 0 || tnk_spectrum_count(problem, 0) == 0) return 0;
    int64_t numbers = 0;
    for (int axis = 0; axis < problem->rank; axis++) {
        tnk_fft_pass pass = tnk_describe_pass(problem, axis);
        int64_t tables = pass.padded + pass.size + 1 + (pass.padded > pass.size ? pass.size + pass.padded : 0);
        numbers = tnk_larger(numbers, tables + 2 * pass.padded * tnk_pass_threads(problem, &pass));
    }
    return tnk_spectrum_copy_bytes(problem) + tnk_round_up(numbers * (int64_t)sizeof(tnk_number), 64);
}

static void tnk_prepare_tables(tnk_fft_pass *pass, tnk_number *scratch) {
    pass->roots = scratch;
    pass->real_roots = pass->roots + pass->padded;
    pass->work = pass->real_roots + pass->size + 1;
    tnk_list_roots(pass->roots, pass->padded, pass->padded);
    if (pass->size < pass->length) tnk_list_roots(pass->real_roots, pass->size + 1, pass->length);
    if (pass->padded == pass->size) return;
    pass->chirp = pass->work;
    pass->chirp_spectrum = pass->chirp + pass->size;
    pass->work = pass->chirp_spectrum + pass->padded;
    tnk_prepare_chirp(pass);
}

void tnk_fft(const tnk_fft_problem *problem, const void *input, void *output, void *scratch,
             const tnk_workers *workers) {
    if (problem->batch == 0 || tnk_spectrum_count(problem, 0) == 0) return;
    for (int step = 0; step < problem->rank; step++) {
        tnk_fft_pass pass = tnk_describe_pass(problem, problem->kind == TNK_IRFFT ? step : problem->rank - 1 - step);
        tnk_prepare_tables(&pass, (tnk_number *)((char *)scratch + tnk_spectrum_copy_bytes(problem)));
        pass.input = input;
        input = pass.output = problem->kind == TNK_IRFFT && step < problem->rank - 1 ? scratch : output;
        tnk_parallel_on(workers, tnk_pass_threads(problem, &pass), tnk_divide_up(pass.lines, pass.lines_per_task),
                        tnk_fft_task, &pass);
    }
}

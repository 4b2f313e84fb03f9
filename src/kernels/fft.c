/* Plans Fourier transforms, one axis at a time, for the microkernel that takes a vector's worth of lines at once. A
 * line that is long, or has too few others beside it, is folded into a matrix whose columns and rows are the
 * microkernel's lines.
 */
#include "kernels/fft/pass.h"

enum {
    TNK_FFT_TASK_ELEMENTS = 8192,
    TNK_FFT_LONG_LINE = 8192, /* a block of longer ones is too large for the cache */
    TNK_FFT_SHORT_LINE = 256, /* a shorter one is not worth folding */
};

/* The transform of every line along one axis. */
typedef struct {
    tnk_fft_pass whole;
    tnk_roots roots;      /* of whole.padded */
    tnk_roots half_roots; /* of twice whole.size */

    bool folded;
    tnk_fft_pass columns, rows;
    void *line, *matrix; /* each of whole.padded elements */

    tnk_fft_microkernel *microkernel;
    const tnk_workers *workers;
    int64_t threads, work_bytes;
    char *work;
} tnk_fft_axis;

/* A convolution takes the least power of two, or that times 3, 5, 9 or 15, that holds twice the size less one. */
static int64_t tnk_padded_size(int64_t size) {
    int64_t rest = size, least = INT64_MAX;
    while (rest > 1 && tnk_next_radix(rest)) rest /= tnk_next_radix(rest);
    if (rest == 1) return size;
    for (int index = 0; index < 5; index++) {
        int64_t padded = (const int64_t[]){1, 3, 5, 9, 15}[index];
        while (padded < 2 * size - 1) padded *= 2;
        least = tnk_smaller(least, padded);
    }
    return least;
}

/* exp(-2 pi i turn / whole). Whole quarter turns are taken out in integers, which keeps the angle small and exact. */
static tnk_number tnk_unit_root(int64_t turn, int64_t whole) {
    int64_t quarters = (8 * turn + whole) / (2 * whole);
    double angle = 1.57079632679489661923 * ((double)(4 * turn - quarters * whole) / (double)whole);
    tnk_number root = {__builtin_cos(angle), -__builtin_sin(angle)};
    for (; quarters > 0; quarters--) root = tnk_times_minus_i(root);
    return root;
}

static void tnk_prepare_roots(const tnk_roots *roots, int64_t whole) {
    int64_t stride = (int64_t)1 << roots->shift;
    for (int64_t turn = 0; turn < stride; turn++) {
        tnk_number half = tnk_unit_root(turn, 2 * whole);
        roots->fine[turn] = (tnk_number){-half[1], half[0]} * (2 * half[1]);
    }
    /* Where the table has whole quarter turns, only the first needs sines. */
    int64_t count = tnk_divide_up(whole, stride), quarter = whole % (4 * stride) == 0 ? count / 4 : count;
    for (int64_t index = 0; index < count; index++)
        roots->coarse[index] =
            index < quarter ? tnk_unit_root(index * stride, whole) : tnk_times_minus_i(roots->coarse[index - quarter]);
}

static void tnk_list_roots(const tnk_roots *roots, int64_t step, int64_t count, tnk_element element, void *table) {
    for (int64_t index = 0; index < count; index++)
        tnk_write_number(element, table, index, tnk_root(roots, index * step));
}

static int64_t tnk_lines_per_task(const tnk_fft_pass *pass) {
    return tnk_round_up(tnk_divide_up(TNK_FFT_TASK_ELEMENTS, pass->padded), TNK_FFT_MOST_LANES);
}

static int64_t tnk_pass_tasks(const tnk_fft_pass *pass) { return tnk_divide_up(pass->lines, tnk_lines_per_task(pass)); }

typedef struct {
    const tnk_fft_axis *axis;
    tnk_fft_pass pass;
} tnk_fft_job;

static void tnk_pass_task(void *context, int64_t index, int worker) {
    const tnk_fft_job *job = context;
    int64_t count = tnk_lines_per_task(&job->pass), end = tnk_smaller((index + 1) * count, job->pass.lines);
    job->axis->microkernel(&job->pass, index * count, end, job->axis->work + worker * job->axis->work_bytes);
}

static void tnk_run_pass(const tnk_fft_axis *axis, tnk_fft_pass pass) {
    tnk_parallel_on(axis->workers, axis->threads, tnk_pass_tasks(&pass), tnk_pass_task, &(tnk_fft_job){axis, pass});
}

/* Complex lines that lie side by side, as the columns of a matrix do. */
static tnk_fft_pass tnk_column_pass(tnk_element element, int64_t length, int64_t lines) {
    tnk_fft_strides strides = {2 * length * lines, 2, 2 * lines};
    return (tnk_fft_pass){.kind = TNK_FFT,
                          .element = element,
                          .length = length,
                          .size = length,
                          .padded = length,
                          .lines = lines,
                          .lines_per_group = lines,
                          .from = strides,
                          .to = strides};
}

/* The complex transform of the one padded line that `line` describes, from its input to its output. */
static void tnk_run_folded(const tnk_fft_axis *axis, const tnk_fft_pass *line) {
    tnk_fft_pass columns = axis->columns, rows = axis->rows;
    columns.input = line->input;
    columns.from = (tnk_fft_strides){0, line->from.pair, line->from.pair * columns.lines};
    columns.conjugate_input = line->conjugate_input;
    rows.input = columns.output = axis->matrix;
    rows.output = line->output;
    rows.to = (tnk_fft_strides){0, line->to.pair, line->to.pair * rows.lines};
    rows.conjugate_output = line->conjugate_output;
    rows.scale = line->scale;
    tnk_run_pass(axis, columns);
    tnk_run_pass(axis, rows);
}

/* Transforms a dense padded line in place. The inverse divides by `divisor`. */
static void tnk_transform_buffer(const tnk_fft_axis *axis, void *buffer, bool inverse, int64_t divisor) {
    tnk_fft_pass line = tnk_column_pass(axis->whole.element, axis->whole.padded, 1);
    line.input = line.output = buffer;
    line.roots = axis->whole.roots;
    line.conjugate_input = line.conjugate_output = inverse;
    line.scale = 1 / (double)divisor;
    if (axis->folded) tnk_run_folded(axis, &line);
    else tnk_run_pass(axis, line);
}

/* Relates the spectrum of a real line, at k and its mirror image, to that of its pairs read as complex numbers. */
static inline tnk_number tnk_untangle(tnk_number value, tnk_number mirror, tnk_number root) {
    return value + tnk_conjugate(mirror) + tnk_times_minus_i(tnk_product(value - tnk_conjugate(mirror), root));
}

/* Point k of the forward complex transform that a folded line comes down to. */
static inline tnk_number tnk_folded_input(const tnk_fft_job *job, int64_t k) {
    const tnk_fft_pass *line = &job->pass;
    bool paired = line->size < line->length;
    if (line->kind == TNK_RFFT && !paired) return tnk_read_number(tnk_part_type(line->element), line->input, k);
    if (line->kind == TNK_IRFFT && !paired && 2 * k > line->size)
        return tnk_read_number(line->element, line->input, line->size - k);
    tnk_number value = tnk_read_number(line->element, line->input, k * (line->from.pair / 2));
    if (line->conjugate_input) value = tnk_conjugate(value);
    if (line->kind != TNK_IRFFT) return value;
    tnk_number mirror = paired ? tnk_conjugate(tnk_read_number(line->element, line->input, line->size - k)) : value;
    if (k == 0) value[1] = mirror[1] = 0;
    return paired ? tnk_untangle(value, mirror, tnk_root(&job->axis->half_roots, k)) : value;
}

static inline tnk_number tnk_times_chirp(const tnk_fft_pass *line, tnk_number value, int64_t k) {
    return line->chirp ? tnk_product(value, tnk_read_number(line->element, line->chirp, k)) : value;
}

static inline tnk_number tnk_folded_result(const tnk_fft_job *job, int64_t k) {
    return tnk_times_chirp(&job->pass, tnk_read_number(job->pass.element, job->axis->line, k), k);
}

/* Three steps go point by point, in f64. Each hands what it can to one of the microkernel's sweeps. */
typedef void tnk_fft_points(const tnk_fft_job *job, int64_t first, int64_t end);

static void tnk_gather_points(const tnk_fft_job *job, int64_t first, int64_t end) {
    for (int64_t k = first; k < end; k++)
        tnk_write_number(job->pass.element, job->axis->line, k,
                         tnk_times_chirp(&job->pass, tnk_folded_input(job, k), k));
}

static void tnk_convolve_points(const tnk_fft_job *job, int64_t first, int64_t end) {
    tnk_element element = job->pass.element;
    for (int64_t k = first; k < end; k++)
        tnk_write_number(element, job->axis->line, k,
                         tnk_product(tnk_read_number(element, job->axis->line, k),
                                     tnk_read_number(element, job->pass.chirp_spectrum, k)));
}

static void tnk_scatter_points(const tnk_fft_job *job, int64_t first, int64_t end) {
    const tnk_fft_pass *line = &job->pass;
    int64_t size = line->size;
    bool paired = size < line->length;
    tnk_element target = line->kind == TNK_IRFFT && !paired ? tnk_part_type(line->element) : line->element;
    for (int64_t k = first; k < end; k++) {
        tnk_number value = tnk_folded_result(job, k < size ? k : 0);
        if (line->conjugate_output) value = tnk_conjugate(value) * line->scale;
        if (line->kind == TNK_RFFT && paired) {
            tnk_number mirror = tnk_folded_result(job, k > 0 ? size - k : 0);
            value = tnk_untangle(value, mirror, tnk_root(&job->axis->half_roots, k)) * 0.5;
        }
        if (line->kind == TNK_RFFT && (k == 0 || k == size)) value[1] = 0;
        tnk_write_number(target, line->output, k * (line->to.pair / 2), value);
    }
}

typedef struct {
    const tnk_fft_job *job;
    tnk_fft_points *one_by_one;
    int64_t points;
    const tnk_fft_pass *sweep; /* or NULL */
} tnk_fft_step;

/* The points at both ends of a line have special cases, which sweeps lack. */
static void tnk_step_task(void *context, int64_t index, int worker) {
    (void)worker;
    const tnk_fft_step *step = context;
    int64_t first = index * TNK_FFT_TASK_ELEMENTS, end = tnk_smaller(first + TNK_FFT_TASK_ELEMENTS, step->points);
    int64_t sweep_first = tnk_larger(first, TNK_FFT_MOST_LANES);
    int64_t sweep_end = tnk_smaller(end, (step->points - 1) / TNK_FFT_MOST_LANES * TNK_FFT_MOST_LANES);
    if (step->sweep && sweep_first < sweep_end) {
        step->one_by_one(step->job, first, sweep_first);
        step->job->axis->microkernel(step->sweep, sweep_first, sweep_end, 0);
        first = sweep_end;
    }
    step->one_by_one(step->job, first, end);
}

static void tnk_run_step(tnk_fft_step step) {
    const tnk_fft_axis *axis = step.job->axis;
    tnk_parallel_on(axis->workers, axis->threads, tnk_divide_up(step.points, TNK_FFT_TASK_ELEMENTS), tnk_step_task,
                    &step);
}

/* The sweep between axis->line and one of the caller's arrays, or NULL if none fits. `tangled` is the real kind that
 * has its spectrum in that array. */
static const tnk_fft_pass *tnk_choose_sweep(const tnk_fft_axis *axis, tnk_fft_kind tangled, tnk_fft_pass *sweep) {
    bool complex_pairs = sweep->from.pair == 2 && (sweep->kind < TNK_RFFT || sweep->size < sweep->length);
    sweep->action = sweep->chirp ? TNK_SWEEP_PRODUCT : TNK_SWEEP_UNTANGLE;
    sweep->twists = &axis->half_roots;
    return complex_pairs && !(sweep->chirp && sweep->kind == tangled) ? sweep : 0;
}

static void tnk_gather(const tnk_fft_job *job) {
    tnk_fft_pass sweep = job->pass;
    int64_t bytes = tnk_element_bytes(sweep.element);
    sweep.output = job->axis->line;
    sweep.conjugate_output = false;
    tnk_run_step((tnk_fft_step){job, tnk_gather_points, sweep.size, tnk_choose_sweep(job->axis, TNK_IRFFT, &sweep)});
    __builtin_memset((char *)sweep.output + sweep.size * bytes, 0, (sweep.padded - sweep.size) * bytes);
}

static void tnk_convolve(const tnk_fft_job *job) {
    void *line = job->axis->line;
    tnk_fft_pass sweep = {.action = TNK_SWEEP_PRODUCT,
                          .element = job->pass.element,
                          .chirp = job->pass.chirp_spectrum,
                          .input = line,
                          .output = line};
    tnk_run_step((tnk_fft_step){job, tnk_convolve_points, job->pass.padded, &sweep});
    tnk_transform_buffer(job->axis, line, true, 1);
}

static void tnk_scatter(const tnk_fft_job *job) {
    tnk_fft_pass sweep = job->pass;
    int64_t points = sweep.kind == TNK_RFFT ? sweep.length / 2 + 1 : sweep.size;
    sweep.input = job->axis->line;
    sweep.conjugate_input = false;
    tnk_run_step((tnk_fft_step){job, tnk_scatter_points, points, tnk_choose_sweep(job->axis, TNK_RFFT, &sweep)});
}

static int64_t tnk_line_offset(const tnk_fft_pass *pass, tnk_fft_strides strides, int64_t line) {
    int64_t reals = line / pass->lines_per_group * strides.group + line % pass->lines_per_group * strides.line;
    return reals * tnk_element_bytes(tnk_part_type(pass->element));
}

/* The microkernel reads and writes the caller's arrays where it can, and else goes through axis->line. */
static void tnk_run_folded_line(const tnk_fft_axis *axis, int64_t index) {
    tnk_fft_job job = {axis, axis->whole};
    job.pass.input = (const char *)job.pass.input + tnk_line_offset(&job.pass, job.pass.from, index);
    job.pass.output = (char *)job.pass.output + tnk_line_offset(&job.pass, job.pass.to, index);
    tnk_fft_pass line = job.pass;
    bool plain = !line.chirp && (line.kind < TNK_RFFT || line.size < line.length);
    bool gathered = !plain || line.kind == TNK_IRFFT, scattered = !plain || line.kind == TNK_RFFT;
    if (gathered) {
        tnk_gather(&job);
        line.input = axis->line, line.from.pair = 2, line.conjugate_input = false;
    }
    if (scattered) line.output = axis->line, line.to.pair = 2, line.conjugate_output = false;
    tnk_run_folded(axis, &line);
    if (line.chirp) tnk_convolve(&job);
    if (scattered) tnk_scatter(&job);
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
    int64_t length = problem->lengths[axis];
    tnk_fft_pass pass = tnk_column_pass(problem->element, length, tnk_spectrum_count(problem, axis + 1));
    pass.conjugate_input = pass.conjugate_output = problem->kind == TNK_IFFT || problem->kind == TNK_IRFFT;
    pass.scale = 1 / (double)length;
    if (tnk_is_real_axis(problem, axis)) {
        pass.kind = problem->kind;
        pass.size = length % 2 == 0 ? length / 2 : length;
        pass.from.group = pass.kind == TNK_RFFT ? length : length / 2 * 2 + 2;
        pass.to.group = pass.kind == TNK_IRFFT ? length : length / 2 * 2 + 2;
    }
    pass.padded = tnk_padded_size(pass.size);
    pass.lines *= problem->batch;
    for (int outer = 0; outer < axis; outer++) pass.lines *= problem->lengths[outer];
    return pass;
}

/* Hands out scratch, or only counts it. */
typedef struct {
    char *start;
    int64_t used;
    bool counting;
} tnk_fft_scratch;

static void *tnk_take_scratch(tnk_fft_scratch *scratch, int64_t bytes) {
    void *piece = scratch->counting ? 0 : scratch->start + scratch->used;
    scratch->used += tnk_round_up(bytes, 64);
    return piece;
}

static tnk_roots tnk_place_roots(tnk_fft_scratch *scratch, int64_t whole) {
    tnk_roots roots = {.shift = 0};
    while (whole >= 64 && (int64_t)16 << 2 * roots.shift <= whole) roots.shift++;
    roots.fine = tnk_take_scratch(scratch, (int64_t)sizeof(tnk_number) << roots.shift);
    roots.coarse = tnk_take_scratch(scratch, (int64_t)sizeof(tnk_number) * ((whole >> roots.shift) + 1));
    return roots;
}

/* Columns are transformed, twisted and written as the rows of `matrix`, whose columns are then transformed in turn. */
static void tnk_plan_folding(tnk_fft_axis *axis, tnk_fft_scratch *scratch) {
    tnk_element element = axis->whole.element;
    int64_t padded = axis->whole.padded, bytes = tnk_element_bytes(element), height = 1;
    for (int64_t divisor = 2; divisor * divisor <= padded; divisor++)
        if (padded % divisor == 0) height = divisor;
    /* An odd number of cache lines, so that a column of the matrix spreads over the cache's sets. */
    int64_t width = padded / height, pitch = (tnk_divide_up(height * bytes, 64) | 1) * 64 / bytes;
    axis->columns = tnk_column_pass(element, height, width);
    axis->columns.to = (tnk_fft_strides){0, 2 * pitch, 2};
    axis->columns.roots = tnk_take_scratch(scratch, height * bytes);
    axis->columns.twists = &axis->roots;
    axis->columns.lane_twists = tnk_take_scratch(scratch, height * TNK_FFT_MOST_LANES * bytes);
    axis->rows = tnk_column_pass(element, width, height);
    axis->rows.from.pair = 2 * pitch;
    axis->rows.roots = tnk_take_scratch(scratch, width * bytes);
    axis->matrix = tnk_take_scratch(scratch, width * pitch * bytes);
    if (axis->whole.kind >= TNK_RFFT || padded > axis->whole.size)
        axis->line = tnk_take_scratch(scratch, padded * bytes);
}

/* Returns the bytes of scratch. IRFFT transforms its leading axes into a copy of the spectrum, at their start. */
static int64_t tnk_plan_axis(const tnk_fft_problem *problem, int index, tnk_fft_scratch scratch, tnk_fft_axis *axis) {
    *axis = (tnk_fft_axis){.whole = tnk_describe_pass(problem, index)};
    tnk_fft_pass *whole = &axis->whole;
    int64_t size = whole->size, padded = whole->padded, bytes = tnk_element_bytes(problem->element);
    if (problem->kind == TNK_IRFFT && problem->rank > 1)
        tnk_take_scratch(&scratch, problem->batch * tnk_spectrum_count(problem, 0) * bytes);
    axis->roots = tnk_place_roots(&scratch, padded);
    axis->half_roots = tnk_place_roots(&scratch, 2 * size);
    if (padded > size) {
        whole->chirp = tnk_take_scratch(&scratch, size * bytes);
        whole->chirp_spectrum = tnk_take_scratch(&scratch, padded * bytes);
    }
    /* A convolution does two transforms for each trip of a block through the cache, and would need sweeps besides. */
    int64_t longest_whole = padded > size ? 5 * TNK_FFT_LONG_LINE / 2 : TNK_FFT_LONG_LINE;
    axis->folded = padded > longest_whole || (whole->lines <= 2 && padded >= TNK_FFT_SHORT_LINE);
    if (axis->folded) tnk_plan_folding(axis, &scratch);
    else {
        whole->roots = tnk_take_scratch(&scratch, padded * bytes);
        whole->real_roots = tnk_take_scratch(&scratch, (size / 2 + 1) * bytes);
    }
    const tnk_fft_pass *longest = axis->folded ? &axis->rows : whole;
    axis->threads = tnk_larger(tnk_smaller(problem->threads, tnk_pass_tasks(longest)), 1);
    axis->work_bytes = 2 * (longest->padded + 1) * TNK_FFT_POINT_BYTES;
    axis->work = tnk_take_scratch(&scratch, axis->threads * axis->work_bytes);
    return scratch.used;
}

static void tnk_prepare_folding(const tnk_fft_axis *axis) {
    tnk_element element = axis->whole.element, part = tnk_part_type(element);
    int64_t height = axis->columns.size, width = axis->rows.size;
    tnk_list_roots(&axis->roots, width, height, element, axis->columns.roots);
    tnk_list_roots(&axis->roots, height, width, element, axis->rows.roots);
    for (int64_t k = 0; k < height; k++)
        for (int64_t lane = 0; lane < TNK_FFT_MOST_LANES; lane++) {
            tnk_number root = tnk_root(&axis->roots, k * lane);
            int64_t index = 2 * k * TNK_FFT_MOST_LANES + lane;
            tnk_write_number(part, axis->columns.lane_twists, index, root);
            tnk_write_number(part, axis->columns.lane_twists, index + TNK_FFT_MOST_LANES, tnk_times_minus_i(root));
        }
}

static void tnk_set_chirp(const tnk_fft_pass *whole, int64_t index, tnk_number chirp) {
    tnk_write_number(whole->element, whole->chirp, index, chirp);
    tnk_write_number(whole->element, whole->chirp_spectrum, index, tnk_conjugate(chirp));
    tnk_write_number(whole->element, whole->chirp_spectrum, index ? whole->padded - index : 0, tnk_conjugate(chirp));
}

static void tnk_prepare_chirp(const tnk_fft_axis *axis) {
    const tnk_fft_pass *whole = &axis->whole;
    int64_t size = whole->size, padded = whole->padded, bytes = tnk_element_bytes(whole->element);
    __builtin_memset((char *)whole->chirp_spectrum + size * bytes, 0, (padded - 2 * size + 1) * bytes);
    /* The second half mirrors the first, negated if the size is odd. */
    for (int64_t index = 0, square = 0; 2 * index <= size; index++) {
        tnk_number chirp = tnk_root(&axis->half_roots, square);
        tnk_set_chirp(whole, index, chirp);
        if (index > 0) tnk_set_chirp(whole, size - index, size % 2 ? -chirp : chirp);
        square += 2 * index + 1;
        if (square >= 2 * size) square -= 2 * size;
    }
    /* The chirp is symmetric, so its inverse transform is its spectrum with the convolution's divisor. */
    tnk_transform_buffer(axis, whole->chirp_spectrum, true, padded);
}

static void tnk_prepare_tables(const tnk_fft_axis *axis) {
    const tnk_fft_pass *whole = &axis->whole;
    bool paired = whole->size < whole->length;
    tnk_prepare_roots(&axis->roots, whole->padded);
    if (paired || whole->chirp) tnk_prepare_roots(&axis->half_roots, 2 * whole->size);
    if (axis->folded) tnk_prepare_folding(axis);
    else {
        tnk_list_roots(&axis->roots, 1, whole->padded, whole->element, whole->roots);
        if (paired) tnk_list_roots(&axis->half_roots, 1, whole->size / 2 + 1, whole->element, whole->real_roots);
    }
    if (whole->chirp) tnk_prepare_chirp(axis);
}

int64_t tnk_fft_scratch_bytes(const tnk_fft_problem *problem) {
    if (problem->batch == 0 || tnk_spectrum_count(problem, 0) == 0) return 0;
    int64_t bytes = 0;
    tnk_fft_axis axis;
    for (int index = 0; index < problem->rank; index++)
        bytes = tnk_larger(bytes, tnk_plan_axis(problem, index, (tnk_fft_scratch){.counting = true}, &axis));
    return bytes;
}

void tnk_fft_using(tnk_fft_microkernel *microkernel, const tnk_fft_problem *problem, const void *input, void *output,
                   void *scratch, const tnk_workers *workers) {
    if (problem->batch == 0 || tnk_spectrum_count(problem, 0) == 0) return;
    for (int step = 0; step < problem->rank; step++) {
        tnk_fft_axis axis;
        tnk_plan_axis(problem, problem->kind == TNK_IRFFT ? step : problem->rank - 1 - step,
                      (tnk_fft_scratch){.start = scratch}, &axis);
        axis.microkernel = microkernel;
        axis.workers = workers;
        axis.whole.input = input;
        input = axis.whole.output = problem->kind == TNK_IRFFT && step < problem->rank - 1 ? scratch : output;
        tnk_prepare_tables(&axis);
        if (!axis.folded) tnk_run_pass(&axis, axis.whole);
        for (int64_t line = 0; axis.folded && line < axis.whole.lines; line++) tnk_run_folded_line(&axis, line);
    }
}

void tnk_fft(const tnk_fft_problem *problem, const void *input, void *output, void *scratch,
             const tnk_workers *workers) {
    tnk_fft_using(tnk_fft_lines, problem, input, output, scratch, workers);
}

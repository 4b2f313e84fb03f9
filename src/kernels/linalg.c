/* Cholesky, LU and triangular solve. Each halves its matrix until a few rows are left, which it handles by row
 * operations, so nearly all the arithmetic of a large matrix is done by the contraction. */
#include "kernels/linalg.h"

#include "kernels/contract/micro.h"
#include "kernels/number.h"

enum { TNK_LINALG_LEAF = 8, TNK_LINALG_DEPTH = 1024, TNK_LINALG_TASK_WORK = 20000 };

/* Steps count elements. A matrix that is written has a column step of 1 and is not conjugated. */
typedef struct {
    char *data;
    tnk_element element;
    int64_t row_step, column_step;
    bool conjugated;
} tnk_matrix;

/* What the contractions of one matrix may use. */
typedef struct {
    void *scratch;
    const tnk_workers *workers;
    int threads;
} tnk_linalg_means;

static inline tnk_matrix tnk_from(tnk_matrix matrix, int64_t row, int64_t column) {
    matrix.data += (row * matrix.row_step + column * matrix.column_step) * tnk_element_bytes(matrix.element);
    return matrix;
}

static inline tnk_matrix tnk_transposed(tnk_matrix matrix, bool conjugate) {
    return (tnk_matrix){matrix.data, matrix.element, matrix.column_step, matrix.row_step,
                        matrix.conjugated != conjugate};
}

static inline tnk_matrix tnk_upside_down(tnk_matrix matrix, int64_t rows) {
    matrix = tnk_from(matrix, rows - 1, 0);
    matrix.row_step = -matrix.row_step;
    return matrix;
}

static inline tnk_matrix tnk_mirrored(tnk_matrix matrix, int64_t columns) {
    return tnk_transposed(tnk_upside_down(tnk_transposed(matrix, false), columns), false);
}

static inline tnk_number tnk_entry(tnk_matrix matrix, int64_t row, int64_t column) {
    tnk_number value =
        tnk_read_number(matrix.element, matrix.data, row * matrix.row_step + column * matrix.column_step);
    return matrix.conjugated ? tnk_conjugate(value) : value;
}

static inline void tnk_set_entry(tnk_matrix matrix, int64_t row, int64_t column, tnk_number value) {
    tnk_write_number(matrix.element, matrix.data, row * matrix.row_step + column, value);
}

static void tnk_copy_matrix(tnk_matrix to, tnk_matrix from, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        if (from.column_step == 1)
            __builtin_memcpy(tnk_from(to, row, 0).data, tnk_from(from, row, 0).data,
                             columns * tnk_element_bytes(to.element));
        else
            for (int64_t column = 0; column < columns; column++)
                tnk_set_entry(to, row, column, tnk_entry(from, row, column));
    }
}

/* Smith's method, which does not square the divisor. */
static inline tnk_number tnk_quotient(tnk_number z, tnk_number w) {
    if (w[1] == 0) return z / w[0];
    if (__builtin_fabs(w[0]) < __builtin_fabs(w[1])) {
        z = tnk_times_minus_i(z);
        w = tnk_times_minus_i(w);
    }
    double ratio = w[1] / w[0];
    return (z + tnk_times_minus_i(z) * ratio) / (w[0] + w[1] * ratio);
}

static void tnk_divide_row(tnk_matrix row, int64_t count, tnk_number divisor) {
    for (int64_t column = 0; column < count; column++)
        tnk_set_entry(row, 0, column, tnk_quotient(tnk_entry(row, 0, column), divisor));
}

#define TNK_SUBTRACT_REALS(type, to, from, count, factor)                                                              \
    do {                                                                                                               \
        typedef type vector __attribute__((vector_size(16), aligned(sizeof(type)), may_alias));                        \
        int64_t index = 0, lanes = sizeof(vector) / sizeof(type);                                                      \
        for (; index + lanes <= (count); index += lanes)                                                               \
            *(vector *)((type *)(to) + index) -= *(const vector *)((const type *)(from) + index) * (type)(factor);     \
        for (; index < (count); index++) ((type *)(to))[index] -= ((const type *)(from))[index] * (type)(factor);      \
    } while (0)

static inline void tnk_subtract_row(tnk_matrix to, tnk_matrix from, int64_t count, tnk_number factor) {
    if (to.element == TNK_F32) TNK_SUBTRACT_REALS(float, to.data, from.data, count, factor[0]);
    else if (to.element == TNK_F64) TNK_SUBTRACT_REALS(double, to.data, from.data, count, factor[0]);
    else
        for (int64_t column = 0; column < count; column++)
            tnk_set_entry(to, 0, column, tnk_entry(to, 0, column) - tnk_product(tnk_entry(from, 0, column), factor));
}

/* c -= a b. A complex product is four real ones, of real and imaginary parts. Only `a` may be conjugated. */
static void tnk_subtract_product(const tnk_linalg_means *means, tnk_matrix c, tnk_matrix a, tnk_matrix b, int64_t rows,
                                 int64_t columns, int64_t depth) {
    if (c.row_step < 0) { /* the contraction is quickest on forward strides */
        c = tnk_upside_down(c, rows);
        a = tnk_mirrored(tnk_upside_down(a, rows), depth);
        b = tnk_upside_down(b, depth);
    }
    tnk_element real = tnk_part_type(c.element);
    int64_t parts = tnk_is_complex(c.element) ? 2 : 1, bytes = tnk_element_bytes(real);
    for (int64_t k = 0; k < depth; k += TNK_LINALG_DEPTH)
        for (int64_t term = 0; term < parts * parts; term++) {
            int64_t a_part = term & 1, b_part = term >> 1;
            tnk_axis axes[] = {
                {rows, parts * a.row_step, 0, parts * c.row_step},
                {columns, 0, parts * b.column_step, parts},
                {tnk_smaller(TNK_LINALG_DEPTH, depth - k), parts * a.column_step, parts * b.row_step, 0}};
            bool negated = a_part && b_part != a.conjugated;
            tnk_contraction plan;
            tnk_contract_plan(&plan, real, axes, (const int[]){0, 1, 1, 1}, means->threads,
                              negated ? TNK_ACCUMULATE : TNK_SUBTRACT);
            tnk_contract(&plan, tnk_from(a, 0, k).data + a_part * bytes, tnk_from(b, k, 0).data + b_part * bytes,
                         c.data + (a_part ^ b_part) * bytes, means->scratch, means->workers);
        }
}

static int64_t tnk_first_half(int64_t size) { return tnk_round_up(size / 2, TNK_LINALG_LEAF); }

/* Replaces x by the solution of lower x = x. */
static void tnk_solve_lower(const tnk_linalg_means *means, tnk_matrix lower, bool unit_diagonal, tnk_matrix x,
                            int64_t rows, int64_t columns) {
    if (rows > TNK_LINALG_LEAF) {
        int64_t half = tnk_first_half(rows);
        tnk_solve_lower(means, lower, unit_diagonal, x, half, columns);
        tnk_subtract_product(means, tnk_from(x, half, 0), tnk_from(lower, half, 0), x, rows - half, columns, half);
        tnk_solve_lower(means, tnk_from(lower, half, half), unit_diagonal, tnk_from(x, half, 0), rows - half, columns);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t known = 0; known < row; known++)
            tnk_subtract_row(tnk_from(x, row, 0), tnk_from(x, known, 0), columns, tnk_entry(lower, row, known));
        if (!unit_diagonal) tnk_divide_row(tnk_from(x, row, 0), columns, tnk_entry(lower, row, row));
    }
}

/* Replaces the upper triangle by its Cholesky factor, and spoils the lower. False if it is not positive definite. */
static bool tnk_factor_upper(const tnk_linalg_means *means, tnk_matrix a, int64_t size) {
    if (size > TNK_LINALG_LEAF) {
        int64_t half = tnk_first_half(size), rest = size - half;
        tnk_matrix right = tnk_from(a, 0, half), corner = tnk_from(a, half, half);
        if (!tnk_factor_upper(means, a, half)) return false;
        tnk_solve_lower(means, tnk_transposed(a, true), false, right, half, rest);
        tnk_subtract_product(means, corner, tnk_transposed(right, true), right, rest, rest, half);
        return tnk_factor_upper(means, corner, rest);
    }
    for (int64_t row = 0; row < size; row++) {
        double square = tnk_entry(a, row, row)[0];
        if (!(square > 0)) return false;
        tnk_set_entry(a, row, row, (tnk_number){__builtin_sqrt(square), 0});
        tnk_divide_row(tnk_from(a, row, row + 1), size - row - 1, tnk_entry(a, row, row));
        for (int64_t below = row + 1; below < size; below++)
            tnk_subtract_row(tnk_from(a, below, below), tnk_from(a, row, below), size - below,
                             tnk_conjugate(tnk_entry(a, row, below)));
    }
    return true;
}

static void tnk_cholesky(const tnk_linalg_means *means, tnk_matrix a, tnk_matrix result, int64_t size, bool lower) {
    /* The factor of the transpose is the transpose of the factor, so nothing needs conjugating. */
    tnk_copy_matrix(result, lower ? tnk_transposed(a, false) : a, size, size);
    bool definite = tnk_factor_upper(means, result, size);
    const tnk_number zero = {0, 0}, not_a_number = {__builtin_nan(""), __builtin_nan("")};
    for (int64_t row = 0; row < size; row++)
        for (int64_t column = row; column < size; column++) {
            tnk_number value = definite ? tnk_entry(result, row, column) : not_a_number;
            int64_t far = lower ? row : column, near = lower ? column : row;
            tnk_set_entry(result, far, near, zero);
            tnk_set_entry(result, near, far, value);
        }
}

static void tnk_swap_rows(tnk_matrix a, int64_t row, int64_t other) {
    char *first = tnk_from(a, row, 0).data, *second = tnk_from(a, other, 0).data, held[256];
    for (int64_t done = 0, bytes = a.row_step * tnk_element_bytes(a.element); done < bytes; done += sizeof held) {
        int64_t piece = tnk_smaller(sizeof held, bytes - done);
        __builtin_memmove(held, first + done, piece);
        __builtin_memmove(first + done, second + done, piece);
        __builtin_memmove(second + done, held, piece);
    }
}

/* The first row from the diagonal down with the largest |real| + |imaginary|, as LAPACK chooses. */
static int64_t tnk_pivot_row(tnk_matrix a, int64_t rows, int64_t column) {
    int64_t pivot = column;
    double largest = 0;
    for (int64_t row = column; row < rows; row++) {
        tnk_number value = tnk_entry(a, row, column);
        double magnitude = __builtin_fabs(value[0]) + __builtin_fabs(value[1]);
        if (row > column && !(magnitude > largest)) continue;
        largest = magnitude;
        pivot = row;
    }
    return pivot;
}

/* Factors the columns from `first` to `end`, swapping whole rows as it goes. */
static void tnk_factor_columns(const tnk_linalg_means *means, tnk_matrix a, int64_t rows, int64_t first, int64_t end,
                               int32_t *pivots) {
    if (end - first > TNK_LINALG_LEAF) {
        int64_t half = tnk_first_half(end - first), middle = first + half;
        tnk_factor_columns(means, a, rows, first, middle, pivots);
        tnk_solve_lower(means, tnk_from(a, first, first), true, tnk_from(a, first, middle), half, end - middle);
        tnk_subtract_product(means, tnk_from(a, middle, middle), tnk_from(a, middle, first), tnk_from(a, first, middle),
                             rows - middle, end - middle, half);
        tnk_factor_columns(means, a, rows, middle, end, pivots);
        return;
    }
    for (int64_t step = first; step < end; step++) {
        pivots[step] = (int32_t)tnk_pivot_row(a, rows, step);
        if (pivots[step] != step) tnk_swap_rows(a, step, pivots[step]);
        tnk_number pivot = tnk_entry(a, step, step);
        if (pivot[0] == 0 && pivot[1] == 0) continue;
        for (int64_t row = step + 1; row < rows; row++) {
            tnk_number factor = tnk_quotient(tnk_entry(a, row, step), pivot);
            tnk_set_entry(a, row, step, factor);
            tnk_subtract_row(tnk_from(a, row, step + 1), tnk_from(a, step, step + 1), end - step - 1, factor);
        }
    }
}

static void tnk_lu(const tnk_linalg_means *means, tnk_matrix a, int64_t rows, int64_t columns, int32_t *pivots) {
    int64_t steps = tnk_smaller(rows, columns);
    tnk_factor_columns(means, a, rows, 0, steps, pivots);
    if (columns > steps) tnk_solve_lower(means, a, true, tnk_from(a, 0, steps), steps, columns - steps);
}

/* x op(a) = b is solved as its transpose, in `spare`. An upper triangle read backwards is a lower one. */
static void tnk_triangular_solve(const tnk_linalg_means *means, const tnk_linalg_problem *problem, tnk_matrix a,
                                 tnk_matrix b, tnk_matrix result, void *spare) {
    bool left = problem->left_side, transposes = (problem->transposition != TNK_NO_TRANSPOSE) == left;
    int64_t rows = left ? problem->rows : problem->columns, columns = left ? problem->columns : problem->rows;
    a.conjugated = problem->transposition == TNK_ADJOINT;
    if (transposes) a = tnk_transposed(a, false);
    tnk_matrix x = left ? result : (tnk_matrix){spare, a.element, columns, 1, false};
    tnk_copy_matrix(x, left ? b : tnk_transposed(b, false), rows, columns);
    if (problem->lower != transposes) tnk_solve_lower(means, a, problem->unit_diagonal, x, rows, columns);
    else
        tnk_solve_lower(means, tnk_mirrored(tnk_upside_down(a, rows), rows), problem->unit_diagonal,
                        tnk_upside_down(x, rows), rows, columns);
    if (!left) tnk_copy_matrix(result, tnk_transposed(x, false), problem->rows, problem->columns);
}

typedef struct {
    tnk_linalg_problem problem;
    int64_t side; /* the order of the triangle */
    int64_t matrices_per_task, tasks;
    int64_t batch_threads; /* either the batch is spread over threads, or each matrix's contractions are */
    int64_t contraction_bytes, spare_bytes; /* for each of those threads */
    const void *a, *b;
    void *result;
    int32_t *pivots, *permutation;
    char *scratch;
    const tnk_workers *workers;
} tnk_linalg_job;

static tnk_linalg_job tnk_describe_linalg(const tnk_linalg_problem *problem) {
    tnk_linalg_job job = {.problem = *problem};
    if (problem->kind == TNK_CHOLESKY) job.problem.columns = problem->rows;
    int64_t count = problem->rows * job.problem.columns;
    bool right_side = problem->kind == TNK_TRIANGULAR_SOLVE && !problem->left_side;
    job.side = problem->kind == TNK_LU ? tnk_smaller(problem->rows, problem->columns)
               : right_side            ? problem->columns
                                       : problem->rows;
    job.matrices_per_task =
        tnk_divide_up(TNK_LINALG_TASK_WORK, tnk_smaller(count, TNK_LINALG_TASK_WORK) * (job.side + 8) + 1);
    job.tasks = tnk_divide_up(problem->batch, job.matrices_per_task);
    job.batch_threads = tnk_larger(tnk_smaller(problem->threads, job.tasks), 1);
    job.problem.threads = job.batch_threads > 1 || problem->threads < 1 ? 1 : problem->threads;
    if (job.side > TNK_LINALG_LEAF) job.contraction_bytes = (int64_t)job.problem.threads * TNK_MAX_WORKER_BYTES;
    if (right_side) job.spare_bytes = tnk_round_up(count * tnk_element_bytes(problem->element), 64);
    return job;
}

int64_t tnk_linalg_scratch_bytes(const tnk_linalg_problem *problem) {
    tnk_linalg_job job = tnk_describe_linalg(problem);
    return job.batch_threads * (job.contraction_bytes + job.spare_bytes);
}

static tnk_matrix tnk_in_batch(const tnk_linalg_problem *problem, const void *array, int64_t index, int64_t rows,
                               int64_t columns) {
    return tnk_from((tnk_matrix){(char *)array, problem->element, columns, 1, false}, index * rows, 0);
}

static void tnk_linalg_one(const tnk_linalg_job *job, int64_t index, int worker) {
    const tnk_linalg_problem *problem = &job->problem;
    int64_t rows = problem->rows, columns = problem->columns;
    char *scratch = worker ? job->scratch + worker * (job->contraction_bytes + job->spare_bytes) : job->scratch;
    tnk_linalg_means means = {scratch, job->workers, problem->threads};
    tnk_matrix result = tnk_in_batch(problem, job->result, index, rows, columns);
    if (problem->kind == TNK_CHOLESKY) {
        tnk_cholesky(&means, tnk_in_batch(problem, job->a, index, rows, rows), result, rows, problem->lower);
    } else if (problem->kind == TNK_LU) {
        tnk_copy_matrix(result, tnk_in_batch(problem, job->a, index, rows, columns), rows, columns);
        tnk_lu(&means, result, rows, columns, job->pivots + index * job->side);
    } else {
        tnk_triangular_solve(&means, problem, tnk_in_batch(problem, job->a, index, job->side, job->side),
                             tnk_in_batch(problem, job->b, index, rows, columns), result,
                             job->spare_bytes ? scratch + job->contraction_bytes : 0);
    }
}

static void tnk_list_permutation(const tnk_linalg_job *job, int64_t index) {
    int32_t *permutation = job->permutation + index * job->problem.rows;
    for (int32_t row = 0; row < job->problem.rows; row++) permutation[row] = row;
    for (int64_t row = 0; row < job->side; row++) {
        int32_t other = job->pivots[index * job->side + row], moved = permutation[other];
        permutation[other] = permutation[row];
        permutation[row] = moved;
    }
}

static void tnk_linalg_task(void *context, int64_t task, int worker) {
    const tnk_linalg_job *job = context;
    int64_t first = task * job->matrices_per_task,
            end = tnk_smaller(first + job->matrices_per_task, job->problem.batch);
    for (int64_t index = first; index < end; index++) {
        if (job->problem.columns > 0) tnk_linalg_one(job, index, worker);
        if (job->problem.kind == TNK_LU) tnk_list_permutation(job, index);
    }
}

void tnk_linalg(const tnk_linalg_problem *problem, const void *a, const void *b, void *result, int32_t *pivots,
                int32_t *permutation, void *scratch, const tnk_workers *workers) {
    if (problem->rows == 0) return;
    tnk_linalg_job job = tnk_describe_linalg(problem);
    job.a = a;
    job.b = b;
    job.result = result;
    job.pivots = pivots;
    job.permutation = permutation;
    job.scratch = scratch;
    job.workers = workers;
    tnk_parallel_on(workers, job.batch_threads, job.tasks, tnk_linalg_task, &job);
}

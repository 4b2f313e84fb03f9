/* bench_sweep LOG2_COUNT [WORD...] times every elementwise primitive, and the operations below, in each type that they
 * take. It prints JSON: for each name that holds one of the words, and each type, the best nanoseconds of CPU time for
 * an element, compiled and eager. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum { SAMPLES = 5, LEAST_LOG2_COUNT = 12, MOST_LOG2_COUNT = 26 };
static const double sample_seconds = 2e-4, enough_seconds = 1e-2;

static const tn_dtype types[] = {TN_BOOL, TN_I4,   TN_U8,  TN_I16, TN_I32, TN_I64, TN_F8E4M3FN,
                                 TN_F16,  TN_BF16, TN_F32, TN_F64, TN_C64, TN_C128};

typedef struct {
    const char *name;
    int arity;
    tn_value (*of_rows)(tn_value x, tn_value y, tn_value indices); /* NULL to call it by name */
    int64_t row_length;                                            /* 0 for one axis */
} Operation;

/* ---- The operations that are not elementwise primitives ---- */

static tn_value by_two_keys(tn_value pair, void *unused) {
    (void)unused;
    tn_value left = tn_at(pair, 0), right = tn_at(pair, 1), a = tn_at(left, 0), b = tn_at(right, 0);
    return tn_or(tn_lt(a, b), tn_and(tn_eq(a, b), tn_lt(tn_at(left, 1), tn_at(right, 1))));
}

static tn_value by_difference(tn_value pair, void *unused) {
    (void)unused;
    return tn_lt(tn_sub(tn_at(pair, 0), tn_at(pair, 1)), tn_zeros_like(tn_at(pair, 0)));
}

static tn_value pooled(tn_value x, int64_t size, int64_t stride, bool averages) {
    const tn_layer_options options = {sizeof options, .same_padding = true, .strides = TN_DIMS(stride)};
    tn_value images = tn_reshape(x, TN_DIMS(-1, 32, 32, tn_dim(x, 1)));
    return (averages ? tn_avg_pool_with : tn_max_pool_with)(images, TN_DIMS(size, size), &options);
}

static tn_value pooled_total(tn_value x, void *size) { return tn_sum(pooled(x, *(int *)size, 2, false), TN_ALL_AXES); }
static tn_value pool_gradient(tn_value x, int size) { return tn_call(tn_grad(tn_fn(pooled_total, &size)), x); }

static tn_value moving_max(tn_value x, int64_t size) {
    const tn_layer_options options = {sizeof options, .same_padding = true, .strides = TN_DIMS(1)};
    return tn_max_pool_with(tn_reshape(x, TN_DIMS(1, -1, 1)), TN_DIMS(size), &options);
}

/* From the first `length` of each row to 16 others. */
static tn_value distances(tn_value x, tn_value y, int64_t length) {
    tn_value centres = tn_slice_axis(tn_slice_axis(y, 0, 16, 1, 0), 0, length, 1, 1);
    tn_value offsets = tn_sub(tn_expand_dims(tn_slice_axis(x, 0, length, 1, 1), 1), centres);
    return tn_sum(tn_mul(offsets, offsets), TN_AXES(2));
}

static tn_value fft_of_first(tn_value x, int64_t length) { return tn_fft(tn_slice_axis(x, 0, length, 1, 1), 1); }

/* OPERATION(name, length of a row, expression) */
#define OPERATIONS                                                                                                     \
    OPERATION(select, 0, tn_select(tn_lt(indices, tn_flip(indices, TN_ALL_AXES)), x, y))                               \
    OPERATION(convert_to_u8, 0, tn_convert(x, TN_U8))                                                                  \
    OPERATION(convert_to_i32, 0, tn_convert(x, TN_I32))                                                                \
    OPERATION(convert_to_i64, 0, tn_convert(x, TN_I64))                                                                \
    OPERATION(convert_to_f8, 0, tn_convert(x, TN_F8E5M2))                                                              \
    OPERATION(convert_to_bf16, 0, tn_convert(x, TN_BF16))                                                              \
    OPERATION(convert_to_f32, 0, tn_convert(x, TN_F32))                                                                \
    OPERATION(convert_to_f64, 0, tn_convert(x, TN_F64))                                                                \
    OPERATION(reduce_precision, 0, tn_reduce_precision(x, 4, 2))                                                       \
    OPERATION(sum, 0, tn_sum(x, TN_ALL_AXES))                                                                          \
    OPERATION(sum_rows_of_4, 4, tn_sum(x, TN_AXES(1)))                                                                 \
    OPERATION(sum_rows_of_32, 32, tn_sum(x, TN_AXES(1)))                                                               \
    OPERATION(sum_4_columns, 4, tn_sum(x, TN_AXES(0)))                                                                 \
    OPERATION(sum_256_columns, 256, tn_sum(x, TN_AXES(0)))                                                             \
    OPERATION(distances_in_16, 32, distances(x, y, 16))                                                                \
    OPERATION(distances_in_17, 32, distances(x, y, 17))                                                                \
    OPERATION(prod, 0, tn_prod(tn_sign(x), TN_ALL_AXES))                                                               \
    OPERATION(reduce_max, 0, tn_reduce_max(x, TN_ALL_AXES))                                                            \
    OPERATION(argmax, 0, tn_argmax(x, 0))                                                                              \
    OPERATION(argmax_rows_of_32, 32, tn_argmax(x, 1))                                                                  \
    OPERATION(argmax_rows_of_1024, 1024, tn_argmax(x, 1))                                                              \
    OPERATION(argmax_256_columns, 256, tn_argmax(x, 0))                                                                \
    OPERATION(cumsum, 0, tn_cumsum(x, 0))                                                                              \
    OPERATION(cumsum_rows_of_256, 256, tn_cumsum(x, 1))                                                                \
    OPERATION(cumsum_256_columns, 256, tn_cumsum(x, 0))                                                                \
    OPERATION(cummax, 0, tn_cummax(x, 0))                                                                              \
    OPERATION(transpose, 256, tn_swap_axes(x, 0, 1))                                                                   \
    OPERATION(transpose_rows_of_4, 4, tn_swap_axes(x, 0, 1))                                                           \
    OPERATION(interleave, 0, tn_stack(TN_LIST(x, y), 1))                                                               \
    OPERATION(reverse, 0, tn_flip(x, TN_ALL_AXES))                                                                     \
    OPERATION(every_other, 0, tn_slice_axis(x, 0, tn_dim(x, 0), 2, 0))                                                 \
    OPERATION(repeat_twice, 0, tn_repeat(x, 2, 0))                                                                     \
    OPERATION(pad, 32, tn_pad_constant(x, TN_DIMS(1, 1), TN_DIMS(1, 1), 0))                                            \
    OPERATION(gather, 0, tn_take(x, indices, 0))                                                                       \
    OPERATION(gather_rows_of_4, 4, tn_take(x, indices, 0))                                                             \
    OPERATION(gather_rows_of_32, 32, tn_take(x, indices, 0))                                                           \
    OPERATION(scatter_add, 0, tn_index_add(x, indices, y, 0))                                                          \
    OPERATION(scatter_add_rows_of_32, 32, tn_index_add(x, indices, y, 0))                                              \
    OPERATION(max_pool_2, 4, pooled(x, 2, 2, false))                                                                   \
    OPERATION(max_pool_3_stride_1, 4, pooled(x, 3, 1, false))                                                          \
    OPERATION(max_pool_13_stride_1, 4, pooled(x, 13, 1, false))                                                        \
    OPERATION(avg_pool_13_stride_1, 4, pooled(x, 13, 1, true))                                                         \
    OPERATION(moving_max_of_100, 0, moving_max(x, 100))                                                                \
    OPERATION(pool_gradient_3, 4, pool_gradient(x, 3))                                                                 \
    OPERATION(pool_gradient_9, 4, pool_gradient(x, 9))                                                                 \
    OPERATION(sort, 0, tn_sort(x, 0))                                                                                  \
    OPERATION(sort_rows_of_8, 8, tn_sort(x, 1))                                                                        \
    OPERATION(sort_rows_of_64, 64, tn_sort(x, 1))                                                                      \
    OPERATION(sort_two_keys, 0, tn_sort_by(tn_fn(by_two_keys, NULL), TN_LIST(x, y), 0))                                \
    OPERATION(sort_by_comparator, 0, tn_sort_by(tn_fn(by_difference, NULL), x, 0))                                     \
    OPERATION(top_8, 1024, tn_top_k(x, 8))                                                                             \
    OPERATION(fft_1024, 1024, fft_of_first(x, 1024))                                                                   \
    OPERATION(fft_1000, 1024, fft_of_first(x, 1000))                                                                   \
    OPERATION(fft_1021, 1024, fft_of_first(x, 1021))

#define OPERATION(name, row_length, expression)                                                                        \
    static tn_value run_##name(tn_value x, tn_value y, tn_value indices) { return (void)y, (void)indices, expression; }
OPERATIONS
#undef OPERATION

static const Operation operations[] = {
#define ELEMENTWISE(id, name, stablehlo, arity, ...) {#name, arity},
#define PRIMITIVE(...)
#include "../src/ir/primitives.def"
#define OPERATION(name, length, expression) {#name, .of_rows = run_##name, .row_length = (length)},
    OPERATIONS};

/* Floats lie between -3 and 3, but outside these ranges the result is NaN, which might be found faster or slower than a
 * number. */
typedef struct {
    const char *name;
    double low, high;
} Domain;

static const Domain domains[] = {{"log", 0.1, 6},      {"log2", 0.1, 6}, {"log1p", 0, 6},    {"sqrt", 0, 6},
                                 {"rsqrt", 0.1, 6},    {"asin", -1, 1},  {"acos", -1, 1},    {"atanh", -1, 1},
                                 {"erf_inv", -1, 1},   {"acosh", 1, 6},  {"pow", 0.1, 6},    {"lgamma", 0.1, 20},
                                 {"digamma", 0.1, 20}, {"zeta", 1.5, 6}, {"polygamma", 1, 6}};

/* ---- Timing ---- */

static bool is_inexact(tn_dtype dtype) { return dtype >= TN_F16 && dtype != TN_I4; }

static tn_value random_operand(const Operation *operation, tn_dtype dtype, tn_ints dims, uint64_t seed) {
    double low = -3, high = 3;
    for (const Domain *domain = domains; domain < domains + COUNT_OF(domains); domain++)
        if (strcmp(domain->name, operation->name) == 0) low = domain->low, high = domain->high;
    tn_value real = tn_random_uniform(tn_key(seed), TN_F64, dims, low, high);
    if (dtype == TN_BOOL) return tn_gt(real, tn_zeros_like(real));
    if (!is_inexact(dtype)) return tn_convert(tn_random_int(tn_key(seed), TN_I32, dims, 1, 1 << 20), dtype);
    if (dtype == TN_C64 || dtype == TN_C128) real = tn_complex(real, tn_flip(real, TN_ALL_AXES));
    bool is_order = seed == 1 && strcmp(operation->name, "polygamma") == 0;
    return tn_convert(is_order ? tn_floor(real) : real, dtype);
}

static tn_value operands_of(const Operation *operation, tn_dtype dtype, int64_t count) {
    int64_t rows = operation->row_length ? count / operation->row_length : count;
    tn_ints dims = {operation->row_length ? 2 : 1, (const int64_t[]){rows, operation->row_length}};
    tn_value operands[3];
    for (int i = 0; i < 3; i++) operands[i] = random_operand(operation, dtype, dims, (uint64_t)i + 1);
    if (operation->of_rows) operands[2] = tn_random_int(tn_key(0), TN_I32, TN_DIMS(rows), 0, rows);
    return tn_list(operation->of_rows ? 3 : operation->arity, operands);
}

static tn_value apply(tn_value operands, void *data) {
    const Operation *operation = data;
    return operation->of_rows ? operation->of_rows(tn_at(operands, 0), tn_at(operands, 1), tn_at(operands, 2))
                              : tn_dispatch(operation->name, operands, tn_none());
}

/* The seconds that a call takes, or NaN if it fails. */
static double sample(tn_function function, tn_value operands, int repeats) {
    double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < repeats; i++) {
        tn_value result = tn_call(function, operands);
        if (tn_check(result) != TN_OK) return NAN;
        tn_release(result);
    }
    return (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start) / repeats;
}

static double best_seconds(tn_function function, tn_value operands) {
    if (isnan(sample(function, operands, 1))) return NAN;
    double best = sample(function, operands, 1);
    for (int i = 0; i < SAMPLES && i * best < enough_seconds; i++)
        best = fmin(best, sample(function, operands, 1 + (int)(sample_seconds / best)));
    return best;
}

/* A primitive's function also takes integers that it only converts to floats. */
static bool takes(const Operation *operation, tn_value operands) {
    tn_value result = tn_eval_shape(tn_fn(apply, (void *)operation), operands);
    return tn_check(result) == TN_OK && (operation->of_rows || is_inexact(tn_dtype_of(tn_at(operands, 0))) ||
                                         !is_inexact(tn_dtype_of(tn_at(result, 0))));
}

/* Returns whether every call worked. */
static bool print_types(const Operation *operation, int64_t count) {
    bool works = true;
    for (int type = 0, printed = 0; works && type < COUNT_OF(types); type++) {
        tn_scope scope = tn_open();
        tn_function function = tn_fn(apply, (void *)operation);
        tn_value operands = operands_of(operation, types[type], count);
        if (takes(operation, operands)) {
            double compiled = best_seconds(tn_jit(function, NULL), operands), eager = best_seconds(function, operands);
            printf("%s\"%s\": [%.3g, %.3g]", printed++ ? ", " : "", tn_dtype_name(types[type]),
                   1e9 * compiled / (double)count, 1e9 * eager / (double)count);
            works = !isnan(compiled + eager);
        }
        tn_close(scope);
    }
    return works;
}

int main(int count, char **arguments) {
    long log2_count = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    if (log2_count < LEAST_LOG2_COUNT || log2_count > MOST_LOG2_COUNT) {
        fprintf(stderr, "usage: bench_sweep LOG2_COUNT [WORD...], with LOG2_COUNT from %d to %d\n", LEAST_LOG2_COUNT,
                MOST_LOG2_COUNT);
        return 2;
    }
    fputs("{", stdout);
    for (int i = 0, printed = 0; i < COUNT_OF(operations); i++) {
        bool is_wanted = count == 2;
        for (int word = 2; word < count; word++) is_wanted |= strstr(operations[i].name, arguments[word]) != NULL;
        if (!is_wanted) continue;
        printf("%s\n\"%s\": {", printed++ ? "," : "", operations[i].name);
        if (!print_types(&operations[i], (int64_t)1 << log2_count)) {
            fprintf(stderr, "bench_sweep: %s: %s\n", operations[i].name, tn_last_error());
            return 1;
        }
        fputs("}", stdout);
    }
    puts("\n}");
    return 0;
}

/* Generated products and convolutions, beside the interpreter's. The operands are small whole numbers, whose sums are
 * exact in any order. */
#include <stdlib.h>
#include <string.h>

#include "support/callbacks.h"
#include "support/guarded.h"

typedef struct {
    uint64_t seed;
    tn_dtype dtype; /* of the result */
    int epilogue;
    bool transposes;
    tn_value constant; /* in place of the second argument, if it is set */
    tn_dot_options dot;
    tn_convolution_options convolution;
} Trial;

static int64_t one_of(Trial *trial, tn_ints choices) { return choices.at[random_below(&trial->seed, choices.count)]; }

/* From -7 to 7, or all that a byte holds. */
static tn_value whole_numbers(Trial *trial, tn_dtype dtype, tn_ints dims) {
    int64_t count = 1;
    for (int i = 0; i < dims.count; i++) count *= dims.at[i];
    bool is_byte = dtype == TN_I8 || dtype == TN_U8;
    int32_t *numbers = malloc((size_t)count * sizeof *numbers);
    tn_value parts[2] = {{0}};
    for (int part = 0; part < (dtype == TN_C64 || dtype == TN_C128 ? 2 : 1); part++) {
        for (int64_t i = 0; i < count; i++) numbers[i] = (int32_t)random_below(&trial->seed, is_byte ? 256 : 15) - 7;
        parts[part] = tn_tensor(TN_I32, dims, numbers);
    }
    free(numbers);
    if (parts[1].bits) parts[0] = tn_complex(tn_convert(parts[0], TN_F32), tn_convert(parts[1], TN_F32));
    return tn_convert(parts[0], dtype);
}

static tn_value as_literal(tn_value tensor) {
    const void *data = NULL;
    assert_int_equal(tn_data(tensor, &data), TN_OK);
    return tn_constant(tn_dtype_of(tensor), tn_dims_of(tensor), data);
}

static tn_value second_factor(const Trial *trial, tn_value args) {
    return trial->constant.bits ? trial->constant : ARG(1);
}

static tn_value finish(const Trial *trial, tn_value product) {
    int last = tn_rank(product) - 1;
    tn_value positions = tn_iota(trial->dtype, tn_dims_of(product), last);
    if (trial->epilogue == 1) return TN_LIST(tn_add(product, positions));
    if (trial->epilogue == 2) return TN_LIST(product, tn_sub(tn_add(product, product), positions));
    if (trial->epilogue != 3) return TN_LIST(product);
    tn_value wide = tn_convert(product, TN_F64);
    return TN_LIST(tn_where(tn_lt(wide, tn_scalar(9)), tn_floor(tn_div(wide, tn_scalar(3))), tn_abs(wide)));
}

CALLBACK(multiply) {
    const Trial *trial = data;
    tn_value product = tn_dot_general(ARG(0), second_factor(trial, args), &trial->dot);
    return finish(trial, trial->transposes ? tn_transpose(product, TN_AXES(0, 2, 1)) : product);
}

CALLBACK(multiply_widened) {
    const Trial *trial = data;
    return multiply(TN_LIST(tn_convert(ARG(0), trial->dtype), tn_convert(second_factor(trial, args), trial->dtype)),
                    &(Trial){.dtype = trial->dtype, .epilogue = trial->epilogue, .dot = trial->dot});
}

static void check(Trial *trial, tn_callback *callback, tn_value args) {
    tn_value expected = callback(args, trial);
    tn_jit_options options = {sizeof options, .threads = (int)one_of(trial, TN_INTS(1, 2, 3))};
    ExecutableCode code = code_of_executable(tn_compile(tn_fn(callback, trial), args, &options));
    Guarding guarding = {0xFF, random_below(&trial->seed, 2)};
    assert_value(run_guarded(&code.code, args, expected, guarding), expected, 0);
}

static Trial start_trial(int number, tn_dtype dtype) {
    Trial trial = {(uint64_t)number, dtype};
    trial.epilogue = (int)random_below(&trial.seed, 4);
    trial.transposes = !random_below(&trial.seed, 4);
    return trial;
}

static int trial_count(int usual) {
    const char *asked = getenv("TENON_TEST_COUNT");
    return asked ? (int)strtol(asked, NULL, 10) : is_emulated() ? 10 : usual;
}

static void check_dot(int number, tn_dtype left, tn_dtype right, tn_dtype dtype) {
    tn_scope scope = tn_open();
    Trial trial = start_trial(number, dtype);
    int64_t batch = one_of(&trial, TN_INTS(1, 1, 1, 2, 3)), sizes[3];
    do {
        for (int i = 0; i < 3; i++) {
            sizes[i] = one_of(&trial, TN_INTS(1, 4, 16, 16, 64, 64, 128, 256, 1024, 4096));
            if (random_below(&trial.seed, 2)) sizes[i] = 1 + random_below(&trial.seed, sizes[i]);
        }
    } while (batch * sizes[0] * sizes[1] * sizes[2] > 3000000);
    int64_t m = sizes[0], k = sizes[1], n = sizes[2], axes[2];
    for (int i = 0; i < 2; i++) axes[i] = one_of(&trial, TN_INTS(1, 2));
    tn_value a = whole_numbers(&trial, left, axes[0] == 1 ? TN_DIMS(batch, k, m) : TN_DIMS(batch, m, k));
    tn_value b = whole_numbers(&trial, right, axes[1] == 1 ? TN_DIMS(batch, k, n) : TN_DIMS(batch, n, k));
    trial.dot = (tn_dot_options){sizeof trial.dot,
                                 .lhs_batch = TN_AXES(0),
                                 .rhs_batch = TN_AXES(0),
                                 .lhs_contracting = {1, axes},
                                 .rhs_contracting = {1, axes + 1},
                                 .dtype = dtype};
    if (!random_below(&trial.seed, 3)) trial.constant = number % 2 ? as_literal(b) : b;
    check(&trial, left == right ? multiply : multiply_widened, TN_LIST(a, b));
    tn_close(scope);
}

TEST(products_of_any_size_and_layout_are_exact) {
    static const tn_dtype types[] = {TN_F32, TN_F32, TN_F32, TN_F64, TN_C64, TN_C128, TN_I32, TN_I64};
    for (int i = 0; i < trial_count(240); i++) check_dot(i, types[i % 8], types[i % 8], types[i % 8]);
}

TEST(narrow_factors_are_widened_on_the_way_in) {
    static const tn_dtype types[][3] = {{TN_I8, TN_I8, TN_I32},     {TN_U8, TN_U8, TN_I32},   {TN_U8, TN_I8, TN_I32},
                                        {TN_I8, TN_U8, TN_I32},     {TN_I16, TN_I8, TN_I32},  {TN_I8, TN_I8, TN_I8},
                                        {TN_BF16, TN_BF16, TN_F32}, {TN_F32, TN_F16, TN_F32}, {TN_I8, TN_F32, TN_F32}};
    for (int i = 0; i < trial_count(270); i++) check_dot(i, types[i % 9][0], types[i % 9][1], types[i % 9][2]);
}

/* Rows of weights in blocks of 32, two to a byte, which share a scale. */
CALLBACK(multiply_blocks) {
    tn_value codes = ARG(1), low = tn_and(codes, tn_int(15)), high = tn_shift_right_logical(codes, tn_int(4));
    tn_value levels = tn_sub(tn_convert(tn_concatenate(TN_LIST(low, high), 2), TN_F32), tn_int(8));
    tn_value weights = tn_reshape(tn_mul(levels, tn_convert(ARG(2), TN_F32)), TN_DIMS(tn_dim(codes, 0), -1));
    return finish(data, tn_matmul(ARG(0), tn_transpose(weights, TN_AXES(1, 0))));
}

static tn_value blocks_and_rows(Trial *trial, int64_t rows, int64_t blocks, int64_t outputs) {
    tn_value x = whole_numbers(trial, TN_F32, TN_DIMS(rows, 32 * blocks));
    tn_value codes = whole_numbers(trial, TN_U8, TN_DIMS(outputs, blocks, 16));
    return TN_LIST(x, codes, whole_numbers(trial, TN_F16, TN_DIMS(outputs, blocks, 1)));
}

TEST(weights_in_blocks_are_exact) {
    for (int i = 0; i < trial_count(24); i++) {
        tn_scope scope = tn_open();
        Trial trial = start_trial(i, TN_F32);
        int64_t rows = one_of(&trial, TN_INTS(1, 1, 3, 20)), blocks = one_of(&trial, TN_INTS(3, 18, 47));
        check(&trial, multiply_blocks, blocks_and_rows(&trial, rows, blocks, 170 + random_below(&trial.seed, 40)));
        tn_close(scope);
    }
}

CALLBACK(convolve) {
    const Trial *trial = data;
    return finish(trial, tn_convolution(ARG(0), second_factor(trial, args), &trial->convolution));
}

CALLBACK(convolve_and_sum) { return tn_sum(tn_mul(tn_at(convolve(args, data), 0), ARG(2)), TN_ALL_AXES); }
CALLBACK(convolution_gradient) {
    tn_grad_options options = {sizeof options, .arguments = TN_INTS(0, 1)};
    return tn_call(tn_grad_with(tn_fn(convolve_and_sum, data), &options), args);
}

TEST(convolutions_in_any_layout_and_their_gradients_are_exact) {
    for (int i = 0; i < trial_count(100); i++) {
        tn_scope scope = tn_open();
        bool has_bytes = i % 5 == 0, is_first = i % 2;
        Trial trial = start_trial(i, has_bytes ? TN_I32 : TN_F32);
        int64_t batch = one_of(&trial, TN_INTS(1, 1, 2, 9)), side = one_of(&trial, TN_INTS(5, 7, 14, 19));
        int64_t groups = one_of(&trial, TN_INTS(1, 1, 1, 2, 8)), inputs = one_of(&trial, TN_INTS(1, 3, 8, 80 / groups));
        int64_t outputs = groups * one_of(&trial, TN_INTS(1, 5, 16, 72 / groups));
        int64_t window = one_of(&trial, TN_INTS(1, 3, 3, 5)), stride = one_of(&trial, TN_INTS(1, 1, 2));
        tn_ints strides = TN_INTS(stride, stride), padding = TN_INTS(window / 2, window / 2);
        tn_ints image = is_first ? TN_AXES(0, 1, 2, 3) : TN_AXES(0, 3, 1, 2),
                kernel = is_first ? image : TN_AXES(3, 2, 0, 1);
        trial.convolution =
            (tn_convolution_options){sizeof trial.convolution, .input_layout = image,    .output_layout = image,
                                     .kernel_layout = kernel,  .strides = strides,       .low = padding,
                                     .high = padding,          .feature_groups = groups, .dtype = trial.dtype};
        tn_dtype dtype = has_bytes ? TN_I8 : TN_F32;
        tn_value x = whole_numbers(&trial, dtype,
                                   is_first ? TN_DIMS(batch, groups * inputs, side, side)
                                            : TN_DIMS(batch, side, side, groups * inputs));
        tn_value w = whole_numbers(&trial, dtype,
                                   is_first ? TN_DIMS(outputs, inputs, window, window)
                                            : TN_DIMS(window, window, inputs, outputs));
        if (!has_bytes && i % 3 == 0) {
            trial.epilogue = 0;
            tn_value weights = whole_numbers(&trial, dtype, tn_dims_of(tn_at(convolve(TN_LIST(x, w), &trial), 0)));
            check(&trial, convolution_gradient, TN_LIST(x, w, weights));
        }
        if (!random_below(&trial.seed, 2)) trial.constant = as_literal(w);
        check(&trial, convolve, TN_LIST(x, w));
        tn_close(scope);
    }
}

/* Two products with a reduction between them, as in attention. */
CALLBACK(multiply_twice) {
    tn_value scores = tn_matmul(ARG(0), tn_transpose(ARG(1), TN_AXES(0, 2, 1)));
    tn_value largest = tn_reshape(tn_reduce_max(scores, TN_AXES(2)), TN_DIMS(tn_dim(scores, 0), tn_dim(scores, 1), 1));
    return TN_LIST(tn_matmul(tn_sub(scores, largest), ARG(1)));
}

TEST(products_in_strips_of_unequal_length_are_exact) {
    for (int i = 0; i < trial_count(12); i++) {
        tn_scope scope = tn_open();
        Trial trial = start_trial(i, TN_F32);
        int64_t batch = i % 2 ? 37 : 2, rows = (i % 2 ? 50 : 500) + random_below(&trial.seed, 30);
        int64_t keys = (i % 2 ? 60 : 600) + random_below(&trial.seed, 100), width = one_of(&trial, TN_INTS(8, 20));
        tn_value queries = whole_numbers(&trial, TN_F32, TN_DIMS(batch, rows, width));
        tn_value args = TN_LIST(queries, whole_numbers(&trial, TN_F32, TN_DIMS(batch, keys, width)));
        assert_int_equal(count_in_text(tn_explain(FN(multiply_twice), args, "kernels", NULL), "strips of"), 1);
        check(&trial, multiply_twice, args);
        tn_close(scope);
    }
}

TEST(narrow_weights_and_epilogues_are_never_stored) {
    tn_scope scope = tn_open();
    Trial trial = {.dtype = TN_F32, .epilogue = 1};
    for (int64_t rows = 1; rows <= 64; rows *= 8) {
        tn_value plan =
            tn_explain(tn_fn(multiply_blocks, &trial), blocks_and_rows(&trial, rows, 16, 256), "kernels", NULL);
        assert_int_equal(count_in_text(plan, "\n1 kernels"), 1);
    }
    tn_close(scope);
}

TEST(constant_and_captured_weights_are_packed) {
    tn_scope scope = tn_open();
    Trial trial = {.dtype = TN_F32, .dot = {sizeof trial.dot, TN_AXES(1), TN_AXES(1)}};
    tn_value weights = whole_numbers(&trial, TN_F32, TN_DIMS(100, 300));
    tn_value args = TN_LIST(whole_numbers(&trial, TN_F32, TN_DIMS(20, 300)), weights);
    const tn_value kinds[] = {{0}, weights, as_literal(weights)};
    for (int i = 0; i < 3; i++) {
        trial.constant = kinds[i];
        assert_int_equal(count_in_text(tn_explain(tn_fn(multiply, &trial), args, "kernels", NULL), " packed"), i > 0);
        check(&trial, multiply, args);
    }
    tn_close(scope);
}

/* Quantised models widen the bytes first, and their pictures have the channels first. */
CALLBACK(convolve_codes) {
    tn_convolution_options options = {sizeof options,
                                      .low = TN_INTS(1, 1),
                                      .high = TN_INTS(1, 1),
                                      .input_layout = TN_AXES(0, 1, 2, 3),
                                      .kernel_layout = TN_AXES(0, 1, 2, 3),
                                      .output_layout = TN_AXES(0, 1, 2, 3)};
    tn_value x = tn_at(args, 0);
    for (int layer = 0; layer < 2; layer++) {
        tn_value codes = tn_convert(tn_bitcast(tn_convert(x, TN_I8), TN_U8), TN_I32);
        x = tn_convolution(codes, tn_convert(tn_at(*(tn_value *)data, layer), TN_I32), &options);
    }
    return x;
}

TEST(convolutions_of_widened_bytes_take_several_terms_a_lane) {
    Trial trial = {.dtype = TN_I32, .seed = 3};
    for (int64_t channels = 2; channels <= 4; channels++) {
        tn_scope scope = tn_open();
        tn_value weights = TN_LIST(as_literal(whole_numbers(&trial, TN_I8, TN_DIMS(16, channels, 3, 3))),
                                   as_literal(whole_numbers(&trial, TN_I8, TN_DIMS(16, 16, 3, 3))));
        tn_value args = TN_LIST(whole_numbers(&trial, TN_I8, TN_DIMS(1, channels, 13, 15)));
        tn_function function = tn_fn(convolve_codes, &weights);
        assert_value(tn_call(tn_jit(function, NULL), args), tn_call(function, args), 0);
        if (strncmp(tn_isa(), "avx", 3) == 0)
            assert_int_equal(count_in_text(tn_explain(function, args, "kernels", NULL), "terms a lane"), 2);
        tn_close(scope);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(products_of_any_size_and_layout_are_exact),
                                       cmocka_unit_test(narrow_factors_are_widened_on_the_way_in),
                                       cmocka_unit_test(weights_in_blocks_are_exact),
                                       cmocka_unit_test(convolutions_in_any_layout_and_their_gradients_are_exact),
                                       cmocka_unit_test(products_in_strips_of_unequal_length_are_exact),
                                       cmocka_unit_test(constant_and_captured_weights_are_packed),
                                       cmocka_unit_test(convolutions_of_widened_bytes_take_several_terms_a_lane),
                                       cmocka_unit_test(narrow_weights_and_epilogues_are_never_stored)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

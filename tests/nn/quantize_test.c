/* Quantising by blocks, and products with the result. tests/format/gguf_test.c compares the bits with another
 * program's. */
#include <math.h>

#include "support/callbacks.h"

static tn_value noise(uint64_t seed, tn_ints dims) { return tn_random_normal(tn_key(seed), TN_F32, dims); }

CALLBACK(multiply) { return tn_quantized_matmul(ARG(0), ARG(1)); }
CALLBACK(total) { return tn_sum(multiply(args, NULL), TN_ALL_AXES); }

TEST(codes_and_scales_are_as_documented) {
    tn_value weights = F32S(TN_DIMS(1, 4), -16, 2.2f, 6, 15.9f);
    assert_value(tn_quantize(weights, 4, 4),
                 TN_GROUP({"codes", TENSOR_OF(TN_U8, uint8_t, TN_DIMS(1, 1, 2), 0xB0, 0xF9)},
                          {"scales", tn_full(TN_F16, TN_DIMS(1, 1), 2)}),
                 0);
    assert_value(tn_dequantize(tn_quantize(weights, 4, 4), TN_F64), F64S(TN_DIMS(1, 4), -16, 2, 6, 14), 0);
    assert_value(tn_dequantize(tn_quantize(F32S(TN_DIMS(4), 254, -5, 0, 0), 8, 2), TN_F32),
                 F32S(TN_DIMS(4), 254, -6, 0, 0), 0);
}

TEST(a_weight_is_off_by_at_most_a_step) {
    tn_value weights = noise(1, TN_DIMS(3, 5, 192));
    for (int bits = 4; bits <= 8; bits += 4)
        for (int64_t block = 2; block <= 192; block = block == 64 ? 192 : 2 * block) {
            tn_value errors = tn_abs(tn_sub(tn_dequantize(tn_quantize(weights, bits, block), TN_F32), weights));
            tn_value largest = tn_reduce_max(tn_reshape(tn_abs(weights), TN_DIMS(-1, block)), TN_AXES(1));
            tn_value worst = tn_reduce_max(tn_reshape(errors, TN_DIMS(-1, block)), TN_AXES(1));
            assert_true(tn_item(tn_reduce_max(tn_div(worst, largest), TN_ALL_AXES)) < 1.01 / (1 << (bits - 1)));
        }
}

TEST(a_block_that_cannot_be_held_is_not_finite) {
    tn_value weights = F32S(TN_DIMS(8), NAN, 1, INFINITY, 1, 1e30f, 1, 1e-40f, 0);
    for (int bits = 4; bits <= 8; bits += 4)
        assert_value(tn_is_finite(tn_dequantize(tn_quantize(weights, bits, 2), TN_F32)),
                     BOOLS(TN_DIMS(8), 0, 0, 0, 0, 0, 0, 1, 1), 0);
}

TEST(products_are_those_of_the_rounded_weights) {
    tn_value floats = noise(1, TN_DIMS(131, 192));
    tn_value kinds = TN_LIST(tn_convert(floats, TN_F16), tn_convert(floats, TN_BF16), tn_quantize(floats, 8, 32),
                             tn_quantize(floats, 4, 32), tn_quantize(floats, 4, 6), tn_quantize(floats, 8, 192));
    tn_value inputs = TN_LIST(noise(2, TN_DIMS(192)), noise(3, TN_DIMS(3, 192)), noise(4, TN_DIMS(2, 35, 192)));
    for (int i = 0; i < tn_length(kinds); i++)
        for (int j = 0; j < tn_length(inputs); j++) {
            tn_value exact = tn_matmul(tn_at(inputs, j), tn_swap_axes(tn_dequantize(tn_at(kinds, i), TN_F64), 0, 1));
            assert_in_every_mode(multiply, NULL, TN_LIST(tn_at(inputs, j), tn_at(kinds, i)), tn_convert(exact, TN_F32),
                                 1e-4);
        }
    assert_int_equal(tn_dtype_of(tn_quantized_matmul(tn_convert(floats, TN_BF16), tn_at(kinds, 2))), TN_BF16);
}

TEST(products_are_differentiated_and_batched) {
    tn_value weights = tn_quantize(noise(1, TN_DIMS(7, 64)), 4, 32), x = noise(2, TN_DIMS(3, 64));
    tn_value column_sums = tn_sum(tn_dequantize(weights, TN_F32), TN_AXES(0));
    assert_function_in_every_mode(tn_grad(FN(total)), TN_LIST(x, weights), tn_broadcast(column_sums, TN_DIMS(3)), 1e-5);
    tn_function batched = tn_vmap_with(FN(multiply), TN_OPTIONS(tn_vmap_options, TN_INTS(0, TN_NOT_MAPPED)));
    assert_function_in_every_mode(batched, TN_LIST(x, weights), tn_quantized_matmul(x, weights), 1e-5);
}

CALLBACK(multiply_in_fixed_point) {
    return tn_quantized_matmul_with(ARG(0), ARG(1), TN_OPTIONS(tn_quantized_matmul_options, .fixed_point = true));
}

CALLBACK(total_in_fixed_point) { return tn_sum(multiply_in_fixed_point(args, NULL), TN_ALL_AXES); }

/* The errors as shares of the product of the two rows' lengths. */
static double worst_fixed_point_error(Mode mode, tn_value x, tn_value weights) {
    tn_value wide = tn_convert(x, TN_F64), floats = tn_dequantize(weights, TN_F64);
    tn_value found = tn_call(function_in_mode(FN(multiply_in_fixed_point), mode), TN_LIST(x, weights));
    tn_value errors = tn_abs(tn_sub(found, tn_matmul(wide, tn_swap_axes(floats, 0, 1))));
    return tn_item(
        tn_reduce_max(tn_div(errors, tn_outer(tn_norm(wide, TN_AXES(1)), tn_norm(floats, TN_AXES(1)))), TN_ALL_AXES));
}

TEST(fixed_point_is_close_for_rows_of_any_size) {
    tn_value floats = tn_mul(noise(1, TN_DIMS(131, 512)), tn_exp(tn_mul(noise(2, TN_DIMS(131, 1)), tn_int(2))));
    tn_value x = tn_mul(noise(3, TN_DIMS(37, 512)), tn_exp(tn_mul(noise(4, TN_DIMS(37, 1)), tn_int(20))));
    tn_value kinds = TN_LIST(tn_convert(floats, TN_BF16), tn_quantize(floats, 8, 32), tn_quantize(floats, 4, 32));
    tn_checkpoint file = tn_checkpoint_open(TEST_SOURCE_DIR "/format/fixtures/types.gguf", TN_FILE_BY_NAME);
    for (const char *const *name = (const char *[]){"Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", NULL}; *name; name++)
        kinds = tn_append(kinds, tn_checkpoint_read_quantized(file, *name));
    for (int i = 0; i < tn_length(kinds); i++)
        for (Mode mode = 0; mode < MODE_COUNT; mode++) {
            tn_value part = tn_slice_axis(x, 0, tn_dim(tn_dequantize(tn_at(kinds, i), TN_F32), 1), 1, 1);
            assert_true(worst_fixed_point_error(mode, part, tn_at(kinds, i)) < 2e-4);
        }
}

/* Equal weights make the largest sum there can be, and a lone one the largest element. */
TEST(fixed_point_does_not_overflow) {
    tn_value rows = tn_stack(TN_LIST(tn_ones(TN_F32, TN_DIMS(4096)), tn_one_hot(TN_F32, tn_int(5), 4096)), 0);
    rows = tn_concatenate(TN_LIST(rows, tn_neg(rows), tn_zeros(TN_F32, TN_DIMS(1, 4096))), 0);
    tn_value exact = tn_matmul(rows, tn_swap_axes(rows, 0, 1));
    assert_in_every_mode(multiply_in_fixed_point, NULL, TN_LIST(rows, rows), exact, 2e-3);
    assert_in_every_mode(multiply_in_fixed_point, NULL, TN_LIST(rows, tn_quantize(rows, 4, 32)), exact, 2e-3);
}

TEST(fixed_point_keeps_failures_and_derivatives) {
    tn_value weights = tn_quantize(F32S(TN_DIMS(2, 2), 1, 2, NAN, 1), 8, 2);
    tn_value x = F32S(TN_DIMS(3, 2), 1, 1, NAN, 1, INFINITY, 1);
    assert_value(tn_is_finite(multiply_in_fixed_point(TN_LIST(x, weights), NULL)),
                 BOOLS(TN_DIMS(3, 2), 1, 0, 0, 0, 0, 0), 0);
    tn_value args = TN_LIST(noise(2, TN_DIMS(64)), tn_quantize(noise(1, TN_DIMS(7, 64)), 4, 32));
    assert_function_in_every_mode(tn_grad(FN(total_in_fixed_point)), args,
                                  tn_sum(tn_dequantize(ARG(1), TN_F32), TN_AXES(0)), 1e-5);
    assert_refused(multiply_in_fixed_point(TN_LIST(x, ARG(1)), NULL), "f32[3, 2] and [7, 64]");
}

TEST(mistakes_are_named) {
    tn_value floats = noise(1, TN_DIMS(2, 12)), weights = tn_quantize(floats, 4, 4);
    assert_refused(tn_quantize(floats, 3, 4), "bits must be 8 or 4");
    assert_refused(tn_quantize(floats, 8, 5), "does not divide into blocks of 5");
    assert_refused(tn_quantize(floats, 4, 3), "whole bytes");
    assert_refused(tn_quantize(floats, 8, 0), "blocks of 0");
    assert_refused(tn_quantize(tn_convert(floats, TN_I32), 8, 4), "must be floats");
    assert_refused(tn_dequantize(weights, TN_I32), "a float type");
    assert_refused(tn_dequantize(TN_LIST(floats), TN_F32), "or a quantised one");
    assert_refused(tn_dequantize(tn_remove(weights, "scales"), TN_F32), "or a quantised one");
    assert_refused(tn_dequantize(tn_set(weights, "zeros", floats), TN_F32), "or a quantised one");
    assert_refused(tn_dequantize(tn_set(weights, "scales", tn_ones(TN_F16, TN_DIMS(1, 3))), TN_F32),
                   "cannot be f16[1, 3]");
    assert_refused(tn_dequantize(tn_set(weights, "scales", tn_ones(TN_F16, TN_DIMS(2, 5))), TN_F32), "each block");
    assert_refused(tn_dequantize(tn_set(weights, "high", tn_ones(TN_U8, TN_DIMS(2, 1, 1))), TN_F32), "high bits");
    assert_refused(tn_quantized_matmul(tn_swap_axes(floats, 0, 1), weights), "f32[12, 2] and [2, 12]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_and_scales_are_as_documented),
        cmocka_unit_test(a_weight_is_off_by_at_most_a_step),
        cmocka_unit_test(a_block_that_cannot_be_held_is_not_finite),
        cmocka_unit_test(products_are_those_of_the_rounded_weights),
        cmocka_unit_test(products_are_differentiated_and_batched),
        cmocka_unit_test(fixed_point_is_close_for_rows_of_any_size),
        cmocka_unit_test(fixed_point_does_not_overflow),
        cmocka_unit_test(fixed_point_keeps_failures_and_derivatives),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

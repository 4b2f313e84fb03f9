/* What particular releases of JAX emit, against values that follow from the definitions. */
#include <math.h>

#include "base/memory.h"
#include "stablehlo/texts.h"

static void assert_body(const char *parameters, const char *body, const char *type, tn_value args, tn_value expected,
                        double tolerance) {
    assert_function_in_every_mode(parse_body(parameters, body, type), args, TN_LIST(expected), tolerance);
}

TEST(recent_operations_and_resources) {
    Text text = read_sample("recent");
    tn_value results = tn_call(parse_text(&text), TN_LIST(tn_full(TN_F32, TN_DIMS(4, 6), 3)));
    assert_value(tn_index(tn_at(results, 0), 2, 0), F32S(TN_DIMS(6), 3, 11, 19, 27, 35, 43), 0);
    assert_value(tn_index(tn_at(results, 1), 2, 0), F32S(TN_DIMS(6), 6, 10, 16, 24, 32, 32), 0);
    assert_value(tn_at(results, 2), I32S(TN_DIMS(4), 7, 7, 7, 7), 0);
}

TEST(accuracy_that_is_asked_for_is_correct_rounding) {
    enum { COUNT = 200 };
    float x[COUNT], expected[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)i / 64, expected[i] = (float)tanh((double)x[i]);
    assert_body("%x: tensor<200xf32>",
                "%r = stablehlo.tanh %x {result_accuracy = #stablehlo.result_accuracy<ulps = 1, mode = "
                "#stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<200xf32>",
                "tensor<200xf32>", TN_LIST(tn_tensor(TN_F32, TN_DIMS(COUNT), x)),
                tn_tensor(TN_F32, TN_DIMS(COUNT), expected), 0);
}

TEST(gamma_functions_as_custom_calls) {
    assert_body("%x: tensor<2xf64>",
                "%a = stablehlo.custom_call @cpu_lgamma_ffi(%x) : (tensor<2xf64>) -> tensor<2xf64>\n"
                "%b = stablehlo.custom_call @cpu_digamma_ffi(%x) : (tensor<2xf64>) -> tensor<2xf64>\n"
                "stablehlo.custom_call @dce_sink(%a) {has_side_effect = true} : (tensor<2xf64>) -> ()\n"
                "%r = stablehlo.add %a, %b : tensor<2xf64>",
                "tensor<2xf64>", TN_LIST(F64S(TN_DIMS(2), 1, 3)),
                F64S(TN_DIMS(2), -0.5772156649015329, M_LN2 + 1.5 - 0.5772156649015329), 1e-14);
}

/* The rows are [0, 2, 3], nothing and [4, 0, 0], and a last element pads them. */
TEST(a_product_with_compressed_rows) {
    assert_body("%e: tensor<4xf32>, %s: tensor<4xi32>, %c: tensor<4xi32>, %x: tensor<3x2xf32>",
                "%r = stablehlo.custom_call @cpu_csr_sparse_dense_ffi(%e, %s, %c, %x) : "
                "(tensor<4xf32>, tensor<4xi32>, tensor<4xi32>, tensor<3x2xf32>) -> tensor<3x2xf32>",
                "tensor<3x2xf32>",
                TN_LIST(F32S(TN_DIMS(4), 2, 3, 4, NAN), I32S(TN_DIMS(4), 0, 2, 2, 3), I32S(TN_DIMS(4), 1, 2, 0, 3),
                        F32S(TN_DIMS(3, 2), 1, 2, 10, 20, 100, 200)),
                F32S(TN_DIMS(3, 2), 320, 640, 0, 0, 4, 8), 0);
}

TEST(mulhi_in_every_width) {
    static const char *const names[] = {"i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64"};
    enum { COUNT = 50 };
    uint64_t seed = 5, x[COUNT] = {UINT64_MAX, (uint64_t)1 << 63}, y[COUNT] = {UINT64_MAX, (uint64_t)1 << 63};
    for (int i = 2; i < COUNT; i++) x[i] = random_bits(&seed), y[i] = random_bits(&seed);
    for (int kind = 0; kind < COUNT_OF(names); kind++) {
        int bits = 8 << kind % 4;
        uint64_t a[COUNT], b[COUNT], high[COUNT];
        for (int i = 0; i < COUNT; i++) {
            a[i] = kind < 4 ? (uint64_t)((int64_t)x[i] >> (64 - bits)) : x[i] >> (64 - bits);
            b[i] = kind < 4 ? (uint64_t)((int64_t)y[i] >> (64 - bits)) : y[i] >> (64 - bits);
            high[i] = kind < 4 ? (uint64_t)((__int128)(int64_t)a[i] * (int64_t)b[i] >> bits)
                               : (uint64_t)((unsigned __int128)a[i] * b[i] >> bits);
        }
        Phrase type = phrase_of("tensor<50x%s>", names[kind]);
        tn_value all = tn_convert(TN_LIST(tn_tensor(TN_U64, TN_DIMS(COUNT), a), tn_tensor(TN_U64, TN_DIMS(COUNT), b),
                                          tn_tensor(TN_U64, TN_DIMS(COUNT), high)),
                                  (tn_dtype)(TN_I8 + kind));
        assert_body(phrase_of("%%x: %s, %%y: %s", type.text, type.text).text,
                    phrase_of("%%r = chlo.mulhi %%x, %%y : %s, %s -> %s", type.text, type.text, type.text).text,
                    type.text, TN_LIST(tn_at(all, 0), tn_at(all, 1)), tn_at(all, 2), 0);
    }
}

/* The operand is 1 + 2^-9 + 2^-12 times 1: bf16 keeps the first term, and f16 and tf32 the second too. */
TEST(a_product_follows_its_algorithm) {
    const struct {
        const char *precision, *accumulation;
        int steps;
        float expected;
    } rows[] = {{"bf16", "f32", 1, 1},
                {"f16", "f32", 1, 1 + 0x1p-9f},
                {"tf32", "f32", 1, 1 + 0x1p-9f},
                {"f16", "bf16", 1, 1},
                {"f32", "f64", 1, 1 + 0x1p-9f + 0x1p-12f},
                {"bf16", "f32", 3, 1 + 0x1p-9f + 0x1p-12f}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Text body = {0};
        text_printf(
            &body,
            "%%r = stablehlo.dot_general %%x, %%y, contracting_dims = [0] x [0], algorithm = <lhs_precision_type "
            "= %s, rhs_precision_type = %s, accumulation_type = %s, num_primitive_operations = %d> : "
            "(tensor<2xf32>, tensor<2xf32>) -> tensor<f32>",
            rows[i].precision, rows[i].precision, rows[i].accumulation, rows[i].steps);
        assert_body("%x: tensor<2xf32>, %y: tensor<2xf32>", text_string(&body), "tensor<f32>",
                    TN_LIST(F32S(TN_DIMS(2), 1 + 0x1p-9f + 0x1p-12f, 0), F32S(TN_DIMS(2), 1, 1)),
                    F32S(TN_DIMS(), rows[i].expected), 0);
        text_free(&body);
    }
}

TEST(dynamic_operations_with_static_types) {
    assert_body("%x: tensor<2xi32>",
                "%shape = stablehlo.constant dense<2> : tensor<2xi64>\n"
                "%a = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi64>) -> tensor<2x2xi32>\n"
                "%b = stablehlo.dynamic_broadcast_in_dim %x, %shape, dims = [1] : "
                "(tensor<2xi32>, tensor<2xi64>) -> tensor<2x2xi32>\n"
                "%c = stablehlo.add %a, %b : tensor<2x2xi32>\n"
                "%flat = stablehlo.constant dense<4> : tensor<1xi64>\n"
                "%r = stablehlo.dynamic_reshape %c, %flat : (tensor<2x2xi32>, tensor<1xi64>) -> tensor<4xi32>",
                "tensor<4xi32>", TN_LIST(I32S(TN_DIMS(2), 10, 20)), I32S(TN_DIMS(4), 10, 20, 11, 21), 0);
}

TEST(constants_that_jax_left_out_are_first_arguments) {
    tn_function function = parse_body("%c: tensor<f32> {jax.const = true}, %x: tensor<f32>",
                                      "%r = stablehlo.subtract %x, %c : tensor<f32>", "tensor<f32>");
    assert_value(tn_call(function, TN_LIST(tn_scalar(1), tn_scalar(5))), TN_LIST(F32S(TN_DIMS(), 4)), 0);
    assert_refused(tn_call(function, TN_LIST(tn_scalar(5))),
                   "expected 2, but got 1; the first parameters are constants");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recent_operations_and_resources),
        cmocka_unit_test(accuracy_that_is_asked_for_is_correct_rounding),
        cmocka_unit_test(gamma_functions_as_custom_calls),
        cmocka_unit_test(a_product_with_compressed_rows),
        cmocka_unit_test(mulhi_in_every_width),
        cmocka_unit_test(a_product_follows_its_algorithm),
        cmocka_unit_test(dynamic_operations_with_static_types),
        cmocka_unit_test(constants_that_jax_left_out_are_first_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

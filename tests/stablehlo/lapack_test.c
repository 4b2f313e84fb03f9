/* JAX's calls of LAPACK, on matrices whose answers are known; and the linear algebra written and read again. */
#include <math.h>

#include "stablehlo/texts.h"

#define M "tensor<2x2xf32>"
#define V "tensor<2xf32>"
#define ONE "tensor<1xf32>"
#define INFO "tensor<i32>"
#define Z "tensor<2x2xcomplex<f32>>"
#define MATRIX(...) F32S(TN_DIMS(2, 2), __VA_ARGS__)
#define VECTOR(...) F32S(TN_DIMS(2), __VA_ARGS__)

/* The call may use %a, the vector %v = (1, 2), the i32 constants %0 and %1, the letters %N and %V, and %zeros. */
static tn_value call_lapack(const char *call, const char *options, const char *operands, const char *results,
                            tn_value a) {
    Text text = {0};
    int count = count_in_text(tn_static_text(results), "tensor");
    text_printf(&text, "func.func @main(%%a: " M ") -> (%s) {\n%%v = stablehlo.constant dense<[1.0, 2.0]> : " V "\n",
                results);
    text_add(&text, "%0 = stablehlo.constant dense<0> : " INFO "\n%1 = stablehlo.constant dense<1> : " INFO "\n"
                    "%N = stablehlo.constant dense<78> : tensor<ui8>\n%V = stablehlo.constant dense<86> : tensor<ui8>\n"
                    "%zeros = stablehlo.constant dense<0> : tensor<2xi32>\n");
    text_printf(&text, "%%r:%d = stablehlo.custom_call @%s {mhlo.backend_config = {%s}} : (%s) -> (%s)\nreturn", count,
                call, options, operands, results);
    for (int i = 0; i < count; i++) text_printf(&text, "%s %%r#%d", i ? "," : "", i);
    text_printf(&text, " : %s\n}", results);
    return tn_call(parse_text(&text), TN_LIST(a));
}

#define assert_result(results, index, expected) assert_value(tn_at(results, index), expected, 1e-6)

TEST(reflectors) {
    tn_value qr = call_lapack("lapack_sgeqrf_ffi(%a)", "", M, M ", " V, MATRIX(3, 1, 4, 2));
    assert_value(qr, TN_LIST(MATRIX(-5, -2.2f, 0.5f, 0.4f), VECTOR(1.6f, 0)), 1e-6);
    qr = call_lapack("lapack_sgeqp3_ffi(%a, %zeros)", "", M ", tensor<2xi32>", M ", tensor<2xi32>, " V,
                     MATRIX(1, 3, 2, 4));
    assert_value(qr, TN_LIST(MATRIX(-5, -2.2f, 0.5f, 0.4f), I32S(TN_DIMS(2), 2, 1), VECTOR(1.6f, 0)), 1e-6);
    /* (I - (1, 3) (1, 3)') diag(1, -1) */
    tn_value a = MATRIX(1, 2, 3, 4), q = MATRIX(0, 3, -3, 8);
    assert_result(call_lapack("lapack_sorgqr_ffi(%a, %v)", "", M ", " V, M, a), 0, q);
    assert_result(
        call_lapack("lapack_sormqr_ffi(%a, %v, %a)", "left = false, transpose = false", M ", " V ", " M, M, a), 0,
        tn_matmul(a, q));
    assert_result(call_lapack("lapack_sormqr_ffi(%a, %v, %a)", "left = true, transpose = true", M ", " V ", " M, M, a),
                  0, MATRIX(-9, -12, 27, 38));
    tn_value upper =
        call_lapack("lapack_ssytrd_ffi(%a)", "uplo = 85 : ui8", M, M ", " V ", " ONE ", " ONE ", " INFO, a);
    assert_value(upper, TN_LIST(a, VECTOR(1, 4), F32S(TN_DIMS(1), 2), F32S(TN_DIMS(1), 0), I32S(TN_DIMS(), 0)), 0);
    assert_result(call_lapack("lapack_sgehrd_ffi(%a)", "high = 2 : i32, low = 1 : i32", M, M ", " ONE ", " INFO, a), 0,
                  a);
}

TEST(spectra) {
    tn_value a = MATRIX(2, 1, 3, 2), spin = MATRIX(1, -4, 1, 1);
    assert_result(call_lapack("lapack_ssyevd_ffi(%a)", "mode = 86 : ui8, uplo = 85 : ui8", M, M ", " V ", " INFO, a), 1,
                  VECTOR(1, 3));
    tn_value svd = call_lapack("lapack_sgesdd_ffi(%a)", "mode = 83 : ui8", M, M ", " V ", " M ", " M ", " INFO, a);
    assert_result(svd, 1, VECTOR(sqrtf(5) + 2, sqrtf(5) - 2));
    assert_value(tn_matmul(tn_mul(tn_at(svd, 2), tn_at(svd, 1)), tn_at(svd, 3)), a, 1e-6);
    tn_value eig = call_lapack("lapack_sgeev_ffi(%a)", "compute_left = 78 : ui8, compute_right = 86 : ui8", M,
                               V ", " V ", " Z ", " Z ", " INFO, spin);
    assert_value(tn_matmul(spin, tn_at(eig, 3)), tn_mul(tn_at(eig, 3), tn_complex(VECTOR(1, 1), VECTOR(2, -2))), 1e-6);
    assert_result(eig, 1, VECTOR(2, -2));
    tn_value schur = call_lapack("lapack_sgees_ffi(%a)", "mode = 86 : ui8, sort = 78 : ui8", M,
                                 M ", " M ", " V ", " V ", " INFO ", " INFO, spin);
    assert_result(schur, 0, spin);
    assert_result(schur, 3, VECTOR(2, -2));
}

/* The matrix is [[1, 1], [2, 2]], which is singular. */
TEST(tridiagonal_solves) {
    const char *operands = V ", " V ", " V ", " M;
    assert_result(call_lapack("lapack_sgtsv_ffi(%v, %v, %v, %a)", "", operands, V ", " V ", " V ", " M ", " INFO,
                              MATRIX(1, 2, 2, 4)),
                  3, MATRIX(NAN, NAN, NAN, NAN));
    assert_result(call_lapack("tridiagonal_solve_perturbed_ffi(%v, %v, %v, %a)", "", operands, M, MATRIX(1, 2, 2, 4)),
                  0, MATRIX(1, 2, 0, 0));
}

TEST(older_calls_have_options_as_operands) {
    assert_result(call_lapack("lapack_ssyevd(%1, %1, %1, %a)", "", INFO ", " INFO ", " INFO ", " M,
                              M ", " V ", " INFO ", tensor<9xf32>, tensor<9xi32>", MATRIX(2, 1, 3, 2)),
                  1, VECTOR(-1, 5));
    assert_result(call_lapack("lapack_sgeev(%1, %1, %N, %V, %a)", "", INFO ", " INFO ", tensor<ui8>, tensor<ui8>, " M,
                              M ", " M ", " M ", " V ", " V ", " Z ", " Z ", " INFO, MATRIX(1, -4, 1, 1)),
                  4, VECTOR(2, -2));
}

/* Column 3 is the shortest, and nearly parallel to 1, the longest. So holding 3 makes 2 come before 1. */
TEST(pivoting_with_columns_that_are_held) {
    const char *results = "tensor<3x3xf32>, tensor<3xi32>, tensor<3xf32>";
    Text text = {0};
    text_printf(&text,
                "func.func @main(%%a: tensor<3x3xf32>, %%held: tensor<3xi32>) -> (%s) {\n"
                "%%r:3 = stablehlo.custom_call @lapack_sgeqp3_ffi(%%a, %%held) : () -> (%s)\n"
                "return %%r#0, %%r#1, %%r#2 : %s\n}",
                results, results, results);
    tn_function geqp3 = parse_text(&text);
    tn_value a = F32S(TN_DIMS(3, 3), 9, 0, 1, 0, 4, 0, 2, 0, 0);
    assert_function_in_every_mode(
        geqp3, TN_LIST(a, I32S(TN_DIMS(3), 0, 0, 7)),
        TN_LIST(F32S(TN_DIMS(3, 3), 1, 0, 9, 0, 4, 0, 0, 0, 2), I32S(TN_DIMS(3), 3, 2, 1), F32S(TN_DIMS(3), 0, 0, 0)),
        0);
    assert_result(tn_call(geqp3, TN_LIST(a, I32S(TN_DIMS(3), 0, 0, 0))), 1, I32S(TN_DIMS(3), 1, 2, 3));
    assert_result(tn_call(geqp3, TN_LIST(a, I32S(TN_DIMS(3), 0, 1, 1))), 1, I32S(TN_DIMS(3), 2, 3, 1));
}

TEST(what_jax_never_asks_is_refused) {
    tn_value a = MATRIX(1, 2, 3, 4);
    assert_refused(call_lapack("lapack_sgees_ffi(%a)", "mode = 86 : ui8, sort = 83 : ui8", M, M ", " M, a),
                   "cannot be sorted");
    assert_refused(call_lapack("lapack_sgehrd_ffi(%a)", "high = 1 : i32, low = 1 : i32", M, M ", " ONE, a),
                   "span the whole matrix");
    assert_refused(call_lapack("lapack_sgesdd_ffi(%a)", "mode = 79 : ui8", M, M ", " V, a), "must be A, S or N");
    assert_refused(call_lapack("lapack_ssyevd(%V, %1, %1, %a)", "", "tensor<ui8>, " INFO ", " INFO ", " M, M, a),
                   "no constant that `uplo` can be");
    assert_refused(call_lapack("lapack_sgeqrf_ffi(%v)", "", V, M ", " V, a), "needs matrices");
}

CALLBACK(decompose_in_every_way) {
    tn_value a = ARG(0), band = tn_diagonal(a, 0), qr = tn_qr_reflectors(a, true);
    return TN_LIST(tn_qr(a), tn_apply_reflectors(tn_at(qr, 0), tn_at(qr, 1), a, true), tn_hessenberg(a),
                   tn_tridiagonal(a), tn_eigh(a), tn_svd(a, true), tn_svdvals(a), tn_schur(a), tn_eig(a, true),
                   tn_eigvals(a), tn_tridiagonal_solve(band, tn_add(band, tn_int(3)), band, a));
}

TEST(written_decompositions_read_back_as_the_same_primitives) {
    tn_value real = tn_sin(tn_square(counting_tensor(TN_DIMS(2, 3, 3))));
    for (int is_complex = 0; is_complex < 2; is_complex++) {
        tn_value args = TN_LIST(is_complex ? tn_complex(real, tn_cos(real)) : real);
        tn_value text = tn_stablehlo_text(FN(decompose_in_every_way), args);
        assert_int_equal(tn_check(text), TN_OK);
        assert_int_equal(count_in_text(text, "custom_call"), 3);
        assert_value(tn_call(tn_stablehlo_parse(tn_static_text_of(text)), args),
                     tn_leaves(decompose_in_every_way(args, NULL)), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reflectors),
        cmocka_unit_test(spectra),
        cmocka_unit_test(tridiagonal_solves),
        cmocka_unit_test(older_calls_have_options_as_operands),
        cmocka_unit_test(pivoting_with_columns_that_are_held),
        cmocka_unit_test(what_jax_never_asks_is_refused),
        cmocka_unit_test(written_decompositions_read_back_as_the_same_primitives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Contractions, transforms and factorisations on cases small enough to work out, and one convolution from JAX. */
#include "support/callbacks.h"

CALLBACK(dots) {
    tn_value matrix = ARG(0), vector = ARG(1), bytes = TENSOR_OF(TN_I8, int8_t, TN_DIMS(2), 100, 100);
    tn_dot_options rows = {sizeof rows, TN_AXES(-1), TN_AXES(1), TN_AXES(0), TN_AXES(0)};
    tn_dot_options widened = {sizeof widened, TN_AXES(0), TN_AXES(0), .dtype = TN_I32};
    return TN_LIST(tn_dot(vector, vector), tn_dot(matrix, vector), tn_dot(vector, matrix), tn_dot(matrix, matrix),
                   tn_dot_general(matrix, matrix, &rows), tn_dot_general(vector, vector, NULL),
                   tn_dot_general(bytes, bytes, &widened));
}

TEST(dot_and_general_dot) {
    tn_value expected = TN_LIST(F32S(TN_DIMS(), 61), F32S(TN_DIMS(2), 17, 39), F32S(TN_DIMS(2), 23, 34),
                                F32S(TN_DIMS(2, 2), 7, 10, 15, 22), F32S(TN_DIMS(2), 5, 25),
                                F32S(TN_DIMS(2, 2), 25, 30, 30, 36), I32S(TN_DIMS(), 20000));
    assert_in_every_mode(dots, NULL, TN_LIST(F32S(TN_DIMS(2, 2), 1, 2, 3, 4), F32S(TN_DIMS(2), 5, 6)), expected, 0);
}

static tn_value convolve(tn_value args, tn_convolution_options options) {
    options.size = sizeof options;
    return tn_convolution(ARG(0), ARG(1), &options);
}

CALLBACK(convolutions) {
    tn_value two_rows = TN_LIST(tn_reshape(ARG(0), TN_DIMS(2, 1, 2)), tn_reshape(ARG(1), TN_DIMS(2, 1, 1)));
    return TN_LIST(
        tn_convolution(ARG(0), ARG(1), NULL), convolve(args, (tn_convolution_options){.reversed = TN_INTS(1)}),
        convolve(args, (tn_convolution_options){.padding = TN_PADDING_SAME}),
        convolve(args, (tn_convolution_options){.strides = TN_INTS(2), .low = TN_INTS(1), .high = TN_INTS(-1)}),
        convolve(args, (tn_convolution_options){.input_dilation = TN_INTS(2)}),
        convolve(args, (tn_convolution_options){.kernel_dilation = TN_INTS(3), .dtype = TN_F64}),
        convolve(two_rows, (tn_convolution_options){.batch_groups = 2}));
}

TEST(convolution_in_one_dimension) {
    tn_value args = TN_LIST(F32S(TN_DIMS(1, 1, 4), 1, 2, 3, 4), F32S(TN_DIMS(1, 1, 2), 10, 1));
    tn_value expected = TN_LIST(F32S(TN_DIMS(1, 1, 3), 12, 23, 34), F32S(TN_DIMS(1, 1, 3), 21, 32, 43),
                                F32S(TN_DIMS(1, 1, 4), 12, 23, 34, 40), F32S(TN_DIMS(1, 1, 2), 1, 23),
                                F32S(TN_DIMS(1, 1, 6), 10, 2, 20, 3, 30, 4), F64S(TN_DIMS(1, 1, 1), 14),
                                F32S(TN_DIMS(1, 2, 2), 10, 20, 3, 4));
    assert_in_every_mode(convolutions, NULL, args, expected, 0);
}

CALLBACK(depthwise_channels_last) {
    return convolve(args, (tn_convolution_options){.input_layout = TN_AXES(0, -1, 1, 2),
                                                   .kernel_layout = TN_AXES(3, 2, 0, 1),
                                                   .output_layout = TN_AXES(0, 3, 1, 2),
                                                   .strides = TN_INTS(2, 2),
                                                   .padding = TN_PADDING_SAME,
                                                   .feature_groups = 2});
}

TEST(convolution_with_layouts_and_groups) {
    tn_value input = tn_sub(tn_rem(counting_tensor(TN_DIMS(1, 4, 3, 2)), tn_int(7)), tn_int(3));
    tn_value kernel = tn_sub(tn_rem(counting_tensor(TN_DIMS(2, 2, 1, 4)), tn_int(5)), tn_int(2));
    tn_value expected = F32S(TN_DIMS(1, 2, 2, 4), 7, 9, 4, 3, -2, -1, -2, 1, -9, 9, -8, 7, 0, -3, 2, 1);
    assert_in_every_mode(depthwise_channels_last, NULL, TN_LIST(input, kernel), expected, 0);
}

TEST(convolution_layouts_are_checked) {
    tn_ints layout = tn_default_convolution_layout(2);
    assert_int_equal(layout.count, 4);
    assert_memory_equal(layout.at, ((int64_t[]){0, 1, 2, 3}), 4 * sizeof(int64_t));
    assert_int_equal(tn_default_convolution_layout(31).count, -1);
    tn_convolution_options options = {sizeof options, layout, TN_AXES(3, 2, 0, 1)};
    assert_int_equal(tn_check_convolution(2, &options), TN_OK);
    assert_int_equal(tn_check_convolution(1, &options), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_check_convolution(-1, NULL), TN_ERROR_ARGUMENT);
    options.output_layout = TN_AXES(0, 1, 2, 2);
    assert_int_equal(tn_check_convolution(2, &options), TN_ERROR_ARGUMENT);
    assert_string_equal(tn_last_error(), "tn_check_convolution: axis 2 is twice in the output layout [0, 1, 2, 2]");
}

CALLBACK(transforms) {
    tn_value square = tn_reshape(ARG(0), TN_DIMS(2, 2));
    return TN_LIST(tn_fft(ARG(0), 1), tn_ifft(ARG(0), 1), tn_fft(square, 2), tn_rfft(ARG(1), 1),
                   tn_irfft(C64S(TN_DIMS(2), 6, 0, -1.5f, 0.8660254f), 1, 3));
}

TEST(four_fourier_transforms) {
    tn_value three = F32S(TN_DIMS(3), 1, 2, 3);
    tn_value expected = TN_LIST(
        C64S(TN_DIMS(4), 10, 0, -2, 2, -2, 0, -2, -2), C64S(TN_DIMS(4), 2.5f, 0, -.5f, -.5f, -.5f, 0, -.5f, .5f),
        C64S(TN_DIMS(2, 2), 10, 0, -2, 0, -4, 0, 0, 0), C64S(TN_DIMS(2), 6, 0, -1.5f, 0.8660254f), three);
    assert_in_every_mode(transforms, NULL, TN_LIST(F32S(TN_DIMS(4), 1, 2, 3, 4), three), expected, 1e-6);
}

CALLBACK(factorisations) {
    tn_value a = ARG(0), column = ARG(1);
    size_t size = sizeof(tn_triangular_options);
    return TN_LIST(
        tn_cholesky(ARG(2), true), tn_cholesky(ARG(2), false), tn_lu(a), tn_triangular_solve(a, column, NULL),
        tn_triangular_solve(a, column, &(tn_triangular_options){size, .upper = true}),
        tn_triangular_solve(a, column, &(tn_triangular_options){size, .unit_diagonal = true}),
        tn_triangular_solve(a, column, &(tn_triangular_options){size, .transpose = TN_SOLVE_TRANSPOSED}),
        tn_triangular_solve(a, tn_reshape(column, TN_DIMS(1, 2)), &(tn_triangular_options){size, .right = true}));
}

TEST(cholesky_lu_and_triangular_solve) {
    tn_value args =
        TN_LIST(F64S(TN_DIMS(2, 2), 2, 1, 4, 8), F64S(TN_DIMS(2, 1), 2, 16), F64S(TN_DIMS(2, 2), 4, 2, 2, 10));
    tn_value expected =
        TN_LIST(F64S(TN_DIMS(2, 2), 2, 0, 1, 3), F64S(TN_DIMS(2, 2), 2, 1, 0, 3),
                TN_LIST(F64S(TN_DIMS(2, 2), 4, 8, 0.5, -3), I32S(TN_DIMS(2), 1, 1), I32S(TN_DIMS(2), 1, 0)),
                F64S(TN_DIMS(2, 1), 1, 1.5), F64S(TN_DIMS(2, 1), 0, 2), F64S(TN_DIMS(2, 1), 2, 8),
                F64S(TN_DIMS(2, 1), -3, 2), F64S(TN_DIMS(1, 2), -3, 2));
    assert_in_every_mode(factorisations, NULL, args, expected, 1e-15);
}

TEST(refusals) {
    tn_value x = counting_tensor(TN_DIMS(2, 3)), cube = counting_tensor(TN_DIMS(1, 2, 3));
    assert_refused(tn_dot(x, x), "must have the same sizes");
    assert_refused(tn_dot(x, cube), "vectors and matrices");
    assert_refused(tn_dot(x, I32S(TN_DIMS(3), 1, 2, 3)), "f32[2, 3] and i32[3] must have the same element type");
    assert_refused(tn_dot_general(x, x, &(tn_dot_options){sizeof(tn_dot_options), {1, NULL}}), "NULL");
    assert_refused(tn_dot_general(x, x, &(tn_dot_options){sizeof(tn_dot_options), .dtype = (tn_dtype)99}),
                   "element type");
    assert_refused(tn_convolution(x, cube, NULL), "same rank");
    assert_refused(convolve(TN_LIST(cube, cube), (tn_convolution_options){.feature_groups = 2}), "features");
    assert_refused(convolve(TN_LIST(cube, cube), (tn_convolution_options){.strides = TN_INTS(1, 1)}), "1 entry");
    assert_refused(convolve(TN_LIST(cube, cube), (tn_convolution_options){.padding = (tn_padding)7}),
                   "no kind of padding");
    assert_refused(tn_fft(x, 3), "last 3 axes of f32[2, 3]");
    assert_refused(tn_rfft(tn_fft(x, 1), 1), "f32 or f64");
    assert_refused(tn_irfft(x, 1, 9), "must have sizes [5]");
    assert_refused(tn_cholesky(x, true), "square");
    assert_refused(tn_lu(tn_scalar(1)), "matrices");
    assert_refused(tn_triangular_solve(counting_tensor(TN_DIMS(3, 3)), x, NULL), "as many rows");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dot_and_general_dot),
        cmocka_unit_test(convolution_in_one_dimension),
        cmocka_unit_test(convolution_with_layouts_and_groups),
        cmocka_unit_test(convolution_layouts_are_checked),
        cmocka_unit_test(four_fourier_transforms),
        cmocka_unit_test(cholesky_lu_and_triangular_solve),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

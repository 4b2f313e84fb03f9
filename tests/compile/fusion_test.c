/* Pins how many kernels and how much workspace typical programs take, and checks each against eager results. */
#include <string.h>

#include "support/modes.h"

enum { KIB = 1024 };

static tn_value noise(int seed, tn_ints dims) { return tn_random_normal(tn_key((uint64_t)seed), TN_F32, dims); }

static tn_executable_info compile_and_check(tn_callback *callback, tn_value args, double tolerance) {
    tn_jit_options options = {sizeof options, TN_BACKEND_NATIVE, .threads = 2};
    tn_executable executable = tn_compile(tn_fn(callback, NULL), args, &options);
    assert_value(tn_call(tn_executable_function(executable), args), callback(args, NULL), tolerance);
    tn_executable_info info = {sizeof info};
    assert_int_equal(tn_executable_info_of(executable, &info), TN_OK);
    return info;
}

static bool plan_has(tn_callback *callback, tn_value args, const tn_jit_options *options, const char *words) {
    const char *plan = tn_static_text_of(tn_explain(tn_fn(callback, NULL), args, "kernels", options));
    assert_non_null(plan);
    return strstr(plan, words) != NULL;
}

static tn_value moments(tn_value args, void *data) {
    (void)data;
    tn_value gradient = tn_at(args, 3), first = tn_add(tn_mul(tn_at(args, 1), tn_scalar(0.9)), gradient);
    tn_value second = tn_add(tn_square(tn_at(args, 2)), tn_square(gradient));
    return TN_LIST(tn_sub(tn_at(args, 0), tn_div(first, tn_sqrt(second))), first, second);
}

static void several_results_share_one_kernel(void **state) {
    (void)state;
    tn_value args = TN_LIST(noise(0, TN_DIMS(37, 53)), noise(1, TN_DIMS(37, 53)), noise(2, TN_DIMS(37, 53)),
                            noise(3, TN_DIMS(37, 53)));
    tn_executable_info info = compile_and_check(moments, args, 0);
    assert_int_equal(info.kernel_count, 1);
    assert_int_equal(info.workspace_bytes, 0);
}

static tn_value moved_about(tn_value args, void *data) {
    (void)data;
    tn_value x = tn_transpose(tn_at(args, 0), TN_AXES(1, 0));
    tn_value halves[] = {tn_exp(tn_slice_axis(x, 20, 40, 1, 1)), tn_slice_axis(x, 0, 20, 1, 1)};
    tn_value rows = tn_take(tn_at(args, 1), tn_at(args, 2), 0);
    return tn_add(tn_pad_general(tn_concatenate(tn_list(2, halves), 1), tn_scalar(1), TN_INTS(1, 0), TN_INTS(2, 0),
                                 TN_INTS(0, 0)),
                  rows);
}

static void slices_pads_concatenations_and_gathers_fuse(void **state) {
    (void)state;
    tn_value ids = tn_rem(tn_iota(TN_I32, TN_DIMS(33), 0), tn_int(9));
    tn_executable_info info =
        compile_and_check(moved_about, TN_LIST(noise(0, TN_DIMS(40, 30)), noise(1, TN_DIMS(9, 40)), ids), 0);
    /* One wraps the 33 negative indices round, and the other does the rest. */
    assert_int_equal(info.kernel_count, 2);
    assert_int_equal(info.workspace_bytes, 192);
}

static tn_value nearest(tn_value args, void *data) {
    (void)data;
    tn_value differences = tn_sub(tn_expand_dims(tn_at(args, 0), 1), tn_at(args, 1));
    return tn_sqrt(tn_reduce_min(tn_sum(tn_square(differences), TN_AXES(2)), TN_AXES(1)));
}

static void pairwise_distances_are_never_stored(void **state) {
    (void)state;
    tn_executable_info info =
        compile_and_check(nearest, TN_LIST(noise(0, TN_DIMS(301, 3)), noise(1, TN_DIMS(211, 3))), 1e-6);
    assert_int_equal(info.kernel_count, 1);
    assert_int_equal(info.workspace_bytes, 0);
}

static tn_value softmax(tn_value args, void *data) {
    (void)data;
    return tn_softmax(tn_at(args, 0), -1);
}

static void a_large_softmax_needs_only_a_strip(void **state) {
    (void)state;
    tn_executable_info info = compile_and_check(softmax, TN_LIST(noise(0, TN_DIMS(1009, 517))), 1e-6);
    assert_int_equal(info.kernel_count, 3);
    assert_in_range(info.workspace_bytes, 1, 2 * 65 * KIB);
}

static tn_value attention(tn_value args, void *data) {
    (void)data;
    return tn_matmul(tn_softmax(tn_matmul(tn_at(args, 0), tn_swap_axes(tn_at(args, 1), 1, 2)), -1), tn_at(args, 2));
}

static void attention_scores_stay_in_strips(void **state) {
    (void)state;
    tn_value args =
        TN_LIST(noise(0, TN_DIMS(5, 397, 24)), noise(1, TN_DIMS(5, 601, 24)), noise(2, TN_DIMS(5, 601, 24)));
    tn_executable_info info = compile_and_check(attention, args, 1e-4);
    assert_int_equal(info.kernel_count, 5); /* two products and the softmax */
    /* A strip and scratch for each thread. The scores would take 4,660 KiB. */
    assert_in_range(info.workspace_bytes, 1, 1700 * KIB);
}

static tn_value transposed_product(tn_value args, void *data) {
    (void)data;
    tn_value left = tn_slice_axis(tn_transpose(tn_at(args, 0), TN_AXES(1, 0)), 3, 40, 1, 0);
    return tn_transpose(tn_matmul(left, tn_transpose(tn_at(args, 1), TN_AXES(1, 0))), TN_AXES(1, 0));
}

static void transposes_fold_into_a_product(void **state) {
    (void)state;
    assert_int_equal(
        compile_and_check(transposed_product, TN_LIST(noise(0, TN_DIMS(29, 41)), noise(1, TN_DIMS(53, 29))), 1e-5)
            .kernel_count,
        1);
}

static tn_value add_outer_product(tn_value args, void *weights) {
    tn_value carried = tn_at(args, 0), hidden = tn_tanh(tn_matmul(tn_at(carried, 0), *(tn_value *)weights));
    tn_value product = tn_matmul(tn_transpose(hidden, TN_AXES(1, 0)), tn_at(args, 1));
    return TN_LIST(TN_LIST(hidden, tn_add(tn_at(carried, 1), product)), tn_none());
}

static tn_value recurrence(tn_value args, void *data) {
    (void)data;
    tn_value weights = tn_at(args, 0);
    return tn_at(tn_scan(tn_fn(add_outer_product, &weights), TN_LIST(tn_at(args, 1), tn_at(args, 0)), tn_at(args, 2)),
                 0);
}

static void products_in_a_loop_take_in_what_follows_them(void **state) {
    (void)state;
    tn_value args = TN_LIST(tn_mul(noise(0, TN_DIMS(112, 112)), tn_scalar(0.05)), noise(1, TN_DIMS(12, 112)),
                            noise(2, TN_DIMS(11, 12, 112)));
    /* The test, the counter, and the two products with the tanh and the sum. */
    assert_int_equal(compile_and_check(recurrence, args, 1e-4).kernel_count, 4);
}

static tn_value running_product(tn_value args, void *data) {
    (void)data;
    tn_value product = tn_mul(tn_at(args, 0), tn_at(args, 1));
    return TN_LIST(product, tn_neg(product));
}

static tn_value stacked_steps(tn_value args, void *data) {
    return tn_at(tn_scan(tn_fn(running_product, data), tn_at(args, 0), tn_at(args, 1)), 1);
}

static void a_scan_does_not_clear_the_stack_that_it_fills(void **state) {
    (void)state;
    /* The test, the counter, the product and the write. */
    assert_int_equal(
        compile_and_check(stacked_steps, TN_LIST(noise(0, TN_DIMS(70)), noise(1, TN_DIMS(30, 70))), 0).kernel_count, 4);
}

static tn_value descend(tn_value args, void *matrix) {
    tn_value hidden = tn_tanh(tn_matmul(*(tn_value *)matrix, tn_at(args, 1)));
    return tn_mul(tn_matmul(hidden, *(tn_value *)matrix), tn_scalar(0.01));
}

static tn_value descent(tn_value args, void *data) {
    (void)data;
    tn_value matrix = tn_at(args, 0);
    return tn_fori(tn_int(0), tn_int(3), tn_fn(descend, &matrix), tn_at(args, 1));
}

static void a_matrix_with_short_rows_is_transposed_before_the_loop(void **state) {
    (void)state;
    tn_value args = TN_LIST(noise(0, TN_DIMS(907, 21)), noise(1, TN_DIMS(21)));
    compile_and_check(descent, args, 1e-4);
    assert_true(plan_has(descent, args, NULL, "transpose f32[21, 907]"));
}

static tn_value long_products(tn_value args, void *data) {
    (void)data;
    tn_value flat = tn_reshape(args, TN_DIMS(-1)), kernel = tn_reshape(args, TN_DIMS(500, 500, 1, 8));
    tn_layer_options depthwise = {sizeof depthwise, .groups = 8};
    return TN_LIST(tn_matmul(flat, flat), tn_conv_with(args, kernel, tn_none(), &depthwise));
}

static void long_products_stay_accurate(void **state) {
    (void)state;
    tn_value tenths = tn_add(tn_zeros(TN_F32, TN_DIMS(1, 500, 500, 8)), tn_scalar(0.1));
    tn_value expected = TN_LIST(F32S(TN_DIMS(), 20000), tn_add(tn_zeros(TN_F32, TN_DIMS(1, 1, 1, 8)), tn_scalar(2500)));
    assert_in_every_mode(long_products, NULL, tenths, expected, 1e-5);
}

static tn_value squared_strided_convolution(tn_value args, void *options) {
    return tn_sum(tn_square(tn_conv_with(tn_at(args, 0), tn_at(args, 1), tn_none(), options)), TN_ALL_AXES);
}

static void the_gradient_of_a_strided_convolution_skips_zeros(void **state) {
    (void)state;
    static const int64_t cases[][5] = {
        {3, 3, 2, 2, true}, {1, 1, 2, 2, false}, {5, 2, 3, 1, false}, {4, 3, 2, 4, true}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tn_layer_options options = {sizeof options, .strides = tn_ints_from(2, cases[i] + 2),
                                    .same_padding = cases[i][4]};
        tn_function gradient = tn_grad(tn_fn(squared_strided_convolution, &options)), jitted = tn_jit(gradient, NULL);
        tn_value kernel = tn_mul(noise(1, TN_DIMS(cases[i][0], cases[i][1], 24, 40)), tn_scalar(0.1));
        tn_value args = TN_LIST(noise(0, TN_DIMS(3, 23, 18, 24)), kernel);
        assert_non_null(strstr(tn_static_text_of(tn_explain(gradient, args, "kernels", NULL)), "case"));
        assert_value(tn_call(jitted, args), tn_call(gradient, args), 1e-4);
        /* Where a weight is infinite, the zeros that it meets give NaNs. */
        args = tn_set_at(args, 1, tn_div(kernel, tn_convert(tn_iota(TN_I32, tn_dims_of(kernel), 2), TN_F32)));
        assert_value(tn_is_nan(tn_call(jitted, args)), tn_is_nan(tn_call(gradient, args)), 0);
    }
}

static tn_value part_of_a_product(tn_value args, void *data) {
    (void)data;
    return tn_slice_axis(tn_slice_axis(tn_matmul(tn_at(args, 0), tn_at(args, 1)), 5, 90, 2, 2), 1, 3, 1, 0);
}

static void only_the_used_part_of_a_product_is_computed(void **state) {
    (void)state;
    tn_value args = TN_LIST(noise(0, TN_DIMS(3, 40, 50)), noise(1, TN_DIMS(3, 50, 100)));
    assert_int_equal(compile_and_check(part_of_a_product, args, 1e-5).kernel_count, 1);
}

static tn_value write_row(tn_value args, void *data) {
    (void)data;
    tn_value starts = TN_LIST(tn_at(args, 2), tn_at(args, 2));
    return TN_LIST(tn_dynamic_update_slice(tn_at(args, 0), tn_at(args, 1), starts), tn_sum(tn_at(args, 0), TN_AXES(1)));
}

static tn_value table(void) { return tn_add(tn_zeros(TN_F32, TN_DIMS(40, 40)), tn_scalar(2)); }

static void a_donated_tensor_is_updated_where_it_lies(void **state) {
    (void)state;
    tn_jit_options options = {sizeof options, TN_BACKEND_NATIVE, .donate = TN_INTS(0)};
    tn_value cache = table(), args = TN_LIST(cache, noise(0, TN_DIMS(1, 8)), I32S(TN_DIMS(), 5));
    tn_value expected = write_row(tn_set_at(args, 0, table()), NULL);
    assert_true(plan_has(write_row, args, NULL, "copy"));
    assert_false(plan_has(write_row, args, &options, "copy"));

    const void *before, *after;
    assert_int_equal(tn_data(cache, &before), TN_OK);
    tn_value result = tn_call(tn_jit(tn_fn(write_row, NULL), &options), args);
    assert_value(result, expected, 0);
    assert_int_equal(tn_data(tn_at(result, 0), &after), TN_OK);
    assert_ptr_equal(before, after);
    assert_refused(tn_neg(cache), "donated");
    assert_refused(TN_GROUP({"cache", cache}), "in \"cache\": this tensor was donated");
}

static tn_value exchange(tn_value args, void *data) {
    (void)data;
    return TN_LIST(tn_at(args, 1), tn_flip(tn_at(args, 0), TN_AXES(0)));
}

static void donation_spares_what_others_can_see(void **state) {
    (void)state;
    tn_jit_options options = {sizeof options, TN_BACKEND_NATIVE, .donate = TN_INTS(0, 1)};
    tn_function jitted = tn_jit(tn_fn(exchange, NULL), &options);
    tn_value expected = exchange(TN_LIST(noise(0, TN_DIMS(500)), noise(1, TN_DIMS(500))), NULL);
    assert_value(tn_call(jitted, TN_LIST(noise(0, TN_DIMS(500)), noise(1, TN_DIMS(500)))), expected, 0);

    tn_value twice = tn_neg(noise(0, TN_DIMS(500))), viewed = tn_neg(twice), view = tn_reshape(viewed, TN_DIMS(5, 100));
    assert_value(tn_call(jitted, TN_LIST(twice, twice)), exchange(TN_LIST(twice, twice), NULL), 0);
    assert_value(tn_call(jitted, TN_LIST(viewed, noise(1, TN_DIMS(500)))), expected, 0);
    assert_value(view, tn_reshape(noise(0, TN_DIMS(500)), TN_DIMS(5, 100)), 0);

    options.donate = TN_INTS(2);
    assert_refused(tn_call(tn_jit(tn_fn(exchange, NULL), &options), TN_LIST(twice, twice)), "cannot donate position 2");
}

static tn_value negated_and_reversed(tn_value args, void *data) {
    (void)data;
    tn_value results = tn_list(0, NULL);
    for (int i = tn_length(args) - 1; i >= 0; i--) results = tn_append(results, tn_neg(tn_at(args, i)));
    return results;
}

static void each_result_takes_the_first_free_donor_of_its_shape(void **state) {
    (void)state;
    enum { COUNT = 6 };
    static const int sizes[COUNT] = {300, 400, 300, 300, 400, 300};
    /* The second is kept, and the fourth is the sixth too, so the results that would get their memory get new. */
    static const int donors[COUNT] = {0, 4, 2, -1, -1, -1};
    tn_value members[COUNT];
    const void *before[COUNT], *after;
    for (int i = 0; i < COUNT; i++) {
        members[i] = i == 5 ? members[3] : tn_neg(noise(i, TN_DIMS(sizes[i])));
        assert_int_equal(tn_data(members[i], &before[i]), TN_OK);
    }
    tn_value args = tn_list(COUNT, members), expected = negated_and_reversed(args, NULL);
    tn_jit_options options = {sizeof options, TN_BACKEND_NATIVE, .donate = TN_INTS(5, 4, 3, 2, 0)};
    tn_value results = tn_call(tn_jit(tn_fn(negated_and_reversed, NULL), &options), args);
    assert_value(results, expected, 0);
    for (int r = 0; r < COUNT; r++) {
        assert_int_equal(tn_data(tn_at(results, r), &after), TN_OK);
        for (int i = 0; i < COUNT; i++) assert_int_equal(after == before[i], donors[r] == i);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(several_results_share_one_kernel),
        cmocka_unit_test(slices_pads_concatenations_and_gathers_fuse),
        cmocka_unit_test(pairwise_distances_are_never_stored),
        cmocka_unit_test(a_large_softmax_needs_only_a_strip),
        cmocka_unit_test(attention_scores_stay_in_strips),
        cmocka_unit_test(transposes_fold_into_a_product),
        cmocka_unit_test(products_in_a_loop_take_in_what_follows_them),
        cmocka_unit_test(a_scan_does_not_clear_the_stack_that_it_fills),
        cmocka_unit_test(only_the_used_part_of_a_product_is_computed),
        cmocka_unit_test(a_matrix_with_short_rows_is_transposed_before_the_loop),
        cmocka_unit_test(long_products_stay_accurate),
        cmocka_unit_test(the_gradient_of_a_strided_convolution_skips_zeros),
        cmocka_unit_test(a_donated_tensor_is_updated_where_it_lies),
        cmocka_unit_test(donation_spares_what_others_can_see),
        cmocka_unit_test(each_result_takes_the_first_free_donor_of_its_shape),
    };
    tn_scope scope = tn_open();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    tn_close(scope);
    return failed;
}

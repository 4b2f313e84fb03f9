/* Operations with a computation as operand, and the batch norms, whose expected values are JAX's in f64. */
#include <math.h>

#include "support/callbacks.h"

CALLBACK(add_captured) { return tn_add(tn_mul(ARG(0), ARG(1)), *(tn_value *)data); }

CALLBACK(look_up) { return tn_reshape(tn_dynamic_slice(ARG(1), TN_LIST(ARG(0)), TN_DIMS(1)), TN_DIMS()); }

CALLBACK(maps) {
    tn_value offset = tn_neg(ARG(2)), half = tn_scalar(0.5);
    return TN_LIST(tn_map(tn_fn(add_captured, &offset), TN_LIST(ARG(0), ARG(1))),
                   tn_map_sharing(FN(look_up), ARG(1), ARG(0)), tn_map(constant_function(&half), ARG(1)));
}

TEST(map_with_captured_and_unmapped_operands) {
    tn_value args = TN_LIST(F32S(TN_DIMS(3), 5, 6, 7), I32S(TN_DIMS(3), 2, 0, 1), F32S(TN_DIMS(), 1));
    tn_value expected = TN_LIST(F32S(TN_DIMS(3), 9, -1, 6), F32S(TN_DIMS(3), 7, 5, 6), F32S(TN_DIMS(3), .5f, .5f, .5f));
    assert_in_every_mode(maps, NULL, args, expected, 0);
}

CALLBACK(keep_larger) { return tn_where(tn_ge(tn_get(ARG(0), "value"), tn_get(ARG(1), "value")), ARG(0), ARG(1)); }

CALLBACK(reductions) {
    tn_value indexed = TN_GROUP({"value", args}, {"index", tn_iota(TN_I32, tn_dims_of(args), 1)});
    tn_value nothing = TN_GROUP({"index", tn_int(-1)}, {"value", tn_scalar(-INFINITY)});
    tn_function add = binary_function(tn_add);
    return TN_LIST(
        tn_reduce(add, args, tn_int(0), TN_AXES(0)), tn_reduce(add, args, tn_int(0), TN_ALL_AXES),
        tn_reduce(add, args, tn_int(0), TN_AXES(1, 0)), tn_reduce(add, args, tn_int(0), TN_AXES()),
        tn_reduce(binary_function(tn_mul), TN_LIST(args, counting_tensor(TN_DIMS(2, 3))), tn_int(1), TN_AXES(1)),
        tn_reduce(add, counting_tensor(TN_DIMS(0, 2)), tn_int(0), TN_AXES(0)),
        tn_reduce(FN(keep_larger), indexed, nothing, TN_AXES(-1)));
}

TEST(reduce_one_or_many) {
    tn_value x = F64S(TN_DIMS(2, 3), 1, 5, 2, 7, 3, 4);
    tn_value expected = TN_LIST(F64S(TN_DIMS(3), 8, 8, 6), F64S(TN_DIMS(), 22), F64S(TN_DIMS(), 22), x,
                                TN_LIST(F64S(TN_DIMS(2), 10, 84), F32S(TN_DIMS(2), 0, 60)), F32S(TN_DIMS(2), 0, 0),
                                TN_GROUP({"value", F64S(TN_DIMS(2), 5, 7)}, {"index", I32S(TN_DIMS(2), 1, 0)}));
    assert_in_every_mode(reductions, NULL, x, expected, 0);
}

static tn_value window_sums(tn_value x, tn_window window) {
    window.size = sizeof window;
    return tn_reduce_window(binary_function(tn_add), x, tn_int(0), &window);
}

CALLBACK(windows) {
    return TN_LIST(
        window_sums(args, (tn_window){.dims = TN_DIMS(2), .padding = TN_PADDING_VALID}),
        window_sums(args, (tn_window){.dims = TN_DIMS(2), .padding = TN_PADDING_SAME}),
        window_sums(args, (tn_window){.dims = TN_DIMS(3), .strides = TN_INTS(2), TN_PADDING_SAME}),
        window_sums(args, (tn_window){.dims = TN_DIMS(2), .padding = TN_PADDING_SAME, .window_dilation = TN_INTS(2)}),
        window_sums(args, (tn_window){.dims = TN_DIMS(3), .high = TN_INTS(-4), .input_dilation = TN_INTS(2)}),
        window_sums(args, (tn_window){.dims = TN_DIMS(5), .low = TN_INTS(4)}),
        window_sums(args, (tn_window){.dims = TN_DIMS(5), .high = TN_INTS(4)}),
        window_sums(args, (tn_window){.dims = TN_DIMS(5), .low = TN_INTS(4), .strides = TN_INTS(2)}),
        window_sums(TN_LIST(args, tn_neg(args)), (tn_window){.dims = TN_DIMS(4)}));
}

TEST(reduce_window_with_every_padding) {
    tn_value x = I32S(TN_DIMS(5), 1, 2, 4, 8, 16);
    tn_value expected =
        TN_LIST(I32S(TN_DIMS(4), 3, 6, 12, 24), I32S(TN_DIMS(5), 3, 6, 12, 24, 16), I32S(TN_DIMS(3), 3, 14, 24),
                I32S(TN_DIMS(5), 2, 5, 10, 20, 8), I32S(TN_DIMS(3), 3, 2, 6), I32S(TN_DIMS(5), 1, 3, 7, 15, 31),
                I32S(TN_DIMS(5), 31, 30, 28, 24, 16), I32S(TN_DIMS(3), 1, 7, 31),
                TN_LIST(I32S(TN_DIMS(2), 15, 30), I32S(TN_DIMS(2), -15, -30)));
    assert_in_every_mode(windows, NULL, x, expected, 0);
    assert_int_equal(count_in_text(tn_graph_text(FN(windows), x), "cumulative"), 2);
}

CALLBACK(key_is_less) { return tn_lt(tn_get(ARG(0), "key"), tn_get(ARG(1), "key")); }

CALLBACK(selections) {
    tn_window window = {sizeof window, TN_DIMS(1, 3), TN_INTS(1, 2)};
    tn_value keyed = TN_GROUP({"place", tn_iota(TN_I32, TN_DIMS(1, 5), 1)}, {"key", args});
    return TN_LIST(tn_select_and_scatter(binary_function(tn_ge), binary_function(tn_add), args,
                                         F32S(TN_DIMS(1, 2), 10, 20), tn_int(0), &window),
                   tn_sort_by(binary_function(tn_gt), args, 1), tn_sort_by(FN(key_is_less), keyed, -1),
                   tn_top_k(args, 3));
}

TEST(select_and_scatter_sort_and_top_k) {
    tn_value expected =
        TN_LIST(F32S(TN_DIMS(1, 5), 0, 0, 30, 0, 0), F32S(TN_DIMS(1, 5), 9, 9, 3, 1, 1),
                TN_GROUP({"place", I32S(TN_DIMS(1, 5), 1, 3, 0, 2, 4)}, {"key", F32S(TN_DIMS(1, 5), 1, 1, 3, 9, 9)}),
                TN_LIST(F32S(TN_DIMS(1, 3), 9, 9, 3), I32S(TN_DIMS(1, 3), 2, 4, 0)));
    assert_in_every_mode(selections, NULL, F32S(TN_DIMS(1, 5), 3, 1, 9, 1, 9), expected, 0);
}

CALLBACK(batch_norms) {
    tn_value trained = tn_batch_norm_training(ARG(0), ARG(1), ARG(2), 0.01, 1);
    tn_value mean = tn_at(trained, 1), variance = tn_at(trained, 2);
    return TN_LIST(trained, tn_batch_norm_inference(ARG(0), ARG(1), ARG(2), mean, variance, 0.01, -1),
                   tn_batch_norm_grad(ARG(0), ARG(1), mean, variance, ARG(3), 0.01, 1));
}

TEST(three_batch_norms) {
    tn_value args = TN_LIST(F64S(TN_DIMS(4, 3), 1, 2, 4, 3, 7, -1, 0, 5, 2, 8, -2, 3), F64S(TN_DIMS(3), 1, 2, 0.5),
                            F64S(TN_DIMS(3), 0, 1, -1),
                            F64S(TN_DIMS(4, 3), 0, 0.1, 0.4, 0.9, 1.6, 2.5, 3.6, 4.9, 6.4, 8.1, 10, 12.1));
    tn_value result = F64S(TN_DIMS(4, 3), -0.648544435, 0.410488429, -0.466239487, 0, 3.35804628, -1.80064077,
                           -0.972816653, 2.17902314, -1, 1.62136109, -1.94755785, -0.733119744);
    tn_value of_x = F64S(TN_DIMS(4, 3), -0.515101814, -2.82158881, -1.52634977, -0.72961249, 0.233013283, -0.452669973,
                         0.905456004, 1.31026757, 0.280224269, 0.3392583, 1.27830795, 1.69879548);
    tn_value expected = TN_LIST(
        TN_LIST(result, F64S(TN_DIMS(3), 3, 3, 2), F64S(TN_DIMS(3), 9.5, 11.5, 3.5)), result,
        TN_LIST(of_x, F64S(TN_DIMS(3), 9.63088486, -9.99222113, 2.88230677), F64S(TN_DIMS(3), 12.6, 16.6, 21.4)));
    assert_in_every_mode(batch_norms, NULL, args, expected, 1e-8);
}

TEST(batch_norm_of_halves_sums_in_f32) {
    tn_value x = tn_broadcast(tn_convert(tn_scalar(60000), TN_F16), TN_DIMS(4, 1));
    tn_value one = tn_convert(F32S(TN_DIMS(1), 1), TN_F16), trained = tn_batch_norm_training(x, one, one, 1e-3, 1);
    assert_value(tn_at(trained, 0), tn_broadcast(one, TN_DIMS(4)), 0);
    assert_true(tn_item(tn_at(trained, 1)) == 60000);
}

CALLBACK(reduce_with_captured) { return tn_reduce(tn_fn(add_captured, &args), args, tn_int(0), TN_ALL_AXES); }

TEST(refusals) {
    tn_value x = counting_tensor(TN_DIMS(2, 3)), zero = tn_int(0), three = counting_tensor(TN_DIMS(3));
    tn_function add = binary_function(tn_add);
    assert_refused(tn_map(add, TN_LIST(x, three)), "same sizes");
    assert_refused(tn_map(constant_function(&x), x), "got f32[2, 3], but it must be f32[]");
    assert_refused(tn_map(add, TN_LIST()), "at least one tensor");
    assert_refused(tn_map((tn_function){x}, x), "tn_map: expected a function");
    assert_refused(tn_reduce(binary_function(tn_lt), x, zero, TN_AXES(0)), "the reducer's result: got bool[]");
    assert_refused(tn_reduce(add, x, three, TN_AXES(0)), "tn_reduce: the initial value: got f32[3]");
    assert_refused(tn_reduce(add, x, zero, TN_AXES(2)), "out of range");
    assert_refused(tn_graph_text(FN(reduce_with_captured), tn_scalar(1)), "from outside the computation");
    assert_refused(tn_jvp(FN(reduce_with_captured), tn_scalar(1), tn_scalar(1)), "make that one of the operands");
    assert_refused(tn_reduce_window(add, x, zero, NULL), "a size for each axis");
    assert_refused(window_sums(three, (tn_window){.dims = TN_DIMS(2), .padding = TN_PADDING_SAME, .low = TN_INTS(1)}),
                   "TN_PADDING_EXPLICIT");
    assert_refused(window_sums(three, (tn_window){.dims = TN_DIMS(2), .strides = TN_INTS(0), TN_PADDING_SAME}),
                   "strides");
    assert_refused(window_sums(three, (tn_window){.dims = TN_DIMS(INT64_MAX), .padding = TN_PADDING_SAME}), "2^56");
    assert_refused(tn_select_and_scatter(binary_function(tn_ge), add, three, three, zero,
                                         &(tn_window){sizeof(tn_window), TN_DIMS(2)}),
                   "one element for each window");
    assert_refused(tn_sort_by(add, x, 0), "the comparison's result: got f32[]");
    assert_refused(tn_sort_by(binary_function(tn_lt), x, -3), "no axis -3");
    assert_refused(tn_top_k(x, 4), "k is 4");
    assert_refused(tn_batch_norm_training(x, three, three, 0, 0), "must have sizes [2]");
    assert_refused(tn_batch_norm_grad(x, three, three, three, three, 0, 1), "must have sizes [2, 3]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_with_captured_and_unmapped_operands),
        cmocka_unit_test(reduce_one_or_many),
        cmocka_unit_test(reduce_window_with_every_padding),
        cmocka_unit_test(select_and_scatter_sort_and_top_k),
        cmocka_unit_test(three_batch_norms),
        cmocka_unit_test(batch_norm_of_halves_sums_in_f32),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* tn_vmap's options, nesting and mistakes. The batching rules themselves are checked in rules_test.c. */
#include "transform/callbacks.h"

ON_PAIR(scale_and_count, TN_LIST(tn_mul(a, tn_get(b, "factor")), tn_get(b, "factor"), tn_static_int(1)))
ON_PAIR(product, tn_mul(a, b))
OF_X(same, x)

static void axes_are_chosen_for_each_argument_and_result(void **state) {
    (void)state;
    tn_value matrix = I32S(TN_DIMS(2, 3), 1, 2, 3, 4, 5, 6), factor = I32S(TN_DIMS(2), 1, 10);
    tn_value args = TN_LIST(matrix, TN_GROUP({"factor", factor}, {"mode", tn_none()}));
    tn_function by_column = tn_vmap_with(
        FN(scale_and_count), OPTIONS(tn_vmap_options, TN_AXES(-1, TN_NOT_MAPPED), TN_AXES(1, TN_NOT_MAPPED, 0)));
    assert_function_in_every_mode(by_column, args,
                                  TN_LIST(I32S(TN_DIMS(2, 3), 1, 2, 3, 40, 50, 60), factor, tn_static_int(1)), 0);
    tn_function stacking = tn_vmap_with(FN(scale_and_count), OPTIONS(tn_vmap_options, TN_AXES(1, TN_NOT_MAPPED)));
    assert_value(
        tn_call(stacking, args),
        TN_LIST(I32S(TN_DIMS(3, 2), 1, 40, 2, 50, 3, 60), I32S(TN_DIMS(3, 2), 1, 10, 1, 10, 1, 10), tn_static_int(1)),
        0);
}

static void maps_nest(void **state) {
    (void)state;
    tn_function row = tn_vmap_with(FN(product), OPTIONS(tn_vmap_options, TN_AXES(TN_NOT_MAPPED, 0)));
    tn_function table = tn_vmap_with(row, OPTIONS(tn_vmap_options, TN_AXES(0, TN_NOT_MAPPED)));
    assert_function_in_every_mode(table, TN_LIST(F32S(TN_DIMS(2), 1, 2), F32S(TN_DIMS(3), 3, 4, 5)),
                                  F32S(TN_DIMS(2, 3), 3, 4, 5, 6, 8, 10), 0);
}

OF_X(weak_results, TN_LIST(tn_where(x, tn_scalar(1), tn_scalar(2)), tn_int(3),
                           tn_mul(tn_where(x, tn_scalar(1), tn_scalar(2)), tn_ones(TN_F16, TN_DIMS()))))

static void weak_scalars_keep_their_looks(void **state) {
    (void)state;
    tn_value chosen = F32S(TN_DIMS(2), 1, 2);
    assert_function_in_every_mode(tn_vmap(FN(weak_results)), BOOLS(TN_DIMS(2), true, false),
                                  TN_LIST(chosen, I32S(TN_DIMS(2), 3, 3), tn_convert(chosen, TN_F16)), 0);
}

OF_X(sorted_outer, tn_sort(tn_outer(x, x), 0))

static void a_batch_may_be_empty(void **state) {
    (void)state;
    assert_function_in_every_mode(tn_vmap(FN(sorted_outer)), tn_zeros(TN_F32, TN_DIMS(0, 3)),
                                  tn_zeros(TN_F32, TN_DIMS(0, 3, 3)), 0);
}

OF_X(is_not_zero, tn_ne(x, tn_int(0)))
OF_X(count_down, tn_sub(x, tn_int(1)))
OF_X(run_down, tn_while(FN(is_not_zero), FN(count_down), tn_convert(x, TN_I64)))
OF_X(widen, tn_convert(x, TN_I64))
OF_X(run_down_if_positive, tn_cond(tn_gt(x, tn_int(0)), FN(run_down), FN(widen), x))

static void a_loop_that_an_example_does_not_take_need_not_end_for_it(void **state) {
    (void)state;
    assert_function_in_every_mode(tn_vmap(FN(run_down_if_positive)), I32S(TN_DIMS(3), -1, 5, 2),
                                  tn_convert(I32S(TN_DIMS(3), -1, 0, 0), TN_I64), 0);
}

static tn_value read_example(tn_value x, void *data) {
    double number;
    return tn_read(x, TN_F64, &number, 1) ? tn_error(tn_last_error()) : same(x, data);
}

static void mistakes_are_named(void **state) {
    (void)state;
    tn_value two = F32S(TN_DIMS(2), 1, 2), three = F32S(TN_DIMS(3), 1, 2, 3);
    assert_refused(tn_call(tn_vmap(FN(product)), TN_LIST(two, three)), "f32[2] has 2 examples, but f32[3] has 3");
    assert_refused(tn_call(tn_vmap(FN(product)), TN_LIST(two, tn_scalar(1))), "has no axis 0 to map over");
    assert_refused(tn_call(tn_vmap_with(FN(same), OPTIONS(tn_vmap_options, TN_AXES(0, 0))), TN_LIST(two)),
                   "in_axes lists 2 axes");
    assert_refused(tn_call(tn_vmap_with(FN(same), OPTIONS(tn_vmap_options, TN_AXES(TN_NOT_MAPPED))), two), "no tensor");
    assert_refused(tn_call(tn_vmap_with(FN(same), OPTIONS(tn_vmap_options, .out_axes = TN_AXES(1))), two),
                   "check out_axes");
    assert_refused(tn_call(tn_vmap_with(FN(same), OPTIONS(tn_vmap_options, .out_axes = TN_AXES(TN_NOT_MAPPED))), two),
                   "differs between examples");
    assert_refused(tn_call(tn_vmap(FN(read_example)), two), "a value for each example");
    assert_refused(tn_call(tn_vmap(FN(same)), tn_spec(TN_F32, TN_DIMS(2))), "has no data");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(axes_are_chosen_for_each_argument_and_result),
        cmocka_unit_test(maps_nest),
        cmocka_unit_test(weak_scalars_keep_their_looks),
        cmocka_unit_test(a_batch_may_be_empty),
        cmocka_unit_test(a_loop_that_an_example_does_not_take_need_not_end_for_it),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

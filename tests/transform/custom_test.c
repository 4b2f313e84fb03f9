/* Custom rules. Each one here differs from the true derivative, so that a test can tell which was used. */
#include "transform/callbacks.h"

OF_X(rounded, tn_round(x))
ON_PAIR(tangent_times_argument, TN_LIST(tn_round(a), tn_mul(b, a)))
OF_X(rounded_and_saved, TN_LIST(tn_round(x), x))
ON_PAIR(cotangent_times_saved, tn_mul(b, a))
ON_PAIR(first_of, a)
OF_X(sum_over_batch, tn_sum(tn_call(tn_vmap(*(tn_function *)data), x), TN_ALL_AXES))
OF_X(sum_over_weak_batch,
     sum_over_batch(tn_call(tn_vmap_with(FN(first_of), OPTIONS(tn_vmap_options, TN_AXES(TN_NOT_MAPPED, 0))),
                            TN_LIST(x, tn_zeros(TN_F32, TN_DIMS(2)))),
                    data))
ON_PAIR(scan_step, TN_LIST(tn_add(a, tn_call(*(tn_function *)data, b)), tn_none()))
OF_X(sum_by_scan, tn_at(tn_scan(tn_fn(scan_step, data), scalar(0), x), 0))

static void a_rule_holds_under_every_transformation(void **state) {
    (void)state;
    tn_function both[] = {tn_custom_jvp(FN(rounded), FN(tangent_times_argument)),
                          tn_custom_vjp(FN(rounded), FN(rounded_and_saved), FN(cotangent_times_saved))};
    tn_value points = F64S(TN_DIMS(2), 1.25, 2.75);
    for (tn_function *custom = both; custom < both + 2; custom++) {
        assert_function_in_every_mode(*custom, points, F64S(TN_DIMS(2), 1, 3), 0);
        assert_function_in_every_mode(tn_vmap(tn_grad(*custom)), points, points, 0);
        assert_function_in_every_mode(tn_grad(tn_fn(sum_over_batch, custom)), points, points, 0);
        assert_function_in_every_mode(tn_grad(tn_fn(sum_by_scan, custom)), points, points, 0);
        assert_value(tn_call(tn_grad(tn_jit(*custom, NULL)), scalar(1.25)), scalar(1.25), 0);
        assert_value(tn_jvp(*custom, scalar(1.25), scalar(2)), TN_LIST(scalar(1), scalar(2.5)), 0);
        assert_value(tn_call(tn_grad(tn_fn(sum_over_weak_batch, custom)), tn_scalar(1.25)), F32S(TN_DIMS(), 2.5f), 0);
        assert_value(tn_call(tn_hessian(*custom), scalar(1.25)), scalar(1), 0);
        assert_value(tn_call(tn_grad(*custom), tn_scalar(1.25)), F32S(TN_DIMS(), 1.25f), 0);
    }
}

ON_PAIR(sine_in_c, scalar(sin(tn_item(a)) * tn_item(b)))
ON_PAIR(sine_in_c_and_saved, TN_LIST(sine_in_c(args, NULL), scalar(cos(tn_item(a)) * tn_item(b))))
ON_PAIR(sine_in_c_backward, TN_LIST(scalar(tn_item(a) * tn_item(b)), tn_none()))

static void an_eager_rule_can_wrap_plain_c(void **state) {
    (void)state;
    tn_function sine = tn_custom_vjp(FN(sine_in_c), FN(sine_in_c_and_saved), FN(sine_in_c_backward));
    assert_value(tn_call(tn_value_and_grad(sine), TN_LIST(scalar(1), tn_int(2))),
                 TN_LIST(scalar(2 * sin(1)), scalar(2 * cos(1))), 1e-15);
}

static tn_value read_derivative(tn_value args, void *data) {
    (void)data;
    double derivative;
    return tn_read(tn_at(args, 1), TN_F64, &derivative, 1) ? tn_error(tn_last_error()) : scalar(2 * derivative);
}

ON_PAIR(tangent_in_c, TN_LIST(tn_round(a), read_derivative(args, NULL)))

static void a_rule_that_reads_derivatives_serves_only_its_own_mode(void **state) {
    (void)state;
    tn_function by_jvp = tn_custom_jvp(FN(rounded), FN(tangent_in_c));
    tn_function by_vjp = tn_custom_vjp(FN(rounded), FN(rounded_and_saved), FN(read_derivative));
    assert_value(tn_at(tn_jvp(by_jvp, scalar(1), scalar(3)), 1), scalar(6), 0);
    assert_value(tn_call(tn_grad(by_vjp), scalar(1)), scalar(2), 0);
    assert_refused(tn_call(tn_grad(by_jvp), scalar(1)), "turned round");
    assert_refused(tn_jvp(by_vjp, scalar(1), scalar(3)), "turned round");
}

OF_X(on_the_host, tn_host_compute("round", x, tn_spec(TN_F64, TN_DIMS())))
OF_X(on_the_host_and_saved, TN_LIST(on_the_host(x, NULL), x))

static void a_host_call_needs_a_rule(void **state) {
    (void)state;
    assert_int_equal(tn_register_host_callback("round", FN(rounded)), TN_OK);
    assert_refused(tn_call(tn_grad(FN(on_the_host)), scalar(1.25)), "has no derivative; give it one");
    tn_function custom = tn_custom_vjp(FN(on_the_host), FN(on_the_host_and_saved), FN(cotangent_times_saved));
    tn_value points = F64S(TN_DIMS(2), 1.25, 2.75);
    assert_function_in_every_mode(tn_vmap(tn_value_and_grad(custom)), points, TN_LIST(F64S(TN_DIMS(2), 1, 3), points),
                                  0);
    tn_unregister("round");
}

OF_X(times_captured, tn_mul(x, *(tn_value *)data))
OF_X(capture_the_argument, tn_call(tn_custom_jvp(tn_fn(times_captured, &x), FN(tangent_times_argument)), x))
ON_PAIR(wrong_tangent, TN_LIST(a, TN_LIST(b)))
ON_PAIR(wrong_result, TN_LIST(tn_zeros(TN_F64, TN_DIMS(2)), b))
ON_PAIR(wrong_cotangent, tn_zeros(TN_F64, TN_DIMS(2)))

static void mistakes_are_named(void **state) {
    (void)state;
    tn_value x = scalar(1);
    assert_refused(tn_call(tn_grad(tn_jit(FN(capture_the_argument), NULL)), x), "not among its arguments");
    assert_refused(tn_call(tn_grad(tn_custom_jvp(FN(rounded), FN(cotangent_times_saved))), x),
                   "must give a list (result, tangent)");
    assert_refused(tn_call(tn_grad(tn_custom_jvp(FN(rounded), FN(wrong_tangent))), x),
                   "expected f64[], but got a list of 1");
    assert_refused(tn_call(tn_jit(tn_grad(tn_custom_jvp(FN(rounded), FN(wrong_result))), NULL), x),
                   "gave f64[2] where the function gives f64[]");
    assert_refused(tn_call(tn_grad(tn_custom_vjp(FN(rounded), FN(rounded_and_saved), FN(wrong_cotangent))), x),
                   "the backward function's result");
    assert_refused(tn_custom_vjp(FN(rounded), FN(rounded), (tn_function){x}).handle, "expected a function");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_holds_under_every_transformation),
        cmocka_unit_test(an_eager_rule_can_wrap_plain_c),
        cmocka_unit_test(a_rule_that_reads_derivatives_serves_only_its_own_mode),
        cmocka_unit_test(a_host_call_needs_a_rule),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The public derivatives as users meet them: options, structure, types, known traps and mistakes. */
#include "transform/callbacks.h"

ON_PAIR(affine_loss, tn_sum(tn_add(tn_mul(tn_get(a, "w"), b), tn_square(tn_get(a, "b"))), TN_ALL_AXES))

static tn_value parameters(void) {
    return TN_GROUP({"w", F32S(TN_DIMS(2), 1, 2)}, {"steps", I32S(TN_DIMS(), 7)}, {"b", F32S(TN_DIMS(), 3)},
                    {"name", tn_static_text("plane")}, {"unused", F64S(TN_DIMS(1), 5)});
}

static tn_value gradient_of_parameters(void) {
    return TN_GROUP({"w", F32S(TN_DIMS(2), 10, 20)}, {"steps", tn_none()}, {"b", F32S(TN_DIMS(), 12)},
                    {"name", tn_none()}, {"unused", F64S(TN_DIMS(1), 0)});
}

static void the_gradient_has_the_structure_of_the_first_argument(void **state) {
    (void)state;
    tn_value args = TN_LIST(parameters(), F32S(TN_DIMS(2), 10, 20));
    assert_function_in_every_mode(tn_grad(FN(affine_loss)), args, gradient_of_parameters(), 0);
    assert_function_in_every_mode(tn_value_and_grad(FN(affine_loss)), args,
                                  TN_LIST(F32S(TN_DIMS(), 68), gradient_of_parameters()), 0);
    tn_value stepped = tn_sub(parameters(), tn_mul(tn_scalar(0.5), gradient_of_parameters()));
    assert_value(tn_get(stepped, "steps"), I32S(TN_DIMS(), 7), 0);
    assert_value(tn_get(stepped, "w"), F32S(TN_DIMS(2), -4, -8), 0);
}

ON_PAIR(product_with_report,
        TN_LIST(tn_mul(a, tn_square(b)), TN_GROUP({"sum", tn_add(a, b)}, {"tag", tn_static_int(4)})))

static void options_choose_arguments_and_pass_auxiliary_results(void **state) {
    (void)state;
    const tn_grad_options *options = OPTIONS(tn_grad_options, TN_INTS(-1, 0), .has_aux = true);
    tn_value args = TN_LIST(scalar(2), scalar(3)), gradients = TN_LIST(scalar(12), scalar(9));
    tn_value report = TN_GROUP({"sum", scalar(5)}, {"tag", tn_static_int(4)});
    assert_function_in_every_mode(tn_grad_with(FN(product_with_report), options), args, TN_LIST(gradients, report), 0);
    assert_value(tn_call(tn_value_and_grad_with(FN(product_with_report), options), args),
                 TN_LIST(TN_LIST(scalar(18), report), gradients), 0);
    assert_value(tn_call(tn_hessian_with(FN(product_with_report), options), args),
                 TN_LIST(TN_LIST(TN_LIST(scalar(4), scalar(6)), TN_LIST(scalar(6), scalar(0))), report), 0);
}

OF_X(cube, tn_mul(x, tn_square(x)))
OF_X(times_half_float, tn_mul(x, tn_full(TN_F16, TN_DIMS(), 3)))

static void a_weak_scalar_has_an_f32_gradient_of_any_order(void **state) {
    (void)state;
    tn_function function = FN(cube);
    for (int order = 0; order < 4; order++) {
        function = tn_grad(function);
        assert_function_in_every_mode(function, tn_scalar(2), F32S(TN_DIMS(), (const float[]){12, 12, 6, 0}[order]), 0);
    }
    assert_value(tn_call(tn_grad(FN(times_half_float)), tn_scalar(2)), F32S(TN_DIMS(), 3), 0);
    assert_value(tn_jvp(FN(cube), tn_scalar(2), F32S(TN_DIMS(), 1)), TN_LIST(F32S(TN_DIMS(), 8), F32S(TN_DIMS(), 12)),
                 0);
    assert_value(tn_call(tn_hessian(FN(cube)), tn_scalar(2)), F32S(TN_DIMS(), 12), 0);
}

ON_PAIR(widening_product,
        tn_sum(tn_dot_general(a, b, OPTIONS(tn_dot_options, TN_AXES(0), TN_AXES(0), .dtype = TN_F32)), TN_ALL_AXES))

static void a_gradient_has_the_type_of_its_argument(void **state) {
    (void)state;
    tn_value weights = tn_convert(F32S(TN_DIMS(2), 3, 4), TN_BF16);
    assert_function_in_every_mode(tn_grad(FN(widening_product)), TN_LIST(tn_ones(TN_BF16, TN_DIMS(2)), weights),
                                  weights, 0);
}

OF_X(branch_in_c, tn_item(x) > 0 ? tn_square(x) : tn_neg(x))

static void an_eager_callback_can_read_and_branch(void **state) {
    (void)state;
    assert_value(tn_call(tn_grad(FN(branch_in_c)), scalar(3)), scalar(6), 0);
    assert_value(tn_call(tn_grad(FN(branch_in_c)), scalar(-3)), scalar(-1), 0);
    assert_value(tn_call(tn_grad(tn_grad(FN(branch_in_c))), scalar(3)), scalar(2), 0);
}

OF_X(product, tn_prod(x, TN_ALL_AXES))
OF_X(powers, tn_sum(tn_pow(x, F64S(TN_DIMS(3), 0, 1, 2)), TN_ALL_AXES))
ON_PAIR(clamped_reads, tn_add(tn_sum(tn_dynamic_slice(a, TN_LIST(b), TN_DIMS(1)), TN_ALL_AXES),
                              tn_mul(tn_scalar(2), tn_gather(a, tn_neg(b), TN_DIMS(1),
                                                             OPTIONS(tn_indexing, {0}, TN_AXES(0), TN_AXES(0))))))
OF_X(root, tn_sqrt(x))
OF_X(negation, tn_neg(x))
OF_X(safe_root, tn_cond(tn_gt(x, tn_scalar(0)), FN(root), FN(negation), x))
OF_X(sum_of_safe_roots, tn_sum(tn_call(tn_vmap(FN(safe_root)), x), TN_ALL_AXES))
OF_X(plus_captured, tn_add(*(tn_value *)data, x))
OF_X(times_inner_derivative, tn_mul(x, tn_call(tn_grad(tn_fn(plus_captured, &x)), scalar(1))))
OF_X(times_inner_tangent, tn_mul(x, tn_at(tn_jvp(tn_fn(plus_captured, &x), x, scalar(1)), 1)))

static void a_product_with_zeros(void **state) {
    (void)state;
    assert_function_in_every_mode(tn_grad(FN(product)), F64S(TN_DIMS(3), 0, 2, 3), F64S(TN_DIMS(3), 6, 0, 0), 0);
    assert_value(tn_call(tn_hessian(FN(product)), F64S(TN_DIMS(3), 0, 0, 3)),
                 F64S(TN_DIMS(3, 3), 0, 3, 0, 3, 0, 0, 0, 0, 0), 0);
}

static void powers_at_zero(void **state) {
    (void)state;
    assert_function_in_every_mode(tn_grad(FN(powers)), scalar(0), scalar(1), 0);
    assert_value(tn_call(tn_grad(tn_grad(FN(powers))), scalar(0)), scalar(2), 0);
}

static void a_clamped_read_sends_its_gradient_where_it_read(void **state) {
    (void)state;
    tn_value args = TN_LIST(F64S(TN_DIMS(3), 5, 6, 7), I32S(TN_DIMS(), 10));
    assert_function_in_every_mode(tn_grad(FN(clamped_reads)), args, F64S(TN_DIMS(3), 2, 0, 1), 0);
}

OF_X(root_of_product, tn_sqrt(tn_mul(x, *(tn_value *)data)))
OF_X(safe_root_of_product, tn_cond(tn_gt(x, tn_scalar(0)), tn_fn(root_of_product, data), FN(negation), x))
ON_PAIR(shared_factor, tn_sum(tn_call(tn_vmap(tn_fn(safe_root_of_product, &a)), b), TN_ALL_AXES))

static void an_untaken_branch_adds_no_nan(void **state) {
    (void)state;
    tn_value points = F64S(TN_DIMS(3), -1, 4, 0), slopes = F64S(TN_DIMS(3), -1, 0.25, -1);
    assert_function_in_every_mode(tn_grad(FN(safe_root)), scalar(-1), scalar(-1), 0);
    assert_function_in_every_mode(tn_vmap(tn_grad(FN(safe_root))), points, slopes, 0);
    assert_function_in_every_mode(tn_grad(FN(sum_of_safe_roots)), points, slopes, 0);
    assert_value(tn_call(tn_grad(FN(shared_factor)), TN_LIST(scalar(1), points)), scalar(1), 0);
    assert_value(tn_call(tn_grad(FN(shared_factor)), TN_LIST(scalar(1), F64S(TN_DIMS(2), -1, 0))), scalar(0), 0);
}

static void nested_derivatives_stay_apart(void **state) {
    (void)state;
    assert_function_in_every_mode(tn_grad(FN(times_inner_derivative)), scalar(5), scalar(1), 0);
    assert_value(tn_jvp(FN(times_inner_tangent), scalar(5), scalar(1)), TN_LIST(scalar(5), scalar(1)), 0);
}

OF_X(largest, tn_add(tn_reduce_max(x, TN_ALL_AXES), tn_max(tn_index(x, 0, 0), tn_scalar(1))))
OF_X(half_stopped, tn_mul(tn_square(x), tn_at(tn_stop_gradient(TN_LIST(x, tn_none())), 0)))

static void ties_share_and_stopped_values_are_constants(void **state) {
    (void)state;
    assert_value(tn_call(tn_grad(FN(largest)), F64S(TN_DIMS(3), 1, 2, 2)), F64S(TN_DIMS(3), 0.5, 0.5, 0.5), 0);
    assert_function_in_every_mode(tn_grad(FN(half_stopped)), scalar(3), scalar(18), 0);
    assert_value(tn_call(tn_grad(tn_grad(FN(half_stopped))), scalar(3)), scalar(6), 0);
}

OF_X(spelt_out_logistic, tn_reciprocal(tn_add(tn_scalar(1), tn_exp(tn_neg(x)))))
OF_X(spelt_out_softplus, tn_add(tn_max(x, tn_scalar(0)), tn_log1p(tn_exp(tn_neg(tn_abs(x))))))

static void activations_as_programs_spell_them_are_right_at_the_edges(void **state) {
    (void)state;
    tn_value points = F32S(TN_DIMS(3), -200, 0, 200);
    assert_function_in_every_mode(tn_vmap(tn_grad(FN(spelt_out_logistic))), points, F32S(TN_DIMS(3), 0, 0.25f, 0), 0);
    assert_function_in_every_mode(tn_vmap(tn_grad(FN(spelt_out_softplus))), points, F32S(TN_DIMS(3), 0, 0.5f, 1), 0);
}

OF_X(squared_length, tn_square(tn_abs(x)))

static void complex_gradients_follow_jax(void **state) {
    (void)state;
    tn_value z = C64S(TN_DIMS(), 3, 4);
    assert_value(tn_call(tn_grad(FN(squared_length)), z), C64S(TN_DIMS(), 6, -8), 1e-6);
    assert_value(tn_call(tn_grad_with(FN(cube), OPTIONS(tn_grad_options, .holomorphic = true)), z),
                 C64S(TN_DIMS(), -21, 72), 1e-6);
    assert_refused(tn_call(tn_grad(FN(cube)), z), "set `holomorphic`");
}

OF_X(two_outputs, TN_GROUP({"outer", tn_outer(tn_get(x, "u"), tn_get(x, "u"))},
                           {"scaled", tn_mul(tn_get(x, "u"), tn_get(x, "s"))}, {"count", tn_get(x, "n")}))

static void jacobians_agree_in_both_modes(void **state) {
    (void)state;
    tn_value args = TN_GROUP({"s", scalar(5)}, {"n", I32S(TN_DIMS(), 1)}, {"u", F64S(TN_DIMS(2), 2, 3)});
    tn_value outer = TN_GROUP({"s", tn_zeros(TN_F64, TN_DIMS(2, 2))}, {"n", tn_none()},
                              {"u", F64S(TN_DIMS(2, 2, 2), 4, 0, 3, 2, 3, 2, 0, 6)});
    tn_value scaled = TN_GROUP({"s", F64S(TN_DIMS(2), 2, 3)}, {"n", tn_none()}, {"u", F64S(TN_DIMS(2, 2), 5, 0, 0, 5)});
    for (int forward = 0; forward < 2; forward++)
        assert_function_in_every_mode(
            tn_jacobian_with(FN(two_outputs), OPTIONS(tn_grad_options, .forward_mode = forward)), args,
            TN_GROUP({"outer", outer}, {"scaled", scaled}, {"count", tn_none()}), 0);
}

static void a_pullback_outlives_its_scope_and_can_be_called_again(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    tn_function pullback;
    tn_vjp(FN(product_with_report), TN_LIST(scalar(2), scalar(3)), &pullback);
    pullback.handle = tn_close_with(scope, pullback.handle);
    assert_function_in_every_mode(pullback, TN_LIST(tn_scalar(1), tn_none()), TN_LIST(scalar(9), scalar(12)), 0);
    assert_value(tn_call(pullback, TN_LIST(tn_none(), TN_GROUP({"tag", tn_none()}, {"sum", scalar(2)}))),
                 TN_LIST(scalar(2), scalar(2)), 0);
    assert_refused(tn_call(pullback, TN_LIST(F64S(TN_DIMS(1), 1), tn_none())),
                   "at position 0: expected f64[], but got f64[1]");
}

OF_X(keep_tracer, *(tn_value *)data = tn_keep(x))
OF_X(give_up, tn_error("no loss today"))

static void mistakes_are_named(void **state) {
    (void)state;
    tn_value pair = TN_LIST(scalar(2), scalar(3)), leaked;
    assert_refused(tn_call(tn_grad(FN(cube)), F32S(TN_DIMS(2), 1, 2)), "must give a float scalar, but gave f32[2]");
    assert_refused(tn_call(tn_grad(FN(product_with_report)), pair), "set has_aux");
    assert_refused(tn_call(tn_grad_with(FN(cube), OPTIONS(tn_grad_options, .has_aux = true)), scalar(1)),
                   "(result, auxiliary)");
    assert_refused(tn_call(tn_grad(FN(cube)), I32S(TN_DIMS(), 2)), "with respect to i32[]");
    assert_refused(tn_call(tn_grad(FN(cube)), TN_LIST()), "empty");
    assert_refused(tn_call(tn_grad_with(FN(cube), OPTIONS(tn_grad_options, TN_INTS(2))), pair), "has no argument 2");
    assert_refused(tn_call(tn_grad_with(FN(cube), OPTIONS(tn_grad_options, TN_INTS(1, -1))), pair), "twice");
    assert_refused(tn_call(tn_grad(FN(give_up)), scalar(1)), "no loss today");
    assert_refused(tn_call(tn_grad(FN(cube)), tn_spec(TN_F32, TN_DIMS())), "has no data");
    assert_refused(tn_grad((tn_function){pair}).handle, "expected a function");
    assert_refused(tn_jvp(FN(cube), scalar(1), F32S(TN_DIMS(), 1)),
                   "tn_jvp: the tangents: expected f64[], but got f32[]");
    tn_function pullback;
    assert_refused(tn_vjp(FN(give_up), scalar(1), &pullback), "no loss today");
    assert_refused(pullback.handle, "no loss today");
    assert_value(tn_call(tn_grad(tn_fn(keep_tracer, &leaked)), scalar(1)), scalar(1), 0);
    assert_refused(tn_neg(leaked), "leaked");
    tn_release(leaked);
}

static tn_value long_chain(tn_value x, void *data) {
    (void)data;
    for (int i = 0; i < 50000; i++) x = tn_neg(x);
    return x;
}

static void a_long_chain_needs_no_deep_stack(void **state) {
    (void)state;
    assert_value(tn_call(tn_grad(FN(long_chain)), scalar(1)), scalar(1), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_gradient_has_the_structure_of_the_first_argument),
        cmocka_unit_test(options_choose_arguments_and_pass_auxiliary_results),
        cmocka_unit_test(a_weak_scalar_has_an_f32_gradient_of_any_order),
        cmocka_unit_test(a_gradient_has_the_type_of_its_argument),
        cmocka_unit_test(an_eager_callback_can_read_and_branch),
        cmocka_unit_test(a_product_with_zeros),
        cmocka_unit_test(powers_at_zero),
        cmocka_unit_test(a_clamped_read_sends_its_gradient_where_it_read),
        cmocka_unit_test(an_untaken_branch_adds_no_nan),
        cmocka_unit_test(nested_derivatives_stay_apart),
        cmocka_unit_test(ties_share_and_stopped_values_are_constants),
        cmocka_unit_test(activations_as_programs_spell_them_are_right_at_the_edges),
        cmocka_unit_test(complex_gradients_follow_jax),
        cmocka_unit_test(jacobians_agree_in_both_modes),
        cmocka_unit_test(a_pullback_outlives_its_scope_and_can_be_called_again),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_long_chain_needs_no_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

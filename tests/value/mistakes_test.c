/* Mistakes that are easy to make must fail and say what to do, never give a wrong value. */
#include "support/callbacks.h"

CALLBACK(negate_if_flagged) { return tn_static_int_of(ARG(1), 0) ? tn_neg(ARG(0)) : ARG(0); }

TEST(a_flag_that_is_a_tensor_is_never_ignored) {
    tn_value x = F32S(TN_DIMS(1), 2), negated = F32S(TN_DIMS(1), -2);
    tn_function jitted = function_in_mode(FN(negate_if_flagged), MODE_INTERPRETER);
    assert_value(tn_call(jitted, TN_LIST(x, tn_static_int(1))), negated, 0);
    assert_value(tn_call(jitted, TN_LIST(x, tn_none())), x, 0);
    assert_value(tn_call(FN(negate_if_flagged), TN_LIST(x, tn_bool(true))), negated, 0);
    assert_refused(tn_call(jitted, TN_LIST(x, tn_bool(true))), "pass a static member");
}

TEST(messages_say_what_to_do) {
    tn_value x = F32S(TN_DIMS(1), 2), missing = tn_get(TN_GROUP(), "w"), unset = {0};
    assert_refused(tn_at(x, 0), "tn_index");
    assert_refused(tn_zeros(TN_F32, tn_dims_of(missing)), "tn_dims_of gives that for an error");
    assert_refused(tn_zeros(tn_dtype_of(missing), TN_DIMS()), "tn_dtype_of gives it for an error");
    assert_int_equal(tn_update(&unset, x), TN_ERROR_STALE);
    assert_int_equal(count_in_text(tn_static_text(tn_last_error()), "start it as tn_none()"), 1);
}

TEST(a_name_that_promises_another_format_is_not_saved_to) {
    assert_int_equal(tn_save("/dev/null/model.safetensor", tn_int(1)), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_save("/dev/null/model.pt", tn_int(1)), TN_ERROR_ARGUMENT);
    assert_int_equal(count_in_text(tn_static_text(tn_last_error()), "end it in .safetensors"), 1);
    assert_int_equal(tn_save("/dev/null/model.ckpt", tn_int(1)), TN_ERROR_IO);
    assert_int_equal(tn_save_with("/dev/null/model.pt", tn_int(1), TN_OPTIONS(tn_save_options, .format = TN_FILE_NPY)),
                     TN_ERROR_IO);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_flag_that_is_a_tensor_is_never_ignored),
                                       cmocka_unit_test(messages_say_what_to_do),
                                       cmocka_unit_test(a_name_that_promises_another_format_is_not_saved_to)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

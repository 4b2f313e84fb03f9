/* Custom calls, host callbacks and the log. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "op/effect/host.h"
#include "support/callbacks.h"

/* Gives the scaled sum of a vector, and whether that is positive. */
static const char *scaled_sum(int input_count, const tn_buffer *inputs, int output_count, const tn_buffer *outputs,
                              void *scale) {
    if (input_count != 1 || output_count != 2 || inputs[0].dtype != TN_F32) return "takes one f32 vector";
    float *sum = outputs[0].data;
    for (int64_t i = 0; i < inputs[0].dims.at[0]; i++) *sum += ((const float *)inputs[0].data)[i] * *(float *)scale;
    *(uint8_t *)outputs[1].data = *sum > 0 ? 200 : 0;
    return NULL;
}

CALLBACK(calls_custom) {
    tn_value specs = TN_GROUP({"sum", tn_spec(TN_F32, TN_DIMS())}, {"positive", tn_spec(TN_BOOL, TN_DIMS())});
    return tn_custom_call("scaled sum", tn_add(args, args), specs);
}

static tn_value sum_result(float sum) { return TN_GROUP({"sum", F32S(TN_DIMS(), sum)}, {"positive", tn_bool(true)}); }

TEST(custom_calls) {
    static float ten = 10, one = 1;
    tn_value x = F32S(TN_DIMS(3), 1, 2, 3);
    assert_int_equal(tn_register_custom_call("scaled sum", scaled_sum, &ten), TN_OK);
    assert_in_every_mode(calls_custom, NULL, x, sum_result(120), 0);
    for (Mode mode = 0; mode < MODE_COUNT; mode++)
        assert_refused(tn_call(function_in_mode(FN(calls_custom), mode), I32S(TN_DIMS(1), 1)),
                       "custom call \"scaled sum\": takes one f32 vector");

    tn_function traced_before = function_in_mode(FN(calls_custom), MODE_INTERPRETER);
    assert_value(tn_call(traced_before, x), sum_result(120), 0);
    assert_int_equal(tn_register_custom_call("scaled sum", scaled_sum, &one), TN_OK);
    assert_value(calls_custom(x, NULL), sum_result(12), 0);
    tn_unregister("scaled sum");
    assert_value(tn_call(traced_before, x), sum_result(120), 0);
    assert_refused(calls_custom(x, NULL), "nothing is registered as \"scaled sum\"");
}

/* Reads its argument, which no traced function could. */
CALLBACK(larger_member) { return tn_item(ARG(0)) > tn_item(ARG(1)) ? ARG(0) : tn_scalar(-1); }

CALLBACK(computes_on_host) {
    tn_value named = TN_GROUP({"a", ARG(0)}, {"b", tn_neg(ARG(1))});
    return tn_add(tn_host_compute("larger", named, *(tn_value *)data), tn_int(1));
}

TEST(host_callbacks) {
    tn_value scalar = tn_spec(TN_F64, TN_DIMS()), vector = tn_spec(TN_F64, TN_DIMS(2)), three = F64S(TN_DIMS(), 3);
    tn_scope scope = tn_open();
    assert_int_equal(tn_register_host_callback("larger", FN(larger_member)), TN_OK);
    tn_close(scope);
    assert_in_every_mode(computes_on_host, &scalar, TN_LIST(three, tn_scalar(1)), F64S(TN_DIMS(), 4), 0);
    assert_in_every_mode(computes_on_host, &scalar, TN_LIST(three, tn_scalar(-5)), F64S(TN_DIMS(), 0), 0);
    assert_refused(computes_on_host(TN_LIST(three, three), &vector), "\"larger\": got f64[], but it must be f64[2]");
    assert_true(host_is_registered("larger"));
    assert_value(op_host_call("larger", 2, (tn_value[]){three, tn_int(0)}, 1, &(Shape){.dtype = TN_F64}, 0),
                 TN_LIST(three), 0);
    tn_unregister("larger");
    assert_false(host_is_registered("larger"));
}

static char log_text[200];

static void append_to_log(const char *tag, tn_value value, void *data) {
    size_t used = strlen(data);
    snprintf((char *)data + used, sizeof log_text - used, "%s=%g ", tag, tn_item(tn_at(tn_leaves(value), 0)));
}

CALLBACK(log_step) {
    tn_debug_print("step", ARG(0));
    return ARG(1);
}
CALLBACK(log_yes) { return tn_debug_print("yes", args); }
CALLBACK(log_no) { return tn_debug_print("no", args); }

/* No logged value reaches the result. */
CALLBACK(logs) {
    tn_debug_print("first", TN_GROUP({"x", args}));
    tn_fori(tn_int(0), tn_int(2), FN(log_step), tn_none());
    tn_cond(tn_gt(args, tn_int(0)), FN(log_yes), FN(log_no), tn_neg(args));
    tn_debug_print("100%", tn_scalar(0.5));
    tn_debug_print("100%", tn_scalar(0.5));
    return args;
}

TEST(effects_keep_their_order_and_are_never_dropped) {
    tn_set_debug_sink(append_to_log, log_text);
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_function function = function_in_mode(FN(logs), mode);
        log_text[0] = '\0';
        assert_value(tn_call(function, F32S(TN_DIMS(), 2)), F32S(TN_DIMS(), 2), 0);
        assert_value(tn_call(function, F32S(TN_DIMS(), -3)), F32S(TN_DIMS(), -3), 0);
        assert_string_equal(log_text, "first=2 step=0 step=1 yes=-2 100%=0.5 100%=0.5 "
                                      "first=-3 step=0 step=1 no=3 100%=0.5 100%=0.5 ");
    }
    tn_set_debug_sink(NULL, NULL);
}

TEST(the_default_sink_is_stderr) {
    FILE *capture = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    tn_debug_print("loss", I32S(TN_DIMS(2), 4, 5));
    dup2(saved, STDERR_FILENO);
    close(saved);
    char line[100];
    rewind(capture);
    assert_non_null(fgets(line, sizeof line, capture));
    fclose(capture);
    assert_string_equal(line, "loss: i32[2] [4, 5]\n");
}

TEST(refusals) {
    tn_value x = tn_int(1);
    assert_int_equal(tn_register_custom_call(NULL, scaled_sum, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_register_custom_call("name", NULL, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_register_custom_call("tenon.trace:x", scaled_sum, NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_register_host_callback("name", (tn_function){x}), TN_ERROR_ARGUMENT);
    assert_refused(tn_custom_call(NULL, x, x), "NULL");
    assert_refused(tn_custom_call(HOST_LOG_PREFIX "x", x, x), "nothing is registered");
    assert_refused(tn_debug_print(NULL, x), "NULL");
    assert_refused(tn_debug_print("tag", tn_error("earlier")), "earlier");
    assert_refused(tn_debug_print("tag", tn_spec(TN_F32, TN_DIMS())), "no data");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(custom_calls),
        cmocka_unit_test(host_callbacks),
        cmocka_unit_test(effects_keep_their_order_and_are_never_dropped),
        cmocka_unit_test(the_default_sink_is_stderr),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

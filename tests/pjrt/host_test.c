/* Tenon's xla back end as the host of Tenon's plugin. The back end is compiled with XLA's own header, so this also
 * checks the layouts that the plugin declares. */
#include <string.h>

#include "support/modes.h"
#include "support/plugin.h"

static tn_value turn(tn_value state, void *data) {
    (void)data;
    return TN_LIST(tn_add(tn_at(state, 0), tn_at(state, 1)), tn_none());
}

static tn_value program(tn_value args, void *data) {
    (void)data;
    tn_value product = tn_matmul(tn_at(args, 0), tn_at(args, 1));
    tn_value sums = tn_scan(tn_fn(turn, NULL), tn_zeros(TN_F32, TN_DIMS(2)), product);
    return TN_LIST(product, tn_at(sums, 0));
}

static void it_lists_one_device(void **state) {
    (void)state;
    tn_device_info info = {sizeof info};
    assert_int_equal(tn_device_info_of(tn_device_count() - 1, &info), TN_OK);
    assert_string_equal(info.name, "xla:0");
    assert_string_equal(info.description, "Tenon CPU, through PJRT 0.81");
}

static void a_program_runs(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    tn_value args = TN_LIST(F32S(TN_DIMS(2, 3), 1, 2, 3, 4, 5, 6), F32S(TN_DIMS(3, 2), 1, 0, 0, 1, 1, 1));
    tn_value results = tn_call(jit_for_xla(tn_fn(program, NULL)), args);
    assert_value(results, TN_LIST(F32S(TN_DIMS(2, 2), 4, 5, 10, 11), F32S(TN_DIMS(2), 14, 16)), 0);
    assert_string_equal(tn_device_of(tn_at(results, 0)), "xla:0");
    tn_close(scope);
}

static void every_type_keeps_its_number(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    for (tn_dtype dtype = TN_I8; dtype <= TN_F8E8M0FNU; dtype++) {
        tn_value numbers = tn_convert(F32S(TN_DIMS(3), 1, 2, 4), dtype);
        tn_scope device = tn_open_device("xla");
        tn_value wide = tn_close_with(device, tn_convert(numbers, TN_C128));
        assert_value(wide, tn_convert(numbers, TN_C128), 0);
    }
    tn_close(scope);
}

static tn_value increment(tn_value args, void *data) {
    (void)data;
    return tn_add(tn_at(args, 0), tn_int(1));
}

static void a_donated_tensor_is_taken(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    tn_function step =
        tn_jit(tn_fn(increment, NULL), TN_OPTIONS(tn_jit_options, .backend = TN_BACKEND_XLA, .donate = TN_INTS(0)));
    tn_value first = tn_call(step, TN_LIST(tn_zeros(TN_F32, TN_DIMS(1000))));
    assert_value(tn_call(step, TN_LIST(first)), tn_add(tn_zeros(TN_F32, TN_DIMS(1000)), tn_int(2)), 0);
    assert_refused(tn_call(step, TN_LIST(first)), "donated");
    tn_close(scope);
}

static void a_failure_has_its_status_and_its_cause(void **state) {
    (void)state;
    tn_scope scope = tn_open_device("xla");
    assert_int_equal(tn_check(tn_ones(TN_F32, TN_DIMS(1 << 25, 1 << 25))), TN_ERROR_MEMORY);
    assert_non_null(strstr(tn_last_error(), "Tenon: "));
    tn_close(scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_lists_one_device),
        cmocka_unit_test(a_program_runs),
        cmocka_unit_test(every_type_keeps_its_number),
        cmocka_unit_test(a_donated_tensor_is_taken),
        cmocka_unit_test(a_failure_has_its_status_and_its_cause),
    };
    if (tn_load_plugin(TEST_BUILD_DIR "/pjrt/jax_plugins/tenon/libtenon_pjrt.so") == TN_OK)
        return cmocka_run_group_tests(tests, NULL, NULL);
    print_error("%s\n", tn_last_error());
    return strstr(tn_last_error(), "no PJRT header") ? EXIT_SKIPPED : 1;
}

#include "support/modes.h"

static int checks, checks_allowed;

static bool has_run_out(void) { return ++checks > checks_allowed; }

static tn_value below_limit(tn_value state, void *limit) { return tn_lt(tn_at(state, 0), tn_int(*(int *)limit)); }

static tn_value count_and_sum(tn_value state, void *data) {
    (void)data;
    return TN_LIST(tn_add(tn_at(state, 0), tn_int(1)), tn_add(tn_at(state, 1), tn_scalar(0.5)));
}

static tn_value loop(tn_value state, void *limit) {
    return tn_while(tn_fn(below_limit, limit), tn_fn(count_and_sum, NULL), state);
}

static tn_value always(tn_value state, void *data) {
    (void)data;
    return tn_ge(tn_at(state, 0), tn_int(0));
}

static tn_value short_loop(tn_value state, void *data) {
    (void)data;
    static int turns = 3;
    return loop(TN_LIST(tn_sub(tn_at(state, 0), tn_int(3)), tn_at(state, 1)), &turns);
}

static tn_value endless(tn_value state, void *data) {
    (void)data;
    return tn_while(tn_fn(always, NULL), tn_fn(short_loop, NULL), state);
}

static tn_value start(void) { return TN_LIST(I32S(TN_DIMS(), 0), F32S(TN_DIMS(3), 0, 1, 2)); }

static void a_check_that_declines_changes_no_result(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    int turns = 100000;
    checks_allowed = INT32_MAX;
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        checks = 0;
        assert_value(tn_call(function_in_mode(tn_fn(loop, &turns), mode), start()),
                     TN_LIST(I32S(TN_DIMS(), turns), F32S(TN_DIMS(3), 50000, 50001, 50002)), 0);
        assert_true(checks > 0);
    }
    tn_close(scope);
}

static void an_endless_loop_of_short_ones_stops(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    checks_allowed = 10;
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        checks = 0;
        tn_value result = tn_call(function_in_mode(tn_fn(endless, NULL), mode), start());
        assert_int_equal(tn_check(result), TN_ERROR_USER);
        assert_refused(result, "interrupted");
        assert_int_equal(checks, checks_allowed + 1);
    }
    tn_close(scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_check_that_declines_changes_no_result),
        cmocka_unit_test(an_endless_loop_of_short_ones_stops),
    };
    tn_set_interrupt_check(has_run_out);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Where the operations of traced functions really run. Each test runs on two of the CPU's devices, and again with a
 * plugin's devices if there is one. For ThreadSanitizer too. */
#include <string.h>

#include "base/device.h"
#include "base/memory.h"
#include "support/callbacks.h"

static const char *outer_device, *inner_device;

#define assert_on(tensor, device) assert_string_equal(tn_device_of(tensor), device)
#define FOR_EACH_MODE(mode) for (Mode mode = 0; (mode) < MODE_COUNT; (mode)++)

static tn_value call_in(Mode mode, tn_callback *callback, tn_value args) {
    return tn_call(function_in_mode(FN(callback), mode), args);
}

/* Its scopes nest, and it gives the result of every operation. */
CALLBACK(nested) {
    tn_value unplaced = tn_add(ARG(0), ARG(0));
    tn_scope outer = tn_open_device(outer_device);
    tn_value before = tn_mul(unplaced, ARG(0));
    tn_scope inner = tn_open_device(inner_device);
    tn_value inside = tn_close_with(inner, tn_sub(before, tn_scalar(1)));
    tn_value placed = tn_close_with(outer, TN_LIST(before, inside, tn_add(inside, before)));
    return TN_LIST(unplaced, tn_at(placed, 0), tn_at(placed, 1), tn_at(placed, 2), tn_neg(tn_at(placed, 2)));
}

static void check_nested(tn_value results, const char *caller) {
    const char *devices[] = {caller, outer_device, inner_device, outer_device, caller};
    const float expected[][2] = {{2, 6}, {2, 18}, {1, 17}, {3, 35}, {-3, -35}};
    for (int i = 0; i < COUNT_OF(devices); i++) {
        assert_value(tn_at(results, i), tn_tensor(TN_F32, TN_DIMS(2), expected[i]), 0);
        assert_on(tn_at(results, i), devices[i]);
    }
}

TEST(each_operation_runs_in_its_innermost_scope) {
    tn_value args = TN_LIST(F32S(TN_DIMS(2), 1, 3));
    FOR_EACH_MODE(mode) {
        tn_function function = function_in_mode(FN(nested), mode);
        check_nested(tn_call(function, args), "cpu");
        tn_scope scope = tn_open_device(inner_device);
        check_nested(tn_call(function, args), inner_device);
        tn_close(scope);
    }
}

TEST(a_built_computation_keeps_its_scopes_and_takes_its_callers) {
    tn_builder builder = tn_builder_open("nested");
    tn_value args = TN_LIST(F32S(TN_DIMS(2), 1, 3));
    tn_set_op_metadata(TN_OPTIONS(tn_op_metadata, .op_name = "marked"));
    tn_value results = nested(TN_LIST(tn_builder_parameter(builder, 0, "x", tn_spec_of(ARG(0)))), NULL);
    assert_int_equal(tn_set_device(outer_device), TN_OK);
    tn_function computation = tn_builder_build(builder, results);
    assert_string_equal(tn_current_device(), "cpu");
    tn_scope scope = tn_open_device(inner_device);
    FOR_EACH_MODE(mode) check_nested(tn_call(function_in_mode(computation, mode), args), inner_device);
    tn_close(scope);
}

/* What the probes saw, in order: the device that the running thread was on, and the first element. */
static struct {
    const char *devices[16];
    float values[16];
    int count;
} seen;

static const char *note_device(int input_count, const tn_buffer *inputs, int output_count, const tn_buffer *outputs,
                               void *data) {
    (void)input_count, (void)output_count, (void)outputs, (void)data;
    if (seen.count == COUNT_OF(seen.devices)) return "too many probes";
    seen.values[seen.count] = *(const float *)inputs->data;
    seen.devices[seen.count++] = tn_current_device();
    return NULL;
}

static tn_value probe(tn_value x) {
    tn_value done = tn_custom_call("note_device", TN_LIST(x), TN_LIST());
    return tn_check(done) ? done : x;
}

static void check_probe(int index, const char *device, float value) {
    assert_in_range(index, 0, seen.count - 1);
    assert_string_equal(seen.devices[index], device);
    assert_true(seen.values[index] == value);
}

/* state -> 2 * state + 1, with a half on each device. */
static tn_value cross(tn_value x) {
    tn_scope scope = tn_open_device(inner_device);
    tn_value doubled = tn_close_with(scope, probe(tn_add(x, x)));
    return probe(tn_add(doubled, tn_scalar(1)));
}

CALLBACK(fori_body) { return cross(ARG(1)); }
CALLBACK(scan_body) { return TN_LIST(cross(tn_add(ARG(0), ARG(1))), tn_neg(ARG(0))); }
CALLBACK(branch) { return cross(args); }
CALLBACK(other_branch) { return tn_neg(args); }

CALLBACK(control) {
    tn_set_device(outer_device);
    tn_value looped = tn_fori(tn_int(0), tn_int(2), FN(fori_body), ARG(0));
    tn_value scanned = tn_scan(FN(scan_body), looped, tn_stack(TN_LIST(ARG(0), looped), 0));
    tn_value chosen = tn_cond(tn_gt(looped, ARG(0)), FN(branch), FN(other_branch), tn_at(scanned, 0));
    return TN_LIST(chosen, tn_at(scanned, 1));
}

TEST(loops_and_branches_cross_devices_in_program_order) {
    const float values[] = {2, 3, 6, 7, 16, 17, 48, 49, 98, 99};
    FOR_EACH_MODE(mode) {
        seen.count = 0;
        assert_value(call_in(mode, control, TN_LIST(F32S(TN_DIMS(), 1))),
                     TN_LIST(F32S(TN_DIMS(), 99), F32S(TN_DIMS(2), -7, -17)), 0);
        assert_int_equal(seen.count, COUNT_OF(values));
        for (int i = 0; i < seen.count; i++) check_probe(i, i % 2 ? outer_device : inner_device, values[i]);
    }
}

/* sum(a² b³), with the square on one device and the cube on the other. */
CALLBACK(two_factors) {
    tn_scope scope = tn_open_device(outer_device);
    tn_value square = tn_close_with(scope, tn_mul(ARG(0), ARG(0)));
    scope = tn_open_device(inner_device);
    tn_value cube = tn_close_with(scope, tn_mul(ARG(1), tn_mul(ARG(1), ARG(1))));
    return tn_sum(tn_mul(square, cube), TN_ALL_AXES);
}

static tn_function gradient_of_both(tn_function function) {
    return tn_grad_with(function, TN_OPTIONS(tn_grad_options, .arguments = TN_INTS(0, 1)));
}

TEST(gradients_run_where_their_forward_operations_did) {
    tn_value args = TN_LIST(F32S(TN_DIMS(2), 1, 2), F32S(TN_DIMS(2), 3, 4));
    FOR_EACH_MODE(mode) {
        const tn_function functions[] = {function_in_mode(gradient_of_both(FN(two_factors)), mode),
                                         gradient_of_both(function_in_mode(FN(two_factors), mode)),
                                         function_in_mode(gradient_of_both(tn_remat(FN(two_factors))), mode)};
        for (int i = 0; i < COUNT_OF(functions); i++) {
            tn_value gradient = tn_call(functions[i], args);
            assert_value(gradient, TN_LIST(F32S(TN_DIMS(2), 54, 256), F32S(TN_DIMS(2), 27, 192)), 0);
            assert_on(tn_at(gradient, 0), outer_device);
            assert_on(tn_at(gradient, 1), inner_device);
        }
    }
}

CALLBACK(moved_square) { return tn_square(tn_to_device(ARG(0), inner_device)); }
CALLBACK(only_moved) { return tn_to_device(args, inner_device); }

TEST(a_move_can_be_traced_batched_and_differentiated) {
    tn_value args = TN_LIST(F32S(TN_DIMS(2), 1, 3));
    FOR_EACH_MODE(mode) {
        assert_value(tn_call(function_in_mode(tn_vmap(tn_grad(FN(moved_square))), mode), args), F32S(TN_DIMS(2), 2, 6),
                     0);
        tn_value moved = call_in(mode, only_moved, args);
        assert_value(moved, args, 0);
        assert_on(tn_at(moved, 0), inner_device);
        assert_on(ARG(0), "cpu");
    }
}

/* Two chains, of which only the second needs the other, written turn and turn about. */
CALLBACK(two_chains) {
    tn_value left = ARG(0), right = ARG(0), sum = ARG(0);
    for (int i = 0; i < 5; i++) {
        tn_set_device(outer_device);
        left = tn_add(left, left);
        sum = tn_add(sum, left);
        tn_set_device(inner_device);
        right = tn_add(right, left);
    }
    return TN_LIST(right, sum);
}

TEST(work_that_need_not_alternate_makes_one_part_for_each_device) {
    tn_value args = TN_LIST(F32S(TN_DIMS(), 1));
    assert_int_equal(count_in_text(tn_explain(FN(two_chains), args, "devices", NULL), "= call"), 2);
    assert_in_every_mode(two_chains, NULL, args, TN_LIST(F32S(TN_DIMS(), 63), F32S(TN_DIMS(), 63)), 0);
}

TEST(an_executable_that_spans_devices_runs_on_buffers) {
    tn_executable executable =
        tn_compile(FN(two_factors), TN_LIST(tn_spec(TN_F32, TN_DIMS(2)), tn_spec(TN_F32, TN_DIMS(2))), NULL);
    float a[] = {1, 2}, b[] = {3, 4}, sum = 0;
    assert_int_equal(tn_execute(executable, (const void *[]){a, b}, (void *[]){&sum}, NULL), TN_OK);
    assert_true(sum == 283);
}

/* A tensor keeps its copy on a remote device, so nothing may then overwrite it in place. */
CALLBACK(sent_then_updated) {
    tn_value doubled = tn_add(ARG(0), ARG(0));
    tn_value sent = tn_to_device(doubled, inner_device);
    return TN_LIST(sent, tn_to_device(tn_add(doubled, tn_to_device(sent, "cpu")), inner_device));
}

TEST(a_copy_on_a_device_never_goes_stale) {
    assert_in_every_mode(sent_then_updated, NULL, TN_LIST(F32S(TN_DIMS(2), 1, 3)),
                         TN_LIST(F32S(TN_DIMS(2), 2, 6), F32S(TN_DIMS(2), 4, 12)), 0);
}

static int64_t attempt_control(Mode mode, tn_value args, int64_t fail_at) {
    MemoryWatch watch = {.fail_at = fail_at};
    float chosen = 0;
    seen.count = 0;
    memory_watch = &watch;
    tn_scope scope = tn_open();
    tn_status status = tn_read(tn_at(call_in(mode, control, args), 0), TN_F32, &chosen, 1);
    tn_close(scope);
    memory_watch = NULL;
    assert_true(status == TN_OK ? chosen == 99 : status == TN_ERROR_MEMORY);
    assert_int_equal(watch.live_blocks, 0);
    assert_int_equal(device_scope(), DEVICE_NONE);
    return watch.attempts;
}

TEST(a_failed_allocation_is_an_error_that_leaves_nothing_behind) {
    tn_value args = TN_LIST(F32S(TN_DIMS(), 1));
    FOR_EACH_MODE(mode) {
        int64_t count = attempt_control(mode, args, 0), step = mode == MODE_DEFAULT_BACKEND ? 7 : 1;
        for (int64_t fail_at = 1; fail_at <= count; fail_at += step) attempt_control(mode, args, fail_at);
    }
}

static int run_tests_on(const char *outer, const char *inner) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_operation_runs_in_its_innermost_scope),
        cmocka_unit_test(a_built_computation_keeps_its_scopes_and_takes_its_callers),
        cmocka_unit_test(loops_and_branches_cross_devices_in_program_order),
        cmocka_unit_test(gradients_run_where_their_forward_operations_did),
        cmocka_unit_test(a_move_can_be_traced_batched_and_differentiated),
        cmocka_unit_test(work_that_need_not_alternate_makes_one_part_for_each_device),
        cmocka_unit_test(an_executable_that_spans_devices_runs_on_buffers),
        cmocka_unit_test(a_copy_on_a_device_never_goes_stale),
    };
    outer_device = outer;
    inner_device = inner;
    print_message("On %s and %s:\n", outer, inner);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void) {
    tn_set_threads(4);
    tn_set_cpu_devices(2);
    tn_set_default_device("cpu");
    tn_register_custom_call("note_device", note_device, NULL);
    int failures = run_tests_on("cpu:0", "cpu:1");
    const struct CMUnitTest on_the_cpu[] = {
        cmocka_unit_test(a_failed_allocation_is_an_error_that_leaves_nothing_behind)};
    failures += cmocka_run_group_tests(on_the_cpu, NULL, NULL);

    tn_device_info first = {.size = sizeof first}, last = first;
    int count = tn_device_count();
    if (count == 3) return failures;
    if (tn_device_info_of(3, &first) || tn_device_info_of(count - 1, &last)) return 1;
    failures += run_tests_on("cpu:1", first.name) + run_tests_on(first.name, "cpu:0");
    return failures + (count > 4 ? run_tests_on(first.name, last.name) : 0);
}

/* Tensors, eager operations and compiled functions on a device of the plugin. */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/plugin.h"
#include "support/random_graph.h"
#include "value/handle.h"

#define assert_on_device(tensor, index) assert_string_equal(tn_device_of(tensor), plugin_device(index))

static tn_value on_device(tn_value value) { return tn_to_device(value, plugin_device(0)); }

/* Eagerly on the device, and compiled for it. */
static void check_both_ways(tn_callback *callback, tn_value args, tn_value expected) {
    tn_scope scope = tn_open_device(plugin_device(0));
    tn_value eager = tn_close_with(scope, callback(args, NULL)), compiled = tn_call(jit_for_xla(FN(callback)), args);
    assert_value(eager, expected, 0);
    assert_value(compiled, expected, 0);
    assert_on_device(tn_at(tn_leaves(eager), 0), 0);
    assert_on_device(tn_at(tn_leaves(compiled), 0), 0);
}

CALLBACK(transposed) { return tn_transpose(args, TN_AXES(1, 0)); }

TEST(every_type_goes_there_and_comes_back_in_row_major_order) {
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F8E3M4; dtype++) {
        tn_scope scope = tn_open();
        tn_value x = tn_convert(I32S(TN_DIMS(2, 3), 0, 1, 2, 3, 0, 100), dtype);
        tn_value result = tn_call(jit_for_xla(FN(transposed)), x);
        assert_on_device(result, 0);
        assert_value(result, tn_convert(I32S(TN_DIMS(3, 2), 0, 3, 1, 0, 2, 100), dtype), 0);
        tn_close(scope);
    }
}

CALLBACK(with_empties) { return TN_LIST(tn_sum(args, TN_AXES(0)), tn_add(args, args)); }

TEST(empty_tensors_work) {
    tn_value empty = tn_zeros(TN_F32, TN_DIMS(0, 2));
    check_both_ways(with_empties, empty, TN_LIST(F32S(TN_DIMS(2), 0, 0), empty));
}

CALLBACK(scaled) { return TN_LIST(tn_mul(ARG(0), ARG(1)), tn_add(ARG(2), ARG(3))); }

TEST(weak_scalars_keep_their_64_bits) {
    tn_value args = TN_LIST(F64S(TN_DIMS(1), 1), tn_scalar(0.1), U64S(TN_DIMS(1), 1), tn_int(1LL << 40));
    check_both_ways(scaled, args, TN_LIST(F64S(TN_DIMS(1), 0.1), U64S(TN_DIMS(1), (1ULL << 40) + 1)));
    assert_int_equal(tn_dtype_of(tn_mul(on_device(tn_scalar(2)), tn_ones(TN_F16, TN_DIMS(1)))), TN_F16);
}

CALLBACK(nested_results) {
    return TN_GROUP({"twice", TN_LIST(tn_neg(ARG(0)), tn_neg(ARG(0)))}, {"same", ARG(0)}, {"none", TN_LIST()});
}
CALLBACK(no_results) { return TN_LIST(); }

TEST(results_can_be_groups_repeats_arguments_or_nothing) {
    tn_value x = F32S(TN_DIMS(1), 2), minus = F32S(TN_DIMS(1), -2), args = TN_LIST(x, F32S(TN_DIMS(), 9));
    check_both_ways(nested_results, args, TN_GROUP({"twice", TN_LIST(minus, minus)}, {"same", x}, {"none", TN_LIST()}));
    assert_int_equal(tn_length(tn_call(jit_for_xla(FN(no_results)), args)), 0);
}

CALLBACK(delicate) {
    return TN_LIST(tn_max(ARG(0), ARG(1)), tn_min(ARG(0), ARG(1)), tn_convert(tn_convert(ARG(0), TN_BF16), TN_F32));
}

TEST(no_nan_and_no_rounding_is_lost) {
    tn_value args = TN_LIST(F32S(TN_DIMS(3), 0, NAN, 257), F32S(TN_DIMS(3), NAN, 0, 257));
    tn_value picked = F32S(TN_DIMS(3), NAN, NAN, 257);
    check_both_ways(delicate, args, TN_LIST(picked, picked, F32S(TN_DIMS(3), 0, NAN, 256)));
}

CALLBACK(second_to_last) { return tn_take(args, tn_int(-2), 0); }

CALLBACK(true_plus_true) { return tn_add(tn_bool(true), tn_bool(true)); }
CALLBACK(column_major_constant) {
    return tn_add(args, tn_constant_in_order(TN_F32, TN_DIMS(2, 2), TN_AXES(1, 0), (float[]){1, 2, 3, 4}));
}

TEST(constants_keep_their_meaning) {
    check_both_ways(true_plus_true, TN_LIST(), tn_bool(true));
    check_both_ways(column_major_constant, F32S(TN_DIMS(), 0), F32S(TN_DIMS(2, 2), 1, 3, 2, 4));
    check_both_ways(second_to_last, F32S(TN_DIMS(4), 1, 2, 3, 4), F32S(TN_DIMS(), 3));
}

CALLBACK(sum_and_largest) {
    return TN_LIST(tn_add(tn_at(ARG(0), 0), tn_at(ARG(1), 0)), tn_max(tn_at(ARG(0), 1), tn_at(ARG(1), 1)));
}
CALLBACK(reduce_two_types) {
    return tn_reduce(FN(sum_and_largest), args, TN_LIST(F64S(TN_DIMS(), 0), F32S(TN_DIMS(), -INFINITY)), TN_AXES(0));
}

TEST(a_reduction_can_mix_sizes_of_float) {
    check_both_ways(reduce_two_types, TN_LIST(F64S(TN_DIMS(3), 1, 2, 0x1p-40), F32S(TN_DIMS(3), -3, -1, -2)),
                    TN_LIST(F64S(TN_DIMS(), 3 + 0x1p-40), F32S(TN_DIMS(), -1)));
}

CALLBACK(product) { return tn_matmul(ARG(0), ARG(1)); }

/* An accelerator's default keeps 11 bits of each operand. */
TEST(products_use_every_bit_of_an_f32) {
    tn_value x = tn_full(TN_F32, TN_DIMS(64, 64), 1 + 0x1p-16);
    check_both_ways(product, TN_LIST(x, tn_ones(TN_F32, TN_DIMS(64, 64))),
                    tn_full(TN_F32, TN_DIMS(64, 64), 64 + 0x1p-10));
}

static tn_value scatter_add(tn_value args, tn_ints window_axes, tn_ints index_map) {
    tn_indexing indexing = {sizeof indexing, .window_axes = window_axes, .index_map = index_map, .index_axis = 1};
    return tn_scatter(binary_function(tn_add), ARG(0), ARG(1), ARG(2), &indexing);
}
CALLBACK(add_windows) { return scatter_add(args, TN_AXES(1), TN_AXES(0)); }
CALLBACK(add_to_scalar) { return scatter_add(args, TN_AXES(), TN_AXES()); }

TEST(a_scatter_drops_only_the_elements_that_fall_outside) {
    tn_value zeros = tn_zeros(TN_F32, TN_DIMS(4)), updates = F32S(TN_DIMS(3, 2), 1, 2, 10, 20, 100, 200);
    check_both_ways(add_windows, TN_LIST(zeros, I32S(TN_DIMS(3, 1), -1, 3, INT32_MAX), updates),
                    F32S(TN_DIMS(4), 2, 0, 0, 10));
    check_both_ways(add_windows, TN_LIST(zeros, U64S(TN_DIMS(3, 1), UINT64_MAX, 3, 1), updates),
                    F32S(TN_DIMS(4), 0, 100, 200, 10));
    check_both_ways(add_to_scalar, TN_LIST(F32S(TN_DIMS(), 1), tn_zeros(TN_I32, TN_DIMS(2, 0)), F32S(TN_DIMS(2), 2, 4)),
                    F32S(TN_DIMS(), 7));
}

CALLBACK(special) { return TN_LIST(tn_erf(args), tn_lgamma(args), tn_asinh(args), tn_at(tn_top_k(args, 1), 0)); }

TEST(the_plugin_decomposes_the_special_functions) {
    assert_value(tn_call(jit_for_xla(FN(special)), F64S(TN_DIMS(2), 0.5, 3)),
                 TN_LIST(F64S(TN_DIMS(2), erf(0.5), erf(3)), F64S(TN_DIMS(2), lgamma(0.5), log(2)),
                         F64S(TN_DIMS(2), asinh(0.5), asinh(3)), F64S(TN_DIMS(1), 3)),
                 1e-12);
}

/* Their functions are not exact, so an error may add up a little. */
TEST(random_programs_agree_with_the_interpreter) {
    static const uint64_t seeds[] = {0, 1, 2, 3, 4};
    for (int i = 0; i < COUNT_OF(seeds); i++) {
        tn_scope scope = tn_open();
        GraphRecipe recipe = {seeds[i], 20, 600};
        tn_function function = tn_fn(random_graph, &recipe);
        tn_value args = random_graph_arguments(&recipe);
        assert_value(tn_call(jit_for_xla(function), args), tn_call(function_in_mode(function, MODE_INTERPRETER), args),
                     1e-2);
        tn_close(scope);
    }
}

CALLBACK(incremented) { return tn_add(ARG(0), tn_scalar(1)); }

TEST(results_stay_on_the_device_between_calls) {
    tn_function step = jit_for_xla(FN(incremented));
    tn_value x = F32S(TN_DIMS(2), 0, 10);
    for (int i = 0; i < 3; i++) x = tn_call(step, TN_LIST(x));
    assert_null(((const Tensor *)value_peek(x))->data);
    assert_value(x, F32S(TN_DIMS(2), 3, 13), 0);
    tn_jit_stats stats = {sizeof stats};
    assert_int_equal(tn_jit_stats_of(step, &stats), TN_OK);
    assert_true(stats.backend == TN_BACKEND_XLA && stats.traces == 1);
}

TEST(tensors_move_between_the_plugins_devices) {
    need_plugin_devices(2);
    tn_value x = on_device(F32S(TN_DIMS(2), 1, 2));
    tn_scope scope = tn_open_device(plugin_device(1));
    tn_value y = tn_close_with(scope, tn_call(jit_for_xla(FN(incremented)), TN_LIST(tn_neg(x))));
    assert_on_device(y, 1);
    assert_value(y, F32S(TN_DIMS(2), 0, -1), 0);
}

CALLBACK(sum_of_two) { return tn_add(ARG(0), ARG(1)); }

TEST(a_call_takes_only_a_donated_tensor_that_is_its_own) {
    tn_function add = tn_jit(FN(sum_of_two), TN_OPTIONS(tn_jit_options, TN_BACKEND_XLA, .donate = TN_INTS(0)));
    tn_value host = F32S(TN_DIMS(2), 1, 2), doubled = tn_call(add, TN_LIST(host, F32S(TN_DIMS(2), 1, 2)));
    assert_value(tn_call(add, TN_LIST(host, host)), F32S(TN_DIMS(2), 2, 4), 0);
    assert_value(tn_call(add, TN_LIST(doubled, doubled)), F32S(TN_DIMS(2), 4, 8), 0);
    assert_value(tn_call(add, TN_LIST(doubled, host)), F32S(TN_DIMS(2), 3, 6), 0);
    assert_int_equal(tn_read(doubled, TN_F32, (float[2]){0}, 2), TN_ERROR_STALE);
    assert_refused(tn_call(add, TN_LIST(host, doubled)), "was donated");
}

CALLBACK(too_large) { return tn_broadcast_to(args, TN_DIMS(1LL << 22, 1LL << 22)); }

TEST(running_out_of_device_memory_is_an_error) {
#ifdef TENON_SANITIZED
    skip(); /* the sanitizer's allocator ends the process instead */
#endif
    tn_value result = tn_call(jit_for_xla(FN(too_large)), F32S(TN_DIMS(), 1));
    assert_int_not_equal(tn_wait(result), TN_OK);
    assert_non_null(strstr(tn_last_error(), "xla: "));
    assert_value(tn_call(jit_for_xla(FN(transposed)), F32S(TN_DIMS(1, 1), 5)), F32S(TN_DIMS(1, 1), 5), 0);
}

/* Gives the status. The eager operation is compiled already, so nothing more may stay in the cache. */
static tn_status run_failing(int64_t fail_at, int64_t *allocations) {
    MemoryWatch watch = {.fail_at = fail_at};
    float got[2] = {0};
    memory_watch = &watch;
    tn_scope scope = tn_open();
    tn_value x = tn_tensor(TN_F32, TN_DIMS(2), (float[]){1, 2});
    tn_status status = tn_set_device(plugin_device(0));
    tn_function step = tn_jit(FN(incremented), TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0)));
    if (!status) status = tn_read(tn_call(step, TN_LIST(tn_neg(x))), TN_F32, got, 2);
    tn_close(scope);
    memory_watch = NULL;
    if (fail_at >= 0 && (watch.live_blocks || (status ? status != TN_ERROR_MEMORY : got[0] != 0 || got[1] != -1)))
        fail_msg("allocation %" PRId64 ": %" PRId64 " blocks leaked; %s", fail_at, (int64_t)watch.live_blocks,
                 tn_last_error());
    *allocations = watch.attempts;
    return status;
}

TEST(each_allocation_can_fail) {
    int64_t allocations, ignored, failures = 0;
    run_failing(-1, &ignored);
    assert_int_equal(run_failing(0, &allocations), TN_OK);
    for (int64_t fail_at = 1; fail_at <= allocations; fail_at++) failures += run_failing(fail_at, &ignored) != TN_OK;
    assert_in_range(failures, allocations - 1, allocations);
}

typedef struct {
    tn_function step;
    tn_value start;
    double result;
} Worker;

static void *count_up(void *data) {
    Worker *worker = data;
    tn_scope scope = tn_open_device(plugin_device(0));
    tn_value x = worker->start;
    for (int i = 0; i < 50; i++) x = tn_abs(tn_call(worker->step, TN_LIST(x)));
    worker->result = tn_item(x);
    tn_close(scope);
    return NULL;
}

TEST(threads_share_functions_tensors_and_the_cache) {
    Worker workers[4], first = {jit_for_xla(FN(incremented)), F64S(TN_DIMS(1), 7)};
    pthread_t threads[COUNT_OF(workers)];
    for (int i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = first;
        assert_int_equal(pthread_create(&threads[i], NULL, count_up, &workers[i]), 0);
    }
    for (int i = 0; i < COUNT_OF(workers); i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < COUNT_OF(workers); i++) assert_true(workers[i].result == 57);
}

static bool fails_for_the_fork(tn_status status) {
    return status == TN_ERROR_DEVICE && strstr(tn_last_error(), "fork");
}

TEST(a_forked_child_gets_errors_and_can_use_the_cpu) {
    tn_scope scope = tn_open();
    tn_function step = jit_for_xla(FN(incremented));
    tn_value host = F32S(TN_DIMS(1), 1), x = tn_call(step, TN_LIST(host));
    pid_t child = fork();
    if (!child) {
        alarm(60);
        bool is_right = fails_for_the_fork(tn_check(tn_call(step, TN_LIST(x)))) &&
                        fails_for_the_fork(tn_read(x, TN_F32, &(float){0}, 1)) &&
                        fails_for_the_fork(tn_check(tn_to_device(host, "xla"))) && tn_item(tn_neg(host)) == -1;
        tn_close(scope);
        _exit(!is_right);
    }
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
    assert_value(tn_call(step, TN_LIST(x)), F32S(TN_DIMS(1), 3), 0);
    tn_close(scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_goes_there_and_comes_back_in_row_major_order),
        cmocka_unit_test(empty_tensors_work),
        cmocka_unit_test(weak_scalars_keep_their_64_bits),
        cmocka_unit_test(results_can_be_groups_repeats_arguments_or_nothing),
        cmocka_unit_test(no_nan_and_no_rounding_is_lost),
        cmocka_unit_test(constants_keep_their_meaning),
        cmocka_unit_test(a_reduction_can_mix_sizes_of_float),
        cmocka_unit_test(products_use_every_bit_of_an_f32),
        cmocka_unit_test(a_scatter_drops_only_the_elements_that_fall_outside),
        cmocka_unit_test(the_plugin_decomposes_the_special_functions),
        cmocka_unit_test(random_programs_agree_with_the_interpreter),
        cmocka_unit_test(results_stay_on_the_device_between_calls),
        cmocka_unit_test(tensors_move_between_the_plugins_devices),
        cmocka_unit_test(a_call_takes_only_a_donated_tensor_that_is_its_own),
        cmocka_unit_test(running_out_of_device_memory_is_an_error),
        cmocka_unit_test(each_allocation_can_fail),
        cmocka_unit_test(threads_share_functions_tensors_and_the_cache),
        cmocka_unit_test(a_forked_child_gets_errors_and_can_use_the_cpu),
    };
    return plugin_is_at_hand() ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}

/* Device names, the stack of scopes, and each CPU device's own threads. */
#include <pthread.h>
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "support/callbacks.h"

#define assert_current(device) assert_string_equal(tn_current_device(), device)

TEST(scopes_nest_over_a_default) {
    assert_int_equal(tn_set_default_device("cpu:0"), TN_OK);
    assert_current("cpu:0");
    tn_scope outer = tn_open_device("cpu:1");
    tn_value made = tn_ones(TN_F32, TN_DIMS(2, 3));
    tn_open_device("cpu");
    assert_current("cpu");
    tn_value viewed = tn_reshape(made, TN_DIMS(6));
    assert_string_equal(tn_device_of(viewed), "cpu");
    assert_string_equal(tn_device_of(tn_add(made, made)), "cpu");
    assert_string_equal(tn_device_of(made), "cpu:1");
    tn_scope inner = tn_open();
    assert_int_equal(tn_set_device(NULL), TN_OK);
    assert_current("cpu:0");
    assert_string_equal(tn_device_of(tn_add(viewed, viewed)), "cpu:0");
    tn_close(inner);
    assert_current("cpu");
    tn_close(outer);
    assert_current("cpu:0");
    assert_int_equal(tn_set_default_device("cpu"), TN_OK);
}

CALLBACK(negate) { return tn_neg(ARG(0)); }
CALLBACK(negate_nowhere) {
    tn_scope scope = tn_open_device("cpu:2");
    return tn_close_with(scope, negate(args, data));
}

TEST(an_unknown_device_is_an_error_that_lists_the_known_ones) {
    const char *names[] = {"cpu:2", "cpu:", "cpu:01", "cpu:-1", "CPU", "", "abacus", "xla:64"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(tn_set_device(names[i]), TN_ERROR_DEVICE);
        assert_non_null(strstr(tn_last_error(), "the devices are cpu, cpu:0, cpu:1"));
        assert_int_equal(tn_set_default_device(names[i]), TN_ERROR_DEVICE);
        assert_current("cpu");
    }
    tn_value args = TN_LIST(F32S(TN_DIMS(2), 1, 2));
    assert_refused(tn_to_device(args, "cpu:2"), "tn_to_device: there is no device \"cpu:2\"");
    assert_refused(tn_to_device(args, NULL), "NULL");
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        assert_refused(tn_call(function_in_mode(FN(negate_nowhere), mode), args), "no device \"cpu:2\"");
        tn_function function = function_in_mode(FN(negate), mode);
        assert_value(tn_call(function, args), F32S(TN_DIMS(2), -1, -2), 0);
        tn_scope scope = tn_open_device("abacus");
        tn_close(tn_open_device("slate"));
        assert_null(tn_current_device());
        assert_refused(tn_call(function, args), "tn_open_device: there is no device \"abacus\"");
        tn_close(scope);
    }
    assert_null(tn_device_of(tn_spec_of(ARG(0))));
    assert_null(tn_device_of(args));
}

TEST(a_program_runs_where_it_is_called_and_not_where_it_was_read) {
    const char *text = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n"
                       "  %y = stablehlo.negate %x : tensor<f32>\n  return %y : tensor<f32>\n}";
    tn_scope scope = tn_open_device("cpu:0");
    tn_function program = tn_stablehlo_parse(text);
    tn_set_device("cpu:1");
    assert_string_equal(tn_device_of(tn_at(tn_call(program, F32S(TN_DIMS(), 1)), 0)), "cpu:1");
    tn_close(scope);
}

static int threads_at(int index, const char *name) {
    tn_device_info info = {.size = sizeof info};
    assert_int_equal(tn_device_info_of(index, &info), TN_OK);
    assert_string_equal(info.name, name);
    assert_string_equal(info.kind, "cpu");
    return info.threads;
}

TEST(the_cores_are_divided_among_the_devices) {
    assert_int_equal(tn_set_cpu_devices(3), TN_OK);
    assert_int_equal(threads_at(0, "cpu"), 4);
    assert_int_equal(threads_at(1, "cpu:0"), 2);
    assert_int_equal(threads_at(3, "cpu:2"), 1);
    assert_int_equal(tn_set_cpu_devices(TN_MAX_DEVICES), TN_OK);
    assert_int_equal(threads_at(TN_MAX_DEVICES, "cpu:63"), 1);
    assert_int_equal(tn_set_cpu_devices(TN_MAX_DEVICES + 1), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_set_cpu_devices(2), TN_OK);
    tn_device_info info = {.size = sizeof info};
    assert_int_equal(tn_device_info_of(tn_device_count(), &info), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_device_info_of(-1, &info), TN_ERROR_ARGUMENT);
}

typedef struct {
    const char *device; /* NULL to set none */
    pthread_barrier_t *together;
    tn_function shared;
    bool was_right;
} Visitor;

static void *visit(void *argument) {
    Visitor *visitor = argument;
    const char *expected = visitor->device ? visitor->device : "cpu";
    visitor->was_right = strcmp(tn_current_device(), "cpu") == 0;
    tn_scope scope = visitor->device ? tn_open_device(visitor->device) : tn_open();
    pthread_barrier_wait(visitor->together);
    for (int i = 0; i < 5; i++) {
        tn_value x = tn_full(TN_F32, TN_DIMS(1 << 18), i), negated = tn_call(visitor->shared, TN_LIST(x));
        visitor->was_right &= strcmp(tn_device_of(x), expected) == 0 && strcmp(tn_device_of(negated), expected) == 0 &&
                              tn_item(tn_mean(negated, TN_ALL_AXES)) == -i;
    }
    pthread_barrier_wait(visitor->together);
    tn_close(scope);
    return NULL;
}

TEST(threads_do_not_see_each_others_scopes) {
    pthread_barrier_t together;
    tn_function shared = {tn_keep(tn_jit(FN(negate), NULL).handle)};
    Visitor visitors[] = {{"cpu:0", &together, shared}, {"cpu:1", &together, shared}, {NULL, &together, shared}};
    pthread_t threads[COUNT_OF(visitors)];
    pthread_barrier_init(&together, NULL, COUNT_OF(visitors));
    tn_scope scope = tn_open_device("cpu:1");
    for (int i = 0; i < COUNT_OF(visitors); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, visit, &visitors[i]), 0);
    for (int i = 0; i < COUNT_OF(visitors); i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < COUNT_OF(visitors); i++) assert_true(visitors[i].was_right);
    assert_current("cpu:1");
    tn_close(scope);
    tn_release(shared.handle);
    pthread_barrier_destroy(&together);
}

static void meet(void *everyone, int64_t task, int worker) {
    (void)task, (void)worker;
    pthread_barrier_wait(everyone);
}

static pthread_barrier_t four_threads;

static void *work_on(void *device) {
    tn_scope scope = tn_open_device(device);
    tnk_parallel(pool_workers(pool_threads()), 2, meet, &four_threads);
    tn_close(scope);
    return NULL;
}

/* The barrier opens only if both devices have both of their threads at work. */
TEST(devices_work_at_the_same_time_on_threads_of_their_own) {
    static char first[] = "cpu:0", second[] = "cpu:1";
    pthread_t thread;
    assert_int_equal(pthread_barrier_init(&four_threads, NULL, 4), 0);
    assert_int_equal(pthread_create(&thread, NULL, work_on, first), 0);
    work_on(second);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_barrier_destroy(&four_threads);
}

int main(void) {
    tn_set_threads(4);
    tn_set_cpu_devices(2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scopes_nest_over_a_default),
        cmocka_unit_test(an_unknown_device_is_an_error_that_lists_the_known_ones),
        cmocka_unit_test(a_program_runs_where_it_is_called_and_not_where_it_was_read),
        cmocka_unit_test(the_cores_are_divided_among_the_devices),
        cmocka_unit_test(threads_do_not_see_each_others_scopes),
        cmocka_unit_test(devices_work_at_the_same_time_on_threads_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

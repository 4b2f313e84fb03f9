/* Finding and loading a plugin. A process loads only one, so the tests run in order. The build for
 * ThreadSanitizer runs them too, since it is the one without XLA. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "support/plugin.h"
#include "xla/mock_plugin.h"

static const char *const mock_path = MOCK_PLUGIN;

#define assert_fails(status, words)                                                                                    \
    (assert_int_not_equal(status, TN_OK), assert_non_null(strstr(tn_last_error(), words)))

static int is_plugin(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size, (void)data;
    return strstr(library->dlpi_name, "pjrt") != NULL;
}

CALLBACK(negated) { return tn_neg(args); }

TEST(work_on_the_cpu_loads_nothing) {
    tn_scope scope = tn_open_device("cpu:1");
    tn_set_sharding(TN_OPTIONS(tn_sharding, TN_SHARDING_TILED, .tiles = TN_INTS(2)));
    assert_in_every_mode(negated, NULL, F32S(TN_DIMS(2), 1, 2), F32S(TN_DIMS(2), -1, -2), 0);
    tn_close(scope);
    assert_false(dl_iterate_phdr(is_plugin, NULL));
}

TEST(without_a_plugin_the_error_says_how_to_get_one) {
    if (mock_path) skip();
    assert_refused(tn_call(jit_for_xla(FN(negated)), F32S(TN_DIMS(), 1)), "make xla");
    assert_fails(tn_set_device("gpu"), "make xla");
    assert_fails(tn_load_plugin(NULL), "make xla");
}

static MockPlugin *the_mock(void) {
    if (!mock_path || !plugin_is_at_hand()) skip();
    return dlsym(dlopen(mock_path, RTLD_NOW), "mock_plugin");
}

static tn_status load_with(tn_value client_options) {
    return tn_load_plugin_with(mock_path, TN_OPTIONS(tn_plugin_options, .client_options = client_options));
}

TEST(a_bad_plugin_or_option_is_refused_by_name) {
    the_mock()->minor_version = 56;
    assert_fails(tn_load_plugin(mock_path), "speaks PJRT 0.56, and Tenon needs 0.57");
    the_mock()->minor_version = 0;
    assert_fails(tn_load_plugin("/nowhere/plugin.so"), "/nowhere/plugin.so");
    assert_fails(tn_load_plugin("libm.so.6"), "no PJRT plugin");
    setenv("TENON_PJRT_PLUGIN", "/elsewhere/plugin.so", 1);
    assert_refused(tn_call(jit_for_xla(FN(negated)), F32S(TN_DIMS(), 1)), "/elsewhere/plugin.so");
    assert_int_equal(tn_device_count(), -1);
    assert_fails(tn_load_plugin_with(mock_path, TN_OPTIONS(tn_plugin_options, .cpu_devices = 65)), "cpu_devices is 65");
    assert_fails(load_with(TN_LIST(tn_int(1))), "must have names");
    assert_fails(load_with(TN_GROUP({"shape", tn_zeros(TN_F32, TN_DIMS(2, 2))})), "\"shape\" is f32[2, 2]");
    assert_fails(load_with(TN_GROUP({"cpu_speed", tn_int(1)})), "Unexpected option name: cpu_speed");
}

TEST(a_function_that_the_plugin_lacks_is_named) {
    the_mock()->lacks_names = true;
    assert_fails(tn_load_plugin(mock_path), "the plugin lacks PJRT_Client_PlatformName");
    the_mock()->lacks_names = false;
}

static void *load_while_pinned(void *cores_afterwards) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    tn_load_plugin(mock_path);
    sched_getaffinity(0, sizeof one, cores_afterwards);
    return NULL;
}

TEST(a_pinned_thread_starts_the_plugin_on_the_cores_of_the_process) {
    MockPlugin *plugin = the_mock();
    cpu_set_t all, afterwards;
    pthread_t thread;
    plugin->lacks_names = true; /* so that a later test can still load it */
    plugin->core_count = 0;
    assert_int_equal(pthread_create(&thread, NULL, load_while_pinned, &afterwards), 0);
    pthread_join(thread, NULL);
    plugin->lacks_names = false;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_int_equal(plugin->core_count, CPU_COUNT(&all));
    assert_int_equal(CPU_COUNT(&afterwards), 1);
}

TEST(a_plugin_for_a_gpu_gets_the_options_that_it_knows) {
    const MockPlugin *plugin = the_mock();
    assert_int_equal(load_with(TN_GROUP({"allocator", tn_static_text("bfc")}, {"memory_fraction", tn_scalar(0.5)},
                                        {"visible_devices", I32S(TN_DIMS(2), 0, 2)}, {"node_id", tn_static_int(3)},
                                        {"num_nodes", tn_int(4)}, {"staged", tn_bool(true)})),
                     TN_OK);
    assert_string_equal(plugin->options, "allocator='bfc' memory_fraction=0.50 visible_devices=0,2, node_id=3 "
                                         "num_nodes=4 staged=true preallocate=false ");
    tn_scope scope = tn_open_device("gpu");
    tn_value result = tn_close_with(scope, tn_neg(F32S(TN_DIMS(1), 1)));
    assert_string_equal(tn_device_of(result), "gpu:0");
    assert_value(result, F32S(TN_DIMS(1), -1), 0);
    assert_fails(tn_load_plugin(mock_path), "loaded already");
}

TEST(the_cache_keeps_the_512_operations_that_were_used_last) {
    MockPlugin *plugin = the_mock();
    tn_value x = tn_zeros(TN_F32, TN_DIMS(600));
    tn_scope scope = tn_open_device("gpu");
    int before = plugin->compiles;
    for (int i = 0; i < 600; i++) {
        assert_int_equal(tn_check(tn_slice_axis(x, 0, 1, 1, 0)), TN_OK);
        plugin->skips_compiles = true;
        assert_int_equal(tn_check(tn_slice_axis(x, i, i + 1, 1, 0)), TN_OK);
    }
    tn_close(scope);
    assert_int_equal(plugin->compiles - before, 600);
    assert_int_equal(plugin->live_executables, 512);
}

int main(void) {
    unsetenv("TENON_PJRT_PLUGIN");
    const struct CMUnitTest tests[] = {cmocka_unit_test(work_on_the_cpu_loads_nothing),
                                       cmocka_unit_test(without_a_plugin_the_error_says_how_to_get_one),
                                       cmocka_unit_test(a_bad_plugin_or_option_is_refused_by_name),
                                       cmocka_unit_test(a_function_that_the_plugin_lacks_is_named),
                                       cmocka_unit_test(a_pinned_thread_starts_the_plugin_on_the_cores_of_the_process),
                                       cmocka_unit_test(a_plugin_for_a_gpu_gets_the_options_that_it_knows),
                                       cmocka_unit_test(the_cache_keeps_the_512_operations_that_were_used_last)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

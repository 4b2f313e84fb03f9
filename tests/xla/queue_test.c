/* A GPU as the mock plugin plays one: found through Python, and doing its work only when something waits. The tests run
 * in order, since the first loads it. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "support/checkpoints.h"
#include "support/plugin.h"
#include "xla/mock_plugin.h"

static const char *const mock_path = MOCK_PLUGIN;
static MockPlugin *mock;

static void make_folders(int count, const char *const *names) {
    for (int i = 0; i < count; i++) assert_int_equal(mkdir(names[i], 0777), 0);
}

/* The folder's name would do harm in a shell. */
TEST(a_gpu_is_looked_for_in_the_active_python_environment) {
    char here[100];
    assert_non_null(getcwd(here, sizeof here));
    make_folders(8, (const char *[]){"$(a) b", "$(a) b/jax_plugins", "$(a) b/jax_plugins/xla_cuda13", "$(a) b/nvidia",
                                     "$(a) b/nvidia/cu13", "env;", "env;/bin", "env;/bin/python"});
    assert_int_equal(symlink(mock_path, "$(a) b/jax_plugins/xla_cuda13/xla_cuda_plugin.so"), 0);
    assert_int_equal(symlink("$(a) b/jax_plugins", "jax_plugins"), 0);
    setenv("VIRTUAL_ENV", "env;", 1);
    assert_status(tn_set_device("gpu"), TN_ERROR_DEVICE, "env;/bin/python cannot be started");

    /* A virtual environment with no packages, which must not take those of the working folder. */
    assert_int_equal(rmdir("env;/bin/python"), 0);
    assert_int_equal(symlink("/usr/bin/python3", "env;/bin/python"), 0);
    put_text_file("env;/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = false\n");
    unsetenv("PYTHONPATH");
    assert_status(tn_set_device("gpu:0"), TN_ERROR_DEVICE, "has none installed; run `pip install \"jax[cuda13]\"`");

    setenv("PYTHONPATH", phrase_of("%s/$(a) b", here).text, 1);
    tn_value x = tn_to_device(F32S(TN_DIMS(1), 2), "gpu");
    assert_string_equal(tn_device_of(x), "gpu:0");
    assert_value(tn_call(jit_for_xla(binary_function(tn_mul)), TN_LIST(x, x)), F32S(TN_DIMS(1), 4), 0);
    assert_string_equal(mock->cuda_folder, phrase_of("%s/$(a) b/jax_plugins/xla_cuda13/../../nvidia/cu13", here).text);
}

CALLBACK(squared_error) { return tn_sum(tn_square(tn_sub(ARG(0), ARG(1))), TN_ALL_AXES); }

/* ((params, optimiser's state), target) to the next of the first. */
CALLBACK(train_step) {
    tn_value params = tn_at(ARG(0), 0), grads = tn_call(tn_grad(FN(squared_error)), TN_LIST(params, ARG(1)));
    return tn_sgd(params, grads, tn_at(ARG(0), 1), tn_scalar(0.25));
}

static tn_function donating(tn_function function) {
    return tn_jit(function, TN_OPTIONS(tn_jit_options, TN_BACKEND_XLA, .donate = TN_INTS(0)));
}

/* Each step halves the distance to its target. Every target is freed, and its memory used again, before it is read. */
TEST(a_training_loop_waits_only_when_a_value_is_read) {
    enum { STEPS = 20, SIZE = 8192 };
    tn_function step = donating(FN(train_step));
    tn_value params = tn_zeros(TN_F32, TN_DIMS(SIZE)), model = TN_LIST(params, tn_sgd_init(params));
    model = tn_call(step, TN_LIST(model, params));
    assert_ok(tn_wait(model));
    MockPlugin before = *mock;
    float expected = 0;
    for (int i = 0; i < STEPS; i++) {
        tn_scope scope = tn_open();
        assert_ok(tn_update(&model, tn_call(step, TN_LIST(model, tn_full(TN_F32, TN_DIMS(SIZE), i)))));
        expected = (expected + (float)i) / 2;
        tn_close(scope);
    }
    assert_int_equal(mock->waits, before.waits);
    assert_int_equal(mock->downloads, before.downloads);
    assert_int_equal(mock->uploads - before.uploads, STEPS);
    assert_int_equal(mock->live_buffers, before.live_buffers);
    assert_int_equal(mock->live_events, before.live_events);
    float got[SIZE];
    assert_ok(tn_read(tn_at(model, 0), TN_F32, got, SIZE));
    assert_true(got[0] == expected && got[SIZE - 1] == expected);
    assert_int_equal(mock->waits - before.waits, 1);
    assert_int_equal(mock->donations - before.donations, STEPS * tn_length(tn_leaves(model)));
}

CALLBACK(doubled_and_none) { return TN_LIST(tn_add(ARG(0), ARG(0)), tn_slice_axis(ARG(0), 0, 0, 1, 0)); }

TEST(a_late_error_reaches_whoever_reads_what_depends_on_it) {
    tn_function twice = jit_for_xla(FN(doubled_and_none));
    tn_value x = F32S(TN_DIMS(1), 3), sound = tn_call(twice, TN_LIST(x));
    mock->fails_run = true;
    tn_value later = tn_call(twice, TN_LIST(tn_at(tn_call(twice, TN_LIST(x)), 0)));
    assert_ok(tn_check(later));
    assert_status(tn_read(tn_at(later, 0), TN_F32, &(float){0}, 1), TN_ERROR_MEMORY, "Out of memory");
    assert_status(tn_wait(later), TN_ERROR_MEMORY, "Out of memory");
    assert_refused(tn_neg(tn_at(later, 1)), "Out of memory");
    assert_value(tn_at(sound, 0), F32S(TN_DIMS(1), 6), 0);
}

TEST(a_copy_that_failed_is_sent_again) {
    tn_function twice = jit_for_xla(FN(doubled_and_none));
    tn_value x = F32S(TN_DIMS(1), 3);
    mock->fails_upload = true;
    assert_status(tn_wait(tn_call(twice, TN_LIST(x))), TN_ERROR_MEMORY, "Out of memory");
    int uploads = mock->uploads;
    for (int i = 0; i < 3; i++) assert_value(tn_at(tn_call(twice, TN_LIST(x)), 0), F32S(TN_DIMS(1), 6), 0);
    assert_int_equal(mock->uploads - uploads, 1);
}

TEST(a_call_that_does_not_start_leaves_its_donors_whole) {
    tn_function twice = donating(FN(doubled_and_none));
    tn_value x = tn_at(tn_call(twice, TN_LIST(F32S(TN_DIMS(1), 3))), 0);
    mock->refuses_run = true;
    assert_refused(tn_call(twice, TN_LIST(x)), "Out of memory");
    assert_value(x, F32S(TN_DIMS(1), 6), 0);
}

/* The mock fails the process if this work is still queued at its end. */
TEST(work_may_be_left_for_the_exit) {
    int waits = mock->waits;
    assert_ok(tn_check(tn_call(jit_for_xla(FN(doubled_and_none)), TN_LIST(F32S(TN_DIMS(1), 3)))));
    assert_int_equal(mock->waits, waits);
}

int main(void) {
    unsetenv("TENON_PJRT_PLUGIN");
    if (!mock_path || !plugin_is_at_hand()) return EXIT_SKIPPED;
    mock = dlsym(dlopen(mock_path, RTLD_NOW), "mock_plugin");
    const struct CMUnitTest tests[] = {
        in_scratch_folder(a_gpu_is_looked_for_in_the_active_python_environment),
        in_scratch_folder(a_training_loop_waits_only_when_a_value_is_read),
        in_scratch_folder(a_late_error_reaches_whoever_reads_what_depends_on_it),
        in_scratch_folder(a_copy_that_failed_is_sent_again),
        in_scratch_folder(a_call_that_does_not_start_leaves_its_donors_whole),
        in_scratch_folder(work_may_be_left_for_the_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

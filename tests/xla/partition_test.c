/* Tiled functions on several devices of the plugin. XLA's dumps of its optimised programs show what it did. */
#include <glob.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "support/plugin.h"

static char dump_folder[] = "/tmp/tenon-dumps-XXXXXX";

/* The optimised programs that were dumped since the last call, as one static text. Empties the folder. */
static tn_value take_dumps(void) {
    glob_t found = {0};
    Text text = {0};
    glob(phrase_of("%s/*", dump_folder).text, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = strstr(found.gl_pathv[i], "after_optimizations.txt") ? fopen(found.gl_pathv[i], "r") : NULL;
        for (char line[512]; file && fgets(line, sizeof line, file);) text_add(&text, line);
        if (file) fclose(file);
        unlink(found.gl_pathv[i]);
    }
    globfree(&found);
    tn_value dumps = tn_static_text(text_string(&text));
    text_free(&text);
    return dumps;
}

static void set_tiles(tn_ints tiles, tn_ints devices) {
    assert_int_equal(tn_set_sharding(TN_OPTIONS(tn_sharding, TN_SHARDING_TILED, NULL, tiles, devices)), TN_OK);
}

static tn_value small_numbers(tn_ints dims) { return tn_sin(counting_tensor(dims)); }

static void check_against_the_cpu(tn_function function, tn_value args) {
    take_dumps();
    assert_value(tn_call(jit_for_xla(function), args), tn_call(function, args), 1e-5);
}

/* The rows of the batch are split. */
CALLBACK(loss) {
    tn_scope scope = tn_open();
    set_tiles(TN_INTS(2, 1), TN_INTS());
    return tn_sum(tn_close_with(scope, tn_tanh(tn_matmul(ARG(1), ARG(0)))), TN_ALL_AXES);
}

static tn_value loss_arguments(void) { return TN_LIST(small_numbers(TN_DIMS(6, 5)), small_numbers(TN_DIMS(14, 6))); }

TEST(each_device_computes_its_own_rows) {
    need_plugin_devices(2);
    check_against_the_cpu(FN(loss), loss_arguments());
    tn_value program = take_dumps();
    assert_int_equal(count_in_text(program, "num_partitions=2"), 1);
    assert_true(count_in_text(program, "f32[7,5]") && count_in_text(program, "all-reduce"));
    assert_int_equal(count_in_text(program, "f32[14,5]"), 0);
}

TEST(so_does_the_backward_pass) {
    need_plugin_devices(2);
    check_against_the_cpu(tn_grad(FN(loss)), loss_arguments());
    tn_value program = take_dumps();
    assert_true(count_in_text(program, "f32[7,5]") && count_in_text(program, "all-reduce"));
}

TEST(so_does_a_program_that_was_read_from_text) {
    need_plugin_devices(2);
    tn_value args = loss_arguments();
    check_against_the_cpu(tn_stablehlo_parse(tn_static_text_of(tn_stablehlo_text(FN(loss), args))), args);
    assert_int_equal(count_in_text(take_dumps(), "num_partitions=2"), 1);
}

CALLBACK(halved) { return tn_mul(tn_roll(ARG(1), 1, 0), tn_scalar(0.5)); }

/* The tiles divide neither size, and meet loops, sorts and reducers. */
CALLBACK(medley) {
    set_tiles(TN_INTS(2, 2), TN_INTS(3, 1, 0, 2));
    tn_value x = tn_fori(tn_int(0), tn_int(3), FN(halved), tn_erf(args));
    set_tiles(TN_INTS(1, 2), TN_INTS(1, 0));
    x = tn_cumsum(tn_sort(x, 1), 0);
    assert_int_equal(tn_set_sharding(TN_OPTIONS(tn_sharding, TN_SHARDING_REPLICATED)), TN_OK);
    return TN_LIST(tn_softmax(x, 1), tn_argmax(x, 0));
}

TEST(shardings_of_different_sizes_work_together) {
    need_plugin_devices(4);
    check_against_the_cpu(FN(medley), small_numbers(TN_DIMS(5, 7)));
    assert_int_equal(count_in_text(take_dumps(), "num_partitions=4"), 1);
}

CALLBACK(tiled_increment) {
    set_tiles(TN_INTS(*(int *)data), TN_INTS());
    return tn_add(ARG(0), tn_scalar(1));
}

typedef struct {
    tn_function step;
    tn_value start;
    const char *device, *ended_on;
    double sum;
} Worker;

static void *count_up(void *data) {
    Worker *worker = data;
    tn_scope scope = tn_open_device(worker->device);
    tn_value x = worker->start;
    for (int i = 0; i < 20; i++) x = tn_call(worker->step, TN_LIST(x));
    worker->ended_on = tn_device_of(x);
    tn_set_device("cpu");
    worker->sum = tn_item(tn_sum(x, TN_ALL_AXES));
    tn_close(scope);
    return NULL;
}

/* Each thread's partitions start at its own device, so the two launch in opposite orders. */
TEST(threads_can_run_partitioned_functions_on_the_same_devices) {
    need_plugin_devices(4);
    int tile_count = 4;
    tn_function step = tn_jit(tn_fn(tiled_increment, &tile_count), TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0)));
    tn_value start = counting_tensor(TN_DIMS(8));
    Worker workers[] = {{step, start, plugin_device(0)}, {step, start, plugin_device(3)}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) assert_int_equal(pthread_create(&threads[i], NULL, count_up, &workers[i]), 0);
    for (int i = 0; i < 2; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < 2; i++) {
        assert_true(workers[i].sum == 28 + 8 * 20);
        assert_string_equal(workers[i].ended_on, workers[i].device);
    }
}

TEST(too_many_tiles_are_an_error) {
    tn_function function = jit_for_xla(tn_fn(tiled_increment, &(int){61}));
    assert_refused(tn_call(function, TN_LIST(counting_tensor(TN_DIMS(8)))), "need 61 devices");
}

int main(void) {
    if (!plugin_is_at_hand()) return EXIT_SKIPPED;
    if (!mkdtemp(dump_folder) || setenv("XLA_FLAGS", phrase_of("--xla_dump_to=%s", dump_folder).text, 1)) return 1;
    if (tn_load_plugin_with(NULL, TN_OPTIONS(tn_plugin_options, .cpu_devices = 4))) return puts(tn_last_error()), 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_device_computes_its_own_rows),
                                       cmocka_unit_test(so_does_the_backward_pass),
                                       cmocka_unit_test(so_does_a_program_that_was_read_from_text),
                                       cmocka_unit_test(shardings_of_different_sizes_work_together),
                                       cmocka_unit_test(threads_can_run_partitioned_functions_on_the_same_devices),
                                       cmocka_unit_test(too_many_tiles_are_an_error)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    take_dumps();
    rmdir(dump_folder);
    return failures;
}

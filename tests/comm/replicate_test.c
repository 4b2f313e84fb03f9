/* tn_replicate, on three CPU devices. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "comm/scalars.h"

#define OPTIONS(...) TN_OPTIONS(tn_replicate_options, __VA_ARGS__)
#define INTERPRETED TN_OPTIONS(tn_jit_options, .backend = TN_BACKEND_INTERPRETER)

static tn_function replicated(tn_callback *callback) {
    return tn_replicate_with(FN(callback), OPTIONS(.jit = INTERPRETED));
}

CALLBACK(share_of_total) { return tn_div(args, tn_cross_replica_sum(args)); }

TEST(each_replica_gets_its_row_and_the_results_are_stacked) {
    tn_function function = tn_replicate(FN(share_of_total));
    tn_value rows = F32S(TN_DIMS(2, 2), 1, 2, 3, 2), shares = F32S(TN_DIMS(2, 2), 0.25f, 0.5f, 0.75f, 0.5f);
    assert_function_in_every_mode(function, rows, shares, 0);
    assert_value(tn_call(function, F32S(TN_DIMS(3), 1, 1, 2)), F32S(TN_DIMS(3), 0.25f, 0.25f, 0.5f), 0);
    assert_value(tn_call(function, F32S(TN_DIMS(1), 5)), F32S(TN_DIMS(1), 1), 0);
    assert_value(tn_call(tn_vmap(function), rows), F32S(TN_DIMS(2, 2), 1 / 3.0f, 2 / 3.0f, 0.6f, 0.4f), 0);
    tn_jit_stats stats = {sizeof stats};
    assert_int_equal(tn_jit_stats_of(function, &stats), TN_OK);
    assert_int_equal(stats.traces, 4);
    assert_int_equal(stats.backend, TN_BACKEND_NATIVE);
}

CALLBACK(offset_columns) {
    tn_value column = tn_add(tn_mul(ARG(0), ARG(1)), *(tn_value *)data);
    return TN_GROUP({"columns", column}, {"first", column}, {"id", tn_replica_id()},
                    {"count", tn_int(tn_replica_count())});
}

TEST(axes_say_what_is_split_and_what_is_stacked) {
    tn_value captured = I32S(TN_DIMS(2), 100, 200);
    tn_function function = tn_replicate_with(
        tn_fn(offset_columns, &captured),
        OPTIONS(.in_axes = TN_AXES(-1, TN_NOT_MAPPED), .out_axes = TN_AXES(1, TN_NOT_MAPPED, 0, TN_NOT_MAPPED)));
    assert_value(tn_call(function, TN_LIST(I32S(TN_DIMS(2, 3), 1, 2, 3, 4, 5, 6), tn_int(2))),
                 TN_GROUP({"columns", I32S(TN_DIMS(2, 3), 102, 104, 106, 208, 210, 212)},
                          {"first", I32S(TN_DIMS(2), 102, 208)}, {"id", I32S(TN_DIMS(3), 0, 1, 2)}, {"count", I32(3)}),
                 0);
}

CALLBACK(loss) { return tn_mean(tn_square(tn_tanh(tn_matmul(ARG(1), ARG(0)))), TN_ALL_AXES); }

CALLBACK(descend) {
    tn_value gradient = tn_cross_replica_mean(tn_call(tn_jit(tn_grad(FN(loss)), NULL), args));
    return tn_sub(ARG(0), gradient);
}

/* The weights are large enough to be summed in parts. */
TEST(replicas_take_the_steps_of_one_with_the_whole_batch) {
    tn_value batch = tn_random_normal(tn_key(1), TN_F32, TN_DIMS(12, 200)),
             parts = tn_reshape(batch, TN_DIMS(3, 4, 200));
    tn_value alone = tn_mul(tn_random_normal(tn_key(2), TN_F32, TN_DIMS(200, 101)), tn_scalar(0.1)), together = alone;
    tn_function step = tn_replicate_with(FN(descend), OPTIONS(.in_axes = TN_AXES(TN_NOT_MAPPED, 0)));
    for (int i = 0; i < 5; i++) {
        tn_value each = tn_call(step, TN_LIST(together, parts));
        together = tn_index(each, 0, 0);
        assert_value(tn_index(each, 2, 0), together, 0);
        alone = tn_sub(alone, tn_call(tn_grad(FN(loss)), TN_LIST(alone, batch)));
    }
    assert_value(together, alone, 1e-6);
}

TEST(replicas_run_on_the_devices_of_a_plugin) {
    tn_scope scope = tn_open();
    bool has_two = tn_set_device("xla:1") == TN_OK;
    tn_close(scope);
    if (!has_two) skip();
    tn_function function =
        tn_replicate_with(FN(share_of_total), OPTIONS(.jit = TN_OPTIONS(tn_jit_options, .backend = TN_BACKEND_XLA)));
    assert_value(tn_call(function, F32S(TN_DIMS(2), 1, 3)), F32S(TN_DIMS(2), 0.25f, 0.75f), 0);
    tn_jit_stats stats = {sizeof stats};
    assert_int_equal(tn_jit_stats_of(function, &stats), TN_OK);
    assert_int_equal(stats.backend, TN_BACKEND_XLA);
    function =
        tn_replicate_with(FN(share_of_total), OPTIONS(.count = 2, .devices = (const char *[]){"xla:1", "cpu:0"}));
    assert_value(tn_call(function, F32S(TN_DIMS(2), 1, 3)), F32S(TN_DIMS(2), 0.25f, 0.75f), 0);
}

static pthread_t caller;

CALLBACK(look_around) {
    if (!pthread_equal(pthread_self(), caller)) return tn_error("on another thread");
    if (!tn_check(tn_cross_replica_sum(args))) return tn_error("took part in a sum");
    return tn_add(args, I32S(TN_DIMS(2), (int)tn_item(tn_replica_id()), tn_current_device()[4] - '0'));
}

CALLBACK(ask_the_host) { return tn_host_compute("look", args, args); }

TEST(host_callbacks_run_on_the_calling_thread_as_their_replica) {
    caller = pthread_self();
    tn_register_host_callback("look", FN(look_around));
    tn_function function =
        tn_replicate_with(FN(ask_the_host), OPTIONS(.count = 2, .devices = (const char *[]){"cpu:2", "cpu:0"}));
    assert_value(tn_call(function, I32S(TN_DIMS(2, 2), 10, 20, 30, 40)), I32S(TN_DIMS(2, 2), 10, 22, 31, 40), 0);
    tn_function nested = tn_replicate(replicated(ask_the_host));
    assert_value(tn_call(nested, tn_zeros(TN_I32, TN_DIMS(2, 2, 2))), I32S(TN_DIMS(2, 2, 2), 0, 0, 1, 1, 0, 0, 1, 1),
                 0);
    tn_unregister("look");
}

static tn_feed feed;
static tn_channel channel;

CALLBACK(total_of_feeds) { return tn_outfeed(feed, tn_add(tn_cross_replica_sum(tn_infeed(feed, I32_SPEC)), args)); }

#define REPLICA(number) TN_OPTIONS(tn_transfer_options, .replica = (number))

TEST(each_replica_has_its_own_queues_in_a_feed) {
    feed = tn_feed_open(NULL);
    tn_feed_put_with(feed, I32(20), REPLICA(1));
    tn_feed_put_with(feed, I32(10), REPLICA(0));
    assert_value(tn_call(replicated(total_of_feeds), I32S(TN_DIMS(2), 1, 2)), I32S(TN_DIMS(2), 31, 32), 0);
    assert_value(tn_feed_take_with(feed, I32_SPEC, REPLICA(1)), I32(32), 0);
    assert_value(tn_feed_take(feed, I32_SPEC), I32(31), 0);
}

CALLBACK(idle) { return args; }
CALLBACK(sum) { return tn_cross_replica_sum(args); }
CALLBACK(give) { return tn_send(channel, args); }
CALLBACK(get) { return tn_recv(channel, args); }
CALLBACK(wait_for_host) { return tn_infeed(feed, args); }
CALLBACK(refuse) { return tn_error("not today"); }
CALLBACK(call_refusing_host) { return tn_host_compute("refuse", args, args); }

enum { IDLE, SUM, GIVE, GET, WAIT_FOR_HOST, FAIL };

CALLBACK(play_role) {
    tn_function roles[] = {FN(idle), FN(sum), FN(give), FN(get), FN(wait_for_host), FN(call_refusing_host)};
    return tn_switch(args, COUNT_OF(roles), roles, tn_add(tn_replica_id(), tn_int(10)));
}

static tn_value play(tn_function function, int first, int second, int third) {
    feed = tn_feed_open("roles");
    channel = tn_channel_open(1);
    tn_value result = tn_call(function, I32S(TN_DIMS(3), first, second, third));
    tn_release(feed.handle);
    tn_release(channel.handle);
    return result;
}

TEST(a_wait_that_cannot_end_is_an_error_and_the_function_works_again) {
    tn_register_host_callback("refuse", FN(refuse));
    const tn_function functions[] = {replicated(play_role), tn_replicate(FN(play_role))};
    for (int round = 0; round < 20; round++) {
        tn_function function = functions[round % 2];
        assert_refused(play(function, SUM, SUM, IDLE), "but replica 2 has ended");
        assert_refused(play(function, SUM, FAIL, SUM), "replica 1 on cpu:1: not today");
        assert_refused(play(function, GET, WAIT_FOR_HOST, FAIL), "not today");
        assert_refused(play(function, IDLE, GET, IDLE), "channel 1 is empty, and every other replica has ended");
        assert_refused(play(function, GET, GIVE, GET), "channel 1 is empty");
        assert_int_equal(tn_check(play(function, SUM, GET, SUM)), TN_ERROR_DEVICE);
        assert_value(play(function, GET, IDLE, GIVE), I32S(TN_DIMS(3), 12, 11, 12), 0);
        assert_value(play(function, SUM, SUM, SUM), I32S(TN_DIMS(3), 33, 33, 33), 0);
    }
    tn_unregister("refuse");
}

static void *call_often(void *function) {
    for (int i = 0; i < 100; i++)
        if (tn_item(tn_index(tn_call(*(tn_function *)function, I32S(TN_DIMS(2), i, 1)), 1, 0)) != i + 1)
            return function;
    return NULL;
}

TEST(threads_call_one_function_at_once) {
    tn_function function = tn_replicate(FN(sum));
    pthread_t threads[3];
    for (int i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, call_often, &function), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        assert_null(wrong);
    }
}

TEST(replicas_round_as_their_caller_does) {
    tn_function function = replicated(sum);
    tn_value parts = F32S(TN_DIMS(2), 1, 0x1p-30f);
    assert_value(tn_call(function, parts), F32S(TN_DIMS(2), 1, 1), 0);
    fesetround(FE_UPWARD);
    tn_value upward = tn_call(function, parts);
    fesetround(FE_TONEAREST);
    assert_value(upward, F32S(TN_DIMS(2), 1 + 0x1p-23f, 1 + 0x1p-23f), 0);
}

TEST(a_forked_child_starts_threads_of_its_own) {
#ifdef TENON_SANITIZED
    skip(); /* sanitizers do not follow threads that start after a fork */
#endif
    if (is_emulated()) skip();
    tn_function function = replicated(sum);
    assert_null(call_often(&function));
    pid_t child = fork();
    if (!child) _exit(call_often(&function) != NULL);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

CALLBACK(a_bit_of_everything) {
    tn_value largest = tn_all_reduce(binary_function(tn_logaddexp), tn_all_gather(tn_cross_replica_mean(args), 1));
    return tn_outfeed(feed, tn_recv(channel, tn_send(channel, largest)));
}

static tn_value use_everything(tn_value args) {
    feed = tn_feed_open(NULL);
    channel = tn_channel_open(0);
    tn_value result = tn_call(replicated(a_bit_of_everything), args);
    return tn_check(result)
               ? result
               : tn_feed_take_with(feed, tn_none(), TN_OPTIONS(tn_transfer_options, .order = TN_AXES(1, 0)));
}

TEST(any_allocation_can_fail_without_a_leak_or_a_hang) {
    tn_value args = tn_zeros(TN_F32, TN_DIMS(2, 2, 1));
    for (int64_t fail_at = 1;; fail_at++) {
        MemoryWatch watch = {.fail_at = fail_at};
        memory_watch = &watch;
        tn_scope scope = tn_open();
        tn_status status = tn_check(use_everything(args));
        tn_close(scope);
        memory_watch = NULL;
        assert_int_equal(watch.live_blocks, 0);
        if (status != TN_OK) assert_non_null(strstr(tn_last_error(), "out of memory"));
        if (watch.attempts < fail_at) break;
    }
    assert_value(use_everything(args), tn_full(TN_F32, TN_DIMS(2, 2), log(2)), 1e-6);
}

CALLBACK(total) { return tn_sum(tn_call(replicated(sum), args), TN_ALL_AXES); }

CALLBACK(read_own_number) { return tn_scalar(tn_item(tn_replica_id())); }

TEST(bad_requests_are_refused) {
    tn_value two = tn_ones(TN_F32, TN_DIMS(2));
    assert_refused(tn_call(replicated(sum), tn_ones(TN_F32, TN_DIMS(4))), "4 replicas need as many devices");
    assert_refused(tn_call(replicated(sum), tn_ones(TN_F32, TN_DIMS(0))), "one element for each");
    assert_refused(tn_call(replicated(sum), TN_LIST(two, tn_ones(TN_F32, TN_DIMS(3)))),
                   "f32[3] must have one element for each of 2");
    assert_refused(tn_call(replicated(sum), F32(1)), "f32[] has no axis 0");
    assert_refused(tn_call(tn_replicate_with(FN(sum), OPTIONS(.out_axes = TN_AXES(1))), two), "check out_axes");
    assert_refused(tn_call(replicated(refuse), two), "not today");
    assert_refused(tn_call(replicated(read_own_number), two), "depends on replica_id");
    assert_refused(tn_call(tn_grad(FN(total)), two), "tn_replicate: a call to the host has no derivative");
    assert_refused(tn_replicate_with(FN(sum), OPTIONS(.count = 65)).handle, "from 1 to 64");
    assert_refused(tn_replicate_with(FN(sum), OPTIONS(.count = 1, .devices = (const char *[]){"abacus"})).handle,
                   "abacus");
    assert_refused(tn_replicate_with(FN(sum), OPTIONS(.jit = TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0)))).handle,
                   "donated");
    assert_refused(tn_replicate((tn_function){two}).handle, "expected a function");
    assert_int_equal(tn_replica_count(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_replica_gets_its_row_and_the_results_are_stacked),
        cmocka_unit_test(axes_say_what_is_split_and_what_is_stacked),
        cmocka_unit_test(replicas_take_the_steps_of_one_with_the_whole_batch),
        cmocka_unit_test(replicas_run_on_the_devices_of_a_plugin),
        cmocka_unit_test(host_callbacks_run_on_the_calling_thread_as_their_replica),
        cmocka_unit_test(each_replica_has_its_own_queues_in_a_feed),
        cmocka_unit_test(a_wait_that_cannot_end_is_an_error_and_the_function_works_again),
        cmocka_unit_test(threads_call_one_function_at_once),
        cmocka_unit_test(replicas_round_as_their_caller_does),
        cmocka_unit_test(a_forked_child_starts_threads_of_its_own),
        cmocka_unit_test(any_allocation_can_fail_without_a_leak_or_a_hang),
        cmocka_unit_test(bad_requests_are_refused),
    };
    tn_set_cpu_devices(3);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

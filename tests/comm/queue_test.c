/* Feeds and channels, with the other end on a second thread. */
#include <pthread.h>
#include <string.h>

#include "comm/scalars.h"

static tn_feed feed;
static tn_channel there, back;

static struct {
    pthread_t thread;
    tn_function function;
    tn_value result;
} other;

static void *run_other(void *unused) {
    other.result = tn_keep(tn_call(other.function, TN_LIST()));
    return unused;
}

static void start_other(tn_function function) {
    other.function = function;
    assert_int_equal(pthread_create(&other.thread, NULL, run_other, NULL), 0);
}

static tn_value other_result(void) {
    pthread_join(other.thread, NULL);
    return adopted(other.result);
}

static tn_value call_in_mode(tn_callback *callback, Mode mode) {
    return tn_call(function_in_mode(FN(callback), mode), TN_LIST());
}

CALLBACK(host_says_so) { return tn_infeed(feed, tn_spec(TN_BOOL, TN_DIMS())); }

CALLBACK(add_next) { return tn_outfeed(feed, tn_add(args, tn_infeed(feed, I32_SPEC))); }

CALLBACK(running_total) { return tn_while(FN(host_says_so), FN(add_next), I32(1)); }

/* Sends each total back, so neither side can run ahead. */
CALLBACK(double_five_times) {
    tn_value total = tn_int(1);
    for (int step = 0; step < 5; step++) {
        tn_feed_put(feed, tn_bool(true));
        tn_feed_put(feed, total);
        total = tn_feed_take(feed, I32_SPEC);
    }
    tn_feed_put(feed, tn_bool(false));
    return total;
}

static void assert_served(tn_function program) {
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        start_other(FN(double_five_times));
        assert_value(tn_leaves(tn_call(function_in_mode(program, mode), TN_LIST())), TN_LIST(I32(32)), 0);
        assert_value(other_result(), I32(32), 0);
    }
}

TEST(a_host_thread_serves_a_running_loop) {
    feed = tn_feed_open(NULL);
    assert_served(FN(running_total));
    tn_builder builder = tn_builder_open("total");
    assert_served(tn_builder_build(builder, running_total(TN_LIST(), NULL)));
}

CALLBACK(add_in_a_call) { return tn_named_call("add", FN(add_next), args); }

CALLBACK(add_in_a_branch) { return tn_cond(tn_gt(args, tn_int(0)), FN(add_in_a_call), FN(add_next), args); }

CALLBACK(nested_total) { return tn_while(FN(host_says_so), FN(add_in_a_branch), I32(1)); }

TEST(feeds_are_written_and_read_as_stablehlo_with_tokens) {
    feed = tn_feed_open("a \"quoted\" name");
    tn_value text = tn_stablehlo_text(FN(nested_total), TN_LIST());
    assert_int_equal(count_in_text(text, "after_all"), 1);
    /* Two infeeds, the loop, the case, the call and its function. */
    assert_int_equal(count_in_text(text, "-> (tensor<i32>, !stablehlo.token)"), 6);
    assert_served(tn_stablehlo_parse(tn_static_text_of(text)));
}

#define TOKEN "!stablehlo.token"

TEST(a_program_from_text_uses_the_nameless_feed_and_numbered_channels) {
    tn_function program = tn_stablehlo_parse(
        "func.func @main() {\n"
        "  %t = stablehlo.create_token : " TOKEN "\n"
        "  %a:3 = \"stablehlo.infeed\"(%t) {layout = [[], []]} : (" TOKEN ") -> (tensor<i32>, tensor<i32>, " TOKEN ")\n"
        "  %b:2 = \"stablehlo.recv\"(%a#2) {channel_handle = #stablehlo.channel_handle<handle = 7, type = 3>,\n"
        "      is_host_transfer = true} : (" TOKEN ") -> (tensor<i32>, " TOKEN ")\n"
        "  %c = \"stablehlo.outfeed\"(%b#0, %a#1, %b#1) {outfeed_config = \"\"}\n"
        "      : (tensor<i32>, tensor<i32>, " TOKEN ") -> " TOKEN "\n"
        "  return\n}");
    assert_refused(tn_call(program, TN_LIST()), "the feed \"\" is not open; call tn_feed_open");
    feed = tn_feed_open("");
    tn_feed_put(feed, TN_GROUP({"x", tn_int(1)}, {"y", tn_int(2)}));
    tn_send(tn_channel_open(7), I32(3));
    assert_value(tn_call(program, TN_LIST()), TN_LIST(), 0);
    assert_value(tn_feed_take(feed, tn_none()), TN_LIST(I32(3), I32(2)), 0);
}

CALLBACK(echo) { return tn_outfeed(feed, tn_infeed(feed, args)); }

#define ORDER(...) TN_OPTIONS(tn_transfer_options, .order = TN_AXES(__VA_ARGS__))

TEST(the_host_chooses_the_order_of_the_axes) {
    feed = tn_feed_open(NULL);
    /* The element at [i, j, k] is ijk in digits. */
    tn_value second = I32S(TN_DIMS(2), 1, 2);
    tn_value ijk = TN_LIST(I32S(TN_DIMS(2, 2, 3), 111, 112, 113, 121, 122, 123, 211, 212, 213, 221, 222, 223), second);
    tn_value kij = TN_LIST(I32S(TN_DIMS(3, 2, 2), 111, 121, 211, 221, 112, 122, 212, 222, 113, 123, 213, 223), second);
    tn_value jki = TN_LIST(I32S(TN_DIMS(2, 3, 2), 111, 211, 112, 212, 113, 213, 121, 221, 122, 222, 123, 223), second);
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        assert_int_equal(tn_feed_put_with(feed, kij, ORDER(2, 0, 1, 0)), TN_OK);
        assert_value(tn_call(function_in_mode(FN(echo), mode), ijk), ijk, 0);
        assert_value(tn_feed_take_with(feed, ijk, ORDER(1, 2, 0, 0)), jki, 0);
    }
    assert_int_equal(tn_feed_put_with(tn_feed_open(NULL), kij, ORDER(2, 0, 1)), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_feed_put_with(tn_feed_open(NULL), kij, ORDER(2, 0, 0, 0)), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_feed_put_with(tn_feed_open(NULL), kij, ORDER(2, 0, 1, 0, 0)), TN_ERROR_ARGUMENT);
}

TEST(members_match_by_name) {
    feed = tn_feed_open(NULL);
    tn_feed_put(feed, TN_GROUP({"b", I32(2)}, {"a", tn_scalar(1)}));
    tn_value expected = TN_GROUP({"a", F64S(TN_DIMS(), 1)}, {"b", I32(2)});
    assert_value(tn_call(tn_jit(FN(echo), NULL), expected), expected, 0);
    assert_value(tn_feed_take(feed, tn_none()), expected, 0);
}

CALLBACK(ask) {
    tn_send(there, ARG(1));
    return tn_recv(back, I32_SPEC);
}

CALLBACK(ask_four_times) { return tn_fori(tn_int(0), tn_int(4), FN(ask), I32(1)); }

CALLBACK(answer) { return tn_send(back, tn_add(tn_mul(tn_recv(there, I32_SPEC), tn_int(10)), ARG(0))); }

CALLBACK(answer_four_times) { return tn_fori(tn_int(0), tn_int(4), FN(answer), I32(0)); }

static tn_function through_text(tn_callback *callback) {
    return tn_stablehlo_parse(tn_static_text_of(tn_stablehlo_text(FN(callback), TN_LIST())));
}

TEST(two_computations_talk_over_channels) {
    there = tn_channel_open(0);
    back = tn_channel_open(0);
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        start_other(
            function_in_mode(mode == MODE_INTERPRETER ? through_text(answer_four_times) : FN(answer_four_times), mode));
        assert_value(call_in_mode(ask_four_times, mode), I32(10123), 0);
        assert_value(tn_leaves(other_result()), TN_LIST(I32(10123)), 0);
    }
}

CALLBACK(send_square) { return tn_square(tn_send(there, args)); }

TEST(sending_passes_its_value_through_transformations) {
    there = tn_channel_open(0);
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_value slopes = tn_call(function_in_mode(tn_vmap(tn_grad(FN(send_square))), mode), F32S(TN_DIMS(2), 3, 4));
        assert_value(slopes, F32S(TN_DIMS(2), 6, 8), 0);
        assert_value(tn_recv(there, F32(0)), F32(3), 0);
        assert_value(tn_recv(there, F32(0)), F32(4), 0);
    }
}

CALLBACK(increment) { return tn_add(ARG(0), tn_int(1)); }

TEST(a_queued_value_outlives_its_buffer) {
    there = tn_channel_open(0);
    tn_executable executable =
        tn_compile(FN(send_square), I32_SPEC, TN_OPTIONS(tn_jit_options, .backend = TN_BACKEND_INTERPRETER));
    int32_t input = 3, output;
    assert_int_equal(tn_execute(executable, (const void *[]){&input}, (void *[]){&output}, NULL), TN_OK);
    input = 0;
    assert_value(tn_recv(there, I32_SPEC), I32(3), 0);
    tn_value large = tn_ones(TN_I32, TN_DIMS(1000));
    tn_send(there, large);
    tn_call(tn_jit(FN(increment), TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0))), TN_LIST(large));
    assert_value(tn_recv(there, large), tn_ones(TN_I32, TN_DIMS(1000)), 0);
}

CALLBACK(count_to_100) {
    tn_value sent = tn_int(0);
    for (int i = 1; i <= 100; i++) sent = tn_send(there, tn_int(i));
    return sent;
}

TEST(a_full_queue_holds_its_sender_back) {
    there = tn_channel_open_with(0, TN_OPTIONS(tn_queue_options, .capacity = 2));
    start_other(FN(count_to_100));
    for (int i = 1; i <= 50; i++) assert_value(tn_recv(there, I32_SPEC), I32(i), 0);
    tn_channel_close(there, "enough");
    assert_refused(other_result(), "was closed: enough");

    feed = tn_feed_open_with("short", TN_OPTIONS(tn_queue_options, .capacity = 1, .timeout_seconds = 0.001));
    assert_int_equal(tn_feed_put(feed, I32(1)), TN_OK);
    assert_int_equal(tn_feed_put(feed, I32(2)), TN_ERROR_DEVICE);
    assert_string_equal(tn_last_error(), "tn_feed_put: the feed \"short\" was still full when its timeout passed");
    assert_refused(tn_feed_take(feed, tn_none()), "was still empty");
    assert_value(tn_infeed(feed, I32_SPEC), I32(1), 0);
}

CALLBACK(serve_one_step_and_end) {
    tn_feed_tie_to_scope(feed);
    tn_feed_put(feed, tn_bool(true));
    tn_feed_put(feed, I32(4));
    return tn_feed_take(feed, I32_SPEC);
}

TEST(a_host_that_ends_stops_the_program_which_runs_again_on_a_new_feed) {
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_function program = function_in_mode(FN(running_total), mode);
        for (int attempt = 0; attempt < 2; attempt++) {
            feed = tn_feed_open("again");
            start_other(FN(serve_one_step_and_end));
            assert_refused(tn_call(program, TN_LIST()),
                           "infeed: the feed \"again\" was closed: the scope or the thread");
            assert_value(other_result(), I32(5), 0);
        }
    }
}

TEST(a_closed_queue_gives_what_it_holds_and_then_an_error) {
    there = tn_channel_open(12);
    assert_refused(tn_channel_open(12).handle, "channel 12 is open already");
    tn_send(there, I32(1));
    tn_channel_close(there, NULL);
    assert_refused(tn_send(there, I32(2)), "send: channel 12 was closed");
    assert_value(tn_recv(there, I32_SPEC), I32(1), 0);
    assert_int_equal(tn_check(tn_recv(there, I32_SPEC)), TN_ERROR_DEVICE);
}

CALLBACK(take_two) { return tn_check(tn_feed_take(feed, tn_none())) ? tn_none() : tn_feed_take(feed, tn_none()); }

CALLBACK(refuse) { return tn_error("no more numbers"); }

CALLBACK(call_refusing_host) { return tn_host_compute("refuse", args, I32_SPEC); }

CALLBACK(fail_at_second_step) {
    return tn_outfeed(feed, tn_cond(tn_eq(ARG(0), tn_int(0)), FN(increment), FN(call_refusing_host), args));
}

CALLBACK(failing_loop) { return tn_fori(tn_int(0), tn_int(3), FN(fail_at_second_step), I32(0)); }

TEST(a_program_that_fails_ends_the_wait_of_its_host) {
    tn_register_host_callback("refuse", FN(refuse));
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        feed = tn_feed_open(NULL);
        start_other(FN(take_two));
        assert_refused(call_in_mode(failing_loop, mode), "no more numbers");
        assert_refused(other_result(), "closed after a failure: no more numbers");
    }
    tn_unregister("refuse");
}

TEST(other_shapes_and_error_values_fail_both_ends) {
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        feed = tn_feed_open(NULL);
        start_other(FN(double_five_times));
        assert_refused(tn_call(function_in_mode(FN(echo), mode), I32S(TN_DIMS(2), 0, 0)),
                       "got bool[], but it must be i32[2]");
        assert_refused(other_result(), "closed after a failure: infeed: the next value");
    }
    there = tn_channel_open(0);
    back = tn_channel_open(0);
    start_other(FN(answer_four_times));
    assert_refused(tn_send(there, tn_error("no question")), "no question");
    assert_refused(other_result(), "no question");
    assert_refused(tn_recv(back, I32_SPEC), "no question");
}

TEST(releasing_the_last_handle_ends_a_wait) {
    there = tn_channel_open(0);
    back = tn_channel_open(0);
    start_other(through_text(ask_four_times));
    assert_value(tn_recv(there, I32_SPEC), I32(1), 0);
    tn_release(back.handle);
    assert_int_equal(tn_check(other_result()), TN_ERROR_DEVICE);
}

TEST(queues_are_used_by_name) {
    feed = tn_feed_open("named");
    there = tn_channel_open(5);
    tn_value name = TN_GROUP({"name", tn_static_text("named")}), number = TN_GROUP({"channel", tn_static_int(5)});
    tn_feed_put(feed, I32(8));
    tn_dispatch("send", tn_dispatch("infeed", TN_LIST(), tn_set(name, "like", I32_SPEC)), number);
    tn_dispatch("outfeed", tn_dispatch("recv", TN_LIST(), tn_set(number, "like", I32_SPEC)), name);
    assert_value(tn_feed_take(feed, I32_SPEC), I32(8), 0);
}

CALLBACK(take_while_tracing) { return tn_feed_take(feed, tn_none()); }

TEST(bad_requests_are_refused) {
    feed = tn_feed_open(NULL);
    assert_refused(tn_channel_open(-1).handle, "cannot be negative");
    assert_refused(tn_feed_open_with(NULL, TN_OPTIONS(tn_queue_options, .capacity = -1)).handle, "cannot be negative");
    assert_refused(tn_recv((tn_channel){feed.handle}, I32_SPEC), "tn_recv: expected a channel");
    assert_refused(tn_infeed((tn_feed){I32(1)}, I32_SPEC), "expected a feed, but got i32[]");
    assert_refused(tn_feed_take_with(feed, tn_none(), TN_OPTIONS(tn_transfer_options, .replica = 64)), "no replica 64");
    assert_refused(call_in_mode(take_while_tracing, MODE_INTERPRETER), "the host's side of a feed");
    assert_int_equal(tn_feed_put(feed, I32_SPEC), TN_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_thread_serves_a_running_loop),
        cmocka_unit_test(feeds_are_written_and_read_as_stablehlo_with_tokens),
        cmocka_unit_test(a_program_from_text_uses_the_nameless_feed_and_numbered_channels),
        cmocka_unit_test(the_host_chooses_the_order_of_the_axes),
        cmocka_unit_test(members_match_by_name),
        cmocka_unit_test(two_computations_talk_over_channels),
        cmocka_unit_test(sending_passes_its_value_through_transformations),
        cmocka_unit_test(a_queued_value_outlives_its_buffer),
        cmocka_unit_test(a_full_queue_holds_its_sender_back),
        cmocka_unit_test(a_host_that_ends_stops_the_program_which_runs_again_on_a_new_feed),
        cmocka_unit_test(a_closed_queue_gives_what_it_holds_and_then_an_error),
        cmocka_unit_test(a_program_that_fails_ends_the_wait_of_its_host),
        cmocka_unit_test(other_shapes_and_error_values_fail_both_ends),
        cmocka_unit_test(releasing_the_last_handle_ends_a_wait),
        cmocka_unit_test(queues_are_used_by_name),
        cmocka_unit_test(bad_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The collectives, eager and compiled, between threads that join through a transport of the test's own. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "comm/scalars.h"
#include "support/plugin.h"

enum { MOST = 5 };

typedef struct {
    int id, count, messages, rounds_until_fault;
    tn_function function;
    tn_value args, result;
    tn_status leaving;
    bool is_destroyed;
} Peer;

static Peer peers[MOST];
static tn_channel wires[MOST][MOST];

static const char *exchange(int send_count, const tn_transport_message *sends, int receive_count,
                            const tn_transport_message *receives, void *data) {
    Peer *peer = data;
    if (--peer->rounds_until_fault == 0) return "the cable was cut";
    tn_scope scope = tn_open();
    tn_status status = TN_OK;
    peer->messages += send_count;
    for (const tn_transport_message *send = sends; send < sends + send_count; send++)
        tn_send(wires[peer->id][send->peer], tn_tensor(TN_U8, TN_DIMS(send->bytes), send->data));
    for (const tn_transport_message *room = receives; !status && room < receives + receive_count; room++)
        status = tn_read(tn_recv(wires[room->peer][peer->id], tn_spec(TN_U8, TN_DIMS(room->bytes))), TN_U8, room->data,
                         room->bytes);
    tn_close(scope);
    return status ? "the messages do not pair up" : NULL;
}

static void destroy(void *peer) { ((Peer *)peer)->is_destroyed = true; }

static tn_transport transport_of(Peer *peer) {
    return (tn_transport){sizeof(tn_transport), peer->id, peer->count, exchange, destroy, peer};
}

static void *run_peer(void *data) {
    Peer *peer = data;
    tn_transport transport = transport_of(peer);
    tn_join_replicas(&transport);
    peer->result = tn_keep(tn_call(peer->function, peer->args));
    peer->leaving = tn_leave_replicas();
    return NULL;
}

/* Calls the function on each member of `args`, as that replica. */
static void run_with_fault(tn_function function, tn_value args, int rounds_until_fault) {
    int count = tn_length(args);
    pthread_t threads[MOST];
    for (int id = 0; id < count; id++) {
        peers[id] = (Peer){id, count, 0, rounds_until_fault, .function = function, .args = tn_at(args, id)};
        for (int to = 0; to < count; to++) wires[id][to] = tn_channel_open(0);
    }
    for (int id = 0; id < count; id++) assert_int_equal(pthread_create(&threads[id], NULL, run_peer, &peers[id]), 0);
    for (int id = 0; id < count; id++) pthread_join(threads[id], NULL);
    for (int id = 0; id < count; id++) {
        peers[id].result = adopted(peers[id].result);
        assert_true(peers[id].is_destroyed);
        for (int to = 0; to < count; to++) tn_release(wires[id][to].handle);
    }
}

static tn_value results_of(tn_function function, tn_value args) {
    run_with_fault(function, args, 0);
    tn_value results = TN_LIST();
    for (int id = 0; id < tn_length(args); id++) results = tn_append(results, peers[id].result);
    return results;
}

static void assert_replicas_give(tn_function function, tn_value args, tn_value expected) {
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        assert_value(results_of(function_in_mode(function, mode), args), expected, 0);
        for (int id = 0; id < tn_length(args); id++) assert_int_equal(peers[id].leaving, TN_OK);
    }
    if (plugin_is_at_hand()) assert_value(results_of(jit_for_xla(function), args), expected, 0);
}

static tn_value copies(int count, tn_value value) {
    return count ? tn_append(copies(count - 1, value), value) : TN_LIST();
}

CALLBACK(sum) { return tn_cross_replica_sum(args); }

CALLBACK(everything) {
    tn_value results = TN_LIST(tn_cross_replica_sum(args), tn_cross_replica_mean(args), tn_all_gather(args, -1));
    return TN_LIST(results, tn_from_replica(args, 0), tn_replica_id(), tn_static_int(tn_replica_count()));
}

TEST(one_replica_keeps_its_own_values) {
    tn_value x = F32S(TN_DIMS(2), 1, 2);
    assert_in_every_mode(everything, NULL, x, TN_LIST(copies(3, x), x, I32(0), tn_static_int(1)), 0);
}

TEST(a_jitted_function_is_traced_for_each_count) {
    tn_function jitted = function_in_mode(FN(everything), MODE_INTERPRETER);
    tn_value x = I32S(TN_DIMS(1), 1), y = I32S(TN_DIMS(1), 4);
    assert_value(tn_at(tn_call(jitted, x), 1), x, 0);
    tn_value results = TN_LIST(I32S(TN_DIMS(1), 5), F32S(TN_DIMS(1), 2.5f), I32S(TN_DIMS(2), 1, 4));
    assert_value(tn_at(results_of(jitted, TN_LIST(x, y)), 1), TN_LIST(results, x, I32(1), tn_static_int(2)), 0);
}

static tn_value mixed(tn_value weights, int32_t number, bool flag, tn_value complex, tn_value weak) {
    return TN_GROUP({"w", weights}, {"n", I32(number)}, {"flags", BOOLS(TN_DIMS(2), flag, 0)}, {"z", complex},
                    {"empty", tn_zeros(TN_F32, TN_DIMS(0, 3))}, {"weak", weak}, {"name", tn_static_text("kept")});
}

TEST(members_of_every_kind_are_summed) {
    tn_value args = TN_LIST();
    for (int id = 0; id < 3; id++)
        args = tn_append(args, mixed(F32S(TN_DIMS(2), (float)id, 10), INT32_MAX, id == 1, C64S(TN_DIMS(), 1, (float)id),
                                     tn_scalar(0.5)));
    tn_value total = mixed(F32S(TN_DIMS(2), 3, 30), INT32_MAX - 2, true, C64S(TN_DIMS(), 3, 3), F32(1.5f));
    assert_replicas_give(FN(sum), args, copies(3, total));
}

/* Magnitudes vary so much that any other order of adding gives other bits. */
TEST(sums_have_the_bits_of_adding_in_order_whatever_their_size) {
    static const int64_t lengths[] = {1, 7, 16383, 16384, 50001, 9000, 9001};
    uint64_t seed = 1;
    for (int count = 2; count <= MOST; count += 3) {
        tn_value args = copies(count, TN_LIST()), expected = TN_LIST();
        for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
            float *numbers = calloc(2 * lengths[i], sizeof *numbers), *total = numbers + lengths[i];
            for (int id = 0; id < count; id++) {
                for (int64_t at = 0; at < lengths[i]; at++)
                    total[at] += numbers[at] = (float)ldexp(random_between(&seed, -1, 1), (int)random_below(&seed, 12));
                args = tn_set_at(args, id, tn_append(tn_at(args, id), tn_tensor(TN_F32, TN_DIMS(lengths[i]), numbers)));
            }
            expected = tn_append(expected, tn_tensor(TN_F32, TN_DIMS(lengths[i]), total));
            free(numbers);
        }
        assert_replicas_give(FN(sum), args, copies(count, expected));
    }
}

CALLBACK(sum_and_gather) { return TN_LIST(tn_cross_replica_sum(args), tn_all_gather(args, 0)); }

static tn_value in_order(bool backward, tn_value a, tn_value b) {
    return TN_LIST(backward ? TN_GROUP({"b", b}, {"a", a}) : TN_GROUP({"a", a}, {"b", b}));
}

TEST(members_match_by_name_between_replicas) {
    tn_value args = TN_LIST(), expected = TN_LIST();
    for (int id = 0; id < 2; id++) {
        args = tn_append(args, in_order(id, I32S(TN_DIMS(1), 1 + id), I32S(TN_DIMS(1), 10 + id)));
        expected = tn_append(expected, TN_LIST(in_order(id, I32S(TN_DIMS(1), 3), I32S(TN_DIMS(1), 21)),
                                               in_order(id, I32S(TN_DIMS(2), 1, 2), I32S(TN_DIMS(2), 10, 11))));
    }
    assert_replicas_give(FN(sum_and_gather), args, expected);
}

TEST(many_small_tensors_share_a_message) {
    run_with_fault(FN(sum), copies(2, copies(100, F32S(TN_DIMS(2), 1, 2))), 0);
    assert_value(peers[1].result, copies(100, F32S(TN_DIMS(2), 2, 4)), 0);
    assert_int_equal(peers[1].messages, 3); /* its intent, the data, and that it has ended */
}

TEST(sixteen_bit_floats_accumulate_in_f32) {
    tn_value one = tn_ones(TN_BF16, TN_DIMS(40000));
    assert_replicas_give(FN(sum), TN_LIST(tn_mul(one, tn_scalar(256)), one, one),
                         copies(3, tn_mul(one, tn_scalar(258))));
}

CALLBACK(next_digit) { return tn_add(tn_mul(ARG(0), tn_int(10)), ARG(1)); }

CALLBACK(largest) { return tn_all_reduce(binary_function(tn_max), args); }

CALLBACK(other_reducers) { return TN_LIST(largest(args, NULL), tn_all_reduce(FN(next_digit), args)); }

TEST(a_reducer_meets_the_replicas_in_order) {
    assert_replicas_give(FN(other_reducers),
                         TN_LIST(I32S(TN_DIMS(2), 1, 9), I32S(TN_DIMS(2), 5, 0), I32S(TN_DIMS(2), 2, 7)),
                         copies(3, TN_LIST(I32S(TN_DIMS(2), 5, 9), I32S(TN_DIMS(2), 152, 907))));
}

CALLBACK(gather_each_way) {
    return TN_LIST(tn_all_gather(args, 0), tn_all_gather(args, 1), tn_all_gather(tn_zeros(TN_U8, TN_DIMS(2, 0)), 0));
}

TEST(gathering_concatenates_along_any_axis) {
    assert_replicas_give(
        FN(gather_each_way), TN_LIST(I32S(TN_DIMS(2, 2), 1, 2, 3, 4), I32S(TN_DIMS(2, 2), 5, 6, 7, 8)),
        copies(2, TN_LIST(I32S(TN_DIMS(4, 2), 1, 2, 3, 4, 5, 6, 7, 8), I32S(TN_DIMS(2, 4), 1, 2, 5, 6, 3, 4, 7, 8),
                          tn_zeros(TN_U8, TN_DIMS(4, 0)))));
}

CALLBACK(inverse_of_the_last) { return tn_reciprocal(tn_from_replica(args, 1)); }

TEST(a_value_from_one_replica_keeps_the_sign_of_zero) {
    assert_replicas_give(FN(inverse_of_the_last), TN_LIST(F32S(TN_DIMS(3), NAN, 1, 1), F32S(TN_DIMS(3), 2, -0.0f, 0)),
                         copies(2, F32S(TN_DIMS(3), 0.5f, -INFINITY, INFINITY)));
}

#define CROSSED TN_OPTIONS(tn_collective_options, .group_size = 2, .groups = TN_INTS(3, 0, 1, 2))

CALLBACK(in_groups) { return TN_LIST(tn_cross_replica_mean_with(args, CROSSED), tn_all_gather_with(args, 0, CROSSED)); }

static tn_value powers_of_two(void) {
    return TN_LIST(F32S(TN_DIMS(1), 1), F32S(TN_DIMS(1), 2), F32S(TN_DIMS(1), 4), F32S(TN_DIMS(1), 8));
}

static tn_value results_in_groups(void) {
    tn_value outer = TN_LIST(F32S(TN_DIMS(1), 4.5f), F32S(TN_DIMS(2), 8, 1));
    tn_value inner = TN_LIST(F32S(TN_DIMS(1), 3), F32S(TN_DIMS(2), 2, 4));
    return TN_LIST(outer, inner, inner, outer);
}

TEST(each_group_works_by_itself) { assert_replicas_give(FN(in_groups), powers_of_two(), results_in_groups()); }

/* Replica r gives r + 1 times the sum of squares, so two replicas' results add up to 3 times it. */
CALLBACK(weighted_squares) {
    tn_value weight = tn_add(tn_replica_id(), tn_int(1));
    return tn_mul(weight, tn_cross_replica_sum(tn_square(args)));
}

CALLBACK(weighted_gather) {
    return tn_sum(tn_mul(tn_all_gather_with(args, 0, CROSSED), F32S(TN_DIMS(2), 10, 100)), TN_ALL_AXES);
}

CALLBACK(slope) { return tn_at(tn_jvp(FN(weighted_squares), args, F32(1)), 1); }

TEST(gradients_are_those_of_the_sum_of_the_replicas_results) {
    tn_value args = TN_LIST(F32(2), F32(5)), gradients = TN_LIST(F32(12), F32(30));
    assert_replicas_give(FN(slope), args, TN_LIST(F32(14), F32(28)));
    assert_replicas_give(tn_grad(FN(weighted_squares)), args, gradients);
    assert_replicas_give(tn_grad(tn_jit(FN(weighted_squares), NULL)), args, gradients);
    assert_replicas_give(tn_grad(tn_remat(FN(weighted_squares))), args, gradients);
    assert_replicas_give(tn_grad(tn_grad(FN(weighted_squares))), args, TN_LIST(F32(6), F32(6)));
    assert_replicas_give(tn_grad(FN(largest)), args, TN_LIST(F32(0), F32(2)));
    tn_value first = F32S(TN_DIMS(1), 20), second = F32S(TN_DIMS(1), 200);
    assert_replicas_give(tn_grad(FN(weighted_gather)), powers_of_two(), TN_LIST(second, first, second, first));
}

CALLBACK(is_small) { return tn_lt(tn_cross_replica_sum(args), tn_scalar(1000)); }

CALLBACK(times_sum) { return tn_mul(args, tn_cross_replica_sum(args)); }

CALLBACK(grow) { return tn_while(FN(is_small), FN(times_sum), args); }

CALLBACK(scan_step) { return TN_LIST(times_sum(ARG(0), NULL), ARG(1)); }

CALLBACK(grow_thrice) { return tn_at(tn_scan(FN(scan_step), args, tn_zeros(TN_I32, TN_DIMS(3))), 0); }

/* Each step squares the total s = 3, so the results add up to s^8, whose slope is 8 s^7. */
TEST(loops_hold_collectives_and_their_gradients) {
    tn_value args = TN_LIST(F32(1), F32(2));
    assert_replicas_give(FN(grow), args, TN_LIST(F32(2187), F32(4374)));
    assert_replicas_give(tn_grad(FN(grow)), args, copies(2, F32(17496)));
    assert_replicas_give(tn_grad(FN(grow_thrice)), args, copies(2, F32(17496)));
}

TEST(a_batch_of_collectives_is_one_collective) {
    tn_value args = TN_LIST(I32S(TN_DIMS(2, 1), 1, 2), I32S(TN_DIMS(2, 1), 10, 20));
    assert_replicas_give(tn_vmap(FN(sum_and_gather)), args,
                         copies(2, TN_LIST(I32S(TN_DIMS(2, 1), 11, 22), I32S(TN_DIMS(2, 2), 1, 10, 2, 20))));
    assert_int_equal(peers[0].messages, 5);
}

static tn_function built(tn_callback *body) {
    tn_builder builder = tn_builder_open("built");
    return tn_builder_build(builder, body(tn_builder_parameter(builder, 0, NULL, tn_spec(TN_F32, TN_DIMS(1))), NULL));
}

CALLBACK(gather_four) { return tn_all_gather_with(args, 0, TN_OPTIONS(tn_collective_options, .group_size = 4)); }

TEST(a_computation_is_built_before_its_replicas_exist) {
    assert_replicas_give(built(sum), powers_of_two(), copies(4, F32S(TN_DIMS(1), 15)));
    assert_replicas_give(built(gather_four), powers_of_two(), copies(4, F32S(TN_DIMS(4), 1, 2, 4, 8)));
    assert_refused(results_of(built(sum_and_gather), powers_of_two()), "made for 1 replica, but runs on 4");
}

static tn_function through_text(tn_function function) {
    return tn_stablehlo_parse(tn_static_text_of(tn_stablehlo_text(function, tn_spec(TN_F32, TN_DIMS(1)))));
}

TEST(collectives_are_written_and_read_as_stablehlo) {
    assert_replicas_give(through_text(FN(in_groups)), powers_of_two(), results_in_groups());
    assert_replicas_give(through_text(FN(gather_four)), powers_of_two(),
                         copies(4, TN_LIST(F32S(TN_DIMS(4), 1, 2, 4, 8))));
    assert_value(tn_at(results_of(through_text(FN(weighted_squares)), powers_of_two()), 2),
                 TN_LIST(F32S(TN_DIMS(1), 255)), 0);
    tn_function scatter = tn_stablehlo_parse(
        "func.func @main(%x: tensor<4xi32>) -> tensor<2xi32> {\n"
        "  %y = \"stablehlo.reduce_scatter\"(%x) <{replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>,\n"
        "      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,\n"
        "      scatter_dimension = 0 : i64, use_global_device_ids}> ({\n"
        "  ^bb0(%a: tensor<i32>, %b: tensor<i32>):\n"
        "    %c = stablehlo.add %a, %b : tensor<i32>\n"
        "    stablehlo.return %c : tensor<i32>\n"
        "  }) : (tensor<4xi32>) -> tensor<2xi32>\n"
        "  return %y : tensor<2xi32>\n}");
    assert_replicas_give(scatter, TN_LIST(I32S(TN_DIMS(4), 1, 2, 3, 4), I32S(TN_DIMS(4), 10, 20, 30, 40)),
                         TN_LIST(TN_LIST(I32S(TN_DIMS(2), 33, 44)), TN_LIST(I32S(TN_DIMS(2), 11, 22))));
}

CALLBACK(by_name) {
    return TN_LIST(tn_dispatch("all_reduce", TN_LIST(args), tn_none()), tn_dispatch("replica_id", TN_LIST(), tn_none()),
                   tn_dispatch("all_gather", TN_LIST(args), TN_GROUP({"axis", tn_static_int(0)})));
}

TEST(collectives_are_called_by_name) {
    assert_value(tn_leaves(tn_at(results_of(FN(by_name), powers_of_two()), 3)),
                 TN_LIST(F32S(TN_DIMS(1), 15), I32(3), F32S(TN_DIMS(4), 1, 2, 4, 8)), 0);
}

enum { SUMS, GATHERS, FINDS_LARGEST, ENDS };

/* After the call that the first argument picks, all try a sum that would match. */
CALLBACK(stray) {
    switch (tn_static_int_of(ARG(0), SUMS)) {
    case GATHERS: tn_all_gather(ARG(1), 0); break;
    case FINDS_LARGEST: largest(ARG(1), NULL); break;
    case ENDS: return ARG(1);
    default: tn_cross_replica_sum(ARG(1));
    }
    return tn_cross_replica_sum(F32(1));
}

static void assert_out_of_step(int64_t choice, tn_value usual, tn_value other, const char *words) {
    tn_value args = TN_LIST(tn_static_int(SUMS), usual);
    run_with_fault(FN(stray), TN_LIST(args, args, TN_LIST(tn_static_int(choice), other)), 0);
    for (int id = 0; id < 3; id++) {
        assert_int_equal(peers[id].leaving, TN_ERROR_DEVICE);
        if (id < 2 || choice != ENDS) assert_refused(peers[id].result, words);
    }
}

TEST(replicas_that_differ_all_get_an_error) {
    tn_value two = tn_ones(TN_F32, TN_DIMS(2)), three = tn_ones(TN_F32, TN_DIMS(3));
    assert_out_of_step(SUMS, two, three,
                       "0 is at all_reduce of f32[2] with add, but replica 2 is at all_reduce of f32[3]");
    assert_out_of_step(SUMS, two, tn_ones(TN_I32, TN_DIMS(2)), "replica 2 is at all_reduce of i32[2]");
    assert_out_of_step(SUMS, two, tn_ones(TN_F32, TN_DIMS(0)), "replica 2 is at all_reduce of f32[0]");
    assert_out_of_step(SUMS, TN_LIST(two, three), TN_LIST(three, two), "f32[3] and 1 more (5 elements)");
    assert_out_of_step(GATHERS, two, two, "replica 2 is at all_gather of f32[2] along axis 0");
    assert_out_of_step(FINDS_LARGEST, two, two, "with max");
    assert_out_of_step(ENDS, two, two, "replica 2 has ended");
}

CALLBACK(refuse_odd) { return (int)tn_item(args) % 2 ? tn_error("it is odd") : args; }

CALLBACK(sum_of_even) { return tn_cross_replica_sum(tn_host_compute("even", args, args)); }

CALLBACK(carry_on) {
    tn_call(*(tn_function *)data, args);
    return tn_cross_replica_sum(args);
}

TEST(a_missed_collective_does_not_pair_with_the_next) {
    tn_register_host_callback("even", FN(refuse_odd));
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_function first = function_in_mode(FN(sum_of_even), mode);
        run_with_fault(tn_fn(carry_on, &first), TN_LIST(I32(2), I32(3)), 0);
        for (int id = 0; id < 2; id++) assert_refused(peers[id].result, "but replica 1 has failed (it is odd)");
        assert_value(results_of(tn_fn(carry_on, &first), TN_LIST(I32(1), I32(3))), copies(2, I32(4)), 0);
    }
    tn_unregister("even");
}

CALLBACK(sum_of_state) { return tn_cross_replica_sum(ARG(-1)); }

CALLBACK(sum_thrice) { return tn_fori(tn_int(0), tn_int(3), FN(sum_of_state), ARG(0)); }

/* With three replicas, a result that overlapped its operand would lose the last one's share. */
TEST(a_sum_can_replace_a_loops_state_or_a_donated_argument) {
    tn_callback *const callbacks[] = {sum_of_state, sum_thrice};
    for (int i = 0; i < 2; i++) {
        tn_value args = TN_LIST();
        for (int id = 0; id < 3; id++) args = tn_append(args, TN_LIST(tn_full(TN_F32, TN_DIMS(30000), id + 1)));
        assert_value(results_of(tn_jit(FN(callbacks[i]), TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0))), args),
                     copies(3, tn_full(TN_F32, TN_DIMS(30000), i ? 54 : 6)), 0);
    }
}

TEST(a_fault_of_the_transport_is_an_error_in_any_round) {
    for (int round = 1; round <= 3; round++) {
        run_with_fault(FN(stray), copies(2, TN_LIST(tn_static_int(SUMS), tn_ones(TN_F32, TN_DIMS(20000)))), round);
        assert_refused(peers[0].result, "all_reduce: the cable was cut");
        assert_int_equal(tn_check(peers[1].result), TN_ERROR_DEVICE);
    }
}

TEST(membership_ends_with_its_scope) {
    Peer peer = {.count = 2, .rounds_until_fault = 1};
    tn_transport transport = transport_of(&peer);
    tn_scope scope = tn_open();
    assert_int_equal(tn_join_replicas(&transport), TN_OK);
    assert_int_equal(tn_replica_count(), 2);
    Peer second = {.count = 1};
    transport = transport_of(&second);
    assert_int_equal(tn_join_replicas(&transport), TN_ERROR_ARGUMENT);
    assert_true(second.is_destroyed && !peer.is_destroyed);
    tn_close(scope);
    assert_true(peer.is_destroyed);
    assert_int_equal(tn_replica_count(), 1);
    assert_non_null(strstr(tn_last_error(), "a replica already"));
    assert_int_equal(tn_leave_replicas(), TN_OK);
}

#define GROUPS(...) TN_OPTIONS(tn_collective_options, __VA_ARGS__)

TEST(bad_requests_are_refused) {
    tn_value x = F32S(TN_DIMS(1), 1);
    assert_int_equal(tn_join_replicas(NULL), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_join_replicas(TN_OPTIONS(tn_transport, .id = 2, .count = 2, .exchange = exchange)),
                     TN_ERROR_ARGUMENT);
    assert_refused(tn_all_gather(F32(1), 0), "f32[] has no axis 0");
    assert_refused(tn_from_replica(x, 1), "no replica 1 among 1");
    assert_refused(tn_cross_replica_sum(tn_error("earlier")), "earlier");
    assert_refused(tn_cross_replica_sum(tn_spec_of(x)), "has no data");
    assert_refused(tn_cross_replica_sum_with(x, CROSSED), "made for 4 replicas, but runs on 1");
    assert_refused(tn_cross_replica_sum_with(x, GROUPS(.groups = TN_INTS(0, 0))), "each replica once");
    assert_refused(tn_all_gather_with(x, 0, GROUPS(.group_size = 2, .groups = TN_INTS(0, 1, 2))), "in groups of 2");
    assert_refused(tn_all_gather_with(x, 0, GROUPS(.group_size = -1)), "cannot have -1 replicas");
    assert_refused(tn_all_reduce(binary_function(tn_lt), x), "the reducer's result");
}

CALLBACK(trade_parts) {
    return TN_LIST(tn_all_to_all(args, 0, 1), tn_all_to_all(args, -1, 0), tn_all_to_all(args, 1, 1),
                   tn_all_to_all(tn_zeros(TN_U8, TN_DIMS(2, 0)), 0, 1));
}

/* The first two are the example of StableHLO's specification, and its transpose. */
TEST(all_to_all_cuts_along_one_axis_and_joins_along_another) {
    tn_value args =
        TN_LIST(I32S(TN_DIMS(2, 4), 1, 2, 3, 4, 5, 6, 7, 8), I32S(TN_DIMS(2, 4), 9, 10, 11, 12, 13, 14, 15, 16));
    tn_value empty = tn_zeros(TN_U8, TN_DIMS(1, 0));
    assert_replicas_give(
        FN(trade_parts), args,
        TN_LIST(TN_LIST(I32S(TN_DIMS(1, 8), 1, 2, 3, 4, 9, 10, 11, 12), I32S(TN_DIMS(4, 2), 1, 2, 5, 6, 9, 10, 13, 14),
                        I32S(TN_DIMS(2, 4), 1, 2, 9, 10, 5, 6, 13, 14), empty),
                TN_LIST(I32S(TN_DIMS(1, 8), 5, 6, 7, 8, 13, 14, 15, 16),
                        I32S(TN_DIMS(4, 2), 3, 4, 7, 8, 11, 12, 15, 16),
                        I32S(TN_DIMS(2, 4), 3, 4, 11, 12, 7, 8, 15, 16), empty)));
}

#define PAIR_OF_TWO_AND_ONE TN_OPTIONS(tn_collective_options, .groups = TN_INTS(2, 1))

CALLBACK(pass_around) {
    tn_value parts = tn_all_to_all_with(tn_mul(args, F32S(TN_DIMS(2), 1, 10)), 0, 0, CROSSED);
    tn_value passed[] = {tn_collective_permute(args, TN_INTS(0, 1, 3), TN_INTS(1, 2, 3)),
                         tn_collective_broadcast(args, NULL), tn_collective_broadcast(args, CROSSED),
                         tn_collective_broadcast(args, PAIR_OF_TWO_AND_ONE), parts};
    return tn_concatenate(tn_list(5, passed), 0);
}

static tn_value passed_around(void) {
    return TN_LIST(F32S(TN_DIMS(6), 0, 1, 8, 0, 80, 10), F32S(TN_DIMS(6), 1, 1, 2, 4, 2, 4),
                   F32S(TN_DIMS(6), 2, 1, 2, 4, 20, 40), F32S(TN_DIMS(6), 8, 1, 8, 0, 8, 1));
}

CALLBACK(pass_through_text) { return tn_at(tn_call(*(tn_function *)data, args), 0); }

TEST(replicas_that_nobody_sends_to_get_zeros) {
    assert_replicas_give(FN(pass_around), powers_of_two(), passed_around());
    tn_function read = through_text(FN(pass_around));
    assert_replicas_give(tn_fn(pass_through_text, &read), powers_of_two(), passed_around());
}

/* Replica r weighs what reaches it with 10^r. */
CALLBACK(weighted_passes) {
    tn_value weight = tn_take(F32S(TN_DIMS(4), 1, 10, 100, 1000), tn_replica_id(), 0);
    return tn_sum(tn_mul(tn_mul(pass_around(ARG(0), NULL), weight), ARG(1)), TN_ALL_AXES);
}

CALLBACK(pass_slopes) {
    tn_function each =
        tn_vmap_with(tn_grad(FN(weighted_passes)), TN_OPTIONS(tn_vmap_options, .in_axes = TN_AXES(TN_NOT_MAPPED, 0)));
    return tn_reshape(tn_call(each, TN_LIST(args, tn_eye(TN_F32, 6, 6))), TN_DIMS(6));
}

TEST(cotangents_go_back_to_the_senders) {
    assert_replicas_give(FN(pass_slopes), powers_of_two(),
                         TN_LIST(F32S(TN_DIMS(6), 10, 1111, 0, 0, 0, 1010), F32S(TN_DIMS(6), 100, 0, 110, 0, 1010, 0),
                                 F32S(TN_DIMS(6), 0, 0, 0, 110, 0, 1010), F32S(TN_DIMS(6), 1000, 0, 1001, 0, 1010, 0)));
}

CALLBACK(pass_to_own_choice) {
    return tn_collective_permute(args, TN_INTS(0), TN_INTS((int64_t)tn_item(tn_replica_id())));
}

TEST(bad_pairs_and_parts_are_refused) {
    tn_value x = F32S(TN_DIMS(3), 1, 2, 3);
    assert_refused(tn_collective_permute(x, TN_INTS(0, 0), TN_INTS(0, 1)), "none twice");
    assert_refused(tn_collective_permute(x, TN_INTS(0), TN_INTS(0, 1)), "1 sources for 2 targets");
    assert_refused(tn_collective_permute(x, TN_INTS(0), TN_INTS(1)), "no replica 1 among 1");
    assert_refused(tn_collective_broadcast(x, PAIR_OF_TWO_AND_ONE), "no replica 2 among 1");
    assert_refused(tn_all_to_all_with(x, 0, 0, CROSSED), "does not divide among 2");
    assert_refused(tn_all_to_all(x, 1, 0), "no axis 1");
    assert_refused(results_of(FN(pass_to_own_choice), TN_LIST(x, x)), "collective_permute of f32[3] [0] to [1]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_to_all_cuts_along_one_axis_and_joins_along_another),
        cmocka_unit_test(replicas_that_nobody_sends_to_get_zeros),
        cmocka_unit_test(cotangents_go_back_to_the_senders),
        cmocka_unit_test(bad_pairs_and_parts_are_refused),
        cmocka_unit_test(one_replica_keeps_its_own_values),
        cmocka_unit_test(a_jitted_function_is_traced_for_each_count),
        cmocka_unit_test(members_of_every_kind_are_summed),
        cmocka_unit_test(sums_have_the_bits_of_adding_in_order_whatever_their_size),
        cmocka_unit_test(members_match_by_name_between_replicas),
        cmocka_unit_test(many_small_tensors_share_a_message),
        cmocka_unit_test(sixteen_bit_floats_accumulate_in_f32),
        cmocka_unit_test(a_reducer_meets_the_replicas_in_order),
        cmocka_unit_test(gathering_concatenates_along_any_axis),
        cmocka_unit_test(a_value_from_one_replica_keeps_the_sign_of_zero),
        cmocka_unit_test(each_group_works_by_itself),
        cmocka_unit_test(gradients_are_those_of_the_sum_of_the_replicas_results),
        cmocka_unit_test(loops_hold_collectives_and_their_gradients),
        cmocka_unit_test(a_batch_of_collectives_is_one_collective),
        cmocka_unit_test(a_computation_is_built_before_its_replicas_exist),
        cmocka_unit_test(collectives_are_written_and_read_as_stablehlo),
        cmocka_unit_test(collectives_are_called_by_name),
        cmocka_unit_test(replicas_that_differ_all_get_an_error),
        cmocka_unit_test(a_missed_collective_does_not_pair_with_the_next),
        cmocka_unit_test(a_sum_can_replace_a_loops_state_or_a_donated_argument),
        cmocka_unit_test(a_fault_of_the_transport_is_an_error_in_any_round),
        cmocka_unit_test(membership_ends_with_its_scope),
        cmocka_unit_test(bad_requests_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

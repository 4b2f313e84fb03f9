/* Fails each allocation of the composed operations and the builder in turn: the result is an error, and nothing leaks.
 */
#include "base/memory.h"
#include "support/callbacks.h"
#include "value/handle.h"

static void fail_each_allocation(tn_callback *work) {
    for (int64_t failing = 1;; failing++) {
        MemoryWatch watch = {.fail_at = failing};
        memory_watch = &watch;
        tn_scope scope = tn_open();
        tn_status status = tn_check(tn_call(FN(work), F32S(TN_DIMS(2), 2, 1)));
        tn_close(scope);
        memory_watch = NULL;
        bool failed = watch.attempts >= failing;
        if (watch.live_blocks || status != (failed ? TN_ERROR_MEMORY : TN_OK))
            fail_msg("allocation %d: %d blocks left, status %d (%s)", (int)failing, (int)watch.live_blocks, status,
                     tn_last_error());
        if (!failed) return;
    }
}

CALLBACK(data_operations) {
    tn_indexing single = {sizeof single, TN_AXES(), TN_AXES(0), TN_AXES(0)};
    tn_window window = {sizeof window, TN_DIMS(2), .padding = TN_PADDING_SAME};
    tn_function add = binary_function(tn_add), less = binary_function(tn_lt);
    tn_value zero = tn_int(0), row = tn_broadcast(args, TN_DIMS(1, 1));
    return TN_LIST(tn_reduce(add, TN_LIST(args, args), zero, TN_ALL_AXES), tn_reduce_window(add, args, zero, &window),
                   tn_select_and_scatter(less, add, args, args, zero, &window), tn_sort_by(less, args, 0),
                   tn_map_sharing(add, args, zero), tn_scatter(add, args, zero, zero, &single),
                   tn_dynamic_slice(args, TN_LIST(zero), TN_DIMS(1)), tn_convolution(row, row, NULL),
                   tn_binary_in_dims(tn_add, row, args, TN_AXES(2)), tn_batch_norm_training(row, args, args, 1, 2),
                   tn_constant_in_order(TN_U8, TN_DIMS(2, 2), TN_AXES(1, 0), "abcd"));
}

CALLBACK(add_captured) { return tn_add(ARG(1), *(tn_value *)data); }
CALLBACK(swap) { return TN_LIST(ARG(1), ARG(0)); }

CALLBACK(control_flow) {
    tn_value no = tn_bool(false), pair = TN_LIST(args, args);
    tn_function body = tn_fn(add_captured, &args);
    return TN_LIST(tn_cond(no, body, body, pair), tn_while(constant_function(&no), FN(swap), pair),
                   tn_fori(tn_int(0), tn_int(2), body, args), tn_scan(FN(swap), tn_scalar(0), args),
                   tn_named_call("call", body, pair));
}

CALLBACK(random_numbers) {
    return TN_LIST(tn_rng_uniform(tn_scalar(0), tn_scalar(1), TN_DIMS(2)),
                   tn_rng_bit_generator(TN_RNG_PHILOX, U64S(TN_DIMS(3), 1, 2, 3), TN_U32, TN_DIMS(3)));
}

static void ignore_log(const char *tag, tn_value value, void *data) { (void)tag, (void)value, (void)data; }

CALLBACK(host_calls) {
    tn_value pair = TN_LIST(args, tn_debug_print("tag", args));
    if (tn_register_host_callback("swap", FN(swap))) return value_failed();
    tn_value result = tn_host_compute("swap", pair, pair);
    tn_unregister("swap");
    return result;
}

CALLBACK(building) {
    tn_builder builder = tn_builder_open("outer");
    tn_value x = tn_builder_parameter(builder, 0, "x", args);
    if (tn_set_op_metadata(&(tn_op_metadata){sizeof(tn_op_metadata), "name"})) return value_failed();
    tn_builder inner = tn_builder_open_sub(builder, "inner");
    tn_value y = tn_call(tn_builder_build(inner, tn_neg(x)), TN_LIST());
    tn_value known = tn_builder_compute_constant(builder, y, TN_LIST(args));
    return TN_LIST(known, tn_call(tn_builder_build(builder, y), args));
}

TEST(of_data_operations) { fail_each_allocation(data_operations); }
TEST(of_control_flow) { fail_each_allocation(control_flow); }
TEST(of_random_numbers) { fail_each_allocation(random_numbers); }
TEST(of_host_calls) { fail_each_allocation(host_calls); }
TEST(of_the_builder) { fail_each_allocation(building); }

int main(void) {
    tn_set_debug_sink(ignore_log, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_data_operations), cmocka_unit_test(of_control_flow), cmocka_unit_test(of_random_numbers),
        cmocka_unit_test(of_host_calls),      cmocka_unit_test(of_the_builder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Broadcasts, reshapes, slices, pads, gather, scatter and host arrays. Expected values follow from the definitions. */
#include "support/callbacks.h"

CALLBACK(repeats) {
    return TN_LIST(
        tn_iota(TN_I32, TN_DIMS(2, 3), 0), tn_iota(TN_F32, TN_DIMS(2, 3), -1), tn_broadcast(ARG(0), TN_DIMS(3)),
        tn_broadcast(tn_scalar(0.5), TN_DIMS(2)), tn_broadcast_in_dims(ARG(0), TN_DIMS(2, 3), TN_AXES(0)),
        tn_broadcast_in_dims(ARG(1), TN_DIMS(3, 2), TN_AXES(-1, 0)),
        tn_binary_in_dims(tn_sub, ARG(1), ARG(0), TN_AXES(0)), tn_binary_in_dims(tn_sub, ARG(0), ARG(1), TN_AXES(-2)),
        tn_binary_in_dims(tn_mul, ARG(0), tn_int(2), TN_AXES()),
        tn_binary_in_dims(tn_add, ARG(0), F32S(TN_DIMS(1, 2), 1, 2), TN_AXES(0)));
}

TEST(iota_and_broadcasts) {
    tn_value expected =
        TN_LIST(I32S(TN_DIMS(2, 3), 0, 0, 0, 1, 1, 1), F32S(TN_DIMS(2, 3), 0, 1, 2, 0, 1, 2),
                F32S(TN_DIMS(3, 2), 10, 20, 10, 20, 10, 20), F32S(TN_DIMS(2), 0.5f, 0.5f),
                F32S(TN_DIMS(2, 3), 10, 10, 10, 20, 20, 20), F32S(TN_DIMS(3, 2), 0, 3, 1, 4, 2, 5),
                F32S(TN_DIMS(2, 3), -10, -9, -8, -17, -16, -15), F32S(TN_DIMS(2, 3), 10, 9, 8, 17, 16, 15),
                F32S(TN_DIMS(2), 20, 40), F32S(TN_DIMS(2, 2), 11, 12, 21, 22));
    assert_in_every_mode(repeats, NULL, TN_LIST(F32S(TN_DIMS(2), 10, 20), counting_tensor(TN_DIMS(2, 3))), expected, 0);
}

CALLBACK(rearranges) {
    return TN_LIST(tn_reshape_in_order(args, TN_AXES(1, 2, 0), TN_DIMS(3, 4)), tn_collapse(args, TN_AXES(-2, -1)),
                   tn_strided_slice(args, TN_INTS(0, 0, 1), TN_INTS(2, 3, 2), TN_INTS(1, 2, 1)),
                   tn_strided_slice(args, TN_INTS(1, 1, 0), TN_INTS(2, 1, 2), TN_INTS()),
                   tn_slice_in_dim(args, 1, 3, 5, -2),
                   tn_optimization_barrier(TN_GROUP({"a", tn_collapse(args, TN_AXES(0, 1, 2))}, {"b", tn_int(3)})));
}

TEST(reshapes_and_slices) {
    tn_value expected = TN_LIST(F32S(TN_DIMS(3, 4), 0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11),
                                counting_tensor(TN_DIMS(2, 6)), F32S(TN_DIMS(2, 2, 1), 1, 5, 7, 11),
                                counting_tensor(TN_DIMS(1, 0, 2)), F32S(TN_DIMS(2, 1, 2), 2, 3, 8, 9),
                                TN_GROUP({"a", counting_tensor(TN_DIMS(12))}, {"b", I32S(TN_DIMS(), 3)}));
    assert_in_every_mode(rearranges, NULL, counting_tensor(TN_DIMS(2, 3, 2)), expected, 0);
}

CALLBACK(dynamic_blocks) {
    tn_value x = ARG(0), huge = U64S(TN_DIMS(), UINT64_MAX);
    return TN_LIST(tn_dynamic_slice(x, ARG(1), TN_DIMS(2, 2)),
                   tn_dynamic_slice(x, TN_LIST(tn_int(-1), tn_int(1LL << 32)), TN_DIMS(1, 2)),
                   tn_dynamic_slice(x, TN_LIST(huge, I32S(TN_DIMS(), -3)), TN_DIMS(1, 1)),
                   tn_dynamic_update_slice(x, F32S(TN_DIMS(1, 3), -1, -2, -3), TN_LIST(tn_int(1), tn_int(7))));
}

TEST(dynamic_starts_are_clamped) {
    tn_value expected = TN_LIST(F32S(TN_DIMS(2, 2), 5, 6, 9, 10), F32S(TN_DIMS(1, 2), 2, 3), F32S(TN_DIMS(1, 1), 8),
                                F32S(TN_DIMS(3, 4), 0, 1, 2, 3, 4, -1, -2, -3, 8, 9, 10, 11));
    assert_in_every_mode(dynamic_blocks, NULL, TN_LIST(counting_tensor(TN_DIMS(3, 4)), I32S(TN_DIMS(2), 2, 1)),
                         expected, 0);
}

CALLBACK(pads) {
    return TN_LIST(tn_pad_general(args, tn_int(9), TN_INTS(1, -1), TN_INTS(0, 1), TN_INTS(0, 1)),
                   tn_pad_general(args, tn_scalar(0), TN_INTS(), TN_INTS(-1, 0), TN_INTS()));
}

TEST(interior_and_negative_padding) {
    tn_value expected = TN_LIST(F64S(TN_DIMS(3, 3), 9, 9, 9, 9, 2, 9, 9, 4, 9), F64S(TN_DIMS(1, 2), 1, 2));
    assert_in_every_mode(pads, NULL, F64S(TN_DIMS(2, 2), 1, 2, 3, 4), expected, 0);
}

CALLBACK(add_and_count) {
    return TN_GROUP({"count", tn_add(tn_get(ARG(0), "count"), tn_get(ARG(1), "count"))},
                    {"most", tn_max(tn_get(ARG(0), "most"), tn_get(ARG(1), "most"))});
}

CALLBACK(indexes) {
    tn_value x = ARG(0), rows = ARG(1);
    tn_indexing by_row = {sizeof by_row, TN_AXES(-1), TN_AXES(0), TN_AXES(0), .index_axis = 1};
    tn_indexing batched = {sizeof batched, TN_AXES(), TN_AXES(1), TN_AXES(1), -1, TN_AXES(0), TN_AXES(0)};
    tn_indexing single = {sizeof single, TN_AXES(), TN_AXES(0), TN_AXES(0), .index_axis = 1};
    tn_value totals = TN_GROUP({"most", F32S(TN_DIMS(3), 1, 1, 1)}, {"count", I32S(TN_DIMS(3), 0, 0, 0)});
    tn_value updates = TN_GROUP({"count", I32S(TN_DIMS(4), 1, 1, 1, 1)}, {"most", F32S(TN_DIMS(4), 5, 0, 4, 9)});
    return TN_LIST(tn_gather(x, rows, TN_DIMS(1, 2), &by_row),
                   tn_gather(x, I32S(TN_DIMS(3, 1), 1, 0, 1), TN_DIMS(1, 1), &batched),
                   tn_scatter(binary_function(tn_sub), x, rows, counting_tensor(TN_DIMS(4, 2)), &by_row),
                   tn_scatter(FN(add_and_count), totals, rows, updates, &single));
}

TEST(gather_clamps_and_scatter_drops) {
    tn_value expected = TN_LIST(F32S(TN_DIMS(4, 2), 4, 5, 0, 1, 4, 5, 4, 5), F32S(TN_DIMS(3), 1, 2, 5),
                                F32S(TN_DIMS(3, 2), -2, -2, 2, 3, 0, -1),
                                TN_GROUP({"most", F32S(TN_DIMS(3), 1, 1, 5)}, {"count", I32S(TN_DIMS(3), 1, 0, 2)}));
    assert_in_every_mode(indexes, NULL, TN_LIST(counting_tensor(TN_DIMS(3, 2)), I32S(TN_DIMS(4), 2, 0, 2, 7)), expected,
                         0);
}

CALLBACK(add_both_kinds) {
    static const float columns[] = {0, 2, 1, 3};
    return tn_add(tn_constant_in_order(TN_F32, TN_DIMS(2, 2), TN_AXES(1, 0), columns),
                  tn_tensor_in_order(TN_F32, TN_DIMS(2, 2), TN_AXES(1, 0), columns));
}

TEST(host_arrays_in_any_order) {
    static const float stored[] = {0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11};
    tn_value x = tn_tensor_in_order(TN_F32, TN_DIMS(2, 3, 2), TN_AXES(2, 0, 1), stored);
    assert_value(x, counting_tensor(TN_DIMS(2, 3, 2)), 0);
    float read[12];
    assert_int_equal(tn_read_in_order(x, TN_F32, TN_AXES(-1, 0, 1), read, 12), TN_OK);
    assert_memory_equal(read, stored, sizeof stored);
    assert_int_equal(tn_read_in_order(x, TN_F32, TN_AXES(0, 1), read, 12), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_read_in_order(x, TN_F32, TN_AXES(0, 1, 2), read, 11), TN_ERROR_ARGUMENT);
    tn_value graph = tn_graph_text(FN(add_both_kinds), TN_LIST());
    assert_int_equal(count_in_text(graph, "constant"), 1);
    assert_int_equal(count_in_text(graph, "transpose"), 0);
}

TEST(refusals) {
    tn_value x = counting_tensor(TN_DIMS(2, 3)), index = I32S(TN_DIMS(1), 0);
    tn_ints missing = {2, NULL}, negative = {-3, NULL}, longest = {TN_MAX_RANK, (int64_t[TN_MAX_RANK]){0}};
    assert_refused(tn_iota(TN_F32, TN_DIMS(2), -2), "axis -2");
    assert_refused(tn_iota(TN_F32, missing, 0), "NULL");
    assert_refused(tn_broadcast(x, negative), "negative length");
    assert_refused(tn_broadcast(x, longest), "at most 32 axes");
    assert_refused(tn_broadcast(TN_LIST(x), TN_DIMS(1)), "tn_broadcast: expected a tensor");
    assert_refused(tn_broadcast_in_dims(x, TN_DIMS(3, 3), TN_AXES(0, 1)), "must have size 1");
    assert_refused(tn_binary_in_dims(tn_add, x, index, TN_AXES()), "an entry for each axis of i32[1]");
    assert_refused(tn_binary_in_dims(NULL, x, x, TN_AXES()), "NULL");
    assert_refused(tn_reshape_in_order(x, TN_AXES(0, -2), TN_DIMS(6)), "twice");
    assert_refused(tn_reshape_in_order(x, TN_AXES(1, 0), missing), "NULL");
    assert_refused(tn_collapse(x, TN_AXES(1, 0)), "consecutive");
    assert_refused(tn_strided_slice(x, missing, TN_INTS(2, 3), TN_INTS()), "NULL");
    assert_refused(tn_slice_in_dim(x, 0, 1, 1, 2), "f32[2, 3] has no axis 2");
    assert_refused(tn_slice_in_dim(x, 0, 1, 0, 0), "strides");
    assert_refused(tn_dynamic_slice(x, index, TN_DIMS(1, 1)), "2 integers, not i32[1]");
    assert_refused(tn_dynamic_slice(x, TN_LIST(tn_int(0), tn_scalar(0)), TN_DIMS(1, 1)), "start 1 must be an integer");
    assert_refused(tn_dynamic_update_slice(x, index, TN_LIST()), "same element type");
    assert_refused(tn_pad_general(x, x, TN_INTS(), TN_INTS(), TN_INTS()), "scalar");
    assert_refused(tn_pad_general(x, tn_int(0), TN_INTS(1), TN_INTS(), TN_INTS()), "must have 2 entries");
    assert_refused(tn_gather(x, index, TN_DIMS(1, 3), NULL), "index map");
    assert_refused(tn_gather(x, index, TN_DIMS(1, 3), &(tn_indexing){0}), "`size`");
    assert_refused(tn_scatter(binary_function(tn_add), TN_LIST(x, x), index, x, NULL), "tn_scatter's updates");
    assert_refused(tn_tensor_in_order(TN_F32, TN_DIMS(2, 2), TN_AXES(0, 1), NULL), "NULL");
    assert_refused(tn_collapse(tn_error("earlier"), negative), "earlier");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iota_and_broadcasts),
        cmocka_unit_test(reshapes_and_slices),
        cmocka_unit_test(dynamic_starts_are_clamped),
        cmocka_unit_test(interior_and_negative_padding),
        cmocka_unit_test(gather_clamps_and_scatter_drops),
        cmocka_unit_test(host_arrays_in_any_order),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

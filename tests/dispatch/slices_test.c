/* SaveV2, RestoreV2 and MergeV2Checkpoints. checks/checkpoints.py exchanges their files with TensorFlow itself. */
#include <sys/stat.h>

#include "base/memory.h"
#include "support/checkpoints.h"
#include "support/plugin.h"

#define TEXT tn_static_text
#define TEXTS(text) TN_LIST(TEXT(text))

static tn_value save(const char *prefix, const char *slice, tn_value tensor) {
    return tn_dispatch("SaveV2", TN_LIST(TEXT(prefix), TEXTS("w"), TEXTS(slice), tensor), tn_none());
}

static tn_value restore(const char *prefix, const char *slice) {
    return tn_at(tn_dispatch("RestoreV2", TN_LIST(TEXT(prefix), TEXTS("w"), TEXTS(slice)), tn_none()), 0);
}

static tn_value merge(tn_value prefixes, const char *destination) {
    return tn_dispatch("MergeV2Checkpoints", TN_LIST(prefixes, TEXT(destination)), tn_none());
}

static tn_value text_op(const char *name, tn_value inputs) { return tn_at(tn_dispatch(name, inputs, tn_none()), 0); }

static tn_value whole(int first) { return tn_add(I32S(TN_DIMS(2, 3), 0, 1, 2, 3, 4, 5), tn_int(first)); }

/* The first column, and the other two. */
static tn_value save_parts(int first) {
    assert_ok(tn_check(save("parts/a", "2 3 -:0,1", tn_slice_axis(whole(first), 0, 1, 1, 1))));
    assert_ok(tn_check(save("parts/b", " 2  3 0,2:1,2\r\n", tn_slice_axis(whole(first), 1, 3, 1, 1))));
    return TN_LIST(TEXT("parts/a"), TEXT("parts/b"));
}

TEST(slices_merge_into_one_checkpoint_that_any_slice_is_read_from) {
    for (int first = 0; first < 30; first += 10) {
        assert_ok(tn_check(merge(save_parts(first), "all")));
        assert_string_equal(folder_listing("."), "all.data-00000-of-00002 all.data-00001-of-00002 all.index ");
        assert_identical(tn_load("all"), TN_GROUP({"w", whole(first)}));
    }
    assert_identical(restore("all", ""), whole(20));
    assert_identical(restore("all", "2 3 1,1:0,2"), I32S(TN_DIMS(1, 2), 23, 24));
}

TEST(one_save_can_hold_several_slices_of_a_tensor) {
    tn_value names = TN_LIST(TEXT("w"), TEXT("step"), TEXT("w"), TEXT("full"));
    tn_value slices = TN_LIST(TEXT("3 2,1"), TEXT(""), TEXT("3 0,2"), TEXT("1 0,1"));
    tn_value one = F64S(TN_DIMS(1), 3);
    assert_ok(tn_check(tn_dispatch(
        "SaveV2", TN_LIST(TEXT("ckpt"), names, slices, one, tn_int(7), F64S(TN_DIMS(2), 1, 2), one), tn_none())));
    assert_identical(tn_load("ckpt"),
                     TN_GROUP({"full", one}, {"step", I32S(TN_DIMS(), 7)}, {"w", F64S(TN_DIMS(3), 1, 2, 3)}));
}

TEST(a_merge_may_replace_one_of_its_parts_or_pass_over_missing_ones) {
    tn_value parts = save_parts(0), with_missing = tn_append(parts, TEXT("absent"));
    assert_refused(merge(with_missing, "all"), "absent.index");
    assert_ok(tn_check(tn_dispatch("MergeV2Checkpoints", TN_LIST(with_missing, TEXT("./parts/a")),
                                   TN_GROUP({"allow_missing_files", tn_static_int(1)}))));
    assert_string_equal(folder_listing("parts"), "a.data-00000-of-00002 a.data-00001-of-00002 a.index ");
    assert_ok(tn_check(merge(TEXTS("parts/a"), "parts/a")));
    assert_identical(restore("parts/a", ""), whole(0));
    assert_ok(tn_check(tn_dispatch("MergeV2Checkpoints", TN_LIST(TEXTS("parts/a"), TEXT("all")),
                                   TN_GROUP({"delete_old_dirs", tn_static_int(0)}))));
    assert_string_equal(folder_listing("parts"), "");
}

TEST(a_merge_that_fails_loses_nothing) {
    assert_ok(tn_check(merge(save_parts(0), "all")));
    tn_value parts = save_parts(10);
    assert_int_equal(mkdir("all.index.partial", 0777), 0);
    assert_refused(merge(parts, "all"), "all.index");
    assert_refused(merge(tn_append(parts, TEXT("parts/a")), "other"), "\"w\": one of its slices is given twice");
    assert_ok(tn_check(save("parts/c", "", whole(0))));
    assert_refused(merge(tn_append(parts, TEXT("parts/c")), "other"), "\"w\": it is given whole");
    assert_ok(tn_check(save("parts/c", "3 3 2,1:-", I32S(TN_DIMS(1, 3), 1, 2, 3))));
    assert_refused(merge(tn_append(parts, TEXT("parts/c")), "other"), "disagree about its shape");
    assert_identical(restore("all", ""), whole(0));
    assert_ok(tn_check(merge(parts, "other")));
    assert_identical(restore("other", ""), whole(10));
}

/* (step, x) to the next x, which it saves under the step's number and reads back. */
CALLBACK(save_step) {
    tn_value number =
        tn_dispatch("AsString", TN_LIST(ARG(0)), TN_GROUP({"width", tn_static_int(3)}, {"fill", TEXT("0")}));
    tn_value prefix = text_op("StringJoin", TN_LIST(TEXT("step-"), tn_at(number, 0)));
    tn_value next = tn_mul(ARG(1), tn_int(2)), named = TN_LIST(prefix, TEXTS("w"), TEXTS(""));
    tn_value saved = tn_dispatch("SaveV2", tn_append(named, next), tn_none());
    return tn_check(saved) ? saved : tn_at(tn_dispatch("RestoreV2", named, TN_GROUP({"like", TN_LIST(next)})), 0);
}

CALLBACK(save_three_steps) { return tn_fori(ARG(0), tn_add(ARG(0), tn_int(3)), FN(save_step), ARG(1)); }

TEST(a_compiled_loop_saves_under_a_new_name_each_time) {
    for (int on_xla = 0; on_xla <= plugin_is_at_hand(); on_xla++) {
        tn_function loop = on_xla ? jit_for_xla(FN(save_three_steps)) : tn_jit(FN(save_three_steps), NULL);
        tn_value x = tn_call(loop, TN_LIST(I32S(TN_DIMS(), 8), F32S(TN_DIMS(1), 1)));
        assert_value(tn_call(loop, TN_LIST(I32S(TN_DIMS(), 999), x)), F32S(TN_DIMS(1), 64), 0);
        assert_identical(restore("step-009", ""), F32S(TN_DIMS(1), 4));
        assert_identical(restore("step-1001", ""), F32S(TN_DIMS(1), 64));
        tn_jit_stats stats = {sizeof stats};
        assert_ok(tn_jit_stats_of(loop, &stats));
        assert_int_equal(stats.traces, 1);
        empty_scratch_folder();
    }
}

static tn_value part_prefix(tn_value replica) {
    return text_op("ShardedFilename", TN_LIST(TEXT("parts/p"), replica, tn_int(2)));
}

static tn_value row_slice(tn_value row) {
    return TN_LIST(text_op("StringJoin", TN_LIST(TEXT("2 3 "), text_op("AsString", TN_LIST(row)), TEXT(",1:-"))));
}

CALLBACK(merge_parts) { return merge(TN_LIST(part_prefix(tn_int(0)), part_prefix(tn_int(1))), "all"); }
CALLBACK(do_nothing) { return TN_LIST(); }

/* Each replica saves its row, and restores the other's. The sums make them wait for each other. */
CALLBACK(trade_rows) {
    tn_value id = tn_replica_id(), row = tn_reshape(args, TN_DIMS(1, 3));
    tn_dispatch("SaveV2", TN_LIST(part_prefix(id), TEXTS("w"), row_slice(id), row), tn_none());
    tn_cross_replica_sum(id);
    tn_cond(tn_eq(id, tn_int(0)), FN(merge_parts), FN(do_nothing), TN_LIST());
    tn_cross_replica_sum(id);
    tn_value inputs = TN_LIST(TEXT("all"), TEXTS("w"), row_slice(tn_sub(tn_int(1), id)));
    return tn_at(tn_dispatch("RestoreV2", inputs, TN_GROUP({"like", TN_LIST(row)})), 0);
}

TEST(each_replica_writes_its_own_part_of_one_checkpoint) {
    for (int on_xla = 0; on_xla <= plugin_is_at_hand(); on_xla++) {
        tn_jit_options jit = {sizeof jit, on_xla ? TN_BACKEND_XLA : TN_BACKEND_DEFAULT};
        tn_function on_both = tn_replicate_with(FN(trade_rows), TN_OPTIONS(tn_replicate_options, .jit = &jit));
        assert_value(tn_call(on_both, whole(0)), I32S(TN_DIMS(2, 1, 3), 3, 4, 5, 0, 1, 2), 0);
        assert_identical(tn_load("all"), TN_GROUP({"w", whole(0)}));
        empty_scratch_folder();
    }
}

static tn_value bytes_of(tn_ints dims, const char *text) { return tn_tensor(TN_U8, dims, text); }

CALLBACK(restore_column) {
    return tn_dispatch("RestoreV2", TN_LIST(ARG(0), ARG(1), TEXTS("2 3 -:2,1")), *(tn_value *)data);
}

TEST(strings_can_be_tensors_of_bytes) {
    assert_identical(tn_slice_axis(part_prefix(tn_int(1)), 0, 23, 1, 0),
                     bytes_of(TN_DIMS(23), "parts/p-00001-of-00002"));
    assert_identical(text_op("AsString", TN_LIST(U64S(TN_DIMS(), UINT64_MAX))),
                     bytes_of(TN_DIMS(20), "18446744073709551615"));
    assert_ok(tn_check(save("all", "", whole(0))));
    tn_value args = TN_LIST(bytes_of(TN_DIMS(3), "all"), bytes_of(TN_DIMS(1, 3), "w\0x"));
    tn_value attributes = TN_GROUP({"dtypes", TEXTS("i32")});
    assert_in_every_mode(restore_column, &attributes, args, TN_LIST(I32S(TN_DIMS(2, 1), 2, 5)), 0);
    attributes = TN_GROUP({"dtypes", TEXTS("f32")});
    assert_refused(restore_column(args, &attributes), "gives i32[2, 1] for \"w\", but f32[2, 1] was expected");
    attributes = tn_none();
    assert_refused(tn_call(tn_jit(tn_fn(restore_column, &attributes), NULL), args), "give the attribute \"like\"");
}

TEST(bad_operands_are_refused) {
    tn_value two = I32S(TN_DIMS(2), 1, 2);
    static const char *const malformed[] = {
        "4", "0,2", "4 0", "4 0,0", "4 -1,2", "4 0,2:-", "4 4 0,2", "4 0,2 x", "4 0,99999999999999999999"};
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        assert_refused(save("ckpt", malformed[i], two), "as in");
    assert_refused(save("ckpt", "4 3,2", two), "passes the end of axis 0");
    assert_refused(save("ckpt", "4 0,3", two), "it is i32[2], but the slice");
    assert_refused(save("folder/", "", two), "must end in a name");
    assert_refused(tn_dispatch("SaveV2", TN_LIST(two, TEXTS("w"), TEXTS(""), two), tn_none()), "the prefix must be");
    assert_refused(tn_dispatch("SaveV2", TN_LIST(TEXT("ckpt"), TEXTS("w"), TN_LIST(), two), tn_none()),
                   "1 names and 0 slices");
    assert_refused(tn_dispatch("SaveV2", TN_LIST(TEXT("ckpt"), TEXTS("w"), TEXTS("")), tn_none()),
                   "1 names for 0 tensors");
    assert_string_equal(folder_listing("."), "");
    assert_ok(tn_check(save("ckpt", "4 0,2", two)));
    assert_refused(restore("ckpt", "4 1,2"), "leave a gap");
    assert_refused(restore("ckpt", "5 0,2"), "holds \"w\" as i32[4]");
}

TEST(each_allocation_can_fail) {
    for (int64_t fail_at = 1;; fail_at++) {
        MemoryWatch watch = {.fail_at = fail_at};
        tn_value rest = tn_slice_axis(whole(0), 1, 3, 1, 1);
        assert_ok(tn_check(save("parts/a", "2 3 -:0,1", tn_slice_axis(whole(0), 0, 1, 1, 1))));
        int32_t got[6] = {0};
        memory_watch = &watch;
        tn_scope scope = tn_open();
        tn_status status = tn_check(save("parts/p-00001-of-00002", "2 3 -:1,2", rest));
        if (!status) status = tn_check(merge(TN_LIST(TEXT("parts/a"), part_prefix(tn_int(1))), "all"));
        if (!status) status = tn_read(restore("all", "2 3 -:-"), TN_I32, got, 6);
        tn_close(scope);
        memory_watch = NULL;
        if (watch.live_blocks || (status ? status != TN_ERROR_MEMORY : got[5] != 5))
            fail_msg("allocation %d: %s", (int)fail_at, tn_last_error());
        empty_scratch_folder();
        if (watch.attempts < fail_at) break;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(slices_merge_into_one_checkpoint_that_any_slice_is_read_from),
        in_scratch_folder(one_save_can_hold_several_slices_of_a_tensor),
        in_scratch_folder(a_merge_may_replace_one_of_its_parts_or_pass_over_missing_ones),
        in_scratch_folder(a_merge_that_fails_loses_nothing),
        in_scratch_folder(a_compiled_loop_saves_under_a_new_name_each_time),
        in_scratch_folder(each_replica_writes_its_own_part_of_one_checkpoint),
        in_scratch_folder(strings_can_be_tensors_of_bytes),
        in_scratch_folder(bad_operands_are_refused),
        in_scratch_folder(each_allocation_can_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

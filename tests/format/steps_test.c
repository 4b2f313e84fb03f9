/* Folders of numbered steps. */
#include "support/checkpoints.h"

static void assert_latest(int64_t expected, const char *expected_path) {
    int64_t step;
    const char *path;
    assert_ok(tn_latest_step("runs/a", &step, &path));
    assert_int_equal(step, expected);
    assert_string_equal(path, expected_path);
    assert_identical(tn_load(path), I32S(TN_DIMS(), (int32_t)expected));
}

static void the_highest_steps_are_kept(void **state) {
    (void)state;
    int64_t step;
    const char *path;
    assert_ok(tn_latest_step("runs/a", &step, &path));
    assert_true(step == -1 && !path);
    assert_ok(tn_save_step("runs/a", 0, tn_int(0), 0));
    put_text_file("runs/a/ckpt-0.notes", "mine");
    put_text_file("runs/a/ckpt-007.npz", "mine");
    for (int i = 8; i <= 11; i++) assert_ok(tn_save_step("runs/a", i, tn_int(i), 3));
    assert_string_equal(folder_listing("runs/a"),
                        "ckpt-0.notes ckpt-007.npz ckpt-10.safetensors ckpt-11.safetensors ckpt-9.safetensors ");
    assert_latest(11, "runs/a/ckpt-11.safetensors");
    assert_identical(tn_load("runs/a"), I32S(TN_DIMS(), 11));
    assert_ok(tn_save_step("runs/a", 5, tn_int(5), 1));
    assert_string_equal(folder_listing("runs/a"), "ckpt-0.notes ckpt-007.npz ckpt-11.safetensors ckpt-5.safetensors ");
    assert_status(tn_save_step("runs/a", -1, tn_int(5), 1), TN_ERROR_ARGUMENT, "step");
}

static void damaged_steps_are_passed_over(void **state) {
    (void)state;
    tn_save_options options = {sizeof options, TN_FILE_TENSORFLOW};
    for (int i = 1; i <= 4; i++) assert_ok(tn_save_step_with("runs/a", i, tn_int(i), 3, &options));
    assert_string_equal(file_bytes("runs/a/checkpoint").at,
                        "model_checkpoint_path: \"ckpt-4\"\nall_model_checkpoint_paths: \"ckpt-2\"\n"
                        "all_model_checkpoint_paths: \"ckpt-3\"\nall_model_checkpoint_paths: \"ckpt-4\"\n");
    assert_latest(4, "runs/a/ckpt-4");
    put_text_file("runs/a/ckpt-4.data-00000-of-00001", "oops");
    assert_latest(3, "runs/a/ckpt-3");
    remove("runs/a/ckpt-3.data-00000-of-00001");
    assert_latest(2, "runs/a/ckpt-2");
    put_text_file("runs/a/ckpt-2.index", "");
    assert_status(tn_latest_step("runs/a", NULL, NULL), TN_ERROR_FORMAT, "no step in runs/a is whole");
}

int main(void) {
    const struct CMUnitTest tests[] = {in_scratch_folder(the_highest_steps_are_kept),
                                       in_scratch_folder(damaged_steps_are_passed_over)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The folder of compiled code. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"

typedef enum { WRONG, COMPILED, CACHED } Outcome;

CALLBACK(scaled) { return tn_mul(args, tn_int(*(int *)data)); }

/* Compiles and runs a program that differs with `factor`. */
static Outcome use_cache(const char *folder, int factor, int64_t bound) {
    tn_scope scope = tn_open();
    tn_jit_options options = {sizeof options, TN_BACKEND_NATIVE, 1, .cache_dir = folder, .cache_bytes = bound};
    tn_value x = F32S(TN_DIMS(), 2);
    tn_executable executable = tn_compile(tn_fn(scaled, &factor), x, &options);
    tn_executable_info info = {sizeof info};
    bool is_right = !tn_executable_info_of(executable, &info) &&
                    tn_item(tn_call(tn_executable_function(executable), x)) == 2 * factor;
    tn_close(scope);
    return !is_right ? WRONG : info.from_cache ? CACHED : COMPILED;
}

static int entry_count(const char *folder) { return count_in_text(tn_static_text(folder_listing(folder)), " "); }

static Phrase only_entry(const char *folder) {
    assert_int_equal(entry_count(folder), 1);
    const char *listing = folder_listing(folder);
    return phrase_of("%s/%.*s", folder, (int)strlen(listing) - 1, listing);
}

static int permissions(const char *path) {
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (int)status.st_mode & 0777;
}

TEST(the_same_code_is_found_again_in_a_private_folder) {
    const char *folder = "a b/$(c)/-o";
    mode_t mask = umask(0);
    assert_int_equal(use_cache(folder, 3, 0), COMPILED);
    umask(mask);
    assert_int_equal(use_cache(folder, 3, 0), CACHED);
    assert_int_equal(permissions("a b"), 0700);
    assert_int_equal(permissions(folder), 0700);
    assert_int_equal(permissions(only_entry(folder).text), 0600);
    assert_int_equal(use_cache(folder, 4, 0), COMPILED);
    assert_int_equal(use_cache("-folder", 4, 0), COMPILED);
    assert_int_equal(use_cache("-folder", 4, 0), CACHED);
}

TEST(the_environment_names_the_folder) {
    unsetenv("TENON_CACHE_DIR");
    setenv("XDG_CACHE_HOME", "xdg", 1);
    assert_int_equal(use_cache(NULL, 3, 0), COMPILED);
    setenv("TENON_CACHE_DIR", "xdg/tenon", 1);
    setenv("XDG_CACHE_HOME", "other", 1);
    assert_int_equal(use_cache(NULL, 3, 0), CACHED);
}

TEST(a_damaged_entry_is_replaced) {
    assert_int_equal(use_cache("other", 4, 0), COMPILED);
    assert_int_equal(use_cache("cache", 3, 0), COMPILED);
    Phrase path = only_entry("cache");
    FileBytes whole = file_bytes(path.text), flipped = file_bytes(path.text);
    flipped.at[flipped.size / 2] ^= 1;
    const FileBytes damaged[] = {
        flipped, {whole.at, whole.size / 2}, {whole.at, 0}, file_bytes(only_entry("other").text)};
    for (int i = 0; i < 4; i++) {
        put_file(path.text, damaged[i].at, damaged[i].size);
        assert_int_equal(chmod(path.text, 0600), 0);
        assert_int_equal(use_cache("cache", 3, 0), COMPILED);
        assert_int_equal(use_cache("cache", 3, 0), CACHED);
    }
}

TEST(racing_processes_leave_one_good_entry) {
    pid_t racers[5];
    for (int i = 0; i < 5; i++)
        if (!(racers[i] = fork())) _exit(use_cache("new/cache", 3, 0) == WRONG);
    for (int i = 0, status; i < 5; i++) assert_true(waitpid(racers[i], &status, 0) > 0 && status == 0);
    assert_int_equal(entry_count("new/cache"), 1);
    assert_int_equal(use_cache("new/cache", 3, 0), CACHED);
}

TEST(the_least_recently_used_entries_go_and_other_files_stay) {
    assert_int_equal(use_cache("cache", 3, 0), COMPILED);
    int64_t room_for_two = (int64_t)file_bytes(only_entry("cache").text).size * 5 / 2;
    put_text_file("cache/notes.so", "mine");
    assert_int_equal(use_cache("cache", 4, room_for_two), COMPILED);
    usleep(20000); /* file times are coarse */
    assert_int_equal(use_cache("cache", 3, room_for_two), CACHED);
    assert_int_equal(use_cache("cache", 5, room_for_two), COMPILED);
    assert_int_equal(entry_count("cache"), 3);
    assert_int_equal(use_cache("cache", 3, room_for_two), CACHED);
    assert_int_equal(use_cache("cache", 4, 1), COMPILED);
    assert_string_equal(folder_listing("cache"), "notes.so ");
}

TEST(what_others_could_write_is_not_loaded) {
    assert_int_equal(use_cache("cache", 3, 0), COMPILED);
    assert_int_equal(chmod(only_entry("cache").text, 0666), 0);
    assert_int_equal(use_cache("cache", 3, 0), COMPILED);
    assert_int_equal(chmod("cache", 0777), 0);
    assert_int_equal(use_cache("cache", 3, 0), COMPILED);
    assert_int_equal(use_cache("cache", 4, 0), COMPILED);
    assert_int_equal(entry_count("cache"), 1);
}

TEST(a_folder_that_cannot_be_written_is_done_without) {
    put_text_file("file", "");
    assert_int_equal(use_cache("file/cache", 3, 0), COMPILED);
    assert_int_equal(use_cache("cache", 3, 0), COMPILED);
    assert_int_equal(chmod("cache", 0500), 0);
    assert_int_equal(use_cache("cache", 3, 0), CACHED);
    assert_int_equal(use_cache("cache", 4, 0), COMPILED);
    assert_int_equal(chmod("cache", 0700), 0);
    assert_int_equal(entry_count("cache"), geteuid() ? 1 : 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(the_same_code_is_found_again_in_a_private_folder),
        in_scratch_folder(the_environment_names_the_folder),
        in_scratch_folder(a_damaged_entry_is_replaced),
        in_scratch_folder(racing_processes_leave_one_good_entry),
        in_scratch_folder(the_least_recently_used_entries_go_and_other_files_stay),
        in_scratch_folder(what_others_could_write_is_not_loaded),
        in_scratch_folder(a_folder_that_cannot_be_written_is_done_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

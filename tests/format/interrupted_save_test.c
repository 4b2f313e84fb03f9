/* Interrupts saves at each write, sync, rename, link and removal, by a kill and by a full disk. This program's own
 * definitions of those calls take the place of the C library's. They also check the order that a power cut needs. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/checkpoints.h"

typedef enum { KILL, FAIL_ONCE, FAIL_FROM_THEN_ON, MISHAP_COUNT } Mishap;
enum { EXIT_KILLED = 77 };

static struct {
    int calls_left; /* before the mishap; 0 for none */
    Mishap mishap;
    bool struck, links_fail;
    bool data_unsynced, rename_unsynced, out_of_order;
} disk;

static bool strikes(void) {
    if (disk.calls_left && --disk.calls_left == 0) disk.struck = true;
    else if (!disk.struck || disk.mishap != FAIL_FROM_THEN_ON) return false;
    if (disk.mishap == KILL) _exit(EXIT_KILLED);
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t position) {
    disk.data_unsynced = true;
    /* A write of 64 bytes or more is cut short, so that mishaps also fall inside one. */
    return strikes()
               ? -1
               : syscall(SYS_pwrite64, descriptor, bytes, position == 0 && size >= 64 ? size / 2 : size, position);
}

int fsync(int descriptor) {
    if (strikes()) return -1;
    struct stat facts;
    fstat(descriptor, &facts);
    *(S_ISDIR(facts.st_mode) ? &disk.rename_unsynced : &disk.data_unsynced) = false;
    return 0;
}

int rename(const char *from, const char *to) {
    disk.out_of_order |= disk.data_unsynced || disk.rename_unsynced;
    disk.rename_unsynced = true;
    return strikes() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int link(const char *from, const char *to) {
    if (disk.links_fail) return errno = EPERM, -1;
    return strikes() ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char *path) {
    disk.out_of_order |= disk.rename_unsynced;
    return disk.mishap == KILL && strikes() ? -1 : unlinkat(AT_FDCWD, path, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

typedef struct {
    const char *path;
    tn_file_format step_format; /* set where it is saved as numbered steps */
} Target;

static const Target targets[] = {
    {"a.safetensors"},
    {"b.safetensors.index.json"},
    {"c.npz"},
    {"d"},
    {"e/"},
    {"f.npy"},
    {"steps", TN_FILE_SAFETENSORS},
    {"steps", TN_FILE_TENSORFLOW},
    {"steps", TN_FILE_SHARDED_SAFETENSORS},
};

static tn_value version(const Target *target, int number) {
    tn_value part = tn_full(TN_I32, TN_DIMS(20 + number), number);
    return strstr(target->path, ".npy") ? part : TN_LIST(part, part);
}

static tn_status save_version(const Target *target, int number) {
    tn_save_options options = {sizeof options, target->step_format, .shard_bytes = 1};
    return target->step_format ? tn_save_step_with(target->path, number, version(target, number), 1, &options)
                               : tn_save_with(target->path, version(target, number), &options);
}

/* Whether the save got as far as the mishap. `*saved` is whether it reported success. */
static bool save_with_mishap(const Target *target, int number, Mishap mishap, int call, bool *saved) {
    pid_t child = mishap == KILL ? fork() : 0;
    if (child) {
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFEXITED(status) && (WEXITSTATUS(status) == EXIT_KILLED || WEXITSTATUS(status) == TN_OK));
        *saved = WEXITSTATUS(status) == TN_OK;
        return !*saved;
    }
    disk.calls_left = call;
    disk.mishap = mishap;
    tn_status status = save_version(target, number);
    if (mishap == KILL) _exit(status);
    bool struck = disk.struck;
    memset(&disk, 0, sizeof disk);
    if (status != TN_OK) assert_status(status, TN_ERROR_IO, "No space left on device");
    *saved = status == TN_OK;
    return struck;
}

/* The number of the version that is there, which must be one of the two, and the new one if the save succeeded. */
static int assert_whole(const Target *target, int old_number, int new_number, bool saved) {
    tn_value loaded = tn_load(target->path);
    bool is_new = values_identical(loaded, version(target, new_number));
    if (!is_new) assert_identical(loaded, version(target, saved ? new_number : old_number));
    return is_new ? new_number : old_number;
}

static void assert_no_litter(const Target *target) {
    const char *listing = folder_listing(target->step_format || strchr(target->path, '/') ? target->path : ".");
    int files = 0;
    for (const char *at = listing; *at; at++) files += *at == ' ';
    bool is_sharded = strstr(listing, ".json"), is_bundle = strstr(listing, ".index ");
    if (files != 1 + 2 * is_sharded + is_bundle + (strstr(listing, "checkpoint ") != NULL))
        fail_msg("left over: %s", listing);
}

static void the_old_or_the_new_one_is_whole(void **state) {
    (void)state;
    for (const Target *target = targets; target < targets + COUNT_OF(targets); target++)
        for (Mishap mishap = KILL; mishap < MISHAP_COUNT; mishap++) {
            int call = 0, olds = 0;
            for (bool struck = true, saved; struck;) {
                tn_scope scope = tn_open();
                empty_scratch_folder();
                assert_ok(save_version(target, 1));
                struck = save_with_mishap(target, 2, mishap, ++call, &saved);
                int number = assert_whole(target, 1, 2, saved);
                olds += number == 1;
                if (number == 1 && mishap != KILL && !target->step_format) assert_no_litter(target);
                assert_ok(save_version(target, 3));
                assert_whole(target, 3, 3, true);
                assert_no_litter(target);
                tn_close(scope);
            }
            assert_true(olds >= 4 && call - olds >= 2);
        }
}

/* The second save starts from each state that the first can leave. */
static void tensorflow_survives_two_kills_in_a_row(void **state) {
    (void)state;
    const Target target = {"d"};
    bool saved;
    for (int first = 1, first_struck = true; first_struck; first++)
        for (int second = 1, struck = true; struck; second += 2) {
            tn_scope scope = tn_open();
            empty_scratch_folder();
            assert_ok(save_version(&target, 1));
            first_struck = save_with_mishap(&target, 2, KILL, first, &saved);
            int number = assert_whole(&target, 1, 2, saved);
            struck = save_with_mishap(&target, 3, KILL, second, &saved);
            assert_whole(&target, number, 3, saved);
            tn_close(scope);
        }
}

static void data_reaches_the_disk_before_its_name(void **state) {
    (void)state;
    for (const Target *target = targets; target < targets + COUNT_OF(targets); target++) {
        empty_scratch_folder();
        memset(&disk, 0, sizeof disk);
        for (int number = 1; number <= 3; number++) {
            assert_ok(save_version(target, number));
            assert_false(disk.out_of_order || disk.data_unsynced || disk.rename_unsynced);
        }
    }
}

static void tensorflow_saves_without_hard_links(void **state) {
    (void)state;
    const Target target = {"d"};
    disk.links_fail = true;
    for (int number = 1; number <= 3; number++) {
        assert_ok(save_version(&target, number));
        assert_whole(&target, number, number, true);
        assert_string_equal(folder_listing("."), number == 2 ? "d.data-00000-of-00002 d.data-00001-of-00002 d.index "
                                                             : "d.data-00000-of-00001 d.index ");
    }
    disk.links_fail = false;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(the_old_or_the_new_one_is_whole),
        in_scratch_folder(tensorflow_survives_two_kills_in_a_row),
        in_scratch_folder(data_reaches_the_disk_before_its_name),
        in_scratch_folder(tensorflow_saves_without_hard_links),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* A child after fork can use all that its parent made, whatever the parent's other threads were doing. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lock.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"

enum { ELEMENTS = 1 << 17, PATIENCE_SECONDS = 120 };

static tn_function jitted;
static tn_checkpoint checkpoint;
static tn_value numbers;

CALLBACK(doubled) { return tn_add(args, args); }

static void prepare(void) {
    tn_set_threads(3);
    numbers = tn_keep(tn_iota(TN_I32, TN_DIMS(ELEMENTS), 0));
    jitted.handle = tn_keep(tn_jit(FN(doubled), NULL).handle);
    assert_ok(tn_check(tn_call(jitted, numbers)));
    tn_save_options options = {sizeof options, .compress = true, .skip_sync = true};
    assert_ok(tn_save_with("a.npz", TN_GROUP({"x", tn_slice_axis(numbers, 0, ELEMENTS / 8, 1, 0)}), &options));
    checkpoint.handle = tn_keep(tn_checkpoint_open("a.npz", TN_FILE_NPZ).handle);
}

static void clear_up(void) {
    tn_release(numbers);
    tn_release(jitted.handle);
    tn_release(checkpoint.handle);
}

static double last_of(tn_value vector) { return tn_item(tn_slice_axis(vector, tn_size(vector) - 1, ELEMENTS, 1, 0)); }

static bool call_jitted(void) { return last_of(tn_call(jitted, numbers)) == 2 * (ELEMENTS - 1); }

static bool load_compiled_code(void) {
    return last_of(tn_call(tn_jit(FN(doubled), NULL), numbers)) == 2 * (ELEMENTS - 1);
}

static bool read_checkpoint(void) { return last_of(tn_checkpoint_read(checkpoint, "x")) + 1 == ELEMENTS / 8.0; }

static bool register_callback(void) {
    bool registered = tn_register_host_callback("doubled", FN(doubled)) == TN_OK;
    tn_unregister("doubled");
    return registered;
}

static bool make_many_handles(void) {
    for (int i = 0; i < 10000; i++) tn_none();
    return tn_check(tn_none()) == TN_OK;
}

static bool ask_for_stats(void) { return tn_jit_stats_of(jitted, &(tn_jit_stats){sizeof(tn_jit_stats)}) == TN_OK; }

static bool save(void) {
    return tn_save_with("b.npy", tn_scalar(1), &(tn_save_options){sizeof(tn_save_options), .skip_sync = true}) == TN_OK;
}

typedef bool Activity(void);
static Activity *const activities[] = {
    call_jitted, load_compiled_code, read_checkpoint, register_callback, make_many_handles, ask_for_stats, save};
enum { ACTIVITY_COUNT = sizeof activities / sizeof *activities };

static bool perform(Activity *activity) {
    tn_scope scope = tn_open();
    bool right = activity();
    tn_close(scope);
    return right;
}

/* A child that waits for a lock is ended by the alarm. */
static bool child_does_everything(void) {
    pid_t child = fork();
    if (!child) {
        alarm(PATIENCE_SECONDS);
        for (int i = 0; i < ACTIVITY_COUNT; i++)
            if (!perform(activities[i])) _exit(1 + i);
        _exit(0);
    }
    int status = -1;
    if (waitpid(child, &status, 0) == child && status) print_error("the child's status is %#x\n", status);
    return status == 0;
}

static sem_t lock_is_held;

static void *hold_for_a_while(void *lock) {
    lock_take(*(Lock *)lock);
    sem_post(&lock_is_held);
    usleep(10000);
    lock_drop(*(Lock *)lock);
    return NULL;
}

TEST(while_another_thread_holds_each_lock) {
    prepare();
    sem_init(&lock_is_held, 0, 0);
    for (Lock lock = 0; lock < LOCK_COUNT; lock++) {
        pthread_t holder;
        assert_int_equal(pthread_create(&holder, NULL, hold_for_a_while, &lock), 0);
        sem_wait(&lock_is_held);
        bool done = child_does_everything();
        pthread_join(holder, NULL);
        assert_true(done);
    }
    clear_up();
}

static atomic_bool stop;
static atomic_int wrong_results;

static void *keep_busy(void *activity) {
    while (!stop) wrong_results += !perform(*(Activity **)activity);
    return NULL;
}

TEST(while_another_thread_is_at_each_activity) {
#ifdef TENON_SANITIZED
    skip(); /* a sanitizer's own allocator may be locked at the fork */
#endif
    prepare();
    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        pthread_t thread;
        stop = false;
        assert_int_equal(pthread_create(&thread, NULL, keep_busy, (void *)&activities[i]), 0);
        bool done = true;
        for (int round = 0; done && round < 6; round++) done = usleep(500) == 0 && child_does_everything();
        stop = true;
        pthread_join(thread, NULL);
        if (!done || wrong_results) fail_msg("beside activity %d, with %d wrong results here", i, wrong_results);
    }
    clear_up();
}

int main(void) {
    /* qemu-user aborts when the child of a process with threads starts one. */
    if (is_emulated()) return 77;
    const struct CMUnitTest tests[] = {
        in_scratch_folder(while_another_thread_holds_each_lock),
        in_scratch_folder(while_another_thread_is_at_each_activity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The thread pool's promises, and the reading of CPU quotas. */
#include "support/test.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cores.h"
#include "base/pool.h"

typedef struct {
    int team;
    bool nests;
    char *visits;
    atomic_bool occupied[8], faulty;
} Tally;

static bool runs_each_task_once(int team, int64_t tasks, bool nests);

static void visit(void *context, int64_t index, int worker) {
    Tally *tally = context;
    if (worker >= tally->team || atomic_exchange(&tally->occupied[worker], true)) tally->faulty = true;
    tally->visits[index]++;
    if (tally->nests && !runs_each_task_once(3, 5, false)) tally->faulty = true;
    tally->occupied[worker] = false;
}

static bool runs_each_task_once(int team, int64_t tasks, bool nests) {
    Tally tally = {.team = team, .nests = nests, .visits = calloc(tasks + 1, 1)};
    tnk_parallel(pool_workers(team), tasks, visit, &tally);
    for (int64_t index = 0; index <= tasks; index++)
        if (tally.visits[index] != (index < tasks)) tally.faulty = true;
    free(tally.visits);
    return !tally.faulty;
}

static void *run_many(void *seed) {
    for (int run = 0; run < 3000; run++) {
        int team = 1 + (int)random_below(seed, 5);
        if (!runs_each_task_once(team, random_below(seed, 200), run % 16 == 0)) return NULL;
    }
    return seed;
}

static void changing_nested_and_concurrent_runs_do_each_task_once(void **state) {
    (void)state;
    uint64_t seeds[] = {1, 2};
    assert_non_null(run_many(&seeds[0]));
    assert_true(runs_each_task_once(3, 2500001, false));
    pthread_t other;
    void *results[2];
    assert_int_equal(pthread_create(&other, NULL, run_many, &seeds[1]), 0);
    results[0] = run_many(&seeds[0]);
    pthread_join(other, &results[1]);
    assert_true(results[0] && results[1]);
}

typedef struct {
    atomic_int arrived;
    float third[2];
    bool blocks_interrupts[2];
} Meeting;

/* Neither task ends before both have begun, so they run on different threads. */
static void meet(void *context, int64_t index, int worker) {
    (void)index;
    Meeting *meeting = context;
    meeting->arrived++;
    while (meeting->arrived < 2) sched_yield();
    volatile float one = 1;
    meeting->third[worker] = one / 3;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    meeting->blocks_interrupts[worker] = sigismember(&mask, SIGINT);
}

static void a_woken_worker_rounds_as_the_caller_does_and_takes_no_signals(void **state) {
    (void)state;
    Meeting down = {0}, nearest = {0};
    fesetround(FE_DOWNWARD);
    tnk_parallel(pool_workers(2), 2, meet, &down);
    fesetround(FE_TONEAREST);
    usleep(2000);
    tnk_parallel(pool_workers(2), 2, meet, &nearest);
    assert_true(down.third[1] == 0x1.555554p-2f && nearest.third[1] == 0x1.555556p-2f);
    assert_true(!nearest.blocks_interrupts[0] && nearest.blocks_interrupts[1]);
}

static void a_child_after_fork_gets_workers_of_its_own(void **state) {
    (void)state;
    if (is_emulated()) skip();
    assert_true(runs_each_task_once(3, 100, false));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        tnk_parallel(pool_workers(2), 2, meet, &(Meeting){0});
        _exit(!runs_each_task_once(3, 100, false));
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void a_call_overrides_the_environment_which_overrides_the_cores(void **state) {
    (void)state;
    setenv("TENON_THREADS", "7", 1);
    pool_set_threads(5);
    assert_int_equal(pool_threads(), 5);
    pool_set_threads(100000);
    assert_int_equal(pool_threads(), POOL_MAX_THREADS);
    pool_set_threads(0);
    assert_int_equal(pool_threads(), 7);
    setenv("TENON_THREADS", "many", 1);
    pool_set_threads(0);
    assert_int_equal(pool_threads(), usable_cores() < POOL_MAX_THREADS ? usable_cores() : POOL_MAX_THREADS);
}

#define GROUPS TEST_BUILD_DIR "/cgroups"

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_tightest_quota_of_either_cgroup_version_counts(void **state) {
    (void)state;
    const char *folders[] = {GROUPS, GROUPS "/outer", GROUPS "/outer/inner", GROUPS "/cpu,cpuacct"};
    for (int index = 0; index < 4; index++) mkdir(folders[index], 0700);
    write_text(GROUPS "/outer/cpu.max", "250000 100000\n");
    write_text(GROUPS "/outer/inner/cpu.max", "max 100000\n");
    write_text(GROUPS "/self", "0::/outer/inner\n");
    assert_int_equal(cgroup_cores(GROUPS "/self", GROUPS), 3);

    write_text(GROUPS "/self", "5:memory:/box\n4:cpu,cpuacct:/box\n");
    write_text(GROUPS "/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_text(GROUPS "/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(cgroup_cores(GROUPS "/self", GROUPS), 2);
    write_text(GROUPS "/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_cores(GROUPS "/self", GROUPS), 0);
    assert_int_equal(cgroup_cores(GROUPS "/absent", GROUPS), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changing_nested_and_concurrent_runs_do_each_task_once),
        cmocka_unit_test(a_woken_worker_rounds_as_the_caller_does_and_takes_no_signals),
        cmocka_unit_test(a_child_after_fork_gets_workers_of_its_own),
        cmocka_unit_test(a_call_overrides_the_environment_which_overrides_the_cores),
        cmocka_unit_test(the_tightest_quota_of_either_cgroup_version_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

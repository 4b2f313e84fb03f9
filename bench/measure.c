/* bench_measure wall|cpu CASE... prints the best seconds of each case, and the thread count, as JSON. The cases take
 * turns, so that a noisy machine slows them alike. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "measure.h"

enum { MOST_CASES = 32, ROUNDS = 7 };
/* Short work is repeated until a sample is this long. */
static const double sample_seconds = 2e-3;

typedef struct {
    const Case *work;
    Operands operands;
    int64_t repeats;
    double best;
} Timing;

static void require(tn_status status, const char *name) {
    if (status == TN_OK) return;
    fprintf(stderr, "bench_measure: %s: %s\n", name, tn_last_error());
    exit(1);
}

static double sample(const Timing *timing, clockid_t clock) {
    double start = seconds_on(clock);
    for (int64_t i = 0; i < timing->repeats; i++)
        require(timing->work->run(timing->work, timing->operands), timing->work->name);
    return seconds_on(clock) - start;
}

static Timing prepare(const char *name, clockid_t clock) {
    Timing timing = {cases, .repeats = 1, .best = INFINITY};
    while (timing.work->name && strcmp(timing.work->name, name) != 0) timing.work++;
    if (!timing.work->name) require(tn_check(tn_error("there is no such case")), name);
    if (timing.work->prepare) timing.operands = timing.work->prepare(timing.work);
    sample(&timing, clock); /* compiles, and touches the pages */
    while (sample(&timing, clock) < sample_seconds) timing.repeats *= 2;
    return timing;
}

int main(int count, char **arguments) {
    int case_count = count - 2;
    if (case_count < 1 || case_count > MOST_CASES) {
        fputs("usage: bench_measure wall|cpu CASE...\n", stderr);
        return 2;
    }
    clockid_t clock = strcmp(arguments[1], "cpu") == 0 ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    tn_scope scope = tn_open();
    Timing timings[MOST_CASES];
    for (int i = 0; i < case_count; i++) timings[i] = prepare(arguments[i + 2], clock);
    for (int round = 0; round < ROUNDS; round++)
        for (Timing *timing = timings; timing < timings + case_count; timing++)
            timing->best = fmin(timing->best, sample(timing, clock) / (double)timing->repeats);
    printf("{\"threads\": %d", tn_threads());
    for (int i = 0; i < case_count; i++) printf(", \"%s\": %.6e", timings[i].work->name, timings[i].best);
    puts("}");
    tn_close(scope);
    return 0;
}

/* bench_standalone PROGRAM.mlir INPUTS.safetensors LIBRARY...
 *
 * Times a program under the JIT on one thread, and as each library's `call_model`. They take turns on the same buffers.
 * Prints a JSON list with an entry for each, the JIT first: its least seconds of CPU time, and its results' distance
 * from the JIT's. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure.h"

enum { MOST_TENSORS = 1024, MOST_CONTENDERS = 8, TURNS = 9, ALIGNMENT = 64 };
static const double sample_seconds = 0.02;

typedef struct {
    void (*call)(void *const *buffers, void *workspace); /* NULL for the JIT */
    void *workspace;
    double seconds, distance;
} Contender;

typedef struct {
    tn_executable executable;
    tn_executable_info info;
    tn_value results;            /* the JIT's */
    void *buffers[MOST_TENSORS]; /* the inputs, then the outputs */
} Job;

static void *allocate(size_t bytes) { return aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT); }

static double time_calls(const Job *job, const Contender *contender, int64_t calls) {
    double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int64_t i = 0; i < calls; i++)
        if (contender->call) contender->call(job->buffers, contender->workspace);
        else
            tn_execute(job->executable, (const void *const *)job->buffers, job->buffers + job->info.input_count,
                       contender->workspace);
    return (seconds_on(CLOCK_THREAD_CPUTIME_ID) - start) / (double)calls;
}

static double norm(tn_value x) {
    double sum = NAN;
    tn_read(tn_sum(tn_square(x), TN_ALL_AXES), TN_F64, &sum, 1);
    return sqrt(sum);
}

/* The largest among the outputs, of the difference's norm over the result's. Spoils the outputs for the next. */
static double distance_of_outputs(const Job *job) {
    double largest = 0;
    for (int i = 0; i < job->info.output_count; i++) {
        tn_value result = tn_at(job->results, i), wanted = tn_convert(result, TN_F64);
        void *output = job->buffers[job->info.input_count + i];
        tn_value given = tn_convert(tn_tensor(tn_dtype_of(result), tn_dims_of(result), output), TN_F64);
        double distance = norm(tn_sub(given, wanted)) / (norm(wanted) + 1e-30);
        largest = fmax(largest, isfinite(distance) ? distance : 1);
        tn_read(tn_ones_like(result), tn_dtype_of(result), output, tn_size(result));
    }
    return largest;
}

static bool open_job(Job *job, const char *program, const char *inputs) {
    tn_function function = tn_stablehlo_load(program);
    tn_value file = tn_load(inputs), args = TN_LIST();
    for (int i = 0; i < tn_length(file); i++) {
        char name[16];
        snprintf(name, sizeof name, "arg%d", i);
        args = tn_append(args, tn_get(file, name));
    }
    job->executable =
        tn_compile(function, args, TN_OPTIONS(tn_jit_options, .backend = TN_BACKEND_NATIVE, .threads = 1));
    job->results = tn_call(tn_executable_function(job->executable), args);
    job->info.size = sizeof job->info;
    tn_value tensors = tn_leaves(TN_LIST(args, job->results));
    if (tn_check(tensors) || tn_executable_info_of(job->executable, &job->info) || tn_length(tensors) > MOST_TENSORS)
        return false;
    for (int i = 0; i < tn_length(tensors); i++) {
        tn_value tensor = tn_at(tensors, i);
        job->buffers[i] = allocate((size_t)tn_size(tensor) * tn_dtype_size(tn_dtype_of(tensor)));
        if (tn_read(tensor, tn_dtype_of(tensor), job->buffers[i], tn_size(tensor))) return false;
    }
    return true;
}

static bool open_library(Contender *contender, const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    const size_t *workspace_bytes = library ? dlsym(library, "workspace_bytes") : NULL;
    if (!workspace_bytes) return false;
    *(void **)&contender->call = dlsym(library, "call_model");
    contender->workspace = allocate(*workspace_bytes);
    return contender->call && contender->workspace;
}

static void race(const Job *job, Contender *contenders, int count) {
    for (int i = 0; i < count; i++) {
        contenders[i].seconds = time_calls(job, &contenders[i], 1);
        contenders[i].distance = distance_of_outputs(job);
    }
    int64_t calls = 1;
    while (time_calls(job, contenders, calls) * (double)calls < sample_seconds) calls *= 2;
    for (int turn = 0; turn < TURNS; turn++)
        for (int i = 0; i < count; i++)
            contenders[i].seconds = fmin(contenders[i].seconds, time_calls(job, &contenders[i], calls));
}

int main(int count, char **arguments) {
    static Job job;
    static Contender contenders[MOST_CONTENDERS];
    int contender_count = count - 2;
    if (count < 3 || contender_count > MOST_CONTENDERS) {
        fputs("usage: bench_standalone PROGRAM.mlir INPUTS.safetensors LIBRARY...\n", stderr);
        return 2;
    }
    tn_set_threads(1);
    tn_scope scope = tn_open();
    bool opened = open_job(&job, arguments[1], arguments[2]);
    if (!opened) fprintf(stderr, "cannot run %s: %s\n", arguments[1], tn_last_error());
    contenders[0].workspace = allocate(job.info.workspace_bytes);
    for (int i = 1; opened && i < contender_count; i++)
        if (!(opened = open_library(&contenders[i], arguments[2 + i])))
            fprintf(stderr, "cannot load %s\n", arguments[2 + i]);
    if (opened) race(&job, contenders, contender_count);
    for (int i = 0; opened && i < contender_count; i++)
        printf("%s{\"seconds\": %g, \"distance\": %g}%s", i ? ", " : "[", contenders[i].seconds, contenders[i].distance,
               i + 1 < contender_count ? "" : "]\n");
    tn_close(scope);
    return !opened;
}

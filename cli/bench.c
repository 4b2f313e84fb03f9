/* tenon bench: times compiling a program, and whole calls of it through the public API. */
#include <stdlib.h>

#include "program.h"

static const Option runs_option = {"runs", "N", "how many calls to time, after one to warm up (default: 20)"};
static const Option json_option = {"json", NULL, "prints one JSON object"};

/* No call takes a borrowed tensor's memory, so the next can have it again even if the executable donates it. */
static tn_value borrow(const tn_value *tensor, void *unused) {
    (void)unused;
    const void *data;
    return tn_data(*tensor, &data) ? tn_error(tn_last_error())
                                   : tn_borrow(tn_dtype_of(*tensor), tn_dims_of(*tensor), data, NULL, NULL);
}

static tn_status time_call(tn_function function, tn_value arguments, double *milliseconds) {
    double start = milliseconds_now();
    tn_scope scope = tn_open();
    tn_status status = tn_wait(tn_call(function, arguments));
    tn_close(scope);
    *milliseconds = milliseconds_now() - start;
    return status;
}

static int compare_times(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static void print_report(bool as_json, const tn_executable_info *info, double compile_ms, double *times, int runs) {
    qsort(times, (size_t)runs, sizeof *times, compare_times);
    double median = (times[(runs - 1) / 2] + times[runs / 2]) / 2;
    if (as_json)
        printf("{\"backend\": \"%s\", \"compile_ms\": %.6f, \"from_cache\": %s, \"kernels\": %d, \"workspace_bytes\": "
               "%zu, "
               "\"runs\": %d, \"median_ms\": %.6f, \"min_ms\": %.6f, \"max_ms\": %.6f}\n",
               backend_name(info->backend), compile_ms, info->from_cache ? "true" : "false", info->kernel_count,
               info->workspace_bytes, runs, median, times[0], times[runs - 1]);
    else
        printf("back end  %s, %d kernels, %zu bytes of workspace\ncompile   %.1f ms%s\n"
               "call      %.4g ms (median of %d, from %.4g to %.4g)\n",
               backend_name(info->backend), info->kernel_count, info->workspace_bytes, compile_ms,
               info->from_cache ? " (from the cache)" : "", median, runs, times[0], times[runs - 1]);
}

static ExitCode bench(const Invocation *invocation) {
    enum { MOST_RUNS = 10000000 };
    int runs = 20;
    Program program;
    ExitCode code = option_count(invocation, &runs_option, MOST_RUNS, &runs);
    if (!code) code = program_open(invocation, INPUTS_MADE_UP, &program);
    if (code) return code;

    tn_value arguments = program.arguments;
    double compile_ms;
    tn_function function = program.function;
    tn_executable_info info = {.size = sizeof info, .backend = program.options.backend};
    tn_status status;
    if (program.is_in_pieces) { /* its first call compiles it */
        status = time_call(function, arguments, &compile_ms);
    } else {
        tn_executable executable = program_compile(&program, &arguments, &compile_ms);
        if (program.saved.handle.bits) arguments = tn_map_leaves(1, &arguments, borrow, NULL);
        function = tn_executable_function(executable);
        status = tn_executable_info_of(executable, &info);
    }

    double *times = calloc((size_t)runs + 1, sizeof *times); /* the first is the warm-up */
    if (!times) return complain(EXIT_FAILED, "out of memory");
    for (int i = 0; !status && i <= runs; i++) status = time_call(function, arguments, &times[i]);
    if (!status) print_report(option_text(invocation, &json_option) != NULL, &info, compile_ms, times + 1, runs);
    free(times);
    return program_report(&program, status);
}

const Command bench_command = {
    .name = "bench",
    .summary = "Time compiling and calling a program",
    .operand_names = "PROGRAM.mlir|MODEL.onnx|MODEL.tenon",
    .operand_count = 1,
    .options = {&inputs_option, &sizes_option, &runs_option, &json_option, &backend_option, &device_option,
                &threads_option, &entry_option},
    .run = bench,
};

/* Opens a BERT-like ONNX model and calls it at several lengths. Prints, as JSON, the seconds from opening to the first
 * result, the peak of resident memory by then and at the end, and the seconds of the first and second call at each new
 * length. */
#include <stdlib.h>
#include <string.h>

#include "measure.h"

/* getrusage would count the process that started this one. */
static long peak_kibibytes(void) {
    long peak = 0;
    char line[200];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0) peak = strtol(line + 6, NULL, 10);
    if (status) fclose(status);
    return peak;
}

static tn_value ones(const tn_value *spec, void *unused) {
    (void)unused;
    return tn_ones_like(*spec);
}

static double seconds_to_call(tn_function model, const char *length) {
    double start = seconds_on(CLOCK_MONOTONIC);
    tn_scope scope = tn_open();
    tn_value specs = tn_onnx_input_specs(model, TN_GROUP({"batch_size", tn_static_int(1)},
                                                         {"sequence_length", tn_static_int(strtol(length, NULL, 10))}));
    if (tn_check(tn_call(model, tn_map_leaves(1, &specs, ones, NULL)))) {
        fprintf(stderr, "%s\n", tn_last_error());
        exit(EXIT_FAILURE);
    }
    tn_close(scope);
    return seconds_on(CLOCK_MONOTONIC) - start;
}

int main(int count, char **arguments) {
    if (count < 3) return fputs("usage: bench_onnx_start MODEL.onnx LENGTH...\n", stderr), 2;
    long before = peak_kibibytes();
    double start = seconds_on(CLOCK_MONOTONIC);
    tn_function model = tn_onnx_load(arguments[1]);
    double load = seconds_on(CLOCK_MONOTONIC) - start, first = load + seconds_to_call(model, arguments[2]);
    printf("{\"load\": %g, \"first\": %g, \"first_kib\": %ld, \"calls\": [", load, first, peak_kibibytes() - before);
    for (int i = 3; i < count; i++) {
        double cold = seconds_to_call(model, arguments[i]);
        printf("%s[%g, %g]", i > 3 ? ", " : "", cold, seconds_to_call(model, arguments[i]));
    }
    printf("], \"last_kib\": %ld}\n", peak_kibibytes() - before);
    return EXIT_SUCCESS;
}

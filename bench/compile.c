/* bench_compile OPERATIONS alike|different traces and compiles a deep network with so many operations, and prints the
 * time and the memory that it took as JSON. Layers that are alike share their code, and different ones cannot. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "measure.h"

/* A layer is a product, a tanh, the elementwise steps, and a sum that is broadcast and subtracted. */
enum { ELEMENTWISE_STEPS = 15, LAYER_OPERATIONS = ELEMENTWISE_STEPS + 5 };

typedef struct {
    long layers;
    bool alike;
} Network;

static tn_value layer(tn_value x, tn_value weight, unsigned *seed) {
    static tn_value (*const steps[])(tn_value, tn_value) = {tn_add, tn_sub, tn_mul, tn_max};
    tn_value y = tn_tanh(tn_matmul(x, weight));
    for (int i = 0; i < ELEMENTWISE_STEPS; i++) y = steps[rand_r(seed) % 4](y, x);
    return tn_sub(y, tn_sum(y, TN_AXES(0)));
}

static tn_value apply_network(tn_value args, void *data) {
    const Network *network = data;
    tn_value x = tn_at(args, 0);
    unsigned seed = 1;
    for (long i = 0; i < network->layers; i++) {
        if (network->alike) seed = 1;
        x = layer(x, tn_at(args, 1), &seed);
    }
    return x;
}

/* getrusage would count the memory of the program that started this one. */
static long peak_kilobytes(void) {
    static const char label[] = "VmHWM:";
    FILE *file = fopen("/proc/self/status", "r");
    if (!file) return 0;
    long peak = 0;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0) peak = strtol(line + strlen(label), NULL, 10);
    fclose(file);
    return peak;
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: bench_compile OPERATIONS alike|different\n", stderr);
        return 2;
    }
    Network network = {strtol(arguments[1], NULL, 10) / LAYER_OPERATIONS, strcmp(arguments[2], "alike") == 0};
    tn_scope scope = tn_open();
    tn_value args = TN_LIST(tn_spec(TN_F32, TN_DIMS(48, 64)), tn_spec(TN_F32, TN_DIMS(64, 64)));
    tn_jit_options options = {sizeof options, .backend = TN_BACKEND_NATIVE};
    tn_executable_info info = {sizeof info};
    double start = seconds_on(CLOCK_MONOTONIC);
    tn_status status = tn_executable_info_of(tn_compile(tn_fn(apply_network, &network), args, &options), &info);
    double seconds = seconds_on(CLOCK_MONOTONIC) - start;
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    if (status == TN_OK)
        printf("{\"seconds\": %.6f, \"kernels\": %d, \"from_cache\": %d, \"kilobytes\": %ld, "
               "\"compiler_kilobytes\": %ld}\n",
               seconds, info.kernel_count, info.from_cache, peak_kilobytes(), children.ru_maxrss);
    else fprintf(stderr, "bench_compile: %s\n", tn_last_error());
    tn_close(scope);
    return status != TN_OK;
}

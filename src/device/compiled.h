/* A traced function as something to call: at once through its program, or as one operation of an outer trace. */
#ifndef TENON_DEVICE_COMPILED_H
#define TENON_DEVICE_COMPILED_H

#include "device/program.h"
#include "trace/stage.h"

/* The hook of a `call` that compiles its region the first time that it runs. Transformations keep it on the calls that
 * they derive, so those run compiled too. */
typedef struct {
    Hook hook;
    uint64_t id;
    Settings *settings;
    atomic_int latest_backend;
} Runner;

Runner *runner_new(const char *operation, const tn_jit_options *options);
/* The device scope that its calls are in: the thread's, or the plugin's for the xla back end. DEVICE_UNKNOWN on
 * failure. */
int runner_device_scope(const Runner *runner);
/* The graph's program for the thread's device under this runner's settings, which lives as long as the graph.
 * `arguments` is for donation. */
Program *runner_program(Runner *runner, const Graph *graph, const Object *arguments);
/* `args` has the signature that was traced. */
tn_value runner_call(Runner *runner, const Staged *staged, const Object *args);

/* From jit.c. Jits, for the interpreter, a function that holds `runner` and leaves its real work to it. Statistics give
 * that runner's back end. */
tn_function jit_around(tn_function function, const Runner *runner);

#endif

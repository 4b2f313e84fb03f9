/* A traced function as something to call: at once through its program, or as one operation of an outer trace. */
#ifndef TENON_JIT_RUNNER_H
#define TENON_JIT_RUNNER_H

#include "backend/program.h"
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
 * `staged` is as for program_compile. */
Program *runner_program(Runner *runner, const Graph *graph, const Staged *staged);

/* Lists up to this long stay on the stack. */
enum { FEW_TENSORS = 32 };

/* A function's trace for one signature, under one runner. */
typedef struct {
    Object object;
    Staged *staged;
    /* The program that it last ran, if that is plain: compiled code with few tensors and no effects, that runs on its
     * caller's own device. */
    const Program *_Atomic plain;
} Variant;

/* NULL if `staged` is. */
Variant *variant_new(const Staged *staged);
/* `args` has the signature that was traced. */
tn_value runner_call(Runner *runner, Variant *variant, const Object *args);

/* The short way to the same result, with no scope, lookup or change of device, for a thread that traces nothing. */
typedef struct {
    const Staged *staged;
    const Program *program;
    Tensor *inputs[FEW_TENSORS];
} PlainCall;

/* Fills `call` if the variant has a plain program for `device`, and `args` are its tensors, in host memory. */
bool variant_match(const Variant *variant, int device, const Object *args, PlainCall *call);
tn_value plain_call_run(const PlainCall *call);

/* From jit.c. Jits, for the interpreter, a function that holds `runner` and leaves its real work to it. Statistics give
 * that runner's back end. */
tn_function jit_around(tn_function function, const Runner *runner);

#endif

/* The native back end: compiles a graph, loads its code, and serves its calls while it runs. */
#ifndef TENON_BACKEND_NATIVE_H
#define TENON_BACKEND_NATIVE_H

#include "backend/program.h"
#include "codegen/native/image.h"
#include "compile/pipeline.h"
#include "kernels/runtime.h"

typedef struct {
    Object object;
    Plan *plan;
    CodePages pages; /* for machine code */
    void *library;   /* for printed C */
    tnk_program *entry;
    double *seconds; /* by step, if it was built for profiling; then only one call may run at a time */
} NativeCode;

/* One call's view of the runtime. */
typedef struct {
    tnk_runtime runtime;
    const NativeCode *code;
    const tnk_workers *workers;
    double last_mark;
} NativeRun;

/* Whether the default back end is this one. A compiler that was named counts, so that its absence is an error. */
bool native_is_available(const tn_jit_options *options);
Target native_target(const Program *program, const tn_jit_options *options);
bool native_compile(Program *program, const Graph *graph, const tn_jit_options *options, bool profiles);

/* tnk_runtime's `call`. */
bool native_call(const tnk_runtime *run, int index, void *const *arrays, tnk_kernel *comparison);

#endif

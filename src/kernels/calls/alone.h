/* The runtime of a program that carries its own routines: everything happens on the calling thread. */
#ifndef TNK_CALLS_ALONE_H
#define TNK_CALLS_ALONE_H

#include "kernels/calls/routine.h"

/* One with no routine fails, and its problem is the message. */
typedef struct {
    tnk_routine *routine;
    const void *problem;
} tnk_call;

typedef struct {
    tnk_runtime runtime;
    const tnk_call *calls;
    const char **failure;
} tnk_alone;

/* The same bytes of the workspace hold one type and later another, so no access may move across a kernel's edge. */
static inline void tnk_fence(void) { __asm__ volatile("" ::: "memory"); }

static inline void tnk_copy_alone(const tnk_runtime *run, void *to, const void *from, int64_t bytes) {
    (void)run;
    __builtin_memcpy(to, from, (__SIZE_TYPE__)bytes);
}

static inline void tnk_share_alone(const tnk_runtime *run, tnk_kernel *kernel, void *const *a, int64_t parts) {
    (void)run;
    kernel(a, 0, parts, 0);
}

static inline void tnk_strips_alone(const tnk_runtime *run, tnk_strip *strip, void *const *a, int64_t count) {
    for (int64_t index = 0; index < count; index++) strip(run, a, index, 0);
}

static inline bool tnk_call_alone(const tnk_runtime *run, int index, void *const *a, tnk_kernel *comparison) {
    const tnk_call *call = &((const tnk_alone *)run)->calls[index];
    if (!call->routine) return *((const tnk_alone *)run)->failure = call->problem, false;
    tnk_fence();
    call->routine(call->problem, a, comparison, 0);
    tnk_fence();
    return true;
}

/* Gives the message of a failure, or 0. */
static inline const char *tnk_run_alone(tnk_program *program, const tnk_call *calls, void *const *inputs,
                                        void *const *outputs, void *const *constants, void *workspace) {
    const char *failure = 0;
    const tnk_alone alone = {
        {inputs, outputs, constants, workspace, tnk_copy_alone, tnk_share_alone, tnk_strips_alone, tnk_call_alone, 0},
        calls,
        &failure};
    program(&alone.runtime);
    return failure;
}

#endif

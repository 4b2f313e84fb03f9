/* The back-end interface: a graph compiled for one back end. */
#ifndef TENON_BACKEND_PROGRAM_H
#define TENON_BACKEND_PROGRAM_H

#include <tenon/jit.h>

#include "backend/donation.h"
#include "trace/stage.h"

/* Options with their texts owned, so that they can outlive the call that gave them. */
typedef struct {
    Object object;
    tn_jit_options options;
    Arena arena;
} Settings;

Settings *settings_new(const char *operation, const tn_jit_options *given);

/* Immutable. It does not retain the graph that it came from. */
typedef struct Program Program;
struct Program {
    Object object;
    tn_backend backend;
    size_t workspace_bytes;
    int kernel_count;
    bool from_cache;
    int caller;   /* the device of the threads that it was compiled for */
    int device;   /* where it runs */
    Graph *parts; /* if it spans devices: see split.h */
    /* A compiled back end has one of these two. `call` works on tensors that are already on the device, and fills
     * `results` with new references, or none on failure. `run` works on buffers in host memory. */
    bool (*call)(const Program *self, const Graph *graph, Tensor *const *arguments, Tensor **results);
    bool (*run)(const Program *self, const void *const *inputs, void *const *outputs, void *workspace);
    int *donors;           /* by result: the parameter whose elements it starts with, or -1. May be NULL. */
    const Group *captures; /* what every call passes last. May be NULL. */
    Object *code;          /* the back end's own */
};

/* An empty one, for a back end to fill. */
Program *program_new(void);
/* What no node places runs on `device`. `staged` is the graph's trace, if every call passes its captures;
 * `options->donate` refers to its arguments. With NULL, nothing is donated. */
Program *program_compile(const Graph *graph, int device, const Staged *staged, const tn_jit_options *options);

/* Runs on tensors that may be anywhere, and fills `results` with new references, or none on failure. */
bool program_call(Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results);
/* The same for a program that has `run`, on a thread that is on its device, with tensors in host memory. `pointers` is
 * room for one for each parameter and result. */
bool program_run(const Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results,
                 void **pointers);
/* Runs a program that has `run` on the caller's buffers. */
bool program_execute(const Program *program, const Graph *graph, const void *const *inputs, void *const *outputs,
                     void *workspace);

#endif

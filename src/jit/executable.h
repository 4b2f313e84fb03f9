/* What a tn_executable holds. */
#ifndef TENON_JIT_EXECUTABLE_H
#define TENON_JIT_EXECUTABLE_H

#include "jit/buffers.h"
#include "jit/runner.h"
#include "trace/function.h"

typedef struct {
    Function function;
    Runner *runner;
    Variant *variant;
    Program *program; /* the graph's */
    Group *captures;  /* in host memory */
    int device;       /* the scope that it was compiled in */
    int *donors;      /* as a program's, on any back end */
    BufferRules buffers;
} Executable;

/* Borrowed. NULL, with the failure recorded, for any other value. */
Executable *value_executable(const char *operation, tn_executable handle);

#endif

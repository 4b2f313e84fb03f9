/* What compiled code is given by whatever runs it: the library, or calls/alone.h. */
#ifndef TNK_RUNTIME_H
#define TNK_RUNTIME_H

#include <stdbool.h>
#include <stdint.h>

/* Does parts `begin` to `end` of its work on the arrays `a`, with the scratch of that thread. */
typedef void tnk_kernel(void *const *a, int64_t begin, int64_t end, int64_t worker);

typedef struct tnk_runtime tnk_runtime;
typedef void tnk_strip(const tnk_runtime *run, void *const *a, int64_t strip, int worker);

struct tnk_runtime {
    void *const *inputs, *const *outputs, *const *constants;
    char *workspace;
    /* Spread a copy, a kernel's parts, or strips, over the threads. */
    void (*copy)(const tnk_runtime *run, void *to, const void *from, int64_t bytes);
    void (*share)(const tnk_runtime *run, tnk_kernel *kernel, void *const *a, int64_t parts);
    void (*strips)(const tnk_runtime *run, tnk_strip *strip, void *const *a, int64_t count);
    /* Makes one of the program's calls to a routine or the host. A sort passes its comparison. */
    bool (*call)(const tnk_runtime *run, int call, void *const *a, tnk_kernel *comparison);
    /* In a program built for profiling, follows each step. */
    void (*mark)(const tnk_runtime *run, int step);
    /* In a program that can be interrupted, tells a loop whether to go on. */
    bool (*poll)(void);
};

typedef bool tnk_program(const tnk_runtime *run);

/* Kernels may be compiled apart from their callers. Define this as `static` where they are not. */
#ifndef TNK_LINKAGE
#define TNK_LINKAGE __attribute__((visibility("hidden")))
#endif

#endif

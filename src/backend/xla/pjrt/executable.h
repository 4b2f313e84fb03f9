/* A module that the plugin has compiled and loaded. */
#ifndef TENON_BACKEND_XLA_PJRT_EXECUTABLE_H
#define TENON_BACKEND_XLA_PJRT_EXECUTABLE_H

#include "backend/xla/pjrt/plugin.h"

/* Immutable. Every partition takes whole operands and gives whole results. */
typedef struct {
    Object object;
    PJRT_LoadedExecutable *loaded;
    int device; /* of the first partition, counted from the plugin's first; the others follow it */
    int partition_count;
} XlaExecutable;

XlaExecutable *xla_executable_new(const Text *module, int device, int partition_count);

/* Queues a run of the executable of that graph. Fills `results` with new tensors, or none on failure. `donors` is
 * what the module was written with. */
bool xla_executable_run(const XlaExecutable *executable, const Graph *graph, const int *donors,
                        Tensor *const *arguments, Tensor **results);

#endif

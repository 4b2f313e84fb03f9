/* What the interpreter asks of a device whose memory is not the host's. */
#ifndef TENON_INTERPRET_REMOTE_H
#define TENON_INTERPRET_REMOTE_H

#include "ir/op.h"

typedef struct {
    /* A new tensor on the device, with the elements of one that is anywhere else. Its `data` is NULL, its `base` is a
     * Storage that can download, and its `device` is set. */
    Tensor *(*copy)(const Tensor *tensor, int device);
    /* Whether such a copy, which may finish later, is known by now to have failed. It never waits. */
    bool (*copy_has_failed)(const Tensor *copy);
    /* Runs an operation with no effect, whose regions name no other device, on operands that are already on `device`.
     * Fills `results` with new tensors of `shapes` on the device, or with none on failure. */
    bool (*run_op)(int device, const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results);
} RemoteRuntime;

/* Call it once, before any remote device has a number. */
void placement_set_remote(const RemoteRuntime *runtime);

#endif

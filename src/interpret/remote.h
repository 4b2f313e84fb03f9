/* What the interpreter asks of a device whose memory is not the host's. src/device/xla defines these. */
#ifndef TENON_INTERPRET_REMOTE_H
#define TENON_INTERPRET_REMOTE_H

#include "ir/op.h"

/* A new tensor on the device, with the elements of one that is anywhere else. Its `data` is NULL, its `base` is a
 * Storage that can download, and its `device` is set. */
Tensor *remote_copy(const Tensor *tensor, int device);

/* Runs an operation with no effect, whose regions name no other device, on operands that are already on `device`. Fills
 * `results` with new tensors of `shapes` on the device, or with none on failure. */
bool remote_run_op(int device, const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results);

#endif

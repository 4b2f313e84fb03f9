/* Runs operations on the devices that they are placed on, and moves tensors to where they are needed. */
#ifndef TENON_INTERPRET_PLACEMENT_H
#define TENON_INTERPRET_PLACEMENT_H

#include "interpret/interpret.h"

/* As interpret_op and interpret_graph, but on the thread's device and on those that nodes name. Operands and results
 * may be anywhere. */
bool placed_op(const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results);
bool placed_graph(const Graph *graph, Tensor *const *arguments, Tensor **results);

/* Whether the device can read it where it is. The CPU's devices share their memory. */
static inline bool tensor_is_at_hand(const Tensor *tensor, int device) {
    return device_is_remote(device) ? tensor->device == device : tensor->data != NULL;
}
/* Each of these replaces references that the caller owns, and that it still owns after a failure. The first makes the
 * tensors at hand. The second marks tensors in host memory as living on one of the CPU's devices. */
bool tensors_move(int count, Tensor **tensors, int device);
bool tensors_settle(int count, Tensor **tensors, int device);

#endif

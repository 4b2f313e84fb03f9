/* The storage of a tensor on a device of the plugin. Devices are counted from the plugin's first here. */
#ifndef TENON_BACKEND_XLA_PJRT_BUFFER_H
#define TENON_BACKEND_XLA_PJRT_BUFFER_H

#include "backend/xla/pjrt/plugin.h"

/* A tensor on the device that has no elements until buffer_adopt gives it some. */
Tensor *buffer_tensor_new(const Shape *shape, int device);
/* Takes over elements on the tensor's own device, or the same elements on another. */
void buffer_adopt(Tensor *tensor, int device, PJRT_Buffer *elements);

/* The tensor's elements on a device; borrowed. A copy to another device than its own stays as long as the tensor. */
PJRT_Buffer *buffer_on(const Tensor *tensor, int device);

/* Whether a call may overwrite the elements. */
bool buffer_can_be_donated(const Tensor *tensor);
/* From now on, whatever needs the elements fails. */
void buffer_mark_donated(const Tensor *tensor);
/* Undoes that after a call that did not start, unless the plugin has taken the elements even so. */
void buffer_reclaim(const Tensor *tensor);

#endif

/* Sharing tensors with NumPy, PyTorch, JAX and other libraries through DLPack. <dlpack/dlpack.h> defines the struct. */
#ifndef TENON_DLPACK_H
#define TENON_DLPACK_H

#include <tenon/base.h>

struct DLManagedTensor;

/* A tensor on the other library's host memory, which must stay unchanged. Tenon calls the deleter once it is done with
 * the memory, on failure too. Elements that are not row-major, or not aligned for their type, are copied. */
TN_API tn_value tn_from_dlpack(struct DLManagedTensor *managed);

/* Lends the tensor's elements, which are read-only and outlive every scope, until the receiver calls the deleter. */
TN_API tn_status tn_to_dlpack(tn_value tensor, struct DLManagedTensor **managed);

#endif

/* Buffers: tensors that the host may delete or donate while other threads still use them. */
#ifndef TENON_PJRT_BUFFER_H
#define TENON_PJRT_BUFFER_H

#include <stdatomic.h>

#include "device.h"
#include "error.h"

typedef struct {
    /* Kept. A token's is tn_none(). That of a buffer which an interrupted call did not fill is a spec. */
    tn_value tensor;
    /* The buffer itself until it is deleted, the calls that use it, and the host's views of its memory. The last to go
     * releases the tensor. */
    atomic_int holders;
    atomic_bool is_deleted;
    bool is_unfilled;
    const Memory *memory;
    int type, rank;
    int64_t dims[];
} Buffer;

/* Keeps `tensor`, which may be an error. NULL stands for the default memory. */
Error *buffer_new(tn_value tensor, const Memory *memory, Buffer **made);
void buffer_free(Buffer *buffer);

/* The tensor can be used from the first of these, unless that fails, to the second. */
Error *buffer_hold(Buffer *buffer);
void buffer_drop(Buffer *buffer);
/* These two are for a holder. The first deletes the buffer unless it has other holders, and tells whether its tensor
 * may now be overwritten. The second gives a tensor with memory of its own, in the innermost scope. */
bool buffer_donate(Buffer *buffer);
tn_value buffer_duplicate(const Buffer *buffer);

#endif

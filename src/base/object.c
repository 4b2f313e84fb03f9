#include "base/object.h"

#include "base/memory.h"

void *object_new(size_t bytes, ObjectKind kind, void (*destroy)(Object *self)) {
    Object *object = memory_zeroed(1, bytes);
    if (object) *object = (Object){1, kind, destroy};
    return object;
}

void release(const void *object) {
    Object *header = (Object *)object;
    if (!header) return;
    /* The only owner needs no atomic write. */
    if (atomic_load_explicit(&header->references, memory_order_acquire) != 1 &&
        atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) != 1)
        return;
    if (header->destroy) header->destroy(header);
    else memory_free(header);
}

#include "base/object.h"

#include "base/memory.h"

void *object_new(size_t bytes, ObjectKind kind, void (*destroy)(Object *self)) {
    Object *object = memory_zeroed(1, bytes);
    if (object) *object = (Object){1, kind, destroy};
    return object;
}

void release(const void *pointer) {
    Object *object = (Object *)pointer;
    if (!object) return;
    /* The only owner needs no atomic write. */
    if (atomic_load_explicit(&object->references, memory_order_acquire) != 1 &&
        atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) != 1)
        return;
    if (object->destroy) object->destroy(object);
    else memory_free(object);
}

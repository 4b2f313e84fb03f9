/* The header of everything that is shared by reference count. */
#ifndef TENON_BASE_OBJECT_H
#define TENON_BASE_OBJECT_H

#include <stdatomic.h>
#include <stddef.h>

typedef enum {
    OBJECT_TENSOR,
    OBJECT_TRACER,
    OBJECT_SPEC,
    OBJECT_GROUP,
    OBJECT_STATIC,
    OBJECT_ERROR,
    OBJECT_FUNCTION,
    OBJECT_OTHER /* told apart by their `destroy` */
} ObjectKind;

typedef struct Object Object;
struct Object {
    atomic_long references;
    ObjectKind kind;
    void (*destroy)(Object *self); /* frees the object too */
};

/* `bytes` zeroed bytes that start with an Object holding one reference. With no `destroy`, they are simply freed. */
void *object_new(size_t bytes, ObjectKind kind, void (*destroy)(Object *self));

/* Both take any struct that starts with an Object, or NULL. */
static inline void *retain(const void *object) {
    if (object) atomic_fetch_add_explicit(&((Object *)object)->references, 1, memory_order_relaxed);
    return (void *)object;
}
void release(const void *object);

#endif

/* Handles: the slots through which scopes own objects. */
#ifndef TENON_VALUE_HANDLE_H
#define TENON_VALUE_HANDLE_H

#include <tenon/scope.h>

#include "ir/tensor.h"

/* A handle in the innermost scope that takes over a reference. NULL stands for a recorded failure, and gives its
 * error value, so `value_take(tensor_new(...))` needs no check. */
tn_value value_take(const void *object);
/* The same, with a reference of its own. */
tn_value value_share(const void *object);
/* The recorded failure as an error value. */
tn_value value_failed(void);
#define fail_value(...) (failure_record(__VA_ARGS__), value_failed())
#define argument_error(...) fail_value(TN_ERROR_ARGUMENT, __VA_ARGS__)

/* The object behind a handle, borrowed. For an error value or a stale handle NULL, with that failure recorded again, so
 * that `return value_failed()` passes it on. */
Object *value_object(tn_value value);
/* The same without recording anything. */
Object *value_peek(tn_value value);

/* As value_object, and also fails, naming `operation`, for anything but a tensor, tracer or spec. */
Array *value_array(const char *operation, tn_value value);
static inline const Shape *value_shape(const char *operation, tn_value value) {
    Array *array = value_array(operation, value);
    return array ? &array->shape : NULL;
}

/* "a list of 3", "f32[2, 3]", for messages. */
Phrase object_phrase(const Object *object);

/* Zeroed memory that lasts until the innermost scope closes. */
void *scope_alloc(size_t count, size_t item_bytes);
#define SCOPE_ARRAY(type, count) ((type *)scope_alloc((size_t)(count), sizeof(type)))

/* While `*first` has status TN_OK, the next error value that this thread makes is copied there. NULL stops that.
 * Returns the previous watcher. */
Failure *value_watch_errors(Failure *first);

#endif

/* Arrays, and the kind that has data: dense, row-major, and immutable once shared. */
#ifndef TENON_IR_TENSOR_H
#define TENON_IR_TENSOR_H

#include "base/device.h"
#include "base/object.h"
#include "ir/shape.h"

/* What tensors, tracers and specs start with. A spec is nothing more. */
typedef struct {
    Object object;
    Shape shape;
} Array;

static inline bool is_array(const Object *object) { return object->kind <= OBJECT_SPEC; }

/* Memory that a tensor uses but did not allocate: borrowed, mapped, or on a device. */
typedef struct Storage Storage;
struct Storage {
    Object object;
    /* Set where the memory is off the host: copies all `bytes` of it to `host`. */
    bool (*download)(Storage *self, void *host, size_t bytes);
    /* Set where a device may still be making the elements: waits until it has. */
    bool (*wait)(Storage *self);
};

typedef struct Tensor {
    Object object;
    Shape shape;
    void *data;   /* aligned for the element type; NULL while the elements are off the host */
    Object *base; /* a Storage, or the Tensor whose data this views; NULL if the data is its own */
    struct Tensor
        *_Atomic copy;     /* owned: the same elements on a remote device, whose own `copy` may go on to another */
    int device;            /* where it was computed, else DEVICE_CPU */
    bool literal;          /* a trace folds it in, and makes no input of it */
    atomic_bool is_pinned; /* see tensor_pin */
} Tensor;

/* Its elements are not initialised. */
Tensor *tensor_new(const Shape *shape);
Tensor *tensor_copy_of(const Shape *shape, const void *data);
/* A tensor on `data` that retains `base`, a Storage or a Tensor. */
Tensor *tensor_view(const Shape *shape, const void *data, const void *base);
/* A new reference to the tensor, or to a copy if its elements are off the host. */
Tensor *tensor_on_host(const Tensor *tensor);
/* Whether the holder of this reference may overwrite the elements, since nothing else can see them. */
bool tensor_is_unshared(const Tensor *tensor);
/* Keeps donation from ever taking the data, which a view, a trace or another library now counts on. */
void tensor_pin(const Tensor *tensor);
/* Whether tensor_take_data can take from it. */
bool tensor_can_give_data(const Tensor *tensor);
/* Moves the data to `taker`, a view of nothing. Whatever still holds `donor` fails when it needs the elements. */
void tensor_take_data(Tensor *taker, Tensor *donor);
bool tensor_was_donated(const Tensor *tensor);
/* Records that failure, and is false. */
bool tensor_refuse_donated(void);
/* Whether it has elements, all with the same bits. */
bool tensor_is_splat(const Tensor *tensor);

/* One element of any type; the real part of a complex one. tensor_int saturates, so a huge u64 index stays huge. */
double tensor_double(const Tensor *tensor, int64_t index);
int64_t tensor_int(const Tensor *tensor, int64_t index);

/* The elements as nested lists, with long axes shortened. Later lines are indented by `indent`; if it is negative
 * everything is on one line. */
void tensor_print(Text *text, const Tensor *tensor, int indent);

Array *spec_new(const Shape *shape);

/* Fails unless every element of a weak integer in host memory is from `least` to `greatest`, as it must be to fit
 * `dtype`. */
bool tensor_check_range(const Tensor *tensor, int64_t least, int64_t greatest, tn_dtype dtype);

#endif

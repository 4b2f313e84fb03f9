/* Binds an elementwise primitive. Where it would run at once on the host, these run it themselves, which spares small
 * operands the way through bind_op, and large ones a broadcast copy. */
#ifndef TENON_ARRAY_EAGER_H
#define TENON_ARRAY_EAGER_H

#include "array/promote.h"

enum { MAX_ELEMENTWISE_OPERANDS = 3 };

/* For strong operands of one shape, whose type the primitive takes. `tensors` are their objects. */
tn_value bind_alike(const Op *op, int count, const tn_value *operands, const Tensor *const *tensors);
/* For operands that broadcast to `dims`. It may change `operands`. */
tn_value bind_broadcast(const Op *op, int count, tn_value *operands, tn_ints dims);

#endif

/* Short ways to write the scalars that these tests pass around. */
#ifndef TENON_TESTS_COMM_SCALARS_H
#define TENON_TESTS_COMM_SCALARS_H

#include "support/callbacks.h"

#define F32(number) F32S(TN_DIMS(), number)
#define I32(number) I32S(TN_DIMS(), number)
#define I32_SPEC tn_spec(TN_I32, TN_DIMS())

/* A kept handle from another thread, moved into the innermost scope. */
static inline tn_value adopted(tn_value kept) {
    tn_value value = tn_close_with(tn_open(), kept);
    tn_release(kept);
    return value;
}

#endif

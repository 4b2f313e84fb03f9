/* Compares what two back ends computed. */
#ifndef TENON_TESTS_SAME_BITS_H
#define TENON_TESTS_SAME_BITS_H

#include "support/modes.h"

/* The position of the first element whose bits differ, any NaN matching any other; -1 if there is none. Tensors of
 * different shapes differ at 0. */
int64_t first_difference(tn_value actual, tn_value expected);
/* The element at a row-major position, as text of the innermost scope. */
const char *element_text(tn_value tensor, int64_t position);

#endif

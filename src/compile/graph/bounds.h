/* What is known of an array's elements before the program runs. */
#ifndef TENON_COMPILE_GRAPH_BOUNDS_H
#define TENON_COMPILE_GRAPH_BOUNDS_H

#include "ir/graph.h"

typedef struct {
    Axes starts, limits;
} Box;

static inline Box whole_box_of(const Shape *shape) {
    return (Box){axes_from(ints_zeros(shape->rank)), axes_from(shape_dims(shape))};
}

/* Whether every element of a mask in a box, which is not empty, is known to have that value. It follows constants and
 * positions. */
bool mask_is_all(const Var *mask, const Box *box, bool value);

#endif

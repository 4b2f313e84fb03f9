/* Recognises the regions that can run on many elements at once. */
#ifndef TENON_IR_REGION_H
#define TENON_IR_REGION_H

#include "ir/graph.h"

/* Whether every value in it is a scalar, and every node a PER_ELEMENT primitive, a bitcast or a constant. */
bool region_is_elementwise(const Graph *region);

/* A comparator that is f(a) < f(b), or f(a) > f(b) if `descending`, for the elements a and b of one operand. */
typedef struct {
    int operand;
    bool descending;
    /* f(a): it depends on the comparator's parameter 2 * `operand` and no other, and is not complex. Among
     * floating-point keys both zeros are equal, and sorting takes every NaN as greater than infinity. */
    const Var *key;
} SortKey;

/* Whether a sort's comparator is elementwise and of that form. */
bool region_sort_key(const Graph *comparator, SortKey *key);

#endif

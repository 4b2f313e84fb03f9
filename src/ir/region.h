/* Recognises the regions that can run on many elements at once. */
#ifndef TENON_IR_REGION_H
#define TENON_IR_REGION_H

#include "ir/graph.h"

/* Whether every value in it is a scalar, and every node a PER_ELEMENT primitive, a bitcast or a constant. */
bool region_is_elementwise(const Graph *region);

/* f(a) < f(b), or f(a) > f(b) if `descending`, where a and b are the elements on the two sides of a comparator. */
typedef struct {
    bool descending;
    /* f(a): it depends on no odd parameter of the comparator, and is not complex. Among floating-point keys both zeros
     * are equal, and sorting takes every NaN as greater than infinity. */
    const Var *value;
} SortKey;

/* Each key decides where those before it are equal. */
enum { MAX_SORT_KEYS = 32 };
typedef struct {
    int count;
    SortKey at[MAX_SORT_KEYS];
} SortKeys;

/* Whether a sort's comparator is elementwise and compares keys in turn. */
bool region_sort_keys(const Graph *comparator, SortKeys *keys);

#endif

/* Finds the gradients of attention, and of what is like it.
 *
 * A thin product gives an array much larger than its operands, such as the scores. A family is all that is computed
 * from such arrays element by element. Strips take its rows through the forward pass, but the gradient also sums down
 * its columns, and comes much later. */
#ifndef TENON_COMPILE_GRAPH_FAMILY_H
#define TENON_COMPILE_GRAPH_FAMILY_H

#include "compile/graph/axes.h"

enum { MAX_FAMILY_SUMS = 8 };

/* A product or a reduction of a member, in the gradient. */
typedef struct {
    const Node *node;
    int operand, axis; /* the member, and its axis of rows */
} FamilySum;

typedef struct {
    int64_t rows;
    FamilySum sums[MAX_FAMILY_SUMS];
    int sum_count;
    bool *is_by_block; /* by variable: whether a block of its rows is better computed than cut from the whole */
} Family;

typedef VECTOR(Family) Families;

static inline bool sums_columns(const FamilySum *sum) { return axis_in_result(sum->node, sum->operand, sum->axis) < 0; }

/* Those with a sum down the columns, none of whose members is needed whole. `is_by_block` is in the arena. */
bool find_families(const Graph *graph, Families *families, Arena *arena);

#endif

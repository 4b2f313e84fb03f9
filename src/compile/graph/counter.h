/* What the compiler makes of loops that count. */
#ifndef TENON_COMPILE_GRAPH_COUNTER_H
#define TENON_COMPILE_GRAPH_COUNTER_H

#include "ir/counting.h"

/* Counts a `while` whose operands start as `literals`, any of which may be NULL. The length is -1 if it does not
 * count. False only on failure. */
bool loop_count(Counting *counting, const Op *loop, const Tensor *const *literals, Arena *arena);

/* By result: whether the loop replaces its every element, a step in each turn, and never reads one. NULL on failure. */
const bool *loop_overwrites(const Node *loop, Arena *arena);

#endif

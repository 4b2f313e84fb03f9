/* Loops that count. */
#ifndef TENON_COMPILE_GRAPH_COUNTER_H
#define TENON_COMPILE_GRAPH_COUNTER_H

#include "ir/graph.h"

/* For a `while` that runs for as long as a counter, which each turn adds 1 to, is below a constant: the counter's
 * position among the operands, with that constant in `limit`. Else -1. */
int loop_counter(const Op *loop, int64_t *limit);

/* Whether the loop replaces every element of that operand, a step in each turn, and never reads one. */
bool loop_overwrites(const Node *loop, int operand);

#endif

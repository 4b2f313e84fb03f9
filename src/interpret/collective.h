/* The collectives, on memory that the caller provides. */
#ifndef TENON_INTERPRET_COLLECTIVE_H
#define TENON_INTERPRET_COLLECTIVE_H

#include "ir/graph.h"

/* Runs a collective. `arrays` has the operands' elements, then room for the results' that overlaps none. */
bool interpret_collective_in_place(const Node *node, void *const *arrays);

#endif

/* Runs operations one at a time on tensors in host memory: eager mode, constant folding and the interpreter back end.
 */
#ifndef TENON_INTERPRET_INTERPRET_H
#define TENON_INTERPRET_INTERPRET_H

#include "ir/graph.h"

/* Runs an operation for which inference gave `shapes`. Operands are borrowed and never changed. Fills `results` with
 * new references, or none on failure. If the operation has a hook that can run it, the hook does. */
bool interpret_op(const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results);

/* Runs a graph on arguments of its parameters' shapes, under the same rules. */
bool interpret_graph(const Graph *graph, Tensor *const *arguments, Tensor **results);

/* Releases each, and leaves NULL. */
void release_tensors(int count, Tensor **tensors);

#endif

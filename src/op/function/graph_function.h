/* Functions that are a finished graph: what the builder and the readers of program text give.
 *
 * One takes the list of its parameters, into which nested lists are spliced. It checks their shapes, gives a weak
 * scalar its parameter's type, and binds the graph's operations in line. */
#ifndef TENON_OP_FUNCTION_GRAPH_FUNCTION_H
#define TENON_OP_FUNCTION_GRAPH_FUNCTION_H

#include "trace/stage.h"

/* Retains the graph. The function gives the list of its results. NULL stands for a recorded failure. */
tn_function function_from_graph(const Graph *graph);
/* Retains `staged`. If its `arguments` and `results` are set, the function has their structure. */
tn_function function_from_staged(const Staged *staged);
/* For a graph that `count` replicas run on the same arguments, for the same results. Where there is another number of
 * replicas, a call starts its own. With a count of 0, this is function_from_graph. */
tn_function function_for_replicas(const Graph *graph, int count);
/* Gives a new function a static text for its error on too few arguments. */
void function_advise(tn_function function, const char *advice);
/* The graph of such a function, borrowed. NULL, with no failure, for any other value and for one with captures. */
const Graph *function_graph(tn_function function);

#endif

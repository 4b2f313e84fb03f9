/* Calls from a program to the host, by name: registered custom calls and callbacks, and the log. */
#ifndef TENON_OP_EFFECT_HOST_H
#define TENON_OP_EFFECT_HOST_H

#include "op/op.h"

/* The name of a logging operation is this, then its tag. It has no results. */
#define HOST_LOG_PREFIX "tenon.trace:"

/* Whether op_host_call knows the name. */
bool host_is_registered(const char *name);
/* Binds a PRIM_HOST_CALL of that name, and gives the list of its results. A callback gets the list of the operands. */
tn_value op_host_call(const char *name, int count, const tn_value *operands, int result_count, const Shape *results,
                      int64_t cost_estimate_ns);

/* Binds an operation that is told the shapes of its results, and gives them in the structure of `specs`. */
tn_value bind_giving(Op op, tn_value operands, tn_value specs);
/* Fills a hook's results with new references to the members of a list, or with none on failure. */
bool host_results(const char *operation, tn_value list, Tensor **results);

#endif

/* Forward mode: the trace whose tracers pair a primal with a tangent. Reverse mode starts with it too, while a stage
 * under it records the linear operations on the tangents. */
#ifndef TENON_TRANSFORM_FORWARD_H
#define TENON_TRANSFORM_FORWARD_H

#include "transform/emit.h"

typedef struct {
    Values primals, tangents;
} Duals;

#define FAILED_DUALS ((Duals){{0}, {0}})
/* Every member is absent. */
Duals duals_new(int count);
static inline bool duals_ok(Duals duals) { return values_ok(duals.primals) && values_ok(duals.tangents); }

/* One operation to differentiate. At least one tangent is present. */
typedef struct {
    const Op *op;
    Values primals, tangents;
    tn_value result; /* for a `tangent` rule */
    /* The tangents are being recorded for transposition. No operation on them may then give a primal, and each must be
     * linear and have a transpose rule. */
    bool reverse;
    Trace *trace;
    Values operands; /* as the trace got them */
} Forward;

/* Differentiates a callback. `reverse` is as in Forward. */
Duals forward_run(bool reverse, Duals arguments, FlatCallback *callback, const void *data);
/* Differentiates the operation as what `expansion` makes of its operands. */
Duals forward_expand(const Forward *forward, FlatCallback *expansion, const void *data);
/* The operation's own results, with the tangents of an expansion that gets the Op as its data. */
Duals forward_expand_tangents(const Forward *forward, FlatCallback *expansion);
/* The tangent of an operation that is linear in all its float and complex operands together. */
tn_value linear_tangent(const Forward *forward);
bool is_forward_trace(const Trace *trace);

/* A callback's results, and the linear graph from its arguments' tangents to theirs. */
typedef struct {
    Values results;
    const bool *moving; /* the results that have a tangent */
    Staged *linear;     /* NULL on failure. Its captures are the residuals. */
} Recording;

Recording record_linear(Values arguments, const bool *moving, FlatCallback *callback, const void *data);

#endif

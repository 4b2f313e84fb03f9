/* The trace that records operations into a graph. */
#ifndef TENON_TRACE_STAGE_H
#define TENON_TRACE_STAGE_H

#include <tenon/function.h>

#include "base/table.h"
#include "trace/bind.h"

/* An array from outside that the recorded operations use: a literal, which becomes a constant, or a capture. */
typedef struct {
    Array *array;
    Var *var;
} Import;

typedef struct {
    Trace trace;
    Graph *graph;
    VECTOR(Var *) parameters;
    VECTOR(Import) imports;
    Table import_table;
} Stage;

/* A finished graph. Its parameters are the declared ones, then one for each capture. */
typedef struct {
    Object object;
    Graph *graph;
    Group *captures; /* a list of tensors, and of tracers of outer traces */
    /* The rest is set by stage_function only. */
    Object *arguments; /* their structure, with specs as leaves */
    Object *results;   /* likewise, but a result that bypasses the graph stands there itself, as a tensor */
} Staged;

/* Opens the trace. Unless `takes_all`, it records only what depends on its parameters, and the rest runs outside. */
bool stage_begin(Stage *stage, const char *name, bool takes_all);
/* Declares the next parameter. */
tn_value stage_parameter(Stage *stage, const Shape *shape);
/* The variable that stands for an array, which is imported if it comes from outside; and a new tracer of a variable. */
Var *stage_var(Stage *stage, Array *array);
Tracer *stage_tracer(Stage *stage, Var *var);
/* Closes the trace, even on failure. `results` is any value, whose leaves all become results; an error is passed on.
 * The result belongs to the innermost scope. */
Staged *stage_end(Stage *stage, tn_value results);
/* Closes the trace and discards it. */
void stage_abandon(Stage *stage);
/* Discards one that is no longer on the stack of traces. */
void stage_free(Stage *stage);
/* A new reference to the value of one of the stage's variables. Fails if that depends on an effect, or on a parameter
 * past the `known_count` first, whose values are given. With `result` NULL it only tells whether it would succeed. */
bool stage_evaluate(Stage *stage, const Var *var, int known_count, Tensor *const *known, Tensor **result);

/* Traces `function` on arguments shaped like `args`. With `bypass`, results that are concrete tensors stay out of the
 * graph. The result belongs to the innermost scope. */
Staged *stage_function(const char *name, tn_function function, tn_value args, bool bypass);
/* The function's result, given the list of the graph's results. */
tn_value staged_result(const Staged *staged, tn_value graph_results);
tn_value staged_result_of(const Staged *staged, Object *const *graph_results);

/* The graph of a callback that gets the list of its parameters and may use no tracer from outside. Tensors that it
 * reaches become constants. The graph belongs to the innermost scope. */
Graph *stage_closed(const char *name, int count, const Shape *const *shapes, tn_callback *callback, void *data);

#endif

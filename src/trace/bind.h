/* The one door through which every operation passes, and the stack of traces behind it.
 *
 * Each thread has a stack of traces. An operation goes to the innermost trace that wants it, which may record it, or
 * rewrite it into operations for the traces further out. If no trace wants it, it runs at once. */
#ifndef TENON_TRACE_BIND_H
#define TENON_TRACE_BIND_H

#include "ir/graph.h"
#include "value/group.h"

/* Applies the operation to tensors or tracers. Gives a list for a MULTIPLE_RESULTS primitive, else the one result.
 * Passes on an error among the operands. A weak operand counts as the f64 or i64 that it is stored as. */
tn_value bind_op(const Op *op, int count, const tn_value *operands);
/* Put a compound literal `op` in parentheses. */
#define BIND(op, ...) bind_op(op, COUNT_OF(((tn_value[]){__VA_ARGS__})), (tn_value[]){__VA_ARGS__})
/* bind_op's results as handles of the innermost scope, however many there are. */
Values bind_all(const Op *op, int count, const tn_value *operands);

/* Binds the graph's operations to `arguments` in turn, each under its own note. Gives the list of its results. */
tn_value bind_graph(const Graph *graph, const tn_value *arguments);
/* The same, with `rule` called in place of bind_op. */
typedef tn_value BindRule(const Node *node, const tn_value *operands, void *data);
tn_value bind_graph_with(const Graph *graph, const tn_value *arguments, BindRule *rule, void *data);

typedef struct Trace Trace;

/* A value that stands for an array inside one trace. */
typedef struct {
    Object object;
    Shape shape;
    uint64_t trace_id;
    Object *parts[2]; /* owned, and the trace's to use: a primal and a tangent, say */
    int64_t number;   /* likewise: a batch axis, say */
    Var *var;         /* likewise; valid only while the trace is open */
} Tracer;

struct Trace {
    /* Gets an operation whose operands are valid arrays, in a scope of its own and with `parent` as the innermost
     * trace. Shapes have been checked. Returns what bind_op does. */
    tn_value (*process)(Trace *self, const Op *op, int count, const tn_value *operands);
    /* A new reference to what one of its tracers stands for (an outer tracer will do), or a failure that says why it
     * cannot be read. */
    Array *(*reveal)(Trace *self, const Tracer *tracer);
    bool takes_all;   /* if not, it gets only operations with one of its own tracers among the operands */
    bool takes_draws; /* and those that draw random numbers, if this is set */
    Trace *parent;    /* this and the rest are set by trace_push */
    uint64_t id;
    int depth;
};

bool trace_push(Trace *trace);
/* Makes the trace's parent the innermost one again. */
void trace_pop(Trace *trace);
/* Takes an open trace out of the stack, wherever it is; and puts one back, as the innermost. */
void trace_unlink(Trace *trace);
void trace_link(Trace *trace);
Trace *trace_innermost(void);
/* Makes an open trace, or NULL, the innermost one for a while. Returns the one that was. */
Trace *trace_switch(Trace *trace);
/* Whether some open trace records every operation, so that nothing runs eagerly. */
bool trace_is_staging(void);

/* Retains the parts, which may be NULL. */
Tracer *tracer_new(const Trace *trace, const Shape *shape, const void *first_part, const void *second_part);
/* The object as a tracer of this trace, or NULL if it is anything else. */
static inline Tracer *tracer_of(const Trace *trace, const void *object) {
    const Tracer *tracer = object;
    return tracer && tracer->object.kind == OBJECT_TRACER && tracer->trace_id == trace->id ? (Tracer *)tracer : NULL;
}
/* Fails for a spec, and for a tracer whose trace is not open on this thread. */
bool array_check_usable(const char *operation, const Array *array);

/* A new reference to a tensor in host memory with the value's elements, if they can be known now. */
Tensor *value_concrete(const char *operation, tn_value value);

/* The note that this thread's operations get; borrowed, perhaps NULL. */
const Note *note_current(void);
/* Sets it without retaining it, so the caller keeps it alive until it sets another. Returns the one before. */
const Note *note_switch(const Note *note);

/* A thread's note and device scope. */
typedef struct {
    const Note *note;
    int device;
} Surroundings;

/* Sets both, and returns what they were. */
Surroundings surroundings_switch(Surroundings surroundings);
/* The same, to a node's. What the node leaves unset stays as it is. */
Surroundings surroundings_enter(const Node *node);

#endif

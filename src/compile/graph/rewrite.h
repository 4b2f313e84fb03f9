/* Graph passes. A pass replays a graph through a rule, and whatever the rule binds is simplified on its way into the
 * new graph: constants fold, common operations are shared and dead ones go. */
#ifndef TENON_COMPILE_GRAPH_REWRITE_H
#define TENON_COMPILE_GRAPH_REWRITE_H

#include <tenon/tensor.h>

#include "op/op.h"

/* The passes. Each is given itself as `data`, through a Pass. */
BindRule inline_calls, optimize_loops, skip_hidden_keys, choose_layouts, lower_operations;
bool is_thin_product(const Node *node);
bool has_hidden_keys(const Node *node);
bool has_channels_first(const Node *node);

typedef struct Pass Pass;
struct Pass {
    const char *name;
    BindRule *rule;
    bool (*concerns)(const Node *node); /* if set, the pass is for graphs that have such a node */
    /* In place of `rule`, for one that must see each graph whole. */
    tn_value (*replay)(const Graph *graph, const tn_value *arguments, const Pass *pass);
};

tn_value recompute_by_blocks(const Graph *graph, const tn_value *arguments, const Pass *pass);

/* The new graph belongs to the innermost scope. */
Graph *rewrite_graph(const Graph *graph, const Pass *pass);
/* Replaces the operation's regions with what the pass makes of them. */
bool rewrite_regions_of(Op *op, const Pass *pass);
/* Binds a node as it is, apart from its regions, which go through the pass. */
tn_value rewrite_regions(const Node *node, const tn_value *operands, const Pass *pass);
/* Traces and simplifies a callback on parameters shaped like `like`. It may use values of the graphs around it. */
Staged *rewrite_callback(int count, Var *const *like, tn_callback *callback, void *data);

/* For rules: the variable behind a value of a graph that is being built, or NULL. */
const Var *value_var(tn_value value);
/* An operand of the node that gives such a value. */
tn_value value_operand(tn_value value, int index);
/* The literal whose first element fills the variable, or NULL. */
const Tensor *var_splat(const Var *var);
const Tensor *value_splat(tn_value value);

/* An operation on its way into a graph. */
typedef struct {
    Stage *stage;
    const Op *op;
    int count;
    Var **operands;
    const Shape *shape; /* of each result */
} Candidate;

/* Binds something simpler with the same bits, or returns a zero handle. */
tn_value simplify_algebra(const Candidate *candidate);

#endif

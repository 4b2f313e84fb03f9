/* Binds a graph's operations again, under whatever traces are open now. */
#include "trace/bind.h"

typedef struct {
    Object **values; /* by variable; each is released after its last use, since eager values can be large */
    int *uses_left;
    BindRule *rule;
    void *data;
} Replay;

static void define(Replay *replay, const Var *var, const Object *value) {
    replay->uses_left[var->id] = var->uses;
    if (var->uses) replay->values[var->id] = retain(value);
}

static tn_value *use(Replay *replay, int count, Var *const *vars) {
    tn_value *handles = SCOPE_ARRAY(tn_value, count);
    for (int i = 0; handles && i < count; i++) {
        Object **value = &replay->values[vars[i]->id];
        handles[i] = value_share(*value);
        if (--replay->uses_left[vars[i]->id]) continue;
        release(*value);
        *value = NULL;
    }
    return handles;
}

static bool replay_node(Replay *replay, const Node *node) {
    const tn_value *operands = use(replay, node->operand_count, node->operands);
    if (!operands) return false;
    Surroundings outer = surroundings_enter(node);
    const Object *result = value_object(replay->rule(node, operands, replay->data));
    surroundings_switch(outer);
    bool is_list = prim_is(node->op.prim, MULTIPLE_RESULTS);
    for (int i = 0; result && i < node->result_count; i++)
        define(replay, &node->results[i], is_list ? ((const Group *)result)->members[i] : result);
    return result != NULL;
}

static bool replay_nodes(Replay *replay, const Graph *graph, const tn_value *arguments) {
    for (int i = 0; i < graph->parameters.count; i++) {
        const Object *argument = value_object(arguments[i]);
        if (!argument) return false;
        define(replay, graph->parameters.at[i], argument);
    }
    bool bound = true;
    for (int i = 0; bound && i < graph->nodes.count; i++) {
        tn_scope scope = tn_open();
        bound = replay_node(replay, graph->nodes.at[i]);
        tn_close(scope);
    }
    return bound;
}

tn_value bind_graph_with(const Graph *graph, const tn_value *arguments, BindRule *rule, void *data) {
    tn_scope scope = tn_open();
    Replay replay = {SCOPE_ARRAY(Object *, graph->var_count), SCOPE_ARRAY(int, graph->var_count), rule, data};
    bool bound = replay.values && replay.uses_left && replay_nodes(&replay, graph, arguments);
    Values results = {graph->results.count, bound ? use(&replay, graph->results.count, graph->results.at) : NULL};
    tn_value list = values_list(results);
    for (int i = 0; replay.values && i < graph->var_count; i++) release(replay.values[i]);
    return tn_close_with(scope, list);
}

static tn_value bind_unchanged(const Node *node, const tn_value *operands, void *data) {
    (void)data;
    return bind_op(&node->op, node->operand_count, operands);
}

tn_value bind_graph(const Graph *graph, const tn_value *arguments) {
    return bind_graph_with(graph, arguments, bind_unchanged, NULL);
}

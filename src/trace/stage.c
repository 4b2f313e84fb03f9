#include "trace/stage.h"

#include "trace/weak.h"

/* A loop's counter keeps its bounds in the loops and branches that capture it. */
static Var *add_capture(Graph *graph, const Array *array) {
    Var *var = graph_add_parameter(graph, &array->shape);
    const Var *outer = array->object.kind == OBJECT_TRACER ? ((const Tracer *)array)->var : NULL;
    if (!var || !outer || !array->shape.weak) return var;
    var->bounds = arena_copy(&graph->arena, (IntegerRange[]){bounds_of(outer)}, 1, sizeof *var->bounds);
    return var->bounds ? var : NULL;
}

static Var *add_import(Stage *stage, Array *array) {
    const Tensor *tensor = (const Tensor *)array;
    if (array->object.kind == OBJECT_TENSOR) tensor_pin(tensor);
    if (array->object.kind != OBJECT_TENSOR || !tensor->literal) return add_capture(stage->graph, array);
    Node *node = graph_add_node(stage->graph, &(Op){.prim = PRIM_CONSTANT, .literal = tensor}, NULL, 0, NULL);
    return node ? node->results : NULL;
}

Var *stage_var(Stage *stage, Array *array) {
    const Tracer *tracer = tracer_of(&stage->trace, array);
    if (tracer) return tracer->var;
    uint64_t hash = hash_int(0, (int64_t)(intptr_t)array);
    size_t cursor = 0;
    for (int known; (known = table_next(&stage->import_table, hash, &cursor)) >= 0;)
        if (stage->imports.at[known].array == array) return stage->imports.at[known].var;
    Var *var = add_import(stage, array);
    if (!var || !PUSH(stage->imports, (Import){array, var})) return NULL;
    retain(array);
    return table_add(&stage->import_table, hash, stage->imports.count - 1) ? var : NULL;
}

Tracer *stage_tracer(Stage *stage, Var *var) {
    Tracer *tracer = var ? tracer_new(&stage->trace, &var->shape, NULL, NULL) : NULL;
    if (tracer) tracer->var = var;
    return tracer;
}

static tn_value record(Trace *trace, const Op *op, int count, const tn_value *operands) {
    Stage *stage = (Stage *)trace;
    Var **vars = SCOPE_ARRAY(Var *, count);
    if (!vars) return value_failed();
    for (int i = 0; i < count; i++)
        if (!(vars[i] = stage_var(stage, (Array *)value_peek(operands[i])))) return value_failed();
    Node *node = graph_add_node(stage->graph, op, note_current(), count, vars);
    if (!node) return value_failed();
    node->device = device_scope();
    if (!prim_is(op->prim, MULTIPLE_RESULTS)) return value_take(stage_tracer(stage, node->results));
    Group *list = group_new(node->result_count, NULL);
    for (int i = 0; list && i < list->count; i++)
        if (!(list->members[i] = (Object *)stage_tracer(stage, &node->results[i]))) break;
    return value_take(group_seal(list));
}

static Array *reveal(Trace *trace, const Tracer *tracer) {
    Tensor *tensor = NULL;
    return stage_evaluate((Stage *)trace, tracer->var, 0, NULL, &tensor) ? (Array *)tensor : NULL;
}

bool stage_begin(Stage *stage, const char *name, bool takes_all) {
    *stage = (Stage){.trace = {record, reveal, takes_all}, .graph = graph_new(name)};
    if (stage->graph && trace_push(&stage->trace)) return true;
    release(stage->graph);
    return false;
}

tn_value stage_parameter(Stage *stage, const Shape *shape) {
    Var *var = graph_add_parameter(stage->graph, shape);
    return value_take(var && PUSH(stage->parameters, var) ? stage_tracer(stage, var) : NULL);
}

void stage_abandon(Stage *stage) {
    trace_pop(&stage->trace);
    stage_free(stage);
}

void stage_free(Stage *stage) {
    for (int i = 0; i < stage->imports.count; i++) release(stage->imports.at[i].array);
    memory_free(stage->imports.at);
    memory_free(stage->parameters.at);
    table_free(&stage->import_table);
    release(stage->graph);
}

static void destroy_staged(Object *object) {
    Staged *staged = (Staged *)object;
    release(staged->graph);
    release(staged->captures);
    release(staged->arguments);
    release(staged->results);
    memory_free(staged);
}

/* Finishes the graph with the declared parameters first, and gives the list of the captures that it still uses. */
static Group *finish_graph(Stage *stage, int count, Var *const *results) {
    Graph *graph = stage->graph;
    Array **captured = SCOPE_ARRAY(Array *, graph->parameters.count);
    int *origins = SCOPE_ARRAY(int, graph->parameters.count);
    if (!captured || !origins) return NULL;
    int declared = stage->parameters.count, next = declared;
    for (int i = 0; i < declared; i++) graph->parameters.at[i] = stage->parameters.at[i];
    for (int i = 0; i < stage->imports.count; i++) {
        if (stage->imports.at[i].var->node) continue;
        captured[next] = stage->imports.at[i].array;
        graph->parameters.at[next++] = stage->imports.at[i].var;
    }
    graph->parameters.count = next;
    for (int i = 0; i < next; i++) graph->parameters.at[i]->index = i;
    if (!graph_finish(graph, count, results, declared, origins) || !weak_settle_demands(graph)) return NULL;
    Group *captures = group_new(graph->parameters.count - declared, NULL);
    for (int i = 0; captures && i < captures->count; i++)
        captures->members[i] = retain(captured[origins[declared + i]]);
    return group_seal(captures);
}

static Staged *finish(Stage *stage, tn_value results) {
    const Group *leaves = value_group("trace", tn_leaves(results));
    Var **vars = leaves ? SCOPE_ARRAY(Var *, leaves->count) : NULL;
    if (!vars) return NULL;
    for (int i = 0; i < leaves->count; i++) {
        Array *leaf = (Array *)leaves->members[i];
        if (!array_check_usable("the function's result", leaf) || !(vars[i] = stage_var(stage, leaf))) return NULL;
    }
    Staged *staged = object_new(sizeof *staged, OBJECT_OTHER, destroy_staged);
    if (!value_object(value_take(staged))) return NULL;
    staged->graph = retain(stage->graph);
    staged->captures = finish_graph(stage, leaves->count, vars);
    return staged->captures ? staged : NULL;
}

Staged *stage_end(Stage *stage, tn_value results) {
    Staged *staged = finish(stage, results);
    stage_abandon(stage);
    return staged;
}

/* Marks the variables that `var` depends on. */
static bool mark_needed(const Graph *graph, const Var *var, bool *needed) {
    needed[var->id] = true;
    for (int i = var->node ? var->node->index : -1; i >= 0; i--) {
        const Node *node = graph->nodes.at[i];
        bool is_needed = false;
        for (int r = 0; r < node->result_count; r++) is_needed |= needed[node->results[r].id];
        if (!is_needed) continue;
        if (op_has_effects(&node->op))
            return fail(TN_ERROR_TRACE, "this %s depends on %s, an effect that happens only when the function runs",
                        SHAPE_TEXT(&var->shape), prims[node->op.prim].name);
        for (int r = 0; r < node->result_count; r++) needed[node->results[r].id] = true;
        for (int o = 0; o < node->operand_count; o++) needed[node->operands[o]->id] = true;
    }
    return true;
}

static bool evaluate_node(const Node *node, tn_value *values) {
    tn_value *operands = SCOPE_ARRAY(tn_value, node->operand_count);
    if (!operands) return false;
    for (int i = 0; i < node->operand_count; i++) operands[i] = values[node->operands[i]->id];
    Trace *innermost = trace_switch(NULL);
    int device = device_switch(DEVICE_CPU);
    Values results = bind_all(&node->op, node->operand_count, operands);
    device_switch(device);
    trace_switch(innermost);
    for (int i = 0; i < results.count; i++) values[node->results[i].id] = results.at[i];
    return results.at != NULL;
}

static bool evaluate(Stage *stage, const Var *var, int known_count, Tensor *const *known, Tensor **result) {
    const Graph *graph = stage->graph;
    bool *needed = SCOPE_ARRAY(bool, graph->var_count);
    tn_value *values = SCOPE_ARRAY(tn_value, graph->var_count);
    if (!needed || !values || !mark_needed(graph, var, needed)) return false;
    for (int i = 0; i < stage->parameters.count; i++) {
        int id = stage->parameters.at[i]->id;
        if (needed[id] && i >= known_count)
            return fail(TN_ERROR_TRACE,
                        "this %s depends on an argument of the function being traced, so it has no value yet. Return "
                        "it and read the result, branch with tn_cond or tn_where, or pass a static member",
                        SHAPE_TEXT(&var->shape));
        if (needed[id] && result) values[id] = value_share(known[i]);
    }
    for (int i = 0; i < stage->imports.count; i++) {
        const Import *import = &stage->imports.at[i];
        if (import->var->node || !needed[import->var->id]) continue;
        values[import->var->id] = value_take(value_concrete("a captured value", value_share(import->array)));
        if (!value_object(values[import->var->id])) return false;
    }
    if (!result) return true;
    for (int i = 0; var->node && i <= var->node->index; i++) {
        const Node *node = graph->nodes.at[i];
        if (node->result_count && needed[node->results->id] && !evaluate_node(node, values)) return false;
    }
    return (*result = retain(value_object(values[var->id]))) != NULL;
}

bool stage_evaluate(Stage *stage, const Var *var, int known_count, Tensor *const *known, Tensor **result) {
    tn_scope scope = tn_open();
    bool evaluated = evaluate(stage, var, known_count, known, result);
    tn_close(scope);
    return evaluated;
}

/* Tracing a whole function, from a group to a group. */
#include "trace/stage.h"

static tn_value declare_parameter(const tn_value *leaf, void *stage) {
    const Shape *shape = value_shape("trace", *leaf);
    return shape ? stage_parameter(stage, shape) : value_failed();
}

static bool is_concrete(const Object *leaf) { return leaf->kind == OBJECT_TENSOR; }

/* The list of the leaves that the graph must give. */
static tn_value graph_results(tn_value result, bool bypass) {
    Values leaves = values_of_leaves(result);
    int kept = 0;
    for (int i = 0; i < leaves.count; i++) {
        const Object *leaf = value_object(leaves.at[i]);
        if (!bypass || !leaf || !is_concrete(leaf)) leaves.at[kept++] = leaves.at[i];
    }
    leaves.count = kept;
    return values_list(leaves);
}

static tn_value describe_result(const tn_value *leaf, void *bypass) {
    const Array *array = value_array("the function's result", *leaf);
    if (array && *(bool *)bypass && is_concrete(&array->object)) return *leaf;
    return value_take(array ? spec_new(&array->shape) : NULL);
}

Staged *stage_function(const char *name, tn_function function, tn_value args, bool bypass) {
    Stage stage;
    if (!value_object(args) || !stage_begin(&stage, name, true)) return NULL;
    tn_scope scope = tn_open();
    const Note *note = note_current();
    tn_value result = tn_call(function, tree_map("the arguments", 1, &args, declare_parameter, &stage));
    note_switch(note);
    Staged *staged = stage_end(&stage, graph_results(result, bypass));
    if (staged) staged->arguments = tree_specs(value_peek(args));
    if (staged && staged->arguments)
        staged->results = retain(value_object(tree_map("the function's result", 1, &result, describe_result, &bypass)));
    return (Staged *)value_object(tn_close_with(scope, value_share(staged && staged->results ? staged : NULL)));
}

tn_value staged_result_of(const Staged *staged, Object *const *graph_results) {
    int count = tree_leaf_count(staged->results);
    if (count == staged->graph->results.count) return value_take(tree_rebuild(staged->results, &graph_results));
    Object **leaves = NEW_ARRAY(Object *, count);
    if (!leaves) return value_failed();
    tree_leaves(staged->results, (Array **)leaves);
    for (int i = 0; i < count; i++)
        if (!is_concrete(leaves[i])) leaves[i] = *graph_results++;
    Object *const *cursor = leaves;
    tn_value result = value_take(tree_rebuild(staged->results, &cursor));
    memory_free(leaves);
    return result;
}

tn_value staged_result(const Staged *staged, tn_value graph_results) {
    const Group *given = value_group("trace", graph_results);
    return given ? staged_result_of(staged, given->members) : value_failed();
}

/* Calls the staged graph with each capture as a constant. */
static tn_value call_with_constants(tn_value args, void *data) {
    const Staged *staged = data;
    for (int i = 0; i < staged->captures->count; i++) {
        Tensor *tensor =
            value_concrete("a value from outside the computation", value_share(staged->captures->members[i]));
        args = tn_append(args,
                         tensor ? bind_op(&(Op){.prim = PRIM_CONSTANT, .literal = tensor}, 0, NULL) : value_failed());
        release(tensor);
    }
    Values arguments = values_of("trace", args);
    return arguments.at ? bind_graph(staged->graph, arguments.at) : value_failed();
}

Graph *stage_closed(const char *name, int count, const Shape *const *shapes, tn_callback *callback, void *data) {
    Stage stage;
    if (!stage_begin(&stage, name, true)) return NULL;
    tn_scope scope = tn_open();
    Values parameters = {count, SCOPE_ARRAY(tn_value, count)};
    for (int i = 0; parameters.at && i < count; i++) parameters.at[i] = stage_parameter(&stage, shapes[i]);
    tn_value args = values_list(parameters);
    Staged *staged = stage_end(&stage, value_object(args) ? callback(args, data) : args);
    Graph *graph = staged ? staged->graph : NULL;
    if (staged && staged->captures->count) graph = stage_closed(name, count, shapes, call_with_constants, staged);
    return (Graph *)value_object(tn_close_with(scope, value_share(graph)));
}

tn_value tn_graph_text(tn_function function, tn_value args) {
    tn_scope scope = tn_open();
    const Staged *staged = stage_function(NULL, function, args, true);
    Text text = {0};
    if (staged) graph_print(&text, staged->graph);
    return tn_close_with(scope, staged ? value_from_text(&text) : value_failed());
}

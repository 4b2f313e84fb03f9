#include "op/function/graph_function.h"

#include <stdio.h>
#include <tenon/builder.h>
#include <tenon/replicas.h>

#include "op/operands.h"
#include "trace/function.h"

typedef struct {
    Function function;
    Staged parts; /* only its fields are used, and `captures` may be NULL */
    const char *advice;
    int replica_count;
    Function *launcher; /* runs the graph on that many replicas; may be NULL */
} GraphFunction;

static bool is_list(const Object *tree) { return tree->kind == OBJECT_GROUP && !((const Group *)tree)->names; }

/* Counts the members of nested lists that are not lists, and stores references to them if there is a place. */
static int64_t splice(const Object *tree, Object **members, int64_t count) {
    if (!is_list(tree)) {
        if (members) members[count] = retain(tree);
        return count + 1;
    }
    const Group *list = (const Group *)tree;
    for (int i = 0; i < list->count && count < INT32_MAX; i++) count = splice(group_at(list, i), members, count);
    return count;
}

static tn_value spliced(const Object *tree) {
    Group *list = tree ? group_new((int)splice(tree, NULL, 0), NULL) : NULL;
    if (list) splice(tree, list->members, 0);
    return value_take(group_seal(list));
}

static tn_value call_graph(Function *self, tn_value args) {
    const Staged *parts = &((GraphFunction *)self)->parts;
    Phrase what = {"the computation's arguments"};
    if (parts->graph->name) snprintf(what.text, sizeof what.text, "the arguments of \"%.100s\"", parts->graph->name);
    tn_value given = spliced(value_object(args)), wanted = spliced(parts->arguments);
    const char *advice = ((GraphFunction *)self)->advice;
    if (advice && value_peek(given) && tn_length(given) < tn_length(wanted))
        return argument_error("%s: expected %d, but got %d; %s", what.text, (int)tn_length(wanted),
                              (int)tn_length(given), advice);
    tn_value arguments = op_conform(what.text, given, wanted);
    const GraphFunction *function = (GraphFunction *)self;
    if (function->launcher && function->replica_count != tn_replica_count())
        return tn_call(function_share(function->launcher), arguments);
    Values leaves = values_of_leaves(parts->captures ? TN_LIST(arguments, value_share(parts->captures)) : arguments);
    return leaves.at ? staged_result(parts, bind_graph(parts->graph, leaves.at)) : value_failed();
}

static void release_parts(Function *self) {
    const Staged *parts = &((GraphFunction *)self)->parts;
    release(parts->graph);
    release(parts->captures);
    release(parts->arguments);
    release(parts->results);
    release(((GraphFunction *)self)->launcher);
}

static Object *spec_list(int count, Var *const *vars) {
    Group *list = group_new(count, NULL);
    for (int i = 0; list && i < count; i++)
        if (!(list->members[i] = (Object *)spec_new(&vars[i]->shape))) break;
    return (Object *)group_seal(list);
}

tn_function function_from_staged(const Staged *staged) {
    if (!staged || !staged->graph) return (tn_function){value_failed()};
    tn_function handle;
    GraphFunction *function = function_new("computation", sizeof *function, call_graph, NULL, &handle);
    if (!function) return handle;
    function->function.finalize = release_parts;
    Staged *parts = &function->parts;
    const Graph *graph = parts->graph = retain(staged->graph);
    int captured = staged->captures ? staged->captures->count : 0;
    parts->captures = captured ? retain(staged->captures) : NULL;
    parts->arguments = staged->arguments ? retain(staged->arguments)
                                         : spec_list(graph->parameters.count - captured, graph->parameters.at);
    parts->results = staged->results ? retain(staged->results) : spec_list(graph->results.count, graph->results.at);
    if (parts->arguments && parts->results) return handle;
    tn_release(handle.handle);
    return (tn_function){value_failed()};
}

tn_function function_from_graph(const Graph *graph) { return function_from_staged(&(Staged){.graph = (Graph *)graph}); }

static const Staged *parts_of(const Object *object) {
    const GraphFunction *function = (const GraphFunction *)object;
    return object && object->kind == OBJECT_FUNCTION && function->function.call == call_graph ? &function->parts : NULL;
}

tn_function function_for_replicas(const Graph *graph, int count) {
    tn_function function = function_from_graph(graph);
    if (!count || !value_peek(function.handle)) return function;
    tn_replicate_options options = {sizeof options, TN_AXES(TN_NOT_MAPPED), TN_AXES(TN_NOT_MAPPED), count,
                                    .share_devices = true};
    tn_function launcher = tn_replicate_with(function_from_graph(graph), &options);
    GraphFunction *self = (GraphFunction *)value_peek(function.handle);
    self->replica_count = count;
    self->launcher = retain(value_peek(launcher.handle));
    return self->launcher ? function : launcher;
}

void function_advise(tn_function function, const char *advice) {
    Object *object = value_peek(function.handle);
    if (parts_of(object)) ((GraphFunction *)object)->advice = advice;
}

const Graph *function_graph(tn_function function) {
    const Staged *parts = parts_of(value_peek(function.handle));
    return parts && !parts->captures ? parts->graph : NULL;
}

static const Staged *require_parts(const char *operation, tn_function computation) {
    const Function *function = value_function(operation, computation);
    const Staged *parts = function ? parts_of(&function->object) : NULL;
    if (function && !parts)
        failure_record(TN_ERROR_ARGUMENT,
                       "%s: this function was neither built nor read from text, so it has no fixed signature; trace it "
                       "with tn_graph_text or tn_compile",
                       operation);
    return parts;
}

tn_value tn_computation_name(tn_function computation) {
    const Staged *parts = require_parts("tn_computation_name", computation);
    return parts ? tn_static_text(parts->graph->name ? parts->graph->name : "") : value_failed();
}

tn_value tn_computation_parameters(tn_function computation) {
    const Staged *parts = require_parts("tn_computation_parameters", computation);
    return value_share(parts ? parts->arguments : NULL);
}

tn_value tn_computation_result(tn_function computation) {
    const Staged *parts = require_parts("tn_computation_result", computation);
    return value_take(parts ? tree_specs(parts->results) : NULL);
}

tn_value tn_computation_text(tn_function computation) {
    const Staged *parts = require_parts("tn_computation_text", computation);
    if (!parts) return value_failed();
    Text text = {0};
    graph_print(&text, parts->graph);
    return value_from_text(&text);
}

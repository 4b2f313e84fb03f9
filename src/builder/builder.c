/* The builder: a Stage that stays open between calls, with numbered parameters and a record of its first error. */
#include <string.h>
#include <tenon/builder.h>
#include <tenon/tensor.h>

#include "op/function/graph_function.h"
#include "op/operands.h"
#include "trace/settings.h"

typedef struct {
    int number;
    const char *name; /* in the graph's arena */
    Object *tracers;  /* in the structure of its spec */
} Parameter;

/* What a builder sets on its thread while it is the innermost. */
typedef struct {
    struct Builder *builder;
    Failure *watcher;
    Surroundings surroundings;
    bool fatal;
} Context;

typedef struct Builder {
    Object object;
    Stage stage;
    struct Builder *const *thread; /* the address of its thread's innermost_builder */
    bool open;
    VECTOR(Parameter) parameters; /* by number */
    Failure first_error;
    struct Builder *reports_to; /* the parent of a sub-builder; owned */
    uint64_t turn;              /* counts the times that it entered the thread's stack of builders */
    bool is_stacked;
    Context outer; /* while stacked, what it covers */
    Context own;   /* while set aside, what it had; the note is owned */
} Builder;

/* Ends something with its scope: the builder, or only one of its turns. Users get no handle to it, so it ends on the
 * builder's thread. */
typedef struct {
    Object object;
    Builder *builder;
    uint64_t turn; /* 0 for the builder itself */
} Closer;

static _Thread_local Builder *innermost_builder;

static void destroy_builder(Object *object) {
    Builder *builder = (Builder *)object;
    for (int i = 0; i < builder->parameters.count; i++) release(builder->parameters.at[i].tracers);
    release(builder->reports_to);
    release(builder->own.surroundings.note);
    memory_free(builder->parameters.at);
    memory_free(builder);
}

/* Returns the one before. */
static Context context_switch(Context context) {
    Context before = {innermost_builder, value_watch_errors(context.watcher), surroundings_switch(context.surroundings),
                      failure_set_fatal(context.fatal)};
    innermost_builder = context.builder;
    return before;
}

/* Makes it the innermost builder and trace, in the thread's present surroundings. */
static void stack(Builder *builder) {
    trace_link(&builder->stage.trace);
    Surroundings surroundings = {note_current(), device_scope()};
    builder->outer = context_switch((Context){builder, &builder->first_error, surroundings, builder->own.fatal});
    builder->is_stacked = true;
    builder->turn++;
}

/* Takes it out of both stacks, wherever it is in them. A builder inside it then covers what it covered. */
static void unstack(Builder *builder) {
    if (!builder->is_stacked) return;
    builder->is_stacked = false;
    trace_unlink(&builder->stage.trace);
    Builder *inner = innermost_builder;
    while (inner != builder && inner->outer.builder != builder) inner = inner->outer.builder;
    release(builder->own.surroundings.note);
    builder->own = inner == builder ? context_switch(builder->outer) : inner->outer;
    retain(builder->own.surroundings.note);
    if (inner != builder) inner->outer = builder->outer;
}

/* Follows the end of its stage. */
static void close_builder(Builder *builder) {
    unstack(builder);
    builder->open = false;
    if (builder->reports_to && builder->reports_to->first_error.status == TN_OK)
        builder->reports_to->first_error = builder->first_error;
}

static void discard_alone(Builder *builder) {
    close_builder(builder);
    stage_free(&builder->stage);
}

static void discard(Builder *builder) {
    while (builder->is_stacked) discard_alone(innermost_builder);
    if (builder->open) discard_alone(builder);
}

static void close_with_scope(Object *object) {
    const Closer *closer = (Closer *)object;
    if (closer->builder && !closer->turn) discard(closer->builder);
    else if (closer->builder && closer->turn == closer->builder->turn) unstack(closer->builder);
    release(closer->builder);
    memory_free(object);
}

static Closer *closer_new(void) {
    return (Closer *)value_object(value_take(object_new(sizeof(Closer), OBJECT_OTHER, close_with_scope)));
}

static Builder *as_builder(const Object *object) {
    return object && object->destroy == destroy_builder ? (Builder *)object : NULL;
}

static Builder *builder_of(const char *operation, tn_builder handle) {
    const Object *object = value_object(handle.handle);
    if (object && !as_builder(object))
        failure_record(TN_ERROR_ARGUMENT, "%s: expected a builder, but got %s", operation, object_phrase(object).text);
    return as_builder(object);
}

static bool is_open_here(const Builder *builder) { return builder->thread == &innermost_builder && builder->open; }

static Builder *open_builder_of(const char *operation, tn_builder handle) {
    Builder *builder = builder_of(operation, handle);
    if (!builder || is_open_here(builder)) return builder;
    failure_record(TN_ERROR_TRACE, "%s: the builder is closed, or belongs to another thread", operation);
    return NULL;
}

/* Callbacks do nest, so a builder stays where it is while one is being traced inside it. */
static Builder *movable_builder_of(const char *operation, tn_builder handle) {
    Builder *builder = open_builder_of(operation, handle);
    if (!builder || !builder->is_stacked) return builder;
    const Trace *trace = trace_innermost();
    for (Builder *inner = innermost_builder; trace == &inner->stage.trace; inner = inner->outer.builder) {
        if (inner == builder) return builder;
        trace = trace->parent;
    }
    failure_record(TN_ERROR_TRACE, "%s: a traced callback is open inside \"%s\"; finish that first", operation,
                   builder->stage.graph->name);
    return NULL;
}

static tn_value begin(const char *operation, const char *name, Builder *reports_to) {
    if (!name) return argument_error("%s: the name is NULL", operation);
    Closer *closer = closer_new();
    Builder *builder = closer ? object_new(sizeof *builder, OBJECT_OTHER, destroy_builder) : NULL;
    if (closer) closer->builder = builder;
    tn_value handle = value_share(builder);
    if (!builder || !value_peek(handle)) return handle;
    if (!stage_begin(&builder->stage, name, true)) return value_failed();
    trace_pop(&builder->stage.trace);
    builder->thread = &innermost_builder;
    builder->open = true;
    builder->reports_to = retain(reports_to);
    builder->own.fatal = failure_set_fatal(false);
    failure_set_fatal(builder->own.fatal);
    stack(builder);
    return handle;
}

tn_builder tn_builder_open(const char *name) { return (tn_builder){begin("tn_builder_open", name, NULL)}; }

tn_builder tn_builder_open_sub(tn_builder parent, const char *name) {
    Builder *builder = open_builder_of("tn_builder_open_sub", parent);
    return (tn_builder){builder ? begin("tn_builder_open_sub", name, builder) : value_failed()};
}

tn_status tn_builder_set_aside(tn_builder builder) {
    Builder *found = movable_builder_of("tn_builder_set_aside", builder);
    if (found) unstack(found);
    return status_of(found);
}

/* A turn ends with the scope that it began in, as do the settings that it covers and must bring back. */
static bool resume(Builder *builder) {
    if (builder->is_stacked) {
        while (innermost_builder != builder) unstack(innermost_builder);
        return true;
    }
    Closer *closer = closer_new();
    if (!closer) return false;
    stack(builder);
    closer->builder = retain(builder);
    closer->turn = builder->turn;
    Surroundings own = builder->own.surroundings;
    return note_set_in_scope(own.note ? own.note : &(Note){0}) &&
           (own.device == DEVICE_UNKNOWN || device_set_in_scope(own.device));
}

tn_status tn_builder_resume(tn_builder builder) {
    Builder *found = movable_builder_of("tn_builder_resume", builder);
    return status_of(found && resume(found));
}

void tn_builder_discard(tn_builder builder) {
    Builder *found = as_builder(value_peek(builder.handle));
    if (found && is_open_here(found)) discard(found);
}

static bool check_no_error(const Builder *builder) {
    if (builder->first_error.status != TN_OK) failure_restore(&builder->first_error);
    return builder->first_error.status == TN_OK;
}

tn_status tn_builder_check(tn_builder builder) {
    const Builder *found = builder_of("tn_builder_check", builder);
    return status_of(found && check_no_error(found));
}

tn_status tn_builder_set_fatal(tn_builder builder, bool fatal) {
    Builder *found = open_builder_of("tn_builder_set_fatal", builder);
    if (!found) return status_of(false);
    found->own.fatal = fatal;
    if (found == innermost_builder) failure_set_fatal(fatal);
    for (Builder *inner = innermost_builder; inner; inner = inner->outer.builder)
        if (inner->outer.builder == found) inner->outer.fatal = fatal;
    return TN_OK;
}

static tn_value declare_leaf(const tn_value *leaf, void *stage) {
    const Shape *shape = value_shape("tn_builder_parameter", *leaf);
    return shape ? stage_parameter(stage, shape) : value_failed();
}

static tn_value declare(Builder *builder, int number, const char *name, tn_value spec) {
    int place = builder->parameters.count;
    while (place && builder->parameters.at[place - 1].number >= number) place--;
    if (number < 0 || (place < builder->parameters.count && builder->parameters.at[place].number == number))
        return argument_error("tn_builder_parameter: number %d of \"%s\" is %s", number, builder->stage.graph->name,
                              number < 0 ? "negative" : "already declared");
    int leaves_before = builder->stage.parameters.count;
    spec = tn_spec_of(spec);
    tn_value tracers = tree_map("tn_builder_parameter", 1, &spec, declare_leaf, &builder->stage);
    Parameter parameter = {number, name, value_object(tracers)};
    if (!parameter.tracers || (name && !(parameter.name = arena_copy_text(&builder->stage.graph->arena, name))) ||
        !PUSH(builder->parameters, parameter)) {
        builder->stage.parameters.count = leaves_before;
        return value_failed();
    }
    Parameter *slot = &builder->parameters.at[place];
    memmove(slot + 1, slot, (size_t)(builder->parameters.count - 1 - place) * sizeof *slot);
    *slot = parameter;
    retain(parameter.tracers);
    return tracers;
}

tn_value tn_builder_parameter(tn_builder builder, int number, const char *name, tn_value spec) {
    Builder *found = open_builder_of("tn_builder_parameter", builder);
    if (!found) return value_failed();
    tn_scope scope = tn_open();
    return tn_close_with(scope, declare(found, number, name, spec));
}

/* The list of the tracers of the `count` parameters with the lowest numbers. */
static tn_value parameter_list(const Builder *builder, int count) {
    Group *list = group_new(count, NULL);
    for (int i = 0; list && i < count; i++) list->members[i] = retain(builder->parameters.at[i].tracers);
    return value_take(group_seal(list));
}

tn_value tn_builder_parameters(tn_builder builder) {
    const Builder *found = builder_of("tn_builder_parameters", builder);
    if (!found) return value_failed();
    tn_scope scope = tn_open();
    return tn_close_with(scope, tn_spec_of(parameter_list(found, found->parameters.count)));
}

/* The stage has its parameters in the order of their declaration. This sorts them by number. */
static bool order_stage_parameters(Builder *builder) {
    const Group *leaves = value_group("builder", tn_leaves(parameter_list(builder, builder->parameters.count)));
    for (int i = 0; leaves && i < leaves->count; i++)
        builder->stage.parameters.at[i] = ((const Tracer *)leaves->members[i])->var;
    return leaves != NULL;
}

static bool check_numbers(const char *operation, const Builder *builder, int count) {
    for (int i = 0; i < count; i++)
        if (i == builder->parameters.count || builder->parameters.at[i].number != i)
            return fail_argument("%s: \"%s\" has no parameter %d; declare it with tn_builder_parameter", operation,
                                 builder->stage.graph->name, i);
    return true;
}

/* Each tensor of a group gets the group's name. */
static bool name_parameters(const Builder *builder, Graph *graph) {
    const char **names = graph->parameter_names = ARENA_ARRAY(&graph->arena, const char *, graph->parameters.count);
    for (int i = 0; names && i < builder->parameters.count; i++)
        for (int leaf = tree_leaf_count(builder->parameters.at[i].tracers); leaf > 0; leaf--)
            *names++ = builder->parameters.at[i].name;
    return graph->parameter_names != NULL;
}

/* Closes the stage, whatever happens. */
static Staged *finish(Builder *builder, tn_value result) {
    int count = builder->parameters.count;
    result = op_strong_members("tn_builder_build", result);
    tn_value arguments = tn_spec_of(parameter_list(builder, count)), specs = tn_spec_of(result);
    if (!check_no_error(builder) || !value_object(arguments) || !value_object(specs) ||
        !check_numbers("tn_builder_build", builder, count) || !order_stage_parameters(builder)) {
        stage_abandon(&builder->stage);
        return NULL;
    }
    Staged *staged = stage_end(&builder->stage, result);
    if (!staged || !name_parameters(builder, staged->graph)) return NULL;
    staged->arguments = retain(value_peek(arguments));
    staged->results = retain(value_peek(specs));
    return staged;
}

tn_function tn_builder_build(tn_builder builder, tn_value result) {
    Builder *found = movable_builder_of("tn_builder_build", builder);
    if (!found) return (tn_function){value_failed()};
    if (found != innermost_builder) {
        unstack(found);
        stack(found);
    }
    tn_scope scope = tn_open();
    const Staged *staged = finish(found, result);
    tn_function computation = function_from_staged(check_no_error(found) ? staged : NULL);
    close_builder(found);
    return (tn_function){tn_close_with(scope, computation.handle)};
}

/* A question about a value, whose failure is neither the builder's error nor fatal. */
typedef struct {
    const char *operation;
    Builder *builder;
    int known_count; /* of the stage's parameters */
    Tensor **known;  /* NULL if only the possibility is asked about */
    tn_scope scope;
    Failure *watcher;
    bool fatal;
} Query;

static Query begin_query(const char *operation, tn_builder handle) {
    Query query = {operation, .scope = tn_open(), .watcher = value_watch_errors(NULL),
                   .fatal = failure_set_fatal(false)};
    query.builder = open_builder_of(operation, handle);
    if (query.builder && (!check_no_error(query.builder) || !order_stage_parameters(query.builder)))
        query.builder = NULL;
    return query;
}

static tn_value end_query(const Query *query, tn_value answer) {
    answer = tn_close_with(query->scope, answer);
    value_watch_errors(query->watcher);
    failure_set_fatal(query->fatal);
    return answer;
}

static tn_value evaluate_leaf(const tn_value *leaf, void *data) {
    const Query *query = data;
    const Tracer *tracer = tracer_of(&query->builder->stage.trace, value_peek(*leaf));
    if (!tracer) return value_take(value_concrete(query->operation, *leaf));
    Tensor *tensor = NULL;
    if (stage_evaluate(&query->builder->stage, tracer->var, query->known_count, query->known,
                       query->known ? &tensor : NULL))
        return tensor ? value_take(tensor) : *leaf;
    failure_prefix("%s", query->operation);
    return value_failed();
}

bool tn_builder_is_constant(tn_builder builder, tn_value value, int parameter_count) {
    Query query = begin_query("tn_builder_is_constant", builder);
    for (int i = 0; query.builder && i < query.builder->parameters.count; i++) {
        const Parameter *parameter = &query.builder->parameters.at[i];
        if (parameter->number < parameter_count) query.known_count += tree_leaf_count(parameter->tracers);
    }
    bool constant = query.builder && value_peek(tree_map(query.operation, 1, &value, evaluate_leaf, &query));
    tn_release(end_query(&query, tn_none()));
    return constant;
}

/* Checks the values of the first parameters, and makes them the query's. */
static bool take_known(Query *query, tn_value parameters) {
    if (tn_kind_of(parameters) == TN_KIND_NONE) parameters = tn_list(0, NULL);
    const Group *given = value_group(query->operation, parameters);
    if (!given || !check_numbers(query->operation, query->builder, given->count)) return false;
    tn_value like = parameter_list(query->builder, given->count);
    Values leaves = values_of_leaves(op_conform("the parameters of tn_builder_compute_constant", parameters, like));
    query->known = leaves.at ? SCOPE_ARRAY(Tensor *, leaves.count) : NULL;
    query->known_count = leaves.count;
    for (int i = 0; query->known && i < leaves.count; i++) {
        query->known[i] = (Tensor *)value_object(value_take(value_concrete(query->operation, leaves.at[i])));
        if (!query->known[i]) return false;
    }
    return query->known != NULL;
}

tn_value tn_builder_compute_constant(tn_builder builder, tn_value value, tn_value parameters) {
    Query query = begin_query("tn_builder_compute_constant", builder);
    if (!query.builder || !take_known(&query, parameters)) return end_query(&query, value_failed());
    return end_query(&query, tree_map(query.operation, 1, &value, evaluate_leaf, &query));
}

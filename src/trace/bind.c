#include "trace/bind.h"

#include "interpret/placement.h"
#include "ir/infer.h"
#include "trace/weak.h"

static _Thread_local struct {
    Trace *innermost;
    const Note *note;
} context;

bool trace_push(Trace *trace) {
    static _Atomic uint64_t trace_count;
    trace->parent = context.innermost;
    trace->depth = trace->parent ? trace->parent->depth + 1 : 1;
    trace->id = ++trace_count;
    if (trace->depth > TN_MAX_NESTING)
        return fail(TN_ERROR_UNSUPPORTED, "traces can nest at most %d deep; does a traced function call itself?",
                    TN_MAX_NESTING);
    context.innermost = trace;
    return true;
}

void trace_pop(Trace *trace) { context.innermost = trace->parent; }

void trace_unlink(Trace *trace) {
    for (Trace **link = &context.innermost; *link; link = &(*link)->parent) {
        if (*link != trace) continue;
        *link = trace->parent;
        return;
    }
}

void trace_link(Trace *trace) {
    trace->parent = context.innermost;
    trace->depth = trace->parent ? trace->parent->depth + 1 : 1;
    context.innermost = trace;
}

Trace *trace_innermost(void) { return context.innermost; }

Trace *trace_switch(Trace *trace) {
    Trace *before = context.innermost;
    context.innermost = trace;
    return before;
}

bool trace_is_staging(void) {
    for (const Trace *trace = context.innermost; trace; trace = trace->parent)
        if (trace->takes_all) return true;
    return false;
}

const Note *note_current(void) { return context.note; }

const Note *note_switch(const Note *note) {
    const Note *before = context.note;
    context.note = note;
    return before;
}

Surroundings surroundings_switch(Surroundings surroundings) {
    return (Surroundings){note_switch(surroundings.note), device_switch(surroundings.device)};
}

Surroundings surroundings_enter(const Node *node) {
    return (Surroundings){note_switch(node->note ? node->note : context.note), device_enter(node->device)};
}

static void destroy_tracer(Object *object) {
    release(((Tracer *)object)->parts[0]);
    release(((Tracer *)object)->parts[1]);
    memory_free(object);
}

Tracer *tracer_new(const Trace *trace, const Shape *shape, const void *first_part, const void *second_part) {
    Tracer *tracer = object_new(sizeof *tracer, OBJECT_TRACER, destroy_tracer);
    if (!tracer) return NULL;
    shape_copy(&tracer->shape, shape);
    tracer->trace_id = trace->id;
    tracer->parts[0] = retain(first_part);
    tracer->parts[1] = retain(second_part);
    return tracer;
}

static Trace *open_trace_of(const Array *array) {
    Trace *trace = context.innermost;
    while (trace && !tracer_of(trace, array)) trace = trace->parent;
    return trace;
}

bool array_check_usable(const char *operation, const Array *array) {
    if (array->object.kind == OBJECT_TENSOR || open_trace_of(array)) return true;
    if (array->object.kind == OBJECT_SPEC)
        return fail_argument("%s: the spec %s has no data; it only describes a tensor", operation,
                             SHAPE_TEXT(&array->shape));
    return fail(TN_ERROR_TRACE,
                "%s: this %s is a traced value that has leaked out of its trace (a jitted, differentiated or batched "
                "callback, or a builder that is closed or set aside). Return it from the callback instead of storing "
                "it through a pointer",
                operation, SHAPE_TEXT(&array->shape));
}

Tensor *value_concrete(const char *operation, tn_value value) {
    Array *array = retain(value_array(operation, value));
    while (array && array->object.kind != OBJECT_TENSOR) {
        Trace *trace = array_check_usable(operation, array) ? open_trace_of(array) : NULL;
        Array *revealed = trace ? trace->reveal(trace, (Tracer *)array) : NULL;
        if (trace && !revealed) failure_prefix("%s", operation);
        release(array);
        array = revealed;
    }
    Tensor *tensor = array ? tensor_on_host((Tensor *)array) : NULL;
    release(array);
    return tensor;
}

/* One operation's operands and results. Few enough fit on the stack. */
enum { FEW_OPERANDS = 8, FEW_RESULTS = 2 };
typedef struct {
    int count, result_count;
    Array **operands;
    const Shape **operand_shapes;
    Shape *result_shapes;
    Tensor **results;
} Binding;

static tn_value run_now(const Op *op, const Binding *binding) {
    Tensor **operands = (Tensor **)binding->operands;
    if (!prim_is(op->prim, MULTIPLE_RESULTS)) {
        Tensor *result = NULL;
        return value_take(placed_op(op, binding->count, operands, binding->result_shapes, &result) ? result : NULL);
    }
    Group *list = group_new(binding->result_count, NULL);
    if (!list) return value_failed();
    /* A host callback inside runs eagerly, whatever traces are open but uninterested. */
    Trace *innermost = trace_switch(NULL);
    bool ran = placed_op(op, binding->count, operands, binding->result_shapes, binding->results);
    trace_switch(innermost);
    for (int i = 0; ran && i < list->count; i++) list->members[i] = &binding->results[i]->object;
    if (ran) return value_take(group_seal(list));
    release(list);
    return value_failed();
}

static Trace *trace_for(const Op *op, const Binding *binding) {
    for (Trace *trace = context.innermost; trace; trace = trace->parent) {
        if (trace->takes_all || (trace->takes_draws && op_has_draws(op))) return trace;
        for (int i = 0; i < binding->count; i++)
            if (tracer_of(trace, binding->operands[i])) return trace;
    }
    return NULL;
}

static tn_value dispatch(const Op *op, const tn_value *operands, const Binding *binding) {
    const char *name = prims[op->prim].name;
    for (int i = 0; i < binding->count; i++) {
        Array *array = binding->operands[i] = value_array(name, operands[i]);
        if (!array || !array_check_usable(name, array)) return value_failed();
        binding->operand_shapes[i] = &array->shape;
    }
    if (!infer_shapes(op, binding->count, binding->operand_shapes, binding->result_shapes)) {
        Phrase metadata = note_phrase(context.note);
        if (*metadata.text) failure_prefix("%s", metadata.text);
        return value_failed();
    }
    for (int i = 0; i < op->region_count && prim_is(op->prim, CONTROL); i++) {
        const Graph *region = op->regions[i];
        if (!weak_check_arguments(region, binding->operands + binding->count - region->parameters.count))
            return value_failed();
    }
    Trace *trace = trace_for(op, binding);
    if (!trace) return run_now(op, binding);
    if (device_current() == DEVICE_UNKNOWN) return value_failed();
    tn_scope scope = tn_open();
    Trace *innermost = trace_switch(trace->parent);
    tn_value result = trace->process(trace, op, binding->count, operands);
    trace_switch(innermost);
    return tn_close_with(scope, result);
}

tn_value bind_op(const Op *op, int count, const tn_value *operands) {
    int result_count = infer_result_count(op, count);
    if (count <= FEW_OPERANDS && result_count <= FEW_RESULTS) {
        Array *arrays[FEW_OPERANDS];
        const Shape *shapes[FEW_OPERANDS];
        Shape result_shapes[FEW_RESULTS];
        Tensor *results[FEW_RESULTS];
        return dispatch(op, operands, &(Binding){count, result_count, arrays, shapes, result_shapes, results});
    }
    Arena arena = {0};
    Binding binding = {count,
                       result_count,
                       ARENA_ARRAY(&arena, Array *, count),
                       ARENA_ARRAY(&arena, const Shape *, count),
                       ARENA_ARRAY(&arena, Shape, result_count),
                       ARENA_ARRAY(&arena, Tensor *, result_count)};
    bool allocated = binding.operands && binding.operand_shapes && binding.result_shapes && binding.results;
    tn_value result = allocated ? dispatch(op, operands, &binding) : value_failed();
    arena_free(&arena);
    return result;
}

Values bind_all(const Op *op, int count, const tn_value *operands) {
    tn_value result = bind_op(op, count, operands);
    return values_of(prims[op->prim].name, prim_is(op->prim, MULTIPLE_RESULTS) ? result : tn_list(1, &result));
}

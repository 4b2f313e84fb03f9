#include "jit/runner.h"

#include "comm/queue.h"
#include "device/scopes.h"
#include "trace/weak.h"

static bool run_region(Hook *self, const Op *op, int count, Tensor *const *operands, Tensor **results) {
    (void)count;
    Program *program = runner_program((Runner *)self, op->regions[0], NULL);
    return program && program_call(program, op->regions[0], operands, results);
}

static void destroy(Object *object) {
    release(((Runner *)object)->settings);
    memory_free(object);
}

Runner *runner_new(const char *operation, const tn_jit_options *options) {
    static _Atomic uint64_t runner_count;
    Settings *settings = settings_new(operation, options);
    Runner *runner = settings ? object_new(sizeof *runner, OBJECT_OTHER, destroy) : NULL;
    if (!runner) {
        release(settings);
        return NULL;
    }
    runner->hook.run = run_region;
    runner->id = ++runner_count;
    runner->settings = settings;
    return runner;
}

int runner_device_scope(const Runner *runner) {
    if (device_current() == DEVICE_UNKNOWN) return DEVICE_UNKNOWN;
    return runner->settings->options.backend == TN_BACKEND_XLA ? device_choose("the xla back end", "xla")
                                                               : device_scope();
}

Program *runner_program(Runner *runner, const Graph *graph, const Staged *staged) {
    int device = device_current();
    if (device == DEVICE_UNKNOWN) return NULL;
    const uint64_t key[] = {(uintptr_t)run_region, runner->id, staged && runner->settings->options.donate.count,
                            staged && staged->captures->count ? (uintptr_t)staged->captures : 0, (uint64_t)device};
    Program *program = graph_recall(graph, key, sizeof key);
    if (program) return program;
    program = program_compile(graph, device, staged, &runner->settings->options);
    bool kept = program && graph_remember(graph, key, sizeof key, program);
    if (kept) runner->latest_backend = (int)program->backend;
    else peers_fail(graph);
    release(program);
    return kept ? program : NULL;
}

static tn_value bind_call(Runner *runner, const Staged *staged, Array *const *inputs) {
    int count = staged->graph->parameters.count;
    tn_value *operands = SCOPE_ARRAY(tn_value, count);
    if (!operands) return value_failed();
    for (int i = 0; i < count; i++) operands[i] = value_share(inputs[i]);
    Op call = {.prim = PRIM_CALL, .region_count = 1, .regions = &staged->graph, .hook = &runner->hook};
    return staged_result(staged, bind_op(&call, count, operands));
}

static tn_value take_results(const Staged *staged, Tensor *const *results) {
    if (staged->results->kind == OBJECT_SPEC) return value_take(results[0]);
    tn_value result = staged_result_of(staged, (Object *const *)results);
    for (int i = 0; i < staged->graph->results.count; i++) release(results[i]);
    return result;
}

/* What bind_call comes to when nothing is being traced, without its handles and checks. */
static tn_value call_now(Runner *runner, Variant *variant, Tensor *const *inputs) {
    const Staged *staged = variant->staged;
    Program *program = runner_program(runner, staged->graph, staged);
    if (program && program->run && program->device == program->caller && !staged->graph->has_effects &&
        staged->graph->parameters.count <= FEW_TENSORS && staged->graph->results.count <= FEW_TENSORS)
        atomic_store_explicit(&variant->plain, program, memory_order_release);
    Tensor *few[FEW_TENSORS];
    int count = staged->graph->results.count;
    Tensor **results = count <= FEW_TENSORS ? few : SCOPE_ARRAY(Tensor *, count);
    if (!program || !results || !program_call(program, staged->graph, inputs, results)) return value_failed();
    return take_results(staged, results);
}

tn_value runner_call(Runner *runner, Variant *variant, const Object *args) {
    const Staged *staged = variant->staged;
    Array *few[FEW_TENSORS];
    int count = staged->graph->parameters.count;
    Array **inputs = count <= COUNT_OF(few) ? few : SCOPE_ARRAY(Array *, count);
    if (!inputs) return value_failed();
    tree_leaves(&staged->captures->object, tree_leaves(args, inputs));
    if (!weak_check_arguments(staged->graph, inputs)) return value_failed();
    bool immediate = !trace_innermost();
    for (int i = 0; immediate && i < count; i++) immediate = inputs[i]->object.kind == OBJECT_TENSOR;
    return immediate ? call_now(runner, variant, (Tensor **)inputs) : bind_call(runner, staged, inputs);
}

static void destroy_variant(Object *object) {
    release(((Variant *)object)->staged);
    memory_free(object);
}

Variant *variant_new(const Staged *staged) {
    Variant *variant = staged ? object_new(sizeof *variant, OBJECT_OTHER, destroy_variant) : NULL;
    if (variant) variant->staged = retain(staged);
    return variant;
}

static bool is_host_tensor(const Object *object) {
    return object->kind == OBJECT_TENSOR && ((const Tensor *)object)->data;
}

/* tree_same_signature and tree_leaves in one walk, for tensors in host memory. NULL if there is anything else. */
static Tensor **match_leaves(int count, Object *const *given, Object *const *wanted, Tensor **leaves) {
    for (int i = 0; leaves && i < count; i++) {
        if (wanted[i]->kind == OBJECT_SPEC) {
            const Shape *shape = &((const Array *)wanted[i])->shape;
            Tensor *tensor = (Tensor *)given[i];
            if (!is_host_tensor(given[i]) || tensor->shape.weak != shape->weak || !shape_equal(&tensor->shape, shape))
                return NULL;
            *leaves++ = tensor;
        } else if (wanted[i]->kind == OBJECT_GROUP && given[i]->kind == OBJECT_GROUP) {
            const Group *group = (const Group *)given[i], *like = (const Group *)wanted[i];
            if (group->shift || like->shift || group->count != like->count ||
                (group->names != like->names && !group_same_layout(group, like)))
                return NULL;
            leaves = match_leaves(group->count, group->members, like->members, leaves);
        } else if (!tree_same_signature(given[i], wanted[i])) return NULL;
    }
    return leaves;
}

bool variant_match(const Variant *variant, int device, const Object *args, PlainCall *call) {
    call->program = atomic_load_explicit(&variant->plain, memory_order_acquire);
    if (!call->program || call->program->caller != device) return false;
    const Staged *staged = call->staged = variant->staged;
    Tensor **next = match_leaves(1, (Object *const *)&args, &staged->arguments, call->inputs);
    for (int i = 0; next && i < staged->captures->count; i++) {
        if (!is_host_tensor(staged->captures->members[i])) return false;
        *next++ = (Tensor *)staged->captures->members[i];
    }
    const Graph *graph = staged->graph;
    return next && (!graph->has_demands || weak_check_arguments(graph, (Array *const *)call->inputs));
}

tn_value plain_call_run(const PlainCall *call) {
    Tensor *results[FEW_TENSORS];
    void *pointers[2 * FEW_TENSORS];
    return program_run(call->program, call->staged->graph, call->inputs, results, pointers)
               ? take_results(call->staged, results)
               : value_failed();
}

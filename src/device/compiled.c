#include "device/compiled.h"

#include "comm/queue.h"
#include "device/scopes.h"

/* Lists up to this long stay on the stack. */
enum { FEW_TENSORS = 32 };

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

Program *runner_program(Runner *runner, const Graph *graph, const Object *arguments) {
    int device = device_current();
    if (device == DEVICE_UNKNOWN) return NULL;
    const uint64_t key[] = {(uintptr_t)run_region, runner->id, arguments && runner->settings->options.donate.count,
                            (uint64_t)device};
    Program *program = graph_recall(graph, key, sizeof key);
    if (program) return program;
    program = program_compile(graph, device, arguments, &runner->settings->options);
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

/* What bind_call comes to when nothing is being traced, without its handles and checks. */
static tn_value call_now(Runner *runner, const Staged *staged, Tensor *const *inputs) {
    Program *program = runner_program(runner, staged->graph, staged->arguments);
    Tensor *few[FEW_TENSORS];
    int count = staged->graph->results.count;
    Tensor **results = count <= FEW_TENSORS ? few : SCOPE_ARRAY(Tensor *, count);
    if (!program || !results || !program_call(program, staged->graph, inputs, results)) return value_failed();
    tn_value result = staged_result_of(staged, (Object **)results);
    for (int i = 0; i < count; i++) release(results[i]);
    return result;
}

tn_value runner_call(Runner *runner, const Staged *staged, const Object *args) {
    Array *few[FEW_TENSORS];
    int count = staged->graph->parameters.count;
    Array **inputs = count <= COUNT_OF(few) ? few : SCOPE_ARRAY(Array *, count);
    if (!inputs) return value_failed();
    tree_leaves(&staged->captures->object, tree_leaves(args, inputs));
    bool immediate = !trace_innermost();
    for (int i = 0; immediate && i < count; i++) immediate = inputs[i]->object.kind == OBJECT_TENSOR;
    return immediate ? call_now(runner, staged, (Tensor **)inputs) : bind_call(runner, staged, inputs);
}

#include "op/effect/host.h"

#include <stdio.h>
#include <string.h>
#include <tenon/effects.h>
#include <tenon/tensor.h>

#include "base/lock.h"
#include "base/stream.h"
#include "comm/replica.h"
#include "op/effect/registry.h"
#include "op/operands.h"

/* One call's hook. The log has no target. */
typedef struct {
    Hook hook;
    Target *target;
    Object *arguments, *results; /* their structures, as specs */
} HostCall;

static struct Sink {
    tn_debug_sink *write;
    void *data;
} log_sink;

static bool is_log(const char *name) { return strncmp(name, HOST_LOG_PREFIX, strlen(HOST_LOG_PREFIX)) == 0; }

bool host_is_registered(const char *name) {
    Target *target = registry_find(name);
    release(target);
    return target || is_log(name);
}

void tn_set_debug_sink(tn_debug_sink *sink, void *data) {
    lock_take(LOCK_HOST_CALLS);
    log_sink = (struct Sink){sink, data};
    lock_drop(LOCK_HOST_CALLS);
}

static tn_buffer buffer_of(const Tensor *tensor) {
    return (tn_buffer){tensor->shape.dtype, shape_dims(&tensor->shape), tensor->data};
}

/* These three give the list of the results. */
static tn_value run_custom(const Target *target, const Op *op, int count, Tensor *const *operands) {
    Values results = {op->result_shape_count, SCOPE_ARRAY(tn_value, op->result_shape_count)};
    tn_buffer *inputs = SCOPE_ARRAY(tn_buffer, count), *outputs = SCOPE_ARRAY(tn_buffer, results.count);
    if (!results.at || !inputs || !outputs) return value_failed();
    for (int i = 0; i < count; i++) inputs[i] = buffer_of(operands[i]);
    for (int i = 0; i < results.count; i++) {
        results.at[i] = value_take(tensor_new(&op->result_shapes[i]));
        const Tensor *output = (const Tensor *)value_object(results.at[i]);
        if (!output) return value_failed();
        memset(output->data, 0, shape_bytes(&output->shape));
        outputs[i] = buffer_of(output);
    }
    const char *problem = target->custom(count, inputs, results.count, outputs, target->data);
    if (problem) return fail_value(TN_ERROR_USER, "custom call \"%s\": %s", target->name, problem);
    /* Tenon's bools are 0 or 1, which tn_tensor sees to. */
    for (int i = 0; i < results.count; i++)
        if (outputs[i].dtype == TN_BOOL) results.at[i] = tn_tensor(TN_BOOL, outputs[i].dims, outputs[i].data);
    return values_list(results);
}

static tn_value run_callback(const HostCall *call, tn_value args) {
    Phrase what;
    snprintf(what.text, sizeof what.text, "the result of host callback \"%.100s\"", call->target->name);
    tn_value result = tn_call(function_share(call->target->callback), args);
    if (!tree_leaf_count(call->results)) return value_object(result) ? TN_LIST() : result;
    tn_value like = value_share(call->results);
    /* Program text lists even a lone result. */
    if (tn_kind_of(result) == TN_KIND_TENSOR && tn_kind_of(like) == TN_KIND_LIST) result = TN_LIST(result);
    return tn_leaves(op_conform(what.text, result, like));
}

static tn_value run_log(const Op *op, tn_value value) {
    if (!value_object(value)) return value;
    lock_take(LOCK_HOST_CALLS);
    struct Sink sink = log_sink;
    lock_drop(LOCK_HOST_CALLS);
    const char *tag = op->name + strlen(HOST_LOG_PREFIX);
    if (sink.write) return sink.write(tag, value, sink.data), TN_LIST();
    Text line = {0};
    text_printf(&line, "%s: %s\n", tag, tn_format(value));
    stream_write(stderr, text_string(&line));
    text_free(&line);
    return TN_LIST();
}

/* Copies, since users' code may keep them and the operands may lie in a program's workspace. */
static tn_value copied_arguments(const HostCall *call, int count, Tensor *const *operands) {
    Values copies = {count, SCOPE_ARRAY(tn_value, count)};
    for (int i = 0; copies.at && i < count; i++)
        copies.at[i] = value_take(tensor_copy_of(&operands[i]->shape, operands[i]->data));
    return op_results_like(value_share(call->arguments), values_list(copies));
}

bool host_results(const char *operation, tn_value list, Tensor **results) {
    Values given = values_of(operation, list);
    int filled = 0;
    while (filled < given.count && (results[filled] = value_concrete(operation, given.at[filled]))) filled++;
    bool is_whole = given.at && filled == given.count;
    while (!is_whole && filled) release(results[--filled]);
    return is_whole;
}

typedef struct {
    const Op *op;
    int count;
    Tensor *const *operands;
    Tensor **results;
} HostRun;

static bool run_here(void *data) {
    const HostRun *run = data;
    const HostCall *call = (const HostCall *)run->op->hook;
    tn_scope scope = tn_open();
    Trace *innermost = trace_switch(NULL);
    tn_value list = !call->target          ? run_log(run->op, copied_arguments(call, run->count, run->operands))
                    : call->target->custom ? run_custom(call->target, run->op, run->count, run->operands)
                                           : run_callback(call, copied_arguments(call, run->count, run->operands));
    bool ran = host_results(run->op->name, list, run->results);
    trace_switch(innermost);
    tn_close(scope);
    return ran;
}

static bool run_host_call(Hook *hook, const Op *op, int count, Tensor *const *operands, Tensor **results) {
    (void)hook;
    return replica_run_errand(run_here, &(HostRun){op, count, operands, results});
}

static void destroy_call(Object *object) {
    HostCall *call = (HostCall *)object;
    release(call->target);
    release(call->arguments);
    release(call->results);
    memory_free(call);
}

/* It belongs to the innermost scope. */
static Hook *hook_for(const char *operation, const char *name, tn_value args, tn_value specs) {
    if (!value_object(args) || !value_object(specs)) return NULL;
    HostCall *call = (HostCall *)value_object(value_take(object_new(sizeof *call, OBJECT_OTHER, destroy_call)));
    if (!call) return NULL;
    call->hook.run = run_host_call;
    call->target = registry_find(name);
    call->results = retain(value_peek(specs));
    if (call->target || (is_log(name) && !tree_leaf_count(call->results)))
        return (call->arguments = tree_specs(value_peek(args))) ? &call->hook : NULL;
    failure_record(TN_ERROR_ARGUMENT,
                   "%s: nothing is registered as \"%s\"; call tn_register_custom_call or tn_register_host_callback",
                   operation, name);
    return NULL;
}

tn_value bind_giving(Op op, tn_value operands, tn_value specs) {
    const Group *leaves = value_group(prims[op.prim].name, tn_leaves(specs));
    Shape *shapes = leaves ? SCOPE_ARRAY(Shape, leaves->count) : NULL;
    if (!shapes) return value_failed();
    for (int i = 0; i < leaves->count; i++) shapes[i] = ((const Array *)leaves->members[i])->shape;
    op.result_shape_count = leaves->count;
    op.result_shapes = shapes;
    return tn_rebuild(specs, bind_leaves(&op, operands));
}

/* A callback can take a weak value as it is. Raw buffers have the types that users see. */
static bool takes_values(const char *name) {
    Target *target = registry_find(name);
    bool is_callback = target && !target->custom;
    release(target);
    return is_callback;
}

static tn_value bind_host_call(const char *operation, const char *name, tn_value args, tn_value results,
                               int64_t cost_estimate_ns) {
    if (!name) return argument_error("%s: the name is NULL", operation);
    if (cost_estimate_ns < 0) return argument_error("%s: the cost estimate is negative", operation);
    if (!takes_values(name)) args = op_strong_members(operation, args);
    results = tn_spec_of(results);
    Hook *hook = hook_for(operation, name, args, results);
    Op op = {.prim = PRIM_HOST_CALL, .cost_estimate_ns = cost_estimate_ns, .name = name, .hook = hook};
    return hook ? bind_giving(op, args, results) : value_failed();
}

tn_value op_host_call(const char *name, int count, const tn_value *operands, int result_count, const Shape *results,
                      int64_t cost_estimate_ns) {
    tn_scope scope = tn_open();
    Values specs = {result_count, SCOPE_ARRAY(tn_value, result_count)};
    for (int i = 0; specs.at && i < result_count; i++) specs.at[i] = value_take(spec_new(&results[i]));
    tn_value like = values_list(specs);
    bool logs_one = count == 1 && is_log(name);
    tn_value args = logs_one ? operands[0] : tn_list(count, operands);
    return tn_close_with(scope, bind_host_call("custom_call", name, args, like, cost_estimate_ns));
}

tn_value tn_custom_call(const char *name, tn_value args, tn_value results) {
    tn_scope scope = tn_open();
    return tn_close_with(scope, bind_host_call("tn_custom_call", name, args, results, 0));
}

tn_value tn_host_compute_with(const char *name, tn_value args, tn_value results, const tn_host_compute_options *given) {
    tn_host_compute_options options;
    if (!options_read("tn_host_compute", &options, sizeof options, given)) return value_failed();
    tn_scope scope = tn_open();
    return tn_close_with(scope, bind_host_call("tn_host_compute", name, args, results, options.cost_estimate_ns));
}

tn_value tn_host_compute(const char *name, tn_value args, tn_value results) {
    return tn_host_compute_with(name, args, results, NULL);
}

tn_value tn_debug_print(const char *tag, tn_value value) {
    if (!tag) return argument_error("tn_debug_print: the tag is NULL");
    tn_scope scope = tn_open();
    Text name = {0};
    text_printf(&name, HOST_LOG_PREFIX "%s", tag);
    tn_value logged =
        text_ok(&name) ? bind_host_call("tn_debug_print", text_string(&name), value, TN_LIST(), 0) : value_failed();
    text_free(&name);
    return tn_close_with(scope, value_peek(logged) ? value : logged);
}

/* tn_compile and what can be done with its result. */
#include "jit/executable.h"

#include <string.h>

#include "interpret/placement.h"
#include "op/function/boundary.h"
#include "op/operands.h"
#include "trace/weak.h"

static void finalize(Function *self) {
    Executable *executable = (Executable *)self;
    release(executable->runner);
    release(executable->variant);
    memory_free(executable->donors);
    memory_free(executable->buffers.needs);
    release(executable->captures);
}

static tn_value check_leaf(const tn_value *pair, void *data) {
    (void)data;
    const Shape *given = value_shape("tn_call", pair[0]), *wanted = value_shape("tn_call", pair[1]);
    if (!given || !wanted) return value_failed();
    tn_value leaf = op_adapt(pair[0], wanted->dtype);
    if (!(given = value_shape("tn_call", leaf))) return value_failed();
    if (shape_equal(given, wanted)) return leaf;
    return argument_error("tn_call: the executable was compiled for %s, but got %s", SHAPE_TEXT(wanted),
                          SHAPE_TEXT(given));
}

static tn_value call(Function *self, tn_value args) {
    Executable *executable = (Executable *)self;
    const Object *tree = value_peek(args);
    if (!tree_same_signature(executable->variant->staged->arguments, tree)) {
        tn_value like = value_share(executable->variant->staged->arguments);
        const tn_value pair[] = {tree_align("tn_call: the executable's arguments", args, like), like};
        if (!(tree = value_object(tree_map("tn_call", 2, pair, check_leaf, NULL)))) return value_failed();
    }
    int outer = device_enter(executable->device);
    tn_value result = runner_call(executable->runner, executable->variant, tree);
    device_switch(outer);
    return result;
}

static tn_value shortcut(Function *self, const Object *args) {
    const Executable *executable = (Executable *)self;
    int device = device_peek();
    PlainCall plain;
    bool is_plain = (executable->device == DEVICE_NONE || executable->device == device) && !trace_innermost() &&
                    variant_match(executable->variant, device, args, &plain);
    if (!is_plain) return (tn_value){0};
    retain(self); /* as tn_call does, in case another thread lets go of the handle */
    tn_value result = plain_call_run(&plain);
    release(self);
    return result;
}

static tn_value to_host(const tn_value *leaf, void *data) {
    (void)data;
    const Tensor *tensor = value_concrete("tn_compile: a value that the function reaches", *leaf);
    if (tensor) tensor_pin(tensor);
    return value_take(tensor);
}

/* After the program's own workspace is room to list the captures behind the caller's inputs. */
static size_t input_list_offset(const Executable *executable) {
    return (size_t)round_up((int64_t)executable->program->workspace_bytes, BUFFER_ALIGNMENT);
}

static bool trace_and_compile(Executable *executable, tn_function function, tn_value args) {
    if (!(executable->variant = variant_new(stage_for_buffers("tn_compile", function, args)))) return false;
    const Staged *staged = executable->variant->staged;
    const Graph *graph = staged->graph;
    tn_value captures = value_share(staged->captures);
    size_t list_bytes = staged->captures->count ? (size_t)graph->parameters.count * sizeof(void *) : 0;
    return (executable->captures = retain(value_object(tree_map("tn_compile", 1, &captures, to_host, NULL)))) &&
           (executable->program = runner_program(executable->runner, graph, staged)) &&
           donors_pair(&executable->donors, graph, staged->arguments, executable->runner->settings->options.donate) &&
           buffer_rules_init(&executable->buffers, graph, executable->captures, executable->donors,
                             input_list_offset(executable) + list_bytes);
}

static bool compile(Executable *executable, tn_function function, tn_value args, const tn_jit_options *options) {
    executable->function.shortcut = shortcut;
    executable->function.finalize = finalize;
    if (!(executable->runner = runner_new("tn_compile", options)) ||
        (executable->device = runner_device_scope(executable->runner)) == DEVICE_UNKNOWN)
        return false;
    int outer = device_switch(executable->device);
    bool compiled = trace_and_compile(executable, function, args);
    device_switch(outer);
    return compiled;
}

tn_executable tn_compile(tn_function function, tn_value args, const tn_jit_options *options) {
    tn_scope scope = tn_open();
    tn_function handle;
    Executable *executable = function_new("tn_compile", sizeof *executable, call, NULL, &handle);
    bool compiled = executable && compile(executable, function, args, options);
    return (tn_executable){tn_close_with(scope, compiled ? handle.handle : value_failed())};
}

Executable *value_executable(const char *operation, tn_executable handle) {
    Function *function = value_function(operation, (tn_function){handle.handle});
    if (!function || function->call == call) return (Executable *)function;
    failure_record(TN_ERROR_ARGUMENT, "%s: expected an executable from tn_compile, but got a function", operation);
    return NULL;
}

tn_status tn_executable_info_of(tn_executable handle, tn_executable_info *info) {
    const Executable *executable = value_executable("tn_executable_info_of", handle);
    if (!executable) return status_of(false);
    tn_executable_info full = {.backend = executable->program->backend,
                               .input_count = tree_leaf_count(executable->variant->staged->arguments),
                               .output_count = executable->variant->staged->graph->results.count,
                               .workspace_bytes = executable->buffers.workspace_bytes,
                               .kernel_count = executable->program->kernel_count,
                               .from_cache = executable->program->from_cache};
    return status_of(report_write("tn_executable_info_of", info, &full, sizeof full));
}

tn_value tn_executable_parameters(tn_executable handle) {
    const Executable *executable = value_executable("tn_executable_parameters", handle);
    return value_share(executable ? executable->variant->staged->arguments : NULL);
}

tn_value tn_executable_result(tn_executable handle) {
    const Executable *executable = value_executable("tn_executable_result", handle);
    return value_share(executable ? executable->variant->staged->results : NULL);
}

tn_function tn_executable_function(tn_executable handle) {
    return (tn_function){value_share(value_executable("tn_executable_function", handle))};
}

static bool run_on_buffers(const Executable *executable, const void *const *inputs, void *const *outputs,
                           void *workspace) {
    const Graph *graph = executable->variant->staged->graph;
    const Group *captures = executable->captures;
    if (captures->count) {
        int given = graph->parameters.count - captures->count;
        const void **all = (const void **)((char *)workspace + input_list_offset(executable));
        for (int i = 0; i < given; i++) all[i] = inputs[i];
        for (int i = 0; i < captures->count; i++) all[given + i] = ((const Tensor *)captures->members[i])->data;
        inputs = all;
    }
    return program_execute(executable->program, graph, inputs, outputs, workspace);
}

/* For the programs that work on tensors. The captures go as they are, so a remote device gets them only once. */
static bool run_on_views(const Executable *executable, const void *const *inputs, void *const *outputs) {
    const Graph *graph = executable->variant->staged->graph;
    int count = graph->parameters.count, given = count - executable->captures->count;
    Tensor **tensors = NEW_ARRAY(Tensor *, count + graph->results.count);
    if (!tensors) return false;
    Tensor **results = tensors + count;
    bool ran = true;
    /* A result may be a view of an input that an earlier output overwrites. */
    for (int i = 0; ran && executable->donors && i < graph->results.count; i++) {
        int donor = executable->donors[i];
        if (donor >= 0 && inputs[donor] == outputs[i])
            ran = (tensors[donor] = tensor_copy_of(&graph->parameters.at[donor]->shape, inputs[donor])) != NULL;
    }
    for (int i = 0; ran && i < given; i++) {
        if (!tensors[i])
            tensors[i] = tensor_view(&graph->parameters.at[i]->shape, inputs[i] ? inputs[i] : tensors, NULL);
        ran = tensors[i] != NULL;
    }
    for (int i = given; i < count; i++) tensors[i] = retain(executable->captures->members[i - given]);
    ran = ran && program_call(executable->program, graph, tensors, results) &&
          tensors_move(graph->results.count, results, DEVICE_CPU);
    for (int i = 0; ran && i < graph->results.count; i++)
        if (shape_count(&results[i]->shape)) memmove(outputs[i], results[i]->data, shape_bytes(&results[i]->shape));
    release_tensors(count + graph->results.count, tensors);
    memory_free(tensors);
    return ran;
}

tn_status tn_execute(tn_executable handle, const void *const *inputs, void *const *outputs, void *workspace) {
    const Executable *executable = value_executable("tn_execute", handle);
    if (!executable || !buffers_check(&executable->buffers, inputs, outputs, workspace)) return status_of(false);
    Trace *innermost = trace_switch(NULL); /* host callbacks run eagerly */
    bool ran = executable->program->run ? run_on_buffers(executable, inputs, outputs, workspace)
                                        : run_on_views(executable, inputs, outputs);
    trace_switch(innermost);
    return status_of(ran);
}

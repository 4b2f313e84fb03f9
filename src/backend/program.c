#include "backend/program.h"

#include <string.h>

#include "backend/native/native.h"
#include "backend/split.h"
#include "backend/workspace.h"
#include "backend/xla/xla.h"
#include "comm/queue.h"
#include "interpret/placement.h"
#include "value/group.h"

/* A workspace up to this size is on the stack. */
enum { FEW_WORKSPACE_BYTES = 1024 };

static void destroy_settings(Object *object) {
    arena_free(&((Settings *)object)->arena);
    memory_free(object);
}

static bool check_options(const char *operation, const tn_jit_options *options) {
    if ((unsigned)options->backend > TN_BACKEND_XLA)
        return fail_argument("%s: %d is not a back end", operation, options->backend);
    if (options->donate.count < 0 || (options->donate.count && !options->donate.at))
        return fail_argument("%s: `donate` is not a list of positions", operation);
    return (options->threads >= 0 && options->max_signatures >= 0 && options->cache_bytes >= 0) ||
           fail_argument("%s: threads, max_signatures and cache_bytes cannot be negative", operation);
}

Settings *settings_new(const char *operation, const tn_jit_options *given) {
    Settings *settings = object_new(sizeof *settings, OBJECT_OTHER, destroy_settings);
    if (!settings) return NULL;
    tn_jit_options *options = &settings->options;
    if (options_read(operation, options, sizeof *options, given) && check_options(operation, options) &&
        (options->donate.at =
             arena_copy(&settings->arena, options->donate.at, (size_t)options->donate.count, sizeof(int64_t))) &&
        (!options->compiler || (options->compiler = arena_copy_text(&settings->arena, options->compiler))) &&
        (!options->cache_dir || (options->cache_dir = arena_copy_text(&settings->arena, options->cache_dir))))
        return settings;
    release(settings);
    return NULL;
}

static void destroy_program(Object *object) {
    Program *program = (Program *)object;
    if (program->workspace_bytes > FEW_WORKSPACE_BYTES) workspace_trim(program->workspace_bytes);
    release(program->code);
    release(program->parts);
    release(program->captures);
    memory_free(program->donors);
    memory_free(program);
}

Program *program_new(void) {
    Program *program = object_new(sizeof *program, OBJECT_OTHER, destroy_program);
    if (program) program->device = DEVICE_CPU;
    return program;
}

static bool compile_for_device(Program *program, const Graph *graph, const Object *arguments,
                               const tn_jit_options *options) {
    bool is_remote = device_is_remote(program->device);
    if (!is_remote && options->backend != TN_BACKEND_NATIVE && !native_is_available(options)) return true;
    if (!donors_pair(&program->donors, graph, arguments, options->donate)) return false;
    int outer = device_switch(is_remote ? DEVICE_CPU : program->device); /* the compiler's own work is the host's */
    bool compiled = is_remote ? xla_compile(program, graph, options) : native_compile(program, graph, options, false);
    device_switch(outer);
    if (is_remote) program->backend = TN_BACKEND_XLA;
    return compiled;
}

Program *program_compile(const Graph *graph, int device, const Staged *staged, const tn_jit_options *options) {
    Program *program = program_new();
    if (!program) return NULL;
    program->captures = staged ? retain(staged->captures) : NULL;
    program->backend = TN_BACKEND_INTERPRETER;
    program->kernel_count = graph->nodes.count;
    program->device = program->caller = device;
    if (options->backend == TN_BACKEND_INTERPRETER) return program;
    int sole = graph_sole_device(graph, device);
    if (sole != DEVICE_NONE) program->device = sole;
    if (sole == DEVICE_NONE ? split_compile(program, graph, options)
                            : compile_for_device(program, graph, staged ? staged->arguments : NULL, options))
        return program;
    release(program);
    return NULL;
}

static void copy_donors(const Program *program, const Graph *graph, const void *const *inputs, void *const *outputs) {
    for (int i = 0; i < graph->results.count; i++) {
        size_t bytes = program->donors[i] < 0 ? 0 : shape_bytes(&graph->results.at[i]->shape);
        if (bytes && inputs[program->donors[i]] != outputs[i]) memcpy(outputs[i], inputs[program->donors[i]], bytes);
    }
}

static inline bool run_compiled(const Program *program, const Graph *graph, const void *const *inputs,
                                void *const *outputs, void *workspace) {
    if (program->donors) copy_donors(program, graph, inputs, outputs);
    return program->run(program, inputs, outputs, workspace);
}

bool program_run(const Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results,
                 void **pointers) {
    void **outputs = pointers + graph->parameters.count;
    CallArguments given = {arguments, graph->parameters.count, pointers};
    int made = 0;
    for (; made < graph->results.count; made++) {
        const Shape *shape = &graph->results.at[made]->shape;
        bool has_donor =
            program->donors && program->donors[made] >= 0 && donor_is_willing(&given, program->donors[made]);
        if (!(results[made] = has_donor ? tensor_view(shape, NULL, NULL) : tensor_new(shape))) break;
    }
    for (int i = 0; i < graph->parameters.count; i++) pointers[i] = arguments[i]->data;
    _Alignas(BUFFER_ALIGNMENT) char few[FEW_WORKSPACE_BYTES];
    Workspace workspace = {0};
    if (made == graph->results.count)
        workspace =
            program->workspace_bytes <= sizeof few ? (Workspace){few} : workspace_take(program->workspace_bytes);
    for (int i = 0; workspace.at && i < made; i++) {
        if (program->donors && !results[i]->data) tensor_take_data(results[i], arguments[program->donors[i]]);
        results[i]->device = program->device;
        outputs[i] = results[i]->data;
    }
    bool ran = workspace.at && run_compiled(program, graph, (const void *const *)pointers, outputs, workspace.at);
    if (workspace.at != few) workspace_return(workspace);
    if (!ran) release_tensors(made, results);
    return ran;
}

static bool call_at_hand(Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results) {
    if (program->call) return program->call(program, graph, arguments, results);
    void *few[64];
    int count = graph->parameters.count + graph->results.count;
    void **pointers = count <= COUNT_OF(few) ? few : NEW_ARRAY(void *, count);
    bool ran = pointers && program_run(program, graph, arguments, results, pointers);
    if (pointers != few) memory_free(pointers);
    return ran;
}

static bool move_and_call(Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results) {
    int count = graph->parameters.count, at_hand = 0;
    while (at_hand < count && tensor_is_at_hand(arguments[at_hand], program->device)) at_hand++;
    if (at_hand == count) return call_at_hand(program, graph, arguments, results);
    Tensor **moved = NEW_ARRAY(Tensor *, count);
    if (!moved) return false;
    for (int i = 0; i < count; i++) moved[i] = retain(arguments[i]);
    bool ran = tensors_move(count, moved, program->device) && call_at_hand(program, graph, moved, results);
    release_tensors(count, moved);
    memory_free(moved);
    return ran;
}

bool program_call(Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results) {
    int outer = device_switch(program->device);
    bool ran = program->run || program->call
                   ? move_and_call(program, graph, arguments, results)
                   : placed_graph(program->parts ? program->parts : graph, arguments, results);
    device_switch(outer);
    return ran || peers_fail(graph);
}

bool program_execute(const Program *program, const Graph *graph, const void *const *inputs, void *const *outputs,
                     void *workspace) {
    int outer = device_switch(program->device);
    bool ran = run_compiled(program, graph, inputs, outputs, workspace);
    device_switch(outer);
    return ran || peers_fail(graph);
}

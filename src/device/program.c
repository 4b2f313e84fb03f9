#include "device/program.h"

#include <string.h>

#include "device/native.h"
#include "interpret/interpret.h"
#include "trace/bind.h"

static void destroy_settings(Object *object) {
    arena_free(&((Settings *)object)->arena);
    memory_free(object);
}

static bool check_options(const char *operation, const tn_jit_options *options) {
    if ((unsigned)options->backend > TN_BACKEND_INTERPRETER)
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
    for (int i = 0; i < SPARE_WORKSPACES; i++) buffer_free(program->spare_workspaces[i], program->workspace_bytes);
    release(program->code);
    memory_free(program->donors);
    memory_free(program);
}

Program *program_new(void) { return object_new(sizeof(Program), OBJECT_OTHER, destroy_program); }

static bool mark_donated(const Group *list, tn_ints donate, bool *is_donated) {
    for (int i = 0; i < donate.count; i++)
        if (list->object.kind != OBJECT_GROUP || donate.at[i] < 0 || donate.at[i] >= list->count)
            return fail_argument("cannot donate position %d of arguments that are %s", (int)donate.at[i],
                                 object_phrase(&list->object).text);
    for (int position = 0; position < list->count; position++)
        for (int leaf = tree_leaf_count(list->members[position]); leaf > 0; leaf--)
            *is_donated++ = ints_contain(donate, position);
    return true;
}

bool program_pair_donors(Program *program, const Graph *graph, const Object *arguments, tn_ints donate) {
    if (!arguments || !donate.count) return true;
    bool *is_free = NEW_ARRAY(bool, graph->parameters.count);
    program->donors = NEW_ARRAY(int, graph->results.count);
    bool paired = is_free && program->donors && mark_donated((const Group *)arguments, donate, is_free);
    for (int i = 0; paired && i < graph->results.count; i++) {
        int donor = 0;
        while (donor < graph->parameters.count &&
               !(is_free[donor] && shape_equal(&graph->parameters.at[donor]->shape, &graph->results.at[i]->shape)))
            donor++;
        program->donors[i] = donor < graph->parameters.count ? donor : -1;
        if (donor < graph->parameters.count) is_free[donor] = false;
    }
    memory_free(is_free);
    return paired;
}

Program *program_compile(const Graph *graph, const Object *arguments, const tn_jit_options *options) {
    Program *program = program_new();
    if (!program) return NULL;
    program->backend = TN_BACKEND_INTERPRETER;
    program->kernel_count = graph->nodes.count;
    if (options->backend == TN_BACKEND_INTERPRETER ||
        (options->backend == TN_BACKEND_DEFAULT && !native_is_available(options)) ||
        (program_pair_donors(program, graph, arguments, options->donate) &&
         native_compile(program, graph, options, false)))
        return program;
    release(program);
    return NULL;
}

static void *take_workspace(Program *program) {
    for (int i = 0; i < SPARE_WORKSPACES; i++) {
        void *workspace = atomic_exchange(&program->spare_workspaces[i], NULL);
        if (workspace) return workspace;
    }
    return buffer_alloc(program->workspace_bytes);
}

static void return_workspace(Program *program, void *workspace) {
    for (int i = 0; workspace && i < SPARE_WORKSPACES; i++)
        workspace = atomic_exchange(&program->spare_workspaces[i], workspace);
    buffer_free(workspace, program->workspace_bytes);
}

static void release_all(int count, Tensor **tensors) {
    for (int i = 0; i < count; i++) {
        release(tensors[i]);
        tensors[i] = NULL;
    }
}

/* The argument whose memory the result can take, or NULL. */
static Tensor *willing_donor(const Program *program, const Graph *graph, Tensor *const *arguments, int result) {
    int donor = program->donors ? program->donors[result] : -1;
    if (donor < 0 || !tensor_can_give_data(arguments[donor])) return NULL;
    for (int i = 0; i < graph->parameters.count; i++)
        if (i != donor && arguments[i] == arguments[donor]) return NULL;
    return arguments[donor];
}

static bool run_compiled(const Program *program, const Graph *graph, const void *const *inputs, void *const *outputs,
                         void *workspace) {
    for (int i = 0; program->donors && i < graph->results.count; i++) {
        size_t bytes = program->donors[i] < 0 ? 0 : shape_bytes(&graph->results.at[i]->shape);
        if (bytes && inputs[program->donors[i]] != outputs[i]) memcpy(outputs[i], inputs[program->donors[i]], bytes);
    }
    return program->run(program, inputs, outputs, workspace);
}

static bool call_compiled(Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results,
                          void **pointers) {
    void **outputs = pointers + graph->parameters.count;
    for (int i = 0; i < graph->parameters.count; i++) pointers[i] = arguments[i]->data;
    int made = 0;
    for (; made < graph->results.count; made++) {
        const Shape *shape = &graph->results.at[made]->shape;
        if (!(results[made] =
                  willing_donor(program, graph, arguments, made) ? tensor_view(shape, NULL, NULL) : tensor_new(shape)))
            break;
    }
    void *workspace = made == graph->results.count ? take_workspace(program) : NULL;
    for (int i = 0; workspace && i < made; i++) {
        if (!results[i]->data) tensor_take_data(results[i], arguments[program->donors[i]]);
        outputs[i] = results[i]->data;
    }
    bool ran = workspace && run_compiled(program, graph, (const void *const *)pointers, outputs, workspace);
    return_workspace(program, workspace);
    if (!ran) release_all(made, results);
    return ran;
}

bool program_call(Program *program, const Graph *graph, Tensor *const *arguments, Tensor **results) {
    if (!program->run) return interpret_graph(graph, arguments, results);
    void *few[64];
    int count = graph->parameters.count + graph->results.count;
    void **pointers = count <= COUNT_OF(few) ? few : NEW_ARRAY(void *, count);
    bool ran = pointers && call_compiled(program, graph, arguments, results, pointers);
    if (pointers != few) memory_free(pointers);
    return ran;
}

static bool interpret_buffers(const Graph *graph, const void *const *inputs, void *const *outputs) {
    int count = graph->parameters.count, viewed = 0;
    Tensor **tensors = NEW_ARRAY(Tensor *, count + graph->results.count);
    if (!tensors) return false;
    Tensor **results = tensors + count;
    while (viewed < count && (tensors[viewed] = tensor_view(&graph->parameters.at[viewed]->shape,
                                                            inputs[viewed] ? inputs[viewed] : tensors, NULL)))
        viewed++;
    bool ran = viewed == count && interpret_graph(graph, tensors, results);
    for (int i = 0; ran && i < graph->results.count; i++)
        if (shape_count(&results[i]->shape)) memcpy(outputs[i], results[i]->data, shape_bytes(&results[i]->shape));
    release_all(ran ? count + graph->results.count : viewed, tensors);
    memory_free(tensors);
    return ran;
}

bool program_execute(Program *program, const Graph *graph, const void *const *inputs, void *const *outputs,
                     void *workspace) {
    Trace *innermost = trace_switch(NULL); /* host callbacks run eagerly */
    bool ran = program->run ? run_compiled(program, graph, inputs, outputs, workspace)
                            : interpret_buffers(graph, inputs, outputs);
    trace_switch(innermost);
    return ran;
}

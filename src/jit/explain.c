/* tn_explain: the stages of native compilation as text. */
#include <string.h>

#include "backend/native/native.h"
#include "backend/split.h"
#include "compile/load/source.h"
#include "trace/stage.h"

enum { PROFILED_RUNS = 10 };

typedef struct {
    Text text;
    const Staged *staged;
    tn_value args;
    const tn_jit_options *options;
} Explanation;

static bool run_profiled(Program *program, const Explanation *explanation) {
    const Graph *graph = explanation->staged->graph;
    Values inputs = values_of_leaves(TN_LIST(explanation->args, value_share(explanation->staged->captures)));
    Tensor **tensors = inputs.at ? SCOPE_ARRAY(Tensor *, inputs.count + graph->results.count) : NULL;
    for (int i = 0; tensors && i < inputs.count; i++) {
        const Tensor *given = (Tensor *)value_object(value_take(value_concrete("tn_explain's profile", inputs.at[i])));
        /* A view is never given away, so every run sees the same data. */
        if (!given || !(tensors[i] = (Tensor *)value_object(value_take(tensor_view(&given->shape, given->data, NULL)))))
            return false;
    }
    const NativeCode *code = (const NativeCode *)program->code;
    for (int run = 0; run <= PROFILED_RUNS; run++) {
        if (!tensors || !program_call(program, graph, tensors, tensors + inputs.count)) return false;
        for (int i = 0; i < graph->results.count; i++) release(tensors[inputs.count + i]);
        if (!run) memset(code->seconds, 0, (size_t)code->plan->all_steps.count * sizeof(double));
    }
    return true;
}

static Program *blank_program(const Explanation *explanation) {
    const Staged *staged = explanation->staged;
    Program *program = (Program *)value_object(value_take(program_new()));
    if (program) program->captures = retain(staged->captures);
    return program && donors_pair(&program->donors, staged->graph, staged->arguments, explanation->options->donate)
               ? program
               : NULL;
}

static bool explain_profile(Explanation *explanation) {
    Program *program = blank_program(explanation);
    if (!program || !native_compile(program, explanation->staged->graph, explanation->options, true) ||
        !run_profiled(program, explanation))
        return false;
    const NativeCode *code = (const NativeCode *)program->code;
    for (int i = 0; i < code->plan->all_steps.count; i++) code->seconds[i] /= PROFILED_RUNS;
    plan_print_steps(&explanation->text, code->plan, code->seconds);
    text_printf(&explanation->text, "Times are means of %d runs, in which strips run on one thread.\n", PROFILED_RUNS);
    return true;
}

static bool explain_plan(Explanation *explanation, const char *stage) {
    const Program *program = blank_program(explanation);
    if (!program) return false;
    Target target = native_target(program, explanation->options);
    Plan *plan = (Plan *)value_object(value_take(pipeline_plan(explanation->staged->graph, &target)));
    if (!plan) return false;
    if (strcmp(stage, "kernels") == 0) plan_print_steps(&explanation->text, plan, NULL);
    if (strcmp(stage, "memory") == 0) plan_print_memory(&explanation->text, plan);
    if (strcmp(stage, "vectors") != 0 && strcmp(stage, "c") != 0) return true;
    Emitted emitted;
    bool written = emit_program(&emitted, plan, false);
    if (written && strcmp(stage, "c") == 0) written = source_file(&explanation->text, &emitted, NULL, 0);
    else if (written) vir_print(&explanation->text, &emitted.module);
    vir_module_free(&emitted.module);
    return written;
}

static bool explain_devices(Explanation *explanation) {
    const Graph *graph = explanation->staged->graph;
    int device = device_current();
    if (device == DEVICE_UNKNOWN) return false;
    Program *program = (Program *)value_object(value_take(program_new()));
    if (program) program->device = device;
    if (!program || !split_compile(program, graph, &(tn_jit_options){.backend = TN_BACKEND_INTERPRETER})) return false;
    graph_print(&explanation->text, program->parts);
    return true;
}

static bool explain(Explanation *explanation, const char *stage) {
    if (strcmp(stage, "devices") == 0) return explain_devices(explanation);
    if (strcmp(stage, "profile") == 0) return explain_profile(explanation);
    if (strcmp(stage, "kernels") == 0 || strcmp(stage, "memory") == 0 || strcmp(stage, "vectors") == 0 ||
        strcmp(stage, "c") == 0)
        return explain_plan(explanation, stage);
    bool is_picture = strcmp(stage, "dot") == 0, lists = strcmp(stage, "passes") == 0;
    Text names = {0};
    int count = 0;
    for (const char *name = "input"; name && strcmp(name, stage) != 0; name = pipeline_pass_name(count++))
        text_printf(lists ? &explanation->text : &names, "%s%s", name, lists ? "\n" : ", ");
    bool is_known = lists || is_picture || !count || pipeline_pass_name(count - 1) ||
                    fail_argument("tn_explain: there is no stage \"%s\"; choose from %spasses, devices, kernels, "
                                  "memory, vectors, c, dot and profile",
                                  stage, text_string(&names));
    text_free(&names);
    if (lists || !is_known) return is_known;
    const Graph *graph = pipeline_graph(explanation->staged->graph, is_picture ? 1 : count);
    if (!graph || !graph_verify(graph)) return false;
    (is_picture ? graph_draw : graph_print)(&explanation->text, graph);
    return true;
}

tn_value tn_explain(tn_function function, tn_value args, const char *stage, const tn_jit_options *options) {
    if (!stage) return argument_error("tn_explain: the stage is NULL");
    tn_scope scope = tn_open();
    const Settings *settings = (Settings *)value_object(value_take(settings_new("tn_explain", options)));
    Explanation explanation = {.staged = settings ? stage_function(NULL, function, args, true) : NULL,
                               args,
                               settings ? &settings->options : NULL};
    tn_value result =
        explanation.staged && explain(&explanation, stage) ? value_from_text(&explanation.text) : value_failed();
    text_free(&explanation.text);
    return tn_close_with(scope, result);
}

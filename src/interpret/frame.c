/* Runs a graph node by node. A value's last user gets its reference, and so may overwrite it. */
#include "interpret/frame.h"

bool frame_open(Frame *frame, const Graph *graph) {
    int64_t most_operands = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        most_operands = max_of(most_operands, graph->nodes.at[i]->operand_count);
    size_t vars = (size_t)graph->var_count;
    frame->graph = graph;
    frame->values = memory_zeroed(1, (vars + (size_t)most_operands) * sizeof(Tensor *) + vars * sizeof(int));
    if (!frame->values) return false;
    frame->operands = frame->values + vars;
    frame->uses_left = (int *)(frame->operands + most_operands);
    return true;
}

void frame_close(Frame *frame) {
    if (frame->values) release_tensors(frame->graph->var_count, frame->values);
    memory_free(frame->values);
}

static void define(Frame *frame, const Var *var) {
    frame->uses_left[var->id] = var->uses;
    if (!var->uses) release_tensors(1, &frame->values[var->id]);
}

static Tensor *use(Frame *frame, const Var *var) {
    Tensor *value = frame->values[var->id];
    if (--frame->uses_left[var->id]) return retain(value);
    frame->values[var->id] = NULL;
    return value;
}

/* A hook may have left its results on a device. */
static bool bring_to_host(int count, Tensor **tensors) {
    for (int i = 0; i < count; i++) {
        Tensor *remote = tensors[i];
        if (remote->data) continue;
        tensors[i] = tensor_on_host(remote);
        release(remote);
        if (!tensors[i]) return false;
    }
    return true;
}

static bool run_node(Frame *frame, const Node *node) {
    for (int i = 0; i < node->operand_count; i++) frame->operands[i] = use(frame, node->operands[i]);
    Tensor **results = &frame->values[node->result_count ? node->results->id : 0];
    bool ran = call_run(&(Call){&node->op, node->operand_count, node->result_count, frame->operands, .donated = true,
                                .vars = node->results, .results = results});
    release_tensors(node->operand_count, frame->operands);
    if (!ran || (node->op.hook && !bring_to_host(node->result_count, results))) return false;
    for (int i = 0; i < node->result_count; i++) define(frame, &node->results[i]);
    return true;
}

bool frame_run(Frame *frame, Tensor **results) {
    const Graph *graph = frame->graph;
    if (!bring_to_host(graph->parameters.count, frame->values)) return false;
    for (int i = 0; i < graph->parameters.count; i++) define(frame, graph->parameters.at[i]);
    for (int i = 0; i < graph->nodes.count; i++)
        if (!run_node(frame, graph->nodes.at[i])) return false;
    for (int i = 0; i < graph->results.count; i++) results[i] = use(frame, graph->results.at[i]);
    return true;
}

bool interpret_graph(const Graph *graph, Tensor *const *arguments, Tensor **results) {
    Frame frame;
    if (!frame_open(&frame, graph)) return false;
    for (int i = 0; i < graph->parameters.count; i++) frame.values[i] = retain(arguments[i]);
    bool ran = frame_run(&frame, results);
    frame_close(&frame);
    return ran;
}

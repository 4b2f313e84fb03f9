/* Runs a graph node by node. A value's last user gets its reference, and so may overwrite it. */
#include "interpret/frame.h"

#include "comm/queue.h"
#include "interpret/placement.h"

bool frame_open(Frame *frame, const Graph *graph, bool placed) {
    int64_t most_operands = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        most_operands = max_of(most_operands, graph->nodes.at[i]->operand_count);
    size_t vars = (size_t)graph->var_count;
    frame->graph = graph;
    frame->placed = placed;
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

static bool run_node(Frame *frame, const Node *node) {
    for (int i = 0; i < node->operand_count; i++) frame->operands[i] = use(frame, node->operands[i]);
    Tensor **results = &frame->values[node->result_count ? node->results->id : 0];
    Call call = {&node->op,       node->operand_count,   node->result_count, frame->operands,
                 .donated = true, .vars = node->results, .results = results, .placed = frame->placed};
    bool ran;
    if (frame->placed) {
        int outer = device_enter(node->device);
        ran = call_run_placed(&call);
        device_switch(outer);
    } else {
        /* A jitted function may leave its results on another device. */
        ran = call_run(&call) && (!node->op.hook || tensors_move(node->result_count, results, DEVICE_CPU));
    }
    release_tensors(node->operand_count, frame->operands);
    if (!ran) return false;
    for (int i = 0; i < node->result_count; i++) define(frame, &node->results[i]);
    return true;
}

bool frame_run(Frame *frame, Tensor **results) {
    const Graph *graph = frame->graph;
    for (int i = 0; i < graph->parameters.count; i++) define(frame, graph->parameters.at[i]);
    for (int i = 0; i < graph->nodes.count; i++)
        if (!run_node(frame, graph->nodes.at[i])) return peers_fail(graph);
    for (int i = 0; i < graph->results.count; i++) results[i] = use(frame, graph->results.at[i]);
    return true;
}

static bool run_graph(const Graph *graph, bool placed, Tensor *const *arguments, Tensor **results) {
    Frame frame;
    if (!frame_open(&frame, graph, placed)) return false;
    for (int i = 0; i < graph->parameters.count; i++) frame.values[i] = retain(arguments[i]);
    bool ran = frame_run(&frame, results);
    frame_close(&frame);
    return ran;
}

bool interpret_graph(const Graph *graph, Tensor *const *arguments, Tensor **results) {
    return run_graph(graph, false, arguments, results);
}

bool placed_graph(const Graph *graph, Tensor *const *arguments, Tensor **results) {
    return run_graph(graph, true, arguments, results);
}

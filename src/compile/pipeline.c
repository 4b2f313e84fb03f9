#include "compile/pipeline.h"

#include <limits.h>

#include "compile/graph/rewrite.h"

static bool is_control(const Node *node) { return node->op.prim == PRIM_WHILE || node->op.prim == PRIM_CASE; }

/* A loop's state is known to be dead only once the loops after it have lost theirs, hence two rounds. */
static const Pass passes[] = {
    {"inline", inline_calls},
    {"recompute", NULL, is_thin_product, recompute_by_blocks},
    {"loops", optimize_loops, is_control},
    {"loops-again", optimize_loops, is_control},
    {"masks", skip_hidden_keys, has_hidden_keys},
    {"layout", choose_layouts, has_channels_first},
    {"lower", lower_operations},
};

const char *pipeline_pass_name(int index) { return index < COUNT_OF(passes) ? passes[index].name : NULL; }

static bool is_concerned(const Pass *pass, const Graph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.at[i];
        if (pass->concerns(node)) return true;
        for (int r = 0; is_control(node) && r < node->op.region_count; r++)
            if (is_concerned(pass, node->op.regions[r])) return true;
    }
    return false;
}

Graph *pipeline_graph(const Graph *graph, int count) {
    tn_value current = value_share(graph);
    for (int i = 0; graph && i < count && i < COUNT_OF(passes); i++) {
        if (passes[i].concerns && !is_concerned(&passes[i], graph)) continue;
        tn_scope scope = tn_open();
        graph = rewrite_graph(graph, &passes[i]);
        if (!graph || tn_update(&current, value_share(graph)) != TN_OK) graph = NULL;
        tn_close(scope);
    }
    return (Graph *)graph;
}

Plan *pipeline_plan(const Graph *graph, const Target *target) {
    tn_scope scope = tn_open();
    const Note *note = note_switch(NULL);
    Graph *lowered = pipeline_graph(graph, INT_MAX);
    note_switch(note);
    Plan *plan = lowered ? plan_schedule(lowered, target) : NULL;
    tn_close(scope);
    if (plan && plan_strips(plan) && plan_loops(plan) && plan_memory(plan)) return plan;
    release(plan);
    return NULL;
}

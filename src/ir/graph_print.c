/* A graph as text for people. */
#include <inttypes.h>

#include "ir/graph.h"

static void print_graph(Text *text, const Graph *graph, int indent);

static void print_vars(Text *text, int count, Var *const *vars) {
    for (int i = 0; i < count; i++) text_printf(text, "%s%%%d", i ? ", " : " ", vars[i]->id);
}

static void print_attributes(Text *text, const Op *op) {
    if (op->name) {
        text_add(text, " ");
        text_add_quoted(text, op->name);
    }
    for (int i = 0; i < op_attribute_count(op); i++) {
        const AttributeInfo *attribute = op_attribute(op, i);
        bool hides_zero = op->prim == PRIM_CONVERT || op->prim == PRIM_HOST_CALL;
        if (attribute->is_list ? !op_list(op, i)->count : hides_zero && !*op_number(op, i)) continue;
        text_printf(text, " %s=", attribute->name);
        if (attribute->is_list) text_add_ints(text, *op_list(op, i));
        else text_printf(text, "%" PRId64, *op_number(op, i));
    }
    if (!op->literal) return;
    text_add(text, " ");
    tensor_print(text, op->literal, -1);
}

static void print_note(Text *text, const Note *note) {

    const Sharding *sharding = &note->sharding;
    if (sharding->is_replicated) text_add(text, " replicated");
    for (int axis = 0; axis < sharding->rank; axis++)
        text_printf(text, "%s%d", axis ? "x" : " tiles=", sharding->tiles[axis]);
    for (int tile = 0; sharding->rank && tile < sharding_tile_count(sharding); tile++)
        text_printf(text, "%s%d", tile ? "," : " on ", sharding->devices[tile]);
    Phrase metadata = note_phrase(note);
    if (*metadata.text) text_printf(text, "  # %s", metadata.text);
}

static void print_node(Text *text, const Node *node, int indent) {
    text_printf(text, "%*s", indent, "");
    for (int i = 0; i < node->result_count; i++)
        text_printf(text, "%%%d: %s%s", node->results[i].id, SHAPE_TEXT(&node->results[i].shape),
                    i + 1 < node->result_count ? ", " : " = ");
    text_add(text, prims[node->op.prim].name);
    print_vars(text, node->operand_count, node->operands);
    print_attributes(text, &node->op);
    for (int i = 0; i < node->op.region_count; i++) {
        Prim simple = graph_binary_prim(node->op.regions[i]);
        text_add(text, " ");
        if (simple == PRIM_COUNT || node->op.regions[i]->nodes.at[0]->note)
            print_graph(text, node->op.regions[i], indent);
        else text_printf(text, "{%s}", prims[simple].name);
    }
    if (node->device != DEVICE_NONE) text_printf(text, " on %s", device_name(node->device));
    if (node->note) print_note(text, node->note);
    text_add(text, "\n");
}

static void print_graph(Text *text, const Graph *graph, int indent) {
    text_add(text, "graph");
    if (graph->name) {
        text_add(text, " ");
        text_add_quoted(text, graph->name);
    }
    text_add(text, "(");
    for (int i = 0; i < graph->parameters.count; i++) {
        text_printf(text, "%s%%%d", i ? ", " : "", i);
        if (graph->parameter_names && graph->parameter_names[i]) {
            text_add(text, " ");
            text_add_quoted(text, graph->parameter_names[i]);
        }
        text_printf(text, ": %s", SHAPE_TEXT(&graph->parameters.at[i]->shape));
    }
    text_add(text, ") {\n");
    for (int i = 0; i < graph->nodes.count; i++) print_node(text, graph->nodes.at[i], indent + 2);
    text_printf(text, "%*sreturn", indent + 2, "");
    print_vars(text, graph->results.count, graph->results.at);
    text_printf(text, "\n%*s}", indent, "");
}

void graph_print(Text *text, const Graph *graph) {
    print_graph(text, graph, 0);
    text_add(text, "\n");
}

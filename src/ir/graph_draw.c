/* A graph in Graphviz's language. A region is a cluster, joined to its node by dashed lines. */
#include "ir/graph.h"

/* Graphviz refuses a label of over 16 KiB, so long names and lists are cut. */
enum { MAX_SHOWN_RESULTS = 32 };

/* Inside a quoted label, where a backslash would start an escape and an ampersand an entity. Graphviz warns of a label
 * that is not UTF-8, and reads it as Latin-1. */
static void add_label_text(Text *text, const char *string) {
    for (int length; *string; string += length ? length : 1) {
        if (!(length = utf8_length(string))) text_add(text, "&#xFFFD;");
        else if (*string == '"' || *string == '\\') text_printf(text, "\\%c", *string);
        else if (*string == '&') text_add(text, "&amp;");
        else text_add_bytes(text, (unsigned char)*string < ' ' ? " " : string, (size_t)length);
    }
}

static void draw_edge(Text *text, int graph_id, const Var *from, const char *to) {
    text_printf(text, "g%d_%c%d -> %s;\n", graph_id, from->node ? 'n' : 'p',
                from->node ? from->node->index : from->index, to);
}

static void draw_node(Text *text, const Node *node, const char *name) {
    text_printf(text, "%s [label=\"%s", name, prims[node->op.prim].name);
    Prim simple = node->op.region_count == 1 ? graph_binary_prim(node->op.regions[0]) : PRIM_COUNT;
    if (simple != PRIM_COUNT) text_printf(text, " %s", prims[simple].name);
    if (node->op.name) {
        text_add(text, " ");
        add_label_text(text, phrase_of("%s", node->op.name).text);
    }
    for (int i = 0; i < node->result_count && i <= MAX_SHOWN_RESULTS; i++)
        text_printf(text, "\\n%s", i < MAX_SHOWN_RESULTS ? SHAPE_TEXT(&node->results[i].shape) : "...");
    if (node->device != DEVICE_NONE) text_printf(text, "\\non %s", device_name(node->device));
    Phrase metadata = note_phrase(node->note);
    if (*metadata.text) text_add(text, "\\n");
    add_label_text(text, metadata.text);
    text_add(text, "\"];\n");
}

static void draw(Text *text, const Graph *graph, int *graph_count) {
    int id = (*graph_count)++;
    for (int i = 0; i < graph->parameters.count; i++)
        text_printf(text, "g%d_p%d [shape=ellipse, label=\"parameter %d\\n%s\"];\n", id, i, i,
                    SHAPE_TEXT(&graph->parameters.at[i]->shape));
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.at[n];
        Phrase name = phrase_of("g%d_n%d", id, n);
        draw_node(text, node, name.text);
        for (int i = 0; i < node->operand_count; i++) draw_edge(text, id, node->operands[i], name.text);
        for (int r = 0; r < node->op.region_count; r++) {
            if (node->op.region_count == 1 && graph_binary_prim(node->op.regions[r]) != PRIM_COUNT) continue;
            int region_id = *graph_count;
            text_printf(text, "subgraph cluster_%d {\nlabel=\"%s, region %d\";\n", region_id, prims[node->op.prim].name,
                        r);
            draw(text, node->op.regions[r], graph_count);
            text_printf(text, "}\ng%d_results -> %s [style=dashed];\n", region_id, name.text);
        }
    }
    Phrase results = phrase_of("g%d_results", id);
    text_printf(text, "%s [shape=ellipse, label=\"results\"];\n", results.text);
    for (int i = 0; i < graph->results.count; i++) draw_edge(text, id, graph->results.at[i], results.text);
}

void graph_draw(Text *text, const Graph *graph) {
    int graph_count = 0;
    text_add(text, "digraph program {\nnode [shape=box];\n");
    draw(text, graph, &graph_count);
    text_add(text, "}\n");
}

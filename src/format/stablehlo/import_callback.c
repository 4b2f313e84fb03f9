/* JAX's callbacks into Python. The text does not hold their code, so one fails if it is reached. Libraries put them on
 * the error path of a branch, which must cost the other path nothing. */
#include "format/stablehlo/import.h"

tn_value import_python_callback(const Site *site) {
    int count;
    const Shape **shapes = definition_shapes(site->operation->results, &count);
    Values results = {count, shapes ? SCOPE_ARRAY(tn_value, count) : NULL};
    if (!results.at) return value_failed();
    Phrase origin = note_phrase(location_note(site->importer->module, site->operation));
    Text message = {0};
    text_add(&message, site->source->name);
    if (!site->source->is_disassembled)
        text_printf(&message, ":%lld", (long long)source_line(site->source, site->operation->name.at));
    text_printf(&message,
                ": %s%sthe program reached a Python callback, which only JAX can run. Equinox and diffrax report "
                "errors this way; run the same arguments in JAX to see which",
                origin.text, *origin.text ? ": " : "");
    tn_value failure =
        text_ok(&message) ? bind_op(&(Op){.prim = PRIM_FAIL, .name = text_string(&message)}, 0, NULL) : value_failed();
    text_free(&message);
    for (int i = 0; i < count; i++) results.at[i] = op_full(shapes[i], 0);
    return value_object(failure) ? values_list(results) : failure;
}

/* The graph's first effect, if that is a failure which nothing avoids. */
static const Node *certain_failure(const Graph *graph) {
    for (int i = 0; graph->has_effects && i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.at[i];
        if (!op_has_effects(&node->op)) continue;
        return node->op.prim == PRIM_CALL   ? certain_failure(node->op.regions[0])
               : node->op.prim == PRIM_FAIL ? node
                                            : NULL;
    }
    return NULL;
}

static tn_value bind_failure(tn_value args, void *node) {
    return node ? bind_op(&((const Node *)node)->op, 0, NULL) : args;
}

tn_value bind_case_or_check(const Op *op, int count, const tn_value *operands) {
    const Graph *survivor = NULL;
    int survivors = 0;
    for (int i = 0; i < op->region_count; i++)
        if (!certain_failure(op->regions[i])) survivor = op->regions[i], survivors++;
    if (survivors != 1 || op->region_count == 1 || survivor->parameters.count != count - 1)
        return bind_op(op, count, operands);

    Graph **checks = SCOPE_ARRAY(Graph *, op->region_count);
    for (int i = 0; checks && i < op->region_count; i++)
        if (!(checks[i] = stage_closed(NULL, 0, NULL, bind_failure, (void *)certain_failure(op->regions[i]))))
            return value_failed();
    Op check = {.prim = PRIM_CASE, .region_count = op->region_count, .regions = checks};
    return checks && value_object(bind_op(&check, 1, operands)) ? bind_graph(survivor, operands + 1) : value_failed();
}

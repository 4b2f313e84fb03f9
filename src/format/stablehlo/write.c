/* Writes functions, regions and operations. Each value has a number, and is written as % and that number. */
#include "format/stablehlo/write.h"

#include <inttypes.h>
#include <tenon/stablehlo.h>

#include "comm/queue.h"
#include "decompose/decompose.h"
#include "format/stablehlo/sharding.h"
#include "op/function/boundary.h"
#include "op/op.h"
#include "op/region.h"

typedef struct {
    Text *text;
    const char *entry;
    const int *donors;
    int partition_count;             /* what the text says */
    int partitions_needed;           /* the least multiple of each count of tiles met so far */
    bool in_reducer;                 /* or in another region that XLA applies to elements, and does not partition */
    VECTOR(const Graph *) functions; /* retained; the entry is the first */
    Table function_table;
    int value_count, indent;
    int token; /* the value that the next operation on a queue must follow, or NO_TOKEN */
} Writer;

/* A token orders the operations on queues. It goes last in the lists of what holds them: loops, branches and calls. */
enum { NO_TOKEN = -1 };
#define TOKEN_TYPE "!stablehlo.token"

static Text *start_line(Writer *writer) {
    text_printf(writer->text, "\n%*s", 2 * writer->indent, "");
    return writer->text;
}

static void write_values(Text *text, int count, const int *numbers, int token) {
    for (int i = 0; i < count + (token != NO_TOKEN); i++)
        text_printf(text, "%s%%%d", i ? ", " : "", i < count ? numbers[i] : token);
}

/* On the entry's parameters and results. XLA would otherwise pass tiles in and out. */
static const char whole_attribute[] = " {mhlo.sharding = \"{replicated}\"}";

static void write_types(Text *text, int count, Var *const *vars, const char *attributes, bool with_token) {
    text_add(text, "(");
    for (int i = 0; i < count; i++) {
        if (i) text_add(text, ", ");
        write_type(text, &vars[i]->shape);
        text_add(text, attributes);
    }
    if (with_token) text_add(text, count ? ", " TOKEN_TYPE : TOKEN_TYPE);
    text_add(text, ")");
}

/* The others' names start with the entry's, so none can clash with it. */
static void write_function_name(Writer *writer, int index) {
    const char *name = writer->functions.at[index]->name;
    text_add(writer->text, "@\"");
    write_escaped(writer->text, writer->entry);
    if (index) text_printf(writer->text, ".%d%s", index, name ? "." : "");
    if (index && name) write_escaped(writer->text, name);
    text_add(writer->text, "\"");
}

static bool add_function(Writer *writer, const Graph *graph) { return PUSH(writer->functions, graph) && retain(graph); }

/* The graph's place among the functions to write, where equal graphs share one; -1 on failure. */
static int function_index(Writer *writer, const Graph *graph) {
    size_t cursor = 0;
    for (int known; (known = table_next(&writer->function_table, graph->hash, &cursor)) >= 0;)
        if (graph_equal(writer->functions.at[known], graph)) return known;
    int index = writer->functions.count;
    return add_function(writer, graph) && table_add(&writer->function_table, graph->hash, index) ? index : -1;
}

static bool write_nodes(Writer *writer, const Graph *graph, const int *arguments, int *results);

static void write_entry_attributes(Writer *writer, const Graph *entry, int parameter) {
    bool is_partitioned = writer->partition_count > 1;
    if (is_partitioned) text_add(writer->text, whole_attribute);
    for (int i = 0; !is_partitioned && writer->donors && i < entry->results.count; i++)
        if (writer->donors[i] == parameter) text_printf(writer->text, " {tf.aliasing_output = %d : i32}", i);
}

/* Gives numbers to the graph's parameters: the `shared` first from `outer`, and new ones, which it declares. */
static int *declare_parameters(Writer *writer, const Graph *graph, int shared, const int *outer, bool with_token) {
    int *numbers = SCOPE_ARRAY(int, graph->parameters.count);
    text_add(writer->text, "(");
    for (int i = 0; numbers && i < graph->parameters.count; i++) {
        numbers[i] = i < shared ? outer[i] : writer->value_count++;
        if (i < shared) continue;
        text_printf(writer->text, "%s%%%d: ", i > shared ? ", " : "", numbers[i]);
        write_type(writer->text, &graph->parameters.at[i]->shape);
        if (graph == writer->functions.at[0]) write_entry_attributes(writer, graph, i);
    }
    if (with_token)
        text_printf(writer->text, "%s%%%d: " TOKEN_TYPE, graph->parameters.count > shared ? ", " : "",
                    writer->token = writer->value_count++);
    text_add(writer->text, ")");
    return numbers;
}

/* The operations, the return and the closing brace. */
static bool write_body(Writer *writer, const Graph *graph, const int *arguments, const char *dialect, bool with_token) {
    int *results = SCOPE_ARRAY(int, graph->results.count);
    writer->indent++;
    if (!arguments || !results || !write_nodes(writer, graph, arguments, results)) return false;
    text_printf(start_line(writer), "\"%s.return\"(", dialect);
    write_values(writer->text, graph->results.count, results, with_token ? writer->token : NO_TOKEN);
    text_add(writer->text, ") : ");
    write_types(writer->text, graph->results.count, graph->results.at, "", with_token);
    text_add(writer->text, " -> ()");
    writer->indent--;
    text_add(start_line(writer), "}");
    return true;
}

/* The regions use the `shared` values at `outer` directly, in place of their first parameters. */
static bool write_regions(Writer *writer, const Op *op, int shared, const int *outer, int token) {
    bool was_in_reducer = writer->in_reducer;
    writer->in_reducer |= op->prim != PRIM_WHILE && op->prim != PRIM_CASE;
    for (int i = 0; i < op->region_count; i++) {
        const Graph *region = op->regions[i];
        text_add(writer->text, i ? ", {" : " ({");
        text_add(start_line(writer), "^bb0");
        bool is_loop = op->prim == PRIM_WHILE;
        writer->token = token;
        const int *arguments = declare_parameters(writer, region, shared, outer, token != NO_TOKEN && is_loop);
        text_add(writer->text, ":");
        if (!write_body(writer, region, arguments, "stablehlo", token != NO_TOKEN && (i || !is_loop))) return false;
    }
    if (op->region_count) text_add(writer->text, ")");
    writer->in_reducer = was_in_reducer;
    return true;
}

static bool write_callee(Writer *writer, const Graph *graph) {
    int index = function_index(writer, graph);
    if (index < 0) return false;
    text_add(writer->text, " <{callee = ");
    write_function_name(writer, index);
    text_add(writer->text, "}>");
    return true;
}

/* The token that the operation takes, which it makes if there is none yet; or NO_TOKEN. */
static int token_for(Writer *writer, const Op *op) {
    bool takes_one = prim_uses_queue(op->prim);
    if (op->prim == PRIM_WHILE || op->prim == PRIM_CASE || prim_is(op->prim, CALLS_REGION))
        for (int i = 0; i < op->region_count; i++) takes_one |= graph_uses_queues(op->regions[i]);
    if (takes_one && writer->token == NO_TOKEN)
        text_printf(start_line(writer), "%%%d = stablehlo.after_all : " TOKEN_TYPE,
                    writer->token = writer->value_count++);
    return takes_one ? writer->token : NO_TOKEN;
}

static void write_result_types(Text *text, const Node *node, bool gives_token) {
    int result_count = node->result_count + gives_token;
    text_add(text, result_count == 1 ? " -> " : " -> (");
    for (int i = 0; i < node->result_count; i++) {
        if (i) text_add(text, ", ");
        write_type(text, &node->results[i].shape);
    }
    if (gives_token) text_add(text, node->result_count ? ", " TOKEN_TYPE : TOKEN_TYPE);
    if (result_count != 1) text_add(text, ")");
}

static bool write_operation(Writer *writer, const Node *node, const int *operands, int *results) {
    const Op *op = &node->op;
    bool is_call = prim_is(op->prim, CALLS_REGION);
    /* A while's constants and what a case's branches take are no operands in StableHLO. */
    int first = op->prim == PRIM_WHILE ? (int)op->constant_count : 0;
    int count = op->prim == PRIM_CASE ? 1 : node->operand_count - first;
    const int *shared = op->prim == PRIM_CASE ? operands + 1 : operands;

    int token = token_for(writer, op), token_operand = op->prim == PRIM_CASE ? NO_TOKEN : token;
    bool gives_token = token != NO_TOKEN;

    Text *text = start_line(writer);
    for (int i = 0; i < node->result_count; i++) results[i] = writer->value_count++;
    int token_after = gives_token ? writer->value_count++ : writer->token,
        result_count = node->result_count + gives_token;
    write_values(text, node->result_count, results, gives_token ? token_after : NO_TOKEN);
    text_printf(text, "%s\"%s\"(", result_count ? " = " : "", prims[is_call ? PRIM_CALL : op->prim].stablehlo_name);
    write_values(text, count, operands + first, token_operand);
    text_add(text, ")");
    if (prim_is_collective(op->prim) || prim_uses_queue(op->prim)) write_collective_attributes(text, op);
    else write_attributes(text, node);
    if (is_call ? !write_callee(writer, op->regions[0])
                : !write_regions(writer, op, node->operand_count - count, shared, token))
        return false;
    writer->token = token_after;
    text_add(text, " : ");
    write_types(text, count, node->operands + first, "", token_operand != NO_TOKEN);
    write_result_types(text, node, gives_token);
    write_location(text, node->note);
    return true;
}

/* No primitive stands for stablehlo.rng, so this cannot be a lowering. */
static int write_random_seed(Writer *writer) {
    int first = writer->value_count;
    writer->value_count += 4;
    text_printf(start_line(writer), "%%%d = stablehlo.constant dense<0> : tensor<ui32>", first);
    text_printf(start_line(writer), "%%%d = stablehlo.constant dense<4294967295> : tensor<ui32>", first + 1);
    text_printf(start_line(writer), "%%%d = stablehlo.constant dense<2> : tensor<1xi64>", first + 2);
    text_printf(start_line(writer),
                "%%%d = stablehlo.rng %%%d, %%%d, %%%d, distribution = UNIFORM : "
                "(tensor<ui32>, tensor<ui32>, tensor<1xi64>) -> tensor<2xui32>",
                first + 3, first, first + 1, first + 2);
    return first + 3;
}

static tn_value bind_lowering(const Node *node, const tn_value *operands, void *data) {
    (void)data;
    return lowering_for(node)(node, operands);
}

static bool write_lowered(Writer *writer, const Node *node, const int *operands, int *results) {
    /* The parts get the node's metadata, and only its results get its sharding. */
    const Note *note = node->note;
    if (note_is_sharded(note) && !(note = (const Note *)value_object(value_take(note_without_sharding(note)))))
        return false;
    const Note *outer = note_switch(note);
    const Graph *lowered = decomposed_graph(node, bind_lowering, NULL);
    note_switch(outer);
    return lowered && write_nodes(writer, lowered, operands, results);
}

static tn_value bind_fallback(const Node *node, const tn_value *operands, void *data) {
    (void)data;
    return fallback_for(node)(node, operands);
}

/* Any XLA runs the decomposition, and our reader takes the composite for the primitive that it names. */
static bool write_composite(Writer *writer, const Node *node, const int *operands, int *results) {
    const Note *outer = note_switch(NULL);
    const Graph *decomposition = decomposed_graph(node, bind_fallback, NULL);
    note_switch(outer);
    int index = decomposition ? function_index(writer, decomposition) : -1;
    if (index < 0) return false;
    Text *text = start_line(writer);
    for (int i = 0; i < node->result_count; i++) results[i] = writer->value_count++;
    write_values(text, node->result_count, results, NO_TOKEN);
    text_add(text, " = \"stablehlo.composite\"(");
    write_values(text, node->operand_count, operands, NO_TOKEN);
    text_printf(text, ") <{name = \"%s\", decomposition = ", prims[node->op.prim].stablehlo_name);
    write_function_name(writer, index);
    for (int i = 0; i < op_attribute_count(&node->op); i++)
        text_printf(text, "%s%s = %" PRId64 " : i64", i ? ", " : ", composite_attributes = {",
                    op_attribute(&node->op, i)->name, *op_number(&node->op, i));
    text_add(text, op_attribute_count(&node->op) ? "}}> : " : "}> : ");
    write_types(text, node->operand_count, node->operands, "", false);
    write_result_types(text, node, false);
    write_location(text, node->note);
    return true;
}

static bool make_room_for_tiles(Writer *writer, int tile_count) {
    int before = writer->partitions_needed;
    while (writer->partitions_needed % tile_count) writer->partitions_needed += before;
    return writer->partitions_needed <= TN_MAX_DEVICES ||
           fail(TN_ERROR_UNSUPPORTED,
                "one function has shardings of %d and of %d tiles, which need more than %d devices", before, tile_count,
                TN_MAX_DEVICES);
}

/* Passes the value through XLA's marker, which unlike an attribute survives the decomposing of its operation. */
static bool write_sharded(Writer *writer, const Sharding *sharding, const Shape *shape, int *number) {
    if (writer->in_reducer || !shape->rank || !shape_count(shape) ||
        !(sharding->is_replicated || sharding->rank == shape->rank))
        return true;
    Text *text = start_line(writer);
    text_printf(text, "%%%d = stablehlo.custom_call @Sharding(%%%d) {mhlo.sharding = \"", writer->value_count, *number);
    *number = writer->value_count++;
    write_sharding(text, sharding, writer->partition_count);
    text_add(text, "\"} : (");
    write_type(text, shape);
    text_add(text, ") -> ");
    write_type(text, shape);
    return make_room_for_tiles(writer, sharding_tile_count(sharding));
}

/* StableHLO cannot fail. Its weak integers are i32, as JAX's are, and so overflow as i32 does. */
static bool can_skip_check(const Op *op) {
    return op->dtype == TN_I32 ||
           fail(TN_ERROR_UNSUPPORTED,
                "StableHLO cannot check that a weak integer fits %s; use tn_convert to choose its type",
                dtypes[op->dtype].name);
}

/* `numbers` is by variable. A node's results have consecutive ids. */
static bool write_node(Writer *writer, const Node *node, int *numbers) {
    int *operands = SCOPE_ARRAY(int, node->operand_count);
    int *results = numbers + (node->result_count ? node->results->id : 0);
    if (!operands) return false;
    for (int i = 0; i < node->operand_count; i++) operands[i] = numbers[node->operands[i]->id];
    bool written = true;
    if (node->op.prim == PRIM_CHECK_RANGE) return can_skip_check(&node->op);
    if (node->op.hook && node->op.hook->starts_replicas)
        return fail(TN_ERROR_UNSUPPORTED, "StableHLO cannot start replicas, as tn_replicate and a program from "
                                          "shard_map do; write the function that each replica runs");
    if (node->op.prim == PRIM_RANDOM_SEED) *results = write_random_seed(writer);
    else if (fallback_for(node)) written = write_composite(writer, node, operands, results);
    else written = (lowering_for(node) ? write_lowered : write_operation)(writer, node, operands, results);
    if (!written) return false;
    for (int i = 0; node->note && i < node->result_count; i++)
        if (!write_sharded(writer, &node->note->sharding, &node->results[i].shape, &results[i])) return false;
    return true;
}

static bool write_nodes(Writer *writer, const Graph *graph, const int *arguments, int *results) {
    int *numbers = SCOPE_ARRAY(int, graph->var_count);
    bool written = numbers != NULL;
    for (int i = 0; written && i < graph->parameters.count; i++) numbers[i] = arguments[i];
    for (int i = 0; written && i < graph->nodes.count; i++) {
        tn_scope scope = tn_open();
        written = write_node(writer, graph->nodes.at[i], numbers) && text_ok(writer->text);
        tn_close(scope);
    }
    for (int i = 0; written && i < graph->results.count; i++) results[i] = numbers[graph->results.at[i]->id];
    return written;
}

static bool write_function(Writer *writer, int index) {
    const Graph *graph = writer->functions.at[index];
    tn_scope scope = tn_open();
    writer->value_count = 0;
    writer->token = NO_TOKEN;
    bool with_token = index && graph_uses_queues(graph);
    text_add(start_line(writer), index ? "func.func private " : "func.func public ");
    write_function_name(writer, index);
    const int *arguments = declare_parameters(writer, graph, 0, NULL, with_token);
    text_add(writer->text, " -> ");
    write_types(writer->text, graph->results.count, graph->results.at,
                !index && writer->partition_count > 1 ? whole_attribute : "", with_token);
    text_add(writer->text, " {");
    bool written = write_body(writer, graph, arguments, "func", with_token);
    tn_close(scope);
    return written;
}

static int write_module(Writer writer, const Graph *graph) {
    Text *text = writer.text;
    text_add(text, "module @tenon ");
    if (writer.partition_count > 1)
        text_printf(text, "attributes {mhlo.num_partitions = %d : i32} ", writer.partition_count);
    text_add(text, "{");
    bool written = add_function(&writer, graph);
    for (int i = 0; written && i < writer.functions.count; i++) written = write_function(&writer, i);
    text_add(text, "\n}\n");
    for (int i = 0; i < writer.functions.count; i++) release(writer.functions.at[i]);
    memory_free(writer.functions.at);
    table_free(&writer.function_table);
    return written && text_ok(text) ? writer.partitions_needed : 0;
}

int stablehlo_write(Text *text, const Graph *graph, const char *entry, const int *donors) {
    size_t start = text->length;
    Writer writer = {text, entry, donors, .partition_count = 1, .partitions_needed = 1, .indent = 1};
    writer.partition_count = write_module(writer, graph);
    if (writer.partition_count <= 1) return writer.partition_count;
    /* Each sharding is spelt for the number of partitions, which is known only now. */
    text->length = start;
    return write_module(writer, graph);
}

static tn_value replay_flat(tn_value parameters, void *staged) { return tn_leaves(region_replay(staged, parameters)); }

/* The function on flat lists, in the types that users see, with what it reaches as constants. */
static const Graph *trace_flat(tn_function function, tn_value args) {
    Staged *staged = stage_for_export("tn_stablehlo_text", function, args);
    if (!staged || !staged->captures->count) return staged ? staged->graph : NULL;
    int count = tree_leaf_count(staged->arguments);
    const Shape **shapes = SCOPE_ARRAY(const Shape *, count);
    for (int i = 0; shapes && i < count; i++) shapes[i] = &staged->graph->parameters.at[i]->shape;
    return shapes ? stage_closed(NULL, count, shapes, replay_flat, staged) : NULL;
}

tn_value tn_stablehlo_text_with(tn_function function, tn_value args, const tn_stablehlo_options *given) {
    tn_stablehlo_options options;
    if (!options_read("tn_stablehlo_text", &options, sizeof options, given)) return value_failed();
    tn_scope scope = tn_open();
    const Graph *graph = trace_flat(function, args);
    Text text = {0};
    if (graph && stablehlo_write(&text, graph, options.entry && *options.entry ? options.entry : "main", NULL))
        return tn_close_with(scope, value_from_text(&text));
    text_free(&text);
    return tn_close_with(scope, value_failed());
}

tn_value tn_stablehlo_text(tn_function function, tn_value args) { return tn_stablehlo_text_with(function, args, NULL); }

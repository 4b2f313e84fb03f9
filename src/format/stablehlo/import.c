/* Walks functions and regions: finds each operation's rule, and checks what it gives against the declared types. */
#include "format/stablehlo/import.h"

#include "format/stablehlo/sharding.h"

#include <tenon/tensor.h>

/* Calls multiply, so a short text can stand for more operations than fit in memory. */
enum { MAX_EXPANDED_OPERATIONS = 4000000, MAX_INLINED_OPERATIONS = 200000 };
/* So do tuples, and the values that each of many regions captures. */
enum { MAX_EXTRA_VALUES = 200000 };

bool count_values(Importer *importer, int64_t count, const char *at) {
    Source *source = &importer->module->source;
    importer->value_count += count;
    return importer->value_count <= min_of(source->length / 4 + MAX_EXTRA_VALUES, INT32_MAX / 2) ||
           source_fail(source, at, TN_ERROR_UNSUPPORTED,
                       "with its tuples and regions expanded, a program can have %d operands, results and parameters, "
                       "and one more for every four bytes of its text",
                       MAX_EXTRA_VALUES);
}

static const Type **list_leaf_types(const Type *type, const Type **leaves) {
    if (type->dtype) *leaves++ = type;
    for (const Type *member = type->members; member; member = member->next) leaves = list_leaf_types(member, leaves);
    return leaves;
}

const Shape **definition_shapes(const Definition *definitions, int *count) {
    *count = 0;
    for (const Definition *each = definitions; each; each = each->next) *count += each->type->leaf_count;
    const Type **leaves = SCOPE_ARRAY(const Type *, *count), **end = leaves;
    const Shape **pointers = SCOPE_ARRAY(const Shape *, *count);
    Shape *shapes = SCOPE_ARRAY(Shape, *count);
    if (!leaves || !pointers || !shapes) return NULL;
    for (const Definition *each = definitions; each; each = each->next) end = list_leaf_types(each->type, end);
    for (int i = 0; leaves + i < end; i++) {
        shapes[i] = type_shape(leaves[i]);
        pointers[i] = &shapes[i];
    }
    return pointers;
}

/* Checks values against declared types, one type after another. */
typedef struct {
    Source *source;
    Span owner;
    const char *role;
    Values values;
    int checked;
} TypeCheck;

static void check_type(TypeCheck *check, const Type *type) {
    for (const Type *member = type->members; member; member = member->next) check_type(check, member);
    if (!type->dtype || check->checked++ >= check->values.count) return;
    const Shape *actual = value_shape(check->role, check->values.at[check->checked - 1]);
    if (!actual) {
        source_adopt_failure(check->source, check->owner.at);
    } else if (actual->dtype != type->dtype || !ints_equal(shape_dims(actual), type->dims)) {
        Shape declared = type_shape(type);
        source_fail(check->source, check->owner.at, TN_ERROR_FORMAT, "%.*s: %s %d is %s, but is declared as %s",
                    SPAN_TEXT(check->owner), check->role, check->checked - 1, SHAPE_TEXT(actual),
                    SHAPE_TEXT(&declared));
    }
}

/* Checks the list of types, which ends the check. */
static bool check_types(TypeCheck *check, const Type *types) {
    for (; types; types = types->next) check_type(check, types);
    if (check->checked != check->values.count)
        source_fail(check->source, check->owner.at, TN_ERROR_FORMAT, "%.*s: there are %d %ss, but types for %d",
                    SPAN_TEXT(check->owner), check->values.count, check->role, check->checked);
    return !check->source->failed;
}

static void assign(Definition *definitions, const tn_value *values) {
    for (Definition *each = definitions; each; each = each->next) {
        each->values = (Values){each->type->leaf_count, (tn_value *)values};
        values += each->type->leaf_count;
    }
}

/* A splat is broadcast at each use, so that every region has its own to fuse. */
static Values operand_values(Importer *importer, const Operation *operation) {
    Source *source = &importer->module->source;
    int64_t count = 0;
    for (int i = 0; i < operation->operand_count; i++) count += operation->operands[i]->values.count;
    Values values = {0, count_values(importer, count, operation->name.at) ? SCOPE_ARRAY(tn_value, count) : NULL};
    for (int i = 0; values.at && i < operation->operand_count; i++) {
        const Definition *operand = operation->operands[i];
        for (int leaf = 0; leaf < operand->values.count; leaf++) {
            tn_value value = operand->values.at[leaf];
            bool is_splat = operand->is_constant && tn_rank(value) == 0;
            values.at[values.count++] = is_splat ? op_fill(value, operand->type->dims) : value;
        }
    }
    if (!values.at) source_adopt_failure(source, operation->name.at);
    else if (operation->operand_types)
        check_types(&(TypeCheck){source, operation->name, "operand", values}, operation->operand_types);
    return values;
}

static void import_constant(const Site *site) {
    Scanner value = site_named_or_positional(site, "value", 0);
    Definition *result = site->operation->results;
    tn_value *literal = SOURCE_ARRAY(site->source, tn_value, 1);
    const Type *type = NULL;
    if (literal) *literal = scan_dense(&value, &type);
    if (site->source->failed || !result || !type) return;
    if (result->next || result->type->dtype != type->dtype || !ints_equal(result->type->dims, type->dims))
        site_refuse(site, TN_ERROR_FORMAT, "the value's type differs from the result's");
    result->values = (Values){1, literal};
    result->is_constant = true;
}

static bool asks_for_accuracy(const Site *site) {
    Scanner mode = attribute_find(site->source, attribute_entries(site_attribute(site, "result_accuracy")), "mode");
    return mode.at && !span_is(attribute_word(mode), "DEFAULT");
}

/* The most accurate way is to round what the widest type gives. */
static tn_value import_elementwise(const Site *site) {
    if (site->count != 1 || !asks_for_accuracy(site)) return site_bind(site, &(Op){.prim = site->prim});
    tn_dtype dtype = tn_dtype_of(site->operands[0]);
    tn_value wide = op_convert(site->operands[0], dtype_is(dtype, CLASS_COMPLEX) ? TN_C128 : TN_F64);
    return op_convert(op_unary(site->prim, wide), dtype);
}

/* chlo.broadcast_add and its like are their StableHLO operations, once the operands are broadcast. */
static void broadcast_operands(const Site *site) {
    tn_ints dims = site_result(site, 0)->dims, given = site_ints(site, "broadcast_dimensions", ints_zeros(0));
    for (int i = 0; i < site->count; i++) {
        int rank = tn_rank(site->operands[i]), missing = (int)max_of(dims.count - rank, 0);
        tn_ints axes = missing && given.count ? given : ints_range(missing, (int)max_of(rank, 0));
        site->operands[i] = op_broadcast(site->operands[i], dims, axes);
    }
}

/* Whether `full` is some dialect's name for the operation. */
static bool has_bare_name(const char *full, Span bare) { return span_is(bare, strchr(full, '.') + 1); }

static ImportRow find_row(Span name) {
    if (!span_strip(&name, "stablehlo.") && !span_strip(&name, "chlo.") && !span_strip(&name, "sdy."))
        if (!span_strip(&name, "func.") && !span_is(name, "call")) return (ImportRow){0};
    for (Prim prim = 0; prim < PRIM_EQ; prim++)
        if (has_bare_name(prims[prim].stablehlo_name, name))
            return (ImportRow){"", import_elementwise, prims[prim].arity, 0, prim};
    const ImportRow *tables[] = {tensor_rows, contraction_rows, region_rows, collective_rows};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const ImportRow *row = tables[i]; row->name; row++)
            if (span_is(name, row->name)) return *row;
    return (ImportRow){0};
}

static tn_value refuse_unknown(const Site *site) {
    Span name = site->operation->name;
    const char *advice = "Tenon does not know this operation; docs/stablehlo.md lists those that it reads";
    if (span_strip(&name, "stablehlo.dynamic_") || span_is(name, "stablehlo.real_dynamic_slice") ||
        span_is(name, "stablehlo.set_dimension_size") || span_strip(&name, "shape."))
        advice = "dynamic shapes are not supported; export the function once for each shape that you need";
    else if (span_strip(&name, "stablehlo.uniform_"))
        advice = "quantised types are not supported; export the model with float or integer tensors";
    else if (span_is(name, "chlo.ragged_dot")) advice = "lower the function for the CPU, where JAX spells this out";
    else if (site->source->is_disassembled && span_strip(&name, "vhlo."))
        advice = "this version of the operation is not read; serialise the module for StableHLO 1.27 or older";
    else if (span_strip(&name, "vhlo.") || span_strip(&name, "mhlo."))
        advice = "only the stablehlo and chlo dialects are read; print the module with mlir_module() or as_text()";
    return site_refuse(site, TN_ERROR_UNSUPPORTED, "%s", advice);
}

/* Applies the rule for `name`, which need not be the operation's own. */
static tn_value apply_rule(Site site, Span name) {
    ImportRow row = find_row(name);
    Span bare = name;
    if (!row.rule && span_strip(&bare, "chlo.broadcast_") && bare.length < 32) {
        char plain[48] = "chlo.";
        row = find_row((Span){strncat(plain, bare.at, bare.length), strlen("chlo.") + bare.length});
        broadcast_operands(&site);
    }
    if (!row.rule) return refuse_unknown(&site);
    if (row.operand_count != ANY_COUNT && site.count != row.operand_count)
        return site_refuse(&site, TN_ERROR_FORMAT, "it takes %d operands, not %d", row.operand_count, site.count);
    if (row.region_count != ANY_COUNT && site.operation->region_count != row.region_count)
        return site_refuse(&site, TN_ERROR_FORMAT, "it takes %d regions, not %d", row.region_count,
                           site.operation->region_count);
    site.prim = row.prim;
    return row.rule(&site);
}

static void define_results(const Site *site, tn_value result) {
    const Operation *operation = site->operation;
    TypeCheck check = {site->source, operation->name, "result", values_of_leaves(result)};
    if (!check.values.at) source_adopt_failure(site->source, operation->name.at);
    if (!check.values.at || !count_values(site->importer, check.values.count, operation->name.at) ||
        !operation->results)
        return;
    for (const Definition *each = operation->results; each; each = each->next) check_type(&check, each->type);
    if (check_types(&check, NULL)) assign(operation->results, check.values.at);
}

static void import_operation(Importer *importer, const Operation *operation) {
    Source *source = &importer->module->source;
    Site site = {importer, source, operation, .attributes = operation->attributes};
    if (span_choice(operation->name, "stablehlo.constant chlo.constant sdy.constant") >= 0) {
        import_constant(&site);
        return;
    }
    const Note *outer = note_switch(sharded_note(source, operation, location_note(importer->module, operation)));
    Values operands = operand_values(importer, operation);
    site.count = operands.count;
    site.operands = operands.at;
    tn_value result = source->failed ? (tn_value){0} : apply_rule(site, operation->name);
    if (!source->failed) define_results(&site, result);
    note_switch(outer);
    importer->function->size++;
}

tn_value import_region(Importer *importer, const Region *region, const tn_value *arguments) {
    Source *source = &importer->module->source;
    const Operation *operation = region->operations;
    if (++importer->depth >= TN_MAX_NESTING)
        source_fail(source, operation->name.at, TN_ERROR_UNSUPPORTED, "regions and calls must nest less than %d deep",
                    TN_MAX_NESTING);
    assign(region->parameters, arguments);
    for (; operation->next && !source->failed; operation = operation->next) import_operation(importer, operation);
    importer->depth--;
    tn_value results = source->failed ? (tn_value){0} : values_list(operand_values(importer, operation));
    if (!source->failed) return results;
    failure_restore(&source->failure);
    return value_failed();
}

static tn_value import_body(tn_value args, void *data) {
    Importer *importer = data;
    const FunctionSyntax *function = importer->function;
    Values arguments = values_of("function", args);
    Definition *first = function->body->parameters;
    if (function->takes_platform && importer->platform >= 0 && arguments.count && first->type->dtype) {
        arguments.at[0] = op_integer(first->type->dtype, importer->platform);
        first->is_constant = true;
    }
    tn_value results = arguments.at ? import_region(importer, function->body, arguments.at) : value_failed();
    TypeCheck check = {&importer->module->source, function->name, "result", values_of("function", results)};
    if (!check.values.at) return value_failed();
    check_types(&check, function->result_types);
    return results;
}

static void build_function(Importer *importer, FunctionSyntax *function) {
    Source *source = &importer->module->source;
    Importer caller = *importer;
    importer->function = function;
    importer->inlines_calls = false;
    function->in_progress = true;
    Trace *trace = trace_switch(NULL);
    Surroundings outer = surroundings_switch((Surroundings){0});
    tn_scope scope = tn_open();

    int count;
    const Shape **shapes = definition_shapes(function->body->parameters, &count);
    const char *name = span_unescape(source, function->name);
    function->graph = shapes && name ? retain(stage_closed(name, count, shapes, import_body, importer)) : NULL;
    if (!function->graph) source_adopt_failure(source, function->name.at);

    tn_close(scope);
    surroundings_switch(outer);
    trace_switch(trace);
    function->in_progress = false;
    importer->function = caller.function;
    importer->inlines_calls = caller.inlines_calls;
}

Graph *import_function(Importer *importer, Span name, const char *at) {
    Source *source = &importer->module->source;
    FunctionSyntax *function = symbols_find(&importer->module->functions, name);
    if (!function || !function->body)
        source_fail(source, at, TN_ERROR_FORMAT, "the module does not define the function @%.*s", SPAN_TEXT(name));
    else if (function->in_progress)
        source_fail(source, at, TN_ERROR_UNSUPPORTED, "@%.*s calls itself; write the recursion as a while loop",
                    SPAN_TEXT(name));
    else if (!function->graph && !source->failed) build_function(importer, function);
    if (source->failed || !function) return NULL;
    if (!importer->function) return function->graph;
    importer->function->size += function->size;
    if (importer->inlines_calls) importer->inlined_count += function->size;
    if (importer->function->size > MAX_EXPANDED_OPERATIONS || importer->inlined_count > MAX_INLINED_OPERATIONS)
        source_fail(source, at, TN_ERROR_UNSUPPORTED,
                    "with its calls expanded, a program can have %d operations, and %d in regions over scalars",
                    MAX_EXPANDED_OPERATIONS, MAX_INLINED_OPERATIONS);
    return source->failed ? NULL : function->graph;
}

static tn_value bind_inlining(const Node *node, const tn_value *operands, void *data) {
    if (node->op.prim == PRIM_CALL) return bind_graph_with(node->op.regions[0], operands, bind_inlining, data);
    return bind_op(&node->op, node->operand_count, operands);
}

static tn_value import_call_of(const Site *site, Span name) {
    Graph *graph = import_function(site->importer, name, site->operation->name.at);
    if (!graph) return (tn_value){0};
    /* Binding checks the operands. If the call is then inlined, its node goes unused. */
    tn_value results = site_bind(site, &(Op){.prim = PRIM_CALL, .region_count = 1, .regions = &graph});
    if (!site->importer->inlines_calls || graph->has_effects || !value_object(results)) return results;
    return bind_graph_with(graph, site->operands, bind_inlining, NULL);
}

tn_value import_call(const Site *site) {
    return import_call_of(site, attribute_word(site_named_or_positional(site, "callee", 0)));
}

/* An operation that was written as a composite is taken for itself, since we compute it better than its decomposition
 * does. */
tn_value import_composite(const Site *site) {
    Span name = attribute_word(site_named_or_positional(site, "name", 0));
    Site inner = *site;
    inner.attributes = attribute_entries(site_attribute(site, "composite_attributes"));
    for (Prim prim = PRIM_TRIDIAGONAL_SOLVE; prim <= PRIM_SVD; prim++) {
        if (!span_is(name, prims[prim].stablehlo_name)) continue;
        Op op = {.prim = prim};
        for (int i = 0; i < op_attribute_count(&op); i++)
            *op_number(&op, i) = site_integer(&inner, op_attribute(&op, i)->name, 0);
        return site_bind(site, &op);
    }
    ImportRow row = find_row(name);
    bool is_known = row.rule == import_elementwise || (row.rule && row.prim == PRIM_TOP_K);
    if (!is_known || row.operand_count != site->count)
        return import_call_of(site, attribute_word(site_required(site, "decomposition")));
    return apply_rule(inner, name);
}

/* The rules for operations with regions. In StableHLO a region sees the values around it, while ours are closed: what
 * it uses from outside becomes a leading parameter, and constants are bound again inside. */
#include <tenon/tensor.h>

#include "format/stablehlo/import.h"
#include "format/stablehlo/scatter.h"
#include "op/tensor/window.h"
#include "transform/lists.h"

/* The definitions from outside an operation that its regions use, constants apart. */
typedef struct {
    Definition **definitions;
    int count, leaf_count;
} Captures;

/* With no array to fill, only counts. */
static void collect_captures(const Operation *operation, int depth, int mark, Captures *captures) {
    for (const Region *region = operation->regions; region; region = region->next) {
        for (const Operation *inner = region->operations; inner; inner = inner->next) {
            for (int i = 0; i < inner->operand_count; i++) {
                Definition *used = inner->operands[i];
                if (used->depth > depth || used->is_constant || used->mark == mark) continue;
                used->mark = mark;
                if (captures->definitions) captures->definitions[captures->count] = used;
                captures->count++;
                captures->leaf_count += used->values.count;
            }
            collect_captures(inner, depth, mark, captures);
        }
    }
}

static Captures captures_of(const Site *site) {
    Captures counted = {0};
    collect_captures(site->operation, site->operation->depth, ++site->importer->mark, &counted);
    Captures captures = {SOURCE_ARRAY(site->source, Definition *, counted.count)};
    if (captures.definitions)
        collect_captures(site->operation, site->operation->depth, ++site->importer->mark, &captures);
    return captures;
}

typedef struct {
    const Site *site;
    const Region *region;
    Captures captures;
    bool over_scalars;
    tn_dtype carried_as; /* if set, the graph's parameters have this type, and are converted to the declared ones */
    const Shape **declared;
} RegionPlan;

/* Exchanges the captured definitions' values with those at `others`. */
static void swap_captures(const Captures *captures, tn_value *others) {
    for (int i = 0; i < captures->count; i++) {
        Values values = captures->definitions[i]->values;
        for (int leaf = 0; leaf < values.count; leaf++, others++) {
            tn_value outer = values.at[leaf];
            values.at[leaf] = *others;
            *others = outer;
        }
    }
}

static tn_value bind_region(tn_value args, void *data) {
    const RegionPlan *plan = data;
    Importer *importer = plan->site->importer;
    Values parameters = values_of("region", args);
    if (!parameters.at) return value_failed();
    for (int i = 0; plan->carried_as && i < parameters.count; i++)
        parameters.at[i] = op_convert(parameters.at[i], plan->declared[i]->dtype);
    bool inlined = importer->inlines_calls;
    importer->inlines_calls |= plan->over_scalars;
    swap_captures(&plan->captures, parameters.at);
    tn_value results = import_region(importer, plan->region, parameters.at + plan->captures.leaf_count);
    swap_captures(&plan->captures, parameters.at);
    importer->inlines_calls = inlined;
    return results;
}

/* `captured` has the captures' values. The graph belongs to the innermost scope. */
static Graph *build_region(RegionPlan plan, const tn_value *captured) {
    int count, leading = plan.captures.leaf_count;
    plan.declared = definition_shapes(plan.region->parameters, &count);
    const Shape **shapes = SCOPE_ARRAY(const Shape *, leading + count), carried = {.dtype = plan.carried_as};
    bool ready = plan.declared && shapes && !plan.site->source->failed &&
                 count_values(plan.site->importer, leading + count, plan.site->operation->name.at);
    for (int i = 0; ready && i < leading; i++) ready = (shapes[i] = value_shape("region", captured[i])) != NULL;
    for (int i = 0; ready && i < count; i++) shapes[leading + i] = plan.carried_as ? &carried : plan.declared[i];
    Graph *graph = ready ? stage_closed(NULL, leading + count, shapes, bind_region, &plan) : NULL;
    if (!graph && ready && failure_last()->status == TN_ERROR_TRACE)
        site_refuse(plan.site, TN_ERROR_UNSUPPORTED,
                    "its region uses a value from outside that is not constant; make that value an operand");
    if (!graph) source_adopt_failure(plan.site->source, plan.site->operation->name.at);
    return graph;
}

static void list_captured(const Captures *captures, tn_value *values) {
    for (int i = 0; i < captures->count; i++)
        for (int leaf = 0; leaf < captures->definitions[i]->values.count; leaf++)
            *values++ = captures->definitions[i]->values.at[leaf];
}

/* Binds `op` with all the site's regions, to the first `before` operands, the captures and then the other operands. */
static tn_value bind_with_captures(const Site *site, Op op, int before) {
    Captures captures = captures_of(site);
    int count = site->count + captures.leaf_count;
    tn_value *operands = SCOPE_ARRAY(tn_value, count);
    Graph **regions = SCOPE_ARRAY(Graph *, site->operation->region_count);
    if (!operands || !regions) return value_failed();
    for (int i = 0; i < site->count; i++) operands[i < before ? i : i + captures.leaf_count] = site->operands[i];
    list_captured(&captures, operands + before);
    for (const Region *region = site->operation->regions; region; region = region->next)
        if (!(regions[op.region_count++] =
                  build_region((RegionPlan){site, region, captures, op.prim == PRIM_MAP}, operands + before)))
            return (tn_value){0};
    if (op.prim != PRIM_CASE) op.constant_count = captures.leaf_count;
    op.regions = regions;
    return (op.prim == PRIM_CASE ? bind_case_or_check : bind_op)(&op, count, operands);
}

static tn_value import_while_or_map(const Site *site) { return bind_with_captures(site, (Op){.prim = site->prim}, 0); }

/* With a constant index only one branch is read, since the others may be for other platforms. */
static tn_value import_case(const Site *site) {
    const Region *branch = site->operation->regions;
    double index;
    if (!branch || tn_dtype_of(site->operands[0]) != TN_I32 || tn_rank(site->operands[0]) != 0 ||
        !known_constant(site->operands[0], &index))
        return bind_with_captures(site, (Op){.prim = PRIM_CASE}, 1);
    for (int i = 0; branch->next && i != (int)index; i++) branch = branch->next;
    if (branch->parameters) return site_refuse(site, TN_ERROR_FORMAT, "a branch takes no parameters");
    return import_region(site->importer, branch, NULL);
}

static tn_value import_if(const Site *site) {
    if (tn_dtype_of(site->operands[0]) != TN_BOOL)
        return site_refuse(site, TN_ERROR_FORMAT, "the predicate must be i1");
    site->operands[0] = op_convert(op_unary(PRIM_NOT, site->operands[0]), TN_I32);
    return import_case(site);
}

/* chlo.scan lists its carries last, among operands and results, where our scan has them after the captures. */
typedef struct {
    const Graph *body;
    int capture_count, carry_count;
} ScanBody;

/* With the last `count` values moved to position `first`. */
static Values move_last(Values values, int count, int first) {
    Values moved = {values.count, values.at ? SCOPE_ARRAY(tn_value, values.count) : NULL};
    for (int i = 0; moved.at && i < values.count; i++)
        moved.at[i] = values.at[i < first ? i : i < first + count ? values.count - count + i - first : i - count];
    return moved;
}

static tn_value bind_scan_body(tn_value args, void *data) {
    const ScanBody *scan = data;
    Values parameters = values_of("scan", args);
    parameters = move_last(parameters, parameters.count - scan->capture_count - scan->carry_count, scan->capture_count);
    Values results = values_of("scan", parameters.at ? bind_graph(scan->body, parameters.at) : value_failed());
    return values_list(move_last(results, scan->carry_count, 0));
}

static tn_value import_scan(const Site *site) {
    Captures captures = captures_of(site);
    int first = captures.leaf_count, axis = (int)attribute_integer(site_required(site, "dimension"), 0), inputs = 0;
    Values operands = {first + site->count, SCOPE_ARRAY(tn_value, first + site->count)};
    const Shape **shapes = SCOPE_ARRAY(const Shape *, operands.count);
    if (!operands.at || !shapes) return value_failed();
    list_captured(&captures, operands.at);
    const Graph *body = build_region((RegionPlan){site, site->operation->regions, captures}, operands.at);
    if (!body) return (tn_value){0};
    if (body->parameters.count != operands.count)
        return site_refuse(site, TN_ERROR_FORMAT, "its region needs a parameter for each operand");
    /* The region sees an input without the scanned axis. */
    while (inputs < site->count && tn_rank(site->operands[inputs]) > body->parameters.at[first + inputs]->shape.rank)
        if (axis < 0 || axis >= tn_rank(site->operands[inputs++]))
            return site_refuse(site, TN_ERROR_FORMAT, "an input has no such axis");
    int carries = site->count - inputs, outputs = body->results.count - carries;
    if (!inputs || outputs < 0)
        return site_refuse(site, TN_ERROR_FORMAT, "it needs an input, and a result for each carry");

    for (int i = 0; i < site->count; i++)
        operands.at[first + i] = i < inputs ? op_move_axis(site->operands[i], axis, 0) : site->operands[i];
    operands = move_last(operands, carries, first);
    for (int i = 0; i < operands.count; i++)
        shapes[i] = &body->parameters.at[i < first ? i : i < first + carries ? i + inputs : i - carries]->shape;
    Graph *region = stage_closed(NULL, operands.count, shapes, bind_scan_body, &(ScanBody){body, first, carries});
    if (!region || !operands.at) return value_failed();
    Op op = {.prim = PRIM_SCAN,
             .region_count = 1,
             .regions = &region,
             .scan = {first, carries, tn_dim(site->operands[0], axis), site_integer(site, "is_reverse", false)}};
    Values results = move_last(bind_all(&op, operands.count, operands.at), outputs, 0);
    for (int i = 0; results.at && i < outputs; i++) {
        if (axis >= tn_rank(results.at[i])) return site_refuse(site, TN_ERROR_FORMAT, "an output has no such axis");
        results.at[i] = op_move_axis(results.at[i], 0, axis);
    }
    return values_list(results);
}

Graph *import_scalar_region(const Site *site, const Region *region, tn_dtype carried_as) {
    return build_region((RegionPlan){site, region, .over_scalars = true, .carried_as = carried_as}, NULL);
}

/* A reducer may work in wider types than its operands. Converts the `count` operands from each of two places. */
static void promote_operands(const Site *site, const Graph *reducer, int count, int second) {
    for (int i = 0; reducer && i < count && i < reducer->parameters.count; i++) {
        tn_dtype dtype = reducer->parameters.at[i]->shape.dtype;
        site->operands[i] = op_convert(site->operands[i], dtype);
        site->operands[second + i] = op_convert(site->operands[second + i], dtype);
    }
}

/* The region that `applies stablehlo.add` stands for. */
static Graph *applied_region(const Site *site) {
    Span name = attribute_word(site_required(site, "applies"));
    Prim prim = PRIM_ADD;
    while (prim < PRIM_EQ && !span_is(name, prims[prim].stablehlo_name)) prim++;
    if (prim == PRIM_EQ || prims[prim].arity != 2)
        site_refuse(site, TN_ERROR_FORMAT, "%.*s is no binary operation", SPAN_TEXT(name));
    Graph *region = site->source->failed ? NULL : op_binary_region(prim, site_result(site, 0)->dtype);
    if (!region) source_adopt_failure(site->source, site->operation->name.at);
    return region;
}

static tn_value import_reduce(const Site *site) {
    const Operation *operation = site->operation;
    if (operation->region_count > 1) return site_refuse(site, TN_ERROR_FORMAT, "it takes one region");
    Graph *region =
        operation->regions ? import_scalar_region(site, operation->regions, TN_NO_DTYPE) : applied_region(site);
    promote_operands(site, region, site->count / 2, site->count / 2);
    Op op = site_spelled_op(site);
    op.region_count = 1;
    op.regions = &region;
    return site_bind(site, &op);
}

static Op window_op(const Site *site, Graph *const *regions) {
    Op op = {.prim = site->prim, .region_count = site->operation->region_count, .regions = regions};
    op.window.dims = site_required_ints(site, "window_dimensions");
    int rank = (int)min_of(op.window.dims.count, TN_MAX_RANK);
    op.window.strides = site_ints(site, "window_strides", ints_ones(rank));
    op.window.input_dilation = site_ints(site, "base_dilations", ints_ones(rank));
    op.window.window_dilation = site_ints(site, "window_dilations", ints_ones(rank));
    site_padding(site, "padding", rank, &op.window.low, &op.window.high);
    return op;
}

static tn_value import_reduce_window(const Site *site) {
    Graph *region = import_scalar_region(site, site->operation->regions, TN_NO_DTYPE);
    promote_operands(site, region, site->count / 2, site->count / 2);
    Op op = window_op(site, &region);
    return site->source->failed ? (tn_value){0} : op_reduce_window(&op, site->count, site->operands);
}

static tn_value import_select_and_scatter(const Site *site) {
    tn_dtype given = tn_dtype_of(site->operands[0]), result = site_result(site, 0)->dtype;
    Graph *regions[2] = {import_scalar_region(site, site->operation->regions, given == result ? TN_NO_DTYPE : result)};
    regions[1] = import_scalar_region(site, site->operation->regions->next, TN_NO_DTYPE);
    for (int i = 0; i < site->count; i++) site->operands[i] = op_convert(site->operands[i], result);
    Op op = window_op(site, regions);
    return site_bind(site, &op);
}

static tn_value import_scatter(const Site *site) {
    Graph *region = import_scalar_region(site, site->operation->regions, TN_NO_DTYPE);
    promote_operands(site, region, (site->count - 1) / 2, (site->count + 1) / 2);
    Op op = site_spelled_op(site);
    op.region_count = 1;
    op.regions = &region;
    return site->source->failed ? (tn_value){0} : scatter_whole_windows(op, site->count, site->operands);
}

static tn_value import_sort(const Site *site) {
    Graph *region = import_scalar_region(site, site->operation->regions, TN_NO_DTYPE);
    int64_t axis = site_integer(site, "dimension", -1);
    if (axis < 0 && site->count) axis += tn_rank(site->operands[0]);
    return site_bind(site, &(Op){.prim = PRIM_SORT, .axis = axis, .region_count = 1, .regions = &region});
}

const ImportRow region_rows[] = {
    {"reduce", import_reduce, ANY_COUNT, ANY_COUNT, PRIM_REDUCE},
    {"reduce_window", import_reduce_window, ANY_COUNT, 1, PRIM_REDUCE_WINDOW},
    {"select_and_scatter", import_select_and_scatter, 3, 2, PRIM_SELECT_AND_SCATTER},
    {"scatter", import_scatter, ANY_COUNT, 1, PRIM_SCATTER},
    {"sort", import_sort, ANY_COUNT, 1},
    {"map", import_while_or_map, ANY_COUNT, 1, PRIM_MAP},
    {"while", import_while_or_map, ANY_COUNT, 2, PRIM_WHILE},
    {"scan", import_scan, ANY_COUNT, 1},
    {"case", import_case, 1, ANY_COUNT},
    {"if", import_if, 1, 2},
    {NULL},
};

/* The simplifying trace. It sits on a Stage, and passes on only what it cannot fold, simplify or find already there. */
#include "compile/graph/rewrite.h"

#include "interpret/interpret.h"
#include "ir/accumulation.h"
#include "ir/infer.h"

enum { ALWAYS_FOLDED_ELEMENTS = 16, MAX_FOLDED_ELEMENTS = 4096, MAX_NODES = 2000000, FEW_OPERANDS = 8 };

typedef struct {
    Trace trace;
    Stage stage;
    Table known; /* the stage's nodes, by operation and operands */
} Simplifier;

const Var *value_var(tn_value value) {
    const Object *object = value_peek(value);
    return object && object->kind == OBJECT_TRACER ? ((const Tracer *)object)->var : NULL;
}

tn_value value_operand(tn_value value, int index) {
    const Tracer *result = (const Tracer *)value_peek(value);
    Var *var = result->var->node->operands[index];
    Tracer *operand = tracer_new(&(Trace){.id = result->trace_id}, &var->shape, NULL, NULL);
    if (operand) operand->var = var;
    return value_take(operand);
}

const Tensor *var_splat(const Var *var) {
    const Node *broadcast = var_made_by(var, PRIM_BROADCAST);
    const Tensor *literal = var_literal(broadcast ? broadcast->operands[0] : var);
    return literal && tensor_is_splat(literal) ? literal : NULL;
}

const Tensor *value_splat(tn_value value) {
    const Tensor *tensor = (const Tensor *)value_peek(value);
    if (tensor && tensor->object.kind == OBJECT_TENSOR) return tensor_is_splat(tensor) ? tensor : NULL;
    return value_var(value) ? var_splat(value_var(value)) : NULL;
}

static tn_value bind_literal(const Tensor *literal) {
    return bind_op(&(Op){.prim = PRIM_CONSTANT, .literal = literal}, 0, NULL);
}

/* Constants of the graphs around are made again inside, where they can fold. */
static Var *operand_var(Simplifier *simplifier, tn_value operand) {
    const Object *object = value_peek(operand);
    if (tracer_of(&simplifier->stage.trace, object)) return ((const Tracer *)object)->var;
    const Var *outer = value_var(operand);
    if (object->kind == OBJECT_TENSOR) operand = bind_literal((const Tensor *)object);
    else if (outer && var_literal(outer)) operand = bind_literal(var_literal(outer));
    else if (outer && var_splat(outer))
        operand =
            op_broadcast(bind_literal(var_splat(outer)), shape_dims(&outer->shape), outer->node->op.broadcast.axes);
    Array *array = value_array("simplify", operand);
    return array ? stage_var(&simplifier->stage, array) : NULL;
}

static tn_value results_of(Stage *stage, Node *node) {
    if (!prim_is(node->op.prim, MULTIPLE_RESULTS)) return value_take(stage_tracer(stage, node->results));
    Values results = {node->result_count, SCOPE_ARRAY(tn_value, node->result_count)};
    for (int i = 0; results.at && i < results.count; i++)
        results.at[i] = value_take(stage_tracer(stage, &node->results[i]));
    return values_list(results);
}

static bool is_same(const Node *node, const Candidate *candidate) {
    if (node->operand_count != candidate->count || !op_equal(&node->op, candidate->op)) return false;
    for (int i = 0; i < candidate->count; i++)
        if (node->operands[i] != candidate->operands[i]) return false;
    return true;
}

static tn_value find_or_add(Simplifier *simplifier, const Candidate *candidate) {
    Graph *graph = simplifier->stage.graph;
    uint64_t hash = op_hash(candidate->op);
    for (int i = 0; i < candidate->count; i++) hash = hash_int(hash, candidate->operands[i]->id);
    size_t cursor = 0;
    for (int index; (index = table_next(&simplifier->known, hash, &cursor)) >= 0;)
        if (is_same(graph->nodes.at[index], candidate)) return results_of(&simplifier->stage, graph->nodes.at[index]);
    if (graph->nodes.count >= MAX_NODES)
        return fail_value(TN_ERROR_UNSUPPORTED,
                          "compile: with its calls inlined, the program has more than %d operations", MAX_NODES);
    Node *node = graph_add_inferred_node(graph, candidate->op, note_current(), candidate->count, candidate->operands,
                                         candidate->shape);
    bool is_unique = op_has_effects(candidate->op) || candidate->op->prim == PRIM_BARRIER;
    if (!node || (!is_unique && !table_add(&simplifier->known, hash, node->index))) return value_failed();
    return results_of(&simplifier->stage, node);
}

static bool should_fold(const Candidate *candidate) {
    const Op *op = candidate->op;
    if (op->prim == PRIM_CONSTANT || op->prim == PRIM_WHILE || op->prim == PRIM_CASE || op->prim == PRIM_BARRIER ||
        op->hook || op_has_effects(op))
        return false;
    int64_t largest = ALWAYS_FOLDED_ELEMENTS;
    for (int i = 0; i < candidate->count; i++) {
        if (!var_literal(candidate->operands[i]) || op_widens_codes(op, &candidate->operands[i]->shape)) return false;
        largest = max_of(largest, shape_count(&candidate->operands[i]->shape));
    }
    return largest <= MAX_FOLDED_ELEMENTS && shape_count(candidate->shape) <= largest;
}

static tn_value fold(const Candidate *candidate, int result_count) {
    Tensor **tensors = SCOPE_ARRAY(Tensor *, candidate->count + result_count);
    Values results = {result_count, SCOPE_ARRAY(tn_value, result_count)};
    if (!tensors || !results.at) return value_failed();
    for (int i = 0; i < candidate->count; i++) tensors[i] = (Tensor *)var_literal(candidate->operands[i]);
    Tensor **folded = tensors + candidate->count;
    if (!interpret_op(candidate->op, candidate->count, tensors, candidate->shape, folded)) return value_failed();
    for (int i = 0; i < result_count; i++) {
        results.at[i] = bind_literal(folded[i]);
        release(folded[i]);
    }
    return prim_is(candidate->op->prim, MULTIPLE_RESULTS) ? values_list(results) : results.at[0];
}

static tn_value process(Trace *trace, const Op *op, int count, const tn_value *operands) {
    Simplifier *simplifier = (Simplifier *)trace;
    trace_switch(trace); /* what the rules bind is simplified in its turn */
    int result_count = infer_result_count(op, count);
    Var *few_vars[FEW_OPERANDS], **vars = count <= FEW_OPERANDS ? few_vars : SCOPE_ARRAY(Var *, count);
    const Shape *few_shapes[FEW_OPERANDS],
        **operand_shapes = count <= FEW_OPERANDS ? few_shapes : SCOPE_ARRAY(const Shape *, count);
    Shape one_shape, *shapes = result_count == 1 ? &one_shape : SCOPE_ARRAY(Shape, max_of(result_count, 1));
    if (!vars || !operand_shapes || !shapes) return value_failed();
    for (int i = 0; i < count; i++) {
        if (!(vars[i] = operand_var(simplifier, operands[i]))) return value_failed();
        operand_shapes[i] = &vars[i]->shape;
    }
    if (!infer_shapes(op, count, operand_shapes, shapes)) return value_failed();
    Candidate candidate = {&simplifier->stage, op, count, vars, shapes};
    if (should_fold(&candidate)) return fold(&candidate, result_count);
    tn_value simpler = simplify_algebra(&candidate);
    return simpler.bits ? simpler : find_or_add(simplifier, &candidate);
}

static tn_value as_own_value(const tn_value *leaf, void *data) {
    Simplifier *simplifier = data;
    return value_object(*leaf) ? value_take(stage_tracer(&simplifier->stage, operand_var(simplifier, *leaf))) : *leaf;
}

Staged *rewrite_callback(int count, Var *const *like, tn_callback *callback, void *data) {
    Simplifier simplifier = {.trace = {.process = process, .takes_all = true}};
    if (!stage_begin(&simplifier.stage, NULL, true)) return NULL;
    simplifier.stage.trace.depth = 0; /* the graphs' own nesting is within the limit, and bounds this */
    tn_scope scope = tn_open();
    Values parameters = {count, SCOPE_ARRAY(tn_value, count)};
    for (int i = 0; parameters.at && i < count; i++)
        parameters.at[i] = stage_parameter(&simplifier.stage, &like[i]->shape);
    tn_value results = values_list(parameters);
    if (value_object(results)) results = trace_push(&simplifier.trace) ? callback(results, data) : value_failed();
    results = tree_map("simplify", 1, &results, as_own_value, &simplifier);
    trace_switch(&simplifier.stage.trace);
    table_free(&simplifier.known);
    return (Staged *)value_object(tn_close_with(scope, value_share(stage_end(&simplifier.stage, results))));
}

typedef struct {
    const Graph *graph;
    const Pass *pass;
} Rewriting;

static tn_value replay(tn_value args, void *data) {
    const Rewriting *rewriting = data;
    Values arguments = values_of("rewrite", args);
    if (!arguments.at) return value_failed();
    if (rewriting->pass->replay) return rewriting->pass->replay(rewriting->graph, arguments.at, rewriting->pass);
    return bind_graph_with(rewriting->graph, arguments.at, rewriting->pass->rule, (void *)rewriting->pass);
}

Graph *rewrite_graph(const Graph *graph, const Pass *pass) {
    Trace *innermost = trace_switch(NULL); /* the graph is closed */
    Staged *staged = rewrite_callback(graph->parameters.count, graph->parameters.at, replay, &(Rewriting){graph, pass});
    trace_switch(innermost);
    return staged ? staged->graph : NULL;
}

bool rewrite_regions_of(Op *op, const Pass *pass) {
    if (!op->region_count) return true;
    Graph **regions = SCOPE_ARRAY(Graph *, op->region_count);
    if (!regions) return false;
    for (int i = 0; i < op->region_count; i++) {
        bool is_final = graph_binary_prim(op->regions[i]) != PRIM_COUNT;
        if (!(regions[i] = is_final ? op->regions[i] : rewrite_graph(op->regions[i], pass))) return false;
    }
    op->regions = regions;
    return true;
}

tn_value rewrite_regions(const Node *node, const tn_value *operands, const Pass *pass) {
    Op op = node->op;
    return rewrite_regions_of(&op, pass) ? bind_op(&op, node->operand_count, operands) : value_failed();
}

/* Unrolls short loops. From the others it removes the state that never changes or is never used, and hoists the work
 * that is the same in every turn. */
#include "compile/graph/axes.h"
#include "compile/graph/rewrite.h"
#include "ir/counting.h"

enum { MAX_UNROLLED_TURNS = 8, MAX_UNROLLED_NODES = 800, SMALL_ELEMENTS = 64, MAX_SHORT_ROW = 48 };
enum { FEW_ROWS = 3, CACHED_BYTES = 1 << 20 };

typedef struct {
    const Node *node;
    const Pass *pass;
    const tn_value *operands;
    const Graph *condition, *body;
    int constant_count;
    bool *changes, *is_live; /* by operand */
} WhileLoop;

static const Var *next_value(const WhileLoop *loop, int operand) {
    return loop->body->results.at[operand - loop->constant_count];
}

/* `*turns` is -1 if the loop does not count. */
static bool count_turns(const WhileLoop *loop, int64_t *turns) {
    Arena arena = {0};
    Counting counting;
    const Tensor **literals = ARENA_ARRAY(&arena, const Tensor *, loop->node->operand_count);
    for (int i = 0; literals && i < loop->node->operand_count; i++)
        if (!loop->node->operands[i]->shape.rank) literals[i] = value_splat(loop->operands[i]);
    bool counted = literals && counting_start(&counting, &loop->node->op, literals, &arena);
    if (counted) *turns = counting.length;
    arena_free(&arena);
    return counted;
}

/* Unrolling pays where the turns can then fuse with each other. */
static bool should_unroll(const WhileLoop *loop, int64_t turns) {
    if (turns <= 1) return turns >= 0;
    if (turns > MAX_UNROLLED_TURNS || turns * loop->body->nodes.count > MAX_UNROLLED_NODES) return false;
    for (int i = 0; i < loop->body->nodes.count; i++) {
        const Node *node = loop->body->nodes.at[i];
        Prim prim = node->op.prim;
        bool is_small = node->result_count == 1 && shape_count(&node->results->shape) <= SMALL_ELEMENTS;
        if (!prim_is(prim, PER_ELEMENT) && prim != PRIM_BROADCAST && prim != PRIM_RESHAPE && prim != PRIM_CONSTANT &&
            (!is_small || node->op.region_count || prim == PRIM_DOT))
            return false;
    }
    return true;
}

static tn_value unroll(const WhileLoop *loop, int64_t turns) {
    int count = loop->node->operand_count;
    tn_value *values = SCOPE_ARRAY(tn_value, count);
    if (!values) return value_failed();
    for (int i = 0; i < count; i++) values[i] = loop->operands[i];
    for (int64_t turn = 0; turn < turns; turn++) {
        tn_value next = bind_graph_with(loop->body, values, optimize_loops, (void *)loop->pass);
        if (!value_object(next)) return next;
        for (int i = loop->constant_count; i < count; i++) values[i] = tn_at(next, i - loop->constant_count);
    }
    return tn_list(count - loop->constant_count, values + loop->constant_count);
}

typedef struct {
    bool *seen;
    const Var **stack;
    int depth;
} Marks;

static void mark(Marks *marks, const Var *var) {
    if (marks->seen[var->id]) return;
    marks->seen[var->id] = true;
    marks->stack[marks->depth++] = var;
}

static bool find_live_state(WhileLoop *loop) {
    const Graph *body = loop->body;
    Marks marks = {SCOPE_ARRAY(bool, body->var_count), SCOPE_ARRAY(const Var *, body->var_count)};
    if (!marks.seen || !marks.stack) return false;
    for (int i = loop->constant_count; i < body->parameters.count; i++) {
        loop->changes[i] = next_value(loop, i) != body->parameters.at[i];
        if (loop->node->results[i - loop->constant_count].uses || loop->condition->parameters.at[i]->uses)
            mark(&marks, body->parameters.at[i]);
    }
    for (int i = 0; i < body->nodes.count; i++)
        for (int o = 0; op_has_effects(&body->nodes.at[i]->op) && o < body->nodes.at[i]->operand_count; o++)
            mark(&marks, body->nodes.at[i]->operands[o]);
    while (marks.depth) {
        const Var *var = marks.stack[--marks.depth];
        for (int o = 0; var->node && o < var->node->operand_count; o++) mark(&marks, var->node->operands[o]);
        if (var->node || !loop->changes[var->index]) continue;
        loop->is_live[var->index] = true;
        mark(&marks, next_value(loop, var->index));
    }
    return true;
}

/* One region on its way into the new loop. */
typedef struct {
    const WhileLoop *loop;
    const Graph *graph;
    Trace *outside;
    tn_value *invariant; /* by variable: its value outside the loop, if it is the same in every turn */
    int64_t *footprint;  /* by variable: the size of the largest array that it is made from */
} Region;

/* Views fuse for free, and what is much larger than its sources is cheaper to compute again than to store. */
static bool is_worth_hoisting(const Region *region, const Node *node) {
    int64_t footprint = 0, count = shape_count(&node->results->shape);
    for (int i = 0; i < node->operand_count; i++)
        footprint = max_of(footprint, region->footprint[node->operands[i]->id]);
    bool worth = !prim_is(node->op.prim, VIEW) && node->op.prim != PRIM_IOTA &&
                 (!prim_is(node->op.prim, PER_ELEMENT) || count <= max_of(footprint, SMALL_ELEMENTS));
    for (int i = 0; i < node->result_count; i++) region->footprint[node->results[i].id] = worth ? count : footprint;
    return worth;
}

/* Which operand of a product is an invariant matrix whose rows hold the terms, and whose columns would fill vectors
 * better, or -1. It is transposed before the loop. That pays for a vector if the rows are short, and for a few rows if
 * the matrix stays in cache. */
static int matrix_to_transpose(const Node *node, const tn_value *outer_operands) {
    for (int side = 0; node->op.prim == PRIM_DOT && side < 2; side++) {
        const Shape *matrix = &node->operands[side]->shape, *other = &node->operands[!side]->shape;
        if (!outer_operands[side].bits || matrix->rank != 2 || node->op.dot.lhs_batch.count ||
            !ints_equal(dot_contracting(&node->op, side), TN_INTS(1)) ||
            var_made_by(node->operands[side], PRIM_TRANSPOSE))
            continue;
        if (other->rank == 1 ? matrix->dims[1] <= MAX_SHORT_ROW && matrix->dims[0] > SMALL_ELEMENTS
                             : side && shape_count(other) >= FEW_ROWS * matrix->dims[1] &&
                                   shape_count(matrix) > SMALL_ELEMENTS && shape_bytes(matrix) <= CACHED_BYTES)
            return side;
    }
    return -1;
}

static tn_value multiply_by_columns(const Region *region, const Node *node, int side, tn_value matrix, tn_value other) {
    Trace *inside = trace_switch(region->outside);
    tn_value columns = op_transpose(matrix, TN_AXES(1, 0));
    trace_switch(inside);
    Op dot = node->op;
    *(side ? &dot.dot.rhs_contracting : &dot.dot.lhs_contracting) = ints_zeros(1);
    return side ? BIND(&dot, other, columns) : BIND(&dot, columns, other);
}

static tn_value hoist_or_keep(const Node *node, const tn_value *operands, void *data) {
    const Region *region = data;
    Prim prim = node->op.prim;
    bool is_invariant = node->result_count && prim != PRIM_WHILE && prim != PRIM_CASE && prim != PRIM_BARRIER &&
                        !op_has_effects(&node->op);
    tn_value *outer_operands = SCOPE_ARRAY(tn_value, node->operand_count);
    if (!outer_operands) return value_failed();
    for (int i = 0; i < node->operand_count; i++) {
        outer_operands[i] = region->invariant[node->operands[i]->id];
        is_invariant &= outer_operands[i].bits != 0;
    }
    int side = is_invariant ? -1 : matrix_to_transpose(node, outer_operands);
    if (side >= 0) return multiply_by_columns(region, node, side, outer_operands[side], operands[!side]);
    if (!is_invariant) return optimize_loops(node, operands, (void *)region->loop->pass);
    Trace *inside = trace_switch(region->outside);
    Values results = bind_all(&node->op, node->operand_count, outer_operands);
    trace_switch(inside);
    if (!results.at) return value_failed();
    for (int i = 0; i < results.count; i++) region->invariant[node->results[i].id] = tn_keep(results.at[i]);
    if (!is_worth_hoisting(region, node)) return bind_op(&node->op, node->operand_count, operands);
    return prim_is(prim, MULTIPLE_RESULTS) ? values_list(results) : results.at[0];
}

/* Gets the live state. Dead state keeps its first value, which nothing that is kept can see. */
static tn_value replay_region(tn_value state, void *data) {
    Region *region = data;
    const WhileLoop *loop = region->loop;
    const Graph *graph = region->graph;
    tn_value *arguments = SCOPE_ARRAY(tn_value, graph->parameters.count);
    region->invariant = SCOPE_ARRAY(tn_value, graph->var_count);
    region->footprint = SCOPE_ARRAY(int64_t, graph->var_count);
    if (!arguments || !region->invariant || !region->footprint) return value_failed();
    for (int i = 0, next = 0; i < graph->parameters.count; i++) {
        arguments[i] = loop->is_live[i] ? tn_at(state, next++) : loop->operands[i];
        if (!loop->changes[i]) region->invariant[i] = loop->operands[i];
        region->footprint[i] = value_splat(arguments[i]) ? 1 : shape_count(&graph->parameters.at[i]->shape);
    }
    Values results = values_of("while", bind_graph_with(graph, arguments, hoist_or_keep, region));
    for (int i = graph->parameters.count; i < graph->var_count; i++) tn_release(region->invariant[i]);
    int kept = 0;
    for (int i = 0; i < results.count; i++)
        if (graph == loop->condition || loop->is_live[loop->constant_count + i]) results.at[kept++] = results.at[i];
    results.count = kept;
    return values_list(results);
}

/* A region's view of the new loop's operands: both regions' captures, then the state. */
typedef struct {
    const Staged *staged;
    int first_capture, first_state;
} Wiring;

static tn_value call_region(tn_value args, void *data) {
    const Wiring *wiring = data;
    int count = wiring->staged->graph->parameters.count, state_count = count - wiring->staged->captures->count;
    tn_value *arguments = SCOPE_ARRAY(tn_value, count);
    if (!arguments) return value_failed();
    for (int i = 0; i < count; i++)
        arguments[i] = tn_at(args, i < state_count ? wiring->first_state + i : wiring->first_capture + i - state_count);
    return bind_graph(wiring->staged->graph, arguments);
}

static tn_value bind_loop(const WhileLoop *loop, Staged *const *staged, int state_count) {
    int constant_count = staged[0]->captures->count + staged[1]->captures->count, count = 0;
    tn_value *operands = SCOPE_ARRAY(tn_value, constant_count + state_count);
    const Shape **shapes = SCOPE_ARRAY(const Shape *, constant_count + state_count);
    if (!operands || !shapes) return value_failed();
    for (int r = 0; r < 2; r++)
        for (int i = 0; i < staged[r]->captures->count; i++)
            operands[count++] = value_share(staged[r]->captures->members[i]);
    for (int i = 0; i < loop->node->operand_count; i++)
        if (loop->is_live[i]) operands[count++] = loop->operands[i];
    for (int i = 0; i < count; i++)
        if (!(shapes[i] = value_shape("while", operands[i]))) return value_failed();
    Graph *regions[2];
    for (int r = 0; r < 2; r++) {
        Wiring wiring = {staged[r], r ? staged[0]->captures->count : 0, constant_count};
        if (!(regions[r] = stage_closed(NULL, count, shapes, call_region, &wiring))) return value_failed();
    }
    return bind_op(&(Op){.prim = PRIM_WHILE, .constant_count = constant_count, .region_count = 2, .regions = regions},
                   count, operands);
}

static tn_value tighten(WhileLoop *loop) {
    int count = loop->node->operand_count, state_count = 0;
    loop->changes = SCOPE_ARRAY(bool, count);
    loop->is_live = SCOPE_ARRAY(bool, count);
    Var **state = SCOPE_ARRAY(Var *, count);
    tn_value *results = SCOPE_ARRAY(tn_value, count);
    if (!loop->changes || !loop->is_live || !state || !results || !find_live_state(loop)) return value_failed();
    for (int i = 0; i < count; i++)
        if (loop->is_live[i]) state[state_count++] = loop->body->parameters.at[i];
    Staged *staged[2];
    for (int r = 0; r < 2; r++) {
        Region region = {loop, loop->node->op.regions[r], trace_innermost()};
        if (!(staged[r] = rewrite_callback(state_count, state, replay_region, &region))) return value_failed();
    }
    tn_value final = bind_loop(loop, staged, state_count);
    if (!value_object(final)) return final;
    for (int i = 0, next = 0; i < count; i++) results[i] = loop->is_live[i] ? tn_at(final, next++) : loop->operands[i];
    return tn_list(count - loop->constant_count, results + loop->constant_count);
}

tn_value optimize_loops(const Node *node, const tn_value *operands, void *pass) {
    if (node->op.prim == PRIM_CASE) return rewrite_regions(node, operands, pass);
    if (node->op.prim != PRIM_WHILE) return bind_op(&node->op, node->operand_count, operands);
    WhileLoop loop = {node, pass, operands, node->op.regions[0], node->op.regions[1], (int)node->op.constant_count};
    int64_t turns;
    if (!count_turns(&loop, &turns)) return value_failed();
    return should_unroll(&loop, turns) ? unroll(&loop, turns) : tighten(&loop);
}

/* Recognises a while loop with a counter and a constant bound, which is how StableHLO spells a scan, and makes a scan
 * of it again. State that never changes becomes constants. An array that is read or written one step at a time, at the
 * counter, becomes a sequence or an output. */
#include <math.h>

#include "transform/rules.h"

/* A scalar integer or bool that is offset + slope * t in step t. */
typedef struct {
    bool known;
    int64_t offset, slope;
} Affine;

/* Keeps every sum and product here inside 128 bits, and every value exact as a double. */
#define AFFINE_LIMIT ((int64_t)1 << 52)

typedef struct {
    const Graph *condition, *body; /* with calls inlined and known operands folded in */
    int constants, count;
    Affine *operands; /* by parameter */
    int64_t length;
    Affine *values;     /* by variable of the graph last analysed */
    bool *fixed;        /* by parameter: whether it is the same in every step */
    bool *carried;      /* by parameter: whether it becomes a carry */
    int *sequence_of;   /* by node of the body: 1 more than the sequence that it reads, or 0 */
    const Node **reads; /* by sequence */
    int read_count;
} CountedLoop;

static bool fits(__int128 value, tn_dtype dtype) {
    int bits = 8 * dtypes[dtype].bytes - dtype_is(dtype, CLASS_SIGNED);
    __int128 limit = dtype == TN_BOOL ? 2 : bits >= 52 ? AFFINE_LIMIT : (int64_t)1 << bits;
    return value < limit && value >= (dtype_is(dtype, CLASS_SIGNED) ? -limit : 0);
}

/* Unknown if it would wrap round in some step up to `last`. */
static Affine affine(__int128 offset, __int128 slope, const Shape *shape, int64_t last) {
    if (shape->rank || !dtype_is(shape->dtype, CLASS_BITS) || !fits(offset, shape->dtype) || !fits(slope, TN_I64) ||
        !fits(offset + slope * last, shape->dtype))
        return (Affine){0};
    return (Affine){true, (int64_t)offset, (int64_t)slope};
}

static bool holds(Prim comparison, __int128 difference) {
    return comparison == PRIM_LT   ? difference < 0
           : comparison == PRIM_LE ? difference <= 0
           : comparison == PRIM_GT ? difference > 0
           : comparison == PRIM_GE ? difference >= 0
                                   : difference != 0;
}

static bool is_ordering(Prim prim) { return prim == PRIM_LT || prim == PRIM_LE || prim == PRIM_GT || prim == PRIM_GE; }

static Affine analyse_node(const Node *node, const Affine *values, int64_t last) {
    const Shape *shape = &node->results->shape;
    Prim prim = node->op.prim;
    if (prim == PRIM_CONSTANT && !shape->rank) return affine(tensor_int(node->op.literal, 0), 0, shape, last);
    if (!node->operand_count || !values[node->operands[0]->id].known) return (Affine){0};
    Affine x = values[node->operands[0]->id], y = values[node->operands[node->operand_count - 1]->id];
    if (prim == PRIM_SELECT) return x.slope ? (Affine){0} : values[node->operands[x.offset ? 1 : 2]->id];
    if (!y.known) return y;
    if (is_ordering(prim)) {
        bool first = holds(prim, x.offset - y.offset);
        bool final = holds(prim, x.offset - y.offset + (__int128)(x.slope - y.slope) * last);
        return (Affine){first == final, first};
    }
    switch (prim) {
    case PRIM_CONVERT:
    case PRIM_STOP_GRADIENT: return affine(x.offset, x.slope, shape, last);
    case PRIM_NEG: return affine(-x.offset, -x.slope, shape, last);
    case PRIM_ADD: return affine(x.offset + y.offset, x.slope + y.slope, shape, last);
    case PRIM_SUB: return affine(x.offset - y.offset, x.slope - y.slope, shape, last);
    case PRIM_MUL:
        if (x.slope && y.slope) return (Affine){0};
        return affine((__int128)x.offset * y.offset, (__int128)x.offset * y.slope + (__int128)x.slope * y.offset, shape,
                      last);
    default: return (Affine){0};
    }
}

/* Finds what is affine over the steps from 0 to `last`. */
static void analyse(CountedLoop *loop, const Graph *graph, int64_t last) {
    for (int i = 0; i < graph->var_count; i++) loop->values[i] = (Affine){0};
    for (int i = 0; i < loop->count; i++)
        if (loop->operands[i].known)
            loop->values[i] =
                affine(loop->operands[i].offset, loop->operands[i].slope, &graph->parameters.at[i]->shape, last);
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.at[i];
        if (node->result_count == 1) loop->values[node->results->id] = analyse_node(node, loop->values, last);
    }
}

static tn_value bind_inlined(const Node *node, const tn_value *operands, void *unused) {
    if (node->op.prim == PRIM_CALL && !node->op.hook)
        return bind_graph_with(node->op.regions[0], operands, bind_inlined, unused);
    return bind_op(&node->op, node->operand_count, operands);
}

typedef struct {
    const Graph *graph;
    const Affine *operands;
} Flattening;

static Values run_flattened(Values arguments, const void *data) {
    const Flattening *flattening = data;
    for (int i = 0; flattening->operands && i < arguments.count; i++)
        if (flattening->operands[i].known && !flattening->operands[i].slope)
            arguments.at[i] = op_integer(shape_of(arguments.at[i])->dtype, flattening->operands[i].offset);
    return values_of("while", bind_graph_with(flattening->graph, arguments.at, bind_inlined, NULL));
}

/* With `operands`, those that are known and fixed become literals, which loops further in can then count with. */
static Graph *flattened(const Graph *graph, const Affine *operands) {
    return stage_flat(graph->name, parameter_specs(graph), run_flattened, &(Flattening){graph, operands});
}

Graph *with_calls_inlined(const Graph *graph) { return graph ? flattened(graph, NULL) : NULL; }

static Affine initial_value(tn_value operand) {
    double number;
    const Shape *shape = shape_of(operand);
    if (shape->rank || !known_constant(operand, &number) || !(fabs(number) < (double)AFFINE_LIMIT)) return (Affine){0};
    return affine((int64_t)number, 0, shape, 0);
}

/* Finds the state that stays as it is, and the state that goes up or down by a constant. */
static void find_counters(CountedLoop *loop, Values operands) {
    const Graph *body = loop->body;
    for (int i = 0; i < loop->count; i++) {
        loop->fixed[i] = i < loop->constants || body->results.at[i - loop->constants] == body->parameters.at[i];
        if (loop->fixed[i]) loop->operands[i] = initial_value(operands.at[i]);
    }
    analyse(loop, body, 0);
    for (int i = loop->constants; i < loop->count; i++) {
        const Node *node = body->results.at[i - loop->constants]->node;
        if (!node || (node->op.prim != PRIM_ADD && node->op.prim != PRIM_SUB)) continue;
        int own = node->op.prim == PRIM_ADD && node->operands[1] == body->parameters.at[i];
        Affine step = loop->values[node->operands[!own]->id];
        if (node->operands[own] != body->parameters.at[i] || !step.known) continue;
        loop->operands[i] = initial_value(operands.at[i]);
        loop->operands[i].slope = node->op.prim == PRIM_ADD ? step.offset : -step.offset;
    }
}

static bool find_length(CountedLoop *loop) {
    const Node *test = loop->condition->results.at[0]->node;
    if (loop->condition->has_effects || !test || !(is_ordering(test->op.prim) || test->op.prim == PRIM_NE))
        return false;
    const Affine *x = &loop->values[test->operands[0]->id], *y = &loop->values[test->operands[1]->id];
    analyse(loop, loop->condition, 0);
    if (!x->known || !y->known) return false;
    int64_t gap = x->offset - y->offset, rate = x->slope - y->slope;
    /* The loop ends in the step in which the two sides meet or cross, or in the next. */
    int64_t length = rate && holds(test->op.prim, gap) ? max_of(-gap / rate, 0) : 0;
    if (holds(test->op.prim, gap + rate * length)) length++;
    if (length >= AFFINE_LIMIT || holds(test->op.prim, gap + rate * length)) return false;
    loop->length = length;
    /* An earlier analysis may have chosen a side of a select that does not hold throughout. */
    analyse(loop, loop->condition, length);
    return x->known && y->known && x->offset - y->offset == gap && x->slope - y->slope == rate;
}

/* Whether a dynamic slice or update, whose indices start at operand `first`, visits each step of its array once:
 * 1 if in order, -1 if backwards, else 0. */
static int walk_direction(const CountedLoop *loop, const Node *node, int first, const Shape *step) {
    const Shape *array = &node->operands[0]->shape;
    if (node->operands[0]->node || !array->rank || array->dims[0] != loop->length || step->dims[0] != 1) return 0;
    for (int axis = 1; axis < array->rank; axis++)
        if (step->dims[axis] != array->dims[axis]) return 0;
    Affine index = loop->values[node->operands[first]->id];
    if (!index.known) return 0;
    return index.slope == 1 && !index.offset ? 1 : index.slope == -1 && index.offset == loop->length - 1 ? -1 : 0;
}

static int read_direction(const CountedLoop *loop, const Node *node) {
    int direction = node->op.prim == PRIM_DYNAMIC_SLICE ? walk_direction(loop, node, 1, &node->results->shape) : 0;
    return direction && loop->fixed[node->operands[0]->index] ? direction : 0;
}

/* The update that fills this parameter one step at a time, if nothing else in the loop looks at it. */
static const Node *sole_write(const CountedLoop *loop, int parameter) {
    const Var *result = loop->body->results.at[parameter - loop->constants];
    const Node *node = var_made_by(result, PRIM_DYNAMIC_UPDATE_SLICE);
    bool is_sole = node && result->uses == 1 && node->operands[0] == loop->body->parameters.at[parameter] &&
                   node->operands[0]->uses == 1;
    return is_sole && walk_direction(loop, node, 2, &node->operands[1]->shape) ? node : NULL;
}

static void find_sequences(CountedLoop *loop) {
    analyse(loop, loop->body, max_of(loop->length - 1, 0));
    for (int i = 0; i < loop->body->nodes.count; i++) {
        if (!read_direction(loop, loop->body->nodes.at[i])) continue;
        loop->reads[loop->read_count++] = loop->body->nodes.at[i];
        loop->sequence_of[i] = loop->read_count;
    }
    for (int i = 0; i < loop->count; i++) loop->carried[i] = !loop->fixed[i] && !sole_write(loop, i);
}

static bool is_output(const CountedLoop *loop, int parameter) {
    return !loop->fixed[parameter] && !loop->carried[parameter];
}

typedef struct {
    const CountedLoop *loop;
    Values steps;
} Stepping;

static tn_value bind_step_node(const Node *node, const tn_value *operands, void *data) {
    const Stepping *stepping = data;
    const CountedLoop *loop = stepping->loop;
    int sequence = loop->sequence_of[node->index] - 1;
    if (sequence >= 0) return op_reshape(stepping->steps.at[sequence], shape_dims(&node->results->shape));
    if (node->op.prim != PRIM_DYNAMIC_UPDATE_SLICE || node->operands[0]->node ||
        !is_output(loop, node->operands[0]->index))
        return bind_op(&node->op, node->operand_count, operands);
    const Shape *step = &node->operands[1]->shape;
    return op_reshape(operands[1], (tn_ints){step->rank - 1, step->dims + 1});
}

static Values run_step(Values arguments, const void *data) {
    const CountedLoop *loop = data;
    Values constants = values_take(&arguments, marks_count(loop->fixed, loop->count));
    Values carries = values_take(&arguments, marks_count(loop->carried, loop->count));
    Values parameters = values_or(values_spread(constants, loop->fixed, loop->count),
                                  values_spread(carries, loop->carried, loop->count));
    parameters = values_or(parameters, parameter_specs(loop->body)); /* an output's is never used */
    if (!parameters.at) return FAILED_VALUES;
    Values state =
        values_of("while", bind_graph_with(loop->body, parameters.at, bind_step_node, &(Stepping){loop, arguments}));
    Values outputs = JOIN(state);
    for (int i = 0; i < outputs.count; i++)
        if (!is_output(loop, loop->constants + i)) outputs.at[i] = ABSENT;
    return JOIN(values_where(state, loop->carried + loop->constants, true), values_present(outputs));
}

static tn_value in_direction(tn_value sequence, int direction) {
    return op_reverse(sequence, ints_zeros(direction < 0));
}

static Values run_as_scan(Values operands, const void *data) {
    const CountedLoop *loop = data;
    Values sequences = values_new(loop->read_count),
           steps = sequences.at ? values_new(loop->read_count) : FAILED_VALUES;
    for (int i = 0; i < steps.count; i++) {
        const Var *array = loop->reads[i]->operands[0];
        sequences.at[i] = in_direction(operands.at[array->index], read_direction(loop, loop->reads[i]));
        steps.at[i] = tn_spec(array->shape.dtype, (tn_ints){array->shape.rank - 1, array->shape.dims + 1});
    }
    Values constants = values_where(operands, loop->fixed, true), carries = values_where(operands, loop->carried, true);
    Op scan = {.prim = PRIM_SCAN, .scan = {constants.count, carries.count, loop->length}};
    Values outputs = run_with_region(scan, stage_flat(NULL, JOIN(constants, carries, steps), run_step, loop),
                                     JOIN(constants, carries, sequences));
    Values results =
        values_or(values_spread(values_take(&outputs, carries.count), loop->carried, loop->count), operands);
    for (int i = 0, next = 0; i < results.count; i++) {
        const Node *write = is_output(loop, i) ? sole_write(loop, i) : NULL;
        if (write)
            results.at[i] =
                in_direction(outputs.at[next++], walk_direction(loop, write, 2, &write->operands[1]->shape));
    }
    return values_from(results, loop->constants);
}

static bool allocate_for_body(CountedLoop *loop) {
    if (!loop->body) return false;
    loop->values = SCOPE_ARRAY(Affine, max_of(loop->body->var_count, loop->condition->var_count));
    loop->sequence_of = SCOPE_ARRAY(int, loop->body->nodes.count);
    loop->reads = SCOPE_ARRAY(const Node *, loop->body->nodes.count);
    return loop->values && loop->sequence_of && loop->reads;
}

bool differentiate_counted_loop(const Forward *forward, Duals *results) {
    const Op *op = forward->op;
    int count = forward->primals.count;
    CountedLoop loop = {.condition = flattened(op->regions[0], NULL),
                        .body = flattened(op->regions[1], NULL),
                        .constants = (int)op->constant_count,
                        .count = count,
                        .operands = SCOPE_ARRAY(Affine, count),
                        .fixed = marks_new(count, false),
                        .carried = marks_new(count, false)};
    *results = FAILED_DUALS;
    if (!loop.condition || !loop.operands || !loop.fixed || !loop.carried || !allocate_for_body(&loop)) return true;
    find_counters(&loop, forward->primals);
    if (!find_length(&loop)) return false;
    loop.body = flattened(loop.body, loop.operands);
    if (!allocate_for_body(&loop)) return true;
    find_sequences(&loop);
    *results = forward_expand(forward, run_as_scan, &loop);
    return true;
}

/* Keeps the gradient of attention in memory that is linear in the length. The sums of a family (see family.h) become
 * one loop over blocks of its rows, which computes each block of the members again. Nothing then needs them whole. */
#include <tenon/control.h>

#include "compile/graph/family.h"
#include "compile/graph/rewrite.h"

enum { BLOCK_ROWS = 128, MAX_PIECES = 400, MAX_EARLY_NODES = 200 };

typedef struct {
    const Pass *pass;
    Families families;
    tn_value *values; /* by variable, once it is bound */
} Recomputation;

/* Some rows of a variable, along one axis. */
typedef struct {
    const Var *var;
    int axis;
    tn_value value;
} Piece;

/* It goes over the pieces three times: to check what they need from outside, to bind that, and to bind them. */
typedef enum { CHECKING, FETCHING, CUTTING } Phase;

typedef struct {
    Recomputation *state;
    const Family *family;
    Phase phase;
    tn_value first_row;
    int64_t row_count;
    Piece pieces[MAX_PIECES];
    int piece_count, early_count;
    bool is_refused;
} Block;

static bool remember(Recomputation *state, const Node *node, tn_value bound) {
    if (!value_object(bound)) return false;
    for (int i = 0; i < node->result_count; i++)
        if (!state->values[node->results[i].id].bits)
            state->values[node->results[i].id] =
                tn_keep(prim_is(node->op.prim, MULTIPLE_RESULTS) ? tn_at(bound, i) : bound);
    return true;
}

/* The variable whole. One that comes later in the graph is bound ahead of its turn, if little goes into it. */
static tn_value whole(Block *block, const Var *var) {
    const Node *node = var->node;
    tn_value operands[3] = {{0}};
    if (block->state->values[var->id].bits) return block->state->values[var->id];
    if (block->phase == CHECKING)
        block->is_refused |= ++block->early_count > MAX_EARLY_NODES || op_has_effects(&node->op) ||
                             node->operand_count > COUNT_OF(operands) || node->op.region_count > 1;
    for (int i = 0; !block->is_refused && i < node->operand_count; i++) operands[i] = whole(block, node->operands[i]);
    if (block->phase == CHECKING) return (tn_value){0};
    return remember(block->state, node, bind_op(&node->op, node->operand_count, operands))
               ? block->state->values[var->id]
               : value_failed();
}

static Axes dims_of_piece(const Block *block, const Shape *shape, int axis) {
    Axes dims = axes_from(shape_dims(shape));
    dims.at[axis] = block->row_count;
    return dims;
}

/* Binds a dynamic slice, or with `update` a dynamic update. */
static tn_value at_rows(const Block *block, tn_value x, int axis, const tn_value *update) {
    const Shape *shape = shape_of(x);
    tn_value operands[2 + TN_MAX_RANK] = {x, update ? *update : x};
    int first = update ? 2 : 1;
    if (!value_object(x)) return x;
    for (int i = 0; i < shape->rank; i++) operands[first + i] = i == axis ? block->first_row : op_integer(TN_I64, 0);
    Axes dims = dims_of_piece(block, shape, axis);
    Op op =
        update ? (Op){.prim = PRIM_DYNAMIC_UPDATE_SLICE} : (Op){.prim = PRIM_DYNAMIC_SLICE, .dims = axes_ints(&dims)};
    return bind_op(&op, first + shape->rank, operands);
}

static tn_value piece_of(Block *block, const Var *var, int axis);

static tn_value compute_piece(Block *block, const Node *node, int axis) {
    tn_value operands[3];
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = piece_of(block, node->operands[i], axis_in_operand(node, i, axis));
    if (block->phase != CUTTING) return (tn_value){0};
    Op op = node->op;
    Axes dims = dims_of_piece(block, &node->results->shape, axis);
    if (op.prim == PRIM_RESHAPE) op.dims = axes_ints(&dims);
    if (op.prim == PRIM_BROADCAST) op.broadcast.dims = axes_ints(&dims);
    if (op.prim == PRIM_IOTA) op.iota.dims = axes_ints(&dims);
    tn_value piece = bind_op(&op, node->operand_count, operands);
    if (op.prim == PRIM_IOTA && op.iota.axis == axis)
        return op_binary(PRIM_ADD, piece, op_fill(op_convert(block->first_row, op.dtype), axes_ints(&dims)));
    return op.prim == PRIM_REDUCE ? tn_at(piece, 0) : piece;
}

static bool can_compute(const Block *block, const Var *var, int axis) {
    const Node *node = var->node;
    if (!block->family->is_by_block[var->id]) return false;
    if (node->op.prim == PRIM_IOTA) return dtype_is(node->op.dtype, CLASS_INTEGER);
    for (int i = 0; i < node->operand_count; i++)
        if (axis_in_operand(node, i, axis) == MIXED_AXIS) return false;
    return node->operand_count > 0;
}

static tn_value piece_of(Block *block, const Var *var, int axis) {
    if (axis == NO_AXIS) return whole(block, var);
    for (int i = 0; i < block->piece_count; i++)
        if (block->pieces[i].var == var && block->pieces[i].axis == axis) return block->pieces[i].value;
    block->is_refused |= block->piece_count == MAX_PIECES;
    if (block->is_refused) return (tn_value){0};
    Piece *piece = &block->pieces[block->piece_count++];
    *piece = (Piece){var, axis};
    if (can_compute(block, var, axis)) return piece->value = compute_piece(block, var->node, axis);
    tn_value source = whole(block, var);
    return piece->value = block->phase == CUTTING ? at_rows(block, source, axis, NULL) : source;
}

/* The part of a sum that the block gives. */
static tn_value part_of(Block *block, const FamilySum *sum) {
    const Node *node = sum->node;
    if (!sums_columns(sum)) return compute_piece(block, node, axis_in_result(node, sum->operand, sum->axis));
    tn_value operands[2];
    for (int i = 0; i < 2; i++) {
        int axis = i == sum->operand ? sum->axis : NO_AXIS;
        if (i != sum->operand && node->op.prim == PRIM_DOT)
            axis = (int)dot_contracting(&node->op, i).at[ints_find(dot_contracting(&node->op, !i), sum->axis)];
        operands[i] = piece_of(block, node->operands[i], axis);
    }
    if (block->phase != CUTTING) return (tn_value){0};
    tn_value part = bind_op(&node->op, 2, operands);
    return node->op.prim == PRIM_REDUCE ? tn_at(part, 0) : part;
}

static void survey(Block *block, Phase phase) {
    block->phase = phase;
    block->piece_count = 0;
    for (int i = 0; i < block->family->sum_count; i++) part_of(block, &block->family->sums[i]);
}

/* The state is the first row of the block, then the sums so far. */
static tn_value add_block(tn_value state, void *data) {
    Block *block = data;
    block->phase = CUTTING;
    block->piece_count = 0;
    block->first_row = tn_at(state, 0);
    tn_value next[1 + MAX_FAMILY_SUMS] = {op_binary(PRIM_ADD, block->first_row, op_integer(TN_I64, BLOCK_ROWS))};
    for (int i = 0; i < block->family->sum_count; i++) {
        const FamilySum *sum = &block->family->sums[i];
        tn_value part = part_of(block, sum), so_far = tn_at(state, 1 + i);
        next[1 + i] = sums_columns(sum)
                          ? op_binary(PRIM_ADD, so_far, part)
                          : at_rows(block, so_far, axis_in_result(sum->node, sum->operand, sum->axis), &part);
    }
    return tn_list(1 + block->family->sum_count, next);
}

static tn_value has_block(tn_value state, void *data) {
    return op_binary(PRIM_LT, tn_at(state, 0),
                     op_integer(TN_I64, ((const Block *)data)->family->rows - BLOCK_ROWS + 1));
}

/* Gives all the family's sums their values, unless what they need cannot be had yet. False on failure. */
static bool bind_sums(Recomputation *state, const Family *family) {
    Block *block = SCOPE_ARRAY(Block, 1);
    if (!block) return false;
    *block = (Block){state, family, .row_count = BLOCK_ROWS};
    survey(block, CHECKING);
    if (block->is_refused) return true;
    survey(block, FETCHING);
    tn_value start[1 + MAX_FAMILY_SUMS] = {op_integer(TN_I64, 0)};
    for (int i = 0; i < family->sum_count; i++) start[1 + i] = op_full(&family->sums[i].node->results->shape, 0);
    tn_value sums = tn_while(tn_fn(has_block, block), tn_fn(add_block, block), tn_list(1 + family->sum_count, start));
    if ((block->row_count = family->rows % BLOCK_ROWS) && value_object(sums)) sums = add_block(sums, block);
    for (int i = 0; value_object(sums) && i < family->sum_count; i++) {
        tn_value *value = &state->values[family->sums[i].node->results->id];
        tn_release(*value);
        *value = tn_keep(tn_at(sums, 1 + i));
    }
    return value_object(sums) != NULL;
}

static tn_value bind_or_recompute(const Node *node, const tn_value *operands, void *data) {
    Recomputation *state = data;
    for (int f = 0; f < state->families.count; f++)
        if (state->families.at[f].sums->node == node && !bind_sums(state, &state->families.at[f]))
            return value_failed();
    if (node->result_count == 1 && state->values[node->results->id].bits) {
        tn_value known = value_share(value_peek(state->values[node->results->id]));
        return prim_is(node->op.prim, MULTIPLE_RESULTS) ? TN_LIST(known) : known;
    }
    bool has_regions = node->op.prim == PRIM_WHILE || node->op.prim == PRIM_CASE;
    tn_value bound =
        has_regions ? rewrite_regions(node, operands, state->pass) : bind_op(&node->op, node->operand_count, operands);
    return remember(state, node, bound) ? bound : value_failed();
}

tn_value recompute_by_blocks(const Graph *graph, const tn_value *arguments, const Pass *pass) {
    Arena arena = {0};
    Recomputation state = {pass, .values = ARENA_ARRAY(&arena, tn_value, graph->var_count)};
    bool is_ready = state.values && find_families(graph, &state.families, &arena);
    for (int i = 0; is_ready && i < graph->parameters.count; i++) state.values[i] = arguments[i];
    tn_value results = is_ready ? bind_graph_with(graph, arguments, bind_or_recompute, &state) : value_failed();
    for (int id = graph->parameters.count; is_ready && id < graph->var_count; id++) tn_release(state.values[id]);
    memory_free(state.families.at);
    arena_free(&arena);
    return results;
}

/* Skips what a known mask hides from attention. The weights of a product are some function, such as a softmax, of the
 * rows of scores in which the mask puts one constant. All the hidden keys of a query then have the same weight, so they
 * count as one key, whose value is the sum of theirs. That only reorders sums: a NaN among the hidden values, or a row
 * that is hidden whole, gives what it did. */
#include "compile/graph/axes.h"
#include "compile/graph/bounds.h"
#include "compile/graph/rewrite.h"
#include "ir/accumulation.h"

enum { MIN_BLOCK = 128, MAX_BLOCKS = 16, BLOCK_MULTIPLE = 64, MAX_MEMBERS = 40, MAX_DEPTH = 16 };

/* A variable between the masked scores and the weights. */
typedef struct {
    const Var *var;
    tn_value whole; /* if the graph is the one being built */
    int uses;
    tn_value visible, hidden; /* of the block in hand. A value for each row has only the second. */
} Member;

typedef struct {
    const Shape *shape; /* of the weights */
    int side, query_axis, key_axis;
    Member members[MAX_MEMBERS]; /* each after its operands */
    int count;
    const Member *masked;
    int64_t query_block, key_block;
    int64_t first_keys[MAX_BLOCKS], end_keys[MAX_BLOCKS]; /* by block of queries */
} Attention;

static int64_t block_length(int64_t length) {
    return max_of(round_up(divide_up(length, MAX_BLOCKS), BLOCK_MULTIPLE), MIN_BLOCK);
}

static Box box_of(const Attention *attention, int64_t query, int64_t first_key, int64_t end_key) {
    Box box = whole_box_of(attention->shape);
    int64_t *end = &box.limits.at[attention->query_axis];
    box.starts.at[attention->query_axis] = query;
    *end = min_of(*end, query + attention->query_block);
    box.starts.at[attention->key_axis] = first_key;
    box.limits.at[attention->key_axis] = min_of(end_key, attention->shape->dims[attention->key_axis]);
    return box;
}

/* Which operand of a select is the constant: 1, 2, or 0 for neither. */
static int constant_of(const Node *select) {
    return var_splat(select->operands[2]) ? 2 : var_splat(select->operands[1]) != NULL;
}

/* Finds the keys that each block of queries may see, and whether that spares enough of them. */
static bool find_visible_keys(Attention *attention, const Node *select) {
    int64_t queries = attention->shape->dims[attention->query_axis], keys = attention->shape->dims[attention->key_axis];
    int64_t step = attention->key_block, hidden = 0;
    for (int64_t query = 0, block = 0; query < queries; query += attention->query_block, block++) {
        int64_t ends[] = {0, round_up(keys, step)};
        for (int back = 0; back < 2; back++)
            for (; ends[1] - ends[0] > step; ends[back] += back ? -step : step) {
                Box box = box_of(attention, query, ends[back] - back * step, ends[back] + !back * step);
                if (!mask_is_all(select->operands[0], &box, constant_of(select) == 1)) break;
            }
        attention->first_keys[block] = ends[0];
        attention->end_keys[block] = min_of(ends[1], keys);
        hidden += (keys - attention->end_keys[block] + ends[0]) * min_of(attention->query_block, queries - query);
    }
    return hidden >= queries * keys / 5;
}

/* The axes that tell rows apart. */
static Axes row_axes(const Attention *attention) {
    Axes axes = {0};
    for (int axis = 0; axis < attention->shape->rank; axis++)
        if (axis != attention->key_axis && attention->shape->dims[axis] != 1) axes_add(&axes, axis);
    return axes;
}

static bool is_wide(const Attention *attention, const Var *var) {
    return shape_same_dims(&var->shape, attention->shape);
}

static bool keeps_rows_apart(const Attention *attention, const Node *node) {
    const Op *op = &node->op;
    Axes rows = row_axes(attention);
    if (prim_is(op->prim, PER_ELEMENT)) return true;
    if (is_wide(attention, node->results))
        return op->prim == PRIM_BROADCAST && ints_equal(op->broadcast.axes, axes_ints(&rows));
    if (op->prim != PRIM_REDUCE) return op->prim == PRIM_RESHAPE && !is_wide(attention, node->operands[0]);
    Prim reducer = graph_binary_prim(op->regions[0]);
    return (reducer == PRIM_MAX || (reducer == PRIM_ADD && dtypes[node->results->shape.dtype].bytes >= 4)) &&
           is_wide(attention, node->operands[0]) && ints_equal(op->axes, TN_INTS(attention->key_axis)) &&
           var_literal(node->operands[1]);
}

static Member *member_of(Attention *attention, const Var *var) {
    for (int i = 0; i < attention->count; i++)
        if (attention->members[i].var == var) return &attention->members[i];
    return NULL;
}

static tn_value operand_of(tn_value whole, int index) { return whole.bits ? value_operand(whole, index) : whole; }

static bool collect(Attention *attention, const Var *var, tn_value whole, int depth) {
    Member *known = member_of(attention, var);
    const Node *node = var->node;
    if (known) known->uses++;
    if (known || var_splat(var)) return true;
    if (!node || depth > MAX_DEPTH || !keeps_rows_apart(attention, node)) return false;
    bool is_masked = !attention->masked && node->op.prim == PRIM_SELECT && is_wide(attention, var) &&
                     constant_of(node) && find_visible_keys(attention, node);
    for (int i = 0; !is_masked && i < node->operand_count; i++)
        if (!collect(attention, node->operands[i], operand_of(whole, i), depth + 1)) return false;
    if (attention->count == MAX_MEMBERS) return false;
    attention->members[attention->count++] = (Member){var, whole, 1};
    if (is_masked) attention->masked = &attention->members[attention->count - 1];
    return true;
}

/* `operands` is NULL where the node's own are meant. */
static bool find_attention(Attention *attention, const Node *dot, const tn_value *operands) {
    if (dot->op.prim != PRIM_DOT || dot->op.dot.lhs_contracting.count != 1 || !dtype_is(dot->op.dtype, CLASS_FLOAT) ||
        !dtype_is(dot->operands[0]->shape.dtype, CLASS_FLOAT))
        return false;
    for (int side = 0; side < 2; side++) {
        const Var *weights = operands ? value_var(operands[side]) : dot->operands[side];
        const Shape *shape = &dot->operands[side]->shape;
        Axes queries = dot_free_axes(dot, side);
        for (int i = 0; weights && i < queries.count; i++) {
            int key = (int)dot_contracting(&dot->op, side).at[0], query = (int)queries.at[i];
            if (min_of(shape->dims[query], shape->dims[key]) < 2 * (int64_t)MIN_BLOCK) continue;
            *attention = (Attention){shape,
                                     side,
                                     query,
                                     key,
                                     .query_block = block_length(shape->dims[query]),
                                     .key_block = block_length(shape->dims[key])};
            if (collect(attention, weights, operands ? operands[side] : (tn_value){0}, 0) && attention->masked)
                return true;
        }
    }
    return false;
}

bool has_hidden_keys(const Node *node) {
    Attention attention;
    if (!find_attention(&attention, node, NULL) || !shape_count(&node->results->shape)) return false;
    for (int i = 0; i < attention.count; i++)
        if (attention.members[i].uses != attention.members[i].var->uses) return false; /* a gradient needs it whole */
    return true;
}

/* Rewriting */

static tn_value slice_to(tn_value x, const Box *box) {
    return op_slice(x, axes_ints(&box->starts), axes_ints(&box->limits), ints_ones(box->starts.count));
}

/* The part of an operand that goes into a part of the result. False if that is no box. */
static bool box_in_operand(const Node *node, int operand, const Box *box, Box *part) {
    *part = whole_box_of(&node->operands[operand]->shape);
    for (int axis = 0; axis < box->starts.count; axis++) {
        if (box->limits.at[axis] - box->starts.at[axis] == node->results->shape.dims[axis]) continue;
        int own = axis_in_operand(node, operand, axis);
        if (own == MIXED_AXIS) return false;
        if (own == NO_AXIS) continue;
        part->starts.at[own] = box->starts.at[axis];
        part->limits.at[own] = box->limits.at[axis];
    }
    return true;
}

static Axes dims_of(const Box *box) {
    Axes dims = box->limits;
    for (int axis = 0; axis < dims.count; axis++) dims.at[axis] -= box->starts.at[axis];
    return dims;
}

/* Part of the scores, from parts of what they are made of. */
static tn_value narrowed(tn_value whole, const Box *box, int depth) {
    const Node *node = value_var(whole) ? value_var(whole)->node : NULL;
    Prim prim = node ? node->op.prim : PRIM_CONSTANT;
    tn_value operands[3] = {{0}};
    if (!node || depth > MAX_DEPTH / 2 ||
        !(prim_is(prim, PER_ELEMENT) || prim == PRIM_DOT || prim == PRIM_RESHAPE || prim == PRIM_TRANSPOSE))
        return slice_to(whole, box);
    for (int i = 0; i < node->operand_count; i++) {
        Box part;
        if (!box_in_operand(node, i, box, &part)) return slice_to(whole, box);
        tn_value operand = value_operand(whole, i);
        operands[i] = prim == PRIM_DOT ? slice_to(operand, &part) : narrowed(operand, &part, depth + 1);
    }
    Axes dims = dims_of(box);
    return prim == PRIM_RESHAPE ? op_reshape(operands[0], axes_ints(&dims))
                                : bind_op(&node->op, node->operand_count, operands);
}

static tn_value scaled(tn_value x, double factor) { return op_binary(PRIM_MUL, x, op_full_like(x, factor)); }

static tn_value filled_like(const Var *splat, const Axes *dims) {
    return op_fill(value_take(tensor_copy_of(&(Shape){.dtype = splat->shape.dtype}, var_splat(splat)->data)),
                   axes_ints(dims));
}

/* `dims` has those of the visible part, and then those of one key. */
static void compute(Attention *attention, Member *member, const Axes *dims) {
    const Node *node = member->var->node;
    tn_value operands[2][3] = {{{0}}};
    for (int i = 0; i < node->operand_count; i++) {
        const Member *operand = member_of(attention, node->operands[i]);
        operands[0][i] = operand ? operand->visible : filled_like(node->operands[i], &dims[0]);
        operands[1][i] = operand ? operand->hidden : filled_like(node->operands[i], &dims[1]);
    }
    member->hidden = operands[1][0];
    if (node->op.prim == PRIM_BROADCAST) {
        member->visible = op_broadcast(member->hidden, axes_ints(&dims[0]), ints_range(0, dims->count));
    } else if (node->op.prim == PRIM_REDUCE) {
        Prim reducer = graph_binary_prim(node->op.regions[0]);
        int64_t hidden = attention->shape->dims[attention->key_axis] - dims->at[attention->key_axis];
        tn_value visible = tn_at(BIND(&node->op, operands[0][0], value_operand(member->whole, 1)), 0);
        visible = op_reshape(visible, axes_ints(&dims[1]));
        tn_value rest = reducer == PRIM_ADD ? scaled(member->hidden, (double)hidden) : member->hidden;
        member->hidden = hidden ? op_binary(reducer, visible, rest) : visible;
    } else if (node->op.prim != PRIM_RESHAPE) {
        if (is_wide(attention, member->var)) member->visible = bind_op(&node->op, node->operand_count, operands[0]);
        member->hidden = bind_op(&node->op, node->operand_count, operands[1]);
    }
}

static tn_value multiply(const Attention *attention, const Op *dot, tn_value weights, tn_value values) {
    return attention->side ? BIND(dot, values, weights) : BIND(dot, weights, values);
}

static tn_value attend_block(Attention *attention, const Op *dot, tn_value values, int block) {
    int64_t first = attention->first_keys[block], end = attention->end_keys[block];
    Box box = box_of(attention, block * attention->query_block, first, end);
    Axes dims[] = {dims_of(&box), dims_of(&box)};
    dims[1].at[attention->key_axis] = 1;
    for (Member *member = attention->members; member < attention->members + attention->count; member++) {
        if (member != attention->masked) {
            compute(attention, member, dims);
            continue;
        }
        member->visible = narrowed(member->whole, &box, 0);
        member->hidden = filled_like(member->var->node->operands[constant_of(member->var->node)], &dims[1]);
    }
    const Member *weights = &attention->members[attention->count - 1];
    int axis = (int)dot_contracting(dot, !attention->side).at[0];
    tn_value result = multiply(attention, dot, weights->visible, op_slice_axis(values, axis, first, end)), rest = {0};
    /* Shrunk by a power of two, finite values have a finite sum. */
    int64_t keys = tn_dim(values, axis), shrinking = (int64_t)1 << (64 - __builtin_clzll((uint64_t)keys));
    for (int64_t key = 0; key < keys; key += attention->key_block) {
        if (key >= first && key < end) continue;
        tn_value part = op_slice_axis(values, axis, key, min_of(key + attention->key_block, keys));
        part = op_reduce(PRIM_ADD, scaled(op_convert(part, dot->dtype), 1 / (double)shrinking), TN_AXES(axis));
        rest = rest.bits ? op_binary(PRIM_ADD, rest, part) : part;
    }
    if (!rest.bits) return result;
    Axes one_key = axes_from(tn_dims_of(values));
    one_key.at[axis] = 1;
    rest = op_reshape(rest, axes_ints(&one_key));
    return op_binary(
        PRIM_ADD, result,
        multiply(attention, dot, scaled(op_convert(weights->hidden, dot->dtype), (double)shrinking), rest));
}

tn_value skip_hidden_keys(const Node *node, const tn_value *operands, void *pass) {
    if (node->op.prim == PRIM_WHILE || node->op.prim == PRIM_CASE) return rewrite_regions(node, operands, pass);
    Attention attention;
    if (node->op.prim != PRIM_DOT || !has_hidden_keys(node) || !find_attention(&attention, node, operands))
        return bind_op(&node->op, node->operand_count, operands);
    tn_value blocks[MAX_BLOCKS];
    int count = (int)divide_up(attention.shape->dims[attention.query_axis], attention.query_block);
    Op dot = node->op;
    dot.dtype = contraction_dtype(node->operands[0]->shape.dtype, dot.dtype);
    for (int i = 0; i < count; i++)
        blocks[i] = op_convert(attend_block(&attention, &dot, operands[!attention.side], i), node->op.dtype);
    return op_concatenate(count, blocks, axis_in_result(node, attention.side, attention.query_axis));
}

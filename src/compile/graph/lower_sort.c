/* A sort finds positions and then gathers. Where the comparator only compares keys, the keys are computed once, as
 * unsigned integers for the radix routine. */
#include <math.h>

#include "compile/graph/lower.h"
#include "ir/region.h"

/* Unsigned integers in the order of x, which is the total order for floats. They are as narrow as can be, since the
 * routine skips constant digits. */
static tn_value unsigned_key(tn_value x) {
    x = op_total_order_key(x);
    const Shape *shape = shape_of(x);
    int bytes = dtypes[shape->dtype].bytes;
    tn_dtype dtype = dtype_of_class(CLASS_UNSIGNED, bytes);
    if (!dtype_is(shape->dtype, CLASS_SIGNED)) return op_convert(x, dtype);
    tn_value sign = op_fill(op_integer(dtype, (int64_t)((uint64_t)1 << (8 * bytes - 1))), shape_dims(shape));
    return op_binary(PRIM_XOR, op_convert(x, dtype), sign);
}

static int key_bytes(tn_value key) { return dtypes[shape_of(key)->dtype].bytes; }

static tn_value largest_positions(tn_value keys, int64_t k) {
    keys = op_convert(keys, key_bytes(keys) == 8 ? TN_U64 : TN_U32);
    return tn_at(bind_op(&(Op){.prim = PRIM_TOP_K, .k = k}, 1, &keys), 1);
}

/* Applies a scalar comparator to whole arrays, with the rows on both sides. Gives its values by id, or NULL. */
static tn_value *values_on_rows(const Graph *comparator, const tn_value *rows) {
    tn_value *values = SCOPE_ARRAY(tn_value, comparator->var_count);
    for (int i = 0; values && i < comparator->parameters.count; i++) values[i] = rows[i / 2];
    for (int i = 0; values && i < comparator->nodes.count; i++) {
        const Node *node = comparator->nodes.at[i];
        tn_value operands[3];
        for (int o = 0; o < node->operand_count; o++) operands[o] = values[node->operands[o]->id];
        tn_value result = bind_op(&node->op, node->operand_count, operands);
        values[node->results->id] = node->operand_count ? result : op_fill(result, tn_dims_of(rows[0]));
    }
    return values;
}

/* The largest goes first. */
static tn_value rank_of(const SortKey *key, tn_value x) {
    if (dtype_is(key->value->shape.dtype, CLASS_FLOAT))
        x = op_select(op_binary(PRIM_NE, x, x), op_full_like(x, NAN), op_binary(PRIM_ADD, x, op_full_like(x, 0)));
    return key->descending ? unsigned_key(x) : op_unary(PRIM_NOT, unsigned_key(x));
}

/* Neighbouring keys are packed into words, and the words sorted stably from the last to the first. */
static tn_value positions_by_keys(const SortKeys *keys, const tn_value *values, int last, int64_t length) {
    tn_value ranks[MAX_SORT_KEYS], positions = {0};
    for (int i = 0; i < keys->count; i++) ranks[i] = rank_of(&keys->at[i], values[keys->at[i].value->id]);
    for (int end = keys->count, first = end; end > 0; end = first) {
        int bytes = 0;
        while (first > 0 && bytes + key_bytes(ranks[first - 1]) <= 8) bytes += key_bytes(ranks[--first]);
        tn_dtype dtype = bytes > 4 ? TN_U64 : TN_U32;
        tn_value word = op_convert(ranks[first], dtype);
        for (int i = first + 1; i < end; i++)
            word = op_binary(PRIM_OR, op_binary(PRIM_SHIFT_LEFT, word, op_full_like(word, 8 * key_bytes(ranks[i]))),
                             op_convert(ranks[i], dtype));
        tn_value order = largest_positions(positions.bits ? op_take_along_axis(word, positions, last) : word, length);
        positions = positions.bits ? op_take_along_axis(positions, order, last) : order;
    }
    return positions;
}

tn_value lower_sort(const Node *node, const tn_value *operands) {
    const Graph *comparator = node->op.regions[0];
    const Shape *shape = &node->results->shape;
    int count = node->operand_count, axis = (int)node->op.axis, last = shape->rank - 1;
    tn_value *rows = SCOPE_ARRAY(tn_value, count), positions;
    if (!rows) return value_failed();
    for (int i = 0; i < count; i++)
        if (!value_object(rows[i] = op_move_axis(operands[i], axis, last))) return value_failed();
    SortKeys keys;
    if (region_sort_keys(comparator, &keys)) {
        const tn_value *values = values_on_rows(comparator, rows);
        positions = values ? positions_by_keys(&keys, values, last, shape->dims[axis]) : value_failed();
    } else {
        Op along_last = node->op;
        along_last.axis = last;
        positions = tn_at(values_list(sort_with_positions(&along_last, count, rows)), count);
    }
    for (int i = 0; i < count; i++) rows[i] = op_move_axis(op_take_along_axis(rows[i], positions, last), last, axis);
    return tn_list(count, rows);
}

tn_value lower_top_k(const Node *node, const tn_value *operands) {
    tn_value positions = largest_positions(unsigned_key(operands[0]), node->op.k);
    return TN_LIST(op_take_along_axis(operands[0], positions, node->results->shape.rank - 1), positions);
}

/* A sort finds positions and then gathers. Where the comparator only compares a key, the keys are computed once, as
 * unsigned integers for the radix kernel. */
#include <math.h>

#include "compile/graph/lower.h"
#include "ir/region.h"

static tn_value take_along_last(tn_value x, tn_value positions) {
    int last = tn_rank(x) - 1;
    if (last < 0) return op_unary(PRIM_NEG, x); /* passes the error on */
    Op gather = {.prim = PRIM_GATHER,
                 .indexing = {.collapsed_axes = ints_range(last, 1),
                              .operand_batch_axes = ints_range(0, last),
                              .index_batch_axes = ints_range(0, last),
                              .index_map = ints_range(last, 1),
                              .slice_sizes = ints_ones(last + 1),
                              .index_axis = last + 1}};
    return BIND(&gather, x, positions);
}

/* u32 or u64 values in the order of x, which is the total order for floats. */
static tn_value unsigned_key(tn_value x) {
    x = op_total_order_key(x);
    const Shape *shape = value_shape("sort", x);
    if (!shape) return value_failed();
    int bytes = dtypes[shape->dtype].bytes == 8 ? 8 : 4;
    tn_dtype dtype = dtype_of_class(CLASS_UNSIGNED, bytes);
    if (!dtype_is(shape->dtype, CLASS_SIGNED)) return op_convert(x, dtype);
    tn_value sign = op_fill(op_integer(dtype, bytes == 8 ? INT64_MIN : INT32_MIN), shape_dims(shape));
    return op_binary(PRIM_XOR, op_convert(x, dtype), sign);
}

static tn_value largest_positions(tn_value keys, int64_t k) {
    return tn_at(bind_op(&(Op){.prim = PRIM_TOP_K, .k = k}, 1, &keys), 1);
}

/* Applies the part of a scalar comparator that gives the key to a whole array. */
static tn_value keys_of(const Graph *comparator, const SortKey *key, tn_value x) {
    tn_value *values = SCOPE_ARRAY(tn_value, comparator->var_count);
    if (!values) return value_failed();
    for (int i = 0; i < comparator->parameters.count; i++)
        values[i] = i == 2 * key->operand
                        ? x
                        : op_fill(op_integer(comparator->parameters.at[i]->shape.dtype, 0), tn_dims_of(x));
    for (int i = 0; key->key->node && i <= key->key->node->index; i++) {
        const Node *node = comparator->nodes.at[i];
        tn_value operands[3];
        for (int o = 0; o < node->operand_count; o++) operands[o] = values[node->operands[o]->id];
        tn_value result = bind_op(&node->op, node->operand_count, operands);
        values[node->results->id] = node->operand_count ? result : op_fill(result, tn_dims_of(x));
    }
    tn_value keys = values[key->key->id];
    if (!dtype_is(key->key->shape.dtype, CLASS_FLOAT)) return keys;
    tn_value one_zero = op_binary(PRIM_ADD, keys, op_full_like(keys, 0));
    return op_select(op_binary(PRIM_NE, keys, keys), op_full_like(keys, NAN), one_zero);
}

static tn_value compare_without_positions(tn_value args, void *comparator) {
    Values arguments = values_of("sort", args);
    return arguments.at ? bind_graph(comparator, arguments.at) : value_failed();
}

/* `rows` has room for one more operand. */
static tn_value positions_by_comparator(const Graph *comparator, int count, tn_value *rows) {
    static const Shape position = {.dtype = TN_I32};
    const Shape **shapes = SCOPE_ARRAY(const Shape *, 2 * count + 2);
    if (!shapes) return value_failed();
    for (int i = 0; i < 2 * count + 2; i++)
        shapes[i] = i < 2 * count ? &comparator->parameters.at[i]->shape : &position;
    Graph *region = stage_closed(NULL, 2 * count + 2, shapes, compare_without_positions, (void *)comparator);
    if (!region) return value_failed();
    int last = tn_rank(rows[0]) - 1;
    rows[count] = op_iota(TN_I32, tn_dims_of(rows[0]), last);
    return tn_at(
        bind_op(&(Op){.prim = PRIM_SORT, .axis = last, .region_count = 1, .regions = &region}, count + 1, rows), count);
}

tn_value lower_sort(const Node *node, const tn_value *operands) {
    const Graph *comparator = node->op.regions[0];
    const Shape *shape = &node->results->shape;
    int count = node->operand_count, axis = (int)node->op.axis, last = shape->rank - 1;
    tn_value *rows = SCOPE_ARRAY(tn_value, count + 1), positions;
    if (!rows) return value_failed();
    for (int i = 0; i < count; i++)
        if (!value_object(rows[i] = op_move_axis(operands[i], axis, last))) return value_failed();
    SortKey key;
    if (region_sort_key(comparator, &key)) {
        tn_value keys = unsigned_key(keys_of(comparator, &key, rows[key.operand]));
        positions = largest_positions(key.descending ? keys : op_unary(PRIM_NOT, keys), shape->dims[axis]);
    } else {
        positions = positions_by_comparator(comparator, count, rows);
    }
    for (int i = 0; i < count; i++) rows[i] = op_move_axis(take_along_last(rows[i], positions), last, axis);
    return tn_list(count, rows);
}

tn_value lower_top_k(const Node *node, const tn_value *operands) {
    tn_value positions = largest_positions(unsigned_key(operands[0]), node->op.k);
    return TN_LIST(take_along_last(operands[0], positions), positions);
}

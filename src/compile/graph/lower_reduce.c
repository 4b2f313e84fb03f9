/* Widens the accumulation of 16-bit floats, and splits long reductions in levels,
 * which keeps sums accurate and gives threads and vector lanes something to share. */
#include "compile/graph/lower.h"
#include "ir/accumulation.h"

/* The most terms in one level. Along the last axis they spread over at least 8 accumulators. */
enum { MAX_ROW_TERMS = 2048, MAX_COLUMN_TERMS = 256, ENOUGH_RESULTS = 64, WORTH_SHARING = 1 << 14, MAX_OPERANDS = 8 };

/* Each wide row of an array that is not in cache is a stream, and the hardware prefetches only so many. */
enum { WIDE_ROW_BYTES = 1024, CACHED_BYTES = 1 << 20, MAX_STREAMED_ROWS = 32 };

/* An extreme is the same in f32, where it needs no conversions between the terms. */
tn_value bind_widened(const Node *node, const tn_value *operands, Decomposition *bind) {
    Prim prim = graph_binary_prim(node->op.regions[0]);
    bool is_extreme = (prim == PRIM_MAX || prim == PRIM_MIN) && is_half_float(node->results->shape.dtype);
    return is_extreme || reducer_widens(node->op.regions[0])
               ? bind_in_f32(&node->op, node->operand_count, operands, bind)
               : bind(&node->op, node->operand_count, operands);
}

/* The length of the runs that a long axis is cut in: a divisor if there is a good one. */
static int64_t run_length(int64_t size, int64_t longest) {
    for (int multiple = 32; multiple >= 1; multiple /= 2)
        for (int64_t length = longest / multiple * multiple; length * 4 > longest; length -= multiple)
            if (size % length == 0) return length;
    return longest;
}

static tn_value reduce_in_levels(const Op *op, int count, const tn_value *operands);

static tn_value reduce_axes(const Op *op, tn_ints axes, int count, const tn_value *operands) {
    Op level = *op;
    level.axes = axes;
    return reduce_in_levels(&level, count, operands);
}

/* Reduces `axes`, of which `axis` is the first, keeping one result for each run of `length` along that axis. */
static tn_value reduce_runs(const Op *op, tn_ints axes, int count, const tn_value *operands, int64_t start,
                            int64_t runs, int64_t length) {
    int axis = (int)axes.at[0], arity = count / 2;
    tn_ints dims = tn_dims_of(operands[0]);
    Axes split = {0}, shifted = {0};
    for (int i = 0; i < dims.count; i++) {
        if (i == axis) axes_add(&split, runs);
        axes_add(&split, i == axis ? length : dims.at[i]);
    }
    for (int i = 0; i < axes.count; i++) axes_add(&shifted, axes.at[i] + 1);
    tn_value parts[2 * MAX_OPERANDS];
    Prim prim = graph_binary_prim(op->regions[0]);
    for (int i = 0; i < arity; i++) {
        parts[i] = op_reshape(op_slice_axis(operands[i], axis, start, start + runs * length), axes_ints(&split));
        /* A sum's initial value must count once. */
        bool counts = prim == PRIM_ADD || prim == PRIM_MUL || prim == PRIM_XOR;
        parts[arity + i] = counts ? op_identity(prim, op->regions[0]->results.at[0]->shape.dtype) : operands[arity + i];
    }
    Op level = *op;
    level.axes = axes_ints(&shifted);
    return bind_op(&level, count, parts);
}

/* The first level takes the reduced axes from position `first` on, that one in runs of `length`. */
static tn_value split(const Op *op, int count, const tn_value *operands, int first, int64_t length) {
    tn_ints inner = {op->axes.count - first, op->axes.at + first};
    int axis = (int)inner.at[0], arity = count / 2;
    int64_t size = tn_dim(operands[0], axis), rest = size % length;
    tn_value whole = reduce_runs(op, inner, count, operands, 0, size / length, length);
    tn_value last = rest ? reduce_runs(op, inner, count, operands, size - rest, 1, rest) : whole;
    tn_value partial[2 * MAX_OPERANDS];
    for (int i = 0; i < arity; i++) {
        partial[i] = op_concatenate(rest ? 2 : 1, (tn_value[]){tn_at(whole, i), tn_at(last, i)}, axis);
        partial[arity + i] = operands[arity + i];
    }
    return reduce_axes(op, (tn_ints){first + 1, op->axes.at}, count, partial);
}

static tn_value reduce_in_levels(const Op *op, int count, const tn_value *operands) {
    const Shape *shape = value_shape("reduce", operands[0]);
    if (!shape) return value_failed();
    int64_t terms = 1, trailing = 1;
    for (int i = 0; i < op->axes.count; i++) terms *= shape->dims[op->axes.at[i]];
    if (terms <= 1 || shape->rank == TN_MAX_RANK || count > 2 * MAX_OPERANDS) return bind_op(op, count, operands);
    for (int axis = (int)op->axes.at[op->axes.count - 1] + 1; axis < shape->rank; axis++) trailing *= shape->dims[axis];
    Prim prim = graph_binary_prim(op->regions[0]);
    int64_t longest = trailing == 1 && prim != PRIM_COUNT ? MAX_ROW_TERMS : MAX_COLUMN_TERMS;
    if (trailing * dtypes[shape->dtype].bytes >= WIDE_ROW_BYTES && shape_bytes(shape) > CACHED_BYTES)
        longest = MAX_STREAMED_ROWS;
    bool rounds = dtype_is(shape->dtype, CLASS_INEXACT) && prim == PRIM_ADD;
    bool starves = shape_count(shape) >= WORTH_SHARING && (shape_count(shape) / terms < ENOUGH_RESULTS || trailing > 1);
    bool associates = prim == PRIM_COUNT || prim_commutes(prim);
    if (terms <= longest || !(rounds || starves) || !associates) return bind_op(op, count, operands);
    int first = op->axes.count - 1;
    while (shape->dims[op->axes.at[first]] <= longest) longest /= shape->dims[op->axes.at[first--]];
    return split(op, count, operands, first, run_length(shape->dims[op->axes.at[first]], longest));
}

static tn_value sort_axes_and_reduce(const Op *op, int count, const tn_value *operands) {
    Axes kept = axes_except(tn_rank(operands[0]), op->axes, TN_INTS());
    Axes sorted = axes_except(tn_rank(operands[0]), axes_ints(&kept), TN_INTS());
    if (count > 2) return reduce_axes(op, axes_ints(&sorted), count, operands);
    return reduce_axes(op, axes_ints(&sorted), 2,
                       (tn_value[]){lay_out_pairs(operands[0], axes_ints(&sorted)), operands[1]});
}

tn_value reduce_plainly(Prim prim, tn_value x, tn_ints axes) {
    tn_dtype dtype = shape_of(x)->dtype;
    Graph *region = value_object(x) ? op_binary_region(prim, dtype) : NULL;
    Op op = {.prim = PRIM_REDUCE, .axes = axes, .region_count = 1, .regions = &region};
    return region ? tn_at(reduce_in_levels(&op, 2, (tn_value[]){x, op_identity(prim, dtype)}), 0) : value_failed();
}

tn_value lower_reduce(const Node *node, const tn_value *operands) {
    tn_value positions = lower_argmax(node, operands);
    return positions.bits ? positions : bind_widened(node, operands, sort_axes_and_reduce);
}

tn_value lower_cumulative(const Node *node, const tn_value *operands) {
    const Shape *shape = &node->results->shape;
    bool is_sum = graph_binary_prim(node->op.regions[0]) == PRIM_ADD; /* which starts from 0, and 0 + -0 is +0 */
    if (shape->dims[node->op.cumulative.axis] == 1)
        return is_sum ? op_binary(PRIM_ADD, operands[0], op_fill(operands[1], shape_dims(shape))) : operands[0];
    return bind_widened(node, operands, bind_op);
}

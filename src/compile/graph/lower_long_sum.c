/* A product with long sums and few results becomes a batch of products over parts of its terms, which are then added.
 * That gives the threads something to share, and keeps the sums accurate. */
#include "compile/graph/lower.h"
#include "ir/infer.h"

enum { PART_TERMS = 1024, MAX_PARTS = 64, MAX_PARTIAL_SUMS = 256 << 10, TERMS_PER_SIDE = 16, FEW_ROWS = 8 };

/* Puts two axes in the place of one, which loses the elements that do not fill a part. */
static tn_value in_parts(tn_value x, int axis, int64_t parts) {
    tn_ints dims = tn_dims_of(x);
    int64_t length = dims.at[axis] / parts;
    Axes split = {0};
    for (int i = 0; i < dims.count; i++) {
        if (i == axis) axes_add(&split, parts);
        axes_add(&split, i == axis ? length : dims.at[i]);
    }
    return op_reshape(op_slice_axis(x, axis, 0, parts * length), axes_ints(&split));
}

static void add_shifted(Axes *axes, tn_ints others, int64_t from) {
    for (int i = 0; i < others.count; i++) axes_add(axes, others.at[i] + (others.at[i] >= from));
}

static tn_value dot_in_parts(Op op, const tn_value *sides, const int *axes, int64_t parts) {
    const struct Dot dot = op.dot;
    Axes batch[] = {{1, {axes[0]}}, {1, {axes[1]}}}, sums[2] = {{0}};
    for (int side = 0; side < 2; side++) {
        add_shifted(&batch[side], side ? dot.rhs_batch : dot.lhs_batch, axes[side]);
        add_shifted(&sums[side], side ? dot.rhs_contracting : dot.lhs_contracting, axes[side]);
    }
    op.dot = (struct Dot){axes_ints(&batch[0]), axes_ints(&batch[1]), axes_ints(&sums[0]), axes_ints(&sums[1])};
    tn_value lhs = in_parts(sides[0], axes[0], parts);
    return op_reduce(PRIM_ADD, BIND(&op, lhs, in_parts(sides[1], axes[1], parts)), TN_AXES(0));
}

/* The parts of the input's features become groups, each with all the kernel's outputs. */
static tn_value convolution_in_parts(Op op, const tn_value *sides, const int *axes, int64_t parts) {
    int outputs = (int)op.convolution.kernel_layout.at[0], features = (int)op.convolution.output_layout.at[1];
    Axes dims = axes_from(tn_dims_of(sides[1]));
    dims.at[axes[1]] /= parts;
    dims.at[outputs] *= parts;
    tn_value kernel = op_reshape(op_move_axis(in_parts(sides[1], axes[1], parts), axes[1], outputs), axes_ints(&dims));
    op.convolution.feature_groups = parts;
    tn_value grouped = BIND(&op, op_slice_axis(sides[0], axes[0], 0, dims.at[axes[1]] * parts), kernel);
    return tn_rank(grouped) < 0 ? grouped : op_reduce(PRIM_ADD, in_parts(grouped, features, parts), TN_AXES(features));
}

/* The contracted axes to cut: a convolution's features, or the longest pair of a dot. False if there are none. */
static bool find_axes(const Op *op, const Shape *lhs, int *axes) {
    if (op->prim == PRIM_CONVOLUTION) {
        axes[0] = (int)op->convolution.input_layout.at[1];
        axes[1] = (int)op->convolution.kernel_layout.at[1];
        return op->convolution.feature_groups == 1 && op->convolution.batch_groups == 1;
    }
    for (int i = 0; i < op->dot.lhs_contracting.count; i++) {
        if (i && lhs->dims[op->dot.lhs_contracting.at[i]] <= lhs->dims[axes[0]]) continue;
        axes[0] = (int)op->dot.lhs_contracting.at[i];
        axes[1] = (int)op->dot.rhs_contracting.at[i];
    }
    return op->dot.lhs_contracting.count;
}

static int64_t size_along(const Shape *shape, tn_ints axes) {
    Axes sizes = axes_pick(shape_dims(shape), axes);
    return ints_product(axes_ints(&sizes));
}

static int64_t part_count(const Op *op, const Shape *const *sides, const Shape *result, const int *axes) {
    bool is_dot = op->prim == PRIM_DOT;
    int64_t results = shape_count(result), batch = is_dot ? size_along(sides[0], op->dot.lhs_batch) : 1;
    int64_t terms = is_dot ? size_along(sides[0], op->dot.lhs_contracting)
                           : shape_count(sides[1]) / sides[1]->dims[op->convolution.kernel_layout.at[0]];
    int64_t columns = shape_count(sides[1]) / batch / terms, rows = results / batch / columns, parts = 1;
    /* A few rows of results take a matrix a row at a time, and threads do better with whole rows of it. */
    int large = columns > rows;
    bool streams = is_dot && min_of(rows, columns) <= FEW_ROWS && axes[large] + 1 < sides[large]->rank;
    if (!streams && terms < TERMS_PER_SIDE * max_of(rows, columns)) return 1;
    while (parts < MAX_PARTS && terms / parts >= 2 * PART_TERMS && 2 * parts <= sides[0]->dims[axes[0]] &&
           results <= MAX_PARTIAL_SUMS / (2 * parts))
        parts *= 2;
    /* A count that leaves nothing over saves a second product. */
    for (int64_t even = parts; 2 * even > parts + 1; even--)
        if (sides[0]->dims[axes[0]] % even == 0) return even;
    return parts;
}

/* A constant matrix does better packed whole, and the threads then share its columns. */
static bool is_packable(tn_value operand, const Shape *result) {
    enum { MIN_RESULTS = 1024 };
    const Var *var = value_var(operand);
    while (var && var->node && (prim_is(var->node->op.prim, VIEW) || var->node->op.prim == PRIM_CONVERT))
        var = var->node->operands[0];
    return var && var_literal(var) && !var_splat(var) && shape_count(result) >= MIN_RESULTS;
}

tn_value lower_long_sum(const Op *op, tn_value lhs, tn_value rhs) {
    const tn_value sides[] = {lhs, rhs};
    const Shape *shapes[] = {shape_of(lhs), shape_of(rhs)};
    Shape result;
    int axes[2] = {0};
    if (!value_object(lhs) || !value_object(rhs) || !infer_shapes(op, 2, shapes, &result)) return value_failed();
    tn_value by_taps = lower_taps(op, &result, lhs, rhs);
    if (by_taps.bits) return by_taps;
    bool has_room = max_of(max_of(shapes[0]->rank, shapes[1]->rank), result.rank) < TN_MAX_RANK;
    bool can_cut = has_room && shape_count(&result) && result.dtype != TN_BOOL && find_axes(op, shapes[0], axes);
    can_cut &= !is_packable(lhs, &result) && !is_packable(rhs, &result);
    int64_t parts = can_cut ? part_count(op, shapes, &result, axes) : 1;
    if (parts == 1) return BIND(op, lhs, rhs);
    int64_t length = shapes[0]->dims[axes[0]], done = length / parts * parts;
    tn_value sum = (op->prim == PRIM_DOT ? dot_in_parts : convolution_in_parts)(*op, sides, axes, parts);
    if (done == length) return sum;
    tn_value rest = op_slice_axis(lhs, axes[0], done, length);
    return op_binary(PRIM_ADD, sum, BIND(op, rest, op_slice_axis(rhs, axes[1], done, length)));
}

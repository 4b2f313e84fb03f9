/* Leaves dots and convolutions with one element type, and convolutions with no padding or input dilation. */
#include "compile/graph/lower.h"
#include "ir/accumulation.h"
#include "ir/contraction.h"

enum { QUAD = 4 };

/* Narrow integers are summed in 32 bits, and bools are not summed at all. */
static tn_dtype sum_dtype(tn_dtype operand, tn_dtype result) {
    tn_dtype dtype = contraction_dtype(operand, result);
    return dtype_is(dtype, CLASS_INTEGER) && dtypes[dtype].bytes < 4 ? TN_I32 : dtype;
}

static tn_value multiply(const Op *op, tn_value lhs, tn_value rhs) {
    lhs = op_convert(lhs, op->dtype);
    return lower_long_sum(op, lhs, op_convert(rhs, op->dtype));
}

/* The dot instructions multiply unsigned bytes by signed ones. So one side moves by 128, and the product of the other
 * with that many ones puts it right. */
static tn_value multiply_bytes(const Op *op, tn_value lhs, tn_value rhs) {
    tn_dtype dtype = shape_of(lhs)->dtype;
    if (op->prim != PRIM_DOT || (dtype != TN_I8 && dtype != TN_U8) || shape_of(rhs)->dtype != dtype ||
        !dtype_is(op->dtype, CLASS_INTEGER) || dtypes[op->dtype].bytes != 4)
        return multiply(op, lhs, rhs);
    const struct Dot *dot = &op->dot;
    tn_value sides[] = {lhs, rhs};
    tn_ints batches[] = {dot->lhs_batch, dot->rhs_batch}, sums[] = {dot->lhs_contracting, dot->rhs_contracting};
    /* The smaller side is the one that is summed. */
    int kept = shape_count(shape_of(rhs)) < shape_count(shape_of(lhs)), moved = !kept;
    tn_value flipped = op_binary(PRIM_XOR, sides[moved], op_full_like(sides[moved], dtype == TN_I8 ? -128 : 128));
    sides[moved] = op_bitcast(flipped, dtype == TN_I8 ? TN_U8 : TN_I8);
    tn_value product = multiply(op, sides[0], sides[1]);
    tn_value totals = op_reduce(PRIM_ADD, op_convert(sides[kept], op->dtype), sums[kept]);
    if (tn_rank(totals) < 0 || tn_rank(product) < 0) return value_failed();
    int rank = tn_rank(sides[kept]), first_free = tn_rank(product) - (rank - batches[kept].count - sums[kept].count);
    int next = kept ? first_free : batches[kept].count;
    Axes places = {0};
    for (int axis = 0; axis < rank; axis++)
        if (!ints_contain(sums[kept], axis))
            axes_add(&places, ints_contain(batches[kept], axis) ? ints_find(batches[kept], axis) : next++);
    totals = op_binary(PRIM_MUL, totals, op_full_like(totals, 128));
    return op_binary(dtype == TN_I8 ? PRIM_SUB : PRIM_ADD, product,
                     op_broadcast(totals, tn_dims_of(product), axes_ints(&places)));
}

tn_value convolve_plainly(Op op, tn_value input, tn_value kernel) {
    struct Convolution *convolution = &op.convolution;
    convolution->low = convolution->high = ints_zeros(convolution->strides.count);
    convolution->input_dilation = ints_ones(convolution->strides.count);
    return multiply(&op, input, kernel);
}

/* The narrow integers that a factor was widened from, or else the factor. */
static tn_value unwidened(tn_value factor) {
    const Node *conversion = value_var(factor) ? var_made_by(value_var(factor), PRIM_CONVERT) : NULL;
    if (!conversion) return factor;
    tn_dtype from = conversion->operands[0]->shape.dtype, to = conversion->op.dtype;
    bool widens = op_converts_narrow_integers(&conversion->op, from) && dtypes[to].bytes >= 4;
    bool keeps_values = dtype_is(to, CLASS_SIGNED) || dtype_is(from, CLASS_UNSIGNED);
    return widens && keeps_values ? value_operand(factor, 0) : factor;
}

static tn_value with_zeros_after(tn_value x, int64_t axis, int64_t count) {
    Axes high = axes_from(ints_zeros(shape_of(x)->rank));
    high.at[axis] = count;
    return op_pad(x, op_integer(shape_of(x)->dtype, 0), ints_zeros(high.count), axes_ints(&high),
                  ints_zeros(high.count));
}

/* The dot instructions take four neighbouring bytes, so a picture's few channels go last, and zeros fill them up. */
static tn_value convolve_in_quads(Op op, tn_value input, tn_value kernel) {
    struct Convolution *numbers = &op.convolution;
    int rank = numbers->input_layout.count, axis = (int)numbers->input_layout.at[1];
    int64_t channels = tn_dim(input, axis);
    tn_value planes[QUAD] = {{0}};
    for (int i = 0; i < QUAD; i++)
        planes[i] = i < channels ? op_move_axis(op_slice_axis(input, axis, i, i + 1), axis, rank - 1)
                                 : op_full_like(planes[0], 0);
    Shape shape = *shape_of(planes[0]);
    shape.dims[rank - 1] = QUAD;
    Axes layout = axes_from(numbers->input_layout);
    for (int i = 0; i < rank; i++) layout.at[i] = i == 1 ? rank - 1 : layout.at[i] - (layout.at[i] > axis);
    numbers->input_layout = axes_ints(&layout);
    return convolve_plainly(op, interleave_parts(&shape, QUAD, planes, 1),
                            with_zeros_after(kernel, numbers->kernel_layout.at[1], QUAD - channels));
}

tn_value pad_and_convolve(Op op, tn_value input, tn_value kernel) {
    const struct Convolution *numbers = &op.convolution;
    InputPadding padding;
    if (!value_object(input) || !value_object(kernel)) return value_failed();
    /* Narrow integers stay narrow for the tiles, where depthwise loops would widen each many times. Some 8-bit floats
     * have no zero. */
    bool is_depthwise = numbers->feature_groups > 1 && shape_of(kernel)->dims[numbers->kernel_layout.at[1]] == 1;
    bool is_integer = dtype_is(op.dtype, CLASS_INTEGER) && !is_depthwise;
    input = is_integer ? unwidened(input) : op_convert(input, op.dtype);
    if (convolution_padding(&op, &padding))
        input = op_pad(input, op_integer(shape_of(input)->dtype, 0), axes_ints(&padding.low), axes_ints(&padding.high),
                       axes_ints(&padding.interior));
    if (!value_object(input)) return value_failed();
    const Shape *image = shape_of(input), *weights = shape_of(unwidened(kernel));
    int64_t channels = image->dims[numbers->input_layout.at[1]];
    bool are_bytes = is_integer && dtypes[image->dtype].bits == 8 && dtypes[weights->dtype].bits == 8 &&
                     dtype_is(image->dtype, CLASS_INTEGER) && dtype_is(weights->dtype, CLASS_INTEGER);
    if (are_bytes && channels > 1 && channels <= QUAD && numbers->feature_groups == 1 && numbers->batch_groups == 1 &&
        image->rank < TN_MAX_RANK)
        return convolve_in_quads(op, input, unwidened(kernel));
    return convolve_plainly(op, input, kernel);
}

tn_value lower_contraction(const Node *node, const tn_value *operands) {
    const Shape *result = &node->results->shape;
    if (!shape_count(&node->operands[1]->shape) || !shape_count(&node->operands[0]->shape)) return op_full(result, 0);
    tn_value phased = lower_dilation(node, operands);
    if (phased.bits) return phased;
    Op op = node->op;
    op.dtype = sum_dtype(node->operands[0]->shape.dtype, result->dtype);
    tn_value sum = op.prim == PRIM_DOT ? multiply_bytes(&op, operands[0], operands[1])
                                       : pad_and_convolve(op, operands[0], operands[1]);
    tn_dtype narrow = contraction_dtype(node->operands[0]->shape.dtype, result->dtype);
    return op_convert(op_convert(sum, narrow), result->dtype);
}

/* Narrows one side of a dot to a slice's bounds on the result's axes from `*next` on, which that side gives. */
static tn_value slice_side(tn_value side, tn_ints batch, tn_ints contracting, const Op *slice, int *next) {
    int rank = tn_rank(side);
    if (rank < 0) return side;
    Axes starts = axes_from(ints_zeros(rank)), limits = axes_from(tn_dims_of(side)),
         strides = axes_from(ints_ones(rank));
    for (int axis = 0; axis < rank; axis++) {
        if (ints_contain(contracting, axis)) continue;
        int from = ints_contain(batch, axis) ? ints_find(batch, axis) : (*next)++;
        starts.at[axis] = slice->slice.starts.at[from];
        limits.at[axis] = slice->slice.limits.at[from];
        strides.at[axis] = slice->slice.strides.at[from];
    }
    return op_slice(side, axes_ints(&starts), axes_ints(&limits), axes_ints(&strides));
}

/* Whether nothing else needs the dot at the start of this chain of slices. */
static bool is_only_use(const Node *slice) {
    const Var *source = slice->operands[0];
    while (source->uses == 1 && var_made_by(source, PRIM_SLICE)) source = source->node->operands[0];
    return source->uses == 1 && var_made_by(source, PRIM_DOT);
}

tn_value lower_slice(const Node *node, const tn_value *operands) {
    const Var *lowered = value_var(operands[0]);
    const Node *dot = lowered ? var_made_by(lowered, PRIM_DOT) : NULL;
    if (!dot || !is_only_use(node)) return (tn_value){0};
    const struct Dot *axes = &dot->op.dot;
    int next = axes->lhs_batch.count;
    tn_value lhs = slice_side(value_operand(operands[0], 0), axes->lhs_batch, axes->lhs_contracting, &node->op, &next);
    tn_value rhs = slice_side(value_operand(operands[0], 1), axes->rhs_batch, axes->rhs_contracting, &node->op, &next);
    return BIND(&dot->op, lhs, rhs);
}

/* Rules of the primitives that move elements by fixed amounts. All of them are linear. */
#include "transform/rules.h"

static Batched batch_as(const Batch *batch, Op op) { return all_batched(run_op(&op, batch_operands(batch))); }

static tn_value broadcast_cotangent(const Backward *backward, int operand) {
    const Shape *shape = operand_shape(backward, operand);
    tn_ints dims = backward->op->broadcast.dims, axes = backward->op->broadcast.axes;
    Axes kept = {0}, order = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == dims.at[axes.at[axis]]) axes_add(&kept, axes.at[axis]);
    Axes summed = axes_except(dims.count, axes_ints(&kept), ints_zeros(0));
    Axes remaining = axes_except(dims.count, axes_ints(&summed), ints_zeros(0));
    for (int i = 0; i < kept.count; i++) axes_add(&order, ints_find(axes_ints(&remaining), kept.at[i]));
    tn_value sum = op_reduce(PRIM_ADD, backward->cotangent, axes_ints(&summed));
    return op_reshape(op_transpose(sum, axes_ints(&order)), shape_dims(shape));
}

static Batched broadcast_batch(const Batch *batch) {
    Axes dims = axes_after(batch->size, batch->op->broadcast.dims), axes = axes_with_batch(batch->op->broadcast.axes);
    return batch_as(batch, (Op){.prim = PRIM_BROADCAST, .broadcast = {axes_ints(&dims), axes_ints(&axes)}});
}

const Rules broadcast_rules = {.tangent = linear_tangent, .cotangent = broadcast_cotangent, .batch = broadcast_batch};

static tn_value reshape_cotangent(const Backward *backward, int operand) {
    return op_reshape(backward->cotangent, shape_dims(operand_shape(backward, operand)));
}

static Batched reshape_batch(const Batch *batch) {
    Axes dims = axes_after(batch->size, batch->op->dims);
    return batch_as(batch, (Op){.prim = PRIM_RESHAPE, .dims = axes_ints(&dims)});
}

const Rules reshape_rules = {.tangent = linear_tangent, .cotangent = reshape_cotangent, .batch = reshape_batch};

static tn_value transpose_cotangent(const Backward *backward, int operand) {
    (void)operand;
    Axes inverse = axes_inverse(backward->op->axes);
    return op_transpose(backward->cotangent, axes_ints(&inverse));
}

static Batched transpose_batch(const Batch *batch) {
    Axes axes = axes_with_batch(batch->op->axes);
    return batch_as(batch, (Op){.prim = PRIM_TRANSPOSE, .axes = axes_ints(&axes)});
}

const Rules transpose_rules = {.tangent = linear_tangent, .cotangent = transpose_cotangent, .batch = transpose_batch};

static tn_value reverse_cotangent(const Backward *backward, int operand) {
    (void)operand;
    return op_reverse(backward->cotangent, backward->op->axes);
}

static Batched reverse_batch(const Batch *batch) {
    Axes axes = axes_shifted(batch->op->axes);
    return batch_as(batch, (Op){.prim = PRIM_REVERSE, .axes = axes_ints(&axes)});
}

const Rules reverse_rules = {.tangent = linear_tangent, .cotangent = reverse_cotangent, .batch = reverse_batch};

static tn_value slice_cotangent(const Backward *backward, int operand) {
    const Shape *whole = operand_shape(backward, operand), *part = &backward->node->results->shape;
    tn_ints starts = backward->op->slice.starts;
    Axes high = {0}, interior = {0};
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t stride = part->dims[axis] > 1 ? backward->op->slice.strides.at[axis] : 1;
        axes_add(&high, whole->dims[axis] - starts.at[axis] - (part->dims[axis] - 1) * stride - 1);
        axes_add(&interior, stride - 1);
    }
    return op_pad(backward->cotangent, op_scalar(whole->dtype, 0), starts, axes_ints(&high), axes_ints(&interior));
}

static Batched slice_batch(const Batch *batch) {
    Axes starts = axes_after(0, batch->op->slice.starts), limits = axes_after(batch->size, batch->op->slice.limits);
    Axes strides = axes_after(1, batch->op->slice.strides);
    return batch_as(batch,
                    (Op){.prim = PRIM_SLICE, .slice = {axes_ints(&starts), axes_ints(&limits), axes_ints(&strides)}});
}

const Rules slice_rules = {.tangent = linear_tangent, .cotangent = slice_cotangent, .batch = slice_batch};

static Values concatenate_transpose(const Backward *backward) {
    Values parts = values_new(backward->known.count);
    int axis = (int)backward->op->axis;
    int64_t start = 0;
    for (int i = 0; i < parts.count; i++) {
        int64_t limit = start + operand_shape(backward, i)->dims[axis];
        if (!is_present(backward->known.at[i])) parts.at[i] = op_slice_axis(backward->cotangent, axis, start, limit);
        start = limit;
    }
    return parts;
}

static Batched concatenate_batch(const Batch *batch) {
    return batch_as(batch, (Op){.prim = PRIM_CONCATENATE, .axis = batch->op->axis + 1});
}

const Rules concatenate_rules = {
    .tangent = linear_tangent, .transpose = concatenate_transpose, .batch = concatenate_batch};

/* True where a pad's result holds the padding value. */
static tn_value padding_places(const Op *pad, tn_ints operand_dims) {
    return BIND(pad, op_fill(tn_bool(false), operand_dims), tn_bool(true));
}

static tn_value pad_cotangent(const Backward *backward, int operand) {
    const Shape *shape = operand_shape(backward, 0);
    if (operand == 1)
        return op_reduce(PRIM_ADD, only_where(padding_places(backward->op, shape_dims(shape)), backward->cotangent),
                         ints_range(0, shape->rank));
    Axes cut_low = {0}, cut_high = {0}, starts = {0}, limits = {0}, strides = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        axes_add(&cut_low, max_of(-backward->op->pad.low.at[axis], 0));
        axes_add(&cut_high, max_of(-backward->op->pad.high.at[axis], 0));
        axes_add(&starts, max_of(backward->op->pad.low.at[axis], 0));
        axes_add(&strides, backward->op->pad.interior.at[axis] + 1);
        axes_add(&limits, starts.at[axis] + (shape->dims[axis] - 1) * strides.at[axis] + 1);
    }
    tn_value uncut = op_pad(backward->cotangent, op_scalar(shape->dtype, 0), axes_ints(&cut_low), axes_ints(&cut_high),
                            ints_zeros(shape->rank));
    return op_slice(uncut, axes_ints(&starts), axes_ints(&limits), axes_ints(&strides));
}

static Values pad_by_selecting(Values operands, const void *pad) {
    tn_value padded = BIND(pad, operands.at[0], op_scalar(shape_of(operands.at[0])->dtype, 0));
    return VALUES(
        op_select(padding_places(pad, dims_of(operands.at[0])), op_fill(operands.at[1], dims_of(padded)), padded));
}

static Batched pad_batch(const Batch *batch) {
    if (batch->batched[1]) return batch_expand(batch, pad_by_selecting, batch->op);
    Axes low = axes_after(0, batch->op->pad.low), high = axes_after(0, batch->op->pad.high);
    Axes interior = axes_after(0, batch->op->pad.interior);
    Op pad = {.prim = PRIM_PAD, .pad = {axes_ints(&low), axes_ints(&high), axes_ints(&interior)}};
    return all_batched(run_op(&pad, batch->values));
}

const Rules pad_rules = {.tangent = linear_tangent, .cotangent = pad_cotangent, .batch = pad_batch};

/* Rules of dot and convolution. Both are linear in each operand, and each transpose is again one of its kind. */
#include "transform/rules.h"

static tn_value bilinear_tangent(const Forward *forward) {
    const tn_value *primals = forward->primals.at, *tangents = forward->tangents.at;
    return plus(is_present(tangents[0]) ? BIND(forward->op, tangents[0], primals[1]) : ABSENT,
                is_present(tangents[1]) ? BIND(forward->op, primals[0], tangents[1]) : ABSENT);
}

/* The operand that is not linear, in the type of the result, which may be wider. */
static tn_value other_operand(const Backward *backward, int operand) {
    return op_convert(backward->known.at[1 - operand], backward->op->dtype);
}

static tn_value dot_cotangent(const Backward *backward, int operand) {
    const struct Dot *dot = &backward->op->dot;
    tn_ints batch[] = {dot->lhs_batch, dot->rhs_batch}, contracting[] = {dot->lhs_contracting, dot->rhs_contracting};
    int other = 1 - operand, batch_count = dot->lhs_batch.count;
    Axes unpaired[2];
    for (int i = 0; i < 2; i++) unpaired[i] = axes_except(operand_shape(backward, i)->rank, batch[i], contracting[i]);

    /* The cotangent takes the linear operand's place, so that a matrix product needs no transposition. */
    tn_value factors[2];
    tn_ints new_batch[2], new_contracting[2];
    factors[operand] = backward->cotangent;
    new_batch[operand] = ints_range(0, batch_count);
    new_contracting[operand] = ints_range(batch_count + (other ? unpaired[0].count : 0), unpaired[other].count);
    factors[other] = other_operand(backward, operand);
    new_batch[other] = batch[other];
    new_contracting[other] = axes_ints(&unpaired[other]);
    Op op = {.prim = PRIM_DOT,
             .dtype = backward->op->dtype,
             .dot = {new_batch[0], new_batch[1], new_contracting[0], new_contracting[1]}};

    /* Which of the operand's axes each axis of the product is. */
    Axes origins = axes_from(batch[operand]);
    if (operand == 0) axes_extend(&origins, axes_ints(&unpaired[0]));
    for (int axis = 0; axis < operand_shape(backward, other)->rank; axis++)
        if (ints_contain(contracting[other], axis))
            axes_add(&origins, contracting[operand].at[ints_find(contracting[other], axis)]);
    if (operand == 1) axes_extend(&origins, axes_ints(&unpaired[1]));
    Axes order = axes_inverse(axes_ints(&origins));
    return op_convert(op_transpose(bind_op(&op, 2, factors), axes_ints(&order)), operand_shape(backward, 0)->dtype);
}

static Batched dot_batch(const Batch *batch) {
    const struct Dot *dot = &batch->op->dot;
    tn_ints batch_axes[] = {dot->lhs_batch, dot->rhs_batch}, summed[] = {dot->lhs_contracting, dot->rhs_contracting};
    bool paired = batch->batched[0] && batch->batched[1];
    Axes new_batch[2], new_summed[2];
    for (int i = 0; i < 2; i++) {
        new_batch[i] = paired              ? axes_with_batch(batch_axes[i])
                       : batch->batched[i] ? axes_shifted(batch_axes[i])
                                           : axes_from(batch_axes[i]);
        new_summed[i] = batch->batched[i] ? axes_shifted(summed[i]) : axes_from(summed[i]);
    }
    /* The batched operand goes first, so that the examples are the product's first free axis. */
    int first = !batch->batched[0], second = !first, shared = dot->lhs_batch.count;
    Op op = *batch->op;
    op.dot = (struct Dot){axes_ints(&new_batch[first]), axes_ints(&new_batch[second]), axes_ints(&new_summed[first]),
                          axes_ints(&new_summed[second])};
    tn_value product = BIND(&op, batch->values.at[first], batch->values.at[second]);
    if (paired || !value_peek(product)) return all_batched(VALUES(product));
    int first_free = shape_of(batch->operands.at[first])->rank - shared - summed[first].count;
    int second_free = shape_of(product)->rank - shared - 1 - first_free;
    tn_ints free_axes[] = {ints_range(shared + 1, first_free), ints_range(shared + 1 + first_free, second_free)};
    Axes order = axes_after(shared, ints_range(0, shared));
    axes_extend(&order, free_axes[first]);
    axes_extend(&order, free_axes[second]);
    return all_batched(VALUES(op_transpose(product, axes_ints(&order))));
}

const Rules dot_rules = {.tangent = bilinear_tangent, .cotangent = dot_cotangent, .batch = dot_batch};

static tn_value move_groups(tn_value x, int64_t groups, int64_t from, int64_t to) {
    return groups > 1 ? fold_axis(unfold_axis(x, from, groups), to) : x;
}

/* The layout with its batch and feature axes exchanged. */
static Axes swapped_layout(tn_ints layout) {
    Axes swapped = axes_from(layout);
    swapped.at[0] = layout.at[1];
    swapped.at[1] = layout.at[0];
    return swapped;
}

/* The lengths of one spatial axis once dilated. The output counts as dilated by the stride. */
typedef struct {
    int64_t input, kernel, output;
} Extents;

static Extents dilated_extents(const Backward *backward, int spatial) {
    const struct Convolution *old = &backward->op->convolution;
    int64_t input = operand_shape(backward, 0)->dims[old->input_layout.at[2 + spatial]];
    int64_t kernel = operand_shape(backward, 1)->dims[old->kernel_layout.at[2 + spatial]];
    int64_t output = backward->node->results->shape.dims[old->output_layout.at[2 + spatial]];
    return (Extents){(input - 1) * old->input_dilation.at[spatial] + 1,
                     (kernel - 1) * old->kernel_dilation.at[spatial] + 1, (output - 1) * old->strides.at[spatial] + 1};
}

static tn_value input_cotangent(const Backward *backward) {
    const struct Convolution *old = &backward->op->convolution;
    Axes low = {0}, high = {0}, kernel_layout = swapped_layout(old->kernel_layout);
    for (int i = 0; i < old->strides.count; i++) {
        Extents extents = dilated_extents(backward, i);
        axes_add(&low, extents.kernel - 1 - old->low.at[i]);
        axes_add(&high, extents.input - extents.output + old->low.at[i]);
    }
    int64_t groups = old->feature_groups * old->batch_groups;
    Op op = *backward->op;
    op.convolution = (struct Convolution){.input_layout = old->output_layout,
                                          .kernel_layout = axes_ints(&kernel_layout),
                                          .output_layout = old->input_layout,
                                          .strides = old->input_dilation,
                                          .low = axes_ints(&low),
                                          .high = axes_ints(&high),
                                          .input_dilation = old->strides,
                                          .kernel_dilation = old->kernel_dilation,
                                          .feature_groups = groups,
                                          .batch_groups = 1};
    tn_value kernel =
        move_groups(other_operand(backward, 0), groups, old->kernel_layout.at[0], old->kernel_layout.at[1]);
    kernel = op_reverse(kernel, (tn_ints){old->strides.count, old->kernel_layout.at + 2});
    return move_groups(BIND(&op, backward->cotangent, kernel), old->batch_groups, old->input_layout.at[1],
                       old->input_layout.at[0]);
}

static tn_value kernel_cotangent(const Backward *backward) {
    const struct Convolution *old = &backward->op->convolution;
    Axes high = {0}, input_layout = swapped_layout(old->input_layout);
    Axes kernel_layout = swapped_layout(old->output_layout), output_layout = swapped_layout(old->kernel_layout);
    for (int i = 0; i < old->strides.count; i++) {
        Extents extents = dilated_extents(backward, i);
        axes_add(&high, extents.output + extents.kernel - 1 - extents.input - old->low.at[i]);
    }
    Op op = *backward->op;
    op.convolution = (struct Convolution){.input_layout = axes_ints(&input_layout),
                                          .kernel_layout = axes_ints(&kernel_layout),
                                          .output_layout = axes_ints(&output_layout),
                                          .strides = old->kernel_dilation,
                                          .low = old->low,
                                          .high = axes_ints(&high),
                                          .input_dilation = old->input_dilation,
                                          .kernel_dilation = old->strides,
                                          .feature_groups = old->batch_groups,
                                          .batch_groups = old->feature_groups};
    return BIND(&op, other_operand(backward, 1), backward->cotangent);
}

static tn_value convolution_cotangent(const Backward *backward, int operand) {
    if (!shape_count(operand_shape(backward, 1 - operand))) return ABSENT;
    return op_convert(operand ? kernel_cotangent(backward) : input_cotangent(backward),
                      operand_shape(backward, 0)->dtype);
}

/* The examples join the input's batch, or the kernel's output features, or else become groups. */
static Batched convolution_batch(const Batch *batch) {
    Op op = *batch->op;
    struct Convolution *convolution = &op.convolution;
    tn_value input = batch->values.at[0], kernel = batch->values.at[1];
    bool in_batch = !batch->batched[1] && convolution->batch_groups == 1;
    if (in_batch) {
        input = fold_axis(input, convolution->input_layout.at[0]);
    } else if (!batch->batched[0] && convolution->batch_groups == 1 && convolution->feature_groups == 1) {
        kernel = fold_axis(kernel, convolution->kernel_layout.at[0]);
    } else {
        bool by_feature = convolution->batch_groups == 1;
        input = fold_axis(batch_operand(batch, 0), convolution->input_layout.at[by_feature]);
        kernel = fold_axis(batch_operand(batch, 1), convolution->kernel_layout.at[0]);
        *(by_feature ? &convolution->feature_groups : &convolution->batch_groups) *= batch->size;
    }
    return all_batched(
        VALUES(unfold_axis(BIND(&op, input, kernel), convolution->output_layout.at[!in_batch], batch->size)));
}

const Rules convolution_rules = {
    .tangent = bilinear_tangent, .cotangent = convolution_cotangent, .batch = convolution_batch};

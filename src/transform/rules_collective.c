/* Rules of the collectives. The replicas together compute one function, whose result is the sum of theirs; so the
 * transpose of a sum over replicas is that sum again. Which tangents and cotangents are present follows from the graph
 * alone, so replicas that run the same graph bind the same collectives, in the same order. */
#include <tenon/replicas.h>

#include "op/effect/collective.h"
#include "transform/rules.h"

/* The sums of the members that are present. */
static Values sum_present(const Op *op, Values values) {
    Values present = values_present(values);
    if (!values_ok(present)) return FAILED_VALUES;
    Values sums = values_of("all_reduce", op_all_sum(op->collective, present.count, present.at));
    return values_spread(sums, marks_of_present(values), values.count);
}

static Values gather_and_fold(Values operands, const void *data) {
    const Op *op = data;
    Op gather = {.prim = PRIM_ALL_GATHER, .collective = op->collective};
    if (!gather.collective.group_size) gather.collective.group_size = tn_replica_count();
    Values results = JOIN(operands);
    for (int i = 0; i < results.count; i++) {
        tn_value stacked = BIND(&gather, repeated(operands.at[i], 1));
        for (int64_t member = 0; member < gather.collective.group_size; member++) {
            tn_value next = op_reshape(op_slice_axis(stacked, 0, member, member + 1), dims_of(operands.at[i]));
            if (member)
                next = values_at(apply_elementwise(op->regions[0], values_new(0), VALUES(results.at[i], next)), 0);
            results.at[i] = next;
        }
    }
    return results;
}

static Duals all_reduce_jvp(const Forward *forward) {
    const Op *op = forward->op;
    if (graph_binary_prim(op->regions[0]) != PRIM_ADD) return forward_expand(forward, gather_and_fold, op);
    Values results = run_op(op, forward->primals);
    return results.at ? (Duals){results, sum_present(op, forward->tangents)} : FAILED_DUALS;
}

static Values all_reduce_transpose(const Backward *backward) {
    if (graph_binary_prim(backward->op->regions[0]) == PRIM_ADD) return sum_present(backward->op, backward->cotangents);
    return fail_values(TN_ERROR_UNSUPPORTED, "all_reduce: only a sum is linear, so no other can be transposed");
}

static Batched per_element_batch(const Batch *batch) {
    return (Batched){run_op(batch->op, batch->values), batch->batched};
}

const Rules all_reduce_rules = {.jvp = all_reduce_jvp, .transpose = all_reduce_transpose, .batch = per_element_batch};

static tn_value all_gather_cotangent(const Backward *backward, int operand) {
    (void)operand;
    return op_own_part(backward->op->collective, values_at(sum_present(backward->op, backward->cotangents), 0));
}

static Batched along_axes_batch(const Batch *batch) {
    Op op = *batch->op;
    op.collective.axis++;
    if (op.prim == PRIM_ALL_TO_ALL) op.collective.split_axis++;
    return all_batched(run_op(&op, batch->values));
}

const Rules all_gather_rules = {
    .tangent = linear_tangent, .cotangent = all_gather_cotangent, .batch = along_axes_batch};

static tn_value all_to_all_cotangent(const Backward *backward, int operand) {
    (void)operand;
    Op op = *backward->op;
    op.collective.axis = backward->op->collective.split_axis;
    op.collective.split_axis = backward->op->collective.axis;
    return BIND(&op, backward->cotangents.at[0]);
}

const Rules all_to_all_rules = {
    .tangent = linear_tangent, .cotangent = all_to_all_cotangent, .batch = along_axes_batch};

static tn_value permuted(tn_value x, tn_ints sources, tn_ints targets) {
    return BIND((&(Op){.prim = PRIM_COLLECTIVE_PERMUTE, .permute = {sources, targets}}), x);
}

static tn_value collective_permute_cotangent(const Backward *backward, int operand) {
    (void)operand;
    return permuted(backward->cotangents.at[0], backward->op->permute.targets, backward->op->permute.sources);
}

const Rules collective_permute_rules = {
    .tangent = linear_tangent, .cotangent = collective_permute_cotangent, .batch = per_element_batch};

static Axes members_at(struct Collective groups, int64_t position) {
    Axes members = {0};
    for (int64_t i = position; i < groups.groups.count; i += groups.group_size) axes_add(&members, groups.groups.at[i]);
    return members;
}

/* The sum over each group, on its first member. Listed groups may leave out replicas, which an all_reduce cannot. */
static tn_value collective_broadcast_cotangent(const Backward *backward, int operand) {
    (void)operand;
    struct Collective groups = backward->op->collective;
    tn_value cotangent = backward->cotangents.at[0], sum = {0};
    if (!groups.groups.count)
        return only_where(op_fill(with_number(PRIM_EQ, tn_replica_id(), 0), dims_of(cotangent)),
                          values_at(sum_present(backward->op, backward->cotangents), 0));
    Axes firsts = members_at(groups, 0);
    for (int64_t position = 0; position < groups.group_size; position++) {
        Axes members = members_at(groups, position);
        sum = plus(sum, permuted(cotangent, axes_ints(&members), axes_ints(&firsts)));
    }
    return sum;
}

const Rules collective_broadcast_rules = {
    .tangent = linear_tangent, .cotangent = collective_broadcast_cotangent, .batch = per_element_batch};

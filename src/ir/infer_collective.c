/* Inference for the operations between replicas, and for those on queues. */
#include <inttypes.h>

#include "ir/infer_rules.h"

static bool require_group_size(const Inference *inference, int64_t least) {
    int64_t size = inference->op->collective.group_size;
    return (size >= (inference->op->collective.groups.count ? 1 : least) && size <= INT32_MAX) ||
           refuse(inference, "a group cannot have %" PRId64 " replicas", size);
}

static bool require_groups(const Inference *inference, int64_t least_size) {
    tn_ints groups = inference->op->collective.groups;
    int64_t size = inference->op->collective.group_size;
    if (!require_group_size(inference, least_size)) return false;
    for (int replica = 0; replica < groups.count; replica++)
        if (!ints_contain(groups, replica) || groups.count % size)
            return refuse(inference, "the groups %s must name each replica once, in groups of %" PRId64,
                          INTS_TEXT(groups), size);
    return true;
}

static bool require_distinct_replicas(const Inference *inference, const char *what, tn_ints replicas) {
    for (int i = 0; i < replicas.count; i++)
        if (replicas.at[i] < 0 || ints_find(replicas, replicas.at[i]) != i)
            return refuse(inference, "the %s %s must be numbers of replicas, with none twice", what,
                          INTS_TEXT(replicas));
    return true;
}

bool infer_all_reduce(const Inference *inference) {
    for (int i = 0; i < inference->count; i++) shape_copy(&inference->results[i], inference->operands[i]);
    return require_groups(inference, 0) && require_same_dtype(inference, 0, inference->count) &&
           require_reducer(inference, 0, 1);
}

bool infer_all_gather(const Inference *inference) {
    const struct Collective *gather = &inference->op->collective;
    if (!require_groups(inference, 1) || !require_axis(inference, gather->axis, inference->operands[0]->rank))
        return false;
    shape_copy(inference->results, inference->operands[0]);
    int64_t *size = &inference->results->dims[gather->axis];
    return !__builtin_mul_overflow(*size, gather->group_size, size) || refuse(inference, "the result is too large");
}

bool infer_all_to_all(const Inference *inference) {
    const struct Collective *trade = &inference->op->collective;
    const Shape *operand = inference->operands[0];
    if (!require_axis(inference, trade->split_axis, operand->rank) || !infer_all_gather(inference)) return false;
    if (operand->dims[trade->split_axis] % trade->group_size)
        return refuse(inference, "axis %" PRId64 " does not divide among %" PRId64 " replicas", trade->split_axis,
                      trade->group_size);
    inference->results->dims[trade->split_axis] /= trade->group_size;
    return true;
}

bool infer_collective_broadcast(const Inference *inference) {
    const struct Collective *given = &inference->op->collective;
    shape_copy(inference->results, inference->operands[0]);
    return require_group_size(inference, 0) && require_distinct_replicas(inference, "groups", given->groups) &&
           (!given->groups.count || given->groups.count % given->group_size == 0 ||
            refuse(inference, "%s is no list of groups of %" PRId64, INTS_TEXT(given->groups), given->group_size));
}

bool infer_collective_permute(const Inference *inference) {
    tn_ints sources = inference->op->permute.sources, targets = inference->op->permute.targets;
    shape_copy(inference->results, inference->operands[0]);
    if (sources.count != targets.count)
        return refuse(inference, "there are %d sources for %d targets", sources.count, targets.count);
    return require_distinct_replicas(inference, "sources", sources) &&
           require_distinct_replicas(inference, "targets", targets);
}

bool infer_replica_id(const Inference *inference) {
    shape_set(inference->results, TN_U32, TN_DIMS());
    return true;
}

bool infer_queue_use(const Inference *inference) {
    const Op *op = inference->op;
    if (op->prim == PRIM_INFEED || op->prim == PRIM_OUTFEED ? !op->name : op->channel < 0)
        return refuse(inference, "needs the name of a feed, or the number of a channel");
    return infer_host_call(inference);
}

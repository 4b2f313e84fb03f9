/* Inference for the operations between replicas, and for those on queues. */
#include <inttypes.h>

#include "ir/infer_rules.h"

static bool require_groups(const Inference *inference, int64_t least_size) {
    tn_ints groups = inference->op->collective.groups;
    int64_t size = inference->op->collective.group_size;
    if (size < (groups.count ? 1 : least_size) || size > INT32_MAX)
        return refuse(inference, "a group cannot have %" PRId64 " replicas", size);
    for (int replica = 0; replica < groups.count; replica++)
        if (!ints_contain(groups, replica) || groups.count % size)
            return refuse(inference, "the groups %s must name each replica once, in groups of %" PRId64,
                          INTS_TEXT(groups), size);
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

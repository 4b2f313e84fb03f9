/* The public collectives, and joining replicas through a transport. */
#include "op/effect/collective.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/tensor.h>

#include "comm/replica.h"
#include "op/operands.h"
#include "op/region.h"

static tn_value bind_all_reduce(struct Collective groups, Graph *region, int count, const tn_value *operands) {
    Op op = {.prim = PRIM_ALL_REDUCE,
             .collective = {groups.groups, groups.group_size},
             .region_count = 1,
             .regions = &region};
    return region ? bind_op(&op, count, operands) : value_failed();
}

tn_value op_all_sum(struct Collective groups, int count, const tn_value *operands) {
    const Shape *shape = value_shape("all_reduce", operands[0]);
    return bind_all_reduce(groups, shape ? op_binary_region(PRIM_ADD, shape->dtype) : NULL, count, operands);
}

tn_value op_group_position(struct Collective groups) {
    if (!groups.groups.count) return tn_replica_id();
    int32_t positions[TN_MAX_RANK];
    for (int i = 0; i < groups.groups.count; i++) positions[groups.groups.at[i]] = (int32_t)(i % groups.group_size);
    return op_read_step(tn_constant(TN_I32, TN_DIMS(groups.groups.count), positions), tn_replica_id());
}

tn_value op_own_part(struct Collective groups, tn_value x) {
    const Shape *shape = value_shape("all_gather", x);
    if (!shape) return value_failed();
    Axes dims = axes_from(shape_dims(shape));
    int64_t length = dims.at[groups.axis] /= groups.group_size;
    tn_value operands[1 + TN_MAX_RANK] = {x};
    for (int axis = 0; axis < shape->rank; axis++) operands[1 + axis] = op_integer(TN_I64, 0);
    operands[1 + groups.axis] =
        op_binary(PRIM_MUL, op_convert(op_group_position(groups), TN_I64), op_integer(TN_I64, length));
    return bind_op(&(Op){.prim = PRIM_DYNAMIC_SLICE, .dims = axes_ints(&dims)}, 1 + shape->rank, operands);
}

tn_value tn_replica_id(void) {
    tn_scope scope = tn_open();
    return tn_close_with(scope, op_convert(bind_op(&(Op){.prim = PRIM_REPLICA_ID}, 0, NULL), TN_I32));
}

#define REDUCER_RESULT "tn_all_reduce: the reducer's result"

typedef struct {
    const char *operation;
    Op op;                      /* of a reduction, only the groups */
    const tn_function *reducer; /* NULL for a sum */
} Request;

/* With `needs_size`, the number of replicas becomes part of the program, which then refuses to run on another. */
static bool read_options(Request *request, const tn_collective_options *given, bool needs_size) {
    tn_collective_options options;
    if (!options_read(request->operation, &options, sizeof options, given)) return false;
    if (options.groups.count > TN_MAX_RANK)
        return fail(TN_ERROR_UNSUPPORTED, "%s: groups can be listed for at most %d replicas", request->operation,
                    TN_MAX_RANK);
    request->op.collective.groups = options.groups;
    request->op.collective.group_size = options.group_size     ? options.group_size
                                        : options.groups.count ? options.groups.count
                                        : needs_size           ? tn_replica_count()
                                                               : 0;
    return true;
}

/* Closes a public function's scope. An error means that this replica has missed the collective. */
static tn_value finish(tn_scope scope, tn_value result) {
    if (!value_object(result)) replica_fail();
    return tn_close_with(scope, result);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const tn_member *)a)->name, ((const tn_member *)b)->name);
}

/* Members match by name, in whatever order each replica has them. */
static tn_value sorted_by_name(tn_value value) {
    int count = tn_length(value);
    if (count < 1) return value;
    Values members = values_of("collective", value);
    tn_member *named = members.at ? SCOPE_ARRAY(tn_member, count) : NULL;
    if (!named) return value_failed();
    for (int i = 0; i < count; i++)
        named[i] = (tn_member){tn_name_at(value, i), members.at[i] = sorted_by_name(members.at[i])};
    if (!named->name) return values_list(members);
    qsort(named, (size_t)count, sizeof *named, compare_names);
    return tn_group(count, named);
}

/* Replaces the leaves that have the type of the one at `first`, and marks them as done. */
static bool reduce_one_type(const Request *request, Values leaves, int first, bool *is_done) {
    const Shape *shape = shape_of(leaves.at[first]);
    tn_value *operands = SCOPE_ARRAY(tn_value, leaves.count);
    int *places = SCOPE_ARRAY(int, leaves.count), count = 0;
    if (!operands || !places) return false;
    for (int i = first; i < leaves.count; i++) {
        if (shape_of(leaves.at[i])->dtype != shape->dtype || shape_of(leaves.at[i])->weak != shape->weak) continue;
        is_done[places[count] = i] = true;
        operands[count++] = leaves.at[i];
    }
    Graph *region = request->reducer ? region_combining(REDUCER_RESULT, *request->reducer, operands[0])
                                     : op_binary_region(PRIM_ADD, shape->dtype);
    Values results = values_of(request->operation, bind_all_reduce(request->op.collective, region, count, operands));
    for (int i = 0; i < results.count; i++) leaves.at[places[i]] = results.at[i];
    return results.at != NULL;
}

static tn_value settle_leaf(const tn_value *leaf, void *reducer) {
    return operands_settle(REDUCER_RESULT, *(const tn_function *)reducer, *leaf);
}

static tn_value reduce_members(const Request *request, tn_value value) {
    if (request->reducer) value = tree_map(request->operation, 1, &value, settle_leaf, (void *)request->reducer);
    tn_value sorted = sorted_by_name(value);
    Values leaves = values_of_leaves(sorted);
    bool *is_done = leaves.at ? SCOPE_ARRAY(bool, leaves.count) : NULL;
    if (!is_done) return value_failed();
    for (int i = 0; i < leaves.count; i++)
        if (!value_object(leaves.at[i]) || (!is_done[i] && !reduce_one_type(request, leaves, i, is_done)))
            return value_failed();
    return tree_align(request->operation, op_results_like(sorted, values_list(leaves)), value);
}

static tn_value reduce_in_scope(Request request, tn_value value, const tn_collective_options *options) {
    tn_scope scope = tn_open();
    if (!read_options(&request, options, false)) return finish(scope, value_failed());
    return finish(scope, reduce_members(&request, value));
}

tn_value tn_cross_replica_sum_with(tn_value value, const tn_collective_options *options) {
    return reduce_in_scope((Request){"tn_cross_replica_sum"}, value, options);
}

tn_value tn_cross_replica_sum(tn_value value) { return tn_cross_replica_sum_with(value, NULL); }

tn_value tn_all_reduce_with(tn_function reducer, tn_value value, const tn_collective_options *options) {
    return reduce_in_scope((Request){"tn_all_reduce", .reducer = &reducer}, value, options);
}

tn_value tn_all_reduce(tn_function reducer, tn_value value) { return tn_all_reduce_with(reducer, value, NULL); }

/* Integers and bools become f32, as in tn_mean. */
static tn_value widen_for_mean(const tn_value *leaf, void *unused) {
    (void)unused;
    tn_dtype dtype = shape_of(*leaf)->dtype;
    if (shape_of(*leaf)->weak) return dtype == TN_I64 ? op_weaken(*leaf, TN_F64) : *leaf;
    return op_convert(*leaf, dtype_is(dtype, CLASS_INEXACT) ? dtypes[dtype].compute : TN_F32);
}

static tn_value finish_mean(const tn_value *pair, void *request) {
    tn_value mean =
        op_binary(PRIM_DIV, pair[0], op_full_like(pair[0], (double)((Request *)request)->op.collective.group_size));
    if (shape_of(pair[0])->weak) return op_keep_weak(mean, pair[0]);
    return dtype_is(tn_dtype_of(pair[1]), CLASS_INEXACT) ? op_convert(mean, tn_dtype_of(pair[1])) : mean;
}

tn_value tn_cross_replica_mean_with(tn_value value, const tn_collective_options *options) {
    Request request = {"tn_cross_replica_mean"};
    tn_scope scope = tn_open();
    if (!read_options(&request, options, true)) return finish(scope, value_failed());
    tn_value sums = reduce_members(&request, tree_map(request.operation, 1, &value, widen_for_mean, NULL));
    return finish(scope, tree_map(request.operation, 2, (tn_value[]){sums, value}, finish_mean, &request));
}

tn_value tn_cross_replica_mean(tn_value value) { return tn_cross_replica_mean_with(value, NULL); }

static bool resolve_axis(const char *operation, tn_value x, int64_t *axis) {
    return (*axis = operand_axis(operation, x, (int)*axis)) >= 0;
}

static tn_value move_leaf(const tn_value *leaf, void *data) {
    const Request *request = data;
    Op op = request->op;
    bool splits = op.prim == PRIM_ALL_TO_ALL, joins = splits || op.prim == PRIM_ALL_GATHER;
    if ((splits && !resolve_axis(request->operation, *leaf, &op.collective.split_axis)) ||
        (joins && !resolve_axis(request->operation, *leaf, &op.collective.axis)))
        return value_failed();
    return op_keep_weak(BIND(&op, *leaf), *leaf);
}

/* Binds a collective that moves elements, member by member. */
static tn_value move_in_scope(Request request, tn_value value, const tn_collective_options *options) {
    tn_scope scope = tn_open();
    Prim prim = request.op.prim;
    if (prim != PRIM_COLLECTIVE_PERMUTE && !read_options(&request, options, prim != PRIM_COLLECTIVE_BROADCAST))
        return finish(scope, value_failed());
    tn_value sorted = sorted_by_name(value), moved = tree_map(request.operation, 1, &sorted, move_leaf, &request);
    return finish(scope, tree_align(request.operation, moved, value));
}

tn_value tn_all_gather_with(tn_value value, int axis, const tn_collective_options *options) {
    return move_in_scope((Request){"tn_all_gather", {PRIM_ALL_GATHER, .collective.axis = axis}}, value, options);
}

tn_value tn_all_gather(tn_value value, int axis) { return tn_all_gather_with(value, axis, NULL); }

tn_value tn_all_to_all_with(tn_value value, int split_axis, int concat_axis, const tn_collective_options *options) {
    Op op = {PRIM_ALL_TO_ALL, .collective = {.axis = concat_axis, .split_axis = split_axis}};
    return move_in_scope((Request){"tn_all_to_all", op}, value, options);
}

tn_value tn_all_to_all(tn_value value, int split_axis, int concat_axis) {
    return tn_all_to_all_with(value, split_axis, concat_axis, NULL);
}

tn_value tn_collective_broadcast(tn_value value, const tn_collective_options *options) {
    return move_in_scope((Request){"tn_collective_broadcast", {PRIM_COLLECTIVE_BROADCAST}}, value, options);
}

tn_value tn_collective_permute(tn_value value, tn_ints sources, tn_ints targets) {
    Op op = {PRIM_COLLECTIVE_PERMUTE, .permute = {sources, targets}};
    return move_in_scope((Request){"tn_collective_permute", op}, value, NULL);
}

/* Adding a negative zero changes nothing, not even a zero's sign. */
static tn_value zero_unless(const tn_value *leaf, void *is_source) {
    tn_value x = *leaf, zeros = op_full_like(x, 0);
    if (!value_object(zeros)) return zeros;
    if (dtype_is(tn_dtype_of(x), CLASS_INEXACT)) zeros = op_unary(PRIM_NEG, zeros);
    return op_keep_weak(op_select(op_fill(*(tn_value *)is_source, tn_dims_of(x)), x, zeros), x);
}

tn_value tn_from_replica(tn_value value, int source) {
    Request request = {"tn_from_replica", {.collective.group_size = tn_replica_count()}};
    tn_scope scope = tn_open();
    if (source < 0 || source >= tn_replica_count())
        return finish(scope,
                      argument_error("tn_from_replica: there is no replica %d among %d", source, tn_replica_count()));
    tn_value is_source = op_binary(PRIM_EQ, tn_replica_id(), op_integer(TN_I32, source));
    return finish(scope, reduce_members(&request, tree_map(request.operation, 1, &value, zero_unless, &is_source)));
}

/* Belongs to the scope in which the thread joined, and so ends on that thread. */
typedef struct {
    Object object;
    Replica replica;
    Arena arena;
} Membership;

static _Thread_local Membership *joined;

static void destroy_transport(const tn_transport *transport) {
    if (transport->destroy) transport->destroy(transport->data);
}

tn_status tn_leave_replicas(void) {
    if (!joined) return TN_OK;
    Replica *replica = &joined->replica;
    if (replica != replica_current())
        return status_of(fail_argument("tn_leave_replicas: a function under tn_replicate cannot leave"));
    joined = NULL;
    replica_switch(NULL);
    bool is_in_step = replica_end(replica, "tn_leave_replicas");
    destroy_transport(&replica->transport);
    return status_of(is_in_step);
}

/* The failure that made the caller close its scope is the one to keep. */
static void end_membership(Object *object) {
    Membership *membership = (Membership *)object;
    Failure before = *failure_last();
    if (joined == membership) tn_leave_replicas();
    failure_restore(&before);
    arena_free(&membership->arena);
    memory_free(membership);
}

static bool join(const tn_transport *transport) {
    if (!transport->exchange || transport->id < 0 || transport->id >= transport->count)
        return fail_argument(
            "tn_join_replicas: a transport needs `exchange`, and an `id` from 0 and below its `count`");
    if (joined || replica_current()->transport.size)
        return fail_argument("tn_join_replicas: this thread is a replica already");
    Membership *membership =
        (Membership *)value_object(value_take(object_new(sizeof *membership, OBJECT_OTHER, end_membership)));
    if (!membership) return false;
    membership->replica.transport = *transport;
    if (!replica_prepare(&membership->replica, &membership->arena)) return false;
    joined = membership;
    replica_switch(&membership->replica);
    return true;
}

tn_status tn_join_replicas(const tn_transport *given) {
    tn_transport transport;
    if (options_read("tn_join_replicas", &transport, sizeof transport, given) && join(&transport)) return TN_OK;
    destroy_transport(&transport);
    return status_of(false);
}

/* The rules for operations between replicas, and on feeds and channels. Tokens have no tensors, and the order of the
 * text stands for them. */
#include <tenon/replicas.h>
#include <tenon/tensor.h>

#include "format/stablehlo/import.h"
#include "op/effect/collective.h"
#include "op/effect/feeds.h"

/* One group of the replicas in order needs no list, and so has no limit. */
static struct Collective read_groups(const Site *site) {
    Scanner attribute = site_required(site, "replica_groups");
    const Type *type = NULL;
    const Tensor *ids = (const Tensor *)value_peek(scan_dense(&attribute, &type));
    if (!ids || site->source->failed) return (struct Collective){{0}};
    int64_t count = ints_product(type->dims), in_order = 0;
    while (in_order < min_of(count, shape_count(&ids->shape)) && tensor_int(ids, in_order) == in_order) in_order++;
    if (type->dims.count != 2) site_refuse(site, TN_ERROR_FORMAT, "replica_groups must be a matrix");
    else if (!count || (in_order == count && type->dims.at[0] == 1)) return (struct Collective){.group_size = count};
    else if (count <= TN_MAX_RANK)
        return (struct Collective){site_required_ints(site, "replica_groups"), type->dims.at[1]};
    else site_refuse(site, TN_ERROR_UNSUPPORTED, "groups can be listed for at most %d replicas", TN_MAX_RANK);
    return (struct Collective){{0}};
}

static tn_value import_replica_id(const Site *site) { return site_bind(site, &(Op){.prim = PRIM_REPLICA_ID}); }

/* The devices of a mesh run as replicas. Any other program is one partition. */
static tn_value import_partition_id(const Site *site) {
    return site->importer->module->mesh_size ? import_replica_id(site) : op_integer(TN_U32, 0);
}

static tn_value import_all_reduce(const Site *site) {
    Graph *region = import_scalar_region(site, site->operation->regions, TN_NO_DTYPE);
    for (int i = 0; region && region->parameters.count && i < site->count; i++)
        site->operands[i] = op_convert(site->operands[i], region->parameters.at[0]->shape.dtype);
    return site_bind(
        site, &(Op){.prim = PRIM_ALL_REDUCE, .collective = read_groups(site), .region_count = 1, .regions = &region});
}

/* With no groups, only the types say how many replicas there are. */
static void infer_group_size(struct Collective *groups, tn_ints whole, tn_ints part) {
    int64_t axis = groups->axis;
    bool can_tell = axis >= 0 && axis < whole.count && axis < part.count && part.at[axis];
    if (!groups->group_size) groups->group_size = can_tell ? whole.at[axis] / part.at[axis] : tn_replica_count();
}

static tn_value bind_each(const Site *site, const Op *op) {
    for (int i = 0; i < site->count && !site->source->failed; i++) site->operands[i] = BIND(op, site->operands[i]);
    return site_operand_list(site);
}

static tn_value import_all_gather(const Site *site) {
    Op op = {.prim = PRIM_ALL_GATHER, .collective = read_groups(site)};
    op.collective.axis = attribute_integer(site_required(site, "all_gather_dim"), 0);
    if (site->count) infer_group_size(&op.collective, site_result(site, 0)->dims, tn_dims_of(site->operands[0]));
    return bind_each(site, &op);
}

static tn_value import_all_to_all(const Site *site) {
    Op op = {.prim = PRIM_ALL_TO_ALL, .collective = read_groups(site)};
    op.collective.split_axis = attribute_integer(site_required(site, "split_dimension"), 0);
    op.collective.axis = attribute_integer(site_required(site, "concat_dimension"), 0);
    int64_t count = attribute_integer(site_required(site, "split_count"), 0);
    if (op.collective.group_size && op.collective.group_size != count)
        return site_refuse(site, TN_ERROR_FORMAT, "split_count must be the size of a group");
    op.collective.group_size = count;
    return bind_each(site, &op);
}

/* Its groups may leave out replicas, so one in order still needs its list. */
static tn_value import_collective_broadcast(const Site *site) {
    Op op = {.prim = PRIM_COLLECTIVE_BROADCAST, .collective = read_groups(site)};
    if (!op.collective.groups.count && op.collective.group_size <= TN_MAX_RANK)
        op.collective.groups = ints_range(0, (int)op.collective.group_size);
    return bind_each(site, &op);
}

static tn_value import_collective_permute(const Site *site) {
    Scanner attribute = site_required(site, "source_target_pairs");
    const Type *type = NULL;
    const Tensor *pairs = (const Tensor *)value_peek(scan_dense(&attribute, &type));
    if (!pairs || site->source->failed) return (tn_value){0};
    int64_t count = ints_product(type->dims);
    if (count && (type->dims.count != 2 || type->dims.at[1] != 2))
        return site_refuse(site, TN_ERROR_FORMAT, "source_target_pairs must be a matrix of two columns");
    if (count / 2 > TN_MAX_RANK)
        return site_refuse(site, TN_ERROR_UNSUPPORTED, "there can be at most %d pairs", TN_MAX_RANK);
    Axes sides[2] = {0};
    for (int i = 0; i < count; i++) axes_add(&sides[i % 2], tensor_int(pairs, pairs->shape.rank ? i : 0));
    return bind_each(site,
                     &(Op){.prim = PRIM_COLLECTIVE_PERMUTE, .permute = {axes_ints(&sides[0]), axes_ints(&sides[1])}});
}

static tn_value import_reduce_scatter(const Site *site) {
    struct Collective groups = read_groups(site);
    groups.axis = attribute_integer(site_required(site, "scatter_dimension"), 0);
    tn_ints dims = tn_dims_of(site->operands[0]);
    infer_group_size(&groups, dims, site_result(site, 0)->dims);
    if (groups.axis < 0 || groups.axis >= dims.count || !groups.group_size || dims.at[groups.axis] % groups.group_size)
        return site_refuse(site, TN_ERROR_FORMAT, "scatter_dimension must be an axis that the group's size divides");
    tn_value whole = tn_at(import_all_reduce(site), 0);
    return site->source->failed || !value_object(whole) ? whole : op_own_part(groups, whole);
}

static QueueName read_queue_name(const Site *site) {
    if (site->prim == PRIM_INFEED || site->prim == PRIM_OUTFEED)
        return (QueueName){
            span_unescape(site->source, attribute_word(site_attribute(site, "infeed_config outfeed_config")))};
    if (site_ints(site, "source_target_pairs", ints_zeros(0)).count)
        site_refuse(site, TN_ERROR_UNSUPPORTED, "source_target_pairs is not supported; give each pair a channel");
    Site handle = *site;
    handle.attributes = attribute_entries(site_required(site, "channel_handle"));
    int64_t number = attribute_integer(site_required(&handle, "handle"), 0);
    if (number < 1) site_refuse(site, TN_ERROR_UNSUPPORTED, "the channel's handle must be positive");
    return (QueueName){NULL, number};
}

static tn_value import_sending(const Site *site) {
    QueueName name = read_queue_name(site);
    if (site->source->failed) return (tn_value){0};
    tn_value sent = op_queue_use(site->prim, name, site_operand_list(site));
    return value_object(sent) ? TN_LIST() : sent;
}

static tn_value import_receiving(const Site *site) {
    QueueName name = read_queue_name(site);
    Values specs = {0};
    const Shape **shapes = definition_shapes(site->operation->results, &specs.count);
    specs.at = shapes ? SCOPE_ARRAY(tn_value, specs.count) : NULL;
    for (int i = 0; specs.at && i < specs.count; i++) specs.at[i] = value_take(spec_new(shapes[i]));
    return site->source->failed ? (tn_value){0} : op_queue_use(site->prim, name, values_list(specs));
}

const ImportRow collective_rows[] = {
    {"replica_id", import_replica_id, 0},
    {"partition_id", import_partition_id, 0},
    {"all_reduce", import_all_reduce, ANY_COUNT, 1},
    {"all_gather", import_all_gather, ANY_COUNT},
    {"reduce_scatter", import_reduce_scatter, 1, 1},
    {"all_to_all", import_all_to_all, ANY_COUNT},
    {"collective_broadcast", import_collective_broadcast, ANY_COUNT},
    {"collective_permute", import_collective_permute, 1},
    {"manual_computation", import_manual_computation, ANY_COUNT, 1},
    {"infeed", import_receiving, 0, .prim = PRIM_INFEED},
    {"outfeed", import_sending, ANY_COUNT, .prim = PRIM_OUTFEED},
    {"send", import_sending, ANY_COUNT, .prim = PRIM_SEND},
    {"recv", import_receiving, 0, .prim = PRIM_RECV},
    {NULL},
};

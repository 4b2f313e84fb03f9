/* Writes the attributes of the operations between replicas, and of those on feeds and channels. */
#include <inttypes.h>

#include "comm/queue.h"
#include "format/stablehlo/write.h"

static void write_groups(Text *text, const struct Collective *collective) {
    int64_t size = collective->group_size, count = collective->groups.count ? collective->groups.count : size;
    text_add(text, "replica_groups = dense<");
    for (int64_t i = 0; i < count && !text->failed; i++)
        text_printf(text, "%s%" PRId64,
                    !i         ? "[["
                    : i % size ? ", "
                               : "], [",
                    collective->groups.count ? collective->groups.at[i] : i);
    text_printf(text, "%s> : tensor<%" PRId64 "x%" PRId64 "xi64>", count ? "]]" : "", count ? count / size : 0, size);
}

static void write_pairs(Text *text, tn_ints sources, tn_ints targets) {
    text_add(text, "source_target_pairs = dense<");
    for (int i = 0; i < sources.count; i++)
        text_printf(text, "%s[%" PRId64 ", %" PRId64 "]", i ? ", " : "[", sources.at[i], targets.at[i]);
    text_printf(text, "%s> : tensor<%dx2xi64>", sources.count ? "]" : "", sources.count);
}

void write_collective_attributes(Text *text, const Op *op) {
    text_add(text, " <{");
    if (op->prim == PRIM_ALL_GATHER) text_printf(text, "all_gather_dim = %" PRId64 " : i64, ", op->collective.axis);
    if (op->prim == PRIM_ALL_TO_ALL)
        text_printf(text,
                    "concat_dimension = %" PRId64 " : i64, split_count = %" PRId64 " : i64, split_dimension = %" PRId64
                    " : i64, ",
                    op->collective.axis, op->collective.group_size, op->collective.split_axis);
    if (op->prim == PRIM_COLLECTIVE_PERMUTE) {
        write_pairs(text, op->permute.sources, op->permute.targets);
    } else if (!prim_uses_queue(op->prim)) {
        write_groups(text, &op->collective);
    } else if (queue_name_in(op).name) {
        text_printf(text, "%s_config = \"", prims[op->prim].name);
        write_escaped(text, op->name);
        text_add(text, "\"");
    } else {
        text_printf(text, "channel_handle = #stablehlo.channel_handle<handle = %" PRId64 ", type = 1>", op->channel);
    }
    text_add(text, "}>");
}

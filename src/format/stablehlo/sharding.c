/* Reads and writes the text of XLA's mhlo.sharding attribute, such as {devices=[2,1]0,1}. */
#include "format/stablehlo/sharding.h"

void write_sharding(Text *text, const Sharding *sharding, int partition_count) {
    if (sharding->is_replicated) {
        text_add(text, "{replicated}");
        return;
    }
    /* A sharding must name every partition, so where there are more than tiles, several hold each tile. */
    int tile_count = sharding_tile_count(sharding), copies = partition_count / tile_count;
    for (int axis = 0; axis < sharding->rank; axis++)
        text_printf(text, "%s%d", axis ? "," : "{devices=[", sharding->tiles[axis]);
    if (copies > 1) text_printf(text, ",%d", copies);
    for (int i = 0; i < copies * tile_count; i++)
        text_printf(text, "%s%d", i ? "," : "]", sharding->devices[i / copies] + i % copies * tile_count);
    text_add(text, copies > 1 ? " last_tile_dim_replicate}" : "}");
}

/* 0 unless all are positive and there are few enough devices for it. */
static int device_count_of(tn_ints sizes) {
    int64_t product = 1;
    for (int i = 0; i < sizes.count; i++)
        if (sizes.at[i] < 1 || sizes.at[i] > TN_MAX_DEVICES || (product *= sizes.at[i]) > TN_MAX_DEVICES) return 0;
    return (int)product;
}

/* After "<=": the numbers from 0 laid out in some sizes, perhaps transposed, as in [2,4]T(1,0). */
static bool scan_counted_devices(Scanner *scanner, int count, int64_t *devices) {
    tn_ints sizes = attribute_ints(scanner, ints_zeros(0));
    if (sizes.count > TN_MAX_RANK || device_count_of(sizes) != count) return false;
    Axes order = axes_from(ints_range(0, sizes.count));
    if (scan_accept(scanner, "T") && scan_expect(scanner, "("))
        for (int i = 0; scan_next_item(scanner, i, ")"); i++)
            if (i == sizes.count || (order.at[i] = scan_integer(scanner)) < 0 || order.at[i] >= sizes.count)
                return false;
    for (int tile = 0; tile < count; tile++) {
        int64_t rest = tile;
        devices[tile] = 0;
        for (int i = sizes.count - 1; i >= 0; rest /= sizes.at[order.at[i--]]) {
            int after = (int)order.at[i] + 1;
            devices[tile] +=
                rest % sizes.at[order.at[i]] * ints_product((tn_ints){sizes.count - after, sizes.at + after});
        }
    }
    return true;
}

static bool scan_devices(Scanner *scanner, int count, int64_t *devices) {
    if (scan_accept(scanner, "<=")) return scan_counted_devices(scanner, count, devices);
    for (int i = 0; i < count && (!i || scan_expect(scanner, ",")); i++) devices[i] = scan_integer(scanner);
    return true;
}

static bool scan_tiles(Scanner *scanner, Sharding *sharding) {
    int64_t devices[TN_MAX_DEVICES] = {0};
    tn_ints tiles = attribute_ints(scanner, ints_zeros(0));
    int count = device_count_of(tiles);
    if (!tiles.count || !count || !scan_devices(scanner, count, devices)) return false;
    int copies = scan_accept(scanner, "last_tile_dim_replicate") ? (int)tiles.at[--tiles.count] : 1;
    if (tiles.count > TN_MAX_RANK) return false;
    sharding->rank = (uint8_t)tiles.count;
    for (int axis = 0; axis < tiles.count; axis++) sharding->tiles[axis] = (uint8_t)tiles.at[axis];
    /* Only the order of the tiles' first holders is kept. */
    for (int tile = 0; tile < count; tile += copies)
        for (int other = 0; other < count; other += copies)
            if (devices[other] < devices[tile] || (devices[other] == devices[tile] && other < tile))
                sharding->devices[tile / copies]++;
    return tiles.count > 0;
}

static bool scan_sharding(Scanner *scanner, Sharding *sharding) {
    if (!scan_accept(scanner, "{")) return false;
    sharding->is_replicated = scan_accept(scanner, "replicated");
    return (sharding->is_replicated ||
            (scan_accept(scanner, "devices") && scan_accept(scanner, "=") && scan_tiles(scanner, sharding))) &&
           scan_accept(scanner, "}");
}

const Note *sharded_note(Source *source, const Operation *operation, const Note *located) {
    Scanner attribute = attribute_find(source, operation->attributes, "mhlo.sharding");
    const char *text =
        attribute.at && scan_peek(&attribute) == '"' ? span_unescape(source, scan_name(&attribute)) : NULL;
    if (!text) return located;
    /* A source of its own, since a form that we do not know is no fault in the program. */
    Source inner = {"mhlo.sharding", text};
    Note fields = located ? *located : (Note){0};
    bool is_known = scan_sharding(&(Scanner){&inner, text}, &fields.sharding);
    arena_free(&inner.arena);
    if (!is_known && inner.failure.status != TN_ERROR_MEMORY) return located;
    const Note *note = is_known ? (const Note *)value_object(value_take(note_new(&fields))) : NULL;
    if (!note) source_adopt_failure(source, operation->name.at);
    return note;
}

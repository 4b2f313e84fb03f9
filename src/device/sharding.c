/* The thread's sharding: tiles go into its note, and one device into its device scope. */
#include <tenon/sharding.h>

#include "device/scopes.h"
#include "trace/bind.h"
#include "trace/settings.h"

static bool read_tiles(const tn_sharding *given, Sharding *sharding) {
    static const char *const name = "tn_set_sharding";
    tn_ints tiles = given->tiles, devices = given->tile_devices;
    if (tiles.count < 1 || tiles.count > TN_MAX_RANK || !tiles.at)
        return fail_argument("%s: `tiles` must list from 1 to %d numbers, one for each axis", name, TN_MAX_RANK);
    int64_t count = 1;
    for (int axis = 0; axis < tiles.count; axis++)
        if (tiles.at[axis] < 1 || tiles.at[axis] > TN_MAX_DEVICES || (count *= tiles.at[axis]) > TN_MAX_DEVICES)
            return fail_argument("%s: the tiles %s must each be at least 1, with a product of at most %d", name,
                                 INTS_TEXT(tiles), TN_MAX_DEVICES);
    if (devices.count && (devices.count != count || !devices.at))
        return fail_argument("%s: there are %d tiles, and `tile_devices` has %d entries", name, (int)count,
                             devices.count);
    for (int tile = 0; tile < count; tile++) {
        if (devices.count && !ints_contain(devices, tile))
            return fail_argument("%s: `tile_devices` must list each number from 0 to %d once, but is %s", name,
                                 (int)count - 1, INTS_TEXT(devices));
        sharding->devices[tile] = (uint8_t)(devices.count ? devices.at[tile] : tile);
    }
    sharding->rank = (uint8_t)tiles.count;
    for (int axis = 0; axis < tiles.count; axis++) sharding->tiles[axis] = (uint8_t)tiles.at[axis];
    return true;
}

static bool read_sharding(const tn_sharding *given, Note *fields) {
    fields->sharding = (Sharding){0};
    fields->pinned_device = DEVICE_NONE;
    switch (given->kind) {
    case TN_SHARDING_NONE: return true;
    case TN_SHARDING_REPLICATED: return fields->sharding.is_replicated = true;
    case TN_SHARDING_TILED: return read_tiles(given, &fields->sharding);
    case TN_SHARDING_ONE_DEVICE:
        if (!given->device) return fail_argument("tn_set_sharding: one-device sharding needs the name of a `device`");
        return (fields->pinned_device = device_choose("tn_set_sharding", given->device)) != DEVICE_UNKNOWN;
    default: return fail_argument("tn_set_sharding: %d is not a kind of sharding", given->kind);
    }
}

/* Whether a one-device sharding holds, as it does until a device is chosen in another way. */
static bool is_pinned(const Note *note) { return note->pinned_device && note->pinned_device == device_scope(); }

tn_status tn_set_sharding(const tn_sharding *sharding) {
    tn_sharding given;
    const Note *before = note_current();
    Note fields = before ? *before : (Note){0};
    bool was_pinned = is_pinned(&fields); /* and so must be undone */
    if (!was_pinned) fields.device_before_pin = (int)max_of(device_scope(), DEVICE_NONE);
    if (!options_read("tn_set_sharding", &given, sizeof given, sharding) || !read_sharding(&given, &fields) ||
        !note_set_in_scope(&fields))
        return status_of(false);
    if (!(fields.pinned_device || was_pinned) ||
        device_set_in_scope(fields.pinned_device ? fields.pinned_device : fields.device_before_pin))
        return TN_OK;
    note_switch(before);
    return status_of(false);
}

static tn_ints widened(int count, const uint8_t *numbers) {
    int64_t *wide = SCOPE_ARRAY(int64_t, count);
    for (int i = 0; wide && i < count; i++) wide[i] = numbers[i];
    return (tn_ints){count, wide};
}

tn_status tn_current_sharding(tn_sharding *sharding) {
    const Note *note = note_current();
    tn_sharding full = {sizeof full};
    if (note && is_pinned(note)) {
        full.kind = TN_SHARDING_ONE_DEVICE;
        full.device = device_name(note->pinned_device);
    } else if (note && note->sharding.is_replicated) {
        full.kind = TN_SHARDING_REPLICATED;
    } else if (note && note->sharding.rank) {
        full.kind = TN_SHARDING_TILED;
        full.tiles = widened(note->sharding.rank, note->sharding.tiles);
        full.tile_devices = widened(sharding_tile_count(&note->sharding), note->sharding.devices);
        if (!full.tiles.at || !full.tile_devices.at) return status_of(false);
    }
    return status_of(report_write("tn_current_sharding", sharding, &full, sizeof full));
}

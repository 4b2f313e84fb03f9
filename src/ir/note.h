/* What an operation carries beside its meaning: how it is split, and where it came from. */
#ifndef TENON_IR_NOTE_H
#define TENON_IR_NOTE_H

#include <tenon/device.h>

#include "base/object.h"
#include "base/text.h"

/* All zeros leaves it to the compiler. */
typedef struct {
    bool is_replicated;
    uint8_t rank;                    /* of the results that are cut into tiles, or 0 */
    uint8_t tiles[TN_MAX_RANK];      /* how many parts each axis has */
    uint8_t devices[TN_MAX_DEVICES]; /* by tile: an order of the numbers from 0 */
} Sharding;

int sharding_tile_count(const Sharding *sharding);

/* Immutable. NULL stands for a note with every field at zero. */
typedef struct {
    Object object;
    Sharding sharding;
    int pinned_device, device_before_pin; /* for tn_set_sharding alone, to undo a one-device sharding */
    const char *op_name, *op_type, *source_file;
    int source_line;
} Note;

/* A deep copy of `fields`, whose `object` is ignored. */
Note *note_new(const Note *fields);
static inline bool note_is_sharded(const Note *note) {
    return note && (note->sharding.is_replicated || note->sharding.rank);
}
/* A new note with the same metadata. */
Note *note_without_sharding(const Note *note);
bool note_same_placement(const Note *a, const Note *b);
/* The metadata, such as `"layer1" at model.c:12`. Empty if there is none. */
Phrase note_phrase(const Note *note);

#endif

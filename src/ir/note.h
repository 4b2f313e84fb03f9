/* What an operation carries beside its meaning: where it runs, how it is split, and where it came from. */
#ifndef TENON_IR_NOTE_H
#define TENON_IR_NOTE_H

#include "base/object.h"
#include "base/text.h"

typedef enum { SHARDING_NONE, SHARDING_REPLICATED, SHARDING_ONE_DEVICE, SHARDING_TILED } ShardingKind;

/* Immutable. NULL stands for a note with every field at zero. */
typedef struct {
    Object object;
    bool placed; /* whether `device` is set; if not, the operation runs where its caller does */
    int device;
    ShardingKind sharding;
    tn_ints tiles, tile_devices; /* how many parts each axis has, and the device of each part */
    const char *op_name, *op_type, *source_file;
    int source_line;
} Note;

/* A deep copy of `fields`, whose `object` is ignored. */
Note *note_new(const Note *fields);
bool note_same_placement(const Note *a, const Note *b);
/* The metadata, such as `"layer1" at model.c:12`. Empty if there is none. */
Phrase note_phrase(const Note *note);

#endif

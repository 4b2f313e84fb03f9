/* Sharding: how the results of operations are spread over devices. It changes where work is done, never its meaning. */
#ifndef TENON_SHARDING_H
#define TENON_SHARDING_H

#include <tenon/scope.h>

typedef enum tn_sharding_kind {
    TN_SHARDING_NONE = 0,   /* left to the compiler */
    TN_SHARDING_REPLICATED, /* each device of a partitioned function has the whole result */
    TN_SHARDING_ONE_DEVICE, /* placement: the same as tn_set_device */
    TN_SHARDING_TILED       /* each device has one tile of the result */
} tn_sharding_kind;

/* Set `size` to sizeof(tn_sharding). The lists are copied. */
typedef struct tn_sharding {
    size_t size;
    tn_sharding_kind kind;
    const char *device; /* for one device: its name */
    /* For tiles: into how many parts each axis is cut, at most TN_MAX_DEVICES in all. They need not divide the sizes.
     * A result of another rank is left to the compiler, and under tn_vmap the rank is that of one example. */
    tn_ints tiles;
    /* For tiles: the device of each in row-major order, counted from the one that the function runs on. It lists each
     * number from 0 once; by default in order. */
    tn_ints tile_devices;
} tn_sharding;

/* Sets the sharding of this thread's operations, with or without a builder, until it is replaced or the innermost scope
 * or builder closes. NULL clears it. A trace records it, and gradients follow it. A function compiled for a plugin's
 * device is partitioned by XLA; everywhere else only one-device sharding has an effect. A failure changes nothing. */
TN_API tn_status tn_set_sharding(const tn_sharding *sharding);
/* Reports the sharding that this thread's next operation gets, which in a builder is the builder's. Set `size` first.
 * The lists belong to the innermost scope, and `tile_devices` is spelt out. */
TN_API tn_status tn_current_sharding(tn_sharding *sharding);

#endif

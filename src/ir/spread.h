/* Over which devices a graph or an operation is spread. */
#ifndef TENON_IR_SPREAD_H
#define TENON_IR_SPREAD_H

#include "ir/op.h"

/* Zeroed, it has nothing that runs. */
typedef struct {
    int device; /* one that is named, or DEVICE_NONE */
    bool names_several, has_unplaced;
} Spread;

/* Adds an operation that is placed on `device`, or on DEVICE_NONE. */
void spread_add(Spread *spread, const Op *op, int device);

/* The device that runs it all, as one piece, when it is called from `caller`. DEVICE_NONE if none can, since it names
 * several, or has effects, which only the host runs, beside work for a remote device. */
int graph_sole_device(const Graph *graph, int caller);
int op_sole_device(const Op *op, int caller);

#endif

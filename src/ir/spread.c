#include "ir/spread.h"

#include "ir/graph.h"

static void add_device(Spread *spread, int device) {
    if (device == DEVICE_NONE) spread->has_unplaced = true;
    else if (spread->device == DEVICE_NONE) spread->device = device;
    else spread->names_several |= device != spread->device;
}

void spread_add(Spread *spread, const Op *op, int device) {
    /* A literal is at hand everywhere, and a call does nothing of its own. */
    if (op->prim != PRIM_CONSTANT && !prim_is(op->prim, CALLS_REGION)) add_device(spread, device);
    for (int i = 0; prim_is(op->prim, CONTROL) && i < op->region_count; i++) {
        const Spread *inner = &op->regions[i]->spread;
        spread->names_several |= inner->names_several;
        if (inner->device != DEVICE_NONE) add_device(spread, inner->device);
        if (inner->has_unplaced) add_device(spread, device);
    }
}

static int sole_device(Spread spread, bool has_effects, int caller) {
    if (spread.has_unplaced || spread.device == DEVICE_NONE) add_device(&spread, caller);
    return spread.names_several || (has_effects && device_is_remote(spread.device)) ? DEVICE_NONE : spread.device;
}

int graph_sole_device(const Graph *graph, int caller) { return sole_device(graph->spread, graph->has_effects, caller); }

int op_sole_device(const Op *op, int caller) {
    Spread spread = {0};
    spread_add(&spread, op, DEVICE_NONE);
    return sole_device(spread, op_has_effects(op), caller);
}

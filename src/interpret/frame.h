/* The values of a graph while it runs. A loop keeps one frame for all its steps. */
#ifndef TENON_INTERPRET_FRAME_H
#define TENON_INTERPRET_FRAME_H

#include "interpret/rules.h"

typedef struct {
    const Graph *graph;
    Tensor **values; /* by id, so the arguments go first */
    Tensor **operands;
    int *uses_left;
    bool placed; /* see Call */
} Frame;

/* A frame that failed to open, or that is zeroed, can be closed. */
bool frame_open(Frame *frame, const Graph *graph, bool placed);
/* Runs the graph on the references that were stored at the start of `values`, and gives each up at its last use. Fills
 * `results` with new references, or leaves them alone on failure, after which the frame can only be closed. */
bool frame_run(Frame *frame, Tensor **results);
void frame_close(Frame *frame);

#endif

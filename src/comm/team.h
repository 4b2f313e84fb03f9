/* Replicas inside one process: a thread for each, and a transport through memory. */
#ifndef TENON_COMM_TEAM_H
#define TENON_COMM_TEAM_H

#include "ir/graph.h"

typedef struct {
    int count;
    const int *devices;
    const Graph *graph;                   /* what each replica runs */
    bool (*run)(int replica, void *data); /* on that replica's thread, in the scope of its device */
    void *data;
} TeamWork;

/* Returns once all replicas have ended, and runs their errands meanwhile. Fails as the first of them did. */
bool team_run(const TeamWork *work);

#endif

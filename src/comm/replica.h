/* The replica that a thread is, and how replicas make sure that they are in step.
 *
 * Before any data moves, each replica tells all the others what it is about to do, and one that ends says that instead.
 * So all of them see any difference at the same time, and none is left waiting. */
#ifndef TENON_COMM_REPLICA_H
#define TENON_COMM_REPLICA_H

#include <tenon/replicas.h>

#include "comm/wait.h"
#include "ir/graph.h"

typedef struct {
    uint64_t hash; /* equal for equal intents */
    char words[248];
} Intent;

typedef struct Replica Replica;
typedef bool Errand(void *data);

struct Replica {
    tn_transport transport;               /* with no `exchange`, it can take no part in collectives */
    Intent *intents;                      /* one for each replica */
    tn_transport_message *messages;       /* two for each replica */
    Intent untold;                        /* see replica_fail */
    char fault[2 * sizeof(Intent) + 100]; /* once set, why no more can be exchanged */
    /* The rest is for the replicas that tn_replicate runs. */
    int lane; /* its place among those of the process */
    Circle *circle;
    const Graph *graph;
    bool (*ask_caller)(Replica *self, Errand *errand, void *data);
};

/* The thread's, or one that is alone. */
Replica *replica_current(void);
/* Sets the thread's, and returns what it was. NULL is the one that is alone. */
Replica *replica_switch(Replica *replica);

/* Makes room for intents, so that ending never needs memory. */
bool replica_prepare(Replica *replica, Arena *arena);
/* Fails unless every replica has this intent. */
bool replica_agree(Replica *replica, const char *operation, const Intent *intent);
bool replica_exchange(Replica *replica, const char *operation, int send_count, const tn_transport_message *sends,
                      int receive_count, const tn_transport_message *receives);
/* The recorded failure made the thread's replica miss a collective. It tells the others before it next agrees, or its
 * next collective would pair with the one that it missed. */
void replica_fail(void);
/* Tells the others, unless they know of a fault already. */
bool replica_end(Replica *replica, const char *operation);

/* Runs users' code on the thread that called tn_replicate, if this one runs a replica for it; else here. */
bool replica_run_errand(Errand *errand, void *data);

#endif

/* The queues behind feeds and channels. Programs name them, and find them here each time that they run. */
#ifndef TENON_COMM_QUEUE_H
#define TENON_COMM_QUEUE_H

#include <tenon/channels.h>

#include "ir/graph.h"

/* A feed's name, or with no name a channel's number. */
typedef struct {
    const char *name;
    int64_t number;
} QueueName;

typedef struct Queue Queue; /* an Object */

/* A channel has one lane, 0. A feed has these two for each replica of the process. */
static inline int infeed_lane(int replica) { return 2 * replica; }
static inline int outfeed_lane(int replica) { return 2 * replica + 1; }

static inline QueueName queue_name_in(const Op *op) {
    return op->prim == PRIM_SEND || op->prim == PRIM_RECV ? (QueueName){NULL, op->channel} : (QueueName){op->name};
}

/* Lists a new queue, in place of a closed one of that name. */
Queue *queue_open(const char *operation, QueueName name, const tn_queue_options *options);
/* Takes it off the list, and lets go of queue_open's reference. */
void queue_remove(Queue *queue);
/* A new reference. Fails if there is none. */
Queue *queue_find(const char *operation, QueueName name);
QueueName queue_name(const Queue *queue);
/* The first reason stays. */
void queue_close(Queue *queue, const char *reason);
/* Closes it for the recorded failure, if it is listed. */
void queue_fail(QueueName name);
/* For a graph that has failed: the same for each queue that it uses, and replica_fail if it has collectives. Returns
 * false. */
bool peers_fail(const Graph *graph);
/* Whether it uses a queue, at any depth. */
bool graph_uses_queues(const Graph *graph);

/* Retains the value. Both wait if they must. */
bool queue_put(const char *operation, Queue *queue, int lane, const Object *value);
Object *queue_take(const char *operation, Queue *queue, int lane);

#endif

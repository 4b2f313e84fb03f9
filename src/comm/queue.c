#include "comm/queue.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tenon/device.h>

#include "comm/replica.h"

typedef struct Item {
    Object *value;
    struct Item *next;
} Item;

typedef struct {
    Item *first, *last;
    int64_t length;
} Lane;

/* The lock of the waits guards the list, and all of a queue that changes. */
struct Queue {
    Object object;
    Queue *next;
    QueueName name;
    tn_queue_options options;
    bool is_closed;
    char reason[512];
    Lane lanes[2 * TN_MAX_DEVICES];
    char name_text[];
};

static Queue *listed;

static bool same_name(QueueName a, QueueName b) {
    return a.name && b.name ? strcmp(a.name, b.name) == 0 : a.name == b.name && a.number == b.number;
}

static Phrase name_phrase(QueueName name) {
    return name.name ? phrase_of("the feed \"%.100s\"", name.name) : phrase_of("channel %" PRId64, name.number);
}

/* The newest of that name. Needs the lock. */
static Queue *look_up(QueueName name) {
    Queue *queue = listed;
    while (queue && !same_name(queue->name, name)) queue = queue->next;
    return queue;
}

static Item *pop(Lane *lane) {
    Item *item = lane->first;
    lane->first = item->next;
    lane->length--;
    return item;
}

static Object *unwrap(Item *item) {
    Object *value = item->value;
    memory_free(item);
    return value;
}

static void destroy(Object *object) {
    Queue *queue = (Queue *)object;
    for (int i = 0; i < COUNT_OF(queue->lanes); i++)
        while (queue->lanes[i].length) release(unwrap(pop(&queue->lanes[i])));
    memory_free(queue);
}

Queue *queue_open(const char *operation, QueueName name, const tn_queue_options *options) {
    size_t name_bytes = name.name ? strlen(name.name) + 1 : 0;
    Queue *queue = object_new(sizeof *queue + name_bytes, OBJECT_OTHER, destroy);
    if (!queue) return NULL;
    queue->name = (QueueName){name.name ? memcpy(queue->name_text, name.name, name_bytes) : NULL, name.number};
    queue->options = *options;
    waits_lock();
    const Queue *old = look_up(name);
    bool is_free = !old || old->is_closed;
    queue->next = listed;
    if (is_free) listed = queue;
    waits_unlock();
    if (is_free) return queue;
    release(queue);
    failure_record(TN_ERROR_ARGUMENT, "%s: %s is open already; close it first", operation, name_phrase(name).text);
    return NULL;
}

void queue_remove(Queue *queue) {
    queue_close(queue, "its last handle was released");
    waits_lock();
    Queue **link = &listed;
    while (*link != queue) link = &(*link)->next;
    *link = queue->next;
    waits_unlock();
    release(queue);
}

Queue *queue_find(const char *operation, QueueName name) {
    waits_lock();
    Queue *queue = retain(look_up(name));
    waits_unlock();
    if (!queue)
        failure_record(TN_ERROR_DEVICE, "%s: %s is not open; call %s, and hold its handle while the program runs",
                       operation, name_phrase(name).text, name.name ? "tn_feed_open" : "tn_channel_open");
    return queue;
}

QueueName queue_name(const Queue *queue) { return queue->name; }

/* Needs the lock. */
static void mark_closed(Queue *queue, const char *prefix, const char *reason) {
    if (!queue || queue->is_closed) return;
    queue->is_closed = true;
    snprintf(queue->reason, sizeof queue->reason, "%s%.480s", prefix, reason);
}

void queue_close(Queue *queue, const char *reason) {
    waits_lock();
    mark_closed(queue, reason ? ": " : "", reason ? reason : "");
    waits_unlock();
}

void queue_fail(QueueName name) {
    waits_lock();
    mark_closed(look_up(name), " after a failure: ", failure_last()->message);
    waits_unlock();
}

/* Whether an effect at any depth passes the test. */
static bool any_effect(const Graph *graph, bool (*test)(const Op *op, const void *data), const void *data) {
    for (int i = 0; graph->has_effects && i < graph->nodes.count; i++) {
        const Op *op = &graph->nodes.at[i]->op;
        if (prim_is(op->prim, EFFECT) && test(op, data)) return true;
        for (int region = 0; region < op->region_count; region++)
            if (any_effect(op->regions[region], test, data)) return true;
    }
    return false;
}

static bool fail_its_peers(const Op *op, const void *unused) {
    (void)unused;
    if (prim_uses_queue(op->prim)) queue_fail(queue_name_in(op));
    if (prim_is_collective(op->prim)) replica_fail();
    return false;
}

bool peers_fail(const Graph *graph) { return any_effect(graph, fail_its_peers, NULL); }

static bool uses_queue(const Op *op, const void *unused) {
    (void)unused;
    return prim_uses_queue(op->prim);
}

bool graph_uses_queues(const Graph *graph) { return any_effect(graph, uses_queue, NULL); }

typedef struct {
    const char *operation;
    Queue *queue;
    Lane *lane;
    bool is_put;
} Transfer;

static bool can_go_on(const void *data) {
    const Transfer *transfer = data;
    int capacity = transfer->queue->options.capacity;
    int64_t length = transfer->lane->length;
    return transfer->queue->is_closed || (transfer->is_put ? !capacity || length < capacity : length > 0);
}

static bool is_other_end(const Op *op, const void *data) {
    const Transfer *transfer = data;
    return op->prim == (transfer->is_put ? PRIM_RECV : PRIM_SEND) &&
           same_name(queue_name_in(op), transfer->queue->name);
}

/* Needs the lock. Replicas whose program has both ends of a channel wait for nobody else there. */
static bool await_turn(const Transfer *transfer) {
    const Queue *queue = transfer->queue;
    const Replica *replica = replica_current();
    bool is_theirs = !can_go_on(transfer) && replica->graph && any_effect(replica->graph, is_other_end, transfer);
    WaitEnd end =
        wait_for(&(Wait){can_go_on, transfer, is_theirs ? replica->circle : NULL, queue->options.timeout_seconds});
    if (end == WAIT_OVER && (transfer->is_put ? !queue->is_closed : transfer->lane->length > 0)) return true;
    Phrase name = name_phrase(queue->name);
    const char *state = transfer->is_put ? "full" : "empty";
    if (end == WAIT_STUCK)
        return fail(TN_ERROR_DEVICE, "%s: %s is %s, and every other replica has ended or is waiting too",
                    transfer->operation, name.text, state);
    if (end == WAIT_TIMED_OUT)
        return fail(TN_ERROR_DEVICE, "%s: %s was still %s when its timeout passed", transfer->operation, name.text,
                    state);
    return fail(TN_ERROR_DEVICE, "%s: %s was closed%s", transfer->operation, name.text, queue->reason);
}

bool queue_put(const char *operation, Queue *queue, int lane_index, const Object *value) {
    Item *item = NEW(Item);
    if (!item) return false;
    Lane *lane = &queue->lanes[lane_index];
    waits_lock();
    bool has_room = await_turn(&(Transfer){operation, queue, lane, .is_put = true});
    if (has_room) {
        item->value = retain(value);
        *(lane->length++ ? &lane->last->next : &lane->first) = item;
        lane->last = item;
    }
    waits_unlock();
    if (!has_room) memory_free(item);
    return has_room;
}

Object *queue_take(const char *operation, Queue *queue, int lane_index) {
    Lane *lane = &queue->lanes[lane_index];
    waits_lock();
    Item *item = await_turn(&(Transfer){operation, queue, lane}) ? pop(lane) : NULL;
    waits_unlock();
    return item ? unwrap(item) : NULL;
}

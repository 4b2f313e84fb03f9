#include "event.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "error.h"

typedef struct Listener {
    void (*callback)(Error *error, void *data);
    void *data;
    struct Listener *next;
} Listener;

struct Event {
    atomic_bool has_happened;
    atomic_int references; /* none for the two static ones */
    pthread_mutex_t lock;
    pthread_cond_t change;
    Listener *listeners;
};

Event event_done = {true}, event_interrupted = {true};

Event *event_new(void) {
    Event *event = malloc(sizeof *event);
    if (event) *event = (Event){false, 2, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return event;
}

static void release(Event *event) {
    if (event->references && --event->references == 0) free(event);
}

void event_finish(void *pending) {
    Event *event = pending;
    pthread_mutex_lock(&event->lock);
    event->has_happened = true;
    pthread_cond_broadcast(&event->change);
    pthread_mutex_unlock(&event->lock);
    for (Listener *listener = event->listeners, *next; listener; listener = next) {
        next = listener->next;
        listener->callback(NULL, listener->data);
        free(listener);
    }
    release(event);
}

static Error *outcome(const Event *event) { return event == &event_interrupted ? error_interrupted() : NULL; }

Error *event_destroy(Command *args) {
    if (args->object) release(args->object);
    return NULL;
}

Error *event_is_ready(BoolQuery *args) { return answer_bool(args, ((Event *)args->object)->has_happened); }

Error *event_await(Command *args) {
    Event *event = args->object;
    if (event->has_happened) return outcome(event);
    pthread_mutex_lock(&event->lock);
    while (!event->has_happened) pthread_cond_wait(&event->change, &event->lock);
    pthread_mutex_unlock(&event->lock);
    return NULL;
}

struct Event_OnReady {
    Header header;
    Event *event;
    void (*callback)(Error *error, void *data);
    void *data;
};

Error *event_on_ready(struct Event_OnReady *args) {
    Event *event = args->event;
    if (!event->has_happened) {
        Listener *listener = malloc(sizeof *listener);
        if (!listener) return error_out_of_memory();
        pthread_mutex_lock(&event->lock);
        *listener = (Listener){args->callback, args->data, event->listeners};
        bool waits = !event->has_happened;
        if (waits) event->listeners = listener;
        pthread_mutex_unlock(&event->lock);
        if (waits) return NULL;
        free(listener);
    }
    args->callback(outcome(event), args->data);
    return NULL;
}

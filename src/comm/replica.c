#include "comm/replica.h"

#include <stdio.h>
#include <string.h>

enum { HAS_ENDED = 1, HAS_FAILED }; /* the hashes of those intents */

static Replica alone = {.transport = {.count = 1}};
static _Thread_local Replica *current;

Replica *replica_current(void) { return current ? current : &alone; }

Replica *replica_switch(Replica *replica) {
    Replica *before = current;
    current = replica;
    return before;
}

int tn_replica_count(void) { return replica_current()->transport.count; }

bool replica_prepare(Replica *replica, Arena *arena) {
    replica->intents = ARENA_ARRAY(arena, Intent, replica->transport.count);
    replica->messages = ARENA_ARRAY(arena, tn_transport_message, 2 * (size_t)replica->transport.count);
    return replica->intents && replica->messages;
}

static bool fail_with_fault(const Replica *replica, const char *operation) {
    return fail(TN_ERROR_DEVICE, "%s: %s", operation, replica->fault);
}

bool replica_exchange(Replica *replica, const char *operation, int send_count, const tn_transport_message *sends,
                      int receive_count, const tn_transport_message *receives) {
    const tn_transport *transport = &replica->transport;
    if (transport->count == 1) return true;
    const char *problem = transport->exchange(send_count, sends, receive_count, receives, transport->data);
    if (problem) snprintf(replica->fault, sizeof replica->fault, "%s", problem);
    return !problem || fail_with_fault(replica, operation);
}

static bool swap_intents(Replica *replica, const char *operation, const Intent *intent) {
    int others = replica->transport.count - 1;
    tn_transport_message *sends = replica->messages, *receives = sends + others;
    replica->intents[replica->transport.id] = *intent;
    for (int i = 0; i < others; i++) {
        int peer = i + (i >= replica->transport.id);
        sends[i] = (tn_transport_message){peer, (void *)intent, sizeof *intent};
        receives[i] = (tn_transport_message){peer, &replica->intents[peer], sizeof *intent};
    }
    return replica_exchange(replica, operation, others, sends, others, receives);
}

static bool compare_intents(Replica *replica, const char *operation, const Intent *intent) {
    if (!swap_intents(replica, operation, intent)) return false;
    const Intent *intents = replica->intents;
    for (int other = 1; other < replica->transport.count; other++) {
        if (intents[other].hash == intents[0].hash) continue;
        snprintf(replica->fault, sizeof replica->fault,
                 "the replicas are out of step: replica 0 %.*s, but replica %d %.*s", (int)sizeof intent->words,
                 intents[0].words, other, (int)sizeof intent->words, intents[other].words);
        return fail_with_fault(replica, operation);
    }
    return true;
}

bool replica_agree(Replica *replica, const char *operation, const Intent *intent) {
    if (replica->transport.count == 1) return true;
    if (!replica->transport.exchange)
        return fail(TN_ERROR_DEVICE, "%s: a host callback cannot take part in a collective; pass it the result of one",
                    operation);
    if (*replica->fault) return fail_with_fault(replica, operation);
    /* Replicas that have all failed are still in step. */
    if (replica->untold.hash == HAS_FAILED && !compare_intents(replica, operation, &replica->untold)) return false;
    replica->untold.hash = 0;
    return compare_intents(replica, operation, intent);
}

void replica_fail(void) {
    if (!current || !current->transport.exchange || current->untold.hash == HAS_FAILED) return;
    current->untold.hash = HAS_FAILED;
    snprintf(current->untold.words, sizeof current->untold.words, "has failed (%.200s)", failure_last()->message);
}

bool replica_end(Replica *replica, const char *operation) {
    return replica_agree(replica, operation, &(Intent){HAS_ENDED, "has ended"});
}

bool replica_run_errand(Errand *errand, void *data) {
    return current && current->ask_caller ? current->ask_caller(current, errand, data) : errand(data);
}

/* A handle is a slot's index and generation. Slots are never freed, so a stale handle can always be checked. Each
 * thread lists its scoped slots in the order of their making, so closing a scope pops a suffix of that list. */
#include "value/handle.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"

enum { CHUNK_SLOTS = 1024, MAX_CHUNKS = 1 << 16, MAX_OPEN_SCOPES = 1000, MAX_FREE_SLOTS = 4 * CHUNK_SLOTS };

/* Stands for a failed allocation, which could not be given a slot. Generation 0 is never in use. */
static const tn_value out_of_memory = {1};

typedef struct Slot {
    _Atomic uint32_t generation;
    uint32_t index;
    Object *object;
    struct Thread *owner; /* NULL if kept */
    struct Slot *previous, *next;
    int depth;
} Slot;

typedef struct {
    Slot *first;
    int count;
} FreeSlots;

typedef struct Thread {
    Slot *newest;
    FreeSlots free;
    Failure *watcher;
    int depth;
    uint64_t next_serial, serials[MAX_OPEN_SCOPES + 1];
} Thread;

typedef struct {
    Object object;
    Failure failure;
} ErrorObject;

static Slot *_Atomic chunks[MAX_CHUNKS];
static FreeSlots shared_free;
static int chunk_count;
static pthread_key_t thread_key;
static _Thread_local Thread *this_thread;

static void push_free(FreeSlots *list, Slot *slot) {
    slot->next = list->first;
    list->first = slot;
    list->count++;
}

static Slot *pop_free(FreeSlots *list) {
    Slot *slot = list->first;
    list->first = slot->next;
    list->count--;
    return slot;
}

static void return_slots(Thread *thread, int kept) {
    lock_take(LOCK_HANDLES);
    while (thread->free.count > kept) push_free(&shared_free, pop_free(&thread->free));
    lock_drop(LOCK_HANDLES);
}

/* Slots and thread records outlive any test of leaks, so they bypass the counted allocator. */
static bool fetch_slots(Thread *thread) {
    lock_take(LOCK_HANDLES);
    Slot *chunk = !shared_free.count && chunk_count < MAX_CHUNKS ? calloc(CHUNK_SLOTS, sizeof *chunk) : NULL;
    for (int i = 0; chunk && i < CHUNK_SLOTS; i++) {
        chunk[i].generation = 1;
        chunk[i].index = (uint32_t)(chunk_count * CHUNK_SLOTS + i);
        push_free(&shared_free, &chunk[i]);
    }
    if (chunk) chunks[chunk_count++] = chunk;
    while (shared_free.count && thread->free.count < CHUNK_SLOTS / 4) push_free(&thread->free, pop_free(&shared_free));
    lock_drop(LOCK_HANDLES);
    return thread->free.count > 0;
}

static tn_value handle_of(const Slot *slot) {
    return (tn_value){(uint64_t)atomic_load_explicit(&slot->generation, memory_order_relaxed) << 32 | slot->index};
}

static void outdate_handles(Slot *slot) {
    uint32_t next = atomic_load_explicit(&slot->generation, memory_order_relaxed) + 1;
    atomic_store_explicit(&slot->generation, next ? next : 1, memory_order_relaxed);
}

static void free_slot(Thread *thread, Slot *slot) {
    if (slot->owner) {
        if (slot->previous) slot->previous->next = slot->next;
        if (slot->next) slot->next->previous = slot->previous;
        else thread->newest = slot->previous;
    }
    Object *object = slot->object;
    slot->object = NULL;
    outdate_handles(slot);
    push_free(&thread->free, slot);
    if (thread->free.count > MAX_FREE_SLOTS) return_slots(thread, MAX_FREE_SLOTS / 2);
    release(object); /* last, since a destructor may use handles */
}

static void end_thread(void *pointer) {
    Thread *thread = pointer;
    while (thread->newest) free_slot(thread, thread->newest);
    return_slots(thread, 0);
    this_thread = NULL;
    free(thread);
}

__attribute__((constructor)) static void prepare_threads(void) { pthread_key_create(&thread_key, end_thread); }

static Thread *start_thread(void) {
    static _Atomic uint64_t thread_count;
    Thread *thread = calloc(1, sizeof *thread);
    if (!thread) return NULL;
    thread->next_serial = ++thread_count << 44;
    pthread_setspecific(thread_key, thread);
    return this_thread = thread;
}

static Thread *current_thread(void) {
    Thread *thread = this_thread;
    return thread ? thread : start_thread();
}

static Slot *find_slot(tn_value value) {
    uint32_t index = (uint32_t)value.bits;
    if (index / CHUNK_SLOTS >= MAX_CHUNKS) return NULL;
    Slot *chunk = atomic_load_explicit(&chunks[index / CHUNK_SLOTS], memory_order_acquire);
    Slot *slot = chunk ? &chunk[index % CHUNK_SLOTS] : NULL;
    return slot && handle_of(slot).bits == value.bits && slot->object ? slot : NULL;
}

static tn_value new_handle(const void *object, bool scoped) {
    Thread *thread = current_thread();
    if (!thread || (!thread->free.count && !fetch_slots(thread))) {
        release(object);
        failure_record(TN_ERROR_MEMORY, "out of memory for handles; close scopes inside long loops");
        return out_of_memory;
    }
    Slot *slot = pop_free(&thread->free);
    slot->object = (Object *)object;
    slot->owner = scoped ? thread : NULL;
    if (scoped) {
        slot->depth = thread->depth;
        slot->previous = thread->newest;
        slot->next = NULL;
        if (thread->newest) thread->newest->next = slot;
        thread->newest = slot;
    }
    return handle_of(slot);
}

tn_value value_take(const void *object) { return object ? new_handle(object, true) : value_failed(); }

tn_value value_share(const void *object) { return value_take(retain(object)); }

tn_value value_failed(void) {
    Thread *thread = current_thread();
    if (thread && thread->watcher && thread->watcher->status == TN_OK) *thread->watcher = *failure_last();
    ErrorObject *error = object_new(sizeof *error, OBJECT_ERROR, NULL);
    if (!error) return out_of_memory;
    error->failure = *failure_last();
    return new_handle(error, true);
}

Failure *value_watch_errors(Failure *first) {
    Thread *thread = current_thread();
    Failure *before = thread ? thread->watcher : NULL;
    if (thread) thread->watcher = first;
    return before;
}

Object *value_peek(tn_value value) {
    const Slot *slot = find_slot(value);
    return slot && slot->object->kind != OBJECT_ERROR ? slot->object : NULL;
}

static void record_why_unusable(tn_value value) {
    const Slot *slot = find_slot(value);
    if (slot) failure_restore(&((ErrorObject *)slot->object)->failure);
    else if (value.bits == out_of_memory.bits) failure_record(TN_ERROR_MEMORY, "out of memory");
    else if (!value.bits) failure_record(TN_ERROR_STALE, "this handle was never given a value");
    else
        failure_record(TN_ERROR_STALE,
                       "stale handle: its scope has closed, or tn_update or tn_release let it go. To use a value after "
                       "its scope, pass it out with tn_close_with or tn_update, or hold it with tn_keep");
}

Object *value_object(tn_value value) {
    Object *object = value_peek(value);
    if (!object) record_why_unusable(value);
    return object;
}

Array *value_array(const char *operation, tn_value value) {
    Object *object = value_object(value);
    if (!object || is_array(object)) return (Array *)object;
    failure_record(TN_ERROR_ARGUMENT, "%s: expected a tensor, but got %s", operation, object_phrase(object).text);
    return NULL;
}

void *scope_alloc(size_t count, size_t item_bytes) {
    enum { HEADER_BYTES = (sizeof(Object) + 15) / 16 * 16 };
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) bytes = SIZE_MAX / 2;
    char *block = object_new(HEADER_BYTES + bytes, OBJECT_OTHER, NULL);
    return block && new_handle(block, true).bits != out_of_memory.bits ? block + HEADER_BYTES : NULL;
}

tn_value tn_error(const char *message) { return fail_value(TN_ERROR_USER, "%s", message ? message : "error"); }

tn_scope tn_open(void) {
    Thread *thread = current_thread();
    if (!thread || thread->depth == MAX_OPEN_SCOPES) return (tn_scope){0};
    thread->serials[++thread->depth] = ++thread->next_serial;
    return (tn_scope){thread->next_serial};
}

void tn_close(tn_scope scope) {
    Thread *thread = this_thread;
    int depth = thread ? thread->depth : 0;
    while (depth > 0 && thread->serials[depth] != scope.bits) depth--;
    if (!depth) return;
    thread->depth = depth;
    while (thread->newest && thread->newest->depth >= depth) free_slot(thread, thread->newest);
    thread->depth = depth - 1;
}

/* A new reference to whatever the handle holds, errors included. NULL, with the failure recorded, if it is stale. */
static Object *retain_anything(tn_value value) {
    const Slot *slot = find_slot(value);
    if (!slot) record_why_unusable(value);
    return slot ? retain(slot->object) : NULL;
}

tn_value tn_close_with(tn_scope scope, tn_value result) {
    Object *object = retain_anything(result);
    tn_close(scope);
    return value_take(object);
}

tn_value tn_keep(tn_value value) {
    Object *object = retain_anything(value);
    return object ? new_handle(object, false) : value_failed();
}

void tn_release(tn_value value) {
    Slot *slot = find_slot(value);
    Thread *thread = current_thread();
    if (slot && thread && (!slot->owner || slot->owner == thread)) free_slot(thread, slot);
}

tn_status tn_update(tn_value *variable, tn_value value) {
    Object *object = value_object(value);
    if (!object) return status_of(false);
    if (!variable) return status_of(fail_argument("tn_update: the variable is NULL"));
    if (!variable->bits)
        return status_of(
            fail(TN_ERROR_STALE,
                 "tn_update: the variable was never given a value, so it has no owner; start it as tn_none()"));
    Slot *slot = find_slot(*variable);
    if (!slot) {
        record_why_unusable(*variable);
        failure_prefix("tn_update's variable");
        return status_of(false);
    }
    if (slot->owner && slot->owner != this_thread)
        return status_of(fail_argument("tn_update: the variable belongs to another thread's scope; use tn_keep"));
    Object *old = slot->object;
    slot->object = retain(object);
    outdate_handles(slot);
    *variable = handle_of(slot);
    release(old);
    return TN_OK;
}

/* tn_jit: a bounded cache of traces, by signature. */
#include <string.h>
#include <tenon/replicas.h>

#include "base/lock.h"
#include "device/compiled.h"
#include "trace/function.h"

enum { DEFAULT_MAX_SIGNATURES = 64 };

typedef struct {
    Staged *staged;
    const Note *note; /* this and the rest are what it was traced under */
    int device, replica_count;
} Entry;

typedef struct {
    Function function;
    Runner *runner;
    const Runner *reported; /* the same, or one that the inner function holds */
    Lock lock;
    VECTOR(Entry) entries; /* the most recently used first */
    int64_t traces;
} Jitted;

static void release_entry(Entry entry) {
    release(entry.staged);
    release(entry.note);
}

static void finalize(Function *self) {
    Jitted *jitted = (Jitted *)self;
    for (int i = 0; i < jitted->entries.count; i++) release_entry(jitted->entries.at[i]);
    memory_free(jitted->entries.at);
    release(jitted->runner);
}

static void move_to_front(Jitted *jitted, int index) {
    if (!index) return;
    Entry entry = jitted->entries.at[index];
    memmove(jitted->entries.at + 1, jitted->entries.at, (size_t)index * sizeof entry);
    jitted->entries.at[0] = entry;
}

static Staged *find_trace(Jitted *jitted, const Object *args) {
    Staged *found = NULL;
    lock_take(jitted->lock);
    for (int i = 0; !found && i < jitted->entries.count; i++) {
        const Entry *entry = &jitted->entries.at[i];
        if (entry->device != device_scope() || entry->replica_count != tn_replica_count() ||
            !tree_same_signature(entry->staged->arguments, args) || !note_same_placement(entry->note, note_current()))
            continue;
        found = retain(entry->staged);
        move_to_front(jitted, i);
    }
    lock_drop(jitted->lock);
    return found;
}

/* A trace that reached a tracer of an outer trace holds only for this call. */
static bool is_reusable(const Staged *staged) {
    for (int i = 0; i < staged->captures->count; i++)
        if (staged->captures->members[i]->kind != OBJECT_TENSOR) return false;
    return true;
}

static bool keep_trace(Jitted *jitted, Staged *staged) {
    int limit = jitted->runner->settings->options.max_signatures;
    Entry evicted = {0};
    bool reusable = is_reusable(staged);
    lock_take(jitted->lock);
    jitted->traces++;
    if (reusable && jitted->entries.count == (limit ? limit : DEFAULT_MAX_SIGNATURES))
        evicted = jitted->entries.at[--jitted->entries.count];
    bool kept = reusable && PUSH(jitted->entries,
                                 (Entry){retain(staged), retain(note_current()), device_scope(), tn_replica_count()});
    if (kept) move_to_front(jitted, jitted->entries.count - 1);
    lock_drop(jitted->lock);
    release_entry(evicted);
    return kept || !reusable;
}

static tn_value trace_and_call(Jitted *jitted, tn_value args) {
    const Object *tree = value_peek(args);
    Staged *staged = find_trace(jitted, tree);
    if (!staged) {
        staged = stage_function(NULL, function_share(jitted->function.inner), args, true);
        if (!staged || !keep_trace(jitted, staged) || !(tree = value_object(args))) return value_failed();
        retain(staged);
    }
    tn_value result = runner_call(jitted->runner, staged, tree);
    release(staged);
    return result;
}

static tn_value call(Function *self, tn_value args) {
    int device = runner_device_scope(((Jitted *)self)->runner);
    if (device == DEVICE_UNKNOWN) return value_failed();
    int outer = device_switch(device);
    tn_value result = trace_and_call((Jitted *)self, args);
    device_switch(outer);
    return result;
}

tn_function tn_jit(tn_function function, const tn_jit_options *options) {
    tn_function handle;
    Jitted *jitted = function_new("tn_jit", sizeof *jitted, call, &function, &handle);
    if (!jitted) return handle;
    static atomic_uint jitted_count;
    jitted->lock = LOCK_FIRST_JIT + jitted_count++ % JIT_LOCK_COUNT;
    jitted->function.finalize = finalize;
    jitted->reported = jitted->runner = runner_new("tn_jit", options);
    if (jitted->runner) return handle;
    tn_release(handle.handle);
    return (tn_function){value_failed()};
}

tn_function jit_around(tn_function function, const Runner *runner) {
    tn_function handle = tn_jit(function, TN_OPTIONS(tn_jit_options, .backend = TN_BACKEND_INTERPRETER,
                                                     .max_signatures = runner->settings->options.max_signatures));
    if (value_peek(handle.handle)) ((Jitted *)value_peek(handle.handle))->reported = runner;
    return handle;
}

tn_status tn_jit_stats_of(tn_function handle, tn_jit_stats *stats) {
    Jitted *jitted = (Jitted *)value_function("tn_jit_stats_of", handle);
    if (!jitted) return status_of(false);
    if (jitted->function.call != call) return status_of(fail_argument("tn_jit_stats_of: this function is not jitted"));
    lock_take(jitted->lock);
    tn_jit_stats full = {.traces = jitted->traces,
                         .signatures = jitted->entries.count,
                         .backend = (tn_backend)jitted->reported->latest_backend};
    lock_drop(jitted->lock);
    return status_of(report_write("tn_jit_stats_of", stats, &full, sizeof full));
}

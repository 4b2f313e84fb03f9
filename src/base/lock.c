#include "base/lock.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdalign.h>

static struct {
    alignas(64) pthread_mutex_t mutex;
} locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = {PTHREAD_MUTEX_INITIALIZER}};

void lock_take(Lock lock) { pthread_mutex_lock(&locks[lock].mutex); }

void lock_drop(Lock lock) { pthread_mutex_unlock(&locks[lock].mutex); }

static void take_all(void) {
    for (Lock lock = 0; lock < LOCK_COUNT; lock++) lock_take(lock);
}

static void drop_all(void) {
    for (Lock lock = 0; lock < LOCK_COUNT; lock++) lock_drop(lock);
}

/* Registered first, and so run last before a fork: a thread may take these while it holds a lock with its own handler.
 */
__attribute__((constructor(101))) static void guard_locks_at_fork(void) {
    pthread_atfork(take_all, drop_all, drop_all);
}

void *library_open(const char *path, int flags) {
    lock_take(LOCK_LOADER);
    void *library = dlopen(path, flags);
    lock_drop(LOCK_LOADER);
    return library;
}

void library_close(void *library) {
    if (!library) return;
    lock_take(LOCK_LOADER);
    dlclose(library);
    lock_drop(LOCK_LOADER);
}

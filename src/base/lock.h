/* The locks that a forked child needs. A fork takes them all first, so the child finds each free and what it guards
 * whole. A thread that holds one may take only a later one, and runs no user's code. */
#ifndef TENON_BASE_LOCK_H
#define TENON_BASE_LOCK_H

/* Jitted functions take these in turn, so that threads with different functions seldom meet. */
enum { JIT_LOCK_COUNT = 16 };

typedef enum {
    LOCK_LOADER, /* the C library's loader does not survive a fork in the middle of its work */
    LOCK_FIRST_JIT,
    LOCK_HOST_CALLS = LOCK_FIRST_JIT + JIT_LOCK_COUNT,
    LOCK_PACKED_CONSTANTS,
    LOCK_HANDLES,
    LOCK_SPARE_BUFFERS,
    LOCK_COUNT
} Lock;

void lock_take(Lock lock);
void lock_drop(Lock lock);

/* dlopen and dlclose under LOCK_LOADER, for libraries that run nothing as they load. Closing NULL does nothing. */
void *library_open(const char *path, int flags);
void library_close(void *library);

#endif

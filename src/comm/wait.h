/* Sleeping until something holds. One lock guards all that is waited for, so a deadlock can be seen when it forms. */
#ifndef TENON_COMM_WAIT_H
#define TENON_COMM_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>

/* Threads that can get stuck together: once all of them sleep, each waiting for another, none will ever wake. */
typedef struct {
    int count;
    atomic_bool is_stuck;
} Circle;

typedef struct {
    bool (*is_over)(const void *data); /* called under the lock, on any thread */
    const void *data;
    Circle *circle; /* set if only that circle's other threads can end the wait */
    double seconds; /* 0 for no limit */
} Wait;

typedef enum { WAIT_OVER, WAIT_TIMED_OUT, WAIT_STUCK } WaitEnd;

void waits_lock(void);
/* Also wakes the threads whose waits are over. */
void waits_unlock(void);
/* Needs the lock, which it lets go of while it sleeps. */
WaitEnd wait_for(const Wait *wait);
/* Without the lock, for a wait that is likely to be short and whose `is_over` reads only atomics. */
WaitEnd wait_spinning_first(const Wait *wait);

#endif

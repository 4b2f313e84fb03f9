/* The process's persistent threads. Each CPU device has a pool of its own, so that devices work at the same time. */
#ifndef TENON_BASE_POOL_H
#define TENON_BASE_POOL_H

#include "kernels/workers.h"

enum { POOL_MAX_THREADS = 256 };

/* How many threads a device may use. One that is no share of the cores has them all: the last pool_set_threads, else
 * TENON_THREADS, else the cores that affinity and cgroup quota allow. */
int pool_threads_of(int device);
/* The same, for the device that this thread is on. */
int pool_threads(void);
/* Into how many devices the cores are divided: the last pool_set_shares, else TENON_CPU_DEVICES, else 2. */
int pool_shares(void);
/* For both, 0 goes back to the default. */
void pool_set_threads(int count);
void pool_set_shares(int count);

/* A team of `count` threads, the caller included, that lives as long as the process. A run takes them from the pool of
 * the caller's device, and allocates nothing once they have started. While that pool is busy, or where threads cannot
 * start, the caller does the work itself. */
const tnk_workers *pool_workers(int count);

#endif

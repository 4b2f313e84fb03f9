/* The process's persistent threads. */
#ifndef TENON_BASE_POOL_H
#define TENON_BASE_POOL_H

#include "kernels/workers.h"

enum { POOL_MAX_THREADS = 256 };

/* The last pool_set_threads, else TENON_THREADS, else the cores that affinity and cgroup quota allow. */
int pool_threads(void);
/* 0 goes back to the default. */
void pool_set_threads(int count);

/* A team of `count` threads, the caller included, that lives as long as the process. A run allocates nothing once the
 * threads have started. While the pool is busy, or where threads cannot start, the caller does the work itself. */
const tnk_workers *pool_workers(int count);

#endif

/* What the contraction, sort, FFT and linear algebra routines share. Scratch is always aligned to 64 bytes. */
#ifndef TNK_COMMON_H
#define TNK_COMMON_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/workers.h"

/* Define this as `static` to keep a copy of the routines private to one file. */
#ifndef TNK_API
#define TNK_API
#endif

/* A copy that needs only some precisions can leave the others out. Each has a bit, 1 << its number. */
#ifndef TNK_PRECISIONS
#define TNK_PRECISIONS (~0)
#endif
#define TNK_HAS(set, member) (((set) >> (member)&1) != 0)

typedef enum { TNK_F32, TNK_F64, TNK_COMPLEX64, TNK_COMPLEX128 } tnk_element;

static inline int64_t tnk_smaller(int64_t x, int64_t y) { return x < y ? x : y; }
static inline int64_t tnk_larger(int64_t x, int64_t y) { return x > y ? x : y; }
static inline int64_t tnk_divide_up(int64_t x, int64_t unit) { return (x + unit - 1) / unit; }
static inline int64_t tnk_round_up(int64_t x, int64_t unit) { return tnk_divide_up(x, unit) * unit; }

static inline int64_t tnk_element_bytes(tnk_element element) {
    return element == TNK_F32 ? 4 : element == TNK_COMPLEX128 ? 16 : 8;
}

typedef struct {
    tnk_task *task;
    void *context;
    int64_t tasks, next;
} tnk_task_queue;

static inline void tnk_drain_queue(void *context, int64_t slot, int worker) {
    (void)worker;
    tnk_task_queue *queue = context;
    for (int64_t index; (index = __atomic_fetch_add(&queue->next, 1, __ATOMIC_RELAXED)) < queue->tasks;)
        queue->task(queue->context, index, (int)slot);
}

/* tnk_parallel on at most `threads` of the team, so that a task's `worker` can index that many pieces of scratch. */
static inline void tnk_parallel_on(const tnk_workers *workers, int64_t threads, int64_t tasks, tnk_task *task,
                                   void *context) {
    if (threads > 1 && workers && workers->count > threads) {
        tnk_task_queue queue = {task, context, tasks, 0};
        tnk_parallel(workers, threads, tnk_drain_queue, &queue);
    } else tnk_parallel(threads > 1 ? workers : 0, tasks, task, context);
}

#endif

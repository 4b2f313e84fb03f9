/* Compiled code's calls of the sorts, which find the positions in each row of an array. */
#ifndef TNK_CALLS_SORT_H
#define TNK_CALLS_SORT_H

#include "kernels/calls/routine.h"
#include "kernels/sort.h"

typedef struct {
    int64_t rows, length;
    int64_t k, key_bytes; /* of a top-k */
    int64_t worker_bytes; /* of scratch */
    int64_t array_count;  /* of a sort, whose comparison reads some of them */
} tnk_sort_call;

typedef struct {
    const tnk_sort_call *call;
    void *const *a;
    int64_t task_rows;
} tnk_key_rows;

static inline void tnk_top_k_of_rows(void *context, int64_t task, int worker) {
    const tnk_key_rows *rows = context;
    const tnk_sort_call *call = rows->call;
    void *scratch = (char *)rows->a[2] + worker * call->worker_bytes;
    for (int64_t row = task * rows->task_rows; row < tnk_smaller((task + 1) * rows->task_rows, call->rows); row++) {
        const void *keys = (const char *)rows->a[0] + row * call->length * call->key_bytes;
        int32_t *order = (int32_t *)rows->a[1] + row * call->k;
        if (call->key_bytes == 4) tnk_top_k_u32(keys, call->length, call->k, order, scratch);
        else tnk_top_k_u64(keys, call->length, call->k, order, scratch);
    }
}

/* Keys, positions, scratch */
static inline void tnk_call_top_k(const void *problem, void *const *a, tnk_kernel *comparison,
                                  const tnk_workers *workers) {
    enum { WORTH_THREADS = 8192, TASK_ELEMENTS = 1024 };
    (void)comparison;
    const tnk_sort_call *call = problem;
    int64_t task_rows = tnk_divide_up(TASK_ELEMENTS, call->length);
    tnk_parallel(call->rows * call->length < WORTH_THREADS ? 0 : workers, tnk_divide_up(call->rows, task_rows),
                 tnk_top_k_of_rows, &(tnk_key_rows){call, a, task_rows});
}

/* A worker's scratch. The comparison reads the two positions, and leaves its answer in place of the first. */
typedef struct {
    int64_t positions[2];
    void *a[]; /* the call's arrays, with this for the comparison's scratch */
} tnk_comparison;

typedef struct {
    tnk_kernel *kernel;
    char *scratch;
    int64_t worker_bytes;
} tnk_comparisons;

static inline bool tnk_goes_first(void *context, int worker, int64_t i, int64_t j) {
    const tnk_comparisons *all = context;
    tnk_comparison *own = (tnk_comparison *)(all->scratch + worker * all->worker_bytes);
    own->positions[0] = i;
    own->positions[1] = j;
    all->kernel(own->a, 0, 1, worker);
    return own->positions[0];
}

/* Positions, the comparison's scratch, scratch, then what the comparison reads */
static inline void tnk_call_sort(const void *problem, void *const *a, tnk_kernel *comparison,
                                 const tnk_workers *workers) {
    const tnk_sort_call *call = problem;
    tnk_comparisons all = {comparison, a[1], call->worker_bytes};
    for (int worker = 0; worker < (workers ? workers->count : 1); worker++) {
        tnk_comparison *own = (tnk_comparison *)(all.scratch + worker * all.worker_bytes);
        for (int64_t index = 0; index < call->array_count; index++) own->a[index] = index == 1 ? own : a[index];
    }
    tnk_argsort_by(tnk_goes_first, &all, call->rows, call->length, a[0], a[2], workers);
}

#endif

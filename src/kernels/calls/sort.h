/* Compiled code's calls of the sorts, which find the positions in each row of an array. */
#ifndef TNK_CALLS_SORT_H
#define TNK_CALLS_SORT_H

#include "kernels/calls/routine.h"
#include "kernels/sort.h"

typedef struct {
    int64_t rows, length;
    int64_t k, key_bytes; /* of a top-k */
    int64_t worker_bytes; /* of scratch */
} tnk_sort_call;

typedef struct {
    const tnk_sort_call *call;
    void *const *a;
} tnk_key_rows;

static inline void tnk_top_k_of_row(void *context, int64_t row, int worker) {
    const tnk_key_rows *rows = context;
    const tnk_sort_call *call = rows->call;
    const void *keys = (const char *)rows->a[0] + row * call->length * call->key_bytes;
    int32_t *order = (int32_t *)rows->a[1] + row * call->k;
    void *scratch = (char *)rows->a[2] + worker * call->worker_bytes;
    if (call->key_bytes == 4) tnk_top_k_u32(keys, call->length, call->k, order, scratch);
    else tnk_top_k_u64(keys, call->length, call->k, order, scratch);
}

/* Keys, positions, scratch */
static inline void tnk_call_top_k(const void *problem, void *const *a, tnk_kernel *comparison,
                                  const tnk_workers *workers) {
    enum { WORTH_THREADS = 8192 };
    (void)comparison;
    const tnk_sort_call *call = problem;
    tnk_parallel(call->rows * call->length < WORTH_THREADS ? 0 : workers, call->rows, tnk_top_k_of_row,
                 &(tnk_key_rows){call, a});
}

typedef struct {
    tnk_kernel *kernel;
    void *const *a;
    int64_t row_start;
} tnk_comparison;

/* The kernel reads two positions from its scratch, and leaves its answer in place of the first. */
static inline bool tnk_goes_first(void *context, int64_t i, int64_t j) {
    const tnk_comparison *comparison = context;
    int64_t *positions = comparison->a[1];
    positions[0] = comparison->row_start + i;
    positions[1] = comparison->row_start + j;
    comparison->kernel(comparison->a, 0, 1, 0);
    return positions[0];
}

/* Positions, the comparison's scratch, scratch, then what the comparison reads */
static inline void tnk_call_sort(const void *problem, void *const *a, tnk_kernel *comparison,
                                 const tnk_workers *workers) {
    (void)workers;
    const tnk_sort_call *call = problem;
    for (int64_t start = 0; start < call->rows * call->length; start += call->length)
        tnk_argsort_by(tnk_goes_first, &(tnk_comparison){comparison, a, start}, call->length, (int32_t *)a[0] + start,
                       a[2]);
}

#endif

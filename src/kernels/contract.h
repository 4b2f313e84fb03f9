/* One strided contraction for every matmul and convolution: C[batch, m, n] = sum over k of A[batch, m, k] *
 * B[batch, k, n], where each of batch, m, n and k is a list of axes. */
#ifndef TNK_CONTRACT_H
#define TNK_CONTRACT_H

#include "kernels/common.h"

/* Strides count elements. Those of A and B may be zero, negative or overlapping; C must not overlap itself or an
 * operand. A stride into an array that lacks the axis (`b` of m, `a` of n, `c` of k) is ignored. */
typedef struct {
    int64_t size, a, b, c;
} tnk_axis;

enum { TNK_BATCH, TNK_M, TNK_N, TNK_K, TNK_AXIS_KINDS };
enum { TNK_MAX_AXES = 8 };

/* Flags of a plan. */
enum {
    /* Adds to C instead of replacing it. */
    TNK_ACCUMULATE = 1,
    /* Subtracts from C. */
    TNK_SUBTRACT = 2,
};

/* Axes of one kind, innermost first. There is at least one. */
typedef struct {
    int64_t count, total;
    tnk_axis axes[TNK_MAX_AXES];
} tnk_axes;

/* A plan suits every instruction set. */
typedef struct {
    int64_t scratch_bytes;
    int64_t threads; /* how many the work pays for */

    /* The rest is the routine's own. With `swapped`, A and B have changed places, and so have m and n. */
    int64_t element, sign, swapped, method;
    int64_t n_block, k_block;
    int64_t batch_parts, m_parts, n_parts, k_parts;
    int64_t worker_bytes, partial_bytes;
    tnk_axes batch, m, n, k;
} tnk_contraction;

/* `axes` lists counts[TNK_BATCH] batch axes, then those of m, n and k. `element` is TNK_F32 or TNK_F64. `threads` is
 * the count of the team that will run it; the result's bits do not depend on it. Returns false if more than
 * TNK_MAX_AXES of one kind remain after merging. */
TNK_API bool tnk_contract_plan(tnk_contraction *plan, tnk_element element, const tnk_axis *axes,
                               const int counts[TNK_AXIS_KINDS], int threads, unsigned flags);

/* `workers` may be NULL. At most plan->threads of them work. */
TNK_API void tnk_contract(const tnk_contraction *plan, const void *a, const void *b, void *c, void *scratch,
                          const tnk_workers *workers);

#endif

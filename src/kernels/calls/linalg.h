/* Compiled code's calls of the linear algebra. */
#ifndef TNK_CALLS_LINALG_H
#define TNK_CALLS_LINALG_H

#include "kernels/calls/routine.h"
#include "kernels/linalg.h"

/* A tnk_linalg_problem. Operands, results, scratch */
static inline void tnk_call_linalg(const void *problem, void *const *a, tnk_kernel *comparison,
                                   const tnk_workers *workers) {
    (void)comparison;
    tnk_linalg_kind kind = ((const tnk_linalg_problem *)problem)->kind;
    if (kind == TNK_CHOLESKY) tnk_linalg(problem, a[0], 0, a[1], 0, 0, a[2], workers);
    else if (kind == TNK_LU) tnk_linalg(problem, a[0], 0, a[1], a[2], a[3], a[4], workers);
    else tnk_linalg(problem, a[0], a[1], a[2], 0, 0, a[3], workers);
}

#endif

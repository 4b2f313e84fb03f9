/* Cholesky, LU and triangular solve on dense row-major batches of real or complex matrices. */
#ifndef TNK_LINALG_H
#define TNK_LINALG_H

#include "kernels/common.h"

typedef enum {
    /* `a` and `result` are [rows, rows]. Reads only the triangle that `lower` names, and zeroes the other in the
     * result. The factor of a matrix that is not positive definite is a triangle of NaNs. */
    TNK_CHOLESKY,
    /* `a` and `result` are [rows, columns], `pivots` is [min(rows, columns)] and `permutation` is [rows], both from 0.
     * The result holds U and, under the diagonal, L, with a[permutation] = L U. */
    TNK_LU,
    /* `b` and `result` are [rows, columns]. Solves op(a) x = b if `left_side`, else x op(a) = b. */
    TNK_TRIANGULAR_SOLVE,
} tnk_linalg_kind;

typedef enum { TNK_NO_TRANSPOSE, TNK_TRANSPOSE, TNK_ADJOINT } tnk_transposition;

typedef struct {
    tnk_linalg_kind kind;
    tnk_element element;
    int threads; /* at most this many of the team work */
    int64_t batch, rows, columns;
    bool lower;
    bool left_side, unit_diagonal; /* these and `transposition` are for the solve only */
    tnk_transposition transposition;
} tnk_linalg_problem;

TNK_API int64_t tnk_linalg_scratch_bytes(const tnk_linalg_problem *problem);

/* Arrays that the kind does not name may be NULL, and so may `workers`. Outputs must not overlap inputs. */
TNK_API void tnk_linalg(const tnk_linalg_problem *problem, const void *a, const void *b, void *result, int32_t *pivots,
                        int32_t *permutation, void *scratch, const tnk_workers *workers);

#endif

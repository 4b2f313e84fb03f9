#include "ir/problems.h"

static tnk_element element_of(tn_dtype dtype) {
    return dtype == TN_F32 ? TNK_F32 : dtype == TN_F64 ? TNK_F64 : dtype == TN_C64 ? TNK_COMPLEX64 : TNK_COMPLEX128;
}

tnk_fft_problem fft_problem(const Op *op, const Shape *operand, int threads) {
    static const tnk_fft_kind kinds[] = {
        [FFT_FORWARD] = TNK_FFT, [FFT_INVERSE] = TNK_IFFT, [FFT_REAL] = TNK_RFFT, [FFT_REAL_INVERSE] = TNK_IRFFT};
    tn_ints lengths = op->fft.lengths;
    tnk_fft_problem problem = {.kind = kinds[op->fft.kind],
                               .element = dtypes[operand->dtype].real == TN_F32 ? TNK_COMPLEX64 : TNK_COMPLEX128,
                               .rank = lengths.count,
                               .threads = threads,
                               .batch = ints_product((tn_ints){operand->rank - lengths.count, operand->dims})};
    for (int i = 0; i < lengths.count; i++) problem.lengths[i] = lengths.at[i];
    return problem;
}

tnk_linalg_problem linalg_problem(const Op *op, const Shape *result, int threads) {
    static const tnk_transposition transpositions[] = {
        [SOLVE_PLAIN] = TNK_NO_TRANSPOSE, [SOLVE_TRANSPOSED] = TNK_TRANSPOSE, [SOLVE_ADJOINT] = TNK_ADJOINT};
    tnk_linalg_problem problem = {.kind = op->prim == PRIM_LU ? TNK_LU : TNK_CHOLESKY,
                                  .element = element_of(result->dtype),
                                  .threads = threads,
                                  .batch = ints_product((tn_ints){result->rank - 2, result->dims}),
                                  .rows = result->dims[result->rank - 2],
                                  .columns = result->dims[result->rank - 1],
                                  .lower = op->prim == PRIM_CHOLESKY && op->lower};
    if (op->prim != PRIM_TRIANGULAR_SOLVE) return problem;
    problem.kind = TNK_TRIANGULAR_SOLVE;
    problem.lower = op->solve.lower;
    problem.left_side = op->solve.left;
    problem.unit_diagonal = op->solve.unit_diagonal;
    problem.transposition = transpositions[op->solve.transpose];
    return problem;
}

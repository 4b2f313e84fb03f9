/* Fourier transforms and linear algebra, on their kernels. */
#include <string.h>

#include "base/pool.h"
#include "interpret/rules.h"
#include "kernels/fft.h"
#include "kernels/linalg.h"

static tnk_element element_of(tn_dtype dtype) {
    return dtype == TN_F32 ? TNK_F32 : dtype == TN_F64 ? TNK_F64 : dtype == TN_C64 ? TNK_COMPLEX64 : TNK_COMPLEX128;
}

bool interpret_fft(const Call *call) {
    static const tnk_fft_kind kinds[] = {
        [FFT_FORWARD] = TNK_FFT, [FFT_INVERSE] = TNK_IFFT, [FFT_REAL] = TNK_RFFT, [FFT_REAL_INVERSE] = TNK_IRFFT};
    const Tensor *operand = call->operands[0], *result = call->results[0];
    tn_ints lengths = call->op->fft.lengths;
    tnk_fft_problem problem = {.kind = kinds[call->op->fft.kind],
                               .element = dtypes[operand->shape.dtype].real == TN_F32 ? TNK_COMPLEX64 : TNK_COMPLEX128,
                               .rank = lengths.count,
                               .threads = pool_threads(),
                               .batch =
                                   ints_product((tn_ints){operand->shape.rank - lengths.count, operand->shape.dims})};
    memcpy(problem.lengths, lengths.at, (size_t)lengths.count * sizeof(int64_t));
    size_t scratch_bytes = (size_t)tnk_fft_scratch_bytes(&problem);
    void *scratch = buffer_alloc(scratch_bytes);
    if (!scratch) return false;
    tnk_fft(&problem, operand->data, result->data, scratch, pool_workers(problem.threads));
    buffer_free(scratch, scratch_bytes);
    return true;
}

static tnk_linalg_problem linalg_problem(const Op *op, const Shape *result) {
    static const tnk_transposition transpositions[] = {
        [SOLVE_PLAIN] = TNK_NO_TRANSPOSE, [SOLVE_TRANSPOSED] = TNK_TRANSPOSE, [SOLVE_ADJOINT] = TNK_ADJOINT};
    tnk_linalg_problem problem = {.kind = op->prim == PRIM_LU ? TNK_LU : TNK_CHOLESKY,
                                  .element = element_of(result->dtype),
                                  .threads = pool_threads(),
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

static bool run_linalg_kernel(const Call *call, const Tensor *a, const Tensor *b, const Tensor *result) {
    tnk_linalg_problem problem = linalg_problem(call->op, &result->shape);
    size_t scratch_bytes = (size_t)tnk_linalg_scratch_bytes(&problem);
    void *scratch = buffer_alloc(scratch_bytes);
    if (!scratch) return false;
    bool pivots = problem.kind == TNK_LU;
    tnk_linalg(&problem, a->data, b->data, result->data, pivots ? call->results[1]->data : NULL,
               pivots ? call->results[2]->data : NULL, scratch, pool_workers(problem.threads));
    buffer_free(scratch, scratch_bytes);
    return true;
}

bool interpret_linalg(const Call *call) {
    tn_dtype dtype = dtypes[call->results[0]->shape.dtype].compute;
    Tensor *a = tensor_converted(call->operands[0], dtype);
    Tensor *tensors[] = {a, call->count == 2 ? tensor_converted(call->operands[1], dtype) : retain(a),
                         staging_for(call->results[0], dtype)};
    bool ran = a && tensors[1] && tensors[2] && run_linalg_kernel(call, a, tensors[1], tensors[2]);
    if (ran) staging_store(tensors[2], call->results[0]);
    release_tensors(COUNT_OF(tensors), tensors);
    return ran;
}

#include "ir/accumulation.h"

bool reducer_widens(const Graph *reducer) {
    Prim prim = graph_binary_prim(reducer);
    return (prim == PRIM_ADD || prim == PRIM_MUL) && is_half_float(reducer->results.at[0]->shape.dtype);
}

bool scatter_widens(const Op *scatter, const Shape *indices) {
    const struct Indexing *numbers = &scatter->indexing;
    const Graph *region = scatter->regions[0];
    bool subtracts = graph_binary_prim(region) == PRIM_SUB && is_half_float(region->results.at[0]->shape.dtype);
    if (numbers->unique || !(subtracts || reducer_widens(region))) return false;
    for (int axis = 0; axis < indices->rank; axis++)
        if (axis != numbers->index_axis && !ints_contain(numbers->index_batch_axes, axis) && indices->dims[axis] > 1)
            return true;
    return false;
}

tn_dtype contraction_dtype(tn_dtype operand, tn_dtype result) {
    if (!dtype_is(operand, CLASS_INEXACT) && !dtype_is(result, CLASS_INEXACT))
        return dtypes[operand].bytes > dtypes[result].bytes ? operand : result;
    bool is_complex = dtype_is(operand, CLASS_COMPLEX) || dtype_is(result, CLASS_COMPLEX);
    bool is_double = dtypes[operand].real == TN_F64 || dtypes[result].real == TN_F64;
    return is_complex ? (is_double ? TN_C128 : TN_C64) : is_double ? TN_F64 : TN_F32;
}

bool op_converts_narrow_integers(const Op *op, tn_dtype from) {
    return op->prim == PRIM_CONVERT && dtype_is(op->dtype, CLASS_INTEGER) && dtype_is(from, CLASS_INTEGER) &&
           dtypes[from].bytes < 4;
}

bool op_widens_codes(const Op *op, const Shape *operand) {
    enum { MIN_CODES = 64 };
    return op_converts_narrow_integers(op, operand->dtype) && dtypes[operand->dtype].bits == 8 &&
           dtypes[op->dtype].bytes == 4 && operand->rank > 1 && shape_count(operand) >= MIN_CODES;
}

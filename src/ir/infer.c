/* The entry to shape inference: the elementwise rules, and the table of the others. */
#include "ir/infer.h"

#include <limits.h>

#include "ir/infer_rules.h"

enum { MANY = INT_MAX };

static const struct {
    InferRule *infer;
    int fewest_operands, most_operands, regions;
} rules[PRIM_COUNT] = {
    [PRIM_BITCAST] = {infer_bitcast, 1, 1},
    [PRIM_CONSTANT] = {infer_constant, 0, 0},
    [PRIM_IOTA] = {infer_iota, 0, 0},
    [PRIM_BROADCAST] = {infer_broadcast, 1, 1},
    [PRIM_RESHAPE] = {infer_reshape, 1, 1},
    [PRIM_TRANSPOSE] = {infer_transpose, 1, 1},
    [PRIM_REVERSE] = {infer_reverse, 1, 1},
    [PRIM_SLICE] = {infer_slice, 1, 1},
    [PRIM_DYNAMIC_SLICE] = {infer_dynamic_slice, 1, MANY},
    [PRIM_DYNAMIC_UPDATE_SLICE] = {infer_dynamic_update_slice, 2, MANY},
    [PRIM_CONCATENATE] = {infer_concatenate, 1, MANY},
    [PRIM_PAD] = {infer_pad, 2, 2},
    [PRIM_GATHER] = {infer_gather, 2, 2},
    [PRIM_SCATTER] = {infer_scatter, 3, MANY, 1},
    [PRIM_DOT] = {infer_dot, 2, 2},
    [PRIM_CONVOLUTION] = {infer_convolution, 2, 2},
    [PRIM_FFT] = {infer_fft, 1, 1},
    [PRIM_CHOLESKY] = {infer_cholesky, 1, 1},
    [PRIM_LU] = {infer_lu, 1, 1},
    [PRIM_TRIANGULAR_SOLVE] = {infer_triangular_solve, 2, 2},
    [PRIM_TRIDIAGONAL_SOLVE] = {infer_tridiagonal_solve, 4, 4},
    [PRIM_QR_REFLECTORS] = {infer_qr_reflectors, 1, 1},
    [PRIM_HOUSEHOLDER_PRODUCT] = {infer_householder_product, 2, 2},
    [PRIM_APPLY_REFLECTORS] = {infer_apply_reflectors, 3, 3},
    [PRIM_HESSENBERG_REFLECTORS] = {infer_condensed_form, 1, 1},
    [PRIM_TRIDIAGONAL_REFLECTORS] = {infer_condensed_form, 1, 1},
    [PRIM_EIGH] = {infer_eigenproblem, 1, 1},
    [PRIM_SVD] = {infer_svd, 1, 1},
    [PRIM_SCHUR] = {infer_eigenproblem, 1, 1},
    [PRIM_EIG] = {infer_eigenproblem, 1, 1},
    [PRIM_MAP] = {infer_map, 1, MANY, 1},
    [PRIM_REDUCE] = {infer_reduce, 2, MANY, 1},
    [PRIM_REDUCE_WINDOW] = {infer_reduce_window, 2, MANY, 1},
    [PRIM_CUMULATIVE] = {infer_cumulative, 2, 2, 1},
    [PRIM_SELECT_AND_SCATTER] = {infer_select_and_scatter, 3, 3, 2},
    [PRIM_SORT] = {infer_sort, 1, MANY, 1},
    [PRIM_TOP_K] = {infer_top_k, 1, 1},
    [PRIM_CALL] = {infer_call, 0, MANY, 1},
    [PRIM_WHILE] = {infer_while, 0, MANY, 2},
    [PRIM_CASE] = {infer_case, 1, MANY, MANY},
    [PRIM_SCAN] = {infer_scan, 0, MANY, 1},
    [PRIM_STOP_GRADIENT] = {infer_identity, 1, 1},
    [PRIM_BARRIER] = {infer_identity, 0, MANY},
    [PRIM_CUSTOM_RULE] = {infer_call, 0, MANY, 1},
    [PRIM_REMAT] = {infer_call, 0, MANY, 1},
    [PRIM_RANDOM_SEED] = {infer_random_seed, 0, 0},
    [PRIM_HOST_CALL] = {infer_host_call, 0, MANY},
    [PRIM_FAIL] = {infer_fail, 0, 0},
    [PRIM_CHECK_RANGE] = {infer_check_range, 1, 1},
    [PRIM_REPLICA_ID] = {infer_replica_id, 0, 0},
    [PRIM_ALL_REDUCE] = {infer_all_reduce, 1, MANY, 1},
    [PRIM_ALL_GATHER] = {infer_all_gather, 1, 1},
    [PRIM_ALL_TO_ALL] = {infer_all_to_all, 1, 1},
    [PRIM_COLLECTIVE_BROADCAST] = {infer_collective_broadcast, 1, 1},
    [PRIM_COLLECTIVE_PERMUTE] = {infer_collective_permute, 1, 1},
    [PRIM_INFEED] = {infer_queue_use, 0, 0},
    [PRIM_OUTFEED] = {infer_queue_use, 0, MANY},
    [PRIM_SEND] = {infer_queue_use, 0, MANY},
    [PRIM_RECV] = {infer_queue_use, 0, 0},
};

static int region_result_count(const Op *op, int region) {
    return region < op->region_count && op->regions && op->regions[region] ? op->regions[region]->results.count : 0;
}

int infer_result_count(const Op *op, int count) {
    if (!prim_is(op->prim, MULTIPLE_RESULTS)) return 1;
    switch (op->prim) {
    case PRIM_FAIL:
    case PRIM_CHECK_RANGE: return 0;
    case PRIM_LU: return 3;
    case PRIM_QR_REFLECTORS: return op->pivoted ? 3 : 2;
    case PRIM_SVD: return op->spectrum.vectors ? 3 : 1;
    case PRIM_EIGH:
    case PRIM_SCHUR: return op->spectrum.vectors ? 2 : 1;
    case PRIM_EIG: return 1 + !!op->spectrum.vectors + !!op->spectrum.left_vectors;
    case PRIM_HESSENBERG_REFLECTORS:
    case PRIM_TRIDIAGONAL_REFLECTORS:
    case PRIM_TOP_K: return 2;
    case PRIM_SCATTER:
    case PRIM_REDUCE:
    case PRIM_REDUCE_WINDOW: return (int)max_of(count / 2, 0);
    case PRIM_SORT:
    case PRIM_ALL_REDUCE:
    case PRIM_BARRIER: return (int)max_of(count, 0);
    case PRIM_INFEED:
    case PRIM_OUTFEED:
    case PRIM_SEND:
    case PRIM_RECV:
    case PRIM_HOST_CALL: return (int)max_of(op->result_shape_count, 0);
    default: return region_result_count(op, op->prim == PRIM_WHILE);
    }
}

static bool require_operand_count(const Inference *inference, int fewest, int most) {
    if (inference->count >= fewest && inference->count <= most) return true;
    return refuse(inference, "takes %s%d operand%s, not %d", most == MANY ? "at least " : "", fewest,
                  fewest == 1 ? "" : "s", inference->count);
}

static inline bool is_wide(tn_dtype dtype) { return dtype == TN_F64 || dtype == TN_I64 || dtype == TN_C128; }

static inline void set_elementwise_result(const Inference *inference, tn_dtype dtype, bool weak) {
    shape_copy(inference->results, inference->operands[0]);
    inference->results->dtype = dtype;
    inference->results->weak = weak && is_wide(dtype);
}

static bool infer_select(const Inference *inference) {
    if (!require_operand_count(inference, 3, 3)) return false;
    const Shape *const *operands = inference->operands;
    if (operands[0]->dtype != TN_BOOL) return refuse(inference, "the predicate must be bool");
    if (!require_same_dims(inference, 0, 3) || !require_same_dtype(inference, 1, 2)) return false;
    set_elementwise_result(inference, operands[1]->dtype, operands[1]->weak && operands[2]->weak);
    return true;
}

static bool infer_convert(const Inference *inference) {
    if (!require_operand_count(inference, 1, 1) || !require_class(inference, inference->op->dtype, CLASS_ANY))
        return false;
    set_elementwise_result(inference, inference->op->dtype, inference->op->weak);
    return true;
}

static bool infer_reduce_precision(const Inference *inference) {
    if (!require_operand_count(inference, 1, 1)) return false;
    const Shape *operand = inference->operands[0];
    int64_t exponent = inference->op->precision.exponent_bits, mantissa = inference->op->precision.mantissa_bits;
    if (exponent < 1 || mantissa < 0 || exponent > INT32_MAX || mantissa > INT32_MAX)
        return refuse(inference, "exponent_bits must be from 1 and mantissa_bits from 0, and both below 2^31");
    set_elementwise_result(inference, operand->dtype, operand->weak);
    return require_class(inference, operand->dtype, CLASS_FLOAT);
}

/* Finds which rule an ELEMENTWISE row's operands break. */
__attribute__((cold)) static bool refuse_elementwise(const Inference *inference) {
    const PrimInfo *info = &prims[inference->op->prim];
    return require_operand_count(inference, info->arity, info->arity) && require_same_dims(inference, 0, info->arity) &&
           require_same_dtype(inference, 0, info->arity) &&
           require_class(inference, inference->operands[0]->dtype, info->operand_classes) &&
           refuse(inference, "the parts must be f32 or f64");
}

static inline bool infer_elementwise(const Inference *inference, const PrimInfo *info) {
    if (inference->count != info->arity) return refuse_elementwise(inference);
    const Shape *first = inference->operands[0], *last = inference->operands[info->arity - 1];
    tn_dtype dtype = first->dtype;
    const Shape *middle = inference->operands[info->arity / 2];
    if (!shape_equal(first, last) || (middle != last && !shape_equal(first, middle)) ||
        !dtype_is(dtype, info->operand_classes))
        return refuse_elementwise(inference);
    dtype = prim_result_dtype(inference->op->prim, dtype);
    if (!dtype) return refuse_elementwise(inference);
    set_elementwise_result(inference, dtype, first->weak && middle->weak && last->weak);
    return true;
}

static bool require_lists(const Inference *inference) {
    const Op *op = inference->op;
    for (int i = 0; i < op_attribute_count(op); i++) {
        if (!op_attribute(op, i)->is_list) continue;
        tn_ints list = *op_list(op, i);
        if (list.count >= 0 && list.count <= TN_MAX_RANK && (list.at || !list.count)) continue;
        const char *name = op_attribute(op, i)->name;
        if (list.count <= TN_MAX_RANK) return refuse(inference, "%s is not a list of integers", name);
        return fail(TN_ERROR_UNSUPPORTED, "%s: %s is too long; a tensor can have at most %d axes", prims[op->prim].name,
                    name, TN_MAX_RANK);
    }
    return true;
}

static bool require_regions(const Inference *inference, int wanted) {
    const Op *op = inference->op;
    if (wanted == MANY && op->region_count < 1) return refuse(inference, "needs at least one branch");
    if (wanted != MANY && op->region_count != wanted)
        return refuse(inference, "takes %d computations, not %d", wanted, op->region_count);
    for (int i = 0; i < op->region_count; i++)
        if (!op->regions || !op->regions[i]) return refuse(inference, "computation %d is missing", i);
    return true;
}

static bool infer_by_rule(const Inference *inference) {
    Prim prim = inference->op->prim;
    if (!require_operand_count(inference, rules[prim].fewest_operands, rules[prim].most_operands) ||
        !require_lists(inference) || !require_regions(inference, rules[prim].regions) || !rules[prim].infer(inference))
        return false;
    for (int i = infer_result_count(inference->op, inference->count) - 1; i >= 0; i--)
        if (!shape_check(prims[prim].name, &inference->results[i])) return false;
    return true;
}

bool infer_shapes(const Op *op, int count, const Shape *const *operands, Shape *results) {
    Inference inference = {op, count, operands, results};
    if (prims[op->prim].arity) return infer_elementwise(&inference, &prims[op->prim]);
    switch (op->prim) {
    case PRIM_SELECT: return infer_select(&inference);
    case PRIM_CONVERT: return infer_convert(&inference);
    case PRIM_REDUCE_PRECISION: return infer_reduce_precision(&inference);
    default: return infer_by_rule(&inference);
    }
}

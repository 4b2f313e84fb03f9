/* Runs one operation: the table of rules, and the primitives that are too small for a file. */
#include <string.h>

#include "interpret/elementwise.h"
#include "interpret/rules.h"
#include "ir/infer.h"

void release_tensors(int count, Tensor **tensors) {
    for (int i = 0; i < count; i++) {
        release(tensors[i]);
        tensors[i] = NULL;
    }
}

static bool can_overwrite(const Call *call, int operand) {
    return call->donated && tensor_is_unshared(call->operands[operand]);
}

Tensor *call_take_writable(const Call *call, int operand) {
    const Tensor *tensor = call->operands[operand];
    if (!can_overwrite(call, operand)) return tensor_copy_of(&tensor->shape, tensor->data);
    call->operands[operand]->literal = false;
    return call_take(call, operand);
}

static bool run_elementwise(const Call *call) {
    const Shape *shape = call_shape(call, 0);
    ElementwiseOperand operands[3];
    Tensor *result = NULL;
    for (int i = 0; i < call->count; i++) {
        const Tensor *operand = call->operands[i];
        operands[i] = (ElementwiseOperand){operand->data, operand->shape.dtype, false};
        if (!result && operand->shape.dtype == shape->dtype && can_overwrite(call, i))
            result = call_take_writable(call, i);
    }
    call->results[0] = result = result ? result : tensor_new(shape);
    if (!result) return false;
    result->shape.weak = shape->weak;
    interpret_elementwise(call->op, operands, shape->dtype, result->data, shape_count(shape));
    return true;
}

static bool run_constant(const Call *call) {
    call->results[0] = retain(call->op->literal);
    return true;
}

static bool run_reshape(const Call *call) {
    call->results[0] = tensor_view(call_shape(call, 0), call->operands[0]->data, call->operands[0]);
    return call->results[0] != NULL;
}

/* A view would not do, since the new type may need a stricter alignment. */
static bool run_bitcast(const Call *call) {
    memcpy(call->results[0]->data, call->operands[0]->data, shape_bytes(&call->results[0]->shape));
    return true;
}

static bool run_identity(const Call *call) {
    for (int i = 0; i < call->count; i++) call->results[i] = call_take(call, i);
    return true;
}

static bool run_fail(const Call *call) { return fail(TN_ERROR_USER, "%s", call->op->name); }

static bool run_check_range(const Call *call) {
    return tensor_check_range(call->operands[0], call->op->range.least, call->op->range.greatest, call->op->dtype);
}

static bool run_unbound_call(const Call *call) {
    return fail(TN_ERROR_UNSUPPORTED, "host_call: no function is registered to run \"%s\"",
                call->op->name ? call->op->name : "");
}

static const struct {
    RunRule *run;
    enum { FILLS_RESULTS, MAKES_RESULTS } kind;
} rules[PRIM_COUNT] = {
    [PRIM_BITCAST] = {run_bitcast},
    [PRIM_CONSTANT] = {run_constant, MAKES_RESULTS},
    [PRIM_IOTA] = {interpret_iota},
    [PRIM_BROADCAST] = {interpret_view},
    [PRIM_RESHAPE] = {run_reshape, MAKES_RESULTS},
    [PRIM_TRANSPOSE] = {interpret_view},
    [PRIM_REVERSE] = {interpret_view},
    [PRIM_SLICE] = {interpret_view},
    [PRIM_DYNAMIC_SLICE] = {interpret_dynamic_slice},
    [PRIM_DYNAMIC_UPDATE_SLICE] = {interpret_dynamic_update_slice, MAKES_RESULTS},
    [PRIM_CONCATENATE] = {interpret_concatenate},
    [PRIM_PAD] = {interpret_pad},
    [PRIM_GATHER] = {interpret_gather},
    [PRIM_SCATTER] = {interpret_scatter, MAKES_RESULTS},
    [PRIM_DOT] = {interpret_contraction},
    [PRIM_CONVOLUTION] = {interpret_contraction},
    [PRIM_FFT] = {interpret_fft},
    [PRIM_CHOLESKY] = {interpret_linalg},
    [PRIM_LU] = {interpret_linalg},
    [PRIM_TRIANGULAR_SOLVE] = {interpret_linalg},
    [PRIM_TRIDIAGONAL_SOLVE] = {interpret_linalg},
    [PRIM_QR_REFLECTORS] = {interpret_linalg},
    [PRIM_HOUSEHOLDER_PRODUCT] = {interpret_linalg},
    [PRIM_APPLY_REFLECTORS] = {interpret_linalg},
    [PRIM_HESSENBERG_REFLECTORS] = {interpret_linalg},
    [PRIM_TRIDIAGONAL_REFLECTORS] = {interpret_linalg},
    [PRIM_EIGH] = {interpret_linalg},
    [PRIM_SVD] = {interpret_linalg},
    [PRIM_SCHUR] = {interpret_linalg},
    [PRIM_EIG] = {interpret_linalg},
    [PRIM_MAP] = {interpret_map},
    [PRIM_REDUCE] = {interpret_reduce},
    [PRIM_REDUCE_WINDOW] = {interpret_reduce_window},
    [PRIM_CUMULATIVE] = {interpret_cumulative},
    [PRIM_SELECT_AND_SCATTER] = {interpret_select_and_scatter},
    [PRIM_SORT] = {interpret_sort},
    [PRIM_TOP_K] = {interpret_top_k},
    [PRIM_CALL] = {interpret_call, MAKES_RESULTS},
    [PRIM_WHILE] = {interpret_while, MAKES_RESULTS},
    [PRIM_CASE] = {interpret_case, MAKES_RESULTS},
    [PRIM_SCAN] = {interpret_scan, MAKES_RESULTS},
    [PRIM_STOP_GRADIENT] = {run_identity, MAKES_RESULTS},
    [PRIM_BARRIER] = {run_identity, MAKES_RESULTS},
    [PRIM_CUSTOM_RULE] = {interpret_call, MAKES_RESULTS},
    [PRIM_REMAT] = {interpret_call, MAKES_RESULTS},
    [PRIM_RANDOM_SEED] = {interpret_random_seed},
    [PRIM_HOST_CALL] = {run_unbound_call, MAKES_RESULTS},
    [PRIM_FAIL] = {run_fail, MAKES_RESULTS},
    [PRIM_CHECK_RANGE] = {run_check_range, MAKES_RESULTS},
    [PRIM_REPLICA_ID] = {interpret_replica_id},
    [PRIM_ALL_REDUCE] = {interpret_collective, MAKES_RESULTS},
    [PRIM_ALL_GATHER] = {interpret_collective, MAKES_RESULTS},
    [PRIM_ALL_TO_ALL] = {interpret_collective, MAKES_RESULTS},
    [PRIM_COLLECTIVE_BROADCAST] = {interpret_collective, MAKES_RESULTS},
    [PRIM_COLLECTIVE_PERMUTE] = {interpret_collective, MAKES_RESULTS},
};

static bool allocate_and_fill(const Call *call, RunRule *fill) {
    bool has_elements = false;
    for (int i = 0; i < call->result_count; i++) {
        call->results[i] = tensor_new(call_shape(call, i));
        if (!call->results[i]) return false;
        has_elements |= shape_count(call_shape(call, i)) > 0;
    }
    return !has_elements || fill(call);
}

/* A result that was passed through may differ from what inference said in its weakness alone. */
static bool settle_weakness(const Call *call) {
    for (int i = 0; i < call->result_count; i++) {
        Tensor *result = call->results[i];
        if (result->shape.weak == call_shape(call, i)->weak) continue;
        call->results[i] = tensor_view(call_shape(call, i), result->data, result);
        release(result);
        if (!call->results[i]) return false;
    }
    return true;
}

bool call_run(const Call *call) {
    const Op *op = call->op;
    bool hooked = op->hook && op->hook->run;
    if (!hooked && prim_is(op->prim, PER_ELEMENT)) return run_elementwise(call);
    for (int i = 0; i < call->result_count; i++) call->results[i] = NULL;
    if (hooked && !op->hook->run(op->hook, op, call->count, call->operands, call->results)) {
        for (int i = 0; i < call->result_count; i++) call->results[i] = NULL;
        return false;
    }
    RunRule *rule = rules[op->prim].run;
    bool ran = hooked || (rules[op->prim].kind == FILLS_RESULTS ? allocate_and_fill(call, rule) : rule(call));
    if (ran && settle_weakness(call)) return true;
    release_tensors(call->result_count, call->results);
    return false;
}

bool interpret_op(const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results) {
    int result_count = prim_is(op->prim, MULTIPLE_RESULTS) ? infer_result_count(op, count) : 1;
    return call_run(&(Call){op, count, result_count, (Tensor **)operands, .shapes = shapes, .results = results});
}

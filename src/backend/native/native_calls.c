/* The routines and host operations that compiled code calls. */
#include <string.h>

#include "backend/native/native.h"
#include "interpret/collective.h"
#include "interpret/interpret.h"
#include "kernels/calls/fft.h"
#include "kernels/calls/linalg.h"

/* The operands are copied, since a callback may keep them and the workspace will be overwritten. */
static bool call_host(const Node *node, void *const *arrays) {
    Tensor **tensors = NEW_ARRAY(Tensor *, node->operand_count + node->result_count);
    Shape *shapes = tensors ? NEW_ARRAY(Shape, node->result_count) : NULL;
    int copied = 0;
    while (shapes && copied < node->operand_count &&
           (tensors[copied] = tensor_copy_of(&node->operands[copied]->shape, arrays[copied])))
        copied++;
    for (int i = 0; shapes && i < node->result_count; i++) shapes[i] = node->results[i].shape;
    bool ran =
        shapes && copied == node->operand_count && interpret_op(&node->op, copied, tensors, shapes, tensors + copied);
    for (int i = 0; ran && i < node->result_count; i++) {
        if (shape_count(&shapes[i])) memcpy(arrays[copied + i], tensors[copied + i]->data, shape_bytes(&shapes[i]));
        release(tensors[copied + i]);
    }
    for (int i = 0; i < copied; i++) release(tensors[i]);
    memory_free(shapes);
    memory_free(tensors);
    return ran;
}

bool native_call(const tnk_runtime *run, int index, void *const *arrays, tnk_kernel *comparison) {
    static tnk_routine *const routines[] = {[CALL_FFT] = tnk_call_fft,
                                            [CALL_LINALG] = tnk_call_linalg,
                                            [CALL_TOP_K] = tnk_call_top_k,
                                            [CALL_SORT] = tnk_call_sort};
    const NativeRun *native = (const NativeRun *)run;
    const Call *call = native->code->plan->calls.at[index];
    if (call->kind == CALL_HOST)
        return (prim_is_collective(call->node->op.prim) ? interpret_collective_in_place : call_host)(call->node,
                                                                                                     arrays);
    routines[call->kind](call_problem(call), arrays, comparison, native->workers);
    return true;
}

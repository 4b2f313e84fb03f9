/* The library kernels and host operations that compiled code calls. */
#include <string.h>

#include "device/native.h"
#include "interpret/interpret.h"
#include "kernels/sort.h"

/* The arrays of a contraction, moved to a row. A packed operand has one piece for each position of the outer axes. */
static void move_to_row(const Call *call, int64_t row, char **arrays) {
    int64_t bytes = dtypes[call->contract.product.dtype].bytes;
    int last = call->contract.row_axis_count - 1;
    for (int i = last; i >= 0; row /= call->contract.row_axes[i--].size) {
        const tnk_axis *axis = &call->contract.row_axes[i];
        arrays[0] += row % axis->size * axis->a * bytes;
        arrays[1] += row % axis->size * axis->b * bytes;
        arrays[2] += row % axis->size * axis->c * bytes;
    }
}

void native_call_rows(const tnk_runtime *run, int index, void *const *arrays, int64_t begin, int64_t end) {
    const Call *call = ((const NativeRun *)run)->code->plan->calls.at[index];
    char *moved[] = {arrays[0], arrays[1], arrays[2]};
    move_to_row(call, begin, moved);
    const tnk_contraction *plan =
        end - begin == call->contract.tile_rows ? &call->contract.plan : &call->contract.short_plan;
    (call->contract.is_packed ? tnk_contract_packed : tnk_contract)(plan, moved[0], moved[1], moved[2], arrays[3],
                                                                    NULL);
}

typedef struct {
    const Call *call;
    void *const *arrays;
    int64_t length, k;
} Rows;

static void top_k_of_row(void *context, int64_t row, int worker) {
    const Rows *rows = context;
    int32_t *order = (int32_t *)rows->arrays[1] + row * rows->k;
    void *scratch = (char *)rows->arrays[2] + worker * rows->call->worker_bytes;
    if (rows->call->node->operands[0]->shape.dtype == TN_U32)
        tnk_top_k_u32((const uint32_t *)rows->arrays[0] + row * rows->length, rows->length, rows->k, order, scratch);
    else tnk_top_k_u64((const uint64_t *)rows->arrays[0] + row * rows->length, rows->length, rows->k, order, scratch);
}

typedef struct {
    tnk_kernel *kernel;
    void *const *arrays;
    int64_t row_start;
} Comparison;

static bool goes_first(void *context, int64_t i, int64_t j) {
    const Comparison *comparison = context;
    int64_t *positions = comparison->arrays[1];
    positions[0] = comparison->row_start + i;
    positions[1] = comparison->row_start + j;
    comparison->kernel(comparison->arrays, 0, 1);
    return positions[0];
}

static void sort_rows(const Call *call, void *const *arrays, tnk_kernel *comparison, const tnk_workers *workers) {
    enum { WORTH_THREADS = 8192 };
    const Shape *shape = &call->node->operands[0]->shape;
    int64_t length = shape->dims[shape->rank - 1], count = shape_count(shape);
    if (call->kind == CALL_TOP_K)
        tnk_parallel(count < WORTH_THREADS ? NULL : workers, count / length, top_k_of_row,
                     &(Rows){call, arrays, length, call->node->op.k});
    for (int64_t start = 0; call->kind == CALL_SORT && start < count; start += length)
        tnk_argsort_by(goes_first, &(Comparison){comparison, arrays, start}, length, (int32_t *)arrays[0] + start,
                       arrays[2]);
}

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

static void call_linalg(const tnk_linalg_problem *problem, void *const *a, const tnk_workers *workers) {
    if (problem->kind == TNK_CHOLESKY) tnk_linalg(problem, a[0], NULL, a[1], NULL, NULL, a[2], workers);
    else if (problem->kind == TNK_LU) tnk_linalg(problem, a[0], NULL, a[1], a[2], a[3], a[4], workers);
    else tnk_linalg(problem, a[0], a[1], a[2], NULL, NULL, a[3], workers);
}

typedef struct {
    const Call *call;
    void *const *arrays;
} Packing;

static void pack_piece(void *context, int64_t piece, int worker) {
    (void)worker;
    const Packing *packing = context;
    const tnk_contraction *plan = &packing->call->contract.plan;
    char *moved[] = {packing->arrays[0], packing->arrays[0], packing->arrays[0]};
    move_to_row(packing->call, piece, moved);
    tnk_contract_pack(plan, moved[1], (char *)packing->arrays[1] + piece * plan->packed_bytes, NULL);
}

static void pack(const Call *call, void *const *arrays, const tnk_workers *workers) {
    int64_t pieces = 1;
    for (int i = 0; i < call->contract.row_axis_count; i++) pieces *= call->contract.row_axes[i].size;
    if (pieces > 1) tnk_parallel(workers, pieces, pack_piece, &(Packing){call, arrays});
    else tnk_contract_pack(&call->contract.plan, arrays[0], arrays[1], workers);
}

bool native_call(const tnk_runtime *run, int index, void *const *arrays, tnk_kernel *comparison) {
    const NativeRun *native = (const NativeRun *)run;
    const Call *call = native->code->plan->calls.at[index];
    switch (call->kind) {
    case CALL_CONTRACT:
        (call->contract.is_packed ? tnk_contract_packed : tnk_contract)(&call->contract.plan, arrays[0], arrays[1],
                                                                        arrays[2], arrays[3], native->workers);
        break;
    case CALL_PACK: pack(call, arrays, native->workers); break;
    case CALL_FFT: tnk_fft(&call->fft, arrays[0], arrays[1], arrays[2], native->workers); break;
    case CALL_LINALG: call_linalg(&call->linalg, arrays, native->workers); break;
    case CALL_TOP_K:
    case CALL_SORT: sort_rows(call, arrays, comparison, native->workers); break;
    case CALL_HOST: return call_host(call->node, arrays);
    }
    return true;
}

/* Folds a model's arithmetic on shapes while it is traced. Larger constants are left to the compiler, which can fuse
 * them, and which would otherwise get a new copy for each trace. */
#include "format/onnx/run.h"
#include "ir/accumulation.h"
#include "ir/infer.h"

enum { MAX_FOLDED_ELEMENTS = 4096, MAX_OPERANDS = 64, MAX_RESULTS = 2 };

static bool should_fold(const Op *op, int count, const tn_value *operands) {
    int result_count = infer_result_count(op, count);
    if (count > MAX_OPERANDS || result_count > MAX_RESULTS || prim_is(op->prim, CONTROL) || op->hook ||
        op_has_effects(op))
        return false;
    const Shape *shapes[MAX_OPERANDS];
    for (int i = 0; i < count; i++) {
        const Tensor *operand = (const Tensor *)value_peek(operands[i]);
        if (operand->object.kind != OBJECT_TENSOR || !operand->literal || op_widens_codes(op, &operand->shape))
            return false;
        shapes[i] = &operand->shape;
    }
    /* A reshaped tensor shares its elements, and padding could make a small result cost any time. */
    if (op->prim == PRIM_RESHAPE) return true;
    if (op->prim == PRIM_REDUCE_WINDOW || op->prim == PRIM_CONVOLUTION) return false;
    Shape results[MAX_RESULTS];
    return result_count && infer_shapes(op, count, shapes, results) && shape_count(results) <= MAX_FOLDED_ELEMENTS;
}

static void make_literal(Object *object) {
    Tensor *tensor = (Tensor *)object;
    if (!tensor->literal) tensor->literal = true; /* it may be an operand, which other threads share */
}

static tn_value process(Trace *self, const Op *op, int count, const tn_value *operands) {
    if (!should_fold(op, count, operands)) return bind_op(op, count, operands);
    trace_switch(NULL);
    int device = device_switch(DEVICE_CPU);
    tn_value result = bind_op(op, count, operands);
    device_switch(device);
    trace_switch(self->parent);
    Object *object = value_peek(result);
    if (object && object->kind == OBJECT_TENSOR) make_literal(object);
    for (int i = 0; object && object->kind == OBJECT_GROUP && i < ((Group *)object)->count; i++)
        make_literal(group_at((Group *)object, i));
    return result;
}

bool onnx_folder_push(Trace *folder) {
    *folder = (Trace){.process = process, .takes_all = true};
    return trace_push(folder);
}

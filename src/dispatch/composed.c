/* The array and network functions that can be called by name, under their C names less "tn_". */
#include "dispatch/operation.h"

tn_value run_unary(const Call *call) { return call->operation->unary(call->inputs[0]); }

tn_value run_binary(const Call *call) { return call->operation->binary(call->inputs[0], call->inputs[1]); }

tn_value run_ternary(const Call *call) {
    return call->operation->ternary(call->inputs[0], call->inputs[1], call->inputs[2]);
}

static tn_value run_on_axis(const Call *call) {
    return call->operation->on_axis(call->inputs[0], call_int(call, "axis"));
}

static tn_value run_reduction(const Call *call) {
    const Attribute *axes = call_attribute(call, "axes");
    return call->operation->reduction(call->inputs[0], axes->value.bits ? axes->ints : TN_ALL_AXES,
                                      call_int(call, "keep_dims") ? tn_keep_dims() : NULL);
}

static tn_value run_full(const Call *call) {
    return tn_full((tn_dtype)call_int(call, "dtype"), call_attribute(call, "dims")->ints,
                   call_attribute(call, "value")->real);
}

static tn_value run_stack(const Call *call) {
    return tn_stack(tn_list(call->input_count, call->inputs), call_int(call, "axis"));
}

static tn_value run_take(const Call *call) { return tn_take(call->inputs[0], call->inputs[1], call_int(call, "axis")); }

static tn_value run_einsum(const Call *call) {
    return tn_einsum(tn_static_text_of(call_attribute(call, "equation")->value),
                     tn_list(call->input_count, call->inputs));
}

// clang-format off
#define UNARY(name) {#name, run_unary, 1, .unary = tn_##name}
#define BINARY(name) {#name, run_binary, 2, .binary = tn_##name}
#define TERNARY(name) {#name, run_ternary, 3, .ternary = tn_##name}
#define ON_AXIS(name) {#name, run_on_axis, 1, 0, "axis:int", .on_axis = tn_##name}
#define REDUCTION(name) {#name, run_reduction, 1, 0, "axes:ints? keep_dims:int?", .reduction = tn_##name##_with}

const Operation composed_operations[] = {
    UNARY(square), UNARY(reciprocal), UNARY(conj), UNARY(is_nan), UNARY(is_inf), UNARY(zeros_like), UNARY(ones_like),
    UNARY(inv), UNARY(det), UNARY(relu), UNARY(elu), UNARY(gelu), UNARY(gelu_tanh), UNARY(silu), UNARY(softplus),
    UNARY(log_sigmoid),
    BINARY(true_divide), BINARY(floor_divide), BINARY(mod), BINARY(logaddexp), BINARY(matmul), BINARY(outer),
    BINARY(solve), BINARY(embedding), BINARY(cross_entropy), BINARY(binary_cross_entropy),
    TERNARY(where), TERNARY(clamp), TERNARY(dense), TERNARY(attention),
    ON_AXIS(argmax), ON_AXIS(argmin), ON_AXIS(argsort), ON_AXIS(cumsum), ON_AXIS(cumprod), ON_AXIS(cummax),
    ON_AXIS(cummin), ON_AXIS(expand_dims), ON_AXIS(softmax), ON_AXIS(log_softmax),
    REDUCTION(sum), REDUCTION(prod), REDUCTION(reduce_max), REDUCTION(reduce_min), REDUCTION(any), REDUCTION(all),
    REDUCTION(mean), REDUCTION(var), REDUCTION(std), REDUCTION(norm), REDUCTION(logsumexp),
    {"full", run_full, 0, 0, "dtype:dtype dims:ints value:float"},
    {"stack", run_stack, ANY_COUNT, 0, "axis:int"},
    {"take", run_take, 2, 0, "axis:int"},
    {"einsum", run_einsum, ANY_COUNT, 0, "equation:text"},
    {"save", run_save, ANY_COUNT, 0, "path:text names:texts?", .gives_list = true},
    {"restore", run_restore, 0, 0, "path:text names:texts? like:value?", .gives_list = true},
};
// clang-format on

const int composed_operation_count = COUNT_OF(composed_operations);

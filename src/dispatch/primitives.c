/* The primitives as operations. Elementwise ones, and those that take functions, go through their typed functions. Any
 * other is bound with the attributes that the primitive table names, so a new one needs no code here. */
#include <stdio.h>

#include "array/promote.h"
#include "dispatch/operation.h"
#include "op/effect/feeds.h"
#include "op/operands.h"
#include "op/region.h"

static tn_dtype dtype_attribute(const Call *call) { return (tn_dtype)call_attribute(call, "dtype")->number; }

static Op op_of(const Call *call) {
    Op op = {.prim = call->operation->prim, .dtype = dtype_attribute(call)};
    for (int i = 0; i < op_attribute_count(&op); i++) {
        const AttributeInfo *attribute = op_attribute(&op, i);
        if (attribute->is_list) *op_list(&op, i) = call_attribute(call, attribute->name)->ints;
        else *op_number(&op, i) = call_attribute(call, attribute->name)->number;
    }
    return op;
}

static tn_value run_bound(const Call *call) {
    const Operation *operation = call->operation;
    Op op = op_of(call);
    Values operands = values_of(operation->name, call->input_group);
    int unified = operation->unified_count == ANY_COUNT ? operands.count : operation->unified_count;
    if (!operands.at || !operands_join(operation->name, (int)min_of(unified, operands.count), operands.at))
        return value_failed();
    /* Weak data stays as it is stored, unless the result's type is given. What follows it are indices. */
    const Shape *first = operands.count ? shape_of(operands.at[0]) : NULL;
    bool is_weak = first && first->weak && !op.dtype;
    for (int i = is_weak ? (int)max_of(unified, 1) : 0; i < operands.count; i++)
        operands.at[i] = op_strong(operands.at[i]);
    if (!op.dtype && (op.prim == PRIM_DOT || op.prim == PRIM_CONVOLUTION)) op.dtype = shape_of(operands.at[0])->dtype;
    if (op.prim == PRIM_CONVOLUTION) {
        op.convolution.feature_groups += !op.convolution.feature_groups;
        op.convolution.batch_groups += !op.convolution.batch_groups;
    }
    tn_value result = bind_op(&op, operands.count, operands.at);
    return is_weak ? weaken_result(result, first->dtype) : result;
}

static tn_value run_convert(const Call *call) { return tn_convert(call->inputs[0], dtype_attribute(call)); }

static tn_value run_bitcast(const Call *call) { return tn_bitcast(call->inputs[0], dtype_attribute(call)); }

static tn_value run_reduce_precision(const Call *call) {
    return tn_reduce_precision(call->inputs[0], call_int(call, "exponent_bits"), call_int(call, "mantissa_bits"));
}

static tn_value constant_of(tn_value tensor) {
    const void *elements;
    return tn_data(tensor, &elements) ? value_failed() : tn_constant(tn_dtype_of(tensor), tn_dims_of(tensor), elements);
}

static tn_value run_scatter(const Call *call) {
    struct Indexing given = op_of(call).indexing;
    tn_indexing indexing = {sizeof indexing,
                            given.window_axes,
                            given.collapsed_axes,
                            given.index_map,
                            call_int(call, "index_axis"),
                            given.operand_batch_axes,
                            given.index_batch_axes,
                            given.sorted != 0,
                            given.unique != 0};
    return tn_scatter(call->functions[0], call->inputs[0], call->inputs[1], call->inputs[2], &indexing);
}

static tn_value run_map(const Call *call) { return tn_map(call->functions[0], call->inputs[0]); }

static tn_value run_reduce(const Call *call) {
    return tn_reduce(call->functions[0], call->inputs[0], call->inputs[1], call_attribute(call, "axes")->ints);
}

static tn_value run_windowed(const Call *call) {
    struct Window given = op_of(call).window;
    tn_window window = {sizeof window,
                        .dims = given.dims,
                        .strides = given.strides,
                        .low = given.low,
                        .high = given.high,
                        .input_dilation = given.input_dilation,
                        .window_dilation = given.window_dilation};
    const tn_value *inputs = call->inputs;
    if (call->operation->prim == PRIM_REDUCE_WINDOW)
        return tn_reduce_window(call->functions[0], inputs[0], inputs[1], &window);
    return tn_select_and_scatter(call->functions[0], call->functions[1], inputs[0], inputs[1], inputs[2], &window);
}

static tn_value run_cumulative(const Call *call) {
    tn_value operands[2] = {call->inputs[0], call->inputs[1]};
    if (!operands_join("cumulative", 2, operands)) return value_failed();
    operands[0] = operands_settle("the reducer's result", call->functions[0], operands[0]);
    if (!operands_join("cumulative", 2, operands)) return value_failed();
    Graph *region = region_combining("the reducer's result", call->functions[0], operands[0]);
    Op op = op_of(call);
    op.region_count = 1;
    op.regions = &region;
    return region ? op_keep_weak(bind_op(&op, 2, operands), operands[0]) : value_failed();
}

static tn_value run_sort(const Call *call) {
    if (call->function_count > 1) return argument_error("sort: takes one comparison or none");
    return call->function_count ? tn_sort_by(call->functions[0], call->inputs[0], call_int(call, "axis"))
                                : tn_sort(call->inputs[0], call_int(call, "axis"));
}

static tn_value run_top_k(const Call *call) { return tn_top_k(call->inputs[0], op_of(call).k); }

static const char *name_attribute(const Call *call) { return tn_static_text_of(call_attribute(call, "name")->value); }

static tn_value run_call(const Call *call) {
    return tn_named_call(name_attribute(call), call->functions[0], call->inputs[0]);
}

static tn_value run_while(const Call *call) {
    return tn_while(call->functions[0], call->functions[1], call->inputs[0]);
}

static tn_value run_case(const Call *call) {
    return tn_switch(call->inputs[0], call->function_count, call->functions, call->inputs[1]);
}

static tn_value run_scan(const Call *call) {
    tn_scan_options options = {sizeof options, call_attribute(call, "length")->number, call_int(call, "reverse") != 0};
    return tn_scan_with(call->functions[0], call->inputs[0], call->inputs[1], &options);
}

static tn_value run_custom_rule(const Call *call) {
    const tn_function *functions = call->functions;
    if (call->function_count == 2) return tn_call(tn_custom_jvp(functions[0], functions[1]), call->inputs[0]);
    if (call->function_count == 3)
        return tn_call(tn_custom_vjp(functions[0], functions[1], functions[2]), call->inputs[0]);
    return argument_error("custom_rule: takes the two functions of tn_custom_jvp or the three of tn_custom_vjp");
}

static tn_value run_remat(const Call *call) { return tn_call(tn_remat(call->functions[0]), call->inputs[0]); }

static tn_value run_host_call(const Call *call) {
    tn_host_compute_options options = {sizeof options, call_attribute(call, "cost_estimate_ns")->number};
    return tn_host_compute_with(name_attribute(call), call->inputs[0], call_attribute(call, "results")->value,
                                &options);
}

static tn_value run_fail(const Call *call) {
    return bind_op(&(Op){.prim = PRIM_FAIL, .name = name_attribute(call)}, 0, NULL);
}

static tn_collective_options collective_options(const Call *call) {
    return (tn_collective_options){sizeof(tn_collective_options), call_int(call, "group_size"),
                                   call_attribute(call, "groups")->ints};
}

static tn_value run_replica_id(const Call *call) {
    (void)call;
    return tn_replica_id();
}

static tn_value run_all_reduce(const Call *call) {
    tn_collective_options options = collective_options(call);
    if (call->function_count > 1) return argument_error("all_reduce: takes one reducer, or none for a sum");
    return call->function_count ? tn_all_reduce_with(call->functions[0], call->inputs[0], &options)
                                : tn_cross_replica_sum_with(call->inputs[0], &options);
}

static tn_value run_all_gather(const Call *call) {
    tn_collective_options options = collective_options(call);
    return tn_all_gather_with(call->inputs[0], call_int(call, "axis"), &options);
}

static tn_value run_all_to_all(const Call *call) {
    tn_collective_options options = collective_options(call);
    return tn_all_to_all_with(call->inputs[0], call_int(call, "split_axis"), call_int(call, "axis"), &options);
}

static tn_value run_collective_broadcast(const Call *call) {
    tn_collective_options options = collective_options(call);
    return tn_collective_broadcast(call->inputs[0], &options);
}

static tn_value run_collective_permute(const Call *call) {
    return tn_collective_permute(call->inputs[0], call_attribute(call, "sources")->ints,
                                 call_attribute(call, "targets")->ints);
}

static tn_value run_queue_use(const Call *call) {
    Prim prim = call->operation->prim;
    QueueName name = prim == PRIM_SEND || prim == PRIM_RECV ? (QueueName){NULL, call_attribute(call, "channel")->number}
                                                            : (QueueName){name_attribute(call)};
    bool receives = prim == PRIM_INFEED || prim == PRIM_RECV;
    return op_queue_use(prim, name, receives ? call_attribute(call, "like")->value : call->inputs[0]);
}

#define ELEMENTWISE_1(name)                                                                                            \
    { NULL, run_unary, 1, .unary = tn_##name }
#define ELEMENTWISE_2(name)                                                                                            \
    { NULL, run_binary, 2, .binary = tn_##name }
#define ELEMENTWISE_3(name)                                                                                            \
    { NULL, run_ternary, 3, .ternary = tn_##name }

/* A row with no attributes has those of the primitive table. One that starts with "+" has those and more. */
static const Operation rows[PRIM_COUNT] = {
// clang-format off
#define ELEMENTWISE(id, name, stablehlo_name, arity, ...) [PRIM_##id] = ELEMENTWISE_##arity(name),
#define PRIMITIVE(...)
#include "ir/primitives.def"
    [PRIM_SELECT] = {NULL, run_ternary, 3, .ternary = tn_select},
    [PRIM_CONVERT] = {NULL, run_convert, 1, 0, "dtype:dtype"},
    [PRIM_REDUCE_PRECISION] = {NULL, run_reduce_precision, 1, 0, "exponent_bits:int mantissa_bits:int"},
    [PRIM_BITCAST] = {NULL, run_bitcast, 1, 0, "dtype:dtype"},
    [PRIM_CONSTANT] = {NULL, run_unary, 1, .unary = constant_of},
    [PRIM_IOTA] = {NULL, run_bound, 0, 0, "+dtype:dtype"},
    [PRIM_BROADCAST] = {NULL, run_bound, 1},
    [PRIM_RESHAPE] = {NULL, run_bound, 1},
    [PRIM_TRANSPOSE] = {NULL, run_bound, 1},
    [PRIM_REVERSE] = {NULL, run_bound, 1},
    [PRIM_SLICE] = {NULL, run_bound, 1},
    [PRIM_DYNAMIC_UPDATE_SLICE] = {NULL, run_bound, ANY_COUNT, .unified_count = 2},
    [PRIM_CONCATENATE] = {NULL, run_bound, ANY_COUNT, .unified_count = ANY_COUNT},
    [PRIM_PAD] = {NULL, run_bound, 2, .unified_count = 2},
    [PRIM_GATHER] = {NULL, run_bound, 2},
    [PRIM_SCATTER] = {NULL, run_scatter, 3, 1},
    [PRIM_DOT] = {NULL, run_bound, 2, 0, "+dtype:dtype?", .unified_count = 2},
    [PRIM_CONVOLUTION] = {NULL, run_bound, 2, 0, "+dtype:dtype?", .unified_count = 2},
    [PRIM_FFT] = {NULL, run_bound, 1},
    [PRIM_CHOLESKY] = {NULL, run_bound, 1},
    [PRIM_LU] = {NULL, run_bound, 1},
    [PRIM_TRIANGULAR_SOLVE] = {NULL, run_bound, 2, .unified_count = 2},
    [PRIM_TRIDIAGONAL_SOLVE] = {NULL, run_bound, 4, .unified_count = 4},
    [PRIM_QR_REFLECTORS] = {NULL, run_bound, 1},
    [PRIM_HOUSEHOLDER_PRODUCT] = {NULL, run_bound, 2, .unified_count = 2},
    [PRIM_APPLY_REFLECTORS] = {NULL, run_bound, 3, .unified_count = 3},
    [PRIM_HESSENBERG_REFLECTORS] = {NULL, run_bound, 1},
    [PRIM_TRIDIAGONAL_REFLECTORS] = {NULL, run_bound, 1},
    [PRIM_EIGH] = {NULL, run_bound, 1},
    [PRIM_SVD] = {NULL, run_bound, 1},
    [PRIM_SCHUR] = {NULL, run_bound, 1},
    [PRIM_EIG] = {NULL, run_bound, 1},
    [PRIM_MAP] = {NULL, run_map, 1, 1, ""},
    [PRIM_REDUCE] = {NULL, run_reduce, 2, 1},
    [PRIM_REDUCE_WINDOW] = {NULL, run_windowed, 2, 1},
    [PRIM_CUMULATIVE] = {NULL, run_cumulative, 2, 1},
    [PRIM_SELECT_AND_SCATTER] = {NULL, run_windowed, 3, 2},
    [PRIM_SORT] = {NULL, run_sort, 1, ANY_COUNT},
    [PRIM_TOP_K] = {NULL, run_top_k, 1, .gives_list = true},
    [PRIM_CALL] = {NULL, run_call, 1, 1, "name:text?"},
    [PRIM_WHILE] = {NULL, run_while, 1, 2, ""},
    [PRIM_CASE] = {NULL, run_case, 2, ANY_COUNT},
    [PRIM_SCAN] = {NULL, run_scan, 2, 1, "length:int? reverse:int?", .gives_list = true},
    [PRIM_STOP_GRADIENT] = {NULL, run_unary, 1, .unary = tn_stop_gradient},
    [PRIM_CUSTOM_RULE] = {NULL, run_custom_rule, 1, ANY_COUNT, ""},
    [PRIM_REMAT] = {NULL, run_remat, 1, 1},
    [PRIM_RANDOM_SEED] = {NULL, run_bound, 0},
    [PRIM_FAIL] = {NULL, run_fail, 0, 0, "name:text"},
    [PRIM_CHECK_RANGE] = {NULL, run_bound, 1, 0, "dtype:dtype"},
    [PRIM_HOST_CALL] = {NULL, run_host_call, 1, 0, "+name:text results:value"},
    [PRIM_REPLICA_ID] = {NULL, run_replica_id, 0},
    [PRIM_ALL_REDUCE] = {NULL, run_all_reduce, 1, ANY_COUNT},
    [PRIM_ALL_GATHER] = {NULL, run_all_gather, 1},
    [PRIM_ALL_TO_ALL] = {NULL, run_all_to_all, 1},
    [PRIM_COLLECTIVE_BROADCAST] = {NULL, run_collective_broadcast, 1},
    [PRIM_COLLECTIVE_PERMUTE] = {NULL, run_collective_permute, 1},
    [PRIM_INFEED] = {NULL, run_queue_use, 0, 0, "name:text like:value"},
    [PRIM_OUTFEED] = {NULL, run_queue_use, 1, 0, "name:text"},
    [PRIM_SEND] = {NULL, run_queue_use, 1, 0, "channel:int"},
    [PRIM_RECV] = {NULL, run_queue_use, 0, 0, "channel:int like:value"},
    // clang-format on
};

Operation primitive_operation(Prim prim, AttributeText *storage) {
    Operation operation = rows[prim].run ? rows[prim] : (Operation){NULL, run_bound, ANY_COUNT};
    operation.name = prims[prim].name;
    operation.prim = prim;
    if (operation.run == run_bound) operation.gives_list = prim_is(prim, MULTIPLE_RESULTS);
    if (operation.attributes && *operation.attributes != '+') return operation;
    int length =
        snprintf(storage->text, sizeof storage->text, "%s", operation.attributes ? operation.attributes + 1 : "");
    for (int i = 0; i < prims[prim].attribute_count; i++) {
        const AttributeInfo *attribute = &prims[prim].attributes[i];
        length += snprintf(storage->text + length, sizeof storage->text - (size_t)length, "%s%s:%s?", length ? " " : "",
                           attribute->name, attribute->is_list ? "ints" : "int");
    }
    operation.attributes = storage->text;
    return operation;
}

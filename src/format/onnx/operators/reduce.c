/* Reductions, their running forms, and the softmaxes. */
#include <tenon/control.h>
#include <tenon/transform.h>

#include "format/onnx/call.h"

/* The axes stay, with size 1. They are in rising order. */
static tn_value fold_axes(Prim prim, tn_value x, tn_ints axes) {
    if (!value_peek(x) || !axes.count) return x;
    Axes dims = axes_from(tn_dims_of(x));
    for (int i = 0; i < axes.count; i++) dims.at[axes.at[i]] = 1;
    return op_reshape(op_reduce(prim, x, axes), axes_ints(&dims));
}

static tn_value sum(tn_value x, tn_ints axes) { return fold_axes(PRIM_ADD, x, axes); }
static tn_value product(tn_value x, tn_ints axes) { return fold_axes(PRIM_MUL, x, axes); }
static tn_value largest(tn_value x, tn_ints axes) { return fold_axes(PRIM_MAX, x, axes); }
static tn_value smallest(tn_value x, tn_ints axes) { return fold_axes(PRIM_MIN, x, axes); }
static tn_value sum_magnitudes(tn_value x, tn_ints axes) { return sum(tn_abs(x), axes); }
static tn_value sum_squares(tn_value x, tn_ints axes) { return sum(tn_mul(x, x), axes); }
static tn_value log_sum(tn_value x, tn_ints axes) { return tn_log(sum(x, axes)); }
static tn_value log_sum_exp(tn_value x, tn_ints axes) { return tn_logsumexp_with(x, axes, TN_KEEP_DIMS); }
static tn_value euclidean_norm(tn_value x, tn_ints axes) { return tn_norm_with(x, axes, TN_KEEP_DIMS); }

tn_value onnx_mean(tn_value x, tn_ints axes) {
    if (!value_peek(x)) return x;
    Axes sizes = axes_pick(tn_dims_of(x), axes);
    return tn_div(sum(x, axes), tn_convert(onnx_i64(ints_product(axes_ints(&sizes))), tn_dtype_of(x)));
}

static tn_value reduce(Call *call, tn_value (*reducer)(tn_value x, tn_ints axes)) {
    tn_value x = call->inputs[0];
    int rank = tn_rank(x);
    Axes listed = call_resolve_axes(call, call_integers_or_input(call, "axes", 1), rank);
    if (!listed.count && !call_integer(call, "noop_with_empty_axes", 0)) listed = axes_from(ints_range(0, rank));
    Axes kept = axes_except(rank, axes_ints(&listed), TN_AXES()), axes = axes_except(rank, axes_ints(&kept), TN_AXES());
    tn_value result = tn_convert(reducer(x, axes_ints(&axes)), tn_dtype_of(x));
    return call_integer(call, "keepdims", 1) ? result : tn_squeeze(result, axes_ints(&axes));
}

RULE(ReduceSum) { return reduce(call, sum); }
RULE(ReduceProd) { return reduce(call, product); }
RULE(ReduceMax) { return reduce(call, largest); }
RULE(ReduceMin) { return reduce(call, smallest); }
RULE(ReduceMean) { return reduce(call, onnx_mean); }
RULE(ReduceL1) { return reduce(call, sum_magnitudes); }
RULE(ReduceL2) { return reduce(call, euclidean_norm); }
RULE(ReduceSumSquare) { return reduce(call, sum_squares); }
RULE(ReduceLogSum) { return reduce(call, log_sum); }
RULE(ReduceLogSumExp) { return reduce(call, log_sum_exp); }

static tn_ints spatial_axes(tn_value x) { return ints_range(2, (int)max_of(tn_rank(x) - 2, 0)); }

RULE(GlobalAveragePool) { return onnx_mean(call->inputs[0], spatial_axes(call->inputs[0])); }
RULE(GlobalMaxPool) { return largest(call->inputs[0], spatial_axes(call->inputs[0])); }

RULE(GlobalLpPool) {
    int64_t power = call_count(call, "p", 1, 2);
    tn_value sums = sum(tn_pow(tn_abs(call->inputs[0]), tn_int(power)), spatial_axes(call->inputs[0]));
    return tn_pow(sums, tn_scalar(1 / (double)power));
}

static tn_value find_extreme(Call *call, tn_value (*find)(tn_value x, int axis)) {
    int axis = call_axis(call, 0);
    bool from_end = call_integer(call, "select_last_index", 0) != 0;
    tn_value x = call->inputs[0], found = tn_convert(find(from_end ? tn_flip(x, TN_AXES(axis)) : x, axis), TN_I64);
    if (from_end) found = tn_sub(onnx_i64(tn_dim(x, axis) - 1), found);
    return call_integer(call, "keepdims", 1) ? tn_expand_dims(found, axis) : found;
}

RULE(ArgMax) { return find_extreme(call, tn_argmax); }
RULE(ArgMin) { return find_extreme(call, tn_argmin); }

static tn_value accumulate(Call *call, tn_value (*running)(tn_value x, int axis), int64_t identity) {
    tn_value x = call->inputs[0];
    tn_dtype dtype = tn_dtype_of(x);
    int rank = tn_rank(x), axis = call_resolve_axis(call, call_read_int(call, 1, 0), rank);
    tn_ints flipped = ints_range(axis, call_integer(call, "reverse", 0) != 0);
    x = tn_convert(running(tn_flip(x, flipped), axis), dtype);
    if (call_integer(call, "exclusive", 0)) {
        Axes low = axes_from(ints_zeros(rank)), high = low;
        low.at[axis] = 1, high.at[axis] = -1;
        x = tn_pad_general(x, op_integer(dtype, identity), axes_ints(&low), axes_ints(&high), TN_INTS());
    }
    return tn_flip(x, flipped);
}

RULE(CumSum) { return accumulate(call, tn_cumsum, 0); }
RULE(CumProd) { return accumulate(call, tn_cumprod, 1); }

static tn_value add_logarithms(tn_value pair, void *unused) {
    (void)unused;
    return tn_logaddexp(tn_at(pair, 0), tn_at(pair, 1));
}

RULE(LogCumSumExp) {
    int axis = call_axis(call, 0);
    return tn_move_axis(tn_associative_scan(tn_fn(add_logarithms, NULL), tn_move_axis(call->inputs[0], axis, 0)), 0,
                        axis);
}

tn_value onnx_softmax(tn_value x, tn_ints axes, bool logarithm) {
    tn_value shifted = tn_sub(x, largest(tn_stop_gradient(x), axes)), weights = tn_exp(shifted);
    return logarithm ? tn_sub(shifted, tn_log(sum(weights, axes))) : tn_div(weights, sum(weights, axes));
}

/* Before opset 13 these worked on all the axes from `axis` on. */
static tn_ints softmax_axes(Call *call) {
    int axis = call_axis(call, call->opset < 13 ? 1 : -1);
    return ints_range(axis, call->error.bits ? 0 : call->opset < 13 ? tn_rank(call->inputs[0]) - axis : 1);
}

RULE(Softmax) { return onnx_softmax(call->inputs[0], softmax_axes(call), false); }
RULE(LogSoftmax) { return onnx_softmax(call->inputs[0], softmax_axes(call), true); }

RULE(Hardmax) {
    tn_ints axes = softmax_axes(call);
    if (!axes.count || !tn_size(call->inputs[0])) return call->inputs[0];
    int axis = (int)axes.at[0];
    tn_value x = tn_collapse(call->inputs[0], axes);
    tn_value is_first = tn_eq(tn_iota(TN_I64, tn_dims_of(x), axis), tn_expand_dims(tn_argmax(x, axis), axis));
    return tn_reshape(tn_convert(is_first, tn_dtype_of(x)), tn_dims_of(call->inputs[0]));
}

static tn_value negative_log_likelihood(Call *call, tn_value log_chances) {
    tn_value labels = call->inputs[1];
    tn_value counts = call_lookup(call, "ignore_index") ? tn_ne(labels, onnx_i64(call_integer(call, "ignore_index", 0)))
                                                        : tn_ones(TN_BOOL, tn_dims_of(labels));
    tn_value weights = call_has(call, 2) ? tn_take(call->inputs[2], labels, 0) : op_scalar(tn_dtype_of(log_chances), 1);
    tn_value picked = tn_squeeze(tn_take_along_axis(log_chances, tn_expand_dims(labels, 1), 1), TN_AXES(1));
    tn_value losses = tn_where(counts, tn_mul(tn_neg(picked), weights), tn_int(0));
    switch (call_choice(call, "reduction", "mean sum none")) {
    case 0: return tn_div(tn_sum(losses, TN_ALL_AXES), tn_sum(tn_where(counts, weights, tn_int(0)), TN_ALL_AXES));
    case 1: return tn_sum(losses, TN_ALL_AXES);
    default: return losses;
    }
}

RULE(NegativeLogLikelihoodLoss) { return negative_log_likelihood(call, call->inputs[0]); }

RULE(SoftmaxCrossEntropyLoss) {
    if (!call_check_rank(call, 0, 2, TN_MAX_RANK)) return call->error;
    tn_value log_chances = onnx_softmax(call->inputs[0], TN_AXES(1), true);
    return TN_LIST(negative_log_likelihood(call, log_chances), log_chances);
}

/* Normalisations, in the plain formulas that exporters also spell out, so that both get the same code. */
#include "format/onnx/call.h"

typedef struct {
    tn_value result, mean, variance, factor;
} Standardised;

static tn_value epsilon_of(Call *call) { return tn_scalar(call_real(call, "epsilon", 1e-5f)); }

static Standardised standardise(Call *call, tn_value x, tn_ints axes, bool centres) {
    tn_value mean = centres ? onnx_mean(x, axes) : x, terms = centres ? tn_sub(x, mean) : x;
    tn_value variance = onnx_mean(tn_mul(terms, terms), axes), factor = tn_rsqrt(tn_add(variance, epsilon_of(call)));
    return (Standardised){tn_mul(terms, factor), mean, variance, factor};
}

static tn_ints axes_from_attribute(Call *call) {
    int axis = call_axis(call, -1);
    return ints_range(axis, tn_rank(call->inputs[0]) - axis);
}

RULE(LayerNormalization) {
    tn_value x = call->inputs[0];
    Standardised parts = standardise(call, onnx_widen(x), axes_from_attribute(call), true);
    tn_value result = tn_mul(parts.result, call->inputs[1]);
    tn_dtype stash = call_dtype(call, "stash_type", TN_F32);
    return TN_LIST(tn_convert(call_has(call, 2) ? tn_add(result, call->inputs[2]) : result, tn_dtype_of(x)),
                   tn_convert(parts.mean, stash), tn_convert(parts.factor, stash));
}

RULE(RMSNormalization) {
    tn_value result = standardise(call, onnx_widen(call->inputs[0]), axes_from_attribute(call), false).result;
    return tn_convert(tn_mul(result, call->inputs[1]), tn_dtype_of(call->inputs[1]));
}

static tn_value per_channel(Call *call, int input, int rank) { return onnx_along_axis(call->inputs[input], 1, rank); }

static tn_value scale_channels(Call *call, tn_value x) {
    return tn_add(tn_mul(x, per_channel(call, 1, tn_rank(x))), per_channel(call, 2, tn_rank(x)));
}

RULE(InstanceNormalization) {
    if (!call_check_rank(call, 0, 2, TN_MAX_RANK)) return call->error;
    tn_value x = call->inputs[0];
    return scale_channels(call, standardise(call, x, ints_range(2, tn_rank(x) - 2), true).result);
}

/* In opset 18 the scale and the bias had an entry for each group. */
RULE(GroupNormalization) {
    tn_value x = call->inputs[0], groups = onnx_split_axis(x, 1, call_count(call, "num_groups", 1, 0));
    if (!value_peek(groups)) return groups;
    groups = standardise(call, groups, ints_range(2, tn_rank(x) - 1), true).result;
    if (tn_size(call->inputs[1]) != tn_dim(x, 1)) return onnx_merge_axes(scale_channels(call, groups), 1);
    return scale_channels(call, onnx_merge_axes(groups, 1));
}

static tn_value move_average(Call *call, int input, tn_value measured) {
    double momentum = call_real(call, "momentum", 0.9f);
    tn_value running = call->inputs[input];
    measured = tn_mul(tn_reshape(measured, tn_dims_of(running)), tn_scalar(1 - momentum));
    return tn_convert(tn_add(tn_mul(running, tn_scalar(momentum)), measured), tn_dtype_of(running));
}

RULE(BatchNormalization) {
    tn_value x = onnx_widen(call->inputs[0]);
    tn_dtype dtype = tn_dtype_of(call->inputs[0]);
    int rank = shape_of(x)->rank;
    if (!call_integer(call, "spatial", 1)) return fail_value(TN_ERROR_UNSUPPORTED, "its statistics are not by channel");
    if (call_integer(call, "training_mode", call->opset < 14 && call_wants(call, 1))) {
        Axes others = axes_except(rank, TN_AXES(1), TN_AXES());
        Standardised parts = standardise(call, x, axes_ints(&others), true);
        return TN_LIST(tn_convert(scale_channels(call, parts.result), dtype), move_average(call, 3, parts.mean),
                       move_average(call, 4, parts.variance));
    }
    tn_value factor = tn_mul(call->inputs[1], tn_rsqrt(tn_add(onnx_widen(call->inputs[4]), epsilon_of(call))));
    tn_value scaled = tn_mul(tn_sub(x, per_channel(call, 3, rank)), onnx_along_axis(factor, 1, rank));
    return TN_LIST(tn_convert(tn_add(scaled, per_channel(call, 2, rank)), dtype));
}

RULE(MeanVarianceNormalization) {
    tn_value x = call->inputs[0];
    int rank = tn_rank(x);
    Axes listed =
        call_resolve_axes(call, call_lookup(call, "axes") ? call_integers(call, "axes") : TN_AXES(0, 2, 3), rank);
    Axes kept = axes_except(listed.count ? rank : 0, axes_ints(&listed), TN_AXES());
    Axes axes = axes_except(rank, axes_ints(&kept), TN_AXES());
    Standardised parts = standardise(call, x, axes_ints(&axes), true);
    return tn_div(tn_sub(x, parts.mean), tn_add(tn_sqrt(parts.variance), tn_scalar(call_real(call, "epsilon", 1e-9f))));
}

RULE(LpNormalization) {
    tn_value x = call->inputs[0];
    tn_ints axis = ints_range(call_axis(call, -1), 1);
    int64_t power = call_integer(call, "p", 2);
    if (power != 1 && power != 2) return call_refuse(call, "p must be 1 or 2");
    tn_value norm = power == 1 ? tn_sum_with(tn_abs(x), axis, TN_KEEP_DIMS) : tn_norm_with(x, axis, TN_KEEP_DIMS);
    return tn_div(x, tn_where(tn_eq(norm, tn_int(0)), tn_int(1), norm));
}

/* Constants, shapes, ranges and random numbers. */
#include <string.h>
#include <tenon/effects.h>
#include <tenon/random.h>

#include "format/onnx/call.h"

RULE(Constant) {
    const OnnxAttribute *found;
    if (((found = call_lookup(call, "value")) || (found = call_lookup(call, "sparse_value"))) && found->tensor)
        return value_share(found->tensor);
    if (call_lookup(call, "value_int")) return onnx_i64(call_integer(call, "value_int", 0));
    if (call_lookup(call, "value_float")) return op_scalar(TN_F32, call_real(call, "value_float", 0));
    if ((found = call_lookup(call, "value_ints")))
        return tn_constant(TN_I64, TN_DIMS((int64_t)found->message->n_integers), found->message->integers);
    if ((found = call_lookup(call, "value_floats")))
        return tn_constant(TN_F32, TN_DIMS((int64_t)found->message->n_reals), found->message->reals);
    return fail_value(TN_ERROR_UNSUPPORTED, "it holds no numbers, and Tenon has no strings");
}

RULE(ConstantOfShape) {
    const OnnxAttribute *value = call_lookup(call, "value");
    tn_value fill = value && value->tensor ? value_share(value->tensor) : op_scalar(TN_F32, 0);
    return tn_broadcast_to(tn_reshape(fill, TN_DIMS()), call_read_ints(call, 0));
}

static int64_t clip_position(int64_t position, int rank) {
    return max_of(0, min_of(position < 0 ? position + rank : position, rank));
}

RULE(Shape) {
    tn_ints dims = tn_dims_of(call->inputs[0]);
    int64_t start = clip_position(call_integer(call, "start", 0), dims.count);
    int64_t end = clip_position(call_integer(call, "end", dims.count), dims.count);
    return tn_constant(TN_I64, TN_DIMS(max_of(end - start, 0)), dims.at + start);
}

RULE(Size) { return onnx_i64(tn_size(call->inputs[0])); }

/* Exact for integers of any size, which a double is not. */
static double count_integers(int64_t start, int64_t limit, int64_t step) {
    if (step > 0 ? limit <= start : limit >= start) return 0;
    uint64_t span = step > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t count = (span - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
    return (double)count;
}

RULE(Range) {
    tn_dtype dtype = tn_dtype_of(call->inputs[0]), wide = accumulator_dtype(dtype);
    double start = call_read_real(call, 0, 0), limit = call_read_real(call, 1, 0), step = call_read_real(call, 2, 1);
    if (step == 0) return call_refuse(call, "the step is 0");
    double count = dtype_is(dtype, CLASS_INTEGER) && fabs(step) >= 1
                       ? count_integers(call_read_int(call, 0, 0), call_read_int(call, 1, 0), call_read_int(call, 2, 1))
                       : ceil((limit - start) / step);
    if (!(count <= (double)ONNX_MAX_ELEMENTS)) return call_refuse(call, "the range has %g elements", count);
    tn_value steps = tn_mul(tn_iota(wide, TN_DIMS((int64_t)fmax(count, 0)), 0), tn_reshape(call->inputs[2], TN_DIMS()));
    return tn_convert(tn_add(steps, tn_reshape(call->inputs[0], TN_DIMS())), dtype);
}

/* For each element of the last two axes, the number of its diagonal. */
static tn_value diagonals(tn_value x) {
    int64_t dims[2] = {tn_dim(x, -2), tn_dim(x, -1)};
    return tn_sub(tn_iota(TN_I64, (tn_ints){2, dims}, 1), tn_iota(TN_I64, (tn_ints){2, dims}, 0));
}

RULE(EyeLike) {
    if (!call_check_rank(call, 0, 2, 2)) return call->error;
    tn_value x = call->inputs[0];
    return tn_convert(tn_eq(diagonals(x), onnx_i64(call_integer(call, "k", 0))),
                      call_dtype(call, "dtype", tn_dtype_of(x)));
}

RULE(Trilu) {
    if (!call_check_rank(call, 0, 2, TN_MAX_RANK)) return call->error;
    tn_value x = call->inputs[0], diagonal = tn_reshape(call_input_or(call, 1, onnx_i64(0)), TN_DIMS());
    tn_value is_kept = (call_integer(call, "upper", 1) ? tn_ge : tn_le)(diagonals(x), diagonal);
    return tn_where(is_kept, x, tn_zeros(tn_dtype_of(x), TN_DIMS()));
}

RULE(OneHot) {
    int64_t depth = call_read_int(call, 1, 0);
    tn_value indices = tn_convert(call->inputs[0], TN_I64), values = call->inputs[2];
    int rank = tn_rank(indices) + 1, axis = call_resolve_axis(call, call_integer(call, "axis", -1), rank);
    indices = tn_where(tn_lt(indices, tn_int(0)), tn_add(indices, onnx_i64(depth)), indices);
    tn_value classes = onnx_along_axis(tn_iota(TN_I64, TN_DIMS(depth), 0), axis, rank);
    return tn_where(tn_eq(tn_expand_dims(indices, axis), classes), tn_index(values, 1, 0), tn_index(values, 0, 0));
}

/* Uniform from 0 to 1, or standard normal. A node with a seed draws the same numbers at each call. */
static tn_value draw(Call *call, bool is_normal, tn_dtype dtype, tn_ints dims) {
    dtype = dtype == TN_F64 ? TN_F64 : TN_F32;
    if (!call_lookup(call, "seed"))
        return (is_normal ? tn_rng_normal : tn_rng_uniform)(op_scalar(dtype, 0), op_scalar(dtype, 1), dims);
    const Onnx__Attribute *seed = call_lookup(call, "seed")->message;
    uint32_t bits;
    memcpy(&bits, &seed->real, sizeof bits);
    tn_value key = tn_key((uint64_t)seed->integer ^ bits);
    return is_normal ? tn_random_normal(key, dtype, dims) : tn_random_uniform(key, dtype, dims, 0, 1);
}

static tn_value draw_scaled(Call *call, bool is_normal, tn_dtype otherwise, tn_ints dims) {
    tn_dtype dtype = call_dtype(call, "dtype", otherwise);
    double offset = call_real(call, is_normal ? "mean" : "low", 0);
    double scale = is_normal ? call_real(call, "scale", 1) : call_real(call, "high", 1) - offset;
    return tn_convert(tn_add(tn_mul(draw(call, is_normal, dtype, dims), tn_scalar(scale)), tn_scalar(offset)), dtype);
}

RULE(RandomNormal) { return draw_scaled(call, true, TN_F32, call_integers(call, "shape")); }
RULE(RandomUniform) { return draw_scaled(call, false, TN_F32, call_integers(call, "shape")); }
RULE(RandomNormalLike) { return draw_scaled(call, true, tn_dtype_of(call->inputs[0]), tn_dims_of(call->inputs[0])); }
RULE(RandomUniformLike) { return draw_scaled(call, false, tn_dtype_of(call->inputs[0]), tn_dims_of(call->inputs[0])); }

RULE(Bernoulli) {
    tn_value chances = call->inputs[0];
    tn_dtype dtype = tn_dtype_of(chances);
    return tn_convert(tn_lt(draw(call, false, dtype, tn_dims_of(chances)), chances), call_dtype(call, "dtype", dtype));
}

/* The largest logit after Gumbel noise is a draw from their softmax. */
RULE(Multinomial) {
    if (!call_check_rank(call, 0, 2, 2)) return call->error;
    tn_value logits = call->inputs[0];
    tn_value uniform = draw(call, false, tn_dtype_of(logits),
                            TN_DIMS(tn_dim(logits, 0), call_count(call, "sample_size", 0, 1), tn_dim(logits, 1)));
    tn_value noisy = tn_sub(tn_expand_dims(logits, 1), tn_log(tn_neg(tn_log(uniform))));
    return tn_convert(tn_argmax(noisy, -1), call_dtype(call, "dtype", TN_I32));
}

RULE(Dropout) {
    tn_value x = call->inputs[0];
    if (!call_read_int(call, 2, 0))
        return TN_LIST(x, call_wants(call, 1) ? tn_ones(TN_BOOL, tn_dims_of(x)) : tn_none());
    tn_value ratio = tn_convert(call_input_or(call, 1, tn_scalar(0.5)), accumulator_dtype(tn_dtype_of(x)));
    tn_value is_kept = tn_ge(draw(call, false, tn_dtype_of(x), tn_dims_of(x)), ratio);
    return TN_LIST(tn_convert(tn_where(is_kept, tn_div(x, tn_sub(tn_int(1), ratio)), tn_int(0)), tn_dtype_of(x)),
                   is_kept);
}

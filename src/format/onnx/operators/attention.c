/* Attention, by softmax and as a recurrence, and rotary positions. */
#include <tenon/control.h>
#include <tenon/nn.h>

#include "format/onnx/call.h"

/* [batch, steps, heads * depth] as [batch, heads, steps, depth]. */
static tn_value by_heads(Call *call, int input, const char *count_name) {
    tn_value x = call->inputs[input];
    if (!call_check_rank(call, input, 3, 4) || tn_rank(x) == 4) return x;
    return tn_swap_axes(onnx_split_axis(x, 2, call_count(call, count_name, 1, 0)), 1, 2);
}

static tn_value like_first_input(const Call *call, tn_value x) {
    return tn_rank(call->inputs[0]) == 3 ? onnx_merge_axes(tn_swap_axes(x, 1, 2), 2) : x;
}

/* Neighbouring heads share one. */
static tn_value share_heads(tn_value x, int axis, int64_t heads) {
    int64_t own = tn_dim(x, axis);
    return own < 1 || own == heads ? x : tn_repeat(x, heads / own, axis);
}

static tn_value add_mask(tn_value scores, tn_value mask) {
    bool is_bool = tn_dtype_of(mask) == TN_BOOL;
    if (tn_rank(mask) > 0 && tn_dim(mask, -1) < tn_dim(scores, -1)) {
        Axes low = axes_from(ints_zeros(tn_rank(mask))), high = low;
        high.at[high.count - 1] = tn_dim(scores, -1) - tn_dim(mask, -1);
        mask = tn_pad_constant(mask, axes_ints(&low), axes_ints(&high), is_bool ? 0 : -INFINITY);
    }
    return is_bool ? tn_where(mask, scores, tn_scalar(-INFINITY)) : tn_add(scores, mask);
}

static tn_value hide_unless(tn_value is_seen, tn_value scores) {
    return tn_where(is_seen, scores, tn_scalar(-INFINITY));
}

/* Hides the keys that are padding, later than the query, or outside its window. */
static tn_value hide_by_position(Call *call, tn_value scores) {
    int64_t dims[2] = {tn_dim(scores, 2), tn_dim(scores, 3)};
    int64_t left = call_integer(call, "left_window_size", -1);
    int64_t right = call_integer(call, "is_causal", 0) ? 0 : call_integer(call, "right_window_size", -1);
    if (!call_has(call, 6) && left < 0 && right < 0) return scores;
    tn_value queries = tn_iota(TN_I32, (tn_ints){2, dims}, 0), keys = tn_iota(TN_I32, (tn_ints){2, dims}, 1);
    if (call_has(call, 6)) {
        tn_value lengths = tn_convert(onnx_along_axis(call->inputs[6], 0, 4), TN_I32);
        scores = hide_unless(tn_lt(keys, lengths), scores);
        if (!call_has(call, 4)) queries = tn_add(queries, tn_sub(lengths, tn_int(dims[0])));
    }
    if (call_has(call, 4)) queries = tn_add(queries, tn_int(tn_dim(call->inputs[4], 2)));
    if (left >= 0) scores = hide_unless(tn_le(tn_sub(queries, keys), tn_int(left)), scores);
    if (right == 0) return hide_unless(tn_le(keys, queries), scores);
    return right > 0 ? hide_unless(tn_le(tn_sub(keys, queries), tn_int(right)), scores) : scores;
}

RULE(Attention) {
    tn_value query = by_heads(call, 0, "q_num_heads");
    tn_value key = by_heads(call, 1, "kv_num_heads"), value = by_heads(call, 2, "kv_num_heads");
    if (call_has(call, 4)) key = tn_concatenate(TN_LIST(call->inputs[4], key), 2);
    if (call_has(call, 5)) value = tn_concatenate(TN_LIST(call->inputs[5], value), 2);
    int64_t heads = tn_dim(query, 1);
    double scale = call_real(call, "scale", 1 / sqrt((double)tn_dim(query, 3))), cap = call_real(call, "softcap", 0);
    tn_value stages[4] = {
        tn_mul(tn_einsum("bhqd,bhkd->bhqk", TN_LIST(query, share_heads(key, 1, heads))), tn_scalar(scale))};
    if (!value_peek(stages[0])) return stages[0];
    stages[1] = cap > 0 ? tn_mul(tn_tanh(tn_div(stages[0], tn_scalar(cap))), tn_scalar(cap)) : stages[0];
    stages[2] = hide_by_position(call, call_has(call, 3) ? add_mask(stages[1], call->inputs[3]) : stages[1]);
    /* Only tn_softmax gives zeros to a query that sees no key. */
    bool may_see_nothing = call_has(call, 3) || call_has(call, 6) || call_integer(call, "left_window_size", -1) >= 0;
    stages[3] = may_see_nothing ? tn_softmax(stages[2], 3) : onnx_softmax(stages[2], TN_AXES(3), false);
    tn_value mixed = tn_einsum("bhqk,bhkd->bhqd", TN_LIST(stages[3], share_heads(value, 1, heads)));
    return TN_LIST(like_first_input(call, mixed), key, value,
                   stages[min_of(call_count(call, "qk_matmul_output_mode", 0, 0), 3)]);
}

RULE(RotaryEmbedding) {
    tn_value x = by_heads(call, 0, "num_heads"), turns[2];
    int64_t depth = tn_dim(x, 3), turned = call_count(call, "rotary_embedding_dim", 0, 0);
    bool is_interleaved = call_integer(call, "interleaved", 0) != 0;
    if (!turned) turned = depth;
    for (int i = 0; i < 2; i++) {
        tn_value table = call_has(call, 3) ? tn_take(call->inputs[1 + i], call->inputs[3], 0) : call->inputs[1 + i];
        turns[i] = tn_expand_dims(tn_slice_in_dim(table, 0, turned / 2, 1, -1), 1);
    }
    tn_value a = tn_slice_in_dim(x, 0, is_interleaved ? turned : turned / 2, 1 + is_interleaved, 3);
    tn_value b = tn_slice_in_dim(x, is_interleaved ? 1 : turned / 2, turned, 1 + is_interleaved, 3);
    tn_value pair =
        TN_LIST(tn_sub(tn_mul(a, turns[0]), tn_mul(b, turns[1])), tn_add(tn_mul(a, turns[1]), tn_mul(b, turns[0])));
    tn_value rotated = is_interleaved ? onnx_merge_axes(tn_stack(pair, 4), 3) : tn_concatenate(pair, 3);
    if (turned < depth) rotated = tn_concatenate(TN_LIST(rotated, tn_slice_in_dim(x, turned, depth, 1, 3)), 3);
    return like_first_input(call, rotated);
}

/* The state is [batch, heads, key depth, value depth]. Each step has a query for each head that reads a state. */
static tn_value linear_attention_step(tn_value args, void *keeps_states) {
    tn_value state = tn_at(args, 0), step = tn_at(args, 1), key = tn_get(step, "key"), update = tn_get(step, "value");
    if (tn_has(step, "decay")) state = tn_mul(state, tn_expand_dims(tn_exp(tn_get(step, "decay")), -1));
    if (tn_has(step, "beta"))
        update = tn_mul(tn_get(step, "beta"), tn_sub(update, tn_einsum("bhkv,bhk->bhv", TN_LIST(state, key))));
    state = tn_add(state, tn_mul(tn_expand_dims(key, -1), tn_expand_dims(update, -2)));
    tn_value output = tn_einsum("bhgk,bhkv->bhgv", TN_LIST(tn_get(step, "query"), state));
    return TN_LIST(state, TN_LIST(output, *(const bool *)keeps_states ? state : tn_none()));
}

/* [batch, steps, heads * depth] as f32 [steps, batch, heads, depth]. */
static tn_value by_steps(const Call *call, int input, int64_t heads) {
    return tn_swap_axes(onnx_split_axis(tn_convert(call->inputs[input], TN_F32), 2, heads), 0, 1);
}

RULE(LinearAttention) {
    int64_t query_heads = call_count(call, "q_num_heads", 1, 0), key_heads = call_count(call, "kv_num_heads", 1, 0);
    int64_t heads = call_count(call, "v_num_heads", 0, 0);
    if (!heads) heads = key_heads;
    int rule = call_choice(call, "update_rule", "gated_delta gated delta linear");
    if (call_has(call, 4) != (rule < 2) || call_has(call, 5) != (rule % 2 == 0))
        return call_refuse(call, "its decay and beta do not fit its update rule");
    tn_value key = share_heads(by_steps(call, 1, key_heads), 2, heads), value = by_steps(call, 2, heads);
    tn_value query =
        onnx_split_axis(share_heads(by_steps(call, 0, query_heads), 2, max_of(heads, query_heads)), 2, heads);
    tn_value steps = TN_GROUP({"query", query}, {"key", key}, {"value", value});
    if (call_has(call, 4)) steps = tn_set(steps, "decay", by_steps(call, 4, heads));
    if (call_has(call, 5)) steps = tn_set(steps, "beta", by_steps(call, 5, tn_dim(call->inputs[5], 2)));
    if (!value_peek(steps)) return steps;
    tn_value state = call_has(call, 3)
                         ? tn_convert(call->inputs[3], TN_F32)
                         : tn_zeros(TN_F32, TN_DIMS(tn_dim(key, 1), heads, tn_dim(key, 3), tn_dim(value, 3)));
    bool keeps_states = call_wants(call, 2);
    tn_value scanned = tn_scan(tn_fn(linear_attention_step, &keeps_states), state, steps);
    double scale = call_real(call, "scale", 0);
    tn_value output =
        tn_mul(tn_at(tn_at(scanned, 1), 0), tn_scalar(scale != 0 ? scale : 1 / sqrt((double)tn_dim(key, 3))));
    tn_dtype dtype = tn_dtype_of(call->inputs[0]), state_dtype = tn_dtype_of(call_input_or(call, 3, call->inputs[0]));
    return TN_LIST(tn_convert(tn_flatten(tn_swap_axes(output, 0, 1), 2), dtype),
                   tn_convert(tn_at(scanned, 0), state_dtype),
                   keeps_states ? tn_convert(tn_swap_axes(tn_at(tn_at(scanned, 1), 1), 0, 1), state_dtype) : tn_none());
}

#include "model.h"

/* One pass through the network, over features [length, width]. */
typedef struct {
    const Config *config;
    tn_value start, positions, frequencies;
    tn_value visible; /* [length, capacity]: which places of the cache each position may look at */
    tn_value layer;   /* the present layer's parameters */
    tn_value cache;   /* and its (keys, values), each [heads, capacity, depth] */
} Pass;

static tn_value linear(const Pass *pass, const char *name, tn_value x) {
    return tn_quantized_matmul(x, tn_get(pass->layer, name));
}

static tn_value norm(const Pass *pass, const char *name, tn_value x) {
    return tn_rms_norm(x, tn_get(pass->layer, name), pass->config->epsilon);
}

/* From [length, heads * depth] to [heads, length, depth]. */
static tn_value split_heads(const Pass *pass, tn_value x) {
    return tn_swap_axes(tn_reshape(x, TN_DIMS(tn_dim(x, 0), -1, pass->config->depth)), 0, 1);
}

static tn_value rotate(const Pass *pass, tn_value x) {
    tn_rotary_options options = {sizeof options, .interleaved = pass->config->interleaved,
                                 .frequencies = pass->frequencies};
    return tn_rotary_embedding_with(x, pass->positions, &options);
}

static tn_value remember(const Pass *pass, tn_value known, tn_value x) {
    return tn_dynamic_update_slice(known, tn_convert(x, tn_dtype_of(known)),
                                   TN_LIST(tn_int(0), pass->start, tn_int(0)));
}

static tn_value self_attention(Pass *pass, tn_value x) {
    tn_value query = rotate(pass, split_heads(pass, linear(pass, "query", x)));
    tn_value keys = remember(pass, tn_at(pass->cache, 0), rotate(pass, split_heads(pass, linear(pass, "key", x))));
    tn_value values = remember(pass, tn_at(pass->cache, 1), split_heads(pass, linear(pass, "value", x)));
    pass->cache = TN_LIST(keys, values);
    tn_value mixed = tn_attention_with(query, keys, values, TN_OPTIONS(tn_attention_options, .mask = pass->visible));
    return linear(pass, "output", tn_flatten(tn_swap_axes(mixed, 0, 1), 1));
}

/* SwiGLU. */
static tn_value feed_forward(const Pass *pass, tn_value x) {
    return linear(pass, "down", tn_mul(tn_silu(linear(pass, "gate", x)), linear(pass, "up", x)));
}

static tn_value take_rows(const tn_value *member, void *rows) { return tn_take(*member, *(tn_value *)rows, 0); }

static tn_value embed(tn_value table, tn_value tokens) {
    return tn_dequantize(tn_map_leaves(1, &table, take_rows, &tokens), TN_F32);
}

tn_value model_next_logits(const Config *config, tn_value params, tn_value *cache, tn_value tokens, tn_value start,
                           tn_value last) {
    tn_value positions = tn_add(tn_arange(TN_I32, 0, tn_size(tokens), 1), start);
    tn_value places = tn_arange(TN_I32, 0, tn_dim(tn_at(tn_at(*cache, 0), 0), 1), 1);
    Pass pass = {config, start, positions, tn_get(params, "frequencies"), tn_le(places, tn_expand_dims(positions, 1))};
    tn_value x = embed(tn_get(params, "embedding"), tokens);
    for (int layer = 0; layer < config->layers; layer++) {
        pass.layer = tn_at(tn_get(params, "layers"), layer);
        pass.cache = tn_at(*cache, layer);
        x = tn_add(x, self_attention(&pass, norm(&pass, "attention_norm", x)));
        *cache = tn_set_at(*cache, layer, pass.cache);
        if (layer == config->layers - 1) x = tn_take(x, last, 0); /* nothing looks at the other positions any more */
        x = tn_add(x, feed_forward(&pass, norm(&pass, "feed_forward_norm", x)));
    }
    x = tn_rms_norm(x, tn_get(params, "norm"), config->epsilon);
    return tn_quantized_matmul(x, tn_get(params, tn_has(params, "output") ? "output" : "embedding"));
}

static tn_value lengthen(const tn_value *known, void *capacity) {
    return tn_pad_constant(*known, TN_INTS(0, 0, 0), TN_INTS(0, *(int64_t *)capacity - tn_dim(*known, 1), 0), 0);
}

/* A step reads all that the cache holds, so it is kept in 16 bits. */
tn_value model_grow_cache(const Config *config, tn_value cache, int64_t capacity) {
    tn_scope scope = tn_open();
    if (tn_kind_of(cache) == TN_KIND_NONE) {
        tn_value empty = tn_zeros(TN_F16, TN_DIMS(config->key_heads, 0, config->depth));
        cache = TN_LIST();
        for (int layer = 0; layer < config->layers; layer++) cache = tn_append(cache, TN_LIST(empty, empty));
    }
    return tn_close_with(scope, tn_map_leaves(1, &cache, lengthen, &capacity));
}

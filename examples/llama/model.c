#include "model.h"

/* One pass through a layer, over features [length, width]. */
typedef struct {
    const Config *config;
    tn_value cache; /* (keys, values), each [heads, capacity, depth] */
    tn_value layer, start, frequencies;
} Pass;

/* One token waits for the weights to arrive from memory, and many for the multiplications, which integers speed up. */
static tn_value multiply(const Pass *pass, tn_value x, tn_value weights) {
    bool fixed_point = !pass->config->exact && tn_dim(x, 0) > 1 && tn_kind_of(weights) != TN_KIND_TENSOR;
    return tn_quantized_matmul_with(x, weights, TN_OPTIONS(tn_quantized_matmul_options, fixed_point));
}

static tn_value linear(const Pass *pass, const char *name, tn_value x) {
    return multiply(pass, x, tn_get(pass->layer, name));
}

static tn_value norm(const Pass *pass, const char *name, tn_value x) {
    return tn_rms_norm(x, tn_get(pass->layer, name), pass->config->epsilon);
}

/* The list of the queries, keys and values, each [heads, length, depth]. */
static tn_value project(const Pass *pass, tn_value x) {
    const Config *config = pass->config;
    tn_value matrices = tn_get(pass->layer, "query_key_value"), parts = TN_LIST();
    for (int i = 0; i < tn_length(matrices); i++) parts = tn_append(parts, multiply(pass, x, tn_at(matrices, i)));
    tn_value heads = tn_reshape(tn_concatenate(parts, 1), TN_DIMS(tn_dim(x, 0), -1, config->depth));
    return tn_split_at(tn_swap_axes(heads, 0, 1), TN_INTS(config->heads, config->heads + config->key_heads), 0);
}

static tn_value rotate(const Pass *pass, tn_value x, tn_value positions) {
    tn_rotary_options options = {sizeof options, .interleaved = pass->config->interleaved,
                                 .frequencies = pass->frequencies};
    return tn_rotary_embedding_with(x, positions, &options);
}

static tn_value remember(const Pass *pass, tn_value known, tn_value x) {
    return tn_dynamic_update_slice(known, tn_convert(x, tn_dtype_of(known)),
                                   TN_LIST(tn_int(0), pass->start, tn_int(0)));
}

static tn_value self_attention(Pass *pass, tn_value x) {
    tn_value positions = tn_add(tn_arange(TN_I32, 0, tn_dim(x, 0), 1), pass->start), parts = project(pass, x);
    tn_value query = rotate(pass, tn_at(parts, 0), positions);
    tn_value keys = remember(pass, tn_at(pass->cache, 0), rotate(pass, tn_at(parts, 1), positions));
    tn_value values = remember(pass, tn_at(pass->cache, 1), tn_at(parts, 2));
    pass->cache = TN_LIST(keys, values);
    tn_value visible = tn_le(tn_arange(TN_I32, 0, tn_dim(keys, 1), 1), tn_expand_dims(positions, 1));
    tn_value mixed = tn_attention_with(query, keys, values, TN_OPTIONS(tn_attention_options, .mask = visible));
    return linear(pass, "output", tn_flatten(tn_swap_axes(mixed, 0, 1), 1));
}

/* SwiGLU. */
static tn_value feed_forward(const Pass *pass, tn_value x) {
    return linear(pass, "down", tn_mul(tn_silu(linear(pass, "gate", x)), linear(pass, "up", x)));
}

tn_value model_block(tn_value args, void *config) {
    Pass pass = {config, tn_at(args, 0), tn_at(args, 1), tn_at(args, 3), tn_at(args, 4)};
    tn_value x = tn_at(args, 2), kept = tn_at(args, 5);
    x = tn_add(x, self_attention(&pass, norm(&pass, "attention_norm", x)));
    if (tn_kind_of(kept) != TN_KIND_NONE) x = tn_take(x, kept, 0);
    x = tn_add(x, feed_forward(&pass, norm(&pass, "feed_forward_norm", x)));
    return TN_LIST(pass.cache, x);
}

static tn_value take_rows(const tn_value *member, void *rows) { return tn_take(*member, *(tn_value *)rows, 0); }

tn_value model_embed(tn_value args, void *config) {
    (void)config;
    tn_value table = tn_at(args, 0), tokens = tn_at(args, 1);
    return tn_dequantize(tn_map_leaves(1, &table, take_rows, &tokens), TN_F32);
}

tn_value model_logits(const Config *config, tn_value norm, tn_value output, tn_value features) {
    return tn_quantized_matmul(tn_rms_norm(features, norm, config->epsilon), output);
}

static tn_value lengthen(const tn_value *known, void *capacity) {
    return tn_pad_constant(*known, TN_INTS(0, 0, 0), TN_INTS(0, *(int64_t *)capacity - tn_dim(*known, 1), 0), 0);
}

/* A step reads all that the cache holds, so it is kept in 16 bits. */
tn_value model_grow_caches(const Config *config, tn_value caches, int64_t capacity) {
    tn_scope scope = tn_open();
    if (tn_kind_of(caches) == TN_KIND_NONE) {
        tn_value empty = tn_zeros(TN_F16, TN_DIMS(config->key_heads, 0, config->depth));
        caches = TN_LIST();
        for (int layer = 0; layer < config->layers; layer++) caches = tn_append(caches, TN_LIST(empty, empty));
    }
    return tn_close_with(scope, tn_map_leaves(1, &caches, lengthen, &capacity));
}

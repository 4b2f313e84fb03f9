#include "model.h"

#include "language/files.h"

/* One pass through the network. */
typedef struct {
    const Config *config;
    tn_value params;
    tn_value cache; /* none in training */
    tn_value start, positions;
    int layer;
} Pass;

static tn_value parameter(const Pass *pass, const char *part, const char *kind) {
    return tn_get(pass->params, formatted("h.%d.%s.%s", pass->layer, part, kind));
}

static tn_value dense(const Pass *pass, const char *part, tn_value x) {
    return tn_dense(x, parameter(pass, part, "weight"), parameter(pass, part, "bias"));
}

static tn_value layer_norm(const Pass *pass, const char *part, tn_value x) {
    return tn_layer_norm(x, parameter(pass, part, "weight"), parameter(pass, part, "bias"), pass->config->epsilon);
}

/* From [batch, length, width] to [batch, heads, length, depth]. */
static tn_value split_heads(const Pass *pass, tn_value x) {
    return tn_swap_axes(tn_reshape(x, TN_DIMS(tn_dim(x, 0), tn_dim(x, 1), pass->config->heads, -1)), 1, 2);
}

static tn_value attend_through_cache(Pass *pass, tn_value query, tn_value key, tn_value value) {
    tn_value known = tn_at(pass->cache, pass->layer), zero = tn_int(0), corner = TN_LIST(zero, zero, pass->start, zero);
    tn_value keys = tn_dynamic_update_slice(tn_at(known, 0), key, corner);
    tn_value values = tn_dynamic_update_slice(tn_at(known, 1), value, corner);
    pass->cache = tn_set_at(pass->cache, pass->layer, TN_LIST(keys, values));
    tn_value visible = tn_le(tn_arange(TN_I32, 0, tn_dim(keys, 2), 1), tn_expand_dims(pass->positions, 1));
    tn_attention_options options = {sizeof options, .mask = visible};
    return tn_attention_with(query, keys, values, &options);
}

static tn_value self_attention(Pass *pass, tn_value x) {
    tn_value parts = tn_split(dense(pass, "attn.c_attn", x), 3, -1);
    tn_value query = split_heads(pass, tn_at(parts, 0));
    tn_value key = split_heads(pass, tn_at(parts, 1));
    tn_value value = split_heads(pass, tn_at(parts, 2));
    tn_attention_options causal = {sizeof causal, .causal = true};
    tn_value mixed = tn_kind_of(pass->cache) == TN_KIND_NONE ? tn_attention_with(query, key, value, &causal)
                                                             : attend_through_cache(pass, query, key, value);
    return dense(pass, "attn.c_proj", tn_flatten(tn_swap_axes(mixed, 1, 2), 2));
}

static tn_value feed_forward(const Pass *pass, tn_value x) {
    return dense(pass, "mlp.c_proj", tn_gelu_tanh(dense(pass, "mlp.c_fc", x)));
}

/* From tokens [batch, length] to features [batch, length, width]. */
static tn_value features(Pass *pass, tn_value tokens) {
    pass->positions = tn_add(tn_arange(TN_I32, 0, tn_dim(tokens, 1), 1), pass->start);
    tn_value x = tn_add(tn_embedding(tokens, tn_get(pass->params, "wte.weight")),
                        tn_embedding(pass->positions, tn_get(pass->params, "wpe.weight")));
    for (pass->layer = 0; pass->layer < pass->config->layers; pass->layer++) {
        x = tn_add(x, self_attention(pass, layer_norm(pass, "ln_1", x)));
        x = tn_add(x, feed_forward(pass, layer_norm(pass, "ln_2", x)));
    }
    return x;
}

/* The output layer shares its weights with the embedding. */
static tn_value logits_of(const Pass *pass, tn_value x) {
    tn_value params = pass->params;
    x = tn_layer_norm(x, tn_get(params, "ln_f.weight"), tn_get(params, "ln_f.bias"), pass->config->epsilon);
    return tn_einsum("...w,vw->...v", TN_LIST(x, tn_get(params, "wte.weight")));
}

tn_value model_new_cache(const Config *config, int64_t positions) {
    tn_scope scope = tn_open();
    tn_value like = tn_spec(TN_F32, TN_DIMS(1, config->heads, positions, config->width / config->heads));
    tn_value cache = TN_LIST();
    for (int64_t layer = 0; layer < config->layers; layer++) cache = tn_append(cache, TN_LIST(like, like));
    return tn_close_with(scope, tn_zeros_like(cache));
}

tn_value model_next_logits(const Config *config, tn_value params, tn_value *cache, tn_value tokens, tn_value start,
                           tn_value last) {
    Pass pass = {config, params, *cache, start};
    tn_value x = tn_index(features(&pass, tn_expand_dims(tokens, 0)), 0, 0);
    *cache = pass.cache;
    return logits_of(&pass, tn_take(x, last, 0));
}

tn_value model_loss(tn_value args, void *config) {
    Pass pass = {config, tn_at(args, 0), tn_none(), tn_int(0)};
    tn_value tokens = tn_at(args, 1);
    tn_value logits = logits_of(&pass, features(&pass, tn_slice_axis(tokens, 0, -1, 1, 1)));
    return tn_mean(tn_cross_entropy(logits, tn_slice_axis(tokens, 1, TN_END, 1, 1)), TN_ALL_AXES);
}

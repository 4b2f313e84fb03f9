#include "weights.h"

#include <string.h>

#include "language/files.h"

enum { BLOCK = 32 };

typedef struct {
    const Source *source;
    int bits;
    int layer;       /* -1 outside the layers */
    tn_value unread; /* the contents of the file, less what has been read */
} Reader;

static const char *full_name(const Reader *reader, const char *gguf_name, const char *folder_name) {
    bool is_gguf = reader->source->is_gguf;
    const char *name = is_gguf ? gguf_name : folder_name;
    return reader->layer < 0 ? formatted("%s.weight", name)
                             : formatted("%s.%d.%s.weight", is_gguf ? "blk" : "model.layers", reader->layer, name);
}

static tn_value read_tensor(Reader *reader, const char *name, tn_ints dims) {
    const Source *source = reader->source;
    tn_value tensor = tn_checkpoint_read_quantized(source->tensors, name);
    if (tn_check(tensor) != TN_OK) return tensor;
    tn_update(&reader->unread, tn_remove(reader->unread, name));
    tn_value found = tn_get(source->contents, name);
    if (tn_rank(found) != dims.count ||
        memcmp(tn_dims_of(found).at, dims.at, (size_t)dims.count * sizeof *dims.at) != 0)
        return tn_error(formatted("%s: %s is %s, but the configuration calls for %s", source->path, name,
                                  tn_format(found), tn_format(tn_spec(tn_dtype_of(found), dims))));
    tn_dtype dtype = tn_dtype_of(found);
    if (dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16 || dtype == TN_F64) return tensor;
    return tn_error(formatted("%s: %s is %s, which needs scales that this program does not read", source->path, name,
                              tn_format(found)));
}

static tn_value read_norm(Reader *reader, const char *gguf_name, const char *folder_name) {
    tn_value scale =
        read_tensor(reader, full_name(reader, gguf_name, folder_name), TN_DIMS(reader->source->config.width));
    return tn_dequantize(scale, TN_F32);
}

static tn_value read_matrix(Reader *reader, const char *gguf_name, const char *folder_name, int64_t outputs,
                            int64_t inputs) {
    tn_scope scope = tn_open();
    tn_value matrix = read_tensor(reader, full_name(reader, gguf_name, folder_name), TN_DIMS(outputs, inputs));
    /* The matrices outside the layers decide the logits directly, and so keep 8 bits. */
    if (reader->bits && tn_kind_of(matrix) == TN_KIND_TENSOR && inputs % BLOCK == 0)
        matrix = tn_quantize(matrix, reader->layer < 0 ? 8 : reader->bits, BLOCK);
    return tn_close_with(scope, matrix);
}

static bool have_one_type(tn_value first, tn_value second) {
    first = tn_leaves(first), second = tn_leaves(second);
    bool same = tn_length(first) == tn_length(second);
    for (int i = 0; same && i < tn_length(first); i++) {
        tn_value a = tn_at(first, i), b = tn_at(second, i);
        same = tn_dtype_of(a) == tn_dtype_of(b) && tn_rank(a) == tn_rank(b);
        for (int axis = 1; same && axis < tn_rank(a); axis++) same = tn_dim(a, axis) == tn_dim(b, axis);
    }
    return same;
}

static tn_value join_rows(const tn_value *members, void *count) {
    return tn_concatenate(tn_list(*(int *)count, members), 0);
}

/* One large product keeps the threads busier than three small ones. */
static tn_value read_query_key_value(Reader *reader) {
    const Config *config = &reader->source->config;
    int64_t keys = config->key_heads * config->depth;
    tn_value parts[] = {read_matrix(reader, "attn_q", "self_attn.q_proj", config->heads * config->depth, config->width),
                        read_matrix(reader, "attn_k", "self_attn.k_proj", keys, config->width),
                        read_matrix(reader, "attn_v", "self_attn.v_proj", keys, config->width)};
    int alike = 1;
    while (alike < 3 && have_one_type(parts[0], parts[alike])) alike++;
    parts[alike - 1] = tn_map_leaves(alike, parts, join_rows, &alike);
    return tn_list(4 - alike, parts + alike - 1);
}

static tn_value read_layer(Reader *reader) {
    const Config *config = &reader->source->config;
    int64_t width = config->width, inner = config->inner_width, queries = config->heads * config->depth;
    tn_scope scope = tn_open();
    tn_value layer = TN_GROUP({"attention_norm", read_norm(reader, "attn_norm", "input_layernorm")},
                              {"query_key_value", read_query_key_value(reader)},
                              {"output", read_matrix(reader, "attn_output", "self_attn.o_proj", width, queries)},
                              {"feed_forward_norm", read_norm(reader, "ffn_norm", "post_attention_layernorm")},
                              {"gate", read_matrix(reader, "ffn_gate", "mlp.gate_proj", inner, width)},
                              {"up", read_matrix(reader, "ffn_up", "mlp.up_proj", inner, width)},
                              {"down", read_matrix(reader, "ffn_down", "mlp.down_proj", width, inner)});
    return tn_close_with(scope, layer);
}

/* A bias or the like would be left out of the computation without a word. */
static tn_value unless_more_remains(const Reader *reader, tn_value params) {
    for (int i = 0; tn_check(params) == TN_OK && i < tn_length(reader->unread); i++) {
        const char *name = tn_name_at(reader->unread, i);
        if (!strstr(name, "rope_freqs") && !strstr(name, "inv_freq"))
            return tn_error(formatted("%s: Llama has no place for the tensor %s", reader->source->path, name));
    }
    return params;
}

tn_value read_params(const Source *source, int bits) {
    const Config *config = &source->config;
    tn_scope scope = tn_open();
    Reader reader = {source, bits, -1, tn_spec_of(source->contents)};
    tn_value params = TN_GROUP(
        {"frequencies", source_frequencies(source)}, {"norm", read_norm(&reader, "output_norm", "model.norm")},
        {"embedding", read_matrix(&reader, "token_embd", "model.embed_tokens", config->vocabulary, config->width)});
    if (tn_has(source->contents, full_name(&reader, "output", "lm_head")) ||
        json_is_false(json_object_get(source->settings, "tie_word_embeddings")))
        params = tn_set(params, "output", read_matrix(&reader, "output", "lm_head", config->vocabulary, config->width));
    else params = tn_set(params, "output", tn_get(params, "embedding"));
    tn_value layers = TN_LIST();
    for (reader.layer = 0; reader.layer < config->layers && tn_check(TN_LIST(params, layers)) == TN_OK; reader.layer++)
        layers = tn_append(layers, read_layer(&reader));
    return tn_close_with(scope, unless_more_remains(&reader, tn_set(params, "layers", layers)));
}

#include "source.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "language/files.h"

enum { MOST_LAYERS = 1000, MOST_SIZE = 1 << 24 };

/* ---- Settings, which have a name in GGUF and another in config.json ---- */

const char *source_text(const Source *source, const char *key) {
    return tn_has(source->metadata, key) ? tn_static_text_of(tn_get(source->metadata, key)) : NULL;
}

static json_t *scalar_metadata(const Source *source) {
    json_t *settings = json_object();
    for (int i = 0; i < tn_length(source->metadata); i++) {
        const char *text = tn_static_text_of(tn_at(source->metadata, i));
        if (text && *text != '[')
            json_object_set_new(settings, tn_name_at(source->metadata, i), json_loads(text, JSON_DECODE_ANY, NULL));
    }
    return settings;
}

/* `otherwise` is 0 for a size that must be given. */
static bool read_setting(const Source *source, const char *gguf_name, const char *json_name, int64_t otherwise,
                         int64_t *size) {
    const char *name = source->is_gguf ? formatted("llama.%s", gguf_name) : json_name;
    json_t *given = json_object_get(source->settings, name);
    *size = otherwise;
    if (otherwise && (!given || json_is_null(given))) return true;
    return read_size(source->settings_path, source->settings, name,
                     size == &source->config.layers ? MOST_LAYERS : MOST_SIZE, size);
}

static double number_or(const json_t *object, const char *name, double otherwise) {
    json_t *given = json_object_get(object, name);
    return given && !json_is_null(given) ? json_number_value(given) : otherwise;
}

static tn_status read_config(Source *source) {
    static const char table[] = "token_embd.weight";
    Config *config = &source->config;
    int64_t rows = tn_has(source->contents, table) ? tn_dim(tn_get(source->contents, table), 0) : 0, rotated, window;
    if (!read_setting(source, "block_count", "num_hidden_layers", 0, &config->layers) ||
        !read_setting(source, "embedding_length", "hidden_size", 0, &config->width) ||
        !read_setting(source, "feed_forward_length", "intermediate_size", 0, &config->inner_width) ||
        !read_setting(source, "context_length", "max_position_embeddings", 0, &config->context) ||
        !read_setting(source, "vocab_size", "vocab_size", rows > 0 && rows <= MOST_SIZE ? rows : 0,
                      &config->vocabulary) ||
        !read_setting(source, "attention.head_count", "num_attention_heads", 0, &config->heads) ||
        !read_setting(source, "attention.head_count_kv", "num_key_value_heads", config->heads, &config->key_heads) ||
        !read_setting(source, "attention.key_length", "head_dim", config->width / config->heads, &config->depth) ||
        !read_setting(source, "rope.dimension_count", "head_dim", config->depth, &rotated) ||
        !read_setting(source, "attention.sliding_window", "sliding_window", config->context, &window))
        return TN_ERROR_USER;
    if (window < config->context) config->context = window; /* up to there, a sliding window hides nothing */
    config->interleaved = source->is_gguf;
    config->epsilon =
        number_or(source->settings, source->is_gguf ? "llama.attention.layer_norm_rms_epsilon" : "rms_norm_eps", 1e-6);
    const char *path = source->settings_path;
    if (config->heads % config->key_heads)
        return FAIL("%s: the heads of the keys must divide those of the queries", path);
    if (config->depth % 2 || rotated != config->depth || number_or(source->settings, "partial_rotary_factor", 1) != 1)
        return FAIL("%s: all features of a head must rotate, in pairs", path);
    return config->epsilon > 0 ? TN_OK : FAIL("%s: the epsilon of the norms must be a positive number", path);
}

static tn_status check_architecture(const Source *source) {
    const char *name = source->is_gguf ? source_text(source, "general.architecture")
                                       : json_string_value(json_object_get(source->settings, "model_type"));
    const char *activation = json_string_value(json_object_get(source->settings, "hidden_act"));
    if (!name || (strcmp(name, "llama") != 0 && strcmp(name, "mistral") != 0))
        return FAIL("%s: the architecture is %s, and this program runs only llama", source->settings_path,
                    name ? name : "not named");
    if (activation && strcmp(activation, "silu") != 0)
        return FAIL("%s: the activation is %s, not silu", source->settings_path, activation);
    return TN_OK;
}

static tn_status open_tensors(Source *source) {
    source->tensors = tn_checkpoint_open(source->path, source->is_gguf ? TN_FILE_GGUF : TN_FILE_BY_NAME);
    source->contents = tn_checkpoint_contents(source->tensors);
    source->metadata = tn_checkpoint_metadata(source->tensors);
    return tn_check(TN_LIST(source->contents, source->metadata));
}

tn_status source_open(Source *source, const char *path) {
    struct stat facts;
    *source = (Source){path, .is_gguf = stat(path, &facts) != 0 || !S_ISDIR(facts.st_mode)};
    source->settings_path = source->is_gguf ? path : formatted("%s/config.json", path);
    if (!source->is_gguf && !(source->settings = read_json_object(source->settings_path))) return TN_ERROR_USER;
    tn_status status = open_tensors(source);
    if (status == TN_OK && source->is_gguf) source->settings = scalar_metadata(source);
    if (status == TN_OK) status = check_architecture(source);
    return status == TN_OK ? read_config(source) : status;
}

void source_close(Source *source) { json_decref(source->settings); }

/* ---- Rotary frequencies ---- */

static tn_value geometric_frequencies(const Source *source, double base) {
    if (!(base > 0)) return tn_error(formatted("%s: the rotary base must be a positive number", source->settings_path));
    int64_t depth = source->config.depth;
    return tn_pow(tn_scalar(base), tn_div(tn_arange(TN_F64, 0, depth, 2), tn_int(-depth)));
}

/* Llama 3.1 slows the pairs that made few turns within its first context, and leaves those that made many. */
static tn_value slow_long_waves(tn_value frequencies, const json_t *rope) {
    double few = number_or(rope, "low_freq_factor", 1), many = number_or(rope, "high_freq_factor", 4);
    tn_value turns =
        tn_mul(frequencies, tn_scalar(number_or(rope, "original_max_position_embeddings", 8192) / (2 * M_PI)));
    tn_value kept = tn_clamp(tn_div(tn_sub(turns, tn_scalar(few)), tn_scalar(many - few)), tn_int(0), tn_int(1));
    tn_value slowed = tn_div(frequencies, tn_scalar(number_or(rope, "factor", 8)));
    return tn_add(slowed, tn_mul(kept, tn_sub(frequencies, slowed)));
}

static tn_value scaled(const Source *source, tn_value frequencies, const char *scaling, double factor) {
    if (!scaling || strcmp(scaling, "default") == 0 || strcmp(scaling, "none") == 0) return frequencies;
    if (strcmp(scaling, "linear") == 0 && factor > 0) return tn_div(frequencies, tn_scalar(factor));
    return tn_error(formatted("%s: rotary scaling by \"%s\" with a factor of %g is not supported",
                              source->settings_path, scaling, factor));
}

static tn_value gguf_frequencies(const Source *source) {
    tn_value frequencies = geometric_frequencies(source, number_or(source->settings, "llama.rope.freq_base", 1e4));
    if (tn_has(source->contents, "rope_freqs.weight"))
        frequencies = tn_div(frequencies, tn_checkpoint_read(source->tensors, "rope_freqs.weight"));
    const char *scaling = source_text(source, "llama.rope.scaling.type");
    double factor = number_or(source->settings, "llama.rope.scale_linear", 1);
    return scaled(source, frequencies, scaling ? scaling : "linear",
                  number_or(source->settings, "llama.rope.scaling.factor", factor));
}

static tn_value folder_frequencies(const Source *source) {
    json_t *rope = json_object_get(source->settings, "rope_parameters");
    if (!json_is_object(rope)) rope = json_object_get(source->settings, "rope_scaling");
    double base = number_or(rope, "rope_theta", number_or(source->settings, "rope_theta", 1e4));
    const char *scaling =
        json_string_value(json_object_get(rope, json_object_get(rope, "type") ? "type" : "rope_type"));
    tn_value frequencies = geometric_frequencies(source, base);
    if (scaling && strcmp(scaling, "llama3") == 0) return slow_long_waves(frequencies, rope);
    return scaled(source, frequencies, scaling, number_or(rope, "factor", 1));
}

tn_value source_frequencies(const Source *source) {
    return tn_convert(source->is_gguf ? gguf_frequencies(source) : folder_frequencies(source), TN_F32);
}

#include "folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "language/files.h"

enum { MOST_LAYERS = 1000, MOST_SIZE = 1 << 24 };

/* Other models that call themselves GPT-2 differ in these settings. */
static const char required_settings[] =
    "{\"model_type\": \"gpt2\", \"activation_function\": \"gelu_new\", \"tie_word_embeddings\": true,"
    " \"scale_attn_weights\": true, \"scale_attn_by_inverse_layer_idx\": false, \"add_cross_attention\": false}";

static tn_status check_variant(const char *path, json_t *json) {
    json_t *required = json_loads(required_settings, 0, NULL), *value;
    tn_status status = required ? TN_OK : FAIL("out of memory");
    const char *name;
    json_object_foreach(required, name, value) {
        json_t *given = json_object_get(json, name);
        if (status == TN_OK && given && !json_equal(given, value))
            status = FAIL("%s: \"%s\" is not as in GPT-2, the only model that this program runs", path, name);
    }
    json_decref(required);
    return status;
}

static tn_status read_settings(const char *path, json_t *json, Config *config) {
    if (!read_size(path, json, "n_layer", MOST_LAYERS, &config->layers) ||
        !read_size(path, json, "n_head", MOST_SIZE, &config->heads) ||
        !read_size(path, json, "n_embd", MOST_SIZE, &config->width) ||
        !read_size(path, json, "n_positions", MOST_SIZE, &config->context) ||
        !read_size(path, json, "vocab_size", MOST_SIZE, &config->vocabulary))
        return TN_ERROR_USER;
    if (config->width % config->heads) return FAIL("%s: \"n_head\" must divide \"n_embd\"", path);
    json_t *inner = json_object_get(json, "n_inner"), *end = json_object_get(json, "eos_token_id");
    json_t *epsilon = json_object_get(json, "layer_norm_epsilon");
    config->inner_width = json_is_integer(inner) ? json_integer_value(inner) : 4 * config->width;
    config->end_token = json_is_integer(end) ? json_integer_value(end) : -1;
    config->epsilon = epsilon ? json_number_value(epsilon) : 1e-5;
    return config->epsilon > 0 ? TN_OK : FAIL("%s: \"layer_norm_epsilon\" must be a positive number", path);
}

tn_status folder_read_config(const char *folder, Config *config) {
    const char *path = formatted("%s/config.json", folder);
    json_t *json = read_json_object(path);
    tn_status status = json ? check_variant(path, json) : TN_ERROR_USER;
    if (status == TN_OK) status = read_settings(path, json, config);
    json_decref(json);
    return status;
}

static tn_status read_vocabulary(Tokenizer *tokenizer, const char *path) {
    static const char end_of_text[] = "<|endoftext|>";
    json_t *ids = read_json_object(path), *end = json_object_get(ids, end_of_text);
    tn_status status = ids ? tokenizer_add_vocabulary(tokenizer, path, ids) : TN_ERROR_USER;
    if (status == TN_OK && end) status = tokenizer_add_special(tokenizer, path, end_of_text, json_integer_value(end));
    json_decref(ids);
    return status;
}

static tn_status read_merges(Tokenizer *tokenizer, const char *path) {
    tn_value text = read_text(path);
    tn_status status = tn_check(text);
    if (status != TN_OK) return status;
    char *lines = strdup(tn_static_text_of(text)), *rest = lines;
    if (!lines) return FAIL("out of memory");
    for (int number = 1; status == TN_OK && rest; number++) {
        char *line = strsep(&rest, "\n");
        if (!line[strspn(line, " \t")] || (number == 1 && strncmp(line, "#version", strlen("#version")) == 0)) continue;
        if (tokenizer_add_merge_line(tokenizer, line) != TN_OK)
            status = FAIL("%s, line %d: %s", path, number, tn_last_error());
    }
    free(lines);
    return status == TN_OK ? tokenizer_finish(tokenizer, path) : status;
}

Tokenizer *folder_read_tokenizer(const char *folder, int64_t vocabulary) {
    Tokenizer *tokenizer = tokenizer_new((Scheme){.pattern = gpt2_words}, vocabulary);
    if (tokenizer && read_vocabulary(tokenizer, formatted("%s/vocab.json", folder)) == TN_OK &&
        read_merges(tokenizer, formatted("%s/merges.txt", folder)) == TN_OK)
        return tokenizer;
    tokenizer_free(tokenizer);
    return NULL;
}

typedef struct {
    const char *path;
    tn_checkpoint file;
    tn_value contents, params;
} Reader;

static void read_tensor(Reader *reader, const char *name, tn_ints dims) {
    if (tn_check(reader->params) != TN_OK) return;
    const char *prefixed = formatted("transformer.%s", name);
    tn_value tensor = tn_checkpoint_read(reader->file, tn_has(reader->contents, prefixed) ? prefixed : name);
    tn_ints found = tn_dims_of(tensor);
    bool fits = found.count == dims.count && memcmp(found.at, dims.at, (size_t)dims.count * sizeof *dims.at) == 0;
    if (!fits && tn_check(tensor) == TN_OK)
        tensor = tn_error(formatted("%s: %s is %s, but config.json calls for %s", reader->path, name,
                                    tn_format(tn_spec(TN_F32, found)), tn_format(tn_spec(TN_F32, dims))));
    reader->params = tn_set(reader->params, name, tn_convert(tensor, TN_F32));
}

static void read_weight_and_bias(Reader *reader, const char *part, tn_ints dims) {
    read_tensor(reader, formatted("%s.weight", part), dims);
    read_tensor(reader, formatted("%s.bias", part), TN_DIMS(dims.at[dims.count - 1]));
}

tn_value folder_read_params(const char *folder, const Config *config) {
    tn_scope scope = tn_open();
    Reader reader = {formatted("%s/model.safetensors", folder)};
    reader.file = tn_checkpoint_open(reader.path, TN_FILE_SAFETENSORS);
    reader.contents = tn_checkpoint_contents(reader.file);
    reader.params = tn_check(reader.contents) == TN_OK ? TN_GROUP() : reader.contents;
    int64_t width = config->width, inner = config->inner_width;
    read_tensor(&reader, "wte.weight", TN_DIMS(config->vocabulary, width));
    read_tensor(&reader, "wpe.weight", TN_DIMS(config->context, width));
    for (int layer = 0; layer < config->layers; layer++) {
        read_weight_and_bias(&reader, formatted("h.%d.ln_1", layer), TN_DIMS(width));
        read_weight_and_bias(&reader, formatted("h.%d.attn.c_attn", layer), TN_DIMS(width, 3 * width));
        read_weight_and_bias(&reader, formatted("h.%d.attn.c_proj", layer), TN_DIMS(width, width));
        read_weight_and_bias(&reader, formatted("h.%d.ln_2", layer), TN_DIMS(width));
        read_weight_and_bias(&reader, formatted("h.%d.mlp.c_fc", layer), TN_DIMS(width, inner));
        read_weight_and_bias(&reader, formatted("h.%d.mlp.c_proj", layer), TN_DIMS(inner, width));
    }
    read_weight_and_bias(&reader, "ln_f", TN_DIMS(width));
    return tn_close_with(scope, reader.params);
}

tn_status folder_make(const char *folder) {
    const char *inside = formatted("%s/.", folder);
    if ((mkdir(folder, 0777) == 0 || errno == EEXIST) && access(inside, W_OK) == 0) return TN_OK;
    return FAIL("cannot write into %s: %s", folder, strerror(errno));
}

tn_status folder_save(const char *folder, const char *original, tn_value params) {
    /* The transformers library looks for this mark. */
    tn_save_options options = {sizeof options, .metadata = TN_GROUP({"format", tn_static_text("pt")})};
    tn_status status = tn_save_with(formatted("%s/model.safetensors", folder), params, &options);
    for (const char *const *name = (const char *[]){"config.json", "vocab.json", "merges.txt", NULL}; *name; name++)
        if (status == TN_OK) status = copy_text(original, folder, *name);
    return status;
}

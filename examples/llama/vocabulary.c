#include "vocabulary.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "language/files.h"

void vocabulary_add_end(Vocabulary *vocabulary, int32_t token) {
    if (vocabulary->end_count < MOST_ENDS) vocabulary->ends[vocabulary->end_count++] = token;
}

bool vocabulary_ends_at(const Vocabulary *vocabulary, int32_t token) {
    for (int i = 0; i < vocabulary->end_count; i++)
        if (vocabulary->ends[i] == token) return true;
    return false;
}

static int32_t token_of(const Source *source, const json_t *id) {
    bool is_known = json_is_integer(id) && (uint64_t)json_integer_value(id) < (uint64_t)source->config.vocabulary;
    return is_known ? (int32_t)json_integer_value(id) : NO_TOKEN;
}

/* `ids` is one id, a list of them, or NULL. */
static void add_ends(Vocabulary *vocabulary, const Source *source, const json_t *ids) {
    if (json_is_integer(ids)) vocabulary_add_end(vocabulary, token_of(source, ids));
    for (size_t i = 0; i < json_array_size(ids); i++)
        vocabulary_add_end(vocabulary, token_of(source, json_array_get(ids, i)));
}

static const char *text_or_empty(const json_t *json) { return json_is_string(json) ? json_string_value(json) : ""; }

static bool has_text(const json_t *object, const char *name, const char *text) {
    return strcmp(text_or_empty(json_object_get(object, name)), text) == 0;
}

/* Each merge is a line or a pair. */
static tn_status add_merges(Tokenizer *tokenizer, const char *path, const json_t *merges) {
    for (size_t i = 0; i < json_array_size(merges); i++) {
        const json_t *merge = json_array_get(merges, i);
        tn_status status = json_is_string(merge)
                               ? tokenizer_add_merge_line(tokenizer, json_string_value(merge))
                               : tokenizer_add_merge(tokenizer, text_or_empty(json_array_get(merge, 0)),
                                                     text_or_empty(json_array_get(merge, 1)));
        if (status != TN_OK) return FAIL("%s: merge %zu: %s", path, i, tn_last_error());
    }
    return TN_OK;
}

/* ---- From a GGUF file's metadata ---- */

enum { NORMAL_TOKEN = 1, UNKNOWN_TOKEN, CONTROL_TOKEN, USER_TOKEN };

static json_t *gguf_setting(const Source *source, const char *name) {
    return json_object_get(source->settings, formatted("tokenizer.ggml.%s", name));
}

static json_t *gguf_array(const Source *source, const char *name) {
    const char *text = source_text(source, formatted("tokenizer.ggml.%s", name));
    return text ? json_loads(text, JSON_ALLOW_NUL, NULL) : NULL;
}

static tn_status gguf_scheme(const Source *source, Scheme *scheme) {
    static const struct {
        const char *name, *pattern;
    } known[] = {{"gpt-2", gpt2_words},       {"smollm", single_digit_words}, {"starcoder", single_digit_words},
                 {"llama-bpe", llama3_words}, {"llama3", llama3_words},       {"llama-v3", llama3_words}};
    const char *model = source_text(source, "tokenizer.ggml.model"), *words = source_text(source, "tokenizer.ggml.pre");
    if (!model) return FAIL("%s has no tokenizer", source->path);
    if (strcmp(model, "llama") == 0) {
        bool adds_space = !json_is_false(gguf_setting(source, "add_space_prefix"));
        *scheme = (Scheme){sentencepiece_words, true, .space = adds_space ? SPACE_ALWAYS : SPACE_NEVER};
        return TN_OK;
    }
    for (size_t i = 0; strcmp(model, "gpt2") == 0 && i < sizeof known / sizeof *known; i++) {
        if (strcmp(words ? words : "gpt-2", known[i].name) != 0) continue;
        *scheme = (Scheme){known[i].pattern, .keeps_words = known[i].pattern == llama3_words, .may_lack_bytes = true};
        return TN_OK;
    }
    return FAIL("%s: the tokenizer %s (%s) is not supported", source->path, model, words ? words : "default");
}

static tn_status add_tokens(Tokenizer *tokenizer, const char *path, const json_t *tokens, const json_t *types) {
    json_t *ids = json_object();
    tn_status status = json_array_size(tokens) ? TN_OK : FAIL("%s: its tokenizer has no tokens", path);
    for (size_t id = 0; status == TN_OK && id < json_array_size(tokens); id++) {
        const json_t *token = json_array_get(tokens, id);
        json_int_t type = json_integer_value(json_array_get(types, id));
        if (!json_string_length(token) || strlen(json_string_value(token)) < json_string_length(token)) continue;
        if (type >= UNKNOWN_TOKEN && type <= USER_TOKEN)
            status = tokenizer_add_special(tokenizer, path, json_string_value(token), (int64_t)id);
        if (json_object_set_new(ids, json_string_value(token), json_integer((json_int_t)id)))
            status = FAIL("out of memory");
    }
    if (status == TN_OK) status = tokenizer_add_vocabulary(tokenizer, path, ids);
    json_decref(ids);
    return status;
}

typedef struct {
    double score;
    size_t id;
} Scored;

static int by_falling_score(const void *first, const void *second) {
    const Scored *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score) - (a->score > b->score) : (a->id > b->id) - (a->id < b->id);
}

/* SentencePiece lists no merges: the neighbours that make the token with the highest score go first. */
static tn_status add_merges_by_score(Tokenizer *tokenizer, const json_t *tokens, const json_t *types,
                                     const json_t *scores) {
    size_t count = json_array_size(tokens);
    Scored *order = calloc(count, sizeof *order);
    if (!order) return FAIL("out of memory");
    for (size_t id = 0; id < count; id++) order[id] = (Scored){json_number_value(json_array_get(scores, id)), id};
    qsort(order, count, sizeof *order, by_falling_score);
    tn_status status = TN_OK;
    for (size_t i = 0, rank = 0; status == TN_OK && i < count; i++) {
        rank += i && order[i].score != order[i - 1].score;
        if (json_integer_value(json_array_get(types, order[i].id)) <= NORMAL_TOKEN)
            status =
                tokenizer_add_merges_into(tokenizer, text_or_empty(json_array_get(tokens, order[i].id)), (int32_t)rank);
    }
    free(order);
    return status;
}

static tn_status read_from_gguf(Vocabulary *vocabulary, const Source *source) {
    Scheme scheme = {0};
    if (gguf_scheme(source, &scheme) != TN_OK) return TN_ERROR_USER;
    Tokenizer *tokenizer = vocabulary->tokenizer = tokenizer_new(scheme, source->config.vocabulary);
    if (!tokenizer) return TN_ERROR_USER;
    json_t *tokens = gguf_array(source, "tokens"), *types = gguf_array(source, "token_type");
    json_t *order = gguf_array(source, scheme.is_sentencepiece ? "scores" : "merges");
    tn_status status = add_tokens(tokenizer, source->path, tokens, types);
    if (status == TN_OK)
        status = scheme.is_sentencepiece ? add_merges_by_score(tokenizer, tokens, types, order)
                                         : add_merges(tokenizer, source->path, order);
    json_decref(tokens);
    json_decref(types);
    json_decref(order);

    const json_t *adds_start = gguf_setting(source, "add_bos_token");
    if (adds_start ? json_is_true(adds_start) : scheme.is_sentencepiece || scheme.pattern == llama3_words)
        vocabulary->start = token_of(source, gguf_setting(source, "bos_token_id"));
    add_ends(vocabulary, source, gguf_setting(source, "eos_token_id"));
    add_ends(vocabulary, source, gguf_setting(source, "eot_token_id"));
    vocabulary->chat_template = source_text(source, "tokenizer.chat_template");
    return status == TN_OK ? tokenizer_finish(tokenizer, source->path) : status;
}

/* ---- From a folder's tokenizer.json ---- */

/* Each stage of a tokenizer is missing, one step, or a sequence of steps under `name`. NULL past the last. */
static const json_t *step_at(const json_t *stage, const char *name, size_t index) {
    const json_t *steps = json_object_get(stage, name);
    return steps ? json_array_get(steps, index) : !index && json_is_object(stage) ? stage : NULL;
}

/* Adjusts the scheme for a step that normalises or cuts text. False for a step that this program cannot follow. */
static bool follow_step(Scheme *scheme, const json_t *step) {
    if (scheme->is_sentencepiece) {
        if (has_text(step, "type", "Prepend") || has_text(step, "prepend_scheme", "always"))
            scheme->space = SPACE_ALWAYS;
        if (has_text(step, "prepend_scheme", "first")) scheme->space = SPACE_AT_START;
        return has_text(step, "type", "Prepend") || has_text(step, "type", "Metaspace") ||
               (has_text(step, "type", "Replace") && has_text(json_object_get(step, "pattern"), "String", " "));
    }
    if (has_text(step, "type", "ByteLevel")) {
        bool cuts = !json_is_false(json_object_get(step, "use_regex"));
        if (cuts && !scheme->pattern) scheme->pattern = gpt2_words;
        return !json_is_true(json_object_get(step, "add_prefix_space")) &&
               cuts == (scheme->pattern == gpt2_words || scheme->pattern == single_digit_words);
    }
    if (scheme->pattern) return false;
    if (has_text(step, "type", "Digits") && json_is_true(json_object_get(step, "individual_digits")))
        scheme->pattern = single_digit_words;
    if (has_text(step, "type", "Split") && has_text(step, "behavior", "Isolated"))
        scheme->pattern = json_string_value(json_object_get(json_object_get(step, "pattern"), "Regex"));
    return scheme->pattern != NULL;
}

static tn_status folder_scheme(const char *path, const json_t *json, Scheme *scheme) {
    static const char *const stages[][2] = {{"normalizer", "normalizers"}, {"pre_tokenizer", "pretokenizers"}};
    const json_t *model = json_object_get(json, "model"), *step;
    if (json_is_true(json_object_get(model, "byte_fallback"))) *scheme = (Scheme){sentencepiece_words, true};
    else
        *scheme =
            (Scheme){.keeps_words = json_is_true(json_object_get(model, "ignore_merges")), .may_lack_bytes = true};
    for (int i = 0; i < 2; i++)
        for (size_t index = 0; (step = step_at(json_object_get(json, stages[i][0]), stages[i][1], index)); index++)
            if (!follow_step(scheme, step))
                return FAIL("%s: this use of the %s %s is not supported", path, stages[i][0],
                            text_or_empty(json_object_get(step, "type")));
    if (scheme->pattern && json_is_array(json_object_get(model, "merges"))) return TN_OK;
    return FAIL("%s: expected byte-pair encoding, of bytes or as in SentencePiece", path);
}

static int32_t start_token(const Tokenizer *tokenizer, const json_t *json) {
    const json_t *step;
    for (size_t index = 0; (step = step_at(json_object_get(json, "post_processor"), "processors", index)); index++) {
        const json_t *first = json_object_get(json_array_get(json_object_get(step, "single"), 0), "SpecialToken");
        if (first) return tokenizer_special(tokenizer, text_or_empty(json_object_get(first, "id")));
    }
    return NO_TOKEN;
}

static tn_status read_tokenizer(Vocabulary *vocabulary, const Source *source, const char *path, const json_t *json) {
    Scheme scheme;
    if (folder_scheme(path, json, &scheme) != TN_OK) return TN_ERROR_USER;
    Tokenizer *tokenizer = vocabulary->tokenizer = tokenizer_new(scheme, source->config.vocabulary);
    if (!tokenizer) return TN_ERROR_USER;
    const json_t *model = json_object_get(json, "model"), *added = json_object_get(json, "added_tokens");
    tn_status status = tokenizer_add_vocabulary(tokenizer, path, json_object_get(model, "vocab"));
    for (size_t i = 0; status == TN_OK && i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        status = tokenizer_add_special(tokenizer, path, json_string_value(json_object_get(token, "content")),
                                       token_of(source, json_object_get(token, "id")));
    }
    if (status == TN_OK) status = add_merges(tokenizer, path, json_object_get(model, "merges"));
    vocabulary->start = start_token(tokenizer, json);
    return status == TN_OK ? tokenizer_finish(tokenizer, path) : status;
}

/* An empty object stands for a file that is not there. */
static json_t *read_optional(const Source *source, const char *name) {
    const char *path = formatted("%s/%s", source->path, name);
    return access(path, F_OK) == 0 ? read_json_object(path) : json_object();
}

static tn_status read_chat_template(Vocabulary *vocabulary, const Source *source) {
    const char *path = formatted("%s/chat_template.jinja", source->path);
    json_t *settings = read_optional(source, "tokenizer_config.json");
    if (!settings) return TN_ERROR_USER;
    const json_t *given = json_object_get(settings, "chat_template");
    if (json_is_array(given)) given = json_object_get(json_array_get(given, 0), "template");
    tn_value text = access(path, F_OK) == 0 ? read_text(path)
                    : json_is_string(given) ? tn_static_text(json_string_value(given))
                                            : tn_none();
    json_decref(settings);
    vocabulary->chat_template = tn_static_text_of(text);
    return tn_check(text);
}

static tn_status read_from_folder(Vocabulary *vocabulary, const Source *source) {
    const char *path = formatted("%s/tokenizer.json", source->path);
    json_t *json = read_json_object(path), *generation = json ? read_optional(source, "generation_config.json") : NULL;
    tn_status status = generation ? read_tokenizer(vocabulary, source, path, json) : TN_ERROR_USER;
    add_ends(vocabulary, source, json_object_get(source->settings, "eos_token_id"));
    add_ends(vocabulary, source, json_object_get(generation, "eos_token_id"));
    json_decref(json);
    json_decref(generation);
    return status == TN_OK ? read_chat_template(vocabulary, source) : status;
}

tn_status vocabulary_read(Vocabulary *vocabulary, const Source *source) {
    *vocabulary = (Vocabulary){.start = NO_TOKEN};
    return source->is_gguf ? read_from_gguf(vocabulary, source) : read_from_folder(vocabulary, source);
}

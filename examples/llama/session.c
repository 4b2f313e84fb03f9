/* The layers are alike, so one compiled block serves them all. Compiling the whole network as one function would run no
 * faster, and take as many times the time and the memory as there are layers. */
#include "session.h"

#include <string.h>

/* A prompt is read in chunks, which bounds the workspace. Lengths are rounded up, which bounds the compilations. */
enum { CHUNK = 256, CHUNK_MULTIPLE = 16, CACHE_MULTIPLE = 64 };

/* A block replaces its cache, so it may write the new one in place. */
static const int64_t first_argument[] = {0};
static const tn_jit_options donating = {sizeof donating, .donate = {1, first_argument}};

static int64_t round_up(int64_t count, int64_t multiple) { return (count + multiple - 1) / multiple * multiple; }
static int64_t at_most(int64_t count, int64_t limit) { return count < limit ? count : limit; }
static int64_t padded_length(int64_t count) { return count == 1 ? 1 : round_up(count, CHUNK_MULTIPLE); }
static tn_value i32(int64_t number) { return tn_tensor(TN_I32, TN_DIMS(), &(int32_t){(int32_t)number}); }

/* From (norm, output, features [1, width], key, position) to (next token, logits). */
static tn_value choose(tn_value args, void *data) {
    const Session *session = data;
    tn_value logits = model_logits(&session->config, tn_at(args, 0), tn_at(args, 1), tn_index(tn_at(args, 2), 0, 0));
    return TN_LIST(choose_token(&session->sampling, logits, tn_key_fold_in(tn_at(args, 3), tn_at(args, 4))), logits);
}

void session_start(Session *session, const Config *config, const Sampling *sampling, tn_value params) {
    *session = (Session){.config = *config,
                         .sampling = *sampling,
                         .embed = tn_jit(tn_fn(model_embed, &session->config), NULL),
                         .block = tn_jit(tn_fn(model_block, &session->config), &donating),
                         .choose = tn_jit(tn_fn(choose, session), NULL),
                         .params = params,
                         .caches = model_grow_caches(config, tn_none(), 0),
                         .key = tn_key((uint64_t)sampling->seed),
                         .logits = tn_int(0)};
}

tn_status session_reserve(Session *session, int64_t length) {
    if (length <= session->capacity) return TN_OK;
    int64_t doubled = at_most(2 * session->capacity, session->config.context);
    session->capacity = round_up(length > doubled ? length : doubled, CACHE_MULTIPLE);
    tn_scope scope = tn_open();
    tn_status status =
        tn_update(&session->caches, model_grow_caches(&session->config, session->caches, session->capacity));
    tn_close(scope);
    return status;
}

/* Gives the last token's features. The padding after it goes into the caches too, where later tokens overwrite it. */
static tn_value read_chunk(Session *session, const int32_t *tokens, int64_t count) {
    int32_t padded[CHUNK] = {0}, last = (int32_t)count - 1;
    memcpy(padded, tokens, (size_t)count * sizeof *tokens);
    tn_value params = session->params, layers = tn_get(params, "layers"), frequencies = tn_get(params, "frequencies");
    tn_value start = i32(session->length), caches = TN_LIST();
    tn_value x = tn_call(
        session->embed, TN_LIST(tn_get(params, "embedding"), tn_tensor(TN_I32, TN_DIMS(padded_length(count)), padded)));
    for (int layer = 0; layer < session->config.layers; layer++) {
        tn_scope scope = tn_open();
        tn_value kept = last && layer == session->config.layers - 1 ? tn_tensor(TN_I32, TN_DIMS(1), &last) : tn_none();
        tn_value result = tn_call(
            session->block, TN_LIST(tn_at(session->caches, layer), tn_at(layers, layer), x, start, frequencies, kept));
        if (tn_update(&x, tn_at(result, 1)) != TN_OK ||
            tn_update(&caches, tn_append(caches, tn_at(result, 0))) != TN_OK)
            return tn_close_with(scope, tn_error(tn_last_error()));
        tn_close(scope);
    }
    session->length += count;
    return tn_update(&session->caches, caches) == TN_OK ? x : tn_error(tn_last_error());
}

tn_status session_read(Session *session, const int32_t *tokens, int64_t count, int32_t *next) {
    tn_status status = session_reserve(session, session->length + padded_length(count));
    tn_scope scope = tn_open();
    tn_value params = session->params, x = tn_int(0);
    for (int64_t done = 0; status == TN_OK && done < count; done += CHUNK)
        status = tn_check(x = read_chunk(session, tokens + done, at_most(count - done, CHUNK)));
    if (status == TN_OK) {
        tn_value result = tn_call(session->choose, TN_LIST(tn_get(params, "norm"), tn_get(params, "output"), x,
                                                           session->key, i32(session->length)));
        status = tn_read(tn_at(result, 0), TN_I32, next, 1);
        if (status == TN_OK) status = tn_update(&session->logits, tn_at(result, 1));
    }
    tn_close(scope);
    return status;
}

tn_value session_explain(Session *session, int64_t count, const char *stage) {
    tn_value params = session->params;
    tn_value x = tn_ones(TN_F32, TN_DIMS(padded_length(at_most(count, CHUNK)), session->config.width));
    tn_value args = TN_LIST(tn_at(session->caches, 0), tn_at(tn_get(params, "layers"), 0), x, i32(0),
                            tn_get(params, "frequencies"), tn_none());
    return tn_explain(tn_fn(model_block, &session->config), args, stage, &donating);
}

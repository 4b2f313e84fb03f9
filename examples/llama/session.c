#include "session.h"

#include <string.h>

/* A prompt is read in chunks, which bounds the workspace. Lengths are rounded up, which bounds the compilations. */
enum { CHUNK = 256, CHUNK_MULTIPLE = 16, CACHE_MULTIPLE = 64 };

/* The step replaces the cache, so it may write the new one in place. */
static const tn_jit_options donating = {sizeof donating, .donate = {1, (const int64_t[]){0}}};

static int64_t round_up(int64_t count, int64_t multiple) { return (count + multiple - 1) / multiple * multiple; }

/* From (cache, params, tokens, start, last, key) to (cache, next token, logits). */
static tn_value step(tn_value args, void *data) {
    const Session *session = data;
    tn_value cache = tn_at(args, 0), start = tn_at(args, 3), last = tn_at(args, 4);
    tn_value logits = model_next_logits(&session->config, tn_at(args, 1), &cache, tn_at(args, 2), start, last);
    tn_value token = choose_token(&session->sampling, logits, tn_key_fold_in(tn_at(args, 5), tn_add(start, last)));
    return TN_LIST(cache, token, logits);
}

static tn_value i32(int64_t number) { return tn_tensor(TN_I32, TN_DIMS(), &(int32_t){(int32_t)number}); }

static tn_value step_arguments(Session *session, const int32_t *tokens, int64_t count) {
    int32_t padded[CHUNK] = {0};
    int64_t length = count == 1 ? 1 : round_up(count, CHUNK_MULTIPLE);
    if (tokens) memcpy(padded, tokens, (size_t)count * sizeof *tokens);
    if (session_reserve(session, session->length + length) != TN_OK) return tn_error(tn_last_error());
    return TN_LIST(session->cache, session->params, tn_tensor(TN_I32, TN_DIMS(length), padded), i32(session->length),
                   i32(count - 1), session->key);
}

void session_start(Session *session, const Config *config, const Sampling *sampling, tn_value params) {
    *session = (Session){*config,
                         *sampling,
                         tn_jit(tn_fn(step, session), &donating),
                         params,
                         model_grow_cache(config, tn_none(), 0),
                         tn_key((uint64_t)sampling->seed),
                         tn_int(0)};
}

tn_status session_reserve(Session *session, int64_t length) {
    if (length <= session->capacity) return TN_OK;
    int64_t doubled = 2 * session->capacity < session->config.context ? 2 * session->capacity : session->config.context;
    session->capacity = round_up(length > doubled ? length : doubled, CACHE_MULTIPLE);
    tn_scope scope = tn_open();
    tn_status status =
        tn_update(&session->cache, model_grow_cache(&session->config, session->cache, session->capacity));
    tn_close(scope);
    return status;
}

tn_status session_read(Session *session, const int32_t *tokens, int64_t count, int32_t *next) {
    tn_status status = session_reserve(session, session->length + count);
    for (int64_t done = 0; status == TN_OK && done < count; done += CHUNK) {
        int64_t part = count - done < CHUNK ? count - done : CHUNK;
        tn_scope scope = tn_open();
        tn_value result = tn_call(session->step, step_arguments(session, tokens + done, part));
        status = tn_read(tn_at(result, 1), TN_I32, next, 1);
        if (status == TN_OK) status = tn_update(&session->cache, tn_at(result, 0));
        if (status == TN_OK) status = tn_update(&session->logits, tn_at(result, 2));
        session->length += part;
        tn_close(scope);
    }
    return status;
}

tn_value session_explain(Session *session, int64_t count, const char *stage) {
    return tn_explain(tn_fn(step, session), step_arguments(session, NULL, count < CHUNK ? count : CHUNK), stage,
                      &donating);
}

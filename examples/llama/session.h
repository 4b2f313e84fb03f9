/* A text that grows: the compiled network, and the caches of what it has read. */
#ifndef LLAMA_SESSION_H
#define LLAMA_SESSION_H

#include "language/sampling.h"
#include "model.h"

/* Its values belong to the scope in which it starts, and it must not move. */
typedef struct {
    Config config;
    Sampling sampling;
    tn_function embed, block, choose;
    tn_value params, caches, key;
    tn_value logits;          /* of the latest token that it chose */
    int64_t length, capacity; /* of the text in the cache, which is forgotten by setting that to 0; and of the cache */
} Session;

void session_start(Session *session, const Config *config, const Sampling *sampling, tn_value params);
/* Makes room for a text of this length ahead of time. Each new capacity compiles the block again. */
tn_status session_reserve(Session *session, int64_t length);
/* Reads one token or more, and chooses the next. */
tn_status session_read(Session *session, const int32_t *tokens, int64_t count, int32_t *next);
/* tn_explain for the block that would read so many tokens. */
tn_value session_explain(Session *session, int64_t count, const char *stage);

#endif

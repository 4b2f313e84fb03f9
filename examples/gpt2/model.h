/* The GPT-2 network. Its parameters are a flat group under their names in the published files, less "transformer.". */
#ifndef GPT2_MODEL_H
#define GPT2_MODEL_H

#include <tenon/tenon.h>

typedef struct {
    int64_t layers, heads, width, inner_width, context, vocabulary;
    int64_t end_token; /* -1 if there is none */
    double epsilon;
} Config;

/* An empty key-value cache for so many positions: for each layer, the list (keys, values). */
tn_value model_new_cache(const Config *config, int64_t positions);

/* Runs `tokens`, a vector whose first is at position `start`, after what `*cache` holds, and adds them to it. Gives the
 * logits of the token that follows tokens[last]. Tokens after `last` are padding, which later calls overwrite. */
tn_value model_next_logits(const Config *config, tn_value params, tn_value *cache, tn_value tokens, tn_value start,
                           tn_value last);

/* From (params, tokens[batch, length + 1]) to the mean loss of predicting each token from those before it. */
tn_value model_loss(tn_value args, void *config);

#endif

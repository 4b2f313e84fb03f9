/* The Llama network (Touvron et al., 2023). Its parameters are the group
 *
 *     {embedding, layers: [{attention_norm, query, key, value, output, feed_forward_norm, gate, up, down}, ...],
 *      norm, output, frequencies}
 *
 * Each matrix is [outputs, inputs], plain or quantised. Without `output`, the embedding serves for both. */
#ifndef LLAMA_MODEL_H
#define LLAMA_MODEL_H

#include <tenon/tenon.h>

typedef struct {
    int64_t layers, width, inner_width, context, vocabulary;
    int64_t heads, key_heads, depth; /* of the queries; of the keys and values; the features of each head */
    double epsilon;
    bool interleaved; /* whether the features that rotate together are neighbours */
} Config;

/* A key-value cache with room for so many positions, which starts with what `cache` holds unless that is none. */
tn_value model_grow_cache(const Config *config, tn_value cache, int64_t capacity);

/* Runs `tokens`, a vector whose first is at position `start`, after what `*cache` holds, and adds them to it. Gives the
 * logits of the token that follows tokens[last]. Tokens after `last` are padding, which later calls overwrite. */
tn_value model_next_logits(const Config *config, tn_value params, tn_value *cache, tn_value tokens, tn_value start,
                           tn_value last);

#endif

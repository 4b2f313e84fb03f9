/* The Llama network (Touvron et al., 2023), as three kinds of stage. Its parameters are the group
 *
 *     {embedding, layers: [{attention_norm, query_key_value, output, feed_forward_norm, gate, up, down}, ...],
 *      norm, output, frequencies}
 *
 * Each matrix is [outputs, inputs], plain or quantised. `query_key_value` is a list of matrices that hold the rows of
 * those three in turn: one, if they have the same type. */
#ifndef LLAMA_MODEL_H
#define LLAMA_MODEL_H

#include <tenon/tenon.h>

typedef struct {
    int64_t layers, width, inner_width, context, vocabulary;
    int64_t heads, key_heads, depth; /* of the queries; of the keys and values; the features of each head */
    double epsilon;
    bool interleaved; /* whether the features that rotate together are neighbours */
    bool exact;       /* whether a prompt is multiplied by quantised weights in floats, not in fixed point */
} Config;

/* From (embedding, tokens) to features [length, width]. */
tn_value model_embed(tn_value args, void *config);

/* From (cache, layer, features, start, frequencies, kept) to (cache, features). The first row of the features is at
 * position `start`, and their keys and values go into the layer's cache from there on. `kept` is none, or lists the
 * only rows that are wanted. */
tn_value model_block(tn_value args, void *config);

/* The logits of the tokens that may follow a row of features. */
tn_value model_logits(const Config *config, tn_value norm, tn_value output, tn_value features);

/* For each layer the list (keys, values), with room for so many positions. It starts with what `caches` holds, unless
 * that is none. */
tn_value model_grow_caches(const Config *config, tn_value caches, int64_t capacity);

#endif

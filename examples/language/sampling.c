#include "language/sampling.h"

tn_value choose_token(const Sampling *sampling, tn_value logits, tn_value key) {
    if (sampling->temperature == 0) return tn_argmax(logits, 0);
    tn_value temperature = tn_scalar(sampling->temperature);
    if (!sampling->top_k || sampling->top_k >= tn_size(logits))
        return tn_random_categorical(key, tn_div(logits, temperature), 0);
    tn_value best = tn_top_k(logits, sampling->top_k);
    return tn_take(tn_at(best, 1), tn_random_categorical(key, tn_div(tn_at(best, 0), temperature), 0), 0);
}

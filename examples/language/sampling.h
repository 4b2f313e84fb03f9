/* From logits to a token. */
#ifndef LANGUAGE_SAMPLING_H
#define LANGUAGE_SAMPLING_H

#include <tenon/tenon.h>

typedef struct {
    double temperature; /* 0 takes the likeliest token */
    int64_t top_k;      /* 0 samples among all */
    int64_t seed;
} Sampling;

tn_value choose_token(const Sampling *sampling, tn_value logits, tn_value key);

#endif

/* Reading a model's tokenizer, and what it says about the start and the end of a text. */
#ifndef LLAMA_VOCABULARY_H
#define LLAMA_VOCABULARY_H

#include "source.h"

enum { MOST_ENDS = 16 };

typedef struct {
    Tokenizer *tokenizer; /* for the caller to free, even after a failure */
    int32_t start;        /* the token before every text, or NO_TOKEN */
    int32_t ends[MOST_ENDS];
    int end_count;
    const char *chat_template; /* in Jinja, or NULL */
} Vocabulary;

tn_status vocabulary_read(Vocabulary *vocabulary, const Source *source);
void vocabulary_add_end(Vocabulary *vocabulary, int32_t token);
bool vocabulary_ends_at(const Vocabulary *vocabulary, int32_t token);

#endif

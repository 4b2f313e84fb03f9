/* GPT-2's tokenizer: a pattern cuts text into words, and learnt merges join each word's bytes into tokens. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include <tenon/tenon.h>

typedef struct Tokenizer Tokenizer;

/* Reads vocab.json and merges.txt, whose ids must be below `vocabulary`. NULL on failure; see tn_last_error(). */
Tokenizer *tokenizer_load(const char *folder, int64_t vocabulary);
void tokenizer_free(Tokenizer *tokenizer);

/* The i32 ids of a UTF-8 text. */
tn_value tokenizer_encode(const Tokenizer *tokenizer, const char *text);
/* Writes a token's bytes, which may be part of a character. */
void tokenizer_print(const Tokenizer *tokenizer, int64_t id, FILE *stream);

#endif

/* The tokenizer of uncased BERT models. */
#ifndef EMBED_WORDPIECE_H
#define EMBED_WORDPIECE_H

#include <tenon/tenon.h>

/* A vocab.txt, as a group of each piece's number. */
tn_value wordpiece_load(const char *path);
/* Writes the numbers of [CLS], the text's pieces and [SEP], cut to `room`, which is at least 2. Gives their count, or
 * -1 on failure. */
int wordpiece_encode(tn_value vocabulary, const char *text, int64_t *ids, int room);

#endif

/* Byte-pair encoding: a pattern cuts text into words, and learnt merges join each word's bytes, or for SentencePiece
 * its characters, into tokens. A `path` is only for messages. */
#ifndef LANGUAGE_TOKENIZER_H
#define LANGUAGE_TOKENIZER_H

#include <jansson.h>
#include <tenon/tenon.h>

enum { NO_TOKEN = -1 };

/* Where a space is put in front: nowhere, at the start of a text that has none, or also after each special token. */
typedef enum { SPACE_NEVER, SPACE_AT_START, SPACE_ALWAYS } SpaceInFront;

typedef struct {
    const char *pattern; /* of a word */
    bool is_sentencepiece;
    bool keeps_words;    /* a word that is a token is not built from merges */
    bool may_lack_bytes; /* which are then dropped, as some vocabularies do with control characters */
    SpaceInFront space;
} Scheme;

extern const char gpt2_words[], single_digit_words[], llama3_words[], sentencepiece_words[];

typedef struct Tokenizer Tokenizer;

/* For ids below `vocabulary`; NULL on failure. Add the vocabulary, then special tokens and merges, then finish it. */
Tokenizer *tokenizer_new(Scheme scheme, int64_t vocabulary);
void tokenizer_free(Tokenizer *tokenizer);
/* `ids` maps spellings to ids, and is kept. */
tn_status tokenizer_add_vocabulary(Tokenizer *tokenizer, const char *path, json_t *ids);
/* A text that is this one token wherever it appears. */
tn_status tokenizer_add_special(Tokenizer *tokenizer, const char *path, const char *text, int64_t id);
/* The merge of the next rank, as two spellings or as a line with both. */
tn_status tokenizer_add_merge(Tokenizer *tokenizer, const char *left, const char *right);
tn_status tokenizer_add_merge_line(Tokenizer *tokenizer, const char *line);
/* Every merge that gives this token, for a vocabulary that ranks tokens and lists no merges. */
tn_status tokenizer_add_merges_into(Tokenizer *tokenizer, const char *spelling, int32_t rank);
tn_status tokenizer_finish(Tokenizer *tokenizer, const char *path);

/* The i32 ids of a UTF-8 text. */
tn_value tokenizer_encode(const Tokenizer *tokenizer, const char *text);
/* The same for a text in pieces. Every second piece is a user's words, which never become special tokens. */
tn_value tokenizer_encode_pieces(const Tokenizer *tokenizer, int count, const char *const *pieces);
/* The id of a special token, or NO_TOKEN. */
int32_t tokenizer_special(const Tokenizer *tokenizer, const char *text);
/* Writes a token's bytes, which may be part of a character. */
void tokenizer_print(const Tokenizer *tokenizer, int64_t id, FILE *stream);
/* Prints i32 ids, one on each line. */
tn_status print_ids(tn_value tokens);

#endif

#define PCRE2_CODE_UNIT_WIDTH 8
#include "tokenizer.h"

#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"

/* Unicode's white space. PCRE2's \s has one character more. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
static const char word_pattern[] =
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?[^" SPACE "\\p{L}\\p{N}]+|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+";
static const char end_of_text[] = "<|endoftext|>";

enum { BYTE_COUNT = 256, NO_ID = -1, NO_RANK = INT32_MAX };

/* Neighbours `left` and `right` become `joined`. Of the merges that fit a word, the one of lowest rank goes first. */
typedef struct {
    int32_t left, right, joined, rank;
} Merge;

struct Tokenizer {
    json_t *ids;            /* by spelling */
    const char **spellings; /* by id */
    int32_t byte_ids[BYTE_COUNT];
    unsigned char byte_of_letter[2 * BYTE_COUNT];
    Merge *merges; /* sorted by left and right */
    size_t merge_count;
    pcre2_code *pattern;
};

/* ---- Loading ---- */

static int32_t id_of(const Tokenizer *tokenizer, const char *spelling, size_t length) {
    json_t *id = json_object_getn(tokenizer->ids, spelling, length);
    return id ? (int32_t)json_integer_value(id) : NO_ID;
}

/* The files spell a byte as its Latin-1 letter, or if that is invisible as the next letter from U+0100 on. */
static tn_status find_bytes(Tokenizer *tokenizer, const char *path) {
    for (int byte = 0, spare = BYTE_COUNT; byte < BYTE_COUNT; byte++) {
        bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        int letter = visible ? byte : spare++;
        char utf8[] = {(char)(letter < 0x80 ? letter : 0xC0 | letter >> 6), (char)(0x80 | (letter & 0x3F))};
        tokenizer->byte_of_letter[letter] = (unsigned char)byte;
        tokenizer->byte_ids[byte] = id_of(tokenizer, utf8, letter < 0x80 ? 1 : 2);
        if (tokenizer->byte_ids[byte] == NO_ID) return FAIL("%s: there is no token for the byte %d", path, byte);
    }
    return TN_OK;
}

static tn_status load_vocabulary(Tokenizer *tokenizer, const char *path, int64_t vocabulary) {
    tokenizer->ids = read_json_object(path);
    if (!tokenizer->ids) return TN_ERROR_USER;
    tokenizer->spellings = calloc((size_t)vocabulary, sizeof *tokenizer->spellings);
    if (!tokenizer->spellings) return FAIL("out of memory");
    const char *spelling;
    json_t *number;
    json_object_foreach(tokenizer->ids, spelling, number) {
        int64_t id = json_is_integer(number) ? json_integer_value(number) : NO_ID;
        if (id < 0 || id >= vocabulary)
            return FAIL("%s: the id of \"%s\" is not from 0 up to config.json's vocab_size", path, spelling);
        tokenizer->spellings[id] = spelling;
    }
    return find_bytes(tokenizer, path);
}

static int compare_pairs(const void *first, const void *second) {
    const Merge *a = first, *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

static bool add_merge(Tokenizer *tokenizer, char *line) {
    char *rest, *left = strtok_r(line, " \t", &rest), *right = strtok_r(NULL, " \t", &rest);
    if (!left) return true;
    if (!right || strtok_r(NULL, " \t", &rest)) return false;
    size_t left_length = strlen(left), right_length = strlen(right);
    Merge merge = {id_of(tokenizer, left, left_length), id_of(tokenizer, right, right_length)};
    memmove(left + left_length, right, right_length + 1);
    merge.joined = id_of(tokenizer, left, left_length + right_length);
    merge.rank = (int32_t)tokenizer->merge_count;
    tokenizer->merges[tokenizer->merge_count++] = merge;
    return merge.left != NO_ID && merge.right != NO_ID && merge.joined != NO_ID;
}

static tn_status load_merges(Tokenizer *tokenizer, const char *path) {
    tn_value text = read_text(path);
    tn_status status = tn_check(text);
    if (status != TN_OK) return status;
    char *lines = strdup(tn_static_text_of(text)), *rest = lines;
    /* A merge's line has at least four bytes, with its end. */
    tokenizer->merges = lines ? calloc(strlen(lines) / 4 + 1, sizeof(Merge)) : NULL;
    if (!tokenizer->merges) status = FAIL("out of memory");
    for (int number = 1; tokenizer->merges && status == TN_OK && rest; number++) {
        char *line = strsep(&rest, "\n");
        if (number == 1 && strncmp(line, "#version", strlen("#version")) == 0) continue;
        if (!add_merge(tokenizer, line))
            status = FAIL("%s, line %d: expected two tokens of vocab.json that join into a third", path, number);
    }
    free(lines);
    if (status != TN_OK) return status;
    if (!tokenizer->merge_count) return FAIL("%s: there are no merges", path);
    qsort(tokenizer->merges, tokenizer->merge_count, sizeof(Merge), compare_pairs);
    return TN_OK;
}

Tokenizer *tokenizer_load(const char *folder, int64_t vocabulary) {
    Tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    int error;
    PCRE2_SIZE offset;
    if (tokenizer)
        tokenizer->pattern = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_ANCHORED,
                                           &error, &offset, NULL);
    if (!tokenizer || !tokenizer->pattern) FAIL("out of memory");
    else if (load_vocabulary(tokenizer, formatted("%s/vocab.json", folder), vocabulary) == TN_OK &&
             load_merges(tokenizer, formatted("%s/merges.txt", folder)) == TN_OK)
        return tokenizer;
    tokenizer_free(tokenizer);
    return NULL;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer) return;
    json_decref(tokenizer->ids);
    pcre2_code_free(tokenizer->pattern);
    free(tokenizer->spellings);
    free(tokenizer->merges);
    free(tokenizer);
}

/* ---- Encoding ---- */

typedef struct {
    const Tokenizer *tokenizer;
    pcre2_match_data *match;
    int32_t *ids;   /* with room for one for each byte of the text */
    int32_t *ranks; /* for each token of the present word, that of its merge with the next */
    size_t count;
} Encoder;

static Merge merge_of(const Tokenizer *tokenizer, int32_t left, int32_t right) {
    Merge key = {left, right, NO_ID, NO_RANK};
    const Merge *found = bsearch(&key, tokenizer->merges, tokenizer->merge_count, sizeof key, compare_pairs);
    return found ? *found : key;
}

static void encode_word(Encoder *encoder, const unsigned char *bytes, size_t length) {
    enum { UNKNOWN = -1 };
    int32_t *ids = encoder->ids + encoder->count, *ranks = encoder->ranks;
    for (size_t i = 0; i < length; i++) {
        ids[i] = encoder->tokenizer->byte_ids[bytes[i]];
        ranks[i] = UNKNOWN;
    }
    for (;;) {
        int32_t best = NO_RANK;
        for (size_t i = 0; i + 1 < length; i++) {
            if (ranks[i] == UNKNOWN) ranks[i] = merge_of(encoder->tokenizer, ids[i], ids[i + 1]).rank;
            if (ranks[i] < best) best = ranks[i];
        }
        if (best == NO_RANK) break;
        size_t kept = 0;
        for (size_t i = 0; i < length; i++, kept++) {
            bool joins = i + 1 < length && ranks[i] == best;
            ids[kept] = joins ? merge_of(encoder->tokenizer, ids[i], ids[i + 1]).joined : ids[i];
            ranks[kept] = joins ? UNKNOWN : ranks[i];
            if (joins && kept) ranks[kept - 1] = UNKNOWN;
            i += joins;
        }
        length = kept;
    }
    encoder->count += length;
}

static tn_status encode_words(Encoder *encoder, const char *text, size_t length) {
    for (size_t start = 0; start < length;) {
        /* The first match checks all of the UTF-8. */
        int code = pcre2_match(encoder->tokenizer->pattern, (PCRE2_SPTR)text, length, start,
                               start ? PCRE2_NO_UTF_CHECK : 0, encoder->match, NULL);
        if (code < 0) {
            PCRE2_UCHAR message[128];
            pcre2_get_error_message(code, message, sizeof message);
            return FAIL("cannot cut the text into words: %s", (char *)message);
        }
        size_t end = pcre2_get_ovector_pointer(encoder->match)[1];
        encode_word(encoder, (const unsigned char *)text + start, end - start);
        start = end;
    }
    return TN_OK;
}

static tn_value encode_documents(Encoder *encoder, const char *text) {
    int32_t separator = id_of(encoder->tokenizer, end_of_text, strlen(end_of_text));
    for (;;) {
        const char *end = separator == NO_ID ? NULL : strstr(text, end_of_text);
        if (encode_words(encoder, text, end ? (size_t)(end - text) : strlen(text))) return tn_error(tn_last_error());
        if (!end) return tn_tensor(TN_I32, TN_DIMS((int64_t)encoder->count), encoder->ids);
        encoder->ids[encoder->count++] = separator;
        text = end + strlen(end_of_text);
    }
}

tn_value tokenizer_encode(const Tokenizer *tokenizer, const char *text) {
    size_t room = strlen(text) + 1;
    Encoder encoder = {tokenizer, pcre2_match_data_create(1, NULL), calloc(room, sizeof(int32_t)),
                       calloc(room, sizeof(int32_t))};
    bool ready = encoder.match && encoder.ids && encoder.ranks;
    tn_value ids = ready ? encode_documents(&encoder, text) : tn_error("out of memory");
    pcre2_match_data_free(encoder.match);
    free(encoder.ids);
    free(encoder.ranks);
    return ids;
}

void tokenizer_print(const Tokenizer *tokenizer, int64_t id, FILE *stream) {
    /* Bytes are spelt with letters of one or two bytes of UTF-8, below U+0200. An added token may hold others. */
    for (const unsigned char *at = (const unsigned char *)tokenizer->spellings[id]; at && *at; at++) {
        bool spells_byte = at[0] >= 0xC0 && at[0] < 0xC8;
        fputc(spells_byte ? tokenizer->byte_of_letter[(at[0] & 0x1F) << 6 | (at[1] & 0x3F)] : *at, stream);
        at += spells_byte;
    }
}

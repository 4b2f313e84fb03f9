#define PCRE2_CODE_UNIT_WIDTH 8
#include "language/tokenizer.h"

#include <inttypes.h>
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "language/files.h"

/* Unicode's white space. PCRE2's \s has one character more. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
#define OTHER "[^" SPACE "\\p{L}\\p{N}]"
const char gpt2_words[] =
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+| ?" OTHER "+|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+";
const char single_digit_words[] =
    "'(?:[stmd]|re|ve|ll)| ?\\p{L}+|\\p{N}| ?" OTHER "+|[" SPACE "]+(?![^" SPACE "\\p{N}])|[" SPACE "]+";
const char llama3_words[] = "'(?i:[stmd]|re|ve|ll)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}| ?" OTHER
                            "+[\\r\\n]*|[" SPACE "]*[\\r\\n]+|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+";
const char sentencepiece_words[] = " *[^ ]+| +";

static const char space_mark[] = "\xE2\x96\x81";

enum { BYTE_COUNT = 256, NO_RANK = INT32_MAX, MOST_TOKEN_BYTES = 1024 };

/* Neighbours `left` and `right` become `joined`. Of the merges that fit a word, the one of lowest rank goes first. */
typedef struct {
    int32_t left, right, joined, rank;
} Merge;

typedef struct {
    char *text;
    int32_t id;
} Special;

struct Tokenizer {
    Scheme scheme;
    pcre2_code *pattern;
    int64_t vocabulary;
    json_t *ids;            /* by spelling */
    const char **spellings; /* by id */
    int32_t byte_ids[BYTE_COUNT];
    unsigned char byte_of_letter[2 * BYTE_COUNT];
    Merge *merges; /* sorted by left and right, once it is finished */
    Special *specials;
    size_t merge_count, special_count;
    bool starts_special[BYTE_COUNT];
};

/* ---- Building ---- */

static tn_status fail_in_pattern(const char *action, int code) {
    PCRE2_UCHAR message[128];
    pcre2_get_error_message(code, message, sizeof message);
    return FAIL("cannot %s: %s", action, (char *)message);
}

Tokenizer *tokenizer_new(Scheme scheme, int64_t vocabulary) {
    Tokenizer *tokenizer = calloc(1, sizeof *tokenizer);
    const char **spellings = tokenizer ? calloc((size_t)vocabulary, sizeof *spellings) : NULL;
    if (!spellings) return free(tokenizer), FAIL("out of memory"), NULL;
    int error;
    PCRE2_SIZE offset;
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)scheme.pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP, &error, &offset, NULL);
    *tokenizer = (Tokenizer){scheme, pattern, vocabulary, .spellings = spellings};
    if (pattern) return tokenizer;
    fail_in_pattern("use the tokenizer's pattern", error);
    tokenizer_free(tokenizer);
    return NULL;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer) return;
    for (size_t i = 0; i < tokenizer->special_count; i++) free(tokenizer->specials[i].text);
    json_decref(tokenizer->ids);
    pcre2_code_free(tokenizer->pattern);
    free(tokenizer->spellings);
    free(tokenizer->specials);
    free(tokenizer->merges);
    free(tokenizer);
}

/* The array with room for one more item. It doubles when its count is a power of two. NULL leaves it as it was. */
static void *with_room(void *items, size_t count, size_t item_bytes) {
    return count & (count - 1) ? items : realloc(items, (count ? 2 * count : 1) * item_bytes);
}

static int32_t id_of(const Tokenizer *tokenizer, const char *spelling, size_t length) {
    json_t *id = json_object_getn(tokenizer->ids, spelling, length);
    return id ? (int32_t)json_integer_value(id) : NO_TOKEN;
}

/* A byte is spelt as its Latin-1 letter, or if that is invisible as the next letter from U+0100 on. SentencePiece
 * spells it by its number. */
static tn_status find_bytes(Tokenizer *tokenizer, const char *path) {
    for (int byte = 0, spare = BYTE_COUNT; byte < BYTE_COUNT; byte++) {
        bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
        int letter = visible ? byte : spare++;
        char spelling[8] = {(char)letter};
        if (tokenizer->scheme.is_sentencepiece) snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
        else if (letter >= 0x80)
            snprintf(spelling, sizeof spelling, "%c%c", 0xC0 | letter >> 6, 0x80 | (letter & 0x3F));
        tokenizer->byte_of_letter[letter] = (unsigned char)byte;
        tokenizer->byte_ids[byte] = id_of(tokenizer, spelling, strlen(spelling));
        if (tokenizer->byte_ids[byte] == NO_TOKEN && !tokenizer->scheme.may_lack_bytes)
            return FAIL("%s: there is no token for the byte %d", path, byte);
    }
    return TN_OK;
}

static tn_status check_id(const Tokenizer *tokenizer, const char *path, const char *spelling, int64_t id) {
    if (id >= 0 && id < tokenizer->vocabulary) return TN_OK;
    return FAIL("%s: the id of \"%s\" is not from 0 up to the model's vocab_size", path, spelling);
}

tn_status tokenizer_add_vocabulary(Tokenizer *tokenizer, const char *path, json_t *ids) {
    tokenizer->ids = json_incref(ids);
    const char *spelling;
    json_t *number;
    json_object_foreach(ids, spelling, number) {
        int64_t id = json_is_integer(number) ? json_integer_value(number) : NO_TOKEN;
        if (check_id(tokenizer, path, spelling, id) != TN_OK) return TN_ERROR_USER;
        tokenizer->spellings[id] = spelling;
    }
    return find_bytes(tokenizer, path);
}

tn_status tokenizer_add_special(Tokenizer *tokenizer, const char *path, const char *text, int64_t id) {
    if (!text || !*text) return FAIL("%s: a special token has no text", path);
    if (check_id(tokenizer, path, text, id) != TN_OK) return TN_ERROR_USER;
    Special *specials = with_room(tokenizer->specials, tokenizer->special_count, sizeof *specials);
    if (specials) tokenizer->specials = specials;
    char *copy = specials ? strdup(text) : NULL;
    if (!copy) return FAIL("out of memory");
    specials[tokenizer->special_count++] = (Special){copy, (int32_t)id};
    tokenizer->starts_special[(unsigned char)*text] = true;
    return TN_OK;
}

/* The merge of the two parts of a spelling, whose `joined` is NO_TOKEN unless all three are tokens. */
static Merge merge_at(const Tokenizer *tokenizer, const char *spelling, size_t cut, int32_t rank) {
    size_t length = strlen(spelling);
    Merge merge = {id_of(tokenizer, spelling, cut), id_of(tokenizer, spelling + cut, length - cut), NO_TOKEN, rank};
    if (merge.left != NO_TOKEN && merge.right != NO_TOKEN) merge.joined = id_of(tokenizer, spelling, length);
    return merge;
}

static tn_status push_merge(Tokenizer *tokenizer, Merge merge) {
    if (merge.joined == NO_TOKEN) return FAIL("expected two tokens of the vocabulary that join into a third");
    Merge *merges = with_room(tokenizer->merges, tokenizer->merge_count, sizeof *merges);
    if (!merges) return FAIL("out of memory");
    tokenizer->merges = merges;
    merges[tokenizer->merge_count++] = merge;
    return TN_OK;
}

static tn_status add_merge(Tokenizer *tokenizer, const char *left, size_t left_length, const char *right,
                           size_t right_length) {
    char joined[MOST_TOKEN_BYTES + 1];
    if (left_length + right_length > MOST_TOKEN_BYTES)
        return FAIL("the limit for a token is %d bytes", MOST_TOKEN_BYTES);
    snprintf(joined, sizeof joined, "%.*s%.*s", (int)left_length, left, (int)right_length, right);
    return push_merge(tokenizer, merge_at(tokenizer, joined, left_length, (int32_t)tokenizer->merge_count));
}

tn_status tokenizer_add_merge(Tokenizer *tokenizer, const char *left, const char *right) {
    return add_merge(tokenizer, left, strlen(left), right, strlen(right));
}

tn_status tokenizer_add_merge_line(Tokenizer *tokenizer, const char *line) {
    static const char blanks[] = " \t";
    const char *left = line + strspn(line, blanks), *gap = left + strcspn(left, blanks);
    const char *right = gap + strspn(gap, blanks), *end = right + strcspn(right, blanks);
    if (end[strspn(end, blanks)]) return FAIL("expected only two tokens");
    return add_merge(tokenizer, left, (size_t)(gap - left), right, (size_t)(end - right));
}

tn_status tokenizer_add_merges_into(Tokenizer *tokenizer, const char *spelling, int32_t rank) {
    size_t length = strlen(spelling);
    if (length > MOST_TOKEN_BYTES) return FAIL("the limit for a token is %d bytes", MOST_TOKEN_BYTES);
    for (size_t cut = 1; cut < length; cut++) {
        Merge merge = merge_at(tokenizer, spelling, cut, rank);
        if (merge.joined != NO_TOKEN && push_merge(tokenizer, merge) != TN_OK) return TN_ERROR_USER;
    }
    return TN_OK;
}

static int compare_pairs(const void *first, const void *second) {
    const Merge *a = first, *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

tn_status tokenizer_finish(Tokenizer *tokenizer, const char *path) {
    if (!tokenizer->merge_count) return FAIL("%s: there are no merges", path);
    qsort(tokenizer->merges, tokenizer->merge_count, sizeof(Merge), compare_pairs);
    return TN_OK;
}

/* ---- Encoding ---- */

typedef struct {
    const Tokenizer *tokenizer;
    pcre2_match_data *match;
    char *text;     /* after one spare byte, for a space in front */
    bool *is_plain; /* for each byte of the text, whether no special token may cover it */
    int32_t *ids;   /* with room for two for each byte of the text */
    int32_t *ranks; /* for each token of the present word, that of its merge with the next */
    size_t count;
} Encoder;

static Merge merge_of(const Tokenizer *tokenizer, int32_t left, int32_t right) {
    Merge key = {left, right, NO_TOKEN, NO_RANK};
    const Merge *found = bsearch(&key, tokenizer->merges, tokenizer->merge_count, sizeof key, compare_pairs);
    return found ? *found : key;
}

/* Writes the ids that a word starts as, and counts them: its bytes', or for SentencePiece its known characters'. */
static size_t spell_out(const Tokenizer *tokenizer, const char *word, size_t length, int32_t *ids) {
    size_t count = 0;
    for (size_t at = 0, end; at < length; at = end) {
        for (end = at + 1; end < length && (word[end] & 0xC0) == 0x80;) end++;
        int32_t id = !tokenizer->scheme.is_sentencepiece ? NO_TOKEN
                     : word[at] == ' '                   ? id_of(tokenizer, space_mark, strlen(space_mark))
                                                         : id_of(tokenizer, word + at, end - at);
        if (id != NO_TOKEN) ids[count++] = id;
        for (size_t i = at; id == NO_TOKEN && i < end; i++)
            if ((ids[count] = tokenizer->byte_ids[(unsigned char)word[i]]) != NO_TOKEN) count++;
    }
    return count;
}

static int32_t id_of_whole(const Tokenizer *tokenizer, const int32_t *ids, size_t count) {
    char spelling[MOST_TOKEN_BYTES];
    size_t length = 0;
    for (size_t i = 0; i < count && length < sizeof spelling; i++)
        length += (size_t)snprintf(spelling + length, sizeof spelling - length, "%s", tokenizer->spellings[ids[i]]);
    return length && length < sizeof spelling ? id_of(tokenizer, spelling, length) : NO_TOKEN;
}

static void encode_word(Encoder *encoder, const char *word, size_t bytes) {
    enum { UNKNOWN = -1 };
    int32_t *ids = encoder->ids + encoder->count, *ranks = encoder->ranks;
    size_t length = spell_out(encoder->tokenizer, word, bytes, ids);
    int32_t whole = encoder->tokenizer->scheme.keeps_words ? id_of_whole(encoder->tokenizer, ids, length) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        encoder->ids[encoder->count++] = whole;
        return;
    }
    for (size_t i = 0; i < length; i++) ranks[i] = UNKNOWN;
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

/* What lies between the pattern's matches is a word too. */
static tn_status encode_words(Encoder *encoder, const char *text, size_t length) {
    for (size_t start = 0; start < length;) {
        /* The first match checks all of the UTF-8. */
        int code = pcre2_match(encoder->tokenizer->pattern, (PCRE2_SPTR)text, length, start,
                               PCRE2_NOTEMPTY | (start ? PCRE2_NO_UTF_CHECK : 0), encoder->match, NULL);
        if (code < 0 && code != PCRE2_ERROR_NOMATCH) return fail_in_pattern("cut the text into words", code);
        const size_t *found = pcre2_get_ovector_pointer(encoder->match);
        size_t end = code < 0 ? length : found[0] > start ? found[0] : found[1];
        encode_word(encoder, text + start, end - start);
        start = end;
    }
    return TN_OK;
}

/* The text between special tokens. The byte before it has been dealt with, so a space can take its place. */
static tn_status encode_stretch(Encoder *encoder, size_t start, size_t end) {
    char *text = encoder->text + start;
    SpaceInFront space = encoder->tokenizer->scheme.space;
    bool adds_space = start < end && (space == SPACE_ALWAYS || (space == SPACE_AT_START && !start && *text != ' '));
    if (adds_space) *--text = ' ';
    return encode_words(encoder, text, end - start + adds_space);
}

/* The longest that starts there, or NULL. */
static const Special *special_at(const Encoder *encoder, size_t at) {
    const Tokenizer *tokenizer = encoder->tokenizer;
    const Special *found = NULL;
    for (size_t i = 0; tokenizer->starts_special[(unsigned char)encoder->text[at]] && i < tokenizer->special_count;
         i++) {
        const Special *special = &tokenizer->specials[i];
        size_t length = strlen(special->text);
        if (strncmp(encoder->text + at, special->text, length) == 0 && !memchr(encoder->is_plain + at, true, length) &&
            (!found || length > strlen(found->text)))
            found = special;
    }
    return found;
}

static tn_value encode_text(Encoder *encoder) {
    size_t start = 0, at = 0;
    while (encoder->text[at]) {
        const Special *special = special_at(encoder, at);
        if (!special) {
            at++;
            continue;
        }
        if (encode_stretch(encoder, start, at) != TN_OK) return tn_error(tn_last_error());
        encoder->ids[encoder->count++] = special->id;
        start = at += strlen(special->text);
    }
    if (encode_stretch(encoder, start, at) != TN_OK) return tn_error(tn_last_error());
    return tn_tensor(TN_I32, TN_DIMS((int64_t)encoder->count), encoder->ids);
}

tn_value tokenizer_encode_pieces(const Tokenizer *tokenizer, int count, const char *const *pieces) {
    size_t room = 2;
    for (int i = 0; i < count; i++) room += strlen(pieces[i]);
    char *buffer = calloc(room, 1);
    Encoder encoder = {.tokenizer = tokenizer,
                       .match = pcre2_match_data_create(1, NULL),
                       .text = buffer ? buffer + 1 : NULL,
                       .is_plain = calloc(room, sizeof(bool)),
                       .ids = calloc(2 * room, sizeof(int32_t)),
                       .ranks = calloc(room, sizeof(int32_t))};
    bool ready = encoder.match && encoder.text && encoder.is_plain && encoder.ids && encoder.ranks;
    for (size_t i = 0, at = 0; ready && i < (size_t)count; at += strlen(pieces[i++])) {
        memcpy(encoder.text + at, pieces[i], strlen(pieces[i]) + 1);
        memset(encoder.is_plain + at, i % 2 == 1, strlen(pieces[i]));
    }
    tn_value ids = ready ? encode_text(&encoder) : tn_error("out of memory");
    pcre2_match_data_free(encoder.match);
    free(buffer);
    free(encoder.is_plain);
    free(encoder.ids);
    free(encoder.ranks);
    return ids;
}

tn_value tokenizer_encode(const Tokenizer *tokenizer, const char *text) {
    return tokenizer_encode_pieces(tokenizer, 1, &text);
}

int32_t tokenizer_special(const Tokenizer *tokenizer, const char *text) {
    for (size_t i = 0; i < tokenizer->special_count; i++)
        if (strcmp(tokenizer->specials[i].text, text) == 0) return tokenizer->specials[i].id;
    return NO_TOKEN;
}

/* ---- Decoding ---- */

static void print_piece(const Tokenizer *tokenizer, int64_t id, FILE *stream) {
    for (int byte = 0; byte < BYTE_COUNT; byte++)
        if (tokenizer->byte_ids[byte] == id) {
            fputc(byte, stream);
            return;
        }
    for (const char *at = tokenizer->spellings[id]; *at;) {
        bool is_space = strncmp(at, space_mark, strlen(space_mark)) == 0;
        fputc(is_space ? ' ' : *at, stream);
        at += is_space ? strlen(space_mark) : 1;
    }
}

/* Bytes are spelt with letters of one or two bytes of UTF-8, below U+0200. An added token may hold others. */
static void print_bytes(const Tokenizer *tokenizer, int64_t id, FILE *stream) {
    for (const unsigned char *at = (const unsigned char *)tokenizer->spellings[id]; *at; at++) {
        bool spells_byte = at[0] >= 0xC0 && at[0] < 0xC8;
        fputc(spells_byte ? tokenizer->byte_of_letter[(at[0] & 0x1F) << 6 | (at[1] & 0x3F)] : *at, stream);
        at += spells_byte;
    }
}

void tokenizer_print(const Tokenizer *tokenizer, int64_t id, FILE *stream) {
    for (size_t i = 0; i < tokenizer->special_count; i++)
        if (tokenizer->specials[i].id == id) {
            fputs(tokenizer->specials[i].text, stream);
            return;
        }
    if (tokenizer->spellings[id])
        (tokenizer->scheme.is_sentencepiece ? print_piece : print_bytes)(tokenizer, id, stream);
}

tn_status print_ids(tn_value tokens) {
    const void *ids;
    tn_status status = tn_data(tokens, &ids);
    for (int64_t i = 0; status == TN_OK && i < tn_size(tokens); i++) printf("%" PRId32 "\n", ((const int32_t *)ids)[i]);
    return status;
}

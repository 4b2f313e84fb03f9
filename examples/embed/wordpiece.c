#include "wordpiece.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "language/files.h"

enum { LONGEST_WORD = 100 };

tn_value wordpiece_load(const char *path) {
    tn_value text = read_text(path), vocabulary = tn_group(0, NULL);
    const char *line = tn_static_text_of(text);
    if (!line) return text;
    for (int64_t id = 0; *line; id++) {
        int length = (int)strcspn(line, "\n");
        tn_scope scope = tn_open();
        tn_status status =
            tn_update(&vocabulary, tn_set(vocabulary, formatted("%.*s", length, line), tn_static_int(id)));
        tn_close(scope);
        if (status) return tn_error(tn_last_error());
        line += length + (line[length] == '\n');
    }
    if (tn_has(vocabulary, "[CLS]") && tn_has(vocabulary, "[SEP]") && tn_has(vocabulary, "[UNK]")) return vocabulary;
    return tn_error(formatted("%s lacks [CLS], [SEP] or [UNK]", path));
}

typedef struct {
    tn_value vocabulary;
    int64_t *ids;
    int count, room;
    char word[4 * LONGEST_WORD];
    int bytes, letters;
} Encoder;

static void add_piece(Encoder *encoder, const char *piece) {
    if (encoder->count < encoder->room)
        encoder->ids[encoder->count++] = tn_static_int_of(tn_get(encoder->vocabulary, piece), 0);
}

/* Takes the longest known piece again and again. A word that cannot be spelled is unknown as a whole. */
static void end_word(Encoder *encoder) {
    int first = encoder->count, start = 0, end = encoder->letters <= LONGEST_WORD ? encoder->bytes : 0;
    while (start < end) {
        char piece[sizeof encoder->word + 3];
        snprintf(piece, sizeof piece, "%s%.*s", start ? "##" : "", end - start, encoder->word + start);
        if (tn_has(encoder->vocabulary, piece)) {
            add_piece(encoder, piece);
            start = end, end = encoder->bytes;
        } else end--;
    }
    if (start < encoder->bytes) {
        encoder->count = first;
        add_piece(encoder, "[UNK]");
    }
    encoder->bytes = encoder->letters = 0;
}

/* Punctuation and Chinese characters are words by themselves. */
static bool stands_alone(utf8proc_int32_t c, utf8proc_category_t category) {
    if (c < 128) return category >= UTF8PROC_CATEGORY_PC;
    return (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO) || (c >= 0x3400 && c <= 0x4dbf) ||
           (c >= 0x4e00 && c <= 0x9fff) || (c >= 0xf900 && c <= 0xfaff) || (c >= 0x20000 && c <= 0x2fa1f);
}

static void add_character(Encoder *encoder, utf8proc_int32_t c) {
    utf8proc_category_t category = utf8proc_category(c);
    if (c == '\t' || c == '\n' || c == '\r' || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP)) {
        end_word(encoder);
    } else if (category != UTF8PROC_CATEGORY_MN && category < UTF8PROC_CATEGORY_CC && c != 0xfffd) {
        if (stands_alone(c, category)) end_word(encoder);
        if (++encoder->letters <= LONGEST_WORD)
            encoder->bytes += (int)utf8proc_encode_char(utf8proc_tolower(c), (uint8_t *)encoder->word + encoder->bytes);
        if (stands_alone(c, category)) end_word(encoder);
    }
}

int wordpiece_encode(tn_value vocabulary, const char *text, int64_t *ids, int room) {
    /* Decomposed, accents are characters of their own, which are dropped. */
    uint8_t *decomposed = utf8proc_NFD((const uint8_t *)text);
    if (!decomposed) return FAIL("a sentence is not UTF-8"), -1;
    Encoder encoder = {vocabulary, ids, .room = room - 1};
    add_piece(&encoder, "[CLS]");
    for (const uint8_t *next = decomposed; *next;) {
        utf8proc_int32_t c;
        next += utf8proc_iterate(next, -1, &c);
        add_character(&encoder, c);
    }
    end_word(&encoder);
    encoder.room++;
    add_piece(&encoder, "[SEP]");
    free(decomposed);
    return encoder.count;
}

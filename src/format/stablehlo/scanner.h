/* Reads MLIR text a token at a time. The first failure sticks: from then on every scanner over the source sees the end
 * of the text, so loops end and callers check once. */
#ifndef TENON_FORMAT_STABLEHLO_SCANNER_H
#define TENON_FORMAT_STABLEHLO_SCANNER_H

#include <string.h>

#include "base/table.h"
#include "ir/shape.h"

/* A piece of the source. */
typedef struct {
    const char *at;
    size_t length;
} Span;

/* Items by name. Empty when zeroed. */
typedef struct {
    Span name;
    void *item;
} Symbol;
typedef struct {
    VECTOR(Symbol) symbols;
    Table table;
} Symbols;

/* The elements of a constant in bytecode. Its disassembled text has `dense<#N>` for them. */
typedef struct {
    Span bytes;
    const void *literal; /* the tensor, retained once it is read, since many operations may share it */
} Blob;

typedef struct {
    const char *name, *text;
    int64_t length;
    int64_t counted_bytes, counted_lines; /* where source_line last stopped */
    Arena arena;                          /* holds the syntax tree */
    Symbols resources;                    /* where the elements of each dense_resource are in the text */
    VECTOR(Blob) blobs;
    bool is_disassembled; /* nobody sees the text, so errors give no place in it */
    bool failed;
    Failure failure;
} Source;

/* From 1. */
int64_t source_line(Source *source, const char *at);
/* Fails with "name:line:column: message", unless the source has failed already. Always false. */
PRINTF_LIKE(4) bool source_fail(Source *source, const char *at, tn_status status, const char *format, ...);
/* The same for the failure that the thread has just recorded. */
bool source_adopt_failure(Source *source, const char *at);
/* Zeroed memory in the arena, or NULL with the source failed. */
void *source_alloc(Source *source, size_t count, size_t item_bytes);
#define SOURCE_ARRAY(source, type, count) ((type *)source_alloc(source, (size_t)(count), sizeof(type)))

static inline bool span_is(Span span, const char *word) {
    return span.length && strncmp(span.at, word, span.length) == 0 && !word[span.length];
}
/* Takes `prefix` off the span, if it starts with that. */
bool span_strip(Span *span, const char *prefix);
/* The position of the span among words that are separated by spaces, or -1. */
int span_choice(Span span, const char *words);
/* The arguments for "%.*s" in a message. */
#define SPAN_TEXT(span) (int)min_of((int64_t)(span).length, 80), (span).at

void *symbols_find(const Symbols *symbols, Span name);
/* Adds the name or replaces its item. */
bool symbols_set(Source *source, Symbols *symbols, Span name, void *item);
void symbols_free(Symbols *symbols);

typedef struct {
    Source *source;
    const char *at;
} Scanner;

/* Skips spaces and comments, and gives the next character: '\0' at the end, or after a failure. */
char scan_peek(Scanner *scanner);
/* Takes that punctuation or whole word, if it comes next. */
bool scan_accept(Scanner *scanner, const char *token);
bool scan_expect(Scanner *scanner, const char *token);
/* Fails with "expected WHAT, but found ...". */
bool scan_unexpected(Scanner *scanner, const char *what);
/* Drives a list with commas: whether item number `index` follows. If not, it has taken `closer` or failed. */
bool scan_next_item(Scanner *scanner, int index, const char *closer);

/* A bare word, or what stands between double quotes with its escapes as they are. Empty if neither comes next. */
Span scan_name(Scanner *scanner);
/* The name after `sigil`, as in %x, @main and #loc3. */
Span scan_sigil_name(Scanner *scanner, const char *sigil);
int64_t scan_integer(Scanner *scanner);
/* Skips from an opening bracket of any kind to past its closing one. */
void scan_skip_brackets(Scanner *scanner);
/* Skips a word, number or string with the brackets attached to it, or a group in brackets. */
void scan_skip_term(Scanner *scanner);

/* The span's text with its escapes undone, in the arena. NULL on failure. */
const char *span_unescape(Source *source, Span span);
static inline bool is_digit(char character) { return character >= '0' && character <= '9'; }
static inline bool is_word_character(char character) {
    int lower = character | ' ';
    return (lower >= 'a' && lower <= 'z') || is_digit(character) || character == '_' || character == '.' ||
           character == '$';
}

#endif

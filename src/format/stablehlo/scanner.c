#include "format/stablehlo/scanner.h"

#include <stdarg.h>
#include <stdio.h>

static int64_t count_lines(const char *from, const char *to) {
    int64_t count = 0;
    for (; (from = memchr(from, '\n', (size_t)(to - from))); from++) count++;
    return count;
}

int64_t source_line(Source *source, const char *at) {
    const char *last = source->text + source->counted_bytes;
    source->counted_lines += at < last ? -count_lines(at, last) : count_lines(last, at);
    source->counted_bytes = at - source->text;
    return source->counted_lines + 1;
}

bool source_adopt_failure(Source *source, const char *at) {
    if (source->failed) return false;
    if (failure_last()->status != TN_ERROR_MEMORY && source->is_disassembled) {
        failure_prefix("%s", source->name);
    } else if (failure_last()->status != TN_ERROR_MEMORY) {
        const char *line_end = memrchr(source->text, '\n', (size_t)(at - source->text));
        failure_prefix("%s:%lld:%td", source->name, (long long)source_line(source, at),
                       line_end ? at - line_end : at - source->text + 1);
    }
    source->failed = true;
    source->failure = *failure_last();
    if (source->failure.status == TN_ERROR_ARGUMENT) source->failure.status = TN_ERROR_FORMAT;
    return false;
}

bool source_fail(Source *source, const char *at, tn_status status, const char *format, ...) {
    if (source->failed) return false;
    char message[FAILURE_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (char *byte = message; *byte; byte++)
        if ((unsigned char)*byte < ' ') *byte = ' ';
    failure_record(status, "%s", message);
    return source_adopt_failure(source, at);
}

void *source_alloc(Source *source, size_t count, size_t item_bytes) {
    void *block = arena_alloc(&source->arena, count, item_bytes);
    if (!block) source_adopt_failure(source, source->text);
    return block;
}

bool span_strip(Span *span, const char *prefix) {
    size_t length = strlen(prefix);
    if (span->length < length || memcmp(span->at, prefix, length) != 0) return false;
    *span = (Span){span->at + length, span->length - length};
    return true;
}

int span_choice(Span span, const char *words) {
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        if (length == span.length && memcmp(words, span.at, length) == 0) return index;
        words += length + (words[length] == ' ');
    }
    return -1;
}

static Symbol *find_symbol(const Symbols *symbols, Span name) {
    uint64_t hash = hash_bytes(0, name.at, name.length);
    size_t cursor = 0;
    for (int index; (index = table_next(&symbols->table, hash, &cursor)) >= 0;) {
        Symbol *symbol = &symbols->symbols.at[index];
        if (symbol->name.length == name.length && memcmp(symbol->name.at, name.at, name.length) == 0) return symbol;
    }
    return NULL;
}

void *symbols_find(const Symbols *symbols, Span name) {
    const Symbol *symbol = find_symbol(symbols, name);
    return symbol ? symbol->item : NULL;
}

bool symbols_set(Source *source, Symbols *symbols, Span name, void *item) {
    Symbol *known = find_symbol(symbols, name);
    if (known) known->item = item;
    return known ||
           (PUSH(symbols->symbols, (Symbol){name, item}) &&
            table_add(&symbols->table, hash_bytes(0, name.at, name.length), symbols->symbols.count - 1)) ||
           source_adopt_failure(source, source->text);
}

void symbols_free(Symbols *symbols) {
    memory_free(symbols->symbols.at);
    table_free(&symbols->table);
}

char scan_peek(Scanner *scanner) {
    if (scanner->source->failed) return '\0';
    for (;;) {
        char next = *scanner->at;
        if (next == ' ' || (next >= '\t' && next <= '\r')) scanner->at++;
        else if (next == '/' && scanner->at[1] == '/') scanner->at += strcspn(scanner->at, "\r\n");
        else return next;
    }
}

bool scan_accept(Scanner *scanner, const char *token) {
    if (scan_peek(scanner) != *token) return false;
    size_t length = strlen(token);
    if (strncmp(scanner->at, token, length) != 0) return false;
    if (is_word_character(token[length - 1]) && is_word_character(scanner->at[length])) return false;
    scanner->at += length;
    return true;
}

bool scan_unexpected(Scanner *scanner, const char *what) {
    if (!scan_peek(scanner))
        return source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT, "expected %s, but the text ends", what);
    int length = 1;
    while (length < 24 && scanner->at[length] > ' ') length++;
    if (*scanner->at < ' ' || *scanner->at > '~')
        return source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT, "expected %s, but found the byte 0x%02X",
                           what, (unsigned char)*scanner->at);
    return source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT, "expected %s, but found `%.*s`", what, length,
                       scanner->at);
}

bool scan_expect(Scanner *scanner, const char *token) {
    if (scan_accept(scanner, token)) return true;
    Phrase quoted;
    snprintf(quoted.text, sizeof quoted.text, "`%s`", token);
    return scan_unexpected(scanner, quoted.text);
}

bool scan_next_item(Scanner *scanner, int index, const char *closer) {
    if (!index) return !scan_accept(scanner, closer) && !scanner->source->failed;
    if (scan_accept(scanner, ",")) return true;
    scan_expect(scanner, closer);
    return false;
}

static Span scan_string(Scanner *scanner) {
    const char *start = scanner->at + 1, *end = start;
    while (*(end += strcspn(end, "\"\\\n")) == '\\' && end[1]) end += 2;
    if (*end != '"') source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT, "this string does not end on its line");
    else scanner->at = end + 1;
    return (Span){start, (size_t)(end - start)};
}

Span scan_name(Scanner *scanner) {
    char first = scan_peek(scanner);
    if (first == '"') return scan_string(scanner);
    const char *start = scanner->at;
    while (first && is_word_character(*scanner->at)) scanner->at++;
    return (Span){start, (size_t)(scanner->at - start)};
}

Span scan_sigil_name(Scanner *scanner, const char *sigil) {
    scan_expect(scanner, sigil);
    Span name = scan_name(scanner);
    if (!name.length) scan_unexpected(scanner, "a name");
    return name;
}

int64_t scan_integer(Scanner *scanner) {
    int sign = scan_accept(scanner, "-") ? -1 : 1;
    if (!is_digit(scan_peek(scanner))) return scan_unexpected(scanner, "an integer");
    const char *start = scanner->at;
    int64_t value = 0;
    for (; is_digit(*scanner->at); scanner->at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, sign * (*scanner->at - '0'), &value))
            return source_fail(scanner->source, start, TN_ERROR_FORMAT, "this integer does not fit in 64 bits");
    return value;
}

void scan_skip_brackets(Scanner *scanner) {
    const char *opener = scanner->at;
    size_t depth = 0;
    do {
        scanner->at += strcspn(scanner->at, "()[]{}<>\"/");
        char next = scan_peek(scanner);
        if (!next) {
            source_fail(scanner->source, opener, TN_ERROR_FORMAT, "this `%c` is never closed", *opener);
        } else if (next == '"') {
            scan_string(scanner);
        } else {
            bool is_arrow = next == '>' && scanner->at[-1] == '-';
            if (strchr("([{<", next)) depth++;
            else if (strchr(")]}>", next) && !is_arrow) depth--;
            scanner->at++;
        }
    } while (depth && !scanner->source->failed);
}

void scan_skip_term(Scanner *scanner) {
    char first = scan_peek(scanner);
    if (first && strchr("([{<", first)) {
        scan_skip_brackets(scanner);
        return;
    }
    const char *start = scanner->at;
    if (first && strchr("#!@-+", first)) scanner->at++;
    scan_name(scanner);
    if (scanner->at == start) scan_unexpected(scanner, "a value");
    else if (*scanner->at == '<' || (*scanner->at == '(' && first != '@')) scan_skip_brackets(scanner);
}

/* The value of a hexadecimal digit, or -1. */
static int hex_value(char digit) {
    int lower = digit | ' ';
    return is_digit(digit) ? digit - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

const char *span_unescape(Source *source, Span span) {
    char *text = SOURCE_ARRAY(source, char, span.length + 1), *out = text;
    for (const char *in = span.at, *end = in + span.length; text && in < end; in++) {
        if (*in != '\\' || in + 1 == end) {
            *out++ = *in;
        } else if (in + 2 < end && hex_value(in[1]) >= 0 && hex_value(in[2]) >= 0) {
            *out++ = (char)(hex_value(in[1]) * 16 + hex_value(in[2]));
            in += 2;
        } else {
            in++;
            *out++ = (char)(*in == 'n' ? '\n' : *in == 't' ? '\t' : *in);
        }
    }
    return text;
}

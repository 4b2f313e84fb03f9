/* The C compiler takes longer to parse all of the math headers than to compile a small kernel, so they are cut into
 * definitions, and a program gets only those that it reaches. */
#include "compile/loop/math_source.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define PASTE(file) ".incbin \"" KERNELS_FOLDER "/" file "\"\n"
__asm__(".pushsection .rodata\n.hidden math_headers\n.globl math_headers\nmath_headers:\n" PASTE("runtime.h")
            PASTE("math/vector.h") PASTE("math/lanes.h") PASTE("math/basic.h") PASTE("math/transcendental.h")
                PASTE("math/special.h") PASTE("math/complex.h") ".byte 0\n.popsection");
extern const char math_headers[];

enum { MAX_PIECES = 2048, MAX_NAMES = 4096 };

/* A preprocessor line, a typedef, a function, or a use of a macro that defines functions. */
typedef struct {
    const char *start, *end;
    bool is_optional, is_macro;
} Piece;

typedef struct {
    const char *start;
    size_t length;
    int piece;
} Name;

/* Names are in an open hash table. One that #if branches define in turn has an entry for each. */
static struct {
    Piece pieces[MAX_PIECES];
    Name names[MAX_NAMES];
    int piece_count;
} library;

static const char identifier_bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

/* The next identifier before `end` that starts with tnk_ or TNK_. */
static bool next_name(const char **at, const char *end, Name *name) {
    for (const char *text = *at; text < end; text++) {
        if ((*text != 't' || !starts_with(text, "tnk_")) && (*text != 'T' || !starts_with(text, "TNK_"))) continue;
        *name = (Name){text, strspn(text, identifier_bytes)};
        *at = text + name->length;
        return true;
    }
    return false;
}

/* The next entry for the name, or the free one that ends its run. `*cursor` starts at 0. */
static Name *next_entry(Name name, size_t *cursor) {
    for (uint64_t hash = hash_bytes(0, name.start, name.length);;) {
        Name *entry = &library.names[(hash + (*cursor)++) % MAX_NAMES];
        if (!entry->start || (entry->length == name.length && memcmp(entry->start, name.start, name.length) == 0))
            return entry;
    }
}

static bool is_defined(Name name) {
    size_t cursor = 0;
    return next_entry(name, &cursor)->start != NULL;
}

static void define(Name name) {
    size_t cursor = 0;
    Name *entry;
    while ((entry = next_entry(name, &cursor))->start) continue;
    *entry = (Name){name.start, name.length, library.piece_count};
}

static const char *end_of_line(const char *text) {
    const char *end = strchr(text, '\n');
    while (end[-1] == '\\') end = strchr(end + 1, '\n');
    return end + 1;
}

/* A piece of code ends with the first line at whose end all its brackets are closed. */
static const char *end_of_code(const char *text) {
    for (int depth = 0;; text++) {
        depth += (*text == '(' || *text == '{') - (*text == ')' || *text == '}');
        if (*text == '\n' && !depth && text[1] != ' ') return text + 1;
    }
}

/* A function, table or macro defines the name before its bracket. A macro's use defines its first name, and each
 * other that is new. */
static void define_names(Piece *piece) {
    bool is_function = starts_with(piece->start, "TNK_HOT ") || starts_with(piece->start, "TNK_PLAIN ") ||
                       starts_with(piece->start, "TNK_RARE ") || starts_with(piece->start, "static ");
    piece->is_macro = starts_with(piece->start, "#define TNK_");
    piece->is_optional = piece->is_macro || is_function || starts_with(piece->start, "TNK_");
    Name name;
    bool is_first = piece->is_optional;
    for (const char *at = piece->start; next_name(&at, piece->end, &name);) {
        if (piece->is_macro || (is_function && (*at == '(' || *at == '['))) {
            define(name);
            return;
        }
        if (is_function || *piece->start == '#' || *name.start != 't') continue;
        if (is_first || !is_defined(name)) define(name);
        is_first = false;
    }
}

static void cut_into_pieces(void) {
    memset(&library, 0, sizeof library); /* a child starts again if it was forked in the middle of this */
    for (const char *text = math_headers; *text;) {
        const char *start = text;
        if (*text == '\n') text++;
        else if (starts_with(text, "/*")) text = strstr(text, "*/") + 2;
        else if (starts_with(text, "//") || starts_with(text, "#include \"")) text = end_of_line(text);
        if (text != start) continue;
        text = *text == '#' ? end_of_line(text) : end_of_code(text);
        Piece *piece = &library.pieces[library.piece_count];
        *piece = (Piece){start, text};
        define_names(piece);
        library.piece_count++;
    }
}

static void prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, cut_into_pieces);
}

static void mark_used(const char *text, const char *end, bool *used);

/* Pieces use only a few levels of others, so this may recurse. */
static void mark_piece(int piece, bool *used) {
    if (used[piece]) return;
    used[piece] = true;
    mark_used(library.pieces[piece].start, library.pieces[piece].end, used);
}

/* A macro that pastes an ending on a name may mean any that starts so. */
static void mark_completions(Name prefix, bool *used) {
    for (const Name *entry = library.names; entry < library.names + MAX_NAMES; entry++)
        if (entry->length > prefix.length && memcmp(entry->start, prefix.start, prefix.length) == 0)
            mark_piece(entry->piece, used);
}

static void mark_used(const char *text, const char *end, bool *used) {
    Name name;
    while (next_name(&text, end, &name)) {
        if (starts_with(text, "##")) mark_completions(name, used);
        size_t cursor = 0;
        for (const Name *entry; (entry = next_entry(name, &cursor))->start;) mark_piece(entry->piece, used);
    }
}

bool math_source_add(Text *text, const char *code) {
    prepare();
    bool used[MAX_PIECES] = {false};
    for (int i = 0; i < library.piece_count; i++)
        if (!library.pieces[i].is_optional) mark_used(library.pieces[i].start, library.pieces[i].end, used);
    mark_used(code, code + strlen(code), used);
    for (int i = 0; i < library.piece_count; i++)
        if (used[i] || !library.pieces[i].is_optional)
            text_add_bytes(text, library.pieces[i].start, (size_t)(library.pieces[i].end - library.pieces[i].start));
    return text_ok(text);
}

const char *expr_operator(const Expr *expr) {
    static const char *const operators[PRIM_COUNT] = {
        [PRIM_ADD] = "+", [PRIM_SUB] = "-", [PRIM_MUL] = "*", [PRIM_DIV] = "/", [PRIM_AND] = "&",
        [PRIM_OR] = "|",  [PRIM_XOR] = "^", [PRIM_NOT] = "~", [PRIM_EQ] = "==", [PRIM_NE] = "!=",
        [PRIM_LT] = "<",  [PRIM_LE] = "<=", [PRIM_GT] = ">",  [PRIM_GE] = ">="};
    tn_dtype dtype = expr->args[0]->dtype;
    if (dtype_is(dtype, CLASS_COMPLEX) || (expr->prim == PRIM_DIV && !dtype_is(dtype, CLASS_FLOAT))) return NULL;
    return operators[expr->prim];
}

static bool converts_as_vector(tn_dtype from, tn_dtype to) {
    bool is_half = to == TN_F16 || to == TN_BF16;
    if (dtype_is(from, CLASS_FLOAT) && dtype_is(to, CLASS_INTEGER)) return from != TN_F64 && to == TN_I32;
    if (dtype_is(from, CLASS_INTEGER) && dtype_is(to, CLASS_FLOAT))
        return dtypes[from].bytes <= 2 || (from == TN_I32 && !is_half);
    return !is_half || from != TN_F64;
}

bool expr_has_vector_form(const Expr *expr) {
    tn_dtype from = expr->args[0]->dtype;
    if (expr->prim == PRIM_CONVERT) return converts_as_vector(from, expr->dtype);
    if (expr->prim == PRIM_SELECT || expr->prim == PRIM_BITCAST || expr_operator(expr)) return true;
    char name[64];
    int length = snprintf(name, sizeof name, "tnk_%s_%sv", prims[expr->prim].name, dtypes[dtypes[from].compute].name);
    prepare();
    return is_defined((Name){name, (size_t)length});
}

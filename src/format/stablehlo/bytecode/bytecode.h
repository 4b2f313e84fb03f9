/* MLIR bytecode in the VHLO dialect, StableHLO's portable form. It is disassembled into the generic text of StableHLO,
 * so that one parser and one importer serve both. Only the elements of constants stay where they are, as Source's
 * blobs.
 *
 * As with text, the first failure sticks in the source, and every cursor is at its end from then on. */
#ifndef TENON_FORMAT_STABLEHLO_BYTECODE_BYTECODE_H
#define TENON_FORMAT_STABLEHLO_BYTECODE_BYTECODE_H

#include "format/stablehlo/scanner.h"

#define BYTECODE_MAGIC "ML\xEFR"

static inline bool is_bytecode(Span bytes) { return span_strip(&bytes, BYTECODE_MAGIC); }
/* Writes the module to `text`, and makes that the source's. The source refers to `bytes` afterwards. */
bool bytecode_disassemble(Source *source, Span bytes, Text *text);

/* The rest is shared by this folder's files. */

/* The version of the bytecode format that brought each feature. */
enum {
    SINCE_DIALECT_VERSIONS = 1,
    SINCE_REGION_SECTIONS = 2,
    SINCE_USE_ORDERS = 3,
    SINCE_OPTIONAL_LOCATIONS = 4,
    SINCE_PROPERTIES = 5,
    NEWEST_BYTECODE = 6
};

typedef enum { DIALECT_BUILTIN, DIALECT_VHLO, DIALECT_SDY, DIALECT_OTHER } Dialect;

/* An attribute or a type. */
typedef struct {
    Span bytes;
    Dialect dialect;
    bool is_text;   /* its dialect has no encoding for it */
    bool has_alias; /* a location that the text refers to */
    int blob;       /* from 1, once its elements are among the source's blobs */
} Entry;

typedef struct {
    Span dialect, name;
} OperationName;

typedef struct {
    Source *source;
    Span bytes;
    uint64_t version;
    int string_count, dialect_count, attribute_count, type_count, property_count;
    Span *strings, *dialects, *properties;
    Entry *attributes, *types;
    VECTOR(OperationName) operation_names;
    VECTOR(Span) resources;
    Span operations;

    Text *text;
    VECTOR(int) aliases; /* the locations to write after the module */
    int depth;           /* of the attribute or type being written */
} Bytecode;

/* cursor.c */
typedef struct {
    Bytecode *file;
    const char *at, *end;
} Cursor;

static inline Cursor cursor_over(Bytecode *file, Span bytes) {
    return (Cursor){file, bytes.at, bytes.at + bytes.length};
}
static inline bool cursor_has_more(const Cursor *cursor) {
    return cursor->at < cursor->end && !cursor->file->source->failed;
}
/* Fails the source for damage at the cursor. Always false. */
bool cursor_refuse(const Cursor *cursor, const char *why);
Span cursor_bytes(Cursor *cursor, uint64_t count);
uint8_t cursor_byte(Cursor *cursor);
uint64_t cursor_varint(Cursor *cursor);
int64_t cursor_signed(Cursor *cursor);
/* The length of a list whose items take a byte or more. */
int cursor_count(Cursor *cursor);
int cursor_check_count(Cursor *cursor, uint64_t count);
/* A position in a table of `count` items, or -1 on failure. */
int cursor_index(Cursor *cursor, int count);
int cursor_check_index(Cursor *cursor, uint64_t index, int count);
Span cursor_string(Cursor *cursor);
/* Bytes that follow their count. */
Span cursor_blob(Cursor *cursor);
void cursor_align(Cursor *cursor, uint64_t alignment);
Span cursor_section(Cursor *cursor, int *id);

/* tables.c: reads everything but the operations. */
bool bytecode_read_tables(Bytecode *file);

/* attributes.c. An index of -1 stands for a failure. */
/* Whether there is no failure, and the text is within its limit. */
bool bytecode_ok(Bytecode *file);
void disassemble_span(Bytecode *file, Span span);
/* The name of an attribute, in quotes if it needs them. */
void disassemble_key(Bytecode *file, Span name);
void disassemble_type(Bytecode *file, int index);
void disassemble_attribute(Bytecode *file, int index);
/* The alias that stands for a location. */
void disassemble_alias(Bytecode *file, int index);
/* The text of a string attribute. */
Span bytecode_string(Bytecode *file, int index);
/* A cursor at the count and the entries of a builtin dictionary. */
Cursor bytecode_dictionary(Bytecode *file, int index);

/* vhlo.c */
/* In the text's spelling. */
void disassemble_operation_name(Bytecode *file, OperationName name);
/* In braces. Either index is -1 if the operation has no such part. */
void disassemble_operation_attributes(Bytecode *file, OperationName name, int property_index, int dictionary);

#endif

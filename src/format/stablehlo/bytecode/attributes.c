/* Writes attributes, locations and types as text. Each starts with a code of its dialect, and a table gives each code a
 * pattern: text in which an escape takes the next field and writes it.
 *
 *   %a %t  an attribute, a type          %A %T  a list of them, with commas     %o  an attribute that may be absent
 *   %s     a string, in quotes           %k     a string attribute, as a name   %D  a dictionary's entries
 *   %u %i  a number, a signed number     %I     a list of signed numbers        %S  a tensor's sizes
 *   %l     a location                    %L     the first of a list of them     %W  an integer type's width and sign
 *   %n     a type and a number of it     %v     the same for a list of integers %-  a number to skip
 *   %R     the first line of a range     %c     a choice among the words that follow
 *   %e %r  a type and its elements, in place or in a resource
 */
#include <stdlib.h>

#include "format/stablehlo/bytecode/bytecode.h"

/* Entries are shared, so a few bytes can stand for any amount of text. Real programs grow less than 30 times. */
enum { TEXT_ALLOWANCE = 1 << 20, TEXT_PER_BYTE = 128 };

enum { BUILTIN_DICTIONARY = 1, BUILTIN_STRING = 2, VHLO_STRING = 14 };

static const char *const builtin_attributes[] = {
    "[%A]",
    [BUILTIN_DICTIONARY] = "{%D}",
    [BUILTIN_STRING] = "%s",
    "%s",
    "@%k",
    "@%k",
    "%t",
    "unit",
    "%n",
    "%n",
    "callsite(%l)",
    "%a:%u",
    "fused[%L]",
    "fused[%L]",
    "%a(%l)",
    "unknown",
    "%r",
    "%v",
    "%e",
    [22] = "%a:%R",
};

static const char *const vhlo_attributes[] = {
    [1] = "[%A]",
    "%cfalse true",
    "%cEQ NE GE GT LE LT",
    "%cNOTYPE FLOAT TOTALORDER SIGNED UNSIGNED",
    "%u",
    "{%D}",
    "%cFFT IFFT RFFT IRFFT",
    "%n",
    "%n",
    "#stablehlo.output_operand_alias<output_tuple_indices = [%I], operand_index = %i, operand_tuple_indices = [%I]>",
    "%cDEFAULT HIGH HIGHEST",
    "%cDEFAULT THREE_FRY PHILOX",
    "%cINVALID UNIFORM NORMAL",
    [VHLO_STRING] = "%s",
    "%e",
    "%cINVALID NO_TRANSPOSE TRANSPOSE ADJOINT",
    "%t",
    [19] = "%cDEFAULT HIGHEST TOLERANCE",
    "#stablehlo.result_accuracy<%-%-%-mode = %a>",
    ":(%i)%i",
    "#stablehlo.axis_ref<name = %a>",
    "#stablehlo.replica_group_mesh_axes<mesh = %a, axes = %a>",
    "#stablehlo.mesh_axis<name = %a, size = %i>",
    "#stablehlo.mesh<axes = %a>",
};

/* Of a sharding, only the mesh and the axes of each dimension are kept. */
static const char *const sdy_attributes[] = {
    "#sdy<manual_axes{%A}>",
    "%s=%i",
    "#sdy.mesh<[%A]>",
    ":(%i)%i",
    "%s%o",
    "{%A}",
    "<%a, [%A]>",
    "#sdy.sharding_per_value<[%A]>",
    [15] = "<%a, [%A]>",
    "#sdy.sharding_per_value<[%A]>",
};

static const char *const builtin_types[] = {
    "%W",           "index",        "(%T) -> (%T)",   "bf16",          "f16",    "f32",
    "f64",          "f80",          "f128",           "complex<%t>",   "memref", "memref",
    "none",         "tensor<%S%t>", "tensor<%-%S%t>", "tuple<%T>",     "memref", "memref",
    "tensor<*x%t>", "vector",       "vector",         "tf32",          "f8E5M2", "f8E4M3",
    "f8E4M3FN",     "f8E5M2FNUZ",   "f8E4M3FNUZ",     "f8E4M3B11FNUZ", "f8E3M4", "f4E2M1FN",
    "f6E2M3FN",     "f6E3M2FN",     "f8E8M0FNU"};

static const char *const vhlo_types[] = {"i1",
                                         "complex<%t>",
                                         "bf16",
                                         "f16",
                                         "f32",
                                         "f64",
                                         "f8E4M3FN",
                                         "f8E5M2",
                                         "(%T) -> (%T)",
                                         "index",
                                         "i4",
                                         "i8",
                                         "i16",
                                         "i32",
                                         "i64",
                                         "ui4",
                                         "ui8",
                                         "ui16",
                                         "ui32",
                                         "ui64",
                                         "tensor<%S%t>",
                                         "tensor<%-%S%t>",
                                         "!stablehlo.token",
                                         "tuple<%T>",
                                         "!quant.uniform",
                                         "tensor<*x%t>",
                                         "!shape.witness",
                                         "f8E4M3FNUZ",
                                         "f8E5M2FNUZ",
                                         "f8E4M3B11FNUZ",
                                         "!quant.uniform",
                                         "i2",
                                         "ui2",
                                         "none",
                                         "tf32",
                                         "f8E4M3",
                                         "f8E3M4",
                                         "f4E2M1FN",
                                         "f6E2M3FN",
                                         "f6E3M2FN",
                                         "f8E8M0FNU",
                                         "memref",
                                         "!stablehlo.future",
                                         "f8E5M3FNU"};

typedef struct {
    const char *const *at;
    size_t count;
} Patterns;
#define PATTERNS(table)                                                                                                \
    { table, COUNT_OF(table) }
static const Patterns attribute_patterns[DIALECT_OTHER + 1] = {PATTERNS(builtin_attributes), PATTERNS(vhlo_attributes),
                                                               PATTERNS(sdy_attributes)},
                                                         type_patterns[DIALECT_OTHER + 1] = {PATTERNS(builtin_types),
                                                                                             PATTERNS(vhlo_types)};

bool bytecode_ok(Bytecode *file) {
    if (!text_ok(file->text)) return source_adopt_failure(file->source, NULL);
    if ((int64_t)file->text->length > min_of(TEXT_ALLOWANCE + TEXT_PER_BYTE * (int64_t)file->bytes.length, INT32_MAX))
        source_fail(file->source, NULL, TN_ERROR_UNSUPPORTED,
                    "with its shared attributes and types spelled out, bytecode can grow to 1 MiB and %d times its "
                    "size, and must stay under 2 GiB",
                    TEXT_PER_BYTE);
    return !file->source->failed;
}

void disassemble_span(Bytecode *file, Span span) { text_add_bytes(file->text, span.at, span.length); }

static void write_quoted(Bytecode *file, Span string) {
    text_add(file->text, "\"");
    for (const char *end = string.at + string.length, *plain = string.at;; string.at++) {
        if (string.at < end && (uint8_t)*string.at >= ' ' && *string.at != '"' && *string.at != '\\') continue;
        disassemble_span(file, (Span){plain, (size_t)(string.at - plain)});
        if (string.at == end) break;
        text_printf(file->text, "\\%02X", *string.at);
        plain = string.at + 1;
    }
    text_add(file->text, "\"");
}

void disassemble_key(Bytecode *file, Span name) {
    size_t plain = 0;
    while (plain < name.length && is_word_character(name.at[plain])) plain++;
    if (plain && plain == name.length) disassemble_span(file, name);
    else write_quoted(file, name);
}

/* A cursor past the attribute's code, which must be `builtin` or `vhlo`, as its dialect is. */
static Cursor open_attribute(Bytecode *file, int index, int builtin, int vhlo) {
    if (index < 0) return cursor_over(file, file->bytes);
    const Entry *entry = &file->attributes[index];
    Cursor cursor = cursor_over(file, entry->bytes);
    int code = entry->dialect == DIALECT_BUILTIN ? builtin : entry->dialect == DIALECT_VHLO ? vhlo : -1;
    if (entry->is_text || code < 0 || cursor_varint(&cursor) != (uint64_t)code)
        cursor_refuse(&cursor, "an attribute is of the wrong kind");
    return cursor;
}

Span bytecode_string(Bytecode *file, int index) {
    Cursor cursor = open_attribute(file, index, BUILTIN_STRING, VHLO_STRING);
    return cursor_string(&cursor);
}

Cursor bytecode_dictionary(Bytecode *file, int index) { return open_attribute(file, index, BUILTIN_DICTIONARY, -1); }

void disassemble_alias(Bytecode *file, int index) {
    if (index < 0) return;
    text_printf(file->text, "#%d", index);
    if (!file->attributes[index].has_alias && !PUSH(file->aliases, index)) source_adopt_failure(file->source, NULL);
    file->attributes[index].has_alias = true;
}

typedef struct {
    int bits;
    bool is_float, is_signed;
} NumberType;

/* Writes the type that comes next, and tells from its name what kind of number it is. */
static NumberType take_number_type(Cursor *cursor) {
    Text *text = cursor->file->text;
    size_t start = text->length;
    disassemble_type(cursor->file, cursor_index(cursor, cursor->file->type_count));
    const char *name = bytecode_ok(cursor->file) ? text_string(text) + start : "";
    long bits = strtol(name + strcspn(name, "123456789"), NULL, 10);
    return (NumberType){bits ? (int)min_of(bits, 128) : 64, strchr(name, 'f') != NULL, *name != 'u' && bits != 1};
}

static void write_integer(Bytecode *file, uint64_t value, NumberType type) {
    int spare = 64 - type.bits;
    if (type.bits == 1) text_add(file->text, value ? "true" : "false");
    else if (type.is_signed) text_printf(file->text, "%lld", (long long)((int64_t)(value << spare) >> spare));
    else text_printf(file->text, "%llu", (unsigned long long)value);
}

/* A float is written as its bits and its type. */
static void write_number(Cursor *cursor) {
    Bytecode *file = cursor->file;
    Cursor at_type = *cursor;
    size_t start = file->text->length;
    NumberType type = take_number_type(cursor);
    text_truncate(file->text, start);
    uint64_t value = type.bits <= 8 ? cursor_byte(cursor) : (uint64_t)cursor_signed(cursor);
    if (type.bits > 64) {
        text_add(file->text, "unknown");
    } else if (type.is_float) {
        text_printf(file->text, "0x%llX : ", (unsigned long long)value);
        take_number_type(&at_type);
    } else {
        write_integer(file, value, type);
    }
}

static void write_dense_array(Cursor *cursor) {
    Bytecode *file = cursor->file;
    text_add(file->text, "array<");
    NumberType type = take_number_type(cursor);
    cursor_varint(cursor); /* the count */
    Span data = cursor_blob(cursor);
    size_t size = (size_t)divide_up(type.bits, 8);
    for (size_t at = 0; size <= sizeof(uint64_t) && at + size <= data.length; at += size) {
        uint64_t value = 0;
        memcpy(&value, data.at + at, size);
        text_add(file->text, at ? ", " : ": ");
        write_integer(file, value, type);
    }
    text_add(file->text, ">");
}

static Span take_resource(Cursor *cursor) {
    Bytecode *file = cursor->file;
    int index = cursor_index(cursor, file->resources.count);
    if (index < 0) return (Span){0};
    if (!file->resources.at[index].length)
        source_fail(file->source, NULL, TN_ERROR_UNSUPPORTED,
                    "a constant's elements are elided; write the module with its resources");
    Cursor resource = cursor_over(file, file->resources.at[index]);
    uint64_t alignment = cursor_varint(&resource), size = cursor_varint(&resource);
    cursor_align(&resource, alignment);
    return cursor_bytes(&resource, size);
}

static void write_elements(Cursor *cursor, Entry *entry, bool in_resource) {
    Bytecode *file = cursor->file;
    int type = cursor_index(cursor, file->type_count);
    Blob blob = {in_resource ? take_resource(cursor) : cursor_blob(cursor)};
    if (!entry->blob && !PUSH(file->source->blobs, blob)) source_adopt_failure(file->source, NULL);
    if (!entry->blob) entry->blob = file->source->blobs.count;
    text_printf(file->text, "dense<#%d> : ", entry->blob - 1);
    disassemble_type(file, type);
}

static void write_field(Cursor *cursor, char kind);

static void write_list(Cursor *cursor, char item, const char *separator) {
    for (int count = cursor_count(cursor), i = 0; i < count && bytecode_ok(cursor->file); i++) {
        if (i) text_add(cursor->file->text, separator);
        write_field(cursor, item);
    }
}

static void write_field(Cursor *cursor, char kind) {
    Bytecode *file = cursor->file;
    Text *text = file->text;
    switch (kind) {
    case 'a': disassemble_attribute(file, cursor_index(cursor, file->attribute_count)); break;
    case 't': disassemble_type(file, cursor_index(cursor, file->type_count)); break;
    case 'l': disassemble_alias(file, cursor_index(cursor, file->attribute_count)); break;
    case 'k': disassemble_key(file, bytecode_string(file, cursor_index(cursor, file->attribute_count))); break;
    case 's': write_quoted(file, cursor_string(cursor)); break;
    case 'u': text_printf(text, "%llu", (unsigned long long)cursor_varint(cursor)); break;
    case 'i': text_printf(text, "%lld", (long long)cursor_signed(cursor)); break;
    case '-': cursor_varint(cursor); break;
    case 'n': write_number(cursor); break;
    case 'v': write_dense_array(cursor); break;
    case 'A': write_list(cursor, 'a', ", "); break;
    case 'T': write_list(cursor, 't', ", "); break;
    case 'I': write_list(cursor, 'i', ", "); break;
    case 'D': write_list(cursor, '=', ", "); break;
    case 'S': write_list(cursor, 'x', ""); break;
    case 'L':
    case 'R':
        if (cursor_count(cursor)) write_field(cursor, kind == 'L' ? 'l' : 'u');
        else text_add(text, "0");
        break;
    case '=':
        write_field(cursor, 'k');
        text_add(text, " = ");
        write_field(cursor, 'a');
        break;
    case 'o': {
        uint64_t flagged = cursor_varint(cursor);
        if (flagged & 1) disassemble_attribute(file, cursor_check_index(cursor, flagged >> 1, file->attribute_count));
        break;
    }
    case 'x': {
        int64_t size = cursor_signed(cursor);
        if (size < 0) text_add(text, "?x");
        else text_printf(text, "%lldx", (long long)size);
        break;
    }
    default: {
        enum { UNSIGNED = 2 };
        uint64_t width_and_sign = cursor_varint(cursor);
        text_printf(text, "%si%llu", width_and_sign & UNSIGNED ? "u" : "", (unsigned long long)width_and_sign >> 2);
    }
    }
}

static void write_choice(Cursor *cursor, const char *words) {
    for (uint64_t choice = cursor_varint(cursor); choice && *words; choice--) {
        words += strcspn(words, " ");
        words += *words == ' ';
    }
    if (!*words) cursor_refuse(cursor, "an enumerator is out of range");
    disassemble_span(cursor->file, (Span){words, strcspn(words, " ")});
}

static void write_pattern(Cursor *cursor, Entry *entry, const char *pattern) {
    for (const char *escape; (escape = strchr(pattern, '%')); pattern = escape + 2) {
        disassemble_span(cursor->file, (Span){pattern, (size_t)(escape - pattern)});
        if (escape[1] == 'c') {
            write_choice(cursor, escape + 2);
            return;
        }
        if (escape[1] == 'e' || escape[1] == 'r') write_elements(cursor, entry, escape[1] == 'r');
        else write_field(cursor, escape[1]);
    }
    text_add(cursor->file->text, pattern);
}

/* What is unknown fails only if the importer asks for it. */
static void write_entry(Bytecode *file, Entry *entry, Patterns patterns) {
    Cursor cursor = cursor_over(file, entry->bytes);
    if (!bytecode_ok(file)) return;
    if (++file->depth > TN_MAX_NESTING) {
        source_fail(file->source, NULL, TN_ERROR_UNSUPPORTED, "attributes and types can nest at most %d deep",
                    TN_MAX_NESTING);
    } else if (entry->is_text) {
        size_t length = strnlen(entry->bytes.at, entry->bytes.length);
        if (!length) cursor_refuse(&cursor, "an attribute or a type is empty");
        disassemble_span(file, (Span){entry->bytes.at, length});
    } else {
        uint64_t code = patterns.count ? cursor_varint(&cursor) : 0;
        write_pattern(&cursor, entry, code < patterns.count && patterns.at[code] ? patterns.at[code] : "unknown");
    }
    file->depth--;
}

void disassemble_type(Bytecode *file, int index) {
    if (index >= 0) write_entry(file, &file->types[index], type_patterns[file->types[index].dialect]);
}

void disassemble_attribute(Bytecode *file, int index) {
    if (index >= 0) write_entry(file, &file->attributes[index], attribute_patterns[file->attributes[index].dialect]);
}

/* The numbers, strings and sections that bytecode is made of, each checked against the bytes that are left. */
#include "format/stablehlo/bytecode/bytecode.h"

bool cursor_refuse(const Cursor *cursor, const char *why) {
    return source_fail(cursor->file->source, NULL, TN_ERROR_FORMAT, "damaged MLIR bytecode at byte %td: %s",
                       cursor->at - cursor->file->bytes.at, why);
}

Span cursor_bytes(Cursor *cursor, uint64_t count) {
    if (count > (uint64_t)(cursor->end - cursor->at)) cursor_refuse(cursor, "the data ends too soon");
    Span bytes = {cursor->at, cursor->file->source->failed ? 0 : count};
    cursor->at += bytes.length;
    return bytes;
}

uint8_t cursor_byte(Cursor *cursor) {
    Span byte = cursor_bytes(cursor, 1);
    return byte.length ? (uint8_t)*byte.at : 0;
}

/* The zeros at the low end of the first byte count the bytes that follow it. */
uint64_t cursor_varint(Cursor *cursor) {
    unsigned first = cursor_byte(cursor);
    if (first & 1) return first >> 1;
    int extra = first ? __builtin_ctz(first) : 8;
    Span rest = cursor_bytes(cursor, (uint64_t)extra);
    uint64_t value = 0;
    memcpy(&value, rest.at, rest.length);
    return first ? (value << 8 | first) >> (extra + 1) : value;
}

int64_t cursor_signed(Cursor *cursor) {
    uint64_t zigzag = cursor_varint(cursor);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

int cursor_check_count(Cursor *cursor, uint64_t count) {
    if (count > (uint64_t)(cursor->end - cursor->at)) cursor_refuse(cursor, "a list is longer than its data");
    return cursor->file->source->failed ? 0 : (int)count;
}

int cursor_count(Cursor *cursor) { return cursor_check_count(cursor, cursor_varint(cursor)); }

int cursor_check_index(Cursor *cursor, uint64_t index, int count) {
    if (index >= (uint64_t)count) cursor_refuse(cursor, "an index is past the end of its table");
    return cursor->file->source->failed ? -1 : (int)index;
}

int cursor_index(Cursor *cursor, int count) { return cursor_check_index(cursor, cursor_varint(cursor), count); }

Span cursor_string(Cursor *cursor) {
    int index = cursor_index(cursor, cursor->file->string_count);
    return index < 0 ? (Span){"", 0} : cursor->file->strings[index];
}

Span cursor_blob(Cursor *cursor) { return cursor_bytes(cursor, cursor_varint(cursor)); }

void cursor_align(Cursor *cursor, uint64_t alignment) {
    if (!alignment || alignment & (alignment - 1)) cursor_refuse(cursor, "an alignment is no power of two");
    else cursor_bytes(cursor, -(uint64_t)(cursor->at - cursor->file->bytes.at) & (alignment - 1));
}

Span cursor_section(Cursor *cursor, int *id) {
    enum { IS_ALIGNED = 0x80 };
    int head = cursor_byte(cursor);
    uint64_t length = cursor_varint(cursor);
    if (head & IS_ALIGNED) cursor_align(cursor, cursor_varint(cursor));
    *id = head & ~IS_ALIGNED;
    return cursor_bytes(cursor, length);
}

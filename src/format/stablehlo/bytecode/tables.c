/* Finds the sections of a bytecode file, and splits into their items the tables that operations refer to. */
#include "format/stablehlo/bytecode/bytecode.h"

enum {
    SECTION_STRINGS,
    SECTION_DIALECTS,
    SECTION_ENTRIES,
    SECTION_ENTRY_SIZES,
    SECTION_OPERATIONS,
    SECTION_RESOURCES,
    SECTION_RESOURCE_SIZES,
    SECTION_DIALECT_VERSION,
    SECTION_PROPERTIES,
    SECTION_COUNT
};

/* Their sizes come first, from the last to the first. Each string ends with a zero byte. */
static void read_strings(Bytecode *file, Cursor cursor) {
    int count = cursor_count(&cursor);
    if (!(file->strings = SOURCE_ARRAY(file->source, Span, count))) return;
    for (int i = count - 1; i >= 0; i--) file->strings[i].length = cursor_varint(&cursor);
    for (int i = 0; i < count; i++) {
        file->strings[i] = cursor_bytes(&cursor, file->strings[i].length);
        if (file->strings[i].length) file->strings[i].length--;
    }
    file->string_count = count;
}

static Span take_dialect(Cursor *cursor) {
    int index = cursor_index(cursor, cursor->file->dialect_count);
    return index < 0 ? (Span){"", 0} : cursor->file->dialects[index];
}

/* From version `since`, a name has a flag in its lowest bit. */
static Span take_name(Cursor *cursor, uint64_t since, bool *flag) {
    uint64_t number = cursor_varint(cursor);
    bool has_flag = cursor->file->version >= since;
    int index = cursor_check_index(cursor, number >> has_flag, cursor->file->string_count);
    *flag = has_flag && number & 1;
    return index < 0 ? (Span){"", 0} : cursor->file->strings[index];
}

static void read_dialects(Bytecode *file, Cursor cursor) {
    int count = cursor_count(&cursor), id;
    bool flag;
    if (!(file->dialects = SOURCE_ARRAY(file->source, Span, count))) return;
    for (int i = 0; i < count; i++) {
        file->dialects[i] = take_name(&cursor, SINCE_DIALECT_VERSIONS, &flag);
        if (flag) cursor_section(&cursor, &id);
    }
    file->dialect_count = count;
    if (file->version >= SINCE_OPTIONAL_LOCATIONS) cursor_varint(&cursor); /* the count of names came with those */
    while (cursor_has_more(&cursor)) {
        Span dialect = take_dialect(&cursor);
        for (int left = cursor_count(&cursor); left > 0; left--) {
            OperationName name = {dialect, take_name(&cursor, SINCE_PROPERTIES, &flag)};
            if (!PUSH(file->operation_names, name)) source_adopt_failure(file->source, NULL);
        }
    }
}

static Entry *read_entries(Cursor *sizes, Cursor *data, int count) {
    Source *source = sizes->file->source;
    Entry *entries = SOURCE_ARRAY(source, Entry, count);
    for (int filled = 0; filled < count && !source->failed;) {
        int dialect = span_choice(take_dialect(sizes), "builtin vhlo sdy"), left = cursor_count(sizes);
        if (left > count - filled) cursor_refuse(sizes, "there are more attributes or types than were declared");
        for (; left > 0 && !source->failed; left--) {
            uint64_t size = cursor_varint(sizes);
            entries[filled++] =
                (Entry){cursor_bytes(data, size >> 1), dialect < 0 ? DIALECT_OTHER : (Dialect)dialect, !(size & 1)};
        }
    }
    return entries;
}

static void read_attributes_and_types(Bytecode *file, Cursor sizes, Cursor data) {
    file->attribute_count = cursor_count(&sizes);
    file->type_count = cursor_count(&sizes);
    file->attributes = read_entries(&sizes, &data, file->attribute_count);
    file->types = read_entries(&sizes, &data, file->type_count);
}

static void read_properties(Bytecode *file, Cursor cursor) {
    file->property_count = cursor_count(&cursor);
    file->properties = SOURCE_ARRAY(file->source, Span, file->property_count);
    for (int i = 0; file->properties && i < file->property_count; i++) file->properties[i] = cursor_blob(&cursor);
}

/* The groups of outside tools come first, and attributes count only the resources of dialects. */
static void read_resources(Bytecode *file, Cursor sizes, Cursor data) {
    for (int outside = cursor_count(&sizes); cursor_has_more(&sizes); outside--) {
        cursor_varint(&sizes); /* the group's owner */
        for (int left = cursor_count(&sizes); left > 0; left--) {
            cursor_string(&sizes);
            Span resource = cursor_bytes(&data, cursor_varint(&sizes));
            cursor_byte(&sizes); /* its kind */
            if (outside <= 0 && !PUSH(file->resources, resource)) source_adopt_failure(file->source, NULL);
        }
    }
}

bool bytecode_read_tables(Bytecode *file) {
    Cursor cursor = cursor_over(file, file->bytes), sections[SECTION_COUNT] = {0};
    cursor_bytes(&cursor, strlen(BYTECODE_MAGIC));
    file->version = cursor_varint(&cursor);
    if (file->version > NEWEST_BYTECODE)
        return source_fail(file->source, NULL, TN_ERROR_UNSUPPORTED,
                           "this is version %llu of MLIR bytecode, and Tenon reads those up to %d; print it as text",
                           (unsigned long long)file->version, NEWEST_BYTECODE);
    while (cursor_byte(&cursor)) continue; /* the producer's name */
    while (cursor_has_more(&cursor)) {
        int id;
        Span section = cursor_section(&cursor, &id);
        if (id >= SECTION_COUNT || sections[id].file) return cursor_refuse(&cursor, "a section is unknown or repeated");
        sections[id] = cursor_over(file, section);
    }
    for (int id = 0; id <= SECTION_OPERATIONS; id++)
        if (!sections[id].file) return cursor_refuse(&cursor, "a section is missing");

    read_strings(file, sections[SECTION_STRINGS]);
    read_dialects(file, sections[SECTION_DIALECTS]);
    read_attributes_and_types(file, sections[SECTION_ENTRY_SIZES], sections[SECTION_ENTRIES]);
    if (sections[SECTION_PROPERTIES].file) read_properties(file, sections[SECTION_PROPERTIES]);
    if (sections[SECTION_RESOURCE_SIZES].file && sections[SECTION_RESOURCES].file)
        read_resources(file, sections[SECTION_RESOURCE_SIZES], sections[SECTION_RESOURCES]);
    Cursor operations = sections[SECTION_OPERATIONS];
    file->operations = (Span){operations.at, (size_t)(operations.end - operations.at)};
    return !file->source->failed;
}

/* Writes the operations of a bytecode file in the generic form, each on a line of its own. */
#include "format/stablehlo/bytecode/bytecode.h"

/* The parts that an operation has. */
enum {
    HAS_DICTIONARY = 0x01,
    HAS_RESULTS = 0x02,
    HAS_OPERANDS = 0x04,
    HAS_SUCCESSORS = 0x08,
    HAS_REGIONS = 0x10,
    HAS_USE_ORDERS = 0x20,
    HAS_PROPERTIES = 0x40
};

/* An operand is a position among the values of the open regions, counted from the innermost isolated one. A region
 * reserves the positions of all its values before those of the regions inside it. */
typedef struct {
    Bytecode *file;
    VECTOR(int) names; /* the number of each value in the text, or 0 until it is defined */
    int isolated;      /* where the positions start */
    int next, end;     /* the positions that the current region has left */
    int name_count, depth;
} Walker;

static void define(Walker *walker, const Cursor *cursor, int name) {
    if (walker->next < walker->end) walker->names.at[walker->next++] = name;
    else cursor_refuse(cursor, "a region has more values than it declared");
}

static int take_operand(Walker *walker, Cursor *cursor) {
    int position = cursor_index(cursor, walker->names.count - walker->isolated);
    int name = position < 0 || !walker->names.at ? 0 : walker->names.at[walker->isolated + position];
    if (!name) cursor_refuse(cursor, "a value is used before it is defined");
    return name;
}

/* The order of each value's uses is only kept to make MLIR's passes repeatable. */
static void skip_use_orders(Cursor *cursor, int value_count) {
    for (int left = value_count > 1 ? cursor_count(cursor) : 1; left > 0; left--) {
        if (value_count > 1) cursor_varint(cursor);
        for (int uses = cursor_check_count(cursor, cursor_varint(cursor) >> 1); uses > 0; uses--) cursor_varint(cursor);
    }
}

static void write_parameters(Walker *walker, Cursor *cursor) {
    Bytecode *file = walker->file;
    bool is_flagged = file->version >= SINCE_OPTIONAL_LOCATIONS;
    int count = cursor_count(cursor);
    text_add(file->text, "^entry(");
    for (int i = 0; i < count && bytecode_ok(file); i++) {
        uint64_t type = cursor_varint(cursor);
        if (!is_flagged || type & 1) cursor_varint(cursor); /* its location */
        define(walker, cursor, ++walker->name_count);
        text_printf(file->text, "%s%%%d: ", i ? ", " : "", walker->name_count);
        disassemble_type(file, cursor_check_index(cursor, type >> is_flagged, file->type_count));
    }
    text_add(file->text, "):\n");
    if (file->version >= SINCE_USE_ORDERS && cursor_byte(cursor)) skip_use_orders(cursor, count);
}

static void write_operation(Walker *walker, Cursor *cursor);

static void write_block(Walker *walker, Cursor *cursor) {
    uint64_t head = cursor_varint(cursor);
    if (head & 1) write_parameters(walker, cursor);
    for (int left = cursor_check_count(cursor, head >> 1); left > 0 && bytecode_ok(walker->file); left--)
        write_operation(walker, cursor);
}

static void write_region(Walker *walker, Cursor *cursor) {
    Source *source = walker->file->source;
    if (cursor_varint(cursor) != 1) source_fail(source, NULL, TN_ERROR_UNSUPPORTED, "a region must have one block");
    int next = walker->next, end = walker->end, first = walker->names.count, count = cursor_count(cursor);
    /* Each value of the open regions takes a byte or more. */
    if ((size_t)first + (size_t)count > walker->file->bytes.length)
        cursor_refuse(cursor, "too many values are declared");
    for (; count > 0 && !source->failed; count--)
        if (!PUSH(walker->names, 0)) source_adopt_failure(source, NULL);
    walker->next = first;
    walker->end = walker->names.count;
    text_add(walker->file->text, "{\n");
    write_block(walker, cursor);
    text_add(walker->file->text, "}");
    if (walker->next != walker->end) cursor_refuse(cursor, "a region has fewer values than it declared");
    walker->names.count = first;
    walker->next = next;
    walker->end = end;
}

static void write_regions(Walker *walker, Cursor *cursor) {
    Bytecode *file = walker->file;
    uint64_t head = cursor_varint(cursor);
    int outer = walker->isolated, id;
    Cursor section;
    if (head & 1) walker->isolated = walker->names.count;
    if (head & 1 && file->version >= SINCE_REGION_SECTIONS) {
        section = cursor_over(file, cursor_section(cursor, &id));
        cursor = &section;
    }
    if (++walker->depth > TN_MAX_NESTING)
        source_fail(file->source, NULL, TN_ERROR_UNSUPPORTED, "regions can nest at most %d deep", TN_MAX_NESTING);
    text_add(file->text, " (");
    for (int count = cursor_check_count(cursor, head >> 1), i = 0; i < count && bytecode_ok(file); i++) {
        if (i) text_add(file->text, ", ");
        write_region(walker, cursor);
    }
    text_add(file->text, ")");
    walker->depth--;
    walker->isolated = outer;
}

typedef struct {
    OperationName name;
    int parts, location, dictionary, properties, result_count, operand_count;
    Cursor result_types;
} Head;

/* Everything up to the operands. */
static Head take_head(Cursor *cursor) {
    Bytecode *file = cursor->file;
    int name = cursor_index(cursor, file->operation_names.count);
    Head head = {.parts = cursor_byte(cursor)};
    if (name >= 0) head.name = file->operation_names.at[name];
    head.location = cursor_index(cursor, file->attribute_count);
    head.dictionary = head.parts & HAS_DICTIONARY ? cursor_index(cursor, file->attribute_count) : -1;
    head.properties = head.parts & HAS_PROPERTIES ? cursor_index(cursor, file->property_count) : -1;
    head.result_count = head.parts & HAS_RESULTS ? cursor_count(cursor) : 0;
    head.result_types = *cursor;
    for (int i = 0; i < head.result_count; i++) cursor_varint(cursor);
    head.operand_count = head.parts & HAS_OPERANDS ? cursor_count(cursor) : 0;
    if (head.parts & HAS_SUCCESSORS) cursor_refuse(cursor, "StableHLO has no branches between blocks");
    return head;
}

/* Where dialects are mixed, a cast stands between VHLO's types and the builtin ones. The text has one kind. */
static bool is_cast(const Head *head) {
    return span_is(head->name.name, "unrealized_conversion_cast") && head->operand_count == 1 &&
           head->result_count == 1 && !(head->parts & HAS_REGIONS);
}

static void write_operation(Walker *walker, Cursor *cursor) {
    Bytecode *file = walker->file;
    Text *text = file->text;
    Head head = take_head(cursor);
    if (file->source->failed) return;
    if (is_cast(&head)) {
        define(walker, cursor, take_operand(walker, cursor));
        if (head.parts & HAS_USE_ORDERS) skip_use_orders(cursor, 1);
        return;
    }
    int first_name = walker->name_count + 1;
    for (int i = 0; i < head.result_count; i++)
        text_printf(text, "%%%d%s", ++walker->name_count, i + 1 < head.result_count ? ", " : " = ");
    disassemble_operation_name(file, head.name);
    text_add(text, "(");
    for (int i = 0; i < head.operand_count; i++)
        text_printf(text, "%s%%%d", i ? ", " : "", take_operand(walker, cursor));
    text_add(text, ") <");
    disassemble_operation_attributes(file, head.name, head.properties, head.dictionary);
    text_add(text, ">");
    if (head.parts & HAS_USE_ORDERS) skip_use_orders(cursor, head.result_count);
    if (head.parts & HAS_REGIONS) write_regions(walker, cursor);

    text_add(text, " : () -> (");
    for (int i = 0; i < head.result_count && bytecode_ok(file); i++) {
        define(walker, cursor, first_name + i);
        if (i) text_add(text, ", ");
        disassemble_type(file, cursor_index(&head.result_types, file->type_count));
    }
    text_add(text, ") loc(");
    disassemble_alias(file, head.location);
    text_add(text, ")\n");
}

bool bytecode_disassemble(Source *source, Span bytes, Text *text) {
    Bytecode file = {source, bytes, .text = text};
    Walker walker = {&file};
    source->is_disassembled = true;
    if (bytecode_read_tables(&file)) {
        Cursor cursor = cursor_over(&file, file.operations);
        write_block(&walker, &cursor);
    }
    /* Writing one may add the locations inside it. */
    for (int i = 0; i < file.aliases.count && bytecode_ok(&file); i++) {
        text_printf(text, "#%d = loc(", file.aliases.at[i]);
        disassemble_attribute(&file, file.aliases.at[i]);
        text_add(text, ")\n");
    }
    memory_free(walker.names.at);
    memory_free(file.operation_names.at);
    memory_free(file.resources.at);
    memory_free(file.aliases.at);
    source->text = text_string(text);
    source->length = (int64_t)text->length;
    return bytecode_ok(&file);
}

/* Finds attributes and reads their values, in each spelling that MLIR has printed. */
#include "format/stablehlo/syntax.h"

/* The longest list is a window's padding. */
enum { MAX_LIST_LENGTH = 2 * TN_MAX_RANK };

bool attribute_add(Source *source, Attribute **list, Span name, const char *value) {
    Attribute *attribute = SOURCE_ARRAY(source, Attribute, 1);
    if (!attribute) return false;
    *attribute = (Attribute){name, value, *list};
    *list = attribute;
    return true;
}

static void skip_entry_value(Scanner *scanner) {
    for (char next; (next = scan_peek(scanner)) && !strchr(",}>", next);)
        if (!scan_accept(scanner, "->") && !scan_accept(scanner, ":")) scan_skip_term(scanner);
}

void scan_entries(Scanner *scanner, Attribute **list, const char *closer) {
    for (int i = 0; scan_next_item(scanner, i, closer); i++) {
        Span name = scan_name(scanner);
        if (!name.length) scan_unexpected(scanner, "an attribute's name");
        if (!scan_accept(scanner, "=")) continue;
        attribute_add(scanner->source, list, name, scanner->at);
        skip_entry_value(scanner);
    }
}

void scan_attributes(Scanner *scanner, Attribute **list) {
    bool is_angled = scan_accept(scanner, "<");
    if (!is_angled) scan_expect(scanner, "{");
    scan_entries(scanner, list, is_angled ? ">" : "}");
}

Scanner attribute_find(Source *source, const Attribute *list, const char *names) {
    while (list && span_choice(list->name, names) < 0) list = list->next;
    return (Scanner){source, list ? list->value : NULL};
}

Scanner attribute_positional(Source *source, const Attribute *list, int position) {
    /* The list runs from the last attribute to the first. */
    int later = -position - 1;
    for (const Attribute *attribute = list; attribute; attribute = attribute->next) later += !attribute->name.length;
    while (list && (list->name.length || later-- != 0)) list = list->next;
    return (Scanner){source, list ? list->value : NULL};
}

Attribute *attribute_entries(Scanner attribute) {
    Attribute *entries = NULL;
    if (!attribute.at) return NULL;
    if (scan_accept(&attribute, "#")) scan_name(&attribute);
    scan_attributes(&attribute, &entries);
    return entries;
}

static int64_t scan_integer_or_bool(Scanner *scanner) {
    return scan_accept(scanner, "true") ? 1 : scan_accept(scanner, "false") ? 0 : scan_integer(scanner);
}

int64_t attribute_integer(Scanner attribute, int64_t otherwise) {
    return attribute.at ? scan_integer_or_bool(&attribute) : otherwise;
}

typedef struct {
    int count;
    int64_t at[MAX_LIST_LENGTH];
} List;

static bool list_add(Scanner *scanner, List *list, int64_t value) {
    if (list->count == MAX_LIST_LENGTH)
        return source_fail(scanner->source, scanner->at, TN_ERROR_UNSUPPORTED,
                           "this list is too long: a tensor has at most %d axes", TN_MAX_RANK);
    list->at[list->count++] = value;
    return true;
}

static void scan_list_items(Scanner *scanner, List *list, const char *closer, bool may_nest) {
    for (int i = 0; scan_next_item(scanner, i, closer); i++)
        if (may_nest && scan_accept(scanner, "[")) scan_list_items(scanner, list, "]", false);
        else list_add(scanner, list, scan_integer_or_bool(scanner));
}

static void scan_dense_list(Scanner *scanner, List *list) {
    const Type *type;
    const Tensor *tensor = (const Tensor *)value_peek(scan_dense(scanner, &type));
    for (int64_t i = 0; tensor && i < ints_product(type->dims); i++)
        if (!list_add(scanner, list, tensor_int(tensor, tensor->shape.rank ? i : 0))) break;
}

tn_ints attribute_ints(Scanner *attribute, tn_ints otherwise) {
    if (!attribute->at) return otherwise;
    List list = {0};
    if (scan_accept(attribute, "[")) {
        scan_list_items(attribute, &list, "]", true);
    } else if (scan_accept(attribute, "array")) {
        scan_expect(attribute, "<");
        scan_name(attribute);
        scan_accept(attribute, ":");
        scan_list_items(attribute, &list, ">", false);
    } else if (scan_peek(attribute) == 'd') {
        scan_dense_list(attribute, &list);
    } else {
        scan_unexpected(attribute, "a list of integers");
    }
    int64_t *copy = SOURCE_ARRAY(attribute->source, int64_t, list.count);
    if (!copy) return ints_zeros(0);
    return (tn_ints){list.count, memcpy(copy, list.at, (size_t)list.count * sizeof *copy)};
}

Span attribute_word(Scanner attribute) {
    if (!attribute.at) return (Span){"", 0};
    scan_accept(&attribute, "[");
    scan_accept(&attribute, "@");
    if (!scan_accept(&attribute, "#")) return scan_name(&attribute);
    scan_name(&attribute);
    scan_expect(&attribute, "<");
    Span word = scan_name(&attribute);
    return scan_peek(&attribute) == '>' ? word : scan_name(&attribute);
}

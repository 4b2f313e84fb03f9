/* A function's parameters and results as they are declared, for hosts that have a calling convention to keep. */
#include <tenon/group.h>

#include "format/stablehlo/syntax.h"

/* A string's text, and otherwise the first word, which is the whole of a number or a bool. */
static tn_value value_text(Source *source, const char *at) {
    Scanner value = {source, at};
    const char *text = span_unescape(source, scan_name(&value));
    return text ? tn_static_text(text) : value_failed();
}

static tn_value declaration(Source *source, const Type *type, const char *dictionary) {
    tn_value attributes = tn_group(0, NULL);
    for (const Attribute *each = attribute_entries((Scanner){source, dictionary}); each; each = each->next) {
        const char *name = span_unescape(source, each->name);
        attributes = name ? tn_set(attributes, name, value_text(source, each->value)) : value_failed();
    }
    return TN_GROUP({"tensors", tn_static_int(type->leaf_count)}, {"attributes", attributes});
}

/* The pretty form has each dictionary after its type, and the generic form lists them all apart. */
static tn_value declare_next(tn_value declarations, const Type *type, Scanner *list) {
    const char *dictionary = type->attributes;
    if (list->at && (scan_accept(list, "[") || scan_accept(list, ",")) && scan_peek(list) == '{') {
        dictionary = list->at;
        scan_skip_brackets(list);
    }
    return tn_append(declarations, declaration(list->source, type, dictionary));
}

tn_value function_signature(Source *source, const FunctionSyntax *function) {
    tn_value parameters = TN_LIST(), results = TN_LIST();
    Scanner list = attribute_find(source, function->attributes, "arg_attrs");
    for (const Definition *each = function->body->parameters; each; each = each->next)
        parameters = declare_next(parameters, each->type, &list);
    list = attribute_find(source, function->attributes, "res_attrs");
    for (const Type *each = function->result_types; each; each = each->next)
        results = declare_next(results, each, &list);
    tn_value signature = TN_GROUP({"parameters", parameters}, {"results", results});
    if (!value_object(signature)) source_adopt_failure(source, function->name.at);
    return signature;
}

/* What the rules for operations share: reading attributes, and refusing. */
#include <stdarg.h>
#include <stdio.h>

#include "format/stablehlo/import.h"

tn_value site_refuse(const Site *site, tn_status status, const char *format, ...) {
    char message[FAILURE_MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    Span name = site->operation->name;
    /* With no line to name, the location is all that tells which operation it is. */
    Phrase origin =
        note_phrase(site->source->is_disassembled ? location_note(site->importer->module, site->operation) : NULL);
    source_fail(site->source, name.at, status, "%s%s%.*s: %s", origin.text, *origin.text ? ": " : "", SPAN_TEXT(name),
                message);
    return (tn_value){0};
}

Scanner site_attribute(const Site *site, const char *names) {
    return attribute_find(site->source, site->attributes, names);
}

Scanner site_required(const Site *site, const char *names) {
    Scanner attribute = site_attribute(site, names);
    if (attribute.at) return attribute;
    site_refuse(site, TN_ERROR_FORMAT, "the attribute %s is missing", word_at(names, 0).text);
    return (Scanner){site->source, site->operation->name.at};
}

Scanner site_named_or_positional(const Site *site, const char *name, int position) {
    Scanner attribute = attribute_positional(site->source, site->attributes, position);
    return attribute.at ? attribute : site_required(site, name);
}

tn_ints site_required_ints(const Site *site, const char *names) {
    Scanner attribute = site_required(site, names);
    return attribute_ints(&attribute, ints_zeros(0));
}

int site_choice(const Site *site, Scanner attribute, const char *words) {
    Span word = attribute_word(attribute);
    int choice = span_choice(word, words);
    if (choice < 0) site_refuse(site, TN_ERROR_FORMAT, "expected one of %s, but found `%.*s`", words, SPAN_TEXT(word));
    return (int)max_of(choice, 0);
}

tn_ints site_ints(const Site *site, const char *names, tn_ints otherwise) {
    Scanner attribute = site_attribute(site, names);
    return attribute_ints(&attribute, otherwise);
}

int64_t site_integer(const Site *site, const char *names, int64_t otherwise) {
    return attribute_integer(site_attribute(site, names), otherwise);
}

void site_padding(const Site *site, const char *names, int rank, tn_ints *low, tn_ints *high) {
    *low = *high = ints_zeros(rank);
    if (!site_attribute(site, names).at) return;
    tn_ints pairs = site_required_ints(site, names);
    if (pairs.count != 2 * rank) site_refuse(site, TN_ERROR_FORMAT, "the padding must be %d pairs", rank);
    int64_t *sides = site->source->failed ? NULL : SOURCE_ARRAY(site->source, int64_t, pairs.count);
    if (!sides) return;
    for (int i = 0; i < pairs.count; i++) sides[i % 2 * rank + i / 2] = pairs.at[i];
    low->at = sides;
    high->at = sides + rank;
}

Op site_spelled_op(const Site *site) {
    Op op = {.prim = site->prim};
    const Spelling *spelling = spelling_of(site->prim);
    Site inside = *site;
    if (spelling->group) inside.attributes = attribute_entries(site_required(site, spelling->group));
    for (int i = 0; i < COUNT_OF(spelling->names) && spelling->names[i]; i++) {
        const char *names = spelling->names[i];
        if (!op_attribute(&op, i)->is_list) *op_number(&op, i) = attribute_integer(site_required(site, names), 0);
        else
            *op_list(&op, i) =
                spelling->group ? site_ints(&inside, names, ints_zeros(0)) : site_required_ints(site, names);
    }
    if (op.prim != PRIM_GATHER && op.prim != PRIM_SCATTER) return op;
    op.indexing.index_axis = site_integer(&inside, "index_vector_dim", 0);
    op.indexing.sorted = site_integer(site, "indices_are_sorted", false);
    op.indexing.unique = site_integer(site, "unique_indices", false);
    if (op.prim == PRIM_GATHER) op.indexing.slice_sizes = site_required_ints(site, "slice_sizes");
    return op;
}

const Type *site_result(const Site *site, int index) {
    static const Type none;
    const Definition *result = site->operation->results;
    while (result && index--) result = result->next;
    return result ? result->type : &none;
}

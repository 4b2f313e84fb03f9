/* Turns locations into notes. JAX nests them as "type:"("name"(callsite("function"("file":line:column) at ...))), so
 * all that a note holds lies along the way through each location's first part. */
#include "format/stablehlo/syntax.h"

/* Bounds the walk through aliases, which may form a cycle. */
enum { MAX_STEPS = 64 };
/* Many operations can lead to one long name. Once the text has been read this many times over, they get no notes. */
enum { MAX_REREADINGS = 32 };

static Alias *scan_alias(Module *module, Scanner *scanner) {
    return scan_peek(scanner) == '#' ? symbols_find(&module->aliases, scan_sigil_name(scanner, "#")) : NULL;
}

/* Reads a file and line, or a name. Tells whether a location inside follows. */
static bool scan_named_part(Scanner *scanner, Note *fields) {
    Span text = scan_name(scanner);
    if (scan_accept(scanner, ":")) {
        fields->source_file = span_unescape(scanner->source, text);
        fields->source_line = (int)max_of(0, min_of(scan_integer(scanner), INT32_MAX));
        return false;
    }
    if (!fields->op_type && !fields->op_name && text.length && text.at[text.length - 1] == ':')
        fields->op_type = span_unescape(scanner->source, (Span){text.at, text.length - 1});
    else if (!fields->op_name) fields->op_name = span_unescape(scanner->source, text);
    return scan_accept(scanner, "(");
}

/* Tells whether a location inside follows. */
static bool scan_part(Scanner *scanner, Note *fields) {
    if (scan_accept(scanner, "loc") || scan_accept(scanner, "callsite")) {
        scan_accept(scanner, "(");
    } else if (scan_accept(scanner, "fused")) {
        if (scan_peek(scanner) == '<') scan_skip_brackets(scanner);
        scan_accept(scanner, "[");
    } else {
        return scan_peek(scanner) == '"' && scan_named_part(scanner, fields);
    }
    return true;
}

static void scan_location(Module *module, Scanner scanner, Note *fields) {
    for (int step = 0; step < MAX_STEPS; step++) {
        const char *start = scanner.at;
        const Alias *alias = scan_alias(module, &scanner);
        bool goes_on = alias || scan_part(&scanner, fields);
        module->location_bytes += scanner.at - start;
        if (!goes_on) return;
        if (alias) scanner.at = alias->value;
    }
}

const Note *location_note(Module *module, const Operation *operation) {
    if (!operation->location) return NULL;
    Scanner scanner = {&module->source, operation->location}, probe = scanner;
    Alias *alias = scan_alias(module, &probe);
    if (alias && alias->note) return alias->note;
    if (module->location_bytes > MAX_REREADINGS * module->source.length) return NULL;
    Note fields = {0};
    scan_location(module, scanner, &fields);
    if (!fields.op_name && !fields.op_type && !fields.source_file) return NULL;
    const Note *note = note_new(&fields);
    if (note && alias) alias->note = note;
    else note = (const Note *)value_object(value_take(note));
    if (!note) source_adopt_failure(&module->source, operation->location);
    return note;
}

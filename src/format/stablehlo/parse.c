/* Parses a module into its syntax tree. The pretty forms are regular enough for one grammar: operands, punctuation and
 * attributes in any order, then the types. Only reduce, while and manual_computation need more. */
#include "format/stablehlo/syntax.h"

/* What a name such as %3 stands for while its region is open: one value, or the several that %3#0 and on pick from. */
typedef struct Binding Binding;
struct Binding {
    Span name;
    int count;
    Definition *definitions; /* an array */
    Binding *hidden, *earlier;
};

typedef struct {
    Scanner scanner;
    Module *module;
    Symbols values;
    Binding *bindings; /* the latest of all that are in scope */
    int depth;
    int64_t result_count;
    VECTOR(Definition *) operands; /* of the operation at hand */
} Parser;

/* A list of definitions under construction, whose names come into scope later. */
typedef struct {
    Definition *first, *last;
    Binding *names;
    int count;
} Declared;

/* Each result has a type of its own in the text, which bounds what a few characters can make us allocate. */
enum { SHORTEST_TYPE = sizeof "tuple<>" - 1 };

static bool refuse(Parser *parser, const char *at, const char *message) {
    return source_fail(parser->scanner.source, at, TN_ERROR_FORMAT, "%s", message);
}

static Definition *declare(Parser *parser, Declared *list, Span name, int count) {
    Binding *binding = SOURCE_ARRAY(parser->scanner.source, Binding, 1);
    Definition *definitions = SOURCE_ARRAY(parser->scanner.source, Definition, count);
    if (!binding || !definitions) return NULL;
    *binding = (Binding){name, count, definitions, .earlier = list->names};
    list->names = binding;
    for (int i = 0; i < count; i++) {
        *(list->last ? &list->last->next : &list->first) = &definitions[i];
        list->last = &definitions[i];
    }
    list->count += count;
    return definitions;
}

static void bring_into_scope(Parser *parser, const Declared *list) {
    for (Definition *definition = list->first; definition; definition = definition->next)
        definition->depth = parser->depth;
    for (Binding *binding = list->names, *next; binding; binding = next) {
        next = binding->earlier;
        binding->hidden = symbols_find(&parser->values, binding->name);
        if (binding->hidden && binding->hidden->definitions->depth == parser->depth)
            source_fail(parser->scanner.source, binding->name.at - 1, TN_ERROR_FORMAT, "%%%.*s is defined twice",
                        SPAN_TEXT(binding->name));
        binding->earlier = parser->bindings;
        parser->bindings = binding;
        symbols_set(parser->scanner.source, &parser->values, binding->name, binding);
    }
}

static void parse_operand(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    Span name = scan_sigil_name(scanner, "%");
    int64_t index = scan_accept(scanner, "#") ? scan_integer(scanner) : 0;
    const Binding *binding = symbols_find(&parser->values, name);
    if (!binding)
        source_fail(scanner->source, name.at - 1, TN_ERROR_FORMAT, "%%%.*s is not defined here", SPAN_TEXT(name));
    else if (index < 0 || index >= binding->count)
        source_fail(scanner->source, name.at - 1, TN_ERROR_FORMAT, "%%%.*s has %d results, so none numbered %lld",
                    SPAN_TEXT(name), binding->count, (long long)index);
    else if (!PUSH(parser->operands, &binding->definitions[index])) source_adopt_failure(scanner->source, name.at);
}

/* Moves the operands met so far into the operation, taking every `stride`th one at a time. */
static void take_operands(Parser *parser, Operation *operation, int stride) {
    int count = parser->operands.count, next = 0;
    parser->operands.count = 0;
    if (!(operation->operands = SOURCE_ARRAY(parser->scanner.source, Definition *, count))) return;
    for (int first = 0; first < stride; first++)
        for (int i = first; i < count; i += stride) operation->operands[next++] = parser->operands.at[i];
    operation->operand_count = count;
}

static const char *parse_location(Scanner *scanner) {
    if (!scan_accept(scanner, "loc")) return NULL;
    if (scan_peek(scanner) != '(') scan_expect(scanner, "(");
    const char *inside = scanner->at + 1;
    scan_skip_term(scanner);
    return inside;
}

/* %name: type {attributes} loc(...) */
static void parse_parameter(Parser *parser, Declared *parameters) {
    Scanner *scanner = &parser->scanner;
    Definition *parameter = declare(parser, parameters, scan_sigil_name(scanner, "%"), 1);
    Type *type = parameter && scan_expect(scanner, ":") ? scan_type(scanner) : NULL;
    if (type) parameter->type = type;
    scan_type_attributes(scanner, type);
    parse_location(scanner);
}

static void parse_parameters(Parser *parser, Declared *parameters) {
    scan_expect(&parser->scanner, "(");
    for (int i = 0; scan_next_item(&parser->scanner, i, ")"); i++) parse_parameter(parser, parameters);
}

static bool is_return(Span name) { return span_choice(name, "stablehlo.return return func.return sdy.return") >= 0; }

static Operation *parse_operation(Parser *parser);

static bool enter(Parser *parser) {
    return ++parser->depth <= TN_MAX_NESTING ||
           source_fail(parser->scanner.source, parser->scanner.at, TN_ERROR_UNSUPPORTED,
                       "regions can nest at most %d deep", TN_MAX_NESTING);
}

/* `parameters` are those that the pretty form has declared outside the braces. */
static Region *parse_region(Parser *parser, Declared parameters) {
    Scanner *scanner = &parser->scanner;
    Region *region = SOURCE_ARRAY(scanner->source, Region, 1);
    if (!region || !scan_expect(scanner, "{") || !enter(parser)) return NULL;
    if (scan_peek(scanner) == '^') {
        scan_sigil_name(scanner, "^");
        if (scan_peek(scanner) == '(') parse_parameters(parser, &parameters);
        scan_expect(scanner, ":");
    }
    Binding *outer = parser->bindings;
    bring_into_scope(parser, &parameters);
    region->parameters = parameters.first;
    for (Operation **end = &region->operations;; end = &(*end)->next) {
        if (scan_peek(scanner) == '}') refuse(parser, scanner->at, "this region ends without a return");
        if (!(*end = parse_operation(parser)) || is_return((*end)->name)) break;
    }
    for (; parser->bindings != outer; parser->bindings = parser->bindings->earlier)
        symbols_set(scanner->source, &parser->values, parser->bindings->name, parser->bindings->hidden);
    parser->depth--;
    return scan_expect(scanner, "}") ? region : NULL;
}

static void add_region(Parser *parser, Operation *operation, Region **last, Declared parameters) {
    Region *region = parse_region(parser, parameters);
    if (!region) return;
    *(*last ? &(*last)->next : &operation->regions) = region;
    *last = region;
    operation->region_count++;
}

static Type *parse_type_list(Scanner *scanner) {
    Type *first = scan_type(scanner);
    for (Type *last = first; last && scan_accept(scanner, ","); last = last->next) last->next = scan_type(scanner);
    return first;
}

static int type_count(const Type *type) {
    int count = 0;
    for (; type; type = type->next) count++;
    return count;
}

/* Where there is no arrow, the results have the last of the types listed. */
static void parse_signature(Parser *parser, Operation *operation, const Declared *results) {
    Scanner *scanner = &parser->scanner;
    const Type *types = scan_peek(scanner) == '(' ? scan_result_types(scanner) : parse_type_list(scanner);
    if (scan_accept(scanner, "->")) {
        operation->operand_types = types;
        types = scan_result_types(scanner);
    } else {
        if (is_return(operation->name)) operation->operand_types = types;
        for (int extra = type_count(types) - results->count; extra > 0; extra--) types = types->next;
    }
    if (results->count && type_count(types) != results->count)
        source_fail(scanner->source, operation->name.at, TN_ERROR_FORMAT, "%.*s names %d results but has types for %d",
                    SPAN_TEXT(operation->name), results->count, type_count(types));
    for (Definition *result = results->first; result && types; result = result->next, types = types->next)
        result->type = types;
}

static void parse_properties(Scanner *scanner, Attribute **attributes) {
    if (!scan_accept(scanner, "<")) return;
    scan_attributes(scanner, attributes);
    scan_expect(scanner, ">");
}

/* "name"(operands) <{properties}> ({regions}) {attributes} : signature */
static void parse_generic(Parser *parser, Operation *operation, const Declared *results) {
    Scanner *scanner = &parser->scanner;
    scan_expect(scanner, "(");
    for (int i = 0; scan_next_item(scanner, i, ")"); i++) parse_operand(parser);
    take_operands(parser, operation, 1);
    parse_properties(scanner, &operation->attributes);
    Region *last = NULL;
    if (scan_accept(scanner, "("))
        for (int i = 0; scan_next_item(scanner, i, ")"); i++) add_region(parser, operation, &last, (Declared){0});
    if (scan_peek(scanner) == '{') scan_attributes(scanner, &operation->attributes);
    if (scan_expect(scanner, ":")) parse_signature(parser, operation, results);
}

/* `name = value`, or a value alone. A value may go on, as in [0] x [1] and [b, f]x[i, o]->[b, f]. */
static void parse_pretty_attribute(Scanner *scanner, Operation *operation) {
    Scanner after_name = *scanner;
    Span name = scan_name(&after_name);
    if (name.length && (scan_accept(&after_name, "=") || span_is(name, "applies"))) *scanner = after_name;
    else name.length = 0;
    attribute_add(scanner->source, &operation->attributes, name, scanner->at);
    do scan_skip_term(scanner);
    while (scan_accept(scanner, "x") || scan_accept(scanner, "->"));
}

/* reducer(%a0: type, %b0: type) (%a1: type, %b1: type) {...} has the parameters a0, a1, b0, b1. */
static void parse_reducer(Parser *parser, Operation *operation) {
    Scanner *scanner = &parser->scanner;
    Declared sides[2] = {0};
    do {
        scan_expect(scanner, "(");
        parse_parameter(parser, &sides[0]);
        scan_expect(scanner, ",");
        sides[1].names = sides[0].names;
        parse_parameter(parser, &sides[1]);
        sides[0].names = sides[1].names;
    } while (scan_expect(scanner, ")") && scan_peek(scanner) == '(');
    if (scanner->source->failed || !sides[0].last) return;
    sides[0].last->next = sides[1].first;
    sides[0].last = sides[1].last;
    add_region(parser, operation, &(Region *){NULL}, sides[0]);
}

static bool opens_block(Scanner scanner) { return scan_accept(&scanner, "{") && scan_peek(&scanner) == '^'; }

static void parse_pretty(Parser *parser, Operation *operation, const Declared *results) {
    Scanner *scanner = &parser->scanner;
    bool has_initial_values = false;
    for (char next; (next = scan_peek(scanner)) != ':' && !scanner->source->failed;) {
        if (next == '%') parse_operand(parser);
        else if (next == ',' || next == '(' || next == ')') scanner->at++;
        else if (opens_block(*scanner)) break;
        else if (next == '{') scan_attributes(scanner, &operation->attributes);
        else if (scan_accept(scanner, "init")) has_initial_values = scan_expect(scanner, ":");
        else if (!next || next == '=' || next == '}') scan_unexpected(scanner, "`:` and the operation's types");
        else parse_pretty_attribute(scanner, operation);
    }
    take_operands(parser, operation, has_initial_values ? 2 : 1);
    if (opens_block(*scanner)) add_region(parser, operation, &(Region *){NULL}, (Declared){0});
    if (scan_expect(scanner, ":")) parse_signature(parser, operation, results);
    if (scan_accept(scanner, "reducer")) parse_reducer(parser, operation);
}

/* The names in (%a = %x, %b = %y), which each region of a while declares for itself. */
static Declared parse_loop_state(Parser *parser, const Definition *typed) {
    Scanner *scanner = &parser->scanner;
    Declared state = {0};
    scan_expect(scanner, "(");
    for (int i = 0; scan_next_item(scanner, i, ")"); i++) {
        Definition *parameter = declare(parser, &state, scan_sigil_name(scanner, "%"), 1);
        scan_expect(scanner, "=");
        parse_operand(parser);
        if (!parameter || !typed) continue;
        parameter->type = typed->type;
        typed = typed->next;
    }
    return state;
}

static void parse_while(Parser *parser, Operation *operation, const Declared *results) {
    Scanner *scanner = &parser->scanner, header = *scanner;
    if (parse_loop_state(parser, NULL).count != results->count)
        refuse(parser, operation->name.at, "a while has one result for each operand");
    take_operands(parser, operation, 1);
    if (results->count && scan_expect(scanner, ":")) parse_signature(parser, operation, results);
    if (scan_accept(scanner, "attributes")) scan_skip_term(scanner);
    Region *last = NULL;
    for (int i = 0; i < 2 && scan_expect(scanner, i ? "do" : "cond"); i++) {
        Scanner resume = *scanner;
        *scanner = header;
        Declared state = parse_loop_state(parser, results->first);
        parser->operands.count = 0;
        *scanner = resume;
        add_region(parser, operation, &last, state);
    }
}

/* (operands) in_shardings=[...] out_shardings=[...] manual_axes={...} (parameters) {...} {attributes} : signature */
static void parse_manual_computation(Parser *parser, Operation *operation, const Declared *results) {
    Scanner *scanner = &parser->scanner;
    scan_expect(scanner, "(");
    for (int i = 0; scan_next_item(scanner, i, ")"); i++) parse_operand(parser);
    take_operands(parser, operation, 1);
    while (scan_peek(scanner) != '(' && !scanner->source->failed) {
        Span name = scan_name(scanner);
        if (scan_expect(scanner, "=")) attribute_add(scanner->source, &operation->attributes, name, scanner->at);
        scan_skip_term(scanner);
    }
    Declared parameters = {0};
    parse_parameters(parser, &parameters);
    add_region(parser, operation, &(Region *){NULL}, parameters);
    if (scan_peek(scanner) == '{') scan_attributes(scanner, &operation->attributes);
    if (scan_expect(scanner, ":")) parse_signature(parser, operation, results);
}

static Declared parse_result_names(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    Declared results = {0};
    if (scan_peek(scanner) != '%') return results;
    for (int i = 0; scan_next_item(scanner, i, "="); i++) {
        Span name = scan_sigil_name(scanner, "%");
        int64_t count = scan_accept(scanner, ":") ? scan_integer(scanner) : 1;
        if (count < 1) refuse(parser, name.at, "a name stands for at least one result");
        else if (count > scanner->source->length / SHORTEST_TYPE - parser->result_count)
            refuse(parser, name.at, "the text is too short to give the types of these results");
        else if (declare(parser, &results, name, (int)count)) parser->result_count += count;
    }
    return results;
}

/* A return or a barrier of nothing has no types either. */
static bool is_bare(Parser *parser, Span name) {
    Scanner *scanner = &parser->scanner;
    if (span_is(name, "stablehlo.optimization_barrier")) return scan_accept(scanner, "(") && scan_expect(scanner, ")");
    return is_return(name) && scan_peek(scanner) != '%';
}

static Operation *parse_operation(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    Operation *operation = SOURCE_ARRAY(scanner->source, Operation, 1);
    if (!operation) return NULL;
    Declared results = parse_result_names(parser);
    bool is_generic = scan_peek(scanner) == '"';
    *operation = (Operation){.name = scan_name(scanner), .depth = parser->depth, .results = results.first};
    if (!operation->name.length) scan_unexpected(scanner, "an operation");
    else if (is_generic) parse_generic(parser, operation, &results);
    else if (span_is(operation->name, "stablehlo.while")) parse_while(parser, operation, &results);
    else if (span_is(operation->name, "sdy.manual_computation")) parse_manual_computation(parser, operation, &results);
    else if (!is_bare(parser, operation->name)) parse_pretty(parser, operation, &results);
    if (results.first && !results.first->type) refuse(parser, operation->name.at, "these results have no types");
    operation->location = parse_location(scanner);
    bring_into_scope(parser, &results);
    return scanner->source->failed ? NULL : operation;
}

static void add_function(Parser *parser, FunctionSyntax function) {
    Source *source = parser->scanner.source;
    if (symbols_find(&parser->module->functions, function.name))
        source_fail(source, function.name.at, TN_ERROR_FORMAT, "@%.*s is defined twice", SPAN_TEXT(function.name));
    FunctionSyntax *added = source->failed ? NULL : SOURCE_ARRAY(source, FunctionSyntax, 1);
    if (added && symbols_set(source, &parser->module->functions, function.name, added)) *added = function;
}

static bool marks_constants(const char *start, const char *end) {
    return memmem(start, (size_t)(end - start), "jax.const = true", strlen("jax.const = true")) != NULL;
}

static void parse_pretty_function(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    FunctionSyntax function = {.is_private = scan_accept(scanner, "private") || scan_accept(scanner, "nested")};
    scan_accept(scanner, "public");
    function.name = scan_sigil_name(scanner, "@");
    Declared parameters = {0};
    Scanner ahead = *scanner;
    bool only_declared = scan_accept(&ahead, "(") && scan_peek(&ahead) != '%' && scan_peek(&ahead) != ')';
    if (only_declared) scan_result_types(scanner);
    else parse_parameters(parser, &parameters);
    function.takes_constants = !scanner->source->failed && marks_constants(function.name.at, scanner->at);
    if (scan_accept(scanner, "->")) function.result_types = scan_result_types(scanner);
    if (scan_accept(scanner, "attributes")) scan_skip_term(scanner);
    if (parameters.count || scan_peek(scanner) == '{') function.body = parse_region(parser, parameters);
    parse_location(scanner);
    add_function(parser, function);
}

static void parse_generic_function(Parser *parser, const char *start) {
    Source *source = parser->scanner.source;
    Operation operation = {.name = {start, strlen("func.func")}};
    parse_generic(parser, &operation, &(Declared){0});
    parse_location(&parser->scanner);
    FunctionSyntax function = {attribute_word(attribute_find(source, operation.attributes, "sym_name")),
                               operation.regions, .attributes = operation.attributes};
    function.is_private =
        span_is(attribute_word(attribute_find(source, operation.attributes, "sym_visibility")), "private");
    Scanner type = attribute_find(source, operation.attributes, "function_type");
    if (!type.at || !function.name.length) {
        refuse(parser, start, "func.func needs the attributes sym_name and function_type");
        return;
    }
    Scanner marks = attribute_find(source, operation.attributes, "arg_attrs"), after_marks = marks;
    if (marks.at) scan_skip_term(&after_marks);
    function.takes_constants = marks.at && marks_constants(marks.at, after_marks.at);
    if (marks.at && scan_accept(&marks, "[") && scan_peek(&marks) == '{')
        function.takes_platform = span_is(
            attribute_word(attribute_find(source, attribute_entries(marks), "jax.global_constant")), "_platform_index");
    scan_skip_term(&type);
    if (scan_expect(&type, "->")) function.result_types = scan_result_types(&type);
    add_function(parser, function);
}

static void skip_line(Scanner *scanner) { scanner->at += strcspn(scanner->at, "\r\n"); }

/* #name = value, on one line. */
static void parse_alias(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    Span name = scan_sigil_name(scanner, "#");
    Alias *alias = SOURCE_ARRAY(scanner->source, Alias, 1);
    if (!alias || !scan_expect(scanner, "=")) return;
    alias->value = scanner->at;
    symbols_set(scanner->source, &parser->module->aliases, name, alias);
    if (!parse_location(scanner)) skip_line(scanner);
}

/* name: {...} or name: "0x...", where those two levels down are constants' elements. */
static void parse_resources(Scanner *scanner, const char *closer, int depth) {
    for (int i = 0; scan_next_item(scanner, i, closer); i++) {
        Span name = scan_name(scanner);
        scan_expect(scanner, ":");
        bool holds_constants = depth < 2 && span_is(name, depth ? "builtin" : "dialect_resources");
        if (depth == 2) symbols_set(scanner->source, &scanner->source->resources, name, (void *)scanner->at);
        if (holds_constants && scan_expect(scanner, "{")) parse_resources(scanner, "}", depth + 1);
        else scan_skip_term(scanner);
    }
}

static void parse_pretty_mesh(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    Span name = scan_sigil_name(scanner, "@");
    if (scan_expect(scanner, "=")) symbols_set(scanner->source, &parser->module->meshes, name, (void *)scanner->at);
    scan_skip_term(scanner);
    if (scan_peek(scanner) == '{') scan_skip_brackets(scanner);
    parse_location(scanner);
}

static void parse_generic_mesh(Parser *parser, const char *start) {
    Source *source = parser->scanner.source;
    Operation operation = {.name = {start, strlen("sdy.mesh")}};
    parse_generic(parser, &operation, &(Declared){0});
    parse_location(&parser->scanner);
    symbols_set(source, &parser->module->meshes,
                attribute_word(attribute_find(source, operation.attributes, "sym_name")),
                (void *)attribute_find(source, operation.attributes, "mesh").at);
}

static void parse_items(Parser *parser);

static void parse_module_body(Parser *parser) {
    if (scan_expect(&parser->scanner, "{") && enter(parser)) parse_items(parser);
    parser->depth--;
    scan_expect(&parser->scanner, "}");
}

static void parse_pretty_module(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    if (scan_peek(scanner) == '@') scan_sigil_name(scanner, "@");
    if (scan_accept(scanner, "attributes")) scan_skip_term(scanner);
    parse_module_body(parser);
    parse_location(scanner);
}

static void parse_generic_module(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    scan_skip_term(scanner);
    if (scan_peek(scanner) == '<') scan_skip_brackets(scanner);
    scan_expect(scanner, "(");
    parse_module_body(parser);
    scan_expect(scanner, ")");
    if (scan_peek(scanner) == '{') scan_skip_brackets(scanner);
    if (scan_expect(scanner, ":")) parse_signature(parser, &(Operation){0}, &(Declared){0});
    parse_location(scanner);
}

static void parse_items(Parser *parser) {
    Scanner *scanner = &parser->scanner;
    for (char next; (next = scan_peek(scanner)) && next != '}';) {
        const char *start = scanner->at;
        if (next == '#') parse_alias(parser);
        else if (scan_accept(scanner, "func.func")) parse_pretty_function(parser);
        else if (scan_accept(scanner, "\"func.func\"")) parse_generic_function(parser, start + 1);
        else if (scan_accept(scanner, "module") || scan_accept(scanner, "builtin.module")) parse_pretty_module(parser);
        else if (scan_accept(scanner, "\"builtin.module\"")) parse_generic_module(parser);
        else if (scan_accept(scanner, "sdy.mesh")) parse_pretty_mesh(parser);
        else if (scan_accept(scanner, "\"sdy.mesh\"")) parse_generic_mesh(parser, start + 1);
        else if (scan_accept(scanner, "{-#")) parse_resources(scanner, "#-}", 0);
        else if (scan_accept(scanner, "HloModule"))
            source_fail(scanner->source, start, TN_ERROR_UNSUPPORTED,
                        "this is HLO, not StableHLO; print it with jax.jit(f).lower(...).as_text()");
        else scan_unexpected(scanner, "a module or a func.func");
    }
}

bool module_parse(Module *module) {
    Parser parser = {{&module->source, module->source.text}, module};
    parse_items(&parser);
    if (scan_peek(&parser.scanner)) scan_unexpected(&parser.scanner, "the end of the text");
    symbols_free(&parser.values);
    memory_free(parser.operands.at);
    return !module->source.failed;
}

void module_free(Module *module) {
    for (int i = 0; i < module->functions.symbols.count; i++)
        release(((FunctionSyntax *)module->functions.symbols.at[i].item)->graph);
    for (int i = 0; i < module->aliases.symbols.count; i++)
        release(((Alias *)module->aliases.symbols.at[i].item)->note);
    for (int i = 0; i < module->source.blobs.count; i++) release(module->source.blobs.at[i].literal);
    memory_free(module->source.blobs.at);
    symbols_free(&module->functions);
    symbols_free(&module->aliases);
    symbols_free(&module->meshes);
    symbols_free(&module->source.resources);
    arena_free(&module->source.arena);
}

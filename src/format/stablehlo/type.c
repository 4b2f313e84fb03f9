/* Parses types, and refuses by name those that Tenon has no tensors of. */
#include "format/stablehlo/syntax.h"

tn_dtype scan_element_type(Scanner *scanner) {
    if (scan_accept(scanner, "!quant.uniform") || scan_accept(scanner, "!quant.any"))
        source_fail(scanner->source, scanner->at, TN_ERROR_UNSUPPORTED,
                    "quantised types are not supported; export the model with float or integer tensors");
    bool is_complex = scan_accept(scanner, "complex") && scan_expect(scanner, "<");
    Span name = scan_name(scanner), signless = name;
    if (!name.length) scan_unexpected(scanner, "an element type");
    if (is_complex) scan_expect(scanner, ">");
    if (is_complex && span_is(name, "f32")) return TN_C64;
    if (is_complex && span_is(name, "f64")) return TN_C128;
    if (name.length > 1 && name.at[1] == 'i') span_strip(&signless, "s");
    for (tn_dtype dtype = TN_BOOL; !is_complex && (int)dtype < DTYPE_COUNT; dtype++)
        if (span_is(signless, dtypes[dtype].stablehlo_name)) return dtype;
    source_fail(
        scanner->source, name.at, TN_ERROR_UNSUPPORTED,
        "the element type %s%.*s is not supported; convert to i1, an integer of 4 to 64 bits, a float of 8 to 64 bits "
        "or a complex of f32 or f64 before exporting",
        is_complex ? "complex of " : "", SPAN_TEXT(name));
    return TN_NO_DTYPE;
}

static void scan_tensor_type(Scanner *scanner, Type *type) {
    const char *start = scanner->at;
    Axes dims = {0};
    scan_expect(scanner, "<");
    while (is_digit(scan_peek(scanner))) {
        axes_add(&dims, scan_integer(scanner));
        if (scan_peek(scanner) == 'x') scanner->at++;
        else scan_unexpected(scanner, "`x` and an element type");
    }
    if (scan_peek(scanner) == '?' || scan_peek(scanner) == '*')
        source_fail(scanner->source, scanner->at, TN_ERROR_UNSUPPORTED,
                    "dynamic shapes are not supported; export the function once for each shape that you need");
    type->dtype = scan_element_type(scanner);
    type->leaf_count = 1;
    scan_expect(scanner, ">");
    if (scanner->source->failed) return;
    Shape shape;
    type->dims = (tn_ints){dims.count, arena_copy(&scanner->source->arena, dims.at, dims.count, sizeof(int64_t))};
    if (!type->dims.at || !shape_make("tensor type", &shape, type->dtype, type->dims))
        source_adopt_failure(scanner->source, start);
}

static Type *scan_nested_type(Scanner *scanner, int depth) {
    Type *type = SOURCE_ARRAY(scanner->source, Type, 1);
    if (!type) return NULL;
    if (depth > TN_MAX_NESTING) {
        source_fail(scanner->source, scanner->at, TN_ERROR_UNSUPPORTED, "tuples can nest at most %d deep",
                    TN_MAX_NESTING);
    } else if (scan_accept(scanner, "tensor")) {
        scan_tensor_type(scanner, type);
    } else if (scan_accept(scanner, "tuple") && scan_expect(scanner, "<")) {
        Type **end = &type->members;
        for (int i = 0; scan_next_item(scanner, i, ">") && (*end = scan_nested_type(scanner, depth + 1)); i++) {
            type->leaf_count += (*end)->leaf_count;
            end = &(*end)->next;
        }
    } else if (!scan_accept(scanner, "!stablehlo.token")) {
        scan_unexpected(scanner, "a tensor, tuple or token type");
    }
    return scanner->source->failed ? NULL : type;
}

Type *scan_type(Scanner *scanner) { return scan_nested_type(scanner, 0); }

void scan_type_attributes(Scanner *scanner, Type *type) {
    if (!type || scan_peek(scanner) != '{') return;
    type->attributes = scanner->at;
    scan_skip_brackets(scanner);
}

Type *scan_result_types(Scanner *scanner) {
    if (!scan_accept(scanner, "(")) return scan_type(scanner);
    Type *first = NULL, **end = &first;
    for (int i = 0; scan_next_item(scanner, i, ")") && (*end = scan_type(scanner)); i++) {
        scan_type_attributes(scanner, *end);
        end = &(*end)->next;
        if (scan_accept(scanner, "loc")) scan_skip_term(scanner);
    }
    return first;
}

Shape type_shape(const Type *type) {
    Shape shape = {.dtype = type->dtype, .rank = type->dims.count};
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = type->dims.at[axis];
    return shape;
}

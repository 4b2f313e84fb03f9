/* Parses the elements of constants: nested lists, splats and hexadecimal blobs. */
#include <errno.h>
#include <stdlib.h>

#include "format/stablehlo/syntax.h"
#include "interpret/elementwise.h"

static void convert(const void *value, tn_dtype given, tn_dtype dtype, void *out) {
    interpret_elementwise(&(Op){.prim = PRIM_CONVERT, .dtype = dtype}, &(ElementwiseOperand){value, given, false},
                          dtype, out, 1);
}

/* An integer that fits the type, signed or not, which for a float type gives its bits. */
static void scan_bits(Scanner *scanner, tn_dtype dtype, bool negative, int base, void *out) {
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull_l(scanner->at, &end, base, text_locale());
    int bits = dtype == TN_BOOL ? 1 : dtypes[dtype].bits;
    uint64_t largest = !negative                       ? UINT64_MAX >> (64 - bits)
                       : dtype_is(dtype, CLASS_SIGNED) ? (uint64_t)1 << (bits - 1)
                                                       : 0;
    if (errno || magnitude > largest)
        source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT, "this number does not fit in %s",
                    dtypes[dtype].stablehlo_name);
    scanner->at = end;
    uint64_t value = negative ? -magnitude : magnitude;
    convert(&value, TN_U64, bits == 4 ? TN_U4 : dtype_of_class(CLASS_UNSIGNED, dtypes[dtype].bytes), out);
}

static void scan_real(Scanner *scanner, tn_dtype dtype, void *out) {
    bool is_true = dtype == TN_BOOL && scan_accept(scanner, "true");
    if (is_true || (dtype == TN_BOOL && scan_accept(scanner, "false"))) {
        *(bool *)out = is_true;
        return;
    }
    bool negative = scan_accept(scanner, "-");
    if (!is_digit(scan_peek(scanner))) {
        scan_unexpected(scanner, "a number");
    } else if (scanner->at[1] == 'x') {
        scan_bits(scanner, dtype, negative, 16, out);
    } else if (!dtype_is(dtype, CLASS_FLOAT)) {
        scan_bits(scanner, dtype, negative, 10, out);
    } else {
        char *end;
        double value = strtod_l(scanner->at, &end, text_locale());
        scanner->at = end;
        convert(&(double){negative ? -value : value}, TN_F64, dtype, out);
    }
}

static void scan_element(Scanner *scanner, tn_dtype dtype, char *out) {
    tn_dtype part = dtypes[dtype].real;
    if (part != dtype) scan_expect(scanner, "(");
    scan_real(scanner, part, out);
    if (part == dtype) return;
    scan_expect(scanner, ",");
    scan_real(scanner, part, out + dtypes[part].bytes);
    scan_expect(scanner, ")");
}

/* The tensor belongs to the innermost scope, through `*handle`. */
static Tensor *new_literal(Scanner *scanner, const Shape *shape, tn_value *handle) {
    *handle = value_take(tensor_new(shape));
    Tensor *tensor = (Tensor *)value_object(*handle);
    if (tensor) tensor->literal = true;
    else source_adopt_failure(scanner->source, scanner->at);
    return tensor;
}

tn_value scan_scalar(Scanner *scanner, tn_dtype dtype) {
    tn_value handle;
    Tensor *tensor = new_literal(scanner, &(Shape){.dtype = dtype}, &handle);
    if (tensor) scan_element(scanner, dtype, tensor->data);
    return handle;
}

static void refuse_count(Scanner *scanner, const Shape *shape) {
    source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT, "the elements given do not make a %s",
                SHAPE_TEXT(shape));
}

static void scan_nested(Scanner *scanner, const Shape *shape, int axis, char **out) {
    if (axis == shape->rank) {
        scan_element(scanner, shape->dtype, *out);
        *out += dtypes[shape->dtype].bytes;
        return;
    }
    scan_expect(scanner, "[");
    int64_t count = 0;
    for (; scan_next_item(scanner, count > 0, "]") && ++count <= shape->dims[axis];)
        scan_nested(scanner, shape, axis + 1, out);
    if (count != shape->dims[axis]) refuse_count(scanner, shape);
}

/* For a valid digit of either case, with no branch for random data to mispredict. */
static int nibble(char digit) { return (digit & 15) + 9 * (digit >> 6); }

static bool decode_hex(const char *digits, size_t bytes, uint8_t *out) {
    if (strspn(digits, "0123456789ABCDEFabcdef") < 2 * bytes) return false;
    for (size_t i = 0; i < bytes; i++) out[i] = (uint8_t)(nibble(digits[2 * i]) * 16 + nibble(digits[2 * i + 1]));
    return true;
}

/* MLIR has written bools both a byte each and a bit each. In place, from the end. */
static void widen_bools(Tensor *tensor, size_t bytes) {
    uint8_t *data = tensor->data;
    size_t count = tensor->shape.dtype == TN_BOOL ? shape_bytes(&tensor->shape) : 0;
    for (size_t i = count; i--;) data[i] = (uint8_t)(bytes < count ? data[i / 8] >> (i % 8) & 1 : data[i] != 0);
}

/* A literal for elements that take `bytes`: all of them, one that is repeated, or bools of a bit each. */
static Tensor *new_raw_literal(Scanner *scanner, Shape shape, size_t bytes, tn_value *handle) {
    bool packed = shape.dtype == TN_BOOL && bytes == (shape_bytes(&shape) + 7) / 8;
    if (!packed && bytes == (size_t)dtypes[shape.dtype].bytes) shape.rank = 0;
    if (!packed && bytes != shape_bytes(&shape)) refuse_count(scanner, &shape);
    return scanner->source->failed ? NULL : new_literal(scanner, &shape, handle);
}

/* The elements come after `skipped` bytes. */
static tn_value scan_hex(Scanner *scanner, const Shape *shape, size_t skipped) {
    Scanner start = *scanner;
    Span digits = scan_name(scanner);
    bool is_hex = span_strip(&digits, "0x") && digits.length % 2 == 0 && digits.length >= 2 * skipped;
    if (is_hex) digits = (Span){digits.at + 2 * skipped, digits.length - 2 * skipped};
    size_t bytes = digits.length / 2;
    tn_value handle = {0};
    Tensor *tensor = is_hex ? new_raw_literal(&start, *shape, bytes, &handle) : NULL;
    if (!tensor || !decode_hex(digits.at, bytes, tensor->data))
        scan_unexpected(&start, "\"0x\" and pairs of hexadecimal digits");
    else widen_bools(tensor, bytes);
    return handle;
}

static tn_value scan_blob(Scanner *scanner, const Shape *shape) {
    scan_expect(scanner, "#");
    int64_t index = scan_integer(scanner);
    tn_value handle = {0};
    if (index < 0 || index >= scanner->source->blobs.count) refuse_count(scanner, shape);
    if (scanner->source->failed) return handle;
    Blob *blob = &scanner->source->blobs.at[index];
    const Tensor *known = blob->literal;
    if (known && known->shape.dtype == shape->dtype && (!known->shape.rank || shape_equal(&known->shape, shape)))
        return value_take(retain(known));
    if (known) refuse_count(scanner, shape);
    Tensor *tensor = new_raw_literal(scanner, *shape, blob->bytes.length, &handle);
    if (!tensor) return handle;
    memcpy(tensor->data, blob->bytes.at, blob->bytes.length);
    widen_bools(tensor, blob->bytes.length);
    blob->literal = retain(tensor);
    return handle;
}

/* `room` is the length of the text, which bounds what is worth allocating. */
static tn_value scan_elements(Scanner *scanner, const Shape *shape, int64_t room) {
    char first = scan_peek(scanner);
    if (first == '"') return scan_hex(scanner, shape, 0);
    if (first == '#' && scanner->source->is_disassembled) return scan_blob(scanner, shape);
    if (first != '[' && first != '>') return scan_scalar(scanner, shape->dtype);
    tn_value handle = {0};
    if (shape_count(shape) > (first == '>' ? 0 : room)) refuse_count(scanner, shape);
    const Tensor *tensor = scanner->source->failed ? NULL : new_literal(scanner, shape, &handle);
    char *out = tensor ? tensor->data : NULL;
    if (tensor && first == '[') scan_nested(scanner, shape, 0, &out);
    return handle;
}

/* A resource starts with its alignment, in four bytes. */
static tn_value scan_resource(Scanner *scanner, const Shape *shape) {
    Span name = scan_name(scanner);
    Scanner blob = {scanner->source, symbols_find(&scanner->source->resources, name)};
    if (blob.at) return scan_hex(&blob, shape, sizeof(uint32_t));
    source_fail(scanner->source, name.at, TN_ERROR_UNSUPPORTED,
                "the text lacks the resource %.*s, so this constant's elements are elided; print the module with its "
                "constants in full, or pass them as arguments",
                SPAN_TEXT(name));
    return (tn_value){0};
}

tn_value scan_dense(Scanner *scanner, const Type **type) {
    bool is_resource = scan_accept(scanner, "dense_resource");
    if (!is_resource) scan_expect(scanner, "dense");
    Scanner elements = *scanner;
    scan_skip_term(scanner);
    scan_expect(scanner, ":");
    *type = scan_type(scanner);
    if (*type && !(*type)->dtype) source_fail(scanner->source, elements.at, TN_ERROR_FORMAT, "a constant is a tensor");
    if (!*type || !scan_expect(&elements, "<")) return (tn_value){0};
    Shape shape = type_shape(*type);
    tn_value literal =
        is_resource ? scan_resource(&elements, &shape) : scan_elements(&elements, &shape, scanner->at - elements.at);
    return scan_expect(&elements, ">") ? literal : (tn_value){0};
}

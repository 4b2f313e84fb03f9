/* Quantising by blocks, and the one formula that turns every kind of block back into weights:
 *
 *     scales * subscales * (codes | high << 4) + offsets * suboffsets
 *
 * It is elementwise but for reshapes and one concatenation, so a compiled product evaluates it as it loads. */
#include <math.h>
#include <tenon/linalg.h>
#include <tenon/quantize.h>
#include <tenon/transform.h>

#include "array/compose.h"

enum { NIBBLE_BITS = 4 };

/* The sizes of x, with its last `dropped` axes replaced. */
static Axes ending_with(tn_value x, int dropped, tn_ints last) {
    Axes dims = {0};
    for (int axis = 0; axis < tn_rank(x) - dropped; axis++) axes_add(&dims, tn_dim(x, axis));
    for (int i = 0; i < last.count; i++) axes_add(&dims, last.at[i]);
    return dims;
}

static tn_value cut_into_blocks(tn_value x, int64_t blocks) {
    Axes dims = ending_with(x, 1, TN_DIMS(blocks, blocks ? tn_dim(x, -1) / blocks : 0));
    return tn_reshape(x, axes_ints(&dims));
}

/* ---- Quantising ---- */

static tn_value inverse_or_zero(tn_value scales) {
    tn_value inverse = tn_reciprocal(scales);
    return tn_where(tn_is_inf(inverse), tn_int(0), inverse);
}

static tn_value with_scales(tn_value codes, tn_value scales) {
    return TN_GROUP({"codes", codes}, {"scales", op_convert(tn_squeeze(scales, TN_AXES(-1)), TN_F16)});
}

static tn_value quantize_to_bytes(tn_value blocks) {
    tn_value scales = tn_div(tn_reduce_max_with(tn_abs(blocks), TN_AXES(-1), TN_KEEP_DIMS), tn_int(127));
    return with_scales(op_convert(tn_round(tn_mul(blocks, inverse_or_zero(scales))), TN_I8), scales);
}

/* Codes run from -8 to 7, so the scale takes the sign that gives the largest weight the longer side. */
static tn_value quantize_to_nibbles(tn_value blocks) {
    tn_value largest = tn_take_along_axis(blocks, tn_expand_dims(tn_argmax(tn_abs(blocks), -1), -1), -1);
    tn_value scales = tn_div(largest, tn_int(-8));
    tn_value codes = op_convert(tn_add(tn_mul(blocks, inverse_or_zero(scales)), tn_scalar(8.5)), TN_U8);
    tn_value halves = tn_split(tn_min(codes, tn_int(15)), 2, -1);
    return with_scales(tn_or(tn_at(halves, 0), tn_shift_left(tn_at(halves, 1), tn_int(NIBBLE_BITS))), scales);
}

static tn_value quantize(tn_value weights, int bits, int64_t block) {
    const Shape *shape = shape_of(weights);
    if (!class_check("the weights", shape, CLASS_FLOAT, "floats")) return value_failed();
    if (bits != 8 && bits != NIBBLE_BITS) return argument_error("bits must be 8 or 4, not %d", bits);
    if (!shape->rank || block < 1 || tn_dim(weights, -1) % block || (bits == NIBBLE_BITS && block % 2))
        return argument_error("the last axis of %s does not divide into blocks of %" PRId64 " that fill whole bytes",
                              SHAPE_TEXT(shape), block);
    Axes dims = ending_with(weights, 1, TN_DIMS(tn_dim(weights, -1) / block, block));
    tn_value blocks = tn_reshape(op_convert(op_unary(PRIM_STOP_GRADIENT, weights), TN_F32), axes_ints(&dims));
    return bits == 8 ? quantize_to_bytes(blocks) : quantize_to_nibbles(blocks);
}

tn_value tn_quantize(tn_value weights, int bits, int64_t block) {
    return COMPOSE(quantize(weights, bits, block), &weights);
}

/* ---- Dequantising ---- */

/* A member of these classes, with the leading axes of the codes and `axes` more. */
static bool check_member(tn_value weights, const char *name, int classes, int axes) {
    tn_value codes = tn_get(weights, "codes"), member = tn_get(weights, name);
    const Shape *shape = value_object(codes) ? value_shape(name, member) : NULL;
    if (!shape) return false;
    int leading = tn_rank(codes) - 2;
    bool fits = leading >= 0 && shape->rank == leading + axes && dtype_is(shape->dtype, classes);
    for (int axis = 0; fits && axis < leading; axis++) fits = shape->dims[axis] == tn_dim(codes, axis);
    return fits || fail_argument("\"%s\" cannot be %s in a quantised tensor whose codes are %s", name,
                                 SHAPE_TEXT(shape), SHAPE_TEXT(shape_of(codes)));
}

static bool check_members(tn_value weights) {
    static const struct {
        const char *name, *needs;
        int classes, axes;
    } members[] = {{"codes", "scales", CLASS_INTEGER, 2},     {"scales", "codes", CLASS_FLOAT, 1},
                   {"high", "codes", CLASS_UNSIGNED, 2},      {"offsets", "codes", CLASS_FLOAT, 1},
                   {"subscales", "scales", CLASS_INTEGER, 1}, {"suboffsets", "offsets", CLASS_INTEGER, 1}};
    int known = 0;
    for (int i = 0; tn_has(weights, "codes") && i < COUNT_OF(members); i++) {
        if (!tn_has(weights, members[i].name) || !tn_has(weights, members[i].needs)) continue;
        if (!check_member(weights, members[i].name, members[i].classes, members[i].axes)) return false;
        known++;
    }
    if (!known || known != tn_length(weights))
        return fail_argument("the weights must be a tensor, or a quantised one as tn_quantize gives, not %s",
                             object_phrase(value_peek(weights)).text);
    tn_value codes = tn_get(weights, "codes");
    tn_dtype dtype = tn_dtype_of(codes);
    if (!value_object(codes)) return false;
    return dtype == TN_U8 || (dtype == TN_I8 && !tn_has(weights, "high")) ||
           fail_argument("the codes must be u8, or i8 with no high bits, not %s", tn_dtype_name(dtype));
}

/* operation(x, y) with each element of y's last axis standing for a block of x's. */
static tn_value by_blocks(tn_value (*operation)(tn_value, tn_value), tn_value x, tn_value y) {
    if (!value_object(x) || !value_object(y)) return value_failed();
    if (tn_dim(y, -1) ? tn_dim(x, -1) % tn_dim(y, -1) : tn_dim(x, -1))
        return argument_error("%s has no entry for each block of %s", SHAPE_TEXT(shape_of(y)), SHAPE_TEXT(shape_of(x)));
    return op_reshape(operation(cut_into_blocks(x, tn_dim(y, -1)), tn_expand_dims(y, -1)), tn_dims_of(x));
}

static tn_value factors(tn_value weights, const char *name, const char *finer_name, tn_dtype dtype) {
    tn_value coarse = op_convert(tn_get(weights, name), dtype);
    return tn_has(weights, finer_name) ? by_blocks(tn_mul, op_convert(tn_get(weights, finer_name), dtype), coarse)
                                       : coarse;
}

/* How many bits the words hold for each weight, if that is 1 or 2; else 0. */
static int count_high_bits(tn_value words, int64_t columns) {
    int64_t bits = tn_dim(words, -2) * tn_dim(words, -1) * dtypes[tn_dtype_of(words)].bits;
    return bits == columns ? 1 : bits == 2 * columns ? 2 : 0;
}

/* In words [..., runs, span], field j of word i belongs to weight j * span + i of its run. */
static tn_value high_bits(tn_value words, int64_t columns, int *bits) {
    if (!value_peek(words)) return words;
    tn_dtype dtype = tn_dtype_of(words);
    int64_t width = dtypes[dtype].bits;
    if (!(*bits = count_high_bits(words, columns)))
        return argument_error("%s does not hold one or two high bits for each weight", SHAPE_TEXT(shape_of(words)));
    tn_value shifts = tn_expand_dims(tn_arange(dtype, 0, width, *bits), -1);
    tn_value fields = tn_and(tn_shift_right_logical(tn_expand_dims(words, -2), shifts), tn_int((1 << *bits) - 1));
    return op_convert(tn_flatten(fields, -3), TN_U8);
}

/* The codes as numbers [..., columns]. Unsigned ones are centred, unless there are offsets. */
static tn_value levels(tn_value weights, tn_dtype dtype) {
    tn_value codes = tn_get(weights, "codes");
    if (tn_dtype_of(codes) == TN_I8) return op_convert(tn_flatten(codes, -2), dtype);
    tn_value halves = TN_LIST(tn_and(codes, tn_int(15)), tn_shift_right_logical(codes, tn_int(NIBBLE_BITS)));
    codes = tn_flatten(tn_concatenate(halves, -1), -2);
    int more_bits = 0;
    if (tn_has(weights, "high") && value_peek(codes))
        codes = tn_or(codes, tn_shift_left(high_bits(tn_get(weights, "high"), tn_dim(codes, -1), &more_bits),
                                           tn_int(NIBBLE_BITS)));
    codes = op_convert(codes, dtype);
    return tn_has(weights, "offsets") ? codes : tn_sub(codes, tn_int(8 << more_bits));
}

static tn_value dequantize(tn_value weights, tn_dtype dtype) {
    if (!result_check(dtype, TN_DIMS(), CLASS_FLOAT, "a float type")) return value_failed();
    if (tn_kind_of(weights) == TN_KIND_TENSOR) return op_convert(weights, dtype);
    if (!check_members(weights)) return value_failed();
    tn_dtype wide = working_dtype(dtype);
    tn_value result = by_blocks(tn_mul, levels(weights, wide), factors(weights, "scales", "subscales", wide));
    if (tn_has(weights, "offsets")) result = by_blocks(tn_add, result, factors(weights, "offsets", "suboffsets", wide));
    return op_convert(result, dtype);
}

tn_value tn_dequantize(tn_value weights, tn_dtype dtype) {
    return value_object(weights) ? COMPOSE(dequantize(weights, dtype)) : value_failed();
}

/* ---- Products ---- */

static tn_value contract_rows(tn_value x, tn_value weights) {
    return tn_dot_general(x, weights, TN_OPTIONS(tn_dot_options, TN_AXES(-1), TN_AXES(1)));
}

/* From (x, weights). */
static tn_value float_product(tn_value args, void *data) {
    (void)data;
    tn_value x = tn_at(args, 0), weights = tn_at(args, 1);
    if (!value_object(x) || !value_object(weights)) return value_failed();
    weights = dequantize(weights, tn_dtype_of(x));
    if (!value_peek(weights)) return weights;
    if (!tn_rank(x) || tn_rank(weights) != 2 || tn_dim(weights, 1) != tn_dim(x, -1))
        return argument_error("expected [..., inputs] and [outputs, inputs], but got %s and %s",
                              SHAPE_TEXT(shape_of(x)), INTS_TEXT(tn_dims_of(weights)));
    return contract_rows(x, weights);
}

static tn_value row_lengths(tn_value x) { return tn_norm_with(x, TN_AXES(-1), TN_KEEP_DIMS); }

/* The lengths that the rows would have if each factor, times `level`, stood for every weight of its block. */
static tn_value lengths_at_level(tn_value factors, double level, int64_t columns) {
    return tn_mul(row_lengths(factors),
                  tn_scalar(level * sqrt((double)columns / (double)max_of(tn_dim(factors, -1), 1))));
}

/* No row of the weights is longer than this, which takes no look at the codes. */
static tn_value length_bounds(tn_value weights, int64_t columns, tn_dtype dtype) {
    if (tn_kind_of(weights) == TN_KIND_TENSOR) return row_lengths(op_convert(weights, dtype));
    tn_value codes = tn_get(weights, "codes"), high = tn_has(weights, "high") ? tn_get(weights, "high") : codes;
    if (!value_object(codes) || !value_object(high)) return value_failed();
    int bits =
        tn_dtype_of(codes) == TN_I8 ? 8 : NIBBLE_BITS + (high.bits == codes.bits ? 0 : count_high_bits(high, columns));
    bool has_offsets = tn_has(weights, "offsets");
    tn_value bounds =
        lengths_at_level(factors(weights, "scales", "subscales", dtype), 1 << (bits - !has_offsets), columns);
    return has_offsets ? tn_add(bounds, lengths_at_level(factors(weights, "offsets", "suboffsets", dtype), 1, columns))
                       : bounds;
}

static tn_value scale_rows(tn_value weights, tn_value by) {
    if (tn_kind_of(weights) == TN_KIND_TENSOR) return tn_mul(weights, by);
    if (tn_has(weights, "offsets")) weights = tn_set(weights, "offsets", tn_mul(tn_get(weights, "offsets"), by));
    return tn_set(weights, "scales", tn_mul(tn_get(weights, "scales"), by));
}

/* Adding 1.5 * 2^23 leaves the nearest integer in the low bits of an f32, which is cheaper than a saturating
 * conversion. */
static tn_value to_integers(tn_value x) {
    tn_value bits = op_bitcast(tn_add(op_convert(x, TN_F32), tn_scalar(0x1.8p23)), TN_I32);
    return op_convert(op_convert(bits, TN_I16), TN_I32);
}

/* With every row scaled to a length of at most 2^15, each element fits 16 bits, and by the Cauchy-Schwarz inequality
 * each sum of products fits 32. */
static tn_value fixed_point_product(tn_value args, void *data) {
    tn_value x = tn_at(args, 0), weights = tn_at(args, 1), like = tn_eval_shape(tn_fn(float_product, data), args);
    if (!value_object(like) || !value_object(x) || !value_object(weights)) return value_failed();
    tn_dtype dtype = tn_dtype_of(x);
    tn_value x_steps = tn_div(row_lengths(x), tn_int(INT16_MAX));
    tn_value steps = tn_div(length_bounds(weights, tn_dim(x, -1), dtype), tn_int(INT16_MAX));
    weights = scale_rows(weights, inverse_or_zero(steps));
    if (!value_peek(weights)) return weights;
    tn_value sums =
        contract_rows(to_integers(tn_mul(x, inverse_or_zero(x_steps))), to_integers(dequantize(weights, dtype)));
    return tn_mul(tn_mul(op_convert(sums, dtype), tn_flatten(steps, 0)), x_steps);
}

static tn_value differentiate_in_floats(tn_value args_and_tangents, void *data);

static tn_value fixed_point_with_rule(tn_value args) {
    return tn_call(tn_custom_jvp(tn_fn(fixed_point_product, NULL), tn_fn(differentiate_in_floats, NULL)), args);
}

static tn_value differentiate_in_floats(tn_value args_and_tangents, void *data) {
    tn_value args = tn_at(args_and_tangents, 0);
    return tn_set_at(tn_jvp(tn_fn(float_product, data), args, tn_at(args_and_tangents, 1)), 0,
                     fixed_point_with_rule(args));
}

static tn_value quantized_matmul(tn_value x, tn_value weights, const tn_quantized_matmul_options *given) {
    const Shape *shape = shape_of(x);
    tn_quantized_matmul_options options;
    if (!options_read("options", &options, sizeof options, given) ||
        !class_check("the input", shape, CLASS_FLOAT, "floats"))
        return value_failed();
    tn_value args = TN_LIST(op_convert(x, working_dtype(shape->dtype)), weights);
    return op_convert(options.fixed_point ? fixed_point_with_rule(args) : float_product(args, NULL), shape->dtype);
}

tn_value tn_quantized_matmul(tn_value x, tn_value weights) {
    return value_object(weights) ? COMPOSE(quantized_matmul(x, weights, NULL), &x) : value_failed();
}

tn_value tn_quantized_matmul_with(tn_value x, tn_value weights, const tn_quantized_matmul_options *options) {
    return value_object(weights) ? COMPOSE(quantized_matmul(x, weights, options), &x) : value_failed();
}

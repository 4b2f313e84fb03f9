/* The rules for operations that have no region. */
#include <math.h>
#include <tenon/effects.h>
#include <tenon/elementwise.h>
#include <tenon/reduce.h>
#include <tenon/tensor.h>

#include "format/stablehlo/import.h"

static tn_value import_spelled(const Site *site) {
    Op op = site_spelled_op(site);
    return site_bind(site, &op);
}

static tn_value import_change_of_type(const Site *site) {
    tn_dtype dtype = site_result(site, 0)->dtype;
    return site->prim == PRIM_CONVERT ? op_convert(site->operands[0], dtype) : op_bitcast(site->operands[0], dtype);
}

static tn_value import_compare(const Site *site) {
    Scanner direction = site_named_or_positional(site, "comparison_direction", 0),
            type = site_attribute(site, "compare_type");
    if (!type.at) type = attribute_positional(site->source, site->attributes, 1);
    Prim prim = PRIM_EQ + site_choice(site, direction, COMPARISON_WORDS);
    tn_value x = site->operands[0], y = site->operands[1];
    if (!span_is(attribute_word(type), "TOTALORDER")) return op_binary(prim, x, y);
    return op_binary(prim, op_total_order_key(x), op_total_order_key(y));
}

static tn_value spread_scalar(tn_value x, tn_value like) { return tn_rank(x) ? x : op_fill(x, tn_dims_of(like)); }

static tn_value import_select(const Site *site) {
    return op_select(spread_scalar(site->operands[0], site->operands[1]), site->operands[1], site->operands[2]);
}

static tn_value import_clamp(const Site *site) {
    tn_value x = site->operands[1], raised = op_binary(PRIM_MAX, x, spread_scalar(site->operands[0], x));
    return op_binary(PRIM_MIN, raised, spread_scalar(site->operands[2], x));
}

static tn_value import_reduce_precision(const Site *site) {
    Op op = {.prim = PRIM_REDUCE_PRECISION};
    Scanner format = site_attribute(site, "format");
    if (!format.at) {
        op.precision.exponent_bits = attribute_integer(site_required(site, "exponent_bits"), 0);
        op.precision.mantissa_bits = attribute_integer(site_required(site, "mantissa_bits"), 0);
    }
    for (int i = 0; format.at && i < 2; i++) {
        if (scan_peek(&format) == "em"[i]) format.at++;
        else scan_unexpected(&format, "a format such as e5m10");
        *op_number(&op, i) = scan_integer(&format);
    }
    return site_bind(site, &op);
}

static tn_value import_iota(const Site *site) {
    const Type *type = site_result(site, 0);
    int64_t axis = attribute_integer(site_required(site, "iota_dimension dim"), 0);
    Op op = {.prim = PRIM_IOTA, .dtype = type->dtype, .iota = {type->dims, axis}};
    return site->source->failed ? (tn_value){0} : bind_op(&op, 0, NULL);
}

static tn_value import_broadcast_in_dim(const Site *site) {
    tn_ints axes = site_required_ints(site, "broadcast_dimensions dims");
    return op_broadcast(site->operands[0], site_result(site, 0)->dims, axes);
}

static tn_value import_broadcast(const Site *site) {
    Axes dims = axes_from(site_required_ints(site, "broadcast_sizes sizes"));
    tn_ints old = tn_dims_of(site->operands[0]);
    int added = dims.count;
    if (added + old.count > TN_MAX_RANK) return site_refuse(site, TN_ERROR_UNSUPPORTED, "the result has too many axes");
    axes_extend(&dims, old);
    return op_broadcast(site->operands[0], axes_ints(&dims), ints_range(added, old.count));
}

static tn_value import_reshape(const Site *site) { return op_reshape(site->operands[0], site_result(site, 0)->dims); }

static tn_value import_slice(const Site *site) {
    Scanner ranges = attribute_positional(site->source, site->attributes, 0);
    if (!ranges.at) return import_spelled(site);
    Axes starts = {0}, limits = {0}, strides = {0};
    scan_expect(&ranges, "[");
    for (int i = 0; scan_next_item(&ranges, i, "]"); i++) {
        axes_add(&starts, scan_integer(&ranges));
        scan_expect(&ranges, ":");
        axes_add(&limits, scan_integer(&ranges));
        axes_add(&strides, scan_accept(&ranges, ":") ? scan_integer(&ranges) : 1);
    }
    return op_slice(site->operands[0], axes_ints(&starts), axes_ints(&limits), axes_ints(&strides));
}

static tn_value import_fft(const Site *site) {
    int kind = site_choice(site, site_required(site, "fft_type type"), FFT_WORDS);
    return site_bind(site, &(Op){.prim = PRIM_FFT, .fft = {site_required_ints(site, "fft_length length"), kind}});
}

static tn_value import_cholesky(const Site *site) {
    return site_bind(site, &(Op){.prim = PRIM_CHOLESKY, .lower = site_integer(site, "lower", false)});
}

static tn_value import_triangular_solve(const Site *site) {
    Op op = {.prim = PRIM_TRIANGULAR_SOLVE};
    op.solve.left = attribute_integer(site_required(site, "left_side"), 0);
    op.solve.lower = attribute_integer(site_required(site, "lower"), 0);
    op.solve.unit_diagonal = attribute_integer(site_required(site, "unit_diagonal"), 0);
    op.solve.transpose = site_choice(site, site_required(site, "transpose_a"), TRANSPOSE_WORDS);
    return site_bind(site, &op);
}

static double read_float(const Site *site, const char *name) {
    Scanner number = site_required(site, name), probe = number;
    /* Hexadecimal gives the bits of the type after the colon. */
    while (scan_peek(&probe) && !strchr(":,}", scan_peek(&probe))) scan_skip_term(&probe);
    tn_dtype dtype = scan_accept(&probe, ":") && scan_accept(&probe, "f32") ? TN_F32 : TN_F64;
    const Tensor *scalar = (const Tensor *)value_peek(scan_scalar(&number, dtype));
    return site->source->failed ? 0 : tensor_double(scalar, 0);
}

static tn_value import_batch_norm(const Site *site) {
    double epsilon = read_float(site, "epsilon");
    int64_t axis = attribute_integer(site_required(site, "feature_index"), 0);
    const tn_value *at = site->operands;
    if (axis < 0 || axis >= tn_rank(at[0])) return site_refuse(site, TN_ERROR_FORMAT, "feature_index is not an axis");
    if (site->count == 3) return tn_batch_norm_training(at[0], at[1], at[2], epsilon, (int)axis);
    bool is_grad = span_is(site->operation->name, "stablehlo.batch_norm_grad");
    return (is_grad ? tn_batch_norm_grad : tn_batch_norm_inference)(at[0], at[1], at[2], at[3], at[4], epsilon,
                                                                    (int)axis);
}

static tn_value import_rng(const Site *site) {
    bool is_normal = site_choice(site, site_required(site, "rng_distribution distribution"), "UNIFORM NORMAL");
    return (is_normal ? tn_rng_normal : tn_rng_uniform)(site->operands[0], site->operands[1],
                                                        site_result(site, 0)->dims);
}

static tn_value import_rng_bit_generator(const Site *site) {
    int algorithm = site_choice(site, site_required(site, "rng_algorithm algorithm"), "DEFAULT THREE_FRY PHILOX");
    const Type *bits = site_result(site, 1);
    return tn_rng_bit_generator((tn_rng_algorithm)algorithm, site->operands[0], bits->dtype, bits->dims);
}

static tn_value import_tuple_element(const Site *site) {
    Scanner attribute = site_named_or_positional(site, "index", 0);
    scan_accept(&attribute, "[");
    int64_t index = scan_integer(&attribute), first = 0;
    const Type *member = site->operation->operand_count == 1 ? site->operation->operands[0]->type->members : NULL;
    for (; member && index > 0; member = member->next, index--) first += member->leaf_count;
    if (!member || index) return site_refuse(site, TN_ERROR_FORMAT, "the operand is no tuple with such an element");
    return tn_list(member->leaf_count, site->operands + first);
}

static tn_value import_dimension_size(const Site *site) {
    int64_t axis = attribute_integer(site_required(site, "dimension dim"), 0);
    tn_ints dims = tn_dims_of(site->operands[0]);
    if (axis < 0 || axis >= dims.count) return site_refuse(site, TN_ERROR_FORMAT, "the operand has no such axis");
    return op_integer(TN_I32, dims.at[axis]);
}

static tn_value import_nothing(const Site *site) { return tn_list(0, site->operands); }

static tn_value import_square(const Site *site) { return tn_square(site->operands[0]); }

static tn_value import_conj(const Site *site) { return tn_conj(site->operands[0]); }

static tn_value import_is_inf(const Site *site) {
    tn_value x = site->operands[0];
    if (span_is(site->operation->name, "chlo.is_inf")) return tn_is_inf(x);
    return op_binary(PRIM_EQ, x, op_full_like(x, site->prim == PRIM_NEG ? -INFINITY : INFINITY));
}

static tn_value top_half(tn_value x) { return op_binary(PRIM_SHIFT_RIGHT_LOGICAL, x, op_full_like(x, 32)); }
static tn_value bottom_half(tn_value x) { return op_binary(PRIM_AND, x, op_full_like(x, UINT32_MAX)); }

/* Of 64 bits without a sign, by long multiplication. */
static tn_value wide_high_product(tn_value x, tn_value y) {
    tn_value lowest = op_binary(PRIM_MUL, bottom_half(x), bottom_half(y));
    tn_value first = op_binary(PRIM_ADD, op_binary(PRIM_MUL, top_half(x), bottom_half(y)), top_half(lowest));
    tn_value second = op_binary(PRIM_ADD, op_binary(PRIM_MUL, bottom_half(x), top_half(y)), bottom_half(first));
    tn_value carries = op_binary(PRIM_ADD, top_half(first), top_half(second));
    return op_binary(PRIM_ADD, op_binary(PRIM_MUL, top_half(x), top_half(y)), carries);
}

static tn_value where_negative(tn_value test, tn_value x) {
    return op_binary(PRIM_AND, op_binary(PRIM_SHIFT_RIGHT_ARITHMETIC, test, op_full_like(test, 63)), x);
}

/* The high half of the full product. */
static tn_value import_mulhi(const Site *site) {
    tn_value x = site->operands[0], y = site->operands[1];
    tn_dtype dtype = tn_dtype_of(x);
    if (!dtype_is(dtype, CLASS_INTEGER) || tn_dtype_of(y) != dtype)
        return site_refuse(site, TN_ERROR_FORMAT, "it takes integers of one type");
    if (dtype == TN_U64) return wide_high_product(x, y);
    if (dtype == TN_I64) /* as unsigned, a negative factor is 2^64 too large */
        return op_binary(PRIM_SUB, wide_high_product(x, y),
                         op_binary(PRIM_ADD, where_negative(x, y), where_negative(y, x)));
    tn_dtype wide = dtype_of_class(dtypes[dtype].kind, 2 * dtypes[dtype].bytes);
    tn_value product = op_binary(PRIM_MUL, op_convert(x, wide), op_convert(y, wide));
    return op_convert(op_binary(PRIM_SHIFT_RIGHT_LOGICAL, product, op_full_like(product, dtypes[dtype].bits)), dtype);
}

static tn_value import_constant_like(const Site *site) {
    return op_full_like(site->operands[0], read_float(site, "value"));
}

const ImportRow tensor_rows[] = {
    {"broadcast_in_dim", import_broadcast_in_dim, 1},
    {"reshape", import_reshape, 1},
    {"convert", import_change_of_type, 1, .prim = PRIM_CONVERT},
    {"bitcast_convert", import_change_of_type, 1, .prim = PRIM_BITCAST},
    {"compare", import_compare, 2},
    {"select", import_select, 3},
    {"clamp", import_clamp, 3},
    {"reduce_precision", import_reduce_precision, 1},
    {"iota", import_iota, 0},
    {"broadcast", import_broadcast, 1},
    {"transpose", import_spelled, 1, .prim = PRIM_TRANSPOSE},
    {"reverse", import_spelled, 1, .prim = PRIM_REVERSE},
    {"slice", import_slice, 1, .prim = PRIM_SLICE},
    {"dynamic_slice", import_spelled, ANY_COUNT, .prim = PRIM_DYNAMIC_SLICE},
    {"dynamic_update_slice", import_spelled, ANY_COUNT, .prim = PRIM_DYNAMIC_UPDATE_SLICE},
    {"concatenate", import_spelled, ANY_COUNT, .prim = PRIM_CONCATENATE},
    {"pad", import_spelled, 2, .prim = PRIM_PAD},
    {"gather", import_spelled, 2, .prim = PRIM_GATHER},
    {"top_k", import_spelled, 1, .prim = PRIM_TOP_K},
    {"optimization_barrier", import_spelled, ANY_COUNT, .prim = PRIM_BARRIER},
    {"fft", import_fft, 1},
    {"cholesky", import_cholesky, 1},
    {"triangular_solve", import_triangular_solve, 2},
    {"batch_norm_training", import_batch_norm, 3},
    {"batch_norm_inference", import_batch_norm, 5},
    {"batch_norm_grad", import_batch_norm, 5},
    {"rng", import_rng, 3},
    {"rng_bit_generator", import_rng_bit_generator, 1},
    {"call", import_call, ANY_COUNT},
    {"composite", import_composite, ANY_COUNT},
    {"custom_call", import_custom_call, ANY_COUNT},
    {"tuple", site_operand_list, ANY_COUNT},
    {"get_tuple_element", import_tuple_element, ANY_COUNT},
    {"get_dimension_size", import_dimension_size, 1},
    {"create_token", import_nothing, 0},
    {"after_all", import_nothing, 0},
    {"sharding_constraint", site_operand_list, 1},
    {"reshard", site_operand_list, 1},
    {"sharding_group", import_nothing, 1},
    {"propagation_barrier", site_operand_list, 1},
    {"mulhi", import_mulhi, 2},
    {"square", import_square, 1},
    {"conj", import_conj, 1},
    {"is_inf", import_is_inf, 1},
    {"is_pos_inf", import_is_inf, 1, .prim = PRIM_ABS},
    {"is_neg_inf", import_is_inf, 1, .prim = PRIM_NEG},
    {"constant_like", import_constant_like, 1},
    /* Their last operand is the result's shape, which its static type gives too. */
    {"dynamic_broadcast_in_dim", import_broadcast_in_dim, 2},
    {"dynamic_reshape", import_reshape, 2},
    {"dynamic_iota", import_iota, 1},
    {NULL},
};

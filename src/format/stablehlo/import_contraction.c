/* The rules for products and convolutions. */
#include <tenon/elementwise.h>
#include <tenon/tensor.h>

#include "format/stablehlo/import.h"

/* Contractions take two operands of one type, so others are converted to one that loses nothing the result keeps. */
static tn_value bind_contraction(const Site *site, Op *op, tn_dtype result) {
    tn_dtype left = tn_dtype_of(site->operands[0]), right = tn_dtype_of(site->operands[1]);
    tn_dtype common = dtypes[result].compute;
    op->dtype = result;
    if (site->source->failed || !result || (left == right && left == result)) return site_bind(site, op);
    for (int i = 0; i < 2; i++) {
        tn_dtype given = i ? right : left;
        if (dtypes[given].kind > dtypes[common].kind && dtype_is(given, CLASS_INEXACT)) common = given;
        if (dtypes[given].kind == dtypes[common].kind && dtypes[given].bytes > dtypes[common].bytes) common = given;
    }
    if (left != right || dtypes[left].kind != dtypes[result].kind || dtypes[left].bytes > dtypes[result].bytes) {
        op->dtype = common;
        for (int i = 0; i < 2; i++) site->operands[i] = op_convert(site->operands[i], common);
    }
    return op_convert(site_bind(site, op), result);
}

/* [0, 1] x [2, 3] */
static void read_axis_pair(Scanner pair, tn_ints *left, tn_ints *right) {
    *left = attribute_ints(&pair, ints_zeros(0));
    if (pair.at) scan_expect(&pair, "x");
    *right = attribute_ints(&pair, ints_zeros(0));
}

/* TensorFloat-32 is f32 with 10 bits of mantissa, and no tensor has it. */
static tn_value round_to_precision(tn_value x, Scanner type) {
    if (!scan_accept(&type, "tf32")) return op_convert(x, scan_element_type(&type));
    return tn_reduce_precision(op_convert(x, TN_F32), 8, 10);
}

/* An algorithm of one step rounds the operands to its types. One of several steps splits them into such parts to come
 * near their whole product, so that is what it gets. */
static tn_value bind_algorithm(const Site *site, Op *op, Scanner attribute) {
    Site algorithm = *site;
    algorithm.attributes = attribute_entries(attribute);
    Scanner accumulation = site_required(&algorithm, "accumulation_type");
    tn_dtype dtype = scan_element_type(&accumulation);
    if (!dtype_is(dtype, CLASS_FLOAT) || dtype_is(site_result(site, 0)->dtype, CLASS_COMPLEX))
        return site_refuse(site, TN_ERROR_UNSUPPORTED, "an algorithm must accumulate and give real floats");
    if (site_integer(&algorithm, "num_primitive_operations", 1) == 1) {
        site->operands[0] = round_to_precision(site->operands[0], site_required(&algorithm, "lhs_precision_type"));
        site->operands[1] = round_to_precision(site->operands[1], site_required(&algorithm, "rhs_precision_type"));
    }
    return op_convert(bind_contraction(site, op, dtype), site_result(site, 0)->dtype);
}

static tn_value import_dot_general(const Site *site) {
    if (site_attribute(site, "block_scaling_config sparsity_config").at)
        return site_refuse(site, TN_ERROR_UNSUPPORTED,
                           "block scaling and structured sparsity are not supported; use jax.lax.scaled_dot, or "
                           "expand the operands before the product");
    if (site->count != 2) return site_refuse(site, TN_ERROR_FORMAT, "it takes 2 operands, not %d", site->count);
    Op op = {.prim = PRIM_DOT};
    if (site_attribute(site, "dot_dimension_numbers").at) {
        op = site_spelled_op(site);
    } else {
        read_axis_pair(site_attribute(site, "batching_dims"), &op.dot.lhs_batch, &op.dot.rhs_batch);
        read_axis_pair(site_required(site, "contracting_dims"), &op.dot.lhs_contracting, &op.dot.rhs_contracting);
    }
    Scanner algorithm = site_attribute(site, "algorithm");
    return algorithm.at ? bind_algorithm(site, &op, algorithm)
                        : bind_contraction(site, &op, site_result(site, 0)->dtype);
}

static tn_value import_dot(const Site *site) {
    Op op = {.prim = PRIM_DOT};
    op.dot.lhs_contracting = ints_range((int)max_of(tn_rank(site->operands[0]) - 1, 0), 1);
    op.dot.rhs_contracting = ints_zeros(1);
    return bind_contraction(site, &op, site_result(site, 0)->dtype);
}

/* [b, 0, 1, f] says what each axis is; a layout says where the two `letters` and then the spatial axes are. */
static Axes scan_layout(Scanner *scanner, const char *letters) {
    Axes roles = {0};
    scan_expect(scanner, "[");
    for (int i = 0; scan_next_item(scanner, i, "]"); i++) {
        int64_t role = is_digit(scan_peek(scanner)) ? min_of(scan_integer(scanner), TN_MAX_RANK) + 2
                                                    : span_choice(scan_name(scanner), letters);
        axes_add(&roles, role);
    }
    Axes layout = {0};
    for (int role = 0; role < roles.count; role++) axes_add(&layout, ints_find(axes_ints(&roles), role));
    if (roles.count < 2 || ints_contain(axes_ints(&layout), -1))
        source_fail(scanner->source, scanner->at, TN_ERROR_FORMAT,
                    "a convolution's layout has each of `%s` and each number from 0 once", letters);
    return layout;
}

/* The raw form names each of a layout's three parts. */
static Axes raw_layout(const Site *raw, const char *first, const char *second, const char *spatial) {
    Axes layout = {0};
    axes_add(&layout, attribute_integer(site_required(raw, first), 0));
    axes_add(&layout, attribute_integer(site_required(raw, second), 0));
    tn_ints rest = site_ints(raw, spatial, ints_zeros(0));
    if (layout.count + rest.count > TN_MAX_RANK) site_refuse(raw, TN_ERROR_UNSUPPORTED, "a layout has too many axes");
    else axes_extend(&layout, rest);
    return layout;
}

static void read_layouts(const Site *site, Axes *input, Axes *kernel, Axes *output) {
    Scanner numbers = site_required(site, "dimension_numbers dim_numbers");
    if (scan_accept(&numbers, "#stablehlo.conv")) scan_expect(&numbers, "<");
    if (scan_accept(&numbers, "raw")) {
        Attribute *entries = NULL;
        scan_entries(&numbers, &entries, ">");
        Site raw = *site;
        raw.attributes = entries;
        *input = raw_layout(&raw, "input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions");
        *kernel = raw_layout(&raw, "kernel_output_feature_dimension", "kernel_input_feature_dimension",
                             "kernel_spatial_dimensions");
        *output = raw_layout(&raw, "output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions");
        return;
    }
    *input = scan_layout(&numbers, "b f");
    scan_expect(&numbers, "x");
    *kernel = scan_layout(&numbers, "o i");
    scan_expect(&numbers, "->");
    *output = scan_layout(&numbers, "b f");
}

static tn_value import_convolution(const Site *site) {
    Axes input, kernel, output;
    read_layouts(site, &input, &kernel, &output);
    if (site->source->failed) return (tn_value){0};

    Site window = *site;
    if (site_attribute(site, "window").at) window.attributes = attribute_entries(site_attribute(site, "window"));
    int rank = input.count - 2;
    Op op = {.prim = PRIM_CONVOLUTION, .convolution = {axes_ints(&input), axes_ints(&kernel), axes_ints(&output)}};
    op.convolution.strides = site_ints(&window, "window_strides stride", ints_ones(rank));
    site_padding(&window, "padding pad", rank, &op.convolution.low, &op.convolution.high);
    op.convolution.input_dilation = site_ints(&window, "lhs_dilation lhs_dilate", ints_ones(rank));
    op.convolution.kernel_dilation = site_ints(&window, "rhs_dilation rhs_dilate", ints_ones(rank));
    op.convolution.feature_groups = site_integer(site, "feature_group_count", 1);
    op.convolution.batch_groups = site_integer(site, "batch_group_count", 1);

    tn_ints is_reversed = site_ints(&window, "window_reversal reverse", ints_zeros(rank));
    Axes reversed = {0};
    for (int i = 0; i < is_reversed.count; i++)
        if (is_reversed.at[i]) axes_add(&reversed, i + 2 < kernel.count ? kernel.at[i + 2] : -1);
    site->operands[1] = op_reverse(site->operands[1], axes_ints(&reversed));
    return value_object(site->operands[1]) ? bind_contraction(site, &op, site_result(site, 0)->dtype) : value_failed();
}

const ImportRow contraction_rows[] = {
    {"dot_general", import_dot_general, ANY_COUNT, .prim = PRIM_DOT},
    {"dot", import_dot, 2},
    {"convolution", import_convolution, 2},
    {NULL},
};

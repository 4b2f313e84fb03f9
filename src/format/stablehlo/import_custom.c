/* The custom calls that JAX emits for the CPU and that we have primitives for, and those that the user registered. */
#include <tenon/tenon.h>

#include "format/stablehlo/import.h"
#include "op/effect/host.h"

/* The exact answer is a valid approximation, and is what XLA gives on the CPU. */
static tn_value import_approximate_top_k(const Site *site, const Site *options) {
    Span name = attribute_word(site_required(site, "called_computations"));
    Graph *comparator = import_function(site->importer, name, site->operation->name.at);
    int64_t axis = attribute_integer(site_required(options, "reduction_dim"), 0);
    tn_ints kept = site_result(site, 0)->dims;
    if (axis < 0 || axis >= kept.count) return site_refuse(site, TN_ERROR_FORMAT, "reduction_dim is not an axis");
    if (!comparator) return (tn_value){0};
    Op sort = {.prim = PRIM_SORT, .axis = axis, .region_count = 1, .regions = &comparator};
    Values sorted = bind_all(&sort, site->count / 2, site->operands);
    for (int i = 0; i < sorted.count; i++) sorted.at[i] = op_slice_axis(sorted.at[i], (int)axis, 0, kept.at[axis]);
    return values_list(sorted);
}

static tn_value import_registered(const Site *site, const char *name) {
    int count;
    const Shape **shapes = definition_shapes(site->operation->results, &count);
    if (!shapes) return value_failed();
    return op_host_call(name, site->count, site->operands, count, count ? shapes[0] : NULL,
                        site_integer(site, "tenon.cost_estimate_ns", 0));
}

/* A matrix of compressed rows, given as elements, the rows' starts and columns, times a vector or a matrix. An
 * element's row is the number of rows that end before it, so the padding after the last row is dropped. */
static tn_value import_sparse_product(const Site *site) {
    const Type *result = site_result(site, 0);
    const tn_value *at = site->operands;
    if (site->count != 4 || tn_rank(at[0]) != 1 || result->dims.count < 1 || tn_size(at[1]) != result->dims.at[0] + 1)
        return site_refuse(site, TN_ERROR_FORMAT,
                           "it takes elements, the starts of the rows, columns and a dense factor");
    tn_value zeros = tn_zeros(result->dtype, result->dims);
    if (!tn_size(at[0]) || !tn_size(at[3])) return zeros;
    tn_value ends = op_slice_axis(at[1], 0, 1, tn_size(at[1]));
    tn_value rows = tn_cumsum(tn_index_add(op_full_like(at[2], 0), ends, tn_int(1), 0), 0),
             factors = tn_take(at[3], at[2], 0);
    tn_value terms = op_binary(PRIM_MUL, op_broadcast(at[0], tn_dims_of(factors), TN_AXES(0)), factors);
    return tn_index_add(zeros, rows, terms, 0);
}

/* The current note has the sharding. */
static tn_value import_sharding(const Site *site) {
    return site->count == 1 ? op_mark_sharding(site->operands[0]) : site_operand_list(site);
}

static const struct {
    const char *names;
    Prim prim;
} math_targets[] = {
    {"mhlo.erf", PRIM_ERF},
    {"mhlo.tan", PRIM_TAN},
    {"cpu_lgamma_ffi cu_lgamma_ffi hip_lgamma_ffi", PRIM_LGAMMA},
    {"cpu_digamma_ffi cu_digamma_ffi hip_digamma_ffi", PRIM_DIGAMMA},
};

tn_value import_custom_call(const Site *site) {
    Span target = attribute_word(site_named_or_positional(site, "call_target_name", 0));
    const char *name = span_unescape(site->source, target);
    if (site->source->failed) return (tn_value){0};
    if (host_is_registered(name)) return import_registered(site, name);
    if (strncmp(name, "xla_", 4) == 0 && strstr(name, "_python_") && strstr(name, "_callback"))
        return import_python_callback(site);
    if (span_is(target, FAIL_TARGET))
        return site_bind(
            site, &(Op){.prim = PRIM_FAIL,
                        .name = span_unescape(site->source, attribute_word(site_required(site, "backend_config")))});
    if (span_is(target, "cpu_csr_sparse_dense_ffi")) return import_sparse_product(site);
    if (span_is(target, "dce_sink")) return TN_LIST();
    if (span_is(target, "Sharding")) return import_sharding(site);
    if (span_choice(target, "LayoutConstraint annotate_device_placement MoveToHost MoveToDevice "
                            "xla.sdy.FuncResultSharding") >= 0)
        return site_operand_list(site);
    for (int i = 0; i < COUNT_OF(math_targets); i++)
        if (span_choice(target, math_targets[i].names) >= 0)
            return site_bind(site, &(Op){.prim = math_targets[i].prim});

    bool is_lapack = is_lapack_call(site, target);
    int selection = span_choice(target, "mhlo.topk ApproxTopK");
    if (!is_lapack && selection < 0)
        return site_refuse(site, TN_ERROR_UNSUPPORTED,
                           "the target `%.*s` is unknown; register a C function of that name with "
                           "tn_register_custom_call before reading, or export the computation without it",
                           SPAN_TEXT(target));
    Site options = *site;
    Scanner dictionary = site_attribute(site, "mhlo.backend_config mhlo.attributes");
    if (!dictionary.at) dictionary = site_attribute(site, "backend_config");
    options.attributes = dictionary.at && scan_peek(&dictionary) == '{' ? attribute_entries(dictionary) : NULL;
    if (is_lapack) return import_lapack_call(&options, target);
    if (selection) return import_approximate_top_k(site, &options);
    return site_bind(site, &(Op){.prim = PRIM_TOP_K, .k = attribute_integer(site_required(&options, "k"), 0)});
}

/* VHLO's operations in StableHLO's spelling. Their names end in a version, and all their attributes are present, side
 * by side. Since StableHLO 0.15 those are stored as properties: with no names, in the order of their names. */
#include "format/stablehlo/bytecode/bytecode.h"

#define CONVOLUTION_AXES                                                                                               \
    "input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension "           \
    "kernel_output_feature_dimension kernel_spatial_dimensions"
#define OUTPUT_AXES "output_batch_dimension output_feature_dimension output_spatial_dimensions"
#define CUSTOM_CALL                                                                                                    \
    "api_version backend_config call_target_name called_computations has_side_effect operand_layouts "                 \
    "output_operand_aliases result_layouts"
#define DOT_OPERANDS                                                                                                   \
    "lhs_batching_dimensions lhs_component_count lhs_contracting_dimensions lhs_precision_type "                       \
    "num_primitive_operations precision_config rhs_batching_dimensions rhs_component_count "                           \
    "rhs_contracting_dimensions rhs_precision_type"

/* An operation that is not here has no properties and is in its first version, or is one that we do not read. */
static const struct {
    const char *operations, *names;
} properties[] = {
    {"constant_v1 constant", "value"},
    {"broadcast_in_dim_v1", "broadcast_dimensions"},
    {"compare_v1", "compare_type comparison_direction"},
    {"call_v1", "callee"},
    {"func_v1", "arg_attrs function_type res_attrs sym_name sym_visibility"},
    {"slice_v1", "limit_indices start_indices strides"},
    {"map_v1 reduce_v1 reverse_v1", "dimensions"},
    {"concatenate_v1 get_dimension_size_v1 set_dimension_size_v1", "dimension"},
    {"cbrt_v2 cosine_v2 exp2_v1 exponential_v2 exponential_minus_one_v2 log_v2 log2_v1 log_plus_one_v2 logistic_v2 "
     "rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2",
     "result_accuracy"},
    {"all_gather_v1 all_gather_v2", "all_gather_dim channel_id replica_groups use_global_device_ids"},
    {"all_reduce_v1 all_reduce_v2", "channel_id replica_groups use_global_device_ids"},
    {"all_to_all_v1 all_to_all_v2", "channel_id concat_dimension replica_groups split_count split_dimension"},
    {"batch_norm_grad_v1 batch_norm_inference_v1 batch_norm_training_v1", "epsilon feature_index"},
    {"broadcast_v1", "broadcast_sizes"},
    {"cholesky_v1", "lower"},
    {"collective_broadcast_v1", "channel_id replica_groups"},
    {"collective_broadcast_v2", "channel_id has_dynamic_root replica_groups"},
    {"collective_permute_v1", "channel_id source_target_pairs"},
    {"collective_reduce_v1", "channel_id has_dynamic_root replica_groups use_global_device_ids"},
    {"composite_v1 composite_v2", "composite_attributes decomposition name version"},
    {"convolution_v1", "batch_group_count feature_group_count " CONVOLUTION_AXES " lhs_dilation " OUTPUT_AXES
                       " padding precision_config rhs_dilation window_reversal window_strides"},
    {"custom_call_v1", CUSTOM_CALL},
    {"custom_call_v2", CUSTOM_CALL " result_tilings"},
    {"dot_v1", "precision_config"},
    {"dot_general_v1", "lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions "
                       "rhs_contracting_dimensions"},
    {"dot_general_v2", "accumulation_type allow_imprecise_accumulation " DOT_OPERANDS},
    {"dot_general_v3",
     "accumulation_type allow_imprecise_accumulation block_scaling_config " DOT_OPERANDS " sparsity_config"},
    {"dynamic_broadcast_in_dim_v1", "broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"},
    {"dynamic_slice_v1", "slice_sizes"},
    {"fft_v1", "fft_length fft_type"},
    {"gather_v1", "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims slice_sizes start_index_map"},
    {"gather_v2", "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims "
                  "slice_sizes start_index_map start_indices_batching_dims"},
    {"get_tuple_element_v1", "index"},
    {"infeed_v1", "infeed_config layout"},
    {"iota_v1 dynamic_iota_v1", "iota_dimension"},
    {"outfeed_v1", "outfeed_config"},
    {"pad_v1", "edge_padding_high edge_padding_low interior_padding"},
    {"recv_v1 send_v1", "channel_id channel_type is_host_transfer"},
    {"recv_v2 send_v2", "channel_id channel_type is_host_transfer source_target_pairs"},
    {"reduce_precision_v1", "exponent_bits mantissa_bits"},
    {"reduce_scatter_v1", "channel_id replica_groups scatter_dimension use_global_device_ids"},
    {"reduce_window_v1", "base_dilations padding window_dilations window_dimensions window_strides"},
    {"rng_v1", "rng_distribution"},
    {"rng_bit_generator_v1", "rng_algorithm"},
    {"scatter_v1", "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims "
                   "unique_indices update_window_dims"},
    {"scatter_v2", "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
                   "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices update_window_dims"},
    {"select_and_scatter_v1", "padding window_dimensions window_strides"},
    {"sort_v1", "dimension is_stable"},
    {"transpose_v1", "permutation"},
    {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal"},
    /* Shardy's come mixed in, with no versions. */
    {"mesh", "mesh sym_name"},
    {"manual_computation", "in_shardings manual_axes out_shardings"},
};

/* Attributes that StableHLO gathers into one. */
static const struct {
    const char *operation; /* the start of its name */
    const char *opener, *members;
} groups[] = {
    {"dot_general_v", "dot_dimension_numbers = #stablehlo.dot<",
     "lhs_batching_dimensions lhs_contracting_dimensions rhs_batching_dimensions rhs_contracting_dimensions"},
    {"dot_general_v", "algorithm = #stablehlo.dot_algorithm<",
     "accumulation_type lhs_precision_type rhs_precision_type num_primitive_operations"},
    {"convolution_v", "dimension_numbers = #stablehlo.conv<raw ", CONVOLUTION_AXES " " OUTPUT_AXES},
    {"gather_v", "dimension_numbers = #stablehlo.gather<",
     "collapsed_slice_dims index_vector_dim offset_dims operand_batching_dims start_index_map "
     "start_indices_batching_dims"},
    {"scatter_v", "scatter_dimension_numbers = #stablehlo.scatter<",
     "index_vector_dim input_batching_dims inserted_window_dims scatter_dims_to_operand_dims "
     "scatter_indices_batching_dims update_window_dims"},
};

static const char *property_names(OperationName name) {
    if (span_choice(name.dialect, "vhlo sdy") < 0) return NULL;
    for (int i = 0; i < COUNT_OF(properties); i++)
        if (span_choice(name.name, properties[i].operations) >= 0) return properties[i].names;
    return NULL;
}

/* A version that we do not know keeps its name, by which the importer refuses it. */
void disassemble_operation_name(Bytecode *file, OperationName name) {
    if (span_choice(name.dialect, "stablehlo func mhlo") >= 0)
        source_fail(
            file->source, NULL, TN_ERROR_UNSUPPORTED,
            "this bytecode is in the %.*s dialect, whose encoding is not stable; write a portable artifact with "
            "jax.export or stablehlo-translate --serialize, or print it as text",
            SPAN_TEXT(name.dialect));
    Span bare = {name.name.at, name.name.length - (size_t)min_of((int64_t)name.name.length, sizeof "_v1" - 1)};
    Span version = {bare.at + bare.length, name.name.length - bare.length};
    if (span_is(name.dialect, "vhlo") && (span_is(version, "_v1") || property_names(name))) {
        const char *dialect = span_choice(bare, "func call") < 0 ? "stablehlo" : "func";
        name = (OperationName){{dialect, strlen(dialect)}, bare};
    }
    text_add(file->text, "\"");
    disassemble_key(file, name.dialect);
    text_add(file->text, ".");
    disassemble_key(file, name.name);
    text_add(file->text, "\"");
}

/* An operation's attributes, one after another: its properties and then its dictionary's. */
typedef struct {
    const char *names;
    Cursor properties, dictionary;
    int left; /* in the dictionary */
} Walk;

static bool next_attribute(Walk *walk, Span *name, int *index) {
    Bytecode *file = walk->properties.file;
    if (*walk->names) {
        *name = (Span){walk->names, strcspn(walk->names, " ")};
        walk->names += name->length + (walk->names[name->length] == ' ');
        *index = cursor_index(&walk->properties, file->attribute_count);
    } else if (walk->left-- > 0) {
        *name = bytecode_string(file, cursor_index(&walk->dictionary, file->attribute_count));
        *index = cursor_index(&walk->dictionary, file->attribute_count);
    } else {
        return false;
    }
    return bytecode_ok(file);
}

/* Every entry is followed by a comma, which this takes back from the last. */
static void close_entries(Text *text, const char *closer) {
    if (text->length && text_string(text)[text->length - 1] == ',') text_truncate(text, text->length - 1);
    text_add(text, closer);
}

/* Leaves out a value that stands for an absent attribute. */
static void write_named(Bytecode *file, Span name, int index) {
    Text *text = file->text;
    bool is_channel = span_is(name, "channel_id"), is_unit = span_is(name, "use_global_device_ids");
    size_t start = text->length;
    if (is_channel) text_add(text, "channel_handle = #stablehlo.channel_handle<handle");
    else disassemble_key(file, name);
    size_t name_end = text->length;
    text_add(text, " = ");
    disassemble_attribute(file, index);
    if (!bytecode_ok(file)) return;
    bool is_absent = strcmp(text_string(text) + name_end, is_channel ? " = 0" : is_unit ? " = false" : " = none") == 0;
    if (is_absent || is_unit) text_truncate(text, is_absent ? start : name_end);
    if (!is_absent) text_add(text, is_channel ? ">," : ",");
}

/* The row of `groups` that has the attribute, or -1. */
static int group_of(Span operation, Span name) {
    for (int i = 0; i < COUNT_OF(groups); i++)
        if (span_strip(&(Span){operation.at, operation.length}, groups[i].operation) &&
            span_choice(name, groups[i].members) >= 0)
            return i;
    return -1;
}

static void write_members(Walk walk, Span operation, int group) {
    Span name;
    for (int index; next_attribute(&walk, &name, &index);)
        if (group_of(operation, name) == group) write_named(walk.properties.file, name, index);
}

void disassemble_operation_attributes(Bytecode *file, OperationName name, int property_index, int dictionary) {
    Text *text = file->text;
    const char *names = property_index < 0 ? NULL : property_names(name);
    if (property_index >= 0 && span_is(name.dialect, "chlo"))
        source_fail(file->source, NULL, TN_ERROR_UNSUPPORTED,
                    "chlo.%.*s has no stable encoding; lower it to StableHLO, or print the module as text",
                    SPAN_TEXT(name.name));
    Walk walk = {names ? names : "", cursor_over(file, names ? file->properties[property_index] : file->bytes)};
    if (dictionary >= 0) {
        walk.dictionary = bytecode_dictionary(file, dictionary);
        walk.left = cursor_count(&walk.dictionary);
    }
    text_add(text, "{");
    write_members(walk, name.name, -1);
    for (int i = 0; i < COUNT_OF(groups); i++) {
        if (!span_strip(&(Span){name.name.at, name.name.length}, groups[i].operation)) continue;
        size_t start = text->length;
        text_add(text, groups[i].opener);
        size_t opened = text->length;
        write_members(walk, name.name, i);
        if (text->length == opened) text_truncate(text, start);
        else close_entries(text, ">,");
    }
    close_entries(text, "}");
}

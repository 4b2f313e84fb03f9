/* The operations of composed.def, and saving and restoring. */
#include "dispatch/operation.h"

tn_value run_unary(const Call *call) { return call->operation->unary(call->inputs[0]); }

tn_value run_binary(const Call *call) { return call->operation->binary(call->inputs[0], call->inputs[1]); }

tn_value run_ternary(const Call *call) {
    return call->operation->ternary(call->inputs[0], call->inputs[1], call->inputs[2]);
}

static tn_value run_on_axis(const Call *call) {
    return call->operation->on_axis(call->inputs[0], call_int(call, "axis"));
}

/* For the rows: an attribute by its name, and lists of attributes that several share. */
#define INT(name) call_int(call, #name)
#define WIDE(name) call_attribute(call, #name)->number
#define REAL(name) call_attribute(call, #name)->real
#define INTS(name) call_attribute(call, #name)->ints
#define DTYPE (tn_dtype) INT(dtype)
#define SHAPED "dtype:dtype dims:ints"
#define SLIDING "channels_first:int? same_padding:int? padding:ints? strides:ints? dilation:ints?"
#define LAYER_OPTIONS                                                                                                  \
    TN_OPTIONS(tn_layer_options, .channels_first = INT(channels_first), .same_padding = INT(same_padding),             \
               .padding = INTS(padding), .strides = INTS(strides), .dilation = INTS(dilation), .groups = WIDE(groups))

static tn_ints axes_or_all(const Call *call) {
    return call_attribute(call, "axes")->value.bits ? INTS(axes) : TN_ALL_AXES;
}

static tn_value run_reduction(const Call *call) {
    return call->operation->reduction(
        call->inputs[0], axes_or_all(call),
        TN_OPTIONS(tn_reduction_options, .keep_dims = INT(keep_dims), .dtype = DTYPE, .ddof = WIDE(ddof)));
}

static tn_value run_conditional(const Call *call) {
    const tn_value *x = call->inputs;
    if (call->input_count != call->function_count + 1)
        return argument_error("conditional: takes a predicate or an index, then an input for each function");
    if (call->function_count == 2 && tn_dtype_of(x[0]) == TN_BOOL)
        return tn_conditional(x[0], x[1], call->functions[0], x[2], call->functions[1]);
    return tn_indexed_conditional(x[0], call->function_count, call->functions, x + 1);
}

// clang-format off
#define UNARY(name)
#define BINARY(name)
#define TERNARY(name)
#define ON_AXIS(name)
#define REDUCTION(name)
#define FUNCTION(name, input_count, attributes, expression) \
    static tn_value run_##name(const Call *call) { \
        __attribute__((unused)) const tn_value *x = call->inputs; \
        return expression; \
    }
#define LISTING FUNCTION
#include "dispatch/composed.def"

const Operation composed_operations[] = {
#define UNARY(name) {#name, run_unary, 1, .unary = tn_##name},
#define BINARY(name) {#name, run_binary, 2, .binary = tn_##name},
#define TERNARY(name) {#name, run_ternary, 3, .ternary = tn_##name},
#define ON_AXIS(name) {#name, run_on_axis, 1, 0, "axis:int", .on_axis = tn_##name},
#define REDUCTION(name) \
    {#name, run_reduction, 1, 0, "axes:ints? keep_dims:int? dtype:dtype? ddof:int?", .reduction = tn_##name##_with},
#define FUNCTION(name, input_count, attributes, expression) {#name, run_##name, input_count, 0, attributes},
#define LISTING(name, input_count, attributes, expression) \
    {#name, run_##name, input_count, 0, attributes, .gives_list = true},
#include "dispatch/composed.def" // NOLINT(readability-duplicate-include)
    {"conditional", run_conditional, ANY_COUNT, ANY_COUNT},
    {"save", run_save, ANY_COUNT, 0, "path:text names:texts?", .gives_list = true},
    {"restore", run_restore, 0, 0, "path:text names:texts? like:value?", .gives_list = true},
    {"SaveV2", run_save_v2, ANY_COUNT, .gives_list = true},
    {"RestoreV2", run_restore_v2, 3, 0, "dtypes:texts? like:value?", .gives_list = true},
    {"MergeV2Checkpoints", run_merge_v2_checkpoints, 2, 0, "delete_old_dirs:int? allow_missing_files:int?",
     .gives_list = true},
    {"AsString", run_as_string, 1, 0, "width:int? fill:text?"},
    {"StringJoin", run_string_join, ANY_COUNT, 0, "separator:text?"},
    {"ShardedFilename", run_sharded_filename, 3},
};
// clang-format on

const int composed_operation_count = COUNT_OF(composed_operations);

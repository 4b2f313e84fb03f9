/* SaveV2, RestoreV2 and MergeV2Checkpoints, with TensorFlow's operands. */
#include "dispatch/operation.h"
#include "dispatch/strings.h"
#include "format/checkpoint/formats.h"
#include "format/checkpoint/slices.h"

/* The inputs that saving and restoring start with. */
enum { PREFIX, NAMES, SLICES, FIRST_TENSOR };

typedef struct {
    int count;
    const char *prefix, **names, **slices;
} Request;

static tn_value failure_of(const char *operation) {
    failure_prefix("%s", operation);
    return value_failed();
}

/* How many tensors are named, or -1. */
static int count_names(const tn_value *inputs) {
    int count = string_capacity("the prefix", inputs[PREFIX]) < 0 ? -1 : strings_count("the names", inputs[NAMES]);
    int slice_count = count < 0 ? -1 : strings_count("the slices", inputs[SLICES]);
    if (slice_count >= 0 && slice_count != count)
        failure_record(TN_ERROR_ARGUMENT, "there are %d names and %d slices; a whole tensor's slice is \"\"", count,
                       slice_count);
    return slice_count == count ? count : -1;
}

static bool read_request(Request *request, const tn_value *inputs) {
    return inputs && (request->count = count_names(inputs)) >= 0 &&
           (request->prefix = string_read("the prefix", inputs[PREFIX])) &&
           (request->names = strings_read("the names", inputs[NAMES])) &&
           (request->slices = strings_read("the slices", inputs[SLICES]));
}

static tn_value save_now(tn_value list, tn_value specs) {
    const tn_value *inputs = values_of("SaveV2", list).at;
    Request request;
    return read_request(&request, inputs) &&
                   slices_save(request.prefix, request.count, request.names, request.slices, inputs + FIRST_TENSOR)
               ? specs
               : failure_of("SaveV2");
}

tn_value run_save_v2(const Call *call) {
    if (call->input_count < FIRST_TENSOR)
        return argument_error("SaveV2: takes a prefix, names, slices, and then the tensors");
    int count = count_names(call->inputs);
    if (count < 0) return failure_of("SaveV2");
    if (count != call->input_count - FIRST_TENSOR)
        return argument_error("SaveV2: there are %d names for %d tensors", count, call->input_count - FIRST_TENSOR);
    for (int i = FIRST_TENSOR; i < call->input_count; i++)
        if (!value_array("SaveV2", call->inputs[i])) return value_failed();
    return bind_host_function("tenon.SaveV2", save_now, call->input_group, TN_LIST());
}

/* Reads the tensors, which must be like `wanted`. With no `wanted`, gives their specs. */
static tn_value look_up(const tn_value *inputs, const tn_value *wanted) {
    Request request;
    const Archive *archive = read_request(&request, inputs) ? archive_open(request.prefix, TN_FILE_TENSORFLOW) : NULL;
    Values results = {archive ? request.count : 0, archive ? SCOPE_ARRAY(tn_value, request.count) : NULL};
    for (int i = 0; results.at && i < results.count; i++) {
        Box box;
        const Entry *entry = slices_find(archive, request.names[i], request.slices[i], &box);
        if (!entry) return value_failed();
        if (wanted && !entry->foreign_type && !shape_equal(&box.shape, shape_of(wanted[i])))
            return argument_error("%s gives %s for \"%s\", but %s was expected", archive->path, SHAPE_TEXT(&box.shape),
                                  entry->name, SHAPE_TEXT(shape_of(wanted[i])));
        results.at[i] = wanted || entry->foreign_type ? value_take(archive_read(archive, entry, &box))
                                                      : value_take(spec_new(&box.shape));
        if (!value_object(results.at[i])) return value_failed();
    }
    return values_list(results);
}

static tn_value restore_now(tn_value list, tn_value specs) {
    const tn_value *wanted = values_of("RestoreV2", specs).at;
    tn_value results = wanted ? look_up(values_of("RestoreV2", list).at, wanted) : value_failed();
    return value_object(results) ? results : failure_of("RestoreV2");
}

/* Whether each is a static text that gives a shape. */
static bool tell_shapes(tn_value slices) {
    for (int i = 0; i < tn_length(slices); i++)
        if (tn_kind_of(tn_at(slices, i)) != TN_KIND_STATIC_TEXT || !*tn_static_text_of(tn_at(slices, i))) return false;
    return tn_kind_of(slices) == TN_KIND_LIST;
}

static tn_value specs_of_slices(tn_value slices) {
    Values specs = values_of("RestoreV2", slices);
    for (int i = 0; i < specs.count; i++) {
        SliceSpec spec;
        if (!slice_spec_parse(&spec, tn_static_text_of(specs.at[i]), TN_U8)) return value_failed();
        specs.at[i] = value_take(spec_new(&spec.box.shape));
    }
    return values_list(specs);
}

static tn_value specs_in_file(const Call *call) {
    tn_value specs = look_up(call->inputs, NULL);
    if (value_object(specs) || !trace_is_staging()) return specs;
    failure_prefix("the results' shapes are needed now, so give the attribute \"like\"");
    return value_failed();
}

static tn_value result_specs(const Call *call) {
    tn_value like = call_attribute(call, "like")->value, types = call_attribute(call, "dtypes")->value;
    int count = count_names(call->inputs);
    if (count < 0) return value_failed();
    if (!like.bits)
        like = types.bits && tell_shapes(call->inputs[SLICES]) ? specs_of_slices(call->inputs[SLICES])
                                                               : specs_in_file(call);
    Values specs = values_of_leaves(like);
    if (specs.at && (specs.count != count || (types.bits && tn_length(types) != count)))
        return argument_error("there are %d names, so \"dtypes\" and \"like\" must have as many members", count);
    for (int i = 0; types.bits && specs.at && i < specs.count; i++) {
        const char *name = string_read("a type", tn_at(types, i));
        if (!name || !value_object(specs.at[i])) return value_failed();
        if (!dtype_named(name)) return argument_error("\"%.50s\" is not a type's name, such as \"f32\"", name);
        specs.at[i] = tn_spec(dtype_named(name), tn_dims_of(specs.at[i]));
    }
    return values_list(specs);
}

tn_value run_restore_v2(const Call *call) {
    tn_value specs = result_specs(call);
    return value_object(specs) ? bind_host_function("tenon.RestoreV2", restore_now, call->input_group, specs)
                               : failure_of("RestoreV2");
}

/* Gets the operation's inputs, and then its two attributes. */
static tn_value merge_now(tn_value list, tn_value specs) {
    const tn_value *inputs = values_of("MergeV2Checkpoints", list).at;
    const char **sources = inputs ? strings_read("the prefixes", inputs[0]) : NULL;
    const char *destination = sources ? string_read("the destination", inputs[1]) : NULL;
    int count = destination ? strings_count("the prefixes", inputs[0]) : -1;
    bool merged = count >= 0 && bundles_merge(count, sources, destination,
                                              (MergeOptions){tn_static_int_of(inputs[2], 0) != 0,
                                                             tn_static_int_of(inputs[3], 0) != 0});
    return merged ? specs : failure_of("MergeV2Checkpoints");
}

tn_value run_merge_v2_checkpoints(const Call *call) {
    if (strings_count("the prefixes", call->inputs[0]) < 0 || string_capacity("the destination", call->inputs[1]) < 0)
        return failure_of("MergeV2Checkpoints");
    const Attribute *removes = call_attribute(call, "delete_old_dirs");
    tn_value inputs = TN_LIST(call->inputs[0], call->inputs[1], tn_static_int(!removes->value.bits || removes->number),
                              tn_static_int(call_int(call, "allow_missing_files")));
    return bind_host_function("tenon.MergeV2Checkpoints", merge_now, inputs, TN_LIST());
}

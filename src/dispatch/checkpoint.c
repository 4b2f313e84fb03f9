/* tn_save and tn_load as operations. */
#include "dispatch/operation.h"

/* These get the path, then the value or whether the file may hold more. */
static tn_value save_now(tn_value inputs, tn_value specs) {
    tn_value path = tn_at(inputs, 0);
    return value_object(path) && tn_save(tn_static_text_of(path), tn_at(inputs, 1)) == TN_OK ? specs : value_failed();
}

static tn_value restore_now(tn_value inputs, tn_value specs) {
    tn_value path = tn_at(inputs, 0), allows_extra = tn_at(inputs, 1);
    if (!value_object(path) || !value_object(allows_extra)) return value_failed();
    tn_load_options options = {sizeof options, .like = specs, .allow_extra = tn_static_int_of(allows_extra, 0) != 0};
    return tn_load_with(tn_static_text_of(path), &options);
}

static const char *path_of(const Call *call) { return tn_static_text_of(call_attribute(call, "path")->value); }

static tn_value bind_restore(const Call *call, tn_value like, bool allows_extra) {
    tn_value inputs = TN_LIST(call_attribute(call, "path")->value, tn_static_int(allows_extra));
    return bind_host_function("tenon.restore", restore_now, inputs, like);
}

/* The group of `values` under the call's names. */
static tn_value under_names(const Call *call, int count, const tn_value *values) {
    const Group *names = (const Group *)value_peek(call_attribute(call, "names")->value);
    if (names->count != count)
        return argument_error("%s: there are %d names for %d tensors", call->operation->name, names->count, count);
    tn_member *members = SCOPE_ARRAY(tn_member, count);
    for (int i = 0; members && i < count; i++)
        members[i] = (tn_member){((const Static *)group_at(names, i))->text, values[i]};
    return members ? tn_group(count, members) : value_failed();
}

tn_value run_save(const Call *call) {
    bool named = call_attribute(call, "names")->value.bits != 0;
    tn_value value = named ? under_names(call, call->input_count, call->inputs) : call->input_group;
    return bind_host_function("tenon.save", save_now, TN_LIST(call_attribute(call, "path")->value, value), TN_LIST());
}

/* The specs that the file now has for the call's names. */
static tn_value specs_in_file(const Call *call, tn_value names) {
    tn_checkpoint file = tn_checkpoint_open(path_of(call), TN_FILE_BY_NAME);
    tn_value contents = tn_checkpoint_contents(file);
    Values specs = value_object(contents) ? values_of("restore", names) : (Values){0};
    for (int i = 0; i < specs.count; i++) {
        const char *name = tn_static_text_of(specs.at[i]);
        specs.at[i] = tn_get(contents, name);
        if (tn_kind_of(specs.at[i]) != TN_KIND_TENSOR) return name ? tn_checkpoint_read(file, name) : value_failed();
    }
    return values_list(specs);
}

tn_value run_restore(const Call *call) {
    tn_value names = call_attribute(call, "names")->value, like = call_attribute(call, "like")->value;
    if (!names.bits) {
        if (!like.bits) like = tn_load(path_of(call));
        if (!call_attribute(call, "like")->value.bits && !trace_is_staging()) return TN_LIST(like);
        return TN_LIST(tn_rebuild(like, tn_leaves(bind_restore(call, like, false))));
    }
    Values specs = values_of("restore", like.bits ? like : specs_in_file(call, names));
    return specs.at ? tn_leaves(bind_restore(call, under_names(call, specs.count, specs.at), true)) : value_failed();
}

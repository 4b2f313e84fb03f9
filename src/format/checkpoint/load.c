/* Loading from an archive of any format: everything, into a template, or a tensor at a time. */
#include <string.h>
#include <tenon/tensor.h>

#include "format/checkpoint/formats.h"
#include "format/checkpoint/structure.h"
#include "ir/accumulation.h"
#include "op/op.h"

static tn_value failed_in(const char *operation) {
    failure_prefix("%s", operation);
    return value_failed();
}

static tn_value read_whole(const Archive *archive, const Entry *entry, bool copy) {
    Tensor *tensor = archive_read(archive, entry, NULL);
    if (!tensor || !copy || !tensor->base) return value_take(tensor);
    Tensor *copied = tensor_copy_of(&tensor->shape, tensor->data);
    release(tensor);
    return value_take(copied);
}

static tn_value describe_entry(const Entry *entry) {
    if (!entry->foreign_type) return value_take(spec_new(&entry->shape));
    Text text = {0};
    text_add(&text, entry->foreign_type);
    text_add_ints(&text, shape_dims(&entry->shape));
    return value_from_text(&text);
}

/* TensorFlow's and Keras's notes on the objects that own the tensors, which hold none of the user's data. */
static bool is_object_note(const Entry *entry) {
    return entry->foreign_type && (strcmp(entry->name, "_CHECKPOINTABLE_OBJECT_GRAPH") == 0 ||
                                   path_ends_with(entry->name, "/.ATTRIBUTES/OBJECT_CONFIG_JSON"));
}

/* A tensor of a type that Tenon lacks keeps its name, with a description as its placeholder. */
static tn_value load_flat(const Archive *archive, const json_t *weak, bool copy) {
    tn_member *members = SCOPE_ARRAY(tn_member, archive->entries.count);
    if (!members) return value_failed();
    int count = 0;
    bool has_tensor = false;
    for (int i = 0; i < archive->entries.count; i++) {
        const Entry *entry = &archive->entries.at[i];
        if (is_object_note(entry)) continue;
        has_tensor |= !entry->foreign_type;
        members[count] = (tn_member){
            entry->name, entry->foreign_type ? describe_entry(entry)
                                             : weak_record_apply(weak, entry->name, read_whole(archive, entry, copy))};
        if (!value_object(members[count++].value)) return value_failed();
    }
    if (has_tensor || !archive->entries.count) return tn_group(count, members);
    return read_whole(archive, archive->entries.at, copy); /* fails, and names the type */
}

typedef enum { MISSING, MISSHAPEN, EXTRA, MISMATCH_KINDS } MismatchKind;
typedef struct {
    int counts[MISMATCH_KINDS];
    Text details[MISMATCH_KINDS];
} Mismatches;

static Text *add_mismatch(Mismatches *mismatches, MismatchKind kind, const char *name) {
    Text *text = &mismatches->details[kind];
    text_add(text, mismatches->counts[kind]++ ? ", " : "");
    text_add_quoted(text, name);
    return text;
}

/* A message has a fixed size, so each kind of mismatch gets what the shorter lists leave of it. */
static bool report_mismatches(Mismatches *mismatches, const Archive *archive, const char *expectation) {
    static const char *const labels[MISMATCH_KINDS] = {"missing", "misshapen", "extra"};
    int64_t share = FAILURE_MESSAGE_BYTES - 200 - (int64_t)strlen(archive->path), total;
    do {
        total = 0;
        share -= 8;
        for (int kind = 0; kind < MISMATCH_KINDS; kind++)
            total += min_of((int64_t)mismatches->details[kind].length, share);
    } while (share > 8 && total > FAILURE_MESSAGE_BYTES - 200 - (int64_t)strlen(archive->path));
    Text message = {0};
    for (int kind = 0; kind < MISMATCH_KINDS; kind++) {
        Text *details = &mismatches->details[kind];
        if (mismatches->counts[kind])
            text_printf(&message, "; %d %s: %.*s%s", mismatches->counts[kind], labels[kind], (int)share,
                        text_string(details), (int64_t)details->length > share ? "..." : "");
        text_free(details);
    }
    bool matches = text_ok(&message) && (!message.length || fail_argument("%s does not match %s%s", archive->path,
                                                                          expectation, text_string(&message)));
    text_free(&message);
    return matches;
}

/* Leaves NULL for an item that the file lacks. */
static bool find_entries(const Archive *archive, const Item *items, int count, const Entry **found) {
    for (int i = 0; i < count; i++) {
        found[i] = archive->is_one_tensor && count == 1 ? archive->entries.at : archive_find(archive, items[i].name);
        if (found[i]) continue;
        const char *as_variable = path_add(items[i].name, "/.ATTRIBUTES/VARIABLE_VALUE"); /* in an object checkpoint */
        if (!as_variable) return false;
        found[i] = archive_find(archive, as_variable);
    }
    return true;
}

/* A batch norm's running statistics are f32, but the first release saved those of a 16-bit layer in 16 bits. */
static bool is_narrow_statistic(const Entry *entry, const Item *item) {
    const char *slash = strrchr(item->name, '/'), *member = slash ? slash + 1 : item->name;
    return is_half_float(entry->shape.dtype) && !is_tiny_type(entry->shape.dtype) && item->shape.dtype == TN_F32 &&
           item->shape.rank == 1 && shape_same_dims(&entry->shape, &item->shape) &&
           (!strcmp(member, "mean") || !strcmp(member, "variance"));
}

/* Raw bytes take the template's type. */
static Entry entry_for(const Entry *entry, const Item *item) {
    Entry typed = *entry;
    if (!entry->is_raw_bytes || !is_tiny_type(item->shape.dtype)) return typed;
    typed.shape.dtype = item->shape.dtype;
    typed.foreign_type = NULL;
    return typed;
}

static bool entry_suits(const Entry *entry, const Item *item) {
    Entry typed = entry_for(entry, item);
    return !typed.foreign_type && (shape_equal(&typed.shape, &item->shape) || is_narrow_statistic(entry, item));
}

/* Shapes count only against a template of the caller's. */
static bool match_items(const Archive *archive, const Item *items, int count, const tn_load_options *options,
                        const Entry **found) {
    bool *used = SCOPE_ARRAY(bool, archive->entries.count);
    if (!used) return false;
    Mismatches mismatches = {0};
    for (int i = 0; i < count; i++) {
        const Entry *entry = found[i];
        if (!entry) {
            add_mismatch(&mismatches, MISSING, items[i].name);
            continue;
        }
        used[entry - archive->entries.at] = true;
        if (options->like.bits && !entry_suits(entry, &items[i]))
            text_printf(add_mismatch(&mismatches, MISSHAPEN, entry->name), " is %s%s, not %s",
                        entry->foreign_type ? entry->foreign_type : dtypes[entry->shape.dtype].name,
                        INTS_TEXT(shape_dims(&entry->shape)), SHAPE_TEXT(&items[i].shape));
    }
    for (int i = 0; !options->allow_extra && i < archive->entries.count; i++)
        if (!used[i] && !archive->entries.at[i].foreign_type)
            add_mismatch(&mismatches, EXTRA, archive->entries.at[i].name);
    return report_mismatches(&mismatches, archive,
                             options->like.bits ? "the template" : "its saved structure (`flat` ignores that)");
}

/* With the names that the save gave them. The first release had one rule for every format. */
static const Item *items_in(const Archive *archive, tn_value like, int *count) {
    if (!json_object_get(archive->metadata, STRUCTURE_KEY)) return structure_items(like, NAMES_ANY, count);
    const Item *items = structure_items(like, NAMES_STORABLE, count);
    const Item *for_zip = NULL;
    for (int i = 0; items && i < *count; i++) {
        if (archive_find(archive, items[i].name)) continue;
        if (!for_zip) for_zip = structure_items(like, NAMES_FOR_ZIP, count);
        if (!for_zip || archive_find(archive, for_zip[i].name)) return for_zip;
    }
    return items;
}

static tn_value load_like(const Archive *archive, const json_t *weak, tn_value like, const tn_load_options *options) {
    int count;
    const Item *items = items_in(archive, like, &count);
    const Entry **found = items ? SCOPE_ARRAY(const Entry *, count) : NULL;
    tn_value *leaves = found ? SCOPE_ARRAY(tn_value, count) : NULL;
    if (!leaves || !find_entries(archive, items, count, found) || !match_items(archive, items, count, options, found))
        return value_failed();
    for (int i = 0; i < count; i++) {
        Entry entry = entry_for(found[i], &items[i]);
        leaves[i] = read_whole(archive, &entry, options->copy);
        if (options->like.bits && is_narrow_statistic(found[i], &items[i])) leaves[i] = op_convert(leaves[i], TN_F32);
        if (!options->like.bits || shape_of(items[i].value)->weak)
            leaves[i] = weak_record_apply(weak, found[i]->name, leaves[i]);
        if (!value_object(leaves[i])) return leaves[i];
    }
    return tn_rebuild(like, tn_list(count, leaves));
}

static tn_value load_value(const Archive *archive, const json_t *weak, const tn_load_options *options) {
    const char *recorded = options->flat ? NULL : json_string_value(json_object_get(archive->metadata, STRUCTURE_KEY));
    if (recorded) {
        tn_value saved = structure_load(recorded);
        if (!value_object(saved)) return failed_in(archive->path);
        return load_like(archive, weak, options->like.bits ? structure_with_statics(options->like, saved) : saved,
                         options);
    }
    if (options->like.bits) return load_like(archive, weak, options->like, options);
    if (archive->is_one_tensor) return read_whole(archive, archive->entries.at, options->copy);
    return load_flat(archive, weak, options->copy);
}

static tn_value load(const Archive *archive, const tn_load_options *options) {
    json_t *weak = weak_record_load(archive);
    tn_value value = weak ? load_value(archive, weak, options) : failed_in(archive->path);
    json_decref(weak);
    return value;
}

static bool read_options(const char *operation, tn_load_options *options, const tn_load_options *given) {
    return options_read(operation, options, sizeof *options, given) &&
           (!options->like.bits || value_object(options->like));
}

static tn_value load_as(const char *operation, const char *path, const tn_load_options *given) {
    tn_load_options options;
    if (!read_options(operation, &options, given)) return value_failed();
    for (int attempt = 1;; attempt++) {
        tn_scope scope = tn_open();
        const Archive *archive = archive_open(path, options.format);
        tn_value value = archive ? load(archive, &options) : value_failed();
        if (value_object(value)) return tn_close_with(scope, value);
        if (!archive || !failure_may_be_a_race() || archive_is_current(archive) || attempt == MAX_LOAD_ATTEMPTS)
            return tn_close_with(scope, failed_in(operation));
        tn_close(scope);
    }
}

tn_value tn_load_with(const char *path, const tn_load_options *options) { return load_as("tn_load", path, options); }

tn_value tn_load(const char *path) { return tn_load_with(path, NULL); }

tn_status tn_restore(const char *path, tn_value *variable) {
    if (!variable) return status_of(fail_argument("tn_restore: the variable is NULL"));
    if (!value_object(*variable)) return status_of(false);
    tn_scope scope = tn_open();
    tn_load_options options = {sizeof options, .like = *variable};
    tn_status status = tn_update(variable, load_as("tn_restore", path, &options));
    tn_close(scope);
    return status;
}

tn_checkpoint tn_checkpoint_open(const char *path, tn_file_format format) {
    tn_scope scope = tn_open();
    const Archive *archive = archive_open(path, format);
    return (tn_checkpoint){tn_close_with(scope, archive ? value_share(archive) : failed_in("tn_checkpoint_open"))};
}

tn_checkpoint tn_checkpoint_map(const char *path, tn_file_format format) {
    tn_scope scope = tn_open();
    const Archive *archive = archive_open(path, format);
    bool mapped = archive != NULL;
    for (int i = 0; mapped && i < archive->files.count; i++) mapped = input_map(archive->files.at[i]);
    return (tn_checkpoint){tn_close_with(scope, mapped ? value_share(archive) : failed_in("tn_checkpoint_map"))};
}

tn_value tn_checkpoint_load(tn_checkpoint checkpoint, const tn_load_options *given) {
    const Archive *archive = value_archive("tn_checkpoint_load", checkpoint);
    tn_load_options options;
    if (!archive || !read_options("tn_checkpoint_load", &options, given)) return value_failed();
    tn_scope scope = tn_open();
    tn_value value = load(archive, &options);
    return tn_close_with(scope, value_object(value) ? value : failed_in("tn_checkpoint_load"));
}

tn_value tn_checkpoint_contents(tn_checkpoint checkpoint) {
    const Archive *archive = value_archive("tn_checkpoint_contents", checkpoint);
    tn_scope scope = tn_open();
    tn_member *members = archive ? SCOPE_ARRAY(tn_member, archive->entries.count) : NULL;
    for (int i = 0; members && i < archive->entries.count; i++)
        members[i] = (tn_member){archive->entries.at[i].name, describe_entry(&archive->entries.at[i])};
    return tn_close_with(scope, members ? tn_group(archive->entries.count, members) : value_failed());
}

tn_value tn_checkpoint_metadata(tn_checkpoint checkpoint) {
    const Archive *archive = value_archive("tn_checkpoint_metadata", checkpoint);
    tn_scope scope = tn_open();
    tn_member *members = archive ? SCOPE_ARRAY(tn_member, json_object_size(archive->metadata)) : NULL;
    int count = 0;
    for (void *at = members ? json_object_iter(archive->metadata) : NULL; at;
         at = json_object_iter_next(archive->metadata, at))
        if (!is_own_key(json_object_iter_key(at)))
            members[count++] =
                (tn_member){json_object_iter_key(at), tn_static_text(json_string_value(json_object_iter_value(at)))};
    return tn_close_with(scope, members ? tn_group(count, members) : value_failed());
}

static bool make_box(Box *box, const Entry *entry, tn_ints starts, tn_ints limits) {
    box->shape = entry->shape;
    int rank = entry->shape.rank;
    if (starts.count != rank || limits.count != rank || (rank && (!starts.at || !limits.at)))
        return fail_argument("\"%s\" needs %d starts and limits, one for each axis", entry->name, rank);
    for (int axis = 0; axis < rank; axis++) {
        if (starts.at[axis] < 0 || starts.at[axis] > limits.at[axis] || limits.at[axis] > entry->shape.dims[axis])
            return fail_argument("\"%s\" is %s, which has no part from %s to %s", entry->name,
                                 SHAPE_TEXT(&entry->shape), INTS_TEXT(starts), INTS_TEXT(limits));
        box->starts[axis] = starts.at[axis];
        box->shape.dims[axis] = limits.at[axis] - starts.at[axis];
    }
    return true;
}

/* A weak tensor's record describes the whole of it. */
static tn_value read_weak(const Archive *archive, const json_t *weak, const Entry *entry, const tn_ints *range) {
    tn_scope scope = tn_open();
    tn_value whole = weak_record_apply(weak, entry->name, read_whole(archive, entry, false));
    return tn_close_with(
        scope, range ? op_keep_weak(op_slice(whole, range[0], range[1], ints_ones(entry->shape.rank)), whole) : whole);
}

/* `range` is the starts and the limits, or NULL for the whole tensor. */
static tn_value read_named(const char *operation, tn_checkpoint checkpoint, const char *name, const tn_ints *range) {
    const Archive *archive = value_archive(operation, checkpoint);
    if (!archive) return value_failed();
    const Entry *entry = name ? archive_find(archive, name) : NULL;
    if (!entry) return argument_error("%s: %s has no tensor \"%s\"", operation, archive->path, name ? name : "(NULL)");
    Box box;
    if (range && !make_box(&box, entry, range[0], range[1])) return failed_in(operation);
    json_t *weak = weak_record_load(archive);
    if (!weak) return failed_in(operation);
    tn_value value = json_object_get(weak, entry->name) ? read_weak(archive, weak, entry, range)
                                                        : value_take(archive_read(archive, entry, range ? &box : NULL));
    json_decref(weak);
    return value_object(value) ? value : failed_in(operation);
}

tn_value tn_checkpoint_read(tn_checkpoint checkpoint, const char *name) {
    return read_named("tn_checkpoint_read", checkpoint, name, NULL);
}

tn_value tn_checkpoint_read_quantized(tn_checkpoint checkpoint, const char *name) {
    const Archive *archive = value_archive(__func__, checkpoint);
    const Entry *entry = archive && archive->read_quantized && name ? archive_find(archive, name) : NULL;
    if (!entry || !entry->detail) return read_named(__func__, checkpoint, name, NULL);
    tn_scope scope = tn_open();
    tn_value value = archive->read_quantized(entry);
    return tn_close_with(scope, value_object(value) ? value : failed_in(__func__));
}

tn_value tn_checkpoint_read_slice(tn_checkpoint checkpoint, const char *name, tn_ints starts, tn_ints limits) {
    return read_named("tn_checkpoint_read_slice", checkpoint, name, (tn_ints[]){starts, limits});
}

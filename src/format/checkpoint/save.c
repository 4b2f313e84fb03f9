/* Saving a value in any format. */
#include <string.h>

#include "format/checkpoint/formats.h"
#include "format/checkpoint/structure.h"
#include "format/checkpoint/weak.h"

static bool add_metadata(json_t *metadata, tn_value given) {
    if (!given.bits) return true;
    const Group *group = value_group("the metadata", given);
    for (int i = 0; group && i < group->count; i++) {
        const char *name = group_name(group, i);
        const Static *member = (const Static *)group_at(group, i);
        if (!name || member->object.kind != OBJECT_STATIC || member->kind != TN_KIND_STATIC_TEXT || is_own_key(name) ||
            !is_utf8(name) || !is_utf8(member->text))
            return fail_argument("the metadata must be a group of static texts in UTF-8, none named " STRUCTURE_KEY
                                 " or " WEAK_KEY);
        if (json_object_set_new(metadata, name, json_string(member->text))) return fail_memory();
    }
    return group != NULL;
}

/* TensorFlow's index keeps names in sorted order only. */
static bool names_tell_all(tn_value value, const Contents *contents) {
    for (int i = 1; contents->options.format == TN_FILE_TENSORFLOW && i < contents->count; i++)
        if (strcmp(contents->items[i - 1].name, contents->items[i].name) > 0) return false;
    return structure_is_flat(value, contents->items);
}

static bool gather(Contents *contents, tn_value value) {
    if (contents->options.shard_bytes < 0) return fail_argument("shard_bytes is negative");
    contents->items = structure_items(value, contents->options.format == TN_FILE_NPZ ? NAMES_FOR_ZIP : NAMES_STORABLE,
                                      &contents->count);
    return contents->items && check_tensor_count(contents->count) &&
           add_metadata(contents->metadata, contents->options.metadata) && weak_record_save(contents) &&
           (names_tell_all(value, contents) || structure_save(value, contents->metadata));
}

static bool may_be_placeholder(const Object *member) {
    return member->kind == OBJECT_STATIC && path_ends_with(((const Static *)member)->text, "]");
}

/* Saving what was loaded back over its file would put a placeholder in the place of data that nothing else holds. */
static bool check_no_data_is_replaced(const char *path, tn_value value, tn_file_format format) {
    const Group *group = tn_kind_of(value) == TN_KIND_NAMED ? (const Group *)value_peek(value) : NULL;
    const Archive *old = NULL;
    for (int i = 0; group && i < group->count; i++) {
        if (!may_be_placeholder(group_at(group, i))) continue;
        if (!old) {
            const char *index = format == TN_FILE_TENSORFLOW ? path_add(path, ".index") : path;
            if (!index || path_is_missing(index)) return index != NULL;
            if (!(old = archive_open_file(path, format))) return failure_last()->status != TN_ERROR_MEMORY;
        }
        const Entry *entry = archive_find(old, group_name(group, i));
        if (entry && entry->foreign_type)
            return fail_argument("%s holds \"%s\" as %s, which was not loaded and would be lost; save to another "
                                 "path, or drop it with tn_remove",
                                 path, entry->name, entry->foreign_type);
    }
    return true;
}

bool save_value(const char *path, tn_value value, const tn_save_options *options) {
    if (!file_formats[options->format].write)
        return fail_argument("Tenon writes no %s files, as %s asks; use .safetensors, .npy or .npz",
                             file_formats[options->format].ending, path);
    Contents contents = {.metadata = json_object(), .options = *options};
    SaveLock lock;
    bool saved = (contents.metadata || fail_memory()) && gather(&contents, value) &&
                 check_no_data_is_replaced(path, value, options->format) && save_lock(&lock, path);
    if (saved) {
        saved = file_formats[options->format].write(path, &contents);
        save_unlock(&lock);
    }
    json_decref(contents.metadata);
    return saved;
}

/* A mistyped ending, or another framework's, would quietly become the prefix of a TensorFlow checkpoint. */
static bool check_ending(const char *path) {
    static const char *const endings[] = {".safetensor", ".pt", ".pth", ".bin", ".h5", ".keras", ".pkl", ".onnx"};
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (path_has_ending(path, endings[i]) && !path_is_folder(path))
            return fail_argument(
                "Tenon writes no %s files, as %s asks; end it in .safetensors, .npy or .npz, or set the format",
                endings[i], path);
    return true;
}

static bool save(const char *path, tn_value value, tn_save_options *options) {
    bool goes_by_name = !options->format;
    if (!format_resolve(path, &options->format) || (goes_by_name && !check_ending(path))) return false;
    if (options->format != TN_FILE_TENSORFLOW) return save_value(path, value, options) && folder_prefer_model(path);
    const char *prefix = path_without(path, ".index"), *index = path_add(prefix, ".index");
    if (!index) return false;
    if (path_ends_with(path, "/") || (path_is_folder(path) && path_is_missing(index)))
        return save_into_folder(path, value, options);
    const char *folder = path_beside(prefix, "."); /* TensorFlow makes it too */
    return folder && folder_make(folder, !options->skip_sync) && save_value(prefix, value, options);
}

tn_status tn_save_with(const char *path, tn_value value, const tn_save_options *options) {
    tn_save_options full;
    if (!value_object(value) || !options_read("tn_save", &full, sizeof full, options)) return status_of(false);
    tn_scope scope = tn_open();
    bool saved = save(path, value, &full);
    if (!saved) failure_prefix("tn_save");
    tn_close(scope);
    return status_of(saved);
}

tn_status tn_save(const char *path, tn_value value) { return tn_save_with(path, value, NULL); }

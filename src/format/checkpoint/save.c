/* Choosing a file's format, and saving. */
#include <string.h>

#include "format/checkpoint/structure.h"

Archive *archive_open(const char *path, tn_file_format format) {
    (void)format;
    if (!path) return failure_record(TN_ERROR_ARGUMENT, "the path is NULL"), NULL;
    Archive *archive = archive_new(path);
    if (archive && safetensors_open(archive)) return archive;
    if (!strstr(tn_last_error(), path)) failure_prefix("%s", path);
    return NULL;
}

static bool add_metadata(json_t *metadata, tn_value given) {
    if (!given.bits) return true;
    const Group *group = value_group("the metadata", given);
    for (int i = 0; group && i < group->count; i++) {
        const char *name = group_name(group, i), *text = tn_static_text_of(tn_at(given, i));
        if (!name || !text || strcmp(name, STRUCTURE_KEY) == 0 ||
            json_object_set_new(metadata, name, json_string(text)))
            return fail_argument("the metadata must be a group of static texts in UTF-8, none named " STRUCTURE_KEY);
    }
    return group != NULL;
}

static bool save(const char *path, tn_value value, Contents *contents) {
    if (!path || !*path) return fail_argument("the path is empty");
    contents->items = structure_items(value, &contents->count);
    if (!contents->items || !add_metadata(contents->metadata, contents->options.metadata)) return false;
    if (!structure_is_flat(value, contents->items) && !structure_save(value, contents->metadata)) return false;
    SaveLock lock;
    if (!save_lock(&lock, path)) return false;
    bool saved = safetensors_write(path, contents);
    save_unlock(&lock);
    return saved;
}

tn_status tn_save_with(const char *path, tn_value value, const tn_save_options *options) {
    Contents contents;
    if (!value_object(value) || !options_read("tn_save", &contents.options, sizeof contents.options, options))
        return status_of(false);
    tn_scope scope = tn_open();
    contents.metadata = json_object();
    bool saved = contents.metadata ? save(path, value, &contents) : fail_memory();
    if (!saved) failure_prefix("tn_save");
    json_decref(contents.metadata);
    tn_close(scope);
    return status_of(saved);
}

tn_status tn_save(const char *path, tn_value value) { return tn_save_with(path, value, NULL); }

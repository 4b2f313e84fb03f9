/* Folders of checkpoints: numbered steps, and the text file `checkpoint` in which TensorFlow names the latest. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/checkpoint/formats.h"

#define STEP_START "ckpt-"
#define LATEST_FIELD "model_checkpoint_path"

static const char *path_in(const char *folder, const char *name) {
    return path_add(path_ends_with(folder, "/") ? folder : path_add(folder, "/"), name);
}

typedef struct {
    int64_t step;          /* -1 for a file that is no step's */
    tn_file_format format; /* set for the file that commits its step */
    const char *path;
} StepFile;

typedef struct {
    int count;
    StepFile *at;
} StepFiles;

/* Reads what follows STEP_START in a file's name. Files that no save writes are no step's. */
static bool classify(StepFile *file, const char *name) {
    static const char *const other_endings[] = {"", ".data" SHARD_NUMBERS, SHARD_NUMBERS ".safetensors",
                                                SHARD_NUMBERS ".b.safetensors"};
    size_t digits = strspn(name, "0123456789");
    const char *ending = path_without(path_without(name + digits, ".partial"), ".lock");
    if (!ending) return false;
    bool known = false, is_litter = ending != name + digits;
    for (int i = is_litter ? 0 : 1; i < COUNT_OF(other_endings); i++)
        known |= fnmatch(other_endings[i], ending, 0) == 0;
    for (tn_file_format format = TN_FILE_SAFETENSORS; format <= TN_FILE_TENSORFLOW; format++) {
        if (strcmp(ending, file_formats[format].ending) != 0) continue;
        known = true;
        if (!is_litter) file->format = format;
    }
    bool is_number = digits > 0 && digits < 19 && (digits == 1 || *name != '0');
    file->step = known && is_number ? strtoll(name, NULL, 10) : -1;
    return true;
}

static int compare_step_files(const void *first, const void *second) {
    const StepFile *a = first, *b = second;
    if (a->step != b->step) return a->step > b->step ? -1 : 1;
    return !a->format != !b->format ? !a->format - !b->format : strcmp(a->path, b->path);
}

/* The highest step first, and of a step's files first the one that commits it. */
static StepFiles list_steps(const char *folder) {
    const char *start = path_in(folder, STEP_START);
    const Group *names = start ? value_group("", folder_endings(start)) : NULL;
    StepFiles files = {0, names ? SCOPE_ARRAY(StepFile, names->count) : NULL};
    for (int i = 0; files.at && i < names->count; i++) {
        const char *name = ((const Static *)names->members[i])->text;
        StepFile file = {.path = path_add(start, name)};
        if (!file.path || !classify(&file, name)) return (StepFiles){0};
        if (file.step >= 0) files.at[files.count++] = file;
    }
    if (files.at) qsort(files.at, (size_t)files.count, sizeof *files.at, compare_step_files);
    return files;
}

static bool is_whole(const StepFile *file) {
    tn_scope scope = tn_open();
    const Archive *archive = archive_open(file->path, file->format);
    bool whole = archive != NULL;
    /* The formats that read in their own way are those with checksums. */
    for (int i = 0; whole && archive->read && i < archive->entries.count; i++) {
        if (archive->entries.at[i].foreign_type) continue;
        Tensor *tensor = archive_read(archive, &archive->entries.at[i], NULL);
        whole = tensor != NULL;
        release(tensor);
    }
    tn_close(scope);
    return whole;
}

/* Leaves `latest` alone if there are no steps. */
static bool find_latest(const char *folder, StepFile *latest) {
    if (path_is_missing(folder)) return true;
    StepFiles files = list_steps(folder);
    if (!files.at) return false;
    bool damaged = false;
    for (int i = 0; i < files.count; i++) {
        if (!files.at[i].format) continue;
        if (is_whole(&files.at[i])) return *latest = files.at[i], true;
        if (failure_last()->status != TN_ERROR_FORMAT) return false;
        damaged = true;
    }
    if (damaged) failure_prefix("no step in %s is whole", folder);
    return !damaged;
}

tn_status tn_latest_step(const char *folder, int64_t *step, const char **path) {
    StepFile latest = {-1};
    tn_scope scope = tn_open();
    bool found = format_resolve(folder, &(tn_file_format){0}) && find_latest(folder, &latest);
    const char *kept = NULL;
    if (found && latest.path) {
        const char *name = path_without(latest.path, ".index");
        tn_value text = tn_close_with(scope, name ? tn_static_text(name) : value_failed());
        found = value_object(text) != NULL;
        kept = tn_static_text_of(text);
    } else tn_close(scope);
    if (step) *step = found ? latest.step : -1;
    if (path) *path = kept;
    if (!found) failure_prefix("tn_latest_step");
    return status_of(found);
}

/* Undoes the escapes of protobuf's text format, in place. False if the string has no end. */
static bool unquote(char *string) {
    static const char letters[] = "nrt", meanings[] = "\n\r\t";
    char quote = *string, *next = string;
    for (const char *at = string + 1; *at; at++) {
        if (*at == quote) return *next = '\0', true;
        if (*at != '\\' || !*++at) {
            if (!*at) break;
            *next++ = *at;
        } else if (strspn(at, "01234567") >= 3) {
            *next++ = (char)((at[0] - '0') << 6 | (at[1] - '0') << 3 | (at[2] - '0'));
            at += 2;
        } else *next++ = *(strchr(letters, *at) ? &meanings[strchr(letters, *at) - letters] : at);
    }
    return false;
}

static char *latest_name(const char *state_path) {
    Mapping *file = mapping_open(state_path, false);
    char *text = file && check_index_size(file->size) ? SCOPE_ARRAY(char, file->size + 1) : NULL;
    if (text) memcpy(text, file->bytes, file->size);
    release(file);
    if (!text) return NULL;
    while ((text = strstr(text, LATEST_FIELD))) {
        text += strlen(LATEST_FIELD);
        text += strspn(text, ": \t");
        if ((*text == '"' || *text == '\'') && unquote(text) && *text) return text;
    }
    return failure_record(TN_ERROR_FORMAT, "%s has no " LATEST_FIELD, state_path), NULL;
}

static const char *named_by_state(const char *state_path) {
    const char *index = path_add(latest_name(state_path), ".index");
    if (!index || *index != '/') return path_beside(state_path, index);
    /* An absolute name goes stale when its folder is moved or copied. */
    const char *beside = path_beside(state_path, path_name(index));
    return beside && path_is_missing(beside) ? index : beside;
}

const char *folder_checkpoint(const char *folder) {
    static const char *const names[] = {"checkpoint", "variables/variables.index", "variables.index",
                                        "model.safetensors.index.json", "model.safetensors"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *path = path_in(folder, names[i]);
        if (!path) return NULL;
        if (!path_is_missing(path)) return i == 0 ? named_by_state(path) : path;
    }
    StepFile latest = {0};
    if (find_latest(folder, &latest) && !latest.path)
        failure_record(TN_ERROR_IO,
                       "the folder %s has no `checkpoint` file, SavedModel variables, model.safetensors or " STEP_START
                       "N; name a checkpoint in it",
                       folder);
    return latest.path;
}

/* `kept` has the highest step first, and TensorFlow lists the latest last. */
static bool write_state(const char *state_path, const char *latest, StepFiles kept, bool sync) {
    Text text = {0};
    text_printf(&text, LATEST_FIELD ": \"%s\"\n", latest);
    for (int i = kept.count; i-- > 0;) {
        Phrase name;
        snprintf(name.text, sizeof name.text, STEP_START "%" PRId64, kept.at[i].step);
        if (kept.at[i].format == TN_FILE_TENSORFLOW && strcmp(name.text, latest) != 0)
            text_printf(&text, "all_" LATEST_FIELD "s: \"%s\"\n", name.text);
    }
    text_printf(&text, "all_" LATEST_FIELD "s: \"%s\"\n", latest);
    bool written = text_ok(&text) && file_replace(state_path, text.bytes, text.length, sync);
    text_free(&text);
    return written;
}

/* Moves the files of the steps to keep to the front, in order, and lists the others in `dropped`. */
static bool choose_steps(StepFiles *files, int64_t saved_step, int keep, StepFiles *dropped) {
    if (!files->at || !(dropped->at = SCOPE_ARRAY(StepFile, files->count))) return false;
    int kept_files = 0, kept_steps = 0;
    int64_t kept_step = -1;
    for (int i = 0; i < files->count; i++) {
        StepFile file = files->at[i];
        if (file.format && file.step != kept_step && (!keep || kept_steps < keep || file.step == saved_step)) {
            kept_step = file.step;
            kept_steps++;
        }
        if (file.step == kept_step) files->at[kept_files++] = file;
        else dropped->at[dropped->count++] = file;
    }
    files->count = kept_files;
    return true;
}

/* A negative step stands for a checkpoint with no number, which drops no other. */
static bool save_and_prune(const char *state_path, int64_t step, tn_value value, int keep,
                           const tn_save_options *options) {
    Phrase name = {"ckpt"};
    if (step >= 0) snprintf(name.text, sizeof name.text, STEP_START "%" PRId64, step);
    bool is_bundle = options->format == TN_FILE_TENSORFLOW;
    const char *path =
        path_add(path_beside(state_path, name.text), is_bundle ? "" : file_formats[options->format].ending);
    const char *folder = path ? path_beside(state_path, ".") : NULL;
    if (!folder || !save_value(path, value, options)) return false;
    StepFiles kept = list_steps(folder), dropped = {0};
    if (!choose_steps(&kept, step, keep, &dropped)) return false;
    if (is_bundle && !write_state(state_path, name.text, kept, !options->skip_sync)) return false;
    for (int i = 0; step >= 0 && i < dropped.count; i++)
        if (unlink(dropped.at[i].path) && !path_is_missing(dropped.at[i].path))
            return fail_system("remove", dropped.at[i].path);
    return true;
}

static bool save_locked(const char *folder, int64_t step, tn_value value, int keep, const tn_save_options *options) {
    const char *state_path = path_in(folder, "checkpoint");
    SaveLock lock;
    if (!state_path || !folder_make(folder, !options->skip_sync) || !save_lock(&lock, state_path)) return false;
    bool saved = save_and_prune(state_path, step, value, keep, options);
    save_unlock(&lock);
    return saved;
}

bool save_into_folder(const char *folder, tn_value value, const tn_save_options *options) {
    return save_locked(folder, -1, value, 0, options);
}

tn_status tn_save_step_with(const char *folder, int64_t step, tn_value value, int keep,
                            const tn_save_options *options) {
    tn_save_options full;
    if (!value_object(value) || !options_read("tn_save_step", &full, sizeof full, options)) return status_of(false);
    if (step < 0 || step >= 1000000000000000000 || keep < 0)
        return status_of(fail_argument("tn_save_step: the step must be from 0 to below 10^18, and `keep` at least 0"));
    if (!full.format) full.format = TN_FILE_SAFETENSORS;
    tn_scope scope = tn_open();
    bool saved = format_resolve(folder, &full.format) && save_locked(folder, step, value, keep, &full);
    if (!saved) failure_prefix("tn_save_step");
    tn_close(scope);
    return status_of(saved);
}

tn_status tn_save_step(const char *folder, int64_t step, tn_value value, int keep) {
    return tn_save_step_with(folder, step, value, keep, NULL);
}

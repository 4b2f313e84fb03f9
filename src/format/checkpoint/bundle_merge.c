/* Merging TensorFlow checkpoints. Their data files become the shards of the new one, and keep their old names too until
 * that is committed, so a merge that fails or is killed loses nothing. */
#include <unistd.h>

#include "format/checkpoint/bundle.h"
#include "format/checkpoint/formats.h"
#include "format/checkpoint/slices.h"

enum { COPY_BYTES = 1 << 20 };

typedef struct {
    const Archive *archive;
    int first_shard, shard_count;
} Part;

typedef struct {
    Draft draft;
    Arena arena;
    Part *parts;
    int count;
} Merge;

static const Input *index_of(const Part *part) { return part->archive->files.at[0]; }

static bool renumber_shard(Record *record, const Part *part) {
    Bundle__Tensor *message = bundle_unpack(&bundle__tensor__descriptor, record->value);
    if (!message || message->n_slices) return message != NULL;
    if (message->shard < 0 || message->shard >= part->shard_count)
        return fail_format("a slice is in shard %d of %d", message->shard, part->shard_count);
    message->shard += part->first_shard;
    return bundle_pack(&record->value, &message->base);
}

/* Opening the archive has checked the index, and that the data is there. */
static bool add_records(Merge *merge, Part *part, Records *records) {
    if (!sorted_table_read(index_of(part), &merge->arena, records)) return false;
    const Bundle__Header *header = bundle_unpack(&bundle__header__descriptor, records->at->value);
    if (!header) return false;
    if (header->endianness) return fail(TN_ERROR_UNSUPPORTED, "it is big-endian; load it and save it again first");
    part->first_shard = merge->draft.shard_count;
    part->shard_count = header->shard_count;
    if ((merge->draft.shard_count += part->shard_count) >= MAX_SHARDS)
        return fail(TN_ERROR_UNSUPPORTED, "a merged checkpoint must have fewer than %d shards", MAX_SHARDS);
    for (Record *record = records->at + 1; record < records->at + records->count; record++)
        if (!renumber_shard(record, part) || !PUSH(merge->draft.records, *record)) return false;
    return true;
}

static bool add_part(Merge *merge, const char *prefix, bool allows_missing) {
    const char *index = path_add(prefix, ".index");
    if (!index || (allows_missing && path_is_missing(index))) return index != NULL;
    Part *part = &merge->parts[merge->count++];
    if (!(part->archive = archive_open_file(prefix, TN_FILE_TENSORFLOW))) return false;
    Records records = {0};
    bool added = add_records(merge, part, &records);
    if (!added) failure_prefix("%s", prefix);
    memory_free(records.at);
    return added;
}

static bool copy_file(const char *path, const char *existing, bool sync) {
    const Input *input = (const Input *)value_object(value_take(input_open(existing, true)));
    uint8_t *block = input ? SCOPE_ARRAY(uint8_t, COPY_BYTES) : NULL;
    if (!block) return false;
    Output output;
    bool written = output_open(&output, path, sync);
    for (uint64_t done = 0, step; written && done < input->size; done += step) {
        step = (uint64_t)min_of((int64_t)(input->size - done), COPY_BYTES);
        written = input_read(input, done, block, step) && output_write(&output, block, step);
    }
    return output_close(&output, written);
}

/* A shard that holds no tensor may be missing. A link fails between file systems, and on some. */
static bool adopt_shard(Draft *draft, int shard, const char *path) {
    const Part *part = draft->source;
    while (shard >= part->first_shard + part->shard_count) part++;
    tn_scope scope = tn_open();
    const char *data = bundle_shard_path(part->archive->path, shard - part->first_shard, part->shard_count);
    bool adopted = data && (path_is_missing(data) ? file_replace(path, "", 0, draft->sync)
                                                  : file_replace_with_link(path, data, draft->sync) ||
                                                        copy_file(path, data, draft->sync));
    tn_close(scope);
    return adopted &&
           (input_is_current(index_of(part)) || fail(TN_ERROR_IO, "%s changed during the merge", part->archive->path));
}

/* An index that has been replaced is the merged one's, or that of a later save. Only an empty folder goes. */
static void remove_part(const Part *part, bool removes_folder) {
    const char *prefix = part->archive->path;
    if (!input_is_current(index_of(part)) || unlink(index_of(part)->path) != 0) return;
    for (int shard = 0; shard < part->shard_count; shard++) {
        const char *data = bundle_shard_path(prefix, shard, part->shard_count);
        if (data) unlink(data);
    }
    const char *folder = removes_folder ? path_beside(prefix, "") : NULL;
    if (folder) rmdir(folder);
}

static bool commit(Merge *merge, const char *destination) {
    SaveLock lock;
    if (!merge->count) return fail_argument("there is no checkpoint to merge");
    if (!bundle_join_records(&merge->draft.records) || !bundle_lock(&lock, destination)) return false;
    bool committed = bundle_commit(destination, &merge->draft);
    save_unlock(&lock);
    return committed;
}

bool bundles_merge(int count, const char *const *sources, const char *destination, MergeOptions options) {
    Part *parts = SCOPE_ARRAY(Part, count);
    Merge merge = {{.sync = true, .write_shard = adopt_shard, .source = parts}, .parts = parts};
    bool merged = parts && PUSH(merge.draft.records, HEADER_RECORD);
    for (int i = 0; merged && i < count; i++) merged = add_part(&merge, sources[i], options.allows_missing);
    merged = merged && commit(&merge, destination);
    for (int i = 0; merged && i < merge.count; i++) remove_part(&parts[i], options.removes_folders);
    memory_free(merge.draft.records.at);
    arena_free(&merge.arena);
    return merged;
}

/* Writing TensorFlow checkpoints.
 *
 * Several files cannot be replaced at once, but a data file's name holds the number of shards, which the index gives.
 * So where the old checkpoint has as many shards as the new, the new one is first committed with one more, which is
 * empty. Its data then gets the usual names as well, and an index of those is committed. At each point the index names
 * whole data. */
#include <string.h>

#include "format/checkpoint/bundle.h"
#include "format/checkpoint/slices.h"

/* The checksum leaves a step's bytes in the cache for the write. */
enum { STEP_BYTES = 256 << 10 };

/* Adds the message, with this shape. */
static bool add_record(Records *records, Bytes key, Bundle__Tensor message, const Shape *given) {
    Bundle__Dimension dimensions[TN_MAX_RANK], *pointers[TN_MAX_RANK];
    for (int axis = 0; axis < given->rank; axis++) {
        bundle__dimension__init(pointers[axis] = &dimensions[axis]);
        dimensions[axis].size = given->dims[axis];
    }
    Bundle__Shape shape = BUNDLE__SHAPE__INIT;
    shape.n_dimensions = (size_t)given->rank;
    shape.dimensions = pointers;
    message.dtype = dtypes[given->dtype].tensorflow_number;
    message.shape = &shape;
    Record record = {key};
    return bundle_pack(&record.value, &message.base) && PUSH(*records, record);
}

/* Lists the slice under the tensor's name, which `key` holds, and changes that to the slice's own key. */
static bool list_slice(Records *records, const Item *item, Bytes *key) {
    const SliceSpec *spec = item->slice;
    Bundle__Extent extents[TN_MAX_RANK], *pointers[TN_MAX_RANK];
    for (int axis = 0; axis < spec->whole.rank; axis++) {
        bundle__extent__init(pointers[axis] = &extents[axis]);
        extents[axis].start = spec->box.starts[axis];
        extents[axis].length = spec->box.shape.dims[axis];
        if (!spec->takes_all[axis]) extents[axis].limit_case = BUNDLE__EXTENT__LIMIT_LENGTH;
    }
    Bundle__Slice slice = BUNDLE__SLICE__INIT, *listed = &slice;
    slice.n_extents = (size_t)spec->whole.rank;
    slice.extents = pointers;
    Bundle__Tensor whole = BUNDLE__TENSOR__INIT;
    whole.n_slices = 1;
    whole.slices = &listed;
    Text text = {0};
    bundle_add_slice_key(&text, item->name, &slice);
    uint8_t *kept =
        add_record(records, *key, whole, &spec->whole) && text_ok(&text) ? SCOPE_ARRAY(uint8_t, text.length) : NULL;
    if (kept) *key = (Bytes){memcpy(kept, text.bytes, text.length), text.length};
    text_free(&text);
    return kept != NULL;
}

static bool describe(Records *records, const Item *item, uint32_t checksum) {
    if (dtypes[item->shape.dtype].tensorflow_number < 0)
        return fail(TN_ERROR_UNSUPPORTED,
                    "tensor \"%s\" is %s, which TensorFlow lacks; save it as .safetensors or .npz", item->name,
                    dtypes[item->shape.dtype].name);
    Bundle__Tensor message = BUNDLE__TENSOR__INIT;
    message.offset = (int64_t)item->offset;
    message.size = (int64_t)shape_bytes(&item->shape);
    message.checksum = checksum_masked(checksum);
    Bytes key = {(const uint8_t *)item->name, strlen(item->name)};
    return (!item->slice || list_slice(records, item, &key)) && add_record(records, key, message, &item->shape);
}

static bool write_tensor(Output *output, const Item *item, Records *records) {
    tn_scope scope = tn_open();
    const uint8_t *elements = item_elements(item);
    uint32_t checksum = 0;
    bool written = elements != NULL;
    for (size_t size = shape_bytes(&item->shape), done = 0, step; written && done < size; done += step) {
        step = (size_t)min_of((int64_t)(size - done), STEP_BYTES);
        checksum = checksum_add(checksum, elements + done, step);
        written = output_write(output, elements + done, step);
    }
    tn_close(scope);
    return written && describe(records, item, checksum);
}

static bool write_items(Draft *draft, int shard, const char *path) {
    (void)shard;
    const Contents *contents = draft->source;
    Item **ordered = items_lay_out(contents->items, contents->count);
    Output output;
    bool written = output_open(&output, path, draft->sync) && ordered;
    for (int i = 0; written && i < contents->count; i++) written = write_tensor(&output, ordered[i], &draft->records);
    return output_close(&output, written && bundle_join_records(&draft->records));
}

static bool write_data(const char *prefix, int shard_count, Draft *draft) {
    for (int shard = 0; shard < shard_count; shard++) {
        const char *path = bundle_shard_path(prefix, shard, shard_count);
        if (!path || !(shard < draft->shard_count ? draft->write_shard(draft, shard, path)
                                                  : file_replace(path, "", 0, draft->sync)))
            return false;
    }
    return true;
}

static bool write_index(const char *prefix, int shard_count, const Draft *draft) {
    Text metadata = {0}, table = {0};
    bool written = !json_object_size(draft->metadata) || json_write(&metadata, draft->metadata, JSON_COMPACT);
    Bundle__Version version = BUNDLE__VERSION__INIT;
    version.producer = BUNDLE_VERSION;
    Bundle__Header header = BUNDLE__HEADER__INIT;
    header.shard_count = shard_count;
    header.version = &version;
    header.tenon_metadata = (char *)text_string(&metadata);
    written = written && bundle_pack(&draft->records.at->value, &header.base) &&
              sorted_table_write(&table, draft->records.at, draft->records.count) &&
              file_replace(path_add(prefix, ".index"), table.bytes, table.length, draft->sync);
    text_free(&metadata);
    text_free(&table);
    return written;
}

static void remove_data(const char *prefix, int shard_count, bool with_that_count) {
    remove_shards(prefix, ".data" SHARD_NUMBERS, phrase_of("-of-%05d", shard_count).text, with_that_count);
}

/* The checkpoint is already saved, so where this fails, as it does without hard links, it keeps its empty shard. */
static bool drop_empty_shard(const char *prefix, const Draft *draft) {
    for (int shard = 0, count = draft->shard_count; shard < count; shard++) {
        const char *data = bundle_shard_path(prefix, shard, count + 1);
        if (!data || !file_replace_with_link(bundle_shard_path(prefix, shard, count), data, draft->sync)) return false;
    }
    return write_index(prefix, draft->shard_count, draft);
}

bool bundle_lock(SaveLock *lock, const char *prefix) {
    if (!*path_name(prefix)) return fail_argument("the prefix \"%s\" must end in a name", prefix);
    const char *folder = path_beside(prefix, ".");
    return folder && folder_make(folder, true) && save_lock(lock, prefix);
}

bool bundle_commit(const char *prefix, Draft *draft) {
    int old_count = bundle_shard_count(prefix), shard_count = draft->shard_count + (old_count == draft->shard_count);
    if (old_count < 0) return false;
    if (write_data(prefix, shard_count, draft) && write_index(prefix, shard_count, draft)) {
        remove_data(prefix, shard_count, false);
        if (shard_count > draft->shard_count && drop_empty_shard(prefix, draft))
            remove_data(prefix, draft->shard_count, false);
        return true;
    }
    Failure failure = *failure_last();
    if (bundle_shard_count(prefix) == old_count) remove_data(prefix, shard_count, true);
    failure_restore(&failure);
    return false;
}

bool bundle_write(const char *prefix, const Contents *contents) {
    Draft draft = {1, !contents->options.skip_sync, contents->metadata, .write_shard = write_items, .source = contents};
    bool written = PUSH(draft.records, HEADER_RECORD) && bundle_commit(prefix, &draft);
    memory_free(draft.records.at);
    return written;
}

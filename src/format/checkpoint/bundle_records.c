/* The keys and messages of a TensorFlow checkpoint's index. */
#include <stdlib.h>

#include "format/checkpoint/bundle.h"

/* The fewest bytes that hold the number and, in their top bits, their own count. Sizes need at most nine. */
static void add_ordered_number(Text *key, int64_t number) {
    int count = 1;
    while (count < 9 && (number < 0 ? ~number : number) >> (7 * count - 1)) count++;
    for (int i = 0; i < count; i++) {
        int shift = 8 * (count - 1 - i), flipped = (int)min_of(max_of(count - 8 * i, 0), 8);
        text_add_bytes(key, &(uint8_t){(uint8_t)((number >> min_of(shift, 63)) ^ (0xff00 >> flipped))}, 1);
    }
}

void bundle_add_slice_key(Text *key, const char *name, const Bundle__Slice *slice) {
    text_add_bytes(key, "", 1);
    for (; *name; name++) text_add_bytes(key, (char[]){*name, 0}, *name == '\xff' ? 2 : 1);
    text_add_bytes(key, (char[]){0, 1, slice->n_extents > 0, (char)slice->n_extents}, slice->n_extents ? 4 : 3);
    for (size_t axis = 0; axis < slice->n_extents; axis++) {
        add_ordered_number(key, slice->extents[axis]->start);
        add_ordered_number(key, slice->extents[axis]->limit_case ? slice->extents[axis]->length : -1);
    }
}

bool bundle_pack(Bytes *bytes, const ProtobufCMessage *message) {
    uint8_t *packed = SCOPE_ARRAY(uint8_t, protobuf_c_message_get_packed_size(message));
    if (packed) *bytes = (Bytes){packed, protobuf_c_message_pack(message, packed)};
    return packed != NULL;
}

static void *allocate_in_scope(void *has_failed, size_t size) {
    void *block = scope_alloc(size, 1);
    *(bool *)has_failed |= !block;
    return block;
}

void bundle_keep_block(void *data, void *block) { (void)data, (void)block; }

void *bundle_unpack(const ProtobufCMessageDescriptor *kind, Bytes bytes) {
    bool has_failed = false;
    ProtobufCAllocator allocator = {allocate_in_scope, bundle_keep_block, &has_failed};
    void *message = protobuf_c_message_unpack(kind, &allocator, bytes.size, bytes.at);
    if (!message && !has_failed) failure_record(TN_ERROR_FORMAT, "a message in the index is damaged");
    return message;
}

static bool same_shape_and_type(const Bundle__Tensor *a, const Bundle__Tensor *b) {
    size_t rank = a->shape ? a->shape->n_dimensions : 0;
    bool is_same = a->dtype == b->dtype && rank == (b->shape ? b->shape->n_dimensions : 0);
    for (size_t axis = 0; is_same && axis < rank; axis++)
        is_same = a->shape->dimensions[axis]->size == b->shape->dimensions[axis]->size;
    return is_same;
}

/* The records have one key, and the first gets the slices of all. */
static bool join_run(Record *records, int count) {
    if (!*records->key.at) return fail_argument("one of its slices is given twice");
    Bundle__Tensor **messages = SCOPE_ARRAY(Bundle__Tensor *, count);
    size_t slice_count = 0;
    for (int i = 0; messages && i < count; i++) {
        if (!(messages[i] = bundle_unpack(&bundle__tensor__descriptor, records[i].value))) return false;
        if (!messages[i]->n_slices) return fail_argument("it is given whole, and again");
        if (!same_shape_and_type(messages[i], messages[0]))
            return fail_argument("its slices disagree about its shape or its type");
        if ((slice_count += messages[i]->n_slices) > MAX_SLICES)
            return fail(TN_ERROR_UNSUPPORTED, "it has more than %d slices", MAX_SLICES);
    }
    Bundle__Slice **slices = messages ? SCOPE_ARRAY(Bundle__Slice *, slice_count) : NULL, **next = slices;
    if (!slices) return false;
    for (int i = 0; i < count; i++)
        for (size_t k = 0; k < messages[i]->n_slices; k++) *next++ = messages[i]->slices[k];
    messages[0]->n_slices = slice_count;
    messages[0]->slices = slices;
    return bundle_pack(&records->value, &messages[0]->base);
}

bool bundle_join_records(Records *records) {
    qsort(records->at, (size_t)records->count, sizeof *records->at, compare_records);
    int kept = 0;
    for (int first = 0, end; first < records->count; first = end) {
        Record *run = &records->at[first];
        for (end = first + 1; end < records->count && compare_records(run, &records->at[end]) == 0;) end++;
        if (end - first > 1 && !join_run(run, end - first)) {
            int skipped = !*run->key.at; /* a slice's key has the name between two zeros */
            failure_prefix("tensor \"%.*s\"", (int)run->key.size - skipped, (const char *)run->key.at + skipped);
            return false;
        }
        records->at[kept++] = *run;
    }
    records->count = kept;
    return true;
}

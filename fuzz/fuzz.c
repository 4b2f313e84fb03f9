#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "op/op.h"
#include "value/group.h"

FuzzResult fuzz_run(FuzzTarget *target, const void *input, size_t size, int64_t fail_at) {
    uint8_t *copy = calloc(size + 1, 1);
    if (!copy) abort();
    if (size) memcpy(copy, input, size);
    MemoryWatch watch = {.fail_at = fail_at};
    tn_scope scope = tn_open();
    memory_watch = &watch;
    bool accepted = target(copy, size);
    tn_close(scope);
    memory_watch = NULL;
    free(copy);
    return (FuzzResult){accepted, watch.attempts, watch.live_blocks};
}

void fuzz_require(bool holds, const char *promise) {
    if (holds || (memory_watch->fail_at && memory_watch->attempts >= memory_watch->fail_at)) return;
    fprintf(stderr, "broken promise: %s\nthe last error: %s\n", promise, tn_last_error());
    abort();
}

void fuzz_put_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file)) abort();
}

bool fuzz_are_identical(tn_value first, tn_value second) {
    if (tn_check(first) || tn_check(second) || !tree_same_signature(value_peek(first), value_peek(second)))
        return false;
    Values left = values_of_leaves(first), right = values_of_leaves(second);
    for (int i = 0; left.at && right.at && i < left.count; i++) {
        const void *a, *b;
        if (tn_data(left.at[i], &a) || tn_data(right.at[i], &b) ||
            memcmp(a, b, (size_t)tn_size(left.at[i]) * tn_dtype_size(tn_dtype_of(left.at[i]))) != 0)
            return false;
    }
    return true;
}

static void read_whole_and_part(tn_checkpoint checkpoint, const char *name, tn_ints dims) {
    int64_t starts[TN_MAX_RANK], limits[TN_MAX_RANK];
    for (int axis = 0; axis < dims.count; axis++) {
        starts[axis] = dims.at[axis] / 3;
        limits[axis] = dims.at[axis] - dims.at[axis] / 4;
    }
    tn_ints from = {dims.count, starts}, to = {dims.count, limits};
    tn_value part = tn_checkpoint_read_slice(checkpoint, name, from, to), whole = tn_checkpoint_read(checkpoint, name);
    if (tn_check(whole) == TN_OK)
        fuzz_require(fuzz_are_identical(part, op_slice(whole, from, to, ints_ones(dims.count))),
                     "a part that is read equals that part of the whole");
}

bool fuzz_checkpoint(const char *path, const char *copy_path) {
    tn_checkpoint checkpoint = tn_checkpoint_open(path, TN_FILE_BY_NAME);
    tn_status status = tn_check(checkpoint.handle);
    fuzz_require(status != TN_ERROR_MEMORY, "a small file opens in little memory");
    if (status) return false;
    tn_value contents = tn_checkpoint_contents(checkpoint), metadata = tn_checkpoint_metadata(checkpoint);
    fuzz_require(!tn_check(contents) && !tn_check(metadata), "an open checkpoint can be listed");
    for (int i = 0; i < tn_length(contents); i++)
        if (tn_kind_of(tn_at(contents, i)) == TN_KIND_TENSOR)
            read_whole_and_part(checkpoint, tn_name_at(contents, i), tn_dims_of(tn_at(contents, i)));

    tn_value value = tn_load(path);
    fuzz_require(tn_check(value) != TN_ERROR_MEMORY, "a small file loads in little memory");
    tn_load_with(path, &(tn_load_options){sizeof(tn_load_options), .like = TN_GROUP({"w", tn_scalar(0)})});
    if (tn_check(value)) return true;
    tn_value restored =
        tn_checkpoint_load(tn_checkpoint_map(path, TN_FILE_BY_NAME), TN_OPTIONS(tn_load_options, .like = value));
    fuzz_require(fuzz_are_identical(restored, value), "what was loaded suits its file as a template");
    tn_status saved = tn_save_with(copy_path, value, &(tn_save_options){sizeof(tn_save_options), .skip_sync = true});
    fuzz_require(!saved && fuzz_are_identical(tn_load(copy_path), value),
                 "what was loaded can be saved and loaded again");
    return true;
}

/* Fails each call of malloc in turn while files are saved and read, those that jansson, libzip and the C library make
 * included. The outcome must be the right one, or an error that says that memory ran out. */
#include <dlfcn.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"
#include "value/handle.h"

static MemoryWatch watch;

#ifdef TENON_SANITIZED
/* malloc is the sanitizer's, so only Tenon's own allocations fail. */
static MemoryWatch *const own_watch = &watch;
#else
static MemoryWatch leak_watch, *const own_watch = &leak_watch;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t bytes), *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes), *__libc_memalign(size_t alignment, size_t bytes);

static bool refuses(void) { return memory_watch && ++watch.attempts == watch.fail_at && (errno = ENOMEM); }

#define EXPORTED __attribute__((visibility("default")))
EXPORTED void *malloc(size_t bytes) { return refuses() ? NULL : __libc_malloc(bytes); }
EXPORTED void *calloc(size_t count, size_t bytes) { return refuses() ? NULL : __libc_calloc(count, bytes); }
EXPORTED void *realloc(void *block, size_t bytes) { return refuses() ? NULL : __libc_realloc(block, bytes); }
EXPORTED int posix_memalign(void **block, size_t alignment, size_t bytes) {
    return !refuses() && (*block = __libc_memalign(alignment, bytes)) ? 0 : ENOMEM;
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
#endif

typedef tn_value Attempt(const char *path);

/* Lets every allocation succeed until `resume`, which takes what this gives. */
static MemoryWatch suspend(void) {
    MemoryWatch before = watch;
    watch.fail_at = 0;
    return before;
}

static void resume(MemoryWatch before) {
    watch.fail_at = before.fail_at;
    watch.attempts = before.attempts;
}

/* Jansson's parser does not survive a failure, so Tenon sees that there is room before it starts. */
json_t *json_loadb(const char *buffer, size_t buflen, size_t flags, json_error_t *error) {
    MemoryWatch before = suspend();
    __typeof__(json_loadb) *original;
    *(void **)&original = dlsym(RTLD_NEXT, "json_loadb");
    json_t *json = original(buffer, buflen, flags, error);
    resume(before);
    return json;
}

static bool is_expected(tn_value result, tn_value expected) {
    MemoryWatch before = suspend();
    bool identical = values_identical(result, expected);
    resume(before);
    return identical;
}

static void fail_each_allocation(Attempt *attempt, const char *path) {
    tn_value expected = attempt(path);
    assert_ok(tn_check(expected));
    int errors = 0;
    for (watch = (MemoryWatch){0}; watch.attempts >= watch.fail_at;) {
        watch = (MemoryWatch){.fail_at = watch.fail_at + 1};
        tn_scope scope = tn_open();
        memory_watch = own_watch;
        tn_value result = attempt(path);
        tn_status status = tn_check(result);
        bool is_right = status ? status == TN_ERROR_MEMORY : is_expected(result, expected);
        tn_close(scope);
        memory_watch = NULL;
        if (!is_right) fail_msg("%s, allocation %d: status %d: %s", path, (int)watch.fail_at, status, tn_last_error());
        assert_int_equal(own_watch->live_blocks, 0);
        errors += status != TN_OK;
    }
    assert_true(errors > 3);
}

static tn_value list(const char *path) {
    tn_checkpoint checkpoint = tn_checkpoint_open(path, TN_FILE_BY_NAME);
    return TN_LIST(tn_checkpoint_contents(checkpoint), tn_checkpoint_metadata(checkpoint));
}

static tn_value read_slices(const char *path) {
    return tn_checkpoint_read(tn_checkpoint_open(path, TN_FILE_BY_NAME), "grid");
}

TEST(other_programs_files) {
    fail_each_allocation(read_slices, FIXTURE("partitioned"));
    static const char *const paths[] = {FIXTURE("fortran.npy"),       FIXTURE("layouts.npz"), FIXTURE("odd_types.npz"),
                                        FIXTURE("types.safetensors"), FIXTURE("managed"),     FIXTURE("types.gguf")};
    for (int i = 0; i < COUNT_OF(paths); i++) fail_each_allocation(tn_load, paths[i]);
}

CALLBACK(attend_through_cache) {
    tn_value visible = tn_tril(tn_ones(TN_BOOL, TN_DIMS(2, 80)), 70), query = tn_rotary_embedding(ARG(0), tn_int(3));
    return tn_attention_with(query, ARG(1), ARG(1), TN_OPTIONS(tn_attention_options, .mask = visible));
}

static tn_value run_layers(const char *path) {
    tn_value weights = tn_checkpoint_read(tn_checkpoint_open(path, TN_FILE_BY_NAME), "weights.F32");
    tn_value query =
        tn_quantized_matmul(tn_tile(weights, TN_INTS(2, 1, 1)), tn_quantize(tn_index(weights, 0, 0), 4, 32));
    query = tn_quantized_matmul_with(query, tn_quantize(tn_eye(TN_F32, 2, 2), 8, 2),
                                     TN_OPTIONS(tn_quantized_matmul_options, .fixed_point = true));
    tn_value args = TN_LIST(query, tn_ones(TN_F16, TN_DIMS(2, 80, 2)));
    return TN_LIST(attend_through_cache(args, NULL), tn_eval_shape(FN(attend_through_cache), args));
}

TEST(the_layers_of_a_language_model) { fail_each_allocation(run_layers, FIXTURE("types.gguf")); }

static tn_value state_to_save, metadata_to_save;

static void make_state(void) {
    state_to_save = TN_GROUP({"a name longer than a parser's first buffer", counting_in(TN_F32, TN_DIMS(3))},
                             {"caf\xc3\xa9 100%", TN_LIST(tn_bool(true), tn_static_text("text"), tn_static_int(7))});
    metadata_to_save = TN_GROUP({"by", tn_static_text("someone with a name of more than sixteen bytes")});
}

/* Gives what is then in the file, by name, which is read with all allocations succeeding. */
static tn_value save(const char *path) {
    tn_save_options options = {sizeof options, .metadata = metadata_to_save, .shard_bytes = 8, .compress = true,
                               .skip_sync = true};
    tn_status status = tn_save_with(path, state_to_save, &options);
    MemoryWatch before = suspend();
    tn_value result = status ? value_failed() : TN_LIST(tn_load(path), list(path));
    assert_identical(tn_load(path), state_to_save);
    resume(before);
    return result;
}

TEST(saving_and_reading_back) {
    make_state();
    for (int i = 0; i < GROUP_FORMAT_COUNT; i++) {
        fail_each_allocation(save, group_format_names[i]);
        fail_each_allocation(tn_load, group_format_names[i]);
        fail_each_allocation(list, group_format_names[i]);
    }
}

/* Writers pass a text's bytes and length on before they check it, as the writer of TensorFlow's index does. */
TEST(a_text_that_failed_to_grow_still_has_its_bytes) {
    static const char more[1000];
    Text text = {0};
    text_add(&text, "kept");
    memory_watch = &(MemoryWatch){.fail_at = 1};
    text_add_bytes(&text, more, sizeof more);
    memory_watch = NULL;
    assert_false(text_ok(&text));
    assert_int_equal(text.length, 4);
    assert_string_equal(text_string(&text), "kept");
    text_free(&text);
}

static tn_value latest_step(const char *folder) {
    int64_t step;
    return tn_latest_step(folder, &step, NULL) ? value_failed() : tn_static_int(step);
}

/* Taking a lack of memory for damage would resume from an older step without a word. */
TEST(the_latest_step_is_never_passed_over) {
    make_state();
    static const tn_file_format formats[] = {TN_FILE_SAFETENSORS, TN_FILE_SHARDED_SAFETENSORS, TN_FILE_NPZ,
                                             TN_FILE_TENSORFLOW};
    for (int i = 0; i < COUNT_OF(formats); i++) {
        tn_save_options options = {sizeof options, formats[i], .compress = true, .skip_sync = true};
        for (int step = 1; step <= 2; step++) assert_ok(tn_save_step_with("steps", step, state_to_save, 0, &options));
        fail_each_allocation(latest_step, "steps");
        empty_scratch_folder();
    }
}

static tn_value read_program(const char *path) { return tn_computation_text(tn_stablehlo_load(path)); }

TEST(reading_a_program_from_its_file) {
    fail_each_allocation(read_program, TEST_SOURCE_DIR "/stablehlo/programs/decorated.mlir");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(other_programs_files),
        in_scratch_folder(the_layers_of_a_language_model),
        in_scratch_folder(saving_and_reading_back),
        cmocka_unit_test(a_text_that_failed_to_grow_still_has_its_bytes),
        in_scratch_folder(the_latest_step_is_never_passed_over),
        in_scratch_folder(reading_a_program_from_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

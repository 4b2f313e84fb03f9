/* Runs each fuzz target on its seeds, so that neither goes stale. */
#include <glob.h>
#include <string.h>

#include "base/text.h"
#include "fuzz.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"

#define PROJECT_DIR TEST_SOURCE_DIR "/../"

static FuzzTarget *target_named(const char *name) {
    static const struct {
        const char *name;
        FuzzTarget *target;
    } targets[] = {{"stablehlo", fuzz_stablehlo},
                   {"bytecode", fuzz_bytecode},
                   {"onnx", fuzz_onnx},
                   {"npy", fuzz_npy},
                   {"npz", fuzz_npz},
                   {"safetensors", fuzz_safetensors},
                   {"bundle", fuzz_bundle},
                   {"gguf", fuzz_gguf},
                   {"short_texts", fuzz_short_texts},
                   {"executable", fuzz_executable}};
    for (size_t i = 0; i < sizeof targets / sizeof *targets; i++)
        if (strcmp(targets[i].name, name) == 0) return targets[i].target;
    fail_msg("there is no target %s", name);
    return NULL;
}

/* A seed that is refused would start the fuzzer off with nothing. */
static void run_seeds(FuzzTarget *target, const char *pattern) {
    enum { FAILURES_PER_SEED = 40 };
    glob_t found;
    if (glob(pattern, 0, NULL, &found)) fail_msg("nothing matches %s", pattern);
    for (char **path = found.gl_pathv; *path; path++) {
        FileBytes seed = file_bytes(*path);
        FuzzResult result = fuzz_run(target, seed.at, seed.size, 0);
        if (!result.accepted) fail_msg("%s is refused: %s", *path, tn_last_error());
        for (int64_t fail_at = 1; fail_at <= result.allocations; fail_at += 1 + result.allocations / FAILURES_PER_SEED)
            assert_int_equal(fuzz_run(target, seed.at, seed.size, fail_at).leaked_blocks, 0);
    }
    globfree(&found);
}

TEST(each_seed_is_accepted) {
    char *lines = file_bytes(PROJECT_DIR "fuzz/seeds.txt").at;
    int line_count = 0;
    for (char *line; *(line = strsep(&lines, "\n")); line_count++) {
        FuzzTarget *target = target_named(strsep(&line, " "));
        while (line) {
            Text pattern = {0};
            text_printf(&pattern, PROJECT_DIR "%s", strsep(&line, " "));
            run_seeds(target, text_string(&pattern));
            text_free(&pattern);
        }
        empty_scratch_folder();
    }
    assert_int_equal(line_count, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {in_scratch_folder(each_seed_is_accepted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

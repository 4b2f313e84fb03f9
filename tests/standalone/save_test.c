/* Writes functions as standalone C, builds that as a user would, and compares what it computes with the interpreter. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "support/callbacks.h"
#include "support/standalone.h"

static char folder[] = TEST_BUILD_DIR "/standalone-test-XXXXXX";

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static bool file_has(const char *path, const char *words) {
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return strstr(text, words) != NULL;
}

/* The list of what model.c makes of `inputs`. With `in_place`, the first output is the first input's buffer. */
static tn_value call_model(tn_value inputs, tn_value like, const char *level, bool in_place) {
    BuiltModel model =
        model_build(".", tn_length(tn_leaves(TN_LIST(inputs, like))),
                    (const char *[]){setting("TENON_CC", "cc"), level, setting("TENON_TEST_MARCH", "-pipe"), NULL});
    assert_non_null(model.library);
    tn_value results = run_guarded(&model.code, inputs, like, (Guarding){0x7B, .first_in_place = in_place});
    model_close(&model);
    return results;
}

static void save(tn_function function, tn_value args, const tn_standalone_options *options) {
    if (tn_standalone_save_with(".", "model", function, args, options)) fail_msg("%s", tn_last_error());
}

static tn_value interpreted(tn_function function, tn_value args) {
    return tn_leaves(tn_call(function_in_mode(function, MODE_INTERPRETER), args));
}

static tn_value noise(tn_dtype dtype, tn_ints dims, uint64_t seed) {
    return tn_convert(tn_random_uniform(tn_key(seed), TN_F32, dims, -1, 1), dtype);
}

CALLBACK(difference_is_negative) { return tn_lt(tn_sub(ARG(0), ARG(1)), tn_scalar(0)); }

/* Each target sees other parts of the file, whose names must not clash. */
static void check_other_targets(void) {
#ifdef __x86_64__
    static const char *const targets[] = {"-march=haswell", "-march=skylake-avx512"};
    for (int i = 0; i < COUNT_OF(targets) && !is_emulated(); i++)
        assert_true(command_succeeds(
            (const char *[]){setting("TENON_CC", "cc"), targets[i], "-fsyntax-only", "model.c", NULL}));
#endif
}

CALLBACK(use_every_kernel) {
    tn_value square = ARG(0), rows = ARG(1);
    tn_value definite = tn_add(tn_matmul(square, tn_transpose(square, TN_AXES(1, 0))), tn_eye(TN_F32, 20, 20));
    tn_value scores = tn_softmax(tn_matmul(rows, tn_transpose(rows, TN_AXES(1, 0))), -1);
    return TN_LIST(tn_cholesky(definite, true), tn_solve(definite, square), tn_rfft(square, 1), tn_top_k(square, 3),
                   tn_sort_by(FN(difference_is_negative), square, 0), tn_matmul(scores, rows));
}

TEST(all_library_kernels_go_in_one_file) {
    tn_value args = TN_LIST(noise(TN_F32, TN_DIMS(20, 20), 1), noise(TN_F32, TN_DIMS(1000, 32), 2));
    tn_value expected = interpreted(FN(use_every_kernel), args);
    save(FN(use_every_kernel), args, NULL);
    const char *const routines[] = {"fft", "linalg", "top_k", "sort"};
    for (int i = 0; i < COUNT_OF(routines); i++)
        assert_true(file_has("model.c", phrase_of("{tnk_call_%s,", routines[i]).text));
    assert_true(file_has("model.c", "(tnk_strip *)"));
    check_other_targets();
    assert_value(call_model(args, expected, "-O1", false), expected, 1e-4);
}

CALLBACK(decompose) {
    tn_value a = ARG(0);
    return TN_LIST(tn_qr(a), tn_eigvalsh(a), tn_pinv(tn_slice_axis(a, 0, 3, 1, 1), TN_DEFAULT_CUTOFF),
                   tn_abs(tn_at(tn_eigh(a), 1)), tn_sort(tn_imag(tn_eigvals(ARG(1))), 0));
}

TEST(decompositions_are_carried) {
    for (int64_t size = 5; size < 50; size += 35) {
        tn_value args = TN_LIST(noise(TN_F64, TN_DIMS(size, size), 1), noise(TN_F64, TN_DIMS(4, 4), 2));
        tn_value expected = interpreted(FN(decompose), args);
        save(FN(decompose), args, NULL);
        assert_value(call_model(args, expected, "-O0", false), expected, 1e-10);
    }
    check_other_targets();
}

CALLBACK(subtract_products) { return tn_sub(tn_mul(ARG(0), ARG(1)), tn_mul(ARG(2), ARG(3))); }

TEST(products_are_rounded_and_no_kernel_is_carried) {
    /* 2396747 * 7 needs 25 bits, so a fused multiply-add would leave 1. */
    tn_value large = tn_full(TN_F32, TN_DIMS(37), 2396747), seven = tn_full(TN_F32, TN_DIMS(37), 7);
    tn_value args = TN_LIST(large, seven, large, seven), zeros = TN_LIST(tn_zeros_like(large));
    save(FN(subtract_products), args, NULL);
    assert_value(call_model(args, zeros, "-O3", false), zeros, 0);
    assert_false(file_has("model.c", "tnk_contract") || file_has("model.c", "tnk_exp_f32"));
}

CALLBACK(plus_own_transpose) { return tn_add(ARG(0), tn_swap_axes(ARG(0), 0, 1)); }

TEST(a_kernel_that_walks_an_array_in_two_ways_is_called_at_every_level) {
    tn_ints dims = TN_DIMS(8, 8);
    tn_value args = TN_LIST(counting_tensor(dims));
    tn_value sums = TN_LIST(tn_mul(tn_add(tn_iota(TN_F32, dims, 0), tn_iota(TN_F32, dims, 1)), tn_int(9)));
    save(FN(plus_own_transpose), args, NULL);
    const char *const levels[] = {"-O1", "-O2", "-O3", "-Os"};
    for (int i = 0; i < COUNT_OF(levels); i++) assert_value(call_model(args, sums, levels[i], false), sums, 0);
}

CALLBACK(add_all_weights) { return TN_LIST(tn_mul(tn_add(ARG(1), tn_get(ARG(0), "w")), ARG(2)), *(tn_value *)data); }

TEST(baked_tensors_keep_every_byte) {
    /* Each pair of bytes, so that every escape meets every neighbour. */
    tn_value pairs = tn_iota(TN_U16, TN_DIMS(65536), 0), x = F32S(TN_DIMS(3), 1, 2, 3);
    tn_value args = TN_LIST(TN_GROUP({"w", F32S(TN_DIMS(3), 10, INFINITY, -3)}), tn_spec_of(x), tn_scalar(0.5));
    save(tn_fn(add_all_weights, &pairs), args, TN_OPTIONS(tn_standalone_options, .bake = TN_INTS(0)));
    assert_true(file_has("model.h",
                         "void model(\n    const float *arg1, /* f32[3] */\n    const float *arg2, /* f32[] */\n"
                         "    float *out0, /* f32[3] */\n    uint16_t *out1, /* u16[65536] */\n"));
    tn_value expected = TN_LIST(F32S(TN_DIMS(3), 22, INFINITY, 0), pairs);
    assert_value(call_model(TN_LIST(x, F32S(TN_DIMS(), 2)), expected, "-O2", false), expected, 0);
}

CALLBACK(shift_in) { return tn_concatenate(TN_LIST(ARG(1), tn_slice_in_dim(ARG(0), 0, 3, 1, 0)), 0); }

TEST(a_donated_buffer_may_be_the_output_or_not) {
    tn_value args = TN_LIST(I32S(TN_DIMS(4), 1, 2, 3, 4), I32S(TN_DIMS(1), 9));
    tn_value expected = TN_LIST(I32S(TN_DIMS(4), 9, 1, 2, 3));
    save(FN(shift_in), args, TN_OPTIONS(tn_standalone_options, .donate = TN_INTS(0)));
    assert_true(file_has("model.h", "i32[4]; may be arg0's buffer"));
    assert_value(call_model(args, expected, "-O2", true), expected, 0);
    assert_value(call_model(args, expected, "-O0", false), expected, 0);
}

CALLBACK(add_and_double) { return TN_LIST(tn_add(ARG(0), ARG(1)), tn_add(ARG(0), tn_mul(ARG(2), tn_int(2)))); }

TEST(a_weak_integer_that_does_not_fit_gives_a_message) {
    save(FN(add_and_double), TN_LIST(tn_spec(TN_U8, TN_DIMS()), tn_int(0), tn_int(0)), NULL);
    FILE *file = fopen("main.c", "w");
    assert_non_null(file);
    fputs("#include <string.h>\n"
          "#include \"model.h\"\n"
          "static _Alignas(64) char workspace[MODEL_WORKSPACE_BYTES + 1];\n"
          "static uint8_t zero, out[2];\n"
          "static const char *run(int32_t a, int32_t b) { return model(&zero, &a, &b, out, out + 1, workspace); }\n"
          "int main(void) {\n"
          "    return run(255, 127) || out[0] != 255 || out[1] != 254 || !strstr(run(-1, 0), \"fit u8\") ||\n"
          "           !strstr(run(0, 128), \"fit u8\");\n"
          "}\n",
          file);
    assert_int_equal(fclose(file), 0);
    assert_true(
        command_succeeds((const char *[]){setting("TENON_CC", "cc"), "main.c", "model.c", "-lm", "-o", "main", NULL}));
    assert_true(is_emulated() || command_succeeds((const char *[]){"./main", NULL}));
}

CALLBACK(identity) { return args; }

TEST(names_of_members_stay_in_their_comments) {
    tn_value args = TN_GROUP({"*/\n#error \"a\" /*", BOOLS(TN_DIMS(2), true, false)},
                             {"?\?/\r\\", TN_LIST(C64S(TN_DIMS(), 1, 2), tn_zeros(TN_BF16, TN_DIMS(0, 2)))});
    save(FN(identity), args, NULL);
    assert_true(file_has("model.h", "const bool *arg0, /* bool[2], at [\"\\052/\\012#error \\042a\\042 /\\052\"] */"));
    assert_value(call_model(args, args, "-O2", false), tn_leaves(args), 0);
}

static void check_refusal(tn_status status, tn_status expected, const char *words) {
    if (status != expected || !strstr(tn_last_error(), words))
        fail_msg("expected status %d and \"%s\", but got %d: %s", expected, words, status, tn_last_error());
    assert_int_not_equal(access("refused", F_OK), 0);
}

TEST(bad_names_and_options_are_refused) {
    tn_value args = TN_LIST(tn_spec(TN_F32, TN_DIMS(2)));
    const char *const faults[][2] = {{"", "letter"},          {"2d", "letter"},      {"a*/b", "letter"},
                                     {"../up", "letter"},     {"a\nb", "a\\nb"},     {"_x", "letter"},
                                     {"int", "reserves"},     {"class", "reserves"}, {"tnk_main", "reserves"},
                                     {"uint8_t", "reserves"}, {"main", "reserves"},  {"tanh", "C library"},
                                     {"memcpy", "C library"}, {NULL, "NULL"}};
    for (int i = 0; i < COUNT_OF(faults); i++)
        check_refusal(tn_standalone_save("refused", faults[i][0], FN(identity), args), TN_ERROR_ARGUMENT, faults[i][1]);
    const struct {
        tn_standalone_options options;
        const char *words;
    } cases[] = {{{sizeof cases->options, .vector_bytes = 24}, "16, 32 or 64"},
                 {{sizeof cases->options, .bake = TN_INTS(1)}, "cannot bake position 1"},
                 {{sizeof cases->options, .donate = TN_INTS(-1)}, "cannot donate position -1"},
                 {{sizeof cases->options, TN_INTS(0), TN_INTS(0)}, "both baked and donated"},
                 {{sizeof cases->options, .bake = TN_INTS(0)}, "a tensor to bake in"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        check_refusal(tn_standalone_save_with("refused", "model", FN(identity), args, &cases[i].options),
                      TN_ERROR_ARGUMENT, cases[i].words);
    check_refusal(tn_standalone_save("/dev/null/folder", "model", FN(identity), args), TN_ERROR_IO, "/dev/null/folder");
}

CALLBACK(print_state) { return tn_debug_print("the \"state\"", ARG(1)); }
CALLBACK(print_in_a_loop) { return tn_fori(tn_int(0), tn_int(100), FN(print_state), ARG(0)); }
CALLBACK(draw) { return tn_rng_normal(ARG(0), ARG(0), TN_DIMS(3)); }

TEST(effects_are_refused_by_name) {
    tn_value args = TN_LIST(tn_spec(TN_F32, TN_DIMS()));
    check_refusal(tn_standalone_save("refused", "model", FN(print_in_a_loop), args), TN_ERROR_UNSUPPORTED,
                  "the \\\"state\\\"\" is an effect");
    check_refusal(tn_standalone_save("refused", "model", FN(draw), args), TN_ERROR_UNSUPPORTED,
                  "random_seed is an effect");
}

CALLBACK(sort_with_weights) { return tn_argsort(tn_add(ARG(0), *(tn_value *)data), 0); }

TEST(every_allocation_may_fail) {
    tn_value weights = counting_tensor(TN_DIMS(20)), args = TN_LIST(tn_spec_of(weights));
    const tn_standalone_options options = {sizeof options, .vector_bytes = 16};
    tn_function function = tn_fn(sort_with_weights, &weights);
    save(function, args, &options);
    for (int64_t fail_at = 1;; fail_at++) {
        MemoryWatch watch = {.fail_at = fail_at};
        memory_watch = &watch;
        tn_status status = tn_standalone_save_with(".", "model", function, args, &options);
        memory_watch = NULL;
        if (watch.live_blocks || (status && status != TN_ERROR_MEMORY) || access("model.c.partial", F_OK) == 0)
            fail_msg("allocation %" PRId64 ": %" PRId64 " blocks leaked; %s", fail_at, (int64_t)watch.live_blocks,
                     tn_last_error());
        if (watch.attempts >= fail_at) continue;
        assert_true(status == TN_OK && fail_at > 100);
        return;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_library_kernels_go_in_one_file),
        cmocka_unit_test(decompositions_are_carried),
        cmocka_unit_test(products_are_rounded_and_no_kernel_is_carried),
        cmocka_unit_test(a_kernel_that_walks_an_array_in_two_ways_is_called_at_every_level),
        cmocka_unit_test(baked_tensors_keep_every_byte),
        cmocka_unit_test(a_donated_buffer_may_be_the_output_or_not),
        cmocka_unit_test(names_of_members_stay_in_their_comments),
        cmocka_unit_test(bad_names_and_options_are_refused),
        cmocka_unit_test(effects_are_refused_by_name),
        cmocka_unit_test(a_weak_integer_that_does_not_fit_gives_a_message),
        cmocka_unit_test(every_allocation_may_fail)};
    if (!mkdtemp(folder) || chdir(folder)) return 1;
    tn_scope scope = tn_open();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    tn_close(scope);
    return failures || !command_succeeds((const char *[]){"rm", "-r", folder, NULL});
}

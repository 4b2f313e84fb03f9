/* MLIR bytecode and serialised Exporteds: what JAX wrote, against the same program's text or the function's definition,
 * and hostile files. */
#include <stdlib.h>

#include "stablehlo/texts.h"
#include "support/checkpoints.h"

#define BYTECODE(name) TEST_SOURCE_DIR "/stablehlo/bytecode/" name

static tn_function parse_bytes(const void *bytes, size_t size) { return tn_stablehlo_parse_bytes(bytes, size, NULL); }

TEST(each_version_gives_what_the_text_gives) {
    static const char *const versions[] = {"0.9.0", "0.10.0", "0.12.0", "0.14.0", "1.27.0"};
    Text text = read_sample("attributes");
    tn_value expected = tn_call(parse_bytes(text.bytes, text.length), sample_arguments());
    text_free(&text);
    assert_ok(tn_check(expected));
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        char path[4096];
        snprintf(path, sizeof path, BYTECODE("attributes_%s.mlirbc"), versions[i]);
        assert_identical(tn_call(tn_stablehlo_load(path), sample_arguments()), expected);
    }
}

TEST(a_constant_in_a_resource) {
    tn_value results = tn_call(tn_stablehlo_load(BYTECODE("resource.mlirbc")), TN_LIST());
    assert_identical(tn_at(results, 0), tn_tensor(TN_I16, TN_DIMS(2), (int16_t[]){7, -2}));
}

TEST(an_exported_takes_its_function_s_arguments_and_the_cpu_s_branches) {
    tn_value args = TN_LIST(tn_zeros(TN_I8, TN_DIMS(3, 1)), F32S(TN_DIMS(2), 1, 10), tn_zeros(TN_U32, TN_DIMS(2)),
                            F32S(TN_DIMS(2), 5, 2));
    tn_value expected = TN_LIST(F32S(TN_DIMS(2), 8, 32), F32S(TN_DIMS(2), 2, 5));
    assert_function_in_every_mode(tn_stablehlo_load(BYTECODE("conventions_0.4.31.exported")), args, expected, 1e-6);
    assert_function_in_every_mode(tn_stablehlo_load(BYTECODE("conventions_0.12.2.exported")), args, expected, 1e-6);
}

TEST(shardy_s_operations_come_mixed_in) {
    assert_function_in_every_mode(tn_stablehlo_load(BYTECODE("sharded.exported")), TN_LIST(F32S(TN_DIMS(2), 1, 2)),
                                  TN_LIST(F32S(TN_DIMS(2), 4, 6)), 0);
}

TEST(a_refusal_names_its_cause_and_location) {
    assert_status(tn_check(tn_stablehlo_load(BYTECODE("foreign.refused")).handle), TN_ERROR_UNSUPPORTED,
                  "foreign.refused: \"jit(foreign)/ffi_call\" at make_fixtures.py:");
    assert_status(tn_check(tn_stablehlo_load(BYTECODE("symbolic.refused")).handle), TN_ERROR_UNSUPPORTED,
                  "dynamic shapes");
    assert_status(tn_check(tn_stablehlo_load(BYTECODE("native.refused")).handle), TN_ERROR_UNSUPPORTED,
                  "portable artifact");
    assert_status(tn_check(parse_bytes("ML\xEFR\x0F", 5).handle), TN_ERROR_UNSUPPORTED, "version 7 of MLIR bytecode");
    assert_status(tn_check(parse_bytes("\x20\0\0\0", 4).handle), TN_ERROR_FORMAT,
                  "jax.export.Exported, it is cut short");
    assert_status(tn_check(parse_bytes(NULL, 0).handle), TN_ERROR_ARGUMENT, "NULL");

    FileBytes file = file_bytes(BYTECODE("attributes_1.27.0.mlirbc"));
    memcpy(memmem(file.at, file.size, "fft_v1", 6), "fft_v9", 6);
    assert_status(tn_check(parse_bytes(file.at, file.size).handle), TN_ERROR_UNSUPPORTED, "vhlo.fft_v9: this version");
}

/* In a block of just that size, so that a sanitizer sees any read past it. */
static tn_status read_copy(const char *bytes, size_t size) {
    tn_scope scope = tn_open();
    void *copy = memcpy(malloc(size), bytes, size);
    tn_status status = tn_check(parse_bytes(copy, size).handle);
    free(copy);
    tn_close(scope);
    assert_true(status == TN_OK || status == TN_ERROR_FORMAT || status == TN_ERROR_UNSUPPORTED);
    return status;
}

TEST(damage_anywhere_is_survived) {
    FileBytes bytecode = file_bytes(BYTECODE("attributes_1.27.0.mlirbc"));
    for (size_t size = 1; size < bytecode.size; size++) assert_int_not_equal(read_copy(bytecode.at, size), TN_OK);
    const FileBytes files[] = {bytecode, file_bytes(BYTECODE("sharded.exported"))};
    for (int i = 0; i < 2; i++) {
        for (char *byte = files[i].at; byte < files[i].at + files[i].size; byte++) {
            char original = *byte;
            *byte = (char)(original ^ 1 << (byte - files[i].at) % 8);
            read_copy(files[i].at, files[i].size);
            *byte = original;
        }
    }
}

/* As four bytes, of which the lowest four bits say so. */
static void add_numbers(Text *text, tn_ints numbers) {
    for (int i = 0; i < numbers.count; i++) text_add_bytes(text, &(uint32_t){(uint32_t)numbers.at[i] << 4 | 8}, 4);
}

/* Frees the contents. */
static void add_section(Text *file, char id, Text *contents) {
    text_add_bytes(file, &id, 1);
    add_numbers(file, TN_DIMS((int64_t)contents->length));
    text_add_bytes(file, contents->bytes, contents->length);
    text_free(contents);
    *contents = (Text){0};
}

/* Modules `depth` deep, whose location is the first of `count` arrays. Each of those holds the next one twice, and the
 * last is empty or holds the first. */
static tn_status parse_nested(int depth, int count, bool is_cycle) {
    Text file = {0}, section = {0};
    text_add_bytes(&file, "ML\xEFR\x01", 6);
    add_numbers(&section, TN_DIMS(2, sizeof "module", sizeof "builtin"));
    text_add_bytes(&section, "builtin\0module", sizeof "builtin\0module");
    add_section(&file, 0, &section);
    add_numbers(&section, TN_DIMS(1, 0, 0, 1, 1));
    add_section(&file, 1, &section);
    for (int i = 1; i <= count; i++)
        add_numbers(&section, TN_DIMS(0, i < count || is_cycle ? 2 : 0, i % count, i % count));
    add_section(&file, 2, &section);
    add_numbers(&section, TN_DIMS(count, 0, 0, count));
    for (int i = 0; i < count; i++) add_numbers(&section, TN_DIMS(16 << 1 | 1));
    add_section(&file, 3, &section);
    for (int i = 0; i < depth; i++) {
        add_numbers(&section, TN_DIMS(1 << 1, 0));
        text_add(&section, "\x10");
        add_numbers(&section, TN_DIMS(0, 1 << 1, 1, 0));
    }
    add_numbers(&section, TN_DIMS(0));
    add_section(&file, 4, &section);
    tn_function function = parse_bytes(file.bytes, file.length);
    text_free(&file);
    return tn_check(function.handle);
}

TEST(nesting_and_growth_are_limited) {
    assert_status(parse_nested(3, 3, false), TN_ERROR_FORMAT, "does not define the function @main");
    assert_status(parse_nested(100000, 3, false), TN_ERROR_UNSUPPORTED, "regions can nest at most 100 deep");
    assert_status(parse_nested(1, 3, true), TN_ERROR_UNSUPPORTED, "attributes and types can nest at most 100 deep");
    assert_status(parse_nested(1, 90, false), TN_ERROR_UNSUPPORTED, "can grow to 1 MiB and 128 times its size");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(each_version_gives_what_the_text_gives),
        in_scratch_folder(a_constant_in_a_resource),
        in_scratch_folder(an_exported_takes_its_function_s_arguments_and_the_cpu_s_branches),
        in_scratch_folder(shardy_s_operations_come_mixed_in),
        in_scratch_folder(a_refusal_names_its_cause_and_location),
        in_scratch_folder(damage_anywhere_is_survived),
        in_scratch_folder(nesting_and_growth_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

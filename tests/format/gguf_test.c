/* GGUF files: one that the gguf package wrote, beside what that package reads from it, and damaged ones. */
#include <string.h>

#include "base/text.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"

#define TYPES FIXTURE("types.gguf")

static tn_checkpoint open_types(void) { return tn_checkpoint_open(TYPES, TN_FILE_BY_NAME); }

CALLBACK(dequantize) { return tn_dequantize(args, TN_F32); }

TEST(every_type_reads_as_in_the_gguf_package) {
    tn_value expected = tn_load(FIXTURE("gguf_floats.npz")), loaded = tn_load(TYPES);
    assert_int_equal(tn_length(expected), 14);
    for (int i = 0; i < tn_length(expected); i++) {
        const char *name = tn_name_at(expected, i);
        assert_identical(tn_convert(tn_get(loaded, name), TN_F32), tn_at(expected, i));
        assert_in_every_mode(dequantize, NULL, tn_checkpoint_read_quantized(open_types(), name), tn_at(expected, i), 0);
    }
    assert_int_equal(tn_dtype_of(tn_get(loaded, "weights.F16")), TN_F16);
    assert_int_equal(tn_dtype_of(tn_get(loaded, "weights.BF16")), TN_BF16);
    assert_identical(tn_get(loaded, "integers"), I32S(TN_DIMS(3), 1, -2, 3));
    assert_string_equal(tn_static_text_of(tn_get(loaded, "unread")), "Q2_K[1, 256]");
    assert_refused(tn_checkpoint_read_quantized(open_types(), "unread"), "Tenon has no type for Q2_K");
    assert_refused(tn_checkpoint_read_quantized(open_types(), "absent"), "has no tensor \"absent\"");
}

CALLBACK(multiply) { return tn_quantized_matmul(ARG(0), ARG(1)); }

TEST(every_type_multiplies) {
    tn_value expected = tn_load(FIXTURE("gguf_floats.npz"));
    for (int i = 0; i < tn_length(expected); i++) {
        tn_value floats = tn_convert(tn_at(expected, i), TN_F64);
        tn_value weights = tn_checkpoint_read_quantized(open_types(), tn_name_at(expected, i));
        for (int64_t rows = 1; tn_rank(floats) == 2 && rows < 100; rows += 36) {
            tn_value x = tn_div(tn_random_normal(tn_key(1), TN_F32, TN_DIMS(rows, tn_dim(floats, 1))), tn_int(256));
            tn_value product = tn_convert(tn_matmul(x, tn_swap_axes(floats, 0, 1)), TN_F32);
            assert_in_every_mode(multiply, NULL, TN_LIST(x, weights), product, 1e-4);
        }
    }
}

CALLBACK(quantize) { return tn_quantize(args, *(int *)data, 32); }

TEST(quantising_gives_the_bits_of_the_gguf_package) {
    tn_value weights = tn_checkpoint_read(open_types(), "weights.F32");
    assert_in_every_mode(quantize, &(int){8}, weights, tn_checkpoint_read_quantized(open_types(), "weights.Q8_0"), 0);
    assert_in_every_mode(quantize, &(int){4}, weights, tn_checkpoint_read_quantized(open_types(), "weights.Q4_0"), 0);
}

TEST(parts_of_quantised_tensors_are_read) {
    tn_value expected = tn_load(FIXTURE("gguf_floats.npz"));
    assert_identical(tn_checkpoint_read_slice(open_types(), "Q6_K", TN_INTS(1, 250), TN_INTS(3, 300)),
                     tn_strided_slice(tn_get(expected, "Q6_K"), TN_INTS(1, 250), TN_INTS(3, 300), TN_INTS()));
    assert_identical(tn_checkpoint_read_slice(open_types(), "vector", TN_INTS(33), TN_INTS(70)),
                     tn_slice_axis(tn_get(expected, "vector"), 33, 70, 1, 0));
}

CALLBACK(add_from_file) { return tn_add(args, tn_checkpoint_read(open_types(), "Q4_K")); }

TEST(a_traced_function_can_read_a_quantised_tensor) {
    tn_value floats = tn_get(tn_load(FIXTURE("gguf_floats.npz")), "Q4_K");
    assert_in_every_mode(add_from_file, NULL, floats, tn_add(floats, floats), 0);
}

TEST(plain_tensors_of_a_mapped_file_are_not_copied) {
    tn_checkpoint mapped = tn_checkpoint_map(TYPES, TN_FILE_BY_NAME);
    const void *first, *second;
    assert_ok(tn_data(tn_checkpoint_read(mapped, "weights.F32"), &first));
    assert_ok(tn_data(tn_checkpoint_read_quantized(mapped, "weights.F16"), &second));
    assert_ptr_equal(second, (const float *)first + 256);
    assert_identical(tn_checkpoint_load(mapped, NULL), tn_load(TYPES));
}

TEST(metadata_of_every_type_is_text) {
    static const char *const expected[][2] = {{"general.architecture", "test"},
                                              {"u8", "255"},
                                              {"i8", "-128"},
                                              {"u16", "65535"},
                                              {"i16", "-32768"},
                                              {"u32", "4294967295"},
                                              {"i32", "-2147483648"},
                                              {"u64", "18446744073709551615"},
                                              {"i64", "-9223372036854775808"},
                                              {"f32", "0.100000001"},
                                              {"f64", "-1.0000000000000001e+300"},
                                              {"bool", "true"},
                                              {"text", "é \"quoted\"\n"},
                                              {"texts", "[\"a\",\"é\\\"\\\\\\n\",\"\\u0000\",\"\"]"},
                                              {"nested", "[[1,-2],[3]]"},
                                              {"floats", "[0.5,-Infinity,NaN]"}};
    tn_value metadata = tn_checkpoint_metadata(open_types());
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        assert_string_equal(tn_static_text_of(tn_get(metadata, expected[i][0])), expected[i][1]);
}

/* ---- Files written here ---- */

enum { U8 = 0, U32 = 4, STRING = 8, ARRAY = 9, Q8_0 = 8 };

static void add_u32(Text *file, uint32_t number) { text_add_bytes(file, &number, sizeof number); }
static void add_u64(Text *file, uint64_t number) { text_add_bytes(file, &number, sizeof number); }

static void add_string(Text *file, const char *string) {
    add_u64(file, strlen(string));
    text_add(file, string);
}

static Text header(uint32_t version, uint64_t tensors, uint64_t keys) {
    Text file = {0};
    text_add(&file, "GGUF");
    add_u32(&file, version);
    add_u64(&file, tensors);
    add_u64(&file, keys);
    return file;
}

static Text with_key(Text file, const char *key, uint32_t type, uint32_t number) {
    add_string(&file, key);
    add_u32(&file, type);
    add_u32(&file, number);
    return file;
}

static Text with_tensor(Text file, const char *name, uint32_t type, tn_ints dims, uint64_t offset) {
    add_string(&file, name);
    add_u32(&file, (uint32_t)dims.count);
    for (int axis = dims.count; axis--;) add_u64(&file, (uint64_t)dims.at[axis]);
    add_u32(&file, type);
    add_u64(&file, offset);
    return file;
}

static tn_checkpoint open_with_zeros(Text file, int zeros) {
    for (; zeros; zeros--) text_add_bytes(&file, "", 1);
    put_file("a.gguf", file.bytes, file.length);
    text_free(&file);
    return tn_checkpoint_open("a.gguf", TN_FILE_BY_NAME);
}

#define assert_file_refused(file, status, words)                                                                       \
    assert_status(tn_check(open_with_zeros(file, 256).handle), status, words)

TEST(damaged_headers_are_refused) {
    tn_status damaged = TN_ERROR_FORMAT, unsupported = TN_ERROR_UNSUPPORTED;
    assert_file_refused(header(1, 0, 0), unsupported, "a.gguf: it is in version 1");
    assert_file_refused(header(3 << 24, 0, 0), unsupported, "big-endian");
    assert_file_refused(header(3, UINT64_MAX, 0), damaged, "truncated");
    assert_file_refused(header(3, 0, 1 << 30), damaged, "truncated");
    assert_file_refused(with_key(header(3, 0, 1), "k", 13, 0), damaged, "metadata \"k\": 13 is not a type");
    assert_file_refused(with_key(header(3, 0, 1), "k", STRING, UINT32_MAX), damaged, "truncated");
    assert_file_refused(with_key(header(3, 0, 1), "\xff", U32, 0), damaged, "not UTF-8");
    assert_file_refused(with_key(with_key(header(3, 0, 2), "k", U32, 0), "k", U32, 0), damaged, "given twice");
    assert_file_refused(with_key(header(3, 0, 1), "general.alignment", U32, 0), damaged, "power of two");
    assert_file_refused(with_key(header(3, 0, 1), "general.alignment", U32, 24), damaged, "power of two");

    assert_file_refused(with_tensor(header(3, 1, 0), "w", Q8_0, TN_DIMS(2, 16), 0), damaged, "not whole blocks of 32");
    assert_file_refused(with_tensor(header(3, 1, 0), "w", Q8_0, TN_DIMS(), 0), damaged, "not whole blocks of 32");
    assert_file_refused(with_tensor(header(3, 1, 0), "w", Q8_0, TN_DIMS(8, 32), 0), damaged, "\"w\": its 272 bytes");
    assert_file_refused(with_tensor(header(3, 1, 0), "w", 0, TN_DIMS(-1), 0), damaged, "its shape is impossible");
    assert_file_refused(with_tensor(header(3, 1, 0), "w", 0, TN_DIMS(1L << 40, 1L << 40), 0), damaged, "impossible");
    assert_file_refused(with_tensor(header(3, 1, 0), "w", 0, TN_DIMS(1), 4), damaged, "not a multiple of 32");
    assert_file_refused(with_tensor(header(3, 1, 0), "w", 0, TN_DIMS(1), (uint64_t)-64), damaged, "pass the end");
    assert_file_refused(with_tensor(with_tensor(header(3, 2, 0), "v", 0, TN_DIMS(9), 0), "w", 0, TN_DIMS(1), 32),
                        damaged, "overlap");
    assert_file_refused(with_tensor(with_tensor(header(3, 2, 0), "w", 0, TN_DIMS(1), 0), "w", 0, TN_DIMS(1), 32),
                        damaged, "the same name");
    put_text_file("b.gguf", "<html>Not found</html>");
    assert_refused(tn_load("b.gguf"), "b.gguf is a web page");
}

TEST(limits_are_stated) {
    static const int64_t ones[17] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    assert_file_refused(with_tensor(header(3, 1, 0), "w", 0, tn_ints_from(17, ones), 0), TN_ERROR_UNSUPPORTED,
                        "16 axes");
    Text nested = with_key(header(3, 0, 1), "k", ARRAY, ARRAY);
    for (int depth = 0; depth < 16; depth++) add_u64(&nested, 1), add_u32(&nested, ARRAY);
    assert_file_refused(nested, TN_ERROR_UNSUPPORTED, "nest more than 16 deep");
    Text wide = with_key(header(3, 0, 1), "k", ARRAY, U8);
    add_u64(&wide, 10000001);
    assert_refused(open_with_zeros(wide, 10000001).handle, "at most 10000000 values");
    assert_refused(open_with_zeros(header(3, 0, 100001), 2000000).handle, "at most 100000 keys");
}

TEST(every_truncation_is_noticed) {
    enum { PADDING = 52 }; /* after the last tensor */
    FileBytes whole = file_bytes(TYPES);
    for (size_t size = 0; size < whole.size - PADDING; size += size < 1500 ? 1 : 97) {
        put_file("a.gguf", whole.at, size);
        assert_status(tn_check(tn_load("a.gguf")), TN_ERROR_FORMAT, size ? "truncated" : "empty");
    }
}

TEST(odd_but_whole_files_open) {
    Text file = header(2, 2, 1);
    add_string(&file, "k");
    add_u32(&file, STRING);
    add_u64(&file, 100002); /* longer than the reader's window */
    text_printf(&file, "\xff%100000s%c", "", 0);
    file = with_tensor(with_tensor(file, "new", 1000, TN_DIMS(2), 0), "empty", Q8_0, TN_DIMS(0, 32), 0);
    tn_checkpoint checkpoint = open_with_zeros(file, 32);
    const char *text = tn_static_text_of(tn_get(tn_checkpoint_metadata(checkpoint), "k"));
    assert_int_equal(strlen(text), 100006);
    assert_memory_equal(text, "\uFFFD ", 4);
    assert_string_equal(text + 100002, " \uFFFD");
    assert_identical(tn_checkpoint_load(checkpoint, NULL),
                     TN_GROUP({"new", tn_static_text("type 1000[2]")}, {"empty", tn_zeros(TN_F32, TN_DIMS(0, 32))}));
    assert_identical(tn_dequantize(tn_checkpoint_read_quantized(checkpoint, "empty"), TN_F32),
                     tn_zeros(TN_F32, TN_DIMS(0, 32)));
}

/* Row i has the scale 1 and the codes i % 100. There are more rows than are read at once. */
TEST(a_large_tensor_is_read_in_steps) {
    enum { ROWS = 5000 };
    Text file = with_tensor(header(3, 1, 0), "w", Q8_0, TN_DIMS(ROWS, 32), 0);
    while (file.length % 32) text_add_bytes(&file, "", 1);
    for (int row = 0; row < ROWS; row++) {
        text_add_bytes(&file, "\0\x3c", 2);
        for (int i = 0; i < 32; i++) text_add_bytes(&file, &(char){(char)(row % 100)}, 1);
    }
    tn_checkpoint checkpoint = open_with_zeros(file, 0);
    tn_value expected = tn_rem(tn_iota(TN_F32, TN_DIMS(ROWS, 32), 0), tn_int(100));
    assert_identical(tn_checkpoint_read(checkpoint, "w"), expected);
    assert_identical(tn_dequantize(tn_checkpoint_read_quantized(checkpoint, "w"), TN_F32), expected);
}

TEST(nothing_is_saved_as_gguf) {
    tn_save_options options = {sizeof options, TN_FILE_GGUF};
    assert_status(tn_save("a.GGUF", tn_int(1)), TN_ERROR_ARGUMENT, "writes no .gguf files");
    assert_status(tn_save_with("a", tn_int(1), &options), TN_ERROR_ARGUMENT, "writes no .gguf files");
    assert_status(tn_save_step_with(".", 1, tn_int(1), 0, &options), TN_ERROR_ARGUMENT, "writes no .gguf files");
    assert_string_equal(folder_listing("."), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(every_type_reads_as_in_the_gguf_package),
        in_scratch_folder(every_type_multiplies),
        in_scratch_folder(quantising_gives_the_bits_of_the_gguf_package),
        in_scratch_folder(parts_of_quantised_tensors_are_read),
        in_scratch_folder(a_traced_function_can_read_a_quantised_tensor),
        in_scratch_folder(plain_tensors_of_a_mapped_file_are_not_copied),
        in_scratch_folder(metadata_of_every_type_is_text),
        in_scratch_folder(damaged_headers_are_refused),
        in_scratch_folder(limits_are_stated),
        in_scratch_folder(every_truncation_is_noticed),
        in_scratch_folder(odd_but_whole_files_open),
        in_scratch_folder(a_large_tensor_is_read_in_steps),
        in_scratch_folder(nothing_is_saved_as_gguf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

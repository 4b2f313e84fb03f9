/* Text that Tenon writes and reads does not depend on the locale, and users' names stay text in it. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"

/* Gives the program's output, having checked that it succeeded. */
static const char *output_of(const char *const *arguments) {
    pid_t child = fork();
    if (!child) _exit(freopen("output", "w", stdout) ? execvp(arguments[0], (char *const *)arguments) : 1);
    int status;
    if (waitpid(child, &status, 0) != child || status) fail_msg("%s ended with status %#x", arguments[0], status);
    return file_bytes("output").at;
}
#define RUN(...) output_of((const char *[]){__VA_ARGS__, NULL})

#define assert_holds(text, words)                                                                                      \
    do {                                                                                                               \
        const char *whole = (text);                                                                                    \
        if (!whole || !strstr(whole, words)) fail_msg("no %s in:\n%.3000s", words, whole ? whole : tn_last_error());   \
    } while (0)

static const char program[] = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n"
                              "  %c = stablehlo.constant dense<[1.5, 2.5e-1]> : tensor<2xf32>\n"
                              "  %y = stablehlo.multiply %x, %c : tensor<2xf32>\n"
                              "  return %y : tensor<2xf32>\n"
                              "}\n";

CALLBACK(scaled) { return tn_add(tn_mul(args, tn_scalar(0.375)), tn_scalar(1234.5)); }

/* A list of each kind of text that holds numbers. */
static tn_value texts_with_numbers(void) {
    tn_value x = F32S(TN_DIMS(2), 0.1f, 1234.5f);
    assert_ok(tn_standalone_save("c", "model", FN(scaled), x));
    assert_ok(tn_save("a.safetensors.index.json", TN_GROUP({"I", TN_LIST(x, tn_static_int(1234567))})));
    tn_value beyond_memory = tn_spec(TN_C128, TN_DIMS((int64_t)1 << 56));
    return TN_LIST(tn_static_text(tn_format(TN_LIST(x, C64S(TN_DIMS(), 0.5f, -1.25f), F64S(TN_DIMS(), 1.0 / 3)))),
                   tn_stablehlo_text(FN(scaled), x), tn_explain(FN(scaled), x, "c", NULL),
                   tn_explain(FN(scaled), x, "input", NULL), tn_explain(FN(scaled), x, "memory", NULL),
                   tn_explain(FN(scaled), beyond_memory, "dot", NULL), tn_static_text(file_bytes("c/model.c").at),
                   tn_static_text(file_bytes("c/model.h").at),
                   tn_static_text(file_bytes("a.safetensors.index.json").at));
}

/* Turkish has a decimal comma, and its own idea of the case of I. localedef needs the package `locales`. */
static void enter_turkish_locale(void) {
    RUN("localedef", "-i", "tr_TR", "-f", "ISO-8859-9", "./tr_TR");
    char folder[4096];
    assert_int_equal(setenv("LOCPATH", getcwd(folder, sizeof folder), 1) || setenv("LC_ALL", "tr_TR", 1), 0);
    assert_non_null(setlocale(LC_ALL, ""));
    char number[8];
    snprintf(number, sizeof number, "%.1f", 1.5);
    assert_string_equal(number, "1,5");
}

static void check_library_in_locale(void) {
    tn_value x = F32S(TN_DIMS(2), 2, 8);
    assert_string_equal(tn_format(F32S(TN_DIMS(2), 0.1f, 1234.5f)), "f32[2] [0.1, 1234.5]");
    assert_value(tn_call(tn_stablehlo_parse(program), TN_LIST(x)), TN_LIST(F32S(TN_DIMS(2), 3, 2)), 0);
    assert_in_every_mode(scaled, NULL, x, F32S(TN_DIMS(2), 1235.25f, 1237.5f), 0);
    put_text_file("m.safetensors.index.json", "{\"metadata\": {\"total_size\": 1.5e3}, \"weight_map\": {}}");
    assert_int_equal(tn_length(tn_load("m.safetensors.index.json")), 0);
    failure_record(TN_ERROR_ARGUMENT, "%g", 0.5);
    failure_prefix("%g", 1.5);
    assert_string_equal(tn_last_error(), "1.5: 0.5");
}

static void check_command_in_locale(void) {
    put_text_file("p.mlir", program);
    assert_ok(tn_save("in.npz", TN_GROUP({"arg0", F32S(TN_DIMS(2), 1, 1)})));
    assert_holds(RUN(TEST_TENON_PROGRAM, "run", "p.mlir", "--inputs", "in.npz"), "[1.5, 0.25]");
    const char *time = strstr(RUN(TEST_TENON_PROGRAM, "bench", "p.mlir", "--inputs", "in.npz", "--runs", "1", "--json"),
                              "\"median_ms\": ");
    assert_non_null(time);
    assert_int_equal(time[strcspn(time, ".,")], '.');
}

TEST(a_decimal_comma_changes_nothing) {
    tn_value expected = texts_with_numbers();
    empty_scratch_folder();
    enter_turkish_locale();
    assert_identical(texts_with_numbers(), expected);
    check_library_in_locale();
    check_command_in_locale();
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
    unsetenv("LC_ALL");
}

/* Each would end a string or a comment, join two lines, start a directive or be no UTF-8. */
static const struct {
    const char *name, *in_mlir, *in_picture;
} names[] = {
    {"a\"b", "a\\22b", "a\\\"b"},
    {"*/ broken /*", "*/ broken /*", "*/ broken /*"},
    {"end\\", "end\\5C", "end\\\\"},
    {"\\N&lt;", "\\5CN&lt;", "\\\\N&amp;lt;"},
    {"*?\?/\n/ broken ?\?/", "*?\?/\\0A/ broken ?\?/", "*?\?/ / broken ?\?/"},
    {"a\n#error broken\r\n", "a\\0A#error broken\\0D\\0A", "a #error broken  "},
    {"%s%n", "%s%n", "%s%n"},
    {"caf\xc3\xa9 caf\xe9", "caf\\C3\\A9 caf\\E9", "caf\xc3\xa9 caf&#xFFFD;"},
};

static tn_value named_negation(tn_value args, void *name) {
    tn_set_op_metadata(&(tn_op_metadata){sizeof(tn_op_metadata), name, name, name, 7});
    return TN_GROUP({name, tn_neg(tn_get(args, name))});
}

static tn_value printing(tn_value args, void *name) { return tn_debug_print(name, args); }

static void record_tag(const char *tag, tn_value value, void *seen) {
    (void)value;
    *(Phrase *)seen = phrase_of("%s", tag);
}

TEST(names_in_mlir_come_back) {
    tn_value x = F32S(TN_DIMS(2), 1, 2);
    for (int i = 0; i < COUNT_OF(names); i++) {
        void *name = (void *)names[i].name;
        tn_stablehlo_options options = {sizeof options, .entry = name};
        tn_value text = tn_stablehlo_text_with(tn_fn(named_negation, name), TN_GROUP({name, x}), &options);
        assert_holds(tn_static_text_of(text), phrase_of("@\"%s\"(", names[i].in_mlir).text);
        assert_holds(tn_static_text_of(text), phrase_of("(\"%s\":7:0)", names[i].in_mlir).text);
        tn_function read = tn_stablehlo_parse_with(tn_static_text_of(text), &options);
        assert_value(tn_call(read, TN_LIST(x)), TN_LIST(F32S(TN_DIMS(2), -1, -2)), 0);
        assert_identical(tn_stablehlo_text_with(read, TN_LIST(x), &options), text);

        Phrase seen = {""};
        tn_set_debug_sink(record_tag, &seen);
        read = tn_stablehlo_parse(tn_static_text_of(tn_stablehlo_text(tn_fn(printing, name), x)));
        assert_ok(tn_check(tn_call(read, TN_LIST(x))));
        tn_set_debug_sink(NULL, NULL);
        assert_string_equal(seen.text, name);
    }
}

TEST(names_in_pictures_are_labels) {
    tn_value x = F32S(TN_DIMS(2), 1, 2);
    for (int i = 0; i < COUNT_OF(names); i++) {
        void *name = (void *)names[i].name;
        assert_holds(tn_static_text_of(tn_explain(tn_fn(named_negation, name), TN_GROUP({name, x}), "dot", NULL)),
                     phrase_of("\\\" at %s:7\"];\n", names[i].in_picture).text);
        assert_holds(tn_static_text_of(tn_explain(tn_fn(printing, name), x, "dot", NULL)),
                     phrase_of("%s\"];\n", names[i].in_picture).text);
    }
}

/* Graphviz misreads a label that holds half a character, and refuses one of over 16 KiB. */
TEST(long_names_in_pictures_are_cut) {
    Text name = {0};
    text_add(&name, "x");
    for (int i = 0; i < 10000; i++) text_add(&name, "\xc3\xa9");
    tn_value x = F32S(TN_DIMS(2), 1, 2);
    const tn_value pictures[] = {tn_explain(tn_fn(named_negation, name.bytes), TN_GROUP({name.bytes, x}), "dot", NULL),
                                 tn_explain(tn_fn(printing, name.bytes), x, "dot", NULL)};
    text_free(&name);
    for (int i = 0; i < COUNT_OF(pictures); i++) {
        assert_true(is_utf8(tn_static_text_of(pictures[i])));
        assert_in_range(strlen(tn_static_text_of(pictures[i])), 100, 1000);
    }
}

CALLBACK(every_name) {
    tn_value results = tn_group(0, NULL);
    for (int i = 0; i < COUNT_OF(names); i++)
        results = tn_set(results, names[i].name, named_negation(args, (void *)names[i].name));
    return results;
}

TEST(names_in_generated_c_are_comments_at_most) {
    tn_value args = tn_group(0, NULL), expected = args;
    for (int i = 0; i < COUNT_OF(names); i++) {
        args = tn_set(args, names[i].name, F32S(TN_DIMS(2), 1, (float)i));
        expected = tn_set(expected, names[i].name, TN_GROUP({names[i].name, F32S(TN_DIMS(2), -1, (float)-i)}));
    }
    assert_in_every_mode(every_name, NULL, args, expected, 0);
    assert_ok(tn_standalone_save(".", "model", FN(every_name), args));
    const char *code = RUN("cc", "-std=c11", "-trigraphs", "-Wall", "-Werror", "-E", "-P", "model.c");
    assert_holds(code, "void model(");
    assert_null(strstr(code, "broken"));
    RUN("cc", "-std=c11", "-trigraphs", "-Wall", "-Werror", "-fsyntax-only", "model.c");
}

TEST(utf8_is_told_from_other_bytes) {
    static const char *const valid[] = {"", "a\x7f", "\xc2\x80", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xf4\x8f\xbf\xbf"};
    static const char *const invalid[] = {"\x80",     "\xc1\xbf",         "\xe0\x9f\xbf",     "\xed\xa0\x80",
                                          "\xe2\x82", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xf5\x80\x80\x80"};
    for (int i = 0; i < COUNT_OF(valid); i++) assert_true(is_utf8(valid[i]));
    for (int i = 0; i < COUNT_OF(invalid); i++) assert_false(is_utf8(invalid[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(names_in_mlir_come_back),        in_scratch_folder(names_in_pictures_are_labels),
        in_scratch_folder(long_names_in_pictures_are_cut), in_scratch_folder(names_in_generated_c_are_comments_at_most),
        cmocka_unit_test(utf8_is_told_from_other_bytes),   in_scratch_folder(a_decimal_comma_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

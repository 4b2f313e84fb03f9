/* What the reader refuses and what it says, and that no damage or failed allocation makes it crash or leak. */
#include "base/memory.h"
#include "stablehlo/texts.h"

static void assert_status(tn_value value, tn_status status, const char *words) {
    assert_refused(value, words);
    assert_int_equal(tn_check(value), status);
}

static tn_value parse_line(const char *line) { return parse_body("%x: tensor<2xf32>", line, "tensor<2xf32>").handle; }

TEST(errors_give_the_line_the_column_and_the_cause) {
    static const char *const cases[][2] = {
        {"%r = stablehlo.add %x, %y : tensor<2xf32>", "<text>:2:24: %y is not defined here"},
        {"%r = stablehlo.add %x, %x#1 : tensor<2xf32>", "2:24: %x has 1 results, so none numbered 1"},
        {"%x = stablehlo.abs %x : tensor<2xf32>", "2:1: %x is defined twice"},
        {"%r = stablehlo.add %x : tensor<2xf32>", "2:6: stablehlo.add: it takes 2 operands, not 1"},
        {"%r = stablehlo.abs %x : tensor<3xf32>", "2:6: stablehlo.abs: result 0 is f32[2], but is declared as f32[3]"},
        {"%r = stablehlo.abs %x : (tensor<2xf64>) -> tensor<2xf32>", "operand 0 is f32[2], but is declared as f64[2]"},
        {"%r:2 = stablehlo.abs %x : tensor<2xf32>", "names 2 results but has types for 1"},
        {"%r = stablehlo.abs %x : tensor<2xf32", "3:1: expected `>`, but found `return`"},
        {"%r = stablehlo.not %x : tensor<2xf32> loc(\"layer\"(\"net.py\":7:1))", "2:6: \"layer\" at net.py:7: not"},
        {"%r = stablehlo.reverse %x : tensor<2xf32>", "the attribute dimensions is missing"},
        {"%r = stablehlo.reverse %x, dims = [99999999999999999999] : tensor<2xf32>", "does not fit in 64 bits"},
        {"%r = stablehlo.compare SO, %x, %x : tensor<2xi1>", "one of EQ NE LT LE GT GE, but found `SO`"},
        {"%r = stablehlo.abs %x {a = \"open} : tensor<2xf32>", "2:28: this string does not end"},
        {"%r = call @nowhere(%x) : (tensor<2xf32>) -> tensor<2xf32>", "does not define the function @nowhere"},
        {"%r = stablehlo.get_tuple_element %x[0] : (tensor<2xf32>) -> tensor<2xf32>", "no tuple with such an element"},
        {"%r = \"stablehlo.if\"(%x) ({ }) : (tensor<2xf32>) -> tensor<2xf32>", "ends without a return"},
        {"%r = \"stablehlo.sort\"(%x) : (tensor<2xf32>) -> tensor<2xf32>", "it takes 1 regions, not 0"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) assert_status(parse_line(cases[i][0]), TN_ERROR_FORMAT, cases[i][1]);
    assert_status(tn_stablehlo_parse("").handle, TN_ERROR_FORMAT, "does not define the function @main");
    assert_status(
        tn_stablehlo_parse("func.func @main(%x: tensor<f32>) -> tensor<i32> { return %x : tensor<f32> }").handle,
        TN_ERROR_FORMAT, "main: result 0 is f32[], but is declared as i32[]");
}

TEST(damaged_constants) {
    static const char *const cases[][3] = {
        {"[1, 2, 3]", "tensor<2xi32>", "do not make a i32[2]"},
        {"[[1, 2], [3]]", "tensor<2x2xi32>", "do not make a i32[2, 2]"},
        {"[1]", "tensor<1000000000000xi32>", "do not make"},
        {"", "tensor<1xi32>", "do not make"},
        {"256", "tensor<ui8>", "does not fit in ui8"},
        {"-1", "tensor<ui8>", "does not fit in ui8"},
        {"-129", "tensor<i8>", "does not fit in i8"},
        {"1.5", "tensor<i8>", "expected `>`"},
        {"nan", "tensor<f32>", "expected a number"},
        {"\"0x0102\"", "tensor<3xi8>", "do not make"},
        {"\"0x0g\"", "tensor<i8>", "hexadecimal digits"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_status(parse_constant(cases[i][0], cases[i][1]), TN_ERROR_FORMAT, cases[i][2]);
}

TEST(what_is_not_supported_is_named) {
    static const char *const cases[][2] = {
        {"%r = stablehlo.abs %x : tensor<?xf32>", "dynamic shapes are not supported; export"},
        {"%r = stablehlo.dynamic_pad %x, %x : tensor<2xf32>", "dynamic shapes are not supported"},
        {"%r = stablehlo.convert %x : tensor<2x!quant.uniform<i8:f32, 0.5>>", "quantised types are not supported"},
        {"%r = stablehlo.convert %x : tensor<2xf4E2M1FN>", "the element type f4E2M1FN is not supported"},
        {"%r = stablehlo.custom_call @cusolver_gesvdj_ffi(%x) : (tensor<2xf32>) -> tensor<2xf32>",
         "`cusolver_gesvdj_ffi` is unknown; register"},
        {"%r = stablehlo.frobnicate %x : tensor<2xf32>", "stablehlo.frobnicate: Tenon does not know this operation"},
        {"%r = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>", "elided"},
        {"%s = stablehlo.bitcast_convert %x : (tensor<2xf32>) -> tensor<f64> %b = stablehlo.convert %s : tensor<i1>\n"
         "%r = \"stablehlo.sort\"(%x) ({ ^bb0(%p: tensor<f32>, %q: tensor<f32>): stablehlo.return %b : tensor<i1> })"
         " : (tensor<2xf32>) -> tensor<2xf32>",
         "stablehlo.sort: its region uses a value from outside that is not constant"},
        {"%r = stablehlo.dot_general %x, %x, %x, sparsity_config = <> : tensor<2xf32>", "structured sparsity"},
        {"%r = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0], algorithm = <accumulation_type = i32> : "
         "tensor<f32>",
         "must accumulate"},
        {"%r = call @main(%x) : (tensor<2xf32>) -> tensor<2xf32>", "@main calls itself"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) assert_status(parse_line(cases[i][0]), TN_ERROR_UNSUPPORTED, cases[i][1]);
    assert_status(tn_stablehlo_parse("ML\xEFR\x0D").handle, TN_ERROR_ARGUMENT, "call tn_stablehlo_parse_bytes");
    assert_status(tn_stablehlo_parse("HloModule jit_f").handle, TN_ERROR_UNSUPPORTED, "this is HLO");
}

TEST(bad_calls) {
    assert_status(tn_stablehlo_parse(NULL).handle, TN_ERROR_ARGUMENT, "NULL");
    assert_status(tn_stablehlo_load(TEST_SOURCE_DIR "/absent.mlir").handle, TN_ERROR_IO, "absent.mlir: cannot open");
    assert_status(tn_stablehlo_load(TEST_SOURCE_DIR).handle, TN_ERROR_IO, "cannot read");
    assert_status(tn_stablehlo_parse_with("", &(tn_stablehlo_options){0}).handle, TN_ERROR_ARGUMENT, "size");
}

static tn_value parse_repeated(const char *start, const char *repeated) {
    Text text = {0};
    text_add(&text, start);
    for (int i = 0; i < 100000; i++) text_add(&text, repeated);
    return parse_text(&text).handle;
}

/* Each function calls the next one `calls` times. */
static tn_value parse_call_chain(int length, int calls) {
    Text text = {0};
    for (int i = 0; i < length; i++) {
        text_printf(&text, "func.func %s @f%d() {\n", i ? "private" : "", i);
        for (int call = 0; i + 1 < length && call < calls; call++)
            text_printf(&text, "call @f%d() : () -> ()\n", i + 1);
        text_add(&text, "return }\n");
    }
    return parse_text(&text).handle;
}

TEST(limits_of_size_and_nesting) {
    assert_refused(parse_repeated("", "module {"), "nest at most 100 deep");
    assert_refused(parse_repeated("func.func @main() {", "\"stablehlo.case\"() ({"), "nest at most 100 deep");
    assert_refused(parse_repeated("func.func @main(%x: ", "tuple<"), "nest at most 100 deep");
    assert_refused(parse_repeated("module attributes ", "{["), "never closed");
    assert_refused(parse_repeated("func.func @main(%x: tensor<", "1x"), "element type");
    assert_refused(parse_line("%r = stablehlo.abs %x : tensor<4294967296x4294967296xf32>"), "tensor type");
    assert_refused(parse_line("%r:2000000000 = stablehlo.abs %x : tensor<2xf32>"), "results");
    assert_int_equal(tn_check(parse_call_chain(90, 1)), TN_OK);
    assert_refused(parse_call_chain(1000, 1), "must nest less than 100 deep");
    assert_refused(parse_call_chain(60, 2), "with its calls expanded");
    assert_int_equal(
        tn_check(tn_stablehlo_parse("#a = loc(#a) func.func @main() { stablehlo.after_all : !stablehlo.token "
                                    "loc(#a) return }")
                     .handle),
        TN_OK);
}

/* Reads the text and writes it again. */
static tn_status reprint(const char *text) {
    tn_scope scope = tn_open();
    tn_function function = tn_stablehlo_parse(text);
    tn_status status = tn_check(tn_stablehlo_text(function, tn_computation_parameters(function)));
    tn_close(scope);
    return status;
}

static void damage(Text *text, uint64_t *seed) {
    static const char replacements[] = "0129-%#@\"(){}[]<>,:=x \n";
    size_t at = (size_t)random_below(seed, (int64_t)text->length),
           from = (size_t)random_below(seed, (int64_t)text->length);
    size_t length = (size_t)min_of(1 + random_below(seed, 12), (int64_t)text->length - max_of(at, from));
    switch (random_below(seed, 4)) {
    case 0: text->bytes[at] = '\0'; break;
    case 1: memset(text->bytes + at, ' ', length); break;
    case 2: memmove(text->bytes + at, text->bytes + from, length); break;
    default: text->bytes[at] = replacements[random_below(seed, sizeof replacements - 1)];
    }
}

TEST(random_damage_is_read_or_refused_with_its_place) {
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        Text text = read_sample(sample_names[round % SAMPLE_COUNT]);
        damage(&text, &seed);
        tn_status status = reprint(text.bytes);
        bool is_placed =
            (status == TN_ERROR_FORMAT || status == TN_ERROR_UNSUPPORTED) && strstr(tn_last_error(), "<text>:");
        if (status && !is_placed) fail_msg("round %d: status %d: %s", round, status, tn_last_error());
        text_free(&text);
    }
}

TEST(each_allocation_may_fail) {
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        Text text = read_sample(sample_names[i]);
        for (MemoryWatch watch = {0}; watch.attempts >= watch.fail_at;) {
            watch = (MemoryWatch){.fail_at = watch.fail_at + 1};
            memory_watch = &watch;
            tn_status status = reprint(text.bytes);
            memory_watch = NULL;
            if (watch.live_blocks || status != (watch.attempts >= watch.fail_at ? TN_ERROR_MEMORY : TN_OK))
                fail_msg("%s, allocation %d: %d blocks left, status %d (%s)", sample_names[i], (int)watch.fail_at,
                         (int)watch.live_blocks, status, tn_last_error());
        }
        text_free(&text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_give_the_line_the_column_and_the_cause),
        cmocka_unit_test(damaged_constants),
        cmocka_unit_test(what_is_not_supported_is_named),
        cmocka_unit_test(bad_calls),
        cmocka_unit_test(limits_of_size_and_nesting),
        cmocka_unit_test(random_damage_is_read_or_refused_with_its_place),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

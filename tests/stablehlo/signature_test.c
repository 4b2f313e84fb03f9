#include "support/modes.h"

static const char pretty[] =
    "func.func @main(%t: !stablehlo.token, %x: tensor<2xf32> {tf.aliasing_output = 1 : i32, a.b = true})\n"
    "    -> (!stablehlo.token, tensor<2xf32> {mhlo.memory_kind = \"pinned\\5Fhost\"}) {\n"
    "  return %t, %x : !stablehlo.token, tensor<2xf32>\n"
    "}";

static const char generic[] =
    "\"func.func\"() <{sym_name = \"main\", arg_attrs = [{}, {tf.aliasing_output = 1 : i32, a.b = true}],\n"
    "    res_attrs = [{}, {mhlo.memory_kind = \"pinned_host\"}],\n"
    "    function_type = (!stablehlo.token, tensor<2xf32>) -> (!stablehlo.token, tensor<2xf32>)}> ({\n"
    "^bb0(%t: !stablehlo.token, %x: tensor<2xf32>):\n"
    "  \"func.return\"(%t, %x) : (!stablehlo.token, tensor<2xf32>) -> ()\n"
    "}) : () -> ()";

static const char *attribute(tn_value declaration, const char *name) {
    return tn_static_text_of(tn_get(tn_get(declaration, "attributes"), name));
}

static void both_forms_declare_tokens_and_attributes(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    const char *texts[] = {pretty, generic};
    for (int form = 0; form < 2; form++) {
        tn_value signature;
        tn_function function =
            tn_stablehlo_parse_with(texts[form], TN_OPTIONS(tn_stablehlo_options, .signature = &signature));
        assert_int_equal(tn_length(tn_computation_parameters(function)), 1);
        tn_value parameters = tn_get(signature, "parameters"), results = tn_get(signature, "results");
        for (int i = 0; i < 2; i++) {
            assert_int_equal(tn_static_int_of(tn_get(tn_at(parameters, i), "tensors"), -1), i);
            assert_int_equal(tn_static_int_of(tn_get(tn_at(results, i), "tensors"), -1), i);
        }
        assert_int_equal(tn_length(tn_get(tn_at(parameters, 0), "attributes")), 0);
        assert_string_equal(attribute(tn_at(parameters, 1), "tf.aliasing_output"), "1");
        assert_string_equal(attribute(tn_at(parameters, 1), "a.b"), "true");
        assert_string_equal(attribute(tn_at(results, 1), "mhlo.memory_kind"), "pinned_host");
    }
    tn_close(scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_forms_declare_tokens_and_attributes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every operator, beside ONNX Runtime's answers. cases.py has the models. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"

#define CASES TEST_SOURCE_DIR "/onnx/fixtures/cases.npz"

/* The members whose names are the case's, a space, `part`, a space and the rest. */
static tn_value part_of(tn_value all, const char *name, const char *part) {
    Phrase start = phrase_of("%s %s ", name, part);
    tn_value found = TN_GROUP();
    for (int i = 0; i < tn_length(all); i++)
        if (strncmp(tn_name_at(all, i), start.text, strlen(start.text)) == 0)
            found = tn_set(found, tn_name_at(all, i) + strlen(start.text), tn_at(all, i));
    return found;
}

static tn_function model_of(tn_value all, const char *name, tn_backend backend) {
    tn_value file = tn_get(all, phrase_of("%s model", name).text);
    const void *bytes;
    assert_ok(tn_data(file, &bytes));
    return tn_onnx_parse_with(bytes, (size_t)tn_size(file),
                              TN_OPTIONS(tn_onnx_options, .jit = TN_OPTIONS(tn_jit_options, .backend = backend)));
}

/* A trace that knows its arguments' elements, in which the model is evaluated in line and never cut. */
static tn_value call_in_line(tn_value unused, void *model_and_inputs) {
    (void)unused;
    const tn_value *pair = model_and_inputs;
    return tn_call((tn_function){pair[0]}, pair[1]);
}

static tn_value check_case(tn_value all, const char *name) {
    tn_value inputs = part_of(all, name, "in"), outputs = part_of(all, name, "out");
    tn_function model = model_of(all, name, TN_BACKEND_DEFAULT);
    tn_function in_line = tn_jit(tn_fn(call_in_line, (tn_value[]){model.handle, inputs}), NULL);
    const tn_value results[] = {tn_call(model, inputs), tn_call(model, inputs), tn_call(in_line, tn_none()),
                                tn_call(model_of(all, name, TN_BACKEND_INTERPRETER), inputs)};
    for (int i = 0; i < COUNT_OF(results); i++) check_value(results[i], outputs, 2e-5, name, __FILE__, __LINE__);
    return tn_get(tn_onnx_describe(model), "operators");
}

TEST(each_operator_has_a_case_and_agrees) {
    static const char *const names[] = {
#define OPERATOR(name, ...) #name,
#define CONTRIBUTED(name, ...) ("com.microsoft." #name),
#include "format/onnx/operators.def"
    };
    tn_value all = tn_load(CASES), met = TN_GROUP();
    for (int i = 0; i < tn_length(all); i++) {
        const char *name = tn_name_at(all, i), *space = strchr(name, ' ');
        if (strcmp(space, " model") != 0) continue;
        tn_scope scope = tn_open();
        tn_value operators = check_case(all, phrase_of("%.*s", (int)(space - name), name).text);
        for (int k = 0; k < tn_length(operators); k++)
            assert_ok(tn_update(&met, tn_set(met, tn_name_at(operators, k), tn_none())));
        tn_close(scope);
    }
    for (int i = 0; i < COUNT_OF(names); i++) {
        bool is_random = strstr(names[i], "Random") || strstr("Bernoulli Multinomial", names[i]);
        if (!is_random && !tn_has(met, names[i])) fail_msg("%s has no case", names[i]);
        assert_true(!i || strcmp(names[i - 1], names[i]) < 0);
    }
}

static tn_value graph_of(tn_value all, const char *name) {
    return tn_graph_text(model_of(all, name, TN_BACKEND_DEFAULT), part_of(all, name, "in"));
}

TEST(arithmetic_on_shapes_folds_for_each_size) {
    tn_value all = tn_load(CASES), graph = graph_of(all, "shape_arithmetic_0");
    assert_int_equal(count_in_text(graph, " = "), 1);
    assert_int_equal(count_in_text(graph, "reshape"), 1);
    tn_function model = model_of(all, "shape_arithmetic_0", TN_BACKEND_DEFAULT);
    for (int64_t length = 0; length < 4; length++)
        assert_value(tn_call(model, counting_tensor(TN_DIMS(5, length + 1))),
                     TN_GROUP({"y", counting_tensor(TN_DIMS(length + 1, 5))}), 0);
}

TEST(dequantised_operands_are_multiplied_as_integers) {
    const char *graph = tn_static_text_of(graph_of(tn_load(CASES), "dequantised_0"));
    int products = 0;
    for (const char *line = graph; *line; line += strcspn(line, "\n") + 1) {
        Phrase text = phrase_of("%.*s", (int)strcspn(line, "\n"), line);
        if (!strstr(text.text, "convolution") && !strstr(text.text, "dot")) continue;
        assert_null(strstr(text.text, "f32"));
        products++;
    }
    assert_int_equal(products, 3);
}

TEST(sizes_that_depend_on_data_change_from_call_to_call) {
    tn_function model = model_of(tn_load(CASES), "functions_0", TN_BACKEND_DEFAULT);
    assert_value(tn_get(tn_call(model, F32S(TN_DIMS(4), -8, -16, 1, -24)), "z"), F32S(TN_DIMS(3), -1, -2, -3), 0);
    assert_value(tn_get(tn_call(model, F32S(TN_DIMS(4), 1, 2, 3, 4)), "z"), tn_zeros(TN_F32, TN_DIMS(0)), 0);
    assert_value(tn_get(tn_call(model, F32S(TN_DIMS(4), 1, -40, -8, -8)), "z"), F32S(TN_DIMS(3), -5, -1, -1), 0);
    assert_status(tn_check(tn_call(tn_jit(model, NULL), tn_ones(TN_F32, TN_DIMS(4)))), TN_ERROR_TRACE,
                  "outside tn_jit");
}

CALLBACK(sum_of_output) { return tn_sum(tn_at(tn_call(*(tn_function *)data, args), -1), TN_ALL_AXES); }

TEST(a_model_in_pieces_is_differentiated_eagerly) {
    tn_function model = model_of(tn_load(CASES), "functions_0", TN_BACKEND_DEFAULT);
    assert_value(tn_call(tn_grad(tn_fn(sum_of_output, &model)), TN_LIST(F32S(TN_DIMS(4), -8, 2, 1, -3))),
                 F32S(TN_DIMS(4), 0.125f, 0, 0, 0.125f), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {in_scratch_folder(each_operator_has_a_case_and_agrees),
                                       in_scratch_folder(arithmetic_on_shapes_folds_for_each_size),
                                       in_scratch_folder(dequantised_operands_are_multiplied_as_integers),
                                       in_scratch_folder(sizes_that_depend_on_data_change_from_call_to_call),
                                       in_scratch_folder(a_model_in_pieces_is_differentiated_eagerly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

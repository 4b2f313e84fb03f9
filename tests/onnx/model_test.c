/* A model that PyTorch exported, as a function like any other, beside PyTorch's own results. */
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"
#include "support/standalone.h"

#define FIXTURES TEST_SOURCE_DIR "/onnx/fixtures/"

static tn_function classifier(void) { return tn_onnx_load(FIXTURES "classifier.onnx"); }
static tn_value recorded(const char *name) { return tn_get(tn_load(FIXTURES "classifier.npz"), name); }
static tn_value expected_outputs(void) { return TN_GROUP({"logits", recorded("logits")}); }

TEST(inputs_go_by_name_or_position) {
    tn_function model = classifier();
    tn_value pictures = recorded("pictures");
    assert_function_in_every_mode(model, TN_GROUP({"pictures", pictures}), expected_outputs(), 1e-5);
    assert_value(tn_call(model, pictures), expected_outputs(), 1e-5);
    assert_value(tn_call(model, TN_LIST(tn_onnx_weights(model), pictures)), expected_outputs(), 1e-5);
    assert_value(tn_get(tn_call(model, tn_slice_axis(pictures, 1, 2, 1, 0)), "logits"),
                 tn_slice_axis(recorded("logits"), 1, 2, 1, 0), 1e-5);
}

TEST(wrong_arguments_are_named) {
    tn_function model = classifier();
    tn_value pictures = recorded("pictures");
    assert_refused(tn_call(model, TN_GROUP()), "the input \"pictures\" is missing");
    assert_refused(tn_call(model, TN_GROUP({"x", pictures})), "no input or weight \"x\"; its inputs are \"pictures\"");
    assert_refused(tn_call(model, TN_GROUP({"logits", pictures})), "no input or weight \"logits\"");
    assert_refused(tn_call(model, TN_LIST(pictures, pictures)), "takes 1 inputs");
    assert_refused(tn_call(model, TN_LIST(pictures, TN_GROUP({"pictures", pictures}))), "given twice");
    assert_refused(tn_call(model, tn_convert(pictures, TN_F64)), "must be f32[batch, 2, 4, 4], not f64[3, 2, 4, 4]");
    assert_refused(tn_call(model, TN_LIST(pictures, TN_GROUP({"head.bias", pictures}))), "must be f32[3]");
    assert_refused(tn_onnx_with_weights(model, TN_GROUP({"pictures", pictures})).handle, "no weight \"pictures\"");
    assert_refused(tn_onnx_input_specs(model, tn_none()), "needs a value for the size \"batch\"");
    assert_refused(tn_onnx_weights(tn_jit(model, NULL)), "expected a model");
}

CALLBACK(loss_of) {
    tn_value logits = tn_get(tn_call(*(tn_function *)data, TN_LIST(ARG(0), ARG(1))), "logits");
    return tn_mean(tn_cross_entropy(logits, ARG(2)), TN_ALL_AXES);
}

TEST(fine_tuning_follows_pytorch) {
    tn_function model = classifier(), step = tn_value_and_grad(tn_fn(loss_of, &model));
    tn_value weights = tn_onnx_weights(model), pictures = recorded("pictures"), labels = recorded("labels");
    /* Each of PyTorch's parameters is a weight, and nothing else is. */
    tn_value all = tn_load(FIXTURES "classifier.npz"), gradients = TN_GROUP(), losses = recorded("losses");
    for (int i = 0; i < tn_length(weights); i++)
        gradients = tn_set(gradients, tn_name_at(weights, i),
                           tn_get(all, phrase_of("gradient %s", tn_name_at(weights, i)).text));
    assert_int_equal(tn_length(gradients), tn_length(all) - 5);
    assert_function_in_every_mode(step, TN_LIST(weights, pictures, labels), TN_LIST(tn_index(losses, 0, 0), gradients),
                                  1e-5);

    step = tn_jit(step, NULL);
    for (int i = 0; i < tn_size(losses); i++) {
        tn_value both = tn_call(step, TN_LIST(weights, pictures, labels));
        assert_value(tn_at(both, 0), tn_index(losses, i, 0), 1e-5);
        weights = tn_sub(weights, tn_mul(tn_at(both, 1), tn_scalar(0.1)));
    }
    tn_function tuned = tn_onnx_with_weights(model, weights);
    assert_value(tn_get(tn_call(tuned, pictures), "logits"), recorded("tuned logits"), 1e-5);
    assert_identical(tn_onnx_weights(tuned), weights);
    assert_value(tn_call(model, pictures), expected_outputs(), 1e-5);
}

TEST(a_model_is_batched) {
    tn_value logits =
        tn_get(tn_call(tn_vmap(classifier()), TN_LIST(tn_expand_dims(recorded("pictures"), 1))), "logits");
    assert_value(logits, tn_expand_dims(recorded("logits"), 1), 1e-5);
}

static tn_value specs_of(tn_function model) {
    return tn_onnx_input_specs(model, TN_GROUP({"batch", tn_static_int(3)}));
}

TEST(a_model_is_saved_as_an_executable) {
    tn_function model = classifier();
    assert_ok(tn_executable_save("model.tenon", tn_compile(model, specs_of(model), NULL)));
    tn_function loaded = tn_executable_function(tn_executable_load("model.tenon", NULL));
    assert_value(tn_call(loaded, TN_GROUP({"pictures", recorded("pictures")})), expected_outputs(), 1e-5);
}

TEST(a_model_is_built_as_standalone_c) {
    if (is_emulated()) skip();
    tn_function model = classifier();
    assert_ok(tn_standalone_save_with(".", "model", model, specs_of(model),
                                      TN_OPTIONS(tn_standalone_options, .vector_bytes = 16)));
    BuiltModel built = model_build(".", 2, (const char *[]){"cc", "-O1", NULL});
    assert_non_null(built.library);
    assert_value(run_guarded(&built.code, TN_LIST(recorded("pictures")), expected_outputs(), (Guarding){0xff}),
                 TN_LIST(recorded("logits")), 1e-5);
    model_close(&built);
}

typedef struct {
    tn_function model;
    int wrong;
} Worker;

static void *call_in_pieces(void *data) {
    Worker *worker = data;
    for (int i = 0; i < 40; i++) {
        tn_scope scope = tn_open();
        tn_value x = tn_sub(tn_arange(TN_F32, 0, 4, 1), tn_int(i % 5));
        worker->wrong += tn_size(tn_get(tn_call(worker->model, x), "z")) != i % 5;
        tn_close(scope);
    }
    return NULL;
}

TEST(threads_share_a_model_and_its_pieces) {
    tn_function model = {tn_keep(tn_onnx_load(TEST_SOURCE_DIR "/../fuzz/seeds/onnx/functions.onnx").handle)};
    Worker workers[3] = {{model}, {model}, {model}};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) assert_int_equal(pthread_create(&threads[i], NULL, call_in_pieces, &workers[i]), 0);
    for (int i = 0; i < 3; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < 3; i++) assert_int_equal(workers[i].wrong, 0);
    tn_release(model.handle);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(inputs_go_by_name_or_position),       in_scratch_folder(wrong_arguments_are_named),
        in_scratch_folder(fine_tuning_follows_pytorch),         in_scratch_folder(a_model_is_batched),
        in_scratch_folder(a_model_is_saved_as_an_executable),   in_scratch_folder(a_model_is_built_as_standalone_c),
        in_scratch_folder(threads_share_a_model_and_its_pieces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

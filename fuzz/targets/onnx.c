/* The input is a model, beside a file of external data. What is accepted is traced on inputs of the declared types.
 * That must give a valid graph or an error. Where it is small it is run, and so is a model whose sizes depend on its
 * data. */
#include "format/onnx/function.h"
#include "fuzz.h"
#include "trace/stage.h"

/* Each symbol has the size 2. */
static tn_value input_specs(tn_function function) {
    const OnnxFunction *main = &onnx_model_of("fuzz", function)->main;
    tn_value sizes = TN_GROUP({"?", tn_static_int(2)});
    for (int i = 0; i < main->body.inputs.count; i++) {
        const Onnx__Type *type = main->slots.at[main->body.inputs.at[i]].type;
        for (size_t axis = 0; type && type->tensor && type->tensor->shape && axis < type->tensor->shape->n_sizes;
             axis++)
            sizes = tn_set(sizes, type->tensor->shape->sizes[axis]->symbol, tn_static_int(2));
    }
    return tn_onnx_input_specs(function, sizes);
}

static tn_value small_tensor(const tn_value *spec, void *unused) {
    enum { MOST_ELEMENTS = 1000 };
    (void)unused;
    return tn_size(*spec) <= MOST_ELEMENTS ? tn_ones_like(*spec) : tn_error("it is too large");
}

/* Only operators that cannot make more than a few times what they get. */
static bool stays_small(tn_function model) {
    static const char *const growing[] = {"Loop", "Scan",  "Expand", "Tile", "Range", "ConstantOfShape",
                                          "Pad",  "Resize"};
    tn_value operators = tn_get(tn_onnx_describe(model), "operators");
    for (int i = 0; i < COUNT_OF(growing); i++)
        if (tn_has(operators, growing[i])) return false;
    return true;
}

bool fuzz_onnx(uint8_t *input, size_t size) {
    fuzz_put_file("model.onnx", input, size);
    fuzz_put_file("data", input, size);
    const tn_jit_options interpreted = {sizeof interpreted, .backend = TN_BACKEND_INTERPRETER};
    tn_function model = tn_onnx_load_with("model.onnx", TN_OPTIONS(tn_onnx_options, .jit = &interpreted));
    if (tn_check(model.handle)) return false;
    fuzz_require(tn_check(TN_LIST(tn_onnx_describe(model), tn_onnx_weights(model))) == TN_OK, "a model is described");
    tn_value specs = input_specs(model);
    const Staged *staged = stage_function(NULL, model, specs, false);
    if (staged) fuzz_graph(staged->graph);
    else if (failure_last()->status == TN_ERROR_TRACE && stays_small(model))
        tn_call(model, tn_map_leaves(1, &specs, small_tensor, NULL));
    return true;
}

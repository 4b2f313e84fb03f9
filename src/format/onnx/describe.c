/* What a model declares: its inputs, outputs and operators. */
#include <inttypes.h>
#include <tenon/onnx.h>
#include <tenon/tensor.h>

#include "format/onnx/function.h"
#include "format/onnx/tensors.h"

static bool is_fixed(const Onnx__Size *size) { return size->is_case == ONNX__SIZE__IS_FIXED && size->fixed >= 0; }

void onnx_add_type(Text *text, const Onnx__Type *type) {
    const Onnx__Container *container = !type ? NULL : type->sequence ? type->sequence : type->optional;
    if (container) {
        text_add(text, type->sequence ? "sequence of " : "optional ");
        onnx_add_type(text, container->element);
        return;
    }
    const Onnx__Shape *shape = type && type->tensor ? type->tensor->shape : NULL;
    text_printf(text, "%s[%s", type && type->tensor ? onnx_dtype_name(type->tensor->dtype) : "unknown",
                shape ? "" : "...");
    for (size_t i = 0; shape && i < shape->n_sizes; i++) {
        const Onnx__Size *size = shape->sizes[i];
        text_add(text, i ? ", " : "");
        if (is_fixed(size)) text_printf(text, "%" PRId64, size->fixed);
        else text_add(text, *size->symbol ? size->symbol : "?");
    }
    text_add(text, "]");
}

static tn_value type_text(const Onnx__Type *type) {
    Text text = {0};
    onnx_add_type(&text, type);
    return value_from_text(&text);
}

static tn_value counts_of(const NameIndex *index) {
    tn_value group = TN_GROUP();
    for (int i = 0; i < index->entries.count; i++)
        group = tn_set(group, index->entries.at[i].name, tn_static_int(index->entries.at[i].number));
    return group;
}

tn_value tn_onnx_describe(tn_function function) {
    const OnnxModel *model = onnx_model_of("tn_onnx_describe", function);
    if (!model) return value_failed();
    const Onnx__Model *message = model->message;
    tn_scope scope = tn_open();
    tn_value inputs = TN_GROUP(), outputs = inputs, metadata = inputs;
    for (int i = 0; i < model->main.body.inputs.count; i++) {
        const Slot *slot = &model->main.slots.at[model->main.body.inputs.at[i]];
        inputs = tn_set(inputs, slot->name, type_text(slot->type));
    }
    for (size_t i = 0; i < message->graph->n_outputs; i++)
        outputs = tn_set(outputs, message->graph->outputs[i]->name, type_text(message->graph->outputs[i]->type));
    for (size_t i = 0; i < message->n_metadata; i++)
        metadata = tn_set(metadata, message->metadata[i]->key, tn_static_text(message->metadata[i]->value));
    return tn_close_with(
        scope, TN_GROUP({"inputs", inputs}, {"outputs", outputs}, {"operators", counts_of(&model->operators)},
                        {"missing", counts_of(&model->missing)}, {"metadata", metadata},
                        {"producer", tn_static_text(message->producer)}, {"opset", tn_static_int(model->main.opset)}));
}

static tn_value spec_of(const Slot *input, tn_value sizes) {
    const Onnx__TensorType *type = input->type ? input->type->tensor : NULL;
    if (!type || !type->shape || !onnx_dtype(type->dtype))
        return argument_error("the model does not declare its input \"%.200s\" as a tensor of a known type and rank",
                              input->name);
    Axes dims = {0};
    for (size_t i = 0; i < type->shape->n_sizes; i++) {
        const Onnx__Size *size = type->shape->sizes[i];
        const char *symbol = *size->symbol ? size->symbol : "?";
        if (!is_fixed(size) && (!tn_has(sizes, symbol) || tn_kind_of(tn_get(sizes, symbol)) != TN_KIND_STATIC_INT))
            return argument_error("the input \"%.200s\" needs a value for the size \"%.100s\"", input->name, symbol);
        axes_add(&dims, is_fixed(size) ? size->fixed : tn_static_int_of(tn_get(sizes, symbol), 0));
    }
    return tn_spec(onnx_dtype(type->dtype), axes_ints(&dims));
}

tn_value tn_onnx_input_specs(tn_function function, tn_value sizes) {
    const OnnxModel *model = onnx_model_of("tn_onnx_input_specs", function);
    if (!model || !value_object(sizes)) return value_failed();
    tn_scope scope = tn_open();
    tn_value specs = TN_GROUP();
    for (int i = 0; i < model->main.body.inputs.count; i++) {
        const Slot *input = &model->main.slots.at[model->main.body.inputs.at[i]];
        specs = tn_set(specs, input->name, spec_of(input, sizes));
    }
    return tn_close_with(scope, specs);
}

/* Loading a model, matching a call's arguments to its inputs and weights, and choosing how the call runs. */
#include "format/onnx/function.h"

#include <tenon/onnx.h>
#include <tenon/tensor.h>

#include "backend/program.h"
#include "format/onnx/run.h"
#include "format/onnx/tensors.h"
#include "op/operands.h"
#include "trace/function.h"

typedef struct {
    Function function;
    const OnnxModel *model;
    Group *replaced; /* literals, by the names of the initializers that they stand for */
    Settings *settings;
    Function *first_piece; /* jitted; for most models the only piece */
    Pieces *pieces;
} ModelFunction;

static bool fits_type(const Shape *shape, const Onnx__TensorType *type) {
    if (type->dtype && shape->dtype != onnx_dtype(type->dtype)) return false;
    if (type->shape && type->shape->n_sizes != (size_t)shape->rank) return false;
    for (int axis = 0; type->shape && axis < shape->rank; axis++) {
        const Onnx__Size *size = type->shape->sizes[axis];
        if (size->is_case == ONNX__SIZE__IS_FIXED && size->fixed >= 0 && size->fixed != shape->dims[axis]) return false;
    }
    return true;
}

/* The value with its weak scalars typed, or a handle of all zeros if it does not fit. */
static tn_value conform(tn_value value, const Onnx__Type *type) {
    tn_kind kind = tn_kind_of(value);
    if (kind == TN_KIND_ERROR) return value;
    if (type && type->optional) return kind == TN_KIND_NONE ? value : conform(value, type->optional->element);
    if (type && type->sequence) {
        if (kind != TN_KIND_LIST) return (tn_value){0};
        for (int i = 0; value.bits && i < tn_length(value); i++) {
            tn_value member = conform(tn_at(value, i), type->sequence->element);
            value = member.bits ? tn_set_at(value, i, member) : member;
        }
        return value;
    }
    if (kind != TN_KIND_TENSOR) return (tn_value){0};
    const Onnx__TensorType *tensor = type ? type->tensor : NULL;
    value = op_strong(tensor && onnx_dtype(tensor->dtype) ? op_adapt(value, onnx_dtype(tensor->dtype)) : value);
    return !tensor || !value_peek(value) || fits_type(shape_of(value), tensor) ? value : (tn_value){0};
}

static bool check_weight(const Slot *slot, tn_value value) {
    const Shape *shape = value_shape(slot->name, value), *wanted = &slot->initializer->shape;
    return shape && ((shape_equal(shape, wanted) && !shape->weak) ||
                     fail_argument("the weight \"%.200s\" must be %s, not %s", slot->name, SHAPE_TEXT(wanted),
                                   SHAPE_TEXT(shape)));
}

static bool bind_slot(Frame *frame, int number, tn_value value) {
    const Slot *slot = &frame->function->slots.at[number];
    if (frame->values[number]) return fail_argument("\"%.200s\" is given twice", slot->name);
    if (slot->initializer && !slot->type) return check_weight(slot, value) && onnx_frame_set(frame, number, value);
    tn_value conformed = conform(value, slot->type);
    if (conformed.bits) return onnx_frame_set(frame, number, conformed);
    Text type = {0};
    onnx_add_type(&type, slot->type);
    failure_record(TN_ERROR_ARGUMENT, "the input \"%.200s\" must be %s, not %s", slot->name, text_string(&type),
                   object_phrase(value_peek(value)).text);
    text_free(&type);
    return false;
}

static bool refuse_name(const OnnxFunction *main, const char *name) {
    Text inputs = {0};
    for (int i = 0; i < main->body.inputs.count; i++)
        text_printf(&inputs, "%s\"%.100s\"", i ? ", " : "", main->slots.at[main->body.inputs.at[i]].name);
    failure_record(TN_ERROR_ARGUMENT, "the model has no input or weight \"%.200s\"; its inputs are %s", name,
                   inputs.length ? text_string(&inputs) : "none");
    text_free(&inputs);
    return false;
}

/* Inputs and initializers have the first slots, so the last input's is past them all. */
static bool bind_named(Frame *frame, tn_value group) {
    const OnnxFunction *main = frame->function;
    Slots inputs = main->body.inputs;
    for (int i = 0; i < tn_length(group); i++) {
        int slot = name_index_get(&main->names, tn_name_at(group, i));
        if (slot < 0 || (!main->slots.at[slot].initializer && (!inputs.count || slot > inputs.at[inputs.count - 1])))
            return refuse_name(main, tn_name_at(group, i));
        if (!bind_slot(frame, slot, tn_at(group, i))) return false;
    }
    return true;
}

static bool bind_arguments(Frame *frame, tn_value args) {
    Slots inputs = frame->function->body.inputs;
    tn_kind kind = tn_kind_of(args);
    Values list = values_of("the model's arguments", kind == TN_KIND_LIST   ? args
                                                     : kind == TN_KIND_NONE ? TN_LIST()
                                                                            : TN_LIST(args));
    if (!list.at) return false;
    for (int i = 0, position = 0; i < list.count; i++) {
        bool is_named = tn_kind_of(list.at[i]) == TN_KIND_NAMED;
        if (!is_named && position == inputs.count) return fail_argument("the model takes %d inputs", inputs.count);
        if (!(is_named ? bind_named(frame, list.at[i]) : bind_slot(frame, inputs.at[position++], list.at[i])))
            return false;
    }
    for (int i = 0; i < inputs.count; i++) {
        const Slot *slot = &frame->function->slots.at[inputs.at[i]];
        if (frame->values[inputs.at[i]]) continue;
        if (!slot->type || !slot->type->optional) return fail_argument("the input \"%.200s\" is missing", slot->name);
        if (!onnx_frame_set(frame, inputs.at[i], tn_none())) return false;
    }
    return true;
}

static void bind_replaced(Frame *frame, const Group *replaced) {
    for (int i = 0; i < replaced->count; i++) {
        Object **value = &frame->values[name_index_get(&frame->function->names, group_name(replaced, i))];
        if (!*value) *value = retain(group_at(replaced, i));
    }
}

static tn_value outputs_of(const Frame *frame) {
    Slots outputs = frame->function->body.outputs;
    tn_value group = TN_GROUP();
    for (int i = 0; i < outputs.count; i++)
        group = tn_set(group, frame->function->slots.at[outputs.at[i]].name, onnx_frame_get(frame, outputs.at[i]));
    return group;
}

/* What the later pieces start from: the next node's number, and then each live slot's number and value. */
static tn_value state_of(const Frame *frame, int next) {
    tn_value state = TN_LIST(tn_static_int(next));
    for (int slot = 0; slot < frame->function->slots.count; slot++)
        if (frame->values[slot]) state = tn_append(tn_append(state, tn_static_int(slot)), onnx_frame_get(frame, slot));
    return state;
}

/* Gives the named outputs, or the list that is the state at a cut. */
static tn_value trace_model(const ModelFunction *function, RunMode mode, tn_value args) {
    Run run = {function->model, mode};
    Frame frame;
    if (!onnx_frame_open(&frame, &run, &run.model->main, NULL)) return value_failed();
    int next = 0;
    bool is_done = bind_arguments(&frame, args) && onnx_folder_push(&run.folder);
    if (is_done) {
        bind_replaced(&frame, function->replaced);
        is_done = onnx_evaluate_nodes(&frame, &frame.function->body, &next);
        trace_pop(&run.folder);
    }
    tn_value result = is_done ? outputs_of(&frame) : run.needs_cut ? state_of(&frame, next) : value_failed();
    onnx_frame_close(&frame);
    return result;
}

static tn_value trace_first_piece(tn_value args, void *function) {
    return trace_model(function, RUN_FIRST_PIECE, args);
}

static tn_value run_later_pieces(const ModelFunction *function, tn_value state) {
    Run run = {function->model, RUN_LATER_PIECES, .pieces = function->pieces};
    Frame frame;
    Values parts = values_of("the model", state);
    if (!parts.at || !onnx_frame_open(&frame, &run, &run.model->main, NULL)) return value_failed();
    int next = (int)tn_static_int_of(parts.at[0], 0);
    bool is_done = true;
    for (int i = 1; is_done && i < parts.count; i += 2)
        is_done = onnx_frame_set(&frame, (int)tn_static_int_of(parts.at[i], NO_SLOT), parts.at[i + 1]);
    is_done = is_done && onnx_start_recording(&run) && onnx_evaluate_nodes(&frame, &frame.function->body, &next) &&
              onnx_cut(&run);
    onnx_stop_recording(&run);
    tn_value outputs = is_done ? outputs_of(&frame) : value_failed();
    onnx_frame_close(&frame);
    return outputs;
}

static tn_value call_model(Function *self, tn_value args) {
    const ModelFunction *function = (const ModelFunction *)self;
    if (trace_innermost()) return trace_model(function, RUN_INLINE, args);
    tn_value result = tn_call(function_share(function->first_piece), args);
    return tn_kind_of(result) == TN_KIND_LIST ? run_later_pieces(function, result) : result;
}

static void finalize(Function *self) {
    ModelFunction *function = (ModelFunction *)self;
    release(function->first_piece);
    release(function->pieces);
    release(function->settings);
    release(function->replaced);
    release(function->model);
}

/* A NULL model or NULL settings stand for a recorded failure. */
static tn_value model_function(const OnnxModel *model, const Settings *settings, tn_value replaced) {
    tn_function handle;
    if (!model || !settings || !value_object(replaced)) return value_failed();
    ModelFunction *function = function_new("tn_onnx_load", sizeof *function, call_model, NULL, &handle);
    if (!function) return handle.handle;
    function->function.finalize = finalize;
    function->model = retain(model);
    function->settings = retain(settings);
    function->replaced = retain(value_peek(replaced));
    function->first_piece = retain(value_object(tn_jit(tn_fn(trace_first_piece, function), &settings->options).handle));
    return function->first_piece && (function->pieces = onnx_pieces_new(&settings->options)) ? handle.handle
                                                                                             : value_failed();
}

static tn_value read_source(const char *operation, const OnnxSource *source, const tn_onnx_options *given) {
    tn_onnx_options options;
    if (!options_read(operation, &options, sizeof options, given)) return value_failed();
    Settings *settings = (Settings *)value_object(value_take(settings_new(operation, options.jit)));
    if (!settings) return value_failed();
    settings->options.donate.count = 0;
    OnnxModel *model = onnx_model_read(source, options.allow_missing);
    if (!model) failure_prefix("%s", source->file ? source->file->path : operation);
    return model ? model_function((OnnxModel *)value_object(value_take(model)), settings, TN_GROUP()) : value_failed();
}

tn_function tn_onnx_load_with(const char *path, const tn_onnx_options *options) {
    if (!path) return (tn_function){argument_error("tn_onnx_load: the path is NULL")};
    tn_scope scope = tn_open();
    const Input *file = (const Input *)value_object(value_take(input_open(path, false)));
    tn_value model =
        file ? read_source("tn_onnx_load", &(OnnxSource){file, NULL, file->size}, options) : value_failed();
    return (tn_function){tn_close_with(scope, model)};
}

tn_function tn_onnx_load(const char *path) { return tn_onnx_load_with(path, NULL); }

tn_function tn_onnx_parse_with(const void *bytes, size_t size, const tn_onnx_options *options) {
    if (!bytes && size) return (tn_function){argument_error("tn_onnx_parse: the bytes are NULL")};
    tn_scope scope = tn_open();
    return (tn_function){tn_close_with(scope, read_source("tn_onnx_parse", &(OnnxSource){NULL, bytes, size}, options))};
}

tn_function tn_onnx_parse(const void *bytes, size_t size) { return tn_onnx_parse_with(bytes, size, NULL); }

static const ModelFunction *value_model(const char *operation, tn_function handle) {
    const Function *function = value_function(operation, handle);
    if (!function || function->call == call_model) return (const ModelFunction *)function;
    failure_record(TN_ERROR_ARGUMENT, "%s: expected a model from tn_onnx_load, but got another function", operation);
    return NULL;
}

const OnnxModel *onnx_model_of(const char *operation, tn_function function) {
    const ModelFunction *found = value_model(operation, function);
    return found ? found->model : NULL;
}

tn_value tn_onnx_weights(tn_function model) {
    const ModelFunction *function = value_model("tn_onnx_weights", model);
    if (!function) return value_failed();
    const OnnxFunction *main = &function->model->main;
    tn_scope scope = tn_open();
    tn_value weights = TN_GROUP();
    for (int i = 0; i < main->slots.count && main->slots.at[i].initializer; i++) {
        const Slot *slot = &main->slots.at[i];
        const Tensor *tensor = slot->initializer;
        if (slot->depth > 1 || slot->is_setting || !tensor->shape.rank || !dtype_is(tensor->shape.dtype, CLASS_INEXACT))
            continue;
        int replaced = group_find(function->replaced, slot->name);
        if (replaced >= 0) tensor = (const Tensor *)group_at(function->replaced, replaced);
        /* A view is no literal, so a caller's trace takes it as an input. */
        weights = tn_set(weights, slot->name, value_take(tensor_view(&tensor->shape, tensor->data, tensor)));
    }
    return tn_close_with(scope, weights);
}

static tn_value literal_weight(const OnnxFunction *main, const char *name, tn_value weight) {
    int slot = name_index_get(&main->names, name);
    if (slot < 0 || !main->slots.at[slot].initializer)
        return argument_error("tn_onnx_with_weights: the model has no weight \"%.200s\"", name);
    Tensor *tensor = check_weight(&main->slots.at[slot], weight) ? value_concrete(name, weight) : NULL;
    Tensor *literal = tensor ? tensor_view(&tensor->shape, tensor->data, tensor) : NULL;
    if (literal) literal->literal = true;
    release(tensor);
    return value_take(literal);
}

tn_function tn_onnx_with_weights(tn_function model, tn_value weights) {
    const ModelFunction *function = value_model("tn_onnx_with_weights", model);
    if (!function || !value_object(weights)) return (tn_function){value_failed()};
    if (tn_kind_of(weights) != TN_KIND_NAMED)
        return (tn_function){argument_error("tn_onnx_with_weights: the weights must be a named group, not %s",
                                            object_phrase(value_peek(weights)).text)};
    tn_scope scope = tn_open();
    tn_value replaced = value_share(function->replaced);
    for (int i = 0; i < tn_length(weights); i++) {
        const char *name = tn_name_at(weights, i);
        replaced = tn_set(replaced, name, literal_weight(&function->model->main, name, tn_at(weights, i)));
    }
    return (tn_function){tn_close_with(scope, model_function(function->model, function->settings, replaced))};
}

#include "format/onnx/call.h"

#include <string.h>
#include <strings.h>

#include "format/onnx/tensors.h"

/* ONNX's numbers for the kinds of attributes. */
enum { KIND_REAL = 1, KIND_INTEGER = 2, KIND_TEXT = 3, KIND_INTEGERS = 7 };

static tn_value keep_failure(Call *call) {
    tn_value error = value_failed();
    if (!call->error.bits) call->error = tn_keep(error);
    return error;
}

tn_value call_refuse(Call *call, const char *format, ...) {
    char message[FAILURE_MESSAGE_BYTES / 4];
    va_list arguments;
    va_start(arguments, format);
    text_format(message, sizeof message, format, arguments);
    va_end(arguments);
    failure_record(TN_ERROR_ARGUMENT, "%s", message);
    return keep_failure(call);
}

void call_fetch_inputs(Call *call) {
    for (int i = 0; i < call->count; i++) call->inputs[i] = onnx_frame_get(call->frame, call->node->inputs.at[i]);
}

bool call_know(Call *call, int input) {
    Run *run = call->frame->run;
    const Object *value = value_peek(call->inputs[input]);
    if (value && value->kind == OBJECT_TRACER && onnx_can_cut(run)) {
        if (!onnx_cut(run)) return false;
        call_fetch_inputs(call);
    }
    return value_object(call->inputs[input] = onnx_known(run, call->inputs[input])) != NULL;
}

tn_value call_input_or(const Call *call, int input, tn_value otherwise) {
    return call_has(call, input) ? call->inputs[input] : otherwise;
}

tn_value call_input_list(Call *call, int first) {
    for (int i = first; i < call->count; i++)
        if (!call_has(call, i)) return call_refuse(call, "it lacks input %d", i);
    return first < call->count ? tn_list(call->count - first, call->inputs + first) : TN_LIST();
}

bool call_wants(const Call *call, int output) {
    return output < call->node->outputs.count && call->node->outputs.at[output] != NO_SLOT;
}

bool call_check_rank(Call *call, int input, int least, int most) {
    const Shape *shape = shape_of(call->inputs[input]);
    if (shape->rank >= least && shape->rank <= most) return true;
    call_refuse(call, "input %d is %s, but must have at %s %d axes", input, SHAPE_TEXT(shape),
                shape->rank < least ? "least" : "most", shape->rank < least ? least : most);
    return false;
}

tn_ints call_read_ints(Call *call, int input) {
    const Tensor *tensor = call_tensor(call, input);
    int64_t count = tensor ? shape_count(&tensor->shape) : 0;
    if (count > ONNX_MAX_STEP)
        call_refuse(call, "input %d is %s, which is too long", input, SHAPE_TEXT(&tensor->shape));
    if (!count || count > ONNX_MAX_STEP) return (tn_ints){0};
    int64_t *ints = SCOPE_ARRAY(int64_t, count);
    if (!ints) return keep_failure(call), (tn_ints){0};
    for (int64_t i = 0; i < count; i++) ints[i] = tensor_int(tensor, i);
    return (tn_ints){(int)count, ints};
}

static const Tensor *single_element(Call *call, int input) {
    const Tensor *tensor = call_tensor(call, input);
    if (!tensor || shape_count(&tensor->shape) == 1) return tensor;
    call_refuse(call, "input %d is %s, but must be one number", input, SHAPE_TEXT(&tensor->shape));
    return NULL;
}

int64_t call_read_int(Call *call, int input, int64_t otherwise) {
    const Tensor *tensor = single_element(call, input);
    return tensor ? tensor_int(tensor, 0) : otherwise;
}

double call_read_real(Call *call, int input, double otherwise) {
    const Tensor *tensor = single_element(call, input);
    return tensor ? tensor_double(tensor, 0) : otherwise;
}

/* A later piece that had it as a literal would be compiled again for each new value. */
tn_value call_result(const Call *call, tn_dtype dtype, tn_ints dims, const void *data) {
    return (call->frame->run->mode == RUN_LATER_PIECES ? tn_tensor : tn_constant)(dtype, dims, data);
}

static const OnnxAttribute *find_attribute(OnnxAttributes attributes, const char *name) {
    for (int i = 0; i < attributes.count; i++)
        if (strcmp(attributes.at[i].message->name, name) == 0) return &attributes.at[i];
    return NULL;
}

const OnnxAttribute *call_lookup(const Call *call, const char *name) {
    const OnnxAttribute *attribute = find_attribute(call->node->attributes, name);
    if (!attribute || !*attribute->message->reference) return attribute;
    name = attribute->message->reference;
    attribute = call->frame->caller ? call_lookup(call->frame->caller, name) : NULL;
    return attribute ? attribute : find_attribute(call->frame->function->defaults, name);
}

static const Onnx__Attribute *attribute_of_kind(Call *call, const char *name, int kind) {
    const OnnxAttribute *attribute = call_lookup(call, name);
    if (!attribute) return NULL;
    if (attribute->message->kind == kind || !attribute->message->kind) return attribute->message;
    call_refuse(call, "its attribute \"%s\" has the wrong type", name);
    return NULL;
}

int64_t call_integer(Call *call, const char *name, int64_t otherwise) {
    const Onnx__Attribute *attribute = attribute_of_kind(call, name, KIND_INTEGER);
    return attribute ? attribute->integer : otherwise;
}

int64_t call_count(Call *call, const char *name, int64_t least, int64_t otherwise) {
    int64_t count = call_integer(call, name, otherwise);
    if (count >= least && count <= ONNX_MAX_STEP) return count;
    call_refuse(call, "its attribute \"%s\" must be from %" PRId64 " to %d, not %" PRId64, name, least, ONNX_MAX_STEP,
                count);
    return least;
}

double call_real(Call *call, const char *name, double otherwise) {
    const Onnx__Attribute *attribute = attribute_of_kind(call, name, KIND_REAL);
    return attribute ? attribute->real : otherwise;
}

tn_ints call_integers(Call *call, const char *name) {
    const Onnx__Attribute *attribute = attribute_of_kind(call, name, KIND_INTEGERS);
    return attribute ? (tn_ints){(int)attribute->n_integers, attribute->integers} : (tn_ints){0};
}

const char *call_text(Call *call, const char *name, const char *otherwise) {
    const Onnx__Attribute *attribute = attribute_of_kind(call, name, KIND_TEXT);
    return attribute ? attribute->text : otherwise;
}

int onnx_find_word(const char *text, const char *words) {
    for (int position = 0; *words; position++) {
        size_t length = strcspn(words, " ");
        if (length == strlen(text) && strncasecmp_l(text, words, length, text_locale()) == 0) return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

int call_choice(Call *call, const char *name, const char *words) {
    const char *text = call_text(call, name, "");
    int position = *text ? onnx_find_word(text, words) : 0;
    if (position < 0) call_refuse(call, "its attribute \"%s\" is \"%.100s\", not one of: %s", name, text, words);
    return (int)max_of(position, 0);
}

tn_dtype call_dtype(Call *call, const char *name, tn_dtype otherwise) {
    int64_t number = call_integer(call, name, 0);
    tn_dtype dtype = number ? onnx_dtype(number) : otherwise;
    if (dtype) return dtype;
    failure_record(TN_ERROR_UNSUPPORTED, "its attribute \"%s\" is %s, for which Tenon has no type", name,
                   onnx_dtype_name(number));
    keep_failure(call);
    return TN_F32;
}

/* A graph that came through a function's attribute would need its caller's slots. */
const OnnxGraph *call_graph(Call *call, const char *name) {
    const OnnxAttribute *attribute = find_attribute(call->node->attributes, name);
    if (!attribute || !attribute->graph) call_refuse(call, "it has no graph of its own as \"%s\"", name);
    return attribute ? attribute->graph : NULL;
}

tn_ints call_integers_or_input(Call *call, const char *name, int input) {
    return call_has(call, input) ? call_read_ints(call, input) : call_integers(call, name);
}

int call_resolve_axis(Call *call, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    call_refuse(call, "there is no axis %" PRId64 " among %d", axis, rank);
    return 0;
}

int call_axis(Call *call, int64_t otherwise) {
    return call_resolve_axis(call, call_integer(call, "axis", otherwise), shape_of(call->inputs[0])->rank);
}

Axes call_resolve_axes(Call *call, tn_ints axes, int rank) {
    Axes resolved = {0};
    for (int i = 0; i < axes.count && !call->error.bits; i++) {
        int axis = call_resolve_axis(call, axes.at[i], rank);
        if (ints_contain(axes_ints(&resolved), axis)) call_refuse(call, "axis %d is listed twice", axis);
        axes_add(&resolved, axis);
    }
    return call->error.bits ? (Axes){0} : resolved;
}

tn_value onnx_i64(int64_t value) { return op_integer(TN_I64, value); }

tn_value onnx_widen(tn_value x) { return op_convert(x, accumulator_dtype(shape_of(x)->dtype)); }

tn_value onnx_along_axis(tn_value vector, int axis, int rank) {
    if (tn_size(vector) == 1) return tn_reshape(vector, TN_DIMS());
    Axes dims = {1, {tn_size(vector)}};
    axes_extend(&dims, ints_ones((int)max_of(rank - 1 - axis, 0)));
    return tn_reshape(vector, axes_ints(&dims));
}

tn_value onnx_split_axis(tn_value x, int axis, int64_t count) {
    if (!value_peek(x)) return x;
    const Shape *shape = shape_of(x);
    if (axis >= shape->rank || count < 1 || shape->dims[axis] % count)
        return argument_error("axis %d of %s does not divide into %" PRId64 " parts", axis, SHAPE_TEXT(shape), count);
    Axes dims = axes_from((tn_ints){axis, shape->dims});
    axes_extend(&dims, TN_DIMS(count, shape->dims[axis] / count));
    axes_extend(&dims, (tn_ints){shape->rank - axis - 1, shape->dims + axis + 1});
    return tn_reshape(x, axes_ints(&dims));
}

tn_value onnx_merge_axes(tn_value x, int axis) { return tn_collapse(x, TN_AXES(axis, axis + 1)); }

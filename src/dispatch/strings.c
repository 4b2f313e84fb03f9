/* Strings, and TensorFlow's operations that make the names of checkpoints and slices from numbers. */
#include "dispatch/strings.h"

#include <inttypes.h>
#include <string.h>

#include "dispatch/operation.h"

enum { MOST_DIGITS = 20, MAX_WIDTH = 4096 };

static const Shape *byte_shape(const Object *object, int rank) {
    const Shape *shape = is_array(object) ? &((const Array *)object)->shape : NULL;
    return shape && shape->dtype == TN_U8 && shape->rank == rank && shape->dims[0] <= INT32_MAX ? shape : NULL;
}

int64_t string_capacity(const char *what, tn_value string) {
    const Object *object = value_object(string);
    if (!object) return -1;
    if (tn_kind_of(string) == TN_KIND_STATIC_TEXT) return (int64_t)strlen(tn_static_text_of(string));
    if (byte_shape(object, 1)) return byte_shape(object, 1)->dims[0];
    failure_record(TN_ERROR_ARGUMENT, "%s must be a static text or a vector of u8, not %s", what,
                   object_phrase(object).text);
    return -1;
}

int strings_count(const char *what, tn_value strings) {
    const Object *object = value_object(strings);
    if (!object) return -1;
    if (byte_shape(object, 2)) return (int)byte_shape(object, 2)->dims[0];
    if (tn_kind_of(strings) != TN_KIND_LIST)
        return failure_record(TN_ERROR_ARGUMENT, "%s must be a list of texts or a matrix of u8, not %s", what,
                              object_phrase(object).text),
               -1;
    for (int i = 0; i < tn_length(strings); i++)
        if (string_capacity(phrase_of("each of %s", what).text, tn_at(strings, i)) < 0) return -1;
    return tn_length(strings);
}

static const char *read_row(const char *what, tn_value bytes, int row) {
    const Tensor *tensor = (const Tensor *)value_object(value_take(value_concrete(what, bytes)));
    size_t length = tensor ? (size_t)tensor->shape.dims[tensor->shape.rank - 1] : 0;
    char *copy = tensor ? SCOPE_ARRAY(char, length + 1) : NULL;
    return copy && length ? memcpy(copy, (const char *)tensor->data + row * length, length) : copy;
}

const char *string_read(const char *what, tn_value string) {
    if (string_capacity(what, string) < 0) return NULL;
    return tn_kind_of(string) == TN_KIND_STATIC_TEXT ? tn_static_text_of(string) : read_row(what, string, 0);
}

const char **strings_read(const char *what, tn_value strings) {
    int count = strings_count(what, strings);
    const char **texts = count < 0 ? NULL : SCOPE_ARRAY(const char *, count);
    bool is_list = tn_kind_of(strings) == TN_KIND_LIST;
    for (int i = 0; texts && i < count; i++)
        if (!(texts[i] = is_list ? string_read(what, tn_at(strings, i)) : read_row(what, strings, i))) return NULL;
    return texts;
}

/* Frees the text, which fits the spec. */
static tn_value padded(Text *text, tn_value spec) {
    Tensor *tensor = text_ok(text) ? tensor_new(shape_of(spec)) : NULL;
    if (tensor) strncpy(tensor->data, text_string(text), shape_bytes(&tensor->shape));
    text_free(text);
    return value_take(tensor);
}

/* Gets the number and the fill. The width is what the spec has beyond room for any number. */
static tn_value print_now(tn_value inputs, tn_value spec) {
    const Tensor *number = (const Tensor *)value_object(tn_at(inputs, 0));
    const char *fill = number ? string_read("the fill", tn_at(inputs, 1)) : NULL;
    if (!fill) return value_failed();
    int width = (int)tn_size(spec) - MOST_DIGITS;
    Text text = {0};
    if (number->shape.dtype == TN_U64)
        text_printf(&text, *fill == '0' ? "%0*" PRIu64 : "%*" PRIu64, width, *(const uint64_t *)number->data);
    else text_printf(&text, *fill == '0' ? "%0*" PRId64 : "%*" PRId64, width, tensor_int(number, 0));
    return padded(&text, spec);
}

static tn_value as_string(const char *operation, tn_value number, int width, tn_value fill) {
    const Shape *shape = value_shape(operation, number);
    if (!shape) return value_failed();
    if (shape->rank || !dtype_is(shape->dtype, CLASS_INTEGER))
        return argument_error("%s: takes an integer scalar, not %s", operation, SHAPE_TEXT(shape));
    return bind_host_function("tenon.AsString", print_now, TN_LIST(number, fill),
                              tn_spec(TN_U8, TN_DIMS(MOST_DIGITS + width)));
}

static tn_value text_or_empty(const Call *call, const char *name) {
    tn_value text = call_attribute(call, name)->value;
    return text.bits ? text : tn_static_text("");
}

tn_value run_as_string(const Call *call) {
    tn_value fill = text_or_empty(call, "fill");
    const char *text = string_read("the fill", fill);
    if (!text) return value_failed();
    if (call_int(call, "width") > MAX_WIDTH || (*text && (text[1] || !strchr("0 ", *text))))
        return argument_error("AsString: the fill must be \"0\" or \" \", and the width at most %d", MAX_WIDTH);
    return as_string("AsString", call->inputs[0], (int)max_of(call_int(call, "width"), 0), fill);
}

/* Gets the separator and the list of the parts. */
static tn_value join_now(tn_value inputs, tn_value spec) {
    tn_value list = tn_at(inputs, 1);
    const char *separator = string_read("the separator", tn_at(inputs, 0));
    const char **parts = separator ? strings_read("the inputs", list) : NULL;
    if (!parts) return value_failed();
    Text text = {0};
    for (int i = 0; i < tn_length(list); i++) text_printf(&text, "%s%s", i ? separator : "", parts[i]);
    return padded(&text, spec);
}

static tn_value join(const char *what, tn_value parts, tn_value separator) {
    int64_t capacity = 0, between = string_capacity(what, separator);
    if (between < 0 || !value_object(parts)) return value_failed();
    for (int i = 0; i < tn_length(parts); i++) {
        int64_t own = string_capacity(what, tn_at(parts, i));
        if (own < 0) return value_failed();
        capacity += own + (i ? between : 0);
    }
    return bind_host_function("tenon.StringJoin", join_now, TN_LIST(separator, parts),
                              tn_spec(TN_U8, TN_DIMS(capacity)));
}

tn_value run_string_join(const Call *call) {
    return join("StringJoin: each input", tn_list(call->input_count, call->inputs), text_or_empty(call, "separator"));
}

tn_value run_sharded_filename(const Call *call) {
    tn_value numbers[2];
    for (int i = 0; i < 2; i++) numbers[i] = as_string("ShardedFilename", call->inputs[1 + i], 5, tn_static_text("0"));
    return join("ShardedFilename: the base name",
                TN_LIST(call->inputs[0], numbers[0], tn_static_text("of"), numbers[1]), tn_static_text("-"));
}

#include "array/apply.h"

#include <stdio.h>

#include "array/eager.h"

static bool refuse_operands(const Elementwise *function, const Shape *const *shapes, const char *problem,
                            const char *advice) {
    char list[MAX_ELEMENTWISE_OPERANDS * (sizeof(Phrase) + sizeof " and ")] = "";
    for (int i = 0, length = 0; i < function->count; i++)
        length +=
            snprintf(list + length, sizeof list - (size_t)length, "%s%s", i ? " and " : "", SHAPE_TEXT(shapes[i]));
    return fail_argument("%s: %s %s; %s", function->name, problem, list, advice);
}

static const char *advice_on_types(int classes) {
    if (!(classes & CLASS_FLOAT)) return classes & CLASS_BOOL ? "it takes integers or bools" : "it takes integers";
    return classes & CLASS_COMPLEX ? "it takes numbers, so use tn_convert first" : "it takes real numbers";
}

static bool find_common_shape(const Elementwise *function, const Shape *const *shapes, Type *type, Axes *dims) {
    dims->count = 0;
    *type = type_of(shapes[function->count - 1]);
    for (int i = 0; i < function->count; i++) {
        if (i || !function->has_condition) *type = type_join(*type, type_of(shapes[i]));
        if (!dims_join(dims, shape_dims(shapes[i])))
            return refuse_operands(function, shapes, "cannot broadcast",
                                   "counted from the last axis, sizes must be equal or 1");
    }
    if (!(function->classes & CLASS_BITS)) *type = type_inexact(*type);
    if (function->strong || dims->count) *type = type_strong(*type);
    return dtype_is(type->dtype, function->classes) ||
           refuse_operands(function, shapes, "is not defined for", advice_on_types(function->classes));
}

static tn_value apply_promoted(const Elementwise *function, const tn_value *operands, const Shape *const *shapes) {
    Type type;
    Axes dims;
    if (!find_common_shape(function, shapes, &type, &dims)) return value_failed();
    tn_scope scope = tn_open();
    tn_value promoted[MAX_ELEMENTWISE_OPERANDS];
    for (int i = 0; i < function->count; i++)
        promoted[i] = i || !function->has_condition ? convert_to(operands[i], type) : operands[i];
    return tn_close_with(scope, function->op ? bind_broadcast(function->op, function->count, promoted, axes_ints(&dims))
                                             : function->formula(promoted, function->data));
}

static tn_value apply_to_leaves(const tn_value *leaves, void *function) { return elementwise_apply(function, leaves); }

/* Inside a group a static member is left alone. As an operand beside a tensor it would be ignored, which hides a
 * mistake. */
static tn_value apply_to_groups(const Elementwise *function, const tn_value *operands) {
    const Object *tensor = NULL, *fixed = NULL;
    for (int i = 0; i < function->count; i++) {
        tn_kind kind = tn_kind_of(operands[i]);
        if (kind == TN_KIND_TENSOR) tensor = value_peek(operands[i]);
        if (kind == TN_KIND_STATIC_INT || kind == TN_KIND_STATIC_TEXT) fixed = value_peek(operands[i]);
    }
    if (tensor && fixed)
        return argument_error("%s: cannot combine %s with %s; use tn_int or tn_scalar for a number", function->name,
                              object_phrase(tensor).text, object_phrase(fixed).text);
    return tree_map(function->name, function->count, operands, apply_to_leaves, (void *)function);
}

tn_value elementwise_apply(const Elementwise *function, const tn_value *operands) {
    const Shape *shapes[MAX_ELEMENTWISE_OPERANDS];
    const Tensor *tensors[MAX_ELEMENTWISE_OPERANDS];
    bool alike = function->op != NULL;
    int i = 0;
    do {
        const Array *array = (const Array *)value_peek(operands[i]);
        if (!array || !is_array(&array->object)) return apply_to_groups(function, operands);
        if (array->object.kind != OBJECT_TENSOR && !array_check_usable(function->name, array)) return value_failed();
        shapes[i] = &array->shape;
        tensors[i] = (const Tensor *)array;
        alike = alike && !shapes[i]->weak && (!i || shape_equal(shapes[0], shapes[i]));
    } while (++i < function->count);
    if (alike && dtype_is(shapes[0]->dtype, function->classes))
        return bind_alike(function->op, function->count, operands, tensors);
    return apply_promoted(function, operands, shapes);
}

/* Arrays whose elements come in turn from a few others, as in a stack along the last axis. Loops would store each
 * part's lanes one at a time, so each group of neighbours is put together in an integer, and whole vectors of those
 * stored. */
#include "compile/graph/lower.h"

enum { MAX_GROUP_BYTES = 8, MIN_GROUPS = 1024 };

static bool fits_integers(const Shape *result, int64_t group) {
    const DtypeInfo *type = &dtypes[result->dtype];
    return dtype_is(result->dtype, CLASS_REAL) && type->bits == 8 * type->bytes && group > 1 &&
           !(group & (group - 1)) && group <= MAX_GROUP_BYTES / type->bytes &&
           shape_count(result) >= group * MIN_GROUPS && result->rank < TN_MAX_RANK;
}

tn_value interleave_parts(const Shape *result, int count, const tn_value *parts, int64_t step) {
    int bytes = dtypes[result->dtype].bytes;
    tn_dtype wide = dtype_of_class(CLASS_UNSIGNED, count * bytes);
    tn_value groups = {0};
    for (int i = 0; i < count; i++) {
        tn_value bits = op_convert(op_bitcast(parts[i * step], dtype_of_class(CLASS_UNSIGNED, bytes)), wide);
        groups =
            i ? op_binary(PRIM_OR, groups, op_binary(PRIM_SHIFT_LEFT, bits, op_full_like(bits, 8 * bytes * i))) : bits;
    }
    return op_reshape(op_bitcast(groups, result->dtype), shape_dims(result));
}

static bool is_innermost(const Shape *shape, int axis) {
    return ints_product((tn_ints){shape->rank - axis - 1, shape->dims + axis + 1}) == 1;
}

tn_value lower_stack(const Node *node, const tn_value *operands) {
    const Shape *result = &node->results->shape;
    int axis = (int)node->op.axis;
    bool is_stack = is_innermost(result, axis) && fits_integers(result, node->operand_count);
    for (int i = 0; is_stack && i < node->operand_count; i++) is_stack = node->operands[i]->shape.dims[axis] == 1;
    return is_stack ? interleave_parts(result, node->operand_count, operands, 1) : (tn_value){0};
}

tn_value lower_repeat(const Node *node, const tn_value *operands) {
    const Var *repeated = value_var(operands[0]);
    const Node *broadcast = repeated ? var_made_by(repeated, PRIM_BROADCAST) : NULL;
    const Shape *result = &node->results->shape;
    if (!broadcast || !result->rank || !repeated->shape.rank || shape_count(&broadcast->operands[0]->shape) == 1)
        return (tn_value){0};
    int last = repeated->shape.rank - 1, source = ints_find(broadcast->op.broadcast.axes, last);
    int64_t copies = repeated->shape.dims[last];
    if ((source >= 0 && broadcast->operands[0]->shape.dims[source] > 1) || result->dims[result->rank - 1] <= copies ||
        last + 1 == TN_MAX_RANK || !fits_integers(result, copies))
        return (tn_value){0};
    tn_value once = op_slice_axis(operands[0], last, 0, 1);
    return interleave_parts(result, (int)copies, &once, 0);
}

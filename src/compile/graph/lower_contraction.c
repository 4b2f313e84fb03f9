/* Leaves dots and convolutions with one element type, and convolutions with no padding or input dilation. */
#include "compile/graph/lower.h"
#include "ir/contraction.h"

static tn_dtype accumulation_type(tn_dtype operand, tn_dtype result) {
    if (!dtype_is(operand, CLASS_INEXACT) && !dtype_is(result, CLASS_INEXACT))
        return dtypes[operand].bytes > dtypes[result].bytes ? operand : result;
    bool is_complex = dtype_is(operand, CLASS_COMPLEX) || dtype_is(result, CLASS_COMPLEX);
    bool is_double = dtypes[operand].real == TN_F64 || dtypes[result].real == TN_F64;
    return is_complex ? (is_double ? TN_C128 : TN_C64) : is_double ? TN_F64 : TN_F32;
}

static tn_value convolve(Op op, tn_value input, tn_value kernel) {
    InputPadding padding;
    if (convolution_padding(&op, &padding))
        input = op_pad(input, op_integer(op.dtype, 0), axes_ints(&padding.low), axes_ints(&padding.high),
                       axes_ints(&padding.interior));
    struct Convolution *convolution = &op.convolution;
    convolution->low = convolution->high = ints_zeros(convolution->strides.count);
    convolution->input_dilation = ints_ones(convolution->strides.count);
    return BIND(&op, input, kernel);
}

tn_value lower_contraction(const Node *node, const tn_value *operands) {
    const Shape *result = &node->results->shape;
    if (!shape_count(&node->operands[1]->shape) || !shape_count(&node->operands[0]->shape)) return op_full(result, 0);
    Op op = node->op;
    op.dtype = accumulation_type(node->operands[0]->shape.dtype, result->dtype);
    tn_value lhs = op_convert(operands[0], op.dtype), rhs = op_convert(operands[1], op.dtype);
    return op_convert(op.prim == PRIM_DOT ? BIND(&op, lhs, rhs) : convolve(op, lhs, rhs), result->dtype);
}

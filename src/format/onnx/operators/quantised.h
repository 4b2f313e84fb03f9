/* A product or a convolution of two dequantised tensors, computed on their codes. Both give a handle of all zeros
 * where the inputs are anything else, or the scales do not factor out of the sums. */
#ifndef TENON_FORMAT_ONNX_OPERATORS_QUANTISED_H
#define TENON_FORMAT_ONNX_OPERATORS_QUANTISED_H

#include "format/onnx/call.h"

tn_value onnx_multiply_codes(Call *call, bool is_right_transposed);
tn_value onnx_convolve_codes(Call *call);

#endif

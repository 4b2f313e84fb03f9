/* Weights of a few bits each, quantised by blocks along the last axis, and products with them.
 *
 * A quantised tensor is a plain group of tensors, so it can be saved, passed to a compiled function, or cut and joined
 * along its leading axes with tn_map_leaves. For weights [..., columns] it has:
 *
 *     "codes"   i8[..., blocks, n], or u8[..., blocks, n / 2] with a block's first half in the low four bits
 *     "scales"  floats [..., blocks]
 *
 * and a weight is its code times its block's scale, where a 4-bit code counts from -8. GGUF's other types add members
 * that docs/quantization.md describes. */
#ifndef TENON_QUANTIZE_H
#define TENON_QUANTIZE_H

#include <tenon/base.h>

/* Rounds floats to 8 or 4 bits, with an f16 scale for each `block` neighbours along the last axis. With blocks of 32
 * these are GGUF's Q8_0 and Q4_0, bit for bit. A block with a NaN, or too large for its scale, comes back as NaNs and
 * infinities. */
TN_API tn_value tn_quantize(tn_value weights, int bits, int64_t block);
/* The weights of a quantised tensor, as floats of this type. A plain tensor is only converted. */
TN_API tn_value tn_dequantize(tn_value weights, tn_dtype dtype);

/* x @ weights^T, for floats x [..., inputs] and weights [outputs, inputs] that are quantised or plain. It is computed
 * in at least f32, and has the type of x. Compiled, it widens the weights as it reads them. */
TN_API tn_value tn_quantized_matmul(tn_value x, tn_value weights);

/* Set `size` to sizeof(tn_quantized_matmul_options). */
typedef struct tn_quantized_matmul_options {
    size_t size;
    /* Rounds both operands to 16-bit integers, in steps of 1/32767 of a row's length, and sums their products exactly.
     * That is faster for many rows of x. Derivatives are those of the product without it. */
    bool fixed_point;
} tn_quantized_matmul_options;

/* tn_quantized_matmul, with options. */
TN_API tn_value tn_quantized_matmul_with(tn_value x, tn_value weights, const tn_quantized_matmul_options *options);

#endif

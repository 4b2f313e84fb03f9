/* Layers, activations, losses and initialisers. Layers are plain functions of their parameters. Pass tn_none() for a
 * bias or a scale that a layer does not have. In every options struct, set `size` to its sizeof; a field left at zero
 * has its default. */
#ifndef TENON_NN_H
#define TENON_NN_H

#include <tenon/base.h>

/* ---- Activations. All but the softmaxes apply to groups too. ---- */

/* max(x, 0). Its gradient at 0 is 0. */
TN_API tn_value tn_relu(tn_value x);
/* x where it is not negative, else x * slope. */
TN_API tn_value tn_leaky_relu(tn_value x, double slope);
/* x where it is positive, else e^x - 1. */
TN_API tn_value tn_elu(tn_value x);
/* x times the normal distribution function of x: exactly, and by the tanh approximation that GPT-2 uses. */
TN_API tn_value tn_gelu(tn_value x);
TN_API tn_value tn_gelu_tanh(tn_value x);
/* tn_logistic, under the name that networks know it by. */
TN_API tn_value tn_sigmoid(tn_value x);
/* x * sigmoid(x), also called swish. */
TN_API tn_value tn_silu(tn_value x);
/* ln(1 + e^x) and ln(logistic(x)), without overflow. */
TN_API tn_value tn_softplus(tn_value x);
TN_API tn_value tn_log_sigmoid(tn_value x);
/* e^x / sum(e^x) along an axis, and its logarithm, without overflow. Logits of infinity share all the weight. Where
 * all are minus infinity, every weight is 0. */
TN_API tn_value tn_softmax(tn_value x, int axis);
TN_API tn_value tn_log_softmax(tn_value x, int axis);

/* ---- Layers ---- */

/* x @ weight + bias, for x [..., inputs] and weight [inputs, outputs]. */
TN_API tn_value tn_dense(tn_value x, tn_value weight, tn_value bias);
/* The rows of `table` that the integer `ids` name. */
TN_API tn_value tn_embedding(tn_value ids, tn_value table);
/* Zeroes each element with probability `rate`, and scales the rest to keep the mean. Use a rate of 0 to evaluate; the
 * key may then be tn_none(). */
TN_API tn_value tn_dropout(tn_value key, tn_value x, double rate);

/* How a convolution or a pooling window moves. Each list has one entry for each spatial axis, or one for all. */
typedef struct tn_layer_options {
    size_t size;
    bool channels_first; /* x is [batch, channels, spatial...], not [batch, spatial..., channels] */
    bool same_padding;   /* pads so that each size becomes size / stride, rounded up */
    tn_ints padding;     /* or pads both ends by this much; none */
    tn_ints strides;     /* 1 for a convolution, and the window's size for pooling */
    tn_ints dilation;    /* the distance between a window's elements; 1 */
    int64_t groups;      /* a convolution splits the channels into so many independent groups; 1 */
} tn_layer_options;

/* Convolution over any number of spatial axes. The kernel is [spatial..., inputs / groups, outputs], or with
 * channels_first [outputs, inputs / groups, spatial...]. The bias is [outputs]. */
TN_API tn_value tn_conv(tn_value x, tn_value kernel, tn_value bias);
TN_API tn_value tn_conv_with(tn_value x, tn_value kernel, tn_value bias, const tn_layer_options *options);
/* The transpose of the convolution with this kernel and these options, which maps its outputs back to its inputs, plus
 * a bias for each of those. Each spatial size becomes (size - 1) * stride + the dilated kernel's size - 2 * padding, or
 * with same_padding size * stride. */
TN_API tn_value tn_conv_transpose(tn_value x, tn_value kernel, tn_value bias);
TN_API tn_value tn_conv_transpose_with(tn_value x, tn_value kernel, tn_value bias, const tn_layer_options *options);
/* The maximum and the mean of each window. Padding counts in neither, and a window of padding alone is refused. */
TN_API tn_value tn_max_pool(tn_value x, tn_ints window);
TN_API tn_value tn_max_pool_with(tn_value x, tn_ints window, const tn_layer_options *options);
TN_API tn_value tn_avg_pool(tn_value x, tn_ints window);
TN_API tn_value tn_avg_pool_with(tn_value x, tn_ints window, const tn_layer_options *options);

/* (x - mean) / sqrt(variance + epsilon) * scale + bias, over the last axis. */
TN_API tn_value tn_layer_norm(tn_value x, tn_value scale, tn_value bias, double epsilon);
/* x / sqrt(mean(x^2) + epsilon) * scale, over the last axis. */
TN_API tn_value tn_rms_norm(tn_value x, tn_value scale, double epsilon);
/* Like tn_layer_norm for x [batch, spatial..., channels], over the spatial axes and each of so many groups of
 * neighbouring channels. */
TN_API tn_value tn_group_norm(tn_value x, tn_value scale, tn_value bias, int64_t groups, double epsilon);

typedef struct tn_batch_norm_options {
    size_t size;
    bool channels_first; /* the channels are axis 1, not the last */
    double momentum;     /* the share of the running statistics that a step keeps; 0.9, or none if negative */
    double epsilon;      /* 1e-5 */
} tn_batch_norm_options;

/* The first running statistics of a batch normalisation: {"mean", "variance"}. For 16-bit floats they are f32. */
TN_API tn_value tn_batch_norm_init(tn_dtype dtype, int64_t channels);
/* Normalises each channel, by the batch's own statistics if `training` and else by the running ones. Gives the list
 * (result, new running statistics). An empty batch leaves them as they are. */
TN_API tn_value tn_batch_norm(tn_value x, tn_value scale, tn_value bias, tn_value statistics, bool training);
TN_API tn_value tn_batch_norm_with(tn_value x, tn_value scale, tn_value bias, tn_value statistics, bool training,
                                   const tn_batch_norm_options *options);

typedef struct tn_attention_options {
    size_t size;
    bool causal;  /* no query sees a later key; the last query lines up with the last key */
    double scale; /* of the scores; 1 / sqrt(depth) */
    /* Broadcasts to [..., queries, keys]: bools that are true where a query may look, or floats to add. */
    tn_value mask;
} tn_attention_options;

/* softmax(query @ key^T * scale) @ value, for query [..., queries, depth], key [..., keys, depth] and value
 * [..., keys, outputs]. The leading axes, such as batch and heads, broadcast. For grouped queries, the heads (axis -3)
 * of the query may be a multiple of the others': neighbouring heads then share their keys and values.
 *
 * Keys and values that are hidden from a query, by false, minus infinity or `causal`, never affect its result, even as
 * NaNs. A query that sees no key gives zeros. With a mask and fewer queries than keys, as with a cache, the cost
 * follows the range of keys that the mask shows. */
TN_API tn_value tn_attention(tn_value query, tn_value key, tn_value value);
TN_API tn_value tn_attention_with(tn_value query, tn_value key, tn_value value, const tn_attention_options *options);

typedef struct tn_rotary_options {
    size_t size;
    double base;          /* pair i of n turns by position * base^(-i / n); 10,000 */
    bool interleaved;     /* a pair is two neighbours, as in GGUF files, and not one feature of each half */
    int64_t rotated;      /* how many of the first features turn; all */
    tn_value frequencies; /* a vector with each pair's angle for one position, in place of `base` */
} tn_rotary_options;

/* Rotary position embedding: turns pairs of the features on the last axis of x, by angles that grow with `positions`,
 * which broadcast to its other axes. */
TN_API tn_value tn_rotary_embedding(tn_value x, tn_value positions);
TN_API tn_value tn_rotary_embedding_with(tn_value x, tn_value positions, const tn_rotary_options *options);

/* ---- Losses. They give one loss for each example; take tn_mean of them. ---- */

/* The cross-entropy of softmax(logits) over the last axis. Labels are class numbers, without that axis, or
 * probabilities, with it. A class number out of range, such as -1, has a loss of 0. */
TN_API tn_value tn_cross_entropy(tn_value logits, tn_value labels);
/* The cross-entropy of logistic(logits) with labels from 0 to 1, element by element. */
TN_API tn_value tn_binary_cross_entropy(tn_value logits, tn_value labels);
/* Half the squared difference up to a difference of `delta`, and a straight line beyond, element by element. */
TN_API tn_value tn_huber_loss(tn_value predictions, tn_value targets, double delta);

/* ---- Initialisers, for weights [..., inputs, outputs]. Leading axes count toward both fans. ---- */

/* Truncated normal weights with variance 2 / inputs, which suits relu, and 1 / inputs. */
TN_API tn_value tn_he_normal(tn_value key, tn_dtype dtype, tn_ints dims);
TN_API tn_value tn_lecun_normal(tn_value key, tn_dtype dtype, tn_ints dims);
/* Uniform weights with variance 2 / (inputs + outputs). */
TN_API tn_value tn_glorot_uniform(tn_value key, tn_dtype dtype, tn_ints dims);

#endif

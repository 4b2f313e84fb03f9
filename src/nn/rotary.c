/* Rotary position embeddings. */
#include <math.h>
#include <tenon/nn.h>

#include "array/compose.h"

static tn_value default_frequencies(int64_t pairs, double base, tn_dtype dtype) {
    double *frequencies = SCOPE_ARRAY(double, pairs);
    for (int64_t i = 0; frequencies && i < pairs; i++) frequencies[i] = pow(base, -(double)i / (double)pairs);
    return frequencies ? op_convert(tn_constant(TN_F64, TN_DIMS(pairs), frequencies), dtype) : value_failed();
}

static tn_value frequencies_for(tn_value x, const tn_rotary_options *options) {
    tn_dtype dtype = working_dtype(tn_dtype_of(x));
    int64_t depth = tn_dim(x, -1), rotated = options->rotated ? options->rotated : depth;
    if (rotated < 0 || rotated > depth || rotated % 2)
        return argument_error("cannot rotate %" PRId64 " features of %s in pairs", rotated, SHAPE_TEXT(shape_of(x)));
    if (!options->frequencies.bits || tn_kind_of(options->frequencies) == TN_KIND_NONE)
        return options->base >= 0 ? default_frequencies(rotated / 2, options->base > 0 ? options->base : 1e4, dtype)
                                  : argument_error("the base must be positive");
    const Shape *given = value_shape("the frequencies", options->frequencies);
    if (!given) return value_failed();
    if (given->rank != 1 || given->dims[0] != rotated / 2)
        return argument_error("the frequencies are %s, but there are %" PRId64 " pairs", SHAPE_TEXT(given),
                              rotated / 2);
    return op_convert(options->frequencies, dtype);
}

/* A pair (a, b) becomes (a, b) cos + (b, a) (-sin, sin), with the pairs along an axis of their own. */
static tn_value rotate(tn_value x, tn_value angles, bool interleaved) {
    if (!value_peek(x)) return x;
    int64_t pairs = tn_dim(angles, -1);
    int axis = interleaved ? -1 : -2, last = tn_rank(x) - 1;
    Axes dims = dims_inserting(tn_dims_of(x), last, interleaved ? pairs : 2);
    dims.at[last + 1] = interleaved ? 2 : pairs;
    tn_value paired = tn_reshape(x, axes_ints(&dims)), sines = tn_sin(angles), cosines = tn_cos(angles);
    tn_value turned = tn_add(tn_mul(paired, tn_stack(TN_LIST(cosines, cosines), axis)),
                             tn_mul(tn_flip(paired, TN_AXES(axis)), tn_stack(TN_LIST(tn_neg(sines), sines), axis)));
    return tn_reshape(turned, tn_dims_of(x));
}

static bool broadcasts_to_rows(const Shape *positions, const Shape *x) {
    bool fits = positions->rank < x->rank;
    for (int i = 1; fits && i <= positions->rank; i++)
        fits = positions->dims[positions->rank - i] == 1 ||
               positions->dims[positions->rank - i] == x->dims[x->rank - 1 - i];
    return fits || fail_argument("the positions, %s, must broadcast to all axes of %s but the last",
                                 SHAPE_TEXT(positions), SHAPE_TEXT(x));
}

static tn_value rotary_embedding(tn_value x, tn_value positions, const tn_rotary_options *given) {
    const Shape *shape = shape_of(x), *places = value_shape("the positions", positions);
    tn_rotary_options options;
    if (!places || !options_read("options", &options, sizeof options, given) ||
        !class_check("the input", shape, CLASS_FLOAT, "floats") ||
        !class_check("the positions", places, CLASS_REAL, "real numbers") || !broadcasts_to_rows(places, shape))
        return value_failed();
    tn_dtype dtype = working_dtype(shape->dtype);
    tn_value angles = tn_mul(tn_expand_dims(op_convert(positions, dtype), -1), frequencies_for(x, &options));
    if (!value_peek(angles)) return angles;
    int last = shape->rank - 1;
    int64_t rotated = 2 * tn_dim(angles, -1), depth = shape->dims[last];
    tn_value first = rotate(op_convert(op_slice_axis(x, last, 0, rotated), dtype), angles, options.interleaved);
    tn_value parts[] = {op_convert(first, shape->dtype), op_slice_axis(x, last, rotated, depth)};
    return rotated == depth ? parts[0] : op_concatenate(2, parts, last);
}

tn_value tn_rotary_embedding(tn_value x, tn_value positions) {
    return COMPOSE(rotary_embedding(x, positions, NULL), &x);
}

tn_value tn_rotary_embedding_with(tn_value x, tn_value positions, const tn_rotary_options *options) {
    return COMPOSE(rotary_embedding(x, positions, options), &x);
}

/* First values for weights, scaled so that signals keep their variance from layer to layer. */
#include <math.h>
#include <tenon/nn.h>
#include <tenon/random.h>

#include "array/compose.h"

typedef struct {
    double inputs, outputs;
} Fans;

static bool count_fans(tn_dtype dtype, tn_ints dims, Fans *fans) {
    if (!result_check(dtype, dims, CLASS_FLOAT, "floats")) return false;
    if (dims.count < 2) return fail_argument("the sizes %s must end with the inputs and the outputs", INTS_TEXT(dims));
    double window = (double)ints_product((tn_ints){dims.count - 2, dims.at});
    *fans = (Fans){window * (double)dims.at[dims.count - 2], window * (double)dims.at[dims.count - 1]};
    return true;
}

static tn_value normal_by_inputs(tn_value key, tn_dtype dtype, tn_ints dims, double gain) {
    const double truncated_deviation = 0.87962566103423978; /* of a standard normal that is cut at -2 and 2 */
    Fans fans;
    if (!count_fans(dtype, dims, &fans)) return value_failed();
    tn_value drawn = tn_random_truncated_normal(key, dtype, dims, -2, 2);
    return tn_mul(drawn, tn_scalar(sqrt(gain / fans.inputs) / truncated_deviation));
}

tn_value tn_he_normal(tn_value key, tn_dtype dtype, tn_ints dims) {
    return COMPOSE(normal_by_inputs(key, dtype, dims, 2), &key);
}

tn_value tn_lecun_normal(tn_value key, tn_dtype dtype, tn_ints dims) {
    return COMPOSE(normal_by_inputs(key, dtype, dims, 1), &key);
}

static tn_value glorot_uniform(tn_value key, tn_dtype dtype, tn_ints dims) {
    Fans fans;
    if (!count_fans(dtype, dims, &fans)) return value_failed();
    return tn_mul(tn_random_uniform(key, dtype, dims, -1, 1), tn_scalar(sqrt(6 / (fans.inputs + fans.outputs))));
}

tn_value tn_glorot_uniform(tn_value key, tn_dtype dtype, tn_ints dims) {
    return COMPOSE(glorot_uniform(key, dtype, dims), &key);
}

/* Dense layers, embeddings and dropout. */
#include <tenon/nn.h>
#include <tenon/random.h>

#include "nn/parameters.h"
#include "nn/range.h"

tn_value apply_per_channel(tn_value (*operation)(tn_value, tn_value), tn_value x, const char *what, tn_value parameter,
                           int axis) {
    if (!value_peek(x) || tn_kind_of(parameter) == TN_KIND_NONE) return x;
    const Shape *shape = value_shape(what, parameter);
    if (!shape || !axis_resolve(shape_of(x), &axis)) return value_failed();
    if (shape->rank != 1 || shape->dims[0] != tn_dim(x, axis))
        return argument_error("%s is %s, but must be a vector with an entry for each of the %" PRId64 " channels of %s",
                              what, SHAPE_TEXT(shape), tn_dim(x, axis), SHAPE_TEXT(shape_of(x)));
    Axes dims = dims_inserting(ints_ones(tn_rank(x) - 1 - axis), 0, shape->dims[0]);
    return operation(x, op_keep_weak(op_reshape(parameter, axes_ints(&dims)), parameter));
}

static tn_value dense(tn_value x, tn_value weight, tn_value bias) {
    if (tn_rank(weight) != 2)
        return argument_error("the weight must be [inputs, outputs], not %s", SHAPE_TEXT(shape_of(weight)));
    return apply_per_channel(tn_add, tn_matmul(x, weight), "the bias", bias, -1);
}

tn_value tn_dense(tn_value x, tn_value weight, tn_value bias) {
    return value_object(x) && value_object(bias) ? COMPOSE(dense(x, weight, bias), &x, &weight) : value_failed();
}

static tn_value embedding(tn_value ids, tn_value table) {
    if (!class_check("the ids, which come before the table,", shape_of(ids), CLASS_INTEGER, "integers"))
        return value_failed();
    return tn_take(table, ids, 0);
}

tn_value tn_embedding(tn_value ids, tn_value table) {
    return value_array(__func__, ids) ? COMPOSE(embedding(ids, table), &table) : value_failed();
}

static tn_value dropout(tn_value key, tn_value x, double rate) {
    if (!(rate >= 0 && rate <= 1)) return argument_error("the rate must be from 0 to 1");
    if (rate == 0) return x;
    tn_value kept = tn_random_bernoulli(key, tn_dims_of(x), tn_scalar(1 - rate));
    tn_value scaled = tn_mul(widen_half(x), tn_scalar(rate < 1 ? 1 / (1 - rate) : 0));
    return tn_where(kept, op_convert(scaled, inexact_dtype(tn_dtype_of(x))), tn_int(0));
}

tn_value tn_dropout(tn_value key, tn_value x, double rate) {
    if (rate == 0 && tn_kind_of(key) == TN_KIND_NONE) return COMPOSE(x, &x);
    return COMPOSE(dropout(key, x, rate), &key, &x);
}

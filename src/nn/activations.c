/* Activations. */
#include <math.h>
#include <tenon/nn.h>

#include "array/apply.h"
#include "array/compose.h"

/* Not max(x, 0), whose gradient at 0 is a half. NaN passes through. */
FORMULA(relu, tn_where(tn_le(x[0], tn_int(0)), tn_int(0), x[0]))
tn_value tn_relu(tn_value x) { return APPLY_FORMULA(relu, CLASS_REAL, NULL, x); }

FORMULA(leaky_relu, tn_where(tn_lt(x[0], tn_int(0)), tn_mul(x[0], tn_scalar(*(const double *)data)), x[0]))
tn_value tn_leaky_relu(tn_value x, double slope) { return APPLY_FORMULA(leaky_relu, CLASS_FLOAT, &slope, x); }

static tn_value elu(const tn_value *x, const void *data) {
    (void)data;
    /* The unused side must stay finite, or its gradient would be NaN. */
    tn_value positive = tn_gt(x[0], tn_int(0));
    return tn_where(positive, x[0], tn_expm1(tn_where(positive, tn_int(0), x[0])));
}

tn_value tn_elu(tn_value x) { return APPLY_FORMULA(elu, CLASS_FLOAT, NULL, x); }

FORMULA(gelu, tn_mul(tn_mul(x[0], tn_scalar(0.5)), tn_erfc(tn_mul(x[0], tn_scalar(-M_SQRT1_2)))))
tn_value tn_gelu(tn_value x) { return APPLY_FORMULA(gelu, CLASS_FLOAT, NULL, x); }

/* (1 + tanh(u)) / 2 is logistic(2 u), which is cheaper and keeps its precision for negative u. */
static tn_value gelu_tanh(const tn_value *x, const void *data) {
    (void)data;
    double slope = 2 * sqrt(2 / M_PI);
    tn_value factor = tn_add(tn_mul(tn_square(x[0]), tn_scalar(slope * 0.044715)), tn_scalar(slope));
    return tn_mul(x[0], tn_logistic(tn_mul(x[0], factor)));
}

tn_value tn_gelu_tanh(tn_value x) { return APPLY_FORMULA(gelu_tanh, CLASS_FLOAT, NULL, x); }

FORMULA(sigmoid, tn_logistic(x[0]))
tn_value tn_sigmoid(tn_value x) { return APPLY_FORMULA(sigmoid, CLASS_FLOAT, NULL, x); }

FORMULA(silu, tn_mul(x[0], tn_logistic(x[0])))
tn_value tn_silu(tn_value x) { return APPLY_FORMULA(silu, CLASS_FLOAT, NULL, x); }

FORMULA(softplus, tn_logaddexp(x[0], tn_int(0)))
tn_value tn_softplus(tn_value x) { return APPLY_FORMULA(softplus, CLASS_FLOAT, NULL, x); }

FORMULA(log_sigmoid, tn_neg(tn_softplus(tn_neg(x[0]))))
tn_value tn_log_sigmoid(tn_value x) { return APPLY_FORMULA(log_sigmoid, CLASS_FLOAT, NULL, x); }

static tn_value softmax(tn_value x, int axis, bool logarithm) {
    const Shape *shape = shape_of(x);
    if (!axis_resolve(shape, &axis) || !class_check("the logits", shape, CLASS_BOOL | CLASS_REAL, "real"))
        return value_failed();
    x = op_convert(x, working_dtype(shape->dtype));
    tn_value shifted = tn_sub(x, reduce_keeping(PRIM_MAX, op_unary(PRIM_STOP_GRADIENT, x), TN_AXES(axis)));
    tn_value weights = tn_exp(shifted), total = reduce_keeping(PRIM_ADD, weights, TN_AXES(axis));
    tn_release(logarithm ? weights : shifted); /* the result can then reuse its memory, which is still in the cache */
    return op_convert(logarithm ? tn_sub(shifted, tn_log(total)) : tn_div(weights, total), inexact_dtype(shape->dtype));
}

tn_value tn_softmax(tn_value x, int axis) { return COMPOSE(softmax(x, axis, false), &x); }
tn_value tn_log_softmax(tn_value x, int axis) { return COMPOSE(softmax(x, axis, true), &x); }

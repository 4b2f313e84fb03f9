/* Losses, one for each example. */
#include <tenon/nn.h>

#include "array/apply.h"
#include "array/compose.h"

static tn_value cross_entropy(tn_value logits, tn_value labels) {
    const Shape *scores = shape_of(logits), *truth = shape_of(labels);
    bool is_numbered = dtype_is(truth->dtype, CLASS_INTEGER);
    if (!scores->rank || !ints_equal(shape_dims(truth), (tn_ints){scores->rank - is_numbered, scores->dims}))
        return argument_error("the labels %s do not fit the logits %s: class numbers are integers with every size but "
                              "the last, and probabilities are floats with them all",
                              SHAPE_TEXT(truth), SHAPE_TEXT(scores));
    tn_value surprise = tn_neg(tn_log_softmax(logits, -1));
    /* Selecting spares a masked logit, of minus infinity, from being multiplied by 0. */
    if (is_numbered)
        return tn_sum(tn_where(tn_one_hot(TN_BOOL, labels, tn_dim(logits, -1)), surprise, tn_int(0)), TN_AXES(-1));
    tn_value counts = tn_or(tn_convert(labels, TN_BOOL), tn_is_finite(surprise));
    return tn_sum(tn_mul(labels, tn_where(counts, surprise, tn_int(0))), TN_AXES(-1));
}

tn_value tn_cross_entropy(tn_value logits, tn_value labels) {
    return COMPOSE(cross_entropy(logits, labels), &logits, &labels);
}

FORMULA(binary_cross_entropy,
        tn_add(tn_mul(x[1], tn_softplus(tn_neg(x[0]))), tn_mul(tn_sub(tn_int(1), x[1]), tn_softplus(x[0]))))
tn_value tn_binary_cross_entropy(tn_value logits, tn_value labels) {
    return APPLY_FORMULA(binary_cross_entropy, CLASS_FLOAT, NULL, logits, labels);
}

static tn_value huber(const tn_value *x, const void *data) {
    double delta = *(const double *)data;
    tn_value error = tn_sub(x[0], x[1]), size = tn_abs(error);
    return tn_where(tn_le(size, tn_scalar(delta)), tn_mul(tn_square(error), tn_scalar(0.5)),
                    tn_mul(tn_sub(size, tn_scalar(delta / 2)), tn_scalar(delta)));
}

tn_value tn_huber_loss(tn_value predictions, tn_value targets, double delta) {
    return APPLY_FORMULA(huber, CLASS_FLOAT, &delta, predictions, targets);
}

/* Checks the table of the same name against JAX and Optax. */
#include <tenon/tenon.h>

enum { STEPS = 3 };

static tn_value sgd_steps(tn_value params, tn_value factor, const tn_sgd_options *options) {
    tn_value pair = TN_LIST(params, tn_sgd_init(params));
    for (int step = 0; step < STEPS; step++)
        pair = tn_sgd_with(tn_at(pair, 0), tn_mul(tn_at(pair, 0), factor), tn_at(pair, 1), tn_scalar(0.1), options);
    return tn_at(pair, 0);
}

static tn_value adamw_steps(tn_value params, tn_value factor, const tn_adamw_options *options) {
    tn_value pair = TN_LIST(params, tn_adamw_init(params));
    for (int step = 0; step < STEPS; step++)
        pair = tn_adamw_with(tn_at(pair, 0), tn_mul(tn_at(pair, 0), factor), tn_at(pair, 1), tn_scalar(0.1), options);
    return tn_at(pair, 0);
}

#define CASES "nn/nn.def"
#include "support/cases_main.h"

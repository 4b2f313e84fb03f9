/* A whole short program, for startup.py to time: traces and compiles a step of logistic regression, takes a thousand
 * steps, saves the weights to the path in its argument, and prints which points it puts in the second class. */
#include <stdio.h>
#include <tenon/tenon.h>

enum { POINTS = 4, FEATURES = 3, STEPS = 1000 };

static tn_value cross_entropy(tn_value args, void *data) {
    (void)data;
    tn_value scores = tn_matmul(tn_at(args, 1), tn_at(args, 0));
    return tn_mean(tn_sub(tn_log1p(tn_exp(scores)), tn_mul(tn_at(args, 2), scores)), TN_ALL_AXES);
}

static tn_value descend(tn_value args, void *data) {
    return tn_sub(tn_at(args, 0), tn_call(tn_grad(tn_fn(cross_entropy, data)), args));
}

int main(int count, char **arguments) {
    if (count != 2) return fprintf(stderr, "usage: %s WEIGHTS.safetensors\n", arguments[0]), 2;
    const float features[POINTS][FEATURES] = {{1, 0, 0}, {1, 0, 1}, {1, 1, 0}, {1, 1, 1}}, classes[] = {0, 0, 0, 1};
    tn_scope scope = tn_open();
    tn_value x = tn_tensor(TN_F32, TN_DIMS(POINTS, FEATURES), features);
    tn_value y = tn_tensor(TN_F32, TN_DIMS(POINTS), classes);
    tn_value weights = tn_zeros(TN_F32, TN_DIMS(FEATURES));
    tn_function step = tn_jit(tn_fn(descend, NULL), NULL);

    tn_status status = TN_OK;
    for (int i = 0; i < STEPS && !status; i++) {
        tn_scope iteration = tn_open();
        status = tn_update(&weights, tn_call(step, TN_LIST(weights, x, y)));
        tn_close(iteration);
    }
    float scores[POINTS];
    if (!status) status = tn_save(arguments[1], TN_GROUP({"weights", weights}));
    if (!status) status = tn_read(tn_matmul(x, weights), TN_F32, scores, POINTS);
    if (status) fprintf(stderr, "%s\n", tn_last_error());
    else printf("%d %d %d %d\n", scores[0] > 0, scores[1] > 0, scores[2] > 0, scores[3] > 0);
    tn_close(scope);
    return status != TN_OK;
}

/* train DEVICE DATA.npz: trains the network of train.py, and prints its losses and timings as JSON. */
#include <math.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>

enum { ROUNDS = 5, STEPS_PER_ROUND = 60, CALLS_PER_ROUND = 1000 };

static void require(tn_status status) {
    if (status == TN_OK) return;
    fprintf(stderr, "%s\n", tn_last_error());
    exit(1);
}

static double microseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* (weights, inputs, targets) */
static tn_value loss(tn_value args, void *unused) {
    (void)unused;
    tn_value weights = tn_at(args, 0), hidden = tn_at(args, 1);
    for (int i = 0; i < tn_length(weights); i++) hidden = tn_tanh(tn_matmul(hidden, tn_at(weights, i)));
    return tn_mean(tn_square(tn_sub(hidden, tn_at(args, 2))), TN_ALL_AXES);
}

/* The same, to (the next weights, the loss). */
static tn_value descend(tn_value args, void *unused) {
    (void)unused;
    tn_value found = tn_call(tn_value_and_grad(tn_fn(loss, NULL)), args);
    return TN_LIST(tn_sub(tn_at(args, 0), tn_mul(tn_at(found, 1), tn_scalar(0.5))), tn_at(found, 0));
}

static tn_value increment(tn_value x, void *unused) {
    (void)unused;
    return tn_add(x, tn_scalar(1));
}

/* Reads only the last loss, so nothing waits before that. */
static double train(tn_function step, tn_value *weights, tn_value data, int steps) {
    double last_loss = 0;
    for (int i = 0; i < steps; i++) {
        tn_scope scope = tn_open();
        tn_value result = tn_call(step, TN_LIST(*weights, tn_get(data, "inputs"), tn_get(data, "targets")));
        require(tn_update(weights, tn_at(result, 0)));
        if (i == steps - 1) require(tn_read(tn_at(result, 1), TN_F64, &last_loss, 1));
        tn_close(scope);
    }
    return last_loss;
}

static void call_and_wait(tn_function function, tn_value x, int count) {
    for (int i = 0; i < count; i++) {
        tn_scope scope = tn_open();
        require(tn_wait(tn_call(function, x)));
        tn_close(scope);
    }
}

int main(int count, char **arguments) {
    if (count != 3) return fputs("usage: train DEVICE DATA.npz\n", stderr), 2;
    require(tn_set_device(arguments[1]));
    tn_value data = tn_to_device(tn_load(arguments[2]), arguments[1]), small = tn_zeros(TN_F32, TN_DIMS(8));
    tn_value weights = TN_LIST(tn_get(data, "first"), tn_get(data, "second"), tn_get(data, "third"));
    tn_function step = tn_jit(tn_fn(descend, NULL), TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0)));
    tn_function call = tn_jit(tn_fn(increment, NULL), NULL);
    double first_loss = train(step, &weights, data, 1), last_loss = 0, step_us = INFINITY, call_us = INFINITY;
    call_and_wait(call, small, 1);
    for (int round = 0; round < ROUNDS; round++) {
        double start = microseconds_now();
        last_loss = train(step, &weights, data, STEPS_PER_ROUND);
        double middle = microseconds_now();
        call_and_wait(call, small, CALLS_PER_ROUND);
        call_us = fmin(call_us, (microseconds_now() - middle) / CALLS_PER_ROUND);
        step_us = fmin(step_us, (middle - start) / STEPS_PER_ROUND);
    }
    printf("{\"device\": \"%s\", \"steps\": %d, \"first_loss\": %.9g, \"last_loss\": %.9g, \"step_us\": %.2f, "
           "\"call_us\": %.2f}\n",
           tn_device_of(tn_at(weights, 0)), 1 + ROUNDS * STEPS_PER_ROUND, first_loss, last_loss, step_us, call_us);
    return 0;
}

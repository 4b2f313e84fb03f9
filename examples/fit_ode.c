/* Finds a pendulum's gravity and friction from noisy swings, by differentiating through the solver.
 *
 * tn_scan runs Runge-Kutta steps, tn_vmap runs the solver from many starting points at once, and the gradient of the
 * error passes back through both. The whole training step is compiled. */
#include <stdio.h>
#include <tenon/tenon.h>

enum { SWINGS = 32, TIME_STEPS = 100, ITERATIONS = 400 };
static const double time_step = 0.02;

/* A state is the list (angle, speed). Arithmetic applies to both members. */
static tn_value slope(tn_value params, tn_value state) {
    tn_value angle = tn_at(state, 0), speed = tn_at(state, 1);
    tn_value force =
        tn_add(tn_mul(tn_get(params, "gravity"), tn_sin(angle)), tn_mul(tn_get(params, "friction"), speed));
    return TN_LIST(speed, tn_neg(force));
}

static tn_value add_scaled(tn_value x, double factor, tn_value y) { return tn_add(x, tn_mul(tn_scalar(factor), y)); }

/* (state, nothing) gives (next state, angle). */
static tn_value runge_kutta(tn_value args, void *data) {
    tn_value params = *(tn_value *)data, state = tn_at(args, 0);
    tn_value a = slope(params, state);
    tn_value b = slope(params, add_scaled(state, time_step / 2, a));
    tn_value c = slope(params, add_scaled(state, time_step / 2, b));
    tn_value d = slope(params, add_scaled(state, time_step, c));
    state = add_scaled(state, time_step / 6, add_scaled(tn_add(a, d), 2, tn_add(b, c)));
    return TN_LIST(state, tn_at(state, 0));
}

/* (params, one starting state) gives the angle at each time. */
static tn_value swing(tn_value args, void *data) {
    (void)data;
    tn_value params = tn_at(args, 0);
    tn_scan_options steps = {.size = sizeof steps, .length = TIME_STEPS};
    return tn_at(tn_scan_with(tn_fn(runge_kutta, &params), tn_at(args, 1), tn_none(), &steps), 1);
}

static tn_value swing_all(tn_value params, tn_value starts) {
    tn_vmap_options over_starts = {.size = sizeof over_starts, .in_axes = TN_AXES(TN_NOT_MAPPED, 0)};
    return tn_call(tn_vmap_with(tn_fn(swing, NULL), &over_starts), TN_LIST(params, starts));
}

/* (params, starting states, observed angles) gives the mean squared error. */
static tn_value loss(tn_value args, void *data) {
    (void)data;
    return tn_mean(tn_square(tn_sub(swing_all(tn_at(args, 0), tn_at(args, 1)), tn_at(args, 2))), TN_ALL_AXES);
}

/* (fit, starting states, observed angles) gives the next fit. */
static tn_value improve(tn_value args, void *data) {
    tn_value params = tn_get(tn_at(args, 0), "params"), optimiser = tn_get(tn_at(args, 0), "optimiser");
    tn_value error_and_grads = tn_call(tn_value_and_grad(tn_fn(loss, data)), tn_set_at(args, 0, params));
    tn_value rate = tn_cosine_schedule(tn_get(optimiser, "step"), 0.1, 0, 0, ITERATIONS);
    tn_adamw_options spare_scalars = {.size = sizeof spare_scalars, .min_decay_rank = 1};
    tn_value next = tn_adamw_with(params, tn_at(error_and_grads, 1), optimiser, rate, &spare_scalars);
    return TN_GROUP({"params", tn_at(next, 0)}, {"optimiser", tn_at(next, 1)}, {"error", tn_at(error_and_grads, 0)});
}

static tn_value pendulum(double gravity, double friction) {
    return TN_GROUP({"gravity", tn_full(TN_F32, TN_DIMS(), gravity)},
                    {"friction", tn_full(TN_F32, TN_DIMS(), friction)});
}

static void show(const char *label, tn_value params) {
    printf("%s gravity %.2f, friction %.2f\n", label, tn_item(tn_get(params, "gravity")),
           tn_item(tn_get(params, "friction")));
}

static tn_status run(void) {
    tn_value truth = pendulum(9.81, 0.3), guess = pendulum(5, 1);
    tn_value starts = tn_unstack(tn_random_uniform(tn_key(0), TN_F32, TN_DIMS(2, SWINGS), -1.5, 1.5), 0);
    tn_value noise = tn_random_uniform(tn_key(1), TN_F32, TN_DIMS(SWINGS, TIME_STEPS), -0.05, 0.05);
    tn_value observed = tn_add(swing_all(truth, starts), noise);
    tn_value fit =
        TN_GROUP({"params", guess}, {"optimiser", tn_adamw_init(guess)}, {"error", tn_zeros(TN_F32, TN_DIMS())});
    tn_function step = tn_jit(tn_fn(improve, NULL), NULL);

    for (int i = 0; i < ITERATIONS; i++) {
        tn_scope iteration = tn_open();
        tn_status status = tn_update(&fit, tn_call(step, TN_LIST(fit, starts, observed)));
        if (status == TN_OK && i % 50 == 0) printf("step %3d: error %.5f\n", i, tn_item(tn_get(fit, "error")));
        tn_close(iteration);
        if (status != TN_OK) return status;
    }
    show("true:  ", truth);
    show("fitted:", tn_get(fit, "params"));
    return TN_OK;
}

int main(void) {
    tn_scope scope = tn_open();
    tn_status status = run();
    if (status != TN_OK) fprintf(stderr, "%s\n", tn_last_error());
    tn_close(scope);
    return status != TN_OK;
}

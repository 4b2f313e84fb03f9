/* Tunes a controller by gradient descent, then lets it catch a falling pendulum. Both functions were written in JAX
 * (model.py), and `tenon compile` made C of them, so this program needs neither JAX nor Tenon. */
#include <math.h>
#include <stdio.h>

#include "controller.h"
#include "cost_gradient.h"

enum { STARTS = 8, UPDATES = 200, STEPS = 100 };

static _Alignas(64) char controller_workspace[CONTROLLER_WORKSPACE_BYTES];
static _Alignas(64) char gradient_workspace[COST_GRADIENT_WORKSPACE_BYTES];

static void tune(float gains[2]) {
    const float starts[STARTS][2] = {{-0.8f, 0}, {-0.4f, -1}, {-0.2f, 1}, {0, 2},
                                     {0.1f, -2}, {0.3f, 1},   {0.5f, -1}, {0.9f, 0}};
    for (int update = 0; update < UPDATES; update++) {
        float log_cost, gradient[2];
        cost_gradient(gains, starts[0], &log_cost, gradient, gradient_workspace);
        if (update == 0 || update == UPDATES - 1) printf("cost %.3f\n", expf(log_cost));
        for (int i = 0; i < 2; i++) gains[i] -= 0.1f * gradient[i];
    }
}

/* Stands for the machine: a sensor would give `state`, and a motor would take `torque`. */
static void advance_pendulum(float state[2], float torque) {
    state[1] += 0.02f * (9.81f * sinf(state[0]) + torque);
    state[0] += 0.02f * state[1];
}

int main(void) {
    float gains[2] = {0.5f, 0.1f}, state[2] = {0.7f, 0.5f};
    tune(gains);
    printf("gains %.2f %.2f\n", gains[0], gains[1]);
    for (int step = 0; step < STEPS; step++) {
        float torque;
        controller(gains, state, &torque, controller_workspace);
        advance_pendulum(state, torque);
    }
    printf("angle after two seconds %.3f\n", fabsf(state[0]));
    return 0;
}

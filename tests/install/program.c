/* A user's program, valid as C and as C++: takes a compiled gradient and prints it. */
#include <tenon/tenon.h>

static tn_value weighted_squares(tn_value args, void *data) {
    (void)data;
    return tn_sum(tn_mul(tn_square(tn_get(tn_at(args, 0), "x")), tn_at(args, 1)), TN_ALL_AXES);
}

int main(void) {
    const float numbers[] = {1, 2, 3};
    float gradient[3];
    tn_scope scope = tn_open();
    tn_value params = TN_GROUP({"x", tn_tensor(TN_F32, TN_DIMS(3), numbers)});
    tn_function slope = tn_jit(tn_grad(tn_fn(weighted_squares, NULL)), NULL);
    tn_status status = tn_read(tn_get(tn_call(slope, TN_LIST(params, tn_scalar(5))), "x"), TN_F32, gradient, 3);
    if (status == TN_OK) printf("%g %g %g\n", gradient[0], gradient[1], gradient[2]);
    else fprintf(stderr, "%s\n", tn_last_error());
    tn_close(scope);
    return status != TN_OK;
}

/* Calls a function that was written in JAX. The optional argument is the path of what model.py prints. */
#include <stdio.h>
#include <tenon/tenon.h>

#ifndef EXAMPLES_FOLDER
#define EXAMPLES_FOLDER ".."
#endif

int main(int count, char **arguments) {
    const float weights[2][3] = {{0.5f, -1.0f, 2.0f}, {1.5f, 0.25f, -0.5f}}, x[2] = {1.0f, -2.0f};
    float probabilities[3];

    tn_scope scope = tn_open();
    const char *path = count > 1 ? arguments[1] : EXAMPLES_FOLDER "/call_jax/model.mlir";
    tn_function predict = tn_jit(tn_stablehlo_load(path), NULL);
    tn_value args = TN_LIST(tn_tensor(TN_F32, TN_DIMS(2, 3), weights), tn_tensor(TN_F32, TN_DIMS(2), x));
    tn_status status = tn_read(tn_at(tn_call(predict, args), 0), TN_F32, probabilities, 3);
    tn_close(scope);

    if (status) fprintf(stderr, "%s\n", tn_last_error());
    else printf("%.4f %.4f %.4f\n", probabilities[0], probabilities[1], probabilities[2]);
    return status != TN_OK;
}

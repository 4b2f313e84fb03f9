/* Trains a convolutional network on Fashion-MNIST with a compiled step. */
#include "model.h"
#include "training.h"

int main(int count, char **arguments) {
    Run run = {settings_parse(count, arguments)};
    tn_scope scope = tn_open();
    run.train_step = training_compiled(&run, tn_fn(model_train_step, &run.total_steps));
    tn_status status = training_prepare(&run);
    if (status == TN_OK) status = training_finish(&run);
    if (status != TN_OK) fprintf(stderr, "fashion_mnist: %s\n", tn_last_error());
    tn_close(scope);
    return status != TN_OK;
}

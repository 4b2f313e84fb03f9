/* A small convolutional network and its training step. A batch is a group as dataset_load gives. */
#ifndef FASHION_MNIST_MODEL_H
#define FASHION_MNIST_MODEL_H

#include <tenon/tenon.h>

/* The untrained state: {"params", "optimizer"}. */
tn_value model_init(tn_value key);

/* From (params, batch, key) to the mean loss, with dropout. */
tn_value model_loss(tn_value args, void *unused);
/* Its three parts: all layers but the last, the dropout, and the rest. */
tn_value model_features(tn_value params, tn_value batch);
tn_value model_dropout(tn_value key, tn_value features);
tn_value model_loss_of_features(tn_value params, tn_value features, tn_value batch);

/* The key of the state's next step. */
tn_value model_step_key(tn_value state, tn_value key);
/* The state after one step down these gradients, in a run of `total_steps`. */
tn_value model_apply_gradients(tn_value state, tn_value grads, int64_t total_steps);
/* From (state, batch, key) to (next state, loss). `total_steps` points to an int64_t. Dropout depends on the key and on
 * the state's step number, so one key serves a whole run. */
tn_value model_train_step(tn_value args, void *total_steps);

/* From (params, batch) to the number of examples that the network gets right. */
tn_value model_count_correct(tn_value args, void *unused);

#endif

/* Two convolutions, each with pooling, and two dense layers, trained with AdamW. */
#include "model.h"

#include "dataset.h"

static const double dropout_rate = 0.2, peak_learning_rate = 3e-3, weight_decay = 0.05;

static tn_value new_layer(tn_value keys, int index, tn_ints dims) {
    tn_value weight = tn_he_normal(tn_index(keys, index, 0), TN_F32, dims);
    return TN_GROUP({"weight", weight}, {"bias", tn_zeros(TN_F32, TN_DIMS(tn_dim(weight, -1)))});
}

tn_value model_init(tn_value key) {
    tn_scope scope = tn_open();
    tn_value keys = tn_key_split(key, 4);
    tn_value params = TN_GROUP({"conv1", new_layer(keys, 0, TN_DIMS(3, 3, 1, 32))},
                               {"conv2", new_layer(keys, 1, TN_DIMS(3, 3, 32, 64))},
                               {"hidden", new_layer(keys, 2, TN_DIMS(7 * 7 * 64, 128))},
                               {"output", new_layer(keys, 3, TN_DIMS(128, CLASS_COUNT))});
    return tn_close_with(scope, TN_GROUP({"params", params}, {"optimizer", tn_adamw_init(params)}));
}

/* Pooling before the relu gives the same result as after it, for a quarter of the work. */
static tn_value conv_block(tn_value layer, tn_value x) {
    tn_layer_options options = {sizeof options, .same_padding = true};
    x = tn_conv_with(x, tn_get(layer, "weight"), tn_get(layer, "bias"), &options);
    return tn_relu(tn_max_pool(x, TN_DIMS(2, 2)));
}

static tn_value dense(tn_value layer, tn_value x) {
    return tn_dense(x, tn_get(layer, "weight"), tn_get(layer, "bias"));
}

tn_value model_features(tn_value params, tn_value batch) {
    tn_value x = tn_expand_dims(tn_mul(tn_get(batch, "images"), tn_scalar(1.0 / 255)), -1);
    x = conv_block(tn_get(params, "conv1"), x);
    x = conv_block(tn_get(params, "conv2"), x);
    return tn_relu(dense(tn_get(params, "hidden"), tn_flatten(x, 1)));
}

tn_value model_dropout(tn_value key, tn_value features) { return tn_dropout(key, features, dropout_rate); }

tn_value model_loss_of_features(tn_value params, tn_value features, tn_value batch) {
    return tn_mean(tn_cross_entropy(dense(tn_get(params, "output"), features), tn_get(batch, "labels")), TN_ALL_AXES);
}

tn_value model_loss(tn_value args, void *unused) {
    (void)unused;
    tn_value params = tn_at(args, 0), batch = tn_at(args, 1), key = tn_at(args, 2);
    return model_loss_of_features(params, model_dropout(key, model_features(params, batch)), batch);
}

tn_value model_step_key(tn_value state, tn_value key) {
    return tn_key_fold_in(key, tn_get(tn_get(state, "optimizer"), "step"));
}

tn_value model_apply_gradients(tn_value state, tn_value grads, int64_t total_steps) {
    tn_value optimizer = tn_get(state, "optimizer");
    tn_value rate = tn_cosine_schedule(tn_get(optimizer, "step"), peak_learning_rate, 0, total_steps / 20, total_steps);
    tn_adamw_options options = {sizeof options, .weight_decay = weight_decay, .min_decay_rank = 2};
    tn_value updated = tn_adamw_with(tn_get(state, "params"), grads, optimizer, rate, &options);
    return TN_GROUP({"params", tn_at(updated, 0)}, {"optimizer", tn_at(updated, 1)});
}

tn_value model_train_step(tn_value args, void *total_steps) {
    tn_value state = tn_at(args, 0), batch = tn_at(args, 1), key = model_step_key(state, tn_at(args, 2));
    tn_function loss_and_grads = tn_value_and_grad(tn_fn(model_loss, NULL));
    tn_value result = tn_call(loss_and_grads, TN_LIST(tn_get(state, "params"), batch, key));
    return TN_LIST(model_apply_gradients(state, tn_at(result, 1), *(int64_t *)total_steps), tn_at(result, 0));
}

tn_value model_count_correct(tn_value args, void *unused) {
    (void)unused;
    tn_value params = tn_at(args, 0), batch = tn_at(args, 1);
    tn_value guesses = tn_argmax(dense(tn_get(params, "output"), model_features(params, batch)), -1);
    return tn_sum(tn_eq(guesses, tn_get(batch, "labels")), TN_ALL_AXES);
}

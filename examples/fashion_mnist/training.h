/* A training run: its data, its loop, its checkpoints and its reports. */
#ifndef FASHION_MNIST_TRAINING_H
#define FASHION_MNIST_TRAINING_H

#include "settings.h"

typedef struct {
    Settings settings;
    bool is_silent; /* it neither reports nor saves */
    tn_value train, test, state;
    tn_function train_step; /* like model_train_step */
    int64_t step, steps_per_epoch, total_steps;
} Run;

/* Loads the data, and makes or resumes the state. */
tn_status training_prepare(Run *run);
/* The function, compiled as the settings say. */
tn_function training_compiled(const Run *run, tn_function function);
/* Trains from the state's step to the last, and reports the accuracy. */
tn_status training_finish(Run *run);

#endif

/* The demo's command line. */
#ifndef FASHION_MNIST_SETTINGS_H
#define FASHION_MNIST_SETTINGS_H

#include <tenon/tenon.h>

typedef struct {
    const char *data, *checkpoint;
    int64_t epochs, steps, batch;
    tn_backend backend;
    bool eager, resume;
} Settings;

/* Exits after --help, and with status 2 after a mistake. */
Settings settings_parse(int count, char **arguments);

#endif

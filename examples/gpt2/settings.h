/* The command line. */
#ifndef GPT2_SETTINGS_H
#define GPT2_SETTINGS_H

#include "language/options.h"

typedef enum { GENERATE, TUNE, TOKENIZE } Action;

typedef struct {
    Action action;
    Options options;
    const char *folder, *output;
    int64_t tokens, steps, batch, length;
    double rate;
} Settings;

/* Exits after --help, and with code 2 after a mistake. */
Settings settings_parse(int count, char **arguments);

#endif

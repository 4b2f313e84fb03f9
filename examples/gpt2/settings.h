/* The command line. */
#ifndef GPT2_SETTINGS_H
#define GPT2_SETTINGS_H

#include <stdint.h>

typedef enum { GENERATE, TUNE, TOKENIZE } Action;

typedef struct {
    Action action;
    const char *folder, *prompt, *text_file, *logits_file, *output;
    int64_t tokens, top_k, seed, steps, batch, length;
    double temperature, rate;
} Settings;

/* Exits after --help, and with code 2 after a mistake. */
Settings settings_parse(int count, char **arguments);

#endif

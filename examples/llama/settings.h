/* The command line. */
#ifndef LLAMA_SETTINGS_H
#define LLAMA_SETTINGS_H

#include "language/options.h"

typedef struct {
    Options options;
    const char *model, *system, *ids, *stage;
    int64_t generate;
    int bits;
    bool exact, raw, json, tokenize;
} Settings;

/* Exits after --help, and with code 2 after a mistake. */
Settings settings_parse(int count, char **arguments);
/* Whether there is a prompt. Without one, the program chats. */
bool settings_have_prompt(const Settings *settings);

#endif

/* The markup around the turns of a chat. A model's template is a Jinja program, which is recognised here, not run. */
#ifndef LLAMA_CHAT_H
#define LLAMA_CHAT_H

#include "vocabulary.h"

typedef struct {
    const struct Markup *markup;
    const Tokenizer *tokenizer;
    const char *system; /* or NULL */
    bool has_begun;
} Chat;

/* Adds the end of a reply to the vocabulary's ends. Without a `system` message, takes the template's own. */
tn_status chat_start(Chat *chat, Vocabulary *vocabulary, const char *system);
/* The tokens that close the last reply, give the user's message, and open the next reply. */
tn_value chat_turn(Chat *chat, const char *message);

#endif

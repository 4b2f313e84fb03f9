/* The options that the language models' programs share. A mistake in the command line exits with code 2. */
#ifndef LANGUAGE_OPTIONS_H
#define LANGUAGE_OPTIONS_H

#include <getopt.h>

#include "language/sampling.h"

typedef struct {
    const char *prompt, *text_file, *logits_file;
    Sampling sampling;
} Options;

/* Their rows for getopt_long, their defaults, and the lines of --help about sampling. */
// clang-format off
#define SHARED_FLAGS \
    {"prompt", required_argument, NULL, 'p'}, {"text", required_argument, NULL, 'f'}, \
    {"seed", required_argument, NULL, 'e'}, {"temperature", required_argument, NULL, 't'}, \
    {"top-k", required_argument, NULL, 'k'}, {"logits", required_argument, NULL, 'g'}, {"help", no_argument, NULL, 'h'}
#define DEFAULT_OPTIONS {.sampling = {.top_k = 50}}
#define SAMPLING_USAGE \
    "  --temperature X  0 takes the likeliest token, and 1 samples as the model predicts (0)\n" \
    "  --top-k N        samples among the N likeliest; 0 means all (50)\n" \
    "  --logits FILE    saves the logits of each step, as .npy or .safetensors\n"
// clang-format on

/* Takes whatever getopt_long gave that is not one of the program's own flags. */
void options_take(Options *options, int flag, const char *usage);
/* The text of --prompt or --text, else an empty one, as a static text. */
tn_value options_text(const Options *options);

_Noreturn void refuse(const char *problem, const char *text);
double parse_number(const char *text);
int64_t parse_count(const char *text, int least);

#endif

/* Reading a model's parameters. */
#ifndef LLAMA_WEIGHTS_H
#define LLAMA_WEIGHTS_H

#include "source.h"

/* As model.h describes them, checked against the configuration. Matrices keep the type that they have in the file, but
 * plain ones are quantised if `bits` is 8 or 4. */
tn_value read_params(const Source *source, int bits);

#endif

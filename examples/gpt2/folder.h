/* A model's folder, as Hugging Face publishes it: config.json, model.safetensors, vocab.json and merges.txt. */
#ifndef GPT2_FOLDER_H
#define GPT2_FOLDER_H

#include "language/tokenizer.h"
#include "model.h"

tn_status folder_read_config(const char *folder, Config *config);
/* NULL on failure; see tn_last_error(). */
Tokenizer *folder_read_tokenizer(const char *folder, int64_t vocabulary);
/* The parameters as f32, checked against the configuration. */
tn_value folder_read_params(const char *folder, const Config *config);

/* Makes the folder if need be, and checks that it can be written. */
tn_status folder_make(const char *folder);
/* Saves the parameters, with copies of the original folder's other files. */
tn_status folder_save(const char *folder, const char *original, tn_value params);

#endif

/* Where a model comes from: a GGUF file, or a folder as Hugging Face publishes it. */
#ifndef LLAMA_SOURCE_H
#define LLAMA_SOURCE_H

#include "language/tokenizer.h"
#include "model.h"

typedef struct {
    const char *path, *settings_path;
    bool is_gguf;
    tn_checkpoint tensors;
    tn_value contents, metadata;
    json_t *settings; /* config.json, or the numbers and bools of a GGUF file's metadata */
    Config config;
} Source;

/* Reads the configuration, and refuses a model that differs from Llama. Close it even after a failure. */
tn_status source_open(Source *source, const char *path);
void source_close(Source *source);
/* A text of a GGUF file's metadata, or NULL. */
const char *source_text(const Source *source, const char *key);
/* The angle by which each pair of a head's features turns for one position. */
tn_value source_frequencies(const Source *source);

#endif

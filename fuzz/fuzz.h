/* The fuzz targets, which libFuzzer and the tests both run, and what they share. */
#ifndef TENON_FUZZ_FUZZ_H
#define TENON_FUZZ_FUZZ_H

#include <tenon/tenon.h>

#include "ir/graph.h"

/* Runs in a scope, with a scratch folder as the working one. A zero byte follows the input, which it may change. Tells
 * whether the input was accepted. */
typedef bool FuzzTarget(uint8_t *input, size_t size);
FuzzTarget fuzz_stablehlo, fuzz_bytecode, fuzz_npy, fuzz_npz, fuzz_safetensors, fuzz_bundle, fuzz_gguf, fuzz_executable,
    fuzz_onnx, fuzz_short_texts;

typedef struct {
    bool accepted;
    int64_t allocations, leaked_blocks;
} FuzzResult;
/* Runs the target on a copy of the input, failing the allocation numbered `fail_at`, or none if that is 0. */
FuzzResult fuzz_run(FuzzTarget *target, const void *input, size_t size, int64_t fail_at);

/* Aborts unless the promise holds, or an allocation was made to fail. */
void fuzz_require(bool holds, const char *promise);
void fuzz_put_file(const char *path, const void *bytes, size_t size);
/* The same structure, shapes and bits. */
bool fuzz_are_identical(tn_value first, tn_value second);
/* Reads the checkpoint in every way, and tells whether it opens. What loads must come back the same when it is saved as
 * `copy_path`. */
bool fuzz_checkpoint(const char *path, const char *copy_path);
/* Checks what a reader of StableHLO gave, and tells whether that is a function. */
bool fuzz_program(tn_function function);
/* Runs what is small of the graph. Tells whether all of it is few enough operations for further checks. */
bool fuzz_graph(const Graph *graph);

#endif

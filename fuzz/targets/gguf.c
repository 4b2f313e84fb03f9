/* The input is a GGUF file. */
#include "fuzz.h"

static void read_quantized(tn_checkpoint checkpoint, const char *name) {
    tn_value quantized = tn_checkpoint_read_quantized(checkpoint, name);
    if (tn_kind_of(quantized) != TN_KIND_NAMED) return;
    fuzz_require(fuzz_are_identical(tn_dequantize(quantized, TN_F32), tn_checkpoint_read(checkpoint, name)),
                 "a tensor that is read quantised stands for the floats that it reads as");
}

bool fuzz_gguf(uint8_t *input, size_t size) {
    fuzz_put_file("input.gguf", input, size);
    if (!fuzz_checkpoint("input.gguf", "copy.safetensors")) return false;
    tn_checkpoint checkpoint = tn_checkpoint_open("input.gguf", TN_FILE_BY_NAME);
    tn_value contents = tn_checkpoint_contents(checkpoint);
    for (int i = 0; i < tn_length(contents); i++) read_quantized(checkpoint, tn_name_at(contents, i));
    return true;
}

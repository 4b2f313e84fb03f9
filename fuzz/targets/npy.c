/* The input is an .npy file. */
#include "fuzz.h"

bool fuzz_npy(uint8_t *input, size_t size) {
    fuzz_put_file("input.npy", input, size);
    return fuzz_checkpoint("input.npy", "copy.npy");
}

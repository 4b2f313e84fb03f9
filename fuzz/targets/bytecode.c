/* The input is MLIR bytecode or a serialised Exported, which gets the checks of StableHLO text. */
#include "fuzz.h"

bool fuzz_bytecode(uint8_t *input, size_t size) { return fuzz_program(tn_stablehlo_parse_bytes(input, size, NULL)); }

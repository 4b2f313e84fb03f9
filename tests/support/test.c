#include "support/test.h"

#include <stdlib.h>

/* SplitMix64. */
uint64_t random_bits(uint64_t *seed) {
    uint64_t bits = *seed += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

int64_t random_below(uint64_t *seed, int64_t limit) { return (int64_t)(random_bits(seed) % (uint64_t)limit); }

double random_between(uint64_t *seed, double low, double high) {
    return low + (high - low) * (double)(random_bits(seed) >> 11) * 0x1p-53;
}

bool is_emulated(void) {
    const char *emulator = getenv("TENON_TEST_EMULATOR");
    return emulator && *emulator;
}

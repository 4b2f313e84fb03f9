#include "base/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"

static const IsaInfo isas[] = {
    [ISA_BASELINE] = {"baseline", 16, (const char *const[]){NULL}},
    [ISA_AVX2] = {"avx2", 32, (const char *const[]){AVX2_FLAGS, NULL}},
    [ISA_AVX512] = {"avx512", 64,
                    (const char *const[]){AVX2_FLAGS, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", NULL}},
};

const IsaInfo *isa_info(Isa isa) { return &isas[isa]; }

static Isa widest_isa(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return ISA_AVX2;
#endif
    return ISA_BASELINE;
}

Isa cpu_isa(void) {
    static atomic_int chosen = -1;
    int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa >= 0) return (Isa)isa;
    isa = (int)widest_isa();
    const char *limit = getenv("TENON_ISA");
    for (int narrower = 0; limit && narrower < isa; narrower++)
        if (strcmp(limit, isas[narrower].name) == 0) isa = narrower;
    atomic_store_explicit(&chosen, isa, memory_order_relaxed);
    return (Isa)isa;
}

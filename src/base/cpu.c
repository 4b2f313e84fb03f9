#include "base/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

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

/* Compiled code and the kernels that it calls must agree on the vector width, so the choice never changes. */
static atomic_int chosen = -1;

static int isa_named(const char *name) {
    for (int isa = ISA_BASELINE; name && isa <= ISA_AVX512; isa++)
        if (strcmp(name, isas[isa].name) == 0) return isa;
    return -1;
}

static Isa widest_within(int limit) { return limit >= 0 && limit < (int)widest_isa() ? (Isa)limit : widest_isa(); }

/* Gives the first choice that any thread made. */
static Isa settle(Isa isa) {
    int earlier = -1;
    return atomic_compare_exchange_strong(&chosen, &earlier, (int)isa) ? isa : (Isa)earlier;
}

Isa cpu_isa(void) {
    int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    return isa >= 0 ? (Isa)isa : settle(widest_within(isa_named(getenv("TENON_ISA"))));
}

const char *tn_isa(void) { return isas[cpu_isa()].name; }

static bool set_isa(const char *name) {
    if (isa_named(name) < 0)
        return fail_argument("tn_set_isa: \"%s\" is none of baseline, avx2 and avx512", name ? name : "(NULL)");
    Isa wanted = widest_within(isa_named(name));
    return settle(wanted) == wanted ||
           fail_argument("tn_set_isa: this process already uses %s; choose before any computation", tn_isa());
}

tn_status tn_set_isa(const char *name) { return status_of(set_isa(name)); }

#include "base/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"

static const IsaInfo isas[] = {
    [ISA_BASELINE] = {"baseline", 16, (const char *const[]){NULL}},
    [ISA_AVX2] = {"avx2", 32, (const char *const[]){AVX2_FLAGS, NULL}},
    [ISA_AVX512] = {"avx512", 64,
                    (const char *const[]){AVX2_FLAGS, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", NULL}},
};

const IsaInfo *isa_info(Isa isa) { return &isas[isa]; }

#ifdef __x86_64__
/* Bits of XCR0: the registers that the system saves when it switches threads. */
enum { SAVES_XMM_AND_YMM = 0x06, SAVES_MASKS_AND_ZMM = 0xE0 };

static bool has_all(unsigned features, unsigned wanted) { return (features & wanted) == wanted; }

/* A hypervisor can hide any feature alone, so each that the flags name or imply is checked. */
Isa isa_supported(CpuFeatures cpu) {
    if (!has_all(cpu.basic,
                 bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_AVX | bit_FMA | bit_F16C) ||
        !has_all(cpu.extended, bit_AVX2) || !has_all(cpu.saved, SAVES_XMM_AND_YMM))
        return ISA_BASELINE;
    bool has_avx512 = has_all(cpu.extended, bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ) &&
                      has_all(cpu.saved, SAVES_MASKS_AND_ZMM);
    return has_avx512 ? ISA_AVX512 : ISA_AVX2;
}

static Isa widest_isa(void) {
    CpuFeatures cpu = {0};
    unsigned eax, ebx, ecx, edx;
    __get_cpuid(1, &eax, &ebx, &cpu.basic, &edx);
    __get_cpuid_count(7, 0, &eax, &cpu.extended, &ecx, &edx);
    if (cpu.basic & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(cpu.saved) : "c"(0) : "edx");
    return isa_supported(cpu);
}

/* A hypervisor takes microseconds over CPUID, so the answer is kept. */
bool cpu_has_byte_dots(void) {
    static atomic_int known = -1;
    if (known < 0) {
        unsigned eax, ebx, ecx = 0, edx;
        __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
        known = cpu_isa() == ISA_AVX512 && ecx & bit_AVX512VNNI;
    }
    return known;
}
#else
static Isa widest_isa(void) { return ISA_BASELINE; }
bool cpu_has_byte_dots(void) { return false; }
#endif

/* Compiled code and the routines that it calls must agree on the vector width, so the choice never changes. */
static atomic_int chosen = -1;

static int isa_named(const char *name) {
    for (int isa = ISA_BASELINE; name && isa <= ISA_AVX512; isa++)
        if (strcmp(name, isas[isa].name) == 0) return isa;
    return -1;
}

static Isa widest_within(int limit) {
    Isa widest = widest_isa();
    return limit >= 0 && limit < (int)widest ? (Isa)limit : widest;
}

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

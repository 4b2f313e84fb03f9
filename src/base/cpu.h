/* Which instruction set this process computes with. */
#ifndef TENON_BASE_CPU_H
#define TENON_BASE_CPU_H

#include <stdbool.h>

/* The baseline is SSE2 on x86-64 and NEON on AArch64. */
typedef enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512 } Isa;

typedef struct {
    const char *name;
    int vector_bytes;
    const char *const *compiler_flags; /* ends with NULL */
} IsaInfo;

/* The widest that the CPU has, unless tn_set_isa or TENON_ISA names a narrower one. */
Isa cpu_isa(void);
const IsaInfo *isa_info(Isa isa);
/* Whether that is AVX-512, and the CPU also multiplies and sums bytes four at a time (VNNI). */
bool cpu_has_byte_dots(void);

#ifdef __x86_64__
typedef struct {
    unsigned basic;    /* ECX of CPUID's leaf 1 */
    unsigned extended; /* EBX of leaf 7 */
    unsigned saved;    /* XCR0 */
} CpuFeatures;

/* The widest whose code can run on a CPU that reports these. */
Isa isa_supported(CpuFeatures cpu);
#endif

/* A file under isa/ defines ISA_NAME(thing). ISA_DECLARE declares every build of it, and ISA_PICK chooses one. */
#define ISA_PASTE(name, isa) name##_##isa
#define ISA_EXPAND(name, isa) ISA_PASTE(name, isa)
#define ISA_NAME(name) ISA_EXPAND(name, TNK_ISA)
#ifdef __x86_64__
#define ISA_DECLARE(type, name) extern type name##_baseline, name##_avx2, name##_avx512
#define ISA_PICK(isa, name) ((isa) == ISA_AVX512 ? &name##_avx512 : (isa) == ISA_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define ISA_DECLARE(type, name) extern type name##_baseline
#define ISA_PICK(isa, name) ((void)(isa), &name##_baseline)
#endif

#endif

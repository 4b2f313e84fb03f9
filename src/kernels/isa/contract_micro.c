/* Builds the contraction's microkernels for f32 and f64 with the widest vectors that the compiler's flags allow. */
#include "kernels/contract/micro.h"

/* A tile's sums, one row of its panel and one broadcast element fill the vector registers. */
#if defined(__AVX512F__)
#define TNK_MICRO_BYTES 64
#define TNK_TILE_VECTORS 4
#elif defined(__AVX2__) && defined(__FMA__)
#define TNK_MICRO_BYTES 32
#define TNK_TILE_VECTORS 2
#elif defined(__aarch64__)
#define TNK_MICRO_BYTES 16
#define TNK_TILE_VECTORS 4
#else
#define TNK_MICRO_BYTES 16
#define TNK_TILE_VECTORS 2
#endif

/* Written as instructions, so that no flag can split them and each sum keeps its register. */
#if defined(__aarch64__)
#define TNK_FUSE_f32(x, y, sum) __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(x), "w"(y))
#define TNK_FUSE_f64(x, y, sum) __asm__("fmla %0.2d, %1.2d, %2.2d" : "+w"(sum) : "w"(x), "w"(y))
#elif TNK_MICRO_BYTES > 16
#define TNK_FUSE_f32(x, y, sum) __asm__("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(x), "v"(y))
#define TNK_FUSE_f64(x, y, sum) __asm__("vfmadd231pd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(x), "v"(y))
#else
#define TNK_FUSE_f32(x, y, sum) ((sum) += (x) * (y))
#define TNK_FUSE_f64(x, y, sum) ((sum) += (x) * (y))
#endif

#ifdef __clang__
#define TNK_UNROLLED _Pragma("clang loop unroll(full)")
#define TNK_PICK_LANES(mask_type, x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define TNK_UNROLLED _Pragma("GCC unroll 16")
#define TNK_PICK_LANES(mask_type, x, y, ...) __builtin_shuffle(x, y, (mask_type){__VA_ARGS__})
#endif
#define TNK_SPECIALISED static inline __attribute__((always_inline))

#define TNK_MICRO_PASTE(name, suffix) name##_##suffix
#define TNK_MICRO_JOIN(name, suffix) TNK_MICRO_PASTE(name, suffix)
#define TNK_TYPED(name) TNK_MICRO_JOIN(name, TNK_MICRO_TYPE)
#define TNK_REAL TNK_TYPED(tnk_micro_real)
#define TNK_VECTOR TNK_TYPED(tnk_micro_vector)
#define TNK_MASK TNK_TYPED(tnk_micro_mask)
#define TNK_QUAD TNK_TYPED(tnk_micro_quad)
#define TNK_MICRO_LANES ((int64_t)(TNK_MICRO_BYTES / sizeof(TNK_REAL)))
#define TNK_PANEL (TNK_TILE_VECTORS * TNK_MICRO_LANES)

typedef float tnk_micro_real_f32;
typedef double tnk_micro_real_f64;
typedef int32_t tnk_micro_integer_f32;
typedef int64_t tnk_micro_integer_f64;

/* How many offsets from the first on are neighbours in memory. */
static inline int64_t tnk_leading_run(const int64_t *offsets, int64_t count) {
    int64_t run = 1;
    while (run < count && offsets[run] == offsets[0] + run) run++;
    return run;
}

static inline bool tnk_neighbours_in_c(const tnk_box *box, int64_t column, int64_t count) {
    return box->dense_in_c || tnk_leading_run(box->c_columns + column, count) == count;
}

#define TNK_MICRO_TYPE f32
#include "kernels/contract/typed.h"
#undef TNK_MICRO_TYPE
#define TNK_MICRO_TYPE f64
#include "kernels/contract/typed.h"
#undef TNK_MICRO_TYPE

#ifdef TNK_ISA
#define TNK_MICRO_ENTRY TNK_MICRO_JOIN(tnk_microkernels, TNK_ISA)
tnk_microkernel_source TNK_MICRO_ENTRY;
#else
#define TNK_MICRO_ENTRY tnk_pick_microkernels
#endif

void TNK_MICRO_ENTRY(int64_t element, tnk_microkernels *kernels) {
    if (TNK_HAS(TNK_PRECISIONS, TNK_F32) && element == TNK_F32) tnk_list_microkernels_f32(kernels);
    else if (TNK_HAS(TNK_PRECISIONS, TNK_F64)) tnk_list_microkernels_f64(kernels);
}

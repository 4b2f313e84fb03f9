/* How generated loops move elements between memory and vector lanes. */
#ifndef TENON_KERNELS_MATH_LANES_H
#define TENON_KERNELS_MATH_LANES_H

#include "kernels/math/vector.h"

/* One element. A kernel may write one type over another that it has read. */
typedef int16_t tnk_i16_cell __attribute__((may_alias));
typedef uint16_t tnk_u16_cell __attribute__((may_alias));
typedef int32_t tnk_i32_cell __attribute__((may_alias));
typedef uint32_t tnk_u32_cell __attribute__((may_alias));
typedef int64_t tnk_i64_cell __attribute__((may_alias));
typedef uint64_t tnk_u64_cell __attribute__((may_alias));
typedef float tnk_f32_cell __attribute__((may_alias));
typedef double tnk_f64_cell __attribute__((may_alias));

/* A vector's worth of elements, at any alignment. */
typedef uint32_t tnk_memory __attribute__((vector_size(4 * TNK_LANES), aligned(1), may_alias));
typedef int8_t tnk_i8_memory __attribute__((vector_size(TNK_LANES), aligned(1), may_alias));
typedef uint8_t tnk_u8_memory __attribute__((vector_size(TNK_LANES), aligned(1), may_alias));
typedef int16_t tnk_i16_memory __attribute__((vector_size(2 * TNK_LANES), aligned(1), may_alias));
typedef uint16_t tnk_u16_memory __attribute__((vector_size(2 * TNK_LANES), aligned(1), may_alias));

#if TNK_LANES == 16
#define TNK_LANE_NUMBERS ((tnk_i32v){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#define TNK_LOW_HALF(v) (v)[0], (v)[1], (v)[2], (v)[3], (v)[4], (v)[5], (v)[6], (v)[7]
#define TNK_EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#elif TNK_LANES == 8
#define TNK_LANE_NUMBERS ((tnk_i32v){0, 1, 2, 3, 4, 5, 6, 7})
#define TNK_LOW_HALF(v) (v)[0], (v)[1], (v)[2], (v)[3]
#define TNK_EVEN_LANES 0, 2, 4, 6
#else
#define TNK_LANE_NUMBERS ((tnk_i32v){0, 1, 2, 3})
#define TNK_LOW_HALF(v) (v)[0], (v)[1]
#define TNK_EVEN_LANES 0, 2
#endif

#ifdef __clang__
#define TNK_SHUFFLE_TWO(Mask, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TNK_SHUFFLE_TWO(Mask, a, b, ...) __builtin_shuffle(a, b, (Mask){__VA_ARGS__})
#endif
#define TNK_SHUFFLE(Mask, v, ...) TNK_SHUFFLE_TWO(Mask, v, v, __VA_ARGS__)

/* The first `words` 32-bit words only. The other lanes load as zero, and their memory is not touched. */
TNK_HOT tnk_u32v tnk_load_part(const void *from, int words) {
#if TNK_LANES == 16
    return (tnk_u32v)__builtin_ia32_loadups512_mask(from, (tnk_f32v){0}, (uint16_t)((1 << words) - 1));
#elif TNK_LANES == 8
    return (tnk_u32v)__builtin_ia32_maskloadps256(from, TNK_LANE_NUMBERS < words);
#else
    const tnk_u32_cell *word = from;
    return (tnk_u32v){word[0], words > 1 ? word[1] : 0, words > 2 ? word[2] : 0};
#endif
}

/* Masked stores are slow on some processors, so this stores halves, quarters and so on. */
TNK_HOT void tnk_store_part(void *to, tnk_u32v v, int words) {
    typedef uint32_t Four __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t Two __attribute__((aligned(1), may_alias));
    tnk_u32_cell *word = to;
#define TNK_STORE_FOUR(at)                                                                                             \
    if (words >= (at) + 4)                                                                                             \
    *(Four *)(word + (at)) =                                                                                           \
        (Four){v[(at) % TNK_LANES], v[((at) + 1) % TNK_LANES], v[((at) + 2) % TNK_LANES], v[((at) + 3) % TNK_LANES]}
    TNK_STORE_FOUR(0);
    TNK_STORE_FOUR(4);
    TNK_STORE_FOUR(8);
    if (words & 2) *(Two *)(word + (words & ~3)) = ((tnk_u64v)v)[(words & ~3) / 2];
    if (words & 1) word[words - 1] = v[words - 1];
}

/* Where 64-bit values are about, 32-bit ones fill the low half of their vectors. */
TNK_HOT tnk_i32v tnk_narrow_mask(tnk_i64v mask) {
    return TNK_SHUFFLE(tnk_i32v, (tnk_i32v)mask, TNK_TWICE(TNK_EVEN_LANES));
}
TNK_HOT tnk_i64v tnk_widen_mask(tnk_i32v mask) { return (tnk_i64v){TNK_LOW_HALF(mask)}; }

TNK_HOT int64_t tnk_clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

#endif

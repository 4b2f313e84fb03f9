/* What the contraction, sort, FFT and linear algebra kernels share. Scratch is always aligned to 64 bytes. */
#ifndef TNK_COMMON_H
#define TNK_COMMON_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/workers.h"

/* Standalone output defines this as `static`, so that two models link into one program. */
#ifndef TNK_API
#define TNK_API
#endif

typedef enum { TNK_F32, TNK_F64, TNK_COMPLEX64, TNK_COMPLEX128 } tnk_element;

static inline int64_t tnk_smaller(int64_t x, int64_t y) { return x < y ? x : y; }
static inline int64_t tnk_larger(int64_t x, int64_t y) { return x > y ? x : y; }
static inline int64_t tnk_divide_up(int64_t x, int64_t unit) { return (x + unit - 1) / unit; }
static inline int64_t tnk_round_up(int64_t x, int64_t unit) { return tnk_divide_up(x, unit) * unit; }

static inline int64_t tnk_element_bytes(tnk_element element) {
    return element == TNK_F32 ? 4 : element == TNK_COMPLEX128 ? 16 : 8;
}

#endif

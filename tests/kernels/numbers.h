/* Arrays of the kernels' four element types, seen as long double complex numbers. */
#ifndef TENON_TESTS_KERNELS_NUMBERS_H
#define TENON_TESTS_KERNELS_NUMBERS_H

#include "support/test.h"

#include <complex.h>
#include <float.h>
#include <stdlib.h>

#include "kernels/common.h"

typedef long double complex Number;

static inline Number number_at(tnk_element element, const void *array, int64_t index) {
    switch (element) {
    case TNK_F32: return ((const float *)array)[index];
    case TNK_F64: return ((const double *)array)[index];
    case TNK_COMPLEX64: return ((const float complex *)array)[index];
    default: return ((const double complex *)array)[index];
    }
}

static inline void set_number(tnk_element element, void *array, int64_t index, Number value) {
    switch (element) {
    case TNK_F32: ((float *)array)[index] = (float)creall(value); break;
    case TNK_F64: ((double *)array)[index] = (double)creall(value); break;
    case TNK_COMPLEX64: ((float complex *)array)[index] = (float complex)value; break;
    default: ((double complex *)array)[index] = (double complex)value;
    }
}

static inline double epsilon_of(tnk_element element) {
    return element == TNK_F32 || element == TNK_COMPLEX64 ? FLT_EPSILON : DBL_EPSILON;
}

/* Parts lie between -1 and 1. There is no slack at the end, so that a sanitizer sees any access beyond it. */
static inline void *random_numbers(tnk_element element, int64_t count, uint64_t seed) {
    void *array = calloc(tnk_larger(count, 1), tnk_element_bytes(element));
    for (int64_t index = 0; index < count; index++) {
        long double real = random_between(&seed, -1, 1), imaginary = random_between(&seed, -1, 1);
        set_number(element, array, index, real + I * imaginary);
    }
    return array;
}

static inline void *new_scratch(int64_t bytes) { return aligned_alloc(64, tnk_larger(bytes, 64)); }

#endif

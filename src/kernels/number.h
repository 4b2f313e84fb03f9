/* An element of any of the four types, held as a complex double in one vector. */
#ifndef TNK_NUMBER_H
#define TNK_NUMBER_H

#include "kernels/common.h"

typedef double tnk_number __attribute__((vector_size(16)));

static inline bool tnk_is_complex(tnk_element element) { return element >= TNK_COMPLEX64; }
static inline tnk_element tnk_part_type(tnk_element element) {
    return element == TNK_F32 || element == TNK_COMPLEX64 ? TNK_F32 : TNK_F64;
}

static inline tnk_number tnk_conjugate(tnk_number z) { return (tnk_number){z[0], -z[1]}; }
static inline tnk_number tnk_times_minus_i(tnk_number z) { return (tnk_number){z[1], -z[0]}; }
static inline tnk_number tnk_product(tnk_number z, tnk_number w) {
    return z * w[0] + (tnk_number){z[1], z[0]} * (tnk_number){-w[1], w[1]};
}

static inline tnk_number tnk_read_number(tnk_element element, const void *array, int64_t index) {
    const float *singles = array;
    const double *doubles = array;
    if (element == TNK_F32) return (tnk_number){singles[index], 0};
    if (element == TNK_F64) return (tnk_number){doubles[index], 0};
    if (element == TNK_COMPLEX64) return (tnk_number){singles[2 * index], singles[2 * index + 1]};
    return (tnk_number){doubles[2 * index], doubles[2 * index + 1]};
}

/* A real element takes the real part. */
static inline void tnk_write_number(tnk_element element, void *array, int64_t index, tnk_number z) {
    float *singles = array;
    double *doubles = array;
    if (element == TNK_F32) singles[index] = (float)z[0];
    else if (element == TNK_F64) doubles[index] = z[0];
    else if (element == TNK_COMPLEX64) {
        singles[2 * index] = (float)z[0];
        singles[2 * index + 1] = (float)z[1];
    } else {
        doubles[2 * index] = z[0];
        doubles[2 * index + 1] = z[1];
    }
}

#endif

/* StableHLO's four Fourier transforms over the last one to three axes of a dense row-major batch, at any length. */
#ifndef TNK_FFT_H
#define TNK_FFT_H

#include "kernels/common.h"

typedef enum { TNK_FFT, TNK_IFFT, TNK_RFFT, TNK_IRFFT } tnk_fft_kind;

/* RFFT's output and IRFFT's input have length / 2 + 1 complex elements on the last axis (none if the length is 0).
 * The inverse transforms divide by the product of the lengths. */
typedef struct {
    tnk_fft_kind kind;
    tnk_element element; /* of the complex side: TNK_COMPLEX64 or TNK_COMPLEX128 */
    int rank;            /* of the transform, 1 to 3 */
    int threads;         /* at most this many of the team work */
    int64_t batch;       /* the product of the leading axes */
    int64_t lengths[3];  /* StableHLO's fft_length */
} tnk_fft_problem;

TNK_API int64_t tnk_fft_scratch_bytes(const tnk_fft_problem *problem);

/* `input` and `output` must not overlap. `workers` may be NULL. */
TNK_API void tnk_fft(const tnk_fft_problem *problem, const void *input, void *output, void *scratch,
                     const tnk_workers *workers);

#endif

/* Compiled code's calls of the FFT. */
#ifndef TNK_CALLS_FFT_H
#define TNK_CALLS_FFT_H

#include "kernels/calls/routine.h"
#include "kernels/fft.h"

/* A tnk_fft_problem. Input, output, scratch */
static inline void tnk_call_fft(const void *problem, void *const *a, tnk_kernel *comparison,
                                const tnk_workers *workers) {
    (void)comparison;
    tnk_fft(problem, a[0], a[1], a[2], workers);
}

#endif

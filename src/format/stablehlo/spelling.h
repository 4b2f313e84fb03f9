/* How StableHLO spells the attributes of primitives, for the reader and the writer alike. */
#ifndef TENON_FORMAT_STABLEHLO_SPELLING_H
#define TENON_FORMAT_STABLEHLO_SPELLING_H

#include "ir/op.h"

/* The attributes of a primitive in op_list's and then op_number's order. Each is its name in the generic form, then
 * after a space its name in the pretty form, if that differs. */
typedef struct {
    Prim prim;
    const char *group;   /* the attribute that holds the others, or NULL */
    const char *dialect; /* what that attribute starts with */
    const char *names[5];
} Spelling;

/* NULL for a primitive whose attributes do not map one to one. Of gather and scatter it has the lists up to
 * `index_map`. */
const Spelling *spelling_of(Prim prim);

/* In the order of the primitives from PRIM_EQ, of FftKind and of SolveTranspose. */
#define COMPARISON_WORDS "EQ NE LT LE GT GE"
#define FFT_WORDS "FFT IFFT RFFT IRFFT"
#define TRANSPOSE_WORDS "NO_TRANSPOSE TRANSPOSE ADJOINT"

#endif

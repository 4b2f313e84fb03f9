/* Contractions, Fourier transforms and factorisations, with StableHLO's semantics. Operands must have one type. Set
 * each options struct's `size` to its sizeof. */
#ifndef TENON_LINALG_H
#define TENON_LINALG_H

#include <tenon/reduce.h>

/* The product of two vectors or matrices: contracts the last axis of `lhs` with the first of `rhs`. */
TN_API tn_value tn_dot(tn_value lhs, tn_value rhs);

/* The axes of the two operands pair up in order, and count from the end if negative. */
typedef struct tn_dot_options {
    size_t size;
    tn_ints lhs_contracting, rhs_contracting;
    tn_ints lhs_batch, rhs_batch;
    tn_dtype dtype; /* of the result; default: the operands' */
} tn_dot_options;

/* The result has the batch axes, then the other axes of `lhs`, then those of `rhs`. NULL gives the outer product. */
TN_API tn_value tn_dot_general(tn_value lhs, tn_value rhs, const tn_dot_options *options);

/* A layout lists the batch axis, the feature axis, then the spatial axes; for the kernel, the output features, the
 * input features, then the spatial axes. So NHWC is TN_AXES(0, 3, 1, 2) and HWIO is TN_AXES(3, 2, 0, 1). Every other
 * list has an entry for each spatial axis. */
typedef struct tn_convolution_options {
    size_t size;
    tn_ints input_layout, kernel_layout, output_layout; /* empty: tn_default_convolution_layout */
    tn_ints strides;                                    /* empty: ones */
    tn_padding padding;
    tn_ints low, high;                       /* empty: zeros */
    tn_ints input_dilation, kernel_dilation; /* empty: ones */
    tn_ints reversed;                        /* nonzero where the kernel is flipped; empty: zeros */
    int64_t feature_groups, batch_groups;    /* default: 1 */
    tn_dtype dtype;                          /* of the result; default: the operands' */
} tn_convolution_options;

/* The general convolution, in any rank and layout. Unless reversed it is a correlation, as in neural networks. */
TN_API tn_value tn_convolution(tn_value input, tn_value kernel, const tn_convolution_options *options);
/* The axes in order, as in NCHW and OIHW, in static storage. The count is -1 if no tensor has that many axes. */
TN_API tn_ints tn_default_convolution_layout(int spatial_count);
/* Checks that each of the three layouts names every axis once, and that the other lists have the right lengths. */
TN_API tn_status tn_check_convolution(int spatial_count, const tn_convolution_options *options);

/* The discrete Fourier transform over the last `axis_count` axes (1 to 3), and its inverse, which divides by the number
 * of points. A real operand is made complex. */
TN_API tn_value tn_fft(tn_value x, int axis_count);
TN_API tn_value tn_ifft(tn_value x, int axis_count);
/* The transform of an f32 or f64 tensor, with only the first n / 2 + 1 frequencies of the last axis. */
TN_API tn_value tn_rfft(tn_value x, int axis_count);
/* The inverse of tn_rfft, for a last axis that had `length` elements. */
TN_API tn_value tn_irfft(tn_value x, int axis_count, int64_t length);

/* The lower or upper Cholesky factor of each matrix in the last two axes, read from that triangle alone. NaN where a
 * matrix is not positive definite. */
TN_API tn_value tn_cholesky(tn_value a, bool lower);
/* LU with partial pivoting. Gives the list of: both factors in one matrix, without L's unit diagonal; the i32 row that
 * each row was swapped with; and the i32 permutation p for which a[p] = L U. */
TN_API tn_value tn_lu(tn_value a);

typedef enum tn_solve_transpose { TN_SOLVE_PLAIN = 0, TN_SOLVE_TRANSPOSED, TN_SOLVE_ADJOINT } tn_solve_transpose;

typedef struct tn_triangular_options {
    size_t size;
    bool right;                   /* solve x a = b, not a x = b */
    bool upper;                   /* read the upper triangle, not the lower */
    bool unit_diagonal;           /* take the diagonal for ones */
    tn_solve_transpose transpose; /* applied to `a` first */
} tn_triangular_options;

/* Solves a x = b for each triangular matrix in the last two axes of `a`. */
TN_API tn_value tn_triangular_solve(tn_value a, tn_value b, const tn_triangular_options *options);

#endif

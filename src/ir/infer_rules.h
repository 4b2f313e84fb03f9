/* What the files of shape inference share. */
#ifndef TENON_IR_INFER_RULES_H
#define TENON_IR_INFER_RULES_H

#include "ir/graph.h"

/* A rule gets an operation with the right number of operands and regions, and lists no longer than a shape. It need
 * not check that its results are within the limits of size. */
typedef struct {
    const Op *op;
    int count;
    const Shape *const *operands;
    Shape *results;
} Inference;

typedef bool InferRule(const Inference *inference);

InferRule infer_bitcast, infer_constant, infer_iota, infer_broadcast, infer_reshape, infer_transpose, infer_reverse,
    infer_slice, infer_dynamic_slice, infer_dynamic_update_slice, infer_concatenate, infer_pad;
InferRule infer_gather, infer_scatter;
InferRule infer_dot, infer_convolution, infer_fft;
InferRule infer_cholesky, infer_lu, infer_triangular_solve, infer_tridiagonal_solve, infer_qr_reflectors,
    infer_householder_product, infer_apply_reflectors, infer_condensed_form, infer_svd, infer_eigenproblem;
InferRule infer_map, infer_reduce, infer_reduce_window, infer_cumulative, infer_select_and_scatter, infer_sort,
    infer_top_k;
InferRule infer_call, infer_while, infer_case, infer_scan, infer_identity, infer_random_seed, infer_host_call,
    infer_fail, infer_check_range;
InferRule infer_replica_id, infer_all_reduce, infer_all_gather, infer_all_to_all, infer_collective_broadcast,
    infer_collective_permute, infer_queue_use;

/* Records "primitive: rule (operands: shapes)". */
PRINTF_LIKE(2) void refusal_record(const Inference *inference, const char *format, ...);
#define refuse(...) (refusal_record(__VA_ARGS__), failure_result())

/* A strong shape from sizes that nothing has checked yet. */
void shape_set(Shape *shape, tn_dtype dtype, tn_ints dims);

/* Each of these refuses unless what it names holds. `what` is an attribute's name. */
bool require_class(const Inference *inference, tn_dtype dtype, int classes);
bool require_length(const Inference *inference, const char *what, tn_ints list, int length);
/* Every entry is from `lowest` to SHAPE_MAX_ELEMENTS. */
bool require_amounts(const Inference *inference, const char *what, tn_ints list, int length, int64_t lowest);
bool require_axis(const Inference *inference, int64_t axis, int rank);
/* The axes are below `rank`, and distinct from each other and from `others`, which have passed already. */
bool require_axes(const Inference *inference, const char *what, tn_ints axes, tn_ints others, int rank);
bool require_permutation(const Inference *inference, const char *what, tn_ints axes, int rank);
bool require_same_dims(const Inference *inference, int first, int count);
bool require_same_dtype(const Inference *inference, int first, int count);
bool require_scalar(const Inference *inference, int operand, tn_dtype dtype);
/* Positions along the axis fit in an i32. */
bool require_short_axis(const Inference *inference, int64_t size);

bool require_signature(const Inference *inference, int region, int parameter_count, int result_count);
bool require_parameter(const Inference *inference, int region, int index, const Shape *shape);
bool require_result(const Inference *inference, int region, int index, const Shape *shape);
/* The region takes two sets of scalars in the types of the first `count` operands, and gives one. */
bool require_reducer(const Inference *inference, int region, int count);

/* The size, perhaps negative, of an axis whose elements are set `dilation` apart and then padded. Refuses a huge one.
 */
bool padded_size(const Inference *inference, int64_t size, int64_t low, int64_t high, int64_t dilation,
                 int64_t *padded);
/* Checks a window over `dims`. Gives their sizes after padding, and the number of windows along each. */
bool count_windows(const Inference *inference, const struct Window *window, tn_ints dims, Axes *padded, Axes *counts);

#endif

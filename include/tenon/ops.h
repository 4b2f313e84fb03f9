/* XLA's operations that move data, in their explicit forms and with StableHLO's semantics. They do not promote:
 * operands must have one type, which a weak scalar takes on. Axes count from the end if negative. */
#ifndef TENON_OPS_H
#define TENON_OPS_H

#include <tenon/function.h>

/* Each element is its own index along `axis`. */
TN_API tn_value tn_iota(tn_dtype dtype, tn_ints dims, int axis);

/* Repeats x along new first axes of these sizes. */
TN_API tn_value tn_broadcast(tn_value x, tn_ints leading_dims);
/* Repeats x to `dims`. Axis i of x becomes axis `axes[i]`, and must have that size or 1. */
TN_API tn_value tn_broadcast_in_dims(tn_value x, tn_ints dims, tn_ints axes);
/* operation(x, y), such as tn_add, where axis i of the operand of lower rank (y, if equal) is axis `axes[i]` of the
 * other. */
TN_API tn_value tn_binary_in_dims(tn_value (*operation)(tn_value, tn_value), tn_value x, tn_value y, tn_ints axes);

/* Reads x with its axes in `order`, the slowest first, into a tensor of `dims`. */
TN_API tn_value tn_reshape_in_order(tn_value x, tn_ints order, tn_ints dims);
/* Merges consecutive axes, listed in rising order, into one. */
TN_API tn_value tn_collapse(tn_value x, tn_ints axes);

/* On each axis, every `strides`-th element from `starts` up to `limits`. An empty `strides` means ones. */
TN_API tn_value tn_strided_slice(tn_value x, tn_ints starts, tn_ints limits, tn_ints strides);
/* The same on one axis, with the others whole. */
TN_API tn_value tn_slice_in_dim(tn_value x, int64_t start, int64_t limit, int64_t stride, int axis);
/* The block of `dims` at `starts`: a list of integer scalars or an integer vector, with an entry for each axis. Starts
 * are clamped so that the block fits, and negative ones do not wrap. */
TN_API tn_value tn_dynamic_slice(tn_value x, tn_value starts, tn_ints dims);
/* x with `update` written at `starts`, which are as for tn_dynamic_slice. */
TN_API tn_value tn_dynamic_update_slice(tn_value x, tn_value update, tn_value starts);

/* Puts `interior` copies of the scalar between neighbours, then `low` before and `high` after them, on each axis. A
 * negative `low` or `high` removes elements. An empty list means zeros. */
TN_API tn_value tn_pad_general(tn_value x, tn_value scalar, tn_ints low, tn_ints high, tn_ints interior);

/* How a tensor of indices addresses an operand. Set `size` to sizeof(tn_indexing). The comments give StableHLO's names,
 * for gather and then for scatter. */
typedef struct tn_indexing {
    size_t size;
    tn_ints window_axes;        /* offset_dims, update_window_dims */
    tn_ints collapsed_axes;     /* collapsed_slice_dims, inserted_window_dims */
    tn_ints index_map;          /* start_index_map, scatter_dims_to_operand_dims */
    int index_axis;             /* index_vector_dim; the rank of the indices if each is a scalar */
    tn_ints operand_batch_axes; /* operand_batching_dims, input_batching_dims */
    tn_ints index_batch_axes;   /* start_indices_batching_dims, scatter_indices_batching_dims */
    bool sorted, unique;        /* promises about the indices */
} tn_indexing;

/* A slice of `slice_dims` for each index. Starts are clamped so that the slice fits. */
TN_API tn_value tn_gather(tn_value x, tn_value indices, tn_ints slice_dims, const tn_indexing *indexing);
/* x with each update combined into the place that its index gives; those out of range are dropped. `x` and `updates`
 * are tensors or matching groups, and `combine` maps the list (old, update) of such scalars to the new ones. */
TN_API tn_value tn_scatter(tn_function combine, tn_value x, tn_value indices, tn_value updates,
                           const tn_indexing *indexing);

/* The same value. The compiler moves and merges no work across it. */
TN_API tn_value tn_optimization_barrier(tn_value value);

/* tn_tensor, tn_constant and tn_read for a host array whose axes lie in memory in `order`, the slowest first. For a
 * column-major matrix that is TN_AXES(1, 0). */
TN_API tn_value tn_tensor_in_order(tn_dtype dtype, tn_ints dims, tn_ints order, const void *data);
TN_API tn_value tn_constant_in_order(tn_dtype dtype, tn_ints dims, tn_ints order, const void *data);
TN_API tn_status tn_read_in_order(tn_value tensor, tn_dtype dtype, tn_ints order, void *out, int64_t count);

#endif

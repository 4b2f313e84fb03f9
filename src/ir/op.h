/* An operation: a primitive with its attributes. Primitives neither promote nor broadcast their operands. */
#ifndef TENON_IR_OP_H
#define TENON_IR_OP_H

#include "ir/tensor.h"

typedef enum {
#define ELEMENTWISE(id, ...) PRIM_##id,
#define PRIMITIVE(id, ...) PRIM_##id,
#include "ir/primitives.def"
    PRIM_COUNT
} Prim;

typedef enum {
    PER_ELEMENT = 1,      /* operands and result have the same sizes, and each element stands alone */
    MULTIPLE_RESULTS = 2, /* binding it gives a list, even of one */
    CALLS_REGION = 4,     /* computes what its first region does with its operands */
    EFFECT = 8,           /* runs once each time, in program order, used or not */
    CONTROL = 16,         /* its regions are programs on whole tensors, which may run on other devices */
    REPEATABLE = 32,      /* an effect that gives the same results if all replicas run it again */
    VIEW = 64             /* reads its operand through other strides, and computes nothing */
} PrimFlag;

typedef enum { RESULT_SAME, RESULT_BOOL, RESULT_REAL, RESULT_COMPLEX } ResultRule;

/* A field of Op. */
typedef struct {
    const char *name;
    int offset;
    bool is_list; /* a tn_ints; else an int64_t */
} AttributeInfo;

typedef struct {
    const char *name, *stablehlo_name;
    const AttributeInfo *attributes;
    int attribute_count;
    int flags;
    int arity; /* this and the rest are for ELEMENTWISE rows; 0 for the others */
    int operand_classes;
    ResultRule result;
} PrimInfo;

extern const PrimInfo prims[PRIM_COUNT];
static inline bool prim_is(Prim prim, int flags) { return (prims[prim].flags & flags) != 0; }
/* Of an ELEMENTWISE primitive on operands of a type in its classes. TN_NO_DTYPE if there is no such type. */
static inline tn_dtype prim_result_dtype(Prim prim, tn_dtype operand) {
    switch (prims[prim].result) {
    case RESULT_SAME: return operand;
    case RESULT_BOOL: return TN_BOOL;
    case RESULT_REAL: return dtypes[operand].real;
    default: return dtype_of_class(CLASS_COMPLEX, 2 * dtypes[operand].bytes);
    }
}
static inline bool prim_is_collective(Prim prim) { return prim >= PRIM_ALL_REDUCE && prim <= PRIM_COLLECTIVE_PERMUTE; }
static inline bool prim_is_linalg(Prim prim) { return prim >= PRIM_CHOLESKY && prim <= PRIM_EIG; }
static inline bool prim_uses_queue(Prim prim) { return prim >= PRIM_INFEED && prim <= PRIM_RECV; }
/* Whether it is commutative and, up to rounding, associative. */
static inline bool prim_commutes(Prim prim) {
    return prim == PRIM_ADD || prim == PRIM_MUL || prim == PRIM_MAX || prim == PRIM_MIN || prim == PRIM_AND ||
           prim == PRIM_OR || prim == PRIM_XOR;
}

typedef struct Graph Graph;
typedef struct Op Op;

/* Code outside the graph that an operation carries. Its maker extends the struct. */
typedef struct Hook Hook;
struct Hook {
    Object object;
    /* If set, runs the operation in place of the interpreter: fills `results` with new references, or none on failure.
     */
    bool (*run)(Hook *self, const Op *op, int count, Tensor *const *operands, Tensor **results);
    bool starts_replicas;
};

typedef struct {
    int64_t least, greatest;
} IntegerRange;

typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_REAL, FFT_REAL_INVERSE } FftKind;
typedef enum { SOLVE_PLAIN, SOLVE_TRANSPOSED, SOLVE_ADJOINT } SolveTranspose;

/* Every list is spelt out in full, with no defaults. A primitive's row in primitives.def names its fields
 * of the union. Regions are closed: they see only their parameters.
 *
 * select             predicate (of the same sizes), on true, on false
 * convert, bitcast   to `dtype`; `weak` marks an i64, f64 or c128 result as weak. Other PER_ELEMENT results are weak
 *                    when they have such a type and every operand but select's predicate is weak.
 * dynamic_slice      operand, then one integer scalar for each axis; dynamic_update_slice has the update second
 * pad                operand, scalar
 * gather             operand, indices. `window_axes` are the result's offset_dims.
 * scatter            N operands, indices, N updates; region (old values, updates). Named as the gather that it
 *                    transposes, with no `slice_sizes`.
 * dot, convolution   both operands have one type, and the result has `dtype`
 * convolution        a layout lists the batch axis (the kernel's output features), the feature axis (the kernel's input
 *                    features), then the spatial axes. A reversed window is a `reverse` of the kernel.
 * cholesky to eig    take and give the arrays that kernels/linalg.h lists, and are in the order of its kinds
 * map                `constant_count` operands of any shape that the region gets whole, then the mapped ones
 * reduce(_window)    N operands, N initial scalars; region (N accumulators, N elements), all in the operands' types
 * cumulative         operand, the region's identity; the inclusive prefix reduction along `axis`
 * select_and_scatter operand, source, initial scalar; regions select and scatter. Both dilations are all ones.
 * sort               always stable
 * while              constants, then the state; regions condition and body take both, and the body gives the state
 * case               an i32 index (the last branch if out of range), then what every branch takes
 * scan               constants, carries, then sequences; the region takes those with one step of each sequence, and
 *                    gives the carries, then one step of each output
 * custom_rule        its hook holds the derivative; `constant_count` leading operands were captured
 * random_seed        a u32[2] that differs each time
 * check_range        fails unless every element of an integer operand is in `range`, and so fits `dtype`
 * host_call          `hook` runs it, `name` says what it is, and `result_shapes` what it gives
 * fail               stops the program with the message `name`
 * all_reduce         N operands of one type; region (two scalars). `groups` lists the replicas in groups of
 *                    `group_size`. If it is empty, all form one group, of `group_size` unless that is 0.
 * all_gather         likewise, but `group_size` is never 0
 * all_to_all         likewise. It cuts along `split_axis` and joins along `axis`.
 * collective_broadcast  the first of each group sends; `groups` may leave out replicas, which get zeros
 * collective_permute each of `sources` sends to its counterpart in `targets`; the other replicas get zeros
 * infeed, outfeed    `hook` runs them on the feed `name`, and an infeed gives `result_shapes`. No tokens.
 * send, recv         likewise, on a `channel` */
struct Op {
    Prim prim;
    tn_dtype dtype; /* iota, convert, bitcast, dot, convolution, check_range; else unset */
    union {
        tn_ints dims; /* reshape, dynamic_slice */
        tn_ints axes; /* transpose, reverse, reduce */
        int64_t axis; /* concatenate, sort */
        int64_t weak, lower, k, constant_count, channel, perturbed, pivoted, columns, adjoint, cost_estimate_ns;
        struct {
            int64_t exponent_bits, mantissa_bits;
        } precision;
        struct {
            tn_ints dims;
            int64_t axis;
        } iota;
        struct {
            tn_ints dims, axes;
        } broadcast;
        struct {
            tn_ints starts, limits, strides;
        } slice;
        struct {
            tn_ints low, high, interior;
        } pad;
        struct Indexing {
            tn_ints window_axes, collapsed_axes, operand_batch_axes, index_batch_axes, index_map, slice_sizes;
            int64_t index_axis, sorted, unique;
        } indexing;
        struct Dot {
            tn_ints lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
        } dot;
        struct Convolution {
            tn_ints input_layout, kernel_layout, output_layout, strides, low, high, input_dilation, kernel_dilation;
            int64_t feature_groups, batch_groups;
        } convolution;
        struct {
            tn_ints lengths;
            int64_t kind;
        } fft;
        struct {
            int64_t left, lower, unit_diagonal, transpose;
        } solve;
        struct {
            int64_t vectors, left_vectors, full;
        } spectrum;
        struct Window {
            tn_ints dims, strides, low, high, input_dilation, window_dilation;
        } window;
        struct {
            int64_t axis, reverse;
        } cumulative;
        struct {
            int64_t constant_count, carry_count, length, reverse;
        } scan;
        IntegerRange range;
        struct Collective {
            tn_ints groups;
            int64_t group_size, axis, split_axis;
        } collective;
        struct {
            tn_ints sources, targets;
        } permute;
    };
    int region_count, result_shape_count;
    Graph *const *regions;
    const Shape *result_shapes;
    const char *name;
    const Tensor *literal; /* constant */
    Hook *hook;
};

/* The attributes by their place in the primitive's row, for code that treats all primitives alike. */
static inline int op_attribute_count(const Op *op) { return prims[op->prim].attribute_count; }
static inline const AttributeInfo *op_attribute(const Op *op, int index) { return &prims[op->prim].attributes[index]; }
static inline tn_ints *op_list(const Op *op, int index) {
    return (tn_ints *)((char *)op + op_attribute(op, index)->offset);
}
static inline int64_t *op_number(const Op *op, int index) {
    return (int64_t *)((char *)op + op_attribute(op, index)->offset);
}

/* Copies what `from` points to into the arena, and retains its objects. op_release lets go of those. */
bool op_copy(Op *to, const Op *from, Arena *arena);
void op_release(const Op *op);

/* Whether it, or anything in its regions, is an effect. */
bool op_has_effects(const Op *op);
/* Likewise, whether it draws unseeded random numbers. */
bool op_has_draws(const Op *op);
/* By structure: literals by their bits, regions by what they compute, hooks by identity. */
bool op_equal(const Op *a, const Op *b);
uint64_t op_hash(const Op *op);

#endif

/* How each primitive is differentiated and batched. One primitive's rules stand together, in the file of its family. */
#ifndef TENON_TRANSFORM_RULES_H
#define TENON_TRANSFORM_RULES_H

#include "transform/batch.h"
#include "transform/forward.h"
#include "transform/transpose.h"

typedef struct {
    /* One of these two: the tangent of the only result, perhaps absent; or all the results and their tangents. */
    tn_value (*tangent)(const Forward *forward);
    Duals (*jvp)(const Forward *forward);
    /* One of these two, if rules apply it to tangents: the cotangent of one linear operand, or of all operands. */
    tn_value (*cotangent)(const Backward *backward, int operand);
    Values (*transpose)(const Backward *backward);
    Batched (*batch)(const Batch *batch);
} Rules;

/* NULL for a primitive with no operands, unless it draws. */
const Rules *rules_of(Prim prim);

/* rules_elementwise.c */
extern const Rules elementwise_rules, bitcast_rules, stop_gradient_rules, map_rules;
/* rules_movement.c */
extern const Rules broadcast_rules, reshape_rules, transpose_rules, reverse_rules, slice_rules, concatenate_rules,
    pad_rules;
/* rules_indexing.c */
extern const Rules dynamic_slice_rules, dynamic_update_slice_rules, gather_rules, scatter_rules;
/* rules_contraction.c */
extern const Rules dot_rules, convolution_rules;
/* rules_algebra.c */
extern const Rules fft_rules, cholesky_rules, lu_rules, triangular_solve_rules;
/* rules_decomposition.c */
extern const Rules tridiagonal_solve_rules, qr_reflectors_rules, reflector_rules, eigh_rules, svd_rules, schur_rules,
    eig_rules;
/* rules_reduction.c */
extern const Rules reduce_rules, cumulative_rules, sort_rules, top_k_rules;
/* rules_window.c */
extern const Rules reduce_window_rules, select_and_scatter_rules;
/* rules_call.c */
extern const Rules call_rules, barrier_rules, host_call_rules, random_seed_rules, check_range_rules;
/* rules_collective.c */
extern const Rules all_reduce_rules, all_gather_rules, all_to_all_rules, collective_broadcast_rules,
    collective_permute_rules;
/* rules_case.c, rules_scan.c, rules_while.c and rules_custom.c */
extern const Rules case_rules, scan_rules, while_rules, custom_rules;

/* Whether an elementwise primitive's rule has intermediate values that could overflow or cancel. */
bool has_indirect_derivative(Prim prim);

/* Derivatives that no primitive gives, from special.c. */
tn_value bessel_i1e_slope(tn_value x);
tn_value zeta_slope_in_exponent(tn_value exponent, tn_value offset);

/* From counted_loop.c: if a while loop's trip count can be told beforehand, differentiates it as a scan. Returns
 * whether it did, or failed. */
bool differentiate_counted_loop(const Forward *forward, Duals *results);

/* A copy without the calls that have no hook. It belongs to the innermost scope. */
Graph *with_calls_inlined(const Graph *graph);

/* Batches a reduction, whose initial values from `first_initial` on must stay scalars, as `op`. */
Batched batch_reduction(const Batch *batch, const Op *op, int first_initial);

#endif

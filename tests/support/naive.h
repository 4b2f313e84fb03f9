/* For checking a primitive against its definition, written as plain loops over indices. */
#ifndef TENON_TESTS_NAIVE_H
#define TENON_TESTS_NAIVE_H

#include "op/op.h"
#include "support/modes.h"

/* Steps through the indices below `dims` in row-major order. */
#define FOR_EACH_INDEX(index, dims)                                                                                    \
    for (Axes index = first_index(dims); (index).count >= 0; next_index(&(index), dims)) // NOLINT(*-parentheses)
Axes first_index(tn_ints dims);
void next_index(Axes *index, tn_ints dims);
bool index_is_inside(const Axes *index, tn_ints dims);

tn_dtype random_dtype(uint64_t *seed, int classes);
/* From `low` to `high`, both included. */
int64_t random_in(uint64_t *seed, int64_t low, int64_t high);
Axes random_ints(uint64_t *seed, int count, int64_t low, int64_t high);
Axes random_permutation(uint64_t *seed, int count);
/* Whole numbers in that range, or the part of it that the type holds. Complex ones have both parts so. */
tn_value random_whole_tensor(uint64_t *seed, tn_dtype dtype, tn_ints dims, int low, int high);

void *element_address(tn_value tensor, const Axes *index);
/* The element, or a complex one's real part. */
double element_value(tn_value tensor, const Axes *index);
void assert_same_element(tn_value a, const Axes *a_index, tn_value b, const Axes *b_index);

/* The list of an operation's results. Also fails each of its first allocations in turn, and expects an error and no
 * leak each time. */
tn_value run_checked(const Op *op, int count, const tn_value *operands);
#define RUN_ALL(op, ...) run_checked(op, COUNT_OF(((tn_value[]){__VA_ARGS__})), (tn_value[]){__VA_ARGS__})
#define RUN(op, ...) tn_at(RUN_ALL((op), __VA_ARGS__), 0)

/* The graph of a callback whose parameters are like the members of `args`. */
Graph *region_like(tn_value args, tn_callback *callback, void *data);
/* The same, with `count` scalars of one type. */
Graph *scalar_region(tn_dtype dtype, int count, tn_callback *callback, void *data);

/* Runs `trial` with seeds from 0, each in a scope of its own. */
void run_trials(int count, void (*trial)(uint64_t *seed));

#endif

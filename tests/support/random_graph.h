/* Seeded random programs whose results are the same bits in whatever order their sums are taken. */
#ifndef TENON_TESTS_RANDOM_GRAPH_H
#define TENON_TESTS_RANDOM_GRAPH_H

#include "support/naive.h"

typedef struct {
    uint64_t seed;
    int steps;
    int64_t most_elements; /* in one array */
    bool is_network;       /* mostly f32, with products and reductions along the last axis, which can go in tiles */
    int only_result;       /* counted from 1; 0 keeps them all */
} GraphRecipe;

/* A list of three tensors. */
tn_value random_graph_arguments(const GraphRecipe *recipe);
/* A tn_callback for a GraphRecipe. It makes more inputs of its own, and gives a list that starts like `args`. */
tn_value random_graph(tn_value args, void *data);

/* The rest is for the steps. A value's elements are whole numbers no larger than `bound`, unless that is infinite. */
typedef struct {
    tn_value value;
    double bound;
} Sample;

enum { MOST_SAMPLES = 200 };
typedef struct {
    const GraphRecipe *recipe;
    uint64_t *seed;
    int depth, count;
    Sample samples[MOST_SAMPLES];
} Generator;

typedef Sample GraphStep(Generator *generator, Sample x);
/* Those that move data, and those that reduce it. */
GraphStep step_move, step_index, step_update, step_reduce, step_contract;

#define ROLL(low, high) random_in(generator->seed, low, high)
#define ONE_IN(count) (random_below(generator->seed, count) == 0)

int64_t awkward_size(Generator *generator);
Sample fresh_sample(Generator *generator, tn_dtype dtype, tn_ints dims);
/* A value of that shape, made from earlier ones where it can be. */
Sample sample_shaped(Generator *generator, tn_dtype dtype, tn_ints dims);
/* x, or else small whole numbers made from it, so that its bound is at most `bound` or 4. */
Sample sample_within(Sample x, double bound);
/* Integers from about 0 to `size`, a few of them out of range. */
tn_value random_indices(Generator *generator, tn_ints dims, int64_t size);

#endif

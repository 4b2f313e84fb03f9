/* What the contraction's planner and its portable loops know of the code built for each instruction set. */
#ifndef TNK_CONTRACT_MICRO_H
#define TNK_CONTRACT_MICRO_H

#include "kernels/contract.h"

typedef enum {
    TNK_NOTHING_TO_SUM, /* C is empty, or k is */
    TNK_TILES,          /* register tiles that broadcast A against packed panels of B */
    TNK_TILES_IN_PLACE, /* the same on B where it lies */
    TNK_SCALED_ROWS,    /* few rows, B contiguous in n: one pass that adds up multiples of B's rows */
    TNK_DOTS,           /* few rows, B contiguous in k: one pass of dot products */
} tnk_method;

enum {
    TNK_TILE_ROWS = 6,

    TNK_WIDEST_VECTOR = 64,      /* bytes */
    TNK_WIDEST_PANEL = 256,      /* bytes */
    TNK_M_BLOCK = 192,           /* rows whose offsets are listed at once */
    TNK_MAX_TILE_N_BLOCK = 1024, /* columns */
    TNK_MAX_TILE_K_BLOCK = 512,
    TNK_DOT_COLUMNS = 256,
    TNK_PACK_ROWS = 8,
    /* No plan with a k below 2048 asks for more scratch than this for each thread. */
    TNK_MAX_WORKER_BYTES = 512 * 1024,
};

/* A box of the contraction. Offsets count elements from the pointers. */
typedef struct {
    int64_t rows, columns, depth;
    const int64_t *a_rows, *c_rows, *b_columns, *c_columns, *a_depths, *b_depths;
    int64_t a_step, b_step; /* along k, for the methods that need k to be one axis */
    const void *a, *b;
    void *c;
    int64_t sign;             /* 0 replaces C, 1 adds to it and -1 subtracts from it */
    void *panels;             /* the one that starts at column j lies at j * depth */
    int64_t columns_in_place; /* how many leading columns are read from `b` and not from panels */
    bool a_in_fours;          /* each four of k, from the first on, are neighbours in A */
    bool dense_in_c;          /* the columns are known to be neighbours there */
    int64_t k_block;
    void *buffer;
} tnk_box;

typedef struct {
    int64_t lanes, panel_columns;
    void (*pack)(const tnk_box *box);
    void (*tiles)(const tnk_box *box);
    void (*scaled_rows)(const tnk_box *box);
    void (*dots)(const tnk_box *box);
    /* Sums `depth` dense copies of the box that lie `b_step` apart in `buffer`, with rows `a_step` apart, into C. */
    void (*sum_parts)(const tnk_box *box);
} tnk_microkernels;

typedef void tnk_microkernel_source(int64_t element, tnk_microkernels *kernels);

/* Those for this CPU. The library picks at run time; a copy built alone has the one build. */
TNK_API void tnk_pick_microkernels(int64_t element, tnk_microkernels *kernels);

/* Where each table and buffer lies in a worker's scratch, in bytes. */
typedef struct {
    int64_t rows, columns, depths, buffer, panels, end;
} tnk_scratch_layout;

static inline tnk_scratch_layout tnk_lay_out_scratch(const tnk_contraction *plan) {
    int64_t bytes = tnk_element_bytes((tnk_element)plan->element), pair = 2 * sizeof(int64_t);
    int64_t rows = tnk_smaller(plan->m.total, TNK_M_BLOCK), depths = 0, buffer = 0, panels = 0;
    if (plan->method == TNK_SCALED_ROWS) buffer = rows * plan->n_block;
    else if (plan->method == TNK_DOTS) buffer = rows * (plan->k_block + TNK_WIDEST_VECTOR);
    else {
        depths = plan->k_block;
        buffer = plan->k_block * (TNK_TILE_ROWS + 2);
        panels = plan->k_block * plan->n_block;
    }
    tnk_scratch_layout layout = {0, 0, 0, 0, 0, 0};
    layout.columns = tnk_round_up(rows * pair, 64);
    layout.depths = layout.columns + tnk_round_up(plan->n_block * pair, 64);
    layout.buffer = layout.depths + tnk_round_up(depths * pair, 64);
    layout.panels = layout.buffer + tnk_round_up(buffer * bytes, 64);
    layout.end = layout.panels + tnk_round_up(panels * bytes, 64);
    return layout;
}

/* tnk_contract with given microkernels. */
TNK_API void tnk_contract_using(tnk_microkernel_source *source, const tnk_contraction *plan, const void *a,
                                const void *b, void *c, void *scratch, const tnk_workers *workers);

#endif

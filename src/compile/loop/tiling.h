/* How the nest of a product runs: C[m, n] = sum over k of A[m, k] * B[k, n], and then its epilogue.
 *
 * A tile is a few rows of C by a panel of its columns, held in registers. A block is a range of tiles, of panels and of
 * terms, whose part of B stays in cache. A and B are expressions, so whatever produces them is computed on the way in.
 * The order of each sum is settled before the number of threads is looked at. */
#ifndef TENON_COMPILE_LOOP_TILING_H
#define TENON_COMPILE_LOOP_TILING_H

#include "compile/loop/nest.h"

enum { CACHE_LINE_BYTES = 64, MAX_TILE_SUMS = 32, DOT_COLUMNS = 4, MAX_STREAMED_TILES = 4 };

/* The bits of Expr's `sides`. */
typedef enum { SIDE_A = 1, SIDE_B = 2, SIDE_EPILOGUE = 4 } Side;

/* Where the tiles find B. A staged or packed B is one run of terms for each vector of columns. */
typedef enum {
    B_IN_PLACE,   /* computed in registers */
    B_STAGED,     /* in scratch, a block at a time */
    B_TRANSPOSED, /* likewise, having been computed in vectors of terms */
    B_PACKED,     /* a constant, all of which was laid out when the program was compiled */
    B_DOTS        /* computed in registers, in vectors of terms, whose lanes are summed at the end */
} BSource;

typedef struct {
    int count, at[MAX_LOOPS];
} Loops;

/* The lines of B that the next block needs: `columns` of them side by side, `rows` times. */
typedef struct {
    int64_t rows, columns, row_bytes;
    bool is_contiguous; /* then they are this block's share of all that the next range of panels needs */
} Footprint;

struct Tiling {
    Expr *a, *b;
    Loops batch, outer_m; /* not the loops that a strip holds still */
    int m_loop, n_loop;   /* a tile lies along these; the first may be -1 */
    BSource b_source;
    bool stages_a;            /* a tile's rows of A go to scratch first */
    bool finishes_in_place;   /* the epilogue takes the sums from registers, not from scratch */
    int group;                /* the terms in each lane of a factor: more than one for narrow integers */
    bool a_is_unsigned;       /* in groups of four, one factor is, and the other is not */
    int lanes, width, height; /* a tile has `width` vectors in each of `height` rows, or of one fewer */

    int64_t terms;
    int64_t m_tiles, tiles; /* along m_loop, and in all */
    int64_t vectors, panels;
    int64_t batches, m_blocks, n_blocks, k_blocks;
    /* Reduced loops before `split_level` have one turn in each block. That one is cut in `split_blocks`, at multiples
     * of `split_unit`. Those from `spelt_level` on are spelt out; else the last does `unroll` steps in a turn. */
    int split_level, spelt_level, unroll;
    int64_t split_blocks, split_unit;
    int64_t block_terms, block_vectors; /* the most */

    /* Places in scratch, and the sizes of a run of B and a row of A */
    int64_t a_place, sums_place, dots_place, b_run_bytes, a_row_bytes;

    Expr *b_load;         /* the largest that B has, if it is worth prefetching or packing */
    int64_t lookahead;    /* if not 0, dots prefetch it this many bytes ahead of each use */
    Footprint next_block; /* else this is, if it has rows */
};

/* For a nest whose loops are ordered. Sets its `tiling` and the kernel's `parts` and `scratch_bytes`. */
bool kernel_tile(Kernel *kernel, const Target *target);

/* The two factors of a product's nest. */
Expr *const *product_factors(const Nest *nest);
/* A factor whose words hold the elements of a load, of `dtype` once those bits of each byte are flipped. */
typedef struct {
    const Expr *load; /* NULL for any other */
    tn_dtype dtype;
    uint8_t flipped;
} StoredFactor;
StoredFactor stored_factor(const Expr *factor, int group);
/* Whether such a factor's words are in memory, one after the other. */
bool is_stored_as_words(const Nest *nest, const Expr *factor, int group);
/* How many turns of a loop one call of the kernel covers, at most. */
int64_t tiled_extent(const Kernel *kernel, int loop);
/* How many terms each turn of the reduced loop at that level has. */
int64_t terms_inside(const Nest *nest, int level);
/* Of a vector of sums, and so of a factor's words. */
int64_t tiling_vector_bytes(const Tiling *tiling);

/* blocks.c: the rest of the tiling, once the tile is chosen. `cycles` is the work of one call. */
void tiling_choose_blocks(Kernel *kernel, Tiling *tiling, const Target *target, double cycles);

#endif

/* What the parts of a product's emitter share: blocks.c has the loops over blocks, tiles, panels and terms, factors.c
 * computes and stages A and B, tile.c multiplies them and runs the epilogue, and prefetch.c looks ahead. */
#ifndef TENON_COMPILE_EMIT_TILER_H
#define TENON_COMPILE_EMIT_TILER_H

#include "compile/emit/emitter.h"
#include "compile/loop/tiling.h"

/* The nest with the columns in its lanes, or the terms, or the terms of several columns at once. */
typedef enum { ALONG_N, ALONG_K, ALONG_DOTS, DIRECTION_COUNT } Direction;

typedef struct {
    Nest nest;
    Elements *values;
    Turn turn;
} Aspect;

typedef struct {
    Inst *number, *k_block;
    Inst *first_tile, *end_tile, *first_vector, *end_vector;
    Inst *first_turn, *end_turn; /* of the loop at the tiling's `split_level` */
    Inst *first_term;
} TileBlock;

typedef struct {
    Emitter emitter;
    const Kernel *kernel;
    const Nest *nest;
    const Tiling *tiling;
    Aspect aspects[DIRECTION_COUNT];
    Inst *scratch, *strip_start, *strip_rows;

    /* In hand */
    TileBlock block;
    Inst *tile, *first_row, *row, *vector;
    int height;
    int64_t step_terms, spelt_terms; /* in this step, and before it in the same turn of a loop */
    Inst *last_dots[MAX_LOOPS];      /* the counters of the step before, by loop */
    uint64_t still;                  /* loops whose counters are those of the values that are there already */
    Elements sums[MAX_TILE_SUMS];
    int sum_count;
    Inst *next_block, *next_lines; /* where the prefetches of the block start, and those of the tile */
} Tiler;

typedef void Visit(Tiler *tiler);

static inline Inst *tiler_number(const Tiler *tiler, int64_t number) {
    return vir_i64(tiler->emitter.function, number);
}
static inline Inst *plus(Inst *value, int64_t more) { return vir_add(value, vir_i64(value->function, more)); }
static inline Inst *times(Inst *value, int64_t factor) { return vir_mul(value, vir_i64(value->function, factor)); }
static inline Inst **counter_at(Tiler *tiler, int level) { return &tiler->emitter.counters[tiler->nest->order[level]]; }

/* blocks.c */

/* Sets the counters of the batch, of the columns and of the terms to the block's first. */
TileBlock tiler_find_block(Tiler *tiler, Inst *number, Inst *k_block);
void tiler_take_row(Tiler *tiler, Inst *row);
/* Visits each `width` vectors of the block's columns, having set the turn of ALONG_N. */
void each_panel(Tiler *tiler, int width, Visit *visit);

typedef struct {
    Visit *visit;
    bool in_vectors;     /* a step is a vector of words, not one */
    bool is_innermost;   /* it is unrolled, and carries the sums */
    bool computes_b;     /* the parts of B that vary only with outer loops are defined there, */
    Direction direction; /* along this */
} TermLoop;
/* Visits each step of the block's terms. */
void each_term(Tiler *tiler, const TermLoop *loop);
/* `base`, moved on by that many bytes for each term before the one in hand. */
VirAddress at_term(Tiler *tiler, Inst *base, int64_t bytes);

/* factors.c */

/* Defines the side's expressions whose levels are in that range. */
Emitter *tiler_define(Tiler *tiler, Direction direction, Side side, int first_level, int last_level);
/* A vector of the factor's terms, which are defined. */
Elements words_along_terms(Tiler *tiler, const Expr *factor);
/* The step's words: B's for each vector of the panel, and A's for one row in every lane. */
void words_of_b(Tiler *tiler, Elements *words);
Elements words_of_a(Tiler *tiler, int row);
Elements tiler_load(const Tiler *tiler, VirAddress address);
void tiler_store(VirAddress address, Elements vector);
void stage_b(Tiler *tiler);
void stage_a(Tiler *tiler);

/* tile.c */

Visit emit_tile;

/* prefetch.c */

void prefetch_start_block(Tiler *tiler);
void prefetch_start_tile(Tiler *tiler);
void prefetch_step(Tiler *tiler);

#endif

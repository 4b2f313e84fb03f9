/* Cuts a tiled product in blocks, for the caches and then for the threads, and lays out its scratch. */
#include <stdlib.h>

#include "compile/loop/tiling.h"

enum {
    MAX_BLOCK_WORDS = 640, /* summed in sequence, which bounds the error too */
    STREAMED_ROWS = 8,
    MAX_SPELT_STEPS = 8,
    STREAMED_SUMS_BYTES = 16 << 10,
    A_BLOCK_BYTES = 4 << 20, /* read again for each block of columns */
    MIN_PREFETCHED_BYTES = 128 << 10,
    PART_CYCLES = 12000,
    PARTS_PER_THREAD = 4 /* lets a thread that is ahead take over from one that is behind */
};

/* Half of the smallest second-level cache that goes with such vectors. */
static int64_t b_block_bytes(const Target *target) { return target->vector_bytes == 64 ? 256 << 10 : 128 << 10; }

static int64_t extent_at(const Nest *nest, int level) { return nest->loops[nest->order[level]].extent; }

/* A wide B that few tiles read goes a few rows at a time, as streams. */
static bool streams(const Nest *nest, const Tiling *tiling) {
    const Expr *load = tiling->b_load;
    return tiling->b_source == B_IN_PLACE && tiling->tiles <= MAX_STREAMED_TILES && tiling->panels > 2 && load &&
           load_span(load) > 2 * MIN_PREFETCHED_BYTES &&
           llabs(load_stride(load, nest->order[nest->depth - 1])) > 8 * CACHE_LINE_BYTES;
}

static void split_terms(const Nest *nest, Tiling *tiling) {
    int last = nest->depth - 1, level = last;
    bool goes_along_terms = tiling->stages_a || tiling->b_source == B_TRANSPOSED || tiling->b_source == B_DOTS;
    int64_t unit = (int64_t)tiling->group * (goes_along_terms ? max_of(tiling->lanes, 4) : 4);
    int64_t most = (int64_t)MAX_BLOCK_WORDS * tiling->group * (tiling->b_source == B_DOTS ? tiling->lanes : 1);
    if (streams(nest, tiling))
        most = max_of((int64_t)STREAMED_ROWS * (tiling->tiles > 1 ? 4 : tiling->height > 2 ? 2 : 1), unit);
    while (level > nest->parallel_depth && terms_inside(nest, level - 1) <= most) level--;
    int64_t extent = extent_at(nest, level), inside = terms_inside(nest, level);
    if (level < last || extent < unit) unit = 1;
    int64_t units = extent / unit;
    tiling->split_level = level;
    tiling->split_unit = unit;
    tiling->split_blocks = extent * inside <= most ? 1 : divide_up(units, max_of(most / inside / unit, 1));
    tiling->k_blocks = tiling->terms / inside / extent * tiling->split_blocks;
    tiling->block_terms = (divide_up(units, tiling->split_blocks) * unit + extent % unit) * inside;
}

static void unroll_terms(const Nest *nest, Tiling *tiling) {
    bool has_dots = tiling->b_source == B_DOTS;
    int64_t steps = divide_up(extent_at(nest, nest->depth - 1), tiling->group * (has_dots ? tiling->lanes : 1));
    int64_t most = has_dots || tiling->height * tiling->width > 8 ? MAX_SPELT_STEPS / 2 : MAX_SPELT_STEPS;
    tiling->unroll = has_dots ? 1 : steps % 4 == 0 && nest->cost > 100000 ? 4 : steps % 2 == 0 ? 2 : 1;
    tiling->spelt_level = nest->depth;
    while (tiling->spelt_level > tiling->split_level + (tiling->split_blocks > 1) && steps <= most)
        if (--tiling->spelt_level > tiling->split_level) steps *= extent_at(nest, tiling->spelt_level - 1);
}

static int64_t tile_row_bytes(const Tiling *tiling) { return tiling->height * tiling_vector_bytes(tiling); }

static void fit_caches(const Nest *nest, Tiling *tiling, const Target *target) {
    int64_t panel_bytes = tiling->width * tiling_vector_bytes(tiling) * (tiling->block_terms / tiling->group);
    int64_t panels = streams(nest, tiling) ? STREAMED_SUMS_BYTES / (tile_row_bytes(tiling) * tiling->width)
                                           : b_block_bytes(target) / panel_bytes;
    tiling->n_blocks = divide_up(tiling->panels, max_of(panels, 1));
    int64_t tiles = tiling->tiles;
    if (tiling->n_blocks > 1)
        tiles = max_of(A_BLOCK_BYTES / (tile_row_bytes(tiling) / tiling->lanes * tiling->terms / tiling->group), 64);
    int64_t sums_bytes = tile_row_bytes(tiling) * tiling->width * divide_up(tiling->panels, tiling->n_blocks);
    if (tiling->k_blocks > 1) tiles = min_of(tiles, max_of(b_block_bytes(target) / sums_bytes, 1));
    tiling->m_blocks = divide_up(tiling->tiles, tiles);
}

/* The cycles of the slowest thread. Each block of rows fetches B again, and each block of columns A. */
static double shared_cycles(const Tiling *tiling, int threads, double cycles, int64_t m_blocks, int64_t n_blocks) {
    double words = (double)tiling->terms / tiling->group, batches = (double)tiling->batches;
    double b_lines = words * (double)(tiling->vectors * tiling_vector_bytes(tiling)) / CACHE_LINE_BYTES;
    double a_lines = words * (double)(tiling->tiles * tile_row_bytes(tiling)) / tiling->lanes / CACHE_LINE_BYTES;
    double each_b = tiling->b_source == B_TRANSPOSED ? 6 : tiling->b_source == B_PACKED ? 2 : 4;
    cycles += batches * (each_b * b_lines * (double)(m_blocks - 1) + a_lines * (double)(n_blocks - 1));
    /* A thread that takes columns reads all the rows that the others wrote. */
    if (tiling->batches * m_blocks < threads) cycles += 4 * a_lines * (threads - 1);
    double largest = (double)divide_up(tiling->tiles, m_blocks) / (double)tiling->tiles *
                     (double)divide_up(tiling->panels, n_blocks) / (double)tiling->panels / batches;
    int64_t blocks = tiling->batches * m_blocks * n_blocks;
    double mean = 1 / (double)blocks, share = (double)(divide_up(blocks, threads) - 1) * mean + largest;
    return cycles * (share + 0.1 * largest);
}

static void share_blocks(Kernel *kernel, Tiling *tiling, const Target *target, double cycles) {
    double worth = cycles / PART_CYCLES;
    int64_t most = worth < PARTS_PER_THREAD * target->threads ? (int64_t)worth : PARTS_PER_THREAD * target->threads;
    int threads = (int)min_of(target->threads, most);
    kernel->parts = 1;
    if (threads < 2) return;
    int64_t least_m = tiling->m_blocks, least_n = tiling->n_blocks, spare = divide_up(most, tiling->batches);
    /* Each cut of the columns shortens the streams, which the hardware is slow to pick up. */
    if (streams(kernel->nests.at[0], tiling) && tiling->batches * least_n % threads == 0) spare = 0;
    double best = shared_cycles(tiling, threads, cycles, least_m, least_n);
    for (int64_t m = least_m; m <= min_of(tiling->tiles, least_m + spare); m++)
        for (int64_t n = least_n; n <= min_of(tiling->panels, least_n + spare / m + (spare > 0)); n++) {
            double slowest = shared_cycles(tiling, threads, cycles, m, n);
            if (slowest >= best) continue;
            best = slowest;
            tiling->m_blocks = m;
            tiling->n_blocks = n;
        }
    int64_t blocks = tiling->batches * tiling->m_blocks * tiling->n_blocks;
    kernel->parts = blocks <= 4 * most ? blocks : most / threads * threads;
}

static void lay_out_scratch(Kernel *kernel, Tiling *tiling) {
    int64_t vector = tiling_vector_bytes(tiling), words = tiling->block_terms / tiling->group;
    bool stages_b = tiling->b_source == B_STAGED || tiling->b_source == B_TRANSPOSED;
    tiling->block_vectors = min_of(divide_up(tiling->panels, tiling->n_blocks) * tiling->width, tiling->vectors);
    /* An odd number of lines keeps runs and rows out of each other's sets. */
    tiling->b_run_bytes = tiling->b_source == B_PACKED
                              ? tiling->terms / tiling->group * vector
                              : (divide_up(words * vector, CACHE_LINE_BYTES) | 1) * CACHE_LINE_BYTES;
    tiling->a_row_bytes = (divide_up(words * vector / tiling->lanes, CACHE_LINE_BYTES) | 1) * CACHE_LINE_BYTES;
    tiling->a_place = stages_b ? tiling->block_vectors * tiling->b_run_bytes : 0;
    tiling->dots_place = tiling->a_place + (tiling->stages_a ? tiling->height * tiling->a_row_bytes : 0);
    tiling->sums_place = tiling->dots_place + (tiling->b_source == B_DOTS ? tile_row_bytes(tiling) * tiling->lanes : 0);
    int64_t sums = tiling->k_blocks > 1        ? divide_up(tiling->tiles, tiling->m_blocks) * tiling->block_vectors
                   : tiling->finishes_in_place ? 0
                                               : tiling->width;
    kernel->scratch_bytes = round_up(tiling->sums_place + sums * tile_row_bytes(tiling), CACHE_LINE_BYTES);
}

/* The bytes between two terms of a load, if it steps evenly through them all; else 0. */
static int64_t term_stride(const Nest *nest, const Expr *load) {
    int64_t stride = load_stride(load, nest->order[nest->depth - 1]);
    for (int level = nest->parallel_depth; level < nest->depth; level++)
        if (load_stride(load, nest->order[level]) != stride * terms_inside(nest, level)) return 0;
    return stride;
}

/* The bytes that a load reads for one column. */
static int64_t column_bytes(const Nest *nest, const Expr *load) {
    int64_t bytes = dtypes[load->dtype].bytes;
    for (int level = nest->parallel_depth; level < nest->depth; level++)
        if (load->loops >> nest->order[level] & 1) bytes *= extent_at(nest, level);
    return bytes;
}

static void choose_prefetches(const Nest *nest, Tiling *tiling) {
    const Expr *load = tiling->b_load;
    if (!load || load->residence == RESIDES_IN_STRIP || load_span(load) < MIN_PREFETCHED_BYTES) return;
    int64_t across = load_stride(load, tiling->n_loop), columns = tiling->block_vectors * tiling->lanes;
    int64_t contiguous = tiling->b_source == B_PACKED         ? tiling->block_vectors * tiling->b_run_bytes
                         : across == column_bytes(nest, load) ? columns * across
                                                              : 0;
    if (tiling->b_source == B_DOTS) tiling->lookahead = across * tiling->lanes;
    else if (tiling->b_source == B_IN_PLACE && (tiling->tiles == 1 || !streams(nest, tiling))) return;
    else if (contiguous && tiling->batches * tiling->n_blocks > 1)
        tiling->next_block =
            (Footprint){divide_up(contiguous, CACHE_LINE_BYTES * tiling->k_blocks), 1, CACHE_LINE_BYTES, true};
    else if (!contiguous && across == dtypes[load->dtype].bytes && term_stride(nest, load) &&
             tiling->batches * tiling->n_blocks * tiling->k_blocks > 1)
        tiling->next_block =
            (Footprint){tiling->block_terms, divide_up(columns * across, CACHE_LINE_BYTES), term_stride(nest, load)};
}

void tiling_choose_blocks(Kernel *kernel, Tiling *tiling, const Target *target, double cycles) {
    const Nest *nest = kernel->nests.at[0];
    split_terms(nest, tiling);
    unroll_terms(nest, tiling);
    tiling->finishes_in_place &= tiling->k_blocks == 1;
    fit_caches(nest, tiling, target);
    if (!nest->row_depth) share_blocks(kernel, tiling, target, cycles);
    lay_out_scratch(kernel, tiling);
    choose_prefetches(nest, tiling);
}

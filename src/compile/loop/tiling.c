/* Chooses a product's tile by estimated cycles: which loops it lies along, its size, and how it gets its factors. */
#include "compile/loop/tiling.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_HEIGHT = 16, MAX_DOT_HEIGHT = 4, LEVEL_1_BYTES = 24 << 10, LEVEL_2_BYTES = 256 << 10 };
/* Lines that are a multiple of this apart share one set of the first-level cache, which holds about so many. */
enum { WAY_BYTES = 4096, MAX_CROWDED_ROWS = 9 };
/* In cycles, on a core that starts two multiply-adds and two loads in each. */
static const double sum_latency = 4, tile_overhead = 16, level_2_line = 2, transposing = 3.5, far_line = 8;

typedef struct {
    Kernel *kernel;
    Nest *nest;
    const Target *target;
    int registers, parts;
    Tiling best;
    double best_cycles;
} Search;

Expr *const *product_factors(const Nest *nest) { return nest->accumulators.at->next->args; }

int64_t tiled_extent(const Kernel *kernel, int loop) {
    const Nest *nest = kernel->nests.at[0];
    for (int level = 0; level < nest->row_depth; level++)
        if (nest->order[level] == loop) return level + 1 < nest->row_depth ? 1 : kernel->strip_rows;
    return loop < 0 ? 1 : nest->loops[loop].extent;
}

int64_t terms_inside(const Nest *nest, int level) {
    int64_t terms = 1;
    while (++level < nest->depth) terms *= nest->loops[nest->order[level]].extent;
    return terms;
}

int64_t tiling_vector_bytes(const Tiling *tiling) { return (int64_t)tiling->lanes * dtypes[tiling->a->dtype].bytes; }

static int last_loop(const Nest *nest) { return nest->order[nest->depth - 1]; }

static void mark_side(Expr *expr, Side side) {
    if (expr->sides & side) return;
    expr->sides |= (uint8_t)side;
    for (int i = 0; i < 3 && expr->args[i]; i++) mark_side(expr->args[i], side);
    for (int i = 0; i < expr->term_count; i++) mark_side(expr->terms[i].atom, side);
}

static void mark_sides(const Nest *nest, const Tiling *tiling) {
    for (int id = 0; id < nest->exprs.all.count; id++) nest->exprs.all.at[id]->sides = 0;
    mark_side(tiling->a, SIDE_A);
    mark_side(tiling->b, SIDE_B);
    for (int i = 0; i < nest->stores.count; i++) {
        mark_side(nest->stores.at[i].index, SIDE_EPILOGUE);
        mark_side(nest->stores.at[i].value, SIDE_EPILOGUE);
    }
}

/* Narrow integers */

static const Expr *unwidened(const Expr *factor) {
    return factor->kind == EXPR_APPLY && factor->prim == PRIM_CONVERT ? factor->args[0] : factor;
}

static bool fits(const Expr *factor, int bits, bool is_signed) {
    tn_dtype dtype = unwidened(factor)->dtype;
    if (dtype_is(dtype, CLASS_SIGNED)) return is_signed && dtypes[dtype].bits <= bits;
    return dtype_is(dtype, CLASS_INTEGER) && dtypes[dtype].bits <= bits - is_signed;
}

static void choose_group(const Search *search, Tiling *tiling) {
    int64_t run = search->nest->loops[last_loop(search->nest)].extent;
    tiling->group = 1;
    if (!dtype_is(tiling->a->dtype, CLASS_INTEGER) || dtypes[tiling->a->dtype].bytes != 4 ||
        search->target->vector_bytes < 32)
        return;
    if (run % 2 == 0 && fits(tiling->a, 16, true) && fits(tiling->b, 16, true)) tiling->group = 2;
    tiling->a_is_unsigned = fits(tiling->a, 8, false) && fits(tiling->b, 8, true);
    bool are_bytes = tiling->a_is_unsigned || (fits(tiling->a, 8, true) && fits(tiling->b, 8, false));
    if (run % 4 == 0 && are_bytes && search->target->is_host && cpu_has_byte_dots()) tiling->group = 4;
}

StoredFactor stored_factor(const Expr *factor, int group) {
    const Expr *value = group > 1 ? unwidened(factor) : factor;
    StoredFactor stored = {value, value->dtype};
    const Expr *bits = value->kind == EXPR_APPLY && value->prim == PRIM_BITCAST ? value->args[0] : NULL;
    if (group > 1 && bits && dtypes[bits->dtype].bytes == 1 && bits->kind == EXPR_APPLY && bits->prim == PRIM_XOR &&
        bits->args[1]->kind == EXPR_CONSTANT)
        stored = (StoredFactor){bits->args[0], value->dtype, (uint8_t)bits->args[1]->number};
    if (stored.load->kind != EXPR_LOAD || dtypes[stored.dtype].bits < 8) stored.load = NULL;
    return stored;
}

bool is_stored_as_words(const Nest *nest, const Expr *factor, int group) {
    const Expr *load = stored_factor(factor, group).load;
    return load && (group == 1 || dtypes[load->dtype].bytes * group == 4) &&
           index_stride(load->args[0], last_loop(nest)) == 1 && !index_is_irregular(load->args[0], last_loop(nest));
}

/* Costs */

/* The instructions for one vector of a side along `loop`, without those that leave the loop `inner`. */
static double side_cost(const Nest *nest, Side side, int loop, int inner, int lanes) {
    double cost = 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *expr = nest->exprs.all.at[id];
        if (expr->sides & side && (inner < 0 ? expr->loops : expr->loops >> inner & 1))
            cost += expr_cost(expr, loop, lanes);
    }
    return cost;
}

static double epilogue_cost(const Nest *nest, const Tiling *tiling) {
    double cost = side_cost(nest, SIDE_EPILOGUE, tiling->n_loop, tiling->n_loop, tiling->lanes);
    for (int i = 0; i < nest->stores.count; i++)
        cost += 2 * access_cost(nest->stores.at[i].index, tiling->n_loop, tiling->lanes);
    return cost;
}

/* What the choice of a tile's size leaves as it is. Costs are instructions for one vector. */
typedef struct {
    double b_along_n, b_along_k, a_along_k, epilogue, k_waste;
    double b_stride, b_span; /* in bytes: between terms, and over all of them */
    int64_t a_row_stride;    /* in bytes */
    bool a_is_far;           /* large, with each term on another line */
    bool can_pack;
} Costs;

static Expr *largest_load(const Nest *nest, Side side, int n_loop) {
    Expr *largest = NULL;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        Expr *load = nest->exprs.all.at[id];
        if (load->sides & side && load->kind == EXPR_LOAD && !index_is_irregular(load->args[0], n_loop) &&
            (!largest || load_span(load) > load_span(largest)))
            largest = load;
    }
    return largest;
}

static bool can_pack(const Search *search, const Tiling *tiling) {
    const Expr *load = tiling->b_load;
    if (!search->target->is_host || !load || load->residence != RESIDES_IN_CONSTANT ||
        load != stored_factor(tiling->b, tiling->group).load)
        return false;
    for (const Term *term = load->args[0]->terms; term < load->args[0]->terms + load->args[0]->term_count; term++)
        if (term->atom->kind != EXPR_LOOP ||
            (term->atom->number != tiling->n_loop && search->nest->loops[term->atom->number].kind != AXIS_REDUCED))
            return false;
    return true;
}

static double words_cost(const Nest *nest, const Tiling *tiling, const Expr *factor, Side side) {
    if (is_stored_as_words(nest, factor, tiling->group)) return 1;
    double each = side_cost(nest, side, last_loop(nest), last_loop(nest), tiling->lanes);
    return tiling->group > 1 ? (each + 2) * tiling->group : each;
}

static Costs costs_of(const Search *search, const Tiling *tiling) {
    const Nest *nest = search->nest;
    int k = last_loop(nest), group = tiling->group;
    double each = side_cost(nest, SIDE_B, tiling->n_loop, k, tiling->lanes), run = (double)nest->loops[k].extent;
    const Expr *load = tiling->b_load;
    const Expr *a = largest_load(nest, SIDE_A, tiling->n_loop);
    double stride = load ? (double)llabs(load_stride(load, k)) : 0;
    return (Costs){group > 1 ? (each + 1) * group : each,
                   words_cost(nest, tiling, tiling->b, SIDE_B),
                   words_cost(nest, tiling, tiling->a, SIDE_A),
                   epilogue_cost(nest, tiling),
                   ceil(run / group / tiling->lanes) * group * tiling->lanes / run,
                   stride,
                   stride * (double)tiling->terms,
                   a ? llabs(load_stride(a, tiling->m_loop)) : 0,
                   a && load_span(a) > 4 * (int64_t)LEVEL_2_BYTES &&
                       llabs(load_stride(a, k)) > 4 * (int64_t)CACHE_LINE_BYTES,
                   can_pack(search, tiling)};
}

/* The cycles of one tile, with its epilogue. */
static double tile_cycles(const Search *search, const Tiling *tiling, const Costs *costs, int height, int width) {
    double sums = height * width, parts = search->parts, words = (double)tiling->terms / tiling->group;
    bool is_fused = dtype_is(tiling->a->dtype, CLASS_INEXACT) || tiling->group == 4;
    double products = sums * parts * parts * (is_fused ? 0.5 : 0.75), finish = sums * costs->epilogue / 2;
    if (!height || !width) return 0;
    if (tiling->b_source == B_DOTS) {
        double step = products * DOT_COLUMNS + (costs->b_along_k * DOT_COLUMNS + costs->a_along_k * height) / 4;
        step = fmax(fmax(step, sum_latency * parts), level_2_line * DOT_COLUMNS);
        return step * words * costs->k_waste / DOT_COLUMNS + tiling->lanes * (4 + 2.5 * height * parts) + finish;
    }
    bool is_in_place = tiling->b_source == B_IN_PLACE;
    double step = products + (is_in_place ? width * fmax(costs->b_along_n - 1, 0) / 3 : 0);
    double lines = width * (double)tiling_vector_bytes(tiling) / CACHE_LINE_BYTES;
    step = fmax(fmax(step, (height + width) * parts * 0.55), sum_latency * parts) + (height + width + 2) / 24.0;
    if (words * lines * CACHE_LINE_BYTES > LEVEL_1_BYTES) step = fmax(step, level_2_line * lines) + lines / 16;
    /* Lines that lie far apart crowd into a few sets of each cache, and are prefetched badly. */
    if (is_in_place && costs->b_stride > lines * CACHE_LINE_BYTES && costs->b_span > LEVEL_1_BYTES)
        step *= costs->b_span <= LEVEL_2_BYTES ? 1.08 : tiling->tiles <= MAX_STREAMED_TILES ? 1.15 : 1.5;
    int64_t alignment = min_of(costs->a_row_stride & -costs->a_row_stride, WAY_BYTES);
    if (!tiling->stages_a && height * alignment > (int64_t)MAX_CROWDED_ROWS * WAY_BYTES) step *= 1.5;
    if (!tiling->stages_a && costs->a_is_far) step += far_line / (double)min_of(tiling->panels, 4);
    return step * words + tile_overhead + finish;
}

static double panel_cycles(const Search *search, const Tiling *tiling, const Costs *costs, int width) {
    int64_t tall = tiled_extent(search->kernel, tiling->m_loop) - tiling->m_tiles * (tiling->height - 1);
    return (double)tall * tile_cycles(search, tiling, costs, tiling->height, width) +
           (double)(tiling->m_tiles - tall) * tile_cycles(search, tiling, costs, tiling->height - 1, width);
}

static double staging_cycles(const Tiling *tiling, const Costs *costs) {
    double words = (double)tiling->terms / tiling->group, rows = (double)tiling->tiles * tiling->height;
    double each = tiling->b_source == B_STAGED       ? costs->b_along_n / 3 + 1.5
                  : tiling->b_source == B_TRANSPOSED ? (costs->b_along_k / 3 + transposing) * costs->k_waste
                                                     : 0;
    double passes = ceil((double)tiling->vectors * (double)tiling_vector_bytes(tiling) * words / LEVEL_2_BYTES);
    double a = tiling->stages_a ? (costs->a_along_k / 3 + 1) * costs->k_waste * rows * passes / tiling->lanes : 0;
    return (each * (double)tiling->vectors + a) * words;
}

/* The search */

static int64_t extent_of_all(const Kernel *kernel, const Loops *loops) {
    int64_t extent = 1;
    for (int i = 0; i < loops->count; i++) extent *= tiled_extent(kernel, loops->at[i]);
    return extent;
}

static void try_size(Search *search, Tiling *tiling, const Costs *costs, int most_rows, int width) {
    int64_t rows = tiled_extent(search->kernel, tiling->m_loop),
            outer = extent_of_all(search->kernel, &tiling->outer_m);
    tiling->m_tiles = divide_up(rows, most_rows);
    tiling->tiles = outer * tiling->m_tiles;
    tiling->height = (int)divide_up(rows, tiling->m_tiles);
    tiling->width = width;
    tiling->panels = divide_up(tiling->vectors, width);
    int64_t whole = tiling->vectors / width;
    double panels = (double)whole * panel_cycles(search, tiling, costs, width) +
                    panel_cycles(search, tiling, costs, (int)(tiling->vectors % width));
    double cycles = (double)tiling->batches * ((double)outer * panels + staging_cycles(tiling, costs));
    if (tiling->b_source == B_PACKED) cycles *= 1.005; /* a second copy must pay for its memory */
    if (cycles >= search->best_cycles) return;
    search->best = *tiling;
    search->best_cycles = cycles;
}

static void try_source(Search *search, Tiling *tiling, const Costs *costs, bool a_is_plain) {
    bool is_fused = dtype_is(tiling->a->dtype, CLASS_INEXACT) || tiling->group == 4;
    int spare = search->registers - (is_fused ? 1 : 2) - 2 * (search->parts - 1);
    tiling->stages_a = !a_is_plain && tiling->b_source != B_DOTS;
    if (tiling->b_source == B_DOTS) {
        int most_rows = (int)min_of(max_of(spare / search->parts / DOT_COLUMNS - 1, 1), MAX_DOT_HEIGHT);
        try_size(search, tiling, costs, most_rows, 1);
        return;
    }
    for (int width = 1; width <= min_of(tiling->vectors, MAX_COPIES); width++) {
        int most_rows = (int)min_of(spare / search->parts / width - 1, MAX_HEIGHT);
        if (most_rows > 0) try_size(search, tiling, costs, most_rows, width);
    }
}

static void try_loops(Search *search, Tiling *tiling) {
    const Nest *nest = search->nest;
    int most_lanes = search->target->vector_bytes / dtypes[dtypes[tiling->a->dtype].real].bytes;
    int64_t columns = nest->loops[tiling->n_loop].extent;
    bool a_is_plain = tiling->group > 1 ? is_stored_as_words(nest, tiling->a, tiling->group) &&
                                              !stored_factor(tiling->a, tiling->group).flipped
                                        : side_cost(nest, SIDE_A, -1, -1, 1) <= 1;
    for (BSource source = B_IN_PLACE; source <= B_DOTS; source++) {
        tiling->b_source = source;
        tiling->lanes = source == B_DOTS || tiling->group > 1 ? most_lanes : lanes_for(columns, most_lanes);
        tiling->vectors = divide_up(columns, tiling->lanes);
        Costs costs = costs_of(search, tiling);
        bool has_rows = tiling->m_loop >= 0;
        if (source == B_IN_PLACE && columns % tiling->lanes) costs.b_along_n += 4.0 / (double)tiling->vectors;
        /* A second copy of a large constant pays only if several rows share it. */
        if (source != B_PACKED || (costs.can_pack && (has_rows || load_span(tiling->b_load) <= LEVEL_2_BYTES)))
            try_source(search, tiling, &costs, a_is_plain);
    }
}

static bool varies(const Expr *expr, int loop) { return expr->loops >> loop & 1; }

/* The loops that B does not vary with are those of m, and the rest count the batch. */
static void sort_loops(const Search *search, Tiling *tiling) {
    const Nest *nest = search->nest;
    tiling->batch.count = tiling->outer_m.count = 0;
    for (int level = (int)max_of(nest->row_depth - 1, 0); level < nest->parallel_depth; level++) {
        int loop = nest->order[level];
        Loops *loops = varies(tiling->b, loop) ? &tiling->batch : &tiling->outer_m;
        if (loop != tiling->n_loop && loop != tiling->m_loop) loops->at[loops->count++] = loop;
    }
    tiling->batches = extent_of_all(search->kernel, &tiling->batch);
}

static void try_columns(Search *search, int n_loop) {
    const Nest *nest = search->nest;
    Expr *const *factors = product_factors(nest);
    int b = !varies(factors[0], n_loop);
    Tiling tiling = {factors[!b], factors[b], .n_loop = n_loop, .m_loop = -1};
    tiling.terms = terms_inside(nest, nest->parallel_depth - 1);
    mark_sides(nest, &tiling);
    tiling.b_load = largest_load(nest, SIDE_B, n_loop);
    choose_group(search, &tiling);
    for (int level = nest->parallel_depth - 1; level >= max_of(nest->row_depth - 1, 0); level--) {
        if (nest->order[level] == n_loop || varies(tiling.b, nest->order[level])) continue;
        tiling.m_loop = nest->order[level];
        sort_loops(search, &tiling);
        try_loops(search, &tiling);
    }
    if (tiling.m_loop >= 0) return;
    sort_loops(search, &tiling);
    try_loops(search, &tiling);
}

static int vector_registers(const Target *target) {
#ifdef __aarch64__
    if (target->is_host) return 32;
#endif
    return target->vector_bytes == 64 ? 32 : 16;
}

bool kernel_tile(Kernel *kernel, const Target *target) {
    enum { MAX_UNROLLED_EPILOGUE = 200 };
    Nest *nest = kernel->nests.at[0];
    Expr *const *factors = product_factors(nest);
    Search search = {
        kernel, nest, target, vector_registers(target), element_part_count(factors[0]->dtype), .best_cycles = INFINITY};
    for (int level = nest->parallel_depth - 1; level >= nest->row_depth; level--)
        if (!varies(factors[0], nest->order[level]) || !varies(factors[1], nest->order[level]))
            try_columns(&search, nest->order[level]);
    if (!search.best.a) return fail(TN_ERROR_COMPILER, "compile: a fault in Tenon: a product has no columns");
    Tiling *tiling = nest->tiling = arena_copy(&kernel->arena, &search.best, 1, sizeof(Tiling));
    if (!tiling) return false;
    mark_sides(nest, tiling);
    tiling->finishes_in_place =
        tiling->height == 1 || tiling->height * tiling->width * epilogue_cost(nest, tiling) <= MAX_UNROLLED_EPILOGUE;
    nest->cost = (int64_t)fmin(2 * search.best_cycles, 1e15);
    tiling_choose_blocks(kernel, tiling, target, search.best_cycles);
    return true;
}

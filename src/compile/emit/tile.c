/* One tile of a product: its sums over a block's terms, and the epilogue after the last. */
#include "compile/emit/tiler.h"

static Elements zeros(const Tiler *tiler) {
    return element_constant(tiler->emitter.function, tiler->tiling->a->dtype, (int64_t[2]){0}, tiler->tiling->lanes);
}

static void start_sums(Tiler *tiler, int count) {
    tiler->sum_count = count;
    for (int i = 0; i < count; i++) tiler->sums[i] = zeros(tiler);
}

static Elements multiply_add(const Tiling *tiling, Elements a, Elements b, Elements sum) {
    if (tiling->group == 1) return element_fma(a, b, sum);
    bool swaps = tiling->group == 4 && !tiling->a_is_unsigned;
    sum.parts[0] = vir_apply(tiling->group == 2 ? VIR_DOT_PAIRS : VIR_DOT_QUADS, sum.parts[0]->type, 0,
                             (swaps ? b : a).parts[0], (swaps ? a : b).parts[0], sum.parts[0]);
    return sum;
}

static int width_in_hand(const Tiler *tiler) { return tiler->aspects[ALONG_N].turn.copies; }

static void add_outer_product(Tiler *tiler) {
    Elements b[MAX_COPIES] = {{0}}, *sum = tiler->sums;
    words_of_b(tiler, b);
    for (int row = 0; row < tiler->height; row++) {
        Elements a = words_of_a(tiler, row);
        for (int vector = 0; vector < width_in_hand(tiler); vector++, sum++)
            *sum = multiply_add(tiler->tiling, a, b[vector], *sum);
    }
    prefetch_step(tiler);
}

/* Dots: a few columns at a time leave their vectors in scratch, and then the lanes of them all are summed at once. */

static void add_dots(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int depth = tiler->nest->depth, columns = tiler->aspects[ALONG_DOTS].nest.jams;
    int words = (int)tiler->step_terms / tiling->group;
    Elements b[DOT_COLUMNS] = {{0}}, *sum = tiler->sums;
    /* Steps that take different bits of the same bytes load them once. */
    for (int loop = 0; loop < tiler->nest->loop_count; loop++) {
        if (tiler->spelt_terms && tiler->last_dots[loop] == tiler->emitter.counters[loop]) tiler->still |= 1ULL << loop;
        tiler->last_dots[loop] = tiler->emitter.counters[loop];
    }
    Emitter *emitter = tiler_define(tiler, ALONG_DOTS, SIDE_B, depth, depth);
    tiler->still = 0;
    for (; emitter->jam < columns; emitter->jam++) b[emitter->jam] = words_along_terms(tiler, tiling->b);
    for (int row = 0; row < tiler->height; row++) {
        tiler_take_row(tiler, tiler_number(tiler, row));
        tiler_define(tiler, ALONG_K, SIDE_A, 1, depth);
        Elements a = words_along_terms(tiler, tiling->a);
        for (int column = 0; column < columns; column++, sum++)
            *sum = first_lanes_of(multiply_add(tiling, a, b[column], *sum), words, *sum);
    }
    prefetch_step(tiler);
}

static VirAddress address_of_dots(const Tiler *tiler, int row, Inst *column) {
    const Tiling *tiling = tiler->tiling;
    int64_t bytes = tiling_vector_bytes(tiling);
    return vir_indexed((VirAddress){tiler->scratch, .offset = tiling->dots_place + row * bytes * tiling->lanes}, column,
                       bytes);
}

static void sum_lanes(Tiler *tiler, int columns) {
    tiler->sum_count = tiler->height;
    for (int row = 0; row < tiler->height; row++) {
        Inst *vectors[2][VIR_MAX_LANES] = {{0}};
        Elements sum = zeros(tiler);
        for (int column = 0; column < tiler->tiling->lanes; column++) {
            if (column < columns) sum = tiler_load(tiler, address_of_dots(tiler, row, tiler_number(tiler, column)));
            for (int part = 0; part < 2; part++) vectors[part][column] = sum.parts[part];
        }
        for (int part = 0; part < element_part_count(sum.dtype); part++) sum.parts[part] = vir_sum_rows(vectors[part]);
        tiler->sums[row] = sum;
    }
}

static void sum_dots(Tiler *tiler) {
    int columns = tiler->aspects[ALONG_N].turn.last_lanes, together = (int)min_of(columns, DOT_COLUMNS);
    Inst **counter = &tiler->emitter.counters[tiler->tiling->n_loop], *first = *counter;
    tiler->aspects[ALONG_DOTS].nest.jams = together;
    Counted groups = counted_open((Range){tiler_number(tiler, 0), tiler_number(tiler, columns), together});
    Inst *start = groups.counter;
    if (columns % together) start = vir_smaller(start, tiler_number(tiler, columns - together));
    *counter = vir_add(first, start);
    start_sums(tiler, tiler->height * together);
    each_term(tiler, &(TermLoop){add_dots, true, true, true, ALONG_DOTS});
    for (int i = 0; i < tiler->sum_count; i++)
        tiler_store(address_of_dots(tiler, i / together, plus(start, i % together)), tiler->sums[i]);
    counted_close(&groups);
    *counter = first;
    sum_lanes(tiler, columns);
}

/* The end */

static void run_epilogue(Tiler *tiler, Inst *row, const Elements *sums) {
    const Nest *nest = tiler->nest;
    tiler_take_row(tiler, row);
    Emitter *emitter = tiler_define(tiler, ALONG_N, 0, 0, 0);
    for (int id = 0; id < nest->exprs.all.count; id++)
        if (nest->exprs.all.at[id]->kind == EXPR_TOTAL)
            for (emitter->copy = 0; emitter->copy < emitter->turn.copies; emitter->copy++)
                *value_of(emitter, nest->exprs.all.at[id]) = sums[emitter->copy];
    tiler_define(tiler, ALONG_N, SIDE_EPILOGUE, 1, nest->depth);
    for (const Store *store = nest->stores.at; store < nest->stores.at + nest->stores.count; store++) {
        EACH_COPY (emitter, store->index) {
            emit_store(emitter, store);
        }
    }
}

static VirAddress address_of_sums(const Tiler *tiler, Inst *row, int vector) {
    const Tiling *tiling = tiler->tiling;
    int64_t bytes = tiling_vector_bytes(tiling), column_bytes = bytes * tiling->height;
    VirAddress address = {tiler->scratch, .offset = tiling->sums_place + vector * column_bytes};
    if (tiling->k_blocks > 1) {
        address =
            vir_indexed(address, vir_sub(tiler->tile, tiler->block.first_tile), tiling->block_vectors * column_bytes);
        address = vir_indexed(address, vir_sub(tiler->vector, tiler->block.first_vector), column_bytes);
        address = (VirAddress){vir_pointer(vir_offset(address, -address.offset)), .offset = address.offset};
    }
    return vir_indexed(address, row, bytes);
}

static void keep_sums(Tiler *tiler) {
    int width = width_in_hand(tiler);
    Inst *follows_others = vir_gt(tiler->block.k_block, tiler_number(tiler, 0));
    for (int i = 0; i < tiler->sum_count; i++) {
        VirAddress address = address_of_sums(tiler, tiler_number(tiler, i / width), i % width);
        Elements sum = tiler->sums[i], earlier = tiler->tiling->k_blocks > 1 ? tiler_load(tiler, address) : sum;
        for (int part = 0; tiler->tiling->k_blocks > 1 && part < element_part_count(sum.dtype); part++) {
            VirType type = vir_integer_type(sum.parts[part]->type);
            Inst *mask = vir_splat(vir_resize(follows_others, type.lane, true), type.lanes);
            sum.parts[part] = vir_add(sum.parts[part], vir_and(earlier.parts[part], mask));
        }
        tiler_store(address, sum);
    }
}

static void finish_from_scratch(Tiler *tiler) {
    keep_sums(tiler);
    Inst *is_last = vir_eq(tiler->block.k_block, tiler_number(tiler, tiler->tiling->k_blocks - 1));
    if (!guard_open(is_last)) return;
    Counted rows = counted_open((Range){tiler_number(tiler, 0), tiler_number(tiler, tiler->height), 1});
    Elements sums[MAX_COPIES] = {{0}};
    for (int vector = 0; vector < width_in_hand(tiler); vector++)
        sums[vector] = tiler_load(tiler, address_of_sums(tiler, rows.counter, vector));
    run_epilogue(tiler, rows.counter, sums);
    counted_close(&rows);
    guard_close(is_last);
}

void emit_tile(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int width = width_in_hand(tiler);
    prefetch_start_tile(tiler);
    if (tiling->b_source == B_DOTS) {
        sum_dots(tiler);
    } else {
        start_sums(tiler, tiler->height * width);
        each_term(tiler, &(TermLoop){add_outer_product, false, true, tiling->b_source == B_IN_PLACE, ALONG_N});
    }
    if (!tiling->finishes_in_place) finish_from_scratch(tiler);
    for (int row = 0, first = 0; tiling->finishes_in_place && row < tiler->height; row++, first += width)
        run_epilogue(tiler, tiler_number(tiler, row), tiler->sums + first);
}

/* Fetches what a product will need next while it multiplies: the next block of B, and the rows of the epilogue. */
#include "compile/emit/tiler.h"

enum { MIN_FAR_BYTES = 256 << 10, MIN_HIDING_WORDS = 32, RATE_BITS = 16 };

static VirAddress address_of(Emitter *emitter, int buffer, const Expr *index, tn_dtype dtype) {
    return emit_access(emitter, emit_pointer(emitter, buffer), index, dtype).first;
}

static VirAddress address_of_b(Emitter *emitter, const Expr *load) {
    return address_of(emitter, (int)load->number, load->args[0], load->dtype);
}

void prefetch_start_block(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    const Footprint *next = &tiling->next_block;
    if (!next->rows) return;
    Inst *number = tiler->block.number, *k_block = tiler->block.k_block, *zero = tiler_number(tiler, 0);
    Inst *last = tiler_number(tiler, tiling->batches * tiling->m_blocks * tiling->n_blocks - 1);
    Inst *goes_on = next->is_contiguous ? zero : vir_lt(plus(k_block, 1), tiler_number(tiler, tiling->k_blocks));
    TileBlock block = tiler_find_block(tiler, vir_select(goes_on, number, vir_smaller(plus(number, 1), last)),
                                       vir_select(goes_on, plus(k_block, 1), zero));
    VirAddress start = {emit_pointer(&tiler->emitter, (int)tiling->b_load->number), block.first_vector,
                        tiling->b_run_bytes};
    if (tiling->b_source != B_PACKED) {
        Direction direction = tiling->b_source == B_TRANSPOSED ? ALONG_K : ALONG_N;
        Turn turn = tiler->aspects[direction].turn;
        tiler->aspects[direction].turn = (Turn){1, turn.lanes, 1};
        start = address_of_b(tiler_define(tiler, direction, SIDE_B, 1, tiler->nest->depth), tiling->b_load);
        tiler->aspects[direction].turn = turn;
    }
    tiler->next_block =
        vir_pointer(next->is_contiguous ? vir_indexed(start, k_block, next->rows * next->row_bytes) : start);
}

/* Each tile of a block takes some rows of one column of lines. Returns how many. */
static int64_t rows_of_tile(const Tiling *tiling) {
    int64_t tiles = tiling->tiles / tiling->m_blocks * (tiling->panels / tiling->n_blocks);
    return divide_up(tiling->next_block.rows, max_of(tiles / tiling->next_block.columns, 1));
}

static void find_next_lines(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    const Footprint *next = &tiling->next_block;
    int64_t panels = divide_up(tiling->block_vectors, tiling->width), rows = rows_of_tile(tiling);
    int64_t most = tiling->tiles * panels;
    Inst *panel = emit_quotient(vir_sub(tiler->vector, tiler->block.first_vector), tiling->vectors, tiling->width);
    Inst *own_panels = emit_quotient(vir_sub(tiler->block.end_vector, tiler->block.first_vector),
                                     tiling->panels * tiling->width, tiling->width);
    Inst *slot = vir_add(vir_mul(vir_sub(tiler->tile, tiler->block.first_tile), own_panels), panel);
    Inst *row =
        vir_smaller(times(emit_quotient(slot, most, next->columns), rows), tiler_number(tiler, next->rows - rows));
    VirAddress lines = vir_indexed((VirAddress){tiler->next_block}, row, next->row_bytes);
    tiler->next_lines = vir_pointer(vir_indexed(lines, emit_remainder(slot, most, next->columns), CACHE_LINE_BYTES));
}

static void prefetch_row(Tiler *tiler, int buffer, const Expr *index, tn_dtype dtype) {
    const Tiling *tiling = tiler->tiling;
    Emitter *emitter = &tiler->emitter;
    const Buffer *array = &emitter->plan->buffers.at[buffer];
    bool is_plain = index_stride(index, tiling->n_loop) == 1 && index_stride(index, tiling->m_loop);
    for (int i = 0; i < index->term_count; i++) is_plain &= index->terms[i].atom->kind == EXPR_LOOP;
    if (!is_plain || array->home == HOME_STRIP || array->bytes < MIN_FAR_BYTES) return;
    VirAddress first = address_of(emitter, buffer, index, dtype);
    int64_t bytes = (int64_t)emitter->turn.copies * tiling->lanes * dtypes[dtype].bytes;
    for (int64_t done = 0; done < bytes; done += CACHE_LINE_BYTES) vir_prefetch(vir_offset(first, done));
}

static void prefetch_epilogue(Tiler *tiler) {
    const Nest *nest = tiler->nest;
    Inst *is_last = vir_eq(tiler->block.k_block, tiler_number(tiler, tiler->tiling->k_blocks - 1));
    if (!guard_open(is_last)) return;
    tiler_define(tiler, ALONG_N, 0, 0, 0);
    for (int row = 0; row < tiler->height; row++) {
        tiler_take_row(tiler, tiler_number(tiler, row));
        for (int id = 0; id < nest->exprs.all.count; id++) {
            const Expr *load = nest->exprs.all.at[id];
            if (load->sides & SIDE_EPILOGUE && load->kind == EXPR_LOAD)
                prefetch_row(tiler, (int)load->number, load->args[0], load->dtype);
        }
        for (const Store *store = nest->stores.at; store < nest->stores.at + nest->stores.count; store++)
            prefetch_row(tiler, store->buffer, store->index, store->value->dtype);
    }
    guard_close(is_last);
}

void prefetch_start_tile(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    if (tiling->next_block.rows) find_next_lines(tiler);
    if (tiling->tiles > 1 && tiling->block_terms / tiling->group >= MIN_HIDING_WORDS) prefetch_epilogue(tiler);
}

static void prefetch_next_dots(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    const Expr *load = tiling->b_load;
    Emitter *emitter = tiler_define(tiler, ALONG_DOTS, 0, 0, 0);
    if (tiler->spelt_terms * dtypes[load->dtype].bytes % CACHE_LINE_BYTES) return;
    for (; emitter->jam < emitter->nest->jams; emitter->jam++)
        vir_prefetch(vir_offset(address_of_b(emitter, load), tiling->lookahead));
}

/* The tile's lines are spread evenly over its steps. */
static void prefetch_next_block(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int64_t rows = rows_of_tile(tiling), apart = tiling->group;
    while (2 * apart * rows <= tiling->block_terms) apart *= 2;
    if (tiler->spelt_terms % apart) return;
    Inst *term = vir_pointer(at_term(tiler, times(tiler->block.first_term, -1), 1));
    int64_t rate = divide_up(rows << RATE_BITS, tiling->block_terms);
    Inst *row = vir_shift(VIR_SHIFT_RIGHT_UNSIGNED, times(term, rate), RATE_BITS);
    VirAddress first = vir_indexed((VirAddress){tiler->next_lines}, row, tiling->next_block.row_bytes);
    for (int64_t i = 0; i < min_of(divide_up(rows * apart, tiling->block_terms), 2); i++)
        vir_prefetch(vir_offset(first, i * tiling->next_block.row_bytes));
}

void prefetch_step(Tiler *tiler) {
    if (tiler->tiling->lookahead) prefetch_next_dots(tiler);
    if (tiler->tiling->next_block.rows) prefetch_next_block(tiler);
}

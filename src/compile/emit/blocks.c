/* A product's loops: over blocks, then tiles, then panels, then terms. */
#include <string.h>

#include "compile/emit/tiler.h"

static int ranged_loop(const Tiler *tiler) {
    return tiler->nest->row_depth ? tiler->nest->order[tiler->nest->row_depth - 1] : -1;
}

static Inst *first_turn_of(const Tiler *tiler, int loop) {
    return loop == ranged_loop(tiler) ? tiler->strip_start : tiler_number(tiler, 0);
}

/* `most` is for the longest strip, and for loops of which the first is `loop`. */
static Inst *for_this_strip(const Tiler *tiler, int loop, int64_t most) {
    if (loop < 0 || loop != ranged_loop(tiler)) return tiler_number(tiler, most);
    return times(tiler->strip_rows, most / tiler->kernel->strip_rows);
}

static int first_of(const Loops *loops) { return loops->count ? loops->at[0] : -1; }

/* From a position among `count`. */
static void set_counters(Tiler *tiler, const int *loops, int loop_count, Inst *position, int64_t count) {
    for (int i = loop_count - 1; i >= 0; i--) {
        int64_t extent = tiled_extent(tiler->kernel, loops[i]);
        tiler->emitter.counters[loops[i]] =
            vir_add(emit_remainder(position, count - 1, extent), first_turn_of(tiler, loops[i]));
        position = emit_quotient(position, count - 1, extent);
        count /= extent;
    }
}

/* Where piece `index` of `pieces` starts, among `total`, which is at most `most`. */
static Inst *cut(Inst *index, int64_t pieces, Inst *total, int64_t most) {
    return emit_quotient(vir_mul(index, total), pieces * most, pieces);
}

static void find_terms(Tiler *tiler, TileBlock *block) {
    const Tiling *tiling = tiler->tiling;
    const Nest *nest = tiler->nest;
    int64_t pieces = tiling->split_blocks, extent = nest->loops[nest->order[tiling->split_level]].extent;
    int64_t units = extent / tiling->split_unit, last = tiling->k_blocks - 1;
    Inst *outer = emit_quotient(block->k_block, last, pieces), *piece = emit_remainder(block->k_block, last, pieces);
    set_counters(tiler, nest->order + nest->parallel_depth, tiling->split_level - nest->parallel_depth, outer,
                 tiling->k_blocks / pieces);
    block->first_turn = times(cut(piece, pieces, tiler_number(tiler, units), units), tiling->split_unit);
    block->end_turn = times(cut(plus(piece, 1), pieces, tiler_number(tiler, units), units), tiling->split_unit);
    if (extent % tiling->split_unit)
        block->end_turn =
            vir_select(vir_eq(piece, tiler_number(tiler, pieces - 1)), tiler_number(tiler, extent), block->end_turn);
    block->first_term =
        times(vir_add(times(outer, extent), block->first_turn), terms_inside(nest, tiling->split_level));
    for (int level = tiling->split_level; level < nest->depth; level++)
        *counter_at(tiler, level) = level == tiling->split_level ? block->first_turn : tiler_number(tiler, 0);
}

TileBlock tiler_find_block(Tiler *tiler, Inst *number, Inst *k_block) {
    const Tiling *tiling = tiler->tiling;
    int64_t rest = tiling->batches * tiling->m_blocks, last = rest * tiling->n_blocks - 1;
    Inst *n = emit_remainder(number, last, tiling->n_blocks), *others = emit_quotient(number, last, tiling->n_blocks);
    if (tiling->n_blocks == 1) n = tiler_number(tiler, 0);
    Inst *m = tiling->m_blocks == 1 ? tiler_number(tiler, 0) : emit_remainder(others, rest - 1, tiling->m_blocks);
    set_counters(tiler, tiling->batch.at, tiling->batch.count, emit_quotient(others, rest - 1, tiling->m_blocks),
                 tiling->batches);
    Inst *tiles = for_this_strip(tiler, first_of(&tiling->outer_m), tiling->tiles);
    Inst *panels = tiler_number(tiler, tiling->panels);
    TileBlock block = {number,
                       k_block,
                       cut(m, tiling->m_blocks, tiles, tiling->tiles),
                       cut(plus(m, 1), tiling->m_blocks, tiles, tiling->tiles),
                       times(cut(n, tiling->n_blocks, panels, tiling->panels), tiling->width),
                       times(cut(plus(n, 1), tiling->n_blocks, panels, tiling->panels), tiling->width)};
    tiler->emitter.counters[tiling->n_loop] = times(block.first_vector, tiling->lanes);
    find_terms(tiler, &block);
    return block;
}

/* Panels */

static void visit_panel(Tiler *tiler, Inst *vector, int64_t columns, Visit *visit) {
    int lanes = tiler->tiling->lanes;
    tiler->vector = vector;
    tiler->emitter.counters[tiler->tiling->n_loop] = times(vector, lanes);
    tiler->aspects[ALONG_N].turn = (Turn){(int)divide_up(columns, lanes), lanes, (int)((columns - 1) % lanes) + 1};
    visit(tiler);
}

void each_panel(Tiler *tiler, int width, Visit *visit) {
    const Tiling *tiling = tiler->tiling;
    int64_t columns = tiler->nest->loops[tiling->n_loop].extent, step = (int64_t)width * tiling->lanes;
    Inst *last = tiler_number(tiler, columns / step * width), *stop = tiler->block.end_vector;
    bool is_ragged = columns % ((int64_t)tiling->width * tiling->lanes);
    Range whole = {tiler->block.first_vector, is_ragged ? vir_smaller(stop, last) : stop, width};
    Inst *has_whole = is_ragged ? vir_lt(whole.start, whole.stop) : tiler_number(tiler, 1);
    if (columns >= step && guard_open(has_whole)) {
        Counted panels = counted_open(whole);
        visit_panel(tiler, panels.counter, step, visit);
        counted_close(&panels);
        guard_close(has_whole);
    }
    Inst *is_last = vir_gt(stop, last);
    if (!(columns % step) || !guard_open(is_last)) return;
    visit_panel(tiler, last, columns % step, visit);
    guard_close(is_last);
}

/* Terms */

VirAddress at_term(Tiler *tiler, Inst *base, int64_t bytes) {
    VirAddress address = {base};
    for (int level = tiler->nest->parallel_depth; level < tiler->nest->depth; level++)
        address = vir_indexed(address, *counter_at(tiler, level), terms_inside(tiler->nest, level) * bytes);
    return address;
}

static void term_level(Tiler *tiler, const TermLoop *loop, int level);

static void take_turn(Tiler *tiler, const TermLoop *loop, int level, Inst *counter, int64_t terms) {
    *counter_at(tiler, level) = counter;
    if (level + 1 < tiler->nest->depth) {
        if (loop->computes_b) tiler_define(tiler, loop->direction, SIDE_B, level + 1, level + 1);
        term_level(tiler, loop, level + 1);
        return;
    }
    int lanes = tiler->tiling->lanes;
    tiler->step_terms = terms;
    tiler->aspects[ALONG_K].turn = tiler->aspects[ALONG_DOTS].turn =
        (Turn){(int)divide_up(terms, lanes), lanes, (int)((terms - 1) % lanes) + 1};
    loop->visit(tiler);
    tiler->spelt_terms += terms;
}

/* Each turn of the range has `steps` steps. */
static void take_turns(Tiler *tiler, const TermLoop *loop, int level, Range range, int64_t steps) {
    Elements phis[MAX_TILE_SUMS] = {{0}};
    Counted turns = counted_open(range);
    bool carries = turns.repeats && loop->is_innermost;
    if (turns.repeats) tiler->spelt_terms = 0;
    for (int i = 0; carries && i < tiler->sum_count; i++)
        for (int part = 0; part < element_part_count(tiler->sums[i].dtype); part++)
            phis[i].parts[part] = tiler->sums[i].parts[part] = vir_phi(tiler->sums[i].parts[part]);
    for (int64_t done = 0; done < range.step; done += range.step / steps)
        take_turn(tiler, loop, level, plus(turns.counter, done), range.step / steps);
    for (int i = 0; carries && i < tiler->sum_count; i++)
        for (int part = 0; part < element_part_count(tiler->sums[i].dtype); part++)
            vir_phi_next(phis[i].parts[part], tiler->sums[i].parts[part]);
    counted_close(&turns);
}

static void take_rest(Tiler *tiler, const TermLoop *loop, int level, Inst *stop, int64_t rest) {
    int64_t extent = tiler->nest->loops[tiler->nest->order[level]].extent;
    Elements before[MAX_TILE_SUMS];
    memcpy(before, tiler->sums, sizeof before);
    Inst *is_last = vir_eq(stop, tiler_number(tiler, extent));
    if (!guard_open(is_last)) return;
    take_turn(tiler, loop, level, tiler_number(tiler, extent - rest), rest);
    guard_close(is_last);
    for (int i = 0; i < tiler->sum_count; i++)
        for (int part = 0; part < element_part_count(tiler->sums[i].dtype); part++)
            if (loop->is_innermost && is_last->opcode != VIR_CONSTANT)
                tiler->sums[i].parts[part] = vir_merge(tiler->sums[i].parts[part], before[i].parts[part]);
}

static void term_level(Tiler *tiler, const TermLoop *loop, int level) {
    const Tiling *tiling = tiler->tiling;
    bool is_last = level + 1 == tiler->nest->depth, is_split = level == tiling->split_level;
    int64_t extent = tiler->nest->loops[tiler->nest->order[level]].extent;
    int64_t step = !is_last ? 1 : loop->in_vectors ? (int64_t)tiling->lanes * tiling->group : tiling->group;
    int64_t rest = extent % step, steps = 1;
    if (level >= tiling->spelt_level) steps = extent / step;
    else if (is_last && loop->is_innermost) steps = tiling->unroll;
    Inst *stop = is_split ? tiler->block.end_turn : tiler_number(tiler, extent);
    Range range = {is_split ? tiler->block.first_turn : tiler_number(tiler, 0),
                   rest ? vir_smaller(stop, tiler_number(tiler, extent - rest)) : stop, step * steps};
    if (extent >= step) take_turns(tiler, loop, level, range, steps);
    if (rest) take_rest(tiler, loop, level, stop, rest);
}

void each_term(Tiler *tiler, const TermLoop *loop) {
    int first = tiler->tiling->split_level;
    tiler->spelt_terms = 0;
    if (loop->computes_b) tiler_define(tiler, loop->direction, SIDE_B, loop->direction != ALONG_DOTS, first);
    term_level(tiler, loop, first);
}

/* Tiles */

void tiler_take_row(Tiler *tiler, Inst *row) {
    if (tiler->tiling->m_loop >= 0) tiler->emitter.counters[tiler->tiling->m_loop] = vir_add(tiler->first_row, row);
}

static void emit_tiles(Tiler *tiler, Inst *condition, int height) {
    if (!height || !guard_open(condition)) return;
    tiler->height = height;
    if (tiler->tiling->stages_a) stage_a(tiler);
    each_panel(tiler, tiler->tiling->width, emit_tile);
    guard_close(condition);
}

/* The first tiles along m have `height` rows, and the rest one fewer. */
static void emit_tile_row(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int64_t count = tiling->m_tiles, least = count * (tiling->height - 1);
    set_counters(tiler, tiling->outer_m.at, tiling->outer_m.count, emit_quotient(tiler->tile, tiling->tiles - 1, count),
                 tiling->tiles / count);
    Inst *place = count == 1 ? tiler_number(tiler, 0) : emit_remainder(tiler->tile, tiling->tiles - 1, count);
    Inst *tall = plus(for_this_strip(tiler, tiling->m_loop, tiled_extent(tiler->kernel, tiling->m_loop)), -least);
    bool all_are_tall = tall->opcode == VIR_CONSTANT && tall->number == count;
    Inst *first = vir_add(times(place, tiling->height - 1), vir_smaller(place, tall));
    tiler->first_row = vir_add(all_are_tall ? times(place, tiling->height) : first,
                               tiling->m_loop < 0 ? tiler_number(tiler, 0) : first_turn_of(tiler, tiling->m_loop));
    emit_tiles(tiler, all_are_tall ? tiler_number(tiler, 1) : vir_lt(place, tall), tiling->height);
    if (!all_are_tall) emit_tiles(tiler, vir_ge(place, tall), tiling->height - 1);
}

static void emit_block(Tiler *tiler, Inst *number, Inst *k_block) {
    tiler->block = (TileBlock){number, k_block};
    prefetch_start_block(tiler);
    tiler->block = tiler_find_block(tiler, number, k_block);
    stage_b(tiler);
    Range range = {tiler->block.first_tile, tiler->block.end_tile, 1};
    Inst *has_tiles = tiler->nest->row_depth ? vir_lt(range.start, range.stop) : tiler_number(tiler, 1);
    if (!guard_open(has_tiles)) return;
    Counted tiles = counted_open(range);
    tiler->tile = tiles.counter;
    emit_tile_row(tiler);
    counted_close(&tiles);
    guard_close(has_tiles);
}

/* A strip holds all but the last of its loops still. */
static Range blocks_of_strip(Tiler *tiler, int64_t blocks) {
    const Emitter *emitter = &tiler->emitter;
    int64_t rows = tiler->kernel->parts;
    Inst *position = emitter->begin;
    for (int level = tiler->nest->row_depth - 1; level >= 0; level--) {
        int64_t extent = tiler->nest->loops[tiler->nest->order[level]].extent;
        *counter_at(tiler, level) = emit_remainder(position, rows - 1, extent);
        position = emit_quotient(position, rows - 1, extent);
        rows /= extent;
    }
    tiler->strip_start = emitter->counters[ranged_loop(tiler)];
    tiler->strip_rows = tiler->kernel->strips_differ ? vir_sub(emitter->end, emitter->begin)
                                                     : tiler_number(tiler, tiler->kernel->strip_rows);
    return (Range){tiler_number(tiler, 0), for_this_strip(tiler, first_of(&tiler->tiling->batch), blocks), 1};
}

static Range blocks_of_call(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int64_t blocks = tiling->batches * tiling->m_blocks * tiling->n_blocks, parts = tiler->kernel->parts;
    Inst *all = tiler_number(tiler, blocks);
    if (tiler->nest->row_depth) return blocks_of_strip(tiler, blocks);
    if (parts == 1) return (Range){tiler_number(tiler, 0), all, 1};
    return (Range){cut(tiler->emitter.begin, parts, all, blocks), cut(tiler->emitter.end, parts, all, blocks), 1};
}

static bool start_aspects(Tiler *tiler, Arena *arena) {
    const Tiling *tiling = tiler->tiling;
    for (Direction direction = 0; direction < DIRECTION_COUNT; direction++) {
        Aspect *aspect = &tiler->aspects[direction];
        Nest *nest = &aspect->nest;
        *nest = *tiler->nest;
        nest->vector_loop = direction == ALONG_N ? tiling->n_loop : nest->order[nest->depth - 1];
        nest->lanes = tiling->lanes;
        nest->copies = direction == ALONG_N ? tiling->width : tiling->group;
        nest->jammed_loop = direction == ALONG_DOTS ? tiling->n_loop : -1;
        nest->jams = direction == ALONG_DOTS ? DOT_COLUMNS : 1;
        aspect->turn = (Turn){nest->copies, nest->lanes, nest->lanes};
        if (!(aspect->values = ARENA_ARRAY(arena, Elements, nest->exprs.all.count * nest->jams * nest->copies)))
            return false;
        tiler_define(tiler, direction, SIDE_A | SIDE_B | SIDE_EPILOGUE, 0, 0);
    }
    return true;
}

void emit_product(const Emitter *emitter, Inst *worker) {
    Arena arena = {0};
    const Kernel *kernel = emitter->step->kernel;
    Tiler *tiler = ARENA_ARRAY(&arena, Tiler, 1);
    if (tiler) *tiler = (Tiler){*emitter, kernel, kernel->nests.at[0], kernel->nests.at[0]->tiling};
    if (tiler && start_aspects(tiler, &arena)) {
        Inst *scratch = kernel->scratch_bytes ? emit_pointer(emitter, kernel->scratch) : NULL;
        tiler->scratch = scratch ? vir_pointer((VirAddress){scratch, worker, kernel->scratch_bytes}) : NULL;
        Counted blocks = counted_open(blocks_of_call(tiler));
        Counted k_blocks =
            counted_open((Range){tiler_number(tiler, 0), tiler_number(tiler, tiler->tiling->k_blocks), 1});
        emit_block(tiler, blocks.counter, k_blocks.counter);
        counted_close(&k_blocks);
        counted_close(&blocks);
    } else {
        vir_fail(emitter->function);
    }
    arena_free(&arena);
}

/* The factors of a product as words, each of which is a term or a group of narrow ones: computed where they are used,
 * or staged in scratch first. */
#include "compile/emit/tiler.h"

Emitter *tiler_define(Tiler *tiler, Direction direction, Side side, int first_level, int last_level) {
    Emitter *emitter = &tiler->emitter;
    const Aspect *aspect = &tiler->aspects[direction];
    emitter->nest = &aspect->nest;
    emitter->values = aspect->values;
    emitter->turn = aspect->turn;
    emitter->sides = side;
    for (int id = 0; id < tiler->nest->exprs.all.count; id++) {
        const Expr *expr = tiler->nest->exprs.all.at[id];
        if (!(expr->sides & side) || (tiler->still && !(expr->loops & ~tiler->still))) continue;
        int level = nest_level(tiler->nest, expr);
        if (level < first_level || level > last_level) continue;
        EACH_COPY (emitter, expr) {
            emit_definition(emitter, expr);
        }
    }
    emitter->jam = emitter->copy = 0;
    return emitter;
}

/* In scratch, the parts of a complex vector follow each other. */
Elements tiler_load(const Tiler *tiler, VirAddress address) {
    Elements vector = {tiler->tiling->a->dtype};
    VirType type = vir_type(element_lane(vector.dtype), tiler->tiling->lanes);
    for (int part = 0; part < element_part_count(vector.dtype); part++)
        vector.parts[part] = vir_load(vir_offset(address, (int64_t)part * vir_bytes(type)), type, type.lanes);
    return vector;
}

void tiler_store(VirAddress address, Elements vector) {
    for (int part = 0; part < element_part_count(vector.dtype) && vector.parts[part]; part++) {
        VirType type = vector.parts[part]->type;
        vir_store(vir_offset(address, (int64_t)part * vir_bytes(type)), vector.parts[part], type.lanes);
    }
}

static int64_t word_bytes(const Tiling *tiling) { return dtypes[tiling->a->dtype].bytes; }

static Elements load_words(Tiler *tiler, const Expr *factor, int lanes, int count) {
    Emitter *emitter = &tiler->emitter;
    StoredFactor stored = stored_factor(factor, tiler->tiling->group);
    Inst *pointer = emit_pointer(emitter, (int)stored.load->number);
    Access access = emit_access(emitter, pointer, stored.load->args[0], stored.dtype);
    Elements words = element_load(access.first, factor->dtype, lanes, count);
    words.parts[0] = vir_xor(words.parts[0], vir_bits(words.parts[0], stored.flipped * UINT64_C(0x01010101)));
    return words;
}

Elements words_along_terms(Tiler *tiler, const Expr *factor) {
    Emitter *emitter = &tiler->emitter;
    int lanes = tiler->tiling->lanes, group = tiler->tiling->group;
    emitter->copy = 0;
    if (group == 1) return emit_operand(emitter, factor, lanes);
    if (is_stored_as_words(tiler->nest, factor, group))
        return load_words(tiler, factor, lanes, (int)tiler->step_terms / group);
    Inst *pieces[4] = {0};
    for (int copy = 0; copy < group; copy++) {
        emitter->copy = (int)min_of(copy, emitter->turn.copies - 1);
        Inst *narrow = vir_resize(emit_operand(emitter, factor, lanes).parts[0], integer_lane(4 / group), false);
        pieces[copy] = vir_apply(VIR_BITCAST, vir_type(LANE_I32, lanes / group), 0, narrow, NULL, NULL);
    }
    Inst *low = vir_join(pieces[0], pieces[1]);
    return (Elements){factor->dtype, {group == 2 ? low : vir_join(low, vir_join(pieces[2], pieces[3]))}};
}

/* B */

static void compute_b(Tiler *tiler, Elements *words) {
    const Tiling *tiling = tiler->tiling;
    int depth = tiler->nest->depth, bits = 32 / tiling->group;
    Inst **counter = counter_at(tiler, depth - 1), *first = *counter;
    for (int term = 0; term < tiling->group; term++) {
        *counter = plus(first, term);
        Emitter *emitter = tiler_define(tiler, ALONG_N, SIDE_B, depth, depth);
        for (; emitter->copy < emitter->turn.copies; emitter->copy++) {
            Elements value = emit_operand(emitter, tiling->b, tiling->lanes), *word = &words[emitter->copy];
            Inst **part = value.parts;
            if (term + 1 < tiling->group) *part = vir_and(*part, vir_bits(*part, (1ULL << bits) - 1));
            if (term) *part = vir_or(word->parts[0], vir_shift(VIR_SHIFT_LEFT, *part, term * bits));
            *word = value;
        }
    }
    *counter = first;
}

/* Of the word in hand, in the panel's first vector. */
static VirAddress address_in_b(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int64_t term_bytes = tiling_vector_bytes(tiling) / tiling->group;
    VirAddress run = {tiler->scratch};
    if (tiling->b_source == B_PACKED) {
        run.base = emit_pointer(&tiler->emitter, (int)tiling->b_load->number);
    } else {
        run = vir_indexed(run, tiler->block.first_vector, -tiling->b_run_bytes);
        run = vir_indexed(run, tiler->block.first_term, -term_bytes);
    }
    return at_term(tiler, vir_pointer(vir_indexed(run, tiler->vector, tiling->b_run_bytes)), term_bytes);
}

void words_of_b(Tiler *tiler, Elements *words) {
    if (tiler->tiling->b_source == B_IN_PLACE) {
        compute_b(tiler, words);
        return;
    }
    VirAddress first = address_in_b(tiler);
    for (int vector = 0; vector < tiler->aspects[ALONG_N].turn.copies; vector++)
        words[vector] = tiler_load(tiler, vir_offset(first, vector * tiler->tiling->b_run_bytes));
}

static void stage_panel(Tiler *tiler) {
    Elements words[MAX_COPIES] = {{0}};
    tiler_define(tiler, ALONG_N, SIDE_B, 1, tiler->nest->depth - 1);
    compute_b(tiler, words);
    VirAddress first = address_in_b(tiler);
    for (int vector = 0; vector < tiler->aspects[ALONG_N].turn.copies; vector++)
        tiler_store(vir_offset(first, vector * tiler->tiling->b_run_bytes), words[vector]);
}

static void stage_row_of_b(Tiler *tiler) { each_panel(tiler, tiler->tiling->width, stage_panel); }

static void stage_square(Tiler *tiler) {
    const Tiling *tiling = tiler->tiling;
    int parts = element_part_count(tiling->b->dtype);
    Inst *rows[2][VIR_MAX_LANES] = {{0}}, **column = &tiler->emitter.counters[tiling->n_loop], *first = *column;
    Elements words = {0};
    for (int lane = 0; lane < tiling->lanes; lane++) {
        if (lane < tiler->aspects[ALONG_N].turn.last_lanes) {
            *column = plus(first, lane);
            tiler_define(tiler, ALONG_K, SIDE_B, 1, tiler->nest->depth);
            words = words_along_terms(tiler, tiling->b);
        }
        for (int part = 0; part < parts; part++) rows[part][lane] = words.parts[part];
    }
    *column = first;
    for (int part = 0; part < parts; part++) vir_transpose(rows[part]);
    VirAddress address = address_in_b(tiler);
    for (int word = 0; word < tiler->step_terms / tiling->group; word++)
        tiler_store(vir_offset(address, word * tiling_vector_bytes(tiling)),
                    (Elements){words.dtype, {rows[0][word], rows[1][word]}});
}

static void stage_vector_of_b(Tiler *tiler) { each_term(tiler, &(TermLoop){stage_square, .in_vectors = true}); }

void stage_b(Tiler *tiler) {
    if (tiler->tiling->b_source == B_STAGED) each_term(tiler, &(TermLoop){stage_row_of_b});
    if (tiler->tiling->b_source == B_TRANSPOSED) each_panel(tiler, 1, stage_vector_of_b);
}

/* A */

static VirAddress address_in_a(Tiler *tiler, Inst *row) {
    const Tiling *tiling = tiler->tiling;
    int64_t term_bytes = word_bytes(tiling) / tiling->group;
    VirAddress start = vir_indexed((VirAddress){tiler->scratch}, tiler->block.first_term, -term_bytes);
    start = vir_indexed(vir_offset(start, tiling->a_place), row, tiling->a_row_bytes);
    return vir_offset(at_term(tiler, vir_pointer(vir_offset(start, -start.offset)), term_bytes), start.offset);
}

Elements words_of_a(Tiler *tiler, int row) {
    const Tiling *tiling = tiler->tiling;
    Elements word;
    if (tiling->stages_a) {
        word = element_load(address_in_a(tiler, tiler_number(tiler, row)), tiling->a->dtype, 1, 1);
    } else {
        tiler_take_row(tiler, tiler_number(tiler, row));
        Emitter *emitter = tiler_define(tiler, ALONG_N, SIDE_A, 1, tiler->nest->depth);
        word = tiling->group > 1 ? load_words(tiler, tiling->a, 1, 1) : emit_operand(emitter, tiling->a, 1);
    }
    for (int part = 0; part < element_part_count(word.dtype); part++)
        word.parts[part] = vir_splat(word.parts[part], tiling->lanes);
    return word;
}

static void stage_terms_of_a(Tiler *tiler) {
    tiler_define(tiler, ALONG_K, SIDE_A, 1, tiler->nest->depth);
    Elements words = words_along_terms(tiler, tiler->tiling->a);
    element_store(address_in_a(tiler, tiler->row), words, (int)tiler->step_terms / tiler->tiling->group);
}

void stage_a(Tiler *tiler) {
    Counted rows = counted_open((Range){tiler_number(tiler, 0), tiler_number(tiler, tiler->height), 1});
    tiler_take_row(tiler, tiler->row = rows.counter);
    each_term(tiler, &(TermLoop){stage_terms_of_a, .in_vectors = true});
    counted_close(&rows);
}

/* A kernel's loops and accumulators as vector IR: unrolling, tails, and the share of one thread. */
#include "compile/emit/emitter.h"

static void emit_level(Emitter *emitter, int level);

static void emit_definitions(Emitter *emitter, int level, bool after_reduction) {
    const Exprs *exprs = &emitter->nest->exprs;
    for (int id = 0; id < exprs->all.count; id++) {
        const Expr *expr = exprs->all.at[id];
        if (!expr->is_live || expr->after_reduction != after_reduction || nest_level(emitter->nest, expr) != level)
            continue;
        EACH_COPY (emitter, expr) {
            emit_definition(emitter, expr);
        }
    }
}

static void emit_stores(Emitter *emitter, bool after_reduction) {
    for (int i = 0; i < emitter->nest->stores.count; i++) {
        const Store *store = &emitter->nest->stores.at[i];
        if (store->after_reduction != after_reduction) continue;
        EACH_COPY (emitter, store->index) {
            emit_store(emitter, store);
        }
    }
}

/* Accumulators. Each keeps its present value as that of its expression `current`. */

static bool lanes_share_terms(const Nest *nest) {
    return nest->vector_loop >= 0 && nest->loops[nest->vector_loop].kind == AXIS_REDUCED;
}

/* Sets `accumulator` to each live one, and takes each of its values in hand. */
#define EACH_ACCUMULATOR(emitter, accumulator)                                                                         \
    for (int index_ = 0; index_ < (emitter)->nest->accumulators.count; index_++)                                       \
        if (((accumulator) = &(emitter)->nest->accumulators.at[index_])->current->is_live)                             \
            EACH_COPY (emitter, (accumulator)->current)

/* Room for a value of each copy of each accumulator. NULL once the function has failed. */
static Elements *per_accumulator(const Emitter *emitter) {
    Elements *values =
        NEW_ARRAY(Elements, emitter->nest->accumulators.count * emitter->nest->jams * emitter->nest->copies);
    if (!values) vir_fail(emitter->function);
    return values;
}

static void start_accumulators(Emitter *emitter) {
    const Accumulator *accumulator;
    EACH_ACCUMULATOR (emitter, accumulator) {
        *value_of(emitter, accumulator->current) =
            emit_operand(emitter, accumulator->initial, lanes_of(emitter, accumulator->current));
    }
}

/* In two rounds, since one accumulator's next value may be another's present one. */
static void advance_accumulators(Emitter *emitter) {
    Elements *values = emitter->nest->accumulators.count ? per_accumulator(emitter) : NULL, *next = values;
    const Accumulator *accumulator;
    if (!values) return;
    EACH_ACCUMULATOR (emitter, accumulator) {
        *next = emit_operand(emitter, accumulator->next, lanes_of(emitter, accumulator->current));
        if (lanes_share_terms(emitter->nest))
            *next = first_lanes_of(*next, lanes_in_use(emitter), *value_of(emitter, accumulator->current));
        next++;
    }
    next = values;
    EACH_ACCUMULATOR (emitter, accumulator) {
        *value_of(emitter, accumulator->current) = *next++;
    }
    memory_free(values);
}

static Elements combined(const Accumulator *accumulator, Elements a, Elements b) {
    return element_apply(accumulator->combine, a.dtype, (Elements[]){a, b});
}

/* Joins an accumulator's vectors in pairs, and then the halves of the one that is left. */
static Elements fold_lanes(Emitter *emitter, const Accumulator *accumulator) {
    Elements *copies = value_of(emitter, accumulator->current);
    for (int half = emitter->nest->copies / 2; half; half /= 2)
        for (int copy = 0; copy < half; copy++) copies[copy] = combined(accumulator, copies[copy], copies[copy + half]);
    Elements total = copies[0];
    for (int lanes = emitter->nest->lanes; lanes > 1; lanes /= 2) {
        Elements halves[2] = {total, total};
        for (int part = 0; part < element_part_count(total.dtype); part++)
            for (int half = 0; half < 2; half++) halves[half].parts[part] = vir_half(total.parts[part], half);
        total = combined(accumulator, halves[0], halves[1]);
    }
    return total;
}

static void define_totals(Emitter *emitter) {
    const Nest *nest = emitter->nest;
    for (int id = 0; nest->accumulators.count && id < nest->exprs.all.count; id++) {
        const Expr *total = nest->exprs.all.at[id];
        if (!total->is_live || total->kind != EXPR_TOTAL) continue;
        const Accumulator *accumulator = &nest->accumulators.at[total->number];
        EACH_COPY (emitter, total) {
            Elements value = lanes_share_terms(nest)
                                 ? fold_lanes(emitter, accumulator)
                                 : emit_operand(emitter, accumulator->current, lanes_of(emitter, total));
            *value_of(emitter, total) = value;
        }
    }
}

/* Loops */

typedef struct {
    Counted turns;
    Elements *phis; /* if it carries the accumulators */
} OpenLoop;

static OpenLoop open_loop(Emitter *emitter, int level, Range range) {
    OpenLoop loop = {counted_open(range)};
    if (!loop.turns.repeats) return loop;
    Elements *phi = loop.phis = level >= emitter->nest->parallel_depth ? per_accumulator(emitter) : NULL;
    const Accumulator *accumulator;
    if (!phi) return loop;
    EACH_ACCUMULATOR (emitter, accumulator) {
        Elements *value = value_of(emitter, accumulator->current);
        for (int part = 0; part < element_part_count(value->dtype); part++)
            value->parts[part] = vir_phi(value->parts[part]);
        *phi++ = *value;
    }
    return loop;
}

static void carry_accumulators(Emitter *emitter, const Elements *phi) {
    const Accumulator *accumulator;
    EACH_ACCUMULATOR (emitter, accumulator) {
        for (int part = 0; part < element_part_count(phi->dtype); part++)
            vir_phi_next(phi->parts[part], value_of(emitter, accumulator->current)->parts[part]);
        phi++;
    }
}

static void close_loop(Emitter *emitter, const OpenLoop *loop) {
    if (loop->phis) carry_accumulators(emitter, loop->phis);
    memory_free(loop->phis);
    counted_close(&loop->turns);
}

static bool is_shared(const Emitter *emitter, int loop) {
    return loop == emitter->nest->shared_loop && step_kernel(emitter->step)->parts > 1;
}

/* This call's share of a loop, where each turn adds `step`. */
static Range range_of(const Emitter *emitter, int loop, int64_t step) {
    VirFunction *function = emitter->function;
    int64_t turns = nest_turns(emitter->nest, loop), parts = step_kernel(emitter->step)->parts;
    Inst *ends[] = {vir_i64(function, 0), vir_i64(function, turns)}, *const shares[] = {emitter->begin, emitter->end};
    for (int i = 0; i < 2; i++) {
        if (is_shared(emitter, loop))
            ends[i] = emit_quotient(vir_mul(shares[i], vir_i64(function, turns)), parts * turns, parts);
        ends[i] = vir_mul(ends[i], vir_i64(function, step));
    }
    return (Range){ends[0], ends[1], step};
}

/* A turn that would start past `last_start` starts there instead. */
static void emit_turns(Emitter *emitter, int level, Range range, int64_t last_start) {
    int loop = emitter->nest->order[level];
    if (is_shared(emitter, loop)) vir_if(vir_lt(range.start, range.stop), false);
    OpenLoop counted = open_loop(emitter, level, range);
    emitter->counters[loop] = last_start < 0
                                  ? counted.turns.counter
                                  : vir_smaller(counted.turns.counter, vir_i64(emitter->function, last_start));
    emit_level(emitter, level + 1);
    close_loop(emitter, &counted);
    if (is_shared(emitter, loop)) vir_end(emitter->function);
}

static void emit_vector_loop(Emitter *emitter, int level) {
    const Nest *nest = emitter->nest;
    VirFunction *function = emitter->function;
    int loop = nest->vector_loop;
    int64_t extent = nest->loops[loop].extent, step = (int64_t)nest->copies * nest->lanes;
    int64_t rest = nest->overlaps ? 0 : extent % step;
    Range range = range_of(emitter, loop, step), whole = range;
    if (rest) whole.stop = vir_smaller(range.stop, vir_i64(function, extent - rest));
    if (extent >= step) emit_turns(emitter, level, whole, nest->overlaps ? extent - step : -1);
    if (!rest) return;

    Turn full = emitter->turn;
    int lanes = lanes_share_terms(nest) ? nest->lanes : lanes_for(rest, nest->lanes);
    emitter->turn = (Turn){(int)divide_up(rest, lanes), lanes, (int)((rest - 1) % lanes) + 1};
    emitter->counters[loop] = vir_i64(function, extent - rest);
    if (is_shared(emitter, loop)) vir_if(vir_gt(range.stop, vir_i64(function, extent)), false);
    emit_level(emitter, level + 1);
    if (is_shared(emitter, loop)) vir_end(function);
    emitter->turn = full;
}

/* One loop counts the rows of a strip, and stands for all the row loops. */
static void emit_row_loop(Emitter *emitter) {
    const Nest *nest = emitter->nest;
    OpenLoop rows = open_loop(emitter, 0, (Range){emitter->begin, emitter->end, 1});
    int64_t count = step_kernel(emitter->step)->parts, inner = count;
    for (int level = 0; level < nest->row_depth; level++) {
        int64_t extent = nest->loops[nest->order[level]].extent;
        inner /= extent;
        emitter->counters[nest->order[level]] =
            emit_remainder(emit_quotient(rows.turns.counter, count - 1, inner), (count - 1) / inner, extent);
        if (level + 1 < nest->row_depth) emit_definitions(emitter, level + 1, false);
    }
    emit_level(emitter, nest->row_depth);
    close_loop(emitter, &rows);
}

static void emit_loop(Emitter *emitter, int level) {
    int loop = emitter->nest->order[level];
    int64_t extent = emitter->nest->loops[loop].extent,
            step = loop == emitter->nest->jammed_loop ? emitter->nest->jams : 1;
    if (level < emitter->nest->row_depth) emit_row_loop(emitter);
    else if (loop == emitter->nest->vector_loop) emit_vector_loop(emitter, level);
    else emit_turns(emitter, level, range_of(emitter, loop, step), extent % step ? extent - step : -1);
}

/* Everything inside the first `level` loops. */
static void emit_level(Emitter *emitter, int level) {
    const Nest *nest = emitter->nest;
    emit_definitions(emitter, level, false);
    if (level == nest->parallel_depth) start_accumulators(emitter);
    if (level < nest->depth) emit_loop(emitter, level);
    if (level == nest->depth) {
        emit_stores(emitter, false);
        advance_accumulators(emitter);
    }
    if (level != nest->parallel_depth) return;
    define_totals(emitter);
    emit_definitions(emitter, level, true);
    emit_stores(emitter, true);
}

void emit_kernel(const Plan *plan, const Step *step, const Memory *operands, Inst *begin, Inst *end, Inst *worker) {
    const Kernel *kernel = step_kernel(step);
    Emitter emitter = {begin->function, plan, step, operands, begin, end};
    if (kernel->nests.at[0]->tiling) {
        emit_product(&emitter, worker);
        return;
    }
    for (int n = 0; n < kernel->nests.count && !emitter.function->failed; n++) {
        const Nest *nest = emitter.nest = kernel->nests.at[n];
        emitter.turn = (Turn){nest->copies, nest->lanes, nest->lanes};
        if (!(emitter.values = NEW_ARRAY(Elements, nest->exprs.all.count * nest->jams * nest->copies))) {
            vir_fail(emitter.function);
            return;
        }
        bool only_first_part = nest->shared_loop < 0 && !nest->row_depth && kernel->parts > 1;
        if (only_first_part) vir_if(vir_eq(begin, vir_bits(begin, 0)), false);
        emit_level(&emitter, 0);
        if (only_first_part) vir_end(emitter.function);
        memory_free(emitter.values);
    }
}

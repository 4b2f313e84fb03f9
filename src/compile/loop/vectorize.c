/* Chooses how each nest runs: which loops merge, which one fills the vector lanes, and which one threads share. */
#include <stdlib.h>
#include <string.h>

#include "compile/loop/tiling.h"

/* A part is worth a thread's wake-up from about this many instructions. */
enum { PART_COST = 12000, MAX_PARTS = 32 };

bool nest_can_merge(const Nest *nest, int outer, int inner) {
    if (nest->loops[outer].kind != nest->loops[inner].kind) return false;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *index = nest->exprs.all.at[id];
        if (index->is_live && index->kind == EXPR_AFFINE &&
            index_stride(index, outer) != index_stride(index, inner) * nest->loops[inner].extent)
            return false;
    }
    return true;
}

/* The inner loop takes over the outer one's turns. */
static void merge(Nest *nest, int outer, int inner) {
    nest->loops[inner].extent *= nest->loops[outer].extent;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        Expr *expr = nest->exprs.all.at[id];
        int kept = 0;
        for (int i = 0; i < expr->term_count; i++)
            if (expr->terms[i].atom->kind != EXPR_LOOP || expr->terms[i].atom->number != outer)
                expr->terms[kept++] = expr->terms[i];
        expr->term_count = kept;
        expr->loops &= ~(1ULL << outer);
    }
}

static void append_loop(Nest *nest, int loop, int first_mergeable) {
    if (nest->depth > first_mergeable && nest_can_merge(nest, nest->order[nest->depth - 1], loop))
        merge(nest, nest->order[--nest->depth], loop);
    nest->order[nest->depth++] = loop;
}

/* The order starts with the row loops, if any. The rest follow the domain, with the reduced ones last. */
static void order_loops(Nest *nest) {
    int rows[MAX_LOOPS], row_count = nest->row_depth;
    uint64_t placed = 0;
    memcpy(rows, nest->order, sizeof rows);
    nest->depth = 0;
    for (int i = 0; i < row_count; i++) {
        append_loop(nest, rows[i], 0);
        placed |= 1ULL << rows[i];
    }
    nest->row_depth = nest->depth;
    for (int loop = 0; loop < nest->loop_count; loop++)
        if (!(placed >> loop & 1) && nest->loops[loop].kind != AXIS_REDUCED) append_loop(nest, loop, nest->row_depth);
    nest->parallel_depth = nest->depth;
    for (int loop = 0; loop < nest->loop_count; loop++)
        if (nest->loops[loop].kind == AXIS_REDUCED) append_loop(nest, loop, nest->row_depth);
}

static bool varies(const Expr *expr, int loop) { return loop >= 0 && expr->loops >> loop & 1; }

/* How many lanes the loop's vectors have, or 0 if it cannot have any. */
static int lanes_along(const Nest *nest, int loop, int vector_bytes) {
    AxisKind kind = nest->loops[loop].kind;
    int widest = 4;
    for (int i = 0; i < nest->accumulators.count; i++)
        if (kind == AXIS_REDUCED && nest->accumulators.at[i].combine == PRIM_COUNT) return 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *expr = nest->exprs.all.at[id];
        if (!expr->is_live || !varies(expr, loop)) continue;
        widest = (int)max_of(widest, dtypes[dtypes[expr->dtype].real].bytes);
    }
    for (int i = 0; i < nest->stores.count; i++)
        widest = (int)max_of(widest, dtypes[dtypes[nest->stores.at[i].value->dtype].real].bytes);
    return kind == AXIS_ORDERED ? 0 : lanes_for(nest->loops[loop].extent, vector_bytes / widest);
}

double access_cost(const Expr *index, int loop, double lanes) {
    if (loop < 0 || !varies(index, loop)) return 1;
    return index_is_irregular(index, loop) ? 2.5 * lanes : index_stride(index, loop) == 1 ? 1 : 1.5 * lanes;
}

double expr_cost(const Expr *expr, int loop, double lanes) {
    switch (expr->kind) {
    case EXPR_LOAD:
        return lanes >= 4 && load_is_shuffled(expr, loop, (int)lanes)
                   ? 2.0 * (double)max_of(index_stride(expr->args[0], loop), 2)
                   : access_cost(expr->args[0], loop, lanes);
    case EXPR_APPLY:
        return varies(expr, loop) && element_goes_lane_by_lane(expr->prim, expr->args[0]->dtype)
                   ? lanes * (prim_cost(expr->prim) + 2)
                   : element_cost(expr->prim, expr->args[0]->dtype);
    case EXPR_QUOTIENT:
    case EXPR_REMAINDER: return varies(expr, loop) ? 6 : 3;
    case EXPR_CLAMP: return 3;
    case EXPR_POSITION: return 2;
    case EXPR_FMA: return 1;
    case EXPR_ACCUMULATOR: return loop < 0 ? 6 : 1; /* one scalar chain waits on each addition */
    default: return 0;
    }
}

int nest_level(const Nest *nest, const Expr *expr) {
    int level = nest->depth;
    while (level > 0 && !varies(expr, nest->order[level - 1])) level--;
    return level;
}

/* The instructions that the nest runs with that vector loop. `body` gets those in one turn of the innermost loop. */
static double estimate(const Nest *nest, int loop, int lanes, double *body) {
    double turns[MAX_LOOPS + 1] = {1}, total = 0;
    for (int level = 0; level < nest->depth; level++) {
        int64_t extent = nest->loops[nest->order[level]].extent;
        turns[level + 1] = turns[level] * (double)(nest->order[level] == loop ? divide_up(extent, lanes) : extent);
    }
    double used = loop < 0 ? 1 : (double)min_of(lanes, nest->loops[loop].extent);
    *body = 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *expr = nest->exprs.all.at[id];
        if (!expr->is_live) continue;
        double cost = expr_cost(expr, loop, used);
        if (expr->kind == EXPR_TOTAL && loop >= 0 && nest->loops[loop].kind == AXIS_REDUCED) cost = 12;
        total += cost * turns[nest_level(nest, expr)];
        if (varies(expr, loop)) *body += cost;
    }
    bool is_partial = loop >= 0 && nest->loops[loop].extent < lanes;
    for (int i = 0; i < nest->stores.count; i++) {
        const Store *store = &nest->stores.at[i];
        double cost = access_cost(store->index, loop, used);
        cost = cost > 1 ? 1.5 * cost : is_partial ? 3 : 1;
        total += cost * turns[store->after_reduction ? nest->parallel_depth : nest->depth];
        *body += cost;
    }
    return total;
}

/* Lanes that gather from far apart use the rest of each cache line only if its own loop runs inside theirs. */
static bool move_outside_transposed_loop(Nest *nest) {
    int at = nest->parallel_depth - 1, loop = nest->vector_loop;
    if (at <= nest->row_depth || nest->order[at] != loop || nest->depth != nest->parallel_depth) return false;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *load = nest->exprs.all.at[id];
        if (!load->is_live || load->kind != EXPR_LOAD || llabs(index_stride(load->args[0], loop)) < 16) continue;
        for (int level = nest->row_depth; level < at; level++) {
            int dense = nest->order[level];
            if (index_stride(load->args[0], dense) != 1 || nest->loops[dense].kind != AXIS_PARALLEL) continue;
            memmove(&nest->order[level], &nest->order[level + 1], (size_t)(at - level) * sizeof(int));
            nest->order[at] = dense;
            return true;
        }
    }
    return false;
}

/* The cost of the longest chain of operations in one turn of the vector loop. */
static double longest_chain(const Nest *nest) {
    double longest = 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        Expr *expr = nest->exprs.all.at[id];
        if (!expr->is_live || expr->kind != EXPR_APPLY || !varies(expr, nest->vector_loop)) continue;
        expr->chain = 0;
        for (int i = 0; i < 3 && expr->args[i]; i++) expr->chain = (int)max_of(expr->chain, expr->args[i]->chain);
        expr->chain += prim_cost(expr->prim);
        if (expr->chain > longest) longest = expr->chain;
    }
    return longest;
}

static double innermost_cost(const Nest *nest) {
    double cost = 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *expr = nest->exprs.all.at[id];
        if (expr->is_live && nest_level(nest, expr) == nest->depth)
            cost += expr_cost(expr, nest->vector_loop, nest->lanes);
    }
    return cost;
}

/* Several vectors a turn overlap their latencies and fill whole cache lines, but cost compile time. */
static int wanted_copies(const Nest *nest, double body) {
    double chain = longest_chain(nest);
    bool is_one_chain = chain >= 16 && chain >= 0.4 * body;
    if (nest->depth == nest->parallel_depth)
        return is_one_chain && body <= 48 ? 4 : (is_one_chain && body <= 200) || body <= 6 ? 2 : 1;
    if (nest->loops[nest->vector_loop].kind == AXIS_PARALLEL && innermost_cost(nest) <= 4 && body <= 120)
        return body <= 12 ? MAX_COPIES : 4;
    return body <= 16 || (is_one_chain && body <= 32) ? 4 : body <= 48 || (is_one_chain && body <= 200) ? 2 : 1;
}

static int64_t nest_size(const Nest *nest) {
    int64_t size = 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *expr = nest->exprs.all.at[id];
        if (expr->is_live && expr->kind > EXPR_CONSTANT) size += expr->kind == EXPR_APPLY ? prim_cost(expr->prim) : 1;
    }
    return size;
}

/* Whether the nest would still load or store some lanes one at a time. */
static bool goes_by_lanes(const Nest *nest, int dense) {
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *load = nest->exprs.all.at[id];
        if (load->is_live && load->kind == EXPR_LOAD &&
            access_cost(load->args[0], nest->vector_loop, nest->lanes) > 1 &&
            access_cost(load->args[0], dense, nest->lanes) > 1)
            return true;
    }
    for (int i = 0; i < nest->stores.count; i++)
        if (access_cost(nest->stores.at[i].index, nest->vector_loop, nest->lanes) > 1) return true;
    return false;
}

/* With as many turns of that inner loop at once as there are lanes, the loads are whole vectors, transposed. */
static bool jam_squares(Nest *nest, bool may_overlap) {
    enum { MAX_SIZE = 24, MIN_COST = 1000 };
    int dense = nest->order[nest->depth - 1];
    int64_t extent = nest->loops[dense].extent, jams = min_of(extent, nest->lanes);
    if (nest->cost < MIN_COST || nest_size(nest) > MAX_SIZE || 2 * jams < nest->lanes ||
        (extent % jams && !may_overlap) || goes_by_lanes(nest, dense))
        return false;
    nest->jammed_loop = dense;
    nest->jams = (int)jams;
    return true;
}

static void choose_copies(Nest *nest, double body, bool may_overlap) {
    const Loop *loop = &nest->loops[nest->vector_loop];
    int copies = nest->cost < 1000 ? 1 : wanted_copies(nest, body);
    if (move_outside_transposed_loop(nest)) copies = jam_squares(nest, may_overlap) ? 2 : (int)max_of(copies, 2);
    int64_t vectors = divide_up(loop->extent, nest->lanes);
    while (copies > 1 && (loop->extent < copies * nest->lanes || 8 * (round_up(vectors, copies) - vectors) > vectors))
        copies /= 2;
    nest->copies = copies;
    int64_t step = (int64_t)copies * nest->lanes;
    nest->overlaps = may_overlap && loop->kind == AXIS_PARALLEL && loop->extent > step && loop->extent % step;
}

static void choose_vector_loop(Nest *nest, int vector_bytes, bool may_overlap) {
    double body, chosen_body = 0, best = estimate(nest, -1, 1, &body);
    nest->vector_loop = nest->jammed_loop = -1;
    nest->lanes = nest->copies = nest->jams = 1;
    for (int level = nest->depth - 1; level >= nest->row_depth; level--) {
        int loop = nest->order[level], lanes = lanes_along(nest, loop, vector_bytes);
        double cost = lanes ? estimate(nest, loop, lanes, &body) : best;
        if (cost >= 0.9 * best) continue;
        best = cost;
        chosen_body = body;
        nest->vector_loop = loop;
        nest->lanes = lanes;
    }
    nest->cost = best < 1e15 ? (int64_t)best : (int64_t)1e15;
    if (nest->vector_loop >= 0) choose_copies(nest, chosen_body, may_overlap);
}

/* As many of a loop's turns as fit `most`, in groups that are as equal as can be. */
static int64_t jams_along(const Loop *loop, int64_t most, bool may_overlap) {
    int64_t jams = divide_up(loop->extent, divide_up(loop->extent, most));
    while (!may_overlap && loop->extent % jams) jams--;
    return jams;
}

/* Each accumulator waits on its own last sum, so a short reduction runs for several turns of an outer loop at once.
 * They also share the loads that do not vary with that loop. */
static void choose_jammed_loop(Nest *nest, bool may_overlap) {
    enum { WANTED_ACCUMULATORS = 8, MAX_JAMMED_SIZE = 160, MAX_TERM_COST = 8, MIN_COST = 200 };
    if (nest->depth == nest->parallel_depth || nest->vector_loop < 0 || nest->cost < MIN_COST ||
        innermost_cost(nest) > MAX_TERM_COST)
        return;
    int64_t size = nest_size(nest), accumulators = 0;
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *expr = nest->exprs.all.at[id];
        if (expr->is_live && expr->kind == EXPR_ACCUMULATOR) accumulators += element_part_count(expr->dtype);
    }
    int64_t most =
        min_of(WANTED_ACCUMULATORS / max_of(accumulators, 1), MAX_JAMMED_SIZE / max_of(size, 1)) / nest->copies;
    for (int level = nest->parallel_depth - 1; most > 1 && level >= nest->row_depth; level--) {
        int loop = nest->order[level];
        int64_t jams = jams_along(&nest->loops[loop], most, may_overlap);
        if (loop == nest->vector_loop || nest->loops[loop].kind != AXIS_PARALLEL || jams <= nest->jams) continue;
        nest->jammed_loop = loop;
        nest->jams = (int)jams;
    }
}

/* The outermost parallel loop that divides evenly enough. Returns its number of turns. */
static int64_t choose_shared_loop(Nest *nest) {
    int64_t most = 1;
    for (int level = 0; level < nest->parallel_depth && most < 16 && (most < 4 || most % 2); level++) {
        int loop = nest->order[level];
        int64_t turns = nest_turns(nest, loop);
        if (nest->loops[loop].kind != AXIS_PARALLEL || turns <= most) continue;
        most = turns;
        nest->shared_loop = loop;
    }
    return most;
}

int64_t nest_turns(const Nest *nest, int loop) {
    return divide_up(nest->loops[loop].extent, loop == nest->vector_loop   ? nest->lanes * nest->copies
                                               : loop == nest->jammed_loop ? nest->jams
                                                                           : 1);
}

static void vectorize_nests(Kernel *kernel, int vector_bytes) {
    Nest *largest = NULL;
    for (int n = 0; n < kernel->nests.count; n++) {
        Nest *nest = kernel->nests.at[n];
        order_loops(nest);
        choose_vector_loop(nest, vector_bytes, !kernel->updates);
        choose_jammed_loop(nest, !kernel->updates);
        nest->shared_loop = -1;
        if (!largest || nest->cost > largest->cost) largest = nest;
    }
    if (kernel->parts) return; /* the rows of a strip */
    kernel->parts = 1;
    if (!largest || largest->cost < 2 * PART_COST) return;
    int64_t turns = choose_shared_loop(largest);
    while (2 * kernel->parts <=
           min_of(min_of(turns, kernel->max_parts ? min_of(kernel->max_parts, MAX_PARTS) : MAX_PARTS),
                  largest->cost / PART_COST))
        kernel->parts *= 2;
    for (int n = 0; n < kernel->nests.count; n++)
        if (kernel->nests.at[n] != largest) choose_shared_loop(kernel->nests.at[n]);
}

bool kernel_vectorize(Kernel *kernel, const Target *target) {
    Nest *nest = kernel->nests.at[0];
    if (!kernel->is_product || !nest->stores.count) {
        vectorize_nests(kernel, target->vector_bytes);
        return true;
    }
    order_loops(nest);
    nest->vector_loop = nest->jammed_loop = nest->shared_loop = -1;
    nest->jams = 1;
    return kernel_tile(kernel, target);
}

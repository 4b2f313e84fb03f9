/* Plans a contraction: simplifies its axes, picks a method and an orientation by estimated cycles, then sizes the
 * blocks and the parts. Whatever fixes the order of a sum is settled before the thread count is looked at. */
#include "kernels/contract/micro.h"

enum {
    TNK_NOMINAL_VECTOR = 32,      /* bytes; estimates assume two multiply-adds of this width a cycle */
    TNK_BLOCK_BYTES = 256 * 1024, /* of packed B, which stays in the second-level cache */
    TNK_FEW_ROWS = 16,
    TNK_CYCLES_PER_THREAD = 24000, /* less work than this does not pay for moving its data to another core */
    TNK_SHARED_ROW_CYCLES = 100,   /* lost where two cores' prefetchers meet in a row of C */
    TNK_SHORTEST_K_PART = 1024,
    TNK_MOST_K_PARTS = 64,
    TNK_MOST_PARTIAL_SUMS = 256 * 1024,
    TNK_TASKS_PER_THREAD = 4, /* lets a thread that is ahead take over from one that is behind */
    TNK_LONGEST_AXIS_LIST = 64,
};

static int64_t tnk_magnitude(int64_t stride) { return stride < 0 ? -stride : stride; }

static int64_t tnk_axis_reach(const tnk_axis *axis) {
    return tnk_magnitude(axis->b) + tnk_magnitude(axis->a) + tnk_magnitude(axis->c);
}

static bool tnk_continues(const tnk_axis *inner, const tnk_axis *outer) {
    return outer->a == inner->a * inner->size && outer->b == inner->b * inner->size &&
           outer->c == inner->c * inner->size;
}

/* Drops axes of size 1, puts the shortest strides innermost and merges neighbours that step as one. */
static bool tnk_simplify_axes(tnk_axes *result, const tnk_axis *axes, int count, int kind) {
    *result = (tnk_axes){.count = 1, .total = 1, .axes = {{.size = 1}}};
    for (int index = 0; index < count; index++)
        if (axes[index].size == 0) result->total = result->axes[0].size = 0;
    if (result->total == 0) return true;

    tnk_axis sorted[TNK_LONGEST_AXIS_LIST];
    int kept = 0;
    for (int index = count - 1; index >= 0; index--) {
        tnk_axis axis = axes[index];
        if (axis.size == 1) continue;
        if (__builtin_mul_overflow(result->total, axis.size, &result->total)) return false;
        if (kind == TNK_N) axis.a = 0;
        if (kind == TNK_M) axis.b = 0;
        if (kind == TNK_K) axis.c = 0;
        int place = kept++;
        for (; place > 0 && tnk_axis_reach(&sorted[place - 1]) > tnk_axis_reach(&axis); place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = axis;
    }
    if (kept > 0) result->axes[0] = sorted[0];
    for (int index = 1; index < kept; index++) {
        tnk_axis *last = &result->axes[result->count - 1];
        if (tnk_continues(last, &sorted[index])) last->size *= sorted[index].size;
        else if (result->count == TNK_MAX_AXES) return false;
        else result->axes[result->count++] = sorted[index];
    }
    return true;
}

static void tnk_swap_strides(tnk_axes *list) {
    for (int64_t index = 0; index < list->count; index++) {
        int64_t a = list->axes[index].a;
        list->axes[index].a = list->axes[index].b;
        list->axes[index].b = a;
    }
}

static void tnk_swap_operands(tnk_contraction *plan) {
    tnk_axes m = plan->m;
    plan->m = plan->n;
    plan->n = m;
    tnk_swap_strides(&plan->batch);
    tnk_swap_strides(&plan->m);
    tnk_swap_strides(&plan->n);
    tnk_swap_strides(&plan->k);
    plan->swapped = !plan->swapped;
}

/* How many neighbours in the list are neighbours in A, B or C. */
static int64_t tnk_run_in(const tnk_axes *list, char array) {
    int64_t run = 1;
    for (const tnk_axis *axis = list->axes; axis < list->axes + list->count; axis++) {
        if ((array == 'a' ? axis->a : array == 'b' ? axis->b : axis->c) != run) break;
        run *= axis->size;
    }
    return run;
}

static int64_t tnk_plan_bytes(const tnk_contraction *plan) { return tnk_element_bytes((tnk_element)plan->element); }
static int64_t tnk_nominal_lanes(const tnk_contraction *plan) { return TNK_NOMINAL_VECTOR / tnk_plan_bytes(plan); }

/* The size of equal blocks of at most `limit`, which is a multiple of `unit`. */
static int64_t tnk_even_block(int64_t total, int64_t limit, int64_t unit) {
    return tnk_round_up(tnk_divide_up(total, tnk_divide_up(total, limit)), unit);
}

/* Cycles to move an element that comes in runs of `run` out of `total`. */
static double tnk_move_cost(const tnk_contraction *plan, int64_t run, int64_t total, double scattered) {
    double lanes = (double)tnk_nominal_lanes(plan), vectorised = 1.5 / lanes;
    if (run == total && (double)run >= lanes) return vectorised;
    return (double)run < lanes ? scattered : vectorised + (scattered - vectorised) * lanes / 2 / (double)run;
}

static double tnk_packing_cycles(const tnk_contraction *plan) {
    double each = tnk_move_cost(plan, tnk_run_in(&plan->n, 'b'), plan->n.total, 1.2);
    double transposing = 3.5 / (double)tnk_nominal_lanes(plan);
    if (tnk_run_in(&plan->k, 'b') >= 8 && transposing < each) each = transposing;
    return each * (double)plan->n.total * (double)plan->k.total;
}

static double tnk_a_pass_cycles(const tnk_contraction *plan) {
    double each = tnk_magnitude(plan->k.axes[0].a) <= 2 ? 0.15 : tnk_magnitude(plan->m.axes[0].a) <= 2 ? 0.4 : 1;
    return each * (double)plan->m.total * (double)plan->k.total;
}

static double tnk_store_cycles(const tnk_contraction *plan) {
    double each = tnk_move_cost(plan, tnk_run_in(&plan->n, 'c'), plan->n.total, 2);
    return each * (double)plan->m.total * (double)plan->n.total;
}

static double tnk_tile_cycles(const tnk_contraction *plan) {
    int64_t vectors = tnk_divide_up(plan->n.total, tnk_nominal_lanes(plan)), panels = vectors / 2;
    double strips = (double)tnk_divide_up(plan->m.total, TNK_TILE_ROWS);
    double each_k = (double)panels * (double)tnk_larger(plan->m.total, 4) + (double)(vectors % 2) * strips * 4;
    return each_k * (double)(plan->k.total + 4) + tnk_packing_cycles(plan) +
           tnk_a_pass_cycles(plan) * (double)tnk_divide_up(plan->n.total, 256) +
           tnk_store_cycles(plan) * (double)tnk_divide_up(plan->k.total, TNK_MAX_TILE_K_BLOCK);
}

/* The cycles for one element of the batch, or a negative number if the method does not apply. */
static double tnk_method_cycles(const tnk_contraction *plan, tnk_method method) {
    if (method == TNK_TILES) return tnk_tile_cycles(plan);
    int64_t m = plan->m.total, n = plan->n.total, k = plan->k.total, lanes = tnk_nominal_lanes(plan);
    const tnk_axes *along = method == TNK_DOTS ? &plan->k : &plan->n;
    if (m > (method == TNK_DOTS ? TNK_FEW_ROWS : TNK_FEW_ROWS / 2) || plan->k.count > 1 || along->count > 1 ||
        along->axes[0].b != 1 || along->total * tnk_plan_bytes(plan) < TNK_WIDEST_VECTOR)
        return -1;
    double each_step = 1.1 * (double)tnk_larger(2 * m, 3);
    if (method == TNK_SCALED_ROWS)
        return each_step * (double)tnk_divide_up(n, 4 * lanes) * (double)k + tnk_store_cycles(plan);
    return (double)tnk_divide_up(n, 4) * (each_step * (double)tnk_divide_up(k, lanes) + 10 * (double)m) +
           (double)m * (double)k * (plan->k.axes[0].a == 1 ? 0.2 : 1);
}

static double tnk_choose_method(tnk_contraction *plan) {
    double best = tnk_method_cycles(plan, TNK_TILES);
    plan->method = TNK_TILES;
    for (tnk_method method = TNK_SCALED_ROWS; method <= TNK_DOTS; method++) {
        double cycles = tnk_method_cycles(plan, method);
        if (cycles < 0 || cycles >= best) continue;
        best = cycles;
        plan->method = method;
    }
    return best;
}

static double tnk_choose_orientation(tnk_contraction *plan) {
    double straight = tnk_choose_method(plan);
    int64_t straight_method = plan->method;
    tnk_swap_operands(plan);
    double swapped = tnk_choose_method(plan);
    if (swapped < 0.98 * straight) return swapped;
    tnk_swap_operands(plan);
    plan->method = straight_method;
    return straight;
}

/* Packing does not pay for a B that is read a few times only, or that stays in the first-level cache as it lies. */
static bool tnk_reads_b_in_place(const tnk_contraction *plan) {
    if (plan->n.count > 1 || plan->n.axes[0].b != 1) return false;
    for (const tnk_axis *axis = plan->k.axes + 1; axis < plan->k.axes + plan->k.count; axis++)
        if (axis->b != axis[-1].b * axis[-1].size) return false;
    int64_t step = tnk_magnitude(plan->k.axes[0].b) * tnk_plan_bytes(plan), span = step * plan->k.total;
    if (plan->m.total > 4 * TNK_TILE_ROWS) return span <= 16 * 1024;
    return span <= TNK_BLOCK_BYTES || step <= TNK_WIDEST_PANEL;
}

static void tnk_choose_blocks(tnk_contraction *plan) {
    int64_t bytes = tnk_plan_bytes(plan), panel = TNK_WIDEST_PANEL / bytes, n = plan->n.total;
    int64_t outputs = plan->batch.total * plan->m.total * n;
    while (plan->k_parts < TNK_MOST_K_PARTS && plan->k.total / plan->k_parts >= 2 * TNK_SHORTEST_K_PART &&
           outputs <= TNK_MOST_PARTIAL_SUMS / (2 * plan->k_parts))
        plan->k_parts *= 2;
    if (plan->k_parts > 1) plan->partial_bytes = tnk_round_up(plan->k_parts * outputs * bytes, 64);

    int64_t k = tnk_divide_up(plan->k.total, plan->k_parts);
    if (plan->method == TNK_SCALED_ROWS) {
        /* Wide rows go a few at a time, as sequential streams that the hardware prefetches. */
        plan->k_block = n * bytes <= 2 * TNK_WIDEST_PANEL ? 128 : 8;
        plan->n_block = tnk_even_block(n, 16384 / bytes, panel);
    } else if (plan->method == TNK_DOTS) {
        plan->k_block = tnk_even_block(k, (plan->m.total <= 4 ? 16384 : 4096) / bytes, 16);
        plan->n_block = tnk_even_block(n, 1024, panel);
    } else {
        /* A deep block saves passes over C, and a wide one saves passes over A. */
        bool deep = tnk_magnitude(plan->k.axes[0].a) * bytes < 512;
        int64_t deepest = TNK_MAX_TILE_K_BLOCK * 4 / bytes;
        plan->k_block = tnk_even_block(k, deep || k <= deepest * 3 / 4 ? deepest : 256, 4);
        int64_t fitting = TNK_BLOCK_BYTES / (plan->k_block * bytes) / panel * panel;
        plan->n_block = tnk_even_block(n, tnk_smaller(fitting, TNK_MAX_TILE_N_BLOCK), panel);
    }
}

/* Each part of m packs B again, and each part of n reads A again. */
static void tnk_split_tiles(tnk_contraction *plan, int64_t pieces, double cycles) {
    int64_t strips = tnk_divide_up(plan->m.total, TNK_TILE_ROWS);
    int64_t panels = tnk_divide_up(plan->n.total, 2 * tnk_nominal_lanes(plan));
    int64_t n_blocks = tnk_divide_up(plan->n.total, plan->n_block);
    double best = -1;
    for (int64_t m_parts = 1; m_parts <= pieces; m_parts++) {
        if (pieces % m_parts != 0) continue;
        int64_t n_parts = pieces / m_parts;
        double share = (double)tnk_divide_up(strips, m_parts) / (double)strips *
                       (double)tnk_divide_up(panels, n_parts) / (double)panels;
        double repeated = tnk_packing_cycles(plan) * (double)(m_parts - 1) +
                          tnk_a_pass_cycles(plan) * (double)tnk_larger(n_parts - n_blocks, 0);
        repeated += TNK_SHARED_ROW_CYCLES * (double)plan->m.total * (double)(n_parts - 1);
        double longest = cycles * share + repeated / (double)pieces;
        if (best >= 0 && longest > best) continue;
        best = longest;
        plan->m_parts = m_parts;
        plan->n_parts = n_parts;
    }
    /* Finer parts, where they cost next to nothing. */
    plan->n_parts = tnk_larger(plan->n_parts, n_blocks / plan->n_parts * plan->n_parts);
    while (plan->m_parts * plan->n_parts < 2 * TNK_TASKS_PER_THREAD * pieces && plan->m.total / plan->m_parts >= 1024)
        plan->m_parts *= 2;
}

static void tnk_choose_parts(tnk_contraction *plan, int threads, double cycles) {
    double worth = cycles * (double)plan->batch.total / TNK_CYCLES_PER_THREAD;
    plan->threads = tnk_larger(worth < threads ? (int64_t)worth : threads, 1);
    if (plan->threads == 1) return;
    int64_t wanted = TNK_TASKS_PER_THREAD * plan->threads;
    plan->batch_parts = tnk_smaller(plan->batch.total, wanted);
    int64_t tasks = plan->batch_parts * plan->k_parts;
    if (tasks >= wanted || tasks % plan->threads == 0) return;
    int64_t pieces = plan->threads % tasks == 0 ? plan->threads / tasks : plan->threads;
    if (plan->method == TNK_DOTS && plan->n.total >= pieces * TNK_TASKS_PER_THREAD * TNK_DOT_COLUMNS)
        pieces *= TNK_TASKS_PER_THREAD;
    if (plan->method != TNK_TILES) plan->n_parts = pieces;
    else tnk_split_tiles(plan, pieces, cycles);
}

bool tnk_contract_plan(tnk_contraction *plan, tnk_element element, const tnk_axis *axes,
                       const int counts[TNK_AXIS_KINDS], int threads, unsigned flags) {
    *plan =
        (tnk_contraction){.threads = 1, .element = element, .batch_parts = 1, .m_parts = 1, .n_parts = 1, .k_parts = 1};
    plan->sign = flags & TNK_SUBTRACT ? -1 : flags & TNK_ACCUMULATE ? 1 : 0;
    tnk_axes *lists[TNK_AXIS_KINDS] = {&plan->batch, &plan->m, &plan->n, &plan->k};
    for (int kind = 0, first = 0; kind < TNK_AXIS_KINDS; first += counts[kind++]) {
        const tnk_axis *list = counts[kind] ? axes + first : axes;
        if (!tnk_simplify_axes(lists[kind], list, counts[kind], kind)) return false;
    }

    bool empty = !plan->batch.total || !plan->m.total || !plan->n.total || !plan->k.total;
    if (!empty) {
        plan->method = TNK_TILES;
        double cycles = tnk_choose_orientation(plan);
        tnk_choose_blocks(plan);
        tnk_choose_parts(plan, threads, cycles);
        if (plan->method == TNK_TILES && tnk_reads_b_in_place(plan)) plan->method = TNK_TILES_IN_PLACE;
        plan->worker_bytes = tnk_lay_out_scratch(plan).end;
        plan->scratch_bytes = plan->partial_bytes + plan->threads * plan->worker_bytes;
    }
    return true;
}

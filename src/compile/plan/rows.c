#include "compile/plan/rows.h"

#include <string.h>

#include "compile/loop/tiling.h"

/* One way through a buffer. */
typedef struct {
    int count;
    int64_t extents[MAX_LOOPS], strides[MAX_LOOPS];
    bool is_parallel[MAX_LOOPS];
    int64_t low, high, elements;
} Access;

bool step_has_rows(const Step *step) {
    return step->kind == STEP_KERNEL && step->operands.count && !step->kernel->updates &&
           step->kernel->nests.count <= MAX_ROW_NESTS && kernel_has_loops(step->kernel);
}

static void nest_access(const Nest *nest, const Expr *index, int64_t elements, Access *access) {
    access->count = nest->loop_count;
    access->elements = elements;
    access->low = index->low;
    access->high = index->high;
    for (int i = 0; i < nest->loop_count; i++) {
        access->extents[i] = nest->loops[i].extent;
        access->strides[i] = index_stride(index, i);
        access->is_parallel[i] = nest->loops[i].kind == AXIS_PARALLEL;
    }
}

/* The next way through the buffer in one nest of the step. `*cursor` starts at 0. */
static bool next_access(const Plan *plan, const Step *step, int nest_index, int buffer, int *cursor, Access *access) {
    const Nest *nest = step->kernel->nests.at[nest_index];
    while (*cursor < nest->stores.count + nest->exprs.all.count) {
        int at = (*cursor)++;
        const Store *store = at < nest->stores.count ? &nest->stores.at[at] : NULL;
        const Expr *load = store ? NULL : nest->exprs.all.at[at - nest->stores.count];
        if (store ? store->buffer != buffer : !load->is_live || load->kind != EXPR_LOAD || load->number != buffer)
            continue;
        nest_access(nest, store ? store->index : load->args[0],
                    plan->buffers.at[buffer].bytes / dtypes[(store ? store->value : load)->dtype].bytes, access);
        return true;
    }
    return false;
}

/* The parallel loop whose turns together step over `span` elements, or -1. */
static int loop_spanning(const Access *access, int64_t span) {
    for (int i = 0; i < access->count; i++)
        if (access->is_parallel[i] && access->strides[i] * access->extents[i] == span) return i;
    return -1;
}

int step_row_counts(const Plan *plan, const Step *step, int buffer, int64_t counts[MAX_ROW_LOOPS]) {
    Access access;
    int count = 0, cursor = 0;
    if (!next_access(plan, step, 0, buffer, &cursor, &access)) return 0;
    for (int loop = loop_spanning(&access, access.elements); loop >= 0 && count < MAX_ROW_LOOPS;
         loop = loop_spanning(&access, access.strides[loop]))
        counts[count++] = access.elements / access.strides[loop];
    return count;
}

static bool find_row_loops(const Access *access, int64_t rows, RowLoops *loops) {
    loops->count = 0;
    int64_t found = 1;
    for (int64_t span = access->elements; found < rows && loops->count < MAX_ROW_LOOPS;) {
        int loop = loops->at[loops->count++] = loop_spanning(access, span);
        if (loop < 0) return false;
        found *= access->extents[loop];
        span = access->strides[loop];
    }
    return found == rows;
}

/* A nest that does not touch the buffer, such as a pad's border, goes by its first store. */
bool step_map_rows(const Plan *plan, const Step *step, int buffer, int64_t rows, RowMap *map) {
    map->rows = rows;
    for (int n = 0; n < step->kernel->nests.count; n++) {
        Access access;
        int cursor = 0;
        if (!next_access(plan, step, n, buffer, &cursor, &access) &&
            !next_access(plan, step, n, step->kernel->nests.at[n]->stores.at[0].buffer, &(int){0}, &access))
            return false;
        if (!find_row_loops(&access, rows, &map->nests[n])) return false;
    }
    return true;
}

static bool access_follows(const Access *access, const RowLoops *loops, int64_t rows) {
    int64_t piece = access->elements / rows, stride = piece;
    for (int i = loops->count - 1; i >= 0; stride *= access->extents[loops->at[i--]])
        if (access->strides[loops->at[i]] != stride) return false;
    return piece * rows == access->elements && access->low >= 0 && access->high < access->elements;
}

bool step_follows_rows(const Plan *plan, const Step *step, int buffer, const RowMap *map) {
    Access access;
    for (int n = 0; n < step->kernel->nests.count; n++)
        for (int cursor = 0; next_access(plan, step, n, buffer, &cursor, &access);)
            if (!access_follows(&access, &map->nests[n], map->rows)) return false;
    return true;
}

static bool is_row_loop(const RowLoops *loops, int loop) {
    for (int i = 0; i < loops->count; i++)
        if (loops->at[i] == loop) return true;
    return false;
}

/* A bit for each factor that varies with the loop. */
static unsigned factors_along(const Nest *nest, int loop) {
    Expr *const *factors = product_factors(nest);
    return (unsigned)((factors[0]->loops >> loop & 1) | (factors[1]->loops >> loop & 1) << 1);
}

ProductRows product_rows(const Nest *nest, const RowLoops *loops) {
    enum { BOTH = 3 };
    int last = loops->count - 1;
    unsigned own = factors_along(nest, loops->at[last]);
    ProductRows rows = {nest->loops[loops->at[last]].extent, own == BOTH, .free_rows = 1, .columns = 1, .terms = 1};
    for (int i = last; i && nest_can_merge(nest, loops->at[i - 1], loops->at[i]); i--)
        rows.group_rows *= nest->loops[loops->at[i - 1]].extent;
    for (int loop = 0; loop < nest->loop_count; loop++) {
        unsigned factors = factors_along(nest, loop);
        rows.has_batch |= is_row_loop(loops, loop) && factors == BOTH;
        if (is_row_loop(loops, loop)) rows.splits_matrices |= factors != BOTH && factors != own;
        else if (nest->loops[loop].kind == AXIS_REDUCED) rows.terms *= nest->loops[loop].extent;
        else if (factors != BOTH) *(factors == own ? &rows.free_rows : &rows.columns) *= nest->loops[loop].extent;
    }
    return rows;
}

void step_keep_to_rows(Step *step, const RowMap *map, const Strips *strips) {
    Kernel *kernel = step->kernel;
    kernel->parts = map->rows;
    kernel->strip_rows = strips->strip_rows;
    kernel->strips_differ = strips->group_rows % strips->strip_rows;
    for (int n = 0; n < kernel->nests.count; n++) {
        Nest *nest = kernel->nests.at[n];
        nest->row_depth = map->nests[n].count;
        memcpy(nest->order, map->nests[n].at, sizeof map->nests[n].at);
    }
}

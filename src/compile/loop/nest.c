/* Questions about loop nests. */
#include "compile/loop/nest.h"

void kernel_free(Kernel *kernel) {
    if (!kernel) return;
    arena_free(&kernel->arena);
    memory_free(kernel);
}

/* Returns whether an accumulator became live, whose expressions may come later in the list. */
static bool propagate_liveness(Nest *nest) {
    bool revisit = false;
    for (int id = nest->exprs.all.count - 1; id >= 0; id--) {
        const Expr *expr = nest->exprs.all.at[id];
        if (!expr->is_live) continue;
        for (int i = 0; i < 3 && expr->args[i]; i++) expr->args[i]->is_live = true;
        for (int i = 0; i < expr->term_count; i++) expr->terms[i].atom->is_live = true;
        if (expr->kind != EXPR_ACCUMULATOR && expr->kind != EXPR_TOTAL) continue;
        const Accumulator *accumulator = &nest->accumulators.at[expr->number];
        revisit |= !accumulator->next->is_live || !accumulator->initial->is_live || !accumulator->current->is_live;
        accumulator->next->is_live = accumulator->initial->is_live = accumulator->current->is_live = true;
    }
    return revisit;
}

void nest_mark_live(Nest *nest) {
    for (int id = 0; id < nest->exprs.all.count; id++) nest->exprs.all.at[id]->is_live = false;
    for (int i = 0; i < nest->stores.count; i++)
        nest->stores.at[i].index->is_live = nest->stores.at[i].value->is_live = true;
    while (propagate_liveness(nest)) continue;
}

int kernel_size(const Kernel *kernel) {
    int size = 0;
    for (int n = 0; n < kernel->nests.count; n++) {
        const Nest *nest = kernel->nests.at[n];
        size += nest->stores.count;
        for (int id = 0; id < nest->exprs.all.count; id++)
            size += nest->exprs.all.at[id]->is_live && nest->exprs.all.at[id]->kind > EXPR_CONSTANT;
    }
    return size;
}

bool kernel_has_loops(const Kernel *kernel) {
    for (int n = 0; n < kernel->nests.count; n++)
        if (kernel->nests.at[n]->loop_count) return true;
    return false;
}

bool kernel_names_elements(const Kernel *kernel, int buffer, tn_dtype dtype) {
    if (kernel_has_loops(kernel)) return false;
    for (int n = 0; n < kernel->nests.count; n++) {
        const Nest *nest = kernel->nests.at[n];
        for (int i = 0; i < nest->stores.count; i++) {
            const Store *store = &nest->stores.at[i];
            if (store->buffer == buffer && (store->index->term_count || store->value->dtype != dtype)) return false;
        }
        for (int id = 0; id < nest->exprs.all.count; id++) {
            const Expr *load = nest->exprs.all.at[id];
            if (load->is_live && load->kind == EXPR_LOAD && load->number == buffer &&
                (load->args[0]->term_count || load->dtype != dtype))
                return false;
        }
    }
    return true;
}

static bool nest_can_overwrite(const Nest *nest, int input, int output) {
    if (!nest->loop_count) return true; /* all its loads come before its stores */
    const Store *only = NULL;
    for (int i = 0; i < nest->stores.count; i++) {
        if (nest->stores.at[i].buffer != output) continue;
        if (only) return false;
        only = &nest->stores.at[i];
    }
    for (int id = 0; id < nest->exprs.all.count; id++) {
        const Expr *load = nest->exprs.all.at[id];
        if (!load->is_live || load->kind != EXPR_LOAD || load->number != input) continue;
        if (!only || load->args[0] != only->index || dtypes[load->dtype].bytes != dtypes[only->value->dtype].bytes)
            return false;
    }
    return !nest->overlaps && (nest->jammed_loop < 0 || nest->loops[nest->jammed_loop].extent % nest->jams == 0);
}

bool kernel_can_overwrite(const Kernel *kernel, int input, int output) {
    for (int n = 0; n < kernel->nests.count; n++) {
        const Nest *nest = kernel->nests.at[n];
        if (!nest_can_overwrite(nest, input, output) || (!nest->loop_count && kernel->nests.count > 1)) return false;
    }
    return !kernel->updates;
}

int64_t load_span(const Expr *load) {
    return (load->args[0]->high - load->args[0]->low + 1) * dtypes[load->dtype].bytes;
}

bool load_is_shuffled(const Expr *load, int loop, int lanes) {
    if (loop < 0 || dtype_is(load->dtype, CLASS_COMPLEX) || index_is_irregular(load->args[0], loop)) return false;
    int64_t stride = index_stride(load->args[0], loop);
    /* Only vectors of 64 bytes take any lanes of two others in one instruction, but narrow types have no better way. */
    int bytes = dtypes[load->dtype].bytes;
    return stride == -1 || (stride >= 2 && stride <= (lanes * bytes == 64 || bytes < 4 ? 4 : 2));
}

/* A plan as text for people. */
#include <inttypes.h>

#include "compile/loop/tiling.h"
#include "compile/plan/plan.h"

static void print_loops(Text *text, const Nest *nest) {
    static const char *const marks[] = {[AXIS_PARALLEL] = "", [AXIS_ORDERED] = " ordered", [AXIS_REDUCED] = " reduced"};
    text_add(text, " [");
    for (int level = 0; level < nest->depth; level++) {
        int loop = nest->order[level];
        text_printf(text, "%s%" PRId64 "%s", level ? ", " : "", nest->loops[loop].extent,
                    level < nest->row_depth ? " rows" : marks[nest->loops[loop].kind]);
        if (nest->tiling && loop == nest->tiling->m_loop) text_printf(text, " by %d", nest->tiling->height);
        if (nest->tiling && loop == nest->tiling->n_loop)
            text_printf(text, " by %dx%d", nest->tiling->width, nest->tiling->lanes);
        if (loop == nest->jammed_loop) text_printf(text, " by %d", nest->jams);
        if (loop == nest->vector_loop) text_printf(text, " by %dx%d", nest->copies, nest->lanes);
    }
    text_add(text, "]");
}

static void print_tiling(Text *text, const Tiling *tiling) {
    static const char *const sources[] = {"in place", "staged", "transposed", "packed", "dots"};
    text_printf(text, " %s%s", sources[tiling->b_source], tiling->stages_a ? ", rows staged" : "");
    if (tiling->group > 1) text_printf(text, ", %d terms a lane", tiling->group);
    text_printf(text, ", %" PRId64 "x%" PRId64 "x%" PRId64 " blocks", tiling->m_blocks, tiling->n_blocks,
                tiling->k_blocks);
}

static void print_step(Text *text, const Plan *plan, const Step *step) {
    static const char *const names[] = {"kernel", "copy", "swap", "", "while", "case", "strips"};
    static const char *const routines[] = {"fft", "linalg", "top_k", "sort", "host"};
    bool is_product = step->kind == STEP_KERNEL && step->kernel->is_product;
    text_add(text, step->kind == STEP_CALL ? routines[step->call->kind] : is_product ? "product" : names[step->kind]);
    if (step->kind == STEP_STRIPS)
        text_printf(text, " of %" PRId64 " in %" PRId64 " rows", step->strips.strip_rows, step->strips.rows);
    if (step->kind == STEP_KERNEL) {
        for (int n = 0; n < step->kernel->nests.count && n < 3; n++) print_loops(text, step->kernel->nests.at[n]);
        if (is_product) print_tiling(text, step->kernel->nests.at[0]->tiling);
        text_printf(text, "%s size %d", step->kernel->nests.count > 3 ? " ..." : "", kernel_size(step->kernel));
        if (step->kernel->parts > 1 && !step->kernel->nests.at[0]->row_depth)
            text_printf(text, " in %" PRId64 " parts", step->kernel->parts);
    }
    for (int writes = 0; writes < 2 && !step->block_count; writes++) {
        text_add(text, writes ? " ->" : ":");
        for (int i = 0; i < step->operands.count; i++) {
            const Operand *operand = &step->operands.at[i];
            if (operand->writes == writes && plan->buffers.at[operand->buffer].bytes)
                text_printf(text, " b%d", plan_owner(plan, operand->buffer));
        }
    }
    if (!step->node || step->block_count) return;
    text_printf(text, "  # %s %s %s", prims[step->node->op.prim].name,
                step->node->result_count ? SHAPE_TEXT(&step->node->results->shape) : "",
                note_phrase(step->node->note).text);
}

static void print_block(Text *text, const Plan *plan, const Block *block, int indent, const double *seconds) {
    for (int i = 0; i < block->steps.count; i++) {
        const Step *step = block->steps.at[i];
        if (step_is_idle(plan, step)) continue;
        if (seconds && !step->block_count) text_printf(text, "%10.1f us  ", 1e6 * seconds[step->number]);
        text_printf(text, "%*s", indent + (seconds && step->block_count ? 15 : 0), "");
        print_step(text, plan, step);
        text_add(text, "\n");
        for (int b = 0; b < step->block_count; b++) {
            if (b) text_printf(text, "%*s%s\n", indent + (seconds ? 15 : 0), "", step->kind == STEP_LOOP ? "do" : "or");
            print_block(text, plan, &step->blocks[b], indent + 2, seconds);
        }
    }
}

void plan_print_steps(Text *text, const Plan *plan, const double *seconds) {
    print_block(text, plan, &plan->main, 0, seconds);
    text_printf(text, "%d kernels\n", plan_kernel_count(plan));
}

void plan_print_memory(Text *text, const Plan *plan) {
    static const char *const homes[] = {"workspace at", "input", "output", "constant", "registers", "strip scratch at"};
    for (int b = 0; b < plan->buffers.count; b++) {
        const Buffer *buffer = &plan->buffers.at[b];
        if (plan_owner(plan, b) != b || !buffer->bytes ||
            (!buffer->is_read && buffer->dtype && buffer->home != HOME_OUTPUT))
            continue;
        text_printf(text, "b%-5d %12" PRId64 " bytes  %s", b, buffer->bytes, homes[buffer->home]);
        if (buffer->home != HOME_LOCAL) text_printf(text, " %" PRId64, buffer->place);
        text_add(text, "\n");
    }
    text_printf(text, "workspace %" PRId64 " bytes\n", plan->workspace_bytes);
}

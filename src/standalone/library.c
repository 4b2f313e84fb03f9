/* The routines that a model carries, and the table of its calls to them. */
#include <inttypes.h>
#include <string.h>

#include "kernels/number.h"
#include "standalone/kernel_text.h"
#include "standalone/model.h"

#define BLOCKED_LINALG                                                                                                 \
    "contract/run.c isa/contract_micro.c contract/plan.c isa/linalg_columns.c linalg/matrix.c linalg/elimination.c "   \
    "linalg/householder.c "                                                                                            \
    "linalg/reductions.c linalg/divide.c linalg/spectrum.c linalg/schur.c linalg/eig.c linalg/blocked.c "

static const struct {
    const char *name, *problem_type, *files;
} routines[] = {
    [CALL_FFT] = {"tnk_call_fft", "tnk_fft_problem", "fft.c isa/fft_lines.c calls/fft.h"},
    [CALL_LINALG] = {"tnk_call_linalg", "tnk_linalg_problem", "isa/linalg_small.c linalg/run.c calls/linalg.h"},
    [CALL_TOP_K] = {"tnk_call_top_k", "int64_t", "sort.c calls/sort.h"},
    [CALL_SORT] = {"tnk_call_sort", "int64_t", "sort.c calls/sort.h"},
    [CALL_HOST] = {"0", "char", ""}}; /* the only one that a model may have is a failure */

/* The C compiler takes seconds over each precision of the contraction, and over the linear algebra, so it is told what
 * to leave out. Returns whether there is blocked linear algebra. */
static bool write_choices(Text *text, const Plan *plan) {
    int precisions = 0, small = 0, blocked = 0;
    for (int i = 0; i < plan->calls.count; i++) {
        const Call *call = plan->calls.at[i];
        if (call->kind == CALL_FFT) {
            precisions |= 1 << call->fft.element;
        } else if (call->kind == CALL_LINALG && tnk_linalg_is_small(&call->linalg)) {
            small |= 1 << call->linalg.kind;
        } else if (call->kind == CALL_LINALG) {
            blocked |= 1 << call->linalg.kind;
            precisions |= 1 << (call->linalg.kind >= TNK_SCHUR ? TNK_F64 : tnk_part_type(call->linalg.element));
        }
    }
    text_printf(text, "#define TNK_PRECISIONS (%d)\n", precisions);
    text_printf(text, "#define TNK_SMALL_KINDS (%d)\n#define TNK_BLOCKED_KINDS (%d)\n", small, blocked);
    return blocked;
}

/* For a struct of int64_t words, which has one layout on every target. Runs of zeros are left to the C compiler. */
static void write_words(Text *text, const void *problem, size_t bytes) {
    int count = (int)(bytes / sizeof(int64_t));
    text_printf(text, "[%d] = {", count);
    for (int i = 0, next = 0; i < count; i++) {
        int64_t word;
        memcpy(&word, (const char *)problem + (size_t)i * sizeof word, sizeof word);
        if (i && !word) continue;
        if (i != next) text_printf(text, "[%d] = ", i);
        text_printf(text, "%" PRId64 ", ", word);
        next = i + 1;
    }
    text_add(text, "}");
}

/* What follows the name in its definition. */
static void write_problem(Text *text, const Call *call) {
    if (call->kind == CALL_HOST) {
        text_add(text, "[] = ");
        model_write_string(text, call->node->op.name);
    } else if (call->kind == CALL_FFT) {
        const tnk_fft_problem *fft = &call->fft;
        text_printf(text,
                    " = {.kind = %d, .element = %d, .rank = %d, .threads = 1, .batch = %" PRId64
                    ", .lengths = {%" PRId64 ", %" PRId64 ", %" PRId64 "}}",
                    fft->kind, fft->element, fft->rank, fft->batch, fft->lengths[0], fft->lengths[1], fft->lengths[2]);
    } else if (call->kind == CALL_LINALG) {
        const tnk_linalg_problem *linalg = &call->linalg;
        text_printf(text,
                    " = {.kind = %d, .element = %d, .threads = 1, .batch = %" PRId64 ", .rows = %" PRId64
                    ", .columns = %" PRId64 ", .lower = %d, .left_side = %d, .unit_diagonal = %d, .transposition = %d"
                    ", .reflectors = %" PRId64
                    ", .pivoted = %d, .perturbed = %d, .vectors = %d, .left_vectors = %d, .full = %d}",
                    linalg->kind, linalg->element, linalg->batch, linalg->rows, linalg->columns, linalg->lower,
                    linalg->left_side, linalg->unit_diagonal, linalg->transposition, linalg->reflectors,
                    linalg->pivoted, linalg->perturbed, linalg->vectors, linalg->left_vectors, linalg->full);
    } else {
        write_words(text, &call->sort, sizeof call->sort);
    }
}

/* Layers that are alike share one problem. Returns its number, or -1. */
static int add_problem(Text *text, const Call *call, Blobs *known, Arena *arena) {
    Text problem = {0};
    write_problem(&problem, call);
    const char *kept = text_ok(&problem) ? arena_copy_text(arena, problem.bytes) : NULL;
    text_free(&problem);
    int count = known->all.count, number = kept ? blobs_add(known, (Blob){kept, strlen(kept)}) : -1;
    if (number == count)
        text_printf(text, "static const %s tnk_problem%d%s;\n", routines[call->kind].problem_type, number, kept);
    return number;
}

static bool write_calls(Text *text, const Plan *plan) {
    Blobs known = {0};
    Arena arena = {0};
    int *numbers = ARENA_ARRAY(&arena, int, plan->calls.count);
    bool written = numbers != NULL;
    for (int i = 0; written && i < plan->calls.count; i++)
        written = (numbers[i] = add_problem(text, plan->calls.at[i], &known, &arena)) >= 0;
    text_add(text, "static const tnk_call tnk_calls[] = {\n");
    for (int i = 0; written && i < plan->calls.count; i++)
        text_printf(text, "    {%s, &tnk_problem%d},\n", routines[plan->calls.at[i]->kind].name, numbers[i]);
    text_add(text, "    {0, 0}};\n");
    blobs_free(&known);
    arena_free(&arena);
    return written;
}

bool library_write(Text *text, const Plan *plan) {
    Text names = {0};
    if (write_choices(text, plan)) text_add(&names, BLOCKED_LINALG);
    bool is_listed[COUNT_OF(routines)] = {false};
    for (int i = 0; i < plan->calls.count; i++) {
        CallKind kind = plan->calls.at[i]->kind;
        if (!is_listed[kind]) text_printf(&names, "%s ", routines[kind].files);
        is_listed[kind] = true;
    }
    text_add(&names, "calls/alone.h");
    bool written = text_ok(&names) && kernel_text_add(text, names.bytes) && write_calls(text, plan) && text_ok(text);
    text_free(&names);
    return written;
}

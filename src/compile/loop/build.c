/* Covers a fusion's domain with nests, factoring and cutting loops until every index is plain. */
#include <string.h>

#include "compile/loop/builder.h"

/* Each cut repeats the code around it, so operands that cause too many are stored instead. */
enum { MAX_NESTS = 12, MAX_REPEATED_SIZE = 300 };

/* A box of the domain, with the loops that run over it. */
typedef struct {
    int loop_count;
    Loop loops[MAX_LOOPS];
    int64_t origin[MAX_LOOPS];
} Box;

typedef struct {
    const Fusion *fusion;
    const Place *places;
    Kernel *kernel;
    VECTOR(Box) boxes;
    const Var *first_cutter; /* other than a statement's own variable */
    const Var *blocker;
} Covering;

static void set_extent(Box *box, int loop, int64_t extent) {
    box->loops[loop].extent = extent;
    if (extent == 1)
        memmove(&box->loops[loop], &box->loops[loop + 1], (size_t)(--box->loop_count - loop) * sizeof(Loop));
}

static void factor(Box *box, int loop, int64_t inner) {
    memmove(&box->loops[loop + 1], &box->loops[loop], (size_t)(box->loop_count++ - loop) * sizeof(Loop));
    box->loops[loop].extent /= inner;
    box->loops[loop].step *= inner;
    box->loops[loop + 1].extent = inner;
}

static Box whole_box(const Domain *domain) {
    Box box = {.loop_count = domain->count};
    for (int i = 0; i < domain->count; i++) box.loops[i] = (Loop){domain->at[i].size, domain->at[i].kind, i, 1};
    return box;
}

static void start_nest(Builder *builder, Nest *nest, Arena *arena, const Box *box, Coordinates *coordinates) {
    nest->loop_count = box->loop_count;
    memcpy(nest->loops, box->loops, (size_t)box->loop_count * sizeof(Loop));
    nest->exprs.arena = arena;
    builder->nest = nest;
    Exprs *exprs = builder->exprs = &nest->exprs;
    for (int i = 0; i < builder->fusion->domain.count; i++) coordinates->at[i] = index_constant(exprs, box->origin[i]);
    for (int i = 0; i < box->loop_count; i++) {
        Expr **coordinate = &coordinates->at[box->loops[i].axis];
        *coordinate = index_add(exprs, *coordinate, index_loop(exprs, i, box->loops[i].extent), box->loops[i].step);
    }
}

static void end_nest(Builder *builder) {
    table_free(&builder->exprs->table);
    table_free(&builder->element_table);
    memory_free(builder->elements.at);
}

static BuildOutcome block_on(Covering *covering, const Var *var) {
    covering->blocker = var;
    return covering->fusion->statements.count > 1 || covering->places[var->id].buffer >= 0 ? BUILD_CONFLICT
                                                                                           : BUILD_NEEDS_STORED;
}

/* Whether the turns of ordered loops would come in another order, were this loop cut in two. */
static bool cut_reorders(const Box *box, int loop) {
    for (int outer = 0; box->loops[loop].kind == AXIS_ORDERED && outer < loop; outer++)
        if (box->loops[outer].kind == AXIS_ORDERED) return true;
    return false;
}

/* Changes the box, and perhaps adds another, as the builder asked. */
static BuildOutcome apply_request(Covering *covering, Box *box, const Builder *builder) {
    Request request = builder->request;
    if (request.kind == REQUEST_FISSION) return BUILD_CONFLICT;
    if (request.kind == REQUEST_STORE || (request.kind == REQUEST_CUT && fusion_is_product(covering->fusion)))
        return block_on(covering, request.var);
    if (request.kind == REQUEST_FACTOR) {
        factor(box, request.loop, request.at);
        return BUILD_DONE;
    }
    /* Which of two updates to an element lasts must not depend on how they were computed. */
    if (request.var->node != builder->root && cut_reorders(box, request.loop)) return block_on(covering, request.var);
    if (request.var->node != builder->root && !covering->first_cutter) covering->first_cutter = request.var;
    if (covering->first_cutter && covering->kernel->nests.count + covering->boxes.count >= MAX_NESTS)
        return block_on(covering, covering->first_cutter);
    Box rest = *box;
    const Loop *loop = &box->loops[request.loop];
    rest.origin[loop->axis] += request.at * loop->step;
    set_extent(&rest, request.loop, loop->extent - request.at);
    set_extent(box, request.loop, request.at);
    return PUSH(covering->boxes, rest) ? BUILD_DONE : BUILD_FAILED;
}

static BuildOutcome cover_box(Covering *covering, Box box) {
    Kernel *kernel = covering->kernel;
    Nest *nest = ARENA_ARRAY(&kernel->arena, Nest, 1);
    for (; nest; memset(nest, 0, sizeof *nest)) {
        Builder builder = {covering->fusion, covering->places,
                           .latest_input = kernel->nests.count ? kernel->latest_input : -1};
        Coordinates coordinates;
        start_nest(&builder, nest, &kernel->arena, &box, &coordinates);
        for (int i = 0; i < covering->fusion->statements.count && !nest->exprs.stopped; i++)
            build_statement(&builder, &covering->fusion->statements.at[i], &coordinates);
        end_nest(&builder);
        if (nest->exprs.failed) break;
        if (!nest->exprs.stopped) {
            nest_mark_live(nest);
            kernel->latest_input = builder.latest_input;
            /* A kernel has a nest even if it stores nothing, as when all its windows lie in padding. */
            bool is_needed = nest->stores.count || (!kernel->nests.count && !covering->boxes.count);
            return !is_needed || APPEND(&kernel->arena, kernel->nests, nest) ? BUILD_DONE : BUILD_FAILED;
        }
        BuildOutcome outcome = apply_request(covering, &box, &builder);
        if (outcome != BUILD_DONE) return outcome;
    }
    return BUILD_FAILED;
}

Build kernel_build(const Fusion *fusion, const Place *places) {
    Covering covering = {fusion, places, NEW(Kernel)};
    BuildOutcome outcome = covering.kernel ? cover_box(&covering, whole_box(&fusion->domain)) : BUILD_FAILED;
    while (outcome == BUILD_DONE && covering.boxes.count)
        outcome = cover_box(&covering, covering.boxes.at[--covering.boxes.count]);
    memory_free(covering.boxes.at);
    if (outcome == BUILD_DONE && covering.first_cutter && kernel_size(covering.kernel) > MAX_REPEATED_SIZE)
        outcome = block_on(&covering, covering.first_cutter);
    if (outcome == BUILD_DONE) covering.kernel->is_product = fusion_is_product(fusion);
    if (outcome == BUILD_DONE) return (Build){outcome, covering.kernel};
    kernel_free(covering.kernel);
    return (Build){outcome, NULL, covering.blocker};
}

/* Joins stored variables into kernels with several results. A statement joins the kernel that gives its latest operand,
 * or a later one that reads the same array, if it fits that kernel's loops. A result that only its own kernel reads is
 * then never written. */
#include "compile/plan/schedule.h"

enum { MAX_STATEMENTS = 24, MAX_SCALAR_STATEMENTS = 64, MAX_KERNEL_SIZE = 500, MAX_STREAMS = 16, MAX_CANDIDATES = 4 };

Kernel *schedule_kernel(Schedule *schedule, Statement statement, const Domain *domain) {
    Fusion fusion = {.domain = *domain, .statements = {&statement, 1, 1}};
    for (;;) {
        fusion.position = schedule->block->steps.count;
        Build build = kernel_build(&fusion, schedule->places);
        if (build.outcome == BUILD_CONFLICT)
            failure_record(TN_ERROR_UNSUPPORTED, "compile: cannot lay out the loops of a %s that gives %s",
                           prims[statement.var->node->op.prim].name, SHAPE_TEXT(&statement.var->shape));
        if (build.outcome != BUILD_NEEDS_STORED || schedule_stored(schedule, build.blocker) < 0) return build.kernel;
    }
}

typedef struct {
    Schedule *schedule;
    Statement statement;
    Domain domain;
    Kernel *alone;
} Newcomer;

static void place_results(const Newcomer *newcomer, int position) {
    const Var *var = newcomer->statement.var;
    for (int i = 0; i < (newcomer->statement.kind == WRITE_REDUCTION ? var->node->result_count : 1); i++)
        newcomer->schedule->places[var[i].id].ready_at = position;
}

static bool same_loops(const Domain *a, const Domain *b) {
    for (int i = 0; a->count == b->count && i < a->count; i++)
        if (a->at[i].size != b->at[i].size || a->at[i].kind != b->at[i].kind) return false;
    return a->count == b->count;
}

/* Adapts the statement and the fusion's domain to each other, if they can be. */
static bool fit(Fusion *fusion, Statement *statement, const Domain *own) {
    int64_t all = domain_size(&fusion->domain, KINDS_ALL), parallel = domain_size(&fusion->domain, 1 << AXIS_PARALLEL);
    int64_t count = domain_size(own, KINDS_ALL);
    if (statement->kind == WRITE_UNROLLED) return parallel == 1;
    if (statement->kind == WRITE_EACH) {
        if (count != all) statement->kind = WRITE_AFTER;
        return count == all || count == parallel;
    }
    if (all != parallel) return same_loops(&fusion->domain, own);
    fusion->domain = *own;
    return count == all && all > 1;
}

static int stream_count(const Kernel *kernel) {
    const Nest *nest = kernel->nests.at[0];
    int count = 0;
    for (int id = 0; nest->loop_count && id < nest->exprs.all.count; id++)
        count += nest->exprs.all.at[id]->kind == EXPR_LOAD &&
                 nest->exprs.all.at[id]->loops == (2ULL << (nest->loop_count - 1)) - 1;
    return count;
}

static bool is_gain(const Kernel *joined, const Kernel *before, const Kernel *alone) {
    int size = kernel_size(joined), apart = kernel_size(before) + kernel_size(alone);
    return size <= apart + 20 &&
           size <= max_of(MAX_KERNEL_SIZE, max_of(kernel_size(before), kernel_size(alone)) + 20) &&
           stream_count(joined) <= max_of(MAX_STREAMS, max_of(stream_count(before), stream_count(alone)));
}

static BuildOutcome try_joining(Newcomer *newcomer, Step *step) {
    Fusion joined = *step->fusion;
    Statement statement = newcomer->statement;
    if (joined.statements.count >= (joined.domain.count ? MAX_STATEMENTS : MAX_SCALAR_STATEMENTS) ||
        !fit(&joined, &statement, &newcomer->domain))
        return BUILD_CONFLICT;
    if (!APPEND(&newcomer->schedule->arena, joined.statements, statement)) return BUILD_FAILED;
    place_results(newcomer, joined.position);
    Build build = kernel_build(&joined, newcomer->schedule->places);
    if (build.outcome != BUILD_DONE) return build.outcome;
    if (!is_gain(build.kernel, step->kernel, newcomer->alone)) {
        kernel_free(build.kernel);
        return BUILD_CONFLICT;
    }
    kernel_free(step->kernel);
    step->kernel = build.kernel;
    *step->fusion = joined;
    return BUILD_DONE;
}

typedef struct {
    Step *at[MAX_CANDIDATES];
    int count;
} Candidates;

static void consider(Candidates *candidates, const Schedule *schedule, Step *step, int earliest) {
    if (!step || step->block != schedule->block || !step->fusion || step->fusion->position < earliest) return;
    for (int i = 0; i < candidates->count; i++)
        if (candidates->at[i] == step) return;
    if (candidates->count < MAX_CANDIDATES) candidates->at[candidates->count++] = step;
}

/* Calls `visit` on the buffer of each load that is about as large as the newcomer's domain. */
static void each_large_input(const Newcomer *newcomer, void (*visit)(Buffer *buffer, void *data), void *data) {
    for (int n = 0; n < newcomer->alone->nests.count; n++) {
        const Exprs *exprs = &newcomer->alone->nests.at[n]->exprs;
        for (int id = 0; id < exprs->all.count; id++) {
            const Expr *load = exprs->all.at[id];
            if (load->kind != EXPR_LOAD || !load->is_live) continue;
            Buffer *buffer = &newcomer->schedule->plan->buffers.at[load->number];
            int64_t elements = buffer->bytes / dtypes[load->dtype].bytes,
                    turns = domain_size(&newcomer->domain, KINDS_ALL);
            if (elements >= turns / 2 && (turns == 1 || turns >= elements / MAX_STREAMS)) visit(buffer, data);
        }
    }
}

typedef struct {
    Candidates candidates;
    const Schedule *schedule;
    int earliest;
} Search;

static void consider_reader(Buffer *buffer, void *data) {
    Search *search = data;
    consider(&search->candidates, search->schedule, buffer->last_reader, search->earliest);
}

static void record_reader(Buffer *buffer, void *step) { buffer->last_reader = step; }

static Step *join_or_start(Newcomer *newcomer) {
    Schedule *schedule = newcomer->schedule;
    Search search = {.schedule = schedule, .earliest = newcomer->alone->latest_input};
    if (search.earliest >= 0)
        consider(&search.candidates, schedule, schedule->block->steps.at[search.earliest], search.earliest);
    if (newcomer->statement.kind == WRITE_UNROLLED)
        consider(&search.candidates, schedule, schedule->last_scalar, search.earliest);
    each_large_input(newcomer, consider_reader, &search);
    for (int i = 0; i < search.candidates.count; i++) {
        BuildOutcome outcome = try_joining(newcomer, search.candidates.at[i]);
        if (outcome == BUILD_DONE || outcome == BUILD_FAILED)
            return outcome == BUILD_DONE ? search.candidates.at[i] : NULL;
    }
    Fusion *fusion = ARENA_ARRAY(&schedule->arena, Fusion, 1);
    if (!fusion || !APPEND(&schedule->arena, fusion->statements, newcomer->statement)) return NULL;
    fusion->domain = newcomer->domain;
    fusion->position = schedule->block->steps.count;
    place_results(newcomer, fusion->position);
    Step *step = plan_add_step(schedule->plan, schedule->block, STEP_KERNEL, newcomer->statement.var->node);
    if (!step) return NULL;
    step->fusion = fusion;
    step->kernel = newcomer->alone;
    if (!fusion->domain.count) schedule->last_scalar = step;
    return step;
}

/* A reduction's short last axis is spelt out, so that a longer one fills the vectors and the terms share their work. */
static void choose_domain(Newcomer *newcomer, const Var *var, bool is_reduction) {
    Domain *domain = &newcomer->domain;
    newcomer->statement = (Statement){is_reduction                                ? WRITE_REDUCTION
                                      : shape_count(&var->shape) <= TINY_ELEMENTS ? WRITE_UNROLLED
                                                                                  : WRITE_EACH,
                                      var};
    if (newcomer->statement.kind == WRITE_EACH) domain_of_shape(domain, &var->shape);
    if (!is_reduction) return;
    domain_of_reduction(domain, var->node);
    if (domain->count && domain->at[domain->count - 1].kind == AXIS_PARALLEL &&
        domain->at[domain->count - 1].size <= TINY_ELEMENTS)
        domain->count--;
}

bool schedule_fused(Schedule *schedule, const Var *var, bool is_reduction) {
    Newcomer *newcomer = NEW(Newcomer); /* large, and this recurses */
    if (!newcomer) return false;
    newcomer->schedule = schedule;
    choose_domain(newcomer, var, is_reduction);
    bool has_buffers = true;
    for (int i = 0; has_buffers && i < (is_reduction ? var->node->result_count : 1); i++)
        has_buffers = schedule_new_buffer(schedule, &var[i]) >= 0;
    place_results(newcomer, INT32_MAX); /* until it has a kernel, others that are rebuilt compute it themselves */
    newcomer->alone = has_buffers ? schedule_kernel(schedule, newcomer->statement, &newcomer->domain) : NULL;
    Step *step = newcomer->alone ? join_or_start(newcomer) : NULL;
    if (step) each_large_input(newcomer, record_reader, step);
    if (!step || step->kernel != newcomer->alone) kernel_free(newcomer->alone);
    memory_free(newcomer);
    return step != NULL;
}

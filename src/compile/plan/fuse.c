/* Joins stored variables into kernels with several results. A statement joins the kernel that gives its latest operand,
 * or a later one that reads the same array, if it fits that kernel's loops. A result that only its own kernel reads is
 * then never written. */
#include "compile/plan/schedule.h"

enum { MAX_STATEMENTS = 24, MAX_SCALAR_STATEMENTS = 64, MAX_KERNEL_SIZE = 500, MAX_STREAMS = 16, MAX_CANDIDATES = 4 };
/* A statement that joins an earlier kernel holds its array from there on, so a large one goes back only a few steps. */
enum { MIN_LARGE_BYTES = 64 << 10, MAX_STEPS_BACK = 3 };
enum { TILED_PIECE = 32 };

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

/* A statement that is yet to be given a step, with the kernel that it makes on its own. */
typedef struct {
    Schedule *schedule;
    Statement statement;
    Domain domain;
    Kernel *alone;
} Pending;

static void place_results(const Pending *pending, int position) {
    const Var *var = pending->statement.var;
    for (int i = 0; i < (pending->statement.kind == WRITE_REDUCTION ? var->node->result_count : 1); i++)
        pending->schedule->places[var[i].id].ready_at = position;
}

static bool same_loops(const Domain *a, const Domain *b) {
    for (int i = 0; a->count == b->count && i < a->count; i++)
        if (a->at[i].size != b->at[i].size || a->at[i].kind != b->at[i].kind) return false;
    return a->count == b->count;
}

/* Whether it is a pad that only puts a border around so many elements. */
static bool is_bordered(const Var *var, int64_t count) {
    const Node *pad = var_made_by(var, PRIM_PAD);
    for (int axis = 0; pad && axis < var->shape.rank; axis++)
        if (pad->op.pad.low.at[axis] < 0 || pad->op.pad.high.at[axis] < 0) return false;
    return pad && shape_count(&pad->operands[0]->shape) == count && shape_count(&var->shape) > count;
}

/* Adapts the statement and the fusion's domain to each other, if they can be. */
static bool fit(Fusion *fusion, Statement *statement, const Domain *own) {
    int64_t all = domain_size(&fusion->domain, KINDS_ALL), parallel = domain_size(&fusion->domain, 1 << AXIS_PARALLEL);
    int64_t count = domain_size(own, KINDS_ALL);
    if (fusion_is_product(fusion)) {
        if (statement->kind != WRITE_EACH) return false;
        statement->kind = count == parallel ? WRITE_AFTER : WRITE_INTERIOR;
        return count == parallel || is_bordered(statement->var, parallel);
    }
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

/* An epilogue may factor a product's loops only into pieces that still hold whole tiles. */
static bool spoils_tiles(const Nest *joined, const Nest *before) {
    for (int loop = 0, known = 0; loop < joined->loop_count; loop++) {
        const Loop *piece = &joined->loops[loop];
        while (before->loops[known].axis != piece->axis || before->loops[known].step > piece->step) known++;
        if (piece->step == before->loops[known].step && piece->extent < before->loops[known].extent &&
            piece->extent % TILED_PIECE)
            return true;
    }
    return false;
}

static bool is_gain(const Kernel *joined, const Kernel *before, const Kernel *alone) {
    if (joined->is_product && spoils_tiles(joined->nests.at[0], before->nests.at[0])) return false;
    int size = kernel_size(joined), apart = kernel_size(before) + kernel_size(alone);
    return size <= apart + 20 &&
           size <= max_of(MAX_KERNEL_SIZE, max_of(kernel_size(before), kernel_size(alone)) + 20) &&
           stream_count(joined) <= max_of(MAX_STREAMS, max_of(stream_count(before), stream_count(alone)));
}

static BuildOutcome try_joining(Pending *pending, Fusion *fusion) {
    Step *step = pending->schedule->block->steps.at[fusion->position];
    Fusion joined = *fusion;
    Statement statement = pending->statement;
    if (joined.statements.count >= (joined.domain.count ? MAX_STATEMENTS : MAX_SCALAR_STATEMENTS) ||
        !fit(&joined, &statement, &pending->domain))
        return BUILD_CONFLICT;
    if (!APPEND(&pending->schedule->arena, joined.statements, statement)) return BUILD_FAILED;
    place_results(pending, joined.position);
    Build build = kernel_build(&joined, pending->schedule->places);
    if (build.outcome != BUILD_DONE) return build.outcome;
    if (!is_gain(build.kernel, step->kernel, pending->alone)) {
        kernel_free(build.kernel);
        return BUILD_CONFLICT;
    }
    kernel_free(step->kernel);
    step->kernel = build.kernel;
    *fusion = joined;
    return BUILD_DONE;
}

/* The fusions that a statement may join, none before position `earliest`. */
typedef struct {
    Fusion *at[MAX_CANDIDATES];
    int count, earliest;
} Candidates;

static void consider(Candidates *candidates, Fusion *fusion) {
    if (!fusion || fusion->position < candidates->earliest) return;
    for (int i = 0; i < candidates->count; i++)
        if (candidates->at[i] == fusion) return;
    if (candidates->count < MAX_CANDIDATES) candidates->at[candidates->count++] = fusion;
}

static Fusion *fusion_at(const Schedule *schedule, int position) {
    return position >= 0 && position < schedule->fusions.count ? schedule->fusions.at[position] : NULL;
}

/* Calls `visit` on the buffer of each load that is about as large as the pending statement's domain. */
static void each_large_input(const Pending *pending, void (*visit)(const Schedule *schedule, int buffer, void *data),
                             void *data) {
    int64_t turns = domain_size(&pending->domain, KINDS_ALL);
    for (int n = 0; n < pending->alone->nests.count; n++) {
        const Exprs *exprs = &pending->alone->nests.at[n]->exprs;
        for (int id = 0; id < exprs->all.count; id++) {
            const Expr *load = exprs->all.at[id];
            if (load->kind != EXPR_LOAD || !load->is_live) continue;
            int64_t elements = pending->schedule->plan->buffers.at[load->number].bytes / dtypes[load->dtype].bytes;
            if (elements >= turns / 2 && (turns == 1 || turns >= elements / MAX_STREAMS))
                visit(pending->schedule, (int)load->number, data);
        }
    }
}

static void consider_reader(const Schedule *schedule, int buffer, void *candidates) {
    Reader reader = schedule->readers->at[buffer];
    if (reader.block == schedule->block) consider(candidates, fusion_at(schedule, reader.position));
}

static void record_reader(const Schedule *schedule, int buffer, void *fusion) {
    schedule->readers->at[buffer] = (Reader){schedule->block, ((const Fusion *)fusion)->position};
}

/* The step takes over the statement's own kernel. */
static Fusion *start_fusion(Pending *pending) {
    Schedule *schedule = pending->schedule;
    Fusion *fusion = ARENA_ARRAY(&schedule->arena, Fusion, 1);
    if (!fusion || !APPEND(&schedule->arena, fusion->statements, pending->statement)) return NULL;
    fusion->domain = pending->domain;
    fusion->position = schedule->block->steps.count;
    place_results(pending, fusion->position);
    while (schedule->fusions.count <= fusion->position)
        if (!APPEND(&schedule->arena, schedule->fusions, (Fusion *)NULL)) return NULL;
    Step *step = plan_add_step(schedule->plan, schedule->block, STEP_KERNEL, pending->statement.var->node);
    if (!step) return NULL;
    step->kernel = pending->alone;
    if (!fusion->domain.count) schedule->last_scalar = fusion;
    return schedule->fusions.at[fusion->position] = fusion;
}

static Fusion *join_or_start(Pending *pending) {
    Schedule *schedule = pending->schedule;
    while (schedule->readers->count < schedule->plan->buffers.count)
        if (!PUSH(*schedule->readers, (Reader){0})) return NULL;
    Candidates candidates = {.earliest = pending->alone->latest_input};
    const Var *var = pending->statement.var;
    bool shrinks = shape_count(&var->shape) <= domain_size(&pending->domain, KINDS_ALL) / 8;
    if (shape_bytes(&var->shape) >= MIN_LARGE_BYTES && !shrinks && !schedule->storage.is_result[var->id])
        candidates.earliest = (int)max_of(candidates.earliest, schedule->block->steps.count - MAX_STEPS_BACK);
    consider(&candidates, fusion_at(schedule, pending->alone->latest_input));
    if (pending->statement.kind == WRITE_UNROLLED) consider(&candidates, schedule->last_scalar);
    each_large_input(pending, consider_reader, &candidates);
    for (int i = 0; i < candidates.count; i++) {
        BuildOutcome outcome = try_joining(pending, candidates.at[i]);
        if (outcome == BUILD_DONE || outcome == BUILD_FAILED) return outcome == BUILD_DONE ? candidates.at[i] : NULL;
    }
    return start_fusion(pending);
}

/* A reduction's short last axis is spelt out, so that a longer one fills the vectors and the terms share their work. */
static void choose_domain(Pending *pending, const Var *var, StatementKind kind) {
    Domain *domain = &pending->domain;
    bool is_tiny = kind == WRITE_EACH && shape_count(&var->shape) <= TINY_ELEMENTS;
    pending->statement = (Statement){is_tiny ? WRITE_UNROLLED : kind, var};
    if (pending->statement.kind == WRITE_EACH) domain_of_shape(domain, &var->shape);
    if (kind == WRITE_PRODUCT) domain_of_product(domain, var);
    if (kind != WRITE_REDUCTION) return;
    domain_of_reduction(domain, var->node);
    if (domain->count && domain->at[domain->count - 1].kind == AXIS_PARALLEL &&
        domain->at[domain->count - 1].size <= TINY_ELEMENTS)
        domain->count--;
}

static bool add_border(Schedule *schedule, const Var *var, const Domain *domain) {
    Kernel *kernel = schedule_kernel(schedule, (Statement){WRITE_BORDER, var}, domain);
    if (kernel) kernel->updates = true;
    schedule->places[var->id].ready_at = schedule->block->steps.count;
    return schedule_step(schedule, var->node, kernel);
}

bool schedule_fused(Schedule *schedule, const Var *var, StatementKind kind) {
    Pending *pending = NEW(Pending); /* large, and this recurses */
    if (!pending) return false;
    pending->schedule = schedule;
    choose_domain(pending, var, kind);
    bool has_buffers = true;
    for (int i = 0; has_buffers && i < (kind == WRITE_REDUCTION ? var->node->result_count : 1); i++)
        has_buffers = schedule_new_buffer(schedule, &var[i]) >= 0;
    place_results(pending, INT32_MAX); /* until it has a kernel, others that are rebuilt compute it themselves */
    pending->alone = has_buffers ? schedule_kernel(schedule, pending->statement, &pending->domain) : NULL;
    Fusion *fusion = pending->alone ? (kind == WRITE_PRODUCT ? start_fusion : join_or_start)(pending) : NULL;
    if (fusion && !fusion_is_product(fusion)) each_large_input(pending, record_reader, fusion);
    if (!fusion || schedule->block->steps.at[fusion->position]->kernel != pending->alone) kernel_free(pending->alone);
    bool scheduled = fusion && (fusion->statements.at[fusion->statements.count - 1].kind != WRITE_INTERIOR ||
                                add_border(schedule, var, &pending->domain));
    memory_free(pending);
    return scheduled;
}

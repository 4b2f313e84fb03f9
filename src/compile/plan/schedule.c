/* Turns a graph into steps: control flow, updates in place, and whatever fills a buffer. */
#include "compile/plan/schedule.h"

#include "compile/plan/order.h"
#include "ir/counting.h"

enum { MIN_SCATTER_SHARE_BYTES = 512 };

static bool schedule_graph(const Schedule *outer, Block *block, const Graph *graph, const int *inputs,
                           const int *donors, int *outputs);

int schedule_new_buffer(Schedule *schedule, const Var *var) {
    int buffer = plan_add_buffer(schedule->plan, HOME_WORKSPACE, var->shape.dtype, (int64_t)shape_bytes(&var->shape));
    schedule->places[var->id] = (Place){buffer, schedule->block->steps.count};
    return buffer;
}

static bool share_buffer(Schedule *schedule, const Var *var, const Var *source) {
    if (schedule_stored(schedule, source) < 0) return false;
    schedule->places[var->id] = schedule->places[source->id];
    return true;
}

int schedule_stored(Schedule *schedule, const Var *var) {
    if (schedule->places[var->id].buffer >= 0) return schedule->places[var->id].buffer;
    bool stored = var->node->op.prim == PRIM_RESHAPE ? share_buffer(schedule, var, var->node->operands[0])
                                                     : schedule_fused(schedule, var, WRITE_EACH);
    return stored ? schedule->places[var->id].buffer : -1;
}

static bool schedule_literal(Schedule *schedule, const Node *node) {
    for (int i = 0; i < node->result_count; i++) {
        int buffer = plan_add_constant(schedule->plan, node->results[i].shape.dtype, node->op.literal);
        if (buffer < 0) return false;
        schedule->places[node->results[i].id] = (Place){buffer, -1};
    }
    return true;
}

bool schedule_step(Schedule *schedule, const Node *node, Kernel *kernel) {
    Step *step = kernel ? plan_add_step(schedule->plan, schedule->block, STEP_KERNEL, node) : NULL;
    if (step) step->kernel = kernel;
    else kernel_free(kernel);
    return step != NULL;
}

/* Threads divide each nest of a kernel in their own way, and do not wait for each other in between. So nests that may
 * update the same elements are kernels of their own, of which the first owns the memory of all. */
static bool add_kernel_per_nest(Schedule *schedule, const Node *node, Kernel *kernel) {
    int count = kernel->nests.count;
    kernel->nests.count = 1;
    bool added = schedule_step(schedule, node, kernel);
    for (int n = 1; added && n < count; n++) {
        Kernel *next = NEW(Kernel);
        if (next) {
            *next = *kernel;
            next->arena = (Arena){0};
            next->nests.at += n;
        }
        added = schedule_step(schedule, node, next);
    }
    return added;
}

static bool start_update(Schedule *schedule, const Node *node) {
    for (int i = 0; i < updated_operand_count(node); i++)
        if (!plan_add_copy(schedule->plan, schedule->block, schedule_stored(schedule, node->operands[i]),
                           schedule->places[node->results[i].id].buffer))
            return false;
    if (updated_operand_count(node) || windows_partition(node)) return true;
    Domain domain;
    domain_of_shape(&domain, &node->results->shape);
    return schedule_step(schedule, node,
                         schedule_kernel(schedule, (Statement){WRITE_BACKGROUND, node->results}, &domain));
}

static bool schedule_update(Schedule *schedule, const Node *node) {
    for (int i = 0; i < node->result_count; i++)
        if (schedule_new_buffer(schedule, &node->results[i]) < 0) return false;
    Domain domain;
    bool changes = shape_count(domain_of_update(&domain, node)) > 0;
    Kernel *kernel = changes ? schedule_kernel(schedule, (Statement){WRITE_UPDATE, node->results}, &domain) : NULL;
    if (kernel) {
        kernel->updates = !windows_partition(node);
        /* Each thread of a scatter takes its own columns of every window. */
        int64_t window_bytes = domain_size(&domain, 1 << AXIS_PARALLEL) * dtypes[node->results->shape.dtype].bytes;
        if (node->op.prim == PRIM_SCATTER) kernel->max_parts = max_of(window_bytes / MIN_SCATTER_SHARE_BYTES, 1);
    }
    if ((changes && !kernel) || !start_update(schedule, node)) {
        kernel_free(kernel);
        return false;
    }
    bool nests_may_meet = domain_size(&domain, 1 << AXIS_ORDERED) > 1;
    if (changes && !(nests_may_meet ? add_kernel_per_nest : schedule_step)(schedule, node, kernel)) return false;
    for (int i = 0; i < node->result_count; i++)
        schedule->places[node->results[i].id].ready_at = schedule->block->steps.count - 1;
    return true;
}

/* Copies all of `from` to `to` as if at once: a source that is also a target goes through a temporary. */
static bool add_moves(Plan *plan, Block *block, int count, int *from, const int *to, const Step *loop) {
    for (int i = 0; i < count; i++) {
        Buffer source = plan->buffers.at[from[i]];
        if (from[i] == to[i] || !(loop ? source.state_of == loop : source.is_donated)) continue;
        int temporary = plan_add_buffer(plan, HOME_WORKSPACE, source.dtype, source.bytes);
        if (!plan_add_copy(plan, block, from[i], temporary)) return false;
        from[i] = temporary;
    }
    for (int i = 0; i < count; i++)
        if (from[i] != to[i] && !plan_add_copy(plan, block, from[i], to[i])) return false;
    return true;
}

static bool fill_loop(Schedule *schedule, const Node *node, Step *loop, int *buffers, int *results) {
    Plan *plan = schedule->plan;
    int *state = buffers + node->op.constant_count, condition = -1;
    const bool *is_blank = loop_overwrites(node, &schedule->arena);
    int *donors = ARENA_ARRAY(&schedule->arena, int, node->result_count);
    if (!is_blank || !donors) return false;
    for (int i = 0; i < node->result_count; i++) {
        donors[i] = (int)node->op.constant_count + i;
        /* A stack of results that the loop fills needs no first value, which a copy from nothing stands for. */
        int first = is_blank[i] ? plan_add_buffer(plan, HOME_WORKSPACE, TN_BOOL, 0) : state[i];
        state[i] = schedule_new_buffer(schedule, &node->results[i]);
        if (!plan_add_copy(plan, schedule->block, first, state[i])) return false;
        plan->buffers.at[state[i]].state_of = loop;
    }
    if (!schedule_graph(schedule, &loop->blocks[0], node->op.regions[0], buffers, NULL, &condition) ||
        !schedule_graph(schedule, &loop->blocks[1], node->op.regions[1], buffers, donors, results) ||
        !add_moves(plan, &loop->blocks[1], node->result_count, results, state, loop) ||
        !step_add_operand(plan, loop, (Operand){condition, .reads = true}))
        return false;
    for (int i = 0; i < node->result_count; i++)
        if (!step_add_operand(plan, loop, (Operand){state[i], .reads = true})) return false;
    return true;
}

static bool fill_case(Schedule *schedule, const Node *node, Step *step, const int *buffers, int *results) {
    Plan *plan = schedule->plan;
    if (!step_add_operand(plan, step, (Operand){buffers[0], .reads = true})) return false;
    for (int i = 0; i < node->result_count; i++)
        if (!step_add_operand(plan, step, (Operand){schedule_new_buffer(schedule, &node->results[i]), .reads = true}))
            return false;
    for (int branch = 0; branch < step->block_count; branch++) {
        if (!schedule_graph(schedule, &step->blocks[branch], node->op.regions[branch], buffers + 1, NULL, results))
            return false;
        for (int i = 0; i < node->result_count; i++)
            if (!plan_add_copy(plan, &step->blocks[branch], results[i], step->operands.at[1 + i].buffer)) return false;
    }
    return true;
}

static bool schedule_control(Schedule *schedule, const Node *node) {
    Plan *plan = schedule->plan;
    bool is_loop = node->op.prim == PRIM_WHILE;
    int *buffers = ARENA_ARRAY(&schedule->arena, int, node->operand_count + node->result_count);
    Step *step = buffers ? plan_add_step(plan, NULL, is_loop ? STEP_LOOP : STEP_CASE, node) : NULL;
    if (!step || !(step->blocks = ARENA_ARRAY(&plan->arena, Block, node->op.region_count))) return false;
    step->block_count = node->op.region_count;
    for (int i = 0; i < node->operand_count; i++)
        if ((buffers[i] = schedule_stored(schedule, node->operands[i])) < 0) return false;
    int *results = buffers + node->operand_count;
    if (!(is_loop ? fill_loop(schedule, node, step, buffers, results)
                  : fill_case(schedule, node, step, buffers, results)))
        return false;
    for (int i = 0; i < node->result_count; i++)
        schedule->places[node->results[i].id].ready_at = schedule->block->steps.count;
    return APPEND(&plan->arena, schedule->block->steps, step);
}

/* What follows a barrier may not join a kernel before it. */
static bool schedule_alias(Schedule *schedule, const Node *node) {
    for (int i = 0; i < node->result_count; i++)
        if (!share_buffer(schedule, &node->results[i], node->operands[i])) return false;
    if (node->op.prim != PRIM_BARRIER) return true;
    for (int i = 0; i < node->result_count; i++)
        schedule->places[node->results[i].id].ready_at = schedule->block->steps.count;
    return plan_add_copy(schedule->plan, schedule->block, schedule->places[node->results->id].buffer,
                         schedule->places[node->results->id].buffer);
}

/* A product whose only user is a transpose writes in that order itself, unless that would take a convolution's channels
 * out of its lanes. */
static const Var *product_target(const Schedule *schedule, const Node *node) {
    const Node *user = schedule->storage.only_user[node->results->id];
    int last = node->results->shape.rank - 1;
    bool reorders = user && user->op.prim == PRIM_TRANSPOSE;
    return reorders && (node->op.prim == PRIM_DOT || user->op.axes.at[last] == last) ? user->results : node->results;
}

static bool schedule_node(Schedule *schedule, const Node *node) {
    switch (schedule->storage.roles[node->index]) {
    case ROLE_LITERAL: return schedule_literal(schedule, node);
    case ROLE_ALIAS: return schedule_alias(schedule, node);
    case ROLE_REDUCTION: return schedule_fused(schedule, node->results, WRITE_REDUCTION);
    case ROLE_UPDATE: return schedule_update(schedule, node);
    case ROLE_PRODUCT: return schedule_fused(schedule, product_target(schedule, node), WRITE_PRODUCT);
    case ROLE_ROUTINE: return schedule_routine(schedule, node);
    case ROLE_CONTROL: return schedule_control(schedule, node);
    case ROLE_HOST: return schedule_host(schedule, node);
    case ROLE_ELEMENT: break;
    }
    for (int i = 0; i < node->result_count; i++)
        if (schedule->storage.is_stored[node->results[i].id] && schedule_stored(schedule, &node->results[i]) < 0)
            return false;
    return true;
}

static bool schedule_graph(const Schedule *outer, Block *block, const Graph *graph, const int *inputs,
                           const int *donors, int *outputs) {
    Schedule schedule = {outer->plan, outer->readers, block};
    schedule.places = ARENA_ARRAY(&schedule.arena, Place, graph->var_count);
    bool is_decided = schedule.places && storage_decide(&schedule.storage, graph, &schedule.arena);
    const Node **order = is_decided ? order_nodes(graph, &schedule.storage, donors, &schedule.arena) : NULL;
    bool done = order != NULL;
    for (int id = 0; done && id < graph->var_count; id++)
        schedule.places[id] = (Place){id < graph->parameters.count ? inputs[id] : -1, -1};
    for (int i = 0; done && order[i]; i++) done = schedule_node(&schedule, order[i]);
    for (int i = 0; done && i < graph->results.count; i++)
        done = (outputs[i] = schedule_stored(&schedule, graph->results.at[i])) >= 0;
    arena_free(&schedule.arena);
    return done;
}

static bool note_access(Plan *plan, Step *step, int buffer, bool reads, bool writes) {
    int position = step_find_operand(step, buffer);
    if (position < 0) return step_add_operand(plan, step, (Operand){buffer, reads, writes});
    step->operands.at[position].reads |= reads;
    step->operands.at[position].writes |= writes;
    return true;
}

/* Drops the stores that nothing reads, and lists the buffers that the kernel still touches. */
static bool settle_kernel(Plan *plan, Step *step) {
    const Kernel *kernel = step_kernel(step);
    for (int n = 0; n < kernel->nests.count; n++) {
        Nest *nest = kernel->nests.at[n];
        int kept = 0;
        for (int i = 0; i < nest->stores.count; i++) {
            Store store = nest->stores.at[i];
            if (step->kind == STEP_KERNEL && !plan->buffers.at[store.buffer].is_read) continue;
            nest->stores.at[kept++] = store;
            if (!note_access(plan, step, store.buffer, kernel->updates, true)) return false;
        }
        nest->stores.count = kept;
        nest_mark_live(nest);
        for (int id = 0; id < nest->exprs.all.count; id++) {
            const Expr *load = nest->exprs.all.at[id];
            if (load->is_live && load->kind == EXPR_LOAD &&
                !note_access(plan, step, (int)load->number,
                             step->kind == STEP_KERNEL || step_find_operand(step, (int)load->number) != 1, false))
                return false;
        }
    }
    return true;
}

static void note_reads(Plan *plan, const Step *step) {
    for (int i = 0; i < step->operands.count; i++)
        if (step->operands.at[i].reads) plan->buffers.at[step->operands.at[i].buffer].is_read = true;
}

static bool settle_block(Plan *plan, const Block *block) {
    for (int i = block->steps.count - 1; i >= 0; i--) {
        Step *step = block->steps.at[i];
        if (step_kernel(step) && !settle_kernel(plan, step)) return false;
        if (step->kind == STEP_CALL && step->call->comparison) step->call->sort.array_count = step->operands.count;
        note_reads(plan, step);
        for (int b = step->block_count - 1; b >= 0; b--)
            if (!settle_block(plan, &step->blocks[b])) return false;
    }
    return true;
}

static void destroy(Object *object) {
    Plan *plan = (Plan *)object;
    plan_free_kernels(plan);
    for (int i = 0; i < plan->packed.count; i++) release(plan->packed.at[i]);
    release(plan->graph);
    arena_free(&plan->arena);
    memory_free(plan);
}

static int add_argument(Plan *plan, Home home, int index, const Shape *shape) {
    int buffer = plan_add_buffer(plan, home, shape->dtype, (int64_t)shape_bytes(shape));
    if (buffer >= 0) plan->buffers.at[buffer].place = index;
    return buffer;
}

static bool schedule_main(Plan *plan) {
    const Graph *graph = plan->graph;
    int count = graph->results.count;
    int *inputs = ARENA_ARRAY(&plan->arena, int, graph->parameters.count + 2 * count);
    if (!inputs) return false;
    int *results = inputs + graph->parameters.count, *outputs = results + count;
    for (int i = 0; i < graph->parameters.count; i++)
        if ((inputs[i] = add_argument(plan, HOME_INPUT, i, &graph->parameters.at[i]->shape)) < 0) return false;
    const Group *captures = plan->target.captures;
    for (int i = 0; captures && i < captures->count; i++) {
        const Tensor *tensor = (const Tensor *)captures->members[i];
        if (tensor->object.kind == OBJECT_TENSOR && tensor->data)
            plan->buffers.at[inputs[graph->parameters.count - captures->count + i]].literal = tensor;
    }
    for (int i = 0; i < count; i++) {
        int donor = plan->target.donors ? plan->target.donors[i] : -1;
        if ((outputs[i] = add_argument(plan, HOME_OUTPUT, i, &graph->results.at[i]->shape)) < 0) return false;
        plan->buffers.at[outputs[i]].is_donated = donor >= 0;
        if (donor >= 0) inputs[donor] = outputs[i];
    }
    Readers readers = {0};
    bool scheduled =
        schedule_graph(&(Schedule){plan, &readers}, &plan->main, graph, inputs, plan->target.donors, results);
    memory_free(readers.at);
    return scheduled && add_moves(plan, &plan->main, count, results, outputs, NULL) && settle_block(plan, &plan->main);
}

Plan *plan_schedule(Graph *graph, const Target *target) {
    Plan *plan = object_new(sizeof *plan, OBJECT_OTHER, destroy);
    if (!plan) return NULL;
    plan->graph = retain(graph);
    plan->target = *target;
    if (schedule_main(plan)) return plan;
    release(plan);
    return NULL;
}

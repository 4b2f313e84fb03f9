/* Schedules the operations that routines or the host run. */
#include "compile/plan/schedule.h"

static bool store_operands(Schedule *schedule, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        if (schedule_stored(schedule, node->operands[i]) < 0) return false;
    return true;
}

/* A call whose operands are the node's first `operand_count`, then its results from `first_result` on. */
static Step *add_call(Schedule *schedule, const Node *node, CallKind kind, int operand_count, int first_result) {
    Plan *plan = schedule->plan;
    for (int i = first_result; i < node->result_count; i++)
        if (schedule_new_buffer(schedule, &node->results[i]) < 0) return NULL;
    Step *step = plan_add_call(plan, schedule->block, kind, node);
    for (int i = 0; step && i < operand_count; i++)
        if (!step_add_operand(plan, step, (Operand){schedule->places[node->operands[i]->id].buffer, .reads = true}))
            return NULL;
    for (int i = first_result; step && i < node->result_count; i++)
        if (!step_add_operand(plan, step, (Operand){schedule->places[node->results[i].id].buffer, .writes = true}))
            return NULL;
    return step;
}

bool schedule_host(Schedule *schedule, const Node *node) {
    return store_operands(schedule, node) && add_call(schedule, node, CALL_HOST, node->operand_count, 0);
}

static bool schedule_sort(Schedule *schedule, const Node *node) {
    Plan *plan = schedule->plan;
    bool compares = node->op.prim == PRIM_SORT;
    const Shape *shape = &node->operands[0]->shape;
    Step *step = add_call(schedule, node, compares ? CALL_SORT : CALL_TOP_K, !compares, node->result_count - 1);
    if (!step) return false;
    int64_t length = shape->dims[shape->rank - 1], worker_bytes = tnk_sort_scratch_bytes(length);
    if (compares) worker_bytes = round_up((int64_t)sizeof(tnk_comparison) + 8 * (3 + (int64_t)node->operand_count), 64);
    step->call->sort = (tnk_sort_call){shape_count(shape) / length, length, compares ? length : node->op.k,
                                       dtypes[shape->dtype].bytes, worker_bytes};
    if (!step_add_scratch(plan, step, worker_bytes * plan->target.threads)) return false;
    if (!compares) return true;
    if (!step_add_scratch(plan, step, shape_count(shape) * (int64_t)sizeof(int32_t))) return false;
    step->call->comparison = schedule_kernel(
        schedule, (Statement){WRITE_COMPARISON, node->results, step->operands.at[1].buffer}, &(Domain){0});
    return step->call->comparison != NULL;
}

bool schedule_routine(Schedule *schedule, const Node *node) {
    if (!store_operands(schedule, node)) return false;
    if (node->op.prim == PRIM_SORT || node->op.prim == PRIM_TOP_K) return schedule_sort(schedule, node);
    bool is_fft = node->op.prim == PRIM_FFT;
    Step *step = add_call(schedule, node, is_fft ? CALL_FFT : CALL_LINALG, node->operand_count, 0);
    if (!step) return false;
    int threads = schedule->plan->target.threads;
    if (is_fft) step->call->fft = fft_problem(&node->op, &node->operands[0]->shape, threads);
    else
        step->call->linalg = linalg_problem(&node->op, &node->operands[0]->shape,
                                            &node->operands[node->operand_count - 1]->shape, threads);
    return step_add_scratch(schedule->plan, step,
                            is_fft ? tnk_fft_scratch_bytes(&step->call->fft)
                                   : tnk_linalg_scratch_bytes(&step->call->linalg));
}

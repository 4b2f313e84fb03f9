#include "compile/plan/plan.h"

#include "compile/loop/tiling.h"
#include "compile/plan/constants.h"

int plan_add_buffer(Plan *plan, Home home, tn_dtype dtype, int64_t bytes) {
    Buffer buffer = {.home = home, .bytes = bytes, .dtype = dtype, .owner = plan->buffers.count};
    return APPEND(&plan->arena, plan->buffers, buffer) ? buffer.owner : -1;
}

int plan_add_constant(Plan *plan, tn_dtype dtype, const Tensor *literal) {
    int buffer = plan_add_buffer(plan, HOME_CONSTANT, dtype, literal ? (int64_t)shape_bytes(&literal->shape) : 0);
    if (buffer < 0) return -1;
    plan->buffers.at[buffer].place = plan->constants.count;
    plan->buffers.at[buffer].literal = literal;
    return APPEND(&plan->arena, plan->constants, literal ? literal->data : (const void *)plan) ? buffer : -1;
}

Step *plan_add_step(Plan *plan, Block *block, StepKind kind, const Node *node) {
    Step *step = ARENA_ARRAY(&plan->arena, Step, 1);
    if (!step) return NULL;
    *step = (Step){.kind = kind, .node = node, .number = plan->all_steps.count};
    if (block && !APPEND(&plan->arena, block->steps, step)) return NULL;
    return APPEND(&plan->arena, plan->all_steps, step) ? step : NULL;
}

Step *plan_add_call(Plan *plan, Block *block, CallKind kind, const Node *node) {
    Call *call = ARENA_ARRAY(&plan->arena, Call, 1);
    Step *step = call ? plan_add_step(plan, block, STEP_CALL, node) : NULL;
    if (!step) return NULL;
    call->kind = kind;
    call->index = plan->calls.count;
    call->node = node;
    step->call = call;
    return APPEND(&plan->arena, plan->calls, call) ? step : NULL;
}

bool plan_add_copy(Plan *plan, Block *block, int from, int to) {
    Step *step = from >= 0 && to >= 0 ? plan_add_step(plan, block, STEP_COPY, NULL) : NULL;
    return step && step_add_operand(plan, step, (Operand){from, .reads = true}) &&
           step_add_operand(plan, step, (Operand){to, .writes = true});
}

bool step_add_operand(Plan *plan, Step *step, Operand operand) {
    return operand.buffer >= 0 && APPEND(&plan->arena, step->operands, operand);
}

bool step_add_scratch(Plan *plan, Step *step, int64_t bytes) {
    return step_add_operand(plan, step,
                            (Operand){plan_add_buffer(plan, HOME_WORKSPACE, TN_NO_DTYPE, bytes), .writes = true});
}

int step_find_operand(const Step *step, int buffer) {
    for (int i = 0; i < step->operands.count; i++)
        if (step->operands.at[i].buffer == buffer) return i;
    return -1;
}

int plan_owner(const Plan *plan, int buffer) {
    Buffer *buffers = plan->buffers.at;
    while (buffers[buffer].owner != buffer) buffer = buffers[buffer].owner = buffers[buffers[buffer].owner].owner;
    return buffer;
}

bool step_is_idle(const Plan *plan, const Step *step) {
    if (step->kind == STEP_KERNEL) return !step->operands.count;
    if (step->kind != STEP_COPY) return false;
    int from = step->operands.at[0].buffer, to = step->operands.at[1].buffer;
    return plan_owner(plan, from) == plan_owner(plan, to) || !plan->buffers.at[from].bytes;
}

int plan_kernel_count(const Plan *plan) {
    int count = 0;
    for (int i = 0; i < plan->all_steps.count; i++) {
        const Step *step = plan->all_steps.at[i];
        count += (step->kind == STEP_KERNEL || step->kind == STEP_CALL) && !step_is_idle(plan, step);
    }
    return count;
}

static void note_residences(const Plan *plan, const Nest *nest) {
    for (int id = 0; id < nest->exprs.all.count; id++) {
        Expr *load = nest->exprs.all.at[id];
        const Buffer *buffer = load->kind == EXPR_LOAD ? &plan->buffers.at[load->number] : NULL;
        if (buffer && buffer->literal) load->residence = RESIDES_IN_CONSTANT;
        if (buffer && buffer->home == HOME_STRIP) load->residence = RESIDES_IN_STRIP;
    }
}

static bool equip_product(Plan *plan, Step *step) {
    Kernel *kernel = step->kernel;
    const Nest *nest = kernel->nests.at[0];
    if (nest->tiling->b_source == B_PACKED && !pack_constant(plan, step)) return false;
    if (!kernel->scratch_bytes) return true;
    int threads = nest->row_depth || kernel->parts == 1 ? 1 : plan->target.threads;
    if (!step_add_scratch(plan, step, kernel->scratch_bytes * threads)) return false;
    kernel->scratch = step->operands.at[step->operands.count - 1].buffer;
    if (nest->row_depth) plan->buffers.at[kernel->scratch].home = HOME_STRIP;
    return true;
}

bool plan_loops(Plan *plan) {
    for (int i = 0; i < plan->all_steps.count; i++) {
        Step *step = plan->all_steps.at[i];
        Kernel *kernel = step_kernel(step);
        if (!kernel) continue;
        if (kernel->is_product) note_residences(plan, kernel->nests.at[0]);
        if (!kernel_vectorize(kernel, &plan->target) || (kernel->nests.at[0]->tiling && !equip_product(plan, step)))
            return false;
    }
    return true;
}

void plan_free_kernels(Plan *plan) {
    for (int i = 0; i < plan->all_steps.count; i++) {
        Step *step = plan->all_steps.at[i];
        kernel_free(step_kernel(step));
        if (step->kind == STEP_KERNEL) step->kernel = NULL;
        if (step->kind == STEP_CALL) step->call->comparison = NULL;
    }
}

#include "compile/emit/program.h"

#include <stdio.h>

#include "compile/emit/emitter.h"
#include "kernels/runtime.h"

/* A function's values all compete for its registers, and C compilers take more than linear time over a long one. */
enum { STEPS_PER_SECTION = 64 };
/* In a loop, a kernel that runs fewer instructions than this is not worth a call. */
enum { MIN_CALLED_COST = 400 };
/* A loop that can be interrupted polls after about this many instructions. One inside it counts as a few turns. */
enum { COST_BETWEEN_POLLS = 1 << 16, ASSUMED_TURNS = 16 };

/* The types of kernels/runtime.h */
#define RUN                                                                                                            \
    { LANE_POINTER, "const tnk_runtime *" }
#define ARRAYS                                                                                                         \
    { LANE_POINTER, "void *const *" }
#define KERNEL                                                                                                         \
    { LANE_POINTER, "tnk_kernel *" }
#define INT64                                                                                                          \
    { LANE_I64, "int64_t" }
#define INT                                                                                                            \
    { LANE_I32, "int" }
static const VirSignature program_signature = {{LANE_I8, "bool"}, 1, {RUN}},
                          kernel_signature = {{LANE_NONE}, 4, {ARRAYS, INT64, INT64, INT64}},
                          strip_signature = {{LANE_NONE}, 4, {RUN, ARRAYS, INT64, INT}},
                          share_signature = {{LANE_NONE}, 4, {RUN, KERNEL, ARRAYS, INT64}},
                          strips_signature = {{LANE_NONE}, 4, {RUN, {LANE_POINTER, "tnk_strip *"}, ARRAYS, INT64}},
                          call_signature = {{LANE_I8, "bool"}, 4, {RUN, INT, ARRAYS, KERNEL}},
                          mark_signature = {{LANE_NONE}, 2, {RUN, INT}}, poll_signature = {{LANE_I8, "bool"}};

typedef struct {
    VirModule *module;
    Memories memories;
    bool profiles;
    int loop_depth;
} Writer;

static VirFunction *function_of(const Writer *writer) { return writer->memories.run->function; }

static Inst *int_constant(const Writer *writer, int number) {
    return vir_constant(function_of(writer), vir_type(LANE_I32, 1), (uint64_t)number);
}

static VirFunction *start_function(const Writer *writer, const VirSignature *signature, const char *kind,
                                   const Step *step) {
    VirFunction *function = vir_start(writer->module, signature);
    if (!function) return NULL;
    const Node *node = step ? step->node : NULL;
    bool has_result = node && node->result_count;
    snprintf(function->name, sizeof function->name, "tenon_%s%s%.24s%s%.24s", kind, node ? "_" : "",
             node ? prims[node->op.prim].name : "", has_result ? "_" : "",
             has_result ? SHAPE_TEXT(&node->results->shape) : "");
    return function;
}

/* Kernels and calls */

static Memory *new_operands(VirFunction *function, const Step *step) {
    Memory *operands = NEW_ARRAY(Memory, step->operands.count);
    if (!operands) vir_fail(function);
    return operands;
}

/* The address of the step's kernel, as a function of its own. */
static Inst *kernel_function(const Writer *writer, const Step *step) {
    VirFunction *function = start_function(writer, &kernel_signature, "kernel", step);
    if (!function) return vir_function_address(function_of(writer), -1);
    Memory *operands = new_operands(function, step);
    for (int i = 0; operands && i < step->operands.count; i++)
        operands[i].pointer = vir_load_pointer(vir_parameter(function, 0), i);
    if (operands)
        emit_kernel(writer->memories.plan, step, operands, vir_parameter(function, 1), vir_parameter(function, 2),
                    vir_parameter(function, 3));
    memory_free(operands);
    vir_return(function, NULL);
    return vir_function_address(function_of(writer), vir_finish(function));
}

static void inline_kernel(Writer *writer, const Step *step, Inst *begin, Inst *end) {
    Memory *operands = new_operands(function_of(writer), step);
    for (int i = 0; operands && i < step->operands.count; i++)
        operands[i] = memories_find(&writer->memories, &step->operands.at[i]);
    if (operands) emit_kernel(writer->memories.plan, step, operands, begin, end, vir_bits(begin, 0));
    memory_free(operands);
}

/* The list of the operands' addresses, in the function's scratch. */
static Inst *arrays_of(Writer *writer, const Step *step) {
    VirAddress list = {vir_stack(function_of(writer), (int64_t)(step->operands.count + 1) * VIR_POINTER_BYTES)};
    for (int i = 0; i < step->operands.count; i++)
        vir_store(vir_offset(list, (int64_t)i * VIR_POINTER_BYTES),
                  memories_find(&writer->memories, &step->operands.at[i]).pointer, 1);
    return list.base;
}

static int64_t kernel_cost(const Kernel *kernel) {
    int64_t cost = 0;
    for (int n = 0; n < kernel->nests.count; n++) cost += kernel->nests.at[n]->cost;
    return cost;
}

static bool is_inlined(const Writer *writer, const Kernel *kernel) {
    return !kernel_has_loops(kernel) || (writer->loop_depth && kernel_cost(kernel) < MIN_CALLED_COST);
}

static void write_kernel(Writer *writer, const Step *step) {
    const Memories *memories = &writer->memories;
    Inst *begin = memories->parent ? memories->begin : vir_i64(function_of(writer), 0);
    Inst *end = memories->parent ? memories->end : vir_i64(function_of(writer), step->kernel->parts);
    if (is_inlined(writer, step->kernel)) {
        inline_kernel(writer, step, begin, end);
        return;
    }
    Inst *kernel = kernel_function(writer, step), *arrays = arrays_of(writer, step);
    if (step->kernel->parts > 1 && !memories->parent)
        vir_call(RUNTIME_MEMBER(memories, share), &share_signature, (Inst *[]){memories->run, kernel, arrays, end});
    else vir_call(kernel, &kernel_signature, (Inst *[]){arrays, begin, end, vir_bits(begin, 0)});
}

static Inst *bool_constant(VirFunction *function, bool value) {
    return vir_constant(function, vir_type(LANE_I8, 1), value);
}

static void return_unless(Inst *succeeded) {
    Inst *wide = vir_resize(succeeded, LANE_I32, false);
    vir_if(vir_eq(wide, vir_bits(wide, 0)), true);
    vir_return(wide->function, bool_constant(wide->function, false));
    vir_end(wide->function);
}

static void write_call(Writer *writer, const Step *step) {
    const Memories *memories = &writer->memories;
    Inst *comparison = step->call->comparison ? kernel_function(writer, step)
                                              : vir_constant(function_of(writer), vir_type(LANE_POINTER, 1), 0);
    Inst *index = int_constant(writer, step->call->index), *arrays = arrays_of(writer, step);
    return_unless(vir_call(RUNTIME_MEMBER(memories, call), &call_signature,
                           (Inst *[]){memories->run, index, arrays, comparison}));
}

/* Control */

static void write_block(Writer *writer, const Block *block);

/* Of one run of each of its blocks, up to COST_BETWEEN_POLLS. A call may take any time, and a copy one for each vector.
 */
static int64_t inner_cost(const Plan *plan, const Step *outer) {
    int64_t cost = 1;
    for (const Block *block = outer->blocks; block < outer->blocks + outer->block_count; block++) {
        for (int i = 0; i < block->steps.count && cost < COST_BETWEEN_POLLS; i++) {
            const Step *step = block->steps.at[i];
            if (step_is_idle(plan, step)) continue;
            if (step->kind == STEP_KERNEL) cost += min_of(kernel_cost(step->kernel), COST_BETWEEN_POLLS);
            else if (step->kind == STEP_CALL || step->kind == STEP_STRIPS) cost += COST_BETWEEN_POLLS;
            else if (step->kind == STEP_COPY)
                cost += plan->buffers.at[step->operands.at[0].buffer].bytes / plan->target.vector_bytes;
            else cost += inner_cost(plan, step) * (step->kind == STEP_LOOP ? ASSUMED_TURNS : 1);
        }
    }
    return min_of(cost, COST_BETWEEN_POLLS);
}

/* `turn` is a phi of the loop, which stays in a register, so that the other turns pay only for an addition and a test.
 */
static void write_poll(Writer *writer, const Step *loop, Inst *turn) {
    uint64_t period = 1;
    for (int64_t cost = inner_cost(writer->memories.plan, loop); cost < COST_BETWEEN_POLLS; cost *= 2) period *= 2;
    Inst *next = vir_add(turn, vir_bits(turn, 1));
    vir_if(vir_eq(vir_and(next, vir_bits(next, period - 1)), vir_bits(next, 0)), true);
    return_unless(vir_call(RUNTIME_MEMBER(&writer->memories, poll), &poll_signature, NULL));
    vir_end(turn->function);
    vir_phi_next(turn, next);
}

static void write_loop(Writer *writer, const Step *loop) {
    Variables variables = memories_enter_loop(&writer->memories, loop);
    vir_loop(function_of(writer));
    variables_start_turn(variables);
    Inst *turn = writer->memories.plan->target.polls ? vir_phi(int_constant(writer, 0)) : NULL;
    writer->loop_depth++;
    write_block(writer, &loop->blocks[0]);
    vir_exit_unless(memories_read(&writer->memories, loop->operands.at[0].buffer, TN_BOOL).parts[0]);
    variables_note_exit(variables);
    write_block(writer, &loop->blocks[1]);
    if (turn) write_poll(writer, loop, turn);
    writer->loop_depth--;
    variables_end_turn(variables);
    vir_end(function_of(writer));
    memories_leave_loop(&writer->memories, loop, variables);
}

/* A binary search among `count` branches from `first`. An index that is out of range, either way, takes the last. */
static void write_branches(Writer *writer, const Step *step, Inst *index, int first, int count) {
    if (count == 1) {
        write_block(writer, &step->blocks[first]);
        return;
    }
    int ends[] = {first, first + count / 2, first + count};
    Inst *is_low = vir_compare(VIR_LT_UNSIGNED, index, int_constant(writer, ends[1]));
    for (int half = 0; half < 2; half++) {
        Variables variables =
            memories_enter_branch(&writer->memories, &step->blocks[ends[half]], ends[half + 1] - ends[half]);
        vir_if(half ? vir_not(is_low) : is_low, false);
        write_branches(writer, step, index, ends[half], ends[half + 1] - ends[half]);
        vir_end(function_of(writer));
        variables_merge(variables);
    }
}

static int64_t strips_per_group(const Strips *strips) { return divide_up(strips->group_rows, strips->strip_rows); }
static int64_t strip_count(const Strips *strips) {
    return strips->rows / strips->group_rows * strips_per_group(strips);
}

static void find_strip(Memories *memories, VirFunction *function) {
    const Strips *strips = &memories->parent->strips;
    Inst *strip = vir_parameter(function, 2), *worker = vir_resize(vir_parameter(function, 3), LANE_I64, true);
    Inst *group = emit_quotient(strip, strip_count(strips), strips_per_group(strips));
    Inst *within = emit_remainder(strip, strip_count(strips), strips_per_group(strips));
    Inst *group_rows = vir_i64(function, strips->group_rows);
    Inst *first = vir_mul(group, group_rows);
    memories->run = vir_parameter(function, 0);
    memories->arrays = vir_parameter(function, 1);
    memories->scratch = vir_pointer((VirAddress){vir_load_pointer(memories->arrays, 0), worker, strips->worker_bytes});
    int64_t count = strips_per_group(strips);
    Inst *start = vir_mul(within, group_rows);
    memories->begin = vir_add(first, emit_quotient(start, count * strips->group_rows, count));
    memories->end = vir_add(first, emit_quotient(vir_add(start, group_rows), count * strips->group_rows, count));
}

static void write_strips(Writer *writer, const Step *step) {
    Memories *memories = &writer->memories;
    Inst *run = memories->run;
    VirFunction *function = start_function(writer, &strip_signature, "strip", NULL);
    if (function) {
        memories->parent = step;
        find_strip(memories, function);
        write_block(writer, step->blocks);
        vir_return(function, NULL);
        memories->parent = NULL;
        memories->run = run;
    }
    Inst *strip = vir_function_address(run->function, function ? vir_finish(function) : -1);
    Inst *arrays = arrays_of(writer, step), *count = vir_i64(run->function, strip_count(&step->strips));
    vir_call(RUNTIME_MEMBER(memories, strips), &strips_signature, (Inst *[]){run, strip, arrays, count});
}

static void write_step(Writer *writer, const Step *step) {
    Memories *memories = &writer->memories;
    const Operand *operands = step->operands.at;
    if (step_is_idle(memories->plan, step) || function_of(writer)->failed) return;
    switch (step->kind) {
    case STEP_KERNEL: write_kernel(writer, step); break;
    case STEP_CALL: write_call(writer, step); break;
    case STEP_COPY: memories_copy(memories, operands[0].buffer, operands[1].buffer); break;
    case STEP_SWAP: memories_swap(memories, operands[0].buffer, operands[1].buffer); break;
    case STEP_LOOP: write_loop(writer, step); return;
    case STEP_CASE:
        write_branches(writer, step, memories_read(memories, operands[0].buffer, TN_I32).parts[0], 0,
                       step->block_count);
        return;
    case STEP_STRIPS: write_strips(writer, step); break;
    }
    if (!writer->profiles) return;
    Inst *number = int_constant(writer, step->number);
    vir_call(RUNTIME_MEMBER(memories, mark), &mark_signature, (Inst *[]){memories->run, number});
}

static void write_block(Writer *writer, const Block *block) {
    for (int i = 0; i < block->steps.count; i++) write_step(writer, block->steps.at[i]);
}

/* Sections: the main block as a run of functions */

/* By position: the last use of the locals that start there or before. */
static int *local_reaches(const Plan *plan) {
    int positions = plan->main.steps.count ? plan->main.steps.at[plan->main.steps.count - 1]->last + 1 : 0;
    int *reaches = NEW_ARRAY(int, positions);
    for (int i = 0; reaches && i < plan->buffers.count; i++) {
        const Buffer *local = &plan->buffers.at[i];
        if (local->home == HOME_LOCAL)
            reaches[local->first_use] = (int)max_of(reaches[local->first_use], local->last_use);
    }
    for (int at = 1; reaches && at < positions; at++) reaches[at] = (int)max_of(reaches[at], reaches[at - 1]);
    return reaches;
}

/* Takes steps from `*next` up to a point where no local is live. */
static int write_section(Writer *writer, const int *reaches, int *next) {
    const Block *main = &writer->memories.plan->main;
    VirFunction *function = start_function(writer, &program_signature, "steps", NULL);
    if (!function) return -1;
    writer->memories.run = vir_parameter(function, 0);
    for (int start = *next; *next < main->steps.count; ++*next) {
        const Step *step = main->steps.at[*next];
        if (*next - start >= STEPS_PER_SECTION && reaches[step->first - 1] < step->first) break;
        write_step(writer, step);
    }
    vir_return(function, bool_constant(function, true));
    return vir_finish(function);
}

static int write_sections(Writer *writer, const int *reaches) {
    int next = 0, count = writer->memories.plan->main.steps.count, section = write_section(writer, reaches, &next);
    VirFunction *function =
        section >= 0 && next < count ? start_function(writer, &program_signature, "main", NULL) : NULL;
    if (!function) return next < count ? -1 : section;
    for (Inst *run = vir_parameter(function, 0);; section = write_section(writer, reaches, &next)) {
        return_unless(vir_call(vir_function_address(function, section), &program_signature, &run));
        if (next == count || function->failed) break;
    }
    vir_return(function, bool_constant(function, true));
    return vir_finish(function);
}

bool emit_program(Emitted *emitted, const Plan *plan, bool profiles) {
    *emitted = (Emitted){{ISA_BASELINE}, -1};
    while (isa_info(emitted->module.isa)->vector_bytes < plan->target.vector_bytes) emitted->module.isa++;
    Writer writer = {&emitted->module, .profiles = profiles};
    int *reaches = memories_start(&writer.memories, plan) ? local_reaches(plan) : NULL;
    if (reaches) emitted->entry = write_sections(&writer, reaches);
    memory_free(reaches);
    memories_free(&writer.memories);
    return emitted->entry >= 0;
}

/* Picks the loop of an elementwise primitive, and gives it whole vectors. */
#include "interpret/elementwise.h"

#include <string.h>

#include "base/pool.h"
#include "interpret/elementwise_loops.h"

typedef struct {
    _Alignas(64) char bytes[LOOP_MAX_BYTES];
} Vector;

typedef struct {
    LoopFunction *run;
    int operand_count;
    const void *operands[LOOP_MAX_OPERANDS];
    int64_t steps[LOOP_MAX_OPERANDS];
    char *result;
    int64_t result_step, turns, task_turns;
} Job;

static ElementwiseLoop find_loop(Isa isa, int row, tn_dtype dtype, LoopFunction **function) {
    const ElementwiseLoops *table = ISA_PICK(isa, elementwise_loops);
    while (isa > ISA_BASELINE && !table->loops[row][dtype].function) {
        isa--;
        table = ISA_PICK(isa, elementwise_loops);
    }
    ElementwiseLoop loop = table->loops[row][dtype];
    *function = loop.function ? table->functions[loop.function - 1] : NULL;
    return loop;
}

/* Eight bytes of copies of the element, or its first eight. */
static uint64_t repeated_word(const void *element, int size) {
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (size) {
    case 1: return *(const uint8_t *)element * 0x0101010101010101u;
    case 2: memcpy(&two, element, size); return two * 0x0001000100010001u;
    case 4: memcpy(&four, element, size); return four * 0x0000000100000001u;
    default: memcpy(&eight, element, sizeof eight); return eight;
    }
}

static const void *fill(Vector *vector, const void *element, int size, int64_t bytes) {
    uint64_t low = repeated_word(element, size), high = size == 16 ? repeated_word((const char *)element + 8, 8) : low;
    uint64_t pattern __attribute__((vector_size(16))) = {low, high};
    for (int64_t at = 0; at < bytes; at += sizeof pattern) memcpy(vector->bytes + at, &pattern, sizeof pattern);
    return vector->bytes;
}

static void run_task(void *context, int64_t index, int worker) {
    (void)worker;
    const Job *job = context;
    int64_t start = index * job->task_turns;
    const void *operands[LOOP_MAX_OPERANDS];
    for (int i = 0; i < job->operand_count; i++) operands[i] = (const char *)job->operands[i] + start * job->steps[i];
    job->run(job->result + start * job->result_step, operands, job->steps, min_of(job->task_turns, job->turns - start));
}

/* Less than a vector goes through copies. Their spare lanes repeat an element, since zero is a rare operand to some. */
static void run_tail(Job *job, Vector *copies, int shift, int64_t count) {
    for (int i = 0; i < job->operand_count; i++) {
        if (!job->steps[i]) continue;
        const char *rest = (const char *)job->operands[i] + job->turns * job->steps[i];
        int size = (int)(job->steps[i] >> shift);
        job->operands[i] = fill(&copies[i], rest, size, job->steps[i]);
        if (count > 1) memcpy(copies[i].bytes, rest, count * size);
    }
    Vector result;
    job->run(result.bytes, job->operands, job->steps, 1);
    memcpy(job->result + job->turns * job->result_step, result.bytes, count * (job->result_step >> shift));
}

static void run_loop(Isa isa, Prim prim, int operand_count, const ElementwiseOperand *operands, tn_dtype dtype,
                     void *result, int64_t count);

/* For want of a loop, the operands are converted to the type that they compute in, a block at a time, and the result
 * back. */
typedef struct {
    Isa isa;
    Prim prim;
    int operand_count;
    const ElementwiseOperand *operands;
    tn_dtype dtype;
    char *result;
    int64_t count;
} Widening;

enum { WIDENED_BLOCK = 512, WIDENED_TASK = 1 << 15 };

static void run_widened_block(const Widening *job, int64_t first, int64_t length) {
    Prim prim = job->prim;
    tn_dtype from = job->operands->dtype, wide = dtypes[dtypes[from].real].compute;
    tn_dtype given = prim == PRIM_CONVERT ? wide : prim_result_dtype(prim, wide);
    _Alignas(64) double blocks[LOOP_MAX_OPERANDS + 1][WIDENED_BLOCK];
    ElementwiseOperand widened[LOOP_MAX_OPERANDS];
    for (int i = 0; i < job->operand_count; i++) {
        ElementwiseOperand part = job->operands[i];
        if (!part.repeated) part.data = (const char *)part.data + first * dtypes[from].bytes;
        run_loop(job->isa, PRIM_CONVERT, 1, &part, wide, blocks[i], part.repeated ? 1 : length);
        widened[i] = (ElementwiseOperand){blocks[i], wide, part.repeated};
    }
    void *computed = prim == PRIM_CONVERT ? blocks[0] : blocks[job->operand_count];
    if (prim != PRIM_CONVERT) run_loop(job->isa, prim, job->operand_count, widened, given, computed, length);
    run_loop(job->isa, PRIM_CONVERT, 1,
             &(ElementwiseOperand){computed, given, prim == PRIM_CONVERT && job->operands->repeated}, job->dtype,
             job->result + first * dtypes[job->dtype].bytes, length);
}

static void run_widened_task(void *context, int64_t index, int worker) {
    (void)worker;
    const Widening *job = context;
    int64_t end = min_of((index + 1) * WIDENED_TASK, job->count);
    for (int64_t first = index * WIDENED_TASK; first < end; first += WIDENED_BLOCK)
        run_widened_block(job, first, min_of(end - first, WIDENED_BLOCK));
}

__attribute__((noinline)) static void run_widened(Widening job) {
    int64_t tasks = divide_up(job.count, WIDENED_TASK);
    tnk_parallel(tasks > 1 ? pool_workers(pool_threads()) : NULL, tasks, run_widened_task, &job);
}

static void run_loop(Isa isa, Prim prim, int operand_count, const ElementwiseOperand *operands, tn_dtype dtype,
                     void *result, int64_t count) {
    Vector copies[LOOP_MAX_OPERANDS];
    Job job; /* set field by field, since clearing it is slow beside a small call */
    tn_dtype from = prim == PRIM_SELECT || operand_count < 1 ? dtype : operands->dtype;
    ElementwiseLoop loop = find_loop(isa, loop_row(prim, dtype), from, &job.run);
    if (!job.run) {
        run_widened((Widening){isa, prim, operand_count, operands, dtype, result, count});
        return;
    }
    int shift = loop.lanes_log2;
    job.operand_count = operand_count;
    job.result = result;
    job.result_step = (int64_t)dtypes[dtype].bytes << shift;
    job.turns = count >> shift;
    for (int i = 0; i < operand_count; i++) {
        int size = dtypes[operands[i].dtype].bytes;
        job.operands[i] =
            operands[i].repeated ? fill(&copies[i], operands[i].data, size, size << shift) : operands[i].data;
        job.steps[i] = operands[i].repeated ? 0 : size << shift;
    }
    /* A task is long enough to take some tens of microseconds, which pays for waking a thread. */
    job.task_turns = (loop.is_heavy ? 1 << 14 : 1 << 16) >> shift;
    if (job.turns >= 2 * job.task_turns)
        tnk_parallel(pool_workers(pool_threads()), divide_up(job.turns, job.task_turns), run_task, &job);
    else if (job.turns) job.run(result, job.operands, job.steps, job.turns);
    if (job.turns << shift < count) run_tail(&job, copies, shift, count - (job.turns << shift));
}

void interpret_elementwise_on(Isa isa, const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                              int64_t count) {
    Prim prim = op->prim;
    if (!count) return;
    if (prim != PRIM_REDUCE_PRECISION) {
        int operand_count = prims[prim].arity ? prims[prim].arity : prim == PRIM_SELECT ? 3 : 1;
        run_loop(isa, prim, operand_count, operands, dtype, result, count);
        return;
    }
    int32_t bits[] = {(int32_t)min_of(op->precision.exponent_bits, 64),
                      (int32_t)min_of(op->precision.mantissa_bits, 64)};
    run_loop(isa, prim, 3, (ElementwiseOperand[]){*operands, {&bits[0], TN_I32, true}, {&bits[1], TN_I32, true}}, dtype,
             result, count);
}

void interpret_elementwise(const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                           int64_t count) {
    interpret_elementwise_on(cpu_isa(), op, operands, dtype, result, count);
}

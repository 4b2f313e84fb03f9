/* Runs an elementwise primitive as a chain of loops: widen the operands, compute, narrow the result. The chain works
 * through blocks that stay in the first cache, so each loop is needed for few types. */
#include "interpret/elementwise.h"

#include <string.h>

#include "base/pool.h"
#include "interpret/elementwise_loops.h"

enum { MAX_OPERANDS = 3, MAX_CHAIN = 5, BLOCK_BYTES = 2048, LARGEST_ELEMENT = 16 };

typedef struct {
    int size;
    Arithmetic arithmetic;
    Step widen[2], narrow[2], clamp;
} Encoding;

static const Encoding encodings[] = {
    [TN_BOOL] = {1, AS_u32, {STEP_WIDEN_U8}, {STEP_LOW_BIT_OF_32}},
    [TN_I8] = {1, AS_i32, {STEP_WIDEN_I8}, {STEP_WRAP_TO_8}, STEP_CLAMP_TO_I8},
    [TN_U8] = {1, AS_u32, {STEP_WIDEN_U8}, {STEP_WRAP_TO_8}, STEP_CLAMP_TO_U8},
    [TN_I16] = {2, AS_i32, {STEP_WIDEN_I16}, {STEP_WRAP_TO_16}, STEP_CLAMP_TO_I16},
    [TN_U16] = {2, AS_u32, {STEP_WIDEN_U16}, {STEP_WRAP_TO_16}, STEP_CLAMP_TO_U16},
    [TN_F16] = {2, AS_f32, {STEP_WIDEN_U16, STEP_FROM_F16}, {STEP_TO_F16, STEP_WRAP_TO_16}},
    [TN_BF16] = {2, AS_f32, {STEP_WIDEN_U16, STEP_FROM_BF16}, {STEP_TO_BF16, STEP_WRAP_TO_16}},
    [TN_I32] = {4, AS_i32},
    [TN_U32] = {4, AS_u32},
    [TN_F32] = {4, AS_f32},
    [TN_I64] = {8, AS_i64},
    [TN_U64] = {8, AS_u64},
    [TN_F64] = {8, AS_f64},
    [TN_C64] = {8, AS_c64},
    [TN_C128] = {16, AS_c128},
};

/* The first loop takes the operands, and each later one what the last gave. */
typedef struct {
    int length;
    Loop *loops[MAX_CHAIN];
} Chain;

typedef struct {
    const VectorLoops *vector;
    Chain widen, compute;
    LoopOptions options;
    int granule;   /* the loops take a multiple of this many elements */
    bool is_heavy; /* a scalar loop, or a function for which f64 needs one */
    int operand_count, result_size;
    const ElementwiseOperand *operands;
    char *result;
    int64_t count, task_length;
} Job;

/* Planning */

/* Field by field, since clearing the whole struct is slow beside a small call. */
static void start_job(Job *job, const VectorLoops *vector, const ElementwiseOperand *operands, tn_dtype dtype,
                      void *result, int64_t count) {
    job->vector = vector;
    job->widen.length = job->compute.length = 0;
    job->options = (LoopOptions){0};
    job->granule = LOOP_CHUNK;
    job->is_heavy = false;
    job->result_size = encodings[dtype].size;
    job->operands = operands;
    job->result = result;
    job->count = count;
}

static void append(Chain *chain, Loop *loop) {
    if (loop) chain->loops[chain->length++] = loop;
}

static void append_steps(const Job *job, Chain *chain, const Step steps[2]) {
    append(chain, job->vector->steps[steps[0]]);
    append(chain, job->vector->steps[steps[1]]);
}

static bool is_float(Arithmetic arithmetic) { return arithmetic == AS_f32 || arithmetic == AS_f64; }
static bool is_complex(Arithmetic arithmetic) { return arithmetic == AS_c64 || arithmetic == AS_c128; }

static Arithmetic real_part(Arithmetic arithmetic) {
    return arithmetic == AS_c64 ? AS_f32 : arithmetic == AS_c128 ? AS_f64 : arithmetic;
}

static void plan_real_conversion(Job *job, Arithmetic from, tn_dtype dtype) {
    const VectorLoops *vector = job->vector;
    const Encoding *target = &encodings[dtype];
    Chain *chain = &job->compute;
    if (dtype == TN_BOOL) {
        append(chain, vector->is_nonzero[from]);
        return;
    }
    if ((dtype == TN_F16 || dtype == TN_BF16) && from != AS_f32) {
        append(chain, vector->convert[from][AS_f64]);
        append(chain, vector->steps[STEP_ROUND_TO_ODD]);
    } else if (target->clamp && is_float(from)) {
        append(chain, vector->convert[from][AS_i32]);
        append(chain, vector->steps[target->clamp]);
    } else {
        append(chain, vector->convert[from][real_part(target->arithmetic)]);
    }
    append_steps(job, chain, target->narrow);
}

static void plan_conversion(Job *job, tn_dtype dtype) {
    const Encoding *source = &encodings[job->operands[0].dtype];
    Arithmetic from = source->arithmetic, to = encodings[dtype].arithmetic;
    job->operand_count = 1;
    if (job->operands[0].dtype == dtype) return;
    if (is_complex(from) && is_complex(to)) {
        append(&job->compute, to == AS_c64 ? c128_to_c64_loop : c64_to_c128_loop);
        return;
    }
    append_steps(job, &job->compute, source->widen);
    if (is_complex(from)) append(&job->compute, scalar_loops[PRIM_REAL][from]);
    plan_real_conversion(job, real_part(from), dtype);
    if (is_complex(to)) append(&job->compute, to == AS_c64 ? f32_to_c64_loop : f64_to_c128_loop);
}

static void plan_precision(Job *job, const Op *op) {
    /* A format with as many exponent bits as the type's own loses no range, and f16 computes with the 8 of f32. */
    int64_t own_bits = job->operands[0].dtype == TN_F16 ? 5 : 11;
    job->options.exponent_bits = op->precision.exponent_bits < own_bits ? (int)op->precision.exponent_bits : 11;
    job->options.mantissa_bits = op->precision.mantissa_bits < 52 ? (int)op->precision.mantissa_bits : 52;
    job->operand_count = 1;
}

static Loop *scalar_loop(Prim prim, tn_dtype dtype) {
    if (prim == PRIM_NEXT_AFTER && dtype == TN_F16) return next_after_f16_loop;
    if (prim == PRIM_NEXT_AFTER && dtype == TN_BF16) return next_after_bf16_loop;
    return scalar_loops[prim][encodings[dtype].arithmetic];
}

static void plan_arithmetic(Job *job, const Op *op, tn_dtype dtype) {
    tn_dtype operand_dtype = job->operands[0].dtype;
    const Encoding *source = &encodings[operand_dtype];
    Prim prim = operand_dtype == TN_BOOL && op->prim == PRIM_ADD ? PRIM_OR : op->prim;
    Loop *vector_loop = job->vector->primitives[prim][source->arithmetic];
    job->operand_count = prims[prim].arity;
    job->options.bits = 8 * source->size;
    job->is_heavy = !vector_loop || scalar_loops[prim][AS_f64] != NULL;
    if (prim == PRIM_REDUCE_PRECISION) plan_precision(job, op);

    append_steps(job, &job->widen, source->widen);
    append(&job->compute, vector_loop ? vector_loop : scalar_loop(prim, operand_dtype));
    if (dtype != TN_BOOL) append_steps(job, &job->compute, encodings[dtype].narrow);
    else if (vector_loop)
        append(&job->compute, job->vector->steps[source->size == 8 ? STEP_LOW_BIT_OF_64 : STEP_LOW_BIT_OF_32]);
    if (job->widen.length + job->compute.length == 1) job->granule = vector_loop ? job->vector->lanes : 1;
}

static void plan_select(Job *job) {
    job->operand_count = 3;
    append(&job->compute, job->vector->select[__builtin_ctz(job->result_size)]);
}

/* Running */

typedef struct {
    _Alignas(64) char bytes[BLOCK_BYTES];
} Block;

static int operand_size(const Job *job, int position) { return encodings[job->operands[position].dtype].size; }

static void run_chain(const Job *job, const Chain *chain, const void *const *operands, void *result, int64_t count) {
    Block between[2];
    const void *previous[MAX_OPERANDS] = {NULL};
    for (int link = 0; link < chain->length; link++) {
        void *target = link == chain->length - 1 ? result : between[link % 2].bytes;
        chain->loops[link](target, link == 0 ? operands : previous, count, &job->options);
        previous[0] = target;
    }
}

/* `count` is a multiple of the granule. */
static void run_block(const Job *job, const void *const *operands, void *result, int64_t count) {
    Block wide[MAX_OPERANDS];
    const void *widened[MAX_OPERANDS] = {NULL};
    for (int position = 0; job->widen.length && position < job->operand_count; position++) {
        run_chain(job, &job->widen, (const void *[MAX_OPERANDS]){operands[position]}, wide[position].bytes, count);
        widened[position] = wide[position].bytes;
    }
    if (job->compute.length) run_chain(job, &job->compute, job->widen.length ? widened : operands, result, count);
    else memmove(result, operands[0], count * job->result_size);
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

static void fill_with_element(Block *block, const void *element, int size, int64_t count) {
    uint64_t low = repeated_word(element, size);
    uint64_t high = size == LARGEST_ELEMENT ? repeated_word((const char *)element + 8, 8) : low;
    uint64_t pattern __attribute__((vector_size(LARGEST_ELEMENT))) = {low, high};
    for (int64_t at = 0; at < count * size; at += LARGEST_ELEMENT) memcpy(block->bytes + at, &pattern, LARGEST_ELEMENT);
}

static void point_at(const Job *job, int64_t start, Block *copies, const void **operands) {
    for (int position = 0; position < job->operand_count; position++) {
        const ElementwiseOperand *operand = &job->operands[position];
        operands[position] = operand->repeated ? copies[position].bytes
                                               : (const char *)operand->data + start * operand_size(job, position);
    }
}

/* Less than a granule goes through padded copies. */
static void run_tail(const Job *job, Block *copies, const void **operands, void *result, int64_t count) {
    _Alignas(64) char padded_result[LOOP_CHUNK * LARGEST_ELEMENT];
    for (int position = 0; position < job->operand_count; position++) {
        if (job->operands[position].repeated) continue;
        memset(copies[position].bytes, 0, (size_t)job->granule * operand_size(job, position));
        operands[position] = memcpy(copies[position].bytes, operands[position], count * operand_size(job, position));
    }
    run_block(job, operands, padded_result, job->granule);
    memcpy(result, padded_result, count * job->result_size);
}

static int64_t block_length(const Job *job) {
    bool is_c128 = job->result_size == LARGEST_ELEMENT || operand_size(job, 0) == LARGEST_ELEMENT;
    return BLOCK_BYTES / (is_c128 ? LARGEST_ELEMENT : sizeof(double));
}

static void run_range(const Job *job, int64_t start, int64_t end) {
    Block copies[MAX_OPERANDS];
    const void *operands[MAX_OPERANDS] = {job->operands[0].data};
    int64_t block = block_length(job), body_end = end - ((end - start) & (job->granule - 1));
    bool needs_blocks = job->widen.length + job->compute.length > 1;
    for (int position = 0; position < job->operand_count; position++) {
        if (!job->operands[position].repeated) continue;
        int64_t length = end - start < block ? (end - start + job->granule - 1) & -job->granule : block;
        fill_with_element(&copies[position], job->operands[position].data, operand_size(job, position), length);
        needs_blocks = true;
    }
    while (start < body_end) {
        int64_t length = needs_blocks && body_end - start > block ? block : body_end - start;
        point_at(job, start, copies, operands);
        run_block(job, operands, job->result + start * job->result_size, length);
        start += length;
    }
    if (start == end) return;
    point_at(job, start, copies, operands);
    run_tail(job, copies, operands, job->result + start * job->result_size, end - start);
}

static void run_task(void *context, int64_t index, int worker) {
    (void)worker;
    const Job *job = context;
    int64_t start = index * job->task_length;
    run_range(job, start, job->count - start < job->task_length ? job->count : start + job->task_length);
}

/* A task is long enough to take some tens of microseconds, which pays for waking a thread. */
static void run_job(Job *job) {
    job->task_length = job->is_heavy ? 1 << 14 : 1 << 16;
    if (job->count < 2 * job->task_length) run_range(job, 0, job->count);
    else tnk_parallel(pool_workers(pool_threads()), (job->count - 1) / job->task_length + 1, run_task, job);
}

/* The common small call, whole vectors of a type that needs no widening, takes one loop and no plan. */
static bool run_directly(const VectorLoops *vector, Prim prim, const ElementwiseOperand *operands, tn_dtype dtype,
                         void *result, int64_t count) {
    const Encoding *encoding = &encodings[dtype];
    Loop *loop = vector->primitives[prim][encoding->arithmetic];
    if (!loop || operands->dtype != dtype || encoding->size < 4) return false;
    if (count > 1 << 14 || (count & (vector->lanes - 1))) return false;
    const ElementwiseOperand *last = &operands[prims[prim].arity - 1];
    if (operands->repeated || last->repeated) return false;
    loop(result, (const void *[MAX_OPERANDS]){operands->data, last->data}, count,
         &(LoopOptions){.bits = 8 * encoding->size});
    return true;
}

void interpret_elementwise_on(Isa isa, const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                              int64_t count) {
    const VectorLoops *vector = ISA_PICK(isa, vector_loops);
    if (count == 0 || run_directly(vector, op->prim, operands, dtype, result, count)) return;
    Job job;
    start_job(&job, vector, operands, dtype, result, count);
    if (op->prim == PRIM_SELECT) plan_select(&job);
    else if (op->prim == PRIM_CONVERT) plan_conversion(&job, dtype);
    else plan_arithmetic(&job, op, dtype);
    run_job(&job);
}

void interpret_elementwise(const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                           int64_t count) {
    interpret_elementwise_on(cpu_isa(), op, operands, dtype, result, count);
}

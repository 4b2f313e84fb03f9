/* Loops and branches that leave no trace where their bounds are known. */
#ifndef TENON_COMPILE_EMIT_COUNTED_H
#define TENON_COMPILE_EMIT_COUNTED_H

#include "codegen/ir/build.h"

typedef struct {
    Inst *start, *stop;
    int64_t step;
} Range;

/* A loop that tests at its end, so its range must not be empty. One that has a single turn is no loop at all. */
typedef struct {
    Range range;
    Inst *counter;
    bool repeats;
} Counted;

static inline Counted counted_open(Range range) {
    bool is_fixed = range.start->opcode == VIR_CONSTANT && range.stop->opcode == VIR_CONSTANT;
    Counted loop = {range, range.start, !is_fixed || range.stop->number - range.start->number > range.step};
    if (!loop.repeats) return loop;
    vir_loop(range.start->function);
    loop.counter = vir_phi(range.start);
    return loop;
}

static inline void counted_close(const Counted *loop) {
    if (!loop->repeats) return;
    Inst *next = vir_add(loop->counter, vir_bits(loop->counter, (uint64_t)loop->range.step));
    vir_phi_next(loop->counter, next);
    vir_exit_unless(vir_lt(next, loop->range.stop));
    vir_end(next->function);
}

/* Whether the condition may hold. If so, guard_close ends what depends on it. */
static inline bool guard_open(Inst *condition) {
    if (condition->opcode != VIR_CONSTANT) vir_if(condition, false);
    return condition->opcode != VIR_CONSTANT || condition->number;
}

static inline void guard_close(const Inst *condition) {
    if (condition->opcode != VIR_CONSTANT) vir_end(condition->function);
}

#endif

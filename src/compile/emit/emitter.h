/* What the parts of the emitter share. It turns a plan into vector IR: program.c the steps, kernel.c a kernel's loops,
 * value.c their expressions, index.c the indices, gather.c scattered loads, and memories.c where each buffer is.
 * tiler.h has the products. */
#ifndef TENON_COMPILE_EMIT_EMITTER_H
#define TENON_COMPILE_EMIT_EMITTER_H

#include "compile/emit/counted.h"
#include "compile/emit/memories.h"

/* The vectors of the turn in hand: `copies` of `lanes`, the last with `last_lanes` in use. */
typedef struct {
    int copies, lanes, last_lanes;
} Turn;

typedef struct {
    VirFunction *function;
    const Plan *plan;
    const Step *step;
    const Memory *operands;
    Inst *begin, *end; /* the range of the kernel's parts to run */

    const Nest *nest;
    Inst *counters[MAX_LOOPS];
    Elements *values; /* by expression, then by jam, then by copy. A term is an i32 or i64. */
    Turn turn;
    int jam, copy; /* in hand: which of the jammed loop's turns, and which of the vectors */
    int sides;     /* of a product, that are being defined */
} Emitter;

static inline bool is_wanted(const Emitter *emitter, const Expr *expr) {
    return emitter->sides ? expr->sides & emitter->sides : expr->is_live;
}
static inline bool is_vector(const Emitter *emitter, const Expr *expr) {
    return emitter->nest->vector_loop >= 0 && expr->loops >> emitter->nest->vector_loop & 1;
}
static inline bool is_jammed(const Emitter *emitter, const Expr *expr) {
    return emitter->nest->jammed_loop >= 0 && expr->loops >> emitter->nest->jammed_loop & 1;
}
/* Takes each of an expression's values in hand. */
#define EACH_COPY(emitter, expr)                                                                                       \
    for ((emitter)->jam = 0; (emitter)->jam < (is_jammed(emitter, expr) ? (emitter)->nest->jams : 1);                  \
         (emitter)->jam++)                                                                                             \
        for ((emitter)->copy = 0; (emitter)->copy < (is_vector(emitter, expr) ? (emitter)->turn.copies : 1);           \
             (emitter)->copy++)
static inline int lanes_of(const Emitter *emitter, const Expr *expr) {
    return is_vector(emitter, expr) ? emitter->turn.lanes : 1;
}
static inline int lanes_in_use(const Emitter *emitter) {
    return emitter->copy == emitter->turn.copies - 1 ? emitter->turn.last_lanes : emitter->turn.lanes;
}
static inline Elements *value_of(const Emitter *emitter, const Expr *expr) {
    int jammed = expr->id * emitter->nest->jams + (is_jammed(emitter, expr) ? emitter->jam : 0);
    return &emitter->values[jammed * emitter->nest->copies + (is_vector(emitter, expr) ? emitter->copy : 0)];
}

/* index.c */

/* `dividend` is between 0 and `high`. */
Inst *emit_quotient(Inst *dividend, int64_t high, int64_t divisor);
Inst *emit_remainder(Inst *dividend, int64_t high, int64_t divisor);
/* A quotient, a remainder, a clamp or a position. */
Elements emit_index_value(Emitter *emitter, const Expr *expr);

/* Where the lanes of an access are: lane l is l * stride + irregular[l] elements after `first`. */
typedef struct {
    VirAddress first;
    int64_t stride;
    Inst *irregular; /* or NULL */
} Access;
Access emit_access(Emitter *emitter, Inst *pointer, const Expr *index, tn_dtype dtype);
VirAddress lane_address(const Access *access, tn_dtype dtype, int part, int lane);

/* gather.c */

/* Defines a load whose lanes are not neighbours, and perhaps some later ones with it. */
void emit_gather(Emitter *emitter, Inst *pointer, const Expr *load);

/* value.c */

/* The address of one of the step's buffers. */
Inst *emit_pointer(const Emitter *emitter, int buffer);
/* The first `count` lanes of `first`, and the rest of `others`. */
Elements first_lanes_of(Elements first, int count, Elements others);
/* The value of an expression that is already defined, in at least so many lanes. */
Elements emit_operand(Emitter *emitter, const Expr *expr, int lanes);
void emit_definition(Emitter *emitter, const Expr *expr);
void emit_store(Emitter *emitter, const Store *store);

/* kernel.c */

/* Adds the step's kernel to a function. `operands` has one for each of the step's. */
void emit_kernel(const Plan *plan, const Step *step, const Memory *operands, Inst *begin, Inst *end, Inst *worker);

/* blocks.c */

void emit_product(const Emitter *emitter, Inst *worker);

#endif

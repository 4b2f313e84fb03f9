/* One expression of a loop nest as C.
 *
 * In registers a bool is 0 or 1, or in a vector a mask of 32-bit lanes; a 16-bit float is its bits; and a narrow
 * integer is extended to 32 bits. */
#ifndef TENON_COMPILE_EMIT_VALUE_H
#define TENON_COMPILE_EMIT_VALUE_H

#include "compile/plan/plan.h"

typedef struct {
    Text *text;
    const Step *step;
    const Nest *nest;
    int vector_bytes, indent;
    int copy;  /* which of the turn's vectors is being written */
    int lanes; /* how many of its lanes are in use */
} Emitter;

/* Starts a line. */
PRINTF_LIKE(2) void emit_line(Emitter *emitter, const char *format, ...);

static inline bool is_vector(const Emitter *emitter, const Expr *expr) {
    return emitter->nest->vector_loop >= 0 && expr->loops >> emitter->nest->vector_loop & 1;
}

/* "f32", as in tnk_f32 and tnk_f32v. */
const char *register_name(tn_dtype dtype);
const char *memory_type(tn_dtype dtype);

/* A value that has been defined: as a vector, or as a scalar, which is lane `l` of a vector. */
Phrase value_text(const Emitter *emitter, const Expr *expr, bool as_vector);
/* An index. `lane` is the text of a lane's number. */
void emit_index(Emitter *emitter, const Expr *index, const char *lane);
/* The EXPR_APPLY's operation on operands given as text. */
void emit_operation(Text *text, const Expr *expr, bool as_vector, const Phrase *operands);

/* The statement that gives an expression its variable; nothing for those that are written where they are used. */
void emit_definition(Emitter *emitter, const Expr *expr);
void emit_store(Emitter *emitter, const Store *store);

/* The body of a kernel's function, braces included. */
void emit_kernel(Text *text, const Step *step, int vector_bytes);

#endif

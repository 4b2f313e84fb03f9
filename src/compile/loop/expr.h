/* The expressions of a loop nest. Equal ones are one object, so common work is shared as it is built.
 *
 * An index is always an EXPR_AFFINE: a constant plus multiples of loop counters and of opaque terms, with known bounds.
 * A value has an element type and stands for one element. */
#ifndef TENON_COMPILE_LOOP_EXPR_H
#define TENON_COMPILE_LOOP_EXPR_H

#include "base/table.h"
#include "ir/op.h"

/* PUSH for a vector that lives in an arena. */
bool arena_vector_grow(Arena *arena, void *items_pointer, int *capacity, size_t item_bytes);
#define APPEND(arena, vector, ...)                                                                                     \
    (((vector).count < (vector).capacity ||                                                                            \
      arena_vector_grow(arena, &(vector).at, &(vector).capacity, sizeof *(vector).at)) &&                              \
     ((vector).at[(vector).count++] = (__VA_ARGS__), true))

typedef enum {
    EXPR_AFFINE,      /* number + terms */
    EXPR_LOOP,        /* term: the counter of loop `number` */
    EXPR_QUOTIENT,    /* term: args[0] / number */
    EXPR_REMAINDER,   /* term: args[0] % number */
    EXPR_CLAMP,       /* term: the integer value args[0], clamped between 0 and number */
    EXPR_CONSTANT,    /* the bytes of `number` and `extra` */
    EXPR_POSITION,    /* the index args[0] as a value */
    EXPR_LOAD,        /* element args[0] of buffer `number`; with `extra`, one that the nest also stores to */
    EXPR_APPLY,       /* `prim` of args, with reduce_precision's attributes in `number` and `extra` */
    EXPR_FMA,         /* args[0] * args[1] + args[2], for contractions */
    EXPR_ACCUMULATOR, /* accumulator `number` at the start of a turn */
    EXPR_TOTAL        /* accumulator `number` after its loops */
} ExprKind;

/* What is known of a load's buffer. */
typedef enum { RESIDES_ANYWHERE, RESIDES_IN_STRIP, RESIDES_IN_CONSTANT } Residence;

typedef struct Expr Expr;

typedef struct {
    Expr *atom;
    int64_t scale;
} Term;

struct Expr {
    ExprKind kind;
    Prim prim;
    tn_dtype dtype;
    int term_count;
    Expr *args[3];
    int64_t number, extra;
    /* The fields above and the terms identify it. */
    Term *terms;
    int64_t low, high; /* an index's bounds, both included */
    uint64_t loops;    /* a bit for each loop that it varies with */
    int id;
    int chain; /* the vectoriser's: the cost of the operations that it waits for, its own included */
    bool after_reduction, is_live;
    uint8_t sides, residence; /* in a product: a bit for each Side that needs it; a load's Residence */
};

typedef struct {
    Arena *arena;
    VECTOR(Expr *) all; /* each after its operands */
    Table table;
    /* Once stopped, by a failure or because the nest must be built anew, every result is a harmless placeholder. */
    bool stopped, failed;
} Exprs;

Expr *expr_intern(Exprs *exprs, const Expr *fields);

Expr *index_constant(Exprs *exprs, int64_t number);
Expr *index_loop(Exprs *exprs, int loop, int64_t extent);
/* index + scale * other */
Expr *index_add(Exprs *exprs, Expr *index, Expr *other, int64_t scale);
Expr *index_offset(Exprs *exprs, Expr *index, int64_t offset);
Expr *index_clamp(Exprs *exprs, Expr *value, int64_t high);
/* The multiple of a loop's counter in an index, outside its opaque terms. */
int64_t index_stride(const Expr *index, int loop);
/* Whether an opaque term varies with the loop. */
bool index_is_irregular(const Expr *index, int loop);

/* An index as divisor * quotient + rest, where rest is not negative. The split is exact if rest->high < divisor. */
typedef struct {
    Expr *quotient, *rest;
} Division;
Division index_split(Exprs *exprs, Expr *index, int64_t divisor);
/* Makes an inexact split exact with opaque terms. */
Division index_finish_split(Exprs *exprs, Division division, int64_t divisor);

Expr *expr_constant(Exprs *exprs, tn_dtype dtype, const void *element);
Expr *expr_integer(Exprs *exprs, tn_dtype dtype, int64_t value);
Expr *expr_position(Exprs *exprs, Expr *index, tn_dtype dtype);
/* A PER_ELEMENT operation, or a bitcast between types of one size. */
Expr *expr_apply(Exprs *exprs, const Op *op, tn_dtype dtype, int count, Expr *const *args);
/* For primitives whose result is a bool or has the operands' type. */
Expr *expr_binary(Exprs *exprs, Prim prim, Expr *a, Expr *b);
Expr *expr_select(Exprs *exprs, Expr *predicate, Expr *on_true, Expr *on_false);
Expr *expr_convert(Exprs *exprs, Expr *value, tn_dtype dtype);
/* The index that an integer value is known to equal, or NULL. */
Expr *expr_as_index(Exprs *exprs, const Expr *value);
/* An operation on such values as a constant or a position, or NULL. */
Expr *expr_simplify_positions(Exprs *exprs, Prim prim, tn_dtype dtype, int count, Expr *const *args);
/* An operation on f32 or f64 with fewer negations or additions of zero, or NULL. */
Expr *expr_simplify_signs(Exprs *exprs, Prim prim, Expr *const *args);
/* A constant as a tensor that borrows its bytes. */
Tensor expr_as_tensor(const Expr *constant);

#endif

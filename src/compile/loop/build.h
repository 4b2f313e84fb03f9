/* Builds kernels from a graph's nodes. */
#ifndef TENON_COMPILE_LOOP_BUILD_H
#define TENON_COMPILE_LOOP_BUILD_H

#include "compile/loop/domain.h"

enum { MAX_REDUCED_TOGETHER = 16, MAX_SELECT_WINDOW = 16 };
/* A reduction of so few terms is spelt out, and fuses like an elementwise operation. */
enum { MAX_UNROLLED_TERMS = 16 };
/* A product with more terms than this stays accurate by adding them in double precision. */
enum { MAX_NARROW_TERMS = 1024 };

/* Where a variable's elements are in memory, and from which step of its block on. */
typedef struct {
    int buffer; /* -1 if it is computed where it is used */
    int ready_at;
} Place;

typedef enum {
    WRITE_EACH,       /* every element of `var`, in the innermost loop */
    WRITE_AFTER,      /* every element of `var`, once for each turn of the parallel loops */
    WRITE_UNROLLED,   /* the few elements of `var`, spelt out */
    WRITE_REDUCTION,  /* all results of var's node */
    WRITE_PRODUCT,    /* all of `var`, which is a product in tiles or the transpose of one */
    WRITE_INTERIOR,   /* like WRITE_AFTER, but only the elements that var's pad takes from its operand */
    WRITE_BORDER,     /* the others */
    WRITE_BACKGROUND, /* the fill that var's node then updates */
    WRITE_UPDATE,     /* what var's node changes in its results */
    WRITE_COMPARISON /* for var's sort: whether one of the two flat positions in `scratch` goes first, over the first */
} StatementKind;

typedef struct {
    StatementKind kind;
    const Var *var;
    int scratch;
} Statement;

/* Statements that share one set of loops. */
typedef struct {
    Domain domain;
    VECTOR(Statement) statements;
    int position; /* of its step in the block */
} Fusion;

/* What joins a product is its epilogue. */
static inline bool fusion_is_product(const Fusion *fusion) { return fusion->statements.at->kind == WRITE_PRODUCT; }

typedef enum {
    BUILD_DONE,
    BUILD_FAILED,
    BUILD_CONFLICT,    /* a statement needs another's result at some other position, or the kernel grows too large */
    BUILD_NEEDS_STORED /* `blocker` cannot be computed inside these loops */
} BuildOutcome;

typedef struct {
    BuildOutcome outcome;
    Kernel *kernel;
    const Var *blocker;
} Build;

Build kernel_build(const Fusion *fusion, const Place *places);

#endif

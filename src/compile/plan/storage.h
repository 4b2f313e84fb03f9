/* Decides which variables go to memory. The rest are computed inside the loops that use them. */
#ifndef TENON_COMPILE_PLAN_STORAGE_H
#define TENON_COMPILE_PLAN_STORAGE_H

#include "compile/loop/build.h"

/* Arrays up to this size are spelt out element by element. */
enum { TINY_ELEMENTS = 4 };

typedef enum {
    ROLE_ELEMENT, /* any one element can be computed on its own */
    ROLE_LITERAL,
    ROLE_ALIAS,     /* its results are its operands' bytes */
    ROLE_REDUCTION, /* loops with accumulators */
    ROLE_UPDATE,    /* changes part of a buffer in place */
    ROLE_PRODUCT,   /* tiles of a matrix product or a convolution */
    ROLE_ROUTINE,   /* one of the library's */
    ROLE_CONTROL,
    ROLE_HOST /* its hook, or the interpreter */
} Role;

typedef struct {
    Role *roles;            /* by node */
    bool *is_stored;        /* by variable */
    bool *is_result;        /* by variable */
    const Node **only_user; /* by variable, where it has one use and that is a node */
} StorageChoices;

bool storage_decide(StorageChoices *storage, const Graph *graph, Arena *arena);
/* How many of an update's first operands its results start as copies of. */
int updated_operand_count(const Node *node);

#endif

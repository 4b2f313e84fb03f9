/* What the parts of the scheduler share while it turns one graph into one block. */
#ifndef TENON_COMPILE_PLAN_SCHEDULE_H
#define TENON_COMPILE_PLAN_SCHEDULE_H

#include "compile/plan/plan.h"
#include "compile/plan/storage.h"

/* A kernel step that later statements may join. */
typedef struct {
    const Block *block;
    int position;
} Reader;

/* By buffer, as far as any has one: the last such step to read it. All blocks share this. */
typedef VECTOR(Reader) Readers;

typedef struct {
    Plan *plan;
    Readers *readers;
    Block *block;
    Arena arena;
    StorageChoices storage;
    Place *places;            /* by variable */
    VECTOR(Fusion *) fusions; /* by position, up to the last; NULL where a step cannot be joined */
    Fusion *last_scalar;      /* the latest one with no loops */
} Schedule;

/* The buffer that holds the variable, which is scheduled now if it was not. -1 on failure. */
int schedule_stored(Schedule *schedule, const Var *var);
/* Gives the variable a new buffer, which the block's next step fills. */
int schedule_new_buffer(Schedule *schedule, const Var *var);

/* Joins the statement to an earlier kernel, or starts one. It gives its variables their buffers. `kind` is
 * WRITE_EACH, WRITE_REDUCTION or WRITE_PRODUCT. */
bool schedule_fused(Schedule *schedule, const Var *var, StatementKind kind);
/* Builds a kernel for one statement, first scheduling whatever cannot be computed inside it. */
Kernel *schedule_kernel(Schedule *schedule, Statement statement, const Domain *domain);

/* Adds a step that takes over the kernel, which may be NULL after a failure. */
bool schedule_step(Schedule *schedule, const Node *node, Kernel *kernel);
bool schedule_routine(Schedule *schedule, const Node *node);
bool schedule_host(Schedule *schedule, const Node *node);

#endif

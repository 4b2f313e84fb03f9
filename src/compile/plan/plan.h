/* A plan: the buffers of a program and the steps that fill them, in order.
 *
 * A kernel is generated code, and a routine is one of the library's, from src/kernels. A strip is a few consecutive
 * rows of some arrays, which one thread takes through several steps. */
#ifndef TENON_COMPILE_PLAN_PLAN_H
#define TENON_COMPILE_PLAN_PLAN_H

#include "compile/loop/build.h"
#include "ir/problems.h"
#include "kernels/calls/sort.h"

typedef enum {
    HOME_WORKSPACE, /* at byte `place` */
    HOME_INPUT,     /* number `place`, like the next two */
    HOME_OUTPUT,
    HOME_CONSTANT,
    HOME_LOCAL, /* a few bytes of a loop's state, kept as values of the vector IR */
    HOME_STRIP  /* one strip's rows, at byte `place` of a thread's scratch */
} Home;

typedef struct Step Step;

typedef struct {
    Home home;
    int64_t place, bytes;
    tn_dtype dtype;
    int owner;               /* the buffer whose memory it uses: itself, unless plan_memory merged them */
    const Tensor *literal;   /* its elements, if they are known and it has any */
    const Step *state_of;    /* the loop that carries it */
    int first_use, last_use; /* positions, for a local */
    bool is_read;
    bool is_donated; /* an output that starts as a copy of an input, and stands for it */
} Buffer;

typedef struct {
    int buffer;
    bool reads, writes;
} Operand;

typedef struct {
    VECTOR(Step *) steps;
} Block;

typedef enum {
    STEP_KERNEL, /* runs `kernel` */
    STEP_COPY,   /* operands: from, to. Nothing to do once both have one owner. */
    STEP_SWAP,   /* in place of a copy at the end of a loop's turn: the two exchange their memory */
    STEP_CALL,   /* makes `call`, to a routine or the host */
    STEP_LOOP,   /* blocks: condition, body. Operands: the condition's result, then the state. */
    STEP_CASE,   /* a block for each branch. Operands: the index, then the results. */
    STEP_STRIPS  /* runs its one block on each of `strips`. Operands: the threads' scratch, then all that it uses. */
} StepKind;

/* src/kernels/calls lists the operands of each. Those of the host are the node's, then its results. */
typedef enum { CALL_FFT, CALL_LINALG, CALL_TOP_K, CALL_SORT, CALL_HOST } CallKind;

/* Everything that the runtime needs for a STEP_CALL. */
typedef struct {
    CallKind kind;
    int index; /* among the plan's calls */
    const Node *node;
    Kernel *comparison; /* a CALL_SORT's */
    union {
        tnk_sort_call sort;
        tnk_fft_problem fft;
        tnk_linalg_problem linalg;
    };
} Call;

/* The member of the union that the call's routine takes. */
static inline const void *call_problem(const Call *call) { return &call->sort; }

/* How a STEP_STRIPS divides its rows. No strip crosses a multiple of `group_rows`, and some may have one row fewer. */
typedef struct {
    int64_t rows, group_rows, strip_rows;
    int64_t worker_bytes; /* of each thread's scratch */
} Strips;

struct Step {
    StepKind kind;
    int number;       /* among the plan's steps */
    int first, last;  /* positions in the program, counting the steps inside */
    const Node *node; /* for people; may be NULL */
    VECTOR(Operand) operands;
    int block_count;
    Block *blocks;
    union {
        Kernel *kernel;
        Call *call;
        Strips strips;
    };
};

/* The generated code that the step runs, itself or through a routine, or NULL. */
static inline Kernel *step_kernel(const Step *step) {
    return step->kind == STEP_KERNEL ? step->kernel : step->kind == STEP_CALL ? step->call->comparison : NULL;
}
static inline bool step_calls(const Step *step, CallKind kind) {
    return step->kind == STEP_CALL && step->call->kind == kind;
}

typedef struct {
    Object object;
    Arena arena;
    Target target;
    Graph *graph;
    VECTOR(Buffer) buffers;
    VECTOR(const void *) constants;
    VECTOR(const Object *) packed; /* owned: see constants.h */
    VECTOR(Step *) all_steps;
    VECTOR(Call *) calls;
    Block main;
    int64_t workspace_bytes;
} Plan;

/* The passes, in order. `graph` has been through the graph passes. */
Plan *plan_schedule(Graph *graph, const Target *target);
bool plan_strips(Plan *plan);
bool plan_loops(Plan *plan);
bool plan_memory(Plan *plan);

/* -1 on failure. */
int plan_add_buffer(Plan *plan, Home home, tn_dtype dtype, int64_t bytes);
/* The plan does not keep `literal` alive. NULL stands for one with no elements. */
int plan_add_constant(Plan *plan, tn_dtype dtype, const Tensor *literal);
/* A step at the end of `block`, which may be NULL. */
Step *plan_add_step(Plan *plan, Block *block, StepKind kind, const Node *node);
Step *plan_add_call(Plan *plan, Block *block, CallKind kind, const Node *node);
/* These are false for buffer -1, whose failure stands. */
bool plan_add_copy(Plan *plan, Block *block, int from, int to);
bool step_add_operand(Plan *plan, Step *step, Operand operand);
bool step_add_scratch(Plan *plan, Step *step, int64_t bytes);
/* The position of a buffer among the step's operands, or -1. */
int step_find_operand(const Step *step, int buffer);
/* The buffer that holds the memory of this one. */
int plan_owner(const Plan *plan, int buffer);
bool step_is_idle(const Plan *plan, const Step *step);

/* How many kernels and calls the plan has. */
int plan_kernel_count(const Plan *plan);
/* `seconds`, by step, may be NULL. */
void plan_print_steps(Text *text, const Plan *plan, const double *seconds);
void plan_print_memory(Text *text, const Plan *plan);
/* Frees the loop nests, which running the plan does not need. */
void plan_free_kernels(Plan *plan);

#endif

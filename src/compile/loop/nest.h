/* The loop IR. A kernel is a few loop nests that together cover one domain, each with the same stores. It knows
 * nothing of the language that it is printed in. */
#ifndef TENON_COMPILE_LOOP_NEST_H
#define TENON_COMPILE_LOOP_NEST_H

#include "codegen/math/element.h"
#include "compile/loop/expr.h"
#include "compile/target.h"

enum { MAX_LOOPS = 64, MAX_COPIES = 8 };

typedef enum {
    AXIS_PARALLEL, /* its turns are independent */
    AXIS_ORDERED,  /* its turns may update the same element */
    AXIS_REDUCED   /* accumulators run along it */
} AxisKind;

typedef struct {
    int64_t extent;
    AxisKind kind;
    int axis;     /* of the domain, whose coordinate it adds to */
    int64_t step; /* how much each turn adds */
} Loop;

typedef struct {
    int buffer;
    Expr *index, *value;
    bool after_reduction; /* once for each turn of the parallel loops */
} Store;

typedef struct {
    Expr *current, *initial, *next;
    /* Joins two partial results, where lanes may each take a share of the terms; else PRIM_COUNT. */
    Prim combine;
} Accumulator;

typedef struct Tiling Tiling;

typedef struct {
    int loop_count;
    Loop loops[MAX_LOOPS];
    Exprs exprs;
    VECTOR(Store) stores;
    VECTOR(Accumulator) accumulators;

    /* How it runs; see vectorize.c. `order` lists loops from the outermost, the reduced ones last. */
    int order[MAX_LOOPS], depth, parallel_depth;
    int row_depth;     /* how many of the first loops count the rows of a strip */
    int vector_loop;   /* or -1 */
    int lanes, copies; /* a turn of the vector loop does `copies` vectors of `lanes` */
    bool overlaps;     /* its last turn steps back over the one before, in place of a partial vector */
    int jammed_loop;   /* a parallel one that is unrolled into the reduced ones or into squares to transpose, or -1 */
    int jams;          /* how many of its turns run at once; its last group steps back if need be */
    int shared_loop;   /* the one that threads divide, or -1 */
    int64_t cost;      /* in instructions, roughly */
    Tiling *tiling;    /* a product's, in place of the fields from `vector_loop` to `shared_loop` */
} Nest;

typedef struct {
    Arena arena;
    VECTOR(Nest *) nests;
    bool updates;      /* its stores change part of a buffer that is already filled */
    int64_t max_parts; /* if not 0, how finely threads can share it without meeting in a cache line */
    int latest_input;  /* the position of the last step whose results it loads, or -1 */
    int64_t parts;     /* a call runs a range of this many equal parts */

    bool is_product;    /* it has one nest, with one accumulator, and runs in tiles */
    bool strips_differ; /* by one row */
    int64_t strip_rows;
    int scratch;           /* a buffer, if there are */
    int64_t scratch_bytes; /* for each thread */
} Kernel;

void kernel_free(Kernel *kernel);
/* Marks the expressions and accumulators that the stores need. */
void nest_mark_live(Nest *nest);
/* How many expressions stand for instructions. */
int kernel_size(const Kernel *kernel);
bool kernel_has_loops(const Kernel *kernel);
/* Whether it has no loops, and reaches the buffer only at constant indices and with that type. */
bool kernel_names_elements(const Kernel *kernel, int buffer, tn_dtype dtype);

/* Chooses each nest's loop order, vector loop and unrolling, and how threads share the kernel. */
bool kernel_vectorize(Kernel *kernel, const Target *target);
/* Whether two loops step through every array as one. */
bool nest_can_merge(const Nest *nest, int outer, int inner);
/* The instructions of an access and of an expression, with that many lanes along the loop, which may be -1. */
double access_cost(const Expr *index, int loop, double lanes);
double expr_cost(const Expr *expr, int loop, double lanes);
/* The bytes between the first element that a load can reach and the end of the last. */
int64_t load_span(const Expr *load);
/* In bytes. */
static inline int64_t load_stride(const Expr *load, int loop) {
    return index_stride(load->args[0], loop) * dtypes[load->dtype].bytes;
}
/* The lanes of the narrowest vector that holds `count` elements, or else `most`. */
static inline int lanes_for(int64_t count, int most) {
    while (most > 2 && most / 2 >= count) most /= 2;
    return most;
}
/* How many loops an expression must be inside. */
int nest_level(const Nest *nest, const Expr *expr);
/* How often a loop runs its body, once that is chosen. */
int64_t nest_turns(const Nest *nest, int loop);
/* Whether the kernel may write `output` over `input`. */
bool kernel_can_overwrite(const Kernel *kernel, int input, int output);
/* Whether the lanes along a loop can be loaded by shuffling contiguous vectors. */
bool load_is_shuffled(const Expr *load, int loop, int lanes);

#endif

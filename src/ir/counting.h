/* Finds how many steps a `while` takes, where it counts, and the arrays that it goes through a step at a time. */
#ifndef TENON_IR_COUNTING_H
#define TENON_IR_COUNTING_H

#include "ir/graph.h"

/* A scalar integer or bool that is offset + slope * t in step t. */
typedef struct {
    bool known;
    int64_t offset, slope;
} Affine;

/* Keeps every sum and product here inside 128 bits, and every value exact as a double. */
#define AFFINE_LIMIT ((int64_t)1 << 52)

/* The value in every step. It is unknown if it is no scalar integer or bool, or is too large. */
Affine affine_constant(int64_t value, const Shape *shape);

/* The caller fills in all but `length`. */
typedef struct {
    const Graph *condition, *body; /* with their calls inlined */
    int constants;
    Affine *operands; /* by parameter; unknown at first */
    Affine *values;   /* by variable of the graph last analysed, with room for either */
    int64_t length;
} Counting;

/* Whether the parameter is the same in every step. */
bool counting_is_fixed(const Counting *loop, int parameter);
/* Whether the number of steps follows from `initial`, the operands' first values. Sets `operands` and `length`. */
bool counting_find_length(Counting *loop, const Affine *initial);
/* Follows that, and comes before the rest. */
void counting_analyse_body(Counting *loop);

/* Whether a dynamic slice or update, whose indices start at operand `first`, visits each step of its array once:
 * 1 if in order, -1 if backwards, else 0. */
int counting_direction(const Counting *loop, const Node *node, int first, const Shape *step);
/* The update that fills this parameter one step at a time, if nothing else in the body looks at it. */
const Node *counting_sole_write(const Counting *loop, int parameter);

#endif

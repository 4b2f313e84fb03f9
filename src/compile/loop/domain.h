/* The space of positions that an operation's loops run over. */
#ifndef TENON_COMPILE_LOOP_DOMAIN_H
#define TENON_COMPILE_LOOP_DOMAIN_H

#include "compile/loop/nest.h"
#include "ir/graph.h"

/* `a` and `b` are strides into the first two operands and `c` into the result, all taken as dense. */
typedef struct {
    int64_t size, a, b, c;
    AxisKind kind;
} DomainAxis;

/* No axis has size 1. */
typedef struct {
    int count;
    DomainAxis at[MAX_LOOPS];
    int64_t start; /* of `a` and `c`, where they run backwards */
} Domain;

/* All elements of an array, in parallel. */
void domain_of_shape(Domain *domain, const Shape *shape);
/* Whether it is a reduce, reduce_window, dot, convolution or cumulative, and so has a domain_of_reduction. */
bool node_reduces(const Node *node);
void domain_of_reduction(Domain *domain, const Node *node);
/* For the result of a dot or a convolution, or the transpose of one: that node, and its domain in the variable's order.
 */
const Node *product_of(const Var *var);
void domain_of_product(Domain *domain, const Var *var);
/* For an update in place: the elements that it writes. Returns the shape of the operand that they come from. */
const Shape *domain_of_update(Domain *domain, const Node *node);

/* Whether it is a select_and_scatter whose windows cover each element once, and so needs no background. */
bool windows_partition(const Node *node);

/* The product of the sizes of the axes whose kind has its bit in `kinds`. */
int64_t domain_size(const Domain *domain, unsigned kinds);
enum { KINDS_REDUCED = 1 << AXIS_REDUCED, KINDS_ALL = 2 * KINDS_REDUCED - 1 };

#endif

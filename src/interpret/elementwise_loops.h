/* The inner loops of eager elementwise primitives. generator/ writes them from the vector IR during the build. */
#ifndef TENON_INTERPRET_ELEMENTWISE_LOOPS_H
#define TENON_INTERPRET_ELEMENTWISE_LOOPS_H

#include "base/cpu.h"
#include "interpret/elementwise.h"

enum { LOOP_MAX_OPERANDS = 3, LOOP_MAX_BYTES = 256 };

/* Each turn takes 2^lanes_log2 elements, at most LOOP_MAX_BYTES, and moves an operand on by its number of bytes in
 * `steps`. There is at least one turn. */
typedef void LoopFunction(void *result, const void *const *operands, const int64_t *steps, int64_t turns);

/* Loops may share a function and differ in their lanes, as copies do. */
typedef struct {
    uint16_t function; /* from 1, or 0 where a narrower instruction set's loop serves, or the type is widened */
    uint8_t lanes_log2;
    bool is_heavy; /* it takes longer than its memory accesses do */
} ElementwiseLoop;

/* A loop is found by its primitive and its operands' type. Each type to convert to has a row of its own. */
enum { LOOP_PRIMS = PRIM_REDUCE_PRECISION + 1, LOOP_ROWS = LOOP_PRIMS + DTYPE_COUNT };
static inline int loop_row(Prim prim, tn_dtype result) {
    return prim == PRIM_CONVERT ? LOOP_PRIMS + (int)result : (int)prim;
}

typedef struct {
    LoopFunction *const *functions;
    ElementwiseLoop loops[LOOP_ROWS][DTYPE_COUNT];
} ElementwiseLoops;

ISA_DECLARE(const ElementwiseLoops, elementwise_loops);

/* interpret_elementwise with the loops of a given instruction set. */
void interpret_elementwise_on(Isa isa, const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                              int64_t count);

#endif

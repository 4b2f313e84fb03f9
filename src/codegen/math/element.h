/* The elementwise primitives as vector IR. This is their one definition: compiled code is built from it, and so, when
 * the library is built, are the loops of eager mode. Each works on scalars and on vectors of any length. */
#ifndef TENON_CODEGEN_MATH_ELEMENT_H
#define TENON_CODEGEN_MATH_ELEMENT_H

#include "codegen/ir/build.h"
#include "ir/op.h"

/* Elements of a tensor type as they are held while computing. A bool is an i32 mask. A narrow integer is extended to
 * i32, and so are the bits of a narrow float. Only a complex number has a second part. */
typedef struct {
    tn_dtype dtype;
    Inst *parts[2];
} Elements;

static inline int element_part_count(tn_dtype dtype) { return dtype_is(dtype, CLASS_COMPLEX) ? 2 : 1; }
/* The lane that a part has in memory, and while computing. */
Lane element_stored_lane(tn_dtype dtype);
Lane element_lane(tn_dtype dtype);
/* One part, from the first to the second and back. */
Inst *element_from_stored(tn_dtype dtype, Inst *stored);
Inst *element_to_stored(tn_dtype dtype, Inst *part);

/* The element whose bytes are given, in every lane. */
Elements element_constant(VirFunction *function, tn_dtype dtype, const void *bytes, int lanes);
/* `count` neighbouring elements, in the first of `lanes`. */
Elements element_load(VirAddress address, tn_dtype dtype, int lanes, int count);
void element_store(VirAddress address, Elements elements, int count);

/* A PER_ELEMENT primitive, or a bitcast between types of one size, whose result has type `dtype`. The operands have
 * equal lanes. reduce_precision takes its exponent bits and its mantissa bits as two more, of i32 and at most 64. */
Elements element_apply(Prim prim, tn_dtype dtype, const Elements *operands);
/* Whether there is math for the primitive on operands of this type. The build checks each row with it. */
bool element_can_apply(Prim prim, tn_dtype dtype);
/* a * b + c for contractions, which may round it once. A float has 32 bits or more. */
Elements element_fma(Elements a, Elements b, Elements c);

/* Roughly how many instructions a primitive takes. */
int prim_cost(Prim prim);
/* The same for operands of this type. */
int element_cost(Prim prim, tn_dtype from);
/* Whether it is a long formula on f64 lanes, however narrow this type is. */
bool element_computes_in_f64(Prim prim, tn_dtype from);
/* Whether it takes the lanes one at a time, so that a vector costs as much as all its scalars. */
bool element_goes_lane_by_lane(Prim prim, tn_dtype from);

#endif

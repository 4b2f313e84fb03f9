/* The inner loops of elementwise primitives, over the types that arithmetic is done in. */
#ifndef TENON_INTERPRET_ELEMENTWISE_LOOPS_H
#define TENON_INTERPRET_ELEMENTWISE_LOOPS_H

#include <stdint.h>

#include "base/cpu.h"
#include "interpret/elementwise.h"

/* In lower case, as in the names of the math functions, so that one token names both. */
typedef enum { AS_f32, AS_f64, AS_i32, AS_u32, AS_i64, AS_u64, AS_c64, AS_c128, ARITHMETIC_COUNT } Arithmetic;

/* Steps, conversions and selects take a multiple of this many elements. */
enum { LOOP_CHUNK = 32 };

typedef struct {
    int bits; /* the width of the operands before they were widened */
    int exponent_bits, mantissa_bits;
} LoopOptions;

/* `operands` always has three pointers. */
typedef void Loop(void *result, const void *const *operands, int64_t count, const LoopOptions *options);

/* Steps between the way an element is stored and the way it is computed with. */
typedef enum {
    STEP_NONE,
    STEP_WIDEN_I8,
    STEP_WIDEN_U8,
    STEP_WIDEN_I16,
    STEP_WIDEN_U16,
    STEP_WRAP_TO_8,
    STEP_WRAP_TO_16,
    STEP_CLAMP_TO_I8,
    STEP_CLAMP_TO_U8,
    STEP_CLAMP_TO_I16,
    STEP_CLAMP_TO_U16,
    STEP_FROM_F16,
    STEP_FROM_BF16,
    STEP_TO_F16,
    STEP_TO_BF16,
    STEP_ROUND_TO_ODD,
    STEP_LOW_BIT_OF_32,
    STEP_LOW_BIT_OF_64,
    STEP_COUNT
} Step;

typedef struct {
    int lanes;                                      /* `primitives` take a multiple of this many elements */
    Loop *primitives[PRIM_COUNT][ARITHMETIC_COUNT]; /* a predicate gives a mask as wide as its operands */
    Loop *steps[STEP_COUNT];
    Loop *convert[ARITHMETIC_COUNT][ARITHMETIC_COUNT]; /* from, to; NULL where the bits stay as they are */
    Loop *is_nonzero[ARITHMETIC_COUNT];
    Loop *select[5]; /* by the logarithm of the element's size */
} VectorLoops;

ISA_DECLARE(const VectorLoops, vector_loops);

/* Where there is no vector loop. A predicate gives bool. */
extern Loop *const scalar_loops[PRIM_COUNT][ARITHMETIC_COUNT];
extern Loop *const next_after_f16_loop, *const next_after_bf16_loop;
extern Loop *const f32_to_c64_loop, *const f64_to_c128_loop;
extern Loop *const c64_to_c128_loop, *const c128_to_c64_loop;

/* interpret_elementwise with the loops of a given instruction set. */
void interpret_elementwise_on(Isa isa, const Op *op, const ElementwiseOperand *operands, tn_dtype dtype, void *result,
                              int64_t count);

/* Sets of types and forms of call, for the rows of elementwise_loops.def. */
#define F32(EACH, ...) EACH(f32, __VA_ARGS__)
#define F64(EACH, ...) EACH(f64, __VA_ARGS__)
#define FLOATS(...) F32(__VA_ARGS__) F64(__VA_ARGS__)
#define INTEGERS(EACH, ...) EACH(i32, __VA_ARGS__) EACH(u32, __VA_ARGS__) EACH(i64, __VA_ARGS__) EACH(u64, __VA_ARGS__)
#define COMPLEXES(EACH, ...) EACH(c64, __VA_ARGS__) EACH(c128, __VA_ARGS__)
#define REALS(...) FLOATS(__VA_ARGS__) INTEGERS(__VA_ARGS__)
#define FLOATS_AND_COMPLEXES(...) FLOATS(__VA_ARGS__) COMPLEXES(__VA_ARGS__)
#define F64_AND_COMPLEXES(...) F64(__VA_ARGS__) COMPLEXES(__VA_ARGS__)
#define INTEGERS_AND_COMPLEXES(...) INTEGERS(__VA_ARGS__) COMPLEXES(__VA_ARGS__)
#define ALL_BUT_F32(...) F64(__VA_ARGS__) INTEGERS_AND_COMPLEXES(__VA_ARGS__)

/* Every loop starts with this. Copies cannot alias the result, so they stay in registers. */
#define LOOP_LOCALS                                                                                                    \
    __attribute__((unused)) const void *const sources[] = {operands[0], operands[1], operands[2]};                     \
    __attribute__((unused)) const LoopOptions settings = *options

#define UNARY(T, name) tnk_##name##_##T(OPERAND(T, 0))
#define BINARY(T, name) tnk_##name##_##T(OPERAND(T, 0), OPERAND(T, 1))
#define UNARY_OF_WIDTH(T, name) tnk_##name##_##T(OPERAND(T, 0), settings.bits)
#define BINARY_OF_WIDTH(T, name) tnk_##name##_##T(OPERAND(T, 0), OPERAND(T, 1), settings.bits)
#define WITH_FORMAT(T, name) tnk_##name##_##T(OPERAND(T, 0), settings.exponent_bits, settings.mantissa_bits)

#endif

/* The elementwise loops that take one element at a time, and so gain nothing from a wider instruction set. */
#include "interpret/elementwise_loops.h"

#include "kernels/math/complex.h"
#include "kernels/math/special.h"

#define OPERAND(T, position) ((const tnk_##T *)sources[position])[index]

#define DEFINE_LOOP(name, expression)                                                                                  \
    static void name(void *result, const void *const *operands, int64_t count, const LoopOptions *options) {           \
        LOOP_LOCALS;                                                                                                   \
        for (int64_t index = 0; index < count; index++) ((__typeof__(expression) *)result)[index] = expression;        \
    }

#define DEFINE(T, id, FORM, function) DEFINE_LOOP(id##_##T, FORM(T, function))
#define VECTORS(...)
#define SCALARS(id, TYPES, ...) TYPES(DEFINE, id, __VA_ARGS__)
#include "interpret/elementwise_loops.def"

Loop *const scalar_loops[PRIM_COUNT][ARITHMETIC_COUNT] = {
#define ENTRY(T, id) [PRIM_##id][AS_##T] = id##_##T,
#define VECTORS(...)
#define SCALARS(id, TYPES, ...) TYPES(ENTRY, id)
#include "interpret/elementwise_loops.def"
};

DEFINE_LOOP(next_after_f16, tnk_next_after_f16(OPERAND(f32, 0), OPERAND(f32, 1)))
DEFINE_LOOP(next_after_bf16, tnk_next_after_bf16(OPERAND(f32, 0), OPERAND(f32, 1)))
Loop *const next_after_f16_loop = next_after_f16, *const next_after_bf16_loop = next_after_bf16;

DEFINE_LOOP(f32_to_c64, tnk_complex_f32(OPERAND(f32, 0), 0))
DEFINE_LOOP(f64_to_c128, tnk_complex_f64(OPERAND(f64, 0), 0))
Loop *const f32_to_c64_loop = f32_to_c64, *const f64_to_c128_loop = f64_to_c128;

DEFINE_LOOP(c64_to_c128, tnk_c64_to_c128(OPERAND(c64, 0)))
DEFINE_LOOP(c128_to_c64, tnk_c128_to_c64(OPERAND(c128, 0)))
Loop *const c64_to_c128_loop = c64_to_c128, *const c128_to_c64_loop = c128_to_c64;

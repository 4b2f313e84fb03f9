/* The elementwise loops that use vectors, built for each instruction set. */
#include "interpret/elementwise_loops.h"

#include <string.h>

#include "kernels/math/transcendental.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators

/* Loops over whole vectors, at any alignment */

#define OPERAND(T, position)                                                                                           \
    (((const struct __attribute__((packed, may_alias)) { tnk_##T lanes; } *)sources[position])[index].lanes)

#define DEFINE_LOOP(name, T, expression)                                                                               \
    static void name(void *result, const void *const *operands, int64_t count, const LoopOptions *options) {           \
        LOOP_LOCALS;                                                                                                   \
        int64_t bytes = count * (int64_t)sizeof(tnk_##T);                                                              \
        for (int64_t index = 0; index * 4 * TNK_LANES < bytes; index++) {                                              \
            __auto_type vector = expression;                                                                           \
            memcpy((char *)result + index * 4 * TNK_LANES, &vector, sizeof vector);                                    \
        }                                                                                                              \
    }

/* Signed overflow is undefined in C, so signed integers add and multiply as unsigned ones. */
typedef tnk_f32v wrapping_f32v;
typedef tnk_f64v wrapping_f64v;
typedef tnk_u32v wrapping_i32v, wrapping_u32v;
typedef tnk_u64v wrapping_i64v, wrapping_u64v;

#define PREFIX(T, symbol) (symbol OPERAND(T, 0))
#define INFIX(T, symbol) (OPERAND(T, 0) symbol OPERAND(T, 1))
#define WRAPPING(T, symbol) ((wrapping_##T)OPERAND(T, 0) symbol(wrapping_##T) OPERAND(T, 1))

#define DEFINE(T, id, FORM, function) DEFINE_LOOP(id##_##T, T, FORM(T##v, function))
#define VECTORS(id, TYPES, ...) TYPES(DEFINE, id, __VA_ARGS__)
#define SCALARS(...)
#include "interpret/elementwise_loops.def"

DEFINE_LOOP(from_f16, u32, tnk_f16_to_f32v(OPERAND(u32v, 0)))
DEFINE_LOOP(from_bf16, u32, tnk_bf16_to_f32v(OPERAND(u32v, 0)))
DEFINE_LOOP(to_f16, f32, tnk_f32_to_f16v(OPERAND(f32v, 0)))
DEFINE_LOOP(to_bf16, f32, tnk_f32_to_bf16v(OPERAND(f32v, 0)))
DEFINE_LOOP(f32_to_i32, f32, tnk_f32_to_i32v(OPERAND(f32v, 0)))

/* Loops between elements of different sizes. The compiler vectorises them, as a chunk's length is fixed. */

#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define DEFINE_CHUNKED(name, ...)                                                                                      \
    static void name(void *result, const void *const *operands, int64_t count, const LoopOptions *options) {           \
        LOOP_LOCALS;                                                                                                   \
        for (int64_t chunk = 0; chunk < count; chunk += LOOP_CHUNK) {                                                  \
            INDEPENDENT for (int offset = 0; offset < LOOP_CHUNK; offset++) {                                          \
                int64_t index = chunk + offset;                                                                        \
                __VA_ARGS__;                                                                                           \
            }                                                                                                          \
        }                                                                                                              \
    }

#define ELEMENT(Type, position) ((const Type *)sources[position])[index]
#define DEFINE_MAP(name, From, To, expression)                                                                         \
    DEFINE_CHUNKED(name, From x = ELEMENT(From, 0); ((To *)result)[index] = (To)(expression))
#define CLAMPED(x, least, most) (x < least ? least : x > most ? most : x)

DEFINE_MAP(widen_i8, int8_t, int32_t, x)
DEFINE_MAP(widen_u8, uint8_t, int32_t, x)
DEFINE_MAP(widen_i16, int16_t, int32_t, x)
DEFINE_MAP(widen_u16, uint16_t, int32_t, x)
DEFINE_MAP(wrap_to_8, uint32_t, uint8_t, x)
DEFINE_MAP(wrap_to_16, uint32_t, uint16_t, x)
DEFINE_MAP(clamp_to_i8, int32_t, int32_t, CLAMPED(x, INT8_MIN, INT8_MAX))
DEFINE_MAP(clamp_to_u8, int32_t, int32_t, CLAMPED(x, 0, UINT8_MAX))
DEFINE_MAP(clamp_to_i16, int32_t, int32_t, CLAMPED(x, INT16_MIN, INT16_MAX))
DEFINE_MAP(clamp_to_u16, int32_t, int32_t, CLAMPED(x, 0, UINT16_MAX))
DEFINE_MAP(round_to_odd, double, float, tnk_round_to_odd(x))
DEFINE_MAP(low_bit_of_32, uint32_t, uint8_t, x & 1)
DEFINE_MAP(low_bit_of_64, uint64_t, uint8_t, x & 1)

#define DEFINE_CAST(from, to) DEFINE_MAP(from##_to_##to, tnk_##from, tnk_##to, x)
#define DEFINE_SATURATING(from, to) DEFINE_MAP(from##_to_##to, tnk_##from, tnk_##to, tnk_##from##_to_##to(x))
#define DEFINE_IS_NONZERO(T, unused) DEFINE_MAP(is_nonzero_##T, tnk_##T, uint8_t, x != 0)
INTEGERS(DEFINE_CAST, f32)
INTEGERS(DEFINE_CAST, f64)
DEFINE_CAST(f32, f64)
DEFINE_CAST(f64, f32)
DEFINE_CAST(i32, i64)
DEFINE_CAST(u32, u64)
DEFINE_CAST(u64, u32)
DEFINE_SATURATING(f64, i32)
FLOATS(DEFINE_SATURATING, u32)
FLOATS(DEFINE_SATURATING, i64)
FLOATS(DEFINE_SATURATING, u64)
REALS(DEFINE_IS_NONZERO, )

/* The mask keeps the choice free of branches. */
#define DEFINE_SELECT(name, Word)                                                                                      \
    DEFINE_CHUNKED(name, Word mask = (Word)-ELEMENT(uint8_t, 0);                                                       \
                   ((Word *)result)[index] = (Word)((ELEMENT(Word, 1) & mask) | (ELEMENT(Word, 2) & ~mask)))
DEFINE_SELECT(select_1, uint8_t)
DEFINE_SELECT(select_2, uint16_t)
DEFINE_SELECT(select_4, uint32_t)
DEFINE_SELECT(select_8, uint64_t)

typedef struct {
    uint64_t halves[2];
} Bytes16;
DEFINE_CHUNKED(select_16, ((Bytes16 *)result)[index] = ELEMENT(Bytes16, ELEMENT(uint8_t, 0) ? 1 : 2))

#define ENTRY(T, id) [PRIM_##id][AS_##T] = id##_##T,
#define CONVERSION(from, to) [AS_##from][AS_##to] = from##_to_##to,
#define IS_NONZERO(T, unused) [AS_##T] = is_nonzero_##T,

// clang-format off
const VectorLoops ISA_NAME(vector_loops) = {
    .lanes = TNK_LANES,
    .primitives = {
#define VECTORS(id, TYPES, ...) TYPES(ENTRY, id)
#define SCALARS(...)
#include "interpret/elementwise_loops.def"
    },
    .steps = {
        [STEP_WIDEN_I8] = widen_i8,         [STEP_WIDEN_U8] = widen_u8,
        [STEP_WIDEN_I16] = widen_i16,       [STEP_WIDEN_U16] = widen_u16,
        [STEP_WRAP_TO_8] = wrap_to_8,       [STEP_WRAP_TO_16] = wrap_to_16,
        [STEP_CLAMP_TO_I8] = clamp_to_i8,   [STEP_CLAMP_TO_U8] = clamp_to_u8,
        [STEP_CLAMP_TO_I16] = clamp_to_i16, [STEP_CLAMP_TO_U16] = clamp_to_u16,
        [STEP_FROM_F16] = from_f16,         [STEP_FROM_BF16] = from_bf16,
        [STEP_TO_F16] = to_f16,             [STEP_TO_BF16] = to_bf16,
        [STEP_LOW_BIT_OF_32] = low_bit_of_32, [STEP_LOW_BIT_OF_64] = low_bit_of_64,
        [STEP_ROUND_TO_ODD] = round_to_odd,
    },
    .convert = {
        INTEGERS(CONVERSION, f32) INTEGERS(CONVERSION, f64) CONVERSION(f32, f64) CONVERSION(f64, f32)
        FLOATS(CONVERSION, i32) FLOATS(CONVERSION, u32) FLOATS(CONVERSION, i64) FLOATS(CONVERSION, u64)
        [AS_i32][AS_i64] = i32_to_i64, [AS_i32][AS_u64] = i32_to_i64,
        [AS_u32][AS_i64] = u32_to_u64, [AS_u32][AS_u64] = u32_to_u64,
        [AS_i64][AS_i32] = u64_to_u32, [AS_i64][AS_u32] = u64_to_u32,
        [AS_u64][AS_i32] = u64_to_u32, [AS_u64][AS_u32] = u64_to_u32,
    },
    .is_nonzero = {REALS(IS_NONZERO, )},
    .select = {select_1, select_2, select_4, select_8, select_16},
};
// clang-format on

// NOLINTEND(bugprone-macro-parentheses)

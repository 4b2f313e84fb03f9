/* What the math of the elementwise primitives is written with. */
#ifndef TENON_CODEGEN_MATH_FORMULA_H
#define TENON_CODEGEN_MATH_FORMULA_H

#include <math.h>

#include "codegen/math/element.h"

/* A primitive's operands, of type `dtype`. A narrower float comes as f32, and its result is rounded after. A predicate
 * gives a mask of either width. */
typedef struct {
    Prim prim;
    tn_dtype dtype;
    Inst *a, *b, *c;
} Operands;
typedef Inst *RealMath(Operands in);

/* A result that is not complex has only `re`. */
typedef struct {
    Inst *re, *im;
} Complex;
typedef struct {
    Prim prim;
    tn_dtype dtype;
    Complex a, b;
} ComplexOperands;
typedef Complex ComplexMath(ComplexOperands in);

// NOLINTBEGIN(readability-redundant-declaration): rows share functions
#define BOOL(name) RealMath integer_##name;
#define INTEGER(name) RealMath integer_##name;
#define FLOAT(name) RealMath float_##name;
#define F32(name) RealMath f32_##name;
#define F64(name) RealMath f64_##name;
#define WIDE(name) RealMath wide_##name;
#define COMPLEX(name) ComplexMath complex_##name;
#define ROUTINE(name)
#define COMPLEX_ROUTINE(name)
#define ELEMENTWISE(id, name, stablehlo, arity, classes, result, cost, math) math
#define PRIMITIVE(...)
#include "ir/primitives.def"
#undef BOOL
#undef INTEGER
#undef FLOAT
#undef F32
#undef F64
#undef WIDE
#undef COMPLEX
#undef ROUTINE
#undef COMPLEX_ROUTINE
// NOLINTEND(readability-redundant-declaration)

/* The primitive by its C routine, which takes the lanes one at a time in f64. */
RealMath float_by_routine;
ComplexMath complex_by_routine;

Inst *float_reduce_precision(tn_dtype dtype, Inst *a, Inst *exponent_bits, Inst *mantissa_bits);

/* Types */

/* An 8-bit float's bits are the low ones of i32 lanes, with zeros above. */
Inst *float8_to_f32(tn_dtype dtype, Inst *bits);
Inst *f32_to_float8(tn_dtype dtype, Inst *a);
/* Drops the low bits of a float, to nearest with ties to even. */
Inst *without_low_bits(Inst *a, int count);

/* From the way that a real element is held to the value that arithmetic takes, and back. */
Inst *element_decode(tn_dtype dtype, Inst *held);
Inst *element_encode(tn_dtype dtype, Inst *value);
/* Rounding to odd truncates and sets the last bit if anything was lost, so that a second rounding to fewer bits acts as
 * the only one. */
Inst *f64_to_odd_f32(Inst *a);
/* Between real types, as they are held. */
Inst *element_convert(tn_dtype from, tn_dtype to, Inst *a);

static inline int dtype_bits(tn_dtype dtype) { return dtypes[dtype].bits; }
static inline int lane_bits(const Inst *a) { return 8 * lane_bytes(a->type.lane); }
static inline uint64_t low_ones(int bits) { return bits ? UINT64_MAX >> (64 - bits) : 0; }
/* The low `bits` of each lane, extended by their sign or by zeros. */
Inst *integer_low_bits(Inst *a, int bits, bool is_signed);

/* Shorthand. A number stands for a constant of the other operand's type. */

static inline Inst *plus(Inst *a, double b) { return vir_add(a, vir_real(a, b)); }
static inline Inst *minus(Inst *a, double b) { return vir_sub(a, vir_real(a, b)); }
static inline Inst *taken_from(double a, Inst *b) { return vir_sub(vir_real(b, a), b); }
static inline Inst *times(Inst *a, double b) { return vir_mul(a, vir_real(a, b)); }
static inline Inst *squared(Inst *a) { return vir_mul(a, a); }
static inline Inst *add_multiple(Inst *a, double b, Inst *c) { return vir_fma(a, vir_real(a, b), c); }
static inline Inst *reciprocal_of(Inst *a) { return vir_div(vir_real(a, 1), a); }
static inline Inst *is_below(Inst *a, double b) { return vir_lt(a, vir_real(a, b)); }
static inline Inst *is_above(Inst *a, double b) { return vir_gt(a, vir_real(a, b)); }
static inline Inst *equals(Inst *a, double b) { return vir_eq(a, vir_real(a, b)); }
static inline Inst *is_nan(Inst *a) { return vir_ne(a, a); }
/* These clamps pass NaN on. */
static inline Inst *at_least(double limit, Inst *a) { return vir_larger(vir_real(a, limit), a); }
static inline Inst *at_most(double limit, Inst *a) { return vir_smaller(vir_real(a, limit), a); }
static inline Inst *replace_where(Inst *mask, double value, Inst *a) { return vir_select(mask, vir_real(a, value), a); }
static inline Inst *value_where(Inst *mask, double value, const Inst *like) {
    return vir_and(vir_real(like, value), mask);
}
static inline Inst *to_float(Inst *a, Lane lane) {
    return a->type.lane == lane ? a : vir_convert(VIR_FLOAT_TO_FLOAT, a, lane);
}

/* On the bits of an integer or a float. All but the first give integers. */
static inline Inst *keep_bits(Inst *a, uint64_t bits) { return vir_and(a, vir_bits(a, bits)); }
static inline Inst *add_bits(Inst *a, uint64_t bits) {
    Inst *integer = vir_as_integer(a);
    return vir_add(integer, vir_bits(integer, bits));
}
static inline Inst *shift_left(Inst *a, int count) { return vir_shift(VIR_SHIFT_LEFT, vir_as_integer(a), count); }
static inline Inst *shift_right(Inst *a, int count) {
    return vir_shift(VIR_SHIFT_RIGHT_UNSIGNED, vir_as_integer(a), count);
}
static inline Inst *has_sign_bit(Inst *a) {
    Inst *integer = vir_as_integer(a);
    return vir_lt(integer, vir_bits(integer, 0));
}

static inline uint64_t sign_bit(const Inst *a) { return (uint64_t)1 << (lane_bits(a) - 1); }
static inline Inst *negated(Inst *a) { return vir_xor(a, vir_bits(a, sign_bit(a))); }
static inline Inst *magnitude(Inst *a) { return keep_bits(a, ~sign_bit(a)); }
/* a, negated where b has its sign bit set. */
static inline Inst *times_sign(Inst *a, Inst *b) { return vir_xor(a, keep_bits(b, sign_bit(b))); }
static inline Inst *is_finite(Inst *a) { return is_below(magnitude(a), INFINITY); }

/* Lowest power first. */
Inst *polynomial(Inst *x, int count, const double *coefficients);
#define POLYNOMIAL(x, ...) polynomial(x, COUNT_OF(((const double[]){__VA_ARGS__})), (const double[]){__VA_ARGS__})
/* One instruction fewer, for a short polynomial that is not on the longest chain. */
Inst *horner(Inst *x, int count, const double *coefficients);
#define HORNER(x, ...) horner(x, COUNT_OF(((const double[]){__VA_ARGS__})), (const double[]){__VA_ARGS__})

/* What is built between a beginning and the end runs only if some lane of the mask is set, and only those lanes change.
 */
static inline void begin_where(Inst *mask) { vir_if(vir_any(mask), false); }
static inline void begin_rare(Inst *mask) { vir_if(vir_any(mask), true); }
static inline Inst *end_where(Inst *mask, Inst *changed, Inst *usual) {
    Inst *mended = vir_select(mask, changed, usual);
    vir_end(usual->function);
    return vir_merge(mended, usual);
}

#endif

/* What the transcendental functions share. docs/numerics.md gives their measured errors, and scripts/fit_math.py their
 * coefficients. */
#ifndef TENON_CODEGEN_MATH_TRANSCENDENTAL_H
#define TENON_CODEGEN_MATH_TRANSCENDENTAL_H

#include "codegen/math/formula.h"

/* Adding this rounds to an integer and leaves it in the low bits. */
#define F32_ROUNDER 0x1.8p23
#define F64_ROUNDER 0x1.8p52
/* The high part is short, so its product with an exponent is exact. */
#define F32_LN2_HIGH 0.693145752
#define F32_LN2_LOW 1.42860677e-6
#define F64_LN2_HIGH 0x1.62e42fefa38p-1
#define F64_LN2_LOW 0x1.ef35793c7673p-45
/* A right angle, and what it loses by rounding. */
#define F32_HALF_PI 1.57079637
#define F32_HALF_PI_LOW (-4.37113883e-8)
#define F64_HALF_PI_LOW 0x1.1a62633145c07p-54

static inline Inst *as_f32(Inst *bits) { return vir_bitcast(bits, LANE_F32); }
static inline Inst *as_f64(Inst *bits) { return vir_bitcast(bits, LANE_F64); }
/* From low bits that hold its exponent field. */
static inline Inst *f64_power_of_two(Inst *exponent) { return as_f64(shift_left(exponent, 52)); }

/* A number as a sum that is not carried out, for twice the precision. */
typedef struct {
    Inst *high, *low;
} Pair;

/* The first term is zero, or a multiple of the second's last place. */
static inline Pair exact_sum(Inst *a, Inst *b) {
    Inst *sum = vir_add(a, b);
    return (Pair){sum, vir_add(vir_sub(a, sum), b)};
}

static inline Pair exact_product(Inst *a, Inst *b) {
    Inst *product = vir_mul(a, b);
    return (Pair){product, vir_fma_exact(a, b, negated(product))};
}

/* What an f64 value is wanted for. For an f32 result 32 bits will do, and the polynomials are half as long. */
typedef enum { FOR_F32, FOR_F64 } Precision;

static inline Precision precision_of(tn_dtype dtype) { return dtypes[dtype].real == TN_F64 ? FOR_F64 : FOR_F32; }
static inline Inst *widened(Inst *a) { return to_float(a, LANE_F64); }
static inline Inst *rounded_like(Inst *a, const Inst *like) { return to_float(a, like->type.lane); }
/* The operand of another primitive's math. */
static inline Operands f64_operand(Inst *a) { return (Operands){.dtype = TN_F64, .a = a}; }

/* exponential.c */

/* x = n ln 2 + rest. The low bits of `exponent` hold n plus the bias asked for. */
typedef struct {
    Inst *n, *rest, *exponent;
} F32Exponent;

F32Exponent f32_exp_split(Inst *x, int bias);
/* exp(rest) times the power of two with that exponent field, less `one`. Nothing is lost where the two cancel. */
Inst *f32_scaled_exp(F32Exponent parts, double one);
/* The low part is far below 1, or NULL. */
Inst *f64_exp_of_pair(Pair x);
/* 2^(bias - 1023) exp(x), which must be normal, less `one`. */
Inst *f64_scaled_exp(Inst *x, int bias, double one);
/* exp(x) less `one`, for |x| up to 700. */
Inst *wide_exp_less(Precision precision, Inst *x, double one);

/* hyperbolic.c */

/* Circular or hyperbolic. */
typedef struct {
    Inst *sine, *cosine;
} SineAndCosine;

/* For |x| up to 700. */
SineAndCosine wide_sinh_and_cosh(Precision precision, Inst *x);
/* For |x| up to 2^500. */
Inst *wide_moderate_asinh(Precision precision, Inst *x);

/* trigonometry.c */

/* Of an angle that is not huge. */
SineAndCosine wide_sin_and_cos(Precision precision, Inst *x);
Inst *is_huge_angle(Inst *x);

/* inverse_trigonometry.c */

/* atan2(y, x) */
Inst *wide_angle_of(Precision precision, Inst *y, Inst *x);

/* power.c */

/* |x|^y; both are finite, and x is not zero. */
Inst *f64_positive_power(Inst *x, Inst *y);

/* logarithm.c */

Inst *f32_log_of_normal(Inst *x);
Inst *f32_is_not_positive_normal(Inst *x);

/* A positive number is 2^n times a mantissa between the roots of 1/2 and 2. */
typedef struct {
    Inst *n, *mantissa;
} F64Mantissa;

F64Mantissa f64_split_normal(Inst *x);
F64Mantissa f64_split(Inst *x);
/* Of a positive finite number, to about 64 bits. */
Pair f64_log_as_pair(Inst *x);

/* n ln 2 + rest */
typedef struct {
    Inst *n, *rest;
} Logarithm;

/* Of a positive normal number. Unless it is NULL, `excess` is x - 1 with the digits that x has lost. */
Logarithm wide_log_split(Precision precision, Inst *x, Inst *excess);
Inst *wide_log_of_normal(Precision precision, Inst *x, Inst *excess);

#endif

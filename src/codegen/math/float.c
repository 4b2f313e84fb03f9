/* The operations on floats whose results are exact or correctly rounded. */
#include "codegen/math/formula.h"

Inst *float_add(Operands in) { return vir_add(in.a, in.b); }
Inst *float_sub(Operands in) { return vir_sub(in.a, in.b); }
Inst *float_mul(Operands in) { return vir_mul(in.a, in.b); }
Inst *float_div(Operands in) { return vir_div(in.a, in.b); }
Inst *float_neg(Operands in) { return negated(in.a); }
Inst *float_abs(Operands in) { return magnitude(in.a); }
Inst *float_real(Operands in) { return in.a; }
Inst *float_imag(Operands in) { return vir_real(in.a, 0); }
Inst *float_sqrt(Operands in) { return vir_sqrt(in.a); }
Inst *float_rsqrt(Operands in) { return vir_div(vir_real(in.a, 1), vir_sqrt(in.a)); }
Inst *float_is_finite(Operands in) { return is_finite(in.a); }
Inst *float_floor(Operands in) { return vir_round(in.a, VIR_DOWN); }
Inst *float_ceil(Operands in) { return vir_round(in.a, VIR_UP); }
Inst *float_round_even(Operands in) { return vir_round(in.a, VIR_TO_EVEN); }

/* a + b, rounded to odd. What the sum lost comes from Knuth's two-sum, and is NaN if the sum is not finite. */
static Inst *odd_sum(Inst *a, Inst *b) {
    Inst *sum = vir_add(a, b), *of_b = vir_sub(sum, a);
    Inst *lost = vir_add(vir_sub(a, vir_sub(sum, of_b)), vir_sub(b, of_b)), *inexact = is_above(magnitude(lost), 0);
    Inst *truncated = vir_add(vir_as_integer(sum), vir_and(inexact, has_sign_bit(vir_xor(lost, sum))));
    return vir_bitcast(vir_or(truncated, keep_bits(inexact, 1)), sum->type.lane);
}

/* Rounding an f32 result again would round a narrower float twice. f64 holds their product. */
Inst *float_fma(Operands in) {
    if (dtypes[in.dtype].compute == in.dtype) return vir_apply(VIR_FMA_IEEE, in.a->type, 0, in.a, in.b, in.c);
    Inst *sum = odd_sum(vir_mul(to_float(in.a, LANE_F64), to_float(in.b, LANE_F64)), to_float(in.c, LANE_F64));
    return f64_to_odd_f32(sum);
}

/* Ties go away from zero. Adding exactly a half would also round up the number just below a half. */
Inst *float_round(Operands in) {
    double almost_half = in.dtype == TN_F64 ? 0x1.fffffffffffffp-2 : 0x1.fffffep-2;
    return times_sign(vir_round(plus(magnitude(in.a), almost_half), VIR_DOWN), in.a);
}

Inst *float_sign(Operands in) {
    return vir_select(is_above(magnitude(in.a), 0), times_sign(vir_real(in.a, 1), in.a), in.a);
}

/* Exact while the quotient is below the first gap between whole floats. Rounding can make it one too large. */
static Inst *short_remainder(Inst *a, Inst *b) {
    Inst *rest = vir_apply(VIR_FMA_IEEE, a->type, 0, negated(vir_round(vir_div(a, b), VIR_DOWN)), b, a);
    return vir_select(vir_lt(a, b), a, vir_add(rest, vir_and(b, is_below(rest, 0))));
}

/* Long division, a mantissa's worth of bits in each turn: b is scaled by a power of two to that far below the rest. */
static Inst *long_remainder(Inst *a, Inst *b, int mantissa_bits) {
    uint64_t fraction = low_ones(mantissa_bits), exponent = ~fraction & ~sign_bit(a);
    Inst *normal = vir_select(is_below(b, 1), times(b, 0x1p64), b);
    Inst *unit = vir_or(keep_bits(normal, fraction), vir_real(b, ldexp(1, 1 - mantissa_bits)));
    Inst *dividend = replace_where(vir_not(is_above(b, 0)), NAN, a);
    vir_loop(a->function);
    Inst *rest = vir_phi(dividend);
    vir_exit_unless(vir_any(vir_ge(rest, b)));
    vir_phi_next(rest, short_remainder(rest, vir_larger(vir_mul(keep_bits(rest, exponent), unit), b)));
    vir_end(a->function);
    return rest;
}

Inst *float_rem(Operands in) {
    int mantissa_bits = dtypes[dtypes[in.dtype].compute].mantissa_bits;
    Inst *a = magnitude(in.a), *b = magnitude(in.b), *usual = short_remainder(a, b);
    Inst *is_long = vir_not(is_below(vir_div(a, b), ldexp(1, mantissa_bits)));
    begin_rare(is_long);
    return times_sign(end_where(is_long, long_remainder(a, b, mantissa_bits), usual), in.a);
}

Inst *float_compare(Operands in) {
    switch (in.prim) {
    case PRIM_EQ: return vir_eq(in.a, in.b);
    case PRIM_NE: return vir_ne(in.a, in.b);
    case PRIM_LT: return vir_lt(in.a, in.b);
    case PRIM_LE: return vir_le(in.a, in.b);
    case PRIM_GT: return vir_gt(in.a, in.b);
    default: return vir_ge(in.a, in.b);
    }
}

/* max and min pass NaN on and put -0 below +0. All that max needs to correct depends on b alone, so a constant there
 * leaves two instructions of five. For min, the bits of both orders together are the answer. */
Inst *float_max(Operands in) {
    bool swaps = in.a->opcode == VIR_CONSTANT;
    Inst *a = swaps ? in.b : in.a, *b = swaps ? in.a : in.b;
    return vir_and(vir_or(vir_larger(b, a), is_nan(b)), vir_or(b, vir_bits(b, ~sign_bit(b))));
}

Inst *float_min(Operands in) { return vir_or(vir_smaller(in.a, in.b), vir_smaller(in.b, in.a)); }

/* The neighbour of a towards b. Magnitudes are ordered as their bits are. */
Inst *float_next_after(Operands in) {
    Inst *bits = vir_as_integer(element_encode(in.dtype, magnitude(in.a))), *one = vir_bits(bits, 1);
    Inst *shrinks = vir_xor(vir_lt(in.a, in.b), is_above(in.a, 0));
    Inst *is_zero = equals(in.a, 0), *next = vir_select(is_zero, one, vir_add(bits, vir_or(shrinks, one)));
    next = element_decode(in.dtype, vir_bitcast(next, element_lane(in.dtype)));
    next = vir_select(vir_eq(in.a, in.b), in.b, times_sign(next, vir_select(is_zero, in.b, in.a)));
    return vir_select(vir_or(is_nan(in.a), is_nan(in.b)), vir_add(in.a, in.b), next);
}

/* Rounds the mantissa to nearest even. With fewer exponent bits than the type has, what the narrower format cannot hold
 * as a normal number becomes infinite or zero. */
Inst *float_reduce_precision(tn_dtype dtype, Inst *a, Inst *exponent_bits, Inst *mantissa_bits) {
    const DtypeInfo *computed = &dtypes[dtypes[dtype].compute];
    Inst *bits = vir_as_integer(magnitude(a)), *one = vir_bits(bits, 1), *zero = vir_bits(bits, 0);
    exponent_bits = vir_resize(exponent_bits, bits->type.lane, true);
    mantissa_bits = vir_resize(mantissa_bits, bits->type.lane, true);

    Inst *dropped = vir_larger(vir_sub(vir_bits(bits, (uint64_t)computed->mantissa_bits), mantissa_bits), zero);
    Inst *low = vir_sub(vir_binary(VIR_SHIFT_LEFT, one, dropped), one);
    Inst *last = vir_and(vir_binary(VIR_SHIFT_RIGHT_UNSIGNED, bits, dropped), one);
    bits = vir_and(vir_add(bits, shift_right(vir_add(low, last), 1)), vir_not(low));

    Inst *own = vir_bits(bits, (uint64_t)dtypes[dtype].exponent_bits), *narrows = vir_lt(exponent_bits, own);
    Inst *largest = vir_sub(vir_binary(VIR_SHIFT_LEFT, one, vir_sub(vir_smaller(exponent_bits, own), one)), one);
    Inst *exponent = add_bits(shift_right(bits, computed->mantissa_bits), -low_ones(computed->exponent_bits - 1));
    Inst *result = vir_bitcast(bits, a->type.lane);
    result = replace_where(vir_and(narrows, vir_le(exponent, vir_sub(zero, largest))), 0, result);
    result = replace_where(vir_and(narrows, vir_gt(exponent, largest)), INFINITY, result);
    return vir_select(is_nan(a), a, times_sign(result, a));
}

/* Taking the terms in pairs halves the chain of dependent instructions, whose length limits the math functions more
 * than their number does. */
Inst *polynomial(Inst *x, int count, const double *coefficients) {
    Inst *first = vir_real(x, coefficients[0]);
    if (count == 1) return first;
    Inst *higher = count > 2 ? polynomial(x, count - 2, coefficients + 2) : NULL;
    Inst *pair = add_multiple(x, coefficients[1], first);
    return higher ? vir_fma(higher, squared(x), pair) : pair;
}

Inst *horner(Inst *x, int count, const double *coefficients) {
    Inst *first = vir_real(x, coefficients[0]);
    return count == 1 ? first : vir_fma(horner(x, count - 1, coefficients + 1), x, first);
}

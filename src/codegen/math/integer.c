/* Integers and bools. Each result is defined, as docs/numerics.md says. */
#include "codegen/math/formula.h"

static bool is_signed(Operands in) { return dtype_is(in.dtype, CLASS_SIGNED); }
static bool is_constant(const Inst *a) { return a->opcode == VIR_CONSTANT; }
static Inst *is_equal(Inst *a, int64_t b) { return vir_eq(a, vir_bits(a, (uint64_t)b)); }
static Inst *opposite(Inst *a) { return vir_sub(vir_bits(a, 0), a); }
static Inst *zero_unless(Inst *mask, Inst *a) { return vir_select(mask, a, vir_bits(a, 0)); }

Inst *integer_low_bits(Inst *a, int bits, bool is_signed) {
    int spare = lane_bits(a) - bits;
    return is_signed ? vir_shift(VIR_SHIFT_RIGHT, shift_left(a, spare), spare) : keep_bits(a, low_ones(bits));
}

static Inst *wrapped(Operands in, Inst *a) { return integer_low_bits(a, dtype_bits(in.dtype), is_signed(in)); }
/* The first operand, with zeros above the bits of its type. */
static Inst *own_bits(Operands in) { return is_signed(in) ? keep_bits(in.a, low_ones(dtype_bits(in.dtype))) : in.a; }

Inst *integer_add(Operands in) { return wrapped(in, vir_add(in.a, in.b)); }
Inst *integer_sub(Operands in) { return wrapped(in, vir_sub(in.a, in.b)); }
Inst *integer_mul(Operands in) { return wrapped(in, vir_mul(in.a, in.b)); }
Inst *integer_neg(Operands in) { return wrapped(in, opposite(in.a)); }
Inst *integer_abs(Operands in) { return is_signed(in) ? wrapped(in, vir_larger(in.a, opposite(in.a))) : in.a; }
Inst *integer_max(Operands in) { return vir_binary(is_signed(in) ? VIR_LARGER : VIR_LARGER_UNSIGNED, in.a, in.b); }
Inst *integer_min(Operands in) { return vir_binary(is_signed(in) ? VIR_SMALLER : VIR_SMALLER_UNSIGNED, in.a, in.b); }
Inst *integer_and(Operands in) { return vir_and(in.a, in.b); }
Inst *integer_or(Operands in) { return vir_or(in.a, in.b); }
Inst *integer_xor(Operands in) { return vir_xor(in.a, in.b); }

Inst *integer_not(Operands in) {
    return dtype_is(in.dtype, CLASS_UNSIGNED) ? vir_xor(in.a, vir_bits(in.a, low_ones(dtype_bits(in.dtype))))
                                              : vir_not(in.a);
}

Inst *integer_sign(Operands in) {
    if (!is_signed(in)) return add_bits(is_equal(in.a, 0), 1);
    return vir_sub(has_sign_bit(in.a), vir_gt(in.a, vir_bits(in.a, 0)));
}

/* A narrow unsigned integer compares as a signed one, which more instruction sets can do. */
Inst *integer_compare(Operands in) {
    if (in.prim == PRIM_EQ || in.prim == PRIM_NE) return float_compare(in);
    if (in.dtype == TN_BOOL) return float_compare((Operands){in.prim, in.dtype, in.b, in.a}); /* true is -1 */
    if (is_signed(in) || dtypes[in.dtype].bytes < 4) return float_compare(in);
    VirRelation relation = in.prim == PRIM_LT || in.prim == PRIM_GT ? VIR_LT_UNSIGNED : VIR_LE_UNSIGNED;
    bool swaps = in.prim == PRIM_GT || in.prim == PRIM_GE;
    return vir_compare(relation, swaps ? in.b : in.a, swaps ? in.a : in.b);
}

/* Shifts. A count that is negative, or the width or more, shifts every bit out. */

static Inst *shifted(Opcode opcode, Inst *a, Operands in) {
    Inst *count = keep_bits(in.b, (uint64_t)dtype_bits(in.dtype) - 1);
    return zero_unless(vir_eq(count, in.b), vir_binary(opcode, a, count));
}

Inst *integer_shift_left(Operands in) { return wrapped(in, shifted(VIR_SHIFT_LEFT, in.a, in)); }

Inst *integer_shift_right_logical(Operands in) {
    Inst *result = shifted(VIR_SHIFT_RIGHT_UNSIGNED, own_bits(in), in);
    return is_signed(in) ? wrapped(in, result) : result;
}

Inst *integer_shift_right_arithmetic(Operands in) {
    int bits = dtype_bits(in.dtype);
    Inst *count = vir_binary(VIR_SMALLER_UNSIGNED, in.b, vir_bits(in.b, (uint64_t)bits - 1));
    if (is_signed(in)) return vir_binary(VIR_SHIFT_RIGHT, in.a, count);
    return wrapped(in, vir_binary(VIR_SHIFT_RIGHT, integer_low_bits(in.a, bits, true), count));
}

/* Counting bits */

Inst *integer_popcount(Operands in) {
    Inst *a = own_bits(in);
    a = vir_sub(a, keep_bits(shift_right(a, 1), 0x5555555555555555));
    a = vir_add(keep_bits(a, 0x3333333333333333), keep_bits(shift_right(a, 2), 0x3333333333333333));
    a = keep_bits(vir_add(a, shift_right(a, 4)), 0x0f0f0f0f0f0f0f0f);
    for (int summed = 8; summed < dtype_bits(in.dtype); summed *= 2) a = vir_add(a, shift_right(a, summed));
    return keep_bits(a, 0x7f);
}

/* Of 32 bits, by their exponent as an f32. Clearing the bit below the top one keeps that from rounding up. */
static Inst *leading_zeros(Inst *a) {
    Inst *real = vir_convert(VIR_INT_TO_FLOAT, vir_and(a, vir_not(shift_right(a, 1))), LANE_F32);
    Inst *count = vir_sub(vir_bits(a, 127 + 31), shift_right(real, 23));
    return vir_smaller(vir_larger(count, vir_bits(a, 0)), vir_bits(a, 32));
}

Inst *integer_clz(Operands in) {
    int bits = dtype_bits(in.dtype);
    if (bits <= 32) return add_bits(leading_zeros(own_bits(in)), (uint64_t)bits - 32);
    Inst *high = vir_resize(shift_right(in.a, 32), LANE_I32, false), *is_short = is_equal(high, 0);
    Inst *count = leading_zeros(vir_select(is_short, vir_resize(in.a, LANE_I32, false), high));
    return vir_resize(vir_add(count, keep_bits(is_short, 32)), LANE_I64, false);
}

/* Division */

/* The high half of the unsigned product. */
static Inst *high_product(Inst *a, uint64_t factor) {
    if (a->type.lane == LANE_I32) {
        VirType type = a->type;
        bool in_pairs = type.lanes >= 4 && vir_bytes(type) <= vir_register_bytes(a->function);
        Inst *wide = in_pairs ? vir_apply(VIR_BITCAST, vir_type(LANE_I64, type.lanes / 2), 0, a, NULL, NULL)
                              : vir_resize(a, LANE_I64, false);
        Inst *even = shift_right(vir_binary(VIR_MUL_HALVES, wide, vir_bits(wide, factor)), 32);
        if (!in_pairs) return vir_resize(even, LANE_I32, false);
        Inst *odd = vir_binary(VIR_MUL_HALVES, shift_right(wide, 32), vir_bits(wide, factor));
        return vir_apply(VIR_BITCAST, type, 0, vir_or(even, keep_bits(odd, ~low_ones(32))), NULL, NULL);
    }
    Inst *low = vir_bits(a, factor & UINT32_MAX), *high = vir_bits(a, factor >> 32), *top = shift_right(a, 32);
    Inst *first = vir_add(vir_binary(VIR_MUL_HALVES, top, low), shift_right(vir_binary(VIR_MUL_HALVES, a, low), 32));
    Inst *second = vir_add(vir_binary(VIR_MUL_HALVES, a, high), keep_bits(first, UINT32_MAX));
    return vir_add(vir_add(vir_binary(VIR_MUL_HALVES, top, high), shift_right(first, 32)), shift_right(second, 32));
}

/* The low 64 bits of 2^power / divisor, rounded up. The divisor is no power of two. */
static uint64_t reciprocal(uint64_t divisor, int power) {
    uint64_t quotient = 0, rest = 1;
    while (power--) {
        bool fits = rest >= divisor - rest;
        quotient = 2 * quotient + fits;
        rest = 2 * rest - (fits ? divisor : 0);
    }
    return quotient + 1;
}

/* Granlund and Montgomery's method. Unless `a` is small, at most half its lane's range, the factor has one bit more
 * than a lane, which an addition makes up for. */
static Inst *unsigned_quotient(Inst *a, uint64_t divisor, bool is_small) {
    int bits = lane_bits(a), shift = 63 - __builtin_clzll(divisor);
    if (!(divisor & (divisor - 1))) return shift_right(a, shift);
    Inst *high = high_product(a, reciprocal(divisor, bits + shift + !is_small) & low_ones(bits));
    return shift_right(is_small ? high : vir_add(high, shift_right(vir_sub(a, high), 1)), shift);
}

static Inst *quotient_by_constant(Operands in) {
    uint64_t divisor = (uint64_t)in.b->number;
    if (!divisor) return vir_bits(in.a, UINT64_MAX);
    if (!is_signed(in)) return unsigned_quotient(in.a, divisor, dtypes[in.dtype].bytes < 4);
    bool is_negative = divisor & sign_bit(in.b);
    if (is_negative) divisor = -divisor & low_ones(lane_bits(in.b));
    Inst *sign = has_sign_bit(in.a);
    Inst *flipped = vir_xor(unsigned_quotient(vir_sub(vir_xor(in.a, sign), sign), divisor, true), sign);
    return is_negative ? vir_sub(sign, flipped) : vir_sub(flipped, sign);
}

static Inst *quotient_by_lanes(Operands in) {
    return vir_binary(is_signed(in) ? VIR_DIV : VIR_DIV_UNSIGNED, in.a, in.b);
}

/* An integer below 2^51 is added to the mantissa of an f64 that has no fraction, and comes back out the same way. */
static Inst *quotient_of_64_bits(Operands in) {
    const uint64_t rounder = 0x4338000000000000, offset = is_signed(in) ? (uint64_t)1 << 50 : 0;
    Inst *a = minus(vir_bitcast(add_bits(in.a, rounder), LANE_F64), 0x1.8p52);
    Inst *b = minus(vir_bitcast(add_bits(in.b, rounder), LANE_F64), 0x1.8p52);
    Inst *usual = add_bits(plus(vir_round(vir_div(a, b), VIR_TO_ZERO), 0x1.8p52), -rounder);
    Inst *is_long = vir_not(is_equal(shift_right(vir_or(add_bits(in.a, offset), add_bits(in.b, offset)), 51), 0));
    begin_rare(is_long);
    return end_where(is_long, quotient_by_lanes(in), usual);
}

/* No vector unit divides integers. A float with bits to spare never rounds a quotient up to a whole number. */
static Inst *plain_quotient(Operands in) {
    if (in.a->type.lanes == 1) return quotient_by_lanes(in);
    if (in.a->type.lane == LANE_I64) return quotient_of_64_bits(in);
    tn_dtype real = dtypes[in.dtype].bytes < 4 ? TN_F32 : TN_F64;
    Inst *quotient = vir_div(element_convert(in.dtype, real, in.a), element_convert(in.dtype, real, in.b));
    return vir_convert(VIR_FLOAT_TO_INT, quotient, LANE_I32);
}

/* Over zero it is all ones. A signed integer holds every quotient but those over -1, or if unsigned, over 1. */
static Inst *quotient(Operands in) {
    if (is_constant(in.b)) return quotient_by_constant(in);
    Inst *by_zero = is_equal(in.b, 0), *by_unit = is_equal(in.b, is_signed(in) ? -1 : 1);
    in.b = vir_select(vir_or(by_zero, by_unit), vir_bits(in.b, 2), in.b);
    return vir_or(vir_select(by_unit, is_signed(in) ? opposite(in.a) : in.a, plain_quotient(in)), by_zero);
}

Inst *integer_div(Operands in) { return wrapped(in, quotient(in)); }
Inst *integer_rem(Operands in) { return vir_sub(in.a, vir_mul(quotient(in), in.b)); }

/* Powers, by squaring */

static Inst *power_by_constant(Inst *base, uint64_t exponent) {
    Inst *power = vir_bits(base, 1);
    for (; exponent; exponent >>= 1, base = squared(base))
        if (exponent & 1) power = vir_mul(power, base);
    return power;
}

static Inst *power_by_loop(Inst *first_base, Inst *first_exponent) {
    Inst *one = vir_bits(first_base, 1);
    vir_loop(one->function);
    Inst *power = vir_phi(one), *base = vir_phi(first_base), *exponent = vir_phi(first_exponent);
    vir_exit_unless(vir_any(vir_not(is_equal(exponent, 0))));
    vir_phi_next(power, vir_mul(power, vir_select(is_equal(keep_bits(exponent, 1), 0), one, base)));
    vir_phi_next(base, squared(base));
    vir_phi_next(exponent, shift_right(exponent, 1));
    vir_end(one->function);
    return power;
}

/* A negative power truncates to zero, except for the bases 1 and -1. */
Inst *integer_pow(Operands in) {
    Inst *is_negative = is_signed(in) ? has_sign_bit(in.b) : vir_bits(in.b, 0);
    Inst *exponent = vir_select(is_negative, keep_bits(in.b, 1), in.b);
    Inst *power =
        is_constant(exponent) ? power_by_constant(in.a, (uint64_t)exponent->number) : power_by_loop(in.a, exponent);
    Inst *is_unit = vir_or(is_equal(in.a, 1), is_equal(in.a, -1));
    return wrapped(in, zero_unless(vir_or(vir_not(is_negative), is_unit), power));
}

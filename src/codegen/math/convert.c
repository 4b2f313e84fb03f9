/* Conversions between the real types. A float is rounded once, to nearest with ties to even. */
#include "codegen/math/formula.h"

/* 16-bit floats */

static Inst *f16_to_f32(Inst *bits) {
    if (vir_isa(bits) != ISA_BASELINE)
        return vir_convert(VIR_HALF_TO_FLOAT, vir_resize(bits, LANE_I16, false), LANE_F32);
    Inst *size = shift_left(keep_bits(bits, 0x7fff), 13);
    Inst *is_special = vir_gt(size, vir_bits(size, (31 << 23) - 1));
    Inst *normal = vir_bitcast(vir_or(add_bits(size, 112 << 23), keep_bits(is_special, 0x7f800000)), LANE_F32);
    Inst *subnormal = minus(vir_bitcast(add_bits(size, 113 << 23), LANE_F32), 0x1p-14);
    return times_sign(vir_select(vir_lt(size, vir_bits(size, 1 << 23)), subnormal, normal), shift_left(bits, 16));
}

Inst *without_low_bits(Inst *a, int count) {
    return shift_right(vir_add(add_bits(a, low_ones(count - 1)), keep_bits(shift_right(a, count), 1)), count);
}

static Inst *f32_to_f16(Inst *a) {
    if (vir_isa(a) != ISA_BASELINE) return vir_resize(vir_convert(VIR_FLOAT_TO_HALF, a, LANE_I16), LANE_I32, false);
    Inst *size = vir_smaller(magnitude(a), vir_real(a, 65536));
    Inst *normal = add_bits(without_low_bits(size, 13), -(112 << 10));
    Inst *subnormal = add_bits(plus(size, 0.5), -0x3f000000); /* the last place of 0.5 is f16's least step */
    Inst *bits = vir_or(vir_select(is_below(size, 0x1p-14), subnormal, normal), keep_bits(is_nan(a), 0x200));
    return vir_or(bits, keep_bits(shift_right(a, 16), 0x8000));
}

static Inst *bf16_to_f32(Inst *bits) { return vir_bitcast(shift_left(bits, 16), LANE_F32); }

static bool is_widened_bf16(const Inst *a) {
    const Inst *bits = a;
    while (bits->opcode == VIR_BITCAST && bits->args[0]->type.lanes == bits->type.lanes) bits = bits->args[0];
    if (bits->opcode == VIR_CONSTANT) return !(bits->number & 0xffff);
    if ((bits->opcode != VIR_SHIFT_LEFT && bits->opcode != VIR_AND) || bits->args[1]->opcode != VIR_CONSTANT)
        return false;
    return bits->opcode == VIR_AND ? !(bits->args[1]->number & 0xffff) : bits->args[1]->number == 16;
}

static Inst *f32_to_bf16(Inst *a) {
    Inst *bits = vir_as_integer(a);
    Inst *rounded = vir_add(add_bits(bits, 0x7fff), keep_bits(shift_right(bits, 16), 1));
    /* The NaN of one operation is an operand's or the default one. With no low bits, it survives the rounding. */
    bool is_arithmetic = a->opcode == VIR_ADD || a->opcode == VIR_SUB || a->opcode == VIR_MUL || a->opcode == VIR_DIV;
    if (is_arithmetic && is_widened_bf16(a->args[0]) && is_widened_bf16(a->args[1])) return shift_right(rounded, 16);
    return shift_right(vir_select(is_nan(a), vir_or(bits, vir_bits(bits, 0x400000)), rounded), 16);
}

Inst *element_decode(tn_dtype dtype, Inst *held) {
    if (!is_half_float(dtype)) return held;
    return dtype == TN_F16 ? f16_to_f32(held) : dtype == TN_BF16 ? bf16_to_f32(held) : float8_to_f32(dtype, held);
}

Inst *element_encode(tn_dtype dtype, Inst *value) {
    if (!is_half_float(dtype)) return value;
    return dtype == TN_F16 ? f32_to_f16(value) : dtype == TN_BF16 ? f32_to_bf16(value) : f32_to_float8(dtype, value);
}

/* To floats */

Inst *f64_to_odd_f32(Inst *a) {
    Inst *nearest = to_float(a, LANE_F32), *size = magnitude(to_float(nearest, LANE_F64));
    Inst *over = vir_gt(size, magnitude(a)), *inexact = vir_or(over, vir_lt(size, magnitude(a)));
    Inst *truncated = vir_add(vir_as_integer(nearest), vir_resize(over, LANE_I32, true));
    return vir_bitcast(vir_or(truncated, keep_bits(vir_resize(inexact, LANE_I32, true), 1)), LANE_F32);
}

/* A 64-bit integer, rounded to odd so that f64 holds it. */
static Inst *to_odd_53_bits(Inst *a, bool is_signed) {
    Inst *high = shift_right(add_bits(a, (uint64_t)is_signed << 52), 53);
    Inst *odd = keep_bits(vir_or(a, add_bits(keep_bits(a, 0x7ff), 0x7ff)), ~(uint64_t)0x7ff);
    return vir_select(vir_eq(high, vir_bits(a, 0)), a, odd);
}

/* Each half goes into the mantissa of a power of two, and only their sum rounds. */
static Inst *halves_to_f64(Inst *a, bool is_signed) {
    Inst *low = vir_or(keep_bits(a, UINT32_MAX), vir_bits(a, 0x4330000000000000));
    Inst *high = vir_xor(shift_right(a, 32), vir_bits(a, 0x4530000000000000 | (uint64_t)is_signed << 31));
    return vir_add(minus(vir_bitcast(high, LANE_F64), 0x1p84 + is_signed * 0x1p63 + 0x1p52),
                   vir_bitcast(low, LANE_F64));
}

/* What a signed integer cannot hold is halved first, and rounded to odd. */
static Inst *unsigned_to_float(Inst *a, Lane lane) {
    Inst *is_large = has_sign_bit(a), *half = vir_or(shift_right(a, 1), keep_bits(a, 1));
    Inst *real = vir_convert(VIR_INT_TO_FLOAT, vir_select(is_large, half, a), lane);
    return vir_select(is_large, vir_add(real, real), real);
}

static Inst *integer_to_float(tn_dtype from, Inst *a, Lane lane) {
    bool is_signed = dtype_is(from, CLASS_SIGNED), is_wide = dtypes[from].bytes == 8;
    bool has_instruction = !is_wide || a->type.lanes == 1 || vir_isa(a) == ISA_AVX512;
    if (has_instruction && (is_signed || dtypes[from].bytes < 4)) return vir_convert(VIR_INT_TO_FLOAT, a, lane);
    if (has_instruction && is_wide && lane == LANE_F32) return unsigned_to_float(a, lane);
    if (is_wide) return to_float(halves_to_f64(lane == LANE_F64 ? a : to_odd_53_bits(a, is_signed), is_signed), lane);
    if (lane == LANE_F64) return plus(vir_convert(VIR_INT_TO_FLOAT, negated(a), lane), 0x1p31);
    return add_multiple(vir_convert(VIR_INT_TO_FLOAT, shift_right(a, 16), lane), 0x1p16,
                        vir_convert(VIR_INT_TO_FLOAT, keep_bits(a, 0xffff), lane));
}

static Inst *to_narrow_float(tn_dtype from, tn_dtype to, Inst *a) {
    if (dtypes[from].bytes <= 2 || from == TN_F32) return element_encode(to, element_convert(from, TN_F32, a));
    if (a->type.lane == LANE_I64) a = to_odd_53_bits(a, dtype_is(from, CLASS_SIGNED));
    return element_encode(to, f64_to_odd_f32(element_convert(from, TN_F64, a)));
}

/* To integers: towards zero, saturating, and NaN gives 0. `bits` leaves out the sign. */

static Inst *saturated(Inst *a, Lane lane, int bits, bool is_signed) {
    int precision = a->type.lane == LANE_F32 ? 24 : 53;
    double limit = ldexp(1, bits), most = limit - ldexp(1, (int)max_of(bits - precision, 0));
    Inst *number = is_signed ? at_least(-limit, vir_and(a, vir_eq(a, a))) : vir_larger(a, vir_real(a, 0));
    Inst *integer = vir_convert(VIR_FLOAT_TO_INT, at_most(most, number), lane);
    if (bits <= precision) return integer;
    return vir_or(integer, keep_bits(vir_resize(is_above(a, most), lane, true), low_ones(bits)));
}

static Inst *float_to_integer(Inst *a, tn_dtype to) {
    int bits = dtype_bits(to), is_signed = dtype_is(to, CLASS_SIGNED);
    if (is_signed || bits < 32) return saturated(a, element_lane(to), bits - is_signed, is_signed);
    Inst *top = vir_real(a, ldexp(1, bits - 1)), *is_large = vir_ge(a, top);
    Inst *rest = saturated(vir_sub(a, vir_and(top, is_large)), element_lane(to), bits - 1, false);
    return times_sign(rest, vir_resize(is_large, element_lane(to), true));
}

static Inst *integer_to_integer(tn_dtype from, tn_dtype to, Inst *a) {
    bool from_signed = dtype_is(from, CLASS_SIGNED), to_signed = dtype_is(to, CLASS_SIGNED);
    Inst *resized = vir_resize(a, element_lane(to), from_signed);
    bool fits = dtype_bits(from) < dtype_bits(to) && (to_signed || !from_signed);
    return fits ? resized : integer_low_bits(resized, dtype_bits(to), to_signed);
}

static Inst *bool_to_number(Inst *mask, tn_dtype to) {
    const DtypeInfo *format = &dtypes[to];
    uint64_t one = dtype_is(to, CLASS_FLOAT) ? (uint64_t)format->bias << format->mantissa_bits : 1;
    Lane lane = element_lane(to);
    return vir_bitcast(keep_bits(vir_resize(mask, integer_lane(lane_bytes(lane)), true), one), lane);
}

Inst *element_convert(tn_dtype from, tn_dtype to, Inst *a) {
    if (from == to) return a;
    if (from == TN_BOOL && !(is_half_float(to) && is_tiny_type(to))) return bool_to_number(a, to);
    if (is_half_float(to)) return to_narrow_float(from, to, a);
    a = element_decode(from, a);
    if (to == TN_BOOL) return vir_resize(vir_ne(a, vir_bits(a, 0)), LANE_I32, true);
    if (dtype_is(from, CLASS_FLOAT))
        return dtype_is(to, CLASS_FLOAT) ? to_float(a, element_lane(to)) : float_to_integer(a, to);
    return dtype_is(to, CLASS_FLOAT) ? integer_to_float(from, a, element_lane(to)) : integer_to_integer(from, to, a);
}

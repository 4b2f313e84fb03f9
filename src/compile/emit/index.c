/* Indices as vector IR: their opaque terms, their values, and the addresses that they name. */
#include <stdlib.h>

#include "compile/emit/emitter.h"

static int bit_width(int64_t number) { return number ? 64 - __builtin_clzll((uint64_t)number) : 0; }

/* With a dividend of n bits and a divisor of at most 2^l, a product by ceil(2^(n + l) / divisor) has the quotient above
 * its first n + l bits (Granlund and Montgomery, 1994). */
Inst *emit_quotient(Inst *dividend, int64_t high, int64_t divisor) {
    int bits = bit_width(high), shift = bits + bit_width(divisor - 1);
    if (high < divisor) return vir_bits(dividend, 0);
    if (!(divisor & (divisor - 1))) return vir_shift(VIR_SHIFT_RIGHT_UNSIGNED, dividend, shift - bits);
    if (bits > 31) return vir_binary(VIR_DIV_UNSIGNED, dividend, vir_bits(dividend, (uint64_t)divisor));
    Inst *wide = 2 * bits < 32 ? dividend : vir_resize(dividend, LANE_I64, false);
    Inst *reciprocal = vir_bits(wide, (uint64_t)divide_up((int64_t)1 << shift, divisor));
    bool by_halves = wide->type.lanes > 1 && wide->type.lane == LANE_I64;
    Inst *product = vir_binary(by_halves ? VIR_MUL_HALVES : VIR_MUL, wide, reciprocal);
    return vir_resize(vir_shift(VIR_SHIFT_RIGHT_UNSIGNED, product, shift), dividend->type.lane, false);
}

Inst *emit_remainder(Inst *dividend, int64_t high, int64_t divisor) {
    if (high < divisor) return dividend;
    if (!(divisor & (divisor - 1))) return vir_and(dividend, vir_bits(dividend, (uint64_t)divisor - 1));
    return vir_sub(dividend, vir_mul(emit_quotient(dividend, high, divisor), vir_bits(dividend, (uint64_t)divisor)));
}

/* Vectors are cheaper with narrow lanes, and scalars with those of an address. */
static Lane lane_holding(int lanes, int64_t low, int64_t high) {
    return lanes > 1 && low >= INT32_MIN && high <= INT32_MAX ? LANE_I32 : LANE_I64;
}

static bool is_vector_term(const Emitter *emitter, const Term *term) {
    return term->atom->kind != EXPR_LOOP && is_vector(emitter, term->atom);
}

static Inst *atom_value(const Emitter *emitter, const Expr *atom) {
    return atom->kind == EXPR_LOOP ? emitter->counters[atom->number] : value_of(emitter, atom)->parts[0];
}

static Inst *add_multiple(Inst *sum, Inst *value, int64_t scale) {
    return vir_add(sum, vir_mul(value, vir_bits(value, (uint64_t)scale)));
}

/* `start` plus `unit` times the index's scalar terms, all but the innermost, which is left in the address. Those of
 * outer loops come first, so that their sum leaves the inner ones. */
static VirAddress scalar_terms(const Emitter *emitter, Inst *start, const Expr *index, int64_t unit) {
    const Nest *nest = emitter->nest;
    VirAddress sum = {start};
    for (int level = 0; level <= nest->depth; level++) {
        for (const Term *term = index->terms; term < index->terms + index->term_count; term++) {
            if (nest_level(nest, term->atom) == level && !is_vector_term(emitter, term))
                sum = vir_indexed(sum, atom_value(emitter, term->atom), term->scale * unit);
        }
    }
    int64_t stride = is_vector(emitter, index) ? index_stride(index, nest->vector_loop) : 0;
    int64_t jammed = is_jammed(emitter, index) ? index_stride(index, nest->jammed_loop) * emitter->jam : 0;
    return vir_offset(sum, (index->number + jammed + stride * emitter->copy * emitter->turn.lanes) * unit);
}

static Inst *add_vector_terms(const Emitter *emitter, Inst *sum, const Expr *index) {
    for (const Term *term = index->terms; term < index->terms + index->term_count; term++)
        if (is_vector_term(emitter, term))
            sum = add_multiple(sum, vir_resize(atom_value(emitter, term->atom), sum->type.lane, false), term->scale);
    return sum;
}

static Inst *index_value(const Emitter *emitter, const Expr *index, Lane lane) {
    Inst *first = vir_resize(vir_pointer(scalar_terms(emitter, vir_i64(emitter->function, 0), index, 1)), lane, true);
    if (!is_vector(emitter, index)) return first;
    Inst *numbers = vir_lane_numbers(emitter->function, vir_type(lane, emitter->turn.lanes));
    Inst *regular =
        add_multiple(vir_splat(first, emitter->turn.lanes), numbers, index_stride(index, emitter->nest->vector_loop));
    return add_vector_terms(emitter, regular, index);
}

static Inst *clamped(Elements value, int64_t high) {
    Inst *part = value.parts[0];
    if (dtype_is(value.dtype, CLASS_SIGNED)) part = vir_larger(part, vir_bits(part, 0));
    if (part->type.lane == LANE_I32) high = min_of(high, UINT32_MAX);
    return vir_binary(VIR_SMALLER_UNSIGNED, part, vir_bits(part, (uint64_t)high));
}

Elements emit_index_value(Emitter *emitter, const Expr *expr) {
    const Expr *operand = expr->args[0];
    int lanes = lanes_of(emitter, expr);
    Lane lane = lane_holding(lanes, operand->low, operand->high);
    Inst *term;
    if (expr->kind == EXPR_POSITION) {
        if (dtype_is(expr->dtype, CLASS_INTEGER)) lane = element_lane(expr->dtype);
        Elements position = {lane == LANE_I32 ? TN_I32 : TN_I64, {index_value(emitter, operand, lane)}};
        return position.dtype == expr->dtype ? position : element_apply(PRIM_CONVERT, expr->dtype, &position);
    }
    if (expr->kind == EXPR_CLAMP) term = clamped(emit_operand(emitter, operand, lanes), expr->number);
    else if (expr->kind == EXPR_QUOTIENT)
        term = emit_quotient(index_value(emitter, operand, lane), operand->high, expr->number);
    else term = emit_remainder(index_value(emitter, operand, lane), operand->high, expr->number);
    return (Elements){.parts = {vir_resize(term, lane_holding(lanes, 0, expr->high), false)}};
}

Access emit_access(Emitter *emitter, Inst *pointer, const Expr *index, tn_dtype dtype) {
    Access access = {scalar_terms(emitter, pointer, index, dtypes[dtype].bytes)};
    if (!is_vector(emitter, index)) return access;
    access.stride = index_stride(index, emitter->nest->vector_loop);
    if (!index_is_irregular(index, emitter->nest->vector_loop)) return access;
    int64_t span = index->high - index->low;
    VirType type = vir_type(lane_holding(emitter->turn.lanes, -span, span), emitter->turn.lanes);
    access.irregular = add_vector_terms(emitter, vir_constant(emitter->function, type, 0), index);
    access.first =
        (VirAddress){vir_pointer(vir_offset(access.first, -access.first.offset)), .offset = access.first.offset};
    return access;
}

VirAddress lane_address(const Access *access, tn_dtype dtype, int part, int lane) {
    int64_t part_offset = (int64_t)part * dtypes[dtypes[dtype].real].bytes;
    VirAddress address = vir_offset(access->first, lane * access->stride * dtypes[dtype].bytes + part_offset);
    if (access->irregular) {
        address.index = vir_resize(vir_extract(access->irregular, lane), LANE_I64, true);
        address.scale = dtypes[dtype].bytes;
    }
    return address;
}

/* Constant folding, and the identities that let callers write general formulas at no cost. None changes a bit. */
#include <string.h>

#include "codegen/ir/builder.h"

static int64_t signed_value(const Inst *constant) {
    int spare = 64 - 8 * lane_bytes(constant->type.lane);
    return (int64_t)((uint64_t)constant->number << spare) >> spare;
}

static double real_value(const Inst *constant) {
    uint32_t low = (uint32_t)constant->number;
    float single;
    double wide;
    memcpy(&single, &low, sizeof single);
    memcpy(&wide, &constant->number, sizeof wide);
    return constant->type.lane == LANE_F32 ? single : wide;
}

static bool holds(VirRelation relation, const Inst *a, const Inst *b) {
    bool is_float = lane_is_float(a->type.lane), is_unsigned = relation >= VIR_LT_UNSIGNED;
    bool equal = is_float ? real_value(a) == real_value(b) : a->number == b->number;
    bool less = is_float      ? real_value(a) < real_value(b)
                : is_unsigned ? (uint64_t)a->number < (uint64_t)b->number
                              : signed_value(a) < signed_value(b);
    if (relation == VIR_EQ || relation == VIR_NE) return equal == (relation == VIR_EQ);
    return less || (equal && (relation == VIR_LE || relation == VIR_LE_UNSIGNED));
}

static bool compute_unary(const Request *request, uint64_t *result) {
    const Inst *a = request->args[0];
    *result = request->opcode == VIR_EXTEND ? (uint64_t)signed_value(a) : (uint64_t)a->number;
    switch (request->opcode) {
    case VIR_BITCAST: return a->type.lanes == request->type.lanes;
    case VIR_EXTEND:
    case VIR_EXTEND_UNSIGNED:
    case VIR_TRUNCATE:
    case VIR_SPLAT:
    case VIR_EXTRACT:
    case VIR_HALF: return true;
    case VIR_FLOAT_TO_FLOAT:
        *result = (uint64_t)vir_real(vir_constant(a->function, request->type, 0), real_value(a))->number;
        return true;
    default: return false;
    }
}

static bool compute_binary(const Request *request, uint64_t *result) {
    const Inst *left = request->args[0], *right = request->args[1];
    uint64_t a = (uint64_t)left->number, b = (uint64_t)right->number;
    if (request->opcode == VIR_COMPARE) {
        *result = holds((VirRelation)request->number, left, right) ? UINT64_MAX : 0;
        return true;
    }
    if (request->opcode == VIR_JOIN || request->opcode == VIR_INSERT) return (*result = a) == b;
    if (lane_is_float(request->type.lane)) return false;
    switch (request->opcode) {
    case VIR_ADD: *result = a + b; break;
    case VIR_SUB: *result = a - b; break;
    case VIR_MUL: *result = a * b; break;
    case VIR_AND: *result = a & b; break;
    case VIR_OR: *result = a | b; break;
    case VIR_XOR: *result = a ^ b; break;
    case VIR_SHIFT_LEFT: *result = a << b % 64; break;
    case VIR_SHIFT_RIGHT: *result = (uint64_t)(signed_value(left) >> b % 64); break;
    case VIR_SHIFT_RIGHT_UNSIGNED: *result = a >> b % 64; break;
    case VIR_LARGER: *result = holds(VIR_LT, left, right) ? b : a; break;
    case VIR_SMALLER: *result = holds(VIR_LT, left, right) ? a : b; break;
    case VIR_LARGER_UNSIGNED: *result = a < b ? b : a; break;
    case VIR_SMALLER_UNSIGNED: *result = a < b ? a : b; break;
    default: return false;
    }
    return true;
}

/* An integer operation whose second operand is a constant. */
static Inst *with_constant(Opcode opcode, Inst *a, Inst *b) {
    uint64_t bits = (uint64_t)b->number;
    bool is_ones = bits == lane_ones(b->type.lane);
    bool chains = opcode == VIR_ADD || opcode == VIR_MUL || opcode == VIR_AND || opcode == VIR_OR || opcode == VIR_XOR;
    if (chains && a->opcode == opcode && is_constant(a->args[1]))
        return vir_binary(opcode, a->args[0], vir_binary(opcode, a->args[1], b));
    switch (opcode) {
    case VIR_SUB: return vir_add(a, vir_bits(b, -bits));
    case VIR_MUL: return !bits ? b : bits & (bits - 1) ? NULL : vir_shift(VIR_SHIFT_LEFT, a, __builtin_ctzll(bits));
    case VIR_MUL_HALVES: return (uint32_t)bits ? NULL : vir_bits(b, 0);
    case VIR_AND: return !bits ? b : is_ones ? a : NULL;
    case VIR_OR: return !bits ? a : is_ones ? b : NULL;
    case VIR_SHIFT_LEFT:
        if (a->opcode == VIR_SHIFT_RIGHT_UNSIGNED && a->args[1] == b)
            return vir_and(a->args[0], vir_bits(b, UINT64_MAX << bits % 64));
        return bits ? NULL : a;
    case VIR_ADD:
    case VIR_XOR:
    case VIR_SHIFT_RIGHT:
    case VIR_SHIFT_RIGHT_UNSIGNED: return bits ? NULL : a;
    default: return NULL;
    }
}

static bool is_negation(const Inst *value) {
    return value->opcode == VIR_XOR && is_constant(value->args[1]) && signed_value(value->args[1]) == -1;
}

static Inst *fold_select(Inst *mask, Inst *if_set, Inst *if_clear) {
    if (is_constant(mask) || if_set == if_clear) return is_constant(mask) && !mask->number ? if_clear : if_set;
    if (is_negation(mask)) return vir_select(mask->args[0], if_clear, if_set);
    /* Scalars have a conditional move, which takes its mask straight from the comparison. */
    if (mask->type.lanes == 1) return NULL;
    if (is_constant(if_clear) && !if_clear->number) return vir_and(if_set, mask);
    return is_constant(if_set) && !if_set->number ? vir_and(if_clear, vir_not(mask)) : NULL;
}

static bool is_narrowed_mask(const Inst *value) { return value->opcode == VIR_TRUNCATE && value->args[0]->is_mask; }

/* Masks of 64-bit lanes stay wide through logic, in case their user is wide too. */
static Inst *widen_logic(Opcode opcode, Inst *a, Inst *b) {
    if (!is_narrowed_mask(a) || !(is_narrowed_mask(b) || (is_constant(b) && b->is_mask))) return NULL;
    return vir_resize(vir_binary(opcode, a->args[0], vir_resize(b, a->args[0]->type.lane, true)), a->type.lane, true);
}

/* The operand of a value that only rewrites the bits above those of `lane`, or NULL. */
static Inst *same_low_bits(const Inst *value, Lane lane) {
    if (value->count != 2 || !is_constant(value->args[1])) return NULL;
    Inst *a = value->args[0], *b = value->args[1];
    if (value->opcode == VIR_AND) return (~(uint64_t)b->number & lane_ones(lane)) ? NULL : a;
    bool is_within = b->number <= 8 * (int64_t)(lane_bytes(value->type.lane) - lane_bytes(lane));
    return value->opcode == VIR_SHIFT_RIGHT && a->opcode == VIR_SHIFT_LEFT && a->args[1] == b && is_within ? a->args[0]
                                                                                                           : NULL;
}

static Inst *fold_lanes(const Request *request) {
    Inst *a = request->args[0];
    int half = a->type.lanes / 2;
    switch (request->opcode) {
    case VIR_SPLAT:
        /* A 16-bit float is broadcast from memory and then widened, which spares it a trip through other registers. */
        if (a->opcode == VIR_EXTRACT && a->args[0]->opcode == VIR_HALF_TO_FLOAT &&
            a->args[0]->args[0]->opcode == VIR_SPLAT)
            return vir_convert(VIR_HALF_TO_FLOAT, vir_splat(a->args[0]->args[0]->args[0], request->type.lanes),
                               LANE_F32);
        return a->opcode == VIR_EXTRACT && a->args[0]->is_uniform && vir_same_type(a->args[0]->type, request->type)
                   ? a->args[0]
                   : NULL;
    case VIR_EXTRACT:
        if (a->opcode == VIR_JOIN) return vir_extract(a->args[request->number >= half], (int)request->number % half);
        if (a->opcode == VIR_INSERT)
            return a->number == request->number ? a->args[1] : vir_extract(a->args[0], (int)request->number);
        return a->opcode == VIR_SPLAT ? a->args[0] : NULL;
    default:
        if (a->opcode == VIR_JOIN) return a->args[request->number];
        return a->opcode == VIR_SPLAT ? vir_splat(a->args[0], half) : NULL;
    }
}

static Inst *fold_binary(Opcode opcode, Inst *a, Inst *b) {
    Inst *simpler = is_constant(b) && !lane_is_float(b->type.lane) ? with_constant(opcode, a, b) : NULL;
    if (simpler) return simpler;
    switch (opcode) {
    case VIR_AND:
    case VIR_OR: return a == b ? a : widen_logic(opcode, a, b);
    case VIR_XOR: return widen_logic(opcode, a, b);
    case VIR_JOIN:
        return a->opcode == VIR_HALF && b->opcode == VIR_HALF && a->args[0] == b->args[0] && !a->number && b->number
                   ? a->args[0]
                   : NULL;
    default: return NULL;
    }
}

/* Four-bit codes. Whatever is computed from one and from values that all lanes share is computed for the 16 codes
 * instead, and looked up: a block of weights then pays for its scale once. */

enum { CODE_BITS = 4, CODES = 1 << CODE_BITS };

static bool is_code(const Inst *value) {
    if (value->opcode == VIR_SELECT) return is_code(value->args[1]) && is_code(value->args[2]);
    if (value->count != 2 || !is_constant(value->args[1])) return false;
    const Inst *a = value->args[0];
    if (value->opcode == VIR_AND) return (uint64_t)value->args[1]->number < CODES;
    return value->opcode == VIR_SHIFT_RIGHT_UNSIGNED && a->opcode == VIR_EXTEND_UNSIGNED &&
           8 * lane_bytes(a->args[0]->type.lane) - value->args[1]->number <= CODE_BITS;
}

/* A value with the same four low bits. */
static Inst *unmasked(Inst *code) {
    if (code->opcode == VIR_SELECT) return vir_select(code->args[0], unmasked(code->args[1]), unmasked(code->args[2]));
    return code->opcode == VIR_AND && code->args[1]->number == CODES - 1 ? code->args[0] : code;
}

static Inst *fold_lookup(const Request *request) {
    Inst *a = request->args[0], *b = request->args[1];
    Opcode opcode = request->opcode;
    if (!vir_same_type(request->type, vir_type(LANE_F32, CODES)) || vir_isa(a) != ISA_AVX512) return NULL;
    if (opcode == VIR_INT_TO_FLOAT && a->type.lane == LANE_I32 && is_code(a) && !a->is_uniform) {
        Inst *table = vir_convert(opcode, vir_lane_numbers(a->function, a->type), LANE_F32);
        return vir_binary(VIR_LOOKUP, table, unmasked(a));
    }
    if (opcode != VIR_ADD && opcode != VIR_SUB && opcode != VIR_MUL) return NULL;
    if (a->opcode == VIR_LOOKUP && b->is_uniform)
        return vir_binary(VIR_LOOKUP, vir_binary(opcode, a->args[0], b), a->args[1]);
    if (b->opcode == VIR_LOOKUP && a->is_uniform)
        return vir_binary(VIR_LOOKUP, vir_binary(opcode, a, b->args[0]), b->args[1]);
    return NULL;
}

Inst *vir_fold(const Request *request) {
    Inst *a = request->args[0], *b = request->args[1];
    Opcode opcode = request->opcode;
    uint64_t bits;
    if (opcode == VIR_SELECT) return fold_select(a, b, request->args[2]);
    if (is_constant(a) && (b ? is_constant(b) && compute_binary(request, &bits) : compute_unary(request, &bits)))
        return vir_constant(a->function, request->type, bits);
    Inst *lookup = fold_lookup(request);
    if (lookup) return lookup;
    if (b) return fold_binary(opcode, a, b);
    bool undoes = a->count && vir_same_type(a->args[0]->type, request->type);
    switch (opcode) {
    case VIR_BITCAST:
        if (vir_same_type(a->type, request->type)) return a;
        return a->opcode == VIR_BITCAST ? vir_apply(opcode, request->type, 0, a->args[0], NULL, NULL) : NULL;
    case VIR_TRUNCATE:
        if (undoes && (a->opcode == VIR_EXTEND || a->opcode == VIR_EXTEND_UNSIGNED)) return a->args[0];
        Inst *simpler = same_low_bits(a, request->type.lane);
        return simpler ? vir_convert(opcode, simpler, request->type.lane) : NULL;
    case VIR_EXTEND:
        if (!undoes || a->opcode != VIR_TRUNCATE) return NULL;
        if (is_narrowed_mask(a)) return a->args[0];
        if (a->type.lane == LANE_I32) return NULL;
        int spare = 32 - 8 * lane_bytes(a->type.lane);
        return vir_shift(VIR_SHIFT_RIGHT, vir_shift(VIR_SHIFT_LEFT, a->args[0], spare), spare);
    case VIR_EXTEND_UNSIGNED:
        return undoes && a->opcode == VIR_TRUNCATE ? vir_and(a->args[0], vir_bits(a->args[0], lane_ones(a->type.lane)))
                                                   : NULL;
    case VIR_SPLAT:
    case VIR_EXTRACT:
    case VIR_HALF: return fold_lanes(request);
    default: return NULL;
    }
}

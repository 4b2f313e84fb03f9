/* Instruction selection for arithmetic, masks and conversions in vector registers. A scalar float, or a vector of under
 * 16 bytes, has anything in the rest of its register.
 *
 * Under AVX-512 a comparison, and logic on comparisons, gives both a mask register and a vector. Each user takes the
 * one that suits it, and the other is dropped. */
#include "codegen/x86/selector.h"

/* A conversion names the registers of its wider side. */
static int add(Selector *selector, const Inst *inst, int form, int a, int b, int c, int64_t immediate) {
    int size = (int)max_of(16, max_of(vir_bytes(inst->type), vir_bytes(inst->args[0]->type)));
    MachineInst added = {(uint16_t)form, (uint8_t)size, .uses = {a, b, c}, .immediate = immediate};
    return forms[form].operands[0] == 'R' ? select_add_mask(selector, added) : select_add(selector, inst->type, added);
}

static int mask_of(const Selector *selector, const Inst *inst) { return selector->masks[inst->id]; }

/* Gives the vector for a mask register, and notes that as the instruction's. */
static int with_mask(Selector *selector, const Inst *inst, int mask) {
    selector->masks[inst->id] = mask;
    return select_add(selector, inst->type,
                      (MachineInst){(uint16_t)(X86_VPMOVM2D + is_wide(inst->type)), (uint8_t)register_size(inst->type),
                                    .uses = {mask}});
}

/* From the row for f32 or i32 vectors to the type's own. */
static int variant(VirType type) { return is_wide(type) + 2 * (type.lanes == 1); }

static int select_arithmetic(Selector *selector, const Inst *inst) {
    static const Form rows[VIR_OPCODE_COUNT][2] = {
        [VIR_ADD] = {X86_VPADDD, X86_VADDPS},      [VIR_SUB] = {X86_VPSUBD, X86_VSUBPS},
        [VIR_MUL] = {X86_VPMULLD, X86_VMULPS},     [VIR_DIV] = {[1] = X86_VDIVPS},
        [VIR_LARGER] = {X86_VPMAXSD, X86_VMAXPS},  [VIR_SMALLER] = {X86_VPMINSD, X86_VMINPS},
        [VIR_LARGER_UNSIGNED] = {X86_VPMAXUD},     [VIR_SMALLER_UNSIGNED] = {X86_VPMINUD},
        [VIR_SHIFT_LEFT] = {X86_VPSLLVD},          [VIR_SHIFT_RIGHT] = {X86_VPSRAVD},
        [VIR_SHIFT_RIGHT_UNSIGNED] = {X86_VPSRLVD}};
    const Inst *second = inst->args[1];
    int form = (int)rows[inst->opcode][lane_is_float(inst->type.lane)] + variant(inst->type);
    int a = value_of(selector, inst->args[0]);
    if (inst->opcode >= VIR_SHIFT_LEFT && second->opcode == VIR_CONSTANT)
        return add(selector, inst, form - X86_VPSLLVD + X86_VPSLLD, a, NO_VALUE, NO_VALUE, second->number);
    return add(selector, inst, form, a, value_of(selector, second), NO_VALUE, 0);
}

static bool is_negation(const Inst *value) {
    return value->opcode == VIR_XOR && value->args[1]->opcode == VIR_CONSTANT && value->args[1]->is_mask;
}

static void mark_float(Selector *selector, int value, bool is_float) {
    if (!selector->failed) selector->machine->values.at[value].is_float = is_float;
}

/* Whether the two are the parts of a rotation to the left. */
static bool rotate(const Inst *up, const Inst *down) {
    return up->opcode == VIR_SHIFT_LEFT && down->opcode == VIR_SHIFT_RIGHT_UNSIGNED && up->args[0] == down->args[0] &&
           up->args[1]->opcode == VIR_CONSTANT && down->args[1]->opcode == VIR_CONSTANT &&
           up->args[1]->number + down->args[1]->number == 8 * (int64_t)lane_bytes(up->type.lane);
}

static int select_logic(Selector *selector, const Inst *inst) {
    const Inst *left = inst->args[0], *right = inst->args[1];
    const Inst *up = rotate(left, right) ? left : rotate(right, left) ? right : NULL;
    if (up && inst->opcode != VIR_AND && has_avx512(selector))
        return add(selector, inst, X86_VPROLD + is_wide(inst->type), value_of(selector, up->args[0]), NO_VALUE,
                   NO_VALUE, up->args[1]->number);
    int form = inst->opcode == VIR_AND ? X86_VANDPS : inst->opcode == VIR_OR ? X86_VORPS : X86_VXORPS;
    if (form == X86_VANDPS && (is_negation(left) || is_negation(right))) {
        form = X86_VANDNPS;
        right = inst->args[is_negation(left)];
        left = inst->args[!is_negation(left)]->args[0];
    }
    MachineInst on_masks = {(uint16_t)(X86_KANDW + (form - X86_VANDPS) / 2), 32,
                            .uses = {mask_of(selector, left), mask_of(selector, right)}};
    if (is_negation(inst) && inst->args[1]->number)
        on_masks = (MachineInst){X86_KNOTW, 16, .uses = {mask_of(selector, left)}};
    if (on_masks.uses[0] && (on_masks.uses[1] || on_masks.form == X86_KNOTW))
        return with_mask(selector, inst, select_add_mask(selector, on_masks));
    int a = value_of(selector, left), b = value_of(selector, right);
    bool is_float = selector->machine->values.at[a].is_float || selector->machine->values.at[b].is_float;
    int result = add(selector, inst, form + !is_float, a, b, NO_VALUE, 0);
    mark_float(selector, result, is_float);
    return result;
}

/* A constant goes second, where it may stay in memory. */
static int compare(Selector *selector, const Inst *inst) {
    static const uint8_t of_floats[][2] = {{0x00, 0x00}, {0x04, 0x04}, {0x11, 0x1e}, {0x12, 0x1d}};
    static const uint8_t of_integers[][2] = {{0, 0}, {4, 4}, {1, 6}, {2, 5}, {1, 6}, {2, 5}};
    VirRelation relation = (VirRelation)inst->number;
    bool is_float = lane_is_float(inst->args[0]->type.lane), swaps = inst->args[0]->opcode == VIR_CONSTANT;
    int form = is_float                      ? (has_avx512(selector) ? X86_VCMP_MASK_PS : X86_VCMPPS)
               : !has_avx512(selector)       ? (relation == VIR_EQ ? X86_VPCMPEQD : X86_VPCMPGTD)
               : relation >= VIR_LT_UNSIGNED ? X86_VPCMPUD
                                             : X86_VPCMPD;
    swaps |= form == X86_VPCMPGTD;
    return add(selector, inst, form + is_wide(inst->type), value_of(selector, inst->args[swaps]),
               value_of(selector, inst->args[!swaps]), NO_VALUE, (is_float ? of_floats : of_integers)[relation][swaps]);
}

static int select_comparison(Selector *selector, const Inst *inst) {
    int mask = compare(selector, inst);
    if (has_avx512(selector)) return with_mask(selector, inst, mask);
    mark_float(selector, mask, lane_is_float(inst->args[0]->type.lane));
    return mask;
}

static int select_blend(Selector *selector, const Inst *inst) {
    enum { FIRST_CHOOSES = 0xca };
    const Inst *mask = inst->args[0];
    int set = value_of(selector, inst->args[1]), clear = value_of(selector, inst->args[2]);
    if (!has_avx512(selector)) return add(selector, inst, X86_VBLENDVPS, clear, set, value_of(selector, mask), 0);
    if (!mask_of(selector, mask))
        return add(selector, inst, X86_VPTERNLOGD, value_of(selector, mask), set, clear, FIRST_CHOOSES);
    return add(selector, inst, X86_VBLENDMPS + is_wide(inst->type), clear, set, mask_of(selector, mask), 0);
}

/* AVX2 gathers the kept bytes within each half of the register, and then joins the halves. */
static int select_truncation(Selector *selector, const Inst *inst) {
    int a = value_of(selector, inst->args[0]), size = register_size(inst->args[0]->type);
    Lane lane = inst->type.lane;
    if (has_avx512(selector)) return add(selector, inst, X86_VPMOVDB + (int)lane - LANE_I8, a, NO_VALUE, NO_VALUE, 0);
    if (lane != LANE_I32) {
        uint8_t picks[32];
        for (int i = 0, each = lane_bytes(lane); i < size; i++) picks[i] = (uint8_t)((i / each * 4 + i % each) % 16);
        a = select_add(selector, inst->args[0]->type,
                       (MachineInst){X86_VPSHUFB, (uint8_t)size, .uses = {a, select_constant(selector, picks, size)}});
        if (size == 16) return a;
    }
    int high = size == 16
                   ? a
                   : select_add(selector, inst->type, (MachineInst){X86_VEXTRACTF128, 32, .uses = {a}, .immediate = 1});
    uint16_t join = lane == LANE_I32 ? X86_VSHUFPS : lane == LANE_I16 ? X86_VUNPCKLPD : X86_VUNPCKLPS;
    return select_add(selector, inst->type, (MachineInst){join, 16, .uses = {a, high}, .immediate = 0x88});
}

/* A scalar form takes its other lanes from a first source. One that is ready anyway makes it wait for nothing. */
static int select_unary(Selector *selector, const Inst *inst, int form, int64_t immediate) {
    int a = value_of(selector, inst->args[0]);
    if (forms[form].operands[1] != 'v') return add(selector, inst, form, a, NO_VALUE, NO_VALUE, immediate);
    return add(selector, inst, form, is_general(inst->args[0]->type) ? select_zeros(selector) : a, a, NO_VALUE, 0);
}

int select_vector(Selector *selector, const Inst *inst) {
    enum { QUIETLY = 8 };
    VirType to = inst->type, from = inst->args[0]->type;
    int a = value_of(selector, inst->args[0]), last = value_of(selector, inst->args[inst->count - 1]);
    bool resizes = inst->opcode == VIR_EXTEND || (inst->opcode == VIR_TRUNCATE && to.lane == LANE_I32);
    if (resizes && mask_of(selector, inst->args[0])) return with_mask(selector, inst, mask_of(selector, inst->args[0]));
    switch (inst->opcode) {
    case VIR_AND:
    case VIR_OR:
    case VIR_XOR: return select_logic(selector, inst);
    case VIR_COMPARE: return select_comparison(selector, inst);
    case VIR_SELECT: return select_blend(selector, inst);
    case VIR_MUL_HALVES: return add(selector, inst, X86_VPMULUDQ, a, last, NO_VALUE, 0);
    case VIR_LOOKUP: return add(selector, inst, X86_VPERMPS, last, a, NO_VALUE, 0);
    case VIR_DOT_PAIRS:
        if (cpu_has_byte_dots())
            return add(selector, inst, X86_VPDPWSSD, last, a, value_of(selector, inst->args[1]), 0);
        a = add(selector, inst, X86_VPMADDWD, a, value_of(selector, inst->args[1]), NO_VALUE, 0);
        return add(selector, inst, X86_VPADDD, last, a, NO_VALUE, 0);
    case VIR_DOT_QUADS: return add(selector, inst, X86_VPDPBUSD, last, a, value_of(selector, inst->args[1]), 0);
    case VIR_FMA:
    case VIR_FMA_IEEE:
    case VIR_FMA_EXACT:
        return add(selector, inst, X86_VFMADD231PS + variant(to), last, a, value_of(selector, inst->args[1]), 0);
    case VIR_SQRT: return select_unary(selector, inst, X86_VSQRTPS + variant(to), 0);
    case VIR_ROUND: return select_unary(selector, inst, X86_VROUNDPS + is_wide(to), inst->number | QUIETLY);
    case VIR_EXTEND: return select_unary(selector, inst, X86_VPMOVSXBD + from.lane - LANE_I8, 0);
    case VIR_EXTEND_UNSIGNED: return select_unary(selector, inst, X86_VPMOVZXBD + from.lane - LANE_I8, 0);
    case VIR_TRUNCATE: return select_truncation(selector, inst);
    case VIR_INT_TO_FLOAT: return select_unary(selector, inst, X86_VCVTDQ2PS + variant(to) + 4 * is_wide(from), 0);
    case VIR_FLOAT_TO_INT: return select_unary(selector, inst, X86_VCVTTPS2DQ + variant(from) + 4 * is_wide(to), 0);
    case VIR_FLOAT_TO_FLOAT: return select_unary(selector, inst, X86_VCVTPS2PD + variant(from), 0);
    case VIR_HALF_TO_FLOAT: return select_unary(selector, inst, X86_VCVTPH2PS, 0);
    case VIR_FLOAT_TO_HALF: return select_unary(selector, inst, X86_VCVTPS2PH, VIR_TO_EVEN);
    default: return select_arithmetic(selector, inst);
    }
}

/* Instruction selection for moving lanes: within vectors, between them, and to and from scalars. */
#include "codegen/x86/selector.h"

static int add(Selector *selector, VirType type, int form, int size, int a, int b, int64_t immediate) {
    return select_add(selector, type,
                      (MachineInst){(uint16_t)form, (uint8_t)size, .uses = {a, b}, .immediate = immediate});
}

static int width_of(int bytes) { return __builtin_ctz((unsigned)bytes); }

static bool is_zeros(const Inst *value) { return value->opcode == VIR_CONSTANT && !value->number; }

/* A scalar in the first lane of a vector register. */
static int in_vector_register(Selector *selector, const Inst *scalar) {
    int value = value_of(selector, scalar);
    if (!is_general(scalar->type)) return value;
    return add(selector, vir_type(LANE_I32, 4), X86_VMOVD + is_wide(scalar->type), 16, value, NO_VALUE, 0);
}

static int select_extract(Selector *selector, const Inst *inst) {
    int vector = value_of(selector, inst->args[0]), lane = (int)inst->number, bytes = vir_bytes(inst->type);
    if (is_general(inst->type))
        return add(selector, inst->type, lane ? X86_VPEXTRB + width_of(bytes) : X86_VMOVD_OUT + is_wide(inst->type), 16,
                   vector, NO_VALUE, lane);
    return lane ? add(selector, inst->type, X86_VSHUFPS, 16, vector, vector, bytes == 8 ? 0xee : lane) : vector;
}

static int select_insert(Selector *selector, const Inst *inst) {
    const Inst *scalar = inst->args[1];
    int vector = value_of(selector, inst->args[0]), value = value_of(selector, scalar);
    int lane = (int)inst->number, bytes = vir_bytes(scalar->type);
    /* Loads, and moves from general registers, clear the other lanes. */
    if (!lane && is_zeros(inst->args[0]) && (is_general(scalar->type) ? bytes >= 4 : scalar->opcode == VIR_LOAD))
        return in_vector_register(selector, scalar);
    if (is_general(scalar->type))
        return add(selector, inst->type, X86_VPINSRB + width_of(bytes), 16, vector, value, lane);
    if (bytes == 4) return add(selector, inst->type, X86_VINSERTPS, 16, vector, value, lane << 4);
    return lane ? add(selector, inst->type, X86_VUNPCKLPD, 16, vector, value, 0)
                : add(selector, inst->type, X86_VSHUFPS, 16, value, vector, 0xe4);
}

static int select_half(Selector *selector, const Inst *inst) {
    int vector = value_of(selector, inst->args[0]), bytes = vir_bytes(inst->type);
    if (!inst->number) return vector;
    if (bytes < 16) return add(selector, inst->type, X86_VPSRLDQ, 16, vector, NO_VALUE, bytes);
    return add(selector, inst->type, bytes == 16 ? X86_VEXTRACTF128 : X86_VEXTRACTF64X4, 2 * bytes, vector, NO_VALUE,
               1);
}

static int select_join(Selector *selector, const Inst *inst) {
    int low = value_of(selector, inst->args[0]), bytes = vir_bytes(inst->args[0]->type);
    if (is_zeros(inst->args[1]) && bytes >= 16) return add(selector, inst->type, X86_VMOVUPS, bytes, low, NO_VALUE, 0);
    if (is_zeros(inst->args[1]) && inst->args[0]->opcode == VIR_LOAD) return low;
    return add(selector, inst->type, X86_VPUNPCKLWD + width_of(bytes / 2), register_size(inst->type), low,
               value_of(selector, inst->args[1]), 1);
}

/* A shuffle in terms of the 32-bit words of two whole registers. */
typedef struct {
    VirType type;
    int count, sources[2];
    int32_t words[VIR_MAX_LANES];
} Shuffle;

/* The immediate that picks these words from within one 16-byte block. */
static int picks(int a, int b, int c, int d) { return (a & 3) | (b & 3) << 2 | (c & 3) << 4 | (d & 3) << 6; }

/* Takes every word from one source, whichever the shuffle names. */
static int permute(Selector *selector, const Shuffle *shuffle, int source) {
    const int32_t *words = shuffle->words;
    int size = 4 * shuffle->count, value = shuffle->sources[source];
    if (size == 16)
        return add(selector, shuffle->type, X86_VSHUFPS, 16, value, value,
                   picks(words[0], words[1], words[2], words[3]));
    return add(selector, shuffle->type, X86_VPERMPS, size, select_constant(selector, words, size), value, 0);
}

/* Whether it takes the same two words from both halves of the first source, and then two from those of the second. */
static bool is_deinterleave(const Shuffle *shuffle) {
    const int32_t *words = shuffle->words;
    bool is = shuffle->count == 8;
    for (int i = 0; is && i < 8; i++) is = i & 2 ? words[i] == words[i - 2] + 4 : words[i] / 4 == i / 4 * 2;
    return is;
}

/* Whether each 16-byte block takes the same two words from that block of the first source, then two from the second. */
static bool stays_in_blocks(const Shuffle *shuffle) {
    bool stays = true;
    for (int i = 0; stays && i < shuffle->count; i++)
        stays = shuffle->words[i] == (i & 2 ? shuffle->count : 0) + (i & ~3) + (shuffle->words[i & 3] & 3);
    return stays;
}

/* Whether its low half is whole blocks of the first source, and its high half whole blocks of the second. */
static bool moves_blocks(const Shuffle *shuffle) {
    bool moves = shuffle->count > 4;
    for (int i = 0; moves && i < shuffle->count; i++)
        moves = shuffle->words[i] == (shuffle->words[i & ~3] & ~3) + (i & 3) &&
                shuffle->words[i] / shuffle->count == 2 * i / shuffle->count;
    return moves;
}

static int select_shuffle(Selector *selector, const Inst *inst) {
    int size = register_size(inst->type), each = 1 + is_wide(inst->type), lanes = inst->type.lanes, from_second = 0;
    Shuffle shuffle = {inst->type, size / 4, {value_of(selector, inst->args[0]), value_of(selector, inst->args[1])}};
    const int32_t *words = shuffle.words;
    int a = shuffle.sources[0], b = shuffle.sources[1];
    for (int i = 0; i < lanes * each; i++) {
        int lane = inst->pattern[i / each];
        shuffle.words[i] = lane / lanes * shuffle.count + lane % lanes * each + i % each;
        from_second |= lane / lanes << i;
    }
    if (!from_second) return permute(selector, &shuffle, 0);
    if (stays_in_blocks(&shuffle))
        return add(selector, inst->type, X86_VSHUFPS, size, a, b, picks(words[0], words[1], words[2], words[3]));
    if (moves_blocks(&shuffle)) {
        int first = words[0] / 4, second = words[4] / 4;
        if (!has_avx512(selector)) return add(selector, inst->type, X86_VPERM2F128, size, a, b, first | second << 4);
        return add(selector, inst->type, X86_VSHUFF32X4, size, a, b,
                   size == 64 ? picks(first, second, words[8] / 4, words[12] / 4) : first | (second & 1) << 1);
    }
    if (has_avx512(selector))
        return select_add(
            selector, inst->type,
            (MachineInst){X86_VPERMT2PS, (uint8_t)size, .uses = {a, select_constant(selector, words, size), b}});
    if (is_deinterleave(&shuffle)) {
        int pairs = add(selector, inst->type, X86_VSHUFPS, 32, a, b, picks(words[0], words[1], words[4], words[5]));
        return add(selector, inst->type, X86_VPERMPD, 32, pairs, NO_VALUE, picks(0, 2, 1, 3));
    }
    a = permute(selector, &shuffle, 0);
    return add(selector, inst->type, X86_VBLENDPS, size, a, permute(selector, &shuffle, 1), from_second);
}

int select_lanes(Selector *selector, const Inst *inst) {
    switch (inst->opcode) {
    case VIR_BITCAST: return in_vector_register(selector, inst->args[0]);
    case VIR_SPLAT:
        if (!selector->fills_lanes[inst->id] && register_size(inst->type) == 16)
            return in_vector_register(selector, inst->args[0]);
        return add(selector, inst->type, X86_VPBROADCASTB + width_of(lane_bytes(inst->type.lane)),
                   register_size(inst->type), in_vector_register(selector, inst->args[0]), NO_VALUE, 0);
    case VIR_EXTRACT: return select_extract(selector, inst);
    case VIR_INSERT: return select_insert(selector, inst);
    case VIR_HALF: return select_half(selector, inst);
    case VIR_JOIN: return select_join(selector, inst);
    default: return select_shuffle(selector, inst);
    }
}

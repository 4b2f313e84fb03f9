/* Checks a finished function: its nesting, that each operand is defined where it is used, and the types. */
#include "codegen/ir/ir.h"

typedef struct {
    const VirFunction *function;
    bool *visible; /* by position: whether it is defined on every path to the instruction in hand */
    int depth;
    struct {
        int start, exit;
    } open[VIR_MAX_DEPTH];
    int ended; /* the start of the `if` whose merges come next, or -1 */
} Verifier;

static bool is_scalar(const Inst *value, Lane lane) { return vir_same_type(value->type, vir_type(lane, 1)); }

static bool is_in_class(Lane lane, LaneClass class) {
    bool is_integer = lane == LANE_I32 || lane == LANE_I64;
    return class == LANES_ANY || (class != LANES_FLOAT && is_integer) ||
           (class != LANES_INTEGER && lane_is_float(lane));
}

static bool address_is_typed(const Inst *inst, int first) {
    return inst->count > first && is_scalar(inst->args[first], LANE_POINTER) &&
           (inst->count == first + 1 || is_scalar(inst->args[first + 1], LANE_I64));
}

static bool call_is_typed(const Inst *call) {
    bool typed = is_scalar(call->args[0], LANE_POINTER);
    for (int i = 1; typed && i < call->count; i++)
        typed = is_scalar(call->args[i], call->signature->parameters[i - 1].lane);
    return typed;
}

static bool conversion_is_typed(Opcode opcode, Lane from, Lane to) {
    switch (opcode) {
    case VIR_EXTEND:
    case VIR_EXTEND_UNSIGNED: return from < LANE_I32 ? to == LANE_I32 : from == LANE_I32 && to == LANE_I64;
    case VIR_TRUNCATE: return conversion_is_typed(VIR_EXTEND, to, from);
    case VIR_INT_TO_FLOAT: return lane_is_float(to);
    case VIR_FLOAT_TO_INT: return is_in_class(to, LANES_INTEGER);
    case VIR_FLOAT_TO_FLOAT: return lane_is_float(to) && to != from;
    case VIR_HALF_TO_FLOAT: return from == LANE_I16 && to == LANE_F32;
    default: return from == LANE_F32 && to == LANE_I16;
    }
}

static bool is_typed(const Inst *inst) {
    VirType type = inst->type, first = inst->count ? inst->args[0]->type : type;
    VirType last = inst->count ? inst->args[inst->count - 1]->type : type;
    if (!is_in_class(first.lane, opcodes[inst->opcode].first_operand)) return false;
    if ((inst->opcode == VIR_ADD || inst->opcode == VIR_COMPARE) && first.lane < LANE_I32) return false;
    if (inst->opcode >= VIR_EXTEND && inst->opcode <= VIR_FLOAT_TO_HALF)
        return first.lanes == type.lanes && conversion_is_typed(inst->opcode, first.lane, type.lane);
    switch (inst->opcode) {
    case VIR_ADD:
        if (type.lane == LANE_POINTER) return first.lane == LANE_POINTER && last.lane == LANE_I64;
        break;
    case VIR_COMPARE: return vir_same_type(first, last) && vir_same_type(type, vir_integer_type(first));
    case VIR_SELECT:
        return vir_same_type(first, vir_integer_type(type)) && vir_same_type(inst->args[1]->type, type) &&
               vir_same_type(last, type);
    case VIR_LOOKUP: return vir_same_type(first, type) && vir_same_type(last, vir_integer_type(type));
    case VIR_ANY: return is_scalar(inst, LANE_I32);
    case VIR_BITCAST: return vir_bytes(first) == vir_bytes(type) && (first.lanes == 1) == (type.lanes == 1);
    case VIR_SPLAT: return is_scalar(inst->args[0], type.lane);
    case VIR_EXTRACT: return is_scalar(inst, first.lane) && inst->number < first.lanes && vir_bytes(first) <= 16;
    case VIR_INSERT:
        return vir_same_type(first, type) && is_scalar(inst->args[1], type.lane) && inst->number < type.lanes &&
               vir_bytes(type) <= 16;
    case VIR_HALF: return vir_same_type(first, vir_type(type.lane, 2 * type.lanes));
    case VIR_JOIN: return vir_same_type(first, last) && vir_same_type(type, vir_type(first.lane, 2 * first.lanes));
    case VIR_LOAD:
    case VIR_PREFETCH:
    case VIR_LOAD_INVARIANT: return address_is_typed(inst, 0);
    case VIR_STORE: return address_is_typed(inst, 1);
    case VIR_CALL: return call_is_typed(inst);
    case VIR_RETURN: return first.lane == inst->function->signature->result.lane;
    case VIR_EXIT:
    case VIR_IF: return first.lanes == 1;
    default: break;
    }
    for (int i = 0; i < inst->count; i++)
        if (!vir_same_type(inst->args[i]->type, type)) return false;
    return true;
}

static void hide(Verifier *verifier, int from, int to) {
    for (int id = from; id < to; id++) verifier->visible[id] = false;
}

static bool end_region(Verifier *verifier, const Inst *end) {
    if (!verifier->depth) return false;
    int start = verifier->open[--verifier->depth].start, exit = verifier->open[verifier->depth].exit;
    Inst *const *insts = verifier->function->insts;
    bool is_loop = insts[start]->opcode == VIR_LOOP;
    for (int id = (is_loop ? start : end->id) + 1;
         id < verifier->function->count && insts[id]->opcode == (is_loop ? VIR_PHI : VIR_MERGE); id++)
        if (!verifier->visible[insts[id]->args[is_loop]->id]) return false;
    hide(verifier, is_loop ? exit : start, end->id);
    verifier->ended = is_loop ? -1 : start;
    return !is_loop || exit;
}

static bool is_in_place(Verifier *verifier, const Inst *inst) {
    Inst *const *insts = verifier->function->insts;
    for (int i = inst->opcode == VIR_MERGE; i < (inst->opcode == VIR_PHI ? 1 : inst->count); i++)
        if (!verifier->visible[inst->args[i]->id]) return false;
    Opcode before = inst->id ? insts[inst->id - 1]->opcode : VIR_OPCODE_COUNT;
    switch (inst->opcode) {
    case VIR_LOOP:
    case VIR_IF:
        verifier->open[verifier->depth].start = inst->id;
        verifier->open[verifier->depth++].exit = 0;
        return true;
    case VIR_EXIT:
        if (!verifier->depth || verifier->open[verifier->depth - 1].exit) return false;
        verifier->open[verifier->depth - 1].exit = inst->id;
        return insts[verifier->open[verifier->depth - 1].start]->opcode == VIR_LOOP;
    case VIR_END: return end_region(verifier, inst);
    case VIR_PHI: return before == VIR_LOOP || before == VIR_PHI;
    case VIR_MERGE: return verifier->ended >= 0 && (before == VIR_END || before == VIR_MERGE);
    default: return true;
    }
}

bool vir_verify(const VirFunction *function) {
    Verifier verifier;
    verifier.function = function;
    verifier.depth = 0;
    verifier.ended = -1;
    if (!(verifier.visible = NEW_ARRAY(bool, function->count))) return false;
    const Inst *inst = NULL;
    const char *fault = NULL;
    for (int id = 0; !fault && id < function->count; id++) {
        inst = function->insts[id];
        fault = vir_bytes(inst->type) > isa_info(function->module->isa)->vector_bytes ? "is wider than a register"
                : !is_typed(inst)                                                     ? "has the wrong types"
                : !is_in_place(&verifier, inst)                                       ? "is out of place"
                                                                                      : NULL;
        verifier.visible[id] = true;
    }
    memory_free(verifier.visible);
    if (fault)
        return fail(TN_ERROR_COMPILER, "compile: a fault in Tenon: instruction %d, %s %s, %s", inst->id,
                    vir_type_name(inst->type).text, opcodes[inst->opcode].name, fault);
    return (inst && inst->opcode == VIR_RETURN && !verifier.depth) ||
           fail(TN_ERROR_COMPILER, "compile: a fault in Tenon: a function does not end");
}

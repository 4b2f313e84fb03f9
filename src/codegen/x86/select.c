/* Instruction selection: constants, memory, control and calls. It translates each instruction on its own, even one that
 * its users then take in, and leaves combine.c to drop those. */
#include <string.h>

#include "codegen/x86/selector.h"

enum { POOL_ALIGNMENT = 64 };

static int new_value(Selector *selector, Virtual value) {
    selector->failed |= !PUSH(selector->machine->values, value);
    return selector->failed ? NO_VALUE : selector->machine->values.count - 1;
}

int select_add(Selector *selector, VirType type, MachineInst inst) {
    if (type.lanes)
        inst.result = new_value(selector, (Virtual){(uint8_t)(is_general(type) ? 8 : register_size(type)),
                                                    .is_float = lane_is_float(type.lane)});
    selector->failed |= !PUSH(selector->machine->insts, inst);
    return inst.result;
}

int select_add_mask(Selector *selector, MachineInst inst) {
    inst.result = new_value(selector, (Virtual){MASK_BYTES});
    return select_add(selector, (VirType){0}, inst);
}

int select_constant(Selector *selector, const void *bytes, int size) {
    Text *code = selector->machine->code;
    x86_align(code, (size_t)size);
    int value = new_value(selector, (Virtual){(uint8_t)size, ORIGIN_POOL, .number = (int64_t)code->length});
    text_add_bytes(code, bytes, (size_t)size);
    return value;
}

int select_zeros(Selector *selector) {
    if (selector->zeros) return selector->zeros;
    selector->zeros =
        select_constant(selector, (char[POOL_ALIGNMENT]){0}, isa_info(selector->machine->isa)->vector_bytes);
    if (selector->zeros) selector->machine->values.at[selector->zeros].origin = ORIGIN_ZEROS;
    return selector->zeros;
}

static int select_leaf(Selector *selector, const Inst *inst) {
    if (inst->opcode == VIR_STACK) return new_value(selector, (Virtual){8, ORIGIN_SCRATCH});
    if (inst->opcode == VIR_FUNCTION)
        return new_value(
            selector, (Virtual){8, ORIGIN_CODE, .number = (int64_t)selector->machine->functions[inst->number].start});
    if (is_general(inst->type)) {
        int64_t number = inst->opcode == VIR_ROUTINE ? (int64_t)(uintptr_t)inst->routine->address : inst->number;
        return new_value(selector, (Virtual){8, ORIGIN_IMMEDIATE, .number = number});
    }
    if (inst->opcode == VIR_CONSTANT && !inst->number) return select_zeros(selector);
    char bytes[POOL_ALIGNMENT];
    int size = register_size(inst->type), each = lane_bytes(inst->type.lane);
    for (int64_t lane = 0; lane < size / each; lane++)
        memcpy(bytes + lane * each, inst->opcode == VIR_CONSTANT ? &inst->number : &lane, (size_t)each);
    return select_constant(selector, bytes, size);
}

static MachineInst addressing(const Selector *selector, const Inst *inst, Form form, VirType type) {
    int first = inst->opcode == VIR_STORE;
    MachineInst access = {(uint16_t)form, (uint8_t)register_size(type), inst->scale, .offset = (int32_t)inst->number};
    access.uses[USE_BASE] = value_of(selector, inst->args[first]);
    if (inst->count > first + 1) access.uses[USE_INDEX] = value_of(selector, inst->args[first + 1]);
    return access;
}

static int select_load(Selector *selector, const Inst *inst) {
    static const Form general[] = {X86_MOVZX_BYTE, X86_MOVZX_WORD, X86_MOV, X86_MOV};
    static const Form vector[] = {X86_VPINSRB, X86_VPINSRW, X86_VLOADSS, X86_VLOADSD, X86_VMOVUPS};
    int width = __builtin_ctz((unsigned)min_of(vir_bytes(inst->type), 16));
    MachineInst load = addressing(selector, inst, (is_general(inst->type) ? general : vector)[width], inst->type);
    bool inserts = !form_is(load.form, MOVES);
    if (inserts) load.uses[0] = select_zeros(selector);
    load.uses[inserts] = ADDRESSED;
    return select_add(selector, inst->type, load);
}

static void select_store(Selector *selector, const Inst *inst) {
    static const Form general[] = {X86_STORE_BYTE, X86_STORE_WORD, X86_STORE, X86_STORE};
    static const Form vector[] = {X86_VPEXTRB, X86_VPEXTRW, X86_VSTORESS, X86_VSTORESD, X86_VSTOREUPS};
    const Inst *value = inst->args[0];
    int width = __builtin_ctz((unsigned)min_of(vir_bytes(value->type), 16)), lane = 0;
    Form form = (is_general(value->type) ? general : vector)[width];
    if (value->opcode == VIR_EXTRACT) {
        lane = (int)value->number;
        form = lane ? (Form)(X86_VPEXTRB + width) : vector[width];
        value = value->args[0];
    }
    MachineInst store = addressing(selector, inst, form, value->type);
    store.result = ADDRESSED;
    store.uses[0] = value_of(selector, value);
    store.immediate = lane;
    select_add(selector, (VirType){0}, store);
}

static int select_prefetch(Selector *selector, const Inst *inst) {
    MachineInst prefetch = addressing(selector, inst, X86_PREFETCHT1, vir_type(LANE_I32, 1));
    prefetch.result = ADDRESSED;
    select_add(selector, (VirType){0}, prefetch);
    return NO_VALUE;
}

/* A narrow integer would reach a vector through a general register, so it is loaded again if nothing has changed. */
static int select_splat(Selector *selector, const Inst *inst) {
    const Inst *load = inst->args[0];
    bool reloads = load->opcode == VIR_LOAD && vir_bytes(load->type) < 4;
    for (int id = load->id; reloads && id < inst->id; id++)
        reloads = !opcode_is(inst->function->insts[id]->opcode, VIR_EFFECT) ||
                  inst->function->insts[id]->opcode == VIR_PREFETCH;
    if (!reloads) return select_lanes(selector, inst);
    MachineInst broadcast =
        addressing(selector, load, (Form)(X86_VPBROADCASTB + vir_bytes(load->type) - 1), inst->type);
    broadcast.uses[0] = ADDRESSED;
    return select_add(selector, inst->type, broadcast);
}

static int select_pseudo(Selector *selector, const Inst *inst, int form) {
    MachineInst pseudo = {(uint16_t)form};
    if (form == PSEUDO_IF || form == PSEUDO_EXIT) {
        pseudo.immediate = select_condition(selector, inst->args[0]);
        pseudo.is_rare = inst->number;
    } else {
        /* A phi's second operand is yet to come, so its instruction stands for it. */
        for (int i = 0; i < inst->count; i++) pseudo.uses[i] = value_of(selector, inst->args[i]);
        pseudo.immediate = form == PSEUDO_PHI ? inst->args[1]->id : form == PSEUDO_PARAMETER ? inst->number : 0;
    }
    return select_add(selector, inst->type, pseudo);
}

static int select_inst(Selector *selector, const Inst *inst) {
    switch (inst->opcode) {
    case VIR_CONSTANT:
    case VIR_LANE_NUMBERS:
    case VIR_STACK:
    case VIR_FUNCTION:
    case VIR_ROUTINE: return select_leaf(selector, inst);
    case VIR_LOAD:
    case VIR_LOAD_INVARIANT: return select_load(selector, inst);
    case VIR_STORE: select_store(selector, inst); return NO_VALUE;
    case VIR_PREFETCH: return select_prefetch(selector, inst);
    case VIR_PARAMETER: return select_pseudo(selector, inst, PSEUDO_PARAMETER);
    case VIR_CALL: return select_pseudo(selector, inst, PSEUDO_CALL);
    case VIR_RETURN: return select_pseudo(selector, inst, PSEUDO_RETURN);
    case VIR_LOOP: return select_pseudo(selector, inst, PSEUDO_LOOP);
    case VIR_PHI: return select_pseudo(selector, inst, PSEUDO_PHI);
    case VIR_EXIT: return select_pseudo(selector, inst, PSEUDO_EXIT);
    case VIR_IF: return select_pseudo(selector, inst, PSEUDO_IF);
    case VIR_MERGE: return select_pseudo(selector, inst, PSEUDO_MERGE);
    case VIR_END: return select_pseudo(selector, inst, PSEUDO_END);
    case VIR_SPLAT: return select_splat(selector, inst);
    case VIR_BITCAST:
    case VIR_EXTRACT:
    case VIR_INSERT:
    case VIR_HALF:
    case VIR_JOIN:
    case VIR_SHUFFLE: return select_lanes(selector, inst);
    case VIR_FLOAT_TO_INT: return select_vector(selector, inst);
    default: return (is_general(inst->type) ? select_general : select_vector)(selector, inst);
    }
}

/* Scalar floats are computed on as short vectors, whose other lanes need not be filled. */
static void find_filled_lanes(const VirFunction *function, bool *fills_lanes) {
    for (int id = 0; id < function->count; id++)
        if (function->insts[id]->opcode == VIR_PHI) fills_lanes[function->insts[id]->args[1]->id] = true;
    for (int id = function->count - 1; id >= 0; id--) {
        const Inst *inst = function->insts[id];
        bool reads_all = vir_keeps_lanes(inst) ? fills_lanes[id] : inst->opcode != VIR_EXTRACT || inst->number;
        for (int i = 0; i < inst->count; i++) fills_lanes[inst->args[i]->id] |= reads_all;
    }
}

bool x86_select(MachineFunction *machine, const VirFunction *function) {
    Selector selector = {machine, NEW_ARRAY(int, function->count)};
    selector.failed = !selector.values || !(selector.fills_lanes = NEW_ARRAY(bool, function->count)) ||
                      !(selector.masks = NEW_ARRAY(int, function->count));
    if (!selector.failed) find_filled_lanes(function, selector.fills_lanes);
    machine->insts.count = machine->values.count = 0;
    machine->scratch_bytes = function->stack_bytes;
    new_value(&selector, (Virtual){0});
    x86_align(machine->code, POOL_ALIGNMENT);
    for (int id = 0; id < function->count && !selector.failed; id++)
        selector.values[id] = select_inst(&selector, function->insts[id]);
    for (MachineInst *phi = machine->insts.at;
         !selector.failed && phi && phi < machine->insts.at + machine->insts.count; phi++)
        if (phi->form == PSEUDO_PHI) phi->uses[1] = selector.values[phi->immediate];
    memory_free(selector.masks);
    memory_free(selector.fills_lanes);
    memory_free(selector.values);
    return !selector.failed;
}

/* The vector IR as text, for people. Constants appear where they are used. */
#include <inttypes.h>
#include <string.h>

#include "codegen/ir/ir.h"

Phrase vir_type_name(VirType type) {
    static const char *const names[] = {"void", "i8", "i16", "i32", "i64", "f32", "f64", "pointer"};
    return type.lanes > 1 ? phrase_of("%sx%d", names[type.lane], type.lanes) : phrase_of("%s", names[type.lane]);
}

static void print_value(Text *text, const Inst *value) {
    union {
        int64_t bits;
        float single;
        double wide;
    } constant = {value->number};
    Lane lane = value->type.lane;
    if (value->opcode != VIR_CONSTANT) text_printf(text, "%%%d", value->id);
    else if (lane == LANE_F32) text_printf(text, "%.9g", constant.single);
    else if (lane == LANE_F64) text_printf(text, "%.17g", constant.wide);
    else text_printf(text, "%" PRId64, lane == LANE_I32 ? (int32_t)constant.bits : constant.bits);
}

static void print_address(Text *text, const Inst *inst, int first) {
    text_printf(text, " [%%%d", inst->args[first]->id);
    if (inst->count > first + 1) text_printf(text, " + %%%d * %d", inst->args[first + 1]->id, inst->scale);
    if (inst->number) text_printf(text, " + %" PRId64, inst->number);
    text_add(text, "]");
}

static void print_attribute(Text *text, const Inst *inst) {
    static const char *const relations[] = {"eq", "ne", "lt", "le", "lt_unsigned", "le_unsigned"};
    static const char *const roundings[] = {"to_even", "down", "up", "to_zero"};
    switch (inst->opcode) {
    case VIR_PARAMETER:
    case VIR_FUNCTION:
    case VIR_EXTRACT:
    case VIR_INSERT:
    case VIR_HALF: text_printf(text, ".%" PRId64, inst->number); break;
    case VIR_ROUTINE: text_printf(text, ".%s", inst->routine->name); break;
    case VIR_COMPARE: text_printf(text, ".%s", relations[inst->number]); break;
    case VIR_ROUND: text_printf(text, ".%s", roundings[inst->number]); break;
    case VIR_EXIT: text_add(text, " unless"); break;
    case VIR_IF: text_add(text, inst->number ? ".rare" : ""); break;
    case VIR_SHUFFLE:
        for (int lane = 0; lane < inst->type.lanes; lane++) text_printf(text, ".%d", inst->pattern[lane]);
        break;
    default: break;
    }
}

static void print_inst(Text *text, const Inst *inst) {
    if (inst->type.lanes) text_printf(text, "%%%d: %s = ", inst->id, vir_type_name(inst->type).text);
    text_add(text, opcodes[inst->opcode].name);
    print_attribute(text, inst);
    bool is_load = inst->opcode == VIR_PREFETCH || inst->opcode == VIR_LOAD || inst->opcode == VIR_LOAD_INVARIANT;
    int values = is_load ? 0 : inst->opcode == VIR_STORE ? 1 : inst->count;
    for (int i = 0; i < values; i++) {
        text_add(text, i ? ", " : " ");
        print_value(text, inst->args[i]);
    }
    if (values < inst->count) print_address(text, inst, values);
    text_add(text, "\n");
}

void vir_print(Text *text, const VirModule *module) {
    for (int number = 0; number < module->functions.count; number++) {
        const VirFunction *function = module->functions.at[number];
        text_printf(text, "%sfunction.%d %s\n", number ? "\n" : "", number, function->name);
        for (int id = 0, depth = 1; id < function->count; id++) {
            const Inst *inst = function->insts[id];
            if (inst->opcode == VIR_CONSTANT) continue;
            depth -= inst->opcode == VIR_END;
            text_printf(text, "%*s", 2 * depth, "");
            print_inst(text, inst);
            depth += inst->opcode == VIR_LOOP || inst->opcode == VIR_IF;
        }
    }
}

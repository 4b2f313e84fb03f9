/* Prints each instruction as one C statement. kernels/math/prelude.h has the types and the macros. Loops and branches
 * are jumps, which leave every value in scope for the rest of the function. */
#include "codegen/c/print.h"

#include <inttypes.h>
#include <string.h>

/* In a template, $0 to $2 are the operands and $v the result, and
 *   $T $S $U  the result's type: as it is held, signed, and as unsigned integers; $N is the first without its prefix
 *   $t $s     the first operand's type: as it is held, and signed
 *   $B $b     the bytes that hold the result, and the first operand's own
 *   $n $l     the instruction's number and lanes; $k a constant's bits, $c a shift's count and $r a relation
 *   $x $f     the suffixes of x86 and of C for the result's lanes; $i an x86 instruction, and $R a rounding
 *   $p        an item for each lane that holds the result: see print_lanes */
typedef struct {
    const char *scalar, *vector; /* the second is NULL if it is the same */
} Template;

#define CONVERSION(macro, to, from) "($T)" macro "(" to ", $i, $l, (" from ")$0, $p)"
#define PICK(type, relation)                                                                                           \
    {                                                                                                                  \
        "(" type ")$0 " relation " (" type ")$1 ? $0 : $1",                                                            \
            "TNK_PICK_$x($T, \"$i\", (" type ")$0 " relation " (" type ")$1, $0, $1)"                                  \
    }

static const Template templates[VIR_OPCODE_COUNT] = {
    [VIR_CONSTANT] = {"$k", "($T)(($U){0} + $k)"},
    [VIR_LANE_NUMBERS] = {"0", "{$p}"},
    [VIR_PARAMETER] = {"($T)p$n"},
    [VIR_STACK] = {"($T)stack"},
    [VIR_ADD] = {"($T)($0 + $1)", "$0 + $1"},
    [VIR_SUB] = {"$0 - $1"},
    [VIR_MUL] = {"$0 * $1"},
    [VIR_MUL_HALVES] = {"($0 & UINT32_MAX) * ($1 & UINT32_MAX)", "TNK_MUL_HALVES($T, $0, $1)"},
    [VIR_DIV] = {"($T)(($S)$0 / ($S)$1)", "$0 / $1"},
    [VIR_DIV_UNSIGNED] = {"$0 / $1"},
    [VIR_SQRT] = {"__builtin_sqrt$f($0)", "TNK_SQRT($T, $x, $0)"},
    [VIR_FMA] = {"tnk_fma_$N($0, $1, $2)"},
    [VIR_FMA_IEEE] = {"tnk_fma_ieee_$N($0, $1, $2)"},
    [VIR_FMA_EXACT] = {"tnk_fma_exact_$N($0, $1, $2)"},
    [VIR_DOT_PAIRS] = {"$2 + TNK_X86_BINARY($T, \"pmaddwd\", $0, $1)"},
    [VIR_DOT_QUADS] = {"$2; __asm__(\"vpdpbusd %2, %1, %0\" : \"+v\"($v) : \"v\"($0), \"v\"($1))"},
    [VIR_ROUND] = {"__builtin_$R$f($0)", "TNK_ROUND($T, $x, $0, $R)"},
    [VIR_LARGER] = PICK("$S", ">"),
    [VIR_SMALLER] = PICK("$S", "<"),
    [VIR_LARGER_UNSIGNED] = PICK("$T", ">"),
    [VIR_SMALLER_UNSIGNED] = PICK("$T", "<"),
    [VIR_AND] = {"$0 & $1"},
    [VIR_OR] = {"$0 | $1"},
    [VIR_XOR] = {"$0 ^ $1"},
    [VIR_SHIFT_LEFT] = {"$0 << $c"},
    [VIR_SHIFT_RIGHT] = {"($T)(($S)$0 >> $c)"},
    [VIR_SHIFT_RIGHT_UNSIGNED] = {"$0 >> $c"},
    [VIR_COMPARE] = {"-($T)($r)", "($T)($r)"},
    [VIR_SELECT] = {"$0 ? $1 : $2", "TNK_SELECT_$B($T, $0, $1, $2)"},
    [VIR_ANY] = {"$0 ? UINT32_MAX : 0", "-($T)TNK_ANY_$b($0)"},
    [VIR_BITCAST] = {"TNK_BITCAST($T, $t, $0)", "($T)$0"},
    [VIR_EXTEND] = {"($T)($s)$0", CONVERSION("TNK_EXTEND", "$S", "$s")},
    [VIR_EXTEND_UNSIGNED] = {"$0", CONVERSION("TNK_EXTEND", "$T", "$t")},
    [VIR_TRUNCATE] = {"($T)$0", CONVERSION("TNK_TRUNCATE", "$T", "$t")},
    [VIR_INT_TO_FLOAT] = {"($T)($s)$0", CONVERSION("TNK_CONVERT", "$T", "$s")},
    [VIR_FLOAT_TO_INT] = {"($T)($S)$0", CONVERSION("TNK_CONVERT", "$S", "$t")},
    [VIR_FLOAT_TO_FLOAT] = {"($T)$0", CONVERSION("TNK_CONVERT", "$T", "$t")},
    [VIR_HALF_TO_FLOAT] = {"TNK_X86($T, \"cvtph2ps\", $0)"},
    [VIR_FLOAT_TO_HALF] = {"TNK_X86_WITH($T, \"cvtps2ph\", \"0\", $0)"},
    [VIR_SPLAT] = {"{$p}"},
    [VIR_EXTRACT] = {"$0[$n]"},
    [VIR_INSERT] = {"$0; $v[$n] = $1"},
    [VIR_HALF] = {"TNK_HALF($T, $n, $0, $p)"},
    [VIR_JOIN] = {"TNK_JOIN($T, $B, $0, $1, $p)"},
    [VIR_LOOKUP] = {"TNK_X86_BINARY($T, \"permps\", $1, $0)"},
    [VIR_SHUFFLE] = {"TNK_SHUFFLE($U, $0, $1, $p)"},
    [VIR_PHI] = {"$0"},
};

static int held_bytes(VirType type) { return (int)max_of(vir_bytes(type), 16); }
static int held_lanes(VirType type) { return held_bytes(type) / lane_bytes(type.lane); }

static const char *template_of(const Inst *inst) {
    VirType type = inst->type, first = inst->count ? inst->args[0]->type : type;
    if (type.lanes == 1 && first.lanes == 1) {
        if (inst->opcode == VIR_CONSTANT && lane_is_float(type.lane)) return "TNK_BITCAST($T, $U, $k)";
        if (inst->opcode == VIR_BITCAST && (type.lane == LANE_POINTER || first.lane == LANE_POINTER)) return "($T)$0";
        return templates[inst->opcode].scalar;
    }
    if (inst->opcode == VIR_INT_TO_FLOAT || inst->opcode == VIR_FLOAT_TO_INT) {
        if (vir_bytes(type) == vir_bytes(first)) return "($T)__builtin_convertvector(($s)$0, $S)";
        if (type.lane == LANE_I64 || first.lane == LANE_I64) return CONVERSION("TNK_CONVERT_I64", "$S", "$s");
    }
    if (inst->opcode == VIR_HALF && vir_bytes(first) <= 16) return inst->number ? "($T)TNK_HIGH_OF_$b($0)" : "$0";
    if (inst->opcode == VIR_JOIN && vir_bytes(type) <= 16) return "($T)TNK_ZIP_$b($0, $1)";
    return templates[inst->opcode].vector ? templates[inst->opcode].vector : templates[inst->opcode].scalar;
}

static Phrase type_name(VirType type, bool is_signed) {
    if (type.lane == LANE_POINTER) return phrase_of("pointer");
    const char *kind = lane_is_float(type.lane) ? "f" : is_signed ? "i" : "u";
    int bits = 8 * lane_bytes(type.lane);
    return type.lanes > 1 ? phrase_of("%s%dx%d", kind, bits, held_lanes(type)) : phrase_of("%s%d", kind, bits);
}

static void print_type(Text *text, VirType type, bool is_signed) {
    text_printf(text, "tnk_%s", type_name(type, is_signed).text);
}

static const char *const x86_suffixes[] = {"", "b", "w", "d", "q", "ps", "pd", "q"};

static void print_x86_name(Text *text, const Inst *inst) {
    static const char *const converted[] = {[LANE_I32] = "dq", [LANE_I64] = "qq", [LANE_F32] = "ps", [LANE_F64] = "pd"};
    Lane from = inst->args[0]->type.lane, to = inst->type.lane;
    const char *first = x86_suffixes[from], *second = x86_suffixes[to];
    switch (inst->opcode) {
    case VIR_LARGER: text_printf(text, lane_is_float(to) ? "max%s" : "pmaxs%s", second); break;
    case VIR_SMALLER: text_printf(text, lane_is_float(to) ? "min%s" : "pmins%s", second); break;
    case VIR_LARGER_UNSIGNED: text_printf(text, "pmaxu%s", second); break;
    case VIR_SMALLER_UNSIGNED: text_printf(text, "pminu%s", second); break;
    case VIR_EXTEND: text_printf(text, "pmovsx%s%s", first, second); break;
    case VIR_EXTEND_UNSIGNED: text_printf(text, "pmovzx%s%s", first, second); break;
    case VIR_TRUNCATE: text_printf(text, "pmov%s%s", first, second); break;
    default: text_printf(text, "cvt%s%s2%s", lane_is_float(to) ? "" : "t", converted[from], converted[to]);
    }
}

/* A splat's operand; else the lane that it comes from, of the operands laid end to end. */
static void print_lanes(Text *text, const Inst *inst) {
    int lanes = inst->type.lanes, second = inst->count ? held_lanes(inst->args[0]->type) : 0;
    for (int lane = 0; lane < held_lanes(inst->type); lane++) {
        int source = lane < lanes ? lane : second;
        if (inst->opcode == VIR_HALF) source += (int)inst->number * lanes;
        if (inst->opcode == VIR_SHUFFLE) {
            source = inst->pattern[lane & (lanes - 1)];
            if (source >= lanes) source += second - lanes;
        }
        text_add(text, lane ? ", " : "");
        if (inst->opcode == VIR_SPLAT) text_printf(text, "v%d", inst->args[0]->id);
        else text_printf(text, "%d", source);
    }
}

/* SSE2 shifts all lanes by one count, and a C compiler must see that it is one. */
static void print_count(Text *text, const Inst *shift) {
    const Inst *count = shift->args[1];
    if (count->opcode == VIR_CONSTANT) text_printf(text, "%d", (int)count->number);
    else text_printf(text, "(tnk_%s)v%d", type_name(count->type, shift->opcode == VIR_SHIFT_RIGHT).text, count->id);
}

static void print_relation(Text *text, const Inst *inst) {
    static const char *const symbols[] = {"==", "!=", "<", "<=", "<", "<="};
    Phrase type = type_name(inst->args[0]->type, inst->number < VIR_LT_UNSIGNED);
    text_printf(text, "(tnk_%s)v%d %s (tnk_%s)v%d", type.text, inst->args[0]->id, symbols[inst->number], type.text,
                inst->args[1]->id);
}

static void print_field(Text *text, const Inst *inst, char letter) {
    static const char *const roundings[] = {"rint", "floor", "ceil", "trunc"};
    switch (letter) {
    case 'v': text_printf(text, "v%d", inst->id); break;
    case 'T':
    case 'S': print_type(text, inst->type, letter == 'S'); break;
    case 'U': print_type(text, vir_integer_type(inst->type), false); break;
    case 'N': text_add(text, type_name(inst->type, false).text); break;
    case 't':
    case 's': print_type(text, inst->args[0]->type, letter == 's'); break;
    case 'B': text_printf(text, "%d", held_bytes(inst->type)); break;
    case 'b': text_printf(text, "%d", vir_bytes(inst->args[0]->type)); break;
    case 'n': text_printf(text, "%" PRId64, inst->number); break;
    case 'l': text_printf(text, "%d", inst->type.lanes); break;
    case 'k': text_printf(text, "%#" PRIx64 "u", (uint64_t)inst->number); break;
    case 'c': print_count(text, inst); break;
    case 'r': print_relation(text, inst); break;
    case 'x': text_add(text, x86_suffixes[inst->type.lane]); break;
    case 'f': text_add(text, inst->type.lane == LANE_F32 ? "f" : ""); break;
    case 'i': print_x86_name(text, inst); break;
    case 'R': text_add(text, roundings[inst->number]); break;
    case 'p': print_lanes(text, inst); break;
    default: text_printf(text, "v%d", inst->args[letter - '0']->id);
    }
}

static void print_template(Text *text, const Inst *inst, const char *template) {
    for (const char *field; (field = strchr(template, '$')); template = field + 2) {
        text_add_bytes(text, template, (size_t)(field - template));
        print_field(text, inst, field[1]);
    }
    text_add(text, template);
}

/* Memory and calls */

/* A short vector moves as one integer, which is the first lane of this type. */
static VirType word_vector(VirType type) { return vir_type(integer_lane(vir_bytes(type)), 2); }
static bool is_short(VirType type) { return type.lanes > 1 && vir_bytes(type) < 16; }

static void print_cell(Text *text, const Inst *inst, int first, VirType type) {
    if (is_short(type)) type = vir_type(word_vector(type).lane, 1);
    text_printf(text, "*(tnk_%s_cell *)(v%d", type_name(type, false).text, inst->args[first]->id);
    if (inst->count > first + 1) text_printf(text, " + (tnk_pointer)v%d * %d", inst->args[first + 1]->id, inst->scale);
    if (inst->number && type.lane == LANE_POINTER)
        text_printf(text, " + %" PRId64 " * sizeof(void *)", inst->number / VIR_POINTER_BYTES);
    else if (inst->number) text_printf(text, " + %" PRId64, inst->number);
    text_add(text, ")");
}

static void print_load(Text *text, const Inst *inst) {
    if (is_short(inst->type))
        text_printf(text, "(tnk_%s)(tnk_%s){", type_name(inst->type, false).text,
                    type_name(word_vector(inst->type), false).text);
    print_cell(text, inst, 0, inst->type);
    if (is_short(inst->type)) text_add(text, "}");
}

static void print_store(Text *text, const Inst *inst) {
    const Inst *value = inst->args[0];
    print_cell(text, inst, 1, value->type);
    if (!is_short(value->type)) text_printf(text, " = v%d", value->id);
    else text_printf(text, " = ((tnk_%s)v%d)[0]", type_name(word_vector(value->type), false).text, value->id);
}

static const char *result_type(const VirSignature *signature) {
    return signature->result.lane == LANE_NONE ? "void" : signature->result.c_type;
}

static void print_parameters(Text *text, const VirSignature *signature) {
    text_add(text, signature->count ? "(" : "(void");
    for (int i = 0; i < signature->count; i++)
        text_printf(text, "%s%s p%d", i ? ", " : "", signature->parameters[i].c_type, i);
    text_add(text, ")");
}

static bool is_named(const Inst *address) { return address->opcode == VIR_FUNCTION || address->opcode == VIR_ROUTINE; }

static void print_name(Text *text, const Inst *address, const char *prefix) {
    if (address->opcode == VIR_ROUTINE) text_add(text, address->routine->name);
    else text_printf(text, "%s%" PRId64, prefix, address->number);
}

static void print_call(Text *text, const Inst *call, const char *prefix) {
    const VirSignature *signature = call->signature;
    if (call->type.lanes) print_template(text, call, "($T)");
    if (is_named(call->args[0])) {
        print_name(text, call->args[0], prefix);
    } else {
        text_printf(text, "((%s (*)", result_type(signature));
        print_parameters(text, signature);
        text_printf(text, ")v%d)", call->args[0]->id);
    }
    text_add(text, "(");
    for (int i = 0; i < signature->count; i++)
        text_printf(text, "%s(%s)v%d", i ? ", " : "", signature->parameters[i].c_type, call->args[1 + i]->id);
    text_add(text, ")");
}

/* Control. A label has the number of its loop or branch. */

static void print_for_each(Text *text, Inst *const *insts, Opcode opcode, const char *template) {
    for (; (*insts)->opcode == opcode; insts++) print_template(text, *insts, template);
}

static void print_end(Text *text, const Inst *start, const Inst *end) {
    Inst *const *phis = end->function->insts + start->id + 1, *const *merges = end->function->insts + end->id + 1;
    if (start->opcode == VIR_LOOP) {
        print_for_each(text, phis, VIR_PHI, "$T next_$v = $1; ");
        print_for_each(text, phis, VIR_PHI, "$v = next_$v; ");
        text_printf(text, "goto loop%d; ", start->id);
    } else {
        print_for_each(text, merges, VIR_MERGE, "$T $v = $0; ");
        text_printf(text, "goto end%d; else%d: ", start->id, start->id);
        print_for_each(text, merges, VIR_MERGE, "$v = $1; ");
    }
    text_printf(text, "end%d:", start->id);
}

/* `start` is that of the innermost loop or branch. */
static void print_statement(Text *text, const Inst *inst, const Inst *start, const char *prefix) {
    if (inst->type.lanes) print_template(text, inst, "$T $v = ");
    switch (inst->opcode) {
    case VIR_FUNCTION:
        text_add(text, "(tnk_pointer)");
        print_name(text, inst, prefix);
        break;
    case VIR_LOAD:
    case VIR_LOAD_INVARIANT: print_load(text, inst); break;
    case VIR_STORE: print_store(text, inst); break;
    case VIR_PREFETCH:
        text_add(text, "__builtin_prefetch(&");
        print_cell(text, inst, 0, vir_type(LANE_I8, 1));
        text_add(text, ", 0, 2)");
        break;
    case VIR_CALL: print_call(text, inst, prefix); break;
    case VIR_RETURN:
        text_add(text, "return");
        if (inst->count) text_printf(text, " (%s)v%d", result_type(inst->function->signature), inst->args[0]->id);
        break;
    case VIR_EXIT: text_printf(text, "if (!v%d) goto end%d", inst->args[0]->id, start->id); break;
    case VIR_IF:
        text_printf(text, inst->number ? "if (__builtin_expect(!v%d, 1))" : "if (!v%d)", inst->args[0]->id);
        text_printf(text, " goto else%d", inst->id);
        break;
    case VIR_END: print_end(text, start, inst); break;
    default: print_template(text, inst, template_of(inst));
    }
    text_add(text, ";\n");
}

static void print_head(Text *text, const VirModule *module, int number, const char *prefix) {
    const VirSignature *signature = module->functions.at[number]->signature;
    text_printf(text, "TNK_LINKAGE __attribute__((noinline)) %s %s%d", result_type(signature), prefix, number);
    print_parameters(text, signature);
}

void c_print_declaration(Text *text, const VirModule *module, int number, const char *prefix) {
    print_head(text, module, number, prefix);
    text_add(text, ";\n");
}

void c_print_function(Text *text, const VirModule *module, int number, const char *prefix) {
    const VirFunction *function = module->functions.at[number];
    print_head(text, module, number, prefix);
    text_add(text, " {\n");
    if (function->stack_bytes)
        text_printf(text, "  double stack[%" PRId64 "] __attribute__((aligned(16)));\n", function->stack_bytes / 8);
    const Inst *open[VIR_MAX_DEPTH + 1] = {function->insts[0]};
    for (int id = 0, depth = 0; id < function->count; id++) {
        const Inst *inst = function->insts[id];
        bool is_loop_head = inst->opcode == VIR_LOOP || inst->opcode == VIR_PHI;
        int indent = 2 * (int)min_of(depth + (inst->opcode != VIR_END), 16);
        if (inst->opcode != VIR_LOOP && inst->opcode != VIR_MERGE && inst->opcode != VIR_ROUTINE) {
            text_printf(text, "%*s", indent, "");
            print_statement(text, inst, open[depth], prefix);
        }
        if (inst->opcode == VIR_LOOP || inst->opcode == VIR_IF) open[++depth] = inst;
        depth -= inst->opcode == VIR_END;
        if (is_loop_head && function->insts[id + 1]->opcode != VIR_PHI)
            text_printf(text, "%*sloop%d:;\n", 2 * (int)min_of(depth, 16), "", open[depth]->id);
    }
    text_add(text, "}\n\n");
}

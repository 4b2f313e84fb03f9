/* A program that the build runs: it writes the loops of elementwise_loops.h for one instruction set, as C. */
#include <stdio.h>
#include <string.h>

#include "codegen/c/print.h"
#include "codegen/math/element.h"
#include "interpret/elementwise_loops.h"

typedef struct {
    Prim prim;
    tn_dtype result;
    int count;
    tn_dtype operands[LOOP_MAX_OPERANDS];
} Operation;

typedef struct {
    VirModule module;
    Text loops; /* the initialisers of that member of ElementwiseLoops */
} Generator;

/* The types of a primitive on `dtype`. It has no result if it does not take that. */
static Operation operation_of(Prim prim, tn_dtype dtype) {
    if (prim == PRIM_SELECT) return (Operation){prim, dtype, 3, {TN_BOOL, dtype, dtype}};
    if (prim == PRIM_REDUCE_PRECISION && dtype_is(dtype, CLASS_FLOAT))
        return (Operation){prim, dtype, 3, {dtype, TN_I32, TN_I32}};
    if (!dtype_is(dtype, prims[prim].operand_classes)) return (Operation){prim};
    return (Operation){prim, prim_result_dtype(prim, dtype), prims[prim].arity, {dtype, dtype, dtype}};
}

/* Moves need no room to compute in, so they take narrow elements several to a lane. */
static bool is_packed(const Operation *operation) {
    bool is_copy = operation->prim == PRIM_CONVERT && operation->result == operation->operands[0];
    return (is_copy || operation->prim == PRIM_SELECT) && dtypes[operation->result].bytes < 4;
}

static void build_packed(const Operation *operation, VirAddress result, const VirAddress *operands) {
    int bytes = dtypes[operation->result].bytes;
    VirType words = vir_type(LANE_I32, vir_register_bytes(result.base->function) / 4);
    Inst *value = vir_load(operands[operation->count - 1], words, words.lanes);
    if (operation->prim == PRIM_SELECT) {
        Inst *flags = vir_load(operands[0], vir_type(integer_lane(4 / bytes), words.lanes), words.lanes);
        flags = vir_resize(flags, LANE_I32, false);
        if (bytes == 2) flags = vir_and(vir_or(flags, vir_shift(VIR_SHIFT_LEFT, flags, 8)), vir_bits(flags, 0x10001));
        Inst *mask = vir_sub(vir_shift(VIR_SHIFT_LEFT, flags, 8 * bytes), flags);
        value = vir_xor(value, vir_and(mask, vir_xor(value, vir_load(operands[1], words, words.lanes))));
    }
    vir_store(result, value, words.lanes);
}

static void build_plain(const Operation *operation, int lanes, VirAddress result, const VirAddress *operands) {
    Elements elements[LOOP_MAX_OPERANDS];
    for (int i = 0; i < operation->count; i++)
        elements[i] = element_load(operands[i], operation->operands[i], lanes, lanes);
    element_store(result, element_apply(operation->prim, operation->result, elements), lanes);
}

static void build_turn(const Operation *operation, int lanes, int vectors, Inst *result, Inst *const *operands) {
    for (int64_t first = 0; first < (int64_t)vectors * lanes; first += lanes) {
        VirAddress to = {result, .offset = first * dtypes[operation->result].bytes}, from[LOOP_MAX_OPERANDS];
        for (int i = 0; i < operation->count; i++)
            from[i] = (VirAddress){operands[i], .offset = first * dtypes[operation->operands[i]].bytes};
        if (is_packed(operation)) build_packed(operation, to, from);
        else build_plain(operation, lanes, to, from);
    }
}

static int build_loop(VirModule *module, const Operation *operation, int lanes, int vectors) {
    static const VirSignature signature = {{LANE_NONE, "void"},
                                           4,
                                           {{LANE_POINTER, "void *"},
                                            {LANE_POINTER, "const void *const *"},
                                            {LANE_POINTER, "const int64_t *"},
                                            {LANE_I64, "int64_t"}}};
    VirFunction *function = vir_start(module, &signature);
    if (!function) return -1;
    Inst *operands[LOOP_MAX_OPERANDS] = {NULL}, *steps[LOOP_MAX_OPERANDS];
    for (int i = 0; i < operation->count; i++) {
        operands[i] = vir_load_pointer(vir_parameter(function, 1), i);
        steps[i] =
            vir_load((VirAddress){vir_parameter(function, 2), .offset = 8 * (int64_t)i}, vir_type(LANE_I64, 1), 1);
    }
    Inst *result_step = vir_i64(function, (int64_t)vectors * lanes * dtypes[operation->result].bytes);
    Inst *end = vir_add(vir_parameter(function, 0), vir_mul(vir_parameter(function, 3), result_step));

    vir_loop(function);
    Inst *result = vir_phi(vir_parameter(function, 0));
    for (int i = 0; i < operation->count; i++) operands[i] = vir_phi(operands[i]);
    build_turn(operation, lanes, vectors, result, operands);
    for (int i = 0; i < operation->count; i++) vir_phi_next(operands[i], vir_add(operands[i], steps[i]));
    vir_phi_next(result, vir_add(result, result_step));
    vir_exit_unless(vir_ne(vir_add(result, result_step), end));
    vir_end(function);
    vir_return(function, NULL);
    return vir_finish(function);
}

/* A routine is called for each element in any case, but 16-bit floats gain by converting as vectors. The baseline has
 * no vector instructions that multiply 64-bit integers, convert them or round their quotients. */
static bool is_better_scalar(const Operation *operation, Isa isa) {
    Prim prim = operation->prim;
    tn_dtype from = operation->operands[0], to = operation->result;
    if (element_goes_lane_by_lane(prim, from)) return dtypes[from].bytes >= 4;
    bool converts = prim == PRIM_CONVERT && dtypes[to].compute == to && dtype_is(to, CLASS_INEXACT);
    bool multiplies = prim == PRIM_POW || prim == PRIM_DIV || prim == PRIM_REM;
    return isa == ISA_BASELINE && element_lane(from) == LANE_I64 && (multiplies || converts);
}

/* As many as fill a register with the narrowest type. */
static int lanes_of(const Operation *operation, Isa isa) {
    tn_dtype from = operation->operands[0], to = operation->result;
    if (is_packed(operation)) return isa_info(isa)->vector_bytes / dtypes[to].bytes;
    if (is_better_scalar(operation, isa)) return 1;
    if (element_computes_in_f64(operation->prim, from)) return isa_info(isa)->vector_bytes / 8;
    /* The baseline's conversions lengthen the chain of dependent instructions, so two chains go side by side. */
    if (isa == ISA_BASELINE && is_half_float(from) && from == to) return 2 * isa_info(isa)->vector_bytes / 4;
    return isa_info(isa)->vector_bytes / (int)min_of(lane_bytes(element_lane(from)), lane_bytes(element_lane(to)));
}

/* Of a loop that takes one vector in each turn, or -1. */
static int instruction_count(Isa isa, const Operation *operation, int lanes) {
    VirModule trial = {isa};
    int count = build_loop(&trial, operation, lanes, 1) < 0 ? -1 : trial.functions.at[0]->count;
    vir_module_free(&trial);
    return count;
}

/* The many 8-bit floats and 4-bit integers go through the types that they compute in, to keep the library small. They
 * have loops to get there and back, and to move. */
static bool is_way_through(const Operation *operation) {
    tn_dtype from = operation->operands[0], to = operation->result;
    return is_packed(operation) ||
           (operation->prim == PRIM_CONVERT && (dtypes[from].compute == to || dtypes[to].compute == from));
}

/* Whether going through would give another result. */
static bool needs_own_loop(const Operation *operation) {
    static const bool depends_on_width[PRIM_COUNT] = {[PRIM_CLZ] = true,
                                                      [PRIM_POPCOUNT] = true,
                                                      [PRIM_SHIFT_RIGHT_ARITHMETIC] = true,
                                                      [PRIM_SHIFT_RIGHT_LOGICAL] = true,
                                                      [PRIM_NEXT_AFTER] = true,
                                                      [PRIM_REDUCE_PRECISION] = true,
                                                      [PRIM_FMA] = true};
    tn_dtype from = operation->operands[0];
    if (operation->prim != PRIM_CONVERT) return depends_on_width[operation->prim];
    return dtype_is(from, CLASS_REAL) && dtypes[from].compute == from;
}

/* Beside a long formula, converting a block of 16-bit floats first costs little. So it does on the baseline, where each
 * conversion is a formula itself. */
static bool is_better_widened(const Operation *operation, Isa isa) {
    enum { LONG_COST = 12 };
    Prim prim = operation->prim;
    return is_half_float(operation->operands[0]) && !needs_own_loop(operation) &&
           (element_computes_in_f64(prim, operation->operands[0]) ||
            (isa == ISA_BASELINE && prim_cost(prim) >= LONG_COST));
}

static bool add_loop(Generator *generator, Operation operation, tn_dtype column) {
    enum { LIGHT_INSTRUCTIONS = 36, LONG_INSTRUCTIONS = 200 };
    VirModule *module = &generator->module;
    if (!operation.result || is_better_widened(&operation, module->isa)) return true;
    bool is_seldom_used = (is_tiny_type(column) || is_tiny_type(operation.result)) && !is_way_through(&operation);
    if (is_seldom_used && !needs_own_loop(&operation)) return true;
    int lanes = is_seldom_used && module->isa == ISA_BASELINE ? 1 : lanes_of(&operation, module->isa);
    if (lanes == 1 && module->isa != ISA_BASELINE) return true;
    int count = instruction_count(module->isa, &operation, lanes);
    if (count < 0) return false;
    /* AVX2's loop gives the same bits, and keeps the library small. */
    if (module->isa == ISA_AVX512 && (is_seldom_used || count > LONG_INSTRUCTIONS)) return true;
    bool is_heavy = element_goes_lane_by_lane(operation.prim, column) || count > LIGHT_INSTRUCTIONS;
    /* A light loop would spend much of its time on counting. */
    int64_t bytes = lanes * max_of(dtypes[column].bytes, dtypes[operation.result].bytes);
    int vectors = !is_heavy && !is_seldom_used && 2 * bytes <= LOOP_MAX_BYTES ? 2 : 1;
    int number = build_loop(module, &operation, lanes, vectors);
    if (number < 0) return false;
    text_printf(&generator->loops, "  [%d][%d] = {%d, %d, %d}, /* loop%d: %s of %s gives %s */\n",
                loop_row(operation.prim, operation.result), column, number + 1, __builtin_ctz(vectors * lanes),
                is_heavy, number, prims[operation.prim].name, dtypes[column].name, dtypes[operation.result].name);
    return true;
}

static bool check_rows(void) {
    for (tn_dtype dtype = TN_BOOL; (int)dtype < DTYPE_COUNT; dtype++) {
        if (!element_can_apply(PRIM_CONVERT, dtype))
            return fail_argument("the type %s has no conversions in float_codecs", dtypes[dtype].name);
        for (Prim prim = 0; prim < PRIM_COUNT; prim++)
            if (operation_of(prim, dtype).result && !element_can_apply(prim, dtype))
                return fail_argument("the row of %s names no math for %s", prims[prim].name, dtypes[dtype].name);
    }
    return true;
}

static bool add_loops(Generator *generator) {
    for (tn_dtype dtype = TN_BOOL; (int)dtype < DTYPE_COUNT; dtype++) {
        for (Prim prim = 0; prim < PRIM_COUNT; prim++)
            if (!add_loop(generator, operation_of(prim, dtype), dtype)) return false;
        for (tn_dtype to = TN_BOOL; (int)to < DTYPE_COUNT; to++)
            if (!add_loop(generator, (Operation){PRIM_CONVERT, to, 1, {dtype}}, dtype)) return false;
    }
    return text_ok(&generator->loops);
}

static bool write_source(const Generator *generator, const char *path) {
    const VirModule *module = &generator->module;
    Text text = {0};
    c_print_prelude(&text, module, 1);
    text_add(&text, "\n#include \"interpret/elementwise_loops.h\"\n\n#define TNK_LINKAGE static\n\n");
    for (int number = 0; number < module->functions.count; number++) c_print_function(&text, module, number, "loop");
    text_add(&text, "static LoopFunction *const functions[] = {\n");
    for (int number = 0; number < module->functions.count; number++) text_printf(&text, "  loop%d,\n", number);
    text_printf(&text, "};\n\nconst ElementwiseLoops elementwise_loops_%s = {functions, {\n%s}};\n",
                isa_info(module->isa)->name, text_string(&generator->loops));
    FILE *file = text_ok(&text) ? fopen(path, "w") : NULL;
    bool written = file && fwrite(text.bytes, 1, text.length, file) == text.length;
    if (file && fclose(file) != 0) written = false;
    text_free(&text);
    return written || fail_argument("cannot write %s", path);
}

static bool find_isa(const char *name, Isa *isa) {
    for (*isa = ISA_BASELINE; *isa <= ISA_AVX512; (*isa)++)
        if (strcmp(name, isa_info(*isa)->name) == 0) return true;
    return fail_argument("%s is not an instruction set", name);
}

int main(int argc, char **argv) {
    Generator generator = {0};
    bool done = argc == 3 ? find_isa(argv[1], &generator.module.isa) && check_rows() && add_loops(&generator) &&
                                write_source(&generator, argv[2])
                          : fail_argument("takes an instruction set and the file to write");
    if (!done) fprintf(stderr, "%s: %s\n", argv[0], failure_last()->message);
    vir_module_free(&generator.module);
    text_free(&generator.loops);
    return !done;
}

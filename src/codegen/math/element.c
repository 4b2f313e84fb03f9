/* Finds a primitive's math by its row. */
#include "codegen/math/formula.h"
#include "kernels/math/complex_routines.h"
#include "kernels/math/real_routines.h"

typedef struct {
    int cost;
    bool is_wide;
    RealMath *boolean, *integer, *f32, *f64;
    ComplexMath *by_parts;
    VirRoutine routine, complex_routine;
} Math;

static const Math maths[PRIM_COUNT] = {
#define BOOL(name) .boolean = integer_##name,
#define INTEGER(name) .integer = integer_##name,
#define FLOAT(name) .f32 = float_##name, .f64 = float_##name,
#define F32(name) .f32 = f32_##name,
#define F64(name) .f64 = f64_##name,
#define WIDE(name) .f32 = wide_##name, .f64 = wide_##name, .is_wide = true,
#define COMPLEX(name) .by_parts = complex_##name,
#define ROUTINE(name) .routine = {"tnk_real_" #name, (void (*)(void))tnk_real_##name},
#define COMPLEX_ROUTINE(name) .complex_routine = {"tnk_complex_" #name, (void (*)(void))tnk_complex_##name},
#define ELEMENTWISE(id, name, stablehlo, arity, classes, result, price, math) [PRIM_##id] = {.cost = (price), math},
#define PRIMITIVE(...)
#include "ir/primitives.def"
};

int prim_cost(Prim prim) { return maths[prim].cost ? maths[prim].cost : 1; }

static RealMath *real_math(Prim prim, tn_dtype dtype) {
    const Math *math = &maths[prim];
    if (dtype_is(dtype, CLASS_BITS)) return dtype == TN_BOOL ? math->boolean : math->integer;
    RealMath *as_vectors = dtype == TN_F64 ? math->f64 : math->f32;
    return as_vectors || !math->routine.name ? as_vectors : float_by_routine;
}

static bool has_row(Prim prim) { return prims[prim].arity && prim != PRIM_COMPLEX; }

bool element_can_apply(Prim prim, tn_dtype dtype) {
    if (!has_row(prim)) return true;
    return dtype_is(dtype, CLASS_COMPLEX) ? maths[prim].by_parts || maths[prim].complex_routine.name
                                          : real_math(prim, dtype) != NULL;
}

bool element_goes_lane_by_lane(Prim prim, tn_dtype from) {
    if (dtype_is(from, CLASS_COMPLEX)) return !maths[prim].by_parts && maths[prim].complex_routine.name;
    return real_math(prim, from) == float_by_routine;
}

bool element_computes_in_f64(Prim prim, tn_dtype from) {
    return dtype_is(from, CLASS_COMPLEX) ? maths[prim].complex_routine.name != NULL : maths[prim].is_wide;
}

int element_cost(Prim prim, tn_dtype from) {
    if (!element_computes_in_f64(prim, from)) return prim_cost(prim);
    return prim_cost(prim) * (dtype_is(from, CLASS_COMPLEX) ? 4 : 1) * (dtypes[from].real == TN_F64 ? 1 : 2);
}

/* Each of the `count` values is one row of the scratch, and the first `result_count` rows come back in their place. */
static void call_routine(const VirRoutine *routine, Inst **values, int count, int result_count) {
    static const VirSignature signature = {{LANE_NONE, "void"}, 2, {{LANE_POINTER, "double *"}, {LANE_I64, "int64_t"}}};
    VirFunction *function = values[0]->function;
    VirType type = values[0]->type;
    bool is_uniform = true;
    for (int i = 0; i < count; i++) is_uniform &= values[i]->is_uniform;
    int lanes = is_uniform ? 1 : type.lanes;
    int64_t row_bytes = lanes * (int64_t)sizeof(double);
    VirAddress rows = {vir_stack(function, count * row_bytes)};
    for (int i = 0; i < count; i++) {
        Inst *row = is_uniform ? vir_extract(values[i], 0) : values[i];
        vir_store(vir_offset(rows, i * row_bytes), to_float(row, LANE_F64), lanes);
    }
    vir_call(vir_routine_address(function, routine), &signature, (Inst *[]){rows.base, vir_i64(function, lanes)});
    for (int i = 0; i < result_count; i++) {
        Inst *row = to_float(vir_load(vir_offset(rows, i * row_bytes), vir_type(LANE_F64, lanes), lanes), type.lane);
        values[i] = is_uniform ? vir_splat(row, type.lanes) : row;
    }
}

Inst *float_by_routine(Operands in) {
    Inst *values[] = {in.a, in.b};
    call_routine(&maths[in.prim].routine, values, in.b ? 2 : 1, 1);
    return values[0];
}

Complex complex_by_routine(ComplexOperands in) {
    Inst *values[] = {in.a.re, in.a.im, in.b.re, in.b.im};
    call_routine(&maths[in.prim].complex_routine, values, in.b.re ? 4 : 2, 2);
    return (Complex){values[0], values[1]};
}

static Elements computed(Prim prim, tn_dtype dtype, const Elements *operands) {
    Elements a = operands[0], b = prims[prim].arity > 1 ? operands[1] : (Elements){0};
    Complex result = {NULL};
    if (dtype_is(a.dtype, CLASS_COMPLEX)) {
        ComplexMath *math = maths[prim].by_parts ? maths[prim].by_parts : complex_by_routine;
        result = math((ComplexOperands){prim, a.dtype, {a.parts[0], a.parts[1]}, {b.parts[0], b.parts[1]}});
    } else {
        Operands in = {prim, a.dtype, element_decode(a.dtype, a.parts[0])};
        if (b.parts[0]) in.b = element_decode(b.dtype, b.parts[0]);
        if (prims[prim].arity > 2) in.c = element_decode(a.dtype, operands[2].parts[0]);
        result.re = element_encode(dtype, real_math(prim, a.dtype)(in));
    }
    if (dtype == TN_BOOL) result.re = vir_resize(result.re, LANE_I32, true);
    return (Elements){dtype, {result.re, result.im}};
}

static Inst *result_part(Prim prim, tn_dtype dtype, const Elements *operands, int part) {
    tn_dtype from = operands[0].dtype;
    Inst *a = operands[0].parts[part];
    switch (prim) {
    case PRIM_SELECT: return vir_select(operands[0].parts[0], operands[1].parts[part], operands[2].parts[part]);
    case PRIM_COMPLEX: return operands[part].parts[0];
    case PRIM_BITCAST:
        return element_from_stored(dtype, vir_bitcast(element_to_stored(from, a), element_stored_lane(dtype)));
    case PRIM_REDUCE_PRECISION:
        a = float_reduce_precision(from, element_decode(from, a), operands[1].parts[0], operands[2].parts[0]);
        return element_encode(dtype, a);
    default:
        if (part < element_part_count(from)) return element_convert(dtypes[from].real, dtypes[dtype].real, a);
        a = operands[0].parts[0];
        return vir_constant(a->function, vir_type(element_lane(dtype), a->type.lanes), 0);
    }
}

Elements element_apply(Prim prim, tn_dtype dtype, const Elements *operands) {
    if (has_row(prim)) return computed(prim, dtype, operands);
    Elements result = {dtype};
    for (int part = 0; part < element_part_count(dtype); part++)
        result.parts[part] = result_part(prim, dtype, operands, part);
    return result;
}

static Inst *real_apply(Prim prim, tn_dtype dtype, Inst *a, Inst *b) {
    return real_math(prim, dtype)((Operands){prim, dtype, a, b});
}

Elements element_fma(Elements a, Elements b, Elements c) {
    if (!dtype_is(c.dtype, CLASS_INEXACT)) {
        Inst *product = real_apply(PRIM_MUL, c.dtype, a.parts[0], b.parts[0]);
        return (Elements){c.dtype, {real_apply(PRIM_ADD, c.dtype, c.parts[0], product)}};
    }
    for (int part = 0; part < element_part_count(c.dtype); part++)
        c.parts[part] = vir_fma(a.parts[0], b.parts[part], c.parts[part]);
    if (element_part_count(c.dtype) == 1) return c;
    c.parts[0] = vir_fma(real_apply(PRIM_NEG, dtypes[c.dtype].real, a.parts[1], NULL), b.parts[1], c.parts[0]);
    c.parts[1] = vir_fma(a.parts[1], b.parts[0], c.parts[1]);
    return c;
}

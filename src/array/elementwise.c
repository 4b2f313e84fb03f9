/* The public function of each elementwise primitive, and the elementwise functions that are formulas of those. */
#include <math.h>
#include <tenon/elementwise.h>
#include <tenon/tensor.h>

#include "array/apply.h"

/* These primitives take floats only, but their public functions take integers as they are. */
static bool has_plain_answer_for_integers(Prim prim) {
    return prim == PRIM_FLOOR || prim == PRIM_CEIL || prim == PRIM_ROUND || prim == PRIM_ROUND_EVEN ||
           prim == PRIM_REAL || prim == PRIM_IMAG || prim == PRIM_IS_FINITE;
}

static tn_value extend_to_all_types(const tn_value *x, const void *data) {
    const Op *op = data;
    tn_dtype dtype = tn_dtype_of(x[0]);
    if (op->prim == PRIM_IS_FINITE && dtype_is(dtype, CLASS_COMPLEX))
        return tn_and(tn_is_finite(tn_real(x[0])), tn_is_finite(tn_imag(x[0])));
    if (!dtype_is(dtype, CLASS_BITS)) return bind_op(op, 1, x);
    if (op->prim == PRIM_IS_FINITE) return tn_eq(x[0], x[0]);
    return op->prim == PRIM_IMAG ? tn_xor(x[0], x[0]) : x[0];
}

static tn_value apply_unary(const Elementwise *function, tn_value x) {
    if (!has_plain_answer_for_integers(function->op->prim)) return elementwise_apply(function, &x);
    int classes = function->op->prim == PRIM_IS_FINITE ? CLASS_ANY : function->classes | CLASS_BITS;
    return elementwise_apply(&(Elementwise){function->name, 1, classes, NULL, extend_to_all_types, function->op}, &x);
}

#define DEPENDS_ON_WIDTH(prim)                                                                                         \
    ((prim) == PRIM_CLZ || (prim) == PRIM_POPCOUNT || (prim) == PRIM_SHIFT_RIGHT_LOGICAL || (prim) == PRIM_COMPLEX ||  \
     (prim) == PRIM_NEXT_AFTER)
#define DEFINE_1(name, function)                                                                                       \
    tn_value name(tn_value x) { return apply_unary(function, x); }
#define DEFINE_2(name, function)                                                                                       \
    tn_value name(tn_value x, tn_value y) { return elementwise_apply(function, (tn_value[]){x, y}); }
#define ELEMENTWISE(id, name, stablehlo_name, arity, classes, rule)                                                    \
    static const Op name##_op = {.prim = PRIM_##id};                                                                   \
    static const Elementwise name##_function = {"tn_" #name, arity, CLASS_##classes, &name##_op,                       \
                                                .strong = DEPENDS_ON_WIDTH(PRIM_##id)};                                \
    DEFINE_##arity(tn_##name, &name##_function)
#define PRIMITIVE(...)
#include "ir/primitives.def"

static tn_value choose(const tn_value *x, const char *name) {
    static const Op select = {.prim = PRIM_SELECT};
    return elementwise_apply(&(Elementwise){name, 3, CLASS_ANY, &select, .has_condition = true}, x);
}

static tn_value where_leaves(const tn_value *x, void *data) {
    (void)data;
    return choose((tn_value[]){tn_dtype_of(x[0]) == TN_BOOL ? x[0] : tn_ne(x[0], tn_int(0)), x[1], x[2]}, "tn_where");
}

tn_value tn_where(tn_value condition, tn_value on_true, tn_value on_false) {
    return tree_map(__func__, 3, (tn_value[]){condition, on_true, on_false}, where_leaves, NULL);
}

tn_value tn_select(tn_value condition, tn_value on_true, tn_value on_false) {
    return choose((tn_value[]){condition, on_true, on_false}, __func__);
}

static bool is_complex(tn_value x) { return dtype_is(tn_dtype_of(x), CLASS_COMPLEX); }

FORMULA(clamp, tn_min(tn_max(x[0], x[1]), x[2]))
tn_value tn_clamp(tn_value x, tn_value low, tn_value high) {
    return APPLY_FORMULA(clamp, CLASS_ANY, NULL, x, low, high);
}

FORMULA(square, tn_mul(x[0], x[0]))
tn_value tn_square(tn_value x) { return APPLY_FORMULA(square, CLASS_ANY, NULL, x); }

FORMULA(reciprocal, tn_div(tn_int(1), x[0]))
tn_value tn_reciprocal(tn_value x) { return APPLY_FORMULA(reciprocal, CLASS_INEXACT, NULL, x); }

FORMULA(true_divide, tn_div(x[0], x[1]))
tn_value tn_true_divide(tn_value x, tn_value y) { return APPLY_FORMULA(true_divide, CLASS_INEXACT, NULL, x, y); }

FORMULA(conjugate, is_complex(x[0]) ? tn_complex(tn_real(x[0]), tn_neg(tn_imag(x[0]))) : x[0])
tn_value tn_conj(tn_value x) { return APPLY_FORMULA(conjugate, CLASS_ANY, NULL, x); }

FORMULA(is_nan, tn_ne(x[0], x[0]))
tn_value tn_is_nan(tn_value x) { return APPLY_FORMULA(is_nan, CLASS_ANY, NULL, x); }

FORMULA(is_inf, is_complex(x[0]) ? tn_or(tn_is_inf(tn_real(x[0])), tn_is_inf(tn_imag(x[0])))
                                 : tn_eq(tn_abs(x[0]), tn_scalar(INFINITY)))
tn_value tn_is_inf(tn_value x) { return APPLY_FORMULA(is_inf, CLASS_INEXACT, NULL, x); }

/* Where a truncated division leaves this remainder, rounding down gives a quotient that is one less. */
static tn_value rounds_further(tn_value remainder, tn_value divisor) {
    tn_value zero = tn_int(0);
    return tn_and(tn_ne(remainder, zero), tn_ne(tn_lt(remainder, zero), tn_lt(divisor, zero)));
}

static tn_value modulo(const tn_value *x, const void *data) {
    (void)data;
    tn_value divisor = x[1];
    if (dtype_is(tn_dtype_of(divisor), CLASS_INTEGER)) divisor = tn_where(divisor, divisor, tn_int(1));
    tn_value remainder = tn_rem(x[0], divisor);
    return tn_where(rounds_further(remainder, divisor), tn_add(remainder, divisor), remainder);
}

tn_value tn_mod(tn_value x, tn_value y) { return APPLY_FORMULA(modulo, CLASS_REAL, NULL, x, y); }

static tn_value floor_divide(const tn_value *x, const void *data) {
    (void)data;
    tn_value remainder = tn_rem(x[0], x[1]), further = rounds_further(remainder, x[1]);
    if (dtype_is(tn_dtype_of(remainder), CLASS_INTEGER)) {
        tn_value quotient = tn_div(x[0], x[1]);
        return tn_where(further, tn_sub(quotient, tn_int(1)), quotient);
    }
    /* Not floor(x / y), which can round up to the next integer and so disagree with tn_mod. */
    tn_value quotient = tn_round(tn_div(tn_sub(x[0], remainder), x[1]));
    return tn_where(x[1], tn_where(further, tn_sub(quotient, tn_int(1)), quotient), tn_div(x[0], x[1]));
}

tn_value tn_floor_divide(tn_value x, tn_value y) { return APPLY_FORMULA(floor_divide, CLASS_REAL, NULL, x, y); }

static tn_value logaddexp(const tn_value *x, const void *data) {
    (void)data;
    /* One comparison picks both terms, so the derivatives hold where they are equal. */
    tn_value first = tn_ge(x[0], x[1]), larger = tn_where(first, x[0], x[1]), smaller = tn_where(first, x[1], x[0]);
    tn_value gap = tn_sub(smaller, larger);
    return tn_where(tn_is_nan(gap), tn_add(larger, smaller), tn_add(larger, tn_log1p(tn_exp(gap))));
}

tn_value tn_logaddexp(tn_value x, tn_value y) { return APPLY_FORMULA(logaddexp, CLASS_FLOAT, NULL, x, y); }

static tn_value compare_total(const tn_value *x, const void *comparison) {
    return elementwise_apply(comparison, (tn_value[]){op_total_order_key(x[0]), op_total_order_key(x[1])});
}

#define DEFINE_TOTAL(name)                                                                                             \
    tn_value tn_##name##_total(tn_value x, tn_value y) {                                                               \
        return APPLY_FORMULA(compare_total, CLASS_BOOL | CLASS_REAL, &name##_function, x, y);                          \
    }
DEFINE_TOTAL(eq)
DEFINE_TOTAL(ne)
DEFINE_TOTAL(lt)
DEFINE_TOTAL(le)
DEFINE_TOTAL(gt)
DEFINE_TOTAL(ge)

static tn_value convert_leaf(const tn_value *x, void *dtype) {
    if (*(tn_dtype *)dtype == TN_BOOL && is_complex(x[0])) return tn_ne(x[0], tn_int(0));
    return convert_to(x[0], (Type){*(tn_dtype *)dtype, false});
}

tn_value tn_convert(tn_value x, tn_dtype dtype) {
    if (!value_object(x) || !shape_check(__func__, &(Shape){.dtype = dtype})) return value_failed();
    return tree_map(__func__, 1, &x, convert_leaf, &dtype);
}

static tn_value bind_strong(const tn_value *x, const void *op) { return bind_op(op, 1, (tn_value[]){op_strong(x[0])}); }

tn_value tn_bitcast(tn_value x, tn_dtype dtype) {
    return APPLY_FORMULA(bind_strong, CLASS_ANY, &((Op){.prim = PRIM_BITCAST, .dtype = dtype}), x);
}

tn_value tn_reduce_precision(tn_value x, int exponent_bits, int mantissa_bits) {
    Op op = {.prim = PRIM_REDUCE_PRECISION, .precision = {exponent_bits, mantissa_bits}};
    return APPLY_FORMULA(bind_strong, CLASS_FLOAT, &op, x);
}

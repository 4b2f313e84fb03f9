/* Integer arithmetic on loop positions stays index arithmetic while it provably fits. That keeps 64-bit counters out of
 * the vectors, and decides the comparisons that guard indexing. */
#include "compile/loop/expr.h"

static bool fits(const Expr *index) { return index->low >= 0 && index->high <= INT32_MAX; }

static bool is_wide_integer(tn_dtype dtype) { return dtype_is(dtype, CLASS_INTEGER) && dtypes[dtype].bytes >= 4; }

Expr *expr_as_index(Exprs *exprs, const Expr *value) {
    if (!is_wide_integer(value->dtype)) return NULL;
    if (value->kind == EXPR_CONSTANT)
        return (uint64_t)value->number <= INT32_MAX ? index_constant(exprs, value->number) : NULL;
    if (value->kind == EXPR_APPLY && value->prim == PRIM_CONVERT) value = value->args[0];
    return value->kind == EXPR_POSITION && fits(value->args[0]) ? value->args[0] : NULL;
}

static Expr *decided(Exprs *exprs, Prim prim, const Expr *difference) {
    bool below = difference->high<0, at_most = difference->high <= 0, above = difference->low> 0,
         at_least = difference->low >= 0;
    if (prim == PRIM_LT || prim == PRIM_GE)
        return below || at_least ? expr_integer(exprs, TN_BOOL, below == (prim == PRIM_LT)) : NULL;
    if (prim == PRIM_GT || prim == PRIM_LE)
        return above || at_most ? expr_integer(exprs, TN_BOOL, above == (prim == PRIM_GT)) : NULL;
    return below || above ? expr_integer(exprs, TN_BOOL, prim == PRIM_NE) : NULL;
}

Expr *expr_simplify_positions(Exprs *exprs, Prim prim, tn_dtype dtype, int count, Expr *const *args) {
    Expr *a = expr_as_index(exprs, args[0]), *b = count == 2 ? expr_as_index(exprs, args[1]) : NULL, *result = NULL;
    if (a && prim == PRIM_CONVERT && args[0]->kind == EXPR_APPLY) return expr_position(exprs, a, dtype);
    if (!a || !b) return NULL;
    if (prims[prim].result == RESULT_BOOL) return decided(exprs, prim, index_add(exprs, a, b, -1));
    if (prim == PRIM_ADD || prim == PRIM_SUB) result = index_add(exprs, a, b, prim == PRIM_ADD ? 1 : -1);
    if (prim == PRIM_MUL && !b->term_count) result = index_add(exprs, index_constant(exprs, 0), a, b->number);
    if (prim == PRIM_SHIFT_RIGHT_LOGICAL && b->low >= 31) result = index_constant(exprs, 0);
    return result && fits(result) ? expr_position(exprs, result, dtype) : NULL;
}

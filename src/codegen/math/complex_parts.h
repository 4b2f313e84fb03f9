/* What the math of complex numbers shares. */
#ifndef TENON_CODEGEN_MATH_COMPLEX_PARTS_H
#define TENON_CODEGEN_MATH_COMPLEX_PARTS_H

#include "codegen/math/formula.h"

static inline Complex with_parts(Complex a, Lane lane) { return (Complex){to_float(a.re, lane), to_float(a.im, lane)}; }
static inline Inst *has_nan(Complex a) { return vir_or(is_nan(a.re), is_nan(a.im)); }

static inline Complex chosen(Inst *mask, Complex if_set, Complex if_clear) {
    return (Complex){vir_select(mask, if_set.re, if_clear.re), vir_select(mask, if_set.im, if_clear.im)};
}

/* Whether products of three such numbers or their reciprocals might leave the range of f64. */
static inline Inst *is_extreme(Inst *a) {
    Inst *size = magnitude(a);
    return vir_or(is_above(size, 0x1p300), vir_and(is_below(size, 0x1p-300), is_above(size, 0)));
}

/* `usual` in the operands' type, but the routine's result where the mask is set. */
static inline Complex unless_rare(ComplexOperands in, Inst *is_rare, Complex usual) {
    usual = with_parts(usual, in.a.re->type.lane);
    begin_rare(is_rare);
    Complex mended = chosen(is_rare, complex_by_routine(in), usual);
    vir_end(is_rare->function);
    return (Complex){vir_merge(mended.re, usual.re), vir_merge(mended.im, usual.im)};
}

#endif

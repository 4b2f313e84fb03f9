/* Complex numbers, by their parts. Beyond sums and products, c64 computes as c128. */
#include "codegen/math/complex_parts.h"

Complex complex_real(ComplexOperands in) { return (Complex){in.a.re}; }
Complex complex_imag(ComplexOperands in) { return (Complex){in.a.im}; }

static Inst *on_part(ComplexOperands in, Inst *a, Inst *b) {
    tn_dtype part = dtypes[in.dtype].real;
    return element_apply(in.prim, part, (Elements[]){{part, {a}}, {part, {b}}}).parts[0];
}

Complex complex_by_parts(ComplexOperands in) {
    return (Complex){on_part(in, in.a.re, in.b.re), on_part(in, in.a.im, in.b.im)};
}

Complex complex_mul(ComplexOperands in) {
    return (Complex){vir_sub(vir_mul(in.a.re, in.b.re), vir_mul(in.a.im, in.b.im)),
                     vir_add(vir_mul(in.a.re, in.b.im), vir_mul(in.a.im, in.b.re))};
}

/* Ordered by the real part, then by the imaginary part. */
Complex complex_compare(ComplexOperands in) {
    Inst *re = float_compare((Operands){in.prim, in.dtype, in.a.re, in.b.re});
    Inst *im = float_compare((Operands){in.prim, in.dtype, in.a.im, in.b.im});
    if (in.prim == PRIM_EQ || in.prim == PRIM_NE)
        return (Complex){vir_logic(in.prim == PRIM_EQ ? VIR_AND : VIR_OR, re, im)};
    return (Complex){vir_select(vir_eq(in.a.re, in.b.re), im, re)};
}

Complex complex_extreme(ComplexOperands in) {
    in.prim = in.prim == PRIM_MAX ? PRIM_GT : PRIM_LT;
    return chosen(vir_or(has_nan(in.a), vir_and(complex_compare(in).re, vir_not(has_nan(in.b)))), in.a, in.b);
}

/* In f64, where the squares of f32 are exact and others need scaling. An infinite part wins over a NaN. */
static Inst *length(Complex a) {
    Complex wide = with_parts(a, LANE_F64);
    Inst *re = magnitude(wide.re), *im = magnitude(wide.im), *root;
    if (a.re->type.lane == LANE_F32) {
        root = vir_sqrt(vir_add(squared(re), squared(im)));
    } else {
        Inst *longer = vir_larger(re, im), *shorter = vir_smaller(im, re);
        Inst *scale = replace_where(is_above(longer, 0x1p500), 0x1p-600, vir_real(re, 1));
        scale = replace_where(is_below(longer, 0x1p-450), 0x1p600, scale);
        longer = vir_mul(longer, scale);
        root = vir_sqrt(vir_fma(longer, longer, squared(vir_mul(shorter, scale))));
        Inst *unscale = vir_sub(vir_as_integer(vir_bits(scale, (uint64_t)2 * 1023 << 52)), vir_as_integer(scale));
        root = vir_mul(root, vir_bitcast(unscale, LANE_F64));
    }
    return replace_where(vir_or(equals(re, INFINITY), equals(im, INFINITY)), INFINITY, root);
}

Complex complex_abs(ComplexOperands in) { return (Complex){to_float(length(in.a), in.a.re->type.lane)}; }

Complex complex_sign(ComplexOperands in) {
    Complex a = with_parts(in.a, LANE_F64);
    Inst *size = length(in.a);
    size = replace_where(equals(size, 0), 1, size);
    return with_parts((Complex){vir_div(a.re, size), vir_div(a.im, size)}, in.a.re->type.lane);
}

/* Smith's method. Extreme parts, infinities and a zero divisor are left to the routine. */
Complex complex_div(ComplexOperands in) {
    Complex a = with_parts(in.a, LANE_F64), b = with_parts(in.b, LANE_F64);
    Inst *is_steep = vir_lt(magnitude(b.re), magnitude(b.im));
    Inst *longer = vir_select(is_steep, b.im, b.re), *shorter = vir_select(is_steep, b.re, b.im);
    Inst *ratio = vir_div(shorter, longer), *divisor = vir_add(vir_mul(shorter, ratio), longer);
    Inst *re = vir_mul(a.re, ratio), *im = vir_mul(a.im, ratio);
    Complex dividend = chosen(is_steep, (Complex){vir_add(re, a.im), vir_sub(im, a.re)},
                              (Complex){vir_add(im, a.re), vir_sub(a.im, re)});
    Complex usual =
        with_parts((Complex){vir_div(dividend.re, divisor), vir_div(dividend.im, divisor)}, in.a.re->type.lane);

    Inst *is_rare = has_nan(usual), *parts[] = {a.re, a.im, b.re, b.im};
    for (int i = 0; in.dtype == TN_C128 && i < COUNT_OF(parts); i++) is_rare = vir_or(is_rare, is_extreme(parts[i]));
    return unless_rare(in, is_rare, usual);
}

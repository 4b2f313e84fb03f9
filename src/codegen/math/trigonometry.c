/* The circular functions. */
#include "codegen/math/transcendental.h"

/* The angle is `quarters` right angles and a remainder, whose sine and cosine these are. */
typedef struct {
    Inst *sine, *cosine, *quarters;
    Inst *sine_lost, *cosine_lost; /* by rounding, in f64 */
} Angle;

static Angle f32_angle_split(Inst *x) {
    Inst *a = magnitude(x), *rounded = add_multiple(a, M_2_PI, vir_real(a, F32_ROUNDER)),
         *n = minus(rounded, F32_ROUNDER);
    Inst *r = vir_fma_exact(n, vir_real(n, -F32_HALF_PI), a);
    r = add_multiple(n, 1.71512451e-15, vir_fma_exact(n, vir_real(n, -F32_HALF_PI_LOW), r));
    Inst *square = squared(r);
    Inst *sine = vir_fma(POLYNOMIAL(square, -0.1666665, 0.008331838, -0.00019473334), vir_mul(square, r), r);
    Inst *dip = POLYNOMIAL(square, -0.5, 0.041666638, -0.0013886951, 2.4392226e-05);
    return (Angle){sine, vir_fma(dip, square, vir_real(r, 1)), vir_as_integer(rounded)};
}

/* Right angles are taken away to 160 bits, since the remainder can be as small as 2^-61. It is kept as a pair. */
static Angle f64_angle_split(Inst *x) {
    Inst *a = magnitude(x), *rounded = add_multiple(a, M_2_PI, vir_real(a, F64_ROUNDER));
    Inst *n = minus(rounded, F64_ROUNDER), *one = vir_real(x, 1);
    Pair second = exact_product(n, vir_real(n, -F64_HALF_PI_LOW));
    Pair r = exact_sum(vir_fma_exact(n, vir_real(n, -M_PI_2), a), second.high);
    r.low = vir_add(r.low, add_multiple(n, 0x1.f1976b7ed8fbcp-110, second.low));

    Inst *square = squared(r.high);
    Pair parabola = exact_sum(one, times(square, -0.5));
    Inst *p = POLYNOMIAL(square, -0.16666666666666635, 0.008333333333323005, -0.00019841269830183806,
                         2.7557313799469614e-06, -2.5050772339080256e-08, 1.589750383824217e-10);
    Inst *q = POLYNOMIAL(square, 0.041666666666666595, -0.001388888888887336, 2.4801587289015615e-05,
                         -2.755731422066961e-07, 2.087570578312895e-09, -1.1358762086564564e-11);
    Inst *sine = vir_fma(p, vir_mul(square, r.high), vir_mul(r.low, parabola.high));
    Inst *cosine = vir_fma(q, squared(square), vir_fma(negated(r.high), r.low, parabola.low));
    Pair sines = exact_sum(r.high, sine), cosines = exact_sum(parabola.high, cosine);
    return (Angle){sines.high, cosines.high, vir_as_integer(rounded), sines.low, cosines.low};
}

/* In f64, for an f32 result. */
static Angle short_angle_split(Inst *x) {
    Inst *a = magnitude(x), *rounded = add_multiple(a, M_2_PI, vir_real(a, F64_ROUNDER));
    Inst *n = minus(rounded, F64_ROUNDER);
    Inst *r = add_multiple(n, -F64_HALF_PI_LOW, vir_fma_exact(n, vir_real(n, -M_PI_2), a)), *square = squared(r);
    Inst *p =
        POLYNOMIAL(square, -0.16666666642379416, 0.00833332944178339, -0.00019839347166556714, 2.718394830373857e-06);
    Inst *q =
        POLYNOMIAL(square, -0.49999999712346166, 0.041666621862164736, -0.001388671927511845, 2.4386471091062193e-05);
    return (Angle){vir_fma(p, vir_mul(square, r), r), vir_fma(q, square, vir_real(r, 1)), vir_as_integer(rounded)};
}

static Angle angle_split(Inst *x) { return x->type.lane == LANE_F32 ? f32_angle_split(x) : f64_angle_split(x); }

/* The sine of the angle plus `more` right angles, times the sign of `sign`. The signs meet first, since they are ready.
 */
static Inst *sine_after(Angle angle, int more, Inst *sign) {
    Inst *quarters = add_bits(angle.quarters, (uint64_t)more);
    Inst *size = vir_select(has_sign_bit(shift_left(quarters, lane_bits(quarters) - 1)), angle.cosine, angle.sine);
    return times_sign(size, vir_xor(shift_left(quarters, lane_bits(quarters) - 2), sign));
}

static Inst *sine_of(Angle angle, Inst *x) { return sine_after(angle, 0, x); }
static Inst *cosine_of(Angle angle) { return sine_after(angle, 1, vir_bits(angle.quarters, 0)); }

Inst *is_huge_angle(Inst *x) { return is_above(magnitude(x), x->type.lane == LANE_F32 ? 0x1p20 : 0x1p40); }

static Inst *unless_huge(Operands in, Inst *usual) {
    Inst *is_huge = is_huge_angle(in.a);
    begin_rare(is_huge);
    return end_where(is_huge, float_by_routine(in), usual);
}

Inst *float_sin(Operands in) { return unless_huge(in, sine_of(angle_split(in.a), in.a)); }
Inst *float_cos(Operands in) { return unless_huge(in, cosine_of(angle_split(in.a))); }

Inst *f32_tan(Operands in) {
    Angle angle = angle_split(in.a);
    return unless_huge(in, vir_div(sine_of(angle, in.a), cosine_of(angle)));
}

/* The quotient of two pairs. */
Inst *f64_tan(Operands in) {
    Angle angle = angle_split(in.a), lost = {angle.sine_lost, angle.cosine_lost, angle.quarters};
    Inst *positive = vir_bits(angle.quarters, 0), *sine = sine_of(angle, positive), *cosine = cosine_of(angle);
    Inst *quotient = vir_div(sine, cosine), *left = vir_fma_exact(negated(quotient), cosine, sine);
    left = vir_add(left, vir_fma(negated(quotient), cosine_of(lost), sine_of(lost, positive)));
    return unless_huge(in, times_sign(vir_add(quotient, vir_div(left, cosine)), in.a));
}

SineAndCosine wide_sin_and_cos(Precision precision, Inst *x) {
    Angle angle = precision == FOR_F64 ? f64_angle_split(x) : short_angle_split(x);
    return (SineAndCosine){sine_of(angle, x), cosine_of(angle)};
}

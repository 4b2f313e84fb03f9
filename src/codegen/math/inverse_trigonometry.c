/* The inverses of the circular functions. */
#include "codegen/math/transcendental.h"

/* f32 */

/* The angle of a slope from 0 to 1, or where `is_steep` is set, of its reciprocal. */
static Inst *angle_of_slope(Inst *slope, Inst *is_steep) {
    Inst *square = squared(slope);
    Inst *p = POLYNOMIAL(square, -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426,
                         -0.01636652, 0.0029203598);
    Inst *angle = vir_fma(p, vir_mul(square, slope), slope);
    return vir_select(is_steep, taken_from(F32_HALF_PI, angle), angle);
}

Inst *f32_atan(Operands in) {
    Inst *a = magnitude(in.a);
    return times_sign(angle_of_slope(vir_smaller(a, vir_div(vir_real(a, 1), a)), is_above(a, 1)), in.a);
}

Inst *f32_atan2(Operands in) {
    Inst *rise = magnitude(in.a), *run = magnitude(in.b);
    Inst *slope = vir_div(vir_smaller(rise, run), vir_larger(run, rise));
    /* Two zeros and two infinities have no quotient. */
    slope = vir_select(vir_eq(rise, run), vir_and(vir_real(rise, 1), is_above(rise, 0)), slope);
    Inst *angle = angle_of_slope(slope, vir_gt(rise, run));
    return times_sign(vir_select(has_sign_bit(in.b), taken_from(2 * F32_HALF_PI, angle), angle), in.a);
}

/* f64 */

/* So many right angles, plus `main`, plus the small `rest`. A right angle has low bits to spare for the product. */
static Inst *after_right_angles(Inst *count, Inst *main, Inst *rest) {
    return vir_add(add_multiple(count, M_PI_2, main), add_multiple(count, F64_HALF_PI_LOW, rest));
}

/* The angle is measured from the nearest axis or diagonal, which leaves a slope of at most a half. */
Inst *wide_angle_of(Precision precision, Inst *y, Inst *x) {
    Inst *rise = magnitude(y), *run = magnitude(x), *is_steep = vir_gt(rise, run);
    Inst *shorter = vir_smaller(rise, run), *longer = vir_larger(run, rise);
    Inst *is_diagonal = vir_or(vir_gt(vir_add(shorter, shorter), longer), equals(shorter, INFINITY));
    Inst *above = vir_sub(shorter, vir_and(longer, is_diagonal)),
         *below = vir_add(longer, vir_and(shorter, is_diagonal));
    if (precision == FOR_F64) {
        Inst *overflows = vir_and(is_diagonal, equals(below, INFINITY));
        above = vir_select(overflows, times(above, 0.5), above);
        below = vir_select(overflows, add_multiple(longer, 0.5, times(shorter, 0.5)), below);
    }
    /* Two zeros and two infinities have no quotient. */
    Inst *slope = vir_and(vir_div(above, below), vir_ne(rise, run)), *square = squared(slope);
    Inst *p = precision == FOR_F32 ? POLYNOMIAL(square, -0.3333332755505913, 0.19999521792649202, -0.14272625000831868,
                                                0.1094514586576798, -0.07998649896742328, 0.038915004321112265)
                                   : POLYNOMIAL(square, -0.3333333333333305, 0.1999999999991673, -0.14285714277389178,
                                                0.1111111069727748, -0.09090897076644981, 0.07692085587009975,
                                                -0.06663918721810397, 0.05858968321922922, -0.05124749750695248,
                                                0.041936514326895005, -0.027542078451865203, 0.010187208522695987);

    Inst *count = value_where(is_diagonal, 0.5, x), *is_behind = has_sign_bit(x);
    count = vir_select(is_steep, taken_from(1, count), count);
    count = vir_select(is_behind, taken_from(2, count), count);
    slope = times_sign(slope, vir_xor(is_steep, is_behind));
    return times_sign(after_right_angles(count, slope, vir_mul(vir_mul(square, slope), p)), y);
}

Inst *f64_atan(Operands in) { return wide_angle_of(FOR_F64, in.a, vir_real(in.a, 1)); }
Inst *f64_atan2(Operands in) { return wide_angle_of(FOR_F64, in.a, in.b); }

/* Up to a half, the arcsine of |x|. Beyond, its arccosine, which is twice the arcsine of sqrt((1 - |x|) / 2). */
typedef struct {
    Inst *is_far, *main, *rest;
} Arc;

static Arc arc_of(Operands in) {
    Inst *a = widened(magnitude(in.a)), *is_far = is_above(a, 0.5), *gap = taken_from(1, a);
    Inst *square = vir_select(is_far, times(gap, 0.5), squared(a));
    Inst *main = vir_select(is_far, vir_sqrt(vir_add(gap, gap)), a);
    Inst *p = precision_of(in.dtype) == FOR_F32
                  ? POLYNOMIAL(square, 0.16666667099073365, 0.07499954699058278, 0.04465855146401466,
                               0.030128774476526943, 0.024509835076233274, 0.007783754519107494, 0.03433487678393327)
                  : POLYNOMIAL(square, 0.16666666666666738, 0.07499999999976395, 0.044642857169635564,
                               0.030381942933266213, 0.022372208938784405, 0.01735171605882299, 0.013979621038626908,
                               0.011408383433520417, 0.010728874830910399, 0.0038947025710009513, 0.021261970554241633,
                               -0.020384891835619805, 0.03225380800736714);
    return (Arc){is_far, main, vir_mul(vir_mul(square, main), p)};
}

/* The arc is negated where `sign` has its sign bit set. */
static Inst *arc_after(Inst *right_angles, Arc arc, Inst *sign) {
    return after_right_angles(right_angles, times_sign(arc.main, sign), times_sign(arc.rest, sign));
}

Inst *wide_asin(Operands in) {
    Arc arc = arc_of(in);
    return times_sign(rounded_like(arc_after(value_where(arc.is_far, 1, arc.main), arc, arc.is_far), in.a), in.a);
}

Inst *wide_acos(Operands in) {
    Arc arc = arc_of(in);
    Inst *x = widened(in.a), *right_angles = vir_select(arc.is_far, value_where(has_sign_bit(x), 2, x), vir_real(x, 1));
    return rounded_like(arc_after(right_angles, arc, vir_xor(vir_not(arc.is_far), x)), in.a);
}

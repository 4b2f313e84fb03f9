/* NumPy's elementwise functions that no primitive stands behind. */
#include <math.h>

#include "array/apply.h"
#include "array/compose.h"

FORMULA(truncated, tn_where(tn_lt(x[0], tn_int(0)), tn_ceil(x[0]), tn_floor(x[0])))
tn_value tn_trunc(tn_value x) { return APPLY_FORMULA(truncated, CLASS_REAL, NULL, x); }

FORMULA(sign_bit, tn_lt(op_total_order_key(x[0]), tn_int(0)))
tn_value tn_sign_bit(tn_value x) { return APPLY_FORMULA(sign_bit, CLASS_REAL, NULL, x); }

FORMULA(copy_sign, tn_where(tn_eq(tn_sign_bit(x[0]), tn_sign_bit(x[1])), x[0], tn_neg(x[0])))
tn_value tn_copy_sign(tn_value x, tn_value y) { return APPLY_FORMULA(copy_sign, CLASS_FLOAT, NULL, x, y); }

FORMULA(power_of_two, tn_pow(tn_int(2), x[0]))
tn_value tn_exp2(tn_value x) { return APPLY_FORMULA(power_of_two, CLASS_INEXACT, NULL, x); }

/* The quotient of two rounded logarithms can miss a whole number, and floor(log2(8192)) would then be 12. The
 * correction is a constant to derivatives. */
static tn_value logarithm(const tn_value *x, const void *data) {
    double base = *(const double *)data;
    tn_dtype dtype = tn_dtype_of(x[0]);
    bool is_narrow = working_dtype(dtype) != dtype;
    tn_value wide = is_narrow ? op_convert(x[0], working_dtype(dtype)) : x[0];
    tn_value rough = tn_div(tn_log(wide), tn_scalar(log(base))), whole = tn_round_even(rough);
    tn_value is_power = tn_and(tn_is_finite(rough), tn_eq(tn_pow(tn_scalar(base), whole), wide));
    tn_value exact = tn_add(rough, op_unary(PRIM_STOP_GRADIENT, tn_where(is_power, tn_sub(whole, rough), tn_int(0))));
    return is_narrow ? op_convert(exact, dtype) : exact;
}

tn_value tn_log2(tn_value x) { return APPLY_FORMULA(logarithm, CLASS_FLOAT, &(double){2}, x); }
tn_value tn_log10(tn_value x) { return APPLY_FORMULA(logarithm, CLASS_FLOAT, &(double){10}, x); }

static tn_value hypotenuse(const tn_value *x, const void *data) {
    (void)data;
    tn_value first = tn_abs(x[0]), second = tn_abs(x[1]), first_is_longer = tn_ge(first, second);
    tn_value longer = tn_where(first_is_longer, first, second), shorter = tn_where(first_is_longer, second, first);
    tn_value ratio = tn_div(shorter, tn_where(longer, longer, tn_int(1)));
    tn_value length = tn_mul(longer, tn_sqrt(tn_add(tn_square(ratio), tn_int(1))));
    return tn_where(tn_or(tn_is_inf(first), tn_is_inf(second)), tn_scalar(INFINITY), length);
}

tn_value tn_hypot(tn_value x, tn_value y) { return APPLY_FORMULA(hypotenuse, CLASS_FLOAT, NULL, x, y); }

FORMULA(angle, tn_atan2(tn_imag(x[0]), tn_real(x[0])))
tn_value tn_angle(tn_value x) { return APPLY_FORMULA(angle, CLASS_INEXACT, NULL, x); }

typedef struct {
    double relative, absolute;
} Tolerance;

static tn_value is_close(const tn_value *x, const void *data) {
    const Tolerance *tolerance = data;
    tn_value allowed = tn_add(tn_mul(tn_abs(x[1]), tn_scalar(tolerance->relative)), tn_scalar(tolerance->absolute));
    return tn_or(tn_eq(x[0], x[1]), tn_and(tn_is_finite(x[1]), tn_le(tn_abs(tn_sub(x[0], x[1])), allowed)));
}

tn_value tn_is_close(tn_value x, tn_value y, double relative, double absolute) {
    return APPLY_FORMULA(is_close, CLASS_INEXACT, &((Tolerance){relative, absolute}), x, y);
}

static tn_value nan_to_num(const tn_value *x, const void *data) {
    (void)data;
    tn_dtype dtype = tn_dtype_of(x[0]);
    if (!dtype_is(dtype, CLASS_FLOAT)) return x[0];
    tn_value largest = tn_next_after(op_scalar(dtype, INFINITY), tn_int(0));
    return tn_where(tn_is_nan(x[0]), tn_int(0), tn_clamp(x[0], tn_neg(largest), largest));
}

tn_value tn_nan_to_num(tn_value x) { return APPLY_FORMULA(nan_to_num, CLASS_REAL, NULL, x); }

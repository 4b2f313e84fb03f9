/* Small codes packed into words. Groups of codes are the digits of a number, and numbers lie bit after bit. */
#include "format/onnx/call.h"

typedef struct {
    int64_t radix, digits, bits;
} Packing;

static Packing read_packing(Call *call) {
    int64_t bits = call_count(call, "bits", 0, 0);
    Packing packing = {bits && bits <= 8 ? 1 << bits : call_count(call, "radix", 2, 0),
                       call_count(call, "group_size", 1, 1)};
    int64_t numbers = 1;
    for (int64_t i = 0; i < packing.digits; i++)
        if (__builtin_mul_overflow(numbers, packing.radix, &numbers))
            return call_refuse(call, "a group does not fit 63 bits"), (Packing){2, 1, 1};
    packing.bits = 64 - __builtin_clzll((uint64_t)numbers - 1);
    return packing;
}

static tn_value place_values(int64_t radix, int64_t count) {
    uint64_t values[64] = {1};
    for (int64_t i = 1; i < count; i++) values[i] = values[i - 1] * (uint64_t)radix;
    return tn_constant(TN_U64, TN_DIMS(count), values);
}

/* Each run of `count` digits along the last axis becomes a number. The last run may be short. */
static tn_value join_digits(tn_value digits, int64_t radix, int64_t count) {
    if (!value_peek(digits)) return digits;
    Axes dims = axes_from(tn_dims_of(digits)), high = axes_from(ints_zeros(dims.count));
    int64_t *size = &dims.at[dims.count - 1];
    high.at[dims.count - 1] = round_up(*size, count) - *size;
    *size = divide_up(*size, count);
    axes_add(&dims, count);
    digits = tn_pad_general(digits, op_integer(TN_U64, 0), TN_INTS(), axes_ints(&high), TN_INTS());
    return tn_sum(tn_mul(tn_reshape(digits, axes_ints(&dims)), place_values(radix, count)), TN_AXES(-1));
}

static tn_value split_digits(tn_value numbers, int64_t radix, int64_t count) {
    tn_value digits =
        tn_rem(tn_div(tn_expand_dims(numbers, -1), place_values(radix, count)), op_integer(TN_U64, radix));
    return tn_flatten(digits, -2);
}

static tn_value rows_of(Call *call, int axis) { return tn_convert(tn_move_axis(call->inputs[0], axis, -1), TN_U64); }

RULE(Pack) {
    int axis = call_axis(call, -1);
    Packing packing = read_packing(call);
    tn_dtype word = call_dtype(call, "output_type", TN_U8) == TN_U32 ? TN_U32 : TN_U8;
    tn_value bits = split_digits(join_digits(rows_of(call, axis), packing.radix, packing.digits), 2, packing.bits);
    return tn_move_axis(tn_convert(join_digits(bits, 2, dtypes[word].bits), word), -1, axis);
}

RULE(Unpack) {
    int axis = call_axis(call, -1);
    Packing packing = read_packing(call);
    tn_value bits = split_digits(rows_of(call, axis), 2, tn_dtype_of(call->inputs[0]) == TN_U32 ? 32 : 8);
    tn_value codes = split_digits(join_digits(bits, 2, packing.bits), packing.radix, packing.digits);
    return tn_move_axis(tn_convert(tn_slice_in_dim(codes, 0, call_read_int(call, 1, 0), 1, -1), TN_U8), -1, axis);
}

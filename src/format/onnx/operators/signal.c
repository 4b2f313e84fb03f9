/* Fourier transforms, their windows, and mel filters. A complex number is a last axis of size 2. */
#include <tenon/linalg.h>

#include "format/onnx/call.h"

static tn_value from_parts(tn_value x) {
    return tn_dim(x, -1) == 2 ? tn_complex(tn_index(x, 0, -1), tn_index(x, 1, -1)) : tn_squeeze(x, TN_AXES(-1));
}

static tn_value to_parts(tn_value x) { return tn_stack(TN_LIST(tn_real(x), tn_imag(x)), -1); }

/* Cuts the last axis short, or adds zeros. */
static tn_value with_length(tn_value x, int64_t length) {
    if (!value_peek(x)) return x;
    Axes high = axes_from(ints_zeros(tn_rank(x)));
    high.at[high.count - 1] = length - tn_dim(x, -1);
    return tn_pad_general(x, tn_zeros(tn_dtype_of(x), TN_DIMS()), TN_INTS(), axes_ints(&high), TN_INTS());
}

static tn_value transform(tn_value x, bool is_one_sided) {
    if (!is_one_sided || !value_peek(x)) return tn_fft(x, 1);
    return dtype_is(tn_dtype_of(x), CLASS_FLOAT) ? tn_rfft(x, 1) : with_length(tn_fft(x, 1), tn_dim(x, -1) / 2 + 1);
}

static int64_t read_length(Call *call, int input, int64_t otherwise) {
    int64_t length = call_read_int(call, input, otherwise);
    if (length >= 1 && length <= ONNX_MAX_ELEMENTS) return length;
    call_refuse(call, "input %d gives the length %" PRId64, input, length);
    return 1;
}

RULE(DFT) {
    if (!call_check_rank(call, 0, 2, TN_MAX_RANK)) return call->error;
    int axis = call_resolve_axis(call, call->opset < 20 ? call_integer(call, "axis", 1) : call_read_int(call, 2, -2),
                                 tn_rank(call->inputs[0]));
    bool inverts = call_integer(call, "inverse", 0) != 0, is_one_sided = call_integer(call, "onesided", 0) != 0;
    int64_t size = tn_dim(call->inputs[0], axis);
    int64_t length = read_length(call, 1, inverts && is_one_sided ? 2 * (size - 1) : size);
    tn_value x = tn_move_axis(from_parts(call->inputs[0]), axis, -1);
    if (inverts && is_one_sided)
        return tn_expand_dims(tn_move_axis(tn_irfft(with_length(x, length / 2 + 1), 1, length), -1, axis), -1);
    x = with_length(x, length);
    return to_parts(tn_move_axis(inverts ? tn_ifft(x, 1) : transform(x, is_one_sided), -1, axis));
}

/* Some exporters leave out a real signal's last axis. It is computed in f64 because vocoders take a phase as the arc
 * tangent of one part over the other, and in f32 both parts of a quiet bin can cancel to 0. */
RULE(STFT) {
    if (!call_check_rank(call, 0, 2, 3)) return call->error;
    tn_value x = tn_convert(call->inputs[0], TN_F64);
    if (tn_rank(x) == 3) x = from_parts(x);
    int64_t size = tn_dim(call->inputs[0], 1), step = read_length(call, 1, 1);
    int64_t length = read_length(call, 3, call_has(call, 2) ? tn_size(call->inputs[2]) : size);
    int64_t dims[2] = {size < length ? 0 : (size - length) / step + 1, length};
    tn_value starts = tn_mul(tn_iota(TN_I64, (tn_ints){2, dims}, 0), onnx_i64(step));
    x = tn_take(x, tn_add(starts, tn_iota(TN_I64, (tn_ints){2, dims}, 1)), 1);
    if (call_has(call, 2)) x = tn_mul(x, call->inputs[2]);
    return to_parts(transform(x, call_integer(call, "onesided", 1) != 0));
}

static tn_value cosine_window(Call *call, double constant, double first, double second) {
    int64_t size = read_length(call, 0, 1);
    double step = 2 * M_PI / (double)(size - !call_integer(call, "periodic", 1));
    tn_value angles = tn_mul(tn_iota(TN_F64, TN_DIMS(size), 0), tn_scalar(step));
    tn_value window = tn_sub(tn_scalar(constant), tn_mul(tn_cos(angles), tn_scalar(first)));
    window = tn_add(window, tn_mul(tn_cos(tn_add(angles, angles)), tn_scalar(second)));
    return tn_convert(window, call_dtype(call, "output_datatype", TN_F32));
}

RULE(HannWindow) { return cosine_window(call, 0.5, 0.5, 0); }
RULE(BlackmanWindow) { return cosine_window(call, 0.42, 0.5, 0.08); }

RULE(HammingWindow) {
    if (call->opset < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(call, call_real(call, "alpha", 0.54f), call_real(call, "beta", 0.46f), 0);
}

/* Triangles whose corners lie on whole bins, evenly spaced in the logarithm of 1 + f / 700. */
RULE(MelWeightMatrix) {
    int64_t bands = read_length(call, 0, 1), length = read_length(call, 1, 1);
    double low = log1p(call_read_real(call, 3, 0) / 700), high = log1p(call_read_real(call, 4, 0) / 700);
    tn_value steps = tn_mul(tn_iota(TN_F64, TN_DIMS(bands + 2), 0), tn_scalar((high - low) / (double)(bands + 2)));
    double bins_per_unit = 700 * (double)(length + 1) / (double)read_length(call, 2, 1);
    tn_value corners = tn_floor(tn_mul(tn_expm1(tn_add(steps, tn_scalar(low))), tn_scalar(bins_per_unit)));
    tn_value bins = tn_iota(TN_F64, TN_DIMS(length / 2 + 1, 1), 0),
             peaks = tn_slice_in_dim(corners, 1, bands + 1, 1, 0);
    tn_value feet = tn_where(tn_lt(bins, peaks), tn_slice_in_dim(corners, 0, bands, 1, 0),
                             tn_slice_in_dim(corners, 2, bands + 2, 1, 0));
    tn_value heights =
        tn_sub(tn_int(1), tn_div(tn_abs(tn_sub(bins, peaks)), tn_max(tn_abs(tn_sub(feet, peaks)), tn_int(1))));
    return tn_convert(tn_max(heights, tn_int(0)), call_dtype(call, "output_datatype", TN_F32));
}

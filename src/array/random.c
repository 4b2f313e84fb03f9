/* Keyed random numbers. Each element hashes its own position, so a draw fuses and splits like any elementwise work. */
#include <math.h>
#include <tenon/random.h>

#include "array/compose.h"
#include "op/threefry.h"

static void hash_words(tn_value key, tn_value words[2]) {
    if (value_object(key) && (tn_dtype_of(key) != TN_U32 || !ints_equal(tn_dims_of(key), TN_DIMS(2))))
        key = argument_error("a key is a u32[2] from tn_key, or a row of tn_key_split's result, not %s",
                             SHAPE_TEXT(shape_of(key)));
    if (value_peek(key)) op_threefry((tn_value[]){tn_index(key, 0, 0), tn_index(key, 1, 0)}, words);
    else words[0] = words[1] = key;
}

/* Hashes the high and the low word of each element's row-major position. */
static void hash_positions(tn_value key, tn_ints dims, tn_value words[2]) {
    int64_t count = ints_product(dims);
    bool is_long = count > UINT32_MAX;
    tn_value positions = op_reshape(op_iota(is_long ? TN_U64 : TN_U32, TN_DIMS(count), 0), dims);
    words[0] = is_long ? op_convert(tn_shift_right_logical(positions, tn_int(32)), TN_U32) : tn_zeros(TN_U32, dims);
    words[1] = op_convert(positions, TN_U32);
    hash_words(key, words);
}

tn_value tn_key(uint64_t seed) {
    return tn_tensor(TN_U32, TN_DIMS(2), (uint32_t[]){(uint32_t)(seed >> 32), (uint32_t)seed});
}

static tn_value split(tn_value key, int64_t count) {
    if (!result_check(TN_U32, TN_DIMS(count, 2), CLASS_ANY, "")) return value_failed();
    tn_value words[2];
    hash_positions(key, TN_DIMS(count, 1), words);
    return op_concatenate(2, words, 1);
}

tn_value tn_key_split(tn_value key, int64_t count) { return COMPOSE(split(key, count), &key); }

static tn_value fold_in(tn_value key, tn_value number) {
    const Shape *shape = shape_of(number);
    if (shape->rank || !dtype_is(shape->dtype, CLASS_INTEGER))
        return argument_error("the number must be an integer scalar, not %s", SHAPE_TEXT(shape));
    tn_value words[2] = {tn_zeros(TN_U32, TN_DIMS(1)), op_reshape(op_convert(number, TN_U32), TN_DIMS(1))};
    hash_words(key, words);
    return op_concatenate(2, words, 0);
}

tn_value tn_key_fold_in(tn_value key, tn_value number) { return COMPOSE(fold_in(key, number), &key, &number); }

static tn_value bits(tn_value key, tn_dtype dtype, tn_ints dims) {
    if (!result_check(dtype, dims, CLASS_UNSIGNED, "unsigned integers")) return value_failed();
    tn_value words[2];
    hash_positions(key, dims, words);
    if (dtype != TN_U64) return op_convert(tn_xor(words[0], words[1]), dtype);
    return tn_or(tn_shift_left(op_convert(words[0], dtype), tn_int(32)), op_convert(words[1], dtype));
}

tn_value tn_random_bits(tn_value key, tn_dtype dtype, tn_ints dims) { return COMPOSE(bits(key, dtype, dims), &key); }

static bool check_integer_range(tn_dtype dtype, int64_t low, int64_t high) {
    __int128 values = (__int128)1 << 8 * dtypes[dtype].bytes, least = dtype_is(dtype, CLASS_SIGNED) ? -values / 2 : 0;
    return (least <= low && low < high && high <= least + values) ||
           fail_argument("the range from %" PRId64 " up to %" PRId64 " is empty or does not fit %s", low, high,
                         dtypes[dtype].name);
}

/* Reduces twice as many bits as the type has modulo the span, which leaves little bias. */
static tn_value integers(tn_value key, tn_dtype dtype, tn_ints dims, int64_t low, int64_t high) {
    if (!result_check(dtype, dims, CLASS_INTEGER, "integers") || !check_integer_range(dtype, low, high))
        return value_failed();
    bool is_wide = dtypes[dtype].bytes == 8;
    tn_dtype word = is_wide ? TN_U64 : TN_U32;
    uint64_t span = (uint64_t)high - (uint64_t)low, half = ((uint64_t)1 << (is_wide ? 32 : 16)) % span;
    uint64_t weight = (is_wide ? half * half : (uint32_t)(half * half)) % span;
    tn_value keys = split(key, 2), modulus = tn_int((int64_t)span);
    tn_value upper = tn_rem(bits(tn_index(keys, 0, 0), word, dims), modulus);
    tn_value lower = tn_rem(bits(tn_index(keys, 1, 0), word, dims), modulus);
    tn_value offset = tn_rem(tn_add(tn_mul(upper, tn_int((int64_t)weight)), lower), modulus);
    return op_convert(tn_add(offset, tn_int(low)), dtype);
}

tn_value tn_random_int(tn_value key, tn_dtype dtype, tn_ints dims, int64_t low, int64_t high) {
    return COMPOSE(integers(key, dtype, dims, low, high), &key);
}

static int mantissa_bits(tn_dtype dtype) {
    return dtype == TN_F64 ? 52 : dtype == TN_F32 ? 23 : dtype == TN_F16 ? 10 : 7;
}

/* Random mantissa bits under the exponent of 1 make a float from 1 up to 2. */
static tn_value unit_uniform(tn_value key, tn_dtype dtype, tn_ints dims) {
    if (!result_check(dtype, dims, CLASS_FLOAT, "floats")) return value_failed();
    int bytes = dtypes[dtype].bytes, drawn_bytes = dtype == TN_BF16 ? 1 : bytes, mantissa = mantissa_bits(dtype);
    tn_value drawn =
        op_convert(bits(key, dtype_of_class(CLASS_UNSIGNED, drawn_bytes), dims), dtype_of_class(CLASS_UNSIGNED, bytes));
    int64_t one = ((int64_t)1 << (8 * bytes - 2)) - ((int64_t)1 << mantissa);
    tn_value pattern = tn_or(tn_shift_right_logical(drawn, tn_int(8 * drawn_bytes - mantissa)), tn_int(one));
    return tn_sub(op_bitcast(pattern, dtype), tn_int(1));
}

static tn_value spread(tn_value unit, tn_value low, tn_value high) {
    if (!value_peek(unit)) return unit;
    low = tn_convert(low, tn_dtype_of(unit));
    return tn_add(tn_mul(unit, tn_sub(high, low)), low);
}

static tn_value uniform(tn_value key, tn_dtype dtype, tn_ints dims, double low, double high) {
    if (!(low <= high)) return argument_error("the low bound must not be above the high one");
    tn_value unit = unit_uniform(key, dtype, dims);
    return low == 0 && high == 1 ? unit : spread(unit, tn_scalar(low), tn_scalar(high));
}

tn_value tn_random_uniform(tn_value key, tn_dtype dtype, tn_ints dims, double low, double high) {
    return COMPOSE(uniform(key, dtype, dims, low, high), &key);
}

static tn_value normal_quantile(tn_value centred) { return tn_mul(tn_erf_inv(centred), tn_scalar(M_SQRT2)); }

tn_value tn_random_normal(tn_value key, tn_dtype dtype, tn_ints dims) {
    double above_minus_one = ldexp(1, -mantissa_bits(dtype) - 1) - 1;
    return COMPOSE(normal_quantile(uniform(key, dtype, dims, above_minus_one, 1)), &key);
}

static tn_value truncated_normal(tn_value key, tn_dtype dtype, tn_ints dims, double low, double high) {
    if (!(low < high)) return argument_error("the low bound must be below the high one");
    tn_value drawn = normal_quantile(uniform(key, dtype, dims, erf(low / M_SQRT2), erf(high / M_SQRT2)));
    if (!value_peek(drawn)) return drawn;
    tn_value least = op_scalar(dtype, low), most = op_scalar(dtype, high);
    return tn_clamp(drawn, tn_next_after(least, most), tn_next_after(most, least));
}

tn_value tn_random_truncated_normal(tn_value key, tn_dtype dtype, tn_ints dims, double low, double high) {
    return COMPOSE(truncated_normal(key, dtype, dims, low, high), &key);
}

tn_value tn_random_exponential(tn_value key, tn_dtype dtype, tn_ints dims) {
    return COMPOSE(tn_neg(tn_log1p(tn_neg(unit_uniform(key, dtype, dims)))), &key);
}

static tn_value gumbel(tn_value key, tn_dtype dtype, tn_ints dims) {
    double least_normal = dtype == TN_F64 ? 0x1p-1022 : dtype == TN_F16 ? 0x1p-14 : 0x1p-126;
    return tn_neg(tn_log(tn_neg(tn_log(uniform(key, dtype, dims, least_normal, 1)))));
}

tn_value tn_random_gumbel(tn_value key, tn_dtype dtype, tn_ints dims) {
    return COMPOSE(gumbel(key, dtype, dims), &key);
}

static tn_value bernoulli(tn_value key, tn_value probability, tn_ints dims) {
    tn_value drawn = unit_uniform(key, inexact_dtype(tn_dtype_of(probability)), dims);
    return tn_lt(drawn, tn_rank(probability) ? tn_broadcast_to(probability, dims) : probability);
}

tn_value tn_random_bernoulli(tn_value key, tn_ints dims, tn_value probability) {
    return COMPOSE(bernoulli(key, probability, dims), &key, &probability);
}

/* Sorts by random keys, in enough rounds that a tie in all of them is unlikely. */
static tn_value permutation(tn_value key, int64_t count) {
    if (!result_check(TN_I32, TN_DIMS(count), CLASS_ANY, "")) return value_failed();
    tn_value order = op_iota(position_dtype(count), TN_DIMS(count), 0);
    for (int rounds = (int)ceil(3 * log((double)max_of(count, 2)) / log(UINT32_MAX)); rounds > 0; rounds--) {
        tn_value keys = split(key, 2);
        key = tn_index(keys, 0, 0);
        order = sort_by_keys(bits(tn_index(keys, 1, 0), TN_U32, TN_DIMS(count)), order, 0);
    }
    return order;
}

tn_value tn_random_permutation(tn_value key, int64_t count) { return COMPOSE(permutation(key, count), &key); }

static tn_value categorical(tn_value key, tn_value logits, int axis) {
    const Shape *shape = shape_of(logits);
    if (!axis_resolve(shape, &axis) || !class_check("the logits", shape, CLASS_FLOAT, "floats")) return value_failed();
    return tn_argmax(tn_add(logits, gumbel(key, working_dtype(shape->dtype), shape_dims(shape))), axis);
}

tn_value tn_random_categorical(tn_value key, tn_value logits, int axis) {
    return COMPOSE(categorical(key, logits, axis), &key, &logits);
}

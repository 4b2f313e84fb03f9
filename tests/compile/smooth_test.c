/* The rewrites that keep a cost smooth in sizes and types, beside plain loops. Elements are small integers, so every
 * order of terms gives the same sums. */
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "support/callbacks.h"

enum { MOST = 1 << 15 };
static int32_t first[MOST], second[MOST], wanted[MOST];
static const tn_dtype types[] = {TN_F32, TN_I32, TN_F64, TN_I16};

static tn_value typed(const int32_t *elements, tn_dtype dtype, tn_ints dims) {
    return tn_convert(tn_tensor(TN_I32, dims, elements), dtype);
}

static tn_value drawn(int32_t *elements, tn_dtype dtype, tn_ints dims, int spread, uint64_t *seed) {
    int64_t count = 1;
    for (int axis = 0; axis < dims.count; axis++) count *= dims.at[axis];
    for (int64_t i = 0; i < count; i++) elements[i] = (int32_t)random_below(seed, 2 * spread + 1) - spread;
    return typed(elements, dtype, dims);
}

static int between(uint64_t *seed, int low, int high) { return low + (int)random_below(seed, high - low + 1); }

CALLBACK(distances) {
    tn_value offsets = tn_sub(tn_expand_dims(ARG(0), 1), ARG(1));
    return tn_convert(tn_sum(tn_mul(offsets, offsets), TN_AXES(2)), TN_I32);
}

TEST(all_pairs_of_rows_reduce_at_any_length) {
    uint64_t seed = 1;
    for (int trial = 0; trial < 24; trial++) {
        tn_scope scope = tn_open();
        int rows = between(&seed, 1, 90), columns = between(&seed, 1, 70), length = between(&seed, 15, 70);
        tn_value args = TN_LIST(drawn(first, types[trial % 4], TN_DIMS(rows, length), 5, &seed),
                                drawn(second, types[trial % 4], TN_DIMS(columns, length), 5, &seed));
        for (int at = 0; at < rows * columns; at++) {
            wanted[at] = 0;
            for (int k = 0; k < length; k++) {
                int offset = first[at / columns * length + k] - second[at % columns * length + k];
                wanted[at] += offset * offset;
            }
        }
        assert_in_every_mode(distances, NULL, args, typed(wanted, TN_I32, TN_DIMS(rows, columns)), 0);
        tn_close(scope);
    }
}

typedef struct {
    int64_t dims[2], sizes[2], strides[2], dilations[2], padding[2];
    bool is_sum;
    int initial;
} Pooling;

CALLBACK(pool) {
    const Pooling *p = data;
    const tn_window window = {
        sizeof window, {2, p->sizes}, {2, p->strides}, .low = {2, p->padding}, .window_dilation = {2, p->dilations}};
    return tn_reduce_window(binary_function(p->is_sum ? tn_add : tn_max), ARG(0), tn_int(p->initial), &window);
}

static int32_t pooled_at(const Pooling *p, int64_t row, int64_t column) {
    int32_t total = p->initial;
    for (int64_t i = 0; i < p->sizes[0] * p->sizes[1]; i++) {
        int64_t y = row * p->strides[0] + i / p->sizes[1] * p->dilations[0] - p->padding[0];
        int64_t x = column * p->strides[1] + i % p->sizes[1] * p->dilations[1] - p->padding[1];
        int32_t term = y < 0 || x < 0 ? p->initial : first[y * p->dims[1] + x];
        total = p->is_sum ? total + term : term > total ? term : total;
    }
    return total;
}

TEST(large_windows_of_any_stride_and_dilation) {
    uint64_t seed = 2;
    for (int trial = 0; trial < 60; trial++) {
        tn_scope scope = tn_open();
        Pooling p = {.is_sum = trial % 2, .initial = between(&seed, -1, 1)};
        int64_t counts[2];
        for (int axis = 0; axis < 2; axis++) {
            p.sizes[axis] = between(&seed, 1, axis == trial / 2 % 2 ? 70 : 7);
            p.strides[axis] = random_below(&seed, 2) ? 1 : between(&seed, 2, 5);
            p.dilations[axis] = random_below(&seed, 4) ? 1 : 2;
            p.padding[axis] = between(&seed, 0, 3);
            int64_t span = (p.sizes[axis] - 1) * p.dilations[axis] + 1;
            p.dims[axis] = span + between(&seed, 0, 80);
            counts[axis] = (p.dims[axis] + p.padding[axis] - span) / p.strides[axis] + 1;
        }
        tn_dtype dtype = p.is_sum || trial % 3 ? types[trial / 4 % 4] : TN_F16;
        tn_value x = drawn(first, dtype, (tn_ints){2, p.dims}, p.is_sum ? 9 : 999, &seed);
        for (int at = 0; at < counts[0] * counts[1]; at++) wanted[at] = pooled_at(&p, at / counts[1], at % counts[1]);
        assert_in_every_mode(pool, &p, TN_LIST(x), typed(wanted, dtype, (tn_ints){2, counts}), 0);
        tn_close(scope);
    }
}

/* As JAX spells it. */
CALLBACK(keep_extreme) {
    tn_value a = tn_at(ARG(0), 0), i = tn_at(ARG(0), 1), b = tn_at(ARG(1), 0), j = tn_at(ARG(1), 1);
    tn_value wins = tn_or(*(bool *)data ? tn_gt(a, b) : tn_lt(a, b), tn_ne(a, a));
    return TN_LIST(tn_select(wins, a, b), tn_select(tn_or(wins, tn_and(tn_eq(a, b), tn_lt(i, j))), i, j));
}

CALLBACK(position_of_extreme) {
    tn_value operands = TN_LIST(ARG(0), tn_iota(TN_I32, tn_dims_of(ARG(0)), 1));
    return tn_at(tn_reduce(tn_fn(keep_extreme, data), operands, TN_LIST(ARG(1), tn_int(0)), TN_AXES(1)), 1);
}

TEST(a_reduction_of_values_and_positions_finds_the_first_extreme) {
    enum { ROWS = 40, SPREAD = 20 };
    uint64_t seed = 6;
    for (int trial = 0; trial < 16; trial++) {
        tn_scope scope = tn_open();
        bool is_max = trial / 4 % 2, has_nans = trial % 2 == 0;
        int length = between(&seed, 17, 60), sign = is_max ? 1 : -1;
        int32_t initial = sign * (trial < 8 ? -SPREAD : SPREAD - 2);
        tn_value x = drawn(first, types[trial % 4], TN_DIMS(ROWS, length), SPREAD, &seed);
        if (has_nans) x = tn_where(tn_eq(x, tn_int(0)), tn_scalar(NAN), x);
        for (int row = 0; row < ROWS; row++) {
            int best = sign * initial;
            wanted[row] = 0;
            for (int at = 0; at < length; at++) {
                int rank = has_nans && !first[row * length + at] ? INT32_MAX : sign * first[row * length + at];
                if (rank > best) best = rank, wanted[row] = at;
            }
        }
        tn_value args = TN_LIST(x, typed(&initial, types[trial % 4], TN_DIMS()));
        assert_in_every_mode(position_of_extreme, &is_max, args, typed(wanted, TN_I32, TN_DIMS(ROWS)), 0);
        assert_int_equal(
            count_in_text(tn_explain(tn_fn(position_of_extreme, &is_max), args, "lower", NULL), "= reduce"), 2);
        tn_close(scope);
    }
}

CALLBACK(stack_last) { return tn_stack(args, -1); }
CALLBACK(repeat_last) { return tn_repeat(ARG(0), *(int *)data, -1); }

TEST(stacks_and_repeats_interleave_their_parts) {
    static const tn_dtype narrow[] = {TN_I8, TN_BF16, TN_F32, TN_F8E4M3FN, TN_I4};
    enum { ROWS = 3, COLUMNS = 347, COUNT = ROWS * COLUMNS };
    uint64_t seed = 3;
    for (int trial = 0; trial < 15; trial++) {
        tn_scope scope = tn_open();
        int count = 2 << trial % 3;
        tn_dtype dtype = narrow[trial / 3];
        tn_value parts[8];
        for (int64_t i = 0; i < count; i++)
            parts[i] = drawn(first + i * COUNT, dtype, TN_DIMS(ROWS, COLUMNS), 7, &seed);
        for (int at = 0; at < count * COUNT; at++) wanted[at] = first[at % count * COUNT + at / count];
        assert_in_every_mode(stack_last, NULL, tn_list(count, parts),
                             typed(wanted, dtype, TN_DIMS(ROWS, COLUMNS, count)), 0);
        for (int at = 0; at < count * COUNT; at++) wanted[at] = first[at / count];
        assert_in_every_mode(repeat_last, &count, TN_LIST(parts[0]),
                             typed(wanted, dtype, TN_DIMS(ROWS, (int64_t)COLUMNS * count)), 0);
        tn_close(scope);
    }
}

enum { KEYS = 4, SORTED = 4200 };
typedef enum { WITH_OR, WITH_SELECT, WITH_NO_KEYS, SPELLINGS } Spelling;

/* The odd keys descend. */
CALLBACK(in_turn) {
    Spelling spelling = *(Spelling *)data;
    tn_value order = tn_none();
    for (int key = KEYS - 1; key >= 0; key--) {
        tn_value a = tn_at(ARG(0), key), b = tn_at(ARG(1), key), less = key % 2 ? tn_gt(a, b) : tn_lt(a, b);
        order = key == KEYS - 1           ? less
                : spelling == WITH_OR     ? tn_or(tn_and(order, tn_eq(b, a)), less)
                : spelling == WITH_SELECT ? tn_select(tn_ne(a, b), less, order)
                                          : tn_xor(tn_and(order, tn_eq(b, a)), less);
    }
    return order;
}

CALLBACK(sort_in_turn) { return tn_at(tn_sort_by(tn_fn(in_turn, data), args, 1), KEYS); }

static int compare_positions(const void *left, const void *right) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    for (int key = 0; key < KEYS; key++) {
        int32_t rise = first[key * SORTED + a] - first[key * SORTED + b];
        if (rise) return key % 2 ? -rise : rise;
    }
    return a - b;
}

TEST(several_keys_sort_in_turn_and_stably) {
    static const tn_dtype key_types[] = {TN_I8, TN_F32, TN_I16, TN_I64, TN_BF16, TN_I32, TN_F64};
    static const int lengths[] = {SORTED, 7, 2100, 84, 100};
    uint64_t seed = 4;
    for (int trial = 0; trial < 15; trial++) {
        tn_scope scope = tn_open();
        Spelling spelling = (Spelling)(trial % SPELLINGS);
        int length = lengths[trial % 5];
        tn_ints dims = TN_DIMS(SORTED / length, length);
        tn_value operands[KEYS + 1];
        for (int64_t key = 0; key < KEYS; key++)
            operands[key] =
                drawn(first + key * SORTED, key_types[random_below(&seed, COUNT_OF(key_types))], dims, 2, &seed);
        for (int at = 0; at < SORTED; at++) wanted[at] = at;
        operands[KEYS] = typed(wanted, TN_I32, dims);
        for (int at = 0; at < SORTED; at += length) qsort(wanted + at, length, sizeof *wanted, compare_positions);
        tn_value args = tn_list(KEYS + 1, operands);
        assert_in_every_mode(sort_in_turn, &spelling, args, typed(wanted, TN_I32, dims), 0);
        tn_value plan = tn_explain(tn_fn(sort_in_turn, &spelling), args, "kernels", NULL);
        assert_int_equal(count_in_text(plan, "top_k") == 0, spelling == WITH_NO_KEYS);
        tn_close(scope);
    }
}

CALLBACK(running_sum) { return tn_cumsum(tn_complex(ARG(0), tn_neg(ARG(0))), 1); }

TEST(a_long_complex_line_accumulates) {
    enum { OUTER = 2, LENGTH = 1000, INNER = 3 };
    tn_scope scope = tn_open();
    tn_ints dims = TN_DIMS(OUTER, LENGTH, INNER);
    tn_value x = drawn(first, TN_F32, dims, 9, &(uint64_t){5});
    for (int at = 0; at < OUTER * LENGTH * INNER; at++)
        wanted[at] = first[at] + (at / INNER % LENGTH ? wanted[at - INNER] : 0);
    tn_value sums = typed(wanted, TN_F32, dims);
    assert_in_every_mode(running_sum, NULL, TN_LIST(x), tn_complex(sums, tn_neg(sums)), 0);
    tn_close(scope);
}

CALLBACK(transposed_sum) { return tn_add(tn_swap_axes(ARG(0), 1, 2), ARG(1)); }

TEST(transposes_of_any_size_and_type) {
    static const tn_dtype all[] = {TN_F32, TN_I8, TN_F64, TN_BF16, TN_C64, TN_I64, TN_C128, TN_F16};
    uint64_t seed = 7;
    for (int trial = 0; trial < 48; trial++) {
        tn_scope scope = tn_open();
        tn_dtype dtype = all[trial % 8];
        int batch = between(&seed, 1, 3), rows = between(&seed, 4, 100), columns = between(&seed, 8, 100);
        tn_value args = TN_LIST(drawn(first, dtype, TN_DIMS(batch, rows, columns), 60, &seed),
                                drawn(second, dtype, TN_DIMS(batch, columns, rows), 60, &seed));
        for (int at = 0; at < batch * rows * columns; at++)
            wanted[at] = second[at] + first[(at / rows / columns * rows + at % rows) * columns + at / rows % columns];
        assert_value(tn_call(tn_jit(FN(transposed_sum), NULL), args), typed(wanted, dtype, tn_dims_of(tn_at(args, 1))),
                     0);
        tn_close(scope);
    }
}

typedef struct {
    int window[2], stride, dilation;
    bool channels_first;
} Depthwise;

/* (weights, images, cotangent), each with its channels last. */
CALLBACK(depthwise_loss) {
    const Depthwise *d = data;
    tn_ints order = d->channels_first ? TN_AXES(0, 3, 1, 2) : TN_AXES(0, 1, 2, 3);
    tn_ints layout = d->channels_first ? TN_AXES(0, 1, 2, 3) : TN_AXES(0, 3, 1, 2);
    tn_convolution_options options = {sizeof options,
                                      .input_layout = layout,
                                      .output_layout = layout,
                                      .kernel_layout = TN_AXES(3, 2, 0, 1),
                                      .strides = TN_INTS(d->stride, d->stride),
                                      .kernel_dilation = TN_INTS(d->dilation, d->dilation),
                                      .feature_groups = tn_dim(ARG(1), 3)};
    return tn_sum(tn_mul(tn_convolution(tn_transpose(ARG(1), order), ARG(0), &options), tn_transpose(ARG(2), order)),
                  TN_ALL_AXES);
}

TEST(the_gradient_of_depthwise_weights) {
    enum { BATCH = 3, SIDE = 12 };
    uint64_t seed = 8;
    for (int trial = 0; trial < 12; trial++) {
        tn_scope scope = tn_open();
        Depthwise d = {{between(&seed, 1, 3), between(&seed, 1, 4)}, 1 + trial % 2, 1 + trial / 2 % 2, trial % 3 == 0};
        int channels = between(&seed, 2, 11), taps = d.window[0] * d.window[1], sides[2];
        for (int i = 0; i < 2; i++) sides[i] = (SIDE - 1) * d.stride + (d.window[i] - 1) * d.dilation + 1;
        tn_ints dims = TN_DIMS(d.window[0], d.window[1], 1, channels);
        tn_value args =
            TN_LIST(tn_ones(TN_F32, dims), drawn(first, TN_F32, TN_DIMS(BATCH, sides[0], sides[1], channels), 5, &seed),
                    drawn(second, TN_F32, TN_DIMS(BATCH, SIDE, SIDE, channels), 5, &seed));
        for (int at = 0; at < taps * channels; at++) {
            int tap = at / channels, channel = at % channels;
            wanted[at] = 0;
            for (int pixel = 0; pixel < BATCH * SIDE * SIDE; pixel++) {
                int y = pixel / SIDE % SIDE * d.stride + tap / d.window[1] * d.dilation;
                int x = pixel % SIDE * d.stride + tap % d.window[1] * d.dilation;
                wanted[at] += second[pixel * channels + channel] *
                              first[((pixel / SIDE / SIDE * sides[0] + y) * sides[1] + x) * channels + channel];
            }
        }
        assert_function_in_every_mode(tn_grad(tn_fn(depthwise_loss, &d)), args, typed(wanted, TN_F32, dims), 0);
        tn_close(scope);
    }
}

CALLBACK(are_nan_after_arithmetic) {
    tn_value narrow = tn_bitcast(ARG(0), TN_BF16), wide = tn_bitcast(ARG(1), TN_F32);
    tn_value chain = tn_div(tn_sub(tn_scalar(3), tn_mul(tn_add(narrow, narrow), narrow)), narrow);
    return TN_LIST(tn_is_nan(chain), tn_is_nan(tn_convert(tn_add(wide, tn_convert(narrow, TN_F32)), TN_BF16)));
}

/* Rounding would carry out of such a payload. */
TEST(a_nan_of_all_ones_survives_rounding_to_bf16) {
    tn_value args =
        TN_LIST(tn_convert(I32S(TN_DIMS(4), 0x7fff, 0xffff, 0x7f81, 0x3f80), TN_U16), I32S(TN_DIMS(4), 0, 0, 0, -1));
    tn_value nans = TN_LIST(tn_convert(I32S(TN_DIMS(4), 1, 1, 1, 0), TN_BOOL), tn_ones(TN_BOOL, TN_DIMS(4)));
    assert_in_every_mode(are_nan_after_arithmetic, NULL, args, nans, 0);
}

CALLBACK(scatter_into_padding) {
    tn_window window = {sizeof window, TN_INTS(1, 2), TN_INTS(2, 1), .low = TN_INTS(1, 0), .high = TN_INTS(1, 0)};
    return tn_select_and_scatter(binary_function(tn_ge), binary_function(tn_add), ARG(0), ARG(1), tn_int(7), &window);
}

TEST(windows_that_all_lie_in_padding_change_nothing) {
    tn_value args = TN_LIST(tn_ones(TN_F32, TN_DIMS(1, 31)), tn_ones(TN_F32, TN_DIMS(2, 30)));
    assert_in_every_mode(scatter_into_padding, NULL, args, tn_full(TN_F32, TN_DIMS(1, 31), 7), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_pairs_of_rows_reduce_at_any_length),
        cmocka_unit_test(large_windows_of_any_stride_and_dilation),
        cmocka_unit_test(a_reduction_of_values_and_positions_finds_the_first_extreme),
        cmocka_unit_test(stacks_and_repeats_interleave_their_parts),
        cmocka_unit_test(several_keys_sort_in_turn_and_stably),
        cmocka_unit_test(a_long_complex_line_accumulates),
        cmocka_unit_test(windows_that_all_lie_in_padding_change_nothing),
        cmocka_unit_test(transposes_of_any_size_and_type),
        cmocka_unit_test(the_gradient_of_depthwise_weights),
        cmocka_unit_test(a_nan_of_all_ones_survives_rounding_to_bf16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

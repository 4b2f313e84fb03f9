/* The promotion table, and broadcasting, and the memory and graphs that functions leave behind. */
#include <string.h>

#include "base/memory.h"
#include "support/modes.h"

/* jax.numpy.promote_types with 64-bit types on, but with f32 for its weak float. Rows and columns are in tn_dtype's
 * order. */
static const char *const promoted[] = {
    "bool i8   i16  i32  i64  u8   u16  u32  u64  f16  bf16 f32  f64  c64  c128",
    "i8   i8   i16  i32  i64  i16  i32  i64  f32  f16  bf16 f32  f64  c64  c128",
    "i16  i16  i16  i32  i64  i16  i32  i64  f32  f16  bf16 f32  f64  c64  c128",
    "i32  i32  i32  i32  i64  i32  i32  i64  f32  f16  bf16 f32  f64  c64  c128",
    "i64  i64  i64  i64  i64  i64  i64  i64  f32  f16  bf16 f32  f64  c64  c128",
    "u8   i16  i16  i32  i64  u8   u16  u32  u64  f16  bf16 f32  f64  c64  c128",
    "u16  i32  i32  i32  i64  u16  u16  u32  u64  f16  bf16 f32  f64  c64  c128",
    "u32  i64  i64  i64  i64  u32  u32  u32  u64  f16  bf16 f32  f64  c64  c128",
    "u64  f32  f32  f32  f32  u64  u64  u64  u64  f16  bf16 f32  f64  c64  c128",
    "f16  f16  f16  f16  f16  f16  f16  f16  f16  f16  f32  f32  f64  c64  c128",
    "bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 f32  bf16 f32  f64  c64  c128",
    "f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f32  f64  c64  c128",
    "f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  f64  c128 c128",
    "c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c64  c128 c64  c128",
    "c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128 c128",
};

static void types_promote_as_in_jax(void **state) {
    (void)state;
    for (tn_dtype left = TN_BOOL; left <= TN_C128; left++) {
        const char *row = promoted[left - TN_BOOL];
        for (tn_dtype right = TN_BOOL; right <= TN_C128; right++) {
            char expected[8];
            int length;
            assert_int_equal(sscanf(row, "%7s%n", expected, &length), 1);
            row += length;
            assert_string_equal(tn_dtype_name(tn_promote_types(left, right)), expected);
            tn_value product = tn_mul(tn_ones(left, TN_DIMS(2)), tn_ones(right, TN_DIMS()));
            assert_value(product, tn_ones(tn_promote_types(left, right), TN_DIMS(2)), 0);
        }
    }
    assert_int_equal(tn_promote_types(TN_F32, (tn_dtype)77), TN_NO_DTYPE);
}

/* Counts from `first`, with each of the last `rank` sizes either that of `dims` or 1. */
static tn_value random_operand(uint64_t *seed, const int64_t dims[3], int64_t first) {
    int64_t own[3], count = 1;
    int rank = (int)random_below(seed, 4);
    for (int axis = 0; axis < rank; axis++) count *= own[axis] = random_below(seed, 3) ? dims[3 - rank + axis] : 1;
    return tn_reshape(tn_arange(TN_I32, first, first + count, 1), tn_ints_from(rank, own));
}

static void eager_broadcasts_match_explicit_ones(void **state) {
    (void)state;
    static const int64_t sizes[] = {0, 1, 2, 3, 7, 32, 67};
    uint64_t seed = 1;
    for (int trial = 0; trial < 600; trial++) {
        tn_scope scope = tn_open();
        int64_t dims[3];
        for (int axis = 0; axis < 3; axis++) dims[axis] = sizes[random_below(&seed, COUNT_OF(sizes))];
        tn_value x = random_operand(&seed, dims, 0), y = random_operand(&seed, dims, 5), difference = tn_sub(x, y);
        tn_value full_x = tn_broadcast_to(x, tn_dims_of(difference)),
                 full_y = tn_broadcast_to(y, tn_dims_of(difference));
        assert_value(difference, tn_sub(full_x, full_y), 0);
        assert_value(tn_lt(x, y), tn_lt(full_x, full_y), 0);
        assert_value(tn_where(x, y, tn_int(-1)), tn_where(full_x, full_y, tn_full_like(full_x, -1)), 0);
        tn_close(scope);
    }
}

static tn_value scale_and_shift(tn_value args, void *data) {
    (void)data;
    return tn_add(tn_mul(args, tn_scalar(0.1)), tn_int(3));
}

static void scalars_bring_no_wide_types_into_a_graph(void **state) {
    (void)state;
    const char *text = tn_static_text_of(tn_graph_text(tn_fn(scale_and_shift, NULL), tn_spec(TN_F16, TN_DIMS(4))));
    assert_non_null(text);
    assert_null(strstr(text, "64"));
    assert_null(strstr(text, "weak"));
}

static void composed_functions_keep_only_their_result(void **state) {
    (void)state;
    tn_value x = tn_ones(TN_F32, TN_DIMS(2, 4));
    MemoryWatch watch = {0};
    memory_watch = &watch;
    tn_scope scope = tn_open();
    tn_value normalised = tn_layer_norm(tn_gelu(x), x, x, 1e-5), attended = tn_attention(x, x, x);
    int64_t live = watch.live_blocks;
    assert_int_equal(tn_check(normalised), TN_ERROR_ARGUMENT);
    assert_int_equal(tn_check(attended), TN_OK);
    tn_close(scope);
    memory_watch = NULL;
    assert_in_range(live, 3, 4); /* two tensors, one of which may be a view, and an error */
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(types_promote_as_in_jax),
                                       cmocka_unit_test(eager_broadcasts_match_explicit_ones),
                                       cmocka_unit_test(scalars_bring_no_wide_types_into_a_graph),
                                       cmocka_unit_test(composed_functions_keep_only_their_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

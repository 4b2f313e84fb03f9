/* Attention with masks, caches and grouped queries, beside a loop over the visible keys in double precision. */
#include <math.h>
#include <stdlib.h>

#include "support/callbacks.h"

enum { DEPTH = 6, OUTPUTS = 5 };

static tn_value noise(uint64_t seed, tn_ints dims) { return tn_random_normal(tn_key(seed), TN_F32, dims); }

static const double *doubles(tn_value x) {
    const void *data = NULL;
    assert_int_equal(tn_data(tn_convert(x, TN_F64), &data), TN_OK);
    return data;
}

/* For (query, key, value, mask), each with a first axis of heads but for the mask, which broadcasts. */
static tn_value by_definition(tn_value args) {
    int64_t heads = tn_dim(ARG(0), 0), queries = tn_dim(ARG(0), 1), keys = tn_dim(ARG(1), 1);
    tn_value mask = tn_broadcast_to(ARG(3), TN_DIMS(heads, queries, keys));
    const double *query = doubles(ARG(0)), *key = doubles(ARG(1)), *value = doubles(ARG(2));
    const double *bias = doubles(tn_dtype_of(mask) == TN_BOOL ? tn_log(tn_convert(mask, TN_F32)) : mask);
    double *result = calloc((size_t)(heads * queries * OUTPUTS), sizeof *result);
    for (int64_t row = 0; result && row < heads * queries; row++) {
        int64_t first = row / queries / (heads / tn_dim(ARG(1), 0)) * keys;
        double total = 0;
        for (int64_t k = 0; k < keys; k++) {
            double score = bias[row * keys + k];
            if (score == -INFINITY) continue;
            for (int i = 0; i < DEPTH; i++)
                score += query[row * DEPTH + i] * key[(first + k) * DEPTH + i] / sqrt(DEPTH);
            for (int i = 0; i < OUTPUTS; i++)
                result[row * OUTPUTS + i] += exp(score) * value[(first + k) * OUTPUTS + i];
            total += exp(score);
        }
        for (int i = 0; total != 0 && i < OUTPUTS; i++) result[row * OUTPUTS + i] /= total;
    }
    tn_value expected = tn_convert(tn_tensor(TN_F64, TN_DIMS(heads, queries, OUTPUTS), result), TN_F32);
    free(result);
    return expected;
}

CALLBACK(attend) { return tn_attention_with(ARG(0), ARG(1), ARG(2), TN_OPTIONS(tn_attention_options, .mask = ARG(3))); }
CALLBACK(attend_causally) {
    return tn_attention_with(ARG(0), ARG(1), ARG(2), TN_OPTIONS(tn_attention_options, .causal = true));
}

static tn_value operands(int64_t heads, int64_t key_heads, int64_t queries, int64_t keys, tn_value mask) {
    return TN_LIST(noise(1, TN_DIMS(heads, queries, DEPTH)), noise(2, TN_DIMS(key_heads, keys, DEPTH)),
                   noise(3, TN_DIMS(key_heads, keys, OUTPUTS)), mask);
}

static tn_value between(int64_t first, int64_t end, int64_t keys) {
    tn_value positions = tn_arange(TN_I32, 0, keys, 1);
    return tn_and(tn_ge(positions, tn_int(first)), tn_lt(positions, tn_int(end)));
}

/* Puts `bad` into the keys (operand 1) or the values (operand 2) at the marked positions. */
static tn_value spoiled(tn_value args, int operand, tn_value marks, double bad) {
    return tn_set_at(args, operand, tn_where(tn_expand_dims(marks, -1), tn_scalar(bad), ARG(operand)));
}

TEST(random_masks_hide_nans_and_infinities) {
    uint64_t seed = 1;
    for (int turn = 0; turn < 36; turn++) {
        int64_t key_heads = 1 + random_below(&seed, 2), heads = key_heads * (1 + random_below(&seed, 3));
        int64_t queries = 1 + turn % 3 * 2, keys = (int64_t[]){4, 64, 65, 200}[turn % 4];
        tn_value key = tn_key(random_bits(&seed));
        tn_value mask = tn_random_bernoulli(
            key, TN_DIMS(random_below(&seed, 2) ? heads : 1, random_below(&seed, 3) ? queries : 1, keys),
            tn_scalar(0.4));
        mask = tn_and(mask, between(random_below(&seed, keys / 2), 1 + keys / 2 + random_below(&seed, keys), keys));
        if (random_below(&seed, 2)) mask = tn_where(mask, noise(4, tn_dims_of(mask)), tn_scalar(-INFINITY));
        tn_value args = operands(heads, key_heads, queries, keys, mask);
        for (int i = 0; i < 4; i++) {
            int64_t at = random_below(&seed, keys);
            args = spoiled(args, i ? 2 : 1, between(at, at + 1, keys), (double[]){NAN, NAN, INFINITY, -INFINITY}[i]);
        }
        assert_in_every_mode(attend, NULL, args, by_definition(args), 1e-5);
    }
}

TEST(later_keys_never_reach_earlier_queries) {
    tn_value args = operands(4, 2, 5, 7, tn_tril(tn_ones(TN_BOOL, TN_DIMS(5, 7)), 2));
    args = spoiled(spoiled(spoiled(args, 1, between(6, 7, 7), NAN), 2, between(5, 6, 7), NAN), 2, between(4, 5, 7),
                   INFINITY);
    assert_true(tn_item(tn_all(tn_is_finite(tn_slice_axis(by_definition(args), 0, 2, 1, 1)), TN_ALL_AXES)));
    assert_in_every_mode(attend_causally, NULL, args, by_definition(args), 1e-5);
}

static tn_value cache_holding(int64_t first, int64_t end) {
    enum { CAPACITY = 150 };
    tn_value held = between(first, end, CAPACITY);
    return spoiled(spoiled(operands(4, 2, 1, CAPACITY, held), 1, tn_not(held), NAN), 2, tn_not(held), NAN);
}

TEST(one_program_serves_every_length_of_a_cache) {
    tn_function step = tn_jit(FN(attend), NULL);
    for (int64_t end = 0; end <= 150; end++) {
        tn_value args = cache_holding(end % 2 * end / 2, end);
        assert_value(tn_call(step, args), by_definition(args), 1e-5);
    }
    tn_value graph = tn_explain(FN(attend), cache_holding(0, 9), "lower", NULL);
    assert_int_equal(count_in_text(graph, "while"), 1);
    assert_int_equal(count_in_text(graph, "f32[2, 2, 1, 150]"), 0); /* the scores of every key */
}

TEST(blocks_keep_the_limits_of_softmax) {
    tn_value zeros = tn_zeros(TN_F32, TN_DIMS(130, 1)), query = tn_zeros(TN_F32, TN_DIMS(1, 1));
    tn_value both = tn_or(between(3, 4, 130), between(99, 100, 130));
    assert_in_every_mode(attend, NULL,
                         TN_LIST(query, zeros, tn_iota(TN_F32, TN_DIMS(130, 1), 0),
                                 tn_where(both, tn_full(TN_F32, TN_DIMS(), INFINITY), tn_int(0))),
                         F32S(TN_DIMS(1, 1), 51), 1e-6);
    assert_in_every_mode(attend, NULL, TN_LIST(query, zeros, tn_full_like(zeros, 3e38), between(0, 130, 130)),
                         F32S(TN_DIMS(1, 1), 3e38f), 1e-5);
}

CALLBACK(total) { return tn_sum(tn_sin(attend(args, NULL)), TN_ALL_AXES); }

CALLBACK(total_over_first_keys) {
    tn_value keys = tn_repeat(tn_slice_axis(ARG(1), 0, *(int64_t *)data, 1, 1), 2, 0);
    tn_value values = tn_repeat(tn_slice_axis(ARG(2), 0, *(int64_t *)data, 1, 1), 2, 0);
    tn_value scores = tn_div(tn_matmul(ARG(0), tn_swap_axes(keys, 1, 2)), tn_scalar(sqrt(DEPTH)));
    return tn_sum(tn_sin(tn_matmul(tn_softmax(scores, -1), values)), TN_ALL_AXES);
}

TEST(a_cache_is_differentiated_and_batched) {
    int64_t held = 70;
    tn_value args = cache_holding(0, held), other = cache_holding(20, 140);
    tn_grad_options all = {sizeof all, TN_INTS(0, 1, 2)};
    tn_function plain = tn_fn(total_over_first_keys, &held);
    tn_value slopes = tn_call(tn_grad_with(plain, &all), args);
    assert_function_in_every_mode(tn_grad_with(FN(total), &all), args, slopes, 1e-5);
    assert_value(tn_call(tn_grad_with(tn_jit(FN(total), NULL), &all), args), slopes, 1e-5);
    assert_function_in_every_mode(tn_hessian(FN(total)), args, tn_call(tn_hessian(plain), args), 1e-5);

    tn_value batch = TN_LIST();
    for (int i = 0; i < 4; i++) batch = tn_append(batch, tn_stack(TN_LIST(ARG(i), tn_at(other, i)), 0));
    assert_function_in_every_mode(tn_vmap(FN(attend)), batch,
                                  tn_stack(TN_LIST(by_definition(args), by_definition(other)), 0), 1e-5);
    tn_value both = tn_stack(TN_LIST(tn_at(slopes, 0), tn_call(tn_grad(FN(total)), other)), 0);
    assert_function_in_every_mode(tn_vmap(tn_grad(FN(total))), batch, both, 1e-5);
}

TEST(a_cache_may_be_narrow) {
    tn_value args = cache_holding(0, 100);
    for (int i = 1; i <= 2; i++) args = tn_set_at(args, i, tn_convert(ARG(i), TN_F16));
    assert_in_every_mode(attend, NULL, args, by_definition(args), 1e-5);
}

TEST(heads_and_masks_that_do_not_fit_are_refused) {
    assert_refused(attend(operands(3, 2, 1, 4, between(0, 1, 4)), NULL), "tn_attention_with");
    assert_refused(attend(operands(4, 2, 1, 4, tn_ones(TN_BOOL, TN_DIMS(2, 1, 4))), NULL),
                   "one head or those of the query");
    assert_refused(attend(operands(4, 2, 1, 4, tn_ones(TN_BOOL, TN_DIMS(3, 1, 4))), NULL),
                   "one head or those of the query");
    assert_refused(attend(operands(4, 2, 1, 4, between(0, 1, 5)), NULL), "bool[5]");
    assert_refused(tn_call(tn_jit(FN(attend), NULL), operands(4, 2, 2, 99, tn_ones(TN_BOOL, TN_DIMS(3, 99)))),
                   "3, 99]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_masks_hide_nans_and_infinities),
        cmocka_unit_test(later_keys_never_reach_earlier_queries),
        cmocka_unit_test(one_program_serves_every_length_of_a_cache),
        cmocka_unit_test(blocks_keep_the_limits_of_softmax),
        cmocka_unit_test(a_cache_is_differentiated_and_batched),
        cmocka_unit_test(a_cache_may_be_narrow),
        cmocka_unit_test(heads_and_masks_that_do_not_fit_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The passes that skip hidden keys and move channels, beside the interpreter. */
#include <math.h>

#include "support/callbacks.h"

enum { HEADS = 2, QUERIES = 650, KEYS = 660, WIDTH = 8 };

typedef enum { CAUSAL, WINDOW, CONSTANT, STRICT, MASK_KINDS } MaskKind;

typedef struct {
    MaskKind kind;
    double fill;
} Masking;

static tn_value visible_keys(MaskKind kind) {
    static bool lower[QUERIES][KEYS];
    tn_value query = tn_iota(TN_I32, TN_DIMS(QUERIES, KEYS), 0), key = tn_iota(TN_I32, TN_DIMS(QUERIES, KEYS), 1);
    if (kind == CAUSAL) return tn_ge(tn_add(query, tn_int(KEYS - QUERIES)), key);
    if (kind == WINDOW) return tn_and(tn_ge(query, key), tn_lt(tn_sub(query, key), tn_int(40)));
    if (kind == STRICT) return tn_gt(query, key); /* the first query sees nothing */
    for (int i = 0; i < QUERIES * KEYS; i++) lower[i / KEYS][i % KEYS] = i % KEYS <= i / KEYS;
    return tn_constant(TN_BOOL, TN_DIMS(QUERIES, KEYS), lower);
}

static tn_value for_each_key(tn_value rows) { return tn_reshape(rows, TN_DIMS(HEADS, QUERIES, 1)); }

CALLBACK(attend) {
    const Masking *masking = data;
    tn_value scores = tn_mul(tn_matmul(ARG(0), tn_transpose(ARG(1), TN_AXES(0, 2, 1))), tn_scalar(0.5));
    scores = tn_where(visible_keys(masking->kind), scores, tn_scalar(masking->fill));
    tn_value weights = tn_exp(tn_sub(scores, for_each_key(tn_reduce_max(scores, TN_AXES(2)))));
    return tn_matmul(tn_div(weights, for_each_key(tn_sum(weights, TN_AXES(2)))), ARG(2));
}

static tn_value wave(tn_ints dims, double step) { return tn_sin(tn_mul(counting_tensor(dims), tn_scalar(step))); }

static tn_value with_element(tn_value x, int64_t position, double value) {
    return tn_where(tn_eq(counting_tensor(tn_dims_of(x)), tn_int(position)), tn_scalar(value), x);
}

TEST(hidden_keys_are_skipped_and_still_give_their_nans) {
    static const double fills[] = {-1e9, -INFINITY, 0.5};
    for (int i = 0; i < (is_emulated() ? 1 : 3 * MASK_KINDS); i++) {
        tn_scope scope = tn_open();
        Masking masking = {(MaskKind)(i / 3), fills[i % 3]};
        tn_value values = with_element(wave(TN_DIMS(HEADS, KEYS, WIDTH), 0.3), (int64_t)(KEYS - 1) * WIDTH, NAN);
        values = with_element(values, (int64_t)(KEYS - 9) * WIDTH + 1, INFINITY);
        tn_value args =
            TN_LIST(wave(TN_DIMS(HEADS, QUERIES, WIDTH), 0.7), wave(TN_DIMS(HEADS, KEYS, WIDTH), 1.1), values);
        tn_function function = tn_fn(attend, &masking);
        assert_true(count_in_text(tn_explain(function, args, "masks", NULL), "f32[2, 128, 256] = dot") > 0);
        assert_value(tn_call(tn_jit(function, NULL), args), attend(args, &masking), 1e-5);
        tn_close(scope);
    }
}

CALLBACK(attention_loss) {
    tn_value scores = tn_add(tn_matmul(ARG(0), tn_transpose(ARG(1), TN_AXES(0, 2, 1))), ARG(3));
    tn_ints dims = TN_DIMS(tn_dim(scores, 1), tn_dim(scores, 2));
    scores = tn_where(tn_ge(tn_iota(TN_I32, dims, 0), tn_iota(TN_I32, dims, 1)), scores, tn_scalar(-1e9));
    return tn_sum(tn_sin(tn_matmul(tn_softmax(scores, -1), ARG(2))), TN_ALL_AXES);
}

CALLBACK(causal_loss) {
    tn_attention_options options = {sizeof options, .causal = true};
    return tn_sum(tn_sin(tn_attention_with(ARG(0), ARG(1), ARG(2), &options)), TN_ALL_AXES);
}

static tn_value attention_operands(int64_t length) {
    tn_ints dims = TN_DIMS(HEADS, length, WIDTH);
    return TN_LIST(wave(dims, 0.7), wave(dims, 1.1), wave(dims, 0.3), wave(TN_DIMS(length), 0.9));
}

static size_t workspace_of(tn_function function, int64_t length) {
    tn_executable_info info = {sizeof info};
    tn_jit_options options = {sizeof options, .threads = 2};
    assert_int_equal(tn_executable_info_of(tn_compile(function, attention_operands(length), &options), &info), TN_OK);
    return info.workspace_bytes;
}

TEST(attention_and_its_gradient_take_memory_in_proportion_to_the_length) {
    for (int i = 0; i < 2; i++) {
        tn_scope scope = tn_open();
        tn_grad_options options = {sizeof options, .arguments = TN_INTS(0, 1, 2, 3)};
        tn_function loss = i ? FN(causal_loss) : FN(attention_loss), gradient = tn_grad_with(loss, &options);
        tn_value args = attention_operands(1100);
        if (!is_emulated()) assert_value(tn_call(tn_jit(gradient, NULL), args), tn_call(gradient, args), 1e-4);
        /* One array of scores would take 2 GiB. */
        assert_in_range(workspace_of(loss, 16384), 1, 64 << 20);
        assert_in_range(workspace_of(gradient, 16384), 1, 128 << 20);
        tn_close(scope);
    }
}

static tn_value convolve(tn_value x, tn_value kernel, int64_t groups) {
    tn_ints padding = TN_INTS(tn_dim(kernel, 2) / 2, tn_dim(kernel, 3) / 2);
    tn_convolution_options options = {sizeof options, .low = padding, .high = padding, .feature_groups = groups};
    return tn_convolution(x, kernel, &options);
}

CALLBACK(network) {
    tn_layer_options first = {sizeof first, .channels_first = true};
    tn_value bias = tn_reshape(tn_iota(TN_F32, TN_DIMS(16), 0), TN_DIMS(16, 1, 1));
    tn_value x = tn_tanh(tn_add(convolve(ARG(0), ARG(1), 1), tn_mul(bias, tn_scalar(0.1))));
    x = tn_max_pool_with(tn_add(x, tn_tanh(convolve(x, ARG(2), 16))), TN_INTS(2, 2), &first);
    tn_value gate = tn_reshape(tn_sum(x, TN_AXES(2, 3)), TN_DIMS(2, 16, 1, 1));
    x = tn_concatenate(TN_LIST(tn_mul(x, tn_tanh(gate)), tn_flip(x, TN_AXES(3))), 1);
    return convolve(tn_slice_axis(x, 1, 6, 1, 2), ARG(3), 2);
}

CALLBACK(network_loss) { return tn_sum(tn_sin(network(args, data)), TN_ALL_AXES); }

TEST(channels_go_last_and_stay_there) {
    tn_scope scope = tn_open();
    tn_value args = TN_LIST(wave(TN_DIMS(2, 3, 12, 10), 0.7), wave(TN_DIMS(16, 3, 3, 3), 1.1),
                            wave(TN_DIMS(16, 1, 3, 5), 0.4), tn_mul(wave(TN_DIMS(24, 16, 3, 1), 0.9), tn_scalar(0.1)));
    tn_value graph = tn_explain(FN(network), args, "layout", NULL);
    assert_int_equal(count_in_text(graph, "output_layout=[0, 3, 1, 2]"), 3);
    assert_int_equal(count_in_text(graph, "f32[2, 16, 12, 10] ="), 1); /* the bias, as a view */
    assert_value(tn_call(tn_jit(FN(network), NULL), args), network(args, NULL), 1e-4);
    tn_grad_options options = {sizeof options, .arguments = TN_INTS(0, 1, 2, 3)};
    tn_function gradient = tn_grad_with(FN(network_loss), &options);
    assert_value(tn_call(tn_jit(gradient, NULL), args), tn_call(gradient, args), 1e-3);
    tn_close(scope);
}

CALLBACK(two_layers) { return convolve(tn_tanh(convolve(ARG(0), ARG(1), 1)), ARG(1), 1); }

TEST(a_convolution_writes_inside_the_border_of_the_next) {
    tn_scope scope = tn_open();
    tn_value args = TN_LIST(wave(TN_DIMS(2, 16, 9, 7), 0.7), tn_mul(wave(TN_DIMS(16, 16, 3, 3), 1.1), tn_scalar(0.1)));
    assert_int_equal(count_in_text(tn_explain(FN(two_layers), args, "memory", NULL), " 8064 bytes  workspace"), 1);
    assert_value(tn_call(tn_jit(FN(two_layers), NULL), args), two_layers(args, NULL), 1e-5);
    tn_close(scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_keys_are_skipped_and_still_give_their_nans),
        cmocka_unit_test(attention_and_its_gradient_take_memory_in_proportion_to_the_length),
        cmocka_unit_test(channels_go_last_and_stay_there),
        cmocka_unit_test(a_convolution_writes_inside_the_border_of_the_next)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

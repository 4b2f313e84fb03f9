/* The composed functions by name: all are there, and each attribute reaches its parameter. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/callbacks.h"

static void check_header_is_listed(tn_value operations, const char *header) {
    char line[512], name[64];
    snprintf(line, sizeof line, TEST_SOURCE_DIR "/../include/tenon/%s", header);
    FILE *file = fopen(line, "r");
    assert_non_null(file);
    int found = 0;
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "TN_API tn_value tn_%63[^(]", name) != 1 || strstr(line, "_with(")) continue;
        if (!tn_has(operations, name)) fail_msg("tn_%s needs a row in composed.def", name);
        found++;
    }
    fclose(file);
    assert_true(found > 0);
}

TEST(every_array_and_network_function_is_listed) {
    const char *headers[] = {"elementwise.h", "array.h", "random.h", "nn.h", "quantize.h", "optim.h"};
    for (int i = 0; i < COUNT_OF(headers); i++) check_header_is_listed(tn_operations(), headers[i]);
}

/* Each attribute is written as NAME=NUMBER, where the number serves as the only entry of a list too. A dtype is f32. */
static tn_value by_name(const char *name, tn_value inputs, const char *numbers) {
    tn_value kinds = tn_get(tn_get(tn_operations(), name), "attributes"), attributes = TN_GROUP();
    if (tn_has(kinds, "dtype"))
        attributes = tn_set(attributes, "dtype", tn_static_text(strstr(name, "_int") ? "i32" : "f32"));
    for (const char *equals; (equals = strchr(numbers, '='));) {
        char key[32], *end;
        snprintf(key, sizeof key, "%.*s", (int)(equals - numbers), numbers);
        double number = strtod(equals + 1, &end);
        const char *kind = tn_static_text_of(tn_get(kinds, key));
        if (!kind) fail_msg("%s has no attribute %s", name, key);
        tn_value value = kind && kind[0] == 'f' ? tn_scalar(number) : tn_static_int((int64_t)number);
        attributes = tn_set(attributes, key, kind && strncmp(kind, "ints", 4) == 0 ? TN_LIST(value) : value);
        numbers = end + (*end == ' ');
    }
    return tn_leaves(tn_dispatch(name, inputs, attributes));
}
#define SAME(name, inputs, numbers, typed)                                                                             \
    check_value(by_name(name, inputs, numbers), tn_leaves(typed), 0, name, __FILE__, __LINE__)

TEST(array_attributes_reach_their_parameters) {
    tn_value v = F32S(TN_DIMS(4), 3, 1, 4, 2), t = counting_tensor(TN_DIMS(2, 3, 4)), ids = I32S(TN_DIMS(2), 1, 3);
    tn_value none = TN_LIST(), of_v = TN_LIST(v), of_t = TN_LIST(t);
    SAME("is_close", TN_LIST(v, tn_int(4)), "relative=0.25 absolute=1", tn_is_close(v, tn_int(4), 0.25, 1));
    SAME("arange", none, "start=2 stop=9 step=3", tn_arange(TN_F32, 2, 9, 3));
    SAME("linspace", none, "start=2 stop=9 count=3", tn_linspace(TN_F32, 2, 9, 3));
    SAME("eye", none, "rows=2 columns=3", tn_eye(TN_F32, 2, 3));
    SAME("one_hot", TN_LIST(ids), "classes=5", tn_one_hot(TN_F32, ids, 5));
    SAME("diagonal", of_t, "diagonal=2", tn_diagonal(t, 2));
    SAME("meshgrid", TN_LIST(v, ids), "", tn_meshgrid(TN_LIST(v, ids)));
    SAME("var", of_t, "axes=1 ddof=1", tn_var_with(t, TN_AXES(1), TN_OPTIONS(tn_reduction_options, .ddof = 1)));
    SAME("argsort", of_v, "axis=0 descending=1", I32S(TN_DIMS(4), 2, 0, 3, 1));
    SAME("quantile", of_t, "share=0.25 axis=1", tn_quantile(t, 0.25, 1));
    SAME("search_sorted", TN_LIST(ids, v), "right=1", tn_search_sorted(ids, v, true));
    SAME("flatten", of_t, "first_axis=1", tn_flatten(t, 1));
    SAME("flip", of_t, "", tn_flip(t, TN_ALL_AXES));
    SAME("move_axis", of_t, "from=0 to=2", tn_move_axis(t, 0, 2));
    SAME("roll", of_t, "shift=1 axis=2", tn_roll(t, 1, 2));
    SAME("repeat", of_t, "copies=2 axis=1", tn_repeat(t, 2, 1));
    SAME("split", of_t, "count=3 axis=1", tn_split(t, 3, 1));
    SAME("split_at", of_t, "positions=1 axis=2", tn_split_at(t, TN_INTS(1), 2));
    SAME("pad_constant", of_v, "before=1 after=2 value=7", tn_pad_constant(v, TN_INTS(1), TN_INTS(2), 7));
    SAME("pad_edges", of_v, "before=1 after=2 mode=2", tn_pad_edges(v, TN_INTS(1), TN_INTS(2), TN_EDGE_WRAP));
    SAME("slice_axis", of_t, "start=1 stop=4 step=2 axis=-1", tn_slice_axis(t, 1, 4, 2, -1));
    SAME("index", of_t, "position=1 axis=2", tn_index(t, 1, 2));
    SAME("index_add", TN_LIST(t, ids, tn_int(5)), "axis=2", tn_index_add(t, ids, tn_int(5), 2));
    SAME("tensordot", TN_LIST(t, v), "x_axes=2 y_axes=0", tn_matmul(t, v));
}

TEST(network_attributes_reach_their_parameters) {
    tn_value key = tn_key(5), of_key = TN_LIST(key), v = F32S(TN_DIMS(4), 3, 1, 4, 2), none = tn_none();
    tn_value x = tn_sin(counting_tensor(TN_DIMS(2, 4, 4))), kernel = counting_tensor(TN_DIMS(4, 2, 2)),
             rate = tn_scalar(0.5);
    SAME("key", TN_LIST(), "seed=5", key);
    SAME("random_int", of_key, "dims=5 low=3 high=9", tn_random_int(key, TN_I32, TN_DIMS(5), 3, 9));
    SAME("random_uniform", of_key, "dims=5 low=3 high=9", tn_random_uniform(key, TN_F32, TN_DIMS(5), 3, 9));
    SAME("random_bernoulli", TN_LIST(key, rate), "dims=9", tn_random_bernoulli(key, TN_DIMS(9), rate));
    SAME("dropout", TN_LIST(key, x), "rate=0.25", tn_dropout(key, x, 0.25));
    tn_layer_options layer = {sizeof layer, true, false, TN_INTS(1), TN_INTS(2), TN_INTS(3), 2};
    const char *sliding = "channels_first=1 padding=1 strides=2 dilation=3 groups=2";
    SAME("conv", TN_LIST(x, kernel, v), sliding, tn_conv_with(x, kernel, v, &layer));
    SAME("conv_transpose", TN_LIST(x, kernel, v), sliding, tn_conv_transpose_with(x, kernel, v, &layer));
    SAME("avg_pool", TN_LIST(x), "window=3 same_padding=1",
         tn_avg_pool_with(x, TN_DIMS(3), TN_OPTIONS(tn_layer_options, .same_padding = true)));
    SAME("group_norm", TN_LIST(x, v, none), "groups=2 epsilon=0.5", tn_group_norm(x, v, none, 2, 0.5));
    tn_value statistics = tn_batch_norm_init(TN_F32, 4);
    SAME("batch_norm", TN_LIST(x, v, none, statistics), "training=1 channels_first=1 momentum=0.25 epsilon=0.5",
         tn_batch_norm_with(x, v, none, statistics, true, TN_OPTIONS(tn_batch_norm_options, true, 0.25, 0.5)));
    SAME("attention", TN_LIST(x, x, x), "causal=1 scale=2",
         tn_attention_with(x, x, x, TN_OPTIONS(tn_attention_options, true, 2)));
    SAME("sgd", TN_LIST(v, v, tn_sgd_init(v), rate), "momentum=0.5 nesterov=1 weight_decay=0.25",
         tn_sgd_with(v, v, tn_sgd_init(v), rate, TN_OPTIONS(tn_sgd_options, 0.5, true, 0.25)));
    SAME("adamw", TN_LIST(v, v, tn_adamw_init(v), rate), "beta1=0.5 beta2=0.75 epsilon=0.125 weight_decay=0.25",
         tn_adamw_with(v, v, tn_adamw_init(v), rate, TN_OPTIONS(tn_adamw_options, 0.5, 0.75, 0.125, 0.25)));
    SAME("linear_schedule", TN_LIST(v), "first=2 last=1 steps=8", tn_linear_schedule(v, 2, 1, 8));
    SAME("exponential_schedule", TN_LIST(v), "first=2 factor=0.5 steps=8", tn_exponential_schedule(v, 2, 0.5, 8));
    SAME("cosine_schedule", TN_LIST(v), "peak=2 last=1 warmup_steps=2 total_steps=8",
         tn_cosine_schedule(v, 2, 1, 2, 8));
    SAME("clip_by_global_norm", TN_LIST(v), "max_norm=2", tn_clip_by_global_norm(v, 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_array_and_network_function_is_listed),
                                       cmocka_unit_test(array_attributes_reach_their_parameters),
                                       cmocka_unit_test(network_attributes_reach_their_parameters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

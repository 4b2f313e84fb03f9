/* Operations called by name. */
#include <string.h>

#include "ir/op.h"
#include "support/callbacks.h"
#include "support/checkpoints.h"
#include "value/group.h"

static tn_value static_ints(tn_ints ints) {
    tn_value list = TN_LIST();
    for (int i = 0; i < ints.count; i++) list = tn_append(list, tn_static_int(ints.at[i]));
    return list;
}
#define INTS(...) static_ints(TN_INTS(__VA_ARGS__))
#define INT tn_static_int
#define TEXT tn_static_text
#define VECTOR_OF(...) F32S(TN_DIMS(COUNT_OF(((float[]){__VA_ARGS__}))), __VA_ARGS__)
#define GIVES(...) TN_LIST(VECTOR_OF(__VA_ARGS__))

typedef struct {
    const char *name;
    tn_value inputs, attributes, results;
    int function_count;
    tn_function functions[3];
} Case;

static tn_value dispatch_case(tn_value inputs, void *data) {
    const Case *call = data;
    tn_dispatch_options options = {sizeof options, call->function_count, call->functions};
    return tn_dispatch_with(call->name, inputs, call->attributes, &options);
}

static tn_value apply_named(tn_value args, void *name) {
    return tn_at(tn_dispatch(name, tn_kind_of(args) == TN_KIND_TENSOR ? TN_LIST(args) : args, tn_none()), 0);
}

static tn_function named(const char *name) { return tn_fn(apply_named, (void *)name); }

static tn_value is_below_ten(tn_value x, void *data) { return (void)data, tn_lt(x, tn_int(10)); }

static tn_value running_sum(tn_value args, void *data) {
    (void)data;
    return TN_LIST(tn_add(tn_at(args, 0), tn_at(args, 1)), tn_at(args, 0));
}

static void operations_give_known_results(void **state) {
    (void)state;
    tn_value m = F32S(TN_DIMS(2, 2), 1, 2, 3, 4), v = VECTOR_OF(3, 1, 2), none = tn_none();
    tn_value indices = I32S(TN_DIMS(2), 2, 0), f32 = TEXT("f32"), window = TN_GROUP({"dims", INTS(2)});
    tn_value by_index = TN_GROUP({"collapsed_axes", INTS(0)}, {"index_map", INTS(0)}, {"index_axis", INT(1)});
    assert_ok(tn_register_host_callback("negate", named("neg")));
    Case cases[] = {
        {"add", TN_LIST(m, I32S(TN_DIMS(2), 10, 20)), none, TN_LIST(F32S(TN_DIMS(2, 2), 11, 22, 13, 24))},
        {"neg", TN_LIST(TN_GROUP({"v", v})), none, TN_LIST(TN_GROUP({"v", VECTOR_OF(-3, -1, -2)}))},
        {"select", TN_LIST(BOOLS(TN_DIMS(3), 1, 0, 1), v, tn_int(0)), none, GIVES(3, 0, 2)},
        {"convert", TN_LIST(v), TN_GROUP({"dtype", TEXT("i32")}), TN_LIST(I32S(TN_DIMS(3), 3, 1, 2))},
        {"bitcast", TN_LIST(I32S(TN_DIMS(1), 0x3f800000)), TN_GROUP({"dtype", f32}), GIVES(1)},
        {"reduce_precision", GIVES(1.125f), TN_GROUP({"exponent_bits", INT(8)}, {"mantissa_bits", INT(1)}), GIVES(1)},
        {"iota", TN_LIST(), TN_GROUP({"dtype", f32}, {"dims", INTS(3)}), GIVES(0, 1, 2)},
        {"broadcast", TN_LIST(tn_scalar(2)), window, GIVES(2, 2)},
        {"transpose", TN_LIST(m), TN_GROUP({"axes", INTS(1, 0)}), TN_LIST(F32S(TN_DIMS(2, 2), 1, 3, 2, 4))},
        {"slice", TN_LIST(v), TN_GROUP({"strides", INTS(2)}, {"starts", INTS(0)}, {"limits", INTS(3)}), GIVES(3, 2)},
        {"dynamic_slice", TN_LIST(v, tn_int(1)), window, GIVES(1, 2)},
        {"concatenate", TN_GROUP({"a", v}, {"b", v}), none, GIVES(3, 1, 2, 3, 1, 2)},
        {"pad", TN_LIST(v, tn_int(9)), TN_GROUP({"low", INTS(1)}, {"high", INTS(-1)}, {"interior", INTS(0)}),
         GIVES(9, 3, 1)},
        {"gather", TN_LIST(v, indices), tn_set(by_index, "slice_sizes", INTS(1)), GIVES(2, 3)},
        {"scatter", TN_LIST(v, indices, VECTOR_OF(10, 20)), by_index, GIVES(23, 1, 12), 1, {named("add")}},
        {"dot", TN_LIST(m, VECTOR_OF(1, 10)), TN_GROUP({"lhs_contracting", INTS(1)}, {"rhs_contracting", INTS(0)}),
         GIVES(21, 43)},
        {"convolution", TN_LIST(F32S(TN_DIMS(1, 1, 3), 3, 1, 2), F32S(TN_DIMS(1, 1, 2), 1, 10)),
         TN_GROUP({"input_layout", INTS(0, 1, 2)}, {"kernel_layout", INTS(0, 1, 2)}, {"output_layout", INTS(0, 1, 2)},
                  {"strides", INTS(1)}, {"low", INTS(0)}, {"high", INTS(0)}, {"input_dilation", INTS(1)},
                  {"kernel_dilation", INTS(1)}),
         TN_LIST(F32S(TN_DIMS(1, 1, 2), 13, 21))},
        {"top_k", TN_LIST(v), TN_GROUP({"k", INT(2)}), TN_LIST(VECTOR_OF(3, 2), I32S(TN_DIMS(2), 0, 2))},
        {"map", TN_LIST(TN_LIST(v, v)), none, GIVES(9, 1, 4), 1, {named("mul")}},
        {"reduce", TN_LIST(m, tn_int(1)), TN_GROUP({"axes", INTS(0)}), GIVES(3, 8), 1, {named("mul")}},
        {"reduce_window", TN_LIST(v, tn_int(0)), window, GIVES(4, 3), 1, {named("add")}},
        {"cumulative", TN_LIST(v, tn_int(0)), TN_GROUP({"reverse", INT(1)}), GIVES(6, 3, 2), 1, {named("add")}},
        {"select_and_scatter",
         TN_LIST(v, VECTOR_OF(5, 7), tn_int(0)),
         window,
         GIVES(5, 0, 7),
         2,
         {named("ge"), named("add")}},
        {"sort", TN_LIST(v), none, GIVES(1, 2, 3)},
        {"sort", TN_LIST(v), none, GIVES(3, 2, 1), 1, {named("gt")}},
        {"call", TN_LIST(v), none, GIVES(9, 1, 4), 1, {named("square")}},
        {"remat", TN_LIST(v), none, GIVES(9, 1, 4), 1, {named("square")}},
        {"while",
         TN_LIST(tn_int(2)),
         none,
         TN_LIST(I32S(TN_DIMS(), 16)),
         2,
         {tn_fn(is_below_ten, NULL), named("square")}},
        {"case", TN_LIST(tn_int(1), v), none, GIVES(-3, -1, -2), 2, {named("square"), named("neg")}},
        {"scan",
         TN_LIST(tn_scalar(0), v),
         none,
         TN_LIST(F32S(TN_DIMS(), 6), VECTOR_OF(0, 3, 4)),
         1,
         {tn_fn(running_sum, NULL)}},
        {"barrier", TN_LIST(v, m), none, TN_LIST(v, m)},
        {"host_call", TN_LIST(v), TN_GROUP({"name", TEXT("negate")}, {"results", v}), GIVES(-3, -1, -2)},
        {"sum", TN_LIST(m), none, TN_LIST(F32S(TN_DIMS(), 10))},
        {"mean", TN_LIST(m), TN_GROUP({"axes", INTS(-1)}, {"keep_dims", INT(1)}),
         TN_LIST(F32S(TN_DIMS(2, 1), 1.5f, 3.5f))},
        {"cumsum", TN_LIST(v), TN_GROUP({"axis", INT(0)}), GIVES(3, 4, 6)},
        {"full", TN_LIST(), TN_GROUP({"dtype", TEXT("f64")}, {"dims", INTS()}, {"value", tn_scalar(0.1)}),
         TN_LIST(F64S(TN_DIMS(), 0.1))},
        {"stack", TN_LIST(v, v), TN_GROUP({"axis", INT(1)}), TN_LIST(F32S(TN_DIMS(3, 2), 3, 3, 1, 1, 2, 2))},
        {"take", TN_LIST(v, indices), TN_GROUP({"axis", INT(0)}), GIVES(2, 3)},
        {"einsum", TN_LIST(v, v), TN_GROUP({"equation", TEXT("i,i->")}), TN_LIST(F32S(TN_DIMS(), 14))},
    };
    for (Case *call = cases; call < cases + COUNT_OF(cases); call++)
        for (Mode mode = MODE_EAGER; mode <= MODE_INTERPRETER; mode++)
            check_value(tn_call(function_in_mode(tn_fn(dispatch_case, call), mode), call->inputs), call->results, 0,
                        call->name, __FILE__, __LINE__);
    tn_unregister("negate");
}

static void every_primitive_is_listed(void **state) {
    (void)state;
    tn_value operations = tn_operations();
    for (int prim = 0; prim < PRIM_COUNT; prim++) assert_true(tn_has(operations, prims[prim].name));
    assert_identical(
        tn_get(operations, "iota"),
        TN_GROUP({"inputs", INT(0)}, {"functions", INT(0)},
                 {"attributes", TN_GROUP({"dtype", TEXT("dtype")}, {"dims", TEXT("ints?")}, {"axis", TEXT("int?")})}));
    assert_int_equal(tn_length(tn_get(tn_get(operations, "convolution"), "attributes")), 11);
}

static tn_value random_attribute(uint64_t *seed, const char *kind) {
    static const int64_t numbers[] = {0, 1, 1, 2, -1, INT64_MAX, INT64_MIN};
    tn_value number = INT(numbers[random_below(seed, COUNT_OF(numbers))]);
    if (strncmp(kind, "ints", 4) == 0) return random_below(seed, 2) ? TN_LIST(number) : TN_LIST(INT(0), number);
    if (strncmp(kind, "int", 3) == 0) return number;
    return strncmp(kind, "dtype", 5) == 0 ? TEXT("i32") : strcmp(kind, "text") == 0 ? TEXT("x.npz") : tn_scalar(1);
}

static Case random_case(uint64_t *seed, const char *name, tn_value operation) {
    tn_value inputs[] = {counting_tensor(TN_DIMS(2, 2)), counting_tensor(TN_DIMS(2)), tn_int(1), tn_none(), TN_LIST()};
    int64_t input_count = tn_static_int_of(tn_get(operation, "inputs"), 0);
    int64_t function_count = tn_static_int_of(tn_get(operation, "functions"), 0);
    Case call = {name, TN_LIST(), TN_GROUP(), .functions = {named("add"), named("add"), named("neg")}};
    call.function_count = (int)(function_count < 0 ? random_below(seed, 4) : function_count);
    for (int64_t left = input_count < 0 ? random_below(seed, 4) : input_count; left > 0; left--)
        call.inputs = tn_append(call.inputs, inputs[random_below(seed, random_below(seed, 2) ? 3 : COUNT_OF(inputs))]);
    tn_value kinds = tn_get(operation, "attributes");
    for (int i = 0; i < tn_length(kinds); i++)
        if (random_below(seed, 4))
            call.attributes = tn_set(call.attributes, tn_name_at(kinds, i),
                                     random_attribute(seed, tn_static_text_of(tn_at(kinds, i))));
    return call;
}

static void careless_calls_never_crash(void **state) {
    (void)state;
    enum { TRIALS = 60 };
    tn_value operations = tn_operations();
    uint64_t seed = 7;
    int successes = 0;
    for (int trial = 0; trial < TRIALS * tn_length(operations); trial++) {
        tn_scope scope = tn_open();
        Case call = random_case(&seed, tn_name_at(operations, trial / TRIALS), tn_at(operations, trial / TRIALS));
        tn_value results = dispatch_case(call.inputs, &call);
        successes += tn_check(results) == TN_OK;
        assert_true(tn_kind_of(results) == TN_KIND_LIST || tn_check(results) != TN_OK);
        tn_close(scope);
    }
    assert_true(successes > 1000);
}

static void mistakes_are_named(void **state) {
    (void)state;
    tn_value x = F32S(TN_DIMS(1), 1), one = TN_LIST(x);
    assert_refused(tn_dispatch("plus", one, tn_none()), "no operation \"plus\"");
    assert_refused(tn_dispatch(NULL, one, tn_none()), "no operation");
    assert_refused(tn_dispatch("add", one, tn_none()), "add: takes 2 inputs, not 1");
    assert_refused(tn_dispatch("neg", x, tn_none()), "expected a group");
    assert_refused(tn_dispatch("map", one, tn_none()), "takes 1 function, not 0");
    assert_refused(tn_dispatch("sum", one, TN_GROUP({"axis", INT(0)})),
                   "no attribute \"axis\"; it takes axes:ints? keep_dims:int?");
    assert_refused(tn_dispatch("sum", one, TN_GROUP({"axes", INT(0)})), "must be a list of static integers");
    assert_refused(tn_dispatch("sum", one, TN_LIST(INT(0))), "named group or none");
    assert_refused(tn_dispatch("convert", one, tn_none()), "\"dtype\" is missing");
    assert_refused(tn_dispatch("convert", one, TN_GROUP({"dtype", TEXT("float")})), "a type's name");
    assert_refused(tn_dispatch("cumsum", one, TN_GROUP({"axis", INT((int64_t)1 << 32)})), "axis");
    assert_refused(tn_dispatch("neg", TN_LIST(tn_error("earlier")), tn_none()), "earlier");
}

static tn_value sum_of_squares(tn_value args, void *data) {
    (void)data;
    return apply_named(apply_named(TN_LIST(tn_at(args, 0), tn_at(args, 0)), (void *)"mul"), (void *)"sum");
}

static void calls_differentiate_and_compile(void **state) {
    (void)state;
    assert_function_in_every_mode(tn_grad(tn_fn(sum_of_squares, NULL)), GIVES(1, 3), VECTOR_OF(2, 6), 0);
}

static void lists_of_mixed_types_are_saved_and_restored(void **state) {
    (void)state;
    tn_value x = F64S(TN_DIMS(2), 1, 2), flag = BOOLS(TN_DIMS(), true), file = TN_GROUP({"path", TEXT("ckpt")});
    assert_identical(tn_dispatch("save", TN_LIST(x, flag), tn_set(file, "names", TN_LIST(TEXT("x"), TEXT("flag")))),
                     TN_LIST());
    assert_identical(tn_dispatch("restore", TN_LIST(), file), TN_LIST(TN_GROUP({"x", x}, {"flag", flag})));
    assert_identical(tn_dispatch("restore", TN_LIST(), tn_set(file, "names", TN_LIST(TEXT("flag"), TEXT("x")))),
                     TN_LIST(flag, x));
    tn_value only_x = tn_set(file, "names", TN_LIST(TEXT("x")));
    assert_identical(tn_dispatch("restore", TN_LIST(), only_x), TN_LIST(x));
    assert_refused(tn_dispatch("restore", TN_LIST(), tn_set(only_x, "like", TN_LIST(flag))), "misshapen");
    assert_refused(tn_dispatch("restore", TN_LIST(), tn_set(only_x, "names", TN_LIST(TEXT("y")))), "no tensor \"y\"");
    assert_refused(tn_dispatch("save", TN_LIST(x, x), only_x), "1 names for 2 tensors");
}

static tn_value add_to_file(tn_value args, void *data) {
    (void)data;
    tn_value attributes = TN_GROUP({"path", TEXT("total.safetensors")}, {"names", TN_LIST(TEXT("total"))});
    tn_value total = tn_add(tn_at(tn_dispatch("restore", TN_LIST(), attributes), 0), args);
    return tn_dispatch("save", TN_LIST(total), attributes);
}

static void traced_saves_and_restores_happen_on_every_run(void **state) {
    (void)state;
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        assert_ok(tn_save("total.safetensors", TN_GROUP({"total", VECTOR_OF(0, 100)})));
        tn_function function = function_in_mode(tn_fn(add_to_file, NULL), mode);
        for (int i = 1; i <= 3; i++) assert_ok(tn_check(tn_call(function, tn_scalar(i))));
        assert_identical(tn_load("total.safetensors"), TN_GROUP({"total", VECTOR_OF(6, 106)}));
    }
}

static tn_value save_and_square(tn_value args, void *data) {
    (void)data;
    tn_value saved = tn_dispatch("save", args, TN_GROUP({"path", TEXT("seen.npz")}));
    return tn_check(saved) ? saved : tn_sum(tn_square(tn_at(args, 0)), TN_ALL_AXES);
}

static void a_differentiated_function_can_save(void **state) {
    (void)state;
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_value args = GIVES(1, (float)mode);
        assert_value(tn_call(function_in_mode(tn_grad(tn_fn(save_and_square, NULL)), mode), args),
                     VECTOR_OF(2, 2 * (float)mode), 0);
        assert_identical(tn_load("seen.npz"), args);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(operations_give_known_results),
        in_scratch_folder(every_primitive_is_listed),
        in_scratch_folder(careless_calls_never_crash),
        in_scratch_folder(mistakes_are_named),
        in_scratch_folder(calls_differentiate_and_compile),
        in_scratch_folder(lists_of_mixed_types_are_saved_and_restored),
        in_scratch_folder(traced_saves_and_restores_happen_on_every_run),
        in_scratch_folder(a_differentiated_function_can_save),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

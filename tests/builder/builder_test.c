/* The builder: parameters, nesting, deferred errors, constants and metadata. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "op/function/graph_function.h"
#include "support/plugin.h"

static tn_value scalar_parameter(tn_builder builder, int number) {
    return tn_builder_parameter(builder, number, NULL, tn_spec(TN_F32, TN_DIMS()));
}

static void assert_eager_again(void) { assert_value(tn_neg(F32S(TN_DIMS(), 1)), F32S(TN_DIMS(), -1), 0); }

static tn_function build_affine(void) {
    tn_builder builder = tn_builder_open("affine");
    tn_value layer =
        tn_builder_parameter(builder, 1, "layer", TN_GROUP({"w", counting_tensor(TN_DIMS(2))}, {"b", tn_scalar(0)}));
    tn_value x = tn_builder_parameter(builder, 0, "x", tn_spec(TN_F64, TN_DIMS()));
    tn_value chosen = tn_add(tn_mul(tn_convert(x, TN_F32), tn_get(layer, "w")), tn_get(layer, "b"));
    tn_exp(chosen);
    return tn_builder_build(builder, TN_GROUP({"y", tn_add(chosen, F32S(TN_DIMS(2), 100, 200))}, {"one", tn_int(1)}));
}

TEST(numbered_and_named_parameters) {
    tn_function affine = build_affine();
    tn_value layer = TN_GROUP({"b", tn_int(1)}, {"w", F32S(TN_DIMS(2), 2, 3)});
    assert_function_in_every_mode(affine, TN_LIST(tn_scalar(10), layer),
                                  TN_GROUP({"y", F32S(TN_DIMS(2), 121, 231)}, {"one", I32S(TN_DIMS(), 1)}), 0);
    assert_string_equal(tn_static_text_of(tn_computation_name(affine)), "affine");
    assert_string_equal(tn_format(tn_computation_parameters(affine)),
                        "(\n  f64[],\n  {\n    \"w\": f32[2],\n    \"b\": f32[]\n  }\n)");
    assert_string_equal(tn_format(tn_computation_result(affine)), "{\n  \"y\": f32[2],\n  \"one\": i32[]\n}");
    tn_value text = tn_computation_text(affine);
    assert_int_equal(count_in_text(text, "graph \"affine\"(%0 \"x\": f64[], %1 \"layer\": f32[2]"), 1);
    assert_int_equal(count_in_text(text, "exp"), 0);
    assert_refused(tn_call(affine, TN_LIST(F32S(TN_DIMS(), 1), layer)),
                   "of \"affine\": got f32[], but it must be f64[]");
    assert_refused(tn_call(affine, layer), "does not match");
    assert_refused(tn_computation_text(binary_function(tn_add)), "no fixed signature");
}

TEST(shapes_while_building) {
    tn_builder builder = tn_builder_open("shapes");
    tn_value x = tn_builder_parameter(builder, 0, "x", tn_spec(TN_I8, TN_DIMS(2, 3)));
    assert_string_equal(tn_format(tn_spec_of(tn_collapse(x, TN_AXES(0, 1)))), "i8[6]");
    assert_string_equal(tn_format(tn_builder_parameters(builder)), "(\n  i8[2, 3]\n)");
    tn_builder_discard(builder);
    assert_refused(tn_neg(x), "leaked");
    assert_eager_again();
}

static tn_function build_sum_and_product(tn_builder parent) {
    tn_builder reducer = tn_builder_open_sub(parent, "reducer");
    tn_value sum = tn_add(scalar_parameter(reducer, 0), scalar_parameter(reducer, 2));
    return tn_builder_build(reducer, TN_LIST(sum, tn_mul(scalar_parameter(reducer, 1), scalar_parameter(reducer, 3))));
}

TEST(sub_builders_make_regions) {
    tn_builder outer = tn_builder_open("outer");
    tn_value x = tn_builder_parameter(outer, 0, "x", tn_spec(TN_F32, TN_DIMS(3)));
    tn_value both = tn_reduce(build_sum_and_product(outer), TN_LIST(x, x), TN_LIST(tn_int(0), tn_int(1)), TN_ALL_AXES);
    tn_builder inner = tn_builder_open_sub(outer, "condition");
    tn_function condition = tn_builder_build(inner, tn_lt(scalar_parameter(inner, 0), tn_at(both, 1)));
    inner = tn_builder_open_sub(outer, "body");
    tn_function body = tn_builder_build(inner, tn_add(scalar_parameter(inner, 0), tn_at(both, 0)));
    tn_function computation = tn_builder_build(outer, tn_while(condition, body, tn_scalar(0)));
    assert_function_in_every_mode(computation, F32S(TN_DIMS(3), 2, 3, 4), F32S(TN_DIMS(), 27), 0);
    assert_refused(tn_call(body, tn_scalar(1)), "leaked");
}

TEST(the_first_error_waits_for_build) {
    tn_builder builder = tn_builder_open("faulty");
    tn_value x = scalar_parameter(builder, 0);
    assert_int_equal(tn_builder_check(builder), TN_OK);
    tn_slice_in_dim(x, 0, 1, 1, 4);
    char stack[4096];
    snprintf(stack, sizeof stack, "%s", tn_last_error_stack());
    tn_error("second");
    assert_int_equal(tn_builder_check(builder), TN_ERROR_ARGUMENT);
    assert_refused(tn_builder_build(builder, tn_neg(x)).handle, "tn_slice_in_dim: f32[] has no axis 4");
    assert_true(*stack);
    assert_string_equal(tn_last_error_stack(), stack);
    assert_eager_again();
}

TEST(only_a_sub_builders_error_reaches_the_parent) {
    tn_builder parent = tn_builder_open("parent"), independent = tn_builder_open("independent");
    assert_refused(tn_builder_build(independent, tn_error("aside")).handle, "aside");
    assert_int_equal(tn_builder_check(parent), TN_OK);
    tn_builder child = tn_builder_open_sub(parent, "child");
    tn_builder_open_sub(child, "grandchild");
    tn_error("deep");
    tn_builder_discard(child);
    assert_refused(tn_builder_build(parent, tn_int(1)).handle, "deep");
}

TEST(a_fatal_builder_aborts_at_once) {
    tn_builder builder = tn_builder_open("fatal");
    assert_int_equal(tn_builder_set_fatal(builder, true), TN_OK);
    assert_false(tn_builder_is_constant(builder, scalar_parameter(builder, 0), 0));
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO);
        tn_error("stop");
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    tn_builder_discard(builder);
    assert_refused(tn_error("no longer fatal"), "no longer fatal");
}

TEST(constants_can_be_computed) {
    tn_builder builder = tn_builder_open("constants");
    tn_value second = scalar_parameter(builder, 1), first = scalar_parameter(builder, 0);
    tn_value fixed = tn_add(tn_iota(TN_F32, TN_DIMS(2, 2), 1), F32S(TN_DIMS(2, 1), 10, 20)),
             scaled = tn_mul(fixed, first);
    assert_true(tn_builder_is_constant(builder, TN_LIST(fixed, tn_int(1)), 0));
    assert_false(tn_builder_is_constant(builder, scaled, 0));
    assert_true(tn_builder_is_constant(builder, scaled, 1));
    assert_false(tn_builder_is_constant(builder, TN_LIST(scaled, second), 1));
    assert_false(tn_builder_is_constant(builder, tn_rng_normal(first, first, TN_DIMS()), 2));

    float columns[4];
    assert_int_equal(
        tn_read_in_order(tn_builder_compute_constant(builder, fixed, tn_none()), TN_F32, TN_AXES(1, 0), columns, 4),
        TN_OK);
    assert_memory_equal(columns, ((float[]){10, 20, 11, 21}), sizeof columns);
    assert_value(tn_builder_compute_constant(builder, scaled, TN_LIST(tn_int(2))), F32S(TN_DIMS(2, 2), 20, 22, 40, 42),
                 0);
    assert_refused(tn_builder_compute_constant(builder, second, TN_LIST(tn_int(2))), "depends on an argument");
    assert_refused(tn_builder_compute_constant(builder, scaled, TN_LIST(fixed)), "must be f32[]");
    assert_refused(tn_builder_compute_constant(builder, scaled, TN_LIST(fixed, fixed, fixed)), "no parameter 2");
    assert_int_equal(tn_check(tn_builder_build(builder, scaled).handle), TN_OK);
}

static void mark(const char *name) {
    assert_int_equal(tn_set_op_metadata(&(tn_op_metadata){sizeof(tn_op_metadata), name, "Dense", "model.c", 12}),
                     TN_OK);
}

static bool errors_say(const char *words) { return tn_check(tn_top_k(tn_int(1), 1)) && strstr(tn_last_error(), words); }

TEST(metadata_shows_in_dumps) {
    tn_builder builder = tn_builder_open("marked");
    tn_value x = scalar_parameter(builder, 0);
    mark("layer1");
    x = tn_sin(tn_exp(x));
    tn_set_op_metadata(NULL);
    x = tn_neg(x);
    mark("left set");
    tn_value text = tn_computation_text(tn_builder_build(builder, x));
    assert_int_equal(count_in_text(text, "# Dense \"layer1\" at model.c:12"), 2);
    assert_int_equal(count_in_text(text, "#"), 2);
    assert_false(errors_say("left set"));
}

CALLBACK(marks_inside) {
    mark("inner");
    return tn_neg(args);
}

TEST(metadata_outside_a_builder_lasts_as_its_scope) {
    tn_scope scope = tn_open();
    mark("outer");
    assert_int_equal(count_in_text(tn_graph_text(FN(marks_inside), tn_scalar(1)), "\"inner\""), 1);
    assert_true(errors_say("Dense \"outer\" at model.c:12: top_k"));
    tn_close(scope);
    assert_false(errors_say("outer"));
    assert_int_equal(tn_set_op_metadata(&(tn_op_metadata){0}), TN_ERROR_ARGUMENT);
}

CALLBACK(leaves_a_builder_open) {
    tn_builder_open("forgotten");
    return args;
}

CALLBACK(discards_outer_builder) {
    tn_builder_discard(*(tn_builder *)data);
    return tn_neg(args);
}

TEST(builders_close_with_their_scope) {
    tn_scope scope = tn_open();
    tn_builder kept = {tn_keep(tn_builder_open("kept").handle)};
    tn_close(scope);
    assert_eager_again();
    assert_refused(scalar_parameter(kept, 0), "closed");
    tn_release(kept.handle);
    assert_in_every_mode(leaves_a_builder_open, NULL, tn_bool(true), tn_bool(true), 0);
    tn_builder outer = tn_builder_open("outer");
    assert_int_equal(count_in_text(tn_graph_text(tn_fn(discards_outer_builder, &outer), tn_scalar(1)), "neg"), 1);
    assert_eager_again();
}

static void *use_on_this_thread(void *builder) {
    bool refused = tn_check(scalar_parameter(*(tn_builder *)builder, 0)) == TN_ERROR_TRACE;
    return refused && tn_item(tn_neg(tn_int(1))) == -1 ? builder : NULL;
}

TEST(a_builder_belongs_to_its_thread) {
    tn_builder builder = tn_builder_open("mine");
    pthread_t thread;
    void *passed;
    assert_int_equal(pthread_create(&thread, NULL, use_on_this_thread, &builder), 0);
    pthread_join(thread, &passed);
    assert_non_null(passed);
    assert_int_equal(tn_check(tn_builder_build(builder, tn_none()).handle), TN_OK);
}

TEST(a_graph_is_a_function_and_back) {
    tn_builder parent = tn_builder_open("parent");
    const Graph *graph = function_graph(build_sum_and_product(parent));
    tn_builder_discard(parent);
    tn_function function = function_from_graph(graph);
    assert_ptr_equal(function_graph(function), graph);
    assert_value(tn_call(function, TN_LIST(tn_int(1), tn_int(2), tn_int(3), tn_int(4))),
                 TN_LIST(F32S(TN_DIMS(), 4), F32S(TN_DIMS(), 8)), 0);
    assert_null(function_graph(build_affine()));
    assert_null(function_graph(binary_function(tn_add)));
}

TEST(refusals) {
    tn_builder builder = tn_builder_open("gap");
    assert_refused(tn_builder_build(builder, scalar_parameter(builder, 1)).handle, "\"gap\" has no parameter 0");
    assert_refused(tn_builder_build(builder, tn_int(1)).handle, "closed");
    builder = tn_builder_open("twice");
    scalar_parameter(builder, 0);
    assert_refused(scalar_parameter(builder, 0), "already declared");
    assert_refused(scalar_parameter(builder, -1), "negative");
    tn_builder_open("inside");
    tn_builder_discard(builder);
    assert_refused(tn_builder_open(NULL).handle, "NULL");
    assert_refused(scalar_parameter((tn_builder){tn_int(1)}, 0), "expected a builder");
    assert_eager_again();
}

CALLBACK(describe_rows) { return TN_GROUP({"best", tn_argmax(args, 1)}, {"rate", tn_scalar(1)}, {"mode", tn_none()}); }

TEST(a_result_is_described_without_being_computed) {
    tn_value result = tn_eval_shape(FN(describe_rows), tn_spec(TN_F32, TN_DIMS(1LL << 40, 3)));
    assert_string_equal(tn_format(result),
                        "{\n  \"best\": i32[1099511627776],\n  \"rate\": f32[],\n  \"mode\": none\n}");
    assert_refused(tn_eval_shape(FN(describe_rows), tn_spec(TN_F32, TN_DIMS(3))), "has no axis 1");
}

/* The state doubles until it reaches the parent's limit. */
static tn_function build_loop_in_turns(bool condition_first) {
    tn_builder main = tn_builder_open("main");
    tn_builder condition = tn_builder_open_sub(main, "condition"), body = tn_builder_open_sub(main, "body");
    tn_value tested = scalar_parameter(condition, 0), doubled = tn_mul(scalar_parameter(body, 0), tn_scalar(2));
    tn_builder_resume(main);
    tn_value limit = tn_mul(scalar_parameter(main, 0), tn_scalar(10));
    tn_builder_resume(condition);
    tn_value goes_on = tn_lt(tested, limit);
    tn_builder_resume(body);
    doubled = tn_add(doubled, tn_scalar(1));
    tn_function test = condition_first ? tn_builder_build(condition, goes_on) : (tn_function){{0}};
    tn_function step = tn_builder_build(body, tn_sub(doubled, tn_scalar(1)));
    if (!condition_first) test = tn_builder_build(condition, goes_on);
    return tn_builder_build(main, tn_while(test, step, F32S(TN_DIMS(), 1)));
}

static void assert_on_each_back_end(tn_function function, tn_value args, tn_value expected) {
    assert_function_in_every_mode(function, args, expected, 0);
    if (plugin_is_at_hand()) assert_value(tn_call(jit_for_xla(function), args), expected, 0);
}

TEST(builders_take_turns_and_finish_in_any_order) {
    for (int order = 0; order < 2; order++)
        assert_on_each_back_end(build_loop_in_turns(order), F32S(TN_DIMS(), 10), F32S(TN_DIMS(), 128));
    assert_eager_again();
}

TEST(a_builder_that_is_set_aside_records_nothing) {
    tn_builder first = tn_builder_open("first");
    tn_value x = scalar_parameter(first, 0);
    assert_int_equal(tn_builder_set_aside(first), TN_OK);
    assert_eager_again();
    assert_refused(tn_neg(x), "set aside");
    tn_builder second = tn_builder_open("second");
    tn_value y = tn_exp(scalar_parameter(second, 0));
    tn_reshape(y, TN_DIMS(2));
    tn_scope scope = tn_open();
    assert_int_equal(tn_builder_resume(first), TN_OK);
    x = tn_close_with(scope, tn_neg(x));
    assert_refused(tn_neg(x), "set aside");
    tn_function negate = tn_builder_build(first, x);
    assert_refused(tn_builder_build(second, y).handle, "do not fit");
    assert_on_each_back_end(negate, F32S(TN_DIMS(), 3), F32S(TN_DIMS(), -3));
    assert_int_equal(tn_builder_resume(first), TN_ERROR_TRACE);
}

static tn_sharding current_sharding(void) {
    tn_sharding sharding = {sizeof sharding};
    assert_int_equal(tn_current_sharding(&sharding), TN_OK);
    return sharding;
}

TEST(each_builder_has_its_own_sharding) {
    tn_scope scope = tn_open();
    tn_builder tiled = tn_builder_open("tiled");
    tn_set_sharding(TN_OPTIONS(tn_sharding, TN_SHARDING_TILED, .tiles = TN_INTS(2, 1), .tile_devices = TN_INTS(1, 0)));
    tn_builder_set_aside(tiled);
    assert_int_equal(current_sharding().kind, TN_SHARDING_NONE);
    tn_builder pinned = tn_builder_open("pinned");
    tn_set_sharding(TN_OPTIONS(tn_sharding, TN_SHARDING_ONE_DEVICE, "cpu:1"));
    tn_builder_resume(tiled);
    tn_sharding found = current_sharding();
    assert_int_equal(found.kind, TN_SHARDING_TILED);
    assert_true(ints_equal(found.tiles, TN_INTS(2, 1)) && ints_equal(found.tile_devices, TN_INTS(1, 0)));
    assert_string_equal(tn_current_device(), "cpu");
    tn_builder_resume(pinned);
    assert_int_equal(current_sharding().kind, TN_SHARDING_ONE_DEVICE);
    assert_string_equal(current_sharding().device, "cpu:1");
    tn_set_sharding(TN_OPTIONS(tn_sharding, TN_SHARDING_REPLICATED));
    assert_int_equal(current_sharding().kind, TN_SHARDING_REPLICATED);
    tn_close(scope);
    assert_int_equal(current_sharding().kind, TN_SHARDING_NONE);
    assert_eager_again();
}

CALLBACK(move_outer_builder) {
    assert_int_equal(tn_builder_set_aside(*(tn_builder *)data), TN_ERROR_TRACE);
    assert_refused(tn_builder_build(*(tn_builder *)data, args).handle, "finish that first");
    return args;
}

TEST(a_builder_stays_put_around_a_traced_callback) {
    tn_builder builder = tn_builder_open("outer");
    assert_int_equal(tn_check(tn_named_call("inner", tn_fn(move_outer_builder, &builder), tn_int(1))), TN_OK);
    tn_builder_discard(builder);
    assert_eager_again();
}

static tn_function build_conditional(bool by_index) {
    tn_builder sum = tn_builder_open("sum");
    tn_value vector = tn_builder_parameter(sum, 0, NULL, tn_spec(TN_I32, TN_DIMS(3)));
    tn_function of_vector = tn_builder_build(sum, tn_convert(tn_sum(vector, TN_ALL_AXES), TN_F32));
    tn_builder product = tn_builder_open("product");
    tn_function of_pair = tn_builder_build(product, tn_mul(scalar_parameter(product, 0), scalar_parameter(product, 1)));
    tn_builder main = tn_builder_open("main");
    tn_value x = scalar_parameter(main, 0), operands[] = {I32S(TN_DIMS(3), 1, 2, 4), TN_LIST(x, x)};
    if (!by_index)
        return tn_builder_build(main,
                                tn_conditional(tn_lt(x, tn_int(1)), operands[0], of_vector, operands[1], of_pair));
    return tn_builder_build(
        main, tn_indexed_conditional(tn_convert(x, TN_I64), 2, (tn_function[]){of_vector, of_pair}, operands));
}

TEST(each_branch_takes_its_own_operand) {
    for (int by_index = 0; by_index < 2; by_index++) {
        tn_function choice = build_conditional(by_index);
        assert_on_each_back_end(choice, F32S(TN_DIMS(), 0.5f), F32S(TN_DIMS(), 7));
        assert_on_each_back_end(choice, F32S(TN_DIMS(), 5), F32S(TN_DIMS(), 25));
        assert_on_each_back_end(tn_grad(choice), F32S(TN_DIMS(), 5), F32S(TN_DIMS(), 10));
    }
    tn_function branches[] = {build_conditional(false), build_affine()};
    tn_dispatch_options both = {sizeof both, 2, branches};
    assert_refused(
        tn_dispatch_with("conditional", TN_LIST(tn_bool(true), tn_scalar(3), tn_scalar(3)), tn_none(), &both),
        "\"affine\"");
    branches[1] = branches[0];
    assert_value(tn_dispatch_with("conditional", TN_LIST(tn_bool(true), tn_scalar(3), tn_scalar(4)), tn_none(), &both),
                 TN_LIST(F32S(TN_DIMS(), 9)), 0);
}

CALLBACK(halve_first) { return tn_div(tn_at(tn_leaves(args), 0), tn_scalar(2)); }

TEST(a_host_computation_carries_its_cost_estimate) {
    tn_register_host_callback("halve", FN(halve_first));
    tn_builder builder = tn_builder_open("costly");
    tn_value x = scalar_parameter(builder, 0);
    tn_function costly = tn_builder_build(
        builder, tn_neg(tn_host_compute_with("halve", x, x, TN_OPTIONS(tn_host_compute_options, 5000000000))));
    assert_on_each_back_end(costly, F32S(TN_DIMS(), 3), F32S(TN_DIMS(), -1.5f));
    tn_function read = tn_stablehlo_parse(tn_static_text_of(tn_stablehlo_text(costly, tn_spec(TN_F32, TN_DIMS()))));
    assert_non_null(strstr(tn_static_text_of(tn_computation_text(read)), "\"halve\" cost_estimate_ns=5000000000"));
    assert_refused(tn_host_compute_with("halve", TN_LIST(), TN_LIST(), TN_OPTIONS(tn_host_compute_options, -1)),
                   "negative");
    tn_unregister("halve");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(builders_take_turns_and_finish_in_any_order),
        cmocka_unit_test(a_builder_that_is_set_aside_records_nothing),
        cmocka_unit_test(each_builder_has_its_own_sharding),
        cmocka_unit_test(a_builder_stays_put_around_a_traced_callback),
        cmocka_unit_test(each_branch_takes_its_own_operand),
        cmocka_unit_test(a_host_computation_carries_its_cost_estimate),
        cmocka_unit_test(a_result_is_described_without_being_computed),
        cmocka_unit_test(a_fatal_builder_aborts_at_once),
        cmocka_unit_test(numbered_and_named_parameters),
        cmocka_unit_test(shapes_while_building),
        cmocka_unit_test(sub_builders_make_regions),
        cmocka_unit_test(the_first_error_waits_for_build),
        cmocka_unit_test(only_a_sub_builders_error_reaches_the_parent),
        cmocka_unit_test(constants_can_be_computed),
        cmocka_unit_test(metadata_shows_in_dumps),
        cmocka_unit_test(metadata_outside_a_builder_lasts_as_its_scope),
        cmocka_unit_test(builders_close_with_their_scope),
        cmocka_unit_test(a_builder_belongs_to_its_thread),
        cmocka_unit_test(a_graph_is_a_function_and_back),
        cmocka_unit_test(refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Programs that JAX's shard_map made, alone and under tn_replicate. */
#include "base/text.h"
#include "support/plugin.h"

#define PROGRAM TEST_SOURCE_DIR "/comm/shard_map.mlir"

static tn_value operand(void) { return I32S(TN_DIMS(4, 2), 0, 1, 2, 3, 4, 5, 6, 7); }

/* JAX's, on four devices. */
static tn_value results(void) {
    return TN_LIST(I32S(TN_DIMS(4, 2), 0, 0, 0, 0, 10, 20, 32, 42), I32S(TN_DIMS(1, 2), 16, 20));
}

TEST(alone_it_starts_a_replica_for_each_device_of_the_mesh) {
    tn_function program = tn_stablehlo_load(PROGRAM);
    assert_function_in_every_mode(program, operand(), results(), 0);
    if (plugin_is_at_hand()) assert_value(tn_call(jit_for_xla(program), operand()), results(), 0);
    assert_refused(tn_stablehlo_text(program, operand()), "cannot start replicas");
}

CALLBACK(stacked_copies) { return tn_stack(TN_LIST(args, args, args, args), 0); }

TEST(each_of_as_many_replicas_has_the_whole_results) {
    tn_replicate_options options = {sizeof options, TN_AXES(TN_NOT_MAPPED), .count = 4, .share_devices = true};
    tn_function program = tn_replicate_with(tn_stablehlo_load(PROGRAM), &options);
    tn_value expected = TN_LIST(stacked_copies(tn_at(results(), 0), NULL), stacked_copies(tn_at(results(), 1), NULL));
    assert_value(tn_call(program, operand()), expected, 0);
}

/* Each device adds its number to its part of four elements. */
static tn_function on_mesh(const char *mesh, const char *sharding, int part) {
    Text text = {0};
    text_printf(&text,
                "sdy.mesh @m = %s\n"
                "func.func @main(%%x: tensor<4xui32>) -> tensor<4xui32> {\n"
                "  %%y = sdy.manual_computation(%%x) in_shardings=[%s] out_shardings=[%s] manual_axes={\"a\"}\n"
                "      (%%part: tensor<%dxui32>) {\n"
                "    %%id = stablehlo.partition_id : tensor<ui32>\n"
                "    %%sum = chlo.broadcast_add %%part, %%id : (tensor<%dxui32>, tensor<ui32>) -> tensor<%dxui32>\n"
                "    sdy.return %%sum : tensor<%dxui32>\n"
                "  } : (tensor<4xui32>) -> tensor<4xui32>\n"
                "  return %%y : tensor<4xui32>\n}",
                mesh, sharding, sharding, part, part, part, part);
    tn_function function = tn_stablehlo_parse(text_string(&text));
    text_free(&text);
    return function;
}

static void assert_adds(tn_function function, tn_value expected) {
    assert_value(tn_call(function, tn_zeros(TN_U32, TN_DIMS(4))), TN_LIST(expected), 0);
}

TEST(the_mesh_says_which_device_has_each_part) {
    assert_adds(on_mesh("<[\"a\"=1]>", "<@m, [{\"a\"}]>", 4), U32S(TN_DIMS(4), 0, 0, 0, 0));
    assert_adds(on_mesh("<[\"a\"=4], device_ids=[2, 0, 3, 1]>", "<@m, [{\"a\"}]>", 1), U32S(TN_DIMS(4), 2, 0, 3, 1));
    assert_adds(on_mesh("<[]>", "<mesh<[\"a\"=2]>, [{\"a\"}p1]>", 2), U32S(TN_DIMS(4), 0, 0, 1, 1));
    assert_adds(on_mesh("<[\"a\"=2, \"free\"=4]>", "<@m, [{\"a\", \"free\":(1)2, ?}], replicated={\"free\":(2)2}>", 2),
                U32S(TN_DIMS(4), 0, 0, 4, 4));
}

TEST(bad_meshes_and_shardings_are_refused) {
    const char *two = "<[\"a\"=2]>", *cut = "<@m, [{\"a\"}]>";
    assert_refused(on_mesh("<[\"a\"=65]>", cut, 1).handle, "from 1 to 64 devices");
    assert_refused(on_mesh("<[\"a\"=3]>", cut, 1).handle, "does not divide among 3");
    assert_refused(on_mesh("<[\"a\"=2], device_ids=[1, 1]>", cut, 2).handle, "device_ids");
    assert_refused(on_mesh("<[\"b\"=2]>", cut, 2).handle, "\"a\" is no axis of the mesh");
    assert_refused(on_mesh(two, cut, 1).handle, "in_shardings make u32[2]");
    assert_refused(on_mesh(two, "<@other, [{}]>", 4).handle, "does not define the mesh @other");
    assert_refused(on_mesh(two, "<@m, [{}, {}]>", 4).handle, "more axes than its tensor");
    assert_refused(on_mesh(two, "<@m, [{}], unreduced={\"a\"}>", 4).handle, "unreduced");
    assert_refused(on_mesh(two, "", 4).handle, "an entry for each tensor");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(alone_it_starts_a_replica_for_each_device_of_the_mesh),
        cmocka_unit_test(each_of_as_many_replicas_has_the_whole_results),
        cmocka_unit_test(the_mesh_says_which_device_has_each_part),
        cmocka_unit_test(bad_meshes_and_shardings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

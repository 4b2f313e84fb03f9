/* Models that are written here field by field: external data, damage, limits, and what exporters seldom write. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/callbacks.h"
#include "support/checkpoints.h"
#include "value/handle.h"

static FileBytes join(int count, const FileBytes *parts) {
    FileBytes all = {0};
    for (int i = 0; i < count; i++) all.size += parts[i].size;
    char *next = all.at = SCOPE_ARRAY(char, all.size);
    for (int i = 0; i < count; i++)
        if (parts[i].size) next = mempcpy(next, parts[i].at, parts[i].size);
    return all;
}
#define JOIN(...) join(COUNT_OF(((FileBytes[]){__VA_ARGS__})), (FileBytes[]){__VA_ARGS__})
#define NOTHING ((FileBytes){0})

static FileBytes varint(uint64_t value) {
    FileBytes digit = {&(char){(char)(value < 128 ? value : value | 128)}, 1};
    return JOIN(digit, value < 128 ? NOTHING : varint(value >> 7));
}

static FileBytes integer(int field, int64_t value) {
    return JOIN(varint((uint64_t)field << 3), varint((uint64_t)value));
}
static FileBytes sized(int field, FileBytes bytes) {
    return JOIN(varint((uint64_t)field << 3 | 2), varint(bytes.size), bytes);
}
static FileBytes text(int field, const char *string) {
    return sized(field, (FileBytes){(char *)string, strlen(string)});
}
static FileBytes real(int field, float value) {
    return JOIN(varint((uint64_t)field << 3 | 5), (FileBytes){(char *)&value, 4});
}
#define MESSAGE(field, ...) sized(field, JOIN(__VA_ARGS__))

enum { FLOAT = 1, STRING = 8, INT64 = 7, BOOL = 9, FLOAT16 = 10, INT4 = 22 };

#define NODE(type, output, ...) MESSAGE(1, text(4, type), text(2, output), __VA_ARGS__)
#define ATTRIBUTE(name, ...) MESSAGE(5, text(1, name), __VA_ARGS__)
#define INITIALIZER(name, dtype, ...) MESSAGE(5, text(8, name), integer(2, dtype), __VA_ARGS__)
#define INPUT(name) text(1, name)
#define OUTPUT(name) MESSAGE(12, text(1, name))
#define SIZE(size) integer(1, size)

/* Its output is "y". */
static FileBytes model_of(FileBytes graph, FileBytes more) {
    return JOIN(integer(1, 10), MESSAGE(7, graph, OUTPUT("y")), MESSAGE(8, integer(2, 21)), more);
}

static tn_value output_of(tn_function model) { return tn_get(tn_call(model, tn_none()), "y"); }
static tn_function parse(FileBytes model) { return tn_onnx_parse(model.at, model.size); }
#define RUN(...) output_of(parse(model_of(JOIN(__VA_ARGS__), NOTHING)))

TEST(tensors_are_stored_in_many_ways) {
    assert_value(RUN(INITIALIZER("y", FLOAT, SIZE(2), real(4, 1.5f), real(4, -2))), F32S(TN_DIMS(2), 1.5f, -2), 0);
    assert_value(tn_convert(RUN(INITIALIZER("y", FLOAT16, integer(5, 0xc100))), TN_F32), F32S(TN_DIMS(), -2.5f), 0);
    assert_value(tn_convert(RUN(INITIALIZER("y", INT4, SIZE(3), text(9, "\xf7\x08"))), TN_I32),
                 I32S(TN_DIMS(3), 7, -1, -8), 0);
    assert_identical(RUN(INITIALIZER("y", BOOL, text(9, "\x7f"))), tn_convert(tn_bool(true), TN_BOOL));
    FileBytes values = MESSAGE(1, text(8, "y"), integer(2, FLOAT), SIZE(1), real(4, 5));
    FileBytes indices = MESSAGE(2, integer(2, INT64), SIZE(1), SIZE(2), integer(7, 1), integer(7, 0));
    assert_value(RUN(MESSAGE(15, values, indices, integer(3, 2), integer(3, 2))), F32S(TN_DIMS(2, 2), 0, 0, 5, 0), 0);
    assert_refused(RUN(MESSAGE(15, values, indices, integer(3, 1), integer(3, 2))), "the index 1");

    tn_value long_one = counting_tensor(TN_DIMS(9000));
    const void *data;
    assert_ok(tn_data(long_one, &data));
    FileBytes model =
        model_of(INITIALIZER("y", FLOAT, SIZE(9000), sized(9, (FileBytes){(char *)data, 36000})), NOTHING);
    put_file("m.onnx", model.at, model.size);
    assert_value(output_of(tn_onnx_load("m.onnx")), long_one, 0);
    assert_value(output_of(parse(model)), long_one, 0);
}

static FileBytes external(const char *name, const char *location, const char *offset) {
    return INITIALIZER(name, FLOAT, SIZE(2), integer(14, 1), MESSAGE(13, text(1, "location"), text(2, location)),
                       MESSAGE(13, text(1, "offset"), text(2, offset)));
}

static void put_model(const char *path, FileBytes graph) {
    FileBytes model = model_of(graph, NOTHING);
    put_file(path, model.at, model.size);
}

static tn_value load_external(const char *location, const char *offset) {
    put_model("model/m.onnx", external("y", location, offset));
    return output_of(tn_onnx_load("model/m.onnx"));
}

static const float stored[] = {1, 2, 3};

TEST(external_data_stays_in_the_models_folder) {
    assert_true(!mkdir("model", 0700) && !mkdir("model/sub", 0700) && !mkdir("model2", 0700));
    put_file("model/sub/data", stored, sizeof stored);
    put_file("model2/data", stored, sizeof stored);
    assert_true(!symlink("sub/data", "model/inside") && !symlink("../model2/data", "model/outside") &&
                !symlink("../model2", "model/elsewhere"));
    assert_value(load_external("sub/data", "4"), F32S(TN_DIMS(2), 2, 3), 0);
    assert_value(load_external("./inside", "0"), F32S(TN_DIMS(2), 1, 2), 0);
    char absolute[4096];
    const char *const leaving[] = {
        "../model2/data", "sub/../../model2/data", "outside", "elsewhere/data", "", realpath("model2/data", absolute)};
    for (int i = 0; i < COUNT_OF(leaving); i++)
        assert_status(tn_check(load_external(leaving[i], "0")), TN_ERROR_FORMAT, "the model's folder");
    assert_status(tn_check(load_external("gone", "0")), TN_ERROR_IO, "model/gone");
    assert_status(tn_check(load_external("sub", "0")), TN_ERROR_IO, "not a regular file");
    assert_status(tn_check(load_external("inside", "8")), TN_ERROR_FORMAT, "which has only 12");
    assert_status(tn_check(load_external("inside", "-4")), TN_ERROR_FORMAT, "its offset is \"-4\"");
    assert_refused(RUN(external("y", "data", "0")), "use tn_onnx_load");
}

TEST(the_links_of_a_hugging_face_cache_work) {
    assert_true(!mkdir("blobs", 0700) && !mkdir("snapshot", 0700));
    put_model("blobs/1", external("y", "m.onnx_data", "0"));
    put_file("blobs/2", stored, sizeof stored);
    put_file("other", stored, sizeof stored);
    assert_true(!symlink("../blobs/1", "snapshot/m.onnx") && !symlink("../blobs/2", "snapshot/m.onnx_data"));
    assert_value(output_of(tn_onnx_load("snapshot/m.onnx")), F32S(TN_DIMS(2), 1, 2), 0);
    assert_true(!unlink("snapshot/m.onnx_data") && !symlink("../other", "snapshot/m.onnx_data"));
    assert_refused(tn_onnx_load("snapshot/m.onnx").handle, "a link out of the model's folder");
    /* A link to a model alone finds the data beside the model. */
    assert_true(!unlink("snapshot/m.onnx_data") && !rename("blobs/2", "blobs/m.onnx_data"));
    assert_value(output_of(tn_onnx_load("snapshot/m.onnx")), F32S(TN_DIMS(2), 1, 2), 0);
}

TEST(files_may_pass_4_gigabytes) {
    assert_int_equal(mkdir("model", 0700), 0);
    int file = open("model/data", O_WRONLY | O_CREAT, 0600);
    assert_int_equal(pwrite(file, stored, sizeof stored, 5000000000), sizeof stored);
    close(file);
    assert_value(load_external("data", "5000000004"), F32S(TN_DIMS(2), 2, 3), 0);
}

TEST(one_error_lists_all_missing_operators) {
    FileBytes inner = MESSAGE(6, NODE("Hidden", "z", NOTHING));
    FileBytes graph = JOIN(NODE("Fancy", "a", text(7, "com.example")), NODE("Fancy", "b", text(7, "com.example")),
                           NODE("If", "c", INPUT("a"), ATTRIBUTE("then_branch", inner)), NODE("Own", "y", NOTHING));
    FileBytes model = model_of(graph, MESSAGE(25, text(1, "Own"), MESSAGE(7, text(4, "StringSplit"))));
    assert_status(tn_check(parse(model).handle), TN_ERROR_UNSUPPORTED,
                  "lacks 3 of the model's operators: com.example.Fancy, Hidden, StringSplit");
    tn_function allowed = tn_onnx_parse_with(model.at, model.size, TN_OPTIONS(tn_onnx_options, .allow_missing = true));
    assert_int_equal(tn_static_int_of(tn_get(tn_get(tn_onnx_describe(allowed), "missing"), "com.example.Fancy"), 0), 2);
    assert_refused(output_of(allowed), "lacks 3");
}

TEST(faults_are_named) {
    FileBytes x = INITIALIZER("x", FLOAT, SIZE(1), real(4, 1));
    assert_refused(RUN(NODE("Neg", "y", INPUT("x"))), "\"x\" is used, but nothing before defines it");
    assert_refused(RUN(x, NODE("Neg", "x", INPUT("x"))), "\"x\" is defined twice");
    assert_refused(RUN(x, NODE("Add", "y", INPUT("x"))), "lacks input 1");
    assert_refused(RUN(x, NODE("Softmax", "y", INPUT("x"), text(3, "last"), ATTRIBUTE("axis", integer(3, 4)))),
                   "Softmax node \"last\": there is no axis 4");
    assert_refused(RUN(INITIALIZER("y", FLOAT, SIZE(1LL << 40), real(4, 1))), "bytes, but has 4");
    assert_refused(RUN(INITIALIZER("y", FLOAT, integer(2000, 0), integer(2001, 4))), "bytes, but has 0");
    assert_refused(RUN(INITIALIZER("y", STRING, NOTHING)), "no type for string");
    assert_refused(parse(JOIN(MESSAGE(7, NOTHING), MESSAGE(8, integer(2, 99)))).handle, "it has opset 99");
    FileBytes whole = model_of(JOIN(x, NODE("Neg", "y", INPUT("x"))), NOTHING);
    for (size_t size = 0; size < whole.size; size++)
        assert_int_equal(tn_check(tn_onnx_parse(whole.at, size).handle), TN_ERROR_FORMAT);
}

static FileBytes calling(int field, int callee, const char *output) {
    return MESSAGE(field, text(4, phrase_of("F%d", callee).text), text(2, output));
}

TEST(limits_are_met_quickly) {
    FileBytes graph = NOTHING, functions = MESSAGE(25, text(1, "F0"), text(5, "b"), calling(7, 0, "b"));
    for (int i = 0; i < 1000; i++) graph = MESSAGE(1, MESSAGE(5, MESSAGE(6, graph)));
    assert_refused(RUN(graph), "nest at most 24");
    assert_refused(parse(model_of(calling(1, 0, "y"), functions)).handle, "calls itself");

    functions = MESSAGE(25, text(1, "F0"), text(5, "b"), MESSAGE(7, text(4, "SequenceEmpty"), text(2, "b")));
    for (int i = 1; i <= 30; i++)
        functions = JOIN(functions, MESSAGE(25, text(1, phrase_of("F%d", i).text), text(5, "b"), calling(7, i - 1, "a"),
                                            calling(7, i - 1, "b")));
    assert_refused(parse(model_of(calling(1, 30, "y"), functions)).handle, "nest at most 24");
    assert_refused(output_of(parse(model_of(calling(1, 22, "y"), functions))), "at most 1000000 nodes");

    put_file("data", stored, 8);
    graph = NOTHING;
    for (int i = 0; i < 40; i++)
        graph = JOIN(graph, external(phrase_of("w%d", i).text, i % 2 ? "data" : "./data", "0"));
    put_model("m.onnx", graph);
    assert_refused(tn_onnx_load("m.onnx").handle, "at most 16 times");
}

static void check_moments(tn_value draws, double mean, double deviation) {
    draws = tn_convert(draws, TN_F32);
    assert_true(fabs(tn_item(tn_mean(draws, TN_ALL_AXES)) - mean) < 0.05 * deviation);
    assert_true(fabs(tn_item(tn_std(draws, TN_ALL_AXES)) - deviation) < 0.05 * deviation);
}

TEST(random_operators_have_their_distributions) {
    FileBytes shape = ATTRIBUTE("shape", integer(8, 20000)), seed = ATTRIBUTE("seed", real(2, 7));
    check_moments(
        RUN(NODE("RandomNormal", "y", shape, seed, ATTRIBUTE("mean", real(2, 3)), ATTRIBUTE("scale", real(2, 2)))), 3,
        2);
    FileBytes uniform =
        NODE("RandomUniform", "u", shape, ATTRIBUTE("seed", real(2, 1)), ATTRIBUTE("high", real(2, 0.5f)));
    check_moments(RUN(uniform, NODE("RandomUniformLike", "y", INPUT("u"), seed, ATTRIBUTE("low", real(2, -1)))), 0,
                  sqrt(1.0 / 3));
    check_moments(RUN(uniform, NODE("Bernoulli", "y", INPUT("u"), seed)), 0.25, sqrt(0.1875));
    FileBytes logits = INITIALIZER("x", FLOAT, SIZE(1), SIZE(2), real(4, 0), real(4, logf(3)));
    check_moments(RUN(logits, NODE("Multinomial", "y", INPUT("x"), seed, ATTRIBUTE("sample_size", integer(3, 20000)))),
                  0.75, sqrt(0.1875));
    tn_function unseeded = parse(model_of(JOIN(uniform, NODE("RandomNormalLike", "y", INPUT("u"))), NOTHING));
    check_moments(tn_sub(output_of(unseeded), output_of(unseeded)), 0, sqrt(2));
}

int main(void) {
    const struct CMUnitTest tests[] = {in_scratch_folder(tensors_are_stored_in_many_ways),
                                       in_scratch_folder(external_data_stays_in_the_models_folder),
                                       in_scratch_folder(the_links_of_a_hugging_face_cache_work),
                                       in_scratch_folder(files_may_pass_4_gigabytes),
                                       in_scratch_folder(one_error_lists_all_missing_operators),
                                       in_scratch_folder(faults_are_named),
                                       in_scratch_folder(limits_are_met_quickly),
                                       in_scratch_folder(random_operators_have_their_distributions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

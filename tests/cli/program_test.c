/* Runs the tenon program's run, bench, explain and print as a user would, in a folder of its own. */
#include <fcntl.h>
#include <jansson.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/callbacks.h"

static const char program[] = "func.func @main(%x: tensor<2xf32>, %n: tensor<i32>) -> (tensor<2xf32>, tensor<i32>) {\n"
                              "  %y = stablehlo.multiply %x, %x : tensor<2xf32>\n"
                              "  return %y, %n : tensor<2xf32>, tensor<i32>\n"
                              "}\n";
static const char tenon_path[] = TEST_TENON_PROGRAM;
static char folder[] = TEST_BUILD_DIR "/program-test-XXXXXX", printed[1 << 18];

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Gives the exit code, and leaves both output streams in `printed`. Standard input is the program. */
static int run_tenon(const char *const *arguments) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "p.mlir", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "printed", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
    FILE *file = fopen("printed", "r");
    assert_non_null(file);
    printed[fread(printed, 1, sizeof printed - 1, file)] = '\0';
    fclose(file);
    return WEXITSTATUS(status);
}

static void check_run(int code, const char *words, const char *const *arguments) {
    int given = run_tenon(arguments);
    if (given != code || !strstr(printed, words))
        fail_msg("expected exit code %d and \"%s\", but got %d and:\n%s", code, words, given, printed);
}
#define assert_tenon(code, words, ...) check_run(code, words, (const char *[]){tenon_path, __VA_ARGS__, NULL})

TEST(help_and_version) {
    assert_tenon(0, tn_version(), "--version");
    assert_tenon(0, "explain", "--help");
    assert_tenon(0, "--runs N", "bench", "--help");
}

TEST(devices_are_listed_and_chosen) {
    setenv("TENON_CPU_DEVICES", "3", 1);
    assert_tenon(0, "\ncpu:2 ", "devices");
    assert_tenon(0, "median", "bench", "p.mlir", "--device", "cpu:2");
    unsetenv("TENON_CPU_DEVICES");
    assert_tenon(5, "the devices are cpu, cpu:0, cpu:1", "bench", "p.mlir", "--device", "cpu:2");
    setenv("TENON_DEVICE", "abacus", 1);
    assert_tenon(5, "TENON_DEVICE: there is no device \"abacus\"", "bench", "p.mlir");
    setenv("TENON_DEVICE", "cpu:1", 1);
    assert_tenon(0, "on cpu:1", "explain", "p.mlir", "--stage", "devices");
    unsetenv("TENON_DEVICE");
}

TEST(wrong_command_lines) {
    assert_tenon(2, "Usage", NULL);
    assert_tenon(2, "no command 'walk'", "walk");
    assert_tenon(2, "usage: tenon run PROGRAM.mlir", "run");
    assert_tenon(2, "no option --runs", "run", "p.mlir", "--runs", "1");
    assert_tenon(2, "no option -x", "run", "p.mlir", "-xy");
    assert_tenon(2, "--inputs needs a value", "run", "p.mlir", "--inputs");
    assert_tenon(2, "takes 2 arguments; give them with --inputs", "run", "p.mlir");
    assert_tenon(2, "no back end 'quantum'", "run", "p.mlir", "--backend", "quantum");
    assert_tenon(2, "--runs takes a number", "bench", "p.mlir", "--runs", "3x");
}

TEST(run_prints_or_saves) {
    assert_tenon(0, "out1 = i32[] 7", "run", "-", "--inputs", "in.safetensors", "--backend=interpreter");
    assert_tenon(0, "", "run", "p.mlir", "--inputs", "in.safetensors", "--outputs", "out.safetensors", "--threads",
                 "1");
    assert_string_equal(printed, "");
    assert_value(tn_load("out.safetensors"),
                 TN_GROUP({"out0", F32S(TN_DIMS(2), 9, 0.25f)}, {"out1", I32S(TN_DIMS(), 7)}), 0);
}

TEST(bad_files_are_named) {
    assert_int_equal(tn_save("out.safetensors", TN_GROUP({"arg0", I32S(TN_DIMS(1), 1)})), TN_OK);
    assert_tenon(3, "arg0 is i32[1], but the program takes f32[2]", "run", "p.mlir", "--inputs", "out.safetensors");
    assert_non_null(strstr(printed, "arg1 is missing"));
    assert_tenon(3, "absent.mlir", "run", "absent.mlir");
    assert_tenon(3, "absent.safetensors", "run", "p.mlir", "--inputs", "absent.safetensors");
    assert_tenon(3, "absent/", "run", "p.mlir", "--inputs", "in.safetensors", "--outputs", "absent/out.safetensors");
    tn_save_with("other.mlir", F32S(TN_DIMS(), 1), TN_OPTIONS(tn_save_options, .format = TN_FILE_NPY));
    assert_tenon(3, "not UTF-8 text", "print", "other.mlir");
    assert_tenon(3, "@other", "print", "p.mlir", "--entry", "other");
    write_file("other.mlir", "func.func @main(\n%x: tensor<?xf32>) {");
    assert_tenon(4, "other.mlir:2:12: dynamic shapes", "print", "other.mlir");
}

TEST(bench_reports) {
    assert_tenon(0, "median of 20", "bench", "p.mlir", "--backend", "interpreter");
    assert_tenon(0, "", "bench", "p.mlir", "--inputs", "in.safetensors", "--runs", "4", "--json");
    json_t *report = json_loads(printed, 0, NULL);
    double compile, least, median, most;
    int runs;
    assert_int_equal(json_unpack(report, "{s:F, s:F, s:F, s:F, s:i}", "compile_ms", &compile, "min_ms", &least,
                                 "median_ms", &median, "max_ms", &most, "runs", &runs),
                     0);
    assert_true(runs == 4 && compile > 0 && least <= median && median <= most && most > 0);
    json_decref(report);
}

TEST(explain_shows_a_stage) {
    assert_tenon(0, "digraph", "explain", "p.mlir", "--stage", "dot");
    assert_tenon(0, "inline", "explain", "p.mlir", "--stage", "passes");
    assert_tenon(0, "mul", "explain", "p.mlir", "--stage", "inline");
    assert_tenon(2, "nonsense", "explain", "p.mlir", "--stage", "nonsense");
}

TEST(print_gives_a_program_that_runs) {
    assert_tenon(0, "stablehlo.multiply", "print", "p.mlir");
    write_file("other.mlir", printed);
    assert_tenon(0, "0.25", "run", "other.mlir", "--inputs", "in.safetensors", "--backend", "interpreter");
}

TEST(build_saves_what_run_and_bench_take) {
    assert_tenon(0, "", "build", "p.mlir");
    assert_tenon(0, "0.25", "run", "model.tenon", "--inputs", "in.safetensors");
    assert_tenon(0, "stablehlo.multiply", "print", "model.tenon");
    assert_tenon(2, "one function", "bench", "model.tenon", "--entry", "main");
    assert_tenon(3, "a checkpoint, but not an executable", "run", "in.safetensors");
    assert_tenon(3, "absent/model", "build", "p.mlir", "-o", "absent/model");

    assert_int_equal(tn_save("out.safetensors", TN_GROUP({"arg0", F32S(TN_DIMS(2), 11, 12)})), TN_OK);
    assert_tenon(2, "among the weights", "build", "p.mlir", "--weights", "out.safetensors", "--donate", "0");
    assert_tenon(0, "", "build", "p.mlir", "--weights", "out.safetensors", "--donate", "1", "-o", "other.mlir");
    assert_tenon(2, "takes 1 arguments", "run", "other.mlir");
    assert_tenon(0, "144", "run", "other.mlir", "--inputs", "in.safetensors");
    assert_non_null(strstr(printed, "7"));
    assert_int_equal(truncate("other.mlir", 100), 0);
    assert_tenon(3, "truncated", "run", "other.mlir");
}

CALLBACK(scale_state) { return TN_GROUP({"next", tn_mul(tn_get(ARG(0), "state"), *(tn_value *)data)}); }

TEST(an_executable_that_c_saved_runs_in_a_new_process) {
    tn_value captured = counting_tensor(TN_DIMS(1000)), twos = tn_full(TN_F32, TN_DIMS(1000), 2);
    tn_executable executable = tn_compile(tn_fn(scale_state, &captured), TN_LIST(TN_GROUP({"state", twos})),
                                          TN_OPTIONS(tn_jit_options, .donate = TN_INTS(0)));
    assert_int_equal(tn_executable_save("model.tenon", executable), TN_OK);
    assert_int_equal(tn_save("out.safetensors", TN_GROUP({"arg0", twos})), TN_OK);
    assert_tenon(0, "", "run", "model.tenon", "--inputs", "out.safetensors", "--outputs", "out.safetensors");
    assert_value(tn_get(tn_load("out.safetensors"), "next"), tn_arange(TN_F32, 0, 2000, 2), 0);
    assert_tenon(0, "median of 3", "bench", "model.tenon", "--runs", "3");
}

static int enter_folder(void **state) {
    (void)state;
    if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
    write_file("p.mlir", program);
    return (int)tn_save("in.safetensors", TN_GROUP({"arg1", I32S(TN_DIMS(), 7)}, {"arg0", F32S(TN_DIMS(2), 3, -0.5f)}));
}

static int remove_folder(void **state) {
    (void)state;
    static const char *const files[] = {"p.mlir",          "other.mlir", "in.safetensors",
                                        "out.safetensors", "printed",    "model.tenon"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) unlink(files[i]);
    return rmdir(folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version),
        cmocka_unit_test(devices_are_listed_and_chosen),
        cmocka_unit_test(wrong_command_lines),
        cmocka_unit_test(run_prints_or_saves),
        cmocka_unit_test(bad_files_are_named),
        cmocka_unit_test(bench_reports),
        cmocka_unit_test(explain_shows_a_stage),
        cmocka_unit_test(print_gives_a_program_that_runs),
        cmocka_unit_test(build_saves_what_run_and_bench_take),
        cmocka_unit_test(an_executable_that_c_saved_runs_in_a_new_process),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}

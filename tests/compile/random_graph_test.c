/* Each way to compile a program, against the interpreter, on random programs. These choose other runs:
 *
 *     TENON_TEST_SEED     the first seed
 *     TENON_TEST_COUNT    how many programs each engine gets; with 1, the program is printed
 *     TENON_TEST_SECONDS  how long the engines go on, in place of a count
 *     TENON_TEST_ENGINE   the name of the only engine to use */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/cpu.h"
#include "support/callbacks.h"
#include "support/random_graph.h"
#include "support/same_bits.h"
#include "support/standalone.h"

static char folder[] = TEST_BUILD_DIR "/random-graph-test-XXXXXX";

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static int64_t number_setting(const char *name) { return strtoll(setting(name, "0"), NULL, 10); }

/* Half are short, since a C compiler sees all of a short program at once, and no later step hides a wrong element. */
static GraphRecipe recipe_of(int64_t number) {
    static const GraphRecipe kinds[] = {{0, 2, 600},  {0, 25, 600},    {0, 3, 6000},  {0, 12, 300000, true},
                                        {0, 1, 6000}, {0, 4, 300000},  {0, 3, 600},   {0, 25, 6000},
                                        {0, 2, 6000}, {0, 10, 300000}, {0, 2, 300000}};
    GraphRecipe recipe = kinds[number % COUNT_OF(kinds)];
    recipe.seed = (uint64_t)number;
    recipe.is_network |= number % 8 == 7 && recipe.most_elements == 6000;
    if (number % 13 == 12) recipe.most_elements *= 4;
    return recipe;
}

static tn_ints donated(const GraphRecipe *recipe) { return ints_range(0, recipe->seed % 3 ? 0 : 3); }

static tn_value explained(GraphRecipe recipe, const char *stage) {
    return tn_explain(tn_fn(random_graph, &recipe), random_graph_arguments(&recipe), stage, NULL);
}

/* One program, and what it should give. */
typedef struct {
    GraphRecipe recipe;
    tn_value args, expected;
} Trial;

/* The number of the first result that is wrong, from 1; or 0; or ENGINE_FAILED. */
typedef int Verdict;
enum { ENGINE_FAILED = -1 };

static Verdict engine_failed(void) {
    print_error("%s\n", tn_last_error());
    return ENGINE_FAILED;
}

/* The poison is huge in every type, and takes both signs so that no maximum or minimum hides it. */
static Verdict judge(const Code *code, const Trial *trial) {
    for (int round = 0; round < 2; round++) {
        tn_value actual = run_guarded(code, trial->args, trial->expected, (Guarding){round ? 0xFB : 0x7B, round});
        if (tn_check(actual)) return engine_failed();
        for (int i = 0; i < tn_length(actual); i++) {
            int64_t at = first_difference(tn_at(actual, i), tn_at(trial->expected, i));
            if (at < 0) continue;
            print_error("result %d, element %" PRId64 ": got %s, expected %s\n", i, at,
                        element_text(tn_at(actual, i), at), element_text(tn_at(trial->expected, i), at));
            return i + 1;
        }
    }
    return 0;
}

static Verdict try_executable(Trial *trial, const char *compiler) {
    tn_jit_options options = {sizeof options,         .threads = trial->recipe.seed % 5 ? 3 : 1,
                              .compiler = compiler,   .cache_dir = folder,
                              .cache_bytes = 1 << 20, .donate = donated(&trial->recipe)};
    tn_executable executable = tn_compile(tn_fn(random_graph, &trial->recipe), trial->args, &options);
    tn_executable_info info = {sizeof info};
    if (tn_executable_info_of(executable, &info)) return engine_failed();
    assert_int_equal(info.backend, TN_BACKEND_NATIVE);
    ExecutableCode code = code_of_executable(executable);
    return judge(&code.code, trial);
}

static bool is_installed(const char *compiler) {
    return !is_emulated() &&
           command_succeeds((const char *[]){compiler, "-fsyntax-only", "-w", "-xc", "/dev/null", NULL});
}

/* Users pick the compiler and its flags. Those for the instruction set are the library's, which gives its bits. */
static Verdict try_standalone(Trial *trial, const char *compiler) {
    static const char *const levels[] = {"-O2", "-O1", "-O2", "-O3", "-O2", "-Os", "-O0"};
    uint64_t seed = trial->recipe.seed;
    tn_standalone_options options = {sizeof options, .donate = donated(&trial->recipe),
                                     .vector_bytes = seed % 5 ? 0 : 16};
    if (tn_standalone_save_with(folder, "model", tn_fn(random_graph, &trial->recipe), trial->args, &options))
        return engine_failed();
    if (!compiler) compiler = seed % 4 == 3 && is_installed("clang") ? "clang" : setting("TENON_CC", "cc");
    const char *command[16] = {compiler, levels[seed % COUNT_OF(levels)]};
    for (int i = 0; isa_info(cpu_isa())->compiler_flags[i]; i++)
        command[2 + i] = isa_info(cpu_isa())->compiler_flags[i];
    BuiltModel model = model_build(folder, tn_length(trial->args) + tn_length(trial->expected), command);
    Verdict verdict = model.library ? judge(&model.code, trial) : ENGINE_FAILED;
    model_close(&model);
    return verdict;
}

typedef struct {
    const char *name;
    Verdict (*try)(Trial *trial, const char *compiler);
    const char *compiler;
    int usual_count; /* of programs */
    int time_share;  /* of a run that goes by the clock */
} Engine;

static const Engine engines[] = {
    {"default", try_executable, NULL, 200, 3},
    {"gcc", try_executable, "gcc", 60, 1},
    {"clang", try_executable, "clang", 30, 1},
    {"standalone", try_standalone, NULL, 12, 1},
};
enum { ENGINE_COUNT = COUNT_OF(engines) };

static Verdict try_recipe(const Engine *engine, GraphRecipe recipe) {
    tn_scope scope = tn_open();
    GraphRecipe reference = recipe;
    reference.avoids_reader = true;
    Trial trial = {recipe, random_graph_arguments(&recipe)};
    trial.expected = tn_call(function_in_mode(tn_fn(random_graph, &reference), MODE_INTERPRETER), trial.args);
    Verdict verdict = tn_check(trial.expected) ? engine_failed() : engine->try(&trial, engine->compiler);
    tn_close(scope);
    return verdict;
}

/* The shortest program with the same seed that still goes wrong, cut down to its wrong result if that is enough. */
static GraphRecipe shrink(const Engine *engine, GraphRecipe recipe, Verdict verdict) {
    for (GraphRecipe shorter = recipe; (shorter.steps /= 2) > 0;) {
        Verdict again = try_recipe(engine, shorter);
        if (!again) break;
        recipe = shorter;
        verdict = again;
    }
    GraphRecipe alone = recipe;
    alone.only_result = (int)max_of(verdict, 0);
    return try_recipe(engine, alone) ? alone : recipe;
}

static void print_program(GraphRecipe recipe) {
    tn_scope scope = tn_open();
    const char *const stages[] = {"inline", "kernels"};
    for (int i = 0; i < COUNT_OF(stages); i++) {
        const char *text = tn_static_text_of(explained(recipe, stages[i]));
        fputs(text ? text : tn_last_error(), stderr);
    }
    tn_close(scope);
}

/* What is running, for a crash to be reported by. */
static const Engine *current_engine;
static int64_t current_seed;

static int report_failure(void **state) {
    (void)state;
    if (current_engine)
        print_error("failed; see it with: make test-random ENGINE=%s SEED=%" PRId64 " COUNT=1\n", current_engine->name,
                    current_seed);
    return 0;
}

static bool passes(const Engine *engine, int64_t seed, bool prints) {
    current_engine = engine;
    current_seed = seed;
    if (prints) print_program(recipe_of(seed));
    Verdict verdict = try_recipe(engine, recipe_of(seed));
    if (verdict) report_failure(NULL);
    if (verdict && prints) {
        GraphRecipe shortest = shrink(engine, recipe_of(seed), verdict);
        print_error("a shorter program that fails:\n");
        print_program(shortest);
    }
    current_engine = NULL;
    return !verdict;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

typedef struct {
    int64_t most, programs, failures;
    double seconds;
} Tally;

/* Of the engines that have programs left, the one that is furthest behind its share of the time; or -1. */
static int next_engine(const Tally *tallies) {
    int next = -1;
    for (int e = 0; e < ENGINE_COUNT; e++)
        if (tallies[e].programs < tallies[e].most &&
            (next < 0 || tallies[e].seconds / engines[e].time_share < tallies[next].seconds / engines[next].time_share))
            next = e;
    return next;
}

TEST(every_engine_gives_the_interpreters_bits) {
    int64_t first_seed = number_setting("TENON_TEST_SEED"), count = number_setting("TENON_TEST_COUNT");
    int64_t duration = count ? 0 : number_setting("TENON_TEST_SECONDS"), programs = 0, failures = 0;
    assert_true(first_seed >= 0);
    Tally tallies[ENGINE_COUNT] = {{0}};
    for (int e = 0; e < ENGINE_COUNT; e++) {
        const Engine *engine = &engines[e];
        if (strcmp(setting("TENON_TEST_ENGINE", engine->name), engine->name) == 0 &&
            (!engine->compiler || is_installed(engine->compiler)))
            tallies[e].most = count ? count : duration ? INT64_MAX : engine->usual_count;
    }
    double start = seconds_now();
    for (int e; (e = next_engine(tallies)) >= 0 && (!duration || seconds_now() - start < (double)duration);) {
        double before = seconds_now();
        tallies[e].failures += !passes(&engines[e], first_seed + tallies[e].programs++, count == 1);
        tallies[e].seconds += seconds_now() - before;
    }
    for (int e = 0; e < ENGINE_COUNT; e++) {
        print_message("%-10s %9" PRId64 " programs from seed %" PRId64 " in %.0f s, %" PRId64 " failed\n",
                      engines[e].name, tallies[e].programs, first_seed, tallies[e].seconds, tallies[e].failures);
        programs += tallies[e].programs;
        failures += tallies[e].failures;
    }
    assert_true(programs > 0);
    assert_int_equal(failures, 0);
}

static void note_contents(const Graph *graph, bool *has_prim, bool *has_dtype) {
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.at[n];
        has_prim[node->op.prim] = true;
        for (int i = 0; i < node->result_count; i++) has_dtype[node->results[i].shape.dtype] = true;
        for (int i = 0; i < node->op.region_count; i++) note_contents(node->op.regions[i], has_prim, has_dtype);
    }
}

/* The generator drops steps that are refused, which must not hide a whole primitive. Those from CUSTOM_RULE on are
 * inlined or call the host. */
TEST(the_programs_reach_every_primitive_type_and_kind_of_step) {
    enum { MOST_SEEDS = 3000 };
    static const char *const step_words[] = {"strips of", " parts",  "swap",  "while",
                                             "case",      "product", "top_k", "sort:"};
    bool has_prim[PRIM_COUNT] = {[PRIM_STOP_GRADIENT] = true}, has_dtype[DTYPE_COUNT] = {false};
    bool has_step[COUNT_OF(step_words)] = {false};
    const char *missing = "program";
    for (int64_t seed = 0; missing && seed < MOST_SEEDS; seed++) {
        tn_scope scope = tn_open();
        GraphRecipe recipe = recipe_of(seed);
        const Staged *staged =
            stage_function(NULL, tn_fn(random_graph, &recipe), random_graph_arguments(&recipe), false);
        assert_non_null(staged);
        note_contents(staged->graph, has_prim, has_dtype);
        missing = NULL;
        for (int i = 0; i < COUNT_OF(step_words); i++)
            if (!has_step[i] && !(has_step[i] = count_in_text(explained(recipe, "kernels"), step_words[i]) > 0))
                missing = step_words[i];
        for (Prim prim = 0; prim < PRIM_CUSTOM_RULE; prim++)
            if (!has_prim[prim]) missing = prims[prim].name;
        for (tn_dtype dtype = TN_BOOL; dtype <= TN_C128; dtype++)
            if (!has_dtype[dtype]) missing = dtypes[dtype].name;
        tn_close(scope);
    }
    if (missing) fail_msg("no program has \"%s\"", missing);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_engine_gives_the_interpreters_bits, report_failure),
        cmocka_unit_test(the_programs_reach_every_primitive_type_and_kind_of_step)};
    if (number_setting("TENON_TEST_COUNT") || number_setting("TENON_TEST_SECONDS")) cmocka_set_test_filter("every_*");
    if (!mkdtemp(folder)) return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return !command_succeeds((const char *[]){"rm", "-r", folder, NULL}) || failures;
}

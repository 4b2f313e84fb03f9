/* Loops, branches, maps, hooks and seeds, and which memory the interpreter may overwrite. */
#include <sys/wait.h>
#include <unistd.h>

#include "support/naive.h"

#define LIST(...) tn_list(COUNT_OF(((tn_value[]){__VA_ARGS__})), (tn_value[]){__VA_ARGS__})

static tn_value integer(int64_t value) { return op_integer(TN_I32, value); }

static tn_value below_limit(tn_value args, void *data) {
    (void)data;
    return op_binary(PRIM_LT, tn_at(args, 1), tn_at(args, 0));
}

/* Notes where its operand's elements are, and counts how often that changes. */
typedef struct {
    Hook hook;
    const void *last_seen;
    int moves;
} Watcher;

static bool watch(Hook *self, const Op *op, int count, Tensor *const *operands, Tensor **results) {
    (void)op, (void)count, (void)results;
    Watcher *watcher = (Watcher *)self;
    watcher->moves += operands[0]->data != watcher->last_seen;
    watcher->last_seen = operands[0]->data;
    return true;
}

/* The state is a counter and two arrays, which get the counter at its own place by an update and by a scatter. */
static tn_value fill_step(tn_value args, void *data) {
    tn_value counter = tn_at(args, 1);
    Graph *add = op_binary_region(PRIM_ADD, TN_I32);
    Op scatter = {.prim = PRIM_SCATTER,
                  .indexing = {.collapsed_axes = TN_AXES(0), .index_map = TN_AXES(0)},
                  .region_count = 1,
                  .regions = &add};
    for (int i = 0; data && i < 2; i++)
        BIND((&(Op){.prim = PRIM_HOST_CALL, .hook = &((Watcher *)data)[i].hook}), tn_at(args, 2 + i));
    return LIST(op_binary(PRIM_ADD, counter, integer(1)), op_write_step(tn_at(args, 2), counter, counter),
                tn_at(BIND(&scatter, tn_at(args, 3), counter, counter), 0));
}

static tn_value fill(int limit, tn_value blank, Watcher *watchers) {
    tn_value args = LIST(integer(limit), integer(0), blank, blank);
    Graph *regions[] = {region_like(args, below_limit, NULL), region_like(args, fill_step, watchers)};
    Op op = {.prim = PRIM_WHILE, .constant_count = 1, .region_count = 2, .regions = regions};
    return (watchers ? bind_op : run_checked)(&op, 4, values_of("test", args).at);
}

static void a_loop_copies_its_state_once_and_then_updates_it_in_place(void **state) {
    (void)state;
    tn_scope scope = tn_open();
    Watcher watchers[2] = {{{{1, OBJECT_OTHER}, watch}}, {{{1, OBJECT_OTHER}, watch}}};
    tn_value blank = op_fill(integer(0), TN_DIMS(500)), counting = op_iota(TN_I32, TN_DIMS(500), 0);
    assert_value(fill(500, blank, watchers), LIST(integer(500), counting, counting), 0);
    assert_int_equal(watchers[0].moves, 2);
    assert_int_equal(watchers[1].moves, 2);
    assert_value(blank, op_fill(integer(0), TN_DIMS(500)), 0);
    assert_value(fill(0, blank, NULL), LIST(integer(0), blank, blank), 0);
    assert_value(tn_at(fill(3, I32S(TN_DIMS(3), 7, 7, 7), NULL), 2), I32S(TN_DIMS(3), 7, 8, 9), 0);
    tn_close(scope);
}

static tn_value reuse_everything(tn_value args, void *data) {
    (void)data;
    tn_value doubled = op_binary(PRIM_ADD, tn_at(args, 0), tn_at(args, 0)), viewed = op_reshape(doubled, TN_DIMS(1, 2));
    tn_value constant = tn_constant(TN_I32, TN_DIMS(2), (int32_t[]){5, 6});
    return LIST(viewed, op_unary(PRIM_NEG, doubled), op_write_step(constant, integer(0), integer(9)), constant, viewed);
}

static void shared_values_are_never_overwritten(void **state) {
    (void)state;
    tn_value x = I32S(TN_DIMS(2), 1, 2), viewed = I32S(TN_DIMS(1, 2), 2, 4);
    Graph *region = region_like(LIST(x), reuse_everything, NULL);
    assert_value(RUN_ALL((&(Op){.prim = PRIM_CALL, .region_count = 1, .regions = &region}), x),
                 LIST(viewed, I32S(TN_DIMS(2), -2, -4), I32S(TN_DIMS(2), 9, 6), I32S(TN_DIMS(2), 5, 6), viewed), 0);
    assert_value(x, I32S(TN_DIMS(2), 1, 2), 0);
}

static tn_value horner_step(tn_value args, void *data) {
    (void)data;
    tn_value negated = op_unary(PRIM_NEG, tn_at(args, 2));
    return LIST(op_binary(PRIM_SUB, op_binary(PRIM_MUL, tn_at(args, 0), tn_at(args, 1)), negated), tn_at(args, 1));
}

static void scan_runs_either_way_or_not_at_all(void **state) {
    (void)state;
    Graph *region = scalar_region(TN_I32, 3, horner_step, NULL);
    Op op = {.prim = PRIM_SCAN, .scan = {1, 1, 3}, .region_count = 1, .regions = &region};
    tn_value digits = I32S(TN_DIMS(3), 1, 2, 3), none = op_fill(integer(0), TN_DIMS(0));
    assert_value(RUN_ALL(&op, integer(10), integer(4), digits), LIST(integer(4123), I32S(TN_DIMS(3), 4, 41, 412)), 0);
    op.scan.reverse = true;
    assert_value(RUN_ALL(&op, integer(10), integer(4), digits), LIST(integer(4321), I32S(TN_DIMS(3), 432, 43, 4)), 0);
    op.scan.length = 0;
    assert_value(RUN_ALL(&op, integer(10), integer(4), none), LIST(integer(4), none), 0);
}

static tn_value apply_unary(tn_value args, void *data) { return op_unary(*(Prim *)data, tn_at(args, 0)); }

static void case_takes_the_last_branch_for_any_other_index(void **state) {
    (void)state;
    Graph *branches[] = {scalar_region(TN_I32, 1, apply_unary, &(Prim){PRIM_NEG}),
                         scalar_region(TN_I32, 1, apply_unary, &(Prim){PRIM_SIGN})};
    for (int index = -1; index <= 2; index++)
        assert_value(
            RUN((&(Op){.prim = PRIM_CASE, .region_count = 2, .regions = branches}), integer(index), integer(7)),
            integer(index ? 1 : -7), 0);
}

static tn_value look_up_or_add(tn_value args, void *data) {
    (void)data;
    tn_value constant = tn_at(args, 0), element = tn_at(args, 1);
    return tn_rank(constant) ? op_read_step(constant, element) : op_binary(PRIM_ADD, constant, element);
}

static void map_gives_its_region_the_constants_whole(void **state) {
    (void)state;
    tn_value constants[] = {I32S(TN_DIMS(3), 7, 8, 9), integer(7)};
    for (int i = 0; i < 2; i++) {
        Graph *region = region_like(LIST(constants[i], integer(0)), look_up_or_add, NULL);
        Op op = {.prim = PRIM_MAP, .constant_count = 1, .region_count = 1, .regions = &region};
        assert_value(RUN(&op, constants[i], I32S(TN_DIMS(2, 2), 2, 0, 1, 1)), I32S(TN_DIMS(2, 2), 9, 7, 8, 8), 0);
    }
}

static void a_passed_through_result_has_the_inferred_weakness(void **state) {
    (void)state;
    tn_value weak = tn_scalar(2);
    assert_int_equal(tn_dtype_of(RUN(&(Op){.prim = PRIM_STOP_GRADIENT}, weak)), TN_F32);
    assert_int_equal(tn_dtype_of(RUN(&(Op){.prim = PRIM_DYNAMIC_UPDATE_SLICE}, weak, weak)), TN_F64);
    assert_int_equal(tn_dtype_of(weak), TN_F32);
}

static uint64_t draw_seed(void) {
    uint64_t bits = 0;
    tn_read(bind_op(&(Op){.prim = PRIM_RANDOM_SEED}, 0, NULL), TN_U32, &bits, 2);
    return bits;
}

static void seeds_differ_between_calls_and_after_a_fork(void **state) {
    (void)state;
    uint64_t first = draw_seed(), in_child = 0;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    uint64_t second = draw_seed();
    if (!child) _exit(write(ends[1], &second, sizeof second) != sizeof second);
    close(ends[1]);
    assert_int_equal(read(ends[0], &in_child, sizeof in_child), sizeof in_child);
    close(ends[0]);
    waitpid(child, NULL, 0);
    assert_true(first != second && second != in_child && first != in_child);
}

static void a_host_call_needs_its_function(void **state) {
    (void)state;
    assert_refused(bind_op(&(Op){.prim = PRIM_HOST_CALL, .name = "absent"}, 0, NULL), "to run \"absent\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_copies_its_state_once_and_then_updates_it_in_place),
        cmocka_unit_test(shared_values_are_never_overwritten),
        cmocka_unit_test(scan_runs_either_way_or_not_at_all),
        cmocka_unit_test(case_takes_the_last_branch_for_any_other_index),
        cmocka_unit_test(map_gives_its_region_the_constants_whole),
        cmocka_unit_test(a_passed_through_result_has_the_inferred_weakness),
        cmocka_unit_test(seeds_differ_between_calls_and_after_a_fork),
        cmocka_unit_test(a_host_call_needs_its_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

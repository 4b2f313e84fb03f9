/* Fails allocations one at a time under every kind of rule, and looks for an error and no leak. */
#include "transform/cases.h"

static tn_value pull_back_ones(tn_value args, void *function) {
    tn_function pullback;
    tn_value result = tn_vjp(*(tn_function *)function, args, &pullback);
    return tn_check(result) ? result : tn_call(pullback, tn_ones_like(result));
}

typedef enum { FORWARD, REVERSE, BATCHED, JACOBIAN, PASS_COUNT } Pass;

static tn_value run_pass(Pass pass, const Case *chosen, tn_value args) {
    tn_function function = tn_fn(chosen->callback, &(int){chosen->variants / 2});
    if (pass == FORWARD) return tn_jvp(function, args, args);
    if (pass == REVERSE) return pull_back_ones(args, &function);
    return tn_call(pass == BATCHED ? tn_vmap(function) : tn_hessian(function), args);
}

static tn_value as_one_example(const tn_value *leaf, void *data) {
    (void)data;
    return tn_expand_dims(*leaf, 0);
}

/* Returns how many allocations the pass asked for. */
static int64_t run_failing(Pass pass, const Case *chosen, tn_value args, int64_t fail_at) {
    MemoryWatch watch = {.fail_at = fail_at};
    memory_watch = &watch;
    tn_scope scope = tn_open();
    tn_value result = run_pass(pass, chosen, args);
    memory_watch->fail_at = 0;
    int64_t attempts = watch.attempts;
    tn_status status = tn_check(result);
    /* What was never going to be used may fail unnoticed. */
    if (status == TN_OK && fail_at) assert_value(result, run_pass(pass, chosen, args), 0);
    tn_close(scope);
    memory_watch = NULL;
    if ((status != TN_OK && (status != TN_ERROR_MEMORY || !fail_at)) || watch.live_blocks)
        fail_msg("%s, pass %d, allocation %d: %d blocks leaked; %s", chosen->name, pass, (int)fail_at,
                 (int)watch.live_blocks, tn_last_error());
    return attempts;
}

static void every_failed_allocation_is_an_error_with_no_leak(void **state) {
    (void)state;
    enum { MOST_TRIES = 40 };
    uint64_t seed = 1;
    for (const Case *chosen = cases; chosen < cases + COUNT_OF(cases); chosen++) {
        tn_scope scope = tn_open();
        tn_value args = random_operands(&seed, chosen->operands), batch = tn_map_leaves(1, &args, as_one_example, NULL);
        for (Pass pass = 0; pass < (strcmp(chosen->name, "mul") == 0 ? PASS_COUNT : JACOBIAN); pass++) {
            int64_t total = run_failing(pass, chosen, pass == BATCHED ? batch : args, 0);
            int64_t stride = pass == JACOBIAN ? 1 : divide_up(total, MOST_TRIES);
            for (int64_t fail_at = 1 + random_below(&seed, stride); fail_at <= total; fail_at += stride)
                run_failing(pass, chosen, pass == BATCHED ? batch : args, fail_at);
        }
        tn_close(scope);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_failed_allocation_is_an_error_with_no_leak)};
    tn_set_debug_sink(ignore_trace, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

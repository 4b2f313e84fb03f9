#include "support/cases.h"

#include <string.h>

#include "value/group.h"

static const double tolerance = 5e-6;
static const CaseTable *table;
static tn_value stored, inputs;

static bool has_value(int row) { return table->rows[row].kind == ROW_VALUE || table->rows[row].kind == ROW_SLOPE; }

static tn_value stored_list(const char *prefix, int row) {
    tn_value list = tn_list(0, NULL);
    for (char name[1024];; list = tn_append(list, tn_get(stored, name))) {
        snprintf(name, sizeof name, "%s%s #%d", prefix, table->rows[row].text, tn_length(list));
        if (!tn_has(stored, name)) break;
    }
    if (!tn_length(list)) fail_msg("nothing is stored for %s; run evaluate_cases.py", table->rows[row].text);
    return list;
}

static tn_value sum_of_sines(tn_value args, void *data) {
    int row = *(int *)data;
    tn_value result = table->evaluate(tn_set(tn_at(args, 1), table->rows[row].name, tn_at(args, 0)), row);
    return tn_sum(tn_sin(tn_at(tn_leaves(result), 0)), TN_ALL_AXES);
}

static tn_value slope_of(tn_value args, int row) {
    return TN_LIST(tn_call(tn_grad(tn_fn(sum_of_sines, &row)), TN_LIST(tn_get(args, table->rows[row].name), args)));
}

/* One program for the whole table, so that the C compiler starts once. */
static tn_value evaluate_all(tn_value args, void *kind) {
    tn_value results = tn_list(0, NULL);
    for (int row = 0; row < table->count; row++) {
        bool wants_slope = *(RowKind *)kind == ROW_SLOPE;
        tn_value result = tn_none();
        if (wants_slope && table->rows[row].kind == ROW_SLOPE) result = slope_of(args, row);
        if (!wants_slope && has_value(row)) result = tn_leaves(table->evaluate(args, row));
        if (tn_check(result) != TN_OK) print_error("%s: %s\n", table->rows[row].expression, tn_last_error());
        results = tn_append(results, result);
    }
    return results;
}

static void check_in_every_mode(RowKind kind) {
    for (Mode mode = 0; mode < MODE_COUNT; mode++) {
        tn_scope scope = tn_open();
        tn_value results = tn_call(function_in_mode(tn_fn(evaluate_all, &kind), mode), inputs);
        if (tn_check(results) != TN_OK) fail_msg("mode %d: %s", mode, tn_last_error());
        for (int row = 0; row < table->count; row++) {
            if (tn_kind_of(tn_at(results, row)) == TN_KIND_NONE) continue;
            char context[1024];
            snprintf(context, sizeof context, "mode %d: %s\n", mode, table->rows[row].expression);
            check_value(tn_at(results, row), stored_list(kind == ROW_SLOPE ? "slope of " : "", row), tolerance, context,
                        __FILE__, __LINE__);
        }
        tn_close(scope);
    }
}

static void values_match(void **state) {
    (void)state;
    check_in_every_mode(ROW_VALUE);
}

static void gradients_match(void **state) {
    (void)state;
    check_in_every_mode(ROW_SLOPE);
}

static void mistakes_are_refused(void **state) {
    (void)state;
    for (int row = 0; row < table->count; row++)
        if (table->rows[row].kind == ROW_REFUSED) assert_refused(table->evaluate(inputs, row), table->rows[row].text);
}

static void errors_pass_through_unchanged(void **state) {
    (void)state;
    for (int row = 0; row < table->count; row++) {
        if (!has_value(row)) continue;
        tn_value result = table->evaluate(tn_error("first"), row);
        bool uses_no_input = tn_check(result) == TN_OK;
        if (uses_no_input) assert_value(tn_leaves(result), stored_list("", row), tolerance);
        else if (strcmp(tn_last_error(), "first") != 0)
            fail_msg("%s: %s", table->rows[row].expression, tn_last_error());
    }
}

/* Gives the number of allocations that the row tried. */
static int64_t run_failing(int row, int64_t fail_at) {
    MemoryWatch watch = {.fail_at = fail_at};
    tn_scope scope = tn_open();
    memory_watch = &watch;
    tn_value result = table->evaluate(inputs, row);
    tn_status status = tn_check(result);
    watch.fail_at = 0;
    int64_t attempts = watch.attempts;
    if (status == TN_OK) assert_value(tn_leaves(result), stored_list("", row), tolerance);
    tn_close(scope);
    memory_watch = NULL;
    if ((status != TN_OK && status != TN_ERROR_MEMORY) || watch.live_blocks > 0)
        fail_msg("%s, failing allocation %d: %d blocks leaked; %s", table->rows[row].expression, (int)fail_at,
                 (int)watch.live_blocks, tn_last_error());
    return attempts;
}

static void failed_allocations_are_errors(void **state) {
    (void)state;
    enum { MOST_TRIES = 150 };
    for (int row = 0; row < table->count; row++) {
        int64_t attempts = has_value(row) ? run_failing(row, 0) : 0;
        for (int64_t fail_at = attempts; fail_at > 0; fail_at -= 1 + attempts / MOST_TRIES) run_failing(row, fail_at);
    }
}

static int load(void **state) {
    (void)state;
    stored = tn_load(table->expected_path);
    inputs = tn_group(0, NULL);
    for (const CaseRow *row = table->rows; row < table->rows + table->count; row++)
        if (row->kind == ROW_INPUT) inputs = tn_set(inputs, row->name, tn_get(stored, row->name));
    if (tn_check(inputs) != TN_OK) print_error("%s\n", tn_last_error());
    return tn_check(inputs);
}

int run_case_table(const CaseTable *cases) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_match), cmocka_unit_test(gradients_match), cmocka_unit_test(mistakes_are_refused),
        cmocka_unit_test(errors_pass_through_unchanged), cmocka_unit_test(failed_allocations_are_errors)};
    table = cases;
    tn_scope scope = tn_open();
    int failures = cmocka_run_group_tests(tests, load, NULL);
    tn_close(scope);
    return failures;
}

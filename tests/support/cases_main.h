/* The whole of a test program for the table whose path is CASES; see support/cases.h. */
#include <math.h>

#include "support/cases.h"

static const CaseRow rows[] = {
#define INPUT(name, python) {ROW_INPUT, #name},
#define VALUE(expression, python) {ROW_VALUE, NULL, #expression, python},
#define SLOPE(name, expression, python) {ROW_SLOPE, #name, #expression, python},
#define REFUSED(expression, words) {ROW_REFUSED, NULL, #expression, words},
#include CASES
#undef INPUT
#undef VALUE
#undef SLOPE
#undef REFUSED
};

static tn_value evaluate(tn_value inputs, int rows_to_skip) {
#define INPUT(name, python)                                                                                            \
    tn_value name = tn_get(inputs, #name);                                                                             \
    rows_to_skip--;
#define VALUE(expression, python)                                                                                      \
    if (rows_to_skip-- == 0) return expression;
#define SLOPE(name, expression, python) VALUE(expression, python)
#define REFUSED(expression, words) VALUE(expression, words)
#include CASES // NOLINT(readability-duplicate-include)
    return tn_error("no such row");
}

int main(void) {
    return run_case_table(
        &(CaseTable){TEST_SOURCE_DIR "/" CASES ".safetensors", sizeof rows / sizeof *rows, rows, evaluate});
}

/* Checks a table of C expressions against the Python expressions beside them. A table has these rows:
 *
 *     INPUT(name, "Python")             a tensor that the later rows can use
 *     VALUE(expression, "Python")       both give the same tensors, of the same types
 *     SLOPE(name, expression, "Python") and the same gradient of sum(sin(result)) with respect to that input
 *     REFUSED(expression, "words")      it gives an error whose message holds the words
 *
 * support/evaluate_cases.py stores what the Python gives in a file beside the table. */
#ifndef TENON_TESTS_CASES_H
#define TENON_TESTS_CASES_H

#include "support/modes.h"

typedef enum { ROW_INPUT, ROW_VALUE, ROW_SLOPE, ROW_REFUSED } RowKind;

typedef struct {
    RowKind kind;
    const char *name, *expression, *text;
} CaseRow;

typedef struct {
    const char *expected_path;
    int count;
    const CaseRow *rows;
    tn_value (*evaluate)(tn_value inputs, int row);
} CaseTable;

/* Runs the table as a cmocka group: in every mode, with errors as inputs, and with each allocation failing in turn. */
int run_case_table(const CaseTable *cases);

#endif

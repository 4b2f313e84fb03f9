/* Loads whose lanes are not neighbours: some columns of a matrix, for each row or for rows that indices pick. */
#include "support/callbacks.h"
#include "support/guarded.h"
#include "support/modes.h"

enum { MOST_ROWS = 67, MOST_COLUMNS = 9 };

/* A bit for each column to read. Column c counts 2^c times, so that no two can change places unseen. */
CALLBACK(weigh_columns) {
    tn_value rows = tn_length(args) > 1 ? tn_take(ARG(0), ARG(1), 0) : ARG(0), sum = tn_int(0);
    for (int column = 0; column < MOST_COLUMNS; column++)
        if (*(int *)data >> column & 1)
            sum = tn_add(sum, tn_mul(tn_slice_axis(rows, column, column + 1, 1, 1), tn_int(1 << column)));
    return sum;
}

static void check_columns(tn_dtype dtype, int rows, int columns, int wanted, bool picks_rows) {
    tn_scope scope = tn_open();
    int32_t picked[MOST_ROWS], sums[MOST_ROWS] = {0};
    for (int row = 0; row < rows; row++) {
        picked[row] = picks_rows ? (rows - 1 + 5 * row) % rows : row;
        for (int column = 0; column < columns; column++)
            sums[row] += (wanted & 1 << column) * (picked[row] * columns + column);
    }
    tn_value matrix = tn_reshape(tn_iota(dtype, TN_DIMS((int64_t)rows * columns), 0), TN_DIMS(rows, columns));
    tn_value args = picks_rows ? TN_LIST(matrix, tn_tensor(TN_I32, TN_DIMS(rows), picked)) : TN_LIST(matrix);
    tn_value expected = TN_LIST(tn_convert(tn_tensor(TN_I32, TN_DIMS(rows, 1), sums), dtype));
    ExecutableCode code = code_of_executable(tn_compile(tn_fn(weigh_columns, &wanted), args, NULL));
    for (int side = 0; side < 2; side++)
        assert_value(run_guarded(&code.code, args, expected, (Guarding){0x7B, side}), expected, 0);
    tn_close(scope);
}

TEST(any_columns_of_any_width_load_within_the_matrix) {
    static const tn_dtype types[] = {TN_F32, TN_F64, TN_I32, TN_C64, TN_I16};
    uint64_t seed = 0;
    for (int trial = 0; trial < (is_emulated() ? 16 : 144); trial++) {
        int columns = 1 + trial % MOST_COLUMNS, all = (1 << columns) - 1;
        check_columns(types[trial % 5], 2 + (int)random_below(&seed, MOST_ROWS - 1), columns,
                      random_below(&seed, 2) ? all : 1 + (int)random_below(&seed, all), !random_below(&seed, 3));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_columns_of_any_width_load_within_the_matrix)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

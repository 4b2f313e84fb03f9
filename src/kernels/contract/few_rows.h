/* Products with so few rows that reading B once is the whole cost. Included once for each type. Both methods hold up to
 * three rows by four vectors in registers, and end on a vector that overlaps its neighbour, never on scalars. */

/* Adds `depth` rows of B, each times an element of A, to rows of `sums` that are `step` apart. */
TNK_SPECIALISED void TNK_TYPED(tnk_add_scaled_rows)(const tnk_box *box, int64_t first_row, int rows, int64_t first_k,
                                                    int64_t depth, TNK_REAL *sums, int64_t step) {
    int64_t a_step = box->a_step, b_step = box->b_step, last = box->columns - TNK_MICRO_LANES;

    const TNK_REAL *a[3], *b = (const TNK_REAL *)box->b + (box->b_columns[0] + first_k * b_step);
    TNK_UNROLLED for (int row = 0; row < rows; row++) a[row] =
        (const TNK_REAL *)box->a + (box->a_rows[first_row + row] + first_k * a_step);
    for (int64_t column = 0; column < step; column += 4 * TNK_MICRO_LANES) {
        TNK_VECTOR tile[3][4];
        int64_t starts[4];
        TNK_UNROLLED for (int vector = 0; vector < 4; vector++) {
            starts[vector] = tnk_smaller(column + vector * TNK_MICRO_LANES, last);
            TNK_UNROLLED for (int row = 0; row < rows; row++) tile[row][vector] = (TNK_VECTOR){0};
        }
        for (int64_t k = 0; k < depth; k++) {
            TNK_VECTOR factors[3];
            TNK_UNROLLED for (int row = 0; row < rows; row++) factors[row] =
                TNK_TYPED(tnk_micro_splat)(a[row][k * a_step]);
            TNK_UNROLLED for (int vector = 0; vector < 4; vector++) {
                TNK_VECTOR columns = TNK_TYPED(tnk_micro_load)(b + k * b_step + starts[vector]);

                TNK_UNROLLED for (int row = 0; row < rows; row++) tile[row][vector] =
                    TNK_TYPED(tnk_micro_fused)(factors[row], columns, tile[row][vector]);
            }
        }
        TNK_UNROLLED for (int row = 0; row < rows; row++) {
            TNK_UNROLLED for (int vector = 0; vector < 4; vector++) TNK_TYPED(tnk_put_vector)(
                sums + row * step + column + vector * TNK_MICRO_LANES, tile[row][vector], first_k > 0);
        }
    }
}

static void TNK_TYPED(tnk_scaled_rows)(const tnk_box *box) {
    int64_t step = tnk_round_up(box->columns, 4 * TNK_MICRO_LANES);
    TNK_REAL *sums = box->buffer;
    for (int64_t k = 0; k < box->depth; k += box->k_block) {
        int64_t depth = tnk_smaller(box->k_block, box->depth - k);
        for (int64_t row = 0, rows; row < box->rows; row += rows) {
            rows = box->rows - row == 4 ? 2 : tnk_smaller(box->rows - row, 3);
            if (rows == 3) TNK_TYPED(tnk_add_scaled_rows)(box, row, 3, k, depth, sums + row * step, step);
            else if (rows == 2) TNK_TYPED(tnk_add_scaled_rows)(box, row, 2, k, depth, sums + row * step, step);
            else TNK_TYPED(tnk_add_scaled_rows)(box, row, 1, k, depth, sums + row * step, step);
        }
    }
    int64_t whole = box->columns & -TNK_MICRO_LANES, rest = box->columns - whole;
    TNK_TYPED(tnk_put_sums)(box, sums, step, 0, box->rows, 0, whole);
    if (rest) TNK_TYPED(tnk_put_sums)(box, sums + whole + TNK_MICRO_LANES - rest, step, 0, box->rows, whole, rest);
}

/* Writes the sum of the lanes of each of four vectors. */
TNK_SPECIALISED void TNK_TYPED(tnk_sum_lanes)(const TNK_VECTOR vectors[4], TNK_REAL *sums, int64_t apart) {
    TNK_QUAD quads[4];
    TNK_UNROLLED for (int index = 0; index < 4; index++) {
        TNK_VECTOR vector = vectors[index];
        TNK_QUAD pieces[(TNK_MICRO_LANES + 3) / 4] = {{0}};
        __builtin_memcpy(pieces, &vector, sizeof vector);
        quads[index] = pieces[0];
        TNK_UNROLLED for (int piece = 1; piece < TNK_MICRO_LANES / 4; piece++) quads[index] += pieces[piece];
    }
    TNK_TYPED(tnk_transpose_quads)(quads);
    TNK_QUAD total = (quads[0] + quads[1]) + (quads[2] + quads[3]);
    TNK_UNROLLED for (int index = 0; index < 4; index++) sums[index * apart] = total[index];
}

TNK_SPECIALISED void TNK_TYPED(tnk_dot_step)(TNK_VECTOR tile[3][4], int rows, const TNK_REAL *a, int64_t a_step,
                                             const TNK_REAL *const b[4], int64_t k, TNK_MASK keep) {
    TNK_VECTOR factors[3];
    TNK_UNROLLED for (int row = 0; row < rows; row++) factors[row] = TNK_TYPED(tnk_micro_load)(a + row * a_step);
    TNK_UNROLLED for (int column = 0; column < 4; column++) {
        TNK_VECTOR values = (TNK_VECTOR)((TNK_MASK)TNK_TYPED(tnk_micro_load)(b[column] + k) & keep);
        TNK_UNROLLED for (int row = 0; row < rows; row++) tile[row][column] =
            TNK_TYPED(tnk_micro_fused)(factors[row], values, tile[row][column]);
    }
}

/* Up to TNK_DOT_COLUMNS columns from `first` on, against dense rows of A that are `a_step` apart. */
TNK_SPECIALISED void TNK_TYPED(tnk_dot_rows)(const tnk_box *box, int rows, const TNK_REAL *a, int64_t a_step,
                                             int64_t first, int64_t columns, TNK_REAL *sums) {
    int64_t depth = box->depth, whole = depth & -TNK_MICRO_LANES;
    TNK_MASK fresh = TNK_TYPED(tnk_lanes_from)(TNK_MICRO_LANES - (depth - whole));
    /* Four columns far apart make four long streams, which the hardware prefetches better than many short ones. */
    int64_t apart = tnk_divide_up(columns, 4);
    for (int64_t column = 0; column < apart; column++) {
        TNK_VECTOR tile[3][4];
        const TNK_REAL *b[4];
        TNK_UNROLLED for (int index = 0; index < 4; index++) {
            b[index] =
                (const TNK_REAL *)box->b + box->b_columns[first + tnk_smaller(column + index * apart, columns - 1)];
            TNK_UNROLLED for (int row = 0; row < rows; row++) tile[row][index] = (TNK_VECTOR){0};
        }
        for (int64_t k = 0; k < whole; k += TNK_MICRO_LANES)
            TNK_TYPED(tnk_dot_step)(tile, rows, a + k, a_step, b, k, ~(TNK_MASK){0});
        if (whole < depth) TNK_TYPED(tnk_dot_step)(tile, rows, a + whole, a_step, b, depth - TNK_MICRO_LANES, fresh);
        TNK_UNROLLED for (int row = 0; row < rows; row++)
            TNK_TYPED(tnk_sum_lanes)(tile[row], sums + row * TNK_DOT_COLUMNS + column, apart);
    }
}

/* A dense copy of each row of A. An incomplete last vector has its elements at the end, after zeros. */
static void TNK_TYPED(tnk_copy_rows)(const tnk_box *box, TNK_REAL *copy, int64_t step) {
    int64_t whole = box->depth & -TNK_MICRO_LANES;
    for (int64_t row = 0; row < box->rows; row++, copy += step) {
        const TNK_REAL *a = (const TNK_REAL *)box->a + box->a_rows[row];
        int64_t k = 0;
        TNK_TYPED(tnk_micro_store)(copy + step - TNK_MICRO_LANES, (TNK_VECTOR){0});
        for (; k < whole && box->a_step == 1; k += TNK_MICRO_LANES)
            TNK_TYPED(tnk_micro_store)(copy + k, TNK_TYPED(tnk_micro_load)(a + k));
        for (; k < whole; k++) copy[k] = a[k * box->a_step];
        for (; k < box->depth; k++) copy[k + step - box->depth] = a[k * box->a_step];
    }
}

static void TNK_TYPED(tnk_dots)(const tnk_box *box) {
    int64_t step = tnk_round_up(box->depth, TNK_MICRO_LANES);
    TNK_REAL *a = box->buffer, sums[3 * TNK_DOT_COLUMNS];
    TNK_TYPED(tnk_copy_rows)(box, a, step);
    /* More than three rows read each group again, so it must stay in cache. */
    int64_t group = box->rows <= 3 ? TNK_DOT_COLUMNS : TNK_DOT_COLUMNS / 8;
    for (int64_t first = 0; first < box->columns; first += group) {
        int64_t columns = tnk_smaller(group, box->columns - first);
        for (int64_t row = 0, rows; row < box->rows; row += rows) {
            rows = box->rows - row == 4 ? 2 : tnk_smaller(box->rows - row, 3);
            if (rows == 3) TNK_TYPED(tnk_dot_rows)(box, 3, a + row * step, step, first, columns, sums);
            else if (rows == 2) TNK_TYPED(tnk_dot_rows)(box, 2, a + row * step, step, first, columns, sums);
            else TNK_TYPED(tnk_dot_rows)(box, 1, a + row * step, step, first, columns, sums);
            TNK_TYPED(tnk_put_sums)(box, sums, TNK_DOT_COLUMNS, row, rows, first, columns);
        }
    }
}

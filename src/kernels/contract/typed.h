/* The microkernels of one element type, and the vector operations that they share. Included once for each type. */

typedef TNK_REAL TNK_VECTOR __attribute__((vector_size(TNK_MICRO_BYTES)));
typedef TNK_TYPED(tnk_micro_integer) TNK_MASK __attribute__((vector_size(TNK_MICRO_BYTES)));

TNK_SPECIALISED TNK_VECTOR TNK_TYPED(tnk_micro_load)(const TNK_REAL *from) {
    TNK_VECTOR vector;
    __builtin_memcpy(&vector, from, sizeof vector);
    return vector;
}

TNK_SPECIALISED void TNK_TYPED(tnk_micro_store)(TNK_REAL *to, TNK_VECTOR vector) {
    __builtin_memcpy(to, &vector, sizeof vector);
}

/* Subtracting zero changes nothing, not even a sign, so this compiles to a broadcast. */
TNK_SPECIALISED TNK_VECTOR TNK_TYPED(tnk_micro_splat)(TNK_REAL value) { return value - (TNK_VECTOR){0}; }

TNK_SPECIALISED TNK_VECTOR TNK_TYPED(tnk_micro_fused)(TNK_VECTOR x, TNK_VECTOR y, TNK_VECTOR sum) {
    TNK_TYPED(TNK_FUSE)(x, y, sum);
    return sum;
}

/* All ones in the lanes from `first` on. */
TNK_SPECIALISED TNK_MASK TNK_TYPED(tnk_lanes_from)(int64_t first) {
    TNK_MASK lanes = {0};
    TNK_UNROLLED for (int lane = 0; lane < TNK_MICRO_LANES; lane++) lanes[lane] = lane;
    return lanes >= (TNK_TYPED(tnk_micro_integer))first;
}

typedef TNK_REAL TNK_QUAD __attribute__((vector_size(4 * sizeof(TNK_REAL)), aligned(sizeof(TNK_REAL))));
typedef TNK_TYPED(tnk_micro_integer) TNK_TYPED(tnk_quad_mask) __attribute__((vector_size(4 * sizeof(TNK_REAL))));

TNK_SPECIALISED void TNK_TYPED(tnk_transpose_quads)(TNK_QUAD quads[4]) {
    TNK_QUAD low01 = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), quads[0], quads[1], 0, 4, 1, 5);
    TNK_QUAD high01 = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), quads[0], quads[1], 2, 6, 3, 7);
    TNK_QUAD low23 = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), quads[2], quads[3], 0, 4, 1, 5);
    TNK_QUAD high23 = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), quads[2], quads[3], 2, 6, 3, 7);
    quads[0] = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), low01, low23, 0, 1, 4, 5);
    quads[1] = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), low01, low23, 2, 3, 6, 7);
    quads[2] = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), high01, high23, 0, 1, 4, 5);
    quads[3] = TNK_PICK_LANES(TNK_TYPED(tnk_quad_mask), high01, high23, 2, 3, 6, 7);
}

TNK_SPECIALISED void TNK_TYPED(tnk_put_vector)(TNK_REAL *c, TNK_VECTOR sum, int64_t sign) {
    if (sign)
        sum = TNK_TYPED(tnk_micro_fused)(TNK_TYPED(tnk_micro_splat)((TNK_REAL)sign), sum, TNK_TYPED(tnk_micro_load)(c));
    TNK_TYPED(tnk_micro_store)(c, sum);
}

/* Four columns of four to eight rows that are neighbours in C. The two quads of a column may overlap. */
TNK_SPECIALISED void TNK_TYPED(tnk_put_transposed)(TNK_REAL *c, const int64_t *c_columns, const TNK_REAL *sums,
                                                   int64_t step, int64_t rows, int64_t sign) {
    TNK_QUAD top[4], bottom[4];
    TNK_UNROLLED for (int row = 0; row < 4; row++) {
        top[row] = *(const TNK_QUAD *)(sums + row * step);
        bottom[row] = *(const TNK_QUAD *)(sums + (rows - 4 + row) * step);
    }
    TNK_TYPED(tnk_transpose_quads)(top);
    TNK_TYPED(tnk_transpose_quads)(bottom);
    TNK_UNROLLED for (int column = 0; column < 4; column++) {
        TNK_QUAD *to_top = (TNK_QUAD *)(c + c_columns[column]),
                 *to_bottom = (TNK_QUAD *)(c + c_columns[column] + rows - 4);
        if (sign) {
            top[column] = *to_top + top[column] * (TNK_REAL)sign;
            bottom[column] = *to_bottom + bottom[column] * (TNK_REAL)sign;
        }
        *to_top = top[column];
        *to_bottom = bottom[column];
    }
}

/* Writes dense sums, whose rows are `step` apart, to their places in C. */
static void TNK_TYPED(tnk_put_sums)(const tnk_box *box, const TNK_REAL *sums, int64_t step, int64_t first_row,
                                    int64_t rows, int64_t first_column, int64_t columns) {
    const int64_t *c_rows = box->c_rows + first_row, *c_columns = box->c_columns + first_column;
    int64_t sign = box->sign;
    int64_t column = 0;
    if (rows >= 4 && rows <= 8 && tnk_leading_run(c_rows, rows) == rows)
        for (; column + 4 <= columns; column += 4) TNK_TYPED(tnk_put_transposed)
    ((TNK_REAL *)box->c + c_rows[0], c_columns + column, sums + column, step, rows, sign);
    while (column < columns) {
        TNK_REAL *c = (TNK_REAL *)box->c + c_columns[column];
        const TNK_REAL *from = sums + column;
        if (column + TNK_MICRO_LANES <= columns && tnk_neighbours_in_c(box, first_column + column, TNK_MICRO_LANES)) {
            for (int64_t row = 0; row < rows; row++)
                TNK_TYPED(tnk_put_vector)(c + c_rows[row], TNK_TYPED(tnk_micro_load)(from + row * step), sign);
            column += TNK_MICRO_LANES;
            continue;
        }
        if (sign == 0)
            for (int64_t row = 0; row < rows; row++) c[c_rows[row]] = from[row * step];
        else
            for (int64_t row = 0; row < rows; row++) c[c_rows[row]] += (TNK_REAL)sign * from[row * step];
        column++;
    }
}

/* Pairwise: the number of parts is a power of two. */
static void TNK_TYPED(tnk_sum_parts)(const tnk_box *box) {
    for (int64_t row = 0; row < box->rows; row++)
        for (int64_t half = box->depth / 2; half > 0; half /= 2)
            for (int64_t part = 0; part < half; part++) {
                TNK_REAL *sum = (TNK_REAL *)box->buffer + row * box->a_step + part * box->b_step;
                const TNK_REAL *other = sum + half * box->b_step;
                int64_t column = 0;
                for (; column + TNK_MICRO_LANES <= box->columns; column += TNK_MICRO_LANES)
                    TNK_TYPED(tnk_put_vector)(sum + column, TNK_TYPED(tnk_micro_load)(other + column), 1);
                for (; column < box->columns; column++) sum[column] += other[column];
            }
    TNK_TYPED(tnk_put_sums)(box, box->buffer, box->a_step, 0, box->rows, 0, box->columns);
}

#include "kernels/contract/few_rows.h"
#include "kernels/contract/pack.h"
#include "kernels/contract/tiles.h"

static void TNK_TYPED(tnk_list_microkernels)(tnk_microkernels *microkernels) {
    microkernels->lanes = TNK_MICRO_LANES;
    microkernels->panel_columns = TNK_PANEL;
    microkernels->pack = TNK_TYPED(tnk_pack);
    microkernels->tiles = TNK_TYPED(tnk_tiles);
    microkernels->scaled_rows = TNK_TYPED(tnk_scaled_rows);
    microkernels->dots = TNK_TYPED(tnk_dots);
    microkernels->sum_parts = TNK_TYPED(tnk_sum_parts);
}

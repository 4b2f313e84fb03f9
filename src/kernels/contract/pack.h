/* Copies a block of B into panels, in which each k's columns follow those of the last. Included once for each type. */

/* The last panel is only as many vectors wide as it needs. */
static inline int64_t TNK_TYPED(tnk_panel_width)(const tnk_box *box, int64_t column) {
    return tnk_smaller(TNK_PANEL, (box->columns - column + TNK_MICRO_LANES - 1) & -TNK_MICRO_LANES);
}

static inline TNK_REAL *TNK_TYPED(tnk_panel_at)(const tnk_box *box, int64_t column) {
    return (TNK_REAL *)box->panels + column * box->depth;
}

/* Any columns: four by four where k is contiguous, else one element at a time. Lanes past `columns` become zero. */
static void TNK_TYPED(tnk_pack_scattered)(const tnk_box *box, const int64_t *offsets, int64_t columns, TNK_REAL *panel,
                                          int64_t width) {
    for (int64_t k = 0; k < box->depth;) {
        const int64_t *depths = box->b_depths + k;
        const TNK_REAL *b = (const TNK_REAL *)box->b + depths[0];
        TNK_REAL *to = panel + k * width;
        int64_t steps = k + 4 <= box->depth && tnk_leading_run(depths, 4) == 4 ? 4 : 1, column = 0;
        for (int64_t step = 0; step < steps && columns % TNK_MICRO_LANES != 0; step++)
            TNK_TYPED(tnk_micro_store)(to + step * width + (columns & -TNK_MICRO_LANES), (TNK_VECTOR){0});
        for (; steps == 4 && column + 4 <= columns; column += 4) {
            TNK_QUAD quads[4];
            TNK_UNROLLED for (int index = 0; index < 4; index++)
                __builtin_memcpy(&quads[index], b + offsets[column + index], sizeof *quads);
            TNK_TYPED(tnk_transpose_quads)(quads);
            TNK_UNROLLED for (int index = 0; index < 4; index++)
                __builtin_memcpy(to + index * width + column, &quads[index], sizeof *quads);
        }
        for (int64_t step = 0; step < steps && column < columns; step++) {
            _Pragma("GCC unroll 4") for (int64_t rest = column; rest < columns; rest++) to[step * width + rest] =
                b[offsets[rest] + step];
        }
        k += steps;
    }
}

/* The lane at which a vector's columns jump forward to a second run, as at the end of an image's row. It is the number
 * of lanes if they are one run, and 0 if they are anything else. */
static inline int64_t TNK_TYPED(tnk_jump_lane)(const int64_t *offsets) {
    int64_t run = tnk_leading_run(offsets, TNK_MICRO_LANES), rest = TNK_MICRO_LANES - run;
    return rest == 0 || (offsets[run] > offsets[run - 1] && tnk_leading_run(offsets + run, rest) == rest) ? run : 0;
}

/* Both loads lie between the vector's first element and its last, so they stay inside B. */
static inline void TNK_TYPED(tnk_pack_runs)(const tnk_box *box, int64_t column, int64_t jump, int64_t first_k,
                                            int64_t end_k) {
    int64_t start = column & -TNK_PANEL, width = TNK_TYPED(tnk_panel_width)(box, start);
    TNK_REAL *to = TNK_TYPED(tnk_panel_at)(box, start) + column - start;
    const TNK_REAL *b = box->b;
    const int64_t *depths = box->b_depths;
    int64_t early = box->b_columns[column], late = box->b_columns[column + TNK_MICRO_LANES - 1] - (TNK_MICRO_LANES - 1);
    if (jump == TNK_MICRO_LANES) {
        for (int64_t k = first_k; k < end_k; k++)
            TNK_TYPED(tnk_micro_store)(to + k * width, TNK_TYPED(tnk_micro_load)(b + (early + depths[k])));
        return;
    }
    TNK_MASK is_late = TNK_TYPED(tnk_lanes_from)(jump);
    for (int64_t k = first_k; k < end_k; k++) {
        TNK_MASK first = (TNK_MASK)TNK_TYPED(tnk_micro_load)(b + (early + depths[k]));
        TNK_MASK second = (TNK_MASK)TNK_TYPED(tnk_micro_load)(b + (late + depths[k]));
        TNK_TYPED(tnk_micro_store)(to + k * width, (TNK_VECTOR)((first & ~is_late) | (second & is_late)));
    }
}

/* Whole panels of columns that are all neighbours, a few rows of B at a time. */
static void TNK_TYPED(tnk_pack_dense)(const tnk_box *box, int64_t columns) {
    const TNK_REAL *b = (const TNK_REAL *)box->b + box->b_columns[0];
    TNK_REAL *panels = TNK_TYPED(tnk_panel_at)(box, 0);
    int64_t depth = box->depth;
    const int64_t *depths = box->b_depths;
    for (int64_t first = 0; first < depth; first += TNK_PACK_ROWS)
        for (int64_t column = 0, end = tnk_smaller(first + TNK_PACK_ROWS, depth); column < columns; column += TNK_PANEL)
            for (int64_t k = first; k < end; k++) {
                const TNK_REAL *from = b + depths[k] + column;
                TNK_REAL *to = panels + column * depth + k * TNK_PANEL;
                TNK_UNROLLED for (int64_t lane = 0; lane < TNK_PANEL; lane += TNK_MICRO_LANES)
                    TNK_TYPED(tnk_micro_store)(to + lane, TNK_TYPED(tnk_micro_load)(from + lane));
            }
}

static void TNK_TYPED(tnk_pack)(const tnk_box *box) {
    int64_t done = box->columns_in_place;
    if (done == 0) {
        done = tnk_leading_run(box->b_columns, box->columns) & -TNK_PANEL;
        TNK_TYPED(tnk_pack_dense)(box, done);
    }
    uint8_t jumps[TNK_MAX_TILE_N_BLOCK / TNK_MICRO_LANES];
    int64_t vectors = 0;
    for (int64_t start = done; start < box->columns; start += TNK_PANEL) {
        int64_t width = TNK_TYPED(tnk_panel_width)(box, start), end = tnk_smaller(start + width, box->columns);
        int64_t column = start;
        for (; column + TNK_MICRO_LANES <= end; column += TNK_MICRO_LANES) {
            int64_t jump = TNK_TYPED(tnk_jump_lane)(box->b_columns + column);
            if (jump == 0) break;
            jumps[vectors++] = (uint8_t)jump;
        }
        if (column == end) continue;
        TNK_REAL *panel = TNK_TYPED(tnk_panel_at)(box, start) + column - start;
        TNK_TYPED(tnk_pack_scattered)(box, box->b_columns + column, end - column, panel, width);
        for (; column < end; column += TNK_MICRO_LANES) jumps[vectors++] = 0;
    }
    /* A few rows of B at a time, so that they are read as sequential streams. */
    for (int64_t k = 0; k < box->depth; k += TNK_PACK_ROWS)
        for (int64_t vector = 0; vector < vectors; vector++)
            if (jumps[vector]) TNK_TYPED(tnk_pack_runs)
    (box, done + vector * TNK_MICRO_LANES, jumps[vector], k, tnk_smaller(k + TNK_PACK_ROWS, box->depth));
}

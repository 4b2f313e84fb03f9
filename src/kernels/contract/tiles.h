/* Multiplies strips of six rows of A by panels of B, a register tile at a time. Included once for each type.
 * A's elements are broadcast from where they lie, through a table of offsets along k: that makes a convolution cost
 * what a matmul does. Tiles of every shape sum in the same order, so how C is cut up never shows in its bits. */

typedef struct {
    const TNK_REAL *a[TNK_TILE_ROWS], *b;
    const int64_t *a_depths, *c_rows;
    int64_t a_spacing; /* of the elements in each four of k, or 0 if it varies */
    int64_t depth, b_step, sign;
    TNK_REAL *c;
} TNK_TYPED(tnk_tile);

TNK_SPECIALISED void TNK_TYPED(tnk_tile_step)(TNK_VECTOR sums[TNK_TILE_ROWS][TNK_TILE_VECTORS], int rows, int vectors,
                                              const TNK_REAL *const *a, int64_t offset, const TNK_REAL *b) {
    TNK_VECTOR columns[TNK_TILE_VECTORS];
    TNK_UNROLLED for (int vector = 0; vector < vectors; vector++) columns[vector] =
        TNK_TYPED(tnk_micro_load)(b + vector * TNK_MICRO_LANES);
    TNK_UNROLLED for (int row = 0; row < rows; row++) {
        TNK_VECTOR factor = TNK_TYPED(tnk_micro_splat)(a[row][offset]);
        TNK_UNROLLED for (int vector = 0; vector < vectors; vector++) sums[row][vector] =
            TNK_TYPED(tnk_micro_fused)(factor, columns[vector], sums[row][vector]);
    }
}

/* Four k at a time, for as long as there are four. With a `spacing`, only the first one's offset is looked up. */
TNK_SPECIALISED void TNK_TYPED(tnk_tile_by_fours)(TNK_VECTOR sums[TNK_TILE_ROWS][TNK_TILE_VECTORS], int rows,
                                                  int vectors, const TNK_REAL *const *a, const int64_t **depths,
                                                  const int64_t *end, int spacing, const TNK_REAL **b, int64_t b_step) {
    for (const int64_t *last = end - (end - *depths) % 4; *depths < last; *depths += 4) {
        TNK_UNROLLED for (int k = 0; k < 4; k++, *b += b_step)
            TNK_TYPED(tnk_tile_step)(sums, rows, vectors, a, spacing ? **depths + k * spacing : (*depths)[k], *b);
    }
}

TNK_SPECIALISED void TNK_TYPED(tnk_tile_of)(const TNK_TYPED(tnk_tile) * tile, int rows, int vectors) {
    TNK_VECTOR sums[TNK_TILE_ROWS][TNK_TILE_VECTORS];
    const TNK_REAL *a[TNK_TILE_ROWS];
    TNK_UNROLLED for (int row = 0; row < rows; row++) {
        a[row] = tile->a[row];
        __builtin_prefetch(tile->c + tile->c_rows[row] + vectors * TNK_MICRO_LANES - 1);
        TNK_UNROLLED for (int vector = 0; vector < vectors; vector++) sums[row][vector] = (TNK_VECTOR){0};
    }
    const TNK_REAL *b = tile->b;
    const int64_t *depths = tile->a_depths, *end = depths + tile->depth;
    /* Most of the time goes to tall tiles, where the loop's own instructions are worth saving. */
    int64_t spacing = tile->a_spacing;
    if (rows == TNK_TILE_ROWS && vectors == TNK_TILE_VECTORS && tile->b_step == TNK_PANEL) {
        if (spacing == 1) TNK_TYPED(tnk_tile_by_fours)(sums, rows, vectors, a, &depths, end, 1, &b, TNK_PANEL);
        else if (spacing == TNK_TILE_ROWS)
            TNK_TYPED(tnk_tile_by_fours)(sums, rows, vectors, a, &depths, end, TNK_TILE_ROWS, &b, TNK_PANEL);
        else TNK_TYPED(tnk_tile_by_fours)(sums, rows, vectors, a, &depths, end, 0, &b, TNK_PANEL);
    } else if (rows >= 4 && spacing == 1)
        TNK_TYPED(tnk_tile_by_fours)(sums, rows, vectors, a, &depths, end, 1, &b, tile->b_step);
    for (int64_t b_step = tile->b_step; depths < end; depths++, b += b_step)
        TNK_TYPED(tnk_tile_step)(sums, rows, vectors, a, *depths, b);
    __asm__("" : "+r"(tile)); /* keeps what follows from holding registers during the loops */
    int64_t sign = tile->sign;
    TNK_REAL *c = tile->c;
    const int64_t *c_rows = tile->c_rows;
    TNK_UNROLLED for (int row = 0; row < rows; row++) {
        TNK_REAL *to = c + c_rows[row];
        TNK_UNROLLED for (int vector = 0; vector < vectors; vector++)
            TNK_TYPED(tnk_put_vector)(to + vector * TNK_MICRO_LANES, sums[row][vector], sign);
    }
}

TNK_SPECIALISED void TNK_TYPED(tnk_tile_with)(const TNK_TYPED(tnk_tile) * tile, int64_t rows, int vectors) {
    if (rows == 6) TNK_TYPED(tnk_tile_of)(tile, 6, vectors);
    else if (rows == 5) TNK_TYPED(tnk_tile_of)(tile, 5, vectors);
    else if (rows == 4) TNK_TYPED(tnk_tile_of)(tile, 4, vectors);
    else if (rows == 3) TNK_TYPED(tnk_tile_of)(tile, 3, vectors);
    else if (rows == 2) TNK_TYPED(tnk_tile_of)(tile, 2, vectors);
    else TNK_TYPED(tnk_tile_of)(tile, 1, vectors);
}

static __attribute__((noinline)) void TNK_TYPED(tnk_run_tile)(const TNK_TYPED(tnk_tile) * tile, int64_t rows,
                                                              int64_t width) {
    if (width == TNK_PANEL) TNK_TYPED(tnk_tile_with)(tile, rows, TNK_TILE_VECTORS);
#if TNK_TILE_VECTORS == 4
    else if (width == 3 * TNK_MICRO_LANES) TNK_TYPED(tnk_tile_with)(tile, rows, 3);
    else if (width == 2 * TNK_MICRO_LANES) TNK_TYPED(tnk_tile_with)(tile, rows, 2);
#endif
    else TNK_TYPED(tnk_tile_with)(tile, rows, 1);
}

/* A strip whose every k is on another cache line is read once, into a dense copy. */
static void TNK_TYPED(tnk_copy_strip)(const tnk_box *box, TNK_TYPED(tnk_tile) * tile, TNK_REAL *copy) {
    const TNK_REAL *a = tile->a[0];
    const int64_t *depths = box->a_depths;
    for (int64_t k = 0, depth = box->depth; k < depth; k++)
        __builtin_memcpy(copy + k * TNK_TILE_ROWS, a + depths[k], TNK_TILE_ROWS * sizeof *a);
    for (int row = 0; row < TNK_TILE_ROWS; row++) tile->a[row] = copy + row;
}

/* A copy pays if many panels share it, or if the stride would crowd A into a few sets of the cache. */
static inline bool TNK_TYPED(tnk_copies_strips)(const tnk_box *box) {
    int64_t step = box->a_step * (int64_t)sizeof(TNK_REAL);
    return box->depth >= 32 && step >= 128 && box->columns >= (step % 512 == 0 ? 2 : 8) * TNK_PANEL;
}

static inline void TNK_TYPED(tnk_run_strip)(const tnk_box *box, TNK_TYPED(tnk_tile) * tile, int64_t row, int64_t rows,
                                            const bool *contiguous) {
    static const int64_t dense_rows[] = {0, TNK_PANEL, 2 * TNK_PANEL, 3 * TNK_PANEL, 4 * TNK_PANEL, 5 * TNK_PANEL};
    TNK_VECTOR sums[TNK_TILE_ROWS * TNK_TILE_VECTORS];
    for (int64_t column = 0; column < box->columns; column += TNK_PANEL) {
        int64_t width = TNK_TYPED(tnk_panel_width)(box, column);
        bool in_place = column < box->columns_in_place, direct = *contiguous++;
        tile->b = in_place ? (const TNK_REAL *)box->b + (box->b_columns[column] + box->b_depths[0])
                           : TNK_TYPED(tnk_panel_at)(box, column);
        tile->b_step = in_place ? box->b_step : width;
        tile->c = direct ? (TNK_REAL *)box->c + box->c_columns[column] : (TNK_REAL *)sums;
        tile->c_rows = direct ? box->c_rows + row : dense_rows;
        tile->sign = direct ? box->sign : 0;
        TNK_TYPED(tnk_run_tile)(tile, rows, width);
        if (!direct) TNK_TYPED(tnk_put_sums)
        (box, tile->c, TNK_PANEL, row, rows, column, tnk_smaller(width, box->columns - column));
    }
}

static void TNK_TYPED(tnk_tiles)(const tnk_box *box) {
    bool contiguous[TNK_MAX_TILE_N_BLOCK / TNK_PANEL];
    for (int64_t column = 0; column < box->columns; column += TNK_PANEL) {
        int64_t width = TNK_TYPED(tnk_panel_width)(box, column);
        contiguous[column / TNK_PANEL] = column + width <= box->columns && tnk_neighbours_in_c(box, column, width);
    }
    bool copies = TNK_TYPED(tnk_copies_strips)(box);
    int64_t *copy_depths = box->buffer;
    for (int64_t k = 0; copies && k < box->depth; k++) copy_depths[k] = k * TNK_TILE_ROWS;

    TNK_TYPED(tnk_tile) tile;
    tile.depth = box->depth;
    for (int64_t row = 0, rows; row < box->rows; row += rows) {
        /* Fewer than four rows cannot hide the latency of a multiply-add, so the last two strips share theirs. */
        int64_t left = box->rows - row;
        rows = left <= TNK_TILE_ROWS ? left : left < TNK_TILE_ROWS + 4 ? left - 4 : TNK_TILE_ROWS;
        for (int64_t index = 0; index < rows; index++)
            tile.a[index] = (const TNK_REAL *)box->a + box->a_rows[row + index];
        tile.a_depths = box->a_depths;
        tile.a_spacing = box->a_in_fours;
        if (copies && rows == TNK_TILE_ROWS && tnk_leading_run(box->a_rows + row, rows) == rows) {
            TNK_TYPED(tnk_copy_strip)(box, &tile, (TNK_REAL *)(copy_depths + box->depth));
            tile.a_depths = copy_depths;
            tile.a_spacing = TNK_TILE_ROWS;
        }
        TNK_TYPED(tnk_run_strip)(box, &tile, row, rows, contiguous);
    }
}

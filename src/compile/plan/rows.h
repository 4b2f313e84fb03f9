/* Whether a step can run a few rows at a time. A buffer's rows are its equal contiguous pieces, and a step follows them
 * if its turn for row r touches only piece r. */
#ifndef TENON_COMPILE_PLAN_ROWS_H
#define TENON_COMPILE_PLAN_ROWS_H

#include "compile/plan/plan.h"

enum { MAX_ROW_LOOPS = 4, MAX_ROW_NESTS = 12 };

/* The loops of a nest that count the rows, outermost first. */
typedef struct {
    int count, at[MAX_ROW_LOOPS];
} RowLoops;

typedef struct {
    int64_t rows;
    RowLoops nests[MAX_ROW_NESTS];
} RowMap;

bool step_has_rows(const Step *step);
/* The row counts that the step's way through one of its buffers allows, in rising order. Returns how many. */
int step_row_counts(const Plan *plan, const Step *step, int buffer, int64_t counts[MAX_ROW_LOOPS]);
/* Finds the loops that go through that buffer's rows. */
bool step_map_rows(const Plan *plan, const Step *step, int buffer, int64_t rows, RowMap *map);
bool step_follows_rows(const Plan *plan, const Step *step, int buffer, const RowMap *map);

/* A product as seen from one of its strips. */
typedef struct {
    int64_t group_rows;     /* that its last row loop counts, with those that merge with it */
    bool is_batch;          /* whether both factors vary with that loop */
    bool has_batch;         /* or with any row loop */
    int64_t free_rows;      /* of the matrix that does, for each row */
    int64_t columns, terms; /* of the other matrix, which each strip reads whole */
    bool splits_matrices;   /* whether an outer row loop takes rows away from the matrices that a strip multiplies */
} ProductRows;
ProductRows product_rows(const Nest *nest, const RowLoops *loops);

/* Makes the step do a range of rows. */
void step_keep_to_rows(Step *step, const RowMap *map, const Strips *strips);

#endif

/* Walks over strided arrays, the one copy that all data movement uses, and the spreading of work over threads. */
#ifndef TENON_INTERPRET_STRIDED_H
#define TENON_INTERPRET_STRIDED_H

#include "base/pool.h"
#include "ir/shape.h"

/* A walk moves through up to three arrays in step. A copy writes the first and reads the second. */
enum { TO, FROM, THIRD, SPACE_ARRAYS, SPACE_MAX_RANK = 2 * TN_MAX_RANK + 2 };

typedef struct {
    int64_t size, strides[SPACE_ARRAYS]; /* in elements */
} SpaceAxis;

/* The positions of a walk, outermost axis first. Start one by setting `rank` to 0. */
typedef struct {
    int rank;
    SpaceAxis axes[SPACE_MAX_RANK];
} Space;

/* Adds an innermost axis. One of size 1 is dropped, and one that continues the last is merged with it. */
void space_add(Space *space, SpaceAxis axis);
/* A space of `dims`, with strides for the first two arrays. */
void space_of(Space *space, tn_ints dims, const int64_t *to_strides, const int64_t *from_strides);
int64_t space_count(const Space *space);
/* Removes the innermost axis and gives it, or gives one of size 1. */
SpaceAxis space_take_row(Space *space);

typedef struct {
    int64_t offsets[SPACE_ARRAYS];
    int64_t index[SPACE_MAX_RANK];
} Cursor;

void cursor_start(Cursor *cursor, const Space *space, int64_t position);
/* After the last position comes the first. */
static inline void cursor_next(Cursor *cursor, const Space *space) {
    for (int i = space->rank - 1; i >= 0; i--) {
        const SpaceAxis *axis = &space->axes[i];
        bool wraps = ++cursor->index[i] == axis->size;
        int64_t steps = wraps ? 1 - axis->size : 1;
        for (int array = 0; array < SPACE_ARRAYS; array++) cursor->offsets[array] += steps * axis->strides[array];
        if (!wraps) return;
        cursor->index[i] = 0;
    }
}

/* A copy that is planned once and run at many places. */
typedef struct {
    Space planes;
    SpaceAxis column, row;
    int64_t plane_count;
    int bytes;
} Copy;

void copy_plan(Copy *copy, const Space *space, int element_bytes);
void copy_run(const Copy *copy, void *to, const void *from);
/* Plans and runs a copy, on several threads if it is large. */
void copy_strided(const Space *space, void *to, const void *from, int element_bytes);
void fill_elements(void *to, const void *element, int element_bytes, int64_t count);

/* The team for work that touches about `bytes` of memory, or NULL where threads would not pay. */
const tnk_workers *team_for(int64_t bytes);
static inline int team_size(const tnk_workers *team) { return team ? team->count : 1; }
/* Covers the items below `count` with ranges from `first` to before `end`. */
typedef void RangeTask(void *context, int64_t first, int64_t end, int worker);
void run_ranges(const tnk_workers *team, int64_t count, RangeTask *task, void *context);

#endif

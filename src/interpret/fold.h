/* Vector loops for the reducers that are one commutative primitive: add, mul, max, min, and, or. */
#ifndef TENON_INTERPRET_FOLD_H
#define TENON_INTERPRET_FOLD_H

#include "base/cpu.h"
#include "ir/graph.h"

/* For each i below `count`, the elements data[i * stride + offsets[0]], data[i * stride + offsets[1]] and so on. */
typedef struct {
    const void *data;
    const int64_t *offsets;
    int64_t offset_count, stride, count;
} Windows;

typedef struct {
    tn_dtype dtype; /* that the loops compute in */
    /* Reduces `count` > 0 elements to one. */
    void (*row)(void *result, const void *elements, int64_t count);
    /* Reduces first[i] and window i to result[i]. `result` may be `first`. */
    void (*windows)(void *result, const void *first, const Windows *windows);
    /* The running reduction of `count` > 0 elements in a direction of 1 or -1, each then reduced with `*before`. */
    void (*running)(void *result, const void *before, const void *elements, int64_t direction, int64_t count);
    /* Reduces elements[i * stride] into result[places[i]] for each i in turn, unless the place is negative. */
    void (*scatter)(void *result, const int64_t *places, const void *elements, int64_t stride, int64_t count);
} Fold;

/* The gradient of max or min pooling: adds source[i] to `result` at the place of window i's first extreme. `result` is
 * laid out as the windows' data is. */
typedef void Unpool(void *result, const void *source, const Windows *windows);

typedef enum { FOLD_ADD, FOLD_MUL, FOLD_MAX, FOLD_MIN, FOLD_AND, FOLD_OR, FOLD_KINDS } FoldKind;

typedef struct {
    const Fold *folds[DTYPE_COUNT][FOLD_KINDS];
    Unpool *unpool[2][2]; /* by whether it is f64, then by whether it is the minimum */
} FoldLoops;

ISA_DECLARE(const FoldLoops, fold_loops);

/* The loops for a reducer, or NULL. They compute in f32 for 16-bit floats, and in 32 bits for narrower integers. */
const Fold *fold_for(const Graph *reducer);
/* Reduces each of the `count` accumulators with the element at its position. */
static inline void fold_into(const Fold *fold, void *accumulators, const void *elements, int64_t count) {
    fold->windows(accumulators, accumulators, &(Windows){elements, (const int64_t[]){0}, 1, 1, count});
}

#endif

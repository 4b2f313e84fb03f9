/* What the benchmark programs share: a clock, and the cases that bench_measure times. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <tenon/tenon.h>
#include <time.h>

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

typedef struct {
    tn_value first, second; /* tensors, or a function's handle and its arguments */
} Operands;

typedef struct Case Case;
struct Case {
    const char *name;
    /* Makes the operands that `run` gets, once. May be NULL. */
    Operands (*prepare)(const Case *self);
    /* Does the work once. */
    tn_status (*run)(const Case *self, Operands operands);
    tn_dtype dtype;
    int64_t rows, columns;
    tn_value (*operation)(tn_value, tn_value);
};

/* Ends with a case that has no name. */
extern const Case cases[];

/* Each of `threads` threads does multiply-adds in registers, and together they do `operations`, two for each. */
tn_status multiply_add(tn_dtype dtype, int64_t operations, int threads);
/* The threads each read their share of `size` bytes. */
tn_status read_memory(const void *bytes, int64_t size, int threads);

#endif

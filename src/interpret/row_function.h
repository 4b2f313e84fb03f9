/* Applies a region of scalars to whole rows of elements. */
#ifndef TENON_INTERPRET_ROW_FUNCTION_H
#define TENON_INTERPRET_ROW_FUNCTION_H

#include "interpret/frame.h"

/* A reducer's arguments are its accumulators, then its elements. */
typedef struct {
    /* Set before each run: dense rows, one for each parameter past the constants and one for each result. A result may
     * be exactly where an argument of its type is. */
    const char **arguments;
    char **results;

    const Graph *region;
    int constant_count, output_count;
    Tensor *const *constants;
    const Var *const *outputs;
    Arena arena;
    /* An elementwise region runs node by node on blocks. */
    int64_t block_length;
    char **blocks; /* by id; NULL for what no output needs */
    /* Any other runs element by element. */
    Frame frame;
    Tensor **scalars;
} RowFunction;

typedef struct {
    int64_t longest_row; /* a hint, which bounds the memory that is set aside */
    int constant_count;  /* leading parameters that get these tensors whole */
    Tensor *const *constants;
    const Var *output; /* if set, a value of an elementwise region to give in place of its results */
} RowOptions;

/* Close it even if this fails. */
bool row_function_open(RowFunction *function, const Graph *region, RowOptions options);
bool row_function_run(RowFunction *function, int64_t count);
void row_function_close(RowFunction *function);

/* Points a reducer's accumulator `index` and its result at `accumulators`, and its element at `elements`. */
static inline void row_function_aim(RowFunction *reducer, int index, char *accumulators, const char *elements) {
    reducer->arguments[index] = reducer->results[index] = accumulators;
    reducer->arguments[reducer->output_count + index] = elements;
}

#endif

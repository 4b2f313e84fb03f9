/* StableHLO text, read and written: the way in for programs that JAX exports, and the way out to XLA. */
#ifndef TENON_STABLEHLO_H
#define TENON_STABLEHLO_H

#include <tenon/function.h>

/* Set `size` to sizeof(tn_stablehlo_options). A field left at zero has its default. */
typedef struct tn_stablehlo_options {
    size_t size;
    const char *entry; /* the function to read or to write; "main", or when reading, the only public one */
    const char *name;  /* what messages call the text; the path, or "<text>" */
} tn_stablehlo_options;

/* The program in a text, as a function from the list of its arguments to the list of its results. Tuples are flattened
 * and tokens left out. It can be called, compiled and transformed like any other. An error gives the line, the column
 * and the cause. */
TN_API tn_function tn_stablehlo_parse(const char *text);
TN_API tn_function tn_stablehlo_parse_with(const char *text, const tn_stablehlo_options *options);
/* The same for the text in a file. */
TN_API tn_function tn_stablehlo_load(const char *path);
TN_API tn_function tn_stablehlo_load_with(const char *path, const tn_stablehlo_options *options);

/* The list of specs of such a program's arguments, and of its results. */
TN_API tn_value tn_stablehlo_arguments(tn_function program);
TN_API tn_value tn_stablehlo_results(tn_function program);

#endif

/* StableHLO, read and written: the way in for programs that JAX exports, and the way out to XLA. */
#ifndef TENON_STABLEHLO_H
#define TENON_STABLEHLO_H

#include <tenon/function.h>

/* Set `size` to sizeof(tn_stablehlo_options). A field left at zero has its default. */
typedef struct tn_stablehlo_options {
    size_t size;
    const char *entry; /* the function to read or to write; "main", or when reading, the only public one */
    const char *name;  /* what messages call the text; the path, "<text>" or "<bytes>" */
    /* When reading, where to put the function's "parameters" and "results" as they are declared, tokens and tuples
     * included. Each is a list of groups with "tensors", how many that one holds, and "attributes", a group of static
     * texts: the value of a string, a number or a bool. */
    tn_value *signature;
} tn_stablehlo_options;

/* The program in a text, as a function from the list of its arguments to the list of its results. Tuples are flattened
 * and tokens left out. It can be called, compiled and transformed like any other, and tn_computation_parameters and
 * tn_computation_result give its signature. An error gives the line, the column and the cause. */
TN_API tn_function tn_stablehlo_parse(const char *text);
TN_API tn_function tn_stablehlo_parse_with(const char *text, const tn_stablehlo_options *options);
/* The same for text, for MLIR bytecode in the VHLO dialect (a portable artifact), or for what jax.export's
 * Exported.serialize() gives, told apart by their first bytes. The last takes all the exported function's arguments,
 * used or not. The bytes are not needed after the call, and `options` may be NULL. */
TN_API tn_function tn_stablehlo_parse_bytes(const void *bytes, size_t size, const tn_stablehlo_options *options);
/* The same for a file in any of those forms. */
TN_API tn_function tn_stablehlo_load(const char *path);
TN_API tn_function tn_stablehlo_load_with(const char *path, const tn_stablehlo_options *options);

/* Traces the function on arguments like `args` (tensors or specs), and gives its program as a static text. That takes
 * and gives tensors in tn_leaves' order. Other tensors that the function uses become constants, with their exact bits,
 * and a weak scalar among the arguments or results is an f32 or i32. */
TN_API tn_value tn_stablehlo_text(tn_function function, tn_value args);
TN_API tn_value tn_stablehlo_text_with(tn_function function, tn_value args, const tn_stablehlo_options *options);

#endif

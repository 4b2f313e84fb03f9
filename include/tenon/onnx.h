/* ONNX models as functions.
 *
 * A model takes a group of its inputs by name, and gives a group of its outputs by name. It also takes its only input
 * alone, or a list, whose tensors are the inputs in order and whose named groups may hold inputs and weights: so
 * TN_LIST(weights, x) runs it with other weights. A sequence is a list, and an empty optional is tn_none().
 *
 * Called outside every trace, a model compiles itself for each new set of sizes, in pieces if some size depends on
 * data. Under tn_jit, tn_grad or any other trace it is traced like any function. */
#ifndef TENON_ONNX_H
#define TENON_ONNX_H

#include <tenon/jit.h>

/* Set `size` to sizeof(tn_onnx_options). A field left at zero has its default. */
typedef struct tn_onnx_options {
    size_t size;
    const tn_jit_options *jit; /* how the model compiles itself; `donate` does not count */
    bool allow_missing;        /* puts off the error for operators that Tenon lacks until one of them is reached */
} tn_onnx_options;

/* The model in a file. Its external data is read too, from files in the model's own folder. If Tenon lacks some of its
 * operators, the error lists them all. Nothing that happens to the files later affects the model. */
TN_API tn_function tn_onnx_load(const char *path);
TN_API tn_function tn_onnx_load_with(const char *path, const tn_onnx_options *options);
/* The same for a file's bytes, which are copied. Such a model can have no external data. */
TN_API tn_function tn_onnx_parse(const void *bytes, size_t size);
TN_API tn_function tn_onnx_parse_with(const void *bytes, size_t size, const tn_onnx_options *options);

/* The group of what training would change, by name: the float initializers, less scalars, running statistics and those
 * that set a size. A call or tn_onnx_with_weights may replace any initializer, in this group or not. */
TN_API tn_value tn_onnx_weights(tn_function model);
/* A model that has these tensors in place of the initializers of the same names, and shares the rest. They are
 * constants to the compiler, which weights that are passed to a call are not. */
TN_API tn_function tn_onnx_with_weights(tn_function model, tn_value weights);

/* A spec for each input, by name, as tn_compile takes them. `sizes` is tn_none(), or a group with a static integer for
 * each symbolic size. */
TN_API tn_value tn_onnx_input_specs(tn_function model, tn_value sizes);
/* What the file declares. "inputs" and "outputs" are groups of static texts such as "i64[batch, 128]". "operators" and
 * "missing" count the nodes of each operator that Tenon has and lacks. "metadata" is a group of static texts,
 * "producer" a static text and "opset" a static integer. */
TN_API tn_value tn_onnx_describe(tn_function model);

#endif

/* The builder makes a computation step by step, with no callback. While one is open and not set aside, every operation
 * on its thread is recorded into it, and errors wait for tn_builder_build. */
#ifndef TENON_BUILDER_H
#define TENON_BUILDER_H

#include <tenon/function.h>

/* It works only on the thread that opened it, and is discarded when the scope that it was opened in closes. A new one
 * starts inside those that are not set aside, and operations go to the innermost. */
typedef struct tn_builder {
    tn_value handle;
} tn_builder;

/* Starts a computation of that name. */
TN_API tn_builder tn_builder_open(const char *name);
/* Starts one inside `parent`, for a reducer or a loop's body, say. Its first error becomes the parent's too. */
TN_API tn_builder tn_builder_open_sub(tn_builder parent, const char *name);

/* Takes the builder out from among those that record. Until it is resumed, operations go to another or run at once, and
 * cannot use its values. It keeps its metadata, sharding and device. */
TN_API tn_status tn_builder_set_aside(tn_builder builder);
/* Sends operations to this builder. If it is set aside, it becomes the innermost until it is set aside again, as it is
 * when the innermost scope closes. If not, those inside it are set aside. */
TN_API tn_status tn_builder_resume(tn_builder builder);

/* Declares a parameter like `spec`, which may be a group. Numbers may come in any order, but must end up running from 0
 * with no gap. `name` may be NULL. */
TN_API tn_value tn_builder_parameter(tn_builder builder, int number, const char *name, tn_value spec);
/* The list of the specs of the parameters so far, by number. */
TN_API tn_value tn_builder_parameters(tn_builder builder);

/* Closes the builder and gives the computation of `result`, which is any value, or else the builder's first error. The
 * computation takes the list of its parameters. Lists inside that list are spliced into it, so a lone parameter needs
 * no list, and a reducer of pairs can declare four scalars. Open builders may be built in any order. */
TN_API tn_function tn_builder_build(tn_builder builder, tn_value result);
/* Closes the builder, and any open inside it, without building. */
TN_API void tn_builder_discard(tn_builder builder);

/* TN_OK, or the status of the builder's first error, which tn_last_error() and tn_last_error_stack() then describe. */
TN_API tn_status tn_builder_check(tn_builder builder);
/* Whether an error in this builder, or in one inside it, prints its message and aborts at once. */
TN_API tn_status tn_builder_set_fatal(tn_builder builder, bool fatal);

/* Whether the value depends on no effect, and on no parameter but the first `parameter_count`. False once the builder
 * has an error. */
TN_API bool tn_builder_is_constant(tn_builder builder, tn_value value, int parameter_count);
/* Computes such a value now. `parameters` is the list of the values of the first parameters, or tn_none(). A failure
 * here does not become the builder's error. */
TN_API tn_value tn_builder_compute_constant(tn_builder builder, tn_value value, tn_value parameters);

/* These describe a computation that was built, or read from program text: its name as a static text, the list of its
 * parameters' specs, its result's specs, and its graph as a static text. */
TN_API tn_value tn_computation_name(tn_function computation);
TN_API tn_value tn_computation_parameters(tn_function computation);
TN_API tn_value tn_computation_result(tn_function computation);
TN_API tn_value tn_computation_text(tn_function computation);

/* Where an operation came from. Set `size` to sizeof(tn_op_metadata). The texts are copied, and may be NULL. */
typedef struct tn_op_metadata {
    size_t size;
    const char *op_name, *op_type, *source_file;
    int source_line;
} tn_op_metadata;

/* Marks this thread's operations, with or without a builder, in graphs and in errors. It lasts until it is replaced or
 * the innermost scope or builder closes. NULL leaves later operations unmarked. */
TN_API tn_status tn_set_op_metadata(const tn_op_metadata *metadata);

#endif

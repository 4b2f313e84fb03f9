/* Functions from a value to a value. Transformations take one and give another, in any order of nesting. */
#ifndef TENON_FUNCTION_H
#define TENON_FUNCTION_H

#include <tenon/base.h>

/* Owned as a value is: pass `handle` to tn_keep, tn_release, tn_update, tn_close_with or tn_check. */
typedef struct tn_function {
    tn_value handle;
} tn_function;

/* Runs on the calling thread, in a scope of its own. It may return tn_error(...). */
typedef tn_value tn_callback(tn_value args, void *data);

/* Wraps a callback. `data` must outlive the function and all that is made from it. */
TN_API tn_function tn_fn(tn_callback *callback, void *data);
/* Like tn_fn, and calls `destroy(data)` once nothing needs the function any more, or on failure. */
TN_API tn_function tn_fn_owning(tn_callback *callback, void *data, void (*destroy)(void *data));

/* Calls a function. `args` is usually a list. Threads may call one function at the same time. */
TN_API tn_value tn_call(tn_function function, tn_value args);

/* Traces the function on arguments like `args` (tensors or specs), and gives its graph as a static text. */
TN_API tn_value tn_graph_text(tn_function function, tn_value args);
/* Traces it likewise, and gives its result with a spec in place of each tensor. */
TN_API tn_value tn_eval_shape(tn_function function, tn_value args);

#endif

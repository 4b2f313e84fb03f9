/* Between the groups in which users give and get derivatives, and the flat lists of the rules. */
#ifndef TENON_TRANSFORM_TREES_H
#define TENON_TRANSFORM_TREES_H

#include "trace/function.h"
#include "transform/emit.h"

/* The structure of `like` with `members` in place of its tensors, and none for its static members and absent members.
 */
tn_value tree_fill(tn_value like, Values members);
/* A derivative of an array with this shape: zeros if absent, weak if the array is, and absent if it can have none. */
tn_value derivative_for(const Shape *shape, tn_value derivative);
/* The derivatives of the tensors in `like`, as users get them. */
tn_value derivatives_tree(tn_value like, Values derivatives);
/* The reverse: checks a user's derivatives against `like`, and lists them. `what` starts each message. */
Values derivatives_flat(const char *what, tn_value given, tn_value like);
/* Marks the values that can have a derivative. */
bool *marks_of_differentiable(Values values);
/* Fails, naming `what` gave it and what it should hold, unless the value is a list of two. */
bool check_pair(const char *what, tn_value value, const char *expected);

/* The leaves of a value. Fails, naming `what`, for a spec or a leaked tracer. */
Values usable_leaves(const char *what, tn_value value);

/* These three are for the in_axes and out_axes of tn_vmap and tn_replicate. */
bool is_list_of_axes(const char *operation, tn_ints axes);
/* The axis of each leaf, in memory of the innermost scope. */
int64_t *mapped_axes(const char *operation, const char *option, tn_ints axes, tn_value value);
/* Counts a negative axis from the end. Fails if the shape has no such axis. */
bool resolve_mapped_axis(const char *operation, int64_t *axis, const Shape *shape, bool is_result);

/* A function, to be called on leaves. */
typedef struct {
    tn_function function;
    tn_value args;    /* their structure */
    tn_value *result; /* gets the whole result, as the function gave it */
} TreeCall;
/* A FlatCallback with a TreeCall as its data. */
Values call_on_leaves(Values leaves, const void *data);

#endif

/* Operations called by name, for bindings from other languages. A call does what the typed function does, so it is
 * traced, differentiated and batched as that is. */
#ifndef TENON_DISPATCH_H
#define TENON_DISPATCH_H

#include <tenon/function.h>

/* A group with a member for each operation, under its name. Each is a group of:
 *
 *   inputs      how many it takes, as a static integer; -1 where that varies
 *   functions   likewise
 *   attributes  a group that gives each attribute's kind as a static text: "int" (a static integer), "ints" (a list of
 *               those), "text" (a static text), "texts", "dtype" (a type's name as a static text), "float" (a scalar
 *               tensor) or "value" (anything). A "?" after the kind marks one that may be left out. */
TN_API tn_value tn_operations(void);

/* Calls an operation on the members of the group `inputs`, in order, and gives the list of its results. `attributes` is
 * a named group, or tn_none(). */
TN_API tn_value tn_dispatch(const char *name, tn_value inputs, tn_value attributes);

/* Set `size` to sizeof(tn_dispatch_options). */
typedef struct tn_dispatch_options {
    size_t size;
    int function_count;
    const tn_function *functions; /* reducers, bodies and branches, in the order that the typed function takes them */
} tn_dispatch_options;

/* tn_dispatch for an operation that takes functions. */
TN_API tn_value tn_dispatch_with(const char *name, tn_value inputs, tn_value attributes,
                                 const tn_dispatch_options *options);

#endif

/* An operation that can be called by name, and a call of one whose inputs and attributes have been checked. */
#ifndef TENON_DISPATCH_OPERATION_H
#define TENON_DISPATCH_OPERATION_H

#include <tenon/tenon.h>

#include "op/op.h"

enum { ANY_COUNT = -1, MAX_ATTRIBUTES = 16 };

typedef struct Call Call;

typedef struct {
    const char *name;
    tn_value (*run)(const Call *call);
    int input_count, function_count;
    const char *attributes; /* such as "axes:ints? path:text" */
    union {
        tn_value (*unary)(tn_value);
        tn_value (*binary)(tn_value, tn_value);
        tn_value (*ternary)(tn_value, tn_value, tn_value);
        tn_value (*on_axis)(tn_value, int);
        tn_value (*reduction)(tn_value, tn_ints, const tn_reduction_options *);
        int unified_count; /* of a primitive's first operands, how many must have one type */
    };
    bool gives_list;
    Prim prim;
} Operation;

typedef struct {
    char name[32], kind[8];
    bool optional;
    tn_value value; /* zero if it was left out. It is read into one of the rest, by its kind. */
    int64_t number; /* a dtype too */
    double real;
    tn_ints ints;
} Attribute;

struct Call {
    const Operation *operation;
    tn_value input_group;
    const tn_value *inputs;
    int input_count, function_count, attribute_count;
    const tn_function *functions;
    Attribute attributes[MAX_ATTRIBUTES];
};

/* Any other name than the operation's own reads as left out. */
const Attribute *call_attribute(const Call *call, const char *name);
/* For a typed function's `int`: a number too large for one stays too large for an axis. */
int call_int(const Call *call, const char *name);

tn_value run_unary(const Call *call);
tn_value run_binary(const Call *call);
tn_value run_ternary(const Call *call);

typedef struct {
    char text[512];
} AttributeText;
/* A primitive as an operation. Its attributes may be written in `storage`. */
Operation primitive_operation(Prim prim, AttributeText *storage);

/* The functions that are composed of primitives, and saving and restoring. */
extern const Operation composed_operations[];
extern const int composed_operation_count;

/* Gets the data of the inputs, which it must not keep, and gives tensors like `specs`. */
typedef tn_value HostFunction(tn_value inputs, tn_value specs);
/* Binds a call of it, whose results are like `like`. */
tn_value bind_host_function(const char *name, HostFunction *function, tn_value inputs, tn_value like);

tn_value run_save(const Call *call);
tn_value run_restore(const Call *call);

/* Those with TensorFlow's names, and its operands. */
tn_value run_save_v2(const Call *call);
tn_value run_restore_v2(const Call *call);
tn_value run_merge_v2_checkpoints(const Call *call);
tn_value run_as_string(const Call *call);
tn_value run_string_join(const Call *call);
tn_value run_sharded_filename(const Call *call);

#endif

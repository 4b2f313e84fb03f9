#include "op/boundary.h"

typedef struct {
    const char *operation;
    tn_function function;
    tn_value args;
} Request;

static tn_value strengthen(const tn_value *leaf, void *operation) {
    const Array *array = value_array(operation, *leaf);
    if (!array || array->object.kind != OBJECT_SPEC) return op_strong(*leaf);
    Shape shape = array->shape;
    shape.dtype = shape_visible_dtype(&shape);
    shape.weak = false;
    return value_take(spec_new(&shape));
}

static tn_value strong(const char *operation, tn_value value) {
    return tree_map(operation, 1, &value, strengthen, (void *)operation);
}

static tn_value call_strongly(tn_value args, void *data) {
    const Request *request = data;
    return strong(request->operation, tn_call(request->function, op_weaken_like(args, request->args)));
}

Staged *stage_for_buffers(const char *operation, tn_function function, tn_value args) {
    return stage_function(NULL, tn_fn(call_strongly, &(Request){operation, function, args}), strong(operation, args),
                          false);
}

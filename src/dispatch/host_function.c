/* Operations that the host runs on their inputs' data. In a traced function each is an effect, which happens on every
 * run. */
#include "dispatch/operation.h"
#include "op/effect/host.h"
#include "op/operands.h"

typedef struct {
    Hook hook;
    HostFunction *function;
    Object *inputs, *results; /* their structures, with specs as leaves */
} HostHook;

static void destroy_hook(Object *object) {
    release(((HostHook *)object)->inputs);
    release(((HostHook *)object)->results);
    memory_free(object);
}

static bool run_hook(Hook *hook, const Op *op, int count, Tensor *const *operands, Tensor **results) {
    (void)count;
    const HostHook *self = (const HostHook *)hook;
    tn_scope scope = tn_open();
    Trace *innermost = trace_switch(NULL);
    Object *const *leaves = (Object *const *)operands;
    tn_value inputs = value_take(tree_rebuild(self->inputs, &leaves)), specs = value_share(self->results);
    tn_value given = value_object(inputs) && value_object(specs) ? self->function(inputs, specs) : value_failed();
    bool ran = host_results(op->name, tn_leaves(given), results);
    trace_switch(innermost);
    tn_close(scope);
    return ran;
}

tn_value bind_host_function(const char *name, HostFunction *function, tn_value inputs, tn_value like) {
    inputs = op_strong_members(name, inputs);
    tn_value input_specs = tn_spec_of(inputs), specs = tn_spec_of(like);
    if (!value_object(input_specs) || !value_object(specs)) return value_failed();
    HostHook *self = (HostHook *)value_object(value_take(object_new(sizeof *self, OBJECT_OTHER, destroy_hook)));
    if (!self) return value_failed();
    self->hook.run = run_hook;
    self->function = function;
    self->inputs = retain(value_peek(input_specs));
    self->results = retain(value_peek(specs));
    return bind_giving((Op){.prim = PRIM_HOST_CALL, .name = name, .hook = &self->hook}, inputs, specs);
}

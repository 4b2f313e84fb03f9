/* Products of a Jacobian and one vector: tn_jvp and tn_vjp, and tn_stop_gradient, whose product is zero. */
#include <tenon/transform.h>

#include "transform/rules.h"
#include "transform/trees.h"

tn_value tn_jvp(tn_function function, tn_value args, tn_value tangents) {
    if (!value_function("tn_jvp", function)) return value_failed();
    tn_scope scope = tn_open();
    tn_value result = ABSENT;
    Duals arguments = {usable_leaves("tn_jvp", args), derivatives_flat("tn_jvp: the tangents", tangents, args)};
    Duals results = forward_run(false, arguments, call_on_leaves, &(TreeCall){function, args, &result});
    if (!duals_ok(results)) return tn_close_with(scope, value_failed());
    result = tn_rebuild(result, values_list(results.primals));
    return tn_close_with(scope, TN_LIST(result, derivatives_tree(result, results.tangents)));
}

typedef struct {
    Function function;
    Staged *linear;
    Object *arguments, *results; /* as specs */
    bool moving[];               /* by leaf of the results */
} Pullback;

static void finalize_pullback(Function *self) {
    Pullback *pullback = (Pullback *)self;
    release(pullback->linear);
    release(pullback->arguments);
    release(pullback->results);
}

static tn_value call_pullback(Function *self, tn_value cotangent) {
    const Pullback *pullback = (Pullback *)self;
    tn_value args = value_share(pullback->arguments);
    Values cotangents = derivatives_flat("tn_vjp's pullback: the cotangent", cotangent, value_share(pullback->results));
    Values leaves = values_of_leaves(args);
    return derivatives_tree(args, pull_back(pullback->linear, marks_of_differentiable(leaves), leaves.count,
                                            values_where(cotangents, pullback->moving, true)));
}

/* Gives the result, and a new reference to the pullback. */
static tn_value make_pullback(tn_function function, tn_value args, Pullback **made) {
    tn_value result = ABSENT;
    Values leaves = usable_leaves("tn_vjp", args);
    Recording recording =
        record_linear(leaves, marks_of_differentiable(leaves), call_on_leaves, &(TreeCall){function, args, &result});
    if (!recording.linear) return value_failed();
    tn_function handle;
    Pullback *pullback =
        function_new("tn_vjp", sizeof *pullback + (size_t)recording.results.count, call_pullback, NULL, &handle);
    if (!pullback) return handle.handle;
    pullback->function.finalize = finalize_pullback;
    pullback->linear = retain(recording.linear);
    for (int i = 0; i < recording.results.count; i++) pullback->moving[i] = recording.moving[i];
    pullback->arguments = tree_specs(value_peek(args));
    pullback->results = tree_specs(value_peek(result));
    if (!pullback->arguments || !pullback->results) return value_failed();
    *made = retain(pullback);
    return tn_rebuild(result, values_list(recording.results));
}

tn_value tn_vjp(tn_function function, tn_value args, tn_function *pullback) {
    if (!pullback) return argument_error("tn_vjp: the place for the pullback is NULL");
    Pullback *made = NULL;
    tn_scope scope = tn_open();
    tn_value result = tn_close_with(scope, value_function("tn_vjp", function) ? make_pullback(function, args, &made)
                                                                              : value_failed());
    pullback->handle = made ? value_take(made) : tn_close_with(tn_open(), result);
    return result;
}

static tn_value stop_leaf(const tn_value *leaf, void *unused) {
    (void)unused;
    return op_unary(PRIM_STOP_GRADIENT, *leaf);
}

tn_value tn_stop_gradient(tn_value value) { return tree_map("tn_stop_gradient", 1, &value, stop_leaf, NULL); }

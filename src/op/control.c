/* Branches, loops and calls. Each is one primitive, whose first operands are what its functions captured. */
#include <inttypes.h>
#include <tenon/builder.h>
#include <tenon/control.h>
#include <tenon/tensor.h>

#include "op/operands.h"
#include "op/region.h"
#include "trace/function.h"

static bool check_scalar(const char *operation, const char *what, tn_value value, int classes) {
    const Shape *shape = value_shape(operation, value);
    return shape && ((!shape->rank && dtype_is(shape->dtype, classes)) ||
                     fail_argument("%s: the %s must be %s scalar, not %s", operation, what,
                                   classes == CLASS_BOOL ? "a bool" : "an integer", SHAPE_TEXT(shape)));
}

/* Of two branches' results, the one whose type the other can take on. */
static tn_value stronger_spec(const tn_value *pair, void *data) {
    (void)data;
    const Shape *first = value_shape("branch", pair[0]), *second = first ? value_shape("branch", pair[1]) : NULL;
    if (!second) return value_failed();
    return pair[first->weak && (!second->weak || second->dtype == TN_F64)];
}

static tn_value bind_case(const char *operation, tn_value index, int count, const tn_function *branches,
                          tn_value operands) {
    Phrase results = part_phrase(operation, "the branches' results");
    const char *what = results.text;
    Staged **traced = SCOPE_ARRAY(Staged *, count);
    Graph **regions = SCOPE_ARRAY(Graph *, count);
    if (!traced || !regions) return value_failed();
    tn_value like = {0};
    for (int i = 0; i < count; i++) {
        if (!(traced[i] = region_trace(operation, branches[i], operands))) return value_failed();
        tn_value result = value_share(traced[i]->results);
        like = i ? tree_map(what, 2, (tn_value[]){like, tree_align(what, result, like)}, stronger_spec, NULL) : result;
    }
    like = tn_spec_of(like);
    tn_value constants = region_constants(count, traced);
    for (int i = 0; i < count; i++)
        if (!(regions[i] = region_close(what, traced[i], constants, like))) return value_failed();
    Op op = {.prim = PRIM_CASE, .region_count = count, .regions = regions};
    return tn_rebuild(like, bind_leaves(&op, TN_LIST(index, constants, operands)));
}

tn_value tn_cond(tn_value predicate, tn_function on_true, tn_function on_false, tn_value operands) {
    if (!check_scalar("tn_cond", "predicate", predicate, CLASS_BOOL)) return value_failed();
    tn_scope scope = tn_open();
    tn_function branches[2] = {on_false, on_true};
    return tn_close_with(scope, bind_case("tn_cond", op_convert(predicate, TN_I32), 2, branches, operands));
}

tn_value tn_switch(tn_value index, int count, const tn_function *branches, tn_value operands) {
    if (!check_scalar("tn_switch", "index", index, CLASS_INTEGER)) return value_failed();
    if (count < 1 || !branches) return argument_error("tn_switch: needs at least one branch");
    tn_scope scope = tn_open();
    /* Narrowing alone could wrap an index back into range. */
    if (dtypes[((const Array *)value_peek(index))->shape.dtype].bytes == 8)
        index = op_binary(PRIM_MIN, op_convert(index, TN_U64), op_integer(TN_U64, count));
    return tn_close_with(scope, bind_case("tn_switch", op_convert(index, TN_I32), count, branches, operands));
}

static tn_value take_next_type(const tn_value *pair, void *data) {
    (void)data;
    const Shape *first = value_shape("loop", pair[0]), *next = first ? value_shape("loop", pair[1]) : NULL;
    if (!next) return value_failed();
    bool can_become = dtype_is(next->dtype, first->dtype == TN_I64 ? CLASS_NUMBER : CLASS_INEXACT);
    return first->weak && can_become ? op_convert(pair[0], shape_visible_dtype(next)) : op_strong(pair[0]);
}

/* Gives each weak scalar of the first state the type that the body makes of it, which takes a trace of its own. The
 * body gets `args`, and gives the state, or a list that starts with it. */
static tn_value settle_state(const char *operation, tn_function body, tn_value args, tn_value state, bool in_list) {
    if (!value_object(args)) return value_failed();
    Values leaves = values_of_leaves(state);
    bool has_weak = false;
    for (int i = 0; i < leaves.count; i++) {
        const Shape *shape = value_shape(operation, leaves.at[i]);
        has_weak |= shape && shape->weak;
    }
    if (!has_weak) return leaves.at ? state : value_failed();
    const Staged *traced = region_trace(operation, body, args);
    if (!traced) return value_failed();
    tn_value next = value_share(traced->results);
    if (in_list && (tn_kind_of(next) != TN_KIND_LIST || tn_length(next) != 2))
        return op_strong_members(operation, state);
    Phrase what = phrase_of("the state that %s's body gives", operation);
    const tn_value pair[] = {state, tree_align(what.text, in_list ? tn_at(next, 0) : next, state)};
    return tree_map(what.text, 2, pair, take_next_type, NULL);
}

static tn_value bind_while(const char *operation, tn_function condition, tn_function body, tn_value state) {
    state = settle_state(operation, body, state, state, false);
    Staged *traced[2] = {region_trace(operation, condition, state)};
    traced[1] = traced[0] ? region_trace(operation, body, state) : NULL;
    if (!traced[1]) return value_failed();
    tn_value constants = region_constants(2, traced), truth = tn_spec(TN_BOOL, TN_DIMS());
    Graph *regions[2] = {region_close("the result of tn_while's condition", traced[0], constants, truth)};
    regions[1] = regions[0] ? region_close("the state that tn_while's body gives", traced[1], constants, state) : NULL;
    if (!regions[1]) return value_failed();
    Op op = {.prim = PRIM_WHILE, .constant_count = tn_length(constants), .region_count = 2, .regions = regions};
    return tn_rebuild(state, bind_leaves(&op, TN_LIST(constants, state)));
}

tn_value tn_while(tn_function condition, tn_function body, tn_value state) {
    tn_scope scope = tn_open();
    return tn_close_with(scope, bind_while("tn_while", condition, body, state));
}

/* The spec of one step of a sequence. `length` is -1 until something has told it. */
static tn_value step_spec(const tn_value *leaf, void *data) {
    int64_t *length = data;
    const Shape *shape = value_shape("tn_scan", *leaf);
    if (!shape) return value_failed();
    if (!shape->rank) return argument_error("tn_scan: the sequence %s has no axis to scan along", SHAPE_TEXT(shape));
    if (*length >= 0 && *length != shape->dims[0])
        return argument_error("tn_scan: the sequence %s must have %" PRId64 " steps along its first axis",
                              SHAPE_TEXT(shape), *length);
    *length = shape->dims[0];
    return tn_spec(shape->dtype, (tn_ints){shape->rank - 1, shape->dims + 1});
}

static tn_value bind_scan(tn_function body, tn_value state, tn_value sequences, int64_t length, bool reverse) {
    tn_value steps = tree_map("tn_scan", 1, &sequences, step_spec, &length);
    state = settle_state("tn_scan", body, TN_LIST(state, steps), state, true);
    if (!value_object(state) || !value_object(steps)) return value_failed();
    if (length < 0) return argument_error("tn_scan: the sequences hold no tensor; give tn_scan_with a length");
    const Staged *traced = region_trace("tn_scan", body, TN_LIST(state, steps));
    if (!traced) return value_failed();
    tn_value result = value_share(traced->results);
    if (!value_object(result)) return result;
    if (tn_kind_of(result) != TN_KIND_LIST || tn_length(result) != 2)
        return argument_error("tn_scan: the body must give the list (state, output), not %s",
                              object_phrase(traced->results).text);
    tn_value constants = value_share(traced->captures), like = TN_LIST(state, tn_spec_of(tn_at(result, 1)));
    Graph *region = region_close("the state that tn_scan's body gives", traced, constants, like);
    if (!region) return value_failed();
    Op op = {.prim = PRIM_SCAN,
             .scan = {traced->captures->count, tree_leaf_count(value_peek(state)), length, reverse},
             .region_count = 1,
             .regions = &region};
    return tn_rebuild(like, bind_leaves(&op, TN_LIST(constants, state, sequences)));
}

tn_value tn_scan_with(tn_function body, tn_value state, tn_value sequences, const tn_scan_options *options) {
    tn_scan_options given;
    const Object *tree = value_object(sequences);
    if (!tree || !options_read("tn_scan_with", &given, sizeof given, options)) return value_failed();
    if (given.length < 0) return argument_error("tn_scan_with: the length %" PRId64 " is negative", given.length);
    bool has_length = given.length || (options && !tree_leaf_count(tree));
    tn_scope scope = tn_open();
    return tn_close_with(scope, bind_scan(body, state, sequences, has_length ? given.length : -1, given.reverse));
}

tn_value tn_scan(tn_function body, tn_value state, tn_value sequences) {
    return tn_scan_with(body, state, sequences, NULL);
}

/* A counted loop's state is the list (counter, the user's state). */
static tn_value counted_step(tn_value counted, void *body) {
    tn_value counter = tn_at(counted, 0), state = tn_at(counted, 1);
    if (!value_object(counter)) return counter;
    state = op_conform("the state that tn_fori's body gives", tn_call(*(tn_function *)body, counted), state);
    return TN_LIST(op_binary(PRIM_ADD, counter, op_integer(tn_dtype_of(counter), 1)), state);
}

static tn_value counted_scan_step(tn_value args, void *body) {
    return TN_LIST(counted_step(tn_at(args, 0), body), tn_none());
}

static tn_value counter_is_below(tn_value counted, void *upper) {
    return op_binary(PRIM_LT, tn_at(counted, 0), *(tn_value *)upper);
}

/* The bound's value, if it is a tensor in host memory that an i64 can hold. */
static bool read_bound(tn_value bound, int64_t *value) {
    const Tensor *tensor = (const Tensor *)value_peek(bound);
    if (tensor->object.kind != OBJECT_TENSOR || !tensor->data) return false;
    *value = tensor_int(tensor, 0);
    return *value < INT64_MAX;
}

/* A weak bound that the counter's type cannot hold would wrap, and change the number of steps. */
static bool bound_fits(tn_value bound, tn_dtype dtype) {
    int64_t value;
    int bits = 8 * dtypes[dtype].bytes - dtype_is(dtype, CLASS_SIGNED);
    if (!read_bound(bound, &value)) return true;
    return (value >= 0 || dtype_is(dtype, CLASS_SIGNED)) && (bits >= 63 || (value < 0 ? ~value : value) >> bits == 0);
}

static tn_value counted_loop(tn_value lower, tn_value upper, tn_function body, tn_value state) {
    tn_value bounds[2] = {lower, upper};
    if (!operands_unify("tn_fori", 2, bounds)) return value_failed();
    tn_dtype dtype = tn_dtype_of(bounds[0]);
    if (!bound_fits(lower, dtype) || !bound_fits(upper, dtype))
        return argument_error("tn_fori: a bound does not fit the counter's type, %s; give a bound of type i64",
                              tn_dtype_name(dtype));
    state = settle_state("tn_fori", body, TN_LIST(bounds[0], state), state, false);
    int64_t first, end, length;
    if (!read_bound(lower, &first) || !read_bound(upper, &end) || __builtin_sub_overflow(end, first, &length) ||
        length > SHAPE_MAX_ELEMENTS)
        return bind_while("tn_fori", tn_fn(counter_is_below, &bounds[1]), tn_fn(counted_step, &body),
                          TN_LIST(bounds[0], state));
    tn_value counted = TN_LIST(op_integer(dtype, first), state);
    return tn_at(bind_scan(tn_fn(counted_scan_step, &body), counted, tn_none(), max_of(length, 0), false), 0);
}

tn_value tn_fori(tn_value lower, tn_value upper, tn_function body, tn_value state) {
    if (!check_scalar("tn_fori", "lower bound", lower, CLASS_INTEGER) ||
        !check_scalar("tn_fori", "upper bound", upper, CLASS_INTEGER) || !value_function("tn_fori", body))
        return value_failed();
    tn_scope scope = tn_open();
    return tn_close_with(scope, tn_at(counted_loop(lower, upper, body, state), 1));
}

tn_value tn_named_call(const char *name, tn_function function, tn_value args) {
    if (!value_function("tn_named_call", function)) return value_failed();
    tn_scope scope = tn_open();
    const Staged *traced = stage_function(name, function, args, false);
    if (!traced) return tn_close_with(scope, value_failed());
    Op op = {.prim = PRIM_CALL, .region_count = 1, .regions = &traced->graph};
    return tn_close_with(scope, staged_result(traced, bind_leaves(&op, TN_LIST(args, value_share(traced->captures)))));
}

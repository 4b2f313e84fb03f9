/* Branches, loops and calls. Each is one primitive, whose first operands are what its functions captured. */
#include <inttypes.h>
#include <tenon/builder.h>
#include <tenon/control.h>
#include <tenon/tensor.h>

#include "op/operands.h"
#include "op/region.h"
#include "trace/function.h"
#include "trace/weak.h"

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
    return pair[first->weak && (!second->weak || weak_is_narrower(first, second))];
}

/* Gives the results in the structure of `like`. Their weakness is stated anew, since a transformation may rebuild the
 * regions without it. */
static tn_value bind_control(const Op *op, tn_value operands, tn_value like) {
    return op_results_like(like, bind_leaves(op, operands));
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
    tn_value constants = region_constants(count, traced);
    for (int i = 0; i < count; i++)
        if (!(regions[i] = region_close(what, traced[i], constants, like))) return value_failed();
    Op op = {.prim = PRIM_CASE, .region_count = count, .regions = regions};
    return bind_control(&op, TN_LIST(index, constants, operands), like);
}

typedef struct {
    tn_function function;
    int position;
} Branch;

static tn_value call_on_own_operand(tn_value operands, void *data) {
    const Branch *branch = data;
    return tn_call(branch->function, tn_at(operands, branch->position));
}

/* Every region takes all of the operands, and uses its own. */
static tn_value bind_case_of_each(const char *operation, tn_value index, int count, const tn_function *functions,
                                  const tn_value *operands) {
    Branch *branches = SCOPE_ARRAY(Branch, count);
    tn_function *pickers = SCOPE_ARRAY(tn_function, count);
    if (!branches || !pickers) return value_failed();
    for (int i = 0; i < count; i++) {
        if (!value_function(operation, functions[i])) return value_failed();
        branches[i] = (Branch){functions[i], i};
        pickers[i] = tn_fn(call_on_own_operand, &branches[i]);
    }
    return bind_case(operation, index, count, pickers, tn_list(count, operands));
}

static tn_value index_of_predicate(const char *operation, tn_value predicate) {
    return check_scalar(operation, "predicate", predicate, CLASS_BOOL) ? op_convert(predicate, TN_I32) : value_failed();
}

static tn_value narrow_index(const char *operation, tn_value index, int count, const tn_function *branches) {
    if (!check_scalar(operation, "index", index, CLASS_INTEGER)) return value_failed();
    if (count < 1 || !branches) return argument_error("%s: needs at least one branch", operation);
    /* Narrowing alone could wrap an index back into range. */
    if (dtypes[shape_of(index)->dtype].bytes == 8)
        index = op_binary(PRIM_MIN, op_convert(index, TN_U64), op_integer(TN_U64, count));
    return op_convert(index, TN_I32);
}

tn_value tn_cond(tn_value predicate, tn_function on_true, tn_function on_false, tn_value operands) {
    tn_scope scope = tn_open();
    tn_value index = index_of_predicate("tn_cond", predicate);
    tn_function branches[2] = {on_false, on_true};
    return tn_close_with(scope, value_object(index) ? bind_case("tn_cond", index, 2, branches, operands) : index);
}

tn_value tn_switch(tn_value index, int count, const tn_function *branches, tn_value operands) {
    tn_scope scope = tn_open();
    index = narrow_index("tn_switch", index, count, branches);
    return tn_close_with(scope, value_object(index) ? bind_case("tn_switch", index, count, branches, operands) : index);
}

tn_value tn_conditional(tn_value predicate, tn_value true_operand, tn_function on_true, tn_value false_operand,
                        tn_function on_false) {
    tn_scope scope = tn_open();
    tn_value index = index_of_predicate("tn_conditional", predicate), operands[2] = {false_operand, true_operand};
    tn_function branches[2] = {on_false, on_true};
    return tn_close_with(scope, value_object(index) ? bind_case_of_each("tn_conditional", index, 2, branches, operands)
                                                    : index);
}

tn_value tn_indexed_conditional(tn_value index, int count, const tn_function *branches, const tn_value *operands) {
    static const char operation[] = "tn_indexed_conditional";
    if (!operands) return argument_error("%s: the operands are NULL", operation);
    tn_scope scope = tn_open();
    index = narrow_index(operation, index, count, branches);
    return tn_close_with(scope,
                         value_object(index) ? bind_case_of_each(operation, index, count, branches, operands) : index);
}

/* Where a body has the state: it gets and gives it alone, as in a while; first in two lists of two, as in a scan; or
 * it gets it after a counter and gives it alone. */
typedef enum { BODY_OF_WHILE, BODY_OF_SCAN, BODY_OF_FORI } BodyKind;

static bool is_pair(tn_value value) { return tn_kind_of(value) == TN_KIND_LIST && tn_length(value) == 2; }

typedef struct {
    BodyKind kind;
    tn_function function;
    IntegerRange counter; /* its bounds, in a fori */
} Body;

/* Only the body sees the state of each step. */
static tn_value call_body(tn_value args, void *data) {
    const Body *body = data;
    bool is_fori = body->kind == BODY_OF_FORI;
    bool marked = weak_check_in_place(body->kind == BODY_OF_WHILE ? args : tn_at(args, is_fori), NULL) &&
                  (!is_fori || weak_check_in_place(tn_at(args, 0), &body->counter));
    return marked ? tn_call(body->function, args) : value_failed();
}

/* Traces a loop's body, which gets `other` beside the state, and gives each weak tensor of the state the type that the
 * body makes of it. One that gets a type may pass it on to another, so the body is traced until none changes. */
static Staged *trace_body(const char *operation, Body body, tn_value other, tn_value *state) {
    BodyKind kind = body.kind;
    const tn_value first = *state;
    const Object *tree = value_object(first);
    if (!tree || !value_function(operation, body.function)) return NULL;
    /* Promotion changes a type fewer than DTYPE_COUNT times. A body that goes on is left to fail its check. */
    for (int64_t rounds = tree_has_weak(tree) ? (int64_t)tree_leaf_count(tree) + DTYPE_COUNT : 0;; rounds--) {
        tn_value args = kind == BODY_OF_WHILE  ? *state
                        : kind == BODY_OF_SCAN ? TN_LIST(*state, other)
                                               : TN_LIST(other, *state);
        Staged *traced = region_trace(operation, tn_fn(call_body, &body), args);
        if (!traced || !rounds) return traced;
        tn_value next = value_share(traced->results);
        if (kind == BODY_OF_SCAN && !is_pair(next)) return value_object(next) ? traced : NULL;
        Phrase what = phrase_of("the state that %s's body gives", operation);
        next = op_adapt_like(what.text, first, kind == BODY_OF_SCAN ? tn_at(next, 0) : next);
        if (!value_object(next)) return NULL;
        if (tree_same_signature(value_peek(next), value_peek(*state))) return traced;
        *state = next;
    }
}

static tn_value bind_while(const char *operation, tn_function condition, tn_function body, tn_value state) {
    if (!value_function(operation, condition)) return value_failed();
    Staged *traced[2] = {NULL, trace_body(operation, (Body){BODY_OF_WHILE, body}, (tn_value){0}, &state)};
    traced[0] = traced[1] ? region_trace(operation, tn_fn(call_body, &(Body){BODY_OF_WHILE, condition}), state) : NULL;
    if (!traced[0]) return value_failed();
    tn_value constants = region_constants(2, traced), truth = tn_spec(TN_BOOL, TN_DIMS());
    Graph *regions[2] = {region_close("the result of tn_while's condition", traced[0], constants, truth)};
    regions[1] = regions[0] ? region_close("the state that tn_while's body gives", traced[1], constants, state) : NULL;
    if (!regions[1]) return value_failed();
    Op op = {.prim = PRIM_WHILE, .constant_count = tn_length(constants), .region_count = 2, .regions = regions};
    return bind_control(&op, TN_LIST(constants, state), state);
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
    Shape step = {shape->dtype, shape->weak, shape->rank - 1};
    for (int axis = 0; axis < step.rank; axis++) step.dims[axis] = shape->dims[axis + 1];
    return value_take(spec_new(&step));
}

static tn_value bind_scan(tn_function body, tn_value state, tn_value sequences, int64_t length, bool reverse) {
    tn_value steps = tree_map("tn_scan", 1, &sequences, step_spec, &length);
    if (!value_object(state) || !value_object(steps)) return value_failed();
    if (length < 0) return argument_error("tn_scan: the sequences hold no tensor; give tn_scan_with a length");
    const Staged *traced = trace_body("tn_scan", (Body){BODY_OF_SCAN, body}, steps, &state);
    if (!traced) return value_failed();
    tn_value result = value_share(traced->results);
    if (!value_object(result)) return result;
    if (!is_pair(result))
        return argument_error("tn_scan: the body must give the list (state, output), not %s",
                              object_phrase(traced->results).text);
    tn_value constants = value_share(traced->captures), like = TN_LIST(state, tn_at(result, 1));
    Graph *region = region_close("the state that tn_scan's body gives", traced, constants, like);
    if (!region) return value_failed();
    Op op = {.prim = PRIM_SCAN,
             .scan = {traced->captures->count, tree_leaf_count(value_peek(state)), length, reverse},
             .region_count = 1,
             .regions = &region};
    return bind_control(&op, TN_LIST(constants, state, sequences), like);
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
static tn_value counted_step(tn_value counted, void *data) {
    const Staged *body = data;
    tn_value counter = tn_at(counted, 0), state = tn_at(counted, 1);
    if (!value_object(counter)) return counter;
    tn_value args = TN_LIST(op_keep_weak(counter, tn_at(value_share(body->arguments), 0)), state);
    state = op_conform("the state that tn_fori's body gives", region_replay(body, args), state);
    state = op_weaken_like(state, tn_at(counted, 1));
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

/* Between two weak bounds the loop counts in i32, and the body gets a weak counter. */
static tn_value counted_loop(tn_value lower, tn_value upper, tn_function function, tn_value state) {
    tn_value bounds[2] = {lower, upper};
    if (!operands_unify("tn_fori", 2, bounds)) return value_failed();
    tn_value counter = shape_of(lower)->weak && shape_of(upper)->weak ? lower : bounds[0];
    int64_t first = 0, end = 0, length;
    bool has_first = read_bound(lower, &first), has_end = read_bound(upper, &end);
    IntegerRange counts = {has_first ? first : INT32_MIN, has_end && end > INT64_MIN ? end - 1 : INT32_MAX - 1};
    if (!shape_of(counter)->weak) counts = (IntegerRange){INT64_MIN, INT64_MAX};
    Staged *body = trace_body("tn_fori", (Body){BODY_OF_FORI, function, counts}, counter, &state);
    if (!body) return value_failed();
    if (!has_first || !has_end || __builtin_sub_overflow(end, first, &length) || length > SHAPE_MAX_ELEMENTS)
        return bind_while("tn_fori", tn_fn(counter_is_below, &bounds[1]), tn_fn(counted_step, body),
                          TN_LIST(bounds[0], state));
    tn_value counted = TN_LIST(op_integer(tn_dtype_of(bounds[0]), first), state);
    return tn_at(bind_scan(tn_fn(counted_scan_step, body), counted, tn_none(), max_of(length, 0), false), 0);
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

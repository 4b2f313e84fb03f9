/* If, Loop and Scan. Each is first traced as one of Tenon's branches or loops. That needs sizes that stay the same and
 * a subgraph with no cut in it, so where it fails, the condition is read and the subgraph is evaluated step by step. */
#include <tenon/control.h>

#include "format/onnx/call.h"
#include "format/onnx/tensors.h"

typedef struct {
    Call *call;
    const OnnxGraph *graph;
    int state_count;
} Body;

static tn_value evaluate(const Body *body, tn_value inputs) {
    return onnx_evaluate_graph(body->call->frame, body->graph, inputs);
}

/* A handle of all zeros if the subgraph must be evaluated step by step instead, which meets any real fault again. */
static tn_value try_tracing(const Body *body, tn_value (*trace)(const Body *body)) {
    Run *run = body->call->frame->run;
    run->open_regions++;
    tn_value result = trace(body);
    run->open_regions--;
    run->needs_cut = false;
    tn_status status = tn_check(result);
    return status == TN_OK || status == TN_ERROR_MEMORY ? result : (tn_value){0};
}

static bool is_concrete(tn_value value) { return value_peek(value) && value_peek(value)->kind == OBJECT_TENSOR; }

static tn_value as_scalar(tn_value x) { return tn_reshape(x, TN_DIMS()); }

static tn_value evaluate_branch(tn_value no_inputs, void *body) { return evaluate(body, no_inputs); }

static tn_value trace_branches(const Body *branches) {
    return tn_cond(as_scalar(branches->call->inputs[0]), tn_fn(evaluate_branch, (void *)&branches[0]),
                   tn_fn(evaluate_branch, (void *)&branches[1]), TN_LIST());
}

RULE(If) {
    Body branches[2] = {{call, call_graph(call, "then_branch")}, {call, call_graph(call, "else_branch")}};
    if (call->error.bits) return call->error;
    tn_value traced = is_concrete(call->inputs[0]) ? (tn_value){0} : try_tracing(branches, trace_branches);
    if (traced.bits) return traced;
    return call_know(call, 0) ? evaluate(&branches[!call_read_int(call, 0, 0)], TN_LIST()) : value_failed();
}

static tn_value members(tn_value list, int first, int end) {
    Values all = values_of("the subgraph's outputs", list);
    if (end < 0) end = all.count;
    if (all.at && (first > end || end > all.count)) return argument_error("its subgraph has too few outputs");
    return all.at ? tn_list(end - first, all.at + first) : value_failed();
}

static tn_value joined(tn_value first, tn_value second) {
    for (int i = 0; i < tn_length(second); i++) first = tn_append(first, tn_at(second, i));
    return value_object(second) ? first : second;
}

/* With no step to show the sizes of an output, the subgraph's own declaration must do. */
static tn_value no_steps(const Body *body, int output) {
    const Onnx__Type *type = call_lookup(body->call, "body")->message->graph->outputs[output]->type;
    const Onnx__TensorType *tensor = type ? type->tensor : NULL;
    Axes dims = {1, {0}};
    for (size_t i = 0; tensor && tensor->shape && i < tensor->shape->n_sizes; i++) {
        const Onnx__Size *size = tensor->shape->sizes[i];
        axes_add(&dims, size->is_case == ONNX__SIZE__IS_FIXED ? max_of(size->fixed, 0) : 0);
    }
    return tn_zeros(tensor && onnx_dtype(tensor->dtype) ? onnx_dtype(tensor->dtype) : TN_F32, axes_ints(&dims));
}

/* Given the outputs of each step, the list of each output from `first` on, stacked. */
static tn_value stack_outputs(const Body *body, tn_value steps, int first) {
    tn_value stacked = TN_LIST();
    for (int output = first; output < body->graph->outputs.count && value_peek(steps); output++) {
        tn_value parts = TN_LIST();
        for (int i = 0; i < tn_length(steps); i++) parts = tn_append(parts, tn_at(tn_at(steps, i), output - first));
        stacked = tn_append(stacked, tn_length(steps) ? tn_stack(parts, 0) : no_steps(body, output));
    }
    return value_object(steps) ? stacked : steps;
}

/* Where it can, it ends each step with a cut, so that all steps are the same piece. */
static tn_value settle(const Call *call, tn_value value) {
    return onnx_can_cut(call->frame->run) ? onnx_cut_with(call->frame->run, value) : value;
}

/* Evaluates one step. It leaves the outputs from `first_state` on in `state`, and adds those after them to `steps`. */
static tn_value take_step(const Body *body, tn_value inputs, int first_state, tn_value *state, tn_value *steps) {
    tn_value outputs = settle(body->call, evaluate(body, inputs));
    int first_stacked = first_state + body->state_count;
    bool is_taken = !tn_update(state, members(outputs, first_state, first_stacked)) &&
                    !tn_update(steps, tn_append(*steps, members(outputs, first_stacked, -1)));
    return is_taken ? outputs : value_failed();
}

static bool is_known_true(tn_value value) {
    const Tensor *tensor = (const Tensor *)value_peek(value);
    return is_concrete(value) && tensor->data && shape_count(&tensor->shape) == 1 && tensor_int(tensor, 0);
}

/* A Loop's inputs are the most steps, the condition and the state. Its body's are the step's number, the condition and
 * the state, and its body gives the condition, the state and what is stacked. With no condition, the body's is ignored.
 */
static tn_value loop_inputs(tn_value number, tn_value state) { return joined(TN_LIST(number, tn_bool(true)), state); }

static tn_value counted_step(tn_value args, void *data) {
    const Body *body = data;
    tn_value outputs = evaluate(body, loop_inputs(tn_at(args, 1), tn_at(args, 0)));
    if (value_peek(outputs) && call_has(body->call, 1) && !is_known_true(tn_at(outputs, 0)))
        return fail_value(TN_ERROR_TRACE, "the loop may end early");
    return TN_LIST(members(outputs, 1, 1 + body->state_count), members(outputs, 1 + body->state_count, -1));
}

static tn_value trace_counted_loop(const Body *body) {
    tn_value numbers = tn_iota(TN_I64, TN_DIMS(max_of(call_read_int(body->call, 0, 0), 0)), 0);
    tn_value scanned = tn_scan(tn_fn(counted_step, (void *)body), call_input_list(body->call, 2), numbers);
    return joined(tn_at(scanned, 0), tn_at(scanned, 1));
}

/* These carry the list (number, condition, state). */
static tn_value goes_on(tn_value carried, void *call) {
    tn_value most = as_scalar(call_input_or(call, 0, onnx_i64(INT64_MAX)));
    return tn_and(tn_lt(tn_at(carried, 0), most), tn_at(carried, 1));
}

static tn_value conditional_step(tn_value carried, void *data) {
    const Body *body = data;
    tn_value outputs = evaluate(body, loop_inputs(tn_at(carried, 0), tn_at(carried, 2)));
    return TN_LIST(tn_add(tn_at(carried, 0), tn_int(1)),
                   call_has(body->call, 1) ? as_scalar(tn_at(outputs, 0)) : tn_bool(true), members(outputs, 1, -1));
}

static tn_value trace_conditional_loop(const Body *body) {
    Call *call = body->call;
    tn_value first = TN_LIST(onnx_i64(0), as_scalar(call_input_or(call, 1, tn_bool(true))), call_input_list(call, 2));
    return tn_at(tn_while(tn_fn(goes_on, call), tn_fn(conditional_step, (void *)body), first), 2);
}

static bool count_step(Run *run) {
    enum { MAX_STEPS_IN_A_PIECE = 100000 };
    return ++run->evaluated <= MAX_STEPS_IN_A_PIECE ||
           fail(TN_ERROR_UNSUPPORTED, "a loop that must be unrolled can have at most %d nodes", MAX_STEPS_IN_A_PIECE);
}

static tn_value step_through_loop(const Body *body) {
    Call *call = body->call;
    Run *run = call->frame->run;
    for (int i = 0; i < 2; i++)
        if (call_has(call, i) && !call_know(call, i)) return value_failed();
    int64_t most = call_read_int(call, 0, INT64_MAX);
    bool is_running = call_read_int(call, 1, 1) != 0;
    tn_value state = settle(call, call_input_list(call, 2)), steps = TN_LIST();
    for (int64_t i = 0; is_running && i < most; i++) {
        tn_scope scope = tn_open();
        tn_value inputs =
            count_step(run) ? loop_inputs(call_result(call, TN_I64, TN_DIMS(), &i), state) : value_failed();
        tn_value outputs = take_step(body, inputs, 1, &state, &steps);
        tn_value condition = value_peek(outputs) && call_has(call, 1) ? onnx_known(run, tn_at(outputs, 0)) : outputs;
        if (!value_peek(condition)) return tn_close_with(scope, condition);
        is_running = !call_has(call, 1) || is_known_true(condition);
        tn_close(scope);
    }
    return joined(state, stack_outputs(body, steps, 1 + body->state_count));
}

RULE(Loop) {
    Body body = {call, call_graph(call, "body"), (int)max_of(call->count - 2, 0)};
    if (!body.graph) return call->error;
    bool stacks = body.graph->outputs.count > 1 + body.state_count;
    if (stacks && call_has(call, 0) && !call_know(call, 0)) return value_failed();
    bool is_counted = call_has(call, 0) && is_concrete(call->inputs[0]) &&
                      (!call_has(call, 1) || is_known_true(call->inputs[1])) &&
                      call_read_int(call, 0, 0) <= ONNX_MAX_ELEMENTS;
    tn_value traced = is_counted ? try_tracing(&body, trace_counted_loop) : (tn_value){0};
    if (!traced.bits && !stacks) traced = try_tracing(&body, trace_conditional_loop);
    return traced.bits ? traced : step_through_loop(&body);
}

/* Moves each sequence's axis to the front, or from there, and turns those that go backward. */
static tn_value arrange(Call *call, tn_value sequences, bool are_inputs) {
    tn_ints axes = call_integers(call, are_inputs ? "scan_input_axes" : "scan_output_axes");
    tn_ints directions = call_integers(call, are_inputs ? "scan_input_directions" : "scan_output_directions");
    for (int i = 0; i < tn_length(sequences); i++) {
        tn_value x = tn_at(sequences, i);
        int axis = call_resolve_axis(call, i < axes.count ? axes.at[i] : 0, shape_of(x)->rank);
        if (are_inputs) x = tn_move_axis(x, axis, 0);
        if (i < directions.count && directions.at[i]) x = tn_flip(x, TN_AXES(0));
        sequences = tn_set_at(sequences, i, are_inputs ? x : tn_move_axis(x, 0, axis));
    }
    return sequences;
}

static tn_value scan_inputs(const Body *body) {
    tn_value all = call_input_list(body->call, 0);
    return TN_LIST(members(all, 0, body->state_count), arrange(body->call, members(all, body->state_count, -1), true));
}

static tn_value scan_step(tn_value args, void *data) {
    const Body *body = data;
    tn_value outputs = evaluate(body, joined(tn_at(args, 0), tn_at(args, 1)));
    return TN_LIST(members(outputs, 0, body->state_count), members(outputs, body->state_count, -1));
}

static tn_value trace_scan(const Body *body) {
    tn_value inputs = scan_inputs(body);
    return tn_scan(tn_fn(scan_step, (void *)body), tn_at(inputs, 0), tn_at(inputs, 1));
}

static tn_value step_through_scan(const Body *body) {
    tn_value given = settle(body->call, scan_inputs(body)), state = tn_at(given, 0), sequences = tn_at(given, 1);
    tn_value steps = TN_LIST();
    for (int64_t i = 0, count = tn_dim(tn_at(sequences, 0), 0); i < count; i++) {
        tn_scope scope = tn_open();
        tn_value inputs = count_step(body->call->frame->run) ? state : value_failed();
        tn_value number = call_result(body->call, TN_I64, TN_DIMS(), &i);
        for (int k = 0; k < tn_length(sequences); k++)
            inputs = tn_append(inputs, tn_take(tn_at(sequences, k), number, 0));
        tn_value outputs = take_step(body, inputs, 0, &state, &steps);
        if (!value_peek(outputs)) return tn_close_with(scope, outputs);
        tn_close(scope);
    }
    return TN_LIST(state, stack_outputs(body, steps, body->state_count));
}

RULE(Scan) {
    if (call->opset < 9) return fail_value(TN_ERROR_UNSUPPORTED, "Tenon has Scan from opset 9 on");
    Body body = {call, call_graph(call, "body"), call->count - (int)call_count(call, "num_scan_inputs", 1, 0)};
    if (body.state_count < 0) call_refuse(call, "it has too few inputs");
    if (call->error.bits) return call->error;
    tn_value scanned = try_tracing(&body, trace_scan);
    if (!scanned.bits) scanned = step_through_scan(&body);
    return joined(tn_at(scanned, 0), arrange(call, tn_at(scanned, 1), false));
}

RULE(SequenceMap) {
    Body body = {call, call_graph(call, "body")};
    if (!body.graph) return call->error;
    tn_value given = settle(call, call_input_list(call, 0)), outputs = TN_LIST();
    if (value_peek(given) && tn_kind_of(tn_at(given, 0)) != TN_KIND_LIST)
        return call_refuse(call, "input 0 is no sequence");
    for (int k = 0; k < body.graph->outputs.count; k++) outputs = tn_append(outputs, TN_LIST());
    for (int i = 0; i < tn_length(tn_at(given, 0)) && value_peek(outputs); i++) {
        tn_value inputs = given;
        for (int k = 0; k < call->count; k++)
            if (tn_kind_of(tn_at(given, k)) == TN_KIND_LIST) inputs = tn_set_at(inputs, k, tn_at(tn_at(given, k), i));
        tn_value step = settle(call, evaluate(&body, inputs));
        if (!value_peek(step)) return step;
        for (int k = 0; k < tn_length(step); k++)
            outputs = tn_set_at(outputs, k, tn_append(tn_at(outputs, k), tn_at(step, k)));
    }
    return value_object(given) ? outputs : given;
}

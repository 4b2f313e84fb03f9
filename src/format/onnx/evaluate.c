/* Evaluating nodes, subgraphs and the model's functions. */
#include <inttypes.h>

#include "format/onnx/call.h"

enum { MAX_EVALUATED_NODES = 1000000 };

bool onnx_frame_open(Frame *frame, Run *run, const OnnxFunction *function, const Call *caller) {
    *frame = (Frame){run, function, NEW_ARRAY(Object *, function->slots.count), caller, run->innermost};
    if (frame->values) run->innermost = frame;
    return frame->values != NULL;
}

static void clear(Frame *frame, int slot) {
    release(frame->values[slot]);
    frame->values[slot] = NULL;
}

void onnx_frame_close(Frame *frame) {
    for (int slot = 0; slot < frame->function->slots.count; slot++) clear(frame, slot);
    memory_free(frame->values);
    frame->run->innermost = frame->outer;
}

static bool check_size(const Object *object) {
    if (!is_array(object)) return true;
    const Shape *shape = &((const Array *)object)->shape;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= max_of(shape->dims[axis], 1);
    return count <= ONNX_MAX_ELEMENTS ||
           fail(TN_ERROR_UNSUPPORTED, "%s is past the %" PRId64 " elements that a model's tensor can have",
                SHAPE_TEXT(shape), ONNX_MAX_ELEMENTS);
}

bool onnx_frame_set(Frame *frame, int slot, tn_value value) {
    Object *object = value_object(value);
    if (!object || !check_size(object)) return false;
    if (slot == NO_SLOT) return true;
    retain(object);
    clear(frame, slot);
    frame->values[slot] = object;
    return true;
}

tn_value onnx_frame_get(const Frame *frame, int slot) {
    const void *object = slot == NO_SLOT ? NULL : frame->values[slot];
    if (!object && slot != NO_SLOT) object = frame->function->slots.at[slot].initializer;
    if (object && !check_size(object)) return value_failed();
    return object ? value_share(object) : (tn_value){0};
}

tn_value onnx_known(Run *run, tn_value value) {
    const Array *array = value_array("the input", value);
    if (!array) return value_failed();
    if (array->object.kind == OBJECT_TENSOR || run->mode == RUN_INLINE) {
        Tensor *tensor = value_concrete("a size", value);
        if (!tensor && failure_last()->status == TN_ERROR_TRACE)
            failure_record(TN_ERROR_TRACE, "its sizes depend on the elements of a traced value, so the model cannot be "
                                           "one program; call it outside tn_jit, and it compiles itself in pieces");
        return value_take(tensor);
    }
    run->needs_cut = true;
    return fail_value(TN_ERROR_TRACE, "its sizes depend on the elements of a traced value");
}

static bool reads_traced_value(const Frame *frame, const OnnxNode *node) {
    for (int i = 0; node->operation && i < node->inputs.count; i++) {
        int slot = node->inputs.at[i];
        const Object *value = slot != NO_SLOT && operator_reads(node->operation, i) ? frame->values[slot] : NULL;
        if (value && value->kind == OBJECT_TRACER) return true;
    }
    return false;
}

static bool enter(Run *run) {
    if (run->depth == ONNX_MAX_NESTING)
        return fail(TN_ERROR_UNSUPPORTED, "subgraphs and functions can nest at most %d deep", ONNX_MAX_NESTING);
    run->depth++;
    return true;
}

/* An output that has no value, because a function passes on an input that was left out, is none. */
static tn_value evaluate_body(Frame *frame, const OnnxGraph *graph) {
    if (!enter(frame->run)) return value_failed();
    bool is_done = onnx_evaluate_nodes(frame, graph, &(int){0});
    frame->run->depth--;
    if (!is_done) return frame->run->needs_cut ? fail_value(TN_ERROR_TRACE, "it needs a cut") : value_failed();
    Values outputs = {graph->outputs.count, SCOPE_ARRAY(tn_value, graph->outputs.count)};
    for (int i = 0; outputs.at && i < outputs.count; i++) {
        outputs.at[i] = onnx_frame_get(frame, graph->outputs.at[i]);
        if (!outputs.at[i].bits) outputs.at[i] = tn_none();
    }
    return values_list(outputs);
}

tn_value onnx_evaluate_graph(Frame *frame, const OnnxGraph *graph, tn_value inputs) {
    if (!value_object(inputs)) return inputs;
    if (tn_length(inputs) != graph->inputs.count)
        return fail_value(TN_ERROR_FORMAT, "its subgraph has %d inputs, but must have %d", graph->inputs.count,
                          tn_length(inputs));
    bool is_bound = true;
    for (int i = 0; is_bound && i < graph->inputs.count; i++)
        is_bound = onnx_frame_set(frame, graph->inputs.at[i], tn_at(inputs, i));
    tn_value outputs = is_bound ? evaluate_body(frame, graph) : value_failed();
    for (int slot = graph->first_slot; slot < graph->end_slot; slot++) clear(frame, slot);
    return outputs;
}

static tn_value call_function(const Call *call) {
    const OnnxGraph *body = &call->node->callee->body;
    if (call->count > body->inputs.count)
        return fail_value(TN_ERROR_FORMAT, "it has %d inputs, but the function takes %d", call->count,
                          body->inputs.count);
    Frame frame;
    if (!onnx_frame_open(&frame, call->frame->run, call->node->callee, call)) return value_failed();
    bool is_bound = true;
    for (int i = 0; is_bound && i < call->count; i++)
        is_bound = !call_has(call, i) || onnx_frame_set(&frame, body->inputs.at[i], call->inputs[i]);
    tn_value outputs = is_bound ? evaluate_body(&frame, body) : value_failed();
    onnx_frame_close(&frame);
    return outputs;
}

static bool prepare_input(Call *call, int i) {
    const Operator *operation = call->node->operation;
    tn_value *input = &call->inputs[i];
    if (!input->bits) return i >= operation->required_inputs || fail_format("it lacks input %d", i);
    if (operator_reads(operation, i)) *input = onnx_known(call->frame->run, *input);
    else if (operation->flags & WIDE && tn_kind_of(*input) == TN_KIND_TENSOR) *input = onnx_widen(*input);
    return operation->flags & CONTAINERS ? value_object(*input) != NULL : value_array("an input", *input) != NULL;
}

static tn_value narrow(const tn_value *output, void *dtype) {
    return dtype_is(shape_of(*output)->dtype, CLASS_FLOAT) ? op_convert(*output, *(tn_dtype *)dtype) : *output;
}

static tn_value apply_rule(Call *call) {
    const Operator *operation = call->node->operation;
    tn_dtype dtype = operation->flags & WIDE ? tn_dtype_of(call->inputs[0]) : TN_NO_DTYPE;
    for (int i = 0; i < call->count; i++)
        if (!prepare_input(call, i)) return value_failed();
    tn_value outputs = operation->rule(call);
    if (call->error.bits) {
        tn_check(call->error);
        tn_release(call->error);
        return value_failed();
    }
    return dtype ? tn_map_leaves(1, &outputs, narrow, &dtype) : outputs;
}

static bool store_outputs(Frame *frame, const OnnxNode *node, tn_value outputs) {
    if (!value_object(outputs)) return false;
    bool is_list = node->callee || node->operation->flags & MANY;
    int count = is_list ? tn_length(outputs) : 1;
    for (int i = 0; i < node->outputs.count; i++) {
        int slot = node->outputs.at[i];
        if (slot == NO_SLOT) continue;
        if (i >= count) return fail_format("it names %d outputs, but gives %d", node->outputs.count, count);
        if (!onnx_frame_set(frame, slot, is_list ? tn_at(outputs, i) : outputs)) return false;
    }
    return true;
}

static bool evaluate_node(Frame *frame, const OnnxNode *node) {
    Run *run = frame->run;
    if (++run->evaluated > MAX_EVALUATED_NODES)
        return fail(TN_ERROR_UNSUPPORTED, "with its functions and loops expanded, a model can have at most %d nodes",
                    MAX_EVALUATED_NODES);
    if (!node->operation && !node->callee) return onnx_refuse_missing(run->model);
    if (run->mode != RUN_INLINE && reads_traced_value(frame, node)) {
        run->needs_cut = !onnx_can_cut(run);
        if (run->needs_cut || !onnx_cut(run)) return false;
    }
    Call call = {frame, node, frame->function->opset, node->inputs.count, SCOPE_ARRAY(tn_value, node->inputs.count)};
    if (!call.inputs) return false;
    call_fetch_inputs(&call);
    return store_outputs(frame, node, node->callee ? call_function(&call) : apply_rule(&call));
}

bool onnx_evaluate_nodes(Frame *frame, const OnnxGraph *graph, int *next) {
    for (; *next < graph->node_count; ++*next) {
        const OnnxNode *node = &graph->nodes[*next];
        tn_scope scope = tn_open();
        bool is_done = evaluate_node(frame, node);
        tn_close(scope);
        if (!is_done) {
            const Onnx__Node *message = node->message;
            const char *name = *message->name || !message->n_outputs ? message->name : message->outputs[0];
            if (!frame->run->needs_cut) failure_prefix("%.50s node \"%.100s\"", message->type, name);
            return false;
        }
        for (int slot = node->first_spent; slot != NO_SLOT; slot = frame->function->slots.at[slot].next_spent)
            clear(frame, slot);
    }
    return true;
}

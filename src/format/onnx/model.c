/* Two walks over the messages: the first finds each node's operator, and the second gives out slots and reads the
 * tensors. So a model that cannot run is refused with all that it lacks, and before its weights are read. */
#include "format/onnx/model.h"

#include <inttypes.h>
#include <string.h>

#include "format/onnx/tensors.h"

typedef struct {
    OnnxModel *model;
    TensorReader tensors;
    NameIndex function_numbers;
    bool *is_counted; /* for each function */
    OnnxFunction *function;
    int depth;
    int node_numbers[ONNX_MAX_NESTING + 1]; /* of the node being read, at each depth */
} Reader;

static bool is_standard(const char *domain) { return !*domain || strcmp(domain, "ai.onnx") == 0; }

static const char *join(Arena *arena, const char *domain, const char *name, const char *overload) {
    if (is_standard(domain) && !*overload) return name;
    Text text = {0};
    text_printf(&text, "%s%s%s%s%s", is_standard(domain) ? "" : domain, is_standard(domain) ? "" : ".", name,
                *overload ? ":" : "", overload);
    const char *joined = text_ok(&text) ? arena_copy_text(arena, text.bytes) : NULL;
    text_free(&text);
    return joined;
}

static const char *full_name(Reader *reader, const Onnx__Node *node) {
    return join(&reader->model->arena, node->domain, node->type, node->overload);
}

static bool enter(Reader *reader) {
    return ++reader->depth <= ONNX_MAX_NESTING ||
           fail(TN_ERROR_UNSUPPORTED, "subgraphs and functions can nest at most %d deep", ONNX_MAX_NESTING);
}

static bool count_operators(Reader *reader, size_t count, Onnx__Node *const *nodes) {
    if (!enter(reader)) return false;
    for (size_t i = 0; i < count; i++) {
        const char *name = full_name(reader, nodes[i]);
        if (!name) return false;
        int callee = name_index_get(&reader->function_numbers, name);
        NameIndex *counts = callee >= 0 || onnx_operator(name) ? &reader->model->operators : &reader->model->missing;
        if (!name_index_set(counts, name, (int)max_of(name_index_get(counts, name), 0) + 1)) return false;
        if (callee >= 0 && !reader->is_counted[callee]) {
            const Onnx__Function *function = reader->model->message->functions[callee];
            reader->is_counted[callee] = true;
            if (!count_operators(reader, function->n_nodes, function->nodes)) return false;
        }
        for (size_t a = 0; a < nodes[i]->n_attributes; a++) {
            const Onnx__Graph *graph = nodes[i]->attributes[a]->graph;
            if (graph && !count_operators(reader, graph->n_nodes, graph->nodes)) return false;
        }
    }
    reader->depth--;
    return true;
}

bool onnx_refuse_missing(const OnnxModel *model) {
    Text names = {0};
    for (int i = 0; i < model->missing.entries.count; i++)
        text_printf(&names, "%s%.100s", i ? ", " : "", model->missing.entries.at[i].name);
    if (text_ok(&names))
        failure_record(TN_ERROR_UNSUPPORTED, "Tenon lacks %d of the model's operators: %s",
                       model->missing.entries.count, text_string(&names));
    text_free(&names);
    return false;
}

static Slot *slot_at(const Reader *reader, int slot) { return &reader->function->slots.at[slot]; }

static bool define(Reader *reader, const char *name, int *slot) {
    OnnxFunction *function = reader->function;
    int shadowed = name_index_get(&function->names, name);
    *slot = *name ? function->slots.count : NO_SLOT;
    if (!*name) return true;
    if (shadowed >= 0 && slot_at(reader, shadowed)->depth == reader->depth)
        return fail_format("\"%.200s\" is defined twice", name);
    Slot defined = {name, .depth = reader->depth, .last_use = reader->node_numbers[reader->depth],
                    .shadowed = shadowed};
    return PUSH(function->slots, defined) && name_index_set(&function->names, name, *slot);
}

/* A use in a subgraph counts as one by the node that holds it. */
static void keep_alive(Reader *reader, int slot) {
    slot_at(reader, slot)->last_use = reader->node_numbers[slot_at(reader, slot)->depth];
}

static bool use(Reader *reader, const char *name, int *slot) {
    *slot = name_index_get(&reader->function->names, name);
    if (*slot >= 0) keep_alive(reader, *slot);
    return *slot >= 0 || !*name || fail_format("\"%.200s\" is used, but nothing before defines it", name);
}

static bool make_slots(Reader *reader, Slots *slots, size_t count) {
    *slots = (Slots){(int)count, ARENA_ARRAY(&reader->model->arena, int, count)};
    return slots->at != NULL;
}

static bool name_slots(Reader *reader, Slots *slots, size_t count, char *const *names,
                       bool (*find)(Reader *reader, const char *name, int *slot)) {
    if (!make_slots(reader, slots, count)) return false;
    for (size_t i = 0; i < count; i++)
        if (!find(reader, names[i], &slots->at[i])) return false;
    return true;
}

static const Tensor *keep_tensor(Reader *reader, Tensor *tensor) {
    if (!tensor || PUSH(reader->model->tensors, tensor)) return tensor;
    release(tensor);
    return NULL;
}

static bool read_graph(Reader *reader, const Onnx__Graph *message, OnnxGraph *graph);
static bool read_function(Reader *reader, int number);

static bool read_attributes(Reader *reader, size_t count, Onnx__Attribute *const *messages, OnnxAttributes *all) {
    Arena *arena = &reader->model->arena;
    *all = (OnnxAttributes){(int)count, ARENA_ARRAY(arena, OnnxAttribute, count)};
    for (size_t i = 0; all->at && i < count; i++) {
        OnnxAttribute *attribute = &all->at[i];
        const Onnx__Attribute *message = attribute->message = messages[i];
        if (message->graph) {
            OnnxGraph *graph = ARENA_ARRAY(arena, OnnxGraph, 1);
            if (!(attribute->graph = graph) || !read_graph(reader, message->graph, graph)) return false;
        } else if (message->tensor || message->sparse_tensor) {
            Tensor *tensor = message->tensor ? onnx_read_tensor(&reader->tensors, message->tensor)
                                             : onnx_read_sparse_tensor(&reader->tensors, message->sparse_tensor);
            if (!(attribute->tensor = keep_tensor(reader, tensor))) return false;
        }
    }
    return all->at != NULL;
}

static void find_dequantisers(Reader *reader, OnnxNode *node) {
    const OnnxNode *makers[2];
    for (int i = 0; i < 2; i++) {
        makers[i] = slot_at(reader, node->inputs.at[i])->maker;
        if (!makers[i] || !makers[i]->operation || makers[i]->operation->rule != onnx_DequantizeLinear) return;
    }
    for (int i = 0; i < 2; i++) {
        node->dequantisers[i] = makers[i];
        for (int k = 0; k < makers[i]->inputs.count; k++)
            if (makers[i]->inputs.at[k] != NO_SLOT) keep_alive(reader, makers[i]->inputs.at[k]);
    }
}

static bool check_inputs(Reader *reader, OnnxNode *node) {
    const Operator *operation = node->operation;
    for (int i = 0; i < operation->required_inputs; i++)
        if (i >= node->inputs.count || node->inputs.at[i] == NO_SLOT) return fail_format("it lacks input %d", i);
    for (int i = 0; i < node->inputs.count; i++) {
        bool is_statistic = operation->flags & HAS_STATISTICS && i >= FIRST_STATISTIC;
        if (node->inputs.at[i] != NO_SLOT && (is_statistic || operator_reads(operation, i)))
            slot_at(reader, node->inputs.at[i])->is_setting = true;
    }
    if (operation->flags & TAKES_CODES) find_dequantisers(reader, node);
    return true;
}

static bool define_outputs(Reader *reader, OnnxNode *node) {
    if (!name_slots(reader, &node->outputs, node->message->n_outputs, node->message->outputs, define)) return false;
    for (int i = 0; i < node->outputs.count; i++)
        if (node->outputs.at[i] != NO_SLOT) slot_at(reader, node->outputs.at[i])->maker = node;
    return true;
}

static bool read_node(Reader *reader, const Onnx__Node *message, OnnxNode *node) {
    const char *name = full_name(reader, message);
    if (!name) return false;
    int callee = name_index_get(&reader->function_numbers, name);
    *node = (OnnxNode){message, callee < 0 ? onnx_operator(name) : NULL,
                       callee < 0 ? NULL : &reader->model->functions[callee], .first_spent = NO_SLOT};
    return (callee < 0 || read_function(reader, callee)) &&
           name_slots(reader, &node->inputs, message->n_inputs, message->inputs, use) &&
           (!node->operation || check_inputs(reader, node)) &&
           read_attributes(reader, message->n_attributes, message->attributes, &node->attributes) &&
           define_outputs(reader, node);
}

static bool open_graph(Reader *reader, OnnxGraph *graph) {
    if (!enter(reader)) return false;
    reader->node_numbers[reader->depth] = 0;
    graph->first_slot = reader->function->slots.count;
    return true;
}

static bool read_nodes(Reader *reader, size_t count, Onnx__Node *const *messages, OnnxGraph *graph) {
    graph->node_count = (int)count;
    if (!(graph->nodes = ARENA_ARRAY(&reader->model->arena, OnnxNode, count))) return false;
    for (int *i = &reader->node_numbers[reader->depth]; *i < graph->node_count; ++*i) {
        if (read_node(reader, messages[*i], &graph->nodes[*i])) continue;
        failure_prefix("%.50s node \"%.100s\"", messages[*i]->type, messages[*i]->name);
        return false;
    }
    return true;
}

/* Lists each slot under its last user, and takes a subgraph's names out of sight. */
static bool close_graph(Reader *reader, OnnxGraph *graph) {
    OnnxFunction *function = reader->function;
    graph->end_slot = function->slots.count;
    for (int i = graph->first_slot; i < graph->end_slot; i++) {
        Slot *slot = slot_at(reader, i);
        if (slot->depth != reader->depth) continue;
        if (slot->last_use < graph->node_count) {
            slot->next_spent = graph->nodes[slot->last_use].first_spent;
            graph->nodes[slot->last_use].first_spent = i;
        }
        if (graph != &function->body && !name_index_set(&function->names, slot->name, slot->shadowed)) return false;
    }
    reader->depth--;
    return true;
}

static bool define_initializer(Reader *reader, const char *name, Tensor *tensor) {
    int slot;
    if (!keep_tensor(reader, tensor) || !define(reader, name, &slot)) return false;
    if (slot != NO_SLOT) slot_at(reader, slot)->initializer = tensor;
    return true;
}

static bool define_input(Reader *reader, const Onnx__Value *input, Slots *inputs) {
    if (!*input->name) return fail_format("an input has no name");
    int slot = name_index_get(&reader->function->names, input->name);
    if (slot < 0 || slot_at(reader, slot)->depth != reader->depth || !slot_at(reader, slot)->initializer) {
        if (!define(reader, input->name, &slot)) return false;
        inputs->at[inputs->count++] = slot;
    }
    slot_at(reader, slot)->type = input->type;
    return true;
}

static bool read_graph(Reader *reader, const Onnx__Graph *message, OnnxGraph *graph) {
    bool is_read = open_graph(reader, graph) && make_slots(reader, &graph->inputs, message->n_inputs) &&
                   make_slots(reader, &graph->outputs, message->n_outputs);
    for (size_t i = 0; is_read && i < message->n_initializers; i++) {
        const Onnx__Tensor *tensor = message->initializers[i];
        is_read = define_initializer(reader, tensor->name, onnx_read_tensor(&reader->tensors, tensor));
    }
    for (size_t i = 0; is_read && i < message->n_sparse_initializers; i++) {
        const Onnx__SparseTensor *sparse = message->sparse_initializers[i];
        Tensor *tensor = onnx_read_sparse_tensor(&reader->tensors, sparse);
        is_read = tensor && define_initializer(reader, sparse->values->name, tensor);
    }
    graph->inputs.count = 0;
    for (size_t i = 0; is_read && i < message->n_inputs; i++)
        is_read = define_input(reader, message->inputs[i], &graph->inputs);
    is_read = is_read && read_nodes(reader, message->n_nodes, message->nodes, graph);
    for (size_t i = 0; is_read && i < message->n_outputs; i++)
        is_read = (*message->outputs[i]->name || fail_format("an output has no name")) &&
                  use(reader, message->outputs[i]->name, &graph->outputs.at[i]);
    return is_read && close_graph(reader, graph);
}

/* Leaves `*opset` alone if the standard operators are not imported. */
static bool read_opset(size_t count, Onnx__Opset *const *opsets, int *opset) {
    for (size_t i = 0; i < count; i++) {
        int64_t version = opsets[i]->version;
        if (!is_standard(opsets[i]->domain)) continue;
        if (version < ONNX_OLDEST_OPSET || version > ONNX_NEWEST_OPSET)
            return fail(TN_ERROR_UNSUPPORTED, "it has opset %" PRId64 ", and Tenon reads opsets %d to %d", version,
                        ONNX_OLDEST_OPSET, ONNX_NEWEST_OPSET);
        *opset = (int)version;
    }
    return true;
}

static bool read_function(Reader *reader, int number) {
    OnnxFunction *function = &reader->model->functions[number], *caller = reader->function;
    const Onnx__Function *message = reader->model->message->functions[number];
    if (function->state == FUNCTION_READ) return true;
    if (function->state == FUNCTION_BEING_READ) return fail_format("the function calls itself");
    *function = (OnnxFunction){.opset = reader->model->main.opset, .state = FUNCTION_BEING_READ};
    reader->function = function;
    OnnxGraph *body = &function->body;
    if (!read_opset(message->n_opsets, message->opsets, &function->opset) || !open_graph(reader, body) ||
        !read_attributes(reader, message->n_defaults, message->defaults, &function->defaults) ||
        !name_slots(reader, &body->inputs, message->n_inputs, message->inputs, define) ||
        !read_nodes(reader, message->n_nodes, message->nodes, body) ||
        !name_slots(reader, &body->outputs, message->n_outputs, message->outputs, use) || !close_graph(reader, body))
        return false;
    function->state = FUNCTION_READ;
    reader->function = caller;
    return true;
}

static bool index_functions(Reader *reader) {
    OnnxModel *model = reader->model;
    size_t count = model->message->n_functions;
    if (!(model->functions = ARENA_ARRAY(&model->arena, OnnxFunction, count)) ||
        !(reader->is_counted = ARENA_ARRAY(&model->arena, bool, count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Onnx__Function *function = model->message->functions[i];
        const char *name = join(&model->arena, function->domain, function->name, function->overload);
        if (!name || !name_index_set(&reader->function_numbers, name, (int)i)) return false;
    }
    return true;
}

static bool read_model(Reader *reader, bool allow_missing) {
    OnnxModel *model = reader->model;
    const Onnx__Model *message = model->message = onnx_unpack(reader->tensors.source, &model->arena);
    if (!message || !read_opset(message->n_opsets, message->opsets, &model->main.opset) || !index_functions(reader) ||
        !count_operators(reader, message->graph->n_nodes, message->graph->nodes))
        return false;
    /* The opsets come after the graph in a file. */
    if (!message->n_opsets) return fail_format("it names no opset, so it may be cut short");
    if (!model->main.opset) model->main.opset = ONNX_NEWEST_OPSET;
    if (model->missing.entries.count && !allow_missing) return onnx_refuse_missing(model);
    return read_graph(reader, message->graph, &model->main.body);
}

static void free_function(OnnxFunction *function) {
    memory_free(function->slots.at);
    name_index_free(&function->names);
}

static void destroy_model(Object *object) {
    OnnxModel *model = (OnnxModel *)object;
    free_function(&model->main);
    for (size_t i = 0; model->functions && i < model->message->n_functions; i++) free_function(&model->functions[i]);
    for (int i = 0; i < model->tensors.count; i++) release(model->tensors.at[i]);
    memory_free(model->tensors.at);
    name_index_free(&model->operators);
    name_index_free(&model->missing);
    arena_free(&model->arena);
    memory_free(model);
}

OnnxModel *onnx_model_read(const OnnxSource *source, bool allow_missing) {
    OnnxModel *model = object_new(sizeof *model, OBJECT_OTHER, destroy_model);
    if (!model) return NULL;
    Reader reader = {model, {source}, .function = &model->main};
    bool is_read = read_model(&reader, allow_missing);
    onnx_reader_free(&reader.tensors);
    name_index_free(&reader.function_numbers);
    if (is_read) return model;
    release(model);
    return NULL;
}

/* Runs a region on rows: an elementwise one through the vector loops, any other through the graph interpreter. */
#include "interpret/row_function.h"

#include <string.h>

#include "interpret/elementwise.h"
#include "interpret/strided.h"
#include "ir/region.h"

enum { LONGEST_BLOCK = 1024 };

static int var_bytes(const Var *var) { return dtypes[var->shape.dtype].bytes; }

static bool is_argument(const RowFunction *function, const Var *var) {
    return !var->node && var->index >= function->constant_count;
}

static bool give_block(RowFunction *function, const Var *var) {
    if (function->blocks[var->id]) return true;
    char *block = arena_alloc(&function->arena, (size_t)function->block_length, (size_t)var_bytes(var));
    const Tensor *constant =
        var->node || is_argument(function, var) ? var_literal(var) : function->constants[var->index];
    if (block && constant) fill_elements(block, constant->data, var_bytes(var), function->block_length);
    function->blocks[var->id] = block;
    return block != NULL;
}

static bool plan_blocks(RowFunction *function) {
    function->blocks = ARENA_ARRAY(&function->arena, char *, function->region->var_count);
    if (!function->blocks) return false;
    for (int i = 0; i < function->output_count; i++)
        if (!give_block(function, function->outputs[i])) return false;
    for (int i = function->region->nodes.count - 1; i >= 0; i--) {
        const Node *node = function->region->nodes.at[i];
        for (int o = 0; function->blocks[node->results->id] && o < node->operand_count; o++)
            if (!is_argument(function, node->operands[o]) && !give_block(function, node->operands[o])) return false;
    }
    return true;
}

bool row_function_open(RowFunction *function, const Graph *region, RowOptions options) {
    *function = (RowFunction){.region = region,
                              .constant_count = options.constant_count,
                              .constants = options.constants,
                              .output_count = options.output ? 1 : region->results.count,
                              .outputs = (const Var *const *)region->results.at,
                              .block_length = max_of(1, min_of(options.longest_row, LONGEST_BLOCK))};
    if (options.output) function->outputs = arena_copy(&function->arena, &options.output, 1, sizeof(Var *));
    function->arguments = ARENA_ARRAY(&function->arena, const char *, region->parameters.count);
    function->results = ARENA_ARRAY(&function->arena, char *, function->output_count);
    if (!function->outputs || !function->arguments || !function->results) return false;
    if (region_is_elementwise(region)) return plan_blocks(function);
    function->scalars = ARENA_ARRAY(&function->arena, Tensor *, function->output_count);
    return function->scalars && frame_open(&function->frame, region, false);
}

void row_function_close(RowFunction *function) {
    frame_close(&function->frame);
    arena_free(&function->arena);
}

static const char *block_of(const RowFunction *function, const Var *var, int64_t first) {
    if (!is_argument(function, var)) return function->blocks[var->id];
    return function->arguments[var->index - function->constant_count] + first * var_bytes(var);
}

static void run_node(const RowFunction *function, const Node *node, char *target, int64_t first, int64_t count) {
    ElementwiseOperand operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++)
        operands[i] =
            (ElementwiseOperand){block_of(function, node->operands[i], first), node->operands[i]->shape.dtype};
    if (node->op.prim != PRIM_BITCAST)
        interpret_elementwise(&node->op, operands, node->results->shape.dtype, target, count);
    else memmove(target, block_of(function, node->operands[0], first), count * var_bytes(node->results));
}

static void run_block(const RowFunction *function, int64_t first, int64_t count) {
    for (int i = 0; i < function->region->nodes.count; i++) {
        const Node *node = function->region->nodes.at[i];
        char *target = function->blocks[node->results->id];
        if (!target || node->op.literal) continue;
        bool is_final = function->output_count == 1 && function->outputs[0] == node->results;
        run_node(function, node, is_final ? function->results[0] + first * var_bytes(node->results) : target, first,
                 count);
        if (is_final) return;
    }
    /* An argument that is passed through is saved before any result can overwrite it. */
    for (int i = 0; i < function->output_count; i++) {
        const Var *output = function->outputs[i];
        if (is_argument(function, output))
            memcpy(function->blocks[output->id], block_of(function, output, first), count * var_bytes(output));
    }
    for (int i = 0; i < function->output_count; i++) {
        const Var *output = function->outputs[i];
        memcpy(function->results[i] + first * var_bytes(output), function->blocks[output->id],
               count * var_bytes(output));
    }
}

static bool run_on_scalars(RowFunction *function, int64_t index) {
    for (int i = 0; i < function->region->parameters.count; i++) {
        const Var *parameter = function->region->parameters.at[i];
        function->frame.values[i] = i < function->constant_count
                                        ? retain(function->constants[i])
                                        : tensor_copy_of(&parameter->shape, block_of(function, parameter, index));
        if (!function->frame.values[i]) return false;
    }
    if (!frame_run(&function->frame, function->scalars)) return false;
    for (int i = 0; i < function->output_count; i++) {
        int bytes = var_bytes(function->outputs[i]);
        memcpy(function->results[i] + index * bytes, function->scalars[i]->data, bytes);
    }
    release_tensors(function->output_count, function->scalars);
    return true;
}

bool row_function_run(RowFunction *function, int64_t count) {
    for (int64_t first = 0; function->blocks && first < count; first += function->block_length)
        run_block(function, first, min_of(function->block_length, count - first));
    for (int64_t index = 0; function->scalars && index < count; index++)
        if (!run_on_scalars(function, index)) return false;
    return true;
}

bool interpret_map(const Call *call) {
    int constants = (int)call->op->constant_count;
    int64_t count = shape_count(&call->results[0]->shape);
    RowFunction function;
    bool ran = row_function_open(&function, call->op->regions[0], (RowOptions){count, constants, call->operands});
    if (ran) {
        for (int i = constants; i < call->count; i++) function.arguments[i - constants] = call->operands[i]->data;
        function.results[0] = call->results[0]->data;
        ran = row_function_run(&function, count);
    }
    row_function_close(&function);
    return ran;
}

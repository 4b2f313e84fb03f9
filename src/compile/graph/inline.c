/* Leaves one flat graph whose only control flow is `while` and `case`. It decomposes what no kernel can hold: an
 * operation whose computation has loops or arrays of its own, or that has very many operands. */
#include <math.h>

#include "compile/graph/rewrite.h"
#include "compile/loop/build.h"
#include "decompose/decompose.h"
#include "ir/accumulation.h"
#include "ir/region.h"

/* A select-and-scatter's kernel spells out a window once for each way in which padding clips it, and accumulates in the
 * result's own type. It updates every member of a window, so from a few on it is better to find the one first. */
static bool can_spell_out_windows(const Op *op) {
    enum { MAX_SPELT_MEMBERS = 256 };
    const struct Window *window = &op->window;
    double elements = 1;
    for (int axis = 0; axis < window->dims.count; axis++) {
        int64_t size = window->dims.at[axis], stride = window->strides.at[axis];
        if (size > stride && reducer_widens(op->regions[1])) return false;
        double padding = (double)max_of(window->low.at[axis], 0) + (double)max_of(window->high.at[axis], 0);
        elements *= (double)size * (1 + ceil(padding / (double)stride));
    }
    return elements <= MAX_SPELT_MEMBERS && ints_product(window->dims) <= MAX_SELECT_WINDOW;
}

/* A sort by keys has no kernel of its own, and any other takes the positions as one more operand. */
static bool fits_a_kernel(const Node *node, const Op *op) {
    for (int i = 0; i < op->region_count; i++)
        if (!region_is_elementwise(op->regions[i])) return false;
    switch (op->prim) {
    case PRIM_MAP: return node->operand_count <= MAX_REDUCED_TOGETHER;
    case PRIM_SELECT_AND_SCATTER: return can_spell_out_windows(op);
    case PRIM_SORT:
        return node->results->shape.dims[op->axis] <= INT32_MAX &&
               (node->result_count < MAX_REDUCED_TOGETHER || region_sort_keys(op->regions[0], &(SortKeys){0}));
    default: return node->result_count <= MAX_REDUCED_TOGETHER;
    }
}

/* A loop would call a computation on elements that it then ignores, so one with effects stays with the interpreter. */
static bool needs_decomposing(const Node *node, const Op *op) {
    return op->region_count && decomposition_of(op->prim) && !op->hook && !op_has_effects(op) && node->result_count &&
           shape_count(&node->results->shape) && !fits_a_kernel(node, op);
}

static tn_value inline_scan(const Node *node, const tn_value *operands, const Pass *pass) {
    Op scan = node->op;
    Graph *step = rewrite_graph(scan.regions[0], pass);
    scan.regions = &step;
    return step ? scan_as_while(&scan, node->operand_count, operands) : value_failed();
}

static tn_value decompose_as(const Node *node, const tn_value *operands, void *op) {
    return decomposition_of(node->op.prim)(op, node->operand_count, operands);
}

static tn_value bind_or_decompose(const Node *node, const tn_value *operands, void *pass) {
    Op op = node->op;
    if (!rewrite_regions_of(&op, pass)) return value_failed();
    if (!needs_decomposing(node, &op)) return bind_op(&op, node->operand_count, operands);
    const Graph *parts = decomposed_graph(node, decompose_as, &op);
    tn_value results = parts ? bind_graph_with(parts, operands, inline_calls, pass) : value_failed();
    return prim_is(op.prim, MULTIPLE_RESULTS) ? results : tn_at(results, 0);
}

tn_value inline_calls(const Node *node, const tn_value *operands, void *pass) {
    const Op *op = &node->op;
    if (prim_is(op->prim, CALLS_REGION)) return bind_graph_with(op->regions[0], operands, inline_calls, pass);
    if (op->prim == PRIM_STOP_GRADIENT) return operands[0];
    if (op->prim == PRIM_CHECK_RANGE) return check_as_branch(op, 1, operands);
    if (op->prim == PRIM_SCAN) return inline_scan(node, operands, pass);
    const Tensor *index = op->prim == PRIM_CASE ? value_splat(operands[0]) : NULL;
    if (!index) return bind_or_decompose(node, operands, pass);
    int64_t branch = tensor_int(index, 0);
    if (branch < 0 || branch >= op->region_count) branch = op->region_count - 1;
    return bind_graph_with(op->regions[branch], operands + 1, inline_calls, pass);
}

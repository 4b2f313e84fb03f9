/* Leaves one flat graph whose only control flow is `while` and `case`. */
#include "compile/graph/expand.h"

static tn_value inline_scan(const Node *node, const tn_value *operands, const Pass *pass) {
    Op scan = node->op;
    Graph *step = rewrite_graph(scan.regions[0], pass);
    scan.regions = &step;
    return step ? op_scan_as_while(&scan, node->operand_count, operands) : value_failed();
}

static tn_value bind_or_expand(const Node *node, const tn_value *operands, void *pass) {
    Op op = node->op;
    if (!rewrite_regions_of(&op, pass)) return value_failed();
    if (!needs_expanding(node, &op)) return bind_op(&op, node->operand_count, operands);
    const Graph *loops = expand_to_loops(node, &op);
    tn_value results = loops ? bind_graph_with(loops, operands, inline_calls, pass) : value_failed();
    return prim_is(op.prim, MULTIPLE_RESULTS) ? results : tn_at(results, 0);
}

tn_value inline_calls(const Node *node, const tn_value *operands, void *pass) {
    const Op *op = &node->op;
    if (prim_is(op->prim, CALLS_REGION)) return bind_graph_with(op->regions[0], operands, inline_calls, pass);
    if (op->prim == PRIM_STOP_GRADIENT) return operands[0];
    if (op->prim == PRIM_SCAN) return inline_scan(node, operands, pass);
    const Tensor *index = op->prim == PRIM_CASE ? value_splat(operands[0]) : NULL;
    if (!index) return bind_or_expand(node, operands, pass);
    int64_t branch = tensor_int(index, 0);
    if (branch < 0 || branch >= op->region_count) branch = op->region_count - 1;
    return bind_graph_with(op->regions[branch], operands + 1, inline_calls, pass);
}

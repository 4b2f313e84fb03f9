#include "compile/graph/counter.h"

static bool is_integer(const Var *var, int64_t value) {
    return var_literal(var) && tensor_int(var_literal(var), 0) == value;
}

int loop_counter(const Op *loop, int64_t *limit) {
    const Graph *condition = loop->regions[0], *body = loop->regions[1];
    const Node *test = var_made_by(condition->results.at[0], PRIM_LT);
    if (!test || condition->has_effects || test->operands[0]->node || !var_literal(test->operands[1])) return -1;
    int counter = test->operands[0]->index;
    if (counter < loop->constant_count || !dtype_is(test->operands[0]->shape.dtype, CLASS_INTEGER)) return -1;
    const Node *step = var_made_by(body->results.at[counter - loop->constant_count], PRIM_ADD);
    *limit = tensor_int(var_literal(test->operands[1]), 0);
    bool counts = step && step->operands[0] == body->parameters.at[counter] && is_integer(step->operands[1], 1);
    return counts && *limit < INT64_MAX ? counter : -1;
}

/* Whether the index takes each value below `turns` once: it is the counter, or the counter taken from `turns` - 1. */
static bool visits_each_step(const Var *index, const Var *counter, int64_t turns) {
    const Node *outer = var_made_by(index, PRIM_SUB);
    if (outer && is_integer(outer->operands[1], 1)) {
        outer = var_made_by(outer->operands[0], PRIM_SUB);
        turns++;
    }
    return index == counter || (outer && outer->operands[1] == counter && is_integer(outer->operands[0], turns - 1));
}

bool loop_overwrites(const Node *loop, int operand) {
    int64_t turns;
    int counter = loop_counter(&loop->op, &turns);
    const Graph *body = loop->op.regions[1];
    const Var *before = body->parameters.at[operand], *after = body->results.at[operand - loop->op.constant_count];
    const Node *update = var_made_by(after, PRIM_DYNAMIC_UPDATE_SLICE);
    if (counter < 0 || !is_integer(loop->operands[counter], 0) || !update || update->operands[0] != before ||
        before->uses > 1 || after->uses > 1 || loop->op.regions[0]->parameters.at[operand]->uses ||
        !before->shape.rank || before->shape.dims[0] != turns)
        return false;
    const Shape *step = &update->operands[1]->shape;
    return step->dims[0] == 1 && shape_count(step) * turns == shape_count(&before->shape) &&
           visits_each_step(update->operands[2], body->parameters.at[counter], turns);
}

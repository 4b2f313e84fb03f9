#include "compile/graph/counter.h"

bool loop_count(Counting *counting, const Op *loop, const Tensor *const *literals, Arena *arena) {
    const Graph *condition = loop->regions[0], *body = loop->regions[1];
    int count = body->parameters.count;
    Affine *initial = ARENA_ARRAY(arena, Affine, 2 * (int64_t)count + max_of(condition->var_count, body->var_count));
    if (!initial) return false;
    for (int i = 0; i < count; i++)
        if (literals[i] && !body->parameters.at[i]->shape.rank && dtype_is(literals[i]->shape.dtype, CLASS_BITS))
            initial[i] = affine_constant(tensor_int(literals[i], 0), &body->parameters.at[i]->shape);
    *counting = (Counting){condition, body, (int)loop->constant_count, initial + count, initial + 2 * count};
    if (!counting_find_length(counting, initial)) counting->length = -1;
    return true;
}

const bool *loop_overwrites(const Node *loop, Arena *arena) {
    const Tensor **literals = ARENA_ARRAY(arena, const Tensor *, loop->operand_count);
    bool *overwrites = literals ? ARENA_ARRAY(arena, bool, loop->result_count) : NULL;
    for (int i = 0; overwrites && i < loop->operand_count; i++) literals[i] = var_literal(loop->operands[i]);
    Counting counting;
    if (!overwrites || !loop_count(&counting, &loop->op, literals, arena)) return NULL;
    if (counting.length < 0) return overwrites;
    counting_analyse_body(&counting);
    for (int i = counting.constants; i < loop->operand_count; i++)
        overwrites[i - counting.constants] =
            counting_sole_write(&counting, i) && !counting.condition->parameters.at[i]->uses;
    return overwrites;
}

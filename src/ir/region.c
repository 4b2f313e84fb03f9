/* Recognises elementwise regions, and comparators that compare keys. */
#include "ir/region.h"

bool region_is_elementwise(const Graph *region) {
    for (int i = 0; i < region->parameters.count; i++)
        if (region->parameters.at[i]->shape.rank) return false;
    for (int i = 0; i < region->nodes.count; i++) {
        const Node *node = region->nodes.at[i];
        Prim prim = node->op.prim;
        if (!prim_is(prim, PER_ELEMENT) && prim != PRIM_CONSTANT && prim != PRIM_BITCAST) return false;
        if (node->results->shape.rank) return false;
    }
    return true;
}

enum { MOST_COMPARATOR_VARS = 256, NO_PARAMETER = -1, SEVERAL_PARAMETERS = -2 };

typedef struct {
    int parameter; /* the one that the value depends on */
    int formula;   /* shared by values that are computed alike, when no difference is made between a and b */
} Trait;

static bool same_formula(const Node *a, const Node *b, const Trait *traits) {
    if (a->op.prim != b->op.prim) return false;
    for (int i = 0; i < a->operand_count; i++)
        if (traits[a->operands[i]->id].formula != traits[b->operands[i]->id].formula) return false;
    return op_equal(&a->op, &b->op);
}

static Trait trait_of(const Graph *comparator, const Node *node, const Trait *traits) {
    Trait trait = {NO_PARAMETER};
    for (int i = 0; i < node->operand_count; i++) {
        int parameter = traits[node->operands[i]->id].parameter;
        if (parameter == NO_PARAMETER || parameter == trait.parameter) continue;
        trait.parameter = trait.parameter == NO_PARAMETER ? parameter : SEVERAL_PARAMETERS;
    }
    int first = 0;
    while (!same_formula(comparator->nodes.at[first], node, traits)) first++;
    trait.formula = comparator->nodes.at[first]->results->id;
    return trait;
}

bool region_sort_key(const Graph *comparator, SortKey *key) {
    const Node *last = comparator->results.at[0]->node;
    if (!last || (last->op.prim != PRIM_LT && last->op.prim != PRIM_GT) ||
        dtype_is(last->operands[0]->shape.dtype, CLASS_COMPLEX) || comparator->var_count > MOST_COMPARATOR_VARS ||
        !region_is_elementwise(comparator))
        return false;
    Trait traits[MOST_COMPARATOR_VARS] = {0};
    for (int i = 0; i < comparator->parameters.count; i++) traits[i] = (Trait){i, i / 2};
    for (int i = 0; i < comparator->nodes.count; i++)
        traits[comparator->nodes.at[i]->results->id] = trait_of(comparator, comparator->nodes.at[i], traits);
    Trait left = traits[last->operands[0]->id], right = traits[last->operands[1]->id];
    if (left.formula != right.formula || left.parameter < 0 || right.parameter != (left.parameter ^ 1)) return false;
    bool swapped = left.parameter % 2;
    *key = (SortKey){left.parameter / 2, (last->op.prim == PRIM_GT) != swapped, last->operands[swapped]};
    return true;
}

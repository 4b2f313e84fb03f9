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

enum { MOST_COMPARATOR_VARS = 1024, LEFT = 1, RIGHT = 2 };

typedef struct {
    int sides;   /* that the value depends on */
    int formula; /* shared by values that are computed alike, when no difference is made between a and b */
} Trait;

static bool same_formula(const Node *a, const Node *b, const Trait *traits) {
    if (a->op.prim != b->op.prim) return false;
    for (int i = 0; i < a->operand_count; i++)
        if (traits[a->operands[i]->id].formula != traits[b->operands[i]->id].formula) return false;
    return op_equal(&a->op, &b->op);
}

static Trait trait_of(const Graph *comparator, const Node *node, const Trait *traits) {
    Trait trait = {0};
    for (int i = 0; i < node->operand_count; i++) trait.sides |= traits[node->operands[i]->id].sides;
    int first = 0;
    while (!same_formula(comparator->nodes.at[first], node, traits)) first++;
    trait.formula = comparator->nodes.at[first]->results->id;
    return trait;
}

/* If `var` is that primitive of one formula on each side, the left side's value. */
static const Var *compared_value(const Var *var, Prim prim, const Trait *traits) {
    const Node *node = var_made_by(var, prim);
    if (!node || dtype_is(node->operands[0]->shape.dtype, CLASS_COMPLEX)) return NULL;
    Trait first = traits[node->operands[0]->id], second = traits[node->operands[1]->id];
    bool mirrors =
        first.formula == second.formula && first.sides + second.sides == LEFT + RIGHT && first.sides && second.sides;
    return mirrors ? node->operands[first.sides == RIGHT] : NULL;
}

static bool read_key(const Var *order, const Trait *traits, SortKey *key) {
    bool is_greater = var_made_by(order, PRIM_GT) != NULL;
    key->value = compared_value(order, is_greater ? PRIM_GT : PRIM_LT, traits);
    if (key->value) key->descending = is_greater != (key->value != order->node->operands[0]);
    return key->value != NULL;
}

static bool is_test_of(const SortKey *key, const Var *test, Prim prim, const Trait *traits) {
    const Var *value = compared_value(test, prim, traits);
    return value && traits[value->id].formula == traits[key->value->id].formula;
}

/* If `order` compares a key unless that is tied, the order that decides then. It is spelt as a select, or as
 * `less or (equal and rest)`. */
static const Var *read_leading_key(const Var *order, const Trait *traits, SortKey *key) {
    const Node *select = var_made_by(order, PRIM_SELECT), *either = var_made_by(order, PRIM_OR);
    for (int i = 0; select && i < 2; i++)
        if (read_key(select->operands[1 + i], traits, key) &&
            is_test_of(key, select->operands[0], i ? PRIM_EQ : PRIM_NE, traits))
            return select->operands[2 - i];
    for (int i = 0; either && i < 2; i++) {
        const Node *both = var_made_by(either->operands[!i], PRIM_AND);
        for (int j = 0; both && j < 2; j++)
            if (read_key(either->operands[i], traits, key) && is_test_of(key, both->operands[j], PRIM_EQ, traits))
                return both->operands[!j];
    }
    return NULL;
}

bool region_sort_keys(const Graph *comparator, SortKeys *keys) {
    if (comparator->var_count > MOST_COMPARATOR_VARS || !region_is_elementwise(comparator)) return false;
    Trait traits[MOST_COMPARATOR_VARS] = {0};
    for (int i = 0; i < comparator->parameters.count; i++) traits[i] = (Trait){i % 2 ? RIGHT : LEFT, i / 2};
    for (int i = 0; i < comparator->nodes.count; i++)
        traits[comparator->nodes.at[i]->results->id] = trait_of(comparator, comparator->nodes.at[i], traits);
    keys->count = 0;
    for (const Var *order = comparator->results.at[0]; order && keys->count < MAX_SORT_KEYS;) {
        SortKey *key = &keys->at[keys->count++];
        if (read_key(order, traits, key)) return true;
        order = read_leading_key(order, traits, key);
    }
    return false;
}

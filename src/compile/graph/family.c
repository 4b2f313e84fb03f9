#include "compile/graph/family.h"

#include <string.h>

#include "compile/graph/rewrite.h"

enum { MIN_LENGTH = 512, MIN_MEMBER_BYTES = 8 << 20, MIN_GROWTH = 4 };

static int long_axis_count(const Shape *shape, tn_ints axes) {
    int count = 0;
    for (int i = 0; i < axes.count; i++) count += shape->dims[axes.at[i]] >= MIN_LENGTH;
    return count;
}

bool is_thin_product(const Node *node) {
    if (node->op.prim != PRIM_DOT || shape_bytes(&node->results->shape) < MIN_MEMBER_BYTES) return false;
    for (int side = 0; side < 2; side++) {
        const Shape *operand = &node->operands[side]->shape;
        Axes own = dot_free_axes(node, side);
        if (!long_axis_count(operand, axes_ints(&own)) ||
            shape_count(operand) > shape_count(&node->results->shape) / MIN_GROWTH)
            return false;
    }
    return true;
}

static bool keeps_elements(const Node *node) {
    return prim_is(node->op.prim, PER_ELEMENT) || node->op.prim == PRIM_TRANSPOSE || node->op.prim == PRIM_RESHAPE;
}

typedef struct {
    const Graph *graph;
    int *links; /* by variable: another of its family, or itself for the root; -1 outside any */

    /* The family in hand */
    int root;
    int *axes;     /* by member: its axis of rows, plus 1 */
    bool *is_late; /* by variable: whether it comes from a thin product of the family other than the first */
    bool *follows; /* by variable: whether it comes from a member with no product between */
    Family family;
} Survey;

static int root_of(const Survey *survey, const Var *var) {
    int id = var->id;
    while (id >= 0 && survey->links[id] != id) id = survey->links[id];
    return id;
}

static void link_members(Survey *survey) {
    const Graph *graph = survey->graph;
    for (int id = 0; id < graph->var_count; id++) survey->links[id] = -1;
    for (int n = 0; n < graph->nodes.count; n++) {
        const Node *node = graph->nodes.at[n];
        if (is_thin_product(node)) survey->links[node->results->id] = node->results->id;
        for (int i = 0; keeps_elements(node) && i < node->operand_count; i++) {
            int root = root_of(survey, node->operands[i]), own = root_of(survey, node->results);
            if (root >= 0) survey->links[own < 0 ? node->results->id : own] = root;
        }
    }
}

static int member_among_operands(const Survey *survey, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        if (root_of(survey, node->operands[i]) == survey->root) return i;
    return -1;
}

/* The rows are along the last long axis that the first reduction keeps. They are followed back to the thin product. */
static bool find_rows(Survey *survey) {
    Node *const *reduce = survey->graph->nodes.at, *const *end = reduce + survey->graph->nodes.count;
    while (reduce < end && ((*reduce)->op.prim != PRIM_REDUCE || member_among_operands(survey, *reduce) != 0)) reduce++;
    if (reduce == end) return false;
    const Var *var = (*reduce)->operands[0];
    int axis = var->shape.rank - 1;
    while (axis >= 0 && (ints_contain((*reduce)->op.axes, axis) || var->shape.dims[axis] < MIN_LENGTH)) axis--;
    while (axis >= 0 && keeps_elements(var->node)) {
        int operand = member_among_operands(survey, var->node);
        axis = axis_in_operand(var->node, operand, axis);
        var = var->node->operands[operand];
    }
    if (axis < 0) return false;
    survey->axes[var->id] = axis + 1;
    survey->family.rows = var->shape.dims[axis];
    return true;
}

static bool can_add_up(const Node *node) {
    tn_dtype dtype = node->results->shape.dtype;
    const Tensor *start = node->op.prim == PRIM_REDUCE ? var_literal(node->operands[1]) : NULL;
    bool is_sum = start && graph_binary_prim(node->op.regions[0]) == PRIM_ADD && tensor_double(start, 0) == 0;
    return (dtype == TN_F32 || dtype == TN_F64) && (is_sum || node->op.prim == PRIM_DOT);
}

/* False if the node needs a member whole. */
static bool add_sum(Survey *survey, const Node *node, int operand, bool is_late) {
    Family *family = &survey->family;
    if (operand < 0 || node->result_count != 1 || (node->op.prim != PRIM_DOT && node->op.prim != PRIM_REDUCE))
        return false;
    FamilySum sum = {node, operand, survey->axes[node->operands[operand]->id] - 1};
    if (!sums_columns(&sum) && (!is_late || node->op.prim == PRIM_REDUCE)) return true;
    if (family->sum_count == MAX_FAMILY_SUMS || (sums_columns(&sum) && !can_add_up(node))) return false;
    family->sums[family->sum_count++] = sum;
    return true;
}

static bool survey_node(Survey *survey, const Node *node) {
    int operand = -1;
    bool is_late = false, follows = false, has_member = member_among_operands(survey, node) >= 0;
    for (int i = 0; i < node->operand_count; i++) {
        if (survey->axes[node->operands[i]->id]) operand = i;
        is_late |= survey->is_late[node->operands[i]->id];
        follows |= survey->follows[node->operands[i]->id];
    }
    if (has_member && !keeps_elements(node) && !add_sum(survey, node, operand, is_late)) return false;
    if (node->result_count != 1) return true;
    const Var *result = node->results;
    Prim prim = node->op.prim;
    bool is_member = root_of(survey, result) == survey->root;
    if (keeps_elements(node) && operand >= 0)
        survey->axes[result->id] = axis_in_result(node, operand, survey->axes[node->operands[operand]->id] - 1) + 1;
    survey->is_late[result->id] = prim == PRIM_DOT ? is_member && !survey->axes[result->id] : is_late;
    survey->follows[result->id] = is_member || (follows && prim != PRIM_DOT);
    bool is_like_mask = keeps_elements(node) && long_axis_count(&result->shape, ints_range(0, result->shape.rank)) > 1;
    survey->family.is_by_block[result->id] =
        survey->follows[result->id] || is_like_mask || prim == PRIM_BROADCAST || prim == PRIM_IOTA;
    return true;
}

static bool survey_family(Survey *survey) {
    const Graph *graph = survey->graph;
    memset(survey->axes, 0, (size_t)graph->var_count * sizeof(int));
    memset(survey->is_late, 0, (size_t)graph->var_count);
    memset(survey->follows, 0, (size_t)graph->var_count);
    bool suits = find_rows(survey), has_columns = false;
    for (int n = 0; suits && n < graph->nodes.count; n++) suits = survey_node(survey, graph->nodes.at[n]);
    for (int i = 0; i < graph->results.count; i++) suits &= root_of(survey, graph->results.at[i]) != survey->root;
    for (int i = 0; i < survey->family.sum_count; i++) has_columns |= sums_columns(&survey->family.sums[i]);
    return suits && has_columns;
}

bool find_families(const Graph *graph, Families *families, Arena *arena) {
    int count = graph->var_count;
    Survey survey = {graph, ARENA_ARRAY(arena, int, count), .axes = ARENA_ARRAY(arena, int, count),
                     .is_late = ARENA_ARRAY(arena, bool, count), .follows = ARENA_ARRAY(arena, bool, count)};
    if (!survey.links || !survey.axes || !survey.is_late || !survey.follows) return false;
    link_members(&survey);
    for (; survey.root < count; survey.root++) {
        if (survey.links[survey.root] != survey.root) continue;
        survey.family = (Family){.is_by_block = ARENA_ARRAY(arena, bool, count)};
        if (!survey.family.is_by_block || (survey_family(&survey) && !PUSH(*families, survey.family))) return false;
    }
    return true;
}

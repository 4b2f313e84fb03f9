/* One element of any operation that can be computed where it is used. */
#include <stdlib.h>

#include "compile/loop/builder.h"

/* Past this, what is being computed goes to a kernel of its own. */
enum { MAX_EXPRS = 4000 };
enum { MIN_SPLIT_TERMS = 8 };

void builder_request(Builder *builder, Request request) {
    if (builder->exprs->stopped) return;
    builder->request = request;
    builder->exprs->stopped = true;
}

void builder_fail(Builder *builder) { builder->exprs->stopped = builder->exprs->failed = true; }

Division builder_divide(Builder *builder, Expr *index, int64_t divisor) {
    Division division = index_split(builder->exprs, index, divisor);
    if (division.rest->high < divisor) return division;
    for (int i = 0; i < division.rest->term_count && builder->nest->loop_count < MAX_LOOPS; i++) {
        const Term *term = &division.rest->terms[i];
        int64_t extent = term->atom->high + 1, period = divisor / llabs(term->scale);
        if (term->atom->kind == EXPR_LOOP && divisor % term->scale == 0 && period < extent && extent % period == 0)
            builder_request(builder, (Request){REQUEST_FACTOR, (int)term->atom->number, period});
    }
    return index_finish_split(builder->exprs, division, divisor);
}

void unflatten(Builder *builder, const Shape *shape, Expr *index, Coordinates *coordinates) {
    int first = 0;
    while (first < shape->rank - 1 && shape->dims[first] == 1)
        coordinates->at[first++] = index_constant(builder->exprs, 0);
    for (int axis = shape->rank - 1; axis > first; axis--) {
        Division division = builder_divide(builder, index, shape->dims[axis]);
        coordinates->at[axis] = division.rest;
        index = division.quotient;
    }
    coordinates->at[first] = index;
}

Expr *flatten(Builder *builder, const Shape *shape, const Coordinates *coordinates) {
    int64_t strides[TN_MAX_RANK];
    shape_strides(shape, strides);
    Expr *index = index_constant(builder->exprs, 0);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1) index = index_add(builder->exprs, index, coordinates->at[axis], strides[axis]);
    return index;
}

bool is_within(Builder *builder, Expr *index, int64_t low, int64_t high, const Var *var) {
    if (index->low >= low && index->high < high) return true;
    if (index->high < low || index->low >= high || low >= high) return false;
    const Term *term = index->terms;
    if (index->term_count != 1 || term->atom->kind != EXPR_LOOP ||
        builder->nest->loops[term->atom->number].kind == AXIS_REDUCED) {
        builder_request(builder, (Request){REQUEST_STORE, .var = var});
        return false;
    }
    int64_t boundary = index->low < low ? low : high;
    int64_t at = term->scale > 0 ? divide_up(boundary - index->number, term->scale)
                                 : (index->number - boundary) / -term->scale + 1;
    builder_request(builder, (Request){REQUEST_CUT, (int)term->atom->number, at, var});
    return false;
}

Expr *scalar_of(Builder *builder, const Var *var) {
    return element_of(builder, var, index_constant(builder->exprs, 0));
}

static Expr *element_at(Builder *builder, const Var *var, const Coordinates *coordinates) {
    return element_of(builder, var, flatten(builder, &var->shape, coordinates));
}

void apply_region(Builder *builder, const Graph *region, Expr *const *arguments, Expr **results) {
    Expr **values = NEW_ARRAY(Expr *, region->var_count);
    if (!values) builder_fail(builder);
    for (int i = 0; values && i < region->parameters.count; i++) values[i] = arguments[i];
    for (int i = 0; values && i < region->nodes.count; i++) {
        const Node *node = region->nodes.at[i];
        tn_dtype dtype = node->results->shape.dtype;
        Expr *args[3];
        for (int o = 0; o < node->operand_count; o++) args[o] = values[node->operands[o]->id];
        values[node->results->id] = node->op.literal
                                        ? expr_constant(builder->exprs, dtype, node->op.literal->data)
                                        : expr_apply(builder->exprs, &node->op, dtype, node->operand_count, args);
    }
    for (int i = 0; i < region->results.count; i++)
        results[i] = values ? values[region->results.at[i]->id] : index_constant(builder->exprs, 0);
    memory_free(values);
}

void reduction_start(Builder *builder, const Node *node, Expr **accumulators) {
    for (int i = 0; i < node->result_count; i++)
        accumulators[i] = node->op.region_count ? scalar_of(builder, node->operands[node->result_count + i])
                                                : expr_integer(builder->exprs, node->op.dtype, 0);
}

void reduction_add(Builder *builder, const Node *node, Expr *a, Expr *b, Expr **accumulators) {
    Exprs *exprs = builder->exprs;
    if (node->op.region_count) {
        Expr *arguments[2 * MAX_REDUCED_TOGETHER] = {0};
        for (int i = 0; i < node->result_count; i++) {
            arguments[i] = accumulators[i];
            arguments[node->result_count + i] = element_of(builder, node->operands[i], a);
        }
        apply_region(builder, node->op.regions[0], arguments, accumulators);
        return;
    }
    Expr *left = element_of(builder, node->operands[0], a), *right = element_of(builder, node->operands[1], b);
    if (dtype_is(node->op.dtype, CLASS_FLOAT))
        *accumulators = expr_intern(
            exprs, &(Expr){.kind = EXPR_FMA, .dtype = node->op.dtype, .args = {left, right, *accumulators}});
    else *accumulators = expr_binary(exprs, PRIM_ADD, *accumulators, expr_binary(exprs, PRIM_MUL, left, right));
}

Expr *reduction_term(Builder *builder, const Node *node, Expr *a, Expr *b) {
    Expr *term = element_of(builder, node->operands[0], a);
    return node->op.region_count
               ? term
               : expr_binary(builder->exprs, PRIM_MUL, term, element_of(builder, node->operands[1], b));
}

/* A reduction of a few terms, spelt out. A longer sum runs as two chains, so that it waits on half as many additions.
 */
static Expr *reduced(Builder *builder, const Var *var, Expr *index) {
    Exprs *exprs = builder->exprs;
    Domain domain;
    domain_of_reduction(&domain, var->node);
    Expr *a = index_constant(exprs, 0), *b = a, *accumulators[MAX_REDUCED_TOGETHER] = {0};
    for (int i = 0; i < domain.count; i++) {
        const DomainAxis *axis = &domain.at[i];
        if (axis->kind == AXIS_REDUCED) continue;
        Division division = builder_divide(builder, index, axis->c);
        a = index_add(exprs, a, division.quotient, axis->a);
        b = index_add(exprs, b, division.quotient, axis->b);
        index = division.rest;
    }
    reduction_start(builder, var->node, accumulators);
    bool is_sum = !var->node->op.region_count || graph_binary_prim(var->node->op.regions[0]) == PRIM_ADD;
    Expr *odd_terms = NULL;
    for (int64_t term = 0, count = domain_size(&domain, KINDS_REDUCED); term < count; term++) {
        int64_t a_offset = 0, b_offset = 0, rest = term;
        for (int i = domain.count - 1; i >= 0; i--) {
            const DomainAxis *axis = &domain.at[i];
            if (axis->kind != AXIS_REDUCED) continue;
            a_offset += rest % axis->size * axis->a;
            b_offset += rest % axis->size * axis->b;
            rest /= axis->size;
        }
        Expr *left = index_offset(exprs, a, a_offset), *right = index_offset(exprs, b, b_offset);
        if (!is_sum || count < MIN_SPLIT_TERMS || term % 2 == 0)
            reduction_add(builder, var->node, left, right, accumulators);
        else if (odd_terms) reduction_add(builder, var->node, left, right, &odd_terms);
        else odd_terms = reduction_term(builder, var->node, left, right);
    }
    return odd_terms ? expr_binary(exprs, PRIM_ADD, *accumulators, odd_terms) : accumulators[var->index];
}

/* start + offset, clamped. `in_range` turns false where that changes it. */
static Expr *checked_position(Exprs *exprs, Expr *start, Expr *offset, int64_t last, Expr **in_range) {
    if (start->dtype == TN_U64) start = expr_binary(exprs, PRIM_MIN, start, expr_integer(exprs, TN_U64, last + 1));
    Expr *wanted = expr_convert(exprs, start, TN_I64);
    if (offset->high) wanted = expr_binary(exprs, PRIM_ADD, wanted, expr_position(exprs, offset, TN_I64));
    /* Unsigned, a negative position is too large, so one comparison does. A known one may need none. */
    if (!expr_as_index(exprs, wanted)) wanted = expr_convert(exprs, wanted, TN_U64);
    Expr *fits = expr_binary(exprs, PRIM_LE, wanted, expr_integer(exprs, wanted->dtype, last));
    *in_range = expr_binary(exprs, PRIM_AND, *in_range, fits);
    return index_clamp(exprs, wanted, last);
}

Expr *indexed_position(Builder *builder, const Node *node, const Var *indices, const Shape *windows, Expr *index,
                       Expr **in_range) {
    Exprs *exprs = builder->exprs;
    const struct Indexing *indexing = &node->op.indexing;
    const Shape *target = &node->operands[0]->shape;
    Coordinates given, in_indices, position;
    unflatten(builder, windows, index, &given);
    Axes batch = axes_except(windows->rank, indexing->window_axes, TN_INTS());
    for (int i = 0; i < batch.count; i++) in_indices.at[i + (i >= indexing->index_axis)] = given.at[batch.at[i]];
    if (in_range) *in_range = expr_integer(exprs, TN_BOOL, 1);
    for (int axis = 0, next = 0; axis < target->rank; axis++) {
        int batch_at = ints_find(indexing->operand_batch_axes, axis), component = ints_find(indexing->index_map, axis);
        int64_t window =
            batch_at < 0 && !ints_contain(indexing->collapsed_axes, axis) ? indexing->window_axes.at[next++] : -1;
        position.at[axis] = window >= 0     ? given.at[window]
                            : batch_at >= 0 ? in_indices.at[indexing->index_batch_axes.at[batch_at]]
                                            : index_constant(exprs, 0);
        if (component < 0) continue;
        in_indices.at[indexing->index_axis] = index_constant(exprs, component);
        Expr *start = element_at(builder, indices, &in_indices);
        int64_t last = target->dims[axis] - (window >= 0 && !in_range ? windows->dims[window] : 1);
        position.at[axis] = in_range ? checked_position(exprs, start, position.at[axis], last, in_range)
                                     : index_add(exprs, position.at[axis], index_clamp(exprs, start, last), 1);
    }
    return flatten(builder, target, &position);
}

/* `part` if the position is inside it when it is laid at `starts`; else NULL. */
static Expr *element_if_inside(Builder *builder, const Var *var, const Var *part, const int64_t *starts,
                               const Coordinates *position) {
    Coordinates inside;
    for (int axis = 0; axis < part->shape.rank; axis++) {
        inside.at[axis] = index_offset(builder->exprs, position->at[axis], -starts[axis]);
        if (part->shape.dims[axis] == var->shape.dims[axis] && !starts[axis]) continue;
        if (!is_within(builder, inside.at[axis], 0, part->shape.dims[axis], var)) return NULL;
    }
    return element_at(builder, part, &inside);
}

/* Whether a product's terms run through a few equal parts, as they do through the halves of unpacked bytes. */
static bool terms_cross_parts(const Builder *builder, const Node *concatenation, const Expr *position) {
    enum { MAX_PARTS = 8 };
    bool crosses = false, are_equal = concatenation->operand_count <= MAX_PARTS;
    for (int loop = 0; loop < builder->nest->loop_count; loop++)
        crosses |= position->loops >> loop & 1 && builder->nest->loops[loop].kind == AXIS_REDUCED;
    for (int i = 1; are_equal && i < concatenation->operand_count; i++)
        are_equal = shape_same_dims(&concatenation->operands[i]->shape, &concatenation->operands[0]->shape);
    return crosses && are_equal && fusion_is_product(builder->fusion);
}

/* The choice folds away where the loop over the parts is spelt out. */
static Expr *chosen_part(Builder *builder, const Node *concatenation, Coordinates *position) {
    Exprs *exprs = builder->exprs;
    int axis = (int)concatenation->op.axis;
    Division division = builder_divide(builder, position->at[axis], concatenation->operands[0]->shape.dims[axis]);
    position->at[axis] = division.rest;
    Expr *part = expr_position(exprs, division.quotient, TN_I32);
    Expr *value = element_at(builder, concatenation->operands[0], position);
    for (int i = 1; i < concatenation->operand_count; i++) {
        Expr *is_chosen = expr_binary(exprs, PRIM_EQ, part, expr_integer(exprs, TN_I32, i));
        value = expr_select(exprs, is_chosen, element_at(builder, concatenation->operands[i], position), value);
    }
    return value;
}

/* A concatenation, a pad with no interior padding, or an update at a constant place. */
static Expr *assembled(Builder *builder, const Var *var, Expr *index) {
    const Node *node = var->node;
    Coordinates position = {0};
    unflatten(builder, &var->shape, index, &position);
    int64_t starts[TN_MAX_RANK] = {0};
    Expr *value = NULL;
    if (node->op.prim == PRIM_PAD) {
        value = element_if_inside(builder, var, node->operands[0], node->op.pad.low.at, &position);
        return value ? value : scalar_of(builder, node->operands[1]);
    }
    if (node->op.prim == PRIM_CONCATENATE) {
        if (terms_cross_parts(builder, node, position.at[node->op.axis])) return chosen_part(builder, node, &position);
        for (int i = 0; !value && !builder->exprs->stopped && i < node->operand_count; i++) {
            value = element_if_inside(builder, var, node->operands[i], starts, &position);
            starts[node->op.axis] += node->operands[i]->shape.dims[node->op.axis];
        }
        if (!value) builder_request(builder, (Request){REQUEST_STORE, .var = var});
        return value ? value : index;
    }
    const Var *update = node->operands[1];
    for (int axis = 0; axis < var->shape.rank; axis++)
        starts[axis] = min_of(max_of(tensor_int(var_literal(node->operands[2 + axis]), 0), 0),
                              var->shape.dims[axis] - update->shape.dims[axis]);
    value = element_if_inside(builder, var, update, starts, &position);
    return value ? value : element_of(builder, node->operands[0], index);
}

/* An element of the first operand, at another position. */
static Expr *moved(Builder *builder, const Var *var, Expr *index) {
    Exprs *exprs = builder->exprs;
    const Node *node = var->node;
    const Op *op = &node->op;
    const Shape *source = &node->operands[0]->shape;
    if (shape_count(source) == 1) return scalar_of(builder, node->operands[0]);
    Coordinates to = {0}, from = {0};
    unflatten(builder, &var->shape, index, &to);
    for (int axis = 0; axis < source->rank; axis++) {
        Expr *same = to.at[axis];
        if (op->prim == PRIM_BROADCAST) from.at[axis] = to.at[op->broadcast.axes.at[axis]];
        else if (op->prim == PRIM_TRANSPOSE) from.at[op->axes.at[axis]] = same;
        else if (op->prim == PRIM_SLICE)
            from.at[axis] =
                index_add(exprs, index_constant(exprs, op->slice.starts.at[axis]), same, op->slice.strides.at[axis]);
        else if (op->prim == PRIM_REVERSE)
            from.at[axis] = ints_contain(op->axes, axis)
                                ? index_add(exprs, index_constant(exprs, source->dims[axis] - 1), same, -1)
                                : same;
        else
            from.at[axis] = index_add(exprs, same,
                                      index_clamp(exprs, scalar_of(builder, node->operands[1 + axis]),
                                                  source->dims[axis] - var->shape.dims[axis]),
                                      1);
    }
    return element_at(builder, node->operands[0], &from);
}

static Expr *mapped(Builder *builder, const Var *var, Expr *index) {
    const Node *node = var->node;
    Expr *arguments[MAX_REDUCED_TOGETHER] = {0}, *result = index;
    int constants = node->op.prim == PRIM_MAP ? (int)node->op.constant_count : 0;
    for (int i = 0; i < node->operand_count; i++)
        arguments[i] =
            i < constants ? scalar_of(builder, node->operands[i]) : element_of(builder, node->operands[i], index);
    if (node->op.prim != PRIM_MAP)
        return expr_apply(builder->exprs, &node->op, var->shape.dtype, node->operand_count, arguments);
    apply_region(builder, node->op.regions[0], arguments, &result);
    return result;
}

static Expr *counted(Builder *builder, const Var *var, Expr *index) {
    Coordinates position;
    unflatten(builder, &var->shape, index, &position);
    return expr_position(builder->exprs, position.at[var->node->op.iota.axis], var->shape.dtype);
}

Expr *element_computed(Builder *builder, const Var *var, Expr *index) {
    const Node *node = var->node;
    if (node_reduces(node)) return reduced(builder, var, index);
    switch (node->op.prim) {
    case PRIM_IOTA: return counted(builder, var, index);
    case PRIM_RESHAPE: return element_of(builder, node->operands[0], index);
    case PRIM_BROADCAST:
    case PRIM_TRANSPOSE:
    case PRIM_SLICE:
    case PRIM_REVERSE:
    case PRIM_DYNAMIC_SLICE: return moved(builder, var, index);
    case PRIM_CONCATENATE:
    case PRIM_PAD:
    case PRIM_DYNAMIC_UPDATE_SLICE: return assembled(builder, var, index);
    case PRIM_GATHER:
        if (!shape_count(&node->operands[0]->shape)) return expr_integer(builder->exprs, var->shape.dtype, 0);
        return element_of(builder, node->operands[0],
                          indexed_position(builder, node, node->operands[1], &var->shape, index, NULL));
    default: return mapped(builder, var, index);
    }
}

/* What the nest itself stores is passed on in a register, which needs the same index. */
static Expr *loaded(Builder *builder, const Var *var, Expr *index) {
    const Place *place = &builder->places[var->id];
    builder->latest_input = (int)max_of(builder->latest_input, place->ready_at);
    if (place->ready_at < builder->fusion->position)
        return expr_intern(
            builder->exprs,
            &(Expr){.kind = EXPR_LOAD, .dtype = var->shape.dtype, .args = {index}, .number = place->buffer});
    for (int i = 0; i < builder->nest->stores.count; i++) {
        const Store *store = &builder->nest->stores.at[i];
        if (store->buffer == place->buffer && store->index == index && store->value->dtype == var->shape.dtype)
            return store->value;
    }
    builder_request(builder, (Request){REQUEST_FISSION});
    return index;
}

Expr *element_of(Builder *builder, const Var *var, Expr *index) {
    Exprs *exprs = builder->exprs;
    if (exprs->stopped) return index;
    const Tensor *literal = var_literal(var);
    if (shape_count(&var->shape) == 1) index = index_constant(exprs, 0);
    if (literal && (!index->term_count || (shape_count(&var->shape) <= 16 && tensor_is_splat(literal))))
        return expr_constant(exprs, var->shape.dtype,
                             (const char *)literal->data +
                                 (index->term_count ? 0 : index->number) * dtypes[var->shape.dtype].bytes);
    const Place *place = &builder->places[var->id];
    if (place->buffer >= 0 && place->ready_at <= builder->fusion->position) return loaded(builder, var, index);

    uint64_t hash = hash_int((uint64_t)var->id, index->id);
    size_t cursor = 0;
    for (int known; (known = table_next(&builder->element_table, hash, &cursor)) >= 0;)
        if (builder->elements.at[known].var == var && builder->elements.at[known].index == index)
            return builder->elements.at[known].value;
    if (exprs->all.count > MAX_EXPRS) builder_request(builder, (Request){REQUEST_STORE, .var = var});
    Expr *value = element_computed(builder, var, index);
    if (!PUSH(builder->elements, (Element){var, index, value}) ||
        !table_add(&builder->element_table, hash, builder->elements.count - 1))
        builder_fail(builder);
    return value;
}

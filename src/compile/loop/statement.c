/* The stores and accumulators that each kind of statement adds to a nest. */
#include "compile/loop/builder.h"

static void store(Builder *builder, int buffer, Expr *index, Expr *value, bool after_reduction) {
    if (value->after_reduction && !after_reduction) builder_request(builder, (Request){REQUEST_FISSION});
    if (!APPEND(builder->exprs->arena, builder->nest->stores, (Store){buffer, index, value, after_reduction}))
        builder_fail(builder);
}

static int buffer_of(const Builder *builder, const Var *var) { return builder->places[var->id].buffer; }

/* A bit for each loop of the nest, or for each that is not reduced. */
static uint64_t loop_mask(const Nest *nest, bool with_reduced) {
    uint64_t mask = 0;
    for (int loop = 0; loop < nest->loop_count; loop++)
        if (with_reduced || nest->loops[loop].kind != AXIS_REDUCED) mask |= 1ULL << loop;
    return mask;
}

/* The row-major position among the fusion's looped axes, or among those that are not reduced. */
static Expr *running_index(Builder *builder, const Coordinates *coordinates, bool with_reduced) {
    const Domain *domain = &builder->fusion->domain;
    Expr *index = index_constant(builder->exprs, 0);
    for (int i = 0; i < domain->count; i++)
        if (with_reduced || domain->at[i].kind != AXIS_REDUCED)
            index = index_add(builder->exprs, coordinates->at[i], index, domain->at[i].size);
    return index;
}

static Expr *new_accumulator(Builder *builder, Expr *initial, Prim combine) {
    Nest *nest = builder->nest;
    Expr *current = expr_intern(builder->exprs, &(Expr){.kind = EXPR_ACCUMULATOR,
                                                        .dtype = initial->dtype,
                                                        .number = nest->accumulators.count,
                                                        .loops = loop_mask(nest, true)});
    if (initial->after_reduction) builder_request(builder, (Request){REQUEST_FISSION});
    if (!APPEND(builder->exprs->arena, nest->accumulators, (Accumulator){current, initial, current, combine}))
        builder_fail(builder);
    return current;
}

/* Sets the accumulator's next value, and gives its total. */
static Expr *close_accumulator(Builder *builder, const Expr *current, Expr *next) {
    if (next->after_reduction) builder_request(builder, (Request){REQUEST_FISSION});
    if (!builder->exprs->stopped) builder->nest->accumulators.at[current->number].next = next;
    return expr_intern(builder->exprs, &(Expr){.kind = EXPR_TOTAL,
                                               .dtype = current->dtype,
                                               .number = current->number,
                                               .loops = loop_mask(builder->nest, false),
                                               .after_reduction = true});
}

static void build_cumulative(Builder *builder, const Node *node, Expr *index) {
    Exprs *exprs = builder->exprs;
    tn_dtype dtype = node->results->shape.dtype;
    /* A running sum cannot be blocked, so it stays accurate by being wide. */
    bool is_wide = dtype == TN_F32 && graph_binary_prim(node->op.regions[0]) == PRIM_ADD;
    Expr *current = new_accumulator(
        builder, expr_convert(exprs, scalar_of(builder, node->operands[1]), is_wide ? TN_F64 : dtype), PRIM_COUNT);
    Expr *next = current;
    if (is_wide)
        next = expr_binary(exprs, PRIM_ADD, current,
                           expr_convert(exprs, element_of(builder, node->operands[0], index), TN_F64));
    else reduction_add(builder, node, index, index, &next);
    close_accumulator(builder, current, next);
    store(builder, buffer_of(builder, node->results), index, expr_convert(exprs, next, dtype), false);
}

static Prim lane_combiner(const Node *node) {
    Prim prim = node->op.region_count ? graph_binary_prim(node->op.regions[0]) : PRIM_ADD;
    if (prim == PRIM_COUNT || !prim_commutes(prim)) return PRIM_COUNT;
    if (node->results->shape.dtype != TN_BOOL) return prim;
    return prim == PRIM_ADD || prim == PRIM_MAX ? PRIM_OR : prim == PRIM_MUL || prim == PRIM_MIN ? PRIM_AND : prim;
}

static void accumulate_wide(Builder *builder, const Node *node, Expr *a, Expr *b, Expr *c) {
    Exprs *exprs = builder->exprs;
    tn_dtype dtype = node->op.dtype, wide = dtype == TN_F32 ? TN_F64 : TN_C128;
    Expr *current = new_accumulator(builder, expr_integer(exprs, wide, 0), PRIM_ADD);
    Expr *term = expr_convert(exprs, reduction_term(builder, node, a, b), wide);
    Expr *total = close_accumulator(builder, current, expr_binary(exprs, PRIM_ADD, current, term));
    store(builder, buffer_of(builder, node->results), c, expr_convert(exprs, total, dtype), true);
}

static void accumulate(Builder *builder, const Node *node, Expr *a, Expr *b, Expr *c) {
    Exprs *exprs = builder->exprs;
    Expr *initial[MAX_REDUCED_TOGETHER], *current[MAX_REDUCED_TOGETHER], *next[MAX_REDUCED_TOGETHER];
    reduction_start(builder, node, initial);
    /* Every lane starts from the initial value, so one that would count several times joins at the end. */
    Prim combine = lane_combiner(node);
    Expr *neutral = combine == PRIM_ADD || combine == PRIM_MUL || combine == PRIM_XOR
                        ? expr_integer(exprs, node->results->shape.dtype, combine == PRIM_MUL)
                        : NULL;
    for (int i = 0; i < node->result_count; i++)
        next[i] = current[i] = new_accumulator(builder, neutral ? neutral : initial[i], combine);
    reduction_add(builder, node, a, b, next);
    for (int i = 0; i < node->result_count; i++) {
        Expr *total = close_accumulator(builder, current[i], next[i]);
        if (neutral && neutral != initial[i]) total = expr_binary(exprs, combine, initial[i], total);
        store(builder, buffer_of(builder, &node->results[i]), c, total, true);
    }
}

/* The node's domain is the fusion's, perhaps with one more axis at the end, which is spelt out. */
static void build_reduction(Builder *builder, const Node *node, const Coordinates *coordinates) {
    Exprs *exprs = builder->exprs;
    Domain domain;
    domain_of_reduction(&domain, node);
    int looped = builder->fusion->domain.count;
    Expr *a = index_constant(exprs, domain.start), *b = a, *c = a;
    for (int i = 0; i < looped; i++) {
        a = index_add(exprs, a, coordinates->at[i], domain.at[i].a);
        b = index_add(exprs, b, coordinates->at[i], domain.at[i].b);
        c = index_add(exprs, c, coordinates->at[i], domain.at[i].c);
    }
    DomainAxis last = looped < domain.count ? domain.at[looped] : (DomainAxis){.size = 1};
    bool is_wide = !node->op.region_count && dtypes[node->op.dtype].real == TN_F32 &&
                   domain_size(&domain, KINDS_REDUCED) > MAX_NARROW_TERMS;
    for (int64_t i = 0; i < last.size; i++) {
        if (node->op.prim == PRIM_CUMULATIVE) build_cumulative(builder, node, index_offset(exprs, a, i * last.a));
        else
            (is_wide ? accumulate_wide : accumulate)(builder, node, index_offset(exprs, a, i * last.a),
                                                     index_offset(exprs, b, i * last.b),
                                                     index_offset(exprs, c, i * last.c));
    }
}

static void build_product(Builder *builder, const Var *var, const Coordinates *coordinates) {
    Exprs *exprs = builder->exprs;
    const Node *node = product_of(var);
    const Domain *domain = &builder->fusion->domain;
    Expr *a = index_constant(exprs, 0), *b = a, *c = a;
    for (int i = 0; i < domain->count; i++) {
        a = index_add(exprs, a, coordinates->at[i], domain->at[i].a);
        b = index_add(exprs, b, coordinates->at[i], domain->at[i].b);
        c = index_add(exprs, c, coordinates->at[i], domain->at[i].c);
    }
    Expr *left = element_of(builder, node->operands[0], a), *right = element_of(builder, node->operands[1], b);
    Expr *current = new_accumulator(builder, expr_integer(exprs, node->op.dtype, 0), PRIM_ADD);
    Expr *next = expr_intern(exprs, &(Expr){.kind = EXPR_FMA, .dtype = node->op.dtype, .args = {left, right, current}});
    store(builder, buffer_of(builder, var), c, close_accumulator(builder, current, next), true);
}

/* An element of a result as it is before this turn changes it. */
static Expr *old_element(Builder *builder, const Var *result, Expr *index) {
    return expr_intern(builder->exprs, &(Expr){.kind = EXPR_LOAD,
                                               .dtype = result->shape.dtype,
                                               .args = {index},
                                               .number = buffer_of(builder, result),
                                               .extra = 1,
                                               .loops = loop_mask(builder->nest, true)});
}

static void build_scatter(Builder *builder, const Node *node, Expr *index) {
    int count = node->result_count;
    Expr *in_range, *arguments[2 * MAX_REDUCED_TOGETHER], *combined[MAX_REDUCED_TOGETHER];
    Expr *target =
        indexed_position(builder, node, node->operands[count], &node->operands[count + 1]->shape, index, &in_range);
    for (int i = 0; i < count; i++) {
        arguments[i] = old_element(builder, &node->results[i], target);
        arguments[count + i] = element_of(builder, node->operands[count + 1 + i], index);
    }
    apply_region(builder, node->op.regions[0], arguments, combined);
    for (int i = 0; i < count; i++)
        store(builder, buffer_of(builder, &node->results[i]), target,
              expr_select(builder->exprs, in_range, combined[i], arguments[i]), false);
}

/* The flat index of a window's member, or NULL if that is padding. */
static Expr *window_member(Builder *builder, const Node *node, const Coordinates *window, int64_t member) {
    const Shape *shape = &node->results->shape;
    const struct Window *sizes = &node->op.window;
    Coordinates position;
    for (int axis = shape->rank - 1; axis >= 0; member /= sizes->dims.at[axis--]) {
        Expr *offset = index_constant(builder->exprs, member % sizes->dims.at[axis] - sizes->low.at[axis]);
        position.at[axis] = index_add(builder->exprs, offset, window->at[axis], sizes->strides.at[axis]);
        if (!is_within(builder, position.at[axis], 0, shape->dims[axis], node->results)) return NULL;
    }
    return flatten(builder, shape, &position);
}

static void build_select_and_scatter(Builder *builder, const Node *node, Expr *index) {
    Exprs *exprs = builder->exprs;
    Coordinates window;
    unflatten(builder, &node->operands[1]->shape, index, &window);
    Expr *members[MAX_SELECT_WINDOW], *best = NULL, *chosen = NULL, *keeps;
    int count = 0;
    for (int64_t member = 0; member < ints_product(node->op.window.dims); member++) {
        if (!(members[count] = window_member(builder, node, &window, member))) continue;
        Expr *value = element_of(builder, node->operands[0], members[count]),
             *number = expr_integer(exprs, TN_I32, count++);
        if (best) apply_region(builder, node->op.regions[0], (Expr *[]){best, value}, &keeps);
        chosen = best ? expr_select(exprs, keeps, chosen, number) : number;
        best = best ? expr_select(exprs, keeps, best, value) : value;
    }
    Expr *source = element_of(builder, node->operands[1], index), *combined;
    for (int i = 0; i < count; i++) {
        Expr *old = windows_partition(node) ? scalar_of(builder, node->operands[2])
                                            : old_element(builder, node->results, members[i]);
        apply_region(builder, node->op.regions[1], (Expr *[]){old, source}, &combined);
        Expr *is_chosen = expr_binary(exprs, PRIM_EQ, chosen, expr_integer(exprs, TN_I32, i));
        store(builder, buffer_of(builder, node->results), members[i], expr_select(exprs, is_chosen, combined, old),
              false);
    }
}

/* A dynamic_update_slice, or the operand of a pad. */
static void build_placement(Builder *builder, const Node *node, Expr *index, bool after_reduction) {
    Exprs *exprs = builder->exprs;
    bool is_pad = node->op.prim == PRIM_PAD;
    const Var *part = node->operands[is_pad ? 0 : 1];
    const Shape *whole = &node->results->shape;
    Coordinates position;
    unflatten(builder, &part->shape, index, &position);
    for (int axis = 0; axis < whole->rank; axis++) {
        Expr *start = is_pad ? index_constant(exprs, node->op.pad.low.at[axis])
                             : index_clamp(exprs, scalar_of(builder, node->operands[2 + axis]),
                                           whole->dims[axis] - part->shape.dims[axis]);
        position.at[axis] = index_add(exprs, start, position.at[axis], is_pad ? node->op.pad.interior.at[axis] + 1 : 1);
    }
    store(builder, buffer_of(builder, node->results), flatten(builder, whole, &position),
          element_of(builder, part, index), after_reduction);
}

static void build_border(Builder *builder, const Node *pad, Expr *index) {
    Coordinates position;
    unflatten(builder, &pad->results->shape, index, &position);
    for (int axis = 0; axis < pad->results->shape.rank; axis++) {
        int64_t low = pad->op.pad.low.at[axis];
        if (is_within(builder, position.at[axis], low, low + pad->operands[0]->shape.dims[axis], pad->results))
            continue;
        store(builder, buffer_of(builder, pad->results), index, scalar_of(builder, pad->operands[1]), false);
        return;
    }
}

static void build_comparison(Builder *builder, const Statement *statement) {
    Exprs *exprs = builder->exprs;
    const Node *node = statement->var->node;
    Expr *arguments[2 * MAX_REDUCED_TOGETHER], *less;
    for (int side = 0; side < 2; side++) {
        Expr *position = expr_intern(exprs, &(Expr){.kind = EXPR_LOAD,
                                                    .dtype = TN_I64,
                                                    .args = {index_constant(exprs, side)},
                                                    .number = statement->scratch});
        Expr *index = index_clamp(exprs, position, shape_count(&node->results->shape) - 1);
        for (int i = 0; i < node->operand_count; i++)
            arguments[2 * i + side] = element_of(builder, node->operands[i], index);
    }
    apply_region(builder, node->op.regions[0], arguments, &less);
    store(builder, statement->scratch, index_constant(exprs, 0), expr_convert(exprs, less, TN_I64), false);
}

void build_statement(Builder *builder, const Statement *statement, const Coordinates *coordinates) {
    const Var *var = statement->var;
    const Node *node = builder->root = var->node;
    bool is_after = statement->kind == WRITE_AFTER || statement->kind == WRITE_INTERIOR;
    Expr *index = running_index(builder, coordinates, !is_after);
    switch (statement->kind) {
    case WRITE_EACH:
    case WRITE_AFTER:
        store(builder, buffer_of(builder, var), index, element_computed(builder, var, index), is_after);
        break;
    case WRITE_UNROLLED:
        for (int64_t i = 0; i < shape_count(&var->shape); i++) {
            index = index_constant(builder->exprs, i);
            store(builder, buffer_of(builder, var), index, element_computed(builder, var, index), true);
        }
        break;
    case WRITE_REDUCTION: build_reduction(builder, node, coordinates); break;
    case WRITE_PRODUCT: build_product(builder, var, coordinates); break;
    case WRITE_INTERIOR: build_placement(builder, node, index, true); break;
    case WRITE_BORDER: build_border(builder, node, index); break;
    case WRITE_BACKGROUND:
        store(builder, buffer_of(builder, var), index, scalar_of(builder, node->operands[node->operand_count - 1]),
              false);
        break;
    case WRITE_UPDATE:
        if (node->op.prim == PRIM_SCATTER) build_scatter(builder, node, index);
        else if (node->op.prim == PRIM_SELECT_AND_SCATTER) build_select_and_scatter(builder, node, index);
        else build_placement(builder, node, index, false);
        break;
    case WRITE_COMPARISON: build_comparison(builder, statement); break;
    }
}

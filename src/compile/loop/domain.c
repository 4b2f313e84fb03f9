#include "compile/loop/domain.h"

#include "ir/contraction.h"

static void add_axis(Domain *domain, DomainAxis axis) {
    if (axis.size != 1) domain->at[domain->count++] = axis;
}

void domain_of_shape(Domain *domain, const Shape *shape) {
    int64_t strides[TN_MAX_RANK];
    shape_strides(shape, strides);
    domain->count = 0;
    domain->start = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        add_axis(domain, (DomainAxis){shape->dims[axis], strides[axis], 0, strides[axis]});
}

bool node_reduces(const Node *node) {
    Prim prim = node->op.prim;
    return prim == PRIM_REDUCE || prim == PRIM_REDUCE_WINDOW || prim == PRIM_DOT || prim == PRIM_CONVOLUTION ||
           prim == PRIM_CUMULATIVE;
}

static void add_contraction_axes(Domain *domain, const Node *node, const int64_t *a, const int64_t *c) {
    int64_t b[TN_MAX_RANK];
    shape_strides(&node->operands[1]->shape, b);
    ContractionAxes axes;
    contraction_axes(&node->op, (StridedShape){&node->operands[0]->shape, a},
                     (StridedShape){&node->operands[1]->shape, b}, (StridedShape){&node->results->shape, c}, &axes);
    const tnk_axis *axis = axes.axes;
    for (int kind = 0; kind < TNK_AXIS_KINDS; kind++) {
        for (int i = 0; i < axes.counts[kind]; i++, axis++) {
            add_axis(domain, (DomainAxis){axis->size, kind == TNK_N ? 0 : axis->a, kind == TNK_M ? 0 : axis->b,
                                          kind == TNK_K ? 0 : axis->c, kind == TNK_K ? AXIS_REDUCED : AXIS_PARALLEL});
            /* The parallel axes go in the order of the result, and the terms of a convolution in that of its input. */
            bool by_input = kind == TNK_K && node->op.prim == PRIM_CONVOLUTION;
            for (int at = domain->count - 1; at > 0 && domain->at[at].kind == domain->at[at - 1].kind; at--) {
                if (by_input ? domain->at[at].a <= domain->at[at - 1].a : domain->at[at].c <= domain->at[at - 1].c)
                    break;
                DomainAxis earlier = domain->at[at - 1];
                domain->at[at - 1] = domain->at[at];
                domain->at[at] = earlier;
            }
        }
    }
}

const Node *product_of(const Var *var) {
    return var_made_by(var, PRIM_TRANSPOSE) ? var->node->operands[0]->node : var->node;
}

void domain_of_product(Domain *domain, const Var *var) {
    const Node *node = product_of(var);
    int64_t a[TN_MAX_RANK], dense[TN_MAX_RANK], c[TN_MAX_RANK];
    shape_strides(&node->operands[0]->shape, a);
    shape_strides(&var->shape, dense);
    for (int axis = 0; axis < var->shape.rank; axis++)
        c[node == var->node ? axis : var->node->op.axes.at[axis]] = dense[axis];
    domain->count = 0;
    domain->start = 0;
    add_contraction_axes(domain, node, a, c);
}

void domain_of_reduction(Domain *domain, const Node *node) {
    const Op *op = &node->op;
    const Shape *input = &node->operands[0]->shape, *output = &node->results->shape;
    int64_t a[TN_MAX_RANK], c[TN_MAX_RANK];
    shape_strides(input, a);
    shape_strides(output, c);
    domain->count = 0;
    domain->start = 0;
    if (op->prim == PRIM_DOT || op->prim == PRIM_CONVOLUTION) add_contraction_axes(domain, node, a, c);
    for (int axis = 0, kept = 0; op->prim == PRIM_REDUCE && axis < input->rank; axis++) {
        bool reduced = ints_contain(op->axes, axis);
        add_axis(domain, (DomainAxis){input->dims[axis], a[axis], 0, reduced ? 0 : c[kept++],
                                      reduced ? AXIS_REDUCED : AXIS_PARALLEL});
    }
    for (int axis = 0; op->prim == PRIM_CUMULATIVE && axis < input->rank; axis++) {
        bool reduced = axis == op->cumulative.axis, backwards = reduced && op->cumulative.reverse;
        int64_t stride = backwards ? -a[axis] : a[axis];
        if (backwards) domain->start = (input->dims[axis] - 1) * a[axis];
        add_axis(domain, (DomainAxis){input->dims[axis], stride, 0, stride, reduced ? AXIS_REDUCED : AXIS_PARALLEL});
    }
    if (op->prim != PRIM_REDUCE_WINDOW) return;
    for (int axis = 0; axis < input->rank; axis++)
        if (output->dims[axis] != 1)
            add_axis(domain, (DomainAxis){output->dims[axis], a[axis] * op->window.strides.at[axis], 0, c[axis]});
    for (int axis = 0; axis < input->rank; axis++)
        if (op->window.dims.at[axis] != 1)
            add_axis(domain, (DomainAxis){op->window.dims.at[axis], a[axis] * op->window.window_dilation.at[axis], 0, 0,
                                          AXIS_REDUCED});
}

static bool turns_may_meet(const Node *node, int axis) {
    const Op *op = &node->op;
    if (op->prim == PRIM_SCATTER) {
        const struct Indexing *indexing = &op->indexing;
        Axes spanned = axes_except(node->results->shape.rank, indexing->collapsed_axes, indexing->operand_batch_axes);
        int window = ints_find(indexing->window_axes, axis);
        return window < 0 || ints_contain(indexing->index_map, spanned.at[window]);
    }
    return op->prim == PRIM_SELECT_AND_SCATTER && op->window.dims.at[axis] > op->window.strides.at[axis];
}

const Shape *domain_of_update(Domain *domain, const Node *node) {
    Prim prim = node->op.prim;
    const Shape *shape = &node->operands[prim == PRIM_PAD       ? 0
                                         : prim == PRIM_SCATTER ? node->result_count + 1
                                                                : 1]
                              ->shape;
    domain_of_shape(domain, shape);
    for (int axis = 0, next = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1) domain->at[next++].kind = turns_may_meet(node, axis) ? AXIS_ORDERED : AXIS_PARALLEL;
    return shape;
}

int64_t domain_size(const Domain *domain, unsigned kinds) {
    int64_t size = 1;
    for (int i = 0; i < domain->count; i++)
        if (kinds >> domain->at[i].kind & 1 && __builtin_mul_overflow(size, domain->at[i].size, &size))
            return INT64_MAX;
    return size;
}

bool windows_partition(const Node *node) {
    if (node->op.prim != PRIM_SELECT_AND_SCATTER) return false;
    const struct Window *window = &node->op.window;
    const Shape *shape = &node->results->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (node->operands[1]->shape.dims[axis] * window->dims.at[axis] != shape->dims[axis]) return false;
    return ints_equal(window->dims, window->strides) && ints_all(window->low, 0);
}

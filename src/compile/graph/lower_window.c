/* Makes a window's padding explicit, and lets windows that overlap share their work. A large window is reduced one axis
 * at a time, and along an axis as a window of short blocks, so that the cost grows with the logarithm of its size. */
#include "compile/graph/lower.h"
#include "compile/loop/build.h"

enum { BLOCK = 4 };

/* Windows along one axis. */
typedef struct {
    int axis;
    int64_t size, stride, dilation, count;
} Run;

static bool shares_terms(Run run) {
    return run.count > 1 && (run.stride == 1 ? run.size > 2 * BLOCK && run.count > BLOCK * run.dilation
                                             : run.dilation == 1 && run.size > BLOCK && run.size >= 2 * run.stride);
}

static tn_value reduce_directly(const Op *op, tn_value x, tn_value initial, Run run) {
    int rank = op->window.dims.count;
    x = op_slice_axis(x, run.axis, 0, (run.count - 1) * run.stride + (run.size - 1) * run.dilation + 1);
    Axes sizes = axes_from(ints_ones(rank)), strides = sizes, dilations = sizes;
    sizes.at[run.axis] = run.size;
    strides.at[run.axis] = run.stride;
    dilations.at[run.axis] = run.dilation;
    Op along = *op;
    along.window = (struct Window){.dims = axes_ints(&sizes),
                                   .strides = axes_ints(&strides),
                                   .low = ints_zeros(rank),
                                   .high = ints_zeros(rank),
                                   .input_dilation = ints_ones(rank),
                                   .window_dilation = axes_ints(&dilations)};
    return tn_at(BIND(&along, x, initial), 0);
}

/* A block is one stride, or if that is 1, a few terms. What is left of a window after its whole blocks joins last. */
static tn_value reduce_along(const Op *op, tn_value x, tn_value identity, Run run) {
    if (!value_object(x) || (run.size == 1 && run.stride == 1)) return x;
    if (!shares_terms(run)) return reduce_directly(op, x, identity, run);
    Run block = run, rest = run, whole = {run.axis, .stride = 1, .count = run.count};
    block.size = run.stride > 1 ? run.stride : BLOCK;
    whole.size = run.size / block.size;
    whole.dilation = run.stride > 1 ? 1 : BLOCK * run.dilation;
    block.count += (whole.size - 1) * whole.dilation;
    rest.size = run.size % block.size;
    tn_value result = reduce_along(op, reduce_directly(op, x, identity, block), identity, whole);
    if (!rest.size) return result;
    x = op_slice_axis(x, run.axis, (run.size - rest.size) * run.dilation, shape_of(x)->dims[run.axis]);
    return op_binary(graph_binary_prim(op->regions[0]), result, reduce_directly(op, x, identity, rest));
}

/* Whether windows are too large to spell out, and take each element several times. */
static bool overlaps_much(const struct Window *window, const Shape *result, const Shape *padded) {
    double terms = 1;
    for (int axis = 0; axis < window->dims.count; axis++) terms *= (double)window->dims.at[axis];
    return terms > MAX_UNROLLED_TERMS && terms * (double)shape_count(result) >= 4 * (double)shape_count(padded);
}

static tn_value reduce_by_axes(const Op *op, int count, const tn_value *operands) {
    Prim prim = graph_binary_prim(op->regions[0]);
    tn_value direct = pad_and_reduce_windows(op, count, operands);
    if (prim == PRIM_COUNT || !prim_commutes(prim) || !value_object(direct)) return direct;
    const struct Window *window = &op->window;
    const Shape *result = shape_of(tn_at(direct, 0));
    tn_value x = padded_for_windows(window, operands[0], operands[1]);
    if (!overlaps_much(window, result, shape_of(x))) return direct;
    /* The initial value of a sum must count once. */
    bool counts = prim == PRIM_ADD || prim == PRIM_MUL || prim == PRIM_XOR;
    tn_value identity = counts ? op_identity(prim, result->dtype) : operands[1];
    for (int axis = 0; axis < result->rank; axis++)
        x = reduce_along(op, x, identity,
                         (Run){axis, window->dims.at[axis], window->strides.at[axis], window->window_dilation.at[axis],
                               result->dims[axis]});
    return TN_LIST(counts ? op_binary(prim, op_fill(operands[1], shape_dims(result)), x) : x);
}

tn_value lower_window(const Node *node, const tn_value *operands) {
    return bind_widened(node, operands, reduce_by_axes);
}

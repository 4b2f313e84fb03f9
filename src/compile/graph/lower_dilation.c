/* A convolution over a dilated input, such as the gradient of a strided one, mostly multiplies by the zeros between
 * the input's elements. Each phase of its output is a plain convolution with a slice of the kernel, which skips them.
 * A zero times an infinite or NaN weight is NaN, so the plain form stays, for kernels that have one. */
#include "compile/graph/lower.h"

enum { MAX_PHASES = 16, MIN_PRODUCTS = 1 << 20, FIRST_SPATIAL = 2 };

/* Along one axis, output `phase + dilation * i` takes `taps` inputs from `start + i` on, and every dilation-th weight
 * from `first_tap` on. */
typedef struct {
    int64_t first_tap, taps, start;
} Phase;

typedef struct {
    int64_t dilation, length, before; /* the outputs in each phase, and the zeros put before the input */
    int input_axis, kernel_axis, output_axis;
} Spatial;

static Phase phase_of(const Node *node, int spatial, int64_t phase) {
    const struct Convolution *numbers = &node->op.convolution;
    int64_t dilation = numbers->input_dilation.at[spatial], low = numbers->low.at[spatial];
    int64_t size = node->operands[1]->shape.dims[numbers->kernel_layout.at[FIRST_SPATIAL + spatial]];
    int64_t first_tap = ((low - phase) % dilation + dilation) % dilation;
    return (Phase){first_tap, divide_up(max_of(size - first_tap, 0), dilation), (phase + first_tap - low) / dilation};
}

static Spatial spatial_of(const Node *node, int spatial) {
    const struct Convolution *numbers = &node->op.convolution;
    Spatial axis = {.dilation = numbers->input_dilation.at[spatial],
                    .input_axis = (int)numbers->input_layout.at[FIRST_SPATIAL + spatial],
                    .kernel_axis = (int)numbers->kernel_layout.at[FIRST_SPATIAL + spatial],
                    .output_axis = (int)numbers->output_layout.at[FIRST_SPATIAL + spatial]};
    axis.length = divide_up(node->results->shape.dims[axis.output_axis], axis.dilation);
    for (int64_t phase = 0; phase < axis.dilation; phase++)
        axis.before = max_of(axis.before, -phase_of(node, spatial, phase).start);
    return axis;
}

static tn_value pad_for_all_phases(const Node *node, tn_value input) {
    const Shape *shape = &node->operands[0]->shape;
    Axes low = axes_from(ints_zeros(shape->rank)), high = low;
    for (int spatial = 0; spatial < shape->rank - FIRST_SPATIAL; spatial++) {
        Spatial axis = spatial_of(node, spatial);
        low.at[axis.input_axis] = axis.before;
        for (int64_t i = 0; i < axis.dilation; i++) {
            Phase phase = phase_of(node, spatial, i);
            int64_t overrun = phase.start + axis.length + phase.taps - 1 - shape->dims[axis.input_axis];
            high.at[axis.input_axis] = max_of(high.at[axis.input_axis], overrun);
        }
    }
    return op_pad(input, op_integer(shape->dtype, 0), axes_ints(&low), axes_ints(&high), ints_zeros(shape->rank));
}

static tn_value every_nth(tn_value x, int axis, int64_t first, int64_t step) {
    Axes starts = axes_from(ints_zeros(tn_rank(x))), strides = axes_from(ints_ones(tn_rank(x)));
    starts.at[axis] = first;
    strides.at[axis] = step;
    return op_slice(x, axes_ints(&starts), tn_dims_of(x), axes_ints(&strides));
}

/* The output, whole along the spatial axes from `spatial` on. `dims` has the lengths of one phase along the others. */
static tn_value convolve_phases(const Node *node, int spatial, tn_value input, tn_value kernel, Axes dims) {
    if (spatial == dims.count - FIRST_SPATIAL) return convolve_plainly(node->op, input, kernel);
    Spatial axis = spatial_of(node, spatial);
    int64_t size = dims.at[axis.output_axis];
    dims.at[axis.output_axis] = axis.length;
    Axes spread = {0};
    for (int i = 0; i < dims.count; i++) {
        axes_add(&spread, dims.at[i]);
        if (i == axis.output_axis) axes_add(&spread, 1);
    }
    tn_value parts[MAX_PHASES];
    for (int i = 0; i < axis.dilation; i++) {
        Phase phase = phase_of(node, spatial, i);
        int64_t start = axis.before + phase.start;
        tn_value part =
            phase.taps
                ? convolve_phases(node, spatial + 1,
                                  op_slice_axis(input, axis.input_axis, start, start + axis.length + phase.taps - 1),
                                  every_nth(kernel, axis.kernel_axis, phase.first_tap, axis.dilation), dims)
                : op_fill(op_integer(node->op.dtype, 0), axes_ints(&dims));
        parts[i] = op_reshape(part, axes_ints(&spread));
    }
    dims.at[axis.output_axis] *= axis.dilation;
    tn_value interleaved =
        op_reshape(op_concatenate((int)axis.dilation, parts, axis.output_axis + 1), axes_ints(&dims));
    return op_slice_axis(interleaved, axis.output_axis, 0, size);
}

static tn_value by_phases(tn_value args, void *data) {
    const Node *node = data;
    return convolve_phases(node, 0, pad_for_all_phases(node, tn_at(args, 0)), tn_at(args, 1),
                           axes_from(shape_dims(&node->results->shape)));
}

static tn_value with_zeros(tn_value args, void *node) {
    return pad_and_convolve(((const Node *)node)->op, tn_at(args, 0), tn_at(args, 1));
}

static bool gains_from_phases(const Node *node) {
    const struct Convolution *numbers = &node->op.convolution;
    const Shape *kernel = &node->operands[1]->shape, *result = &node->results->shape;
    double phases = 1, terms = (double)shape_count(kernel) / (double)kernel->dims[numbers->kernel_layout.at[0]];
    for (int i = 0; i < numbers->input_dilation.count; i++) phases *= (double)numbers->input_dilation.at[i];
    return phases > 1 && phases <= MAX_PHASES && ints_all(numbers->strides, 1) &&
           ints_all(numbers->kernel_dilation, 1) && result->rank < TN_MAX_RANK && kernel->dtype == result->dtype &&
           (result->dtype == TN_F32 || result->dtype == TN_F64) && terms * (double)shape_count(result) >= MIN_PRODUCTS;
}

tn_value lower_dilation(const Node *node, const tn_value *operands) {
    if (node->op.prim != PRIM_CONVOLUTION || !gains_from_phases(node)) return (tn_value){0};
    Graph *branches[2];
    for (int i = 0; i < 2; i++) {
        Staged *staged = rewrite_callback(2, node->operands, i ? by_phases : with_zeros, (void *)node);
        if (!staged) return value_failed();
        branches[i] = staged->graph;
    }
    tn_value is_finite =
        op_reduce(PRIM_AND, op_unary(PRIM_IS_FINITE, operands[1]), ints_range(0, node->results->shape.rank));
    Op choice = {.prim = PRIM_CASE, .region_count = 2, .regions = branches};
    return tn_at(BIND(&choice, op_convert(is_finite, TN_I32), operands[0], operands[1]), 0);
}

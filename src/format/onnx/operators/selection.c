/* Operators that choose how many elements to give. They read their inputs and work on the host. */
#include <stdlib.h>

#include "format/onnx/call.h"

/* The positions of the elements that are not zero, in the innermost scope. */
static int64_t *find_nonzero(const Tensor *x, int64_t *count) {
    int64_t size = shape_count(&x->shape);
    *count = 0;
    for (int64_t i = 0; i < size; i++) *count += tensor_double(x, i) != 0;
    int64_t *positions = SCOPE_ARRAY(int64_t, *count);
    for (int64_t i = 0, found = 0; positions && i < size; i++)
        if (tensor_double(x, i) != 0) positions[found++] = i;
    return positions;
}

RULE(NonZero) {
    const Shape *shape = &call_tensor(call, 0)->shape;
    int64_t count, *positions = find_nonzero(call_tensor(call, 0), &count);
    int64_t *indices = positions ? SCOPE_ARRAY(int64_t, count * shape->rank) : NULL;
    if (!indices) return value_failed();
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        for (int64_t i = 0; i < count; i++) {
            indices[axis * count + i] = positions[i] % shape->dims[axis];
            positions[i] /= shape->dims[axis];
        }
    return call_result(call, TN_I64, TN_DIMS(shape->rank, count), indices);
}

/* Without an axis, these operators see their input as a vector. */
static tn_value input_on_axis(Call *call, int *axis) {
    bool has_axis = call_lookup(call, "axis") != NULL;
    *axis = has_axis ? call_axis(call, 0) : 0;
    return has_axis ? call->inputs[0] : tn_reshape(call->inputs[0], TN_DIMS(tn_size(call->inputs[0])));
}

RULE(Compress) {
    int axis;
    tn_value x = input_on_axis(call, &axis);
    int64_t count, *positions = find_nonzero(call_tensor(call, 1), &count);
    if (!positions || !value_peek(x)) return value_failed();
    if (count && positions[count - 1] >= tn_dim(x, axis)) return call_refuse(call, "the condition is too long");
    return tn_take(x, call_result(call, TN_I64, TN_DIMS(count), positions), axis);
}

/* A tensor's steps along one axis. */
typedef struct {
    const Tensor *tensor;
    int64_t outer, count, inner;
} Steps;

/* NaN is the largest, and equals itself. Doubles cannot tell large integers apart. */
static int compare_elements(const Tensor *x, int64_t i, int64_t j) {
    double a = tensor_double(x, i), b = tensor_double(x, j);
    if (a != b) return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : a < b ? -1 : 1;
    if (x->shape.dtype != TN_I64 && x->shape.dtype != TN_U64) return 0;
    uint64_t first = ((const uint64_t *)x->data)[i], second = ((const uint64_t *)x->data)[j];
    return (first > second) - (first < second);
}

static int compare_steps(const Steps *steps, int64_t a, int64_t b) {
    for (int64_t i = 0; i < steps->outer * steps->inner; i++) {
        int64_t start = i / steps->inner * steps->count * steps->inner + i % steps->inner;
        int order = compare_elements(steps->tensor, start + a * steps->inner, start + b * steps->inner);
        if (order) return order;
    }
    return 0;
}

static int compare_stably(const void *first, const void *second, void *steps) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    int order = compare_steps(steps, a, b);
    return order ? order : (a > b) - (a < b);
}

RULE(Unique) {
    int axis;
    tn_value x = input_on_axis(call, &axis);
    if (call->error.bits || !value_object(x)) return value_failed();
    tn_ints dims = tn_dims_of(x);
    int64_t size = dims.at[axis], count = 0, *order = SCOPE_ARRAY(int64_t, 5 * size);
    if (!order) return value_failed();
    int64_t *leader = order + size, *firsts = leader + size, *inverse = firsts + size, *counts = inverse + size;
    Steps steps = {call_tensor(call, 0), ints_product((tn_ints){axis, dims.at}), size,
                   ints_product((tn_ints){dims.count - axis - 1, dims.at + axis + 1})};
    for (int64_t i = 0; i < size; i++) order[i] = i;
    qsort_r(order, (size_t)size, sizeof *order, compare_stably, &steps);
    for (int64_t i = 0; i < size; i++)
        leader[order[i]] = i && !compare_steps(&steps, order[i - 1], order[i]) ? leader[order[i - 1]] : order[i];
    bool is_sorted = call_integer(call, "sorted", 1) != 0;
    for (int64_t i = 0; i < size; i++) {
        int64_t step = is_sorted ? order[i] : i;
        if (leader[step] == step) firsts[count] = step;
        inverse[step] = leader[step] == step ? count++ : inverse[leader[step]];
        counts[inverse[step]]++;
    }
    tn_value indices = call_result(call, TN_I64, TN_DIMS(count), firsts);
    return TN_LIST(tn_take(x, indices, axis), indices, call_result(call, TN_I64, TN_DIMS(size), inverse),
                   call_result(call, TN_I64, TN_DIMS(count), counts));
}

typedef struct {
    float low[2], high[2], score;
    int64_t number;
} Box;

static Box read_box(const Tensor *boxes, int64_t row, bool is_centred) {
    Box box = {0};
    for (int axis = 0; axis < 2; axis++) {
        float a = (float)tensor_double(boxes, 4 * row + axis), b = (float)tensor_double(boxes, 4 * row + 2 + axis);
        box.low[axis] = is_centred ? a - b / 2 : fminf(a, b);
        box.high[axis] = is_centred ? a + b / 2 : fmaxf(a, b);
    }
    return box;
}

static float area_of(const Box *box) { return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]); }

/* Most pairs are far apart. They are told without a branch for each side, which would be hard to predict. */
static bool overlap_past(const Box *a, const Box *b, float most) {
    if (!((a->low[0] < b->high[0]) & (b->low[0] < a->high[0]) & (a->low[1] < b->high[1]) & (b->low[1] < a->high[1])))
        return false;
    float shared = 1;
    for (int axis = 0; axis < 2; axis++)
        shared *=
            (a->high[axis] < b->high[axis] ? a : b)->high[axis] - (a->low[axis] > b->low[axis] ? a : b)->low[axis];
    return shared > 0 && shared / (area_of(a) + area_of(b) - shared) > most;
}

static int compare_boxes(const void *first, const void *second) {
    const Box *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : (a->number > b->number) - (a->number < b->number);
}

/* Moves the boxes that stay to the front, best first, and counts them. */
static int64_t suppress(Box *boxes, int64_t count, int64_t most, float most_overlap) {
    qsort(boxes, (size_t)count, sizeof *boxes, compare_boxes);
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < most; i++) {
        int64_t other = 0;
        while (other < kept && !overlap_past(&boxes[i], &boxes[other], most_overlap)) other++;
        if (other == kept) boxes[kept++] = boxes[i];
    }
    return kept;
}

RULE(NonMaxSuppression) {
    if (!call_check_rank(call, 1, 3, 3)) return call->error;
    const Tensor *boxes = call_tensor(call, 0), *scores = call_tensor(call, 1);
    int64_t batch = scores->shape.dims[0], classes = scores->shape.dims[1], size = scores->shape.dims[2];
    if (!ints_equal(shape_dims(&boxes->shape), TN_DIMS(batch, size, 4)))
        return call_refuse(call, "the boxes %s do not fit the scores %s", SHAPE_TEXT(&boxes->shape),
                           SHAPE_TEXT(&scores->shape));
    int64_t most = max_of(min_of(call_read_int(call, 2, 0), size), 0), count = 0;
    float most_overlap = (float)call_read_real(call, 3, 0), least_score = (float)call_read_real(call, 4, -INFINITY);
    bool is_centred = call_integer(call, "center_point_box", 0) != 0;
    Box *candidates = SCOPE_ARRAY(Box, batch && classes ? size : 0);
    int64_t(*chosen)[3] = scope_alloc((size_t)(batch * classes * most), sizeof *chosen);
    if (!candidates || !chosen) return value_failed();
    for (int64_t row = 0; most && row < batch * classes; row++) {
        int64_t found = 0;
        for (int64_t i = 0; i < size; i++) {
            float score = (float)tensor_double(scores, row * size + i);
            if (!(score > least_score)) continue;
            candidates[found] = read_box(boxes, row / classes * size + i, is_centred);
            candidates[found].score = score;
            candidates[found++].number = i;
        }
        for (int64_t i = 0, kept = suppress(candidates, found, most, most_overlap); i < kept; i++, count++) {
            chosen[count][0] = row / classes;
            chosen[count][1] = row % classes;
            chosen[count][2] = candidates[i].number;
        }
    }
    return call_result(call, TN_I64, TN_DIMS(count, 3), chosen);
}

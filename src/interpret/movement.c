/* The primitives that only move elements. Each is a strided copy. */
#include "interpret/rules.h"
#include "interpret/strided.h"

/* A tensor's elements from `offset` on, `strides` apart. */
typedef struct {
    const Tensor *tensor;
    int64_t offset, strides[TN_MAX_RANK];
} View;

static void view_whole(View *view, const Tensor *tensor) {
    view->tensor = tensor;
    view->offset = 0;
    shape_strides(&tensor->shape, view->strides);
}

/* Takes `count` elements of an axis, from `start` on and `step` apart. A step that is not taken may be huge. */
static void view_narrow(View *view, int axis, int64_t start, int64_t step, int64_t count) {
    view->offset += start * view->strides[axis];
    if (count > 1) view->strides[axis] *= step;
}

static void copy_view(const View *to, const View *from, tn_ints dims) {
    if (!ints_product(dims)) return;
    Space space;
    space_of(&space, dims, to->strides, from->strides);
    copy_strided(&space, element_at(to->tensor, to->offset), element_at(from->tensor, from->offset),
                 element_bytes(to->tensor));
}

static bool read_view(Tensor *result, const View *from) {
    View to;
    view_whole(&to, result);
    copy_view(&to, from, shape_dims(&result->shape));
    return true;
}

static void write_view(const View *to, const Tensor *source) {
    View from;
    view_whole(&from, source);
    copy_view(to, &from, shape_dims(&source->shape));
}

bool interpret_iota(const Call *call) {
    enum { BLOCK = 512 };
    Tensor *result = call->results[0];
    int64_t axis = call->op->iota.axis, length = result->shape.dims[axis], numbers[BLOCK];
    Tensor *line =
        length == shape_count(&result->shape) ? retain(result) : tensor_new_of(result->shape.dtype, TN_DIMS(length));
    if (!line) return false;
    for (int64_t first = 0; first < length; first += BLOCK) {
        int64_t count = min_of(BLOCK, length - first);
        for (int64_t i = 0; i < count; i++) numbers[i] = first + i;
        convert_elements(element_at(line, first), line->shape.dtype, numbers, TN_I64, count);
    }
    View from = {line};
    from.strides[axis] = 1;
    if (line != result) read_view(result, &from);
    release(line);
    return true;
}

bool interpret_broadcast(const Call *call) {
    const Shape *shape = &call->operands[0]->shape;
    View whole, from = {call->operands[0]};
    view_whole(&whole, call->operands[0]);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1) from.strides[call->op->broadcast.axes.at[axis]] = whole.strides[axis];
    return read_view(call->results[0], &from);
}

static bool transpose(Tensor *result, const Tensor *source, tn_ints permutation) {
    View whole, from = {source};
    view_whole(&whole, source);
    for (int axis = 0; axis < permutation.count; axis++) from.strides[axis] = whole.strides[permutation.at[axis]];
    return read_view(result, &from);
}

bool interpret_transpose(const Call *call) { return transpose(call->results[0], call->operands[0], call->op->axes); }

Tensor *tensor_permuted(const Tensor *source, tn_ints permutation) {
    if (!source) return NULL;
    Axes dims = axes_pick(shape_dims(&source->shape), permutation);
    bool moves = false;
    for (int64_t i = 0, last = -1; i < dims.count; i++) {
        if (dims.at[i] == 1) continue;
        moves |= permutation.at[i] < last;
        last = permutation.at[i];
    }
    if (!moves) return retain(source);
    Tensor *result = tensor_new_of(source->shape.dtype, axes_ints(&dims));
    if (result) transpose(result, source, permutation);
    return result;
}

bool interpret_reverse(const Call *call) {
    View from;
    view_whole(&from, call->operands[0]);
    for (int i = 0; i < call->op->axes.count; i++) {
        int axis = (int)call->op->axes.at[i];
        int64_t size = from.tensor->shape.dims[axis];
        view_narrow(&from, axis, size - 1, -1, size);
    }
    return read_view(call->results[0], &from);
}

bool interpret_slice(const Call *call) {
    const Shape *shape = &call->results[0]->shape;
    View from;
    view_whole(&from, call->operands[0]);
    for (int axis = 0; axis < shape->rank; axis++)
        view_narrow(&from, axis, call->op->slice.starts.at[axis], call->op->slice.strides.at[axis], shape->dims[axis]);
    return read_view(call->results[0], &from);
}

/* The part of `tensor` with the block's sizes, moved as little from `starts` as keeps it inside. */
static void view_block(View *view, const Tensor *tensor, const Shape *block, Tensor *const *starts) {
    view_whole(view, tensor);
    for (int axis = 0; axis < block->rank; axis++) {
        int64_t last_start = tensor->shape.dims[axis] - block->dims[axis];
        view->offset += max_of(0, min_of(tensor_int(starts[axis], 0), last_start)) * view->strides[axis];
    }
}

bool interpret_dynamic_slice(const Call *call) {
    View from;
    view_block(&from, call->operands[0], &call->results[0]->shape, call->operands + 1);
    return read_view(call->results[0], &from);
}

bool interpret_dynamic_update_slice(const Call *call) {
    call->results[0] = call_take_writable(call, 0);
    if (!call->results[0]) return false;
    View to;
    view_block(&to, call->results[0], &call->operands[1]->shape, call->operands + 2);
    write_view(&to, call->operands[1]);
    return true;
}

bool interpret_concatenate(const Call *call) {
    View to;
    view_whole(&to, call->results[0]);
    for (int i = 0; i < call->count; i++) {
        write_view(&to, call->operands[i]);
        to.offset += call->operands[i]->shape.dims[call->op->axis] * to.strides[call->op->axis];
    }
    return true;
}

static void pad(Tensor *result, const Tensor *source, const void *element, tn_ints low, tn_ints interior) {
    fill_elements(result->data, element, element_bytes(result), shape_count(&result->shape));
    View to, from;
    view_whole(&to, result);
    view_whole(&from, source);
    Axes kept = {0};
    for (int axis = 0; axis < low.count; axis++) {
        int64_t step = interior.at[axis] + 1, first = divide_up(max_of(-low.at[axis], 0), step);
        int64_t end = min_of(source->shape.dims[axis], divide_up(result->shape.dims[axis] - low.at[axis], step));
        if (first >= end) return;
        axes_add(&kept, end - first);
        view_narrow(&from, axis, first, 1, end - first);
        view_narrow(&to, axis, low.at[axis] + first * step, step, end - first);
    }
    copy_view(&to, &from, axes_ints(&kept));
}

bool interpret_pad(const Call *call) {
    pad(call->results[0], call->operands[0], call->operands[1]->data, call->op->pad.low, call->op->pad.interior);
    return true;
}

Tensor *tensor_padded(const Tensor *source, const void *element, tn_ints low, tn_ints high, tn_ints interior) {
    if (!source || (ints_all(low, 0) && ints_all(high, 0) && ints_all(interior, 0))) return retain(source);
    Axes dims = axes_from(shape_dims(&source->shape));
    for (int axis = 0; axis < dims.count; axis++) {
        int64_t gaps = max_of(dims.at[axis] - 1, 0) * interior.at[axis];
        dims.at[axis] = max_of(low.at[axis] + dims.at[axis] + gaps + high.at[axis], 0);
    }
    Tensor *result = tensor_new_of(source->shape.dtype, axes_ints(&dims));
    if (result) pad(result, source, element, low, interior);
    return result;
}

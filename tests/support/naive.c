#include "support/naive.h"

#include "interpret/interpret.h"
#include "ir/infer.h"
#include "support/elements.h"

Axes first_index(tn_ints dims) { return (Axes){.count = ints_product(dims) ? dims.count : -1}; }

void next_index(Axes *index, tn_ints dims) {
    for (int axis = dims.count - 1; axis >= 0; axis--) {
        if (++index->at[axis] < dims.at[axis]) return;
        index->at[axis] = 0;
    }
    index->count = -1;
}

bool index_is_inside(const Axes *index, tn_ints dims) {
    for (int axis = 0; axis < dims.count; axis++)
        if (index->at[axis] < 0 || index->at[axis] >= dims.at[axis]) return false;
    return true;
}

int64_t random_in(uint64_t *seed, int64_t low, int64_t high) { return low + random_below(seed, high - low + 1); }

tn_dtype random_dtype(uint64_t *seed, int classes) {
    for (;;) {
        tn_dtype dtype = (tn_dtype)random_in(seed, TN_BOOL, TN_C128);
        if (dtype_is(dtype, classes)) return dtype;
    }
}

Axes random_ints(uint64_t *seed, int count, int64_t low, int64_t high) {
    Axes ints = {0};
    while (ints.count < count) axes_add(&ints, random_in(seed, low, high));
    return ints;
}

Axes random_permutation(uint64_t *seed, int count) {
    Axes order = {.count = count};
    for (int i = 0; i < count; i++) {
        int64_t other = random_in(seed, 0, i);
        order.at[i] = order.at[other];
        order.at[other] = i;
    }
    return order;
}

tn_value random_whole_tensor(uint64_t *seed, tn_dtype dtype, tn_ints dims, int low, int high) {
    Shape shape;
    assert_true(shape_make("test", &shape, dtype, dims));
    Tensor *tensor = tensor_new(&shape);
    if (dtype_is(dtype, CLASS_BOOL | CLASS_UNSIGNED) && low < 0) low = 0;
    if (dtype == TN_BOOL) high = 1;
    int64_t count = shape_count(&shape) * (dtype_is(dtype, CLASS_COMPLEX) ? 2 : 1);
    for (int64_t i = 0; i < count; i++) store_element(dtypes[dtype].real, tensor->data, i, random_in(seed, low, high));
    return value_take(tensor);
}

void *element_address(tn_value tensor, const Axes *index) {
    const Tensor *array = (const Tensor *)value_object(tensor);
    int64_t position = 0;
    assert_true(index->count == array->shape.rank && index_is_inside(index, shape_dims(&array->shape)));
    for (int axis = 0; axis < index->count; axis++) position = position * array->shape.dims[axis] + index->at[axis];
    return (char *)array->data + position * dtypes[array->shape.dtype].bytes;
}

double element_value(tn_value tensor, const Axes *index) {
    return (double)load_element(tn_dtype_of(tensor), element_address(tensor, index), 0);
}

void assert_same_element(tn_value a, const Axes *a_index, tn_value b, const Axes *b_index) {
    assert_memory_equal(element_address(a, a_index), element_address(b, b_index), tn_dtype_size(tn_dtype_of(b)));
}

static void fail_each_allocation(const Op *op, int count, const tn_value *operands) {
    enum { MOST_OPERANDS = 12, MOST_FAILURES = 40 };
    Tensor *tensors[MOST_OPERANDS], *results[MOST_OPERANDS];
    const Shape *shapes[MOST_OPERANDS];
    Shape result_shapes[MOST_OPERANDS];
    for (int i = 0; i < count; i++) {
        tensors[i] = (Tensor *)value_object(operands[i]);
        shapes[i] = &tensors[i]->shape;
    }
    assert_true(infer_shapes(op, count, shapes, result_shapes));
    for (int64_t fail_at = 1; fail_at <= MOST_FAILURES; fail_at++) {
        MemoryWatch watch = {.fail_at = fail_at};
        memory_watch = &watch;
        bool ran = interpret_op(op, count, tensors, result_shapes, results);
        for (int i = 0; ran && i < infer_result_count(op, count); i++) release(results[i]);
        memory_watch = NULL;
        assert_int_equal(watch.live_blocks, 0);
        assert_int_equal(ran, watch.attempts < fail_at);
        if (ran) return;
        assert_int_equal(failure_last()->status, TN_ERROR_MEMORY);
    }
}

tn_value run_checked(const Op *op, int count, const tn_value *operands) {
    tn_value results = values_list(bind_all(op, count, operands));
    if (!value_object(results)) fail_msg("%s", tn_last_error());
    fail_each_allocation(op, count, operands);
    return results;
}

Graph *region_like(tn_value args, tn_callback *callback, void *data) {
    Values members = values_of("test", args);
    const Shape **shapes = SCOPE_ARRAY(const Shape *, members.count);
    for (int i = 0; i < members.count; i++) shapes[i] = value_shape("test", members.at[i]);
    Graph *graph = stage_closed(NULL, members.count, shapes, callback, data);
    if (!graph) fail_msg("%s", tn_last_error());
    return graph;
}

Graph *scalar_region(tn_dtype dtype, int count, tn_callback *callback, void *data) {
    tn_value *specs = SCOPE_ARRAY(tn_value, count);
    for (int i = 0; i < count; i++) specs[i] = tn_spec(dtype, TN_DIMS());
    return region_like(tn_list(count, specs), callback, data);
}

void run_trials(int count, void (*trial)(uint64_t *seed)) {
    for (int number = 0; number < count; number++) {
        tn_scope scope = tn_open();
        trial(&(uint64_t){number});
        tn_close(scope);
    }
}

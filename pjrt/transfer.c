/* Buffers made from the host's memory, and read back into it. */
#include <stdlib.h>
#include <tenon/tenon.h>

#include "buffer.h"
#include "event.h"
#include "types.h"

/* XLA on the CPU shares an array at such an address and copies any other. Programs that change an array after passing
 * it have come to rely on that. */
enum { SHARED_ALIGNMENT = 64 };

typedef struct {
    Header header, tiled_header;
    const int64_t *minor_to_major;
    size_t rank;
    const void *tile_dims, *tile_ranks;
    size_t tile_count;
    enum { LAYOUT_TILED } kind;
} Layout;

typedef struct {
    const char *data;
    tn_dtype dtype;
    tn_ints dims;
    int64_t strides[TN_MAX_RANK]; /* in bytes */
} HostArray;

static bool is_axis_order(const Layout *layout, size_t rank) {
    return layout->kind == LAYOUT_TILED && !layout->tile_count && layout->rank == rank;
}

static Error *check_row_major(const Layout *layout, size_t rank) {
    bool is_row_major = !layout || is_axis_order(layout, rank);
    for (size_t i = 0; layout && is_row_major && i < rank; i++)
        is_row_major = layout->minor_to_major[i] == (int64_t)(rank - 1 - i);
    return is_row_major ? NULL : error_new(CODE_UNIMPLEMENTED, "Tenon supports no layout but row-major");
}

/* `layout` may be NULL. */
static Error *describe(HostArray *array, const void *data, int type, const int64_t *dims, size_t rank,
                       const Layout *layout) {
    *array = (HostArray){data, TN_NO_DTYPE, {(int)rank, dims}};
    if (rank > TN_MAX_RANK)
        return error_new(CODE_UNIMPLEMENTED, "Tenon supports arrays of at most %d axes, not %zu", TN_MAX_RANK, rank);
    if (layout && !is_axis_order(layout, rank)) return check_row_major(layout, rank);
    Error *error = dtype_of_type(type, &array->dtype);
    int64_t stride = (int64_t)tn_dtype_size(array->dtype);
    for (size_t i = 0; i < rank; i++) {
        int64_t axis = layout ? layout->minor_to_major[i] : (int64_t)(rank - 1 - i);
        array->strides[axis] = stride;
        stride *= dims[axis];
    }
    return error;
}

/* Whether the elements lie with no gaps once the axes are in that order. */
static bool is_dense(const HostArray *array, const int64_t *order) {
    int64_t stride = (int64_t)tn_dtype_size(array->dtype);
    bool dense = true;
    for (int i = array->dims.count - 1; i >= 0; i--) {
        int64_t axis = order ? order[i] : i;
        dense &= array->dims.at[axis] == 1 || array->strides[axis] == stride;
        stride *= array->dims.at[axis];
    }
    return dense || !stride;
}

static bool is_aligned(const HostArray *array, size_t bytes) { return (uintptr_t)array->data % bytes == 0; }

/* Gives the end of what it wrote. */
static char *gather(const HostArray *array, int axis, const char *from, char *to) {
    size_t element = tn_dtype_size(array->dtype);
    if (axis == array->dims.count) return mempcpy(to, from, element);
    int64_t count = array->dims.at[axis], stride = array->strides[axis];
    if (axis == array->dims.count - 1 && stride == (int64_t)element) return mempcpy(to, from, (size_t)count * element);
    for (int64_t i = 0; i < count; i++) to = gather(array, axis + 1, from + i * stride, to);
    return to;
}

static tn_value copy_strided(const HostArray *array) {
    tn_value spec = tn_spec(array->dtype, array->dims);
    if (tn_check(spec)) return spec;
    char *rows = malloc((size_t)tn_size(spec) * tn_dtype_size(array->dtype));
    if (!rows) return tn_error("out of memory for a copy of a strided array");
    gather(array, 0, array->data, rows);
    return tn_borrow(array->dtype, array->dims, rows, free, rows);
}

static tn_value copy_of(const HostArray *array) {
    if (is_dense(array, NULL)) return tn_tensor(array->dtype, array->dims, array->data);
    /* The library is quicker at a transposition, such as Fortran's order. */
    int rank = array->dims.count;
    int64_t place[TN_MAX_RANK] = {0}, order[TN_MAX_RANK] = {0}, stored[TN_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        for (int other = 0; other < rank; other++)
            place[axis] += array->strides[other] > array->strides[axis] ||
                           (array->strides[other] == array->strides[axis] && other < axis);
        order[place[axis]] = axis;
        stored[place[axis]] = array->dims.at[axis];
    }
    if (!is_dense(array, order) || !is_aligned(array, tn_dtype_size(array->dtype))) return copy_strided(array);
    return tn_transpose(tn_borrow(array->dtype, tn_ints_from(rank, stored), array->data, NULL, NULL),
                        tn_ints_from(rank, place));
}

struct Client_BufferFromHostBuffer {
    Header header;
    void *client;
    const void *data;
    int type;
    const int64_t *dims;
    size_t rank;
    const int64_t *strides;
    size_t stride_count;
    enum { FIRST_THAT_MAY_SHARE = 2 } semantics;
    void *device;
    const Memory *memory;
    const Layout *device_layout;
    Event *done_with_data;
    Buffer *buffer;
};

static tn_value tensor_from_host(struct Client_BufferFromHostBuffer *args, HostArray *array) {
    for (size_t axis = 0; axis < args->stride_count && axis < args->rank; axis++)
        array->strides[axis] = args->strides[axis];
    bool shares =
        args->semantics >= FIRST_THAT_MAY_SHARE && is_aligned(array, SHARED_ALIGNMENT) && is_dense(array, NULL);
    Event *loan = shares ? event_new() : NULL;
    if (!loan) return copy_of(array);
    args->done_with_data = loan;
    return tn_borrow(array->dtype, array->dims, array->data, event_finish, loan);
}

Error *buffer_from_host(struct Client_BufferFromHostBuffer *args) {
    HostArray array;
    bool is_token = args->type == TYPE_TOKEN;
    Error *error = is_token ? NULL : describe(&array, args->data, args->type, args->dims, args->rank, NULL);
    if (error || (error = check_row_major(args->device_layout, args->rank))) return error;
    args->done_with_data = &event_done;
    tn_scope scope = tn_open();
    error = buffer_new(is_token ? tn_none() : tensor_from_host(args, &array), args->memory, &args->buffer);
    tn_close(scope);
    if (error) event_destroy(&(Command){.object = args->done_with_data});
    return error;
}

struct Client_CreateViewOfDeviceBuffer {
    Header header;
    void *client;
    void *data;
    const int64_t *dims;
    size_t rank;
    int type;
    const Layout *layout;
    void *device;
    void (*give_back)(void *data, void *context);
    void *context;
    intptr_t stream;
    Buffer *buffer;
    const Memory *memory;
};

typedef struct {
    void (*give_back)(void *data, void *context);
    void *data, *context;
} Loan;

static void end_loan(void *pointer) {
    Loan *loan = pointer;
    if (loan->give_back) loan->give_back(loan->data, loan->context);
    free(loan);
}

/* This is how DLPack's tensors arrive. If it fails, the memory is still the host's to free. */
Error *buffer_view(struct Client_CreateViewOfDeviceBuffer *args) {
    HostArray array;
    Error *error = describe(&array, args->data, args->type, args->dims, args->rank, args->layout);
    if (error) return error;
    Loan *loan = calloc(1, sizeof *loan);
    if (!loan) return error_out_of_memory();
    bool shares = is_dense(&array, NULL) && is_aligned(&array, tn_dtype_size(array.dtype));
    tn_scope scope = tn_open();
    tn_value tensor = shares ? tn_borrow(array.dtype, array.dims, array.data, end_loan, loan) : copy_of(&array);
    error = buffer_new(tensor, args->memory, &args->buffer);
    if (!error) *loan = (Loan){args->give_back, args->data, args->context};
    tn_close(scope);
    if (!shares) end_loan(loan);
    return error;
}

struct Buffer_ToHostBuffer {
    Header header;
    Buffer *buffer;
    const Layout *layout;
    void *data; /* NULL to ask for the size */
    size_t size;
    Event *done;
};

Error *buffer_to_host(struct Buffer_ToHostBuffer *args) {
    Buffer *buffer = args->buffer;
    SizeQuery size = {.object = buffer};
    Error *error = buffer_size(&size);
    if (error || (error = check_row_major(args->layout, (size_t)buffer->rank))) return error;
    if (!args->data) return args->size = size.answer, NULL;
    if (args->size < size.answer)
        return error_new(CODE_INVALID_ARGUMENT, "the buffer has %zu bytes, and there is room for %zu", size.answer,
                         args->size);
    if ((error = buffer_hold(buffer))) return error;
    tn_value tensor = buffer->tensor;
    if (size.answer) error = error_from_tenon(tn_read(tensor, tn_dtype_of(tensor), args->data, tn_size(tensor)));
    buffer_drop(buffer);
    args->done = &event_done;
    return error;
}

struct Buffer_CopyToMemory {
    Header header;
    Buffer *buffer;
    const Memory *memory;
    Buffer *copy;
};

/* Either of the two may be donated later, so they cannot share a tensor. */
Error *buffer_copy(struct Buffer_CopyToMemory *args) {
    Buffer *buffer = args->buffer;
    Error *error = buffer_hold(buffer);
    if (error) return error;
    tn_scope scope = tn_open();
    error = buffer_new(buffer_duplicate(buffer), args->memory, &args->copy);
    tn_close(scope);
    buffer_drop(buffer);
    return error;
}

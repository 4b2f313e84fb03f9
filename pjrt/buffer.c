#include "buffer.h"

#include <stdlib.h>
#include <tenon/error.h>
#include <tenon/group.h>
#include <tenon/scope.h>
#include <tenon/tensor.h>

#include "event.h"
#include "types.h"

Error *buffer_new(tn_value tensor, const Memory *memory, Buffer **made) {
    tn_ints dims = tn_dims_of(tensor);
    bool is_token = dims.count < 0;
    if (is_token && tn_kind_of(tensor) != TN_KIND_NONE) return error_from_tenon(tn_check(tensor));
    int rank = is_token ? 0 : dims.count;
    Buffer *buffer = malloc(sizeof *buffer + (size_t)rank * sizeof *dims.at);
    if (!buffer) return error_out_of_memory();
    *buffer = (Buffer){.tensor = tn_keep(tensor),
                       .holders = 1,
                       .memory = memory ? memory : memory_of_kind(NULL),
                       .type = is_token ? TYPE_TOKEN : type_of_dtype(tn_dtype_of(tensor)),
                       .rank = rank};
    for (int axis = 0; axis < rank; axis++) buffer->dims[axis] = dims.at[axis];
    *made = buffer;
    return NULL;
}

void buffer_drop(Buffer *buffer) {
    if (--buffer->holders == 0) tn_release(buffer->tensor);
}

static void mark_deleted(Buffer *buffer) {
    if (!atomic_exchange(&buffer->is_deleted, true)) buffer_drop(buffer);
}

void buffer_free(Buffer *buffer) {
    mark_deleted(buffer);
    free(buffer);
}

/* The count rises before the mark is read, and a donor marks before it reads the count, so one sees the other. */
Error *buffer_hold(Buffer *buffer) {
    if (buffer->is_unfilled) return error_interrupted();
    int holders = buffer->holders;
    while (holders && !atomic_compare_exchange_weak(&buffer->holders, &holders, holders + 1)) {
    }
    if (holders && !buffer->is_deleted) return NULL;
    if (holders) buffer_drop(buffer);
    return error_new(CODE_INVALID_ARGUMENT, "Buffer has been deleted or donated.");
}

bool buffer_donate(Buffer *buffer) {
    if (buffer->holders == 2) mark_deleted(buffer);
    return buffer->is_deleted && buffer->holders == 1;
}

/* NULL for a token. The elements of a tensor in the host's memory last as long as it does. */
static const void *elements_of(const Buffer *buffer) {
    const void *data = NULL;
    tn_scope scope = tn_open();
    if (buffer->type != TYPE_TOKEN) tn_data(buffer->tensor, &data);
    tn_close(scope);
    return data;
}

tn_value buffer_duplicate(const Buffer *buffer) {
    if (buffer->type == TYPE_TOKEN) return buffer->tensor;
    return tn_tensor(tn_dtype_of(buffer->tensor), tn_dims_of(buffer->tensor), elements_of(buffer));
}

/* The host's functions */

Error *buffer_destroy(Command *args) {
    if (args->object) buffer_free(args->object);
    return NULL;
}

Error *buffer_delete(Command *args) {
    mark_deleted(args->object);
    return NULL;
}
Error *buffer_lend(Command *args) { return buffer_hold(args->object); }
Error *buffer_take_back(Command *args) {
    buffer_drop(args->object);
    return NULL;
}

Error *buffer_is_deleted(BoolQuery *args) { return answer_bool(args, ((Buffer *)args->object)->is_deleted); }
Error *buffer_type(IntQuery *args) { return answer_int(args, ((Buffer *)args->object)->type); }
Error *buffer_memory(PointerQuery *args) { return answer_pointer(args, ((Buffer *)args->object)->memory); }

Error *buffer_dims(ListQuery *args) {
    const Buffer *buffer = args->object;
    return answer_list(args, buffer->dims, (size_t)buffer->rank);
}

Error *buffer_size(SizeQuery *args) {
    const Buffer *buffer = args->object;
    tn_dtype dtype = TN_NO_DTYPE;
    Error *error = buffer->type == TYPE_TOKEN ? NULL : dtype_of_type(buffer->type, &dtype);
    args->answer = tn_dtype_size(dtype);
    for (int axis = 0; axis < buffer->rank; axis++) args->answer *= (size_t)buffer->dims[axis];
    return error;
}

Error *buffer_ready_event(PointerQuery *args) {
    return answer_pointer(args, ((Buffer *)args->object)->is_unfilled ? &event_interrupted : &event_done);
}

Error *buffer_address(PointerQuery *args) {
    Error *error = buffer_hold(args->object);
    if (error) return error;
    args->answer = elements_of(args->object);
    buffer_drop(args->object);
    return NULL;
}

/* Tensors on the plugin's devices, and copies to, from and between them. A device makes elements in its own
 * time, and a failure to do so comes only to whoever waits for them, or for what is computed from them. */
#include "backend/xla/pjrt/buffer.h"

typedef struct {
    Storage storage;
    int home, rank;
    atomic_bool was_donated, is_ready;
    PJRT_Buffer *_Atomic by_device[]; /* a partitioned program needs its operands on several */
} Buffer;

static const PJRT_Buffer_Type buffer_types[DTYPE_COUNT] = {
#define DTYPE(id, pjrt, ...) [TN_##id] = PJRT_Buffer_Type_##pjrt,
#include "ir/dtypes.def"
};

static void free_elements(PJRT_Buffer *elements) {
    if (elements && !plugin_is_inherited()) PJRT_FREE(PJRT_Buffer_Destroy, .buffer = elements);
}

static void destroy(Object *object) {
    Buffer *buffer = (Buffer *)object;
    for (int i = 0; i < plugin.devices.count; i++) free_elements(buffer->by_device[i]);
    memory_free(buffer);
}

static bool check_usable(Buffer *buffer) { return plugin_ready() && (!buffer->was_donated || tensor_refuse_donated()); }

static bool await_elements(const char *doing, PJRT_Buffer *elements) {
    PJRT_Buffer_ReadyEvent_Args *ready = PJRT_ARGS(PJRT_Buffer_ReadyEvent, .buffer = elements);
    return PJRT_CALL(doing, PJRT_Buffer_ReadyEvent, ready) && plugin_await(doing, ready->event);
}

static bool wait_for_elements(Storage *storage) {
    Buffer *buffer = (Buffer *)storage;
    return check_usable(buffer) && await_elements("computing a tensor", buffer->by_device[buffer->home]);
}

static bool download(Storage *storage, void *host, size_t bytes) {
    Buffer *buffer = (Buffer *)storage;
    if (!bytes) return wait_for_elements(storage);
    if (!check_usable(buffer)) return false;
    /* A device may order the axes otherwise. */
    int64_t minor_to_major[TN_MAX_RANK];
    for (int i = 0; i < buffer->rank; i++) minor_to_major[i] = buffer->rank - 1 - i;
    PJRT_Buffer_MemoryLayout row_major = {
        PJRT_Buffer_MemoryLayout_STRUCT_SIZE, .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
        .tiled = {PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE, NULL, minor_to_major, (size_t)buffer->rank}};
    PJRT_Buffer_ToHostBuffer_Args *copy = PJRT_ARGS(PJRT_Buffer_ToHostBuffer, .src = buffer->by_device[buffer->home],
                                                    .host_layout = &row_major, .dst = host, .dst_size = bytes);
    return PJRT_CALL("copying to the host", PJRT_Buffer_ToHostBuffer, copy) &&
           plugin_await("computing a tensor or copying it to the host", copy->event);
}

/* NULL for a tensor that is on no device of the plugin. */
static Buffer *buffer_of(const Tensor *tensor) {
    return tensor->base && tensor->base->destroy == destroy ? (Buffer *)tensor->base : NULL;
}

Tensor *buffer_tensor_new(const Shape *shape, int device) {
    Buffer *buffer =
        object_new(sizeof *buffer + (size_t)plugin.devices.count * sizeof(PJRT_Buffer *), OBJECT_OTHER, destroy);
    if (!buffer) return NULL;
    buffer->storage.download = download;
    buffer->storage.wait = wait_for_elements;
    buffer->home = device;
    buffer->rank = shape->rank;
    Tensor *tensor = tensor_view(shape, NULL, buffer);
    release(buffer);
    if (tensor) tensor->device = DEVICE_FIRST_REMOTE + device;
    return tensor;
}

void buffer_adopt(Tensor *tensor, int device, PJRT_Buffer *elements) {
    PJRT_Buffer *none = NULL;
    if (!atomic_compare_exchange_strong(&buffer_of(tensor)->by_device[device], &none, elements))
        free_elements(elements); /* another thread was quicker */
}

static PJRT_Buffer *copy_between(Buffer *buffer, int device) {
    const char *doing = "copying between devices";
    PJRT_Buffer_CopyToDevice_Args *copy = PJRT_ARGS(PJRT_Buffer_CopyToDevice, .buffer = buffer->by_device[buffer->home],
                                                    .dst_device = plugin.handles[device]);
    return check_usable(buffer) && PJRT_CALL(doing, PJRT_Buffer_CopyToDevice, copy) ? copy->dst_buffer : NULL;
}

/* The plugin takes its own copy during the call, so the host's may be freed or donated at once. */
static PJRT_Buffer *upload(const Tensor *tensor, int device) {
    const char *doing = "copying to a device";
    if (buffer_types[tensor->shape.dtype] == PJRT_Buffer_Type_INVALID)
        return failure_record(TN_ERROR_UNSUPPORTED, "%s: PJRT has no type for %s", doing,
                              dtypes[tensor->shape.dtype].name),
               NULL;
    Tensor *host = tensor_on_host(tensor);
    if (!host) return NULL;
    PJRT_Client_BufferFromHostBuffer_Args *copy = PJRT_ARGS(
        PJRT_Client_BufferFromHostBuffer, .client = plugin.client, .data = host->data,
        .type = buffer_types[host->shape.dtype], .dims = host->shape.dims, .num_dims = (size_t)host->shape.rank,
        .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall, .device = plugin.handles[device]);
    bool started = PJRT_CALL(doing, PJRT_Client_BufferFromHostBuffer, copy);
    release(host);
    if (!started) return NULL;
    PJRT_FREE(PJRT_Event_Destroy, .event = copy->done_with_host_buffer);
    return copy->buffer;
}

Tensor *xla_copy(const Tensor *tensor, int device) {
    int index = device - DEVICE_FIRST_REMOTE;
    Tensor *copy = plugin_ready() ? buffer_tensor_new(&tensor->shape, index) : NULL;
    if (!copy) return NULL;
    Buffer *source = buffer_of(tensor);
    PJRT_Buffer *elements = source && source->home != index ? copy_between(source, index) : upload(tensor, index);
    if (!elements) {
        release(copy);
        return NULL;
    }
    buffer_adopt(copy, index, elements);
    return copy;
}

bool xla_copy_has_failed(const Tensor *copy) {
    Buffer *buffer = buffer_of(copy);
    if (buffer->is_ready || plugin_is_inherited()) return false;
    PJRT_Buffer_ReadyEvent_Args *ready = PJRT_ARGS(PJRT_Buffer_ReadyEvent, .buffer = buffer->by_device[buffer->home]);
    if (!PJRT_TRY(PJRT_Buffer_ReadyEvent, ready)) return false;
    PJRT_Event_IsReady_Args *asked = PJRT_ARGS(PJRT_Event_IsReady, .event = ready->event);
    bool is_over = PJRT_TRY(PJRT_Event_IsReady, asked) && asked->is_ready;
    bool has_failed = is_over && !PJRT_TRY(PJRT_Event_Await, PJRT_ARGS(PJRT_Event_Await, .event = ready->event));
    PJRT_FREE(PJRT_Event_Destroy, .event = ready->event);
    buffer->is_ready = is_over && !has_failed;
    return has_failed;
}

/* A copy stays for good, so it is waited for and kept only if it is whole. */
PJRT_Buffer *buffer_on(const Tensor *tensor, int device) {
    Buffer *buffer = buffer_of(tensor);
    if (!buffer) failure_record(TN_ERROR_DEVICE, "xla: an operand %s is not on a device", SHAPE_TEXT(&tensor->shape));
    if (!buffer || !check_usable(buffer)) return NULL;
    PJRT_Buffer *copy = buffer->by_device[device] ? NULL : copy_between(buffer, device);
    if (copy && await_elements("copying between devices", copy)) buffer_adopt((Tensor *)tensor, device, copy);
    else free_elements(copy);
    return buffer->by_device[device];
}

bool buffer_can_be_donated(const Tensor *tensor) {
    return !tensor->literal && !((Tensor *)tensor)->is_pinned && atomic_load(&tensor->base->references) == 1;
}

void buffer_mark_donated(const Tensor *tensor) { buffer_of(tensor)->was_donated = true; }

void buffer_reclaim(const Tensor *tensor) {
    Buffer *buffer = buffer_of(tensor);
    PJRT_Buffer_IsDeleted_Args *asked = PJRT_ARGS(PJRT_Buffer_IsDeleted, .buffer = buffer->by_device[buffer->home]);
    if (PJRT_TRY(PJRT_Buffer_IsDeleted, asked) && !asked->is_deleted) buffer->was_donated = false;
}

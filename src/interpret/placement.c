#include "interpret/placement.h"

#include "interpret/remote.h"
#include "interpret/rules.h"
#include "ir/infer.h"

static const RemoteRuntime *remote;

void placement_set_remote(const RemoteRuntime *runtime) { remote = runtime; }

/* A tensor keeps its copies on remote devices, so that weights that stay on the host are sent only once. */
static Tensor *kept_copy(Tensor *tensor, int device) {
    Tensor *made = NULL;
    for (Tensor *last = tensor;;) {
        Tensor *next = atomic_load(&last->copy);
        if (!next) {
            if (!made && !(made = remote->copy(tensor, device))) return NULL;
            tensor_pin(made);
            if (atomic_compare_exchange_strong(&last->copy, &next, made)) return retain(made);
        }
        if (next->device == device && !remote->copy_has_failed(next)) {
            release(made);
            return retain(next);
        }
        last = next;
    }
}

bool tensors_move(int count, Tensor **tensors, int device) {
    for (int i = 0; i < count; i++) {
        if (tensor_is_at_hand(tensors[i], device)) continue;
        Tensor *moved = device_is_remote(device) ? kept_copy(tensors[i], device) : tensor_on_host(tensors[i]);
        if (!moved) return false;
        release(tensors[i]);
        tensors[i] = moved;
    }
    return true;
}

bool tensors_settle(int count, Tensor **tensors, int device) {
    for (int i = 0; i < count; i++) {
        Tensor *tensor = tensors[i];
        if (tensor->device == device) continue;
        if (atomic_load(&tensor->object.references) != 1) {
            Tensor *view = tensor_view(&tensor->shape, tensor->data, tensor);
            if (!view) return false;
            release(tensor);
            tensors[i] = view;
        }
        tensors[i]->device = device;
    }
    return true;
}

/* For operands that are at hand. */
static bool run_on_host(const Call *call, int device) {
    if (!call_run(call)) return false;
    if (call->op->prim == PRIM_CONSTANT || tensors_settle(call->result_count, call->results, device)) return true;
    release_tensors(call->result_count, call->results);
    return false;
}

static bool run_remotely(const Call *call, int device) {
    if (call->op->prim == PRIM_BARRIER || call->op->prim == PRIM_STOP_GRADIENT) return call_run(call);
    Shape *shapes = NEW_ARRAY(Shape, call->result_count);
    for (int i = 0; shapes && i < call->result_count; i++) shapes[i] = *call_shape(call, i);
    bool ran = shapes && remote->run_op(device, call->op, call->count, call->operands, shapes, call->results);
    memory_free(shapes);
    return ran;
}

/* Arithmetic on C's own scalars is not worth a trip to a remote device. */
static bool stays_on_host(const Call *call) {
    if (call->op->prim == PRIM_CONSTANT || op_has_effects(call->op)) return true;
    bool on_scalars = prim_is(call->op->prim, PER_ELEMENT);
    for (int i = 0; on_scalars && i < call->count; i++)
        on_scalars = call->operands[i]->shape.weak && !call->operands[i]->shape.rank && call->operands[i]->data;
    return on_scalars;
}

/* Whether the host steps through it, and leaves it to what is inside to move the values. */
static bool is_driven_by_host(const Op *op, int device) {
    return prim_is(op->prim, CONTROL) &&
           ((op->hook && op->hook->run) || !device_is_remote(device) || op_sole_device(op, device) != device);
}

bool call_run_placed(const Call *call) {
    int device = device_current();
    if (device == DEVICE_UNKNOWN) return false;
    if (is_driven_by_host(call->op, device)) return call_run(call);
    if (device_is_remote(device) && stays_on_host(call)) device = DEVICE_CPU;
    return tensors_move(call->count, call->operands, device) &&
           (device_is_remote(device) ? run_remotely(call, device) : run_on_host(call, device));
}

/* A donated call needs references of its own. */
static bool run_on_own_references(Call call) {
    Tensor **own = NEW_ARRAY(Tensor *, call.count);
    if (!own) return false;
    for (int i = 0; i < call.count; i++) own[i] = retain(call.operands[i]);
    call.operands = own;
    call.donated = call.placed = true;
    bool ran = call_run_placed(&call);
    release_tensors(call.count, own);
    memory_free(own);
    return ran;
}

bool placed_op(const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results) {
    int result_count = prim_is(op->prim, MULTIPLE_RESULTS) ? infer_result_count(op, count) : 1;
    Call call = {op, count, result_count, (Tensor **)operands, .shapes = shapes, .results = results};
    int device = device_current();
    bool is_plain = device != DEVICE_UNKNOWN && !device_is_remote(device) && !prim_is(op->prim, CONTROL);
    for (int i = 0; is_plain && i < count; i++) is_plain = tensor_is_at_hand(operands[i], device);
    return is_plain ? run_on_host(&call, device) : run_on_own_references(call);
}

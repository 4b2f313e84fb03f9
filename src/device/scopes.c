#include "device/scopes.h"

#include <string.h>

#include "device/names.h"
#include "op/operands.h"
#include "trace/settings.h"

int device_choose(const char *operation, const char *name) {
    int device = device_find(name);
    if (device == DEVICE_UNKNOWN) failure_prefix("%s", operation);
    if (!device_is_remote(device) || strchr(name, ':')) return device;
    int current = device_peek() == DEVICE_NONE ? device_current() : device_peek();
    return device_is_remote(current) ? current : device;
}

tn_scope tn_open_device(const char *name) {
    tn_scope scope = tn_open();
    device_set_in_scope(device_choose("tn_open_device", name));
    return scope;
}

tn_status tn_set_device(const char *name) {
    int device = name ? device_choose("tn_set_device", name) : DEVICE_NONE;
    return status_of(device != DEVICE_UNKNOWN && device_set_in_scope(device));
}

tn_status tn_set_default_device(const char *name) {
    int device = name ? device_find(name) : DEVICE_NONE;
    if (device == DEVICE_UNKNOWN) failure_prefix("tn_set_default_device");
    else device_set_default(device);
    return status_of(device != DEVICE_UNKNOWN);
}

const char *tn_current_device(void) {
    int device = device_current();
    return device == DEVICE_UNKNOWN ? NULL : device_name(device);
}

const char *tn_device_of(tn_value value) {
    const Array *array = value_array("tn_device_of", value);
    if (array && array->object.kind == OBJECT_TENSOR) return device_name(((const Tensor *)array)->device);
    if (array)
        failure_record(TN_ERROR_ARGUMENT, "tn_device_of: this %s is %s, so it lives nowhere", SHAPE_TEXT(&array->shape),
                       array->object.kind == OBJECT_SPEC ? "a spec" : "being traced");
    return NULL;
}

tn_status tn_wait(tn_value value) {
    tn_scope scope = tn_open();
    const Group *leaves = value_group("tn_wait", tn_leaves(value));
    bool is_ready = leaves != NULL;
    for (int i = 0; is_ready && i < leaves->count; i++) {
        const Tensor *tensor = (const Tensor *)leaves->members[i];
        if (tensor->object.kind != OBJECT_TENSOR || tensor->data) continue;
        Storage *storage = (Storage *)tensor->base;
        is_ready = !storage->wait || storage->wait(storage);
    }
    tn_close(scope);
    return status_of(is_ready);
}

/* A barrier changes nothing, but has to run somewhere. */
tn_value tn_to_device(tn_value value, const char *name) {
    int device = value_object(value) ? device_choose("tn_to_device", name) : DEVICE_UNKNOWN;
    if (device == DEVICE_UNKNOWN) return value_failed();
    tn_scope scope = tn_open();
    int outer = device_switch(device);
    tn_value moved = tn_rebuild(value, bind_leaves(&(Op){.prim = PRIM_BARRIER}, value));
    device_switch(outer);
    return tn_close_with(scope, moved);
}

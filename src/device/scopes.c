#include "device/scopes.h"

#include <string.h>

#include "op/operands.h"

int device_choose(const char *operation, const char *name) {
    int device = device_find(name);
    if (device == DEVICE_UNKNOWN) failure_prefix("%s", operation);
    if (!device_is_remote(device) || strchr(name, ':')) return device;
    int current = device_peek() == DEVICE_NONE ? device_current() : device_peek();
    return device_is_remote(current) ? current : device;
}

/* A scope owns it, and no user gets a handle to it, so settings end on their own thread, the newest first. */
typedef struct {
    Object object;
    int device, device_before;
    const Failure *refusal_before;
    Failure refusal[]; /* one, for DEVICE_UNKNOWN */
} Setting;

static void end_setting(Object *object) {
    Setting *setting = (Setting *)object;
    /* A builder that has closed since has already put an older device back. */
    if (device_scope() == setting->device) device_switch(setting->device_before);
    if (setting->device == DEVICE_UNKNOWN) device_switch_refusal(setting->refusal_before);
    memory_free(setting);
}

bool device_set_in_scope(int device) {
    bool is_unknown = device == DEVICE_UNKNOWN;
    Setting *setting = object_new(sizeof *setting + (is_unknown ? sizeof(Failure) : 0), OBJECT_OTHER, end_setting);
    if (!setting) return false;
    setting->device = device;
    setting->device_before = device_switch(device);
    if (is_unknown) {
        *setting->refusal = *failure_last();
        setting->refusal_before = device_switch_refusal(setting->refusal);
    }
    return value_object(value_take(setting)) != NULL;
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

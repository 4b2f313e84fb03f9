/* Nothing here changes, so one address stands for the client, its topology, the device and the device's description. */
#include "device.h"

#include "error.h"

enum { MEMORY_COUNT = 3 };

static const char device;
static const Memory memories[MEMORY_COUNT] = {{"device", 0}, {"pinned_host", 1}, {"unpinned_host", 2}};

const Memory *memory_of_kind(const char *kind) {
    for (int i = 0; i < MEMORY_COUNT; i++)
        if (!kind || strcmp(kind, memories[i].kind) == 0) return &memories[i];
    return NULL;
}

/* Answers that several functions share */

Error *do_nothing(Command *args) {
    (void)args;
    return NULL;
}

Error *answer_true(BoolQuery *args) { return answer_bool(args, true); }
Error *answer_zero(IntQuery *args) { return answer_int(args, 0); }
Error *answer_one(SizeQuery *args) { return answer_size(args, 1); }
Error *answer_device(PointerQuery *args) { return answer_pointer(args, &device); }
Error *list_nothing(ListQuery *args) { return answer_list(args, NULL, 0); }

Error *list_devices(ListQuery *args) {
    static const void *const list[] = {&device};
    return answer_list(args, list, 1);
}

Error *list_memories(ListQuery *args) {
    static const Memory *const list[MEMORY_COUNT] = {&memories[0], &memories[1], &memories[2]};
    return answer_list(args, list, MEMORY_COUNT);
}

/* The client */

struct Client_Create {
    Header header;
    const void *options;
    size_t option_count;
    void *key_value_store[4];
    const void *client;
};

Error *client_create(struct Client_Create *args) {
    args->client = &device;
    return NULL;
}
Error *platform_name(ListQuery *args) { return answer_text(args, "tenon"); }
Error *platform_version(ListQuery *args) { return answer_text(args, tn_version()); }
Error *topology_serialize(BytesQuery *args) { return answer_bytes(args, "tenon", strlen("tenon")); }

/* The device */

struct Client_LookupDevice {
    Header header;
    void *client;
    int id;
    const void *device;
};

Error *device_look_up(struct Client_LookupDevice *args) {
    args->device = &device;
    return args->id ? error_new(CODE_INVALID_ARGUMENT, "Tenon has one device, and its id is not %d", args->id) : NULL;
}

struct Client_DefaultDeviceAssignment {
    Header header;
    void *client;
    int replicas, partitions;
    size_t count;
    int *ids;
};

Error *device_assign(struct Client_DefaultDeviceAssignment *args) {
    if (args->replicas != 1 || args->partitions != 1 || !args->count)
        return error_new(CODE_UNIMPLEMENTED, "Tenon has one device, so it cannot run %d replicas of %d partitions",
                         args->replicas, args->partitions);
    args->ids[0] = 0;
    return NULL;
}

/* XLA's DeviceAssignmentProto for one replica of one partition, on device 0. */
Error *device_assignment(BytesQuery *args) {
    static const char message[] = {0x08, 1, 0x10, 1, 0x1A, 3, 0x0A, 1, 0};
    return answer_bytes(args, message, sizeof message);
}

struct DeviceDescription_Attributes {
    Header header;
    void *description;
    size_t count;
    const void *at;
};

Error *device_attributes(struct DeviceDescription_Attributes *args) {
    args->count = 0;
    args->at = NULL;
    return NULL;
}

/* JAX looks for "cpu" in this when it reads a mesh that was exported. */
Error *device_kind(ListQuery *args) { return answer_text(args, "Tenon CPU"); }
Error *device_name(ListQuery *args) { return answer_text(args, "tenon:0"); }
Error *device_text(ListQuery *args) { return answer_text(args, "TenonDevice(id=0)"); }
Error *device_default_memory(PointerQuery *args) { return answer_pointer(args, memories); }

Error *memory_id(IntQuery *args) { return answer_int(args, ((const Memory *)args->object)->id); }
Error *memory_kind(ListQuery *args) { return answer_text(args, ((const Memory *)args->object)->kind); }

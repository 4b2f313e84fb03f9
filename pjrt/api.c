/* The plugin's entry point: its table of functions, and what a host asks before it has a client. */
#include <tenon/device.h>

#include "error.h"

#define SERVED(name, function, Arguments)
#define SERVED_APART(name, function)
#define REFUSED(name)                                                                                                  \
    static Error *refuse_##name(Header *args) {                                                                        \
        (void)args;                                                                                                    \
        return error_new(CODE_UNIMPLEMENTED, "Tenon does not implement PJRT_" #name);                                  \
    }
#include "functions.def"

typedef void Function(void);

/* The rows of functions.def. A newer host learns of their end from the table's size, or else looks for NULL past it. */
enum { TABLE_LENGTH = 118, TABLE_ROOM = 256 };

typedef struct {
    Header header, version_header;
    int major, minor;
    Function *functions[TABLE_ROOM];
} Api;

static const Api api = {{offsetof(Api, functions[TABLE_LENGTH])},
                        {sizeof(Header) + 2 * sizeof(int)},
                        PJRT_MAJOR,
                        PJRT_MINOR,
                        {
#define SERVED(name, function, Arguments) (Function *)(function),
#define SERVED_APART(name, function) (Function *)(function),
#define REFUSED(name) (Function *)refuse_##name,
#include "functions.def"
                        }};

TN_API const void *GetPjrtApi(void);
const void *GetPjrtApi(void) { return &api; }

/* TENON_DEVICE is for the process's other Tenon, which may well be the host of this one. */
Error *plugin_initialize(Header *args) {
    (void)args;
    return error_from_tenon(tn_set_default_device("cpu"));
}

typedef struct {
    Header header;
    const char *name;
    size_t name_size;
    enum { HOLDS_INTEGERS = 2 } type;
    const int64_t *integers;
    size_t count;
} NamedValue;

struct Plugin_Attributes {
    Header header;
    const NamedValue *at;
    size_t count;
};

/* A host writes its programs in this version of StableHLO, or in its own if that is older. */
Error *plugin_attributes(struct Plugin_Attributes *args) {
    static const char name[] = "stablehlo_current_version";
    static const int64_t version[] = {1, 27, 4};
    static const NamedValue attribute = {{sizeof attribute}, name, sizeof name - 1, HOLDS_INTEGERS, version, 3};
    args->at = &attribute;
    args->count = 1;
    return NULL;
}

/* The xla back end: the devices of a PJRT plugin, and programs compiled for them. */
#ifndef TENON_BACKEND_XLA_XLA_H
#define TENON_BACKEND_XLA_XLA_H

#include <string.h>

#include "backend/program.h"
#include "base/device.h"

/* It lasts as long as the process. The device at `index` is DEVICE_FIRST_REMOTE + index. */
typedef struct {
    const char *kind; /* "gpu", "tpu", or "xla" for any other platform, the CPU included */
    int count;
    const char *descriptions[TN_MAX_DEVICES];
} XlaDevices;

/* Whether a plugin is named, so that xla_devices has something to load. Loads nothing. */
bool xla_is_configured(void);
static inline bool xla_name_is_gpu(const char *device) {
    return device && strncmp(device, "gpu", 3) == 0 && (!device[3] || device[3] == ':');
}
/* Unless a plugin is loaded or named, loads the one for a GPU that Python has. */
bool xla_load_for_gpu(void);
/* Loads the plugin the first time. NULL if there is none or it fails, with a failure that says what to do. */
const XlaDevices *xla_devices(void);

/* Compiles a graph with no effect for `program->device`, whatever devices its nodes name, and sets `program->call`. */
bool xla_compile(Program *program, const Graph *graph, const tn_jit_options *options);

/* The plugin's RemoteRuntime. */
Tensor *xla_copy(const Tensor *tensor, int device);
bool xla_copy_has_failed(const Tensor *copy);
bool xla_run_op(int device, const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results);

#endif

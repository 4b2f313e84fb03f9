/* Devices, and the scopes that say where operations run.
 *
 * A name is a kind ("cpu", "gpu") or one device ("cpu:1"). "cpu" is all of the cores, and "cpu:0", "cpu:1"... each have
 * a share of them. The devices of a PJRT plugin are "xla:0"..., and also "gpu:0"... or "tpu:0"... if they are that. A
 * plugin's kind keeps the current device if that is the plugin's, and is otherwise its first. */
#ifndef TENON_DEVICE_H
#define TENON_DEVICE_H

#include <tenon/scope.h>

/* The most CPU devices, and the most devices of a plugin that are used. */
#define TN_MAX_DEVICES 64

/* Opens a scope in which this thread's operations run on the device. A trace records that, and compiled code and
 * gradients follow it. If there is no such device, each operation in the scope gives an error that lists the known
 * ones. */
TN_API tn_scope tn_open_device(const char *name);
/* Sets this thread's device until it is set again, or the innermost scope or builder closes. NULL clears it, so that
 * operations run on the default device or, once traced, where their function is called. A failure changes nothing. */
TN_API tn_status tn_set_device(const char *name);
/* Sets the device of every thread that has set none. NULL restores the default: TENON_DEVICE, else "cpu". */
TN_API tn_status tn_set_default_device(const char *name);
/* The device of this thread's next operation; NULL if it does not exist. Names last as long as the process. */
TN_API const char *tn_current_device(void);

/* Where a tensor lives: on the device that computed it, or on "cpu" if it was made from data or read from a file. An
 * operation on another device moves it there. NULL for anything but a tensor with data. */
TN_API const char *tn_device_of(tn_value tensor);
/* The value with each tensor on the device. It can be traced, batched and differentiated. */
TN_API tn_value tn_to_device(tn_value value, const char *name);
/* Waits until a plugin's devices have computed each tensor of the value, and gives the first error in doing so. Work is
 * only queued there, so this is for timing it; reading a tensor waits by itself. */
TN_API tn_status tn_wait(tn_value value);

typedef struct tn_device_info {
    size_t size;             /* set by the caller to sizeof(tn_device_info) */
    const char *name, *kind; /* "cpu:1" and "cpu" */
    const char *description; /* the instruction set, or the plugin's words for the device */
    int threads;             /* its share of tn_threads(); 0 for a plugin's device */
} tn_device_info;

/* How many devices there are: "cpu", its shares, then the plugin's. -1 if the plugin cannot be loaded, and
 * tn_last_error() says why. */
TN_API int tn_device_count(void);
/* Reports on the device at `index`, from 0. */
TN_API tn_status tn_device_info_of(int index, tn_device_info *info);

/* Sets into how many devices the cores are divided. 0 restores the default: TENON_CPU_DEVICES, else 2. Each has at
 * least one thread, however few the cores. */
TN_API tn_status tn_set_cpu_devices(int count);

/* Set `size` to sizeof(tn_plugin_options). A field left at zero has its default. */
typedef struct tn_plugin_options {
    size_t size;
    int cpu_devices; /* how many devices a plugin for the CPU has; as many as the CPU has shares, and at least 2 */
    /* The plugin's own options, as a named group of static texts and integers, real scalars and vectors of integers:
     * TN_GROUP({"memory_fraction", tn_scalar(0.5)}), say. "preallocate" is false unless it is given. */
    tn_value client_options;
} tn_plugin_options;

/* Loads the PJRT plugin at `path`. NULL means TENON_PJRT_PLUGIN, else the one that `make xla` fetched, else one that
 * the active Python environment has installed. With no call, that happens when its devices are first listed or used,
 * and the name "gpu" passes over the one of `make xla`. A process has one plugin, which stays loaded. */
TN_API tn_status tn_load_plugin(const char *path);
TN_API tn_status tn_load_plugin_with(const char *path, const tn_plugin_options *options);

#endif

/* The list of devices, and their names. */
#include "device/names.h"

#include <pthread.h>
#include <string.h>

#include "backend/xla/xla.h"
#include "base/cpu.h"
#include "base/pool.h"
#include "interpret/remote.h"

/* Before the constructors of a program that links the static library, which may call it. */
__attribute__((constructor(101))) static void offer_finder(void) { device_set_finder(device_find); }

static void introduce_plugin(void) {
    static const RemoteRuntime runtime = {xla_copy, xla_copy_has_failed, xla_run_op};
    device_name_remotes(xla_devices()->kind);
    placement_set_remote(&runtime);
}

/* Each remote device's number comes from here, so the lower layers know the plugin before they meet one. */
static const XlaDevices *plugin_devices(void) {
    static pthread_once_t introduced = PTHREAD_ONCE_INIT;
    const XlaDevices *plugin = xla_devices();
    if (plugin) pthread_once(&introduced, introduce_plugin);
    return plugin;
}

static int host_count(void) { return 1 + pool_shares(); }

static int device_at(int index) {
    return index < host_count() ? DEVICE_CPU + index : DEVICE_FIRST_REMOTE + index - host_count();
}

static int find_remote(const XlaDevices *plugin, const char *name) {
    const char *number = name + strcspn(name, ":");
    size_t length = (size_t)(number - name);
    bool is_kind = (length == strlen("xla") && strncmp(name, "xla", length) == 0) ||
                   (length == strlen(plugin->kind) && strncmp(name, plugin->kind, length) == 0);
    for (int device = DEVICE_FIRST_REMOTE; is_kind && device < DEVICE_FIRST_REMOTE + plugin->count; device++)
        if (!*number || strcmp(number, strchr(device_name(device), ':')) == 0) return device;
    return DEVICE_UNKNOWN;
}

static void refuse(const char *name, int count, const char *plugin_problem) {
    Text message = {0};
    text_add(&message, "there is no device ");
    text_add_quoted(&message, phrase_of("%.60s", name).text);
    for (int i = 0; i < count; i++)
        text_printf(&message, "%s%s", i ? ", " : "; the devices are ", device_name(device_at(i)));
    if (plugin_problem) text_printf(&message, " (%s)", plugin_problem);
    if (text_ok(&message)) failure_record(TN_ERROR_DEVICE, "%s", text_string(&message));
    text_free(&message);
}

int device_find(const char *name) {
    if (!name) {
        failure_record(TN_ERROR_ARGUMENT, "the device's name is NULL");
        return DEVICE_UNKNOWN;
    }
    for (int i = 0; i < host_count(); i++)
        if (strcmp(name, device_name(device_at(i))) == 0) return device_at(i);
    bool means_cpu = strncmp(name, "cpu", strlen("cpu")) == 0, asks_plugin = !means_cpu || xla_is_configured();
    bool means_gpu = xla_name_is_gpu(name);
    const XlaDevices *plugin = asks_plugin && (!means_gpu || xla_load_for_gpu()) ? plugin_devices() : NULL;
    int device = plugin ? find_remote(plugin, name) : DEVICE_UNKNOWN;
    if (device == DEVICE_UNKNOWN)
        refuse(name, host_count() + (plugin ? plugin->count : 0),
               means_cpu ? "TENON_CPU_DEVICES or tn_set_cpu_devices divides the cores among more"
               : !plugin ? tn_last_error()
               : means_gpu && strcmp(plugin->kind, "gpu") != 0
                   ? "a process has one plugin, and this one is not for a GPU; ask for \"gpu\" before any other of a "
                     "plugin's devices, with no other plugin in TENON_PJRT_PLUGIN"
                   : NULL);
    return device;
}

int tn_device_count(void) {
    if (!xla_is_configured()) return host_count();
    const XlaDevices *plugin = plugin_devices();
    return plugin ? host_count() + plugin->count : -1;
}

tn_status tn_device_info_of(int index, tn_device_info *info) {
    int count = index >= 0 && index < host_count() ? host_count() : tn_device_count();
    if (count < 0) return status_of(false);
    if (index < 0 || index >= count)
        return status_of(fail_argument("tn_device_info_of: %d is not the index of one of %d devices", index, count));
    int device = device_at(index);
    tn_device_info full = {.name = device_name(device)};
    if (device_is_remote(device)) {
        full.kind = xla_devices()->kind;
        full.description = xla_devices()->descriptions[device - DEVICE_FIRST_REMOTE];
    } else {
        full.kind = "cpu";
        full.description = isa_info(cpu_isa())->name;
        full.threads = pool_threads_of(device);
    }
    return status_of(report_write("tn_device_info_of", info, &full, sizeof full));
}

tn_status tn_set_cpu_devices(int count) {
    if (count < 0 || count > TN_MAX_DEVICES)
        return status_of(fail_argument("tn_set_cpu_devices: %d is not from 0 to %d", count, TN_MAX_DEVICES));
    pool_set_shares(count);
    return TN_OK;
}

tn_status tn_load_plugin(const char *path) { return tn_load_plugin_with(path, NULL); }

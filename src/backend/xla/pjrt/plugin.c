/* Finds and loads the plugin, once, and turns its errors into failures. */
#include "backend/xla/pjrt/plugin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cores.h"

/* That version rearranged PJRT_Api, so an older plugin may have another function where the header says to call. */
enum { OLDEST_MINOR_VERSION = 57 };
_Static_assert(PJRT_API_MAJOR == 0 && PJRT_API_MINOR >= OLDEST_MINOR_VERSION, "pjrt_c_api.h is too old");

Plugin plugin;

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_loaded, may_have_threads, is_inherited;

bool plugin_drop_error(PJRT_Error *error) {
    if (error) plugin.api->PJRT_Error_Destroy(PJRT_ARGS(PJRT_Error_Destroy, .error = error));
    return !error;
}

bool plugin_check(const char *doing, PJRT_Error *error) {
    if (!error) return true;
    PJRT_Error_Message_Args *text = PJRT_ARGS(PJRT_Error_Message, .error = error);
    PJRT_Error_GetCode_Args *kind = PJRT_ARGS(PJRT_Error_GetCode, .error = error);
    plugin.api->PJRT_Error_Message(text);
    plugin_drop_error(plugin.api->PJRT_Error_GetCode(kind));
    tn_status status = kind->code == PJRT_Error_Code_RESOURCE_EXHAUSTED ? TN_ERROR_MEMORY
                       : kind->code == PJRT_Error_Code_UNIMPLEMENTED    ? TN_ERROR_UNSUPPORTED
                                                                        : TN_ERROR_DEVICE;
    failure_record(status, "xla: %s: %.*s", doing, (int)min_of((int64_t)text->message_size, FAILURE_MESSAGE_BYTES),
                   text->message);
    plugin_drop_error(error);
    return false;
}

bool plugin_await(const char *doing, PJRT_Event *event) {
    if (!event) return true;
    bool succeeded = PJRT_CALL(doing, PJRT_Event_Await, PJRT_ARGS(PJRT_Event_Await, .event = event));
    PJRT_FREE(PJRT_Event_Destroy, .event = event);
    return succeeded;
}

static PJRT_Event *_Atomic latest_work[TN_MAX_DEVICES];

void plugin_note_work(int device, PJRT_Event *event) {
    PJRT_Event *earlier = atomic_exchange(&latest_work[device], event);
    if (earlier) PJRT_FREE(PJRT_Event_Destroy, .event = earlier);
}

/* A driver, and the plugin's own globals, are torn down at exit even under work that is still running. */
static void finish_work(void) {
    for (int device = 0; !is_inherited && device < plugin.devices.count; device++) {
        PJRT_Event *event = atomic_exchange(&latest_work[device], NULL);
        if (!event) continue;
        PJRT_FREE(PJRT_Event_Await, .event = event);
        PJRT_FREE(PJRT_Event_Destroy, .event = event);
    }
}

bool plugin_path_set(PluginPath *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = text_format(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    if (length < sizeof path->text - 1 && access(path->text, R_OK) == 0) return true;
    *path->text = '\0';
    return false;
}

static const char *named_path(void) {
    const char *named = getenv("TENON_PJRT_PLUGIN");
    return named && *named ? named : NULL;
}

/* The build's own counts only while it exists, since build folders get removed. */
static bool has_own_plugin(void) { return access(TENON_DEFAULT_PLUGIN, R_OK) == 0; }

static bool defaults_to_gpu(void) { return xla_name_is_gpu(getenv("TENON_DEVICE")); }

bool xla_is_configured(void) { return is_loaded || named_path() || has_own_plugin() || defaults_to_gpu(); }

/* The build's own plugin is for the CPU, as a rule, and would keep one for a GPU from ever being loaded. */
static const char *default_path(bool needs_gpu, PluginPath *storage) {
    if (named_path()) return named_path();
    if (!needs_gpu && has_own_plugin()) return TENON_DEFAULT_PLUGIN;
    if (python_find_plugin(needs_gpu, storage)) return storage->text;
    return has_own_plugin() && !strstr(TENON_DEFAULT_PLUGIN, "xla_cpu_pjrt") ? TENON_DEFAULT_PLUGIN : NULL;
}

/* XLA would otherwise prefer /usr/local/cuda, whose assembler may be too old for it. */
static void find_cuda_folder(const char *path) {
    const char *slash = strrchr(path, '/'), *flags = getenv("XLA_FLAGS");
    if (!slash || (flags && strstr(flags, "xla_gpu_cuda_data_dir"))) *plugin.cuda_folder.text = '\0';
    else
        plugin_path_set(&plugin.cuda_folder, "%.*s/../../nvidia/%s", (int)(slash - path), path,
                        strstr(path, "/xla_cuda12/") ? "cuda_nvcc" : "cu13");
}

static const PJRT_Api *find_api(const char *path) {
    /* XLA reports its progress on standard error otherwise. It reads the variable when it first logs. */
    setenv("TF_CPP_MIN_LOG_LEVEL", "3", 0);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const PJRT_Api *(*get_api)(void) = library ? (const PJRT_Api *(*)(void))dlsym(library, "GetPjrtApi") : NULL;
    const PJRT_Api *api = get_api ? get_api() : NULL;
    if (!library) failure_record(TN_ERROR_DEVICE, "xla: cannot load the plugin: %s", dlerror());
    else if (!api) failure_record(TN_ERROR_DEVICE, "xla: %s is no PJRT plugin, since it has no GetPjrtApi", path);
    if (library && !get_api) dlclose(library);
    return api;
}

static bool check_version(const PJRT_Api *api, const char *path) {
    PJRT_Api_Version version = api->pjrt_api_version;
    return (version.major_version == PJRT_API_MAJOR && version.minor_version >= OLDEST_MINOR_VERSION) ||
           fail(TN_ERROR_DEVICE, "xla: %s speaks PJRT %d.%d, and Tenon needs %d.%d or a later minor version", path,
                version.major_version, version.minor_version, PJRT_API_MAJOR, OLDEST_MINOR_VERSION);
}

static bool start(const char *path, const tn_plugin_options *options) {
    const PJRT_Api *api = find_api(path);
    if (!api || !check_version(api, path)) return false;
    may_have_threads = true;
    bool is_new = api != plugin.api;
    plugin.api = api;
    if (is_new && !PJRT_CALL("starting the plugin", PJRT_Plugin_Initialize, PJRT_ARGS(PJRT_Plugin_Initialize))) {
        plugin.api = NULL;
        return false;
    }
    if (!client_create(options)) return false;
    find_cuda_folder(path);
    atexit(finish_work);
    is_loaded = true;
    return true;
}

/* A plugin's threads inherit the cores of the one that starts it, and the plugin counts those to size its pools. */
static bool load(const char *path, bool needs_gpu, const tn_plugin_options *options) {
    PluginPath storage;
    if (!path && !(path = default_path(needs_gpu || defaults_to_gpu(), &storage))) return false;
    Cores own, all;
    bool is_pinned = thread_cores(&own) && process_cores(&all) && cores_count(&own) < cores_count(&all);
    if (is_pinned) cores_assign(pthread_self(), &all);
    bool started = start(path, options);
    if (is_pinned) cores_assign(pthread_self(), &own);
    return started;
}

static void mark_inherited(void) {
    /* Whoever holds the lock is in the middle of loading, and is not in this process. */
    bool was_loading = pthread_mutex_trylock(&loading) != 0;
    if (!was_loading) pthread_mutex_unlock(&loading);
    is_inherited = was_loading || may_have_threads;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, mark_inherited); }

bool plugin_is_inherited(void) { return is_inherited; }

static bool check_not_inherited(void) {
    return !is_inherited || fail(TN_ERROR_DEVICE, "xla: the plugin was loaded before a fork, which its threads do not "
                                                  "survive; fork before the first use of it, or exec in the child");
}

static bool load_once(bool needs_gpu) {
    if (!check_not_inherited()) return false;
    if (is_loaded) return true;
    pthread_mutex_lock(&loading);
    bool ready = is_loaded || load(NULL, needs_gpu, &(tn_plugin_options){0});
    pthread_mutex_unlock(&loading);
    return ready;
}

bool plugin_ready(void) { return load_once(false); }

bool xla_load_for_gpu(void) { return load_once(true); }

const XlaDevices *xla_devices(void) { return plugin_ready() ? &plugin.devices : NULL; }

tn_status tn_load_plugin_with(const char *path, const tn_plugin_options *given) {
    tn_plugin_options options;
    if (!options_read("tn_load_plugin", &options, sizeof options, given) || !check_not_inherited())
        return status_of(false);
    pthread_mutex_lock(&loading);
    bool loaded = is_loaded ? fail_argument("tn_load_plugin: a plugin is loaded already, and a process has only one; "
                                            "call this before anything lists or uses the devices of a plugin")
                            : load(path && *path ? path : NULL, false, &options);
    pthread_mutex_unlock(&loading);
    return status_of(loaded);
}

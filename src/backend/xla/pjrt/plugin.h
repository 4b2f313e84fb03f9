/* The process's one PJRT plugin, and how to call it. */
#ifndef TENON_BACKEND_XLA_PJRT_PLUGIN_H
#define TENON_BACKEND_XLA_PJRT_PLUGIN_H

#include <limits.h>
#include <pjrt_c_api.h>

#include "backend/xla/xla.h"

typedef struct {
    char text[PATH_MAX];
} PluginPath;

/* Whether the path fits, and something is there. */
PRINTF_LIKE(2) bool plugin_path_set(PluginPath *path, const char *format, ...);

/* Immutable once loaded, and never unloaded. */
typedef struct {
    XlaDevices devices;
    const PJRT_Api *api;
    PJRT_Client *client;
    PJRT_Device *handles[TN_MAX_DEVICES];
    int64_t ids[TN_MAX_DEVICES];
    Phrase descriptions[TN_MAX_DEVICES];
    PluginPath cuda_folder; /* the CUDA tools that were installed with it; empty if none were */
} Plugin;

extern Plugin plugin;

/* Loads the plugin if that has not been done. False if it cannot be used, with a failure that says why. */
bool plugin_ready(void);
/* Whether this process is a fork of the one that loaded it. The plugin's threads are gone, so no call may be made. */
bool plugin_is_inherited(void);

/* A pointer to a struct of arguments. A plugin refuses one that is smaller than in its own header, so zeros follow,
 * which a newer plugin reads as the defaults of its newer fields. */
enum { PJRT_SPARE_BYTES = 128 };
#define PJRT_STRUCT(type, ...)                                                                                         \
    ((type *)&(struct {                                                                                                \
        type fields;                                                                                                   \
        char spare[PJRT_SPARE_BYTES];                                                                                  \
    }){{sizeof(type) + PJRT_SPARE_BYTES, __VA_ARGS__}})
#define PJRT_ARGS(function, ...) PJRT_STRUCT(function##_Args, __VA_ARGS__)

/* Calls the plugin. On an error it records "xla: `doing`: the plugin's message" and is false. A plugin may leave
 * out any function. */
#define PJRT_CALL(doing, function, args)                                                                               \
    (plugin.api->function ? plugin_check(doing, plugin.api->function(args))                                            \
                          : fail(TN_ERROR_UNSUPPORTED, "xla: %s: the plugin lacks " #function, doing))
/* For calls whose errors must not replace the failure being reported, such as those that free something. */
#define PJRT_TRY(function, args) (plugin.api->function && plugin_drop_error(plugin.api->function(args)))
#define PJRT_FREE(function, ...) ((void)PJRT_TRY(function, PJRT_ARGS(function, __VA_ARGS__)))

/* These free the error or the event, which may be NULL, and are true if nothing failed. */
bool plugin_check(const char *doing, PJRT_Error *error);
bool plugin_drop_error(PJRT_Error *error);
bool plugin_await(const char *doing, PJRT_Event *event);

/* Takes over the event of the device's latest work, which the process waits for before it exits. */
void plugin_note_work(int device, PJRT_Event *event);

/* python.c. Looks in the active Python environment. The failure says what to install. */
bool python_find_plugin(bool needs_gpu, PluginPath *found);

/* client.c. Creates `plugin.client` and lists its devices. */
bool client_create(const tn_plugin_options *options);

#endif

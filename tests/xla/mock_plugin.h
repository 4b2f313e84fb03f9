/* What mock_plugin.c exports under the name `mock_plugin`, for a test to set and read. */
#ifndef TENON_TESTS_MOCK_PLUGIN_H
#define TENON_TESTS_MOCK_PLUGIN_H

#include <stdbool.h>

typedef struct {
    int minor_version;      /* what it claims, unless 0 */
    bool lacks_names;       /* it has no PJRT_Client_PlatformName */
    int core_count;         /* of the thread that last created a client */
    bool skips_compiles;    /* it gives the latest executable again */
    char options[300];      /* those of the client, as "name=value " */
    char cuda_folder[1000]; /* what the latest compile was told, or empty */
    int compiles, live_executables;
    /* The rest is the device's; see mock_device.c. Each fault happens once. */
    bool refuses_run;             /* Execute gives an error */
    bool fails_run, fails_upload; /* the call succeeds, and its events give an error */
    int waits, uploads, downloads, donations, live_buffers, live_events;
} MockPlugin;

/* The build defines it for the tests that load the mock, if it has one. */
#ifndef MOCK_PLUGIN
#define MOCK_PLUGIN NULL
#endif

#endif

/* For tests that need a PJRT plugin. */
#ifndef TENON_TESTS_PLUGIN_H
#define TENON_TESTS_PLUGIN_H

#include "support/callbacks.h"

enum { EXIT_SKIPPED = 77 };

/* Whether one is named and this process can load it. Loads nothing. */
bool plugin_is_at_hand(void);
/* The name of its device at `index`, of the kind in TENON_TEST_DEVICE or else "xla". It lasts as long as the process.
 */
const char *plugin_device(int index);
/* Skips the running test unless the plugin has that many devices. */
void need_plugin_devices(int count);

tn_function jit_for_xla(tn_function function);

#endif

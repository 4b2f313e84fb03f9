/* What the two halves of the mock plugin share. */
#ifndef TENON_TESTS_MOCK_DEVICE_H
#define TENON_TESTS_MOCK_DEVICE_H

#include <pjrt_c_api.h>

#include "xla/mock_plugin.h"

extern MockPlugin mock_plugin;
extern const PJRT_Api *mock_real;

/* An error of the mock's own, which says that memory has run out if its problem is "Out of memory". */
PJRT_Error *mock_error(const char *problem, const char *name);

void mock_device_install(PJRT_Api *api);
/* Destroys it after the work that is queued. */
void mock_device_retire(PJRT_LoadedExecutable *executable);

#endif

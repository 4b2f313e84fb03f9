/* The public calls that concern the library as a whole. */
#include <tenon/base.h>

#include "base/device.h"
#include "base/pool.h"

const char *tn_version(void) { return TENON_VERSION; }

void tn_set_threads(int count) { pool_set_threads(count); }

int tn_threads(void) { return pool_threads_of(DEVICE_CPU); }

/* What a running program needs of Python, when Python is the host: its callbacks, and its signal handlers. */
#ifndef TENON_PJRT_PYTHON_H
#define TENON_PJRT_PYTHON_H

#include "error.h"

/* One of these follows a call that failed. If Python stopped it with an exception such as KeyboardInterrupt, the first
 * has Python raise that as soon as it runs again. The second gives a callback's ordinary failure, or NULL. */
bool python_raise_later(void);
Error *python_take_error(void);

#endif

/* Errors are values. An operation that fails gives an error value, and an operation that is given one passes it on, so
 * a chain of calls needs one check at its end. */
#ifndef TENON_ERROR_H
#define TENON_ERROR_H

#include <tenon/base.h>

/* TN_OK for a usable value. Otherwise the error's status, and tn_last_error() gives its message. A tensor that a call
 * has overwritten by donation, and a group that holds one, are stale. */
TN_API tn_status tn_check(tn_value value);

/* The message of the failure that this thread last met, or "". It lasts until the thread's next call that fails, and a
 * call that succeeds does not clear it. */
TN_API const char *tn_last_error(void);
/* The C call stack at which that failure first arose, a frame a line, in the form that addr2line reads. */
TN_API const char *tn_last_error_stack(void);

/* An error value with status TN_ERROR_USER, for a callback to return. The message is copied. */
TN_API tn_value tn_error(const char *message);

/* Whether a failure prints its message and aborts at once, for a debugger. Off unless TENON_ABORT_ON_ERROR is 1. */
TN_API void tn_set_abort_on_error(bool enabled);

#endif

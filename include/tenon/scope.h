/* Scopes own values. Each result belongs to the calling thread's innermost open scope and goes when that closes.
 * Outside every scope, results last until the thread ends. A handle used after its value has gone gives a
 * TN_ERROR_STALE error. */
#ifndef TENON_SCOPE_H
#define TENON_SCOPE_H

#include <tenon/base.h>

/* An open scope, for tn_close. */
typedef struct tn_scope {
    uint64_t bits;
} tn_scope;

/* Opens a scope inside the thread's innermost one. Past 1,000 open scopes, new ones merge with their parent. */
TN_API tn_scope tn_open(void);
/* Closes the scope and any left open inside it. Does nothing to a scope that is closed or is another thread's. */
TN_API void tn_close(tn_scope scope);
/* Closes the scope and hands `result` to the scope around it. Use the returned handle from then on. */
TN_API tn_value tn_close_with(tn_scope scope, tn_value result);

/* Rebinds a variable to `value` under the variable's present owner, which lets go of the old value: copies of the old
 * handle go stale. If `value` is an error, returns its status and leaves the variable alone. */
TN_API tn_status tn_update(tn_value *variable, tn_value value);

/* A new handle to the same value that no scope owns. Any thread may use it, until one calls tn_release. */
TN_API tn_value tn_keep(tn_value value);
/* Lets go of a kept handle, or of one in this thread's scopes ahead of time. Does nothing to any other handle. */
TN_API void tn_release(tn_value value);

#endif

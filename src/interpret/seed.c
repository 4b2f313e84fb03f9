/* Seeds from the system, so that no state exists for threads or a fork to share. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "interpret/rules.h"

bool interpret_random_seed(const Call *call) {
    return getentropy(call->results[0]->data, shape_bytes(&call->results[0]->shape)) == 0 ||
           fail(TN_ERROR_IO, "random_seed: the system gives no random bytes (%s); use a keyed generator",
                strerror(errno));
}

/* The xla back end of a build that has no PJRT header: asking for it is an error that says how to get it. */
#include <stdlib.h>

#include "backend/xla/xla.h"

static bool refuse(void) {
    return fail(TN_ERROR_DEVICE, "xla: this build of Tenon has no PJRT header, so it cannot load a plugin; run "
                                 "`make xla` in Tenon's source folder. A GPU also needs `pip install \"jax[cuda13]\"`");
}

bool xla_is_configured(void) {
    const char *path = getenv("TENON_PJRT_PLUGIN");
    return path && *path;
}

bool xla_load_for_gpu(void) { return refuse(); }

const XlaDevices *xla_devices(void) {
    refuse();
    return NULL;
}

tn_status tn_load_plugin_with(const char *path, const tn_plugin_options *options) {
    (void)path, (void)options;
    return status_of(refuse());
}

bool xla_compile(Program *program, const Graph *graph, const tn_jit_options *options) {
    (void)program, (void)graph, (void)options;
    return refuse();
}

Tensor *xla_copy(const Tensor *tensor, int device) {
    (void)tensor, (void)device;
    refuse();
    return NULL;
}

bool xla_copy_has_failed(const Tensor *copy) {
    (void)copy;
    return false;
}

bool xla_run_op(int device, const Op *op, int count, Tensor *const *operands, const Shape *shapes, Tensor **results) {
    (void)device, (void)op, (void)count, (void)operands, (void)shapes, (void)results;
    return refuse();
}

/* All of Tenon's API. What holds throughout:
 * - A tn_value, and a struct around one, belongs to the innermost scope (scope.h). No function takes over a handle
 *   that it is given, or keeps a pointer unless it says so.
 * - A function that gives a value gives an error value if it fails, and passes on one that it gets (error.h).
 * - An options struct starts with its own size. NULL, or a field left at zero, means the default.
 * - Later versions add fields and enumerators only at the end, so a program that was built against this one runs. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/array.h>
#include <tenon/base.h>
#include <tenon/builder.h>
#include <tenon/channels.h>
#include <tenon/checkpoint.h>
#include <tenon/control.h>
#include <tenon/device.h>
#include <tenon/dispatch.h>
#include <tenon/dlpack.h>
#include <tenon/effects.h>
#include <tenon/elementwise.h>
#include <tenon/error.h>
#include <tenon/function.h>
#include <tenon/group.h>
#include <tenon/jit.h>
#include <tenon/linalg.h>
#include <tenon/nn.h>
#include <tenon/onnx.h>
#include <tenon/ops.h>
#include <tenon/optim.h>
#include <tenon/quantize.h>
#include <tenon/random.h>
#include <tenon/reduce.h>
#include <tenon/replicas.h>
#include <tenon/scope.h>
#include <tenon/sharding.h>
#include <tenon/stablehlo.h>
#include <tenon/standalone.h>
#include <tenon/tensor.h>
#include <tenon/transform.h>

#endif

/* All of Tenon's API. */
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
#include <tenon/ops.h>
#include <tenon/optim.h>
#include <tenon/random.h>
#include <tenon/reduce.h>
#include <tenon/replicas.h>
#include <tenon/scope.h>
#include <tenon/stablehlo.h>
#include <tenon/standalone.h>
#include <tenon/tensor.h>
#include <tenon/transform.h>

#endif

/* All of Tenon's API. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/base.h>
#include <tenon/error.h>
#include <tenon/function.h>
#include <tenon/group.h>
#include <tenon/jit.h>
#include <tenon/scope.h>
#include <tenon/tensor.h>

#endif

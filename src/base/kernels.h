/* Connects the contraction to the build of its microkernels that suits the CPU. */
#ifndef TENON_BASE_KERNELS_H
#define TENON_BASE_KERNELS_H

#include "base/cpu.h"
#include "kernels/contract/micro.h"

tnk_microkernel_source *microkernels_for(Isa isa);

#endif

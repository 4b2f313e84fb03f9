#include "base/kernels.h"

ISA_DECLARE(tnk_microkernel_source, tnk_microkernels);

tnk_microkernel_source *microkernels_for(Isa isa) { return ISA_PICK(isa, tnk_microkernels); }

void tnk_pick_microkernels(int64_t element, tnk_microkernels *kernels) {
    microkernels_for(cpu_isa())(element, kernels);
}

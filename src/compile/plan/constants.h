/* Constants in the order in which a product's tiles read them. */
#ifndef TENON_COMPILE_PLAN_CONSTANTS_H
#define TENON_COMPILE_PLAN_CONSTANTS_H

#include "compile/plan/plan.h"

/* For a kernel whose B is B_PACKED: makes its load name the packed form. */
bool pack_constant(Plan *plan, Step *step);

#endif

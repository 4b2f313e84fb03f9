/* The prefix reduction, which some windows also are. */
#ifndef TENON_INTERPRET_CUMULATIVE_H
#define TENON_INTERPRET_CUMULATIVE_H

#include "interpret/rules.h"

/* The call has one operand, its initial value and a reducer. */
bool accumulate_along(const Call *call, int axis, bool reverse);

#endif

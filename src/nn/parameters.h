/* Parameters with one entry for each channel, which a layer may also do without. */
#ifndef TENON_NN_PARAMETERS_H
#define TENON_NN_PARAMETERS_H

#include "array/compose.h"

/* operation(x, parameter) with the vector `parameter` laid along one axis of x; x itself if the parameter is none. */
tn_value apply_per_channel(tn_value (*operation)(tn_value, tn_value), tn_value x, const char *what, tn_value parameter,
                           int axis);

#endif

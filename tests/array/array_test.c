/* Checks the table of the same name against JAX and NumPy. */
#include "support/callbacks.h"

/* Each step is the line y = slope * x + offset. Gives the later one applied to the earlier. */
CALLBACK(compose_lines) {
    tn_value slope = tn_at(ARG(1), 0), scaled = tn_mul(ARG(0), slope);
    return tn_set_at(scaled, 1, tn_add(tn_at(scaled, 1), tn_at(ARG(1), 1)));
}

#define CASES "array/array.def"
#include "support/cases_main.h"

/* Checks the table of the same name against JAX and NumPy. */
#define CASES "array/random.def"
#include "support/cases_main.h"

#include "compile/plan/plan.h"

bool plan_tiles(Plan *plan) { return plan != NULL; }
